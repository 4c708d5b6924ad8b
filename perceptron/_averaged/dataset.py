"""Preparing the training data: its scaling, its step sizes and its calibration rows."""

from collections.abc import Iterator
from contextlib import contextmanager
from math import sqrt
from typing import NamedTuple

import numpy as np
from scipy.linalg.blas import dtrmm

from perceptron._averaged.scaling import (
    compute_positive_median,
    compute_whitening,
    estimate_dense_scaling,
    estimate_sparse_scaling,
)
from perceptron._backend.protocol import Backend
from perceptron._backend.types import ColumnScaling, TrainingData
from perceptron._utils.arrays import (
    CsrMatrix,
    Float64Array,
    IndexArray,
    Matrix,
    RealArray,
)
from perceptron._utils.errors import NonFiniteError
from perceptron._utils.parallel import iter_blocks, run_chunks_parallel

# The limits of the random subset from which the scaling, the covariance and the
# temperature are estimated. MIN_SUBSET_ROWS overrides the limits on values.
MIN_SUBSET_ROWS = 64
MAX_SUBSET_ROWS = 3000
MAX_SUBSET_VALUES = 2**19
MAX_SCALING_ROWS = 256
MAX_SPARSE_SCALING_VALUES = 2**14
# A stream's first batch needs this many rows for its spreads to be trusted.
MIN_REPRESENTATIVE_ROWS = 16
# A row whose squared norm exceeds the mean by this factor takes smaller steps.
MAX_RELATIVE_SQ_NORM = 5.0
# Dense input within both limits is copied and whitened.
MAX_WHITENED_FEATURES = 100
MAX_WHITENED_VALUES = 2**20


class Normalization(NamedTuple):
    """The typical sizes by which the updates are divided."""

    sq_norm: float  # of a scaled row
    sample_weight: float


def draw_subset(rng: np.random.RandomState, data: TrainingData) -> IndexArray:
    """Return the indices of random rows with a nonzero weight, in random order."""
    if data.sample_weight is None:
        indices = np.arange(len(data.y_encoded))
    else:
        indices = np.flatnonzero(data.sample_weight)
    rng.shuffle(indices)
    n_rows = min(MAX_SUBSET_ROWS, _count_rows_within(data.X, MAX_SUBSET_VALUES))
    return indices[:n_rows].copy()


