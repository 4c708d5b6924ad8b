"""Feature scaling, estimated from a random subset of the rows."""

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri

from perceptron._backend.protocol import Backend
from perceptron._backend.types import ColumnScaling
from perceptron._linear.model import Model
from perceptron._utils.arrays import CsrMatrix, Float64Array, IndexArray, RealArray
from perceptron._utils.errors import NonFiniteError, check_finite
from perceptron._utils.parallel import iter_blocks

# A dense column's central interval omits this fraction of the values on each side.
# For the column's statistics, their distance from the interval is clipped to the larger
# of the interval's length and MAX_TAIL_RATIO times their median nonzero distance.
TAIL_FRACTION = 0.1
MAX_TAIL_RATIO = 10.0
# A dense column's spread is at least this fraction of its range. The standard
# deviation alone would amplify rare indicators.
MIN_SPREAD_PER_RANGE = 0.25
# A sparse column is scaled down to this fraction of the median stored magnitude, if
# its root mean square is larger. In raw counts, that applies to stop words.
MAX_SPARSE_RMS = 0.5
# The learning rate of sparse input is inversely proportional to its squared values.
MIN_SPARSE_MEDIAN, MAX_SPARSE_MEDIAN = 1e-120, 1e120
MAX_MEDIAN_VALUES = 1000
MIN_SPREAD = 1e-300  # The reciprocal of a smaller one could overflow.
# The ridge term of whitening, in units of `mean variance * n_features / n_samples`.
WHITENING_RIDGE = 3.0


def estimate_dense_scaling(
    backend: Backend, X: RealArray, subset: Float64Array, is_representative: bool
) -> ColumnScaling:
    """Return a scaling that centers each column and gives it a spread of 1.

    The scaled columns do not depend on their original unit or offset, and outliers
    barely affect the other values. `subset` holds rows of `X`. Unless it
    `is_representative` of all the training data, a small spread is not trusted.
    """
    columns = subset.T.copy()
    check_finite(columns.ravel(), "X")
    columns.sort()
    minimum, extent, mean, variance = backend.compute_robust_moments(
        columns, int(TAIL_FRACTION * len(subset)), MAX_TAIL_RATIO
    )
    if len(subset) < len(X) and len(constant_columns := (extent == 0).nonzero()[0]):
        extent[constant_columns] = _compute_ranges(X, constant_columns)
    check_finite(extent, "X")
    spread = extent * np.sqrt(np.maximum(variance, MIN_SPREAD_PER_RANGE**2))
    offset = minimum + extent * mean
    is_uncertain = spread < (MIN_SPREAD if is_representative else np.inf)
    if is_uncertain.any():
        # Later batches of a stream may vary there, so err towards a large spread.
        spread = np.where(is_uncertain, np.maximum(spread, np.abs(offset)), spread)
        typical_spread = compute_positive_median(spread) or 1.0
        spread = np.where(is_uncertain, np.maximum(spread, typical_spread), spread)
    return ColumnScaling(offset, 1 / spread)


def _compute_ranges(X: RealArray, columns: IndexArray) -> Float64Array:
    """Return the maximum minus the minimum of each of `columns`, over all rows."""
    minimum = X[0, columns].astype(float)
    maximum = minimum.copy()
    for block in iter_blocks(len(X), len(columns)):
        values = X[block].T[columns]
        np.minimum(minimum, values.min(axis=1), out=minimum)
        np.maximum(maximum, values.max(axis=1), out=maximum)
    return maximum - minimum


def estimate_sparse_scaling(subset: CsrMatrix) -> ColumnScaling:
    """Return a scaling that shrinks dominant columns and leaves the others alone."""
    check_finite(subset.data, "X")
    n_rows, n_features = subset.shape
    magnitudes, indices = np.abs(subset.data), subset.indices
    if not magnitudes.all():
        magnitudes, indices = magnitudes[magnitudes > 0], indices[magnitudes > 0]
    scale = np.ones(n_features)
    if len(indices) == 0:
        return ColumnScaling(None, scale)
    counts = np.bincount(indices)
    columns = np.flatnonzero(counts)
    # The geometric mean stands in for the magnitude, because it resists outliers.
    log_means = np.bincount(indices, np.log(magnitudes))[columns] / counts[columns]
    # A single occurrence is no evidence that a column is frequent.
    rms = np.exp(log_means) * np.sqrt((counts[columns] - 1) / n_rows)
    median = compute_positive_median(magnitudes)
    if not MIN_SPARSE_MEDIAN <= median <= MAX_SPARSE_MEDIAN:
        raise NonFiniteError(f"The learning rate overflows for values of {median}.")
    limit = MAX_SPARSE_RMS * median
    scale[columns] = limit / np.maximum(rms, limit)
    return ColumnScaling(None, scale)


def compute_positive_median(values: Float64Array) -> float:
    """Return the approximate median of the positive values, or 0 if there are none."""
    values = values[values > 0]
    values = np.sort(values[:: 1 + len(values) // MAX_MEDIAN_VALUES])
    return float(values[len(values) // 2]) if len(values) else 0.0


def compute_whitening(rows: Float64Array) -> Float64Array:
    """Return an upper triangular W for which `rows @ W` has less correlated columns.

    Without it, directions of low variance need many epochs. The ridge term limits how
    much they are amplified when there are few rows for each feature.
    """
    n_rows, n_features = rows.shape
    gram = rows.T @ rows
    check_finite(gram.ravel(), "X")
    gram /= gram.trace() or 1.0
    gram.flat[:: n_features + 1] += WHITENING_RIDGE / n_rows
    whitening: Float64Array = dtrtri(dpotrf(gram)[0])[0]
    return whitening


def convert_to_scaled_features(model: Model, scaling: ColumnScaling) -> None:
    """Change `model` in place, to the form that a trainer with `scaling` uses."""
    if scaling.offset is None:  # Sparse rows are trained on with per-column step sizes.
        return
    for weights, intercept in _get_linear_parts(model):
        intercept += weights @ scaling.offset
        weights /= scaling.scale


def convert_to_raw_features(model: Model, scaling: ColumnScaling) -> None:
    """Undo `convert_to_scaled_features`."""
    if scaling.offset is None:
        return
    for weights, intercept in _get_linear_parts(model):
        weights *= scaling.scale
        intercept -= weights @ scaling.offset


def _get_linear_parts(model: Model) -> list[tuple[Float64Array, Float64Array]]:
    parts = [(model.weights, model.intercept)]
    if model.average:
        parts.append((model.average.weight_sums, model.average.intercept_sums))
    return parts
