"""The statistics behind the averaged classifier's scaling and probabilities."""

from math import exp, inf, isfinite, log, nextafter

import numpy as np

from perceptron._backend.reference.dataset import read_row
from perceptron._backend.reference.linalg import compute_sq_norm
from perceptron._backend.types import ColumnScaling
from perceptron._utils.arrays import Float64Array, Int32Array, Matrix


def compute_sq_norms(
    X: Matrix, scaling: ColumnScaling | None, out: Float64Array, start: int, stop: int
) -> None:
    for sample_index in range(start, stop):
        out[sample_index] = compute_sq_norm(read_row(X, sample_index, scaling))


def compute_robust_moments(
    columns: Float64Array, n_tail_values: int, max_tail_ratio: float
) -> Float64Array:
    moments = [
        _compute_sorted_moments(values, n_tail_values, max_tail_ratio)
        for values in columns.tolist()
    ]
    return np.array(moments).T.copy()


def _compute_sorted_moments(
    values: list[float], n_tail_values: int, max_tail_ratio: float
) -> tuple[float, float, float, float]:
    lower, upper = values[n_tail_values], values[-1 - n_tail_values]
    distances = [max(lower - x, x - upper) for x in values if x < lower or x > upper]
    median = sorted(distances)[-1 - len(distances) // 2] if distances else 0.0
    tolerance = max(upper - lower, max_tail_ratio * median)
    minimum = max(values[0], lower - tolerance)
    maximum = min(values[-1], upper + tolerance)
    extent = maximum - minimum
    if not 0 < extent < inf:
        return minimum, extent, 0.0, 0.0
    total = square_total = 0.0
    for value in values:
        x = (min(max(value, minimum), maximum) - minimum) / extent
        total += x
        square_total += x * x
    mean = total / len(values)
    return minimum, extent, mean, square_total / len(values) - mean * mean


def _get_class_scores(scores: Float64Array) -> list[list[float]]:
    """A single model scores the second class against a first score of zero."""
    return [[0.0, *row] if len(row) == 1 else row for row in scores.tolist()]


def compute_probabilities(
    scores: Float64Array, temperature: float, return_log: bool
) -> Float64Array:
    rows = []
    for row in _get_class_scores(scores):
        argmax = int(np.argmax(row))
        logits = [
            0.0 if score == row[argmax] else (score - row[argmax]) / temperature
            for score in row
        ]
        total = 0.0
        for logit in logits:
            total += exp(logit)
        values = [x - log(total) if return_log else exp(x) / total for x in logits]
        for k in range(argmax):
            if values[k] == values[argmax]:
                values[k] = nextafter(values[k], -inf)
        rows.append(values)
    return np.array(rows)


def compute_log_loss_derivatives(
    scores: Float64Array,
    y_encoded: Int32Array,
    sample_weight: Float64Array | None,
    temperature: float,
) -> tuple[float, float]:
    gradient = information = 0.0
    for i, row in enumerate(_get_class_scores(scores)):
        weight = 1.0 if sample_weight is None else sample_weight.item(i)
        max_score = row[np.argmax(row)]
        logits = [(score - max_score) / temperature for score in row]
        total = first_moment = second_moment = 0.0
        for logit in logits:
            total += exp(logit)
            first_moment += exp(logit) * logit
            second_moment += exp(logit) * logit * logit
        mean = first_moment / total
        if isfinite(sample_gradient := weight * (logits[y_encoded[i]] - mean)):
            gradient += sample_gradient
            information += weight * (second_moment / total - mean * mean)
    return gradient, information
