"""Test `AveragedPerceptronClassifier()` against scikit-learn's linear classifiers."""

from functools import partial
from statistics import fmean
from time import process_time

import pytest
import report
from cases import LIBRARY
from cases.averaged import make_classifier
from quality_baselines import (
    LINEAR_SVC,
    fit_default,
    get_baseline_scores,
    measure_scores,
)
from quality_datasets import DATASETS, HALVES
from sklearn.base import clone

pytestmark = pytest.mark.full
# Accuracy differences are in percentage points. These four limits refer to LinearSVC().
MIN_MEAN_ACCURACY_DIFFERENCE = 1
MIN_ACCURACY_DIFFERENCE = -1.5
MIN_MEAN_SPEEDUP = 15
MIN_SPEEDUP = 2
N_REPEATS = 3
# An estimator that takes longer to fit all splits is not repeated.
MAX_REPEATED_SECONDS = 1.5

results = []


def measure_fit_seconds(estimator, splits):
    """Return the mean CPU seconds of `fit` per split, in the fastest repeat."""
    repeats = []
    for _ in range(N_REPEATS):
        seconds = []
        for X_train, y_train, _, _ in splits:
            model = clone(estimator)
            start = process_time()
            model.fit(X_train, y_train)
            seconds.append(process_time() - start)
        repeats.append(fmean(seconds))
        if sum(seconds) > MAX_REPEATED_SECONDS:
            break
    return min(repeats)


def evaluate_dataset(dataset):
    classifier = make_classifier()
    splits = dataset.load_splits()
    baseline_scores = get_baseline_scores(dataset.name, splits)
    X_train, y_train, _, _ = splits[0]
    return report.QualityResult(
        name=dataset.name,
        half=dataset.half,
        kind=dataset.kind,
        credit=dataset.credit,
        shape=X_train.shape,
        n_classes=len(set(y_train)),
        n_splits=len(splits),
        scores={
            LIBRARY: measure_scores(partial(fit_default, classifier), splits),
            **baseline_scores,
        },
        library_seconds=measure_fit_seconds(classifier, splits),
        linear_svc_seconds=measure_fit_seconds(LINEAR_SVC, splits),
    )


@pytest.mark.parametrize(
    "dataset", DATASETS, ids=lambda item: f"{item.half}-{item.name}"
)
def test_dataset(benchmark, dataset):
    benchmark.group = "averaged classifier"
    result = benchmark.pedantic(evaluate_dataset, (dataset,))
    benchmark.extra_info.update(quality_result=result._asdict())
    results.append(result)
    assert result.compute_difference("accuracy", "LinearSVC") >= MIN_ACCURACY_DIFFERENCE
    assert result.speedup >= MIN_SPEEDUP


@pytest.fixture(params=HALVES)
def summary(request):
    """Return the summary of the results that `test_dataset` recorded for one half."""
    half_results = [result for result in results if result.half == request.param]
    if not half_results:
        pytest.skip(f"test_dataset measured no dataset of the {request.param} half")
    return report.summarize_quality(half_results)


def test_mean_accuracy(summary):
    assert summary.mean_accuracy_difference >= MIN_MEAN_ACCURACY_DIFFERENCE


def test_mean_log_loss(summary):
    assert summary.mean_log_loss_difference <= 0


def test_mean_speedup(summary):
    assert summary.mean_speedup >= MIN_MEAN_SPEEDUP
