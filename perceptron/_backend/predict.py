"""Decision scores and predictions for a whole matrix, on one or more threads."""

from functools import partial

import numpy as np

from perceptron._backend.protocol import Backend
from perceptron._utils.activators import Threshold
from perceptron._utils.arrays import CsrMatrix, Float64Array, IndexArray, Matrix
from perceptron._utils.parallel import MIN_THREAD_WORK, run_chunks_parallel


def _convert_coef_layout(X: Matrix, coef: Float64Array) -> Float64Array:
    """Return `coef` in Fortran order if `X` is sparse with nnz > n_features.

    Each stored value then reads contiguous weights, which amortizes the copy.
    """
    if isinstance(X, CsrMatrix) and X.size > X.shape[1]:
        return np.asfortranarray(coef)
    return coef


def compute_scores(
    backend: Backend,
    X: Matrix,
    coef: Float64Array,
    intercept: Float64Array,
    n_threads: int = 1,
) -> Float64Array:
    """Compute the decision score of every sample under every model.

    Parameters
    ----------
    backend : Backend
        The implementation to run.
    X : ndarray or CsrMatrix of shape (n_samples, n_features)
        The validated samples.
    coef : ndarray of shape (n_models, n_features)
        The coefficients.
    intercept : ndarray of shape (n_models,)
        The intercepts.
    n_threads : int, default=1
        The maximum number of threads.

    Returns
    -------
    scores : ndarray of shape (n_samples, n_models)
        `X @ coef.T + intercept`, with each dot product summed from left to right.
    """
    n_samples = X.shape[0]
    n_models = len(coef)
    n_operations = (X.size + n_samples) * n_models
    scores = np.empty((n_samples, n_models))
    coef = _convert_coef_layout(X, coef)
    score_chunk = partial(backend.compute_scores, X, coef, intercept, scores)
    run_chunks_parallel(score_chunk, n_samples, n_operations, n_threads)
    return scores


def predict_class_indices(
    backend: Backend,
    X: Matrix,
    coef: Float64Array,
    intercept: Float64Array,
    n_threads: int = 1,
    threshold: Threshold | None = None,
) -> IndexArray:
    """Predict the class index of every sample.

    Parameters
    ----------
    backend, X, coef, intercept, n_threads
        See `compute_scores`.
    threshold : Threshold or None, default=None
        The comparison applied to the score if n_models is 1. None means `score > 0`.

    Returns
    -------
    class_indices : ndarray of shape (n_samples,)
        The argmax of the scores. If n_models is 1, the comparison's result as 0 or 1.
    """
    n_samples = X.shape[0]
    n_operations = (X.size + n_samples) * len(coef)
    class_indices = np.empty(n_samples, np.intp)
    coef = _convert_coef_layout(X, coef)
    predict_chunk = partial(
        backend.predict_class_indices, X, coef, intercept, threshold, class_indices
    )
    if n_operations < MIN_THREAD_WORK:
        predict_chunk(0, n_samples)
    else:
        run_chunks_parallel(predict_chunk, n_samples, n_operations, n_threads)
    return class_indices
