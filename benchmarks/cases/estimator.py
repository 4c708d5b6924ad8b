"""The estimator with non-default parameters, against scikit-learn and mlpack."""

from functools import partial

import baselines
import datasets
import mlpack
import numpy as np
from river import linear_model as river_linear_model
from sklearn import linear_model

from cases import LIBRARY, BenchmarkCase, LazyCall
from perceptron.sklearn import Perceptron

TEN_EPOCHS = {"max_iter": 10, "tol": None}


def prepare_fit(load_data, **params):
    X, y = load_data()
    params = TEN_EPOCHS | params
    return {
        LIBRARY: partial(Perceptron(**params).fit, X, y),
        "one thread": partial(Perceptron(**params | {"n_jobs": 1}).fit, X, y),
        "scikit-learn": partial(linear_model.Perceptron(**params).fit, X, y),
    }


def prepare_averaged_fit():
    X, y = datasets.load_fashion_mnist()
    params = TEN_EPOCHS | {"average": True, "n_jobs": 1}
    model = Perceptron(**params)
    accuracy = model.fit(X, y).score(*datasets.load_fashion_mnist("t10k"))
    return {
        LIBRARY: partial(model.fit, X, y),
        "SGDClassifier": partial(baselines.make_sgd_classifier(**params).fit, X, y),
        "note": f"test accuracy {accuracy:.3f}",
    }


def prepare_sequential_fit(load_data, multi_class):
    X, y = load_data()
    params = TEN_EPOCHS | {"shuffle": False}
    model = Perceptron(multi_class=multi_class, **params)
    assert model.fit(X, y).mistakes_[-2], (
        "mistakes_[-2] is 0: after a zero-mistake epoch the baselines do more work"
    )
    arguments = X, y, y.max() + 1, 10, multi_class == "joint"
    return {
        LIBRARY: partial(model.fit, X, y),
        "scikit-learn": partial(linear_model.Perceptron(**params).fit, X, y),
        "mlpack": partial(mlpack.perceptron, training=X, labels=y, max_iterations=10),
        "Numba": partial(baselines.train_multiclass, *arguments),
        "Numba by fours": partial(baselines.train_multiclass_unrolled, *arguments),
    }


def prepare_averaged_joint_fit(load_data):
    X, y = load_data()
    model = Perceptron(average=True, multi_class="joint", **TEN_EPOCHS)
    return prepare_fit(load_data) | {LIBRARY: partial(model.fit, X, y)}


def prepare_predict(load_data, n_samples, dtype=float, method="predict", n_jobs=1):
    X, y = datasets.load_subset(load_data, n_samples)
    X = X.astype(dtype)

    def fit_and_bind(model):
        model.set_params(max_iter=1, tol=None).fit(X, y)
        return partial(getattr(model, method), X)

    model = Perceptron(n_jobs=n_jobs)
    calls = {
        LIBRARY: fit_and_bind(model),
        "one thread": LazyCall(fit_and_bind, Perceptron()),
        "scikit-learn": LazyCall(fit_and_bind, linear_model.Perceptron()),
    }
    calls["Numba"] = partial(
        baselines.predict_class_indices, X, model.coef_.copy("C"), model.intercept_
    )
    return calls


def prepare_single_sample(method, n_features=20, n_classes=2):
    X, y = datasets.make_dense_data(200, n_features, n_classes)
    model = Perceptron().fit(X, y)
    sklearn_model = linear_model.Perceptron().fit(X, y)
    river_features = dict(enumerate(X[0].tolist()))
    river_model = river_linear_model.Perceptron()
    river_model.learn_one(river_features, True)
    if method == "predict":
        arguments = (X[:1],)
        river_call = partial(river_model.predict_one, river_features)
    else:
        arguments = X[:1], y[:1]
        river_call = partial(river_model.learn_one, river_features, True)
    return {
        LIBRARY: partial(getattr(model, method), *arguments),
        "scikit-learn": partial(getattr(sklearn_model, method), *arguments),
        "River": river_call,
    }


def make_timestamp_data():
    """Return dense data whose first feature is a Unix time in nanoseconds."""
    X, y = datasets.make_dense_data(20_000, 100, 10)
    X[:, 0] = 1.7e18 + 1e9 * np.arange(len(X))
    return X, y


def make_xor_data():
    return np.array([[0.0, 0], [1, 1], [0, 1], [1, 0]]), np.array([0, 0, 1, 1])


def make_case(name, prepare, baseline="scikit-learn", target=2, quick=False):
    return BenchmarkCase(
        "The estimator with other arguments",
        name,
        prepare,
        baselines=(baseline,),
        target=target,
        quick=quick,
        check_identical=name == "predict, one row",
    )


make_300_class_data = partial(datasets.make_dense_data, 5000, 784, 300)
prepare_decision_function = partial(prepare_predict, method="decision_function")
LARGE_DATASETS = {
    "Fashion-MNIST": datasets.load_fashion_mnist,
    "WordNet": datasets.load_wordnet,
}
CASES = [
    *(
        make_case(
            f"{name}, averaged and joint",
            partial(prepare_averaged_joint_fit, load_data),
            target=20,
        )
        for name, load_data in LARGE_DATASETS.items()
    ),
    *(
        make_case(f"{name}, unshuffled", partial(prepare_fit, load_data, shuffle=False))
        for name, load_data in LARGE_DATASETS.items()
    ),
    make_case("Fashion-MNIST, averaged", prepare_averaged_fit, "SGDClassifier"),
    make_case(
        "Fashion-MNIST, joint",
        partial(prepare_sequential_fit, datasets.load_fashion_mnist, "joint"),
        baseline="mlpack",
    ),
    make_case(
        "XOR, 10^6 epochs",
        partial(prepare_fit, make_xor_data, max_iter=10**6),
        quick=True,
    ),
    *(
        make_case(
            f"{method}, one row{suffix}",
            partial(prepare_single_sample, method, n_features, n_classes),
            quick=True,
        )
        for suffix, n_features, n_classes in [
            ("", 20, 2),
            (" of 784, 10 classes", 784, 10),
        ]
        for method in ("predict", "partial_fit")
    ),
    make_case(
        "predict, 10,000 images",
        partial(prepare_predict, datasets.load_fashion_mnist, 10_000),
        quick=True,
    ),
    make_case(
        "predict, 10,000 uint8 images",
        partial(prepare_predict, datasets.load_fashion_mnist_uint8, 10_000, np.uint8),
    ),
    make_case(
        "predict, 10,000 glosses",
        partial(prepare_predict, datasets.load_wordnet, 10_000),
    ),
    make_case(
        "predict, a timestamp column",
        partial(prepare_predict, make_timestamp_data, 20_000),
    ),
    make_case(
        "decision_function, 10,000 images",
        partial(prepare_decision_function, datasets.load_fashion_mnist, 10_000),
    ),
    make_case(
        "decision_function, 300 classes",
        partial(prepare_decision_function, make_300_class_data, 5000),
        target=1,
    ),
    make_case(
        "decision_function, 300 classes, float32",
        partial(prepare_decision_function, make_300_class_data, 5000, np.float32),
        target=None,
    ),
]
