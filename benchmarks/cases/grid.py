"""A grid of shapes, dtypes and memory layouts, each against its fastest baseline."""

from functools import partial

import datasets
import numpy as np
import pandas as pd
from baselines import apply_step_callback

from cases import BenchmarkCase
from cases.estimator import (
    prepare_predict,
    prepare_sequential_fit,
    prepare_single_sample,
)
from cases.tutorial import NUMBA_ON_COPY, prepare_predict_many, prepare_train

SHAPES = [
    (100, 2),
    (100, 20),
    (10_000, 4),
    (2000, 100),
    (1_000_000, 2),
    (1_000_000, 8),
    (400_000, 30),
    (100_000, 100),
    (20_000, 500),
    (10_000, 2000),
    (1000, 20_000),
]
MEDIUM_SHAPE = 100_000, 100
BASELINES = "Numba", "scikit-learn"
BASELINES_WITH_COPY = *BASELINES, NUMBA_ON_COPY


def prepare_binary(
    shape, n_epochs=10, noise=0.05, feature_type="normal", convert=np.asarray, **params
):
    X, y = datasets.make_dense_data(*shape, noise=noise, feature_type=feature_type)
    return prepare_train(convert(X), y, n_epochs, **params)


def prepare_binary_dataset(load_data, n_epochs=10):
    X, y = load_data()
    return prepare_train(X, y.astype(int), n_epochs)


def format_shape(shape):
    return "{:,} x {:,}".format(*shape)


def make_case(name, prepare, baselines=BASELINES, tags=(), quick=False, target=1):
    return BenchmarkCase(
        "The grid",
        name,
        prepare,
        baselines,
        target=target,
        quick=quick,
        tags=("grid", *tags),
    )


def make_shape_case(shape, noise, n_epochs):
    noise_label = "noisy" if noise else "clean"
    epoch_label = "1 epoch" if n_epochs == 1 else f"{n_epochs} epochs"
    is_large_and_noisy = shape[0] * shape[1] >= 8e6 and noise > 0
    return make_case(
        f"{format_shape(shape)}, {noise_label}, {epoch_label}",
        partial(prepare_binary, shape, n_epochs, noise),
        tags=[f"64 MB or more, noisy, {n_epochs} epochs"] if is_large_and_noisy else [],
        quick=n_epochs == 10 and noise > 0,
        target=1 if n_epochs > 1 else 0.95,
    )


CASES = [
    *(
        make_shape_case(shape, noise, n_epochs)
        for shape in SHAPES
        for noise in (0, 0.05)
        for n_epochs in (1, 10, 50)
    ),
    *(
        make_case(
            f"{format_shape(MEDIUM_SHAPE)}, {name}",
            partial(prepare_binary, MEDIUM_SHAPE, **options),
            baselines,
            quick=True,
        )
        for name, options, baselines in [
            ("0/1 features", {"feature_type": "binary"}, BASELINES),
            ("unscaled columns", {"feature_type": "unscaled"}, BASELINES),
            ("float32", {"convert": np.float32}, BASELINES),
            ("uint8", {"feature_type": "uint8", "convert": np.uint8}, BASELINES),
            ("Fortran order", {"convert": np.asfortranarray}, BASELINES_WITH_COPY),
            ("data frame", {"convert": pd.DataFrame}, BASELINES_WITH_COPY),
        ]
    ),
    make_case(
        "1,000,000 x 4, float32",
        partial(prepare_binary, (1_000_000, 4), convert=np.float32),
    ),
    make_case(
        "1,000,000 x 4, data frame",
        partial(prepare_binary, (1_000_000, 4), convert=pd.DataFrame),
        baselines=BASELINES_WITH_COPY,
    ),
    make_case(
        "20,000 x 100, lists",
        partial(prepare_binary, (20_000, 100), convert=np.ndarray.tolist),
        baselines=(NUMBA_ON_COPY, "scikit-learn"),
    ),
    *(
        make_case(
            f"Fashion-MNIST, trousers or not, {n_epochs} epochs",
            partial(
                prepare_binary_dataset, datasets.load_binary_fashion_mnist, n_epochs
            ),
        )
        for n_epochs in (10, 50)
    ),
    make_case(
        "WordNet as CSR", partial(prepare_binary_dataset, datasets.load_binary_wordnet)
    ),
    *(
        make_case(
            f"{format_shape(shape)}, identity",
            partial(prepare_binary, shape, activator=lambda x: x, eta=0.1 / shape[1]),
            baselines=("Numba",),
            quick=shape == MEDIUM_SHAPE,
        )
        for shape in ((1_000_000, 4), (100_000, 20), MEDIUM_SHAPE, (2000, 2000))
    ),
    make_case(
        "20,000 x 100, called back",
        partial(prepare_binary, (20_000, 100), activator=apply_step_callback),
        baselines=("Numba",),
        target=None,
    ),
    *(
        make_case(
            f"{format_shape(shape)}, {n_classes} classes, {multi_class}",
            partial(
                prepare_sequential_fit,
                partial(datasets.make_dense_data, *shape, n_classes, noise=0.05),
                multi_class,
            ),
            baselines=("Numba", "Numba by fours", baseline),
            quick=n_classes == 10 and multi_class == "joint",
        )
        for shape in ((50_000, 10), (20_000, 200))
        for n_classes in (3, 10, 100)
        for multi_class, baseline in (("ovr", "scikit-learn"), ("joint", "mlpack"))
    ),
    *(
        make_case(
            f"predict_many, {format_shape(shape)}",
            partial(prepare_predict_many, *shape),
            baselines=("Numba", "NumPy"),
        )
        for shape in ((1_000_000, 4), (2000, 100), MEDIUM_SHAPE, (2000, 5000))
    ),
    make_case(
        "predict_many, 100,000 x 100, float32",
        partial(prepare_predict_many, *MEDIUM_SHAPE, np.float32),
        baselines=("Numba", "NumPy"),
    ),
    *(
        make_case(
            f"predict, {format_shape(shape)}, {n_classes} classes",
            partial(
                prepare_predict,
                partial(datasets.make_dense_data, *shape, n_classes),
                n_samples=shape[0],
            ),
        )
        for shape, n_classes in (
            ((100_000, 10), 3),
            ((20_000, 200), 10),
            ((20_000, 200), 100),
        )
    ),
    *(
        make_case(
            f"estimator's {method}, one row",
            partial(prepare_single_sample, method),
            baselines=("River", "scikit-learn"),
        )
        for method in ("predict", "partial_fit")
    ),
]
