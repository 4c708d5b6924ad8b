"""Prediction from a fitted estimator, reading only the columns that X uses."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from perceptron._backend.protocol import Backend
from perceptron._linear.fitted_state import FittedState, as_weights
from perceptron._linear.model import select_active_features, sparsify_if_mostly_zero
from perceptron._linear.params import resolve_thread_count
from perceptron._utils.arrays import CsrMatrix, Float64Array, IndexArray, Matrix
from perceptron._validation import features
from perceptron._validation.frames import ColumnErrorContext
from perceptron._validation.sparse import is_sparse

# With more columns, one pass over a sparse `coef_` is faster than binary search.
MAX_SEARCHED_COLUMNS = 512

# Takes the backend, X, the weights, the intercepts and the thread count.
Predictor = Callable[[Backend, Matrix, Float64Array, Float64Array, int], NDArray[Any]]


def run_prediction(
    backend: Backend, estimator: Any, X: Any, predictor: Predictor
) -> NDArray[Any]:
    """Validate `X`, and return the result of `predictor` for the estimator's model."""
    state = FittedState(estimator.__dict__)
    n_features, intercept = state.validate_shapes()
    n_models = len(intercept)
    matrix = features.validate_predict_input(backend, estimator, X, n_features)
    matrix = sparsify_if_mostly_zero(matrix, n_models)
    coef, weights = state.get_cached_coef(), None
    # These cases avoid computing or densifying all of a wide `coef_`.
    if type(coef) is not np.ndarray and type(matrix) is CsrMatrix:
        if coef is None and (model := state.get_averaged_model()):
            matrix, columns = select_active_features(backend, matrix, n_models)
            if columns is not None:
                model = model.gather_columns(columns)
            weights = model.compute_coef()
        elif is_sparse(coef):
            matrix, columns = select_active_features(backend, matrix, n_models)
            if columns is not None:
                weights = _gather_sparse_columns(coef, columns)
    if weights is None:
        weights = as_weights(estimator.coef_ if coef is None else coef)
    n_threads = resolve_thread_count(estimator.n_jobs, matrix.size * n_models)
    with ColumnErrorContext(X):
        return predictor(backend, matrix, weights, intercept, n_threads)


def _gather_sparse_columns(coef: Any, columns: IndexArray) -> Float64Array:
    """Return `columns` of a sparse `coef`, as a dense array in Fortran order."""
    coef = (coef if coef.ndim == 2 else coef.reshape(1, -1)).tocsr()
    n_models, n_features = coef.shape
    if not coef.has_canonical_format:
        return np.asarray(coef[:, columns].toarray("F"), np.float64)
    if len(columns) > MAX_SEARCHED_COLUMNS:
        # All other columns map to one extra index, which is then dropped.
        new_indices = np.full(n_features, len(columns), coef.indices.dtype)
        new_indices[columns] = np.arange(len(columns))
        transposed = np.zeros((len(columns) + 1, n_models))
        rows = np.repeat(np.arange(n_models), np.diff(coef.indptr))
        transposed[new_indices.take(coef.indices), rows] = coef.data
        return transposed[:-1].T
    weights = np.zeros((n_models, len(columns)), order="F")
    search_keys = columns.astype(coef.indices.dtype)
    for row in np.flatnonzero(np.diff(coef.indptr)):
        start, stop = coef.indptr[row : row + 2]
        offsets = start + coef.indices[start : stop - 1].searchsorted(search_keys)
        is_stored = coef.indices[offsets] == search_keys
        weights[row] = np.where(is_stored, coef.data[offsets], 0)
    return weights