def _count_rows_within(X: Matrix, n_values: int) -> int:
    return max(MIN_SUBSET_ROWS, n_values * X.shape[0] // max(X.size, 1))


def gather_dense_rows(
    X: RealArray, indices: IndexArray, scaling: ColumnScaling | None
) -> Float64Array:
    """Return a scaled float64 copy of some rows."""
    rows = np.ascontiguousarray(X[indices], float)
    if scaling is not None and scaling.offset is not None:
        rows -= scaling.offset
        rows *= scaling.scale
    return rows


def gather_sparse_rows(X: CsrMatrix, indices: IndexArray) -> CsrMatrix:
    """Return a float64 copy of some rows."""
    starts = X.indptr[indices]
    lengths = X.indptr[indices + 1] - starts
    indptr = np.concatenate([[0], np.cumsum(lengths)])
    entries = np.repeat(starts - indptr[:-1], lengths) + np.arange(indptr[-1])
    values = X.data.take(entries).astype(float, copy=False)
    shape = len(indices), X.shape[1]
    return CsrMatrix(values, X.indices.take(entries), indptr, shape)


def estimate_scaling(
    backend: Backend, X: Matrix, subset: IndexArray, is_stream: bool
) -> ColumnScaling:
    """Return the scaling for `X`, which is the first batch if `is_stream`."""
    subset = subset[:MAX_SCALING_ROWS]
    if isinstance(X, CsrMatrix):
        subset = subset[: _count_rows_within(X, MAX_SPARSE_SCALING_VALUES)]
        return estimate_sparse_scaling(gather_sparse_rows(X, subset))
    is_representative = not is_stream or len(subset) >= MIN_REPRESENTATIVE_ROWS
    rows = gather_dense_rows(X, subset, None)
    return estimate_dense_scaling(backend, X, rows, is_representative)


@contextmanager
def explain_nonfinite_values(backend: Backend, X: Matrix) -> Iterator[None]:
    """Replace a NonFiniteError about values derived from `X` by one about `X`.

    NumPy's floating-point warnings, which would precede it, are suppressed.
    """
    try:
        with np.errstate(all="ignore"):
            yield
    except NonFiniteError:
        pass
    else:
        return
    compute_sq_norms(backend, X, None)  # It names the first row that is not finite.
    values = X.data if isinstance(X, CsrMatrix) else X
    raise ValueError(
        f"Scaling X overflows float64, as its values range from {values.min()} to "
        f"{values.max()}. Rescale X, or clip its extreme values."
    )


def compute_sq_norms(
    backend: Backend, X: Matrix, scaling: ColumnScaling | None
) -> Float64Array:
    """Return each scaled row's squared norm. Raise ValueError for NaN or infinity."""
    sq_norms = np.empty(X.shape[0])

    def compute_chunk(start: int, stop: int) -> None:
        backend.compute_sq_norms(X, scaling, sq_norms, start, stop)

    run_chunks_parallel(compute_chunk, len(sq_norms), 4 * X.size, 1)
    return sq_norms


def estimate_normalization(
    data: TrainingData, sq_norms: Float64Array, subset: IndexArray
) -> Normalization:
    subset_norms = sq_norms[subset]
    if median := compute_positive_median(subset_norms):
        clipped = np.minimum(subset_norms, MAX_RELATIVE_SQ_NORM * median)
        sq_norm = float(clipped.sum() / np.count_nonzero(clipped))
    else:  # A single centered row, for example, has norm zero.
        sq_norm = 1.0 if isinstance(data.X, CsrMatrix) else float(data.X.shape[1])
    weights = data.sample_weight
    if weights is None or not weights.any():
        return Normalization(sq_norm, 1.0)
    # The root mean square keeps the steps of a few heavy samples moderate.
    relative = weights / weights.max()
    mean_square = np.square(relative).sum() / np.count_nonzero(relative)
    return Normalization(sq_norm, float(weights.max()) * sqrt(mean_square))


def compute_step_weights(
    sample_weight: Float64Array | None,
    sq_norms: Float64Array,
    normalization: Normalization,
) -> Float64Array | None:
    """Return the factor of each row's updates, or None if all are 1.

    An update by an outlier changes its score no more than that of a long ordinary row.
    """
    limit = MAX_RELATIVE_SQ_NORM * normalization.sq_norm
    if sample_weight is None and sq_norms.max() <= limit:
        return None
    step_weights: Float64Array = limit / np.maximum(sq_norms, limit)
    if sample_weight is not None:
        step_weights *= sample_weight / normalization.sample_weight
    return step_weights


def whiten_if_small(
    backend: Backend, data: TrainingData, subset: IndexArray
) -> tuple[TrainingData, Float64Array | None]:
    """Return `data` as a scaled and whitened copy, and the matrix that whitened it.

    For sparse or large input, return `data` itself and None.
    """
    X, scaling = data.X, data.scaling
    if (
        isinstance(X, CsrMatrix)
        or scaling is None
        or scaling.offset is None
        or X.shape[1] > MAX_WHITENED_FEATURES
        or X.size > MAX_WHITENED_VALUES
    ):
        return data, None
    rows = gather_dense_rows(X, subset, scaling)
    sq_norms = np.einsum("ij,ij->i", rows, rows)
    limit = MAX_RELATIVE_SQ_NORM * compute_positive_median(sq_norms)
    if 0 < limit < sq_norms.max():  # Outliers must not dominate the covariance.
        rows *= np.sqrt(limit / np.maximum(sq_norms, limit))[:, None]
    whitening = compute_whitening(rows)
    transform = np.multiply(scaling.scale[:, None], whitening, order="F")
    X_whitened = np.empty(X.shape)
    for block in iter_blocks(*X.shape):
        rows = np.subtract(X[block], scaling.offset, X_whitened[block], dtype=float)
        # This is `rows @= transform`, at half the cost because it is triangular.
        dtrmm(1.0, transform, rows.T, trans_a=True, overwrite_b=True)
    return data._replace(X=X_whitened, scaling=None), whitening
