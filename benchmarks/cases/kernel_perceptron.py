"""`KernelPerceptron` against support vector machines: `fit`, then `score`."""

from functools import partial

import datasets
import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer, load_digits, load_iris, make_moons
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import scale
from sklearn.svm import SVC

from cases import LIBRARY, BenchmarkCase
from perceptron.sklearn import KernelPerceptron

INTELEX = "scikit-learn-intelex"
IMAGE_PARAMS = {"gamma": 0.03, "margin": 0.1, "max_iter": 3, "fit_intercept": False}


def make_calls(models, X, X_test, y, y_test):
    def fit_and_score(model):
        return model.fit(X, y).score(X_test, y_test)

    return {name: partial(fit_and_score, model) for name, model in models.items()}


def prepare_tabular(load_data):
    X, y = load_data()
    models = {LIBRARY: KernelPerceptron(), "SVC": SVC()}
    return make_calls(models, *train_test_split(scale(X), y, random_state=0))


def prepare_images(baseline, n_samples=None):
    X, y = datasets.load_fashion_mnist_uint8()
    X_test, y_test = datasets.load_fashion_mnist_uint8("t10k")
    X = X[:n_samples] / np.float32(255)
    X_test = X_test[:n_samples] / np.float32(255)
    if baseline == INTELEX:
        # The BLAS thread limit does not apply to its thread pool.
        baseline_model = pytest.importorskip("sklearnex.svm").SVC(C=10, n_jobs=1)
    else:
        baseline_model = SVC(C=10)
    models = {LIBRARY: KernelPerceptron(**IMAGE_PARAMS), baseline: baseline_model}
    return make_calls(models, X, X_test, y[:n_samples], y_test[:n_samples])


make_case = partial(BenchmarkCase, "The kernel perceptron", baselines=("SVC",))
TABULAR_DATASETS = {
    "iris": partial(load_iris, return_X_y=True),
    "breast cancer": partial(load_breast_cancer, return_X_y=True),
    "digits": partial(load_digits, return_X_y=True),
    "2,000 x 20, 20% noise": partial(datasets.make_dense_data, 2000, 20, noise=0.2),
}
CASES = [
    *(
        make_case(
            f"fit and predict {name}",
            partial(prepare_tabular, load_data),
            target=1,
            quick=name == "digits",
        )
        for name, load_data in TABULAR_DATASETS.items()
    ),
    make_case(
        "fit and predict two clean moons, 5,000 rows",
        partial(prepare_tabular, partial(make_moons, 5000, noise=0.1, random_state=0)),
    ),
    make_case("fit and predict 6,000 images", partial(prepare_images, "SVC", 6000)),
    make_case(
        "fit and predict Fashion-MNIST",
        partial(prepare_images, "SVC"),
        target=6,
        expensive=True,
    ),
    make_case(
        "the same, beside Intel's SVC",
        partial(prepare_images, INTELEX),
        baselines=(INTELEX,),
        target=1,
        expensive=True,
    ),
]
