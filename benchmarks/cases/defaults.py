"""The estimator with default parameters, or with only `penalty` set."""

from functools import partial

import datasets
from sklearn import linear_model
from sklearn.datasets import load_breast_cancer, load_digits, load_iris
from sklearn.preprocessing import scale

from cases import LIBRARY, BenchmarkCase
from perceptron.sklearn import Perceptron


def prepare_fit(load_data, **params):
    X, y = load_data()
    classes = {LIBRARY: Perceptron, "scikit-learn": linear_model.Perceptron}
    return {name: partial(cls(**params).fit, X, y) for name, cls in classes.items()}


def prepare_predict(load_data):
    X, y = load_data()
    model = Perceptron(max_iter=2, tol=None).fit(X, y)
    return {
        LIBRARY: partial(model.predict, X),
        "scikit-learn": partial(model.to_sklearn().predict, X),
    }


def load_scaled_breast_cancer():
    X, y = load_breast_cancer(return_X_y=True)
    return scale(X), y


def make_case(method, name, prepare, target, tags=()):
    return BenchmarkCase(
        "The estimator at its defaults",
        f"{method} {name}",
        prepare,
        baselines=("scikit-learn",),
        target=target,
        quick=name in ("iris", "digits", "WordNet, 2 classes"),
        tags=tags,
        check_identical=True,
    )


DATASETS = {
    "iris": partial(load_iris, return_X_y=True),
    "scaled breast cancer": load_scaled_breast_cancer,
    "digits": partial(load_digits, return_X_y=True),
    **{
        f"{n_samples:,} x {n_features}, {n_classes} classes": partial(
            datasets.make_dense_data, n_samples, n_features, n_classes, noise=0.05
        )
        for n_samples, n_features, n_classes in [
            (100_000, 4, 2),
            (20_000, 16, 26),
            (200_000, 54, 7),
            (50_000, 100, 2),
            (5000, 600, 26),
        ]
    },
    "Fashion-MNIST": datasets.load_fashion_mnist,
    "WordNet, 2 classes": datasets.load_binary_wordnet,
    "WordNet, 45 classes": datasets.load_wordnet,
    "WordNet as counts, 5 classes": datasets.load_wordnet_counts,
    "movie reviews": partial(datasets.load_nltk_corpus, "movie_reviews"),
    "Reuters": partial(datasets.load_nltk_corpus, "reuters"),
    "one-hot columns": datasets.make_one_hot_data,
}
FIT_TARGETS = {"Fashion-MNIST": 14, "WordNet, 45 classes": 7}
PENALTY_DATASETS = {
    "scaled breast cancer": load_scaled_breast_cancer,
    "6,000 images": partial(datasets.load_subset, datasets.load_fashion_mnist, 6000),
    "Fashion-MNIST, 2 classes": datasets.load_binary_fashion_mnist,
    "WordNet, 2 classes": datasets.load_binary_wordnet,
}
CASES = [
    *(
        make_case(
            "fit",
            name,
            partial(prepare_fit, load_data),
            target=FIT_TARGETS.get(name, 2),
            tags=("fits with no arguments",),
        )
        for name, load_data in DATASETS.items()
    ),
    *(
        make_case(
            "fit",
            f"{name}, {penalty}",
            partial(prepare_fit, load_data, penalty=penalty),
            target=8 if penalty == "l2" and name != "WordNet, 2 classes" else 2,
            tags=("fits with a penalty",),
        )
        for name, load_data in PENALTY_DATASETS.items()
        for penalty in ("l2", "l1", "elasticnet")
    ),
    *(
        make_case("predict", name, partial(prepare_predict, load_data), target=1)
        for name, load_data in DATASETS.items()
    ),
]
