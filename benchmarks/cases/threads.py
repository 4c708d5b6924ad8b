"""The estimator with `n_jobs=2` against `n_jobs=1`."""

from functools import partial

import datasets

from cases import BenchmarkCase
from cases.estimator import prepare_fit, prepare_predict

# `max_iter` and `tol` have the estimator's default values.
prepare_threaded_fit = partial(prepare_fit, max_iter=1000, tol=1e-3, n_jobs=2)
make_case = partial(BenchmarkCase, "Two threads", baselines=("one thread",), target=1.6)
DATASETS = {
    "Fashion-MNIST": datasets.load_fashion_mnist,
    "WordNet": datasets.load_wordnet,
    "20,000 x 200, 100 classes": partial(datasets.make_dense_data, 20_000, 200, 100),
}
CASES = [
    *(
        make_case(f"fit {name}", partial(prepare_threaded_fit, load_data))
        for name, load_data in DATASETS.items()
    ),
    make_case(
        "predict 60,000 images",
        partial(prepare_predict, datasets.load_fashion_mnist, 60_000, n_jobs=2),
    ),
]
