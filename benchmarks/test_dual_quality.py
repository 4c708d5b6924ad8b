"""Test accuracy of `KernelPerceptron()` against `SVC()`, over ten seeds."""

from functools import partial

import datasets
import numpy as np
import pandas as pd
import pytest
from river import datasets as river_datasets
from sklearn.datasets import load_diabetes, make_moons
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import scale
from sklearn.svm import SVC
from test_quality import load_sklearn_dataset, make_imbalanced_data

from perceptron.sklearn import KernelPerceptron

pytestmark = pytest.mark.full
SEEDS = range(10)


def load_river_dataset(dataset_class):
    rows, labels = zip(*dataset_class(), strict=True)
    return scale(pd.DataFrame(rows).to_numpy(float)), np.array(labels)


def binarize_at_median(load_data):
    X, y = load_data()
    return scale(X), y > np.median(y)


DATASETS = {
    "iris": partial(load_sklearn_dataset, "iris"),
    "wine": partial(load_sklearn_dataset, "wine"),
    "wine, unscaled": partial(load_sklearn_dataset, "wine", np.asarray),
    "breast cancer": partial(load_sklearn_dataset, "breast_cancer"),
    "digits, unscaled": partial(load_sklearn_dataset, "digits", np.asarray),
    "diabetes, above the median": partial(
        binarize_at_median, partial(load_diabetes, return_X_y=True)
    ),
    "bananas": partial(load_river_dataset, river_datasets.Bananas),
    "phishing": partial(load_river_dataset, river_datasets.Phishing),
    "image segments": partial(load_river_dataset, river_datasets.ImageSegments),
    "Fashion-MNIST, 3,000 images": partial(
        datasets.load_subset, datasets.load_fashion_mnist, 3000
    ),
    "WordNet, 2,000 glosses": partial(
        datasets.load_subset, datasets.load_wordnet, 2000
    ),
    "two noisy moons": partial(make_moons, 400, noise=0.3, random_state=0),
    "2,000 x 20, 20% noise": partial(datasets.make_dense_data, 2000, 20, noise=0.2),
    "300 x 5, 30% noise": partial(datasets.make_dense_data, 300, 5, noise=0.3),
    "5,000 x 20, 5% in one class": make_imbalanced_data,
}


def measure_mean_accuracies(load_data):
    X, y = load_data()
    accuracies = []
    for seed in SEEDS:
        X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=seed)
        models = KernelPerceptron(random_state=seed), SVC()
        accuracies.append(
            [model.fit(X_train, y_train).score(X_test, y_test) for model in models]
        )
    return 100 * np.mean(accuracies, axis=0)


def test_dual_quality(benchmark):
    benchmark.group = "quality"
    accuracies = benchmark.pedantic(
        lambda: [measure_mean_accuracies(load_data) for load_data in DATASETS.values()]
    )
    accuracies_by_dataset = dict(
        zip(DATASETS, np.round(accuracies, 1).tolist(), strict=True)
    )
    benchmark.extra_info.update(library_and_svc_accuracies=accuracies_by_dataset)
    differences = np.subtract(*np.transpose(accuracies))
    assert differences.mean() > -1, accuracies_by_dataset
    assert differences.min() > -3, accuracies_by_dataset
