"""Decision scores and predicted class indices."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from perceptron._backend.reference.dataset import read_row
from perceptron._backend.reference.linalg import compute_sequential_dot
from perceptron._utils.activators import Threshold
from perceptron._utils.arrays import Float64Array, IndexArray, Matrix
from perceptron._validation.inputs import as_sample


def compute_score(sample: Any, weights: Any, intercept: Any) -> float:
    sample, weights, intercept = as_sample(sample, weights, intercept)
    row = list(enumerate(sample.tolist()))
    return compute_sequential_dot(row, weights.tolist()) + intercept


def compute_scores(
    X: Matrix,
    coef: Float64Array,
    intercept: Float64Array,
    out: Float64Array,
    start: int,
    stop: int,
) -> None:
    for i, scores in enumerate(_iter_scores(X, coef, intercept, start, stop), start):
        out[i] = scores


def predict_class_indices(
    X: Matrix,
    coef: Float64Array,
    intercept: Float64Array,
    threshold: Threshold | None,
    out: IndexArray,
    start: int,
    stop: int,
) -> None:
    for i, scores in enumerate(_iter_scores(X, coef, intercept, start, stop), start):
        if len(scores) == 1:
            out[i] = _exceeds_threshold(scores[0], threshold)
        else:
            out[i] = np.argmax(scores)


def predict_single_label(X: Any, coef: Any, intercept: Any, classes: Any) -> None:
    """Return None: the reference implementation has no fast path."""


def compute_single_scores(X: Any, coef: Any, intercept: Any) -> None:
    """Return None: the reference implementation has no fast path."""


def _iter_scores(
    X: Matrix, coef: Float64Array, intercept: Float64Array, start: int, stop: int
) -> Iterator[list[float]]:
    """Yield the `n_models` scores of each sample in `X[start:stop]`."""
    models = list(zip(coef.tolist(), intercept.tolist(), strict=True))
    for sample_index in range(start, stop):
        row = read_row(X, sample_index)
        yield [
            compute_sequential_dot(row, weights) + model_intercept
            for weights, model_intercept in models
        ]


def _exceeds_threshold(score: float, threshold: Threshold | None) -> bool:
    if threshold is None:
        return score > 0
    if threshold.is_inclusive:
        return threshold.sign * score >= threshold.limit
    return threshold.sign * score > threshold.limit
