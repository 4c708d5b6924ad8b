"""Validation of an estimator's `X`, and of its features against the fitted model."""

from contextlib import suppress
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_array, validate_data

from perceptron._backend.protocol import Backend
from perceptron._utils.arrays import Matrix
from perceptron._validation import frames, inputs
from perceptron._validation.sparse import as_csr, convert_to_csr, is_sparse


def validate_fit_input(
    backend: Backend, X: Any, sort_like_sklearn: bool = True
) -> tuple[Matrix, dict[str, Any]]:
    """Return `X` as a matrix, and a dict of the attributes that describe its features.

    They are `n_features_in_` and, if `X` has column names, `feature_names_in_`.
    """
    matrix = validate_matrix(backend, X, sort_like_sklearn)
    feature_attributes = {"n_features_in_": matrix.shape[1]}
    if frames.is_frame(X):
        validate_data(placeholder := BaseEstimator(), X, skip_check_array=True)
        feature_attributes |= vars(placeholder)
    return matrix, feature_attributes


def validate_predict_input(
    backend: Backend,
    estimator: BaseEstimator,
    X: Any,
    n_features: int,
    sort_like_sklearn: bool = False,
) -> Matrix:
    """Return `X` as a matrix, after checking its feature count and names."""
    has_feature_names = "feature_names_in_" in estimator.__dict__
    is_float_matrix = (
        type(X) is np.ndarray and X.dtype.kind == "f" and X.shape[1:] == (n_features,)
    )
    if is_float_matrix and len(X) and not has_feature_names:
        return X
    if is_frame := frames.is_frame(X):
        validate_data(estimator, X, skip_check_array=True, reset=False)
    matrix = validate_matrix(backend, X, sort_like_sklearn)
    if has_feature_names and not is_frame:
        # scikit-learn warns that X has no feature names.
        validate_data(
            estimator, np.empty((1, n_features)), skip_check_array=True, reset=False
        )
    if matrix.shape[1] != n_features:
        raise ValueError(
            f"X has {matrix.shape[1]} features, but {type(estimator).__name__} "
            f"is expecting {n_features} features as input."
        )
    return matrix


def validate_matrix(backend: Backend, X: Any, sort_like_sklearn: bool) -> Matrix:
    """Return `X` as a matrix.

    With `sort_like_sklearn`, sparse entries are in the order in which scikit-learn
    trains on them, which may need a copy. Otherwise they keep their stored order.
    """
    try:
        rows = inputs.as_sequence(X, "X")
        if frames.is_frame(rows):
            rows = _extract_frame_values(rows)
        n_features = _validate_shape(rows)
        if not is_sparse(rows):
            return backend.validate_matrix(rows, n_features)
    except (inputs.LimitError, MemoryError):
        raise
    except Exception:  # Each dataframe library has its own exception types.
        # scikit-learn accepts more input types, such as numeric strings.
        with suppress(ArithmeticError, TypeError, ValueError):
            rows = check_array(X, dtype=np.float64)
            return backend.validate_matrix(rows, _validate_shape(rows))
        raise
    rows = convert_to_csr(rows)
    matrix = as_csr(rows)
    if sort_like_sklearn and rows.dtype.kind != "f" and not rows.has_canonical_format:
        # scikit-learn casts to float64, and SciPy's cast sorts the indices.
        return as_csr(rows.astype(np.float64))
    return matrix


def _extract_frame_values(frame: Any) -> Any:
    if hasattr(frame, "iloc") and all(
        getattr(dtype, "fill_value", None) is np.nan for dtype in frame.dtypes
    ):
        # pandas 3.0 converts a NaN fill value to zero. Other versions raise.
        with suppress(ValueError):
            return frame.sparse.to_coo()
    return frames.extract_frame_values(frame, coerce_objects=True)


def _validate_shape(X: Any) -> int:
    """Check that `X` is two-dimensional and not empty, and return `n_features`."""
    shape = X.shape if hasattr(X, "shape") else (len(X), *np.shape(X[0] if X else ()))
    if len(shape) != 2:
        raise ValueError(
            f"X must be two-dimensional, got shape {shape}. "
            "Reshape your data to (n_samples, n_features)."
        )
    if 0 in shape:
        raise ValueError(
            f"X has 0 {'feature' if shape[0] else 'sample'}(s) "
            f"(shape={shape}) while a minimum of 1 is required."
        )
    inputs.check_size(shape[1], n_samples=shape[0])
    n_features: int = shape[1]
    return n_features
