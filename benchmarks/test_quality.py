"""Test accuracy with `average` and `multi_class` against the default parameters."""

from functools import partial

import datasets
import numpy as np
import pytest
from sklearn import datasets as sklearn_datasets
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import scale

from perceptron.sklearn import Perceptron

pytestmark = pytest.mark.full
SEEDS = range(10)
MODELS = {
    "default": Perceptron,
    "averaged": partial(Perceptron, average=True),
    "averaged and joint": partial(Perceptron, average=True, multi_class="joint"),
}


def load_sklearn_dataset(name, transform=scale):
    X, y = getattr(sklearn_datasets, f"load_{name}")(return_X_y=True)
    return transform(X), y


def load_binary_iris():
    X, y = load_sklearn_dataset("iris", np.asarray)
    return X[:100, :2], y[:100]


def make_imbalanced_data():
    return sklearn_datasets.make_classification(5000, weights=[0.95], random_state=0)


def make_300_class_blobs():
    return sklearn_datasets.make_blobs(
        3000, 64, centers=300, cluster_std=3, random_state=1
    )


def fit_model(model, X, y):
    return model.fit(X, y)


def fit_in_batches(model, X, y):
    for start in range(0, len(y), 2000):
        model.partial_fit(
            X[start : start + 2000], y[start : start + 2000], np.unique(y)
        )
    return model


load_wordnet_subset = partial(datasets.load_subset, datasets.load_wordnet, 12_000)
# name: (data loader, estimator parameters, training function)
DATASETS = {
    "two irises, separable": (load_binary_iris, {}, fit_model),
    "200 x 10, separable": (partial(datasets.make_dense_data, 200, 10), {}, fit_model),
    "5,000 x 20, 20% noise": (
        partial(datasets.make_dense_data, 5000, 20, noise=0.2),
        {},
        fit_model,
    ),
    "5,000 x 20, 5% in one class": (make_imbalanced_data, {}, fit_model),
    "3,000 x 64, 300 classes": (make_300_class_blobs, {}, fit_model),
    "iris": (partial(load_sklearn_dataset, "iris"), {}, fit_model),
    "wine": (partial(load_sklearn_dataset, "wine"), {}, fit_model),
    "wine, unscaled": (
        partial(load_sklearn_dataset, "wine", np.asarray),
        {},
        fit_model,
    ),
    "breast cancer, unscaled": (
        partial(load_sklearn_dataset, "breast_cancer", np.asarray),
        {},
        fit_model,
    ),
    "digits, unscaled": (
        partial(load_sklearn_dataset, "digits", np.asarray),
        {},
        fit_model,
    ),
    "Fashion-MNIST, 6,000 images": (
        partial(datasets.load_subset, datasets.load_fashion_mnist, 6000),
        {},
        fit_model,
    ),
    **{
        f"WordNet, 12,000 glosses, {penalty or 'no penalty'}": (
            load_wordnet_subset,
            {"penalty": penalty},
            fit_model,
        )
        for penalty in (None, "l2")
    },
    "WordNet hashed, one streamed pass": (
        partial(datasets.load_hashed_wordnet, 2**16, 24_000),
        {},
        fit_in_batches,
    ),
}


def measure_accuracies(load_data, params, train_model):
    X, y = load_data()
    accuracies = {name: [] for name in MODELS}
    for seed in SEEDS:
        X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=seed)
        for name, make_model in MODELS.items():
            model = train_model(
                make_model(random_state=seed, **params), X_train, y_train
            )
            accuracies[name].append(100 * model.score(X_test, y_test))
    return accuracies


@pytest.mark.parametrize("name", DATASETS)
def test_quality(benchmark, name):
    benchmark.group = "quality"
    accuracies = benchmark.pedantic(measure_accuracies, DATASETS[name])
    differences = np.subtract(accuracies["averaged and joint"], accuracies["default"])
    # Two standard errors of the mean difference.
    tolerance = 2 * differences.std(ddof=1) / np.sqrt(len(differences))
    mean_accuracies = {model: np.mean(scores) for model, scores in accuracies.items()}
    benchmark.extra_info.update(dataset=name, accuracies=mean_accuracies)
    assert differences.mean() >= -1 - tolerance
