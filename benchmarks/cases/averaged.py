"""`AveragedPerceptronClassifier`: probabilities for one sample, and hashed streams."""

from functools import partial

import datasets
import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression, SGDClassifier

from cases import LIBRARY, BenchmarkCase
from perceptron import sklearn

SECTION = "The averaged classifier's other calls"
STREAM_SAMPLES = 20_000
BATCH_SIZE = 1000


def make_classifier():
    """Return the classifier, or skip the case in a checkout that lacks it."""
    if not hasattr(sklearn, "AveragedPerceptronClassifier"):
        pytest.skip("perceptron.sklearn has no AveragedPerceptronClassifier")
    return sklearn.AveragedPerceptronClassifier()


def prepare_predict_proba(load_data):
    X, y = load_data()
    model = make_classifier().fit(X, y)
    logistic_regression = LogisticRegression(max_iter=5).fit(X, y)
    return {
        LIBRARY: partial(model.predict_proba, X[:1]),
        "its own predict": partial(model.predict, X[:1]),
        "LogisticRegression": partial(logistic_regression.predict_proba, X[:1]),
    }


def fit_stream(make_model, batches, classes):
    model = make_model()
    for X, y in batches:
        model.partial_fit(X, y, classes=classes)
    return model


def prepare_stream(is_binary):
    X, y = datasets.load_hashed_wordnet(2**18, STREAM_SAMPLES + 5000)
    if is_binary:
        y = y == datasets.WORDNET_ARTIFACT_LABEL
    batches = [
        (X[start : start + BATCH_SIZE], y[start : start + BATCH_SIZE])
        for start in range(0, STREAM_SAMPLES, BATCH_SIZE)
    ]
    calls = {
        name: partial(fit_stream, make_model, batches, np.unique(y))
        for name, make_model in {
            LIBRARY: make_classifier,
            "SGDClassifier": partial(SGDClassifier, random_state=0),
        }.items()
    }
    library_accuracy, sgd_accuracy = (
        call().score(X[STREAM_SAMPLES:], y[STREAM_SAMPLES:]) for call in calls.values()
    )
    note = f"test accuracy {library_accuracy:.3f} against {sgd_accuracy:.3f}"
    return calls | {"note": note}


SINGLE_SAMPLE_DATASETS = {
    "one row of 20": partial(datasets.make_dense_data, 200, 20),
    "one row of 784, 10 classes": partial(datasets.make_dense_data, 200, 784, 10),
    "one gloss": partial(datasets.load_subset, datasets.load_wordnet, 2000),
}
CASES = [
    *(
        BenchmarkCase(
            SECTION,
            f"predict_proba, {name}{suffix}",
            partial(prepare_predict_proba, load_data),
            baselines=(baseline,),
            target=target,
            quick=name == "one row of 20",
        )
        for name, load_data in SINGLE_SAMPLE_DATASETS.items()
        for suffix, baseline, target in [
            (", against predict", "its own predict", 1 / 3),
            ("", "LogisticRegression", None),
        ]
    ),
    *(
        BenchmarkCase(
            SECTION,
            f"partial_fit, 20 batches of 1,000 x 2^18, {name}",
            partial(prepare_stream, is_binary),
            baselines=("SGDClassifier",),
        )
        for name, is_binary in [("2 classes", True), ("45 classes", False)]
    ),
]
