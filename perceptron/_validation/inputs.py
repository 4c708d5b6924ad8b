"""Conversion of user input to the arrays that the backends read.

Matrices and labels are not checked for NaN or infinity here. The backends detect
those through a non-finite score or update, while a separate pass would take as long
as an epoch. A `name` parameter is the name of the input in error messages.
"""

import reprlib
from collections.abc import Iterable, Mapping, Set
from typing import Any

import numpy as np

from perceptron._utils import errors
from perceptron._utils.arrays import CsrMatrix, Float64Array, Matrix
from perceptron._validation import frames
from perceptron._validation.scalars import as_finite, as_number
from perceptron._validation.sparse import as_sorted_csr, is_sparse

MAX_FEATURES = 2**28
MAX_WEIGHTS = 2**31
MAX_SAMPLES = 2**31 - 1  # For the estimators, as in scikit-learn.


class LimitError(ValueError):
    """A dimension exceeds the supported size."""

    pass


def check_size(
    n_features: int, n_classes: int = 1, n_samples: int = 0, name: str = "n_features"
) -> None:
    """Raise a LimitError if a dimension is too large. `name` describes `n_features`."""
    if n_samples > MAX_SAMPLES:
        raise LimitError(
            f"n_samples={n_samples:,} exceeds the limit of {MAX_SAMPLES:,}."
        )
    if n_features > MAX_FEATURES:
        raise LimitError(
            f"{name}={n_features:,} exceeds the limit of {MAX_FEATURES:,}."
        )
    if n_classes * n_features > MAX_WEIGHTS:
        raise LimitError(
            f"n_classes={n_classes:,} times {name}={n_features:,} exceeds "
            f"the limit of {MAX_WEIGHTS:,} weights."
        )


def as_sequence(values: Any, name: str) -> Any:
    """Return a list, tuple, array, frame or SciPy matrix. An iterator is consumed."""
    if type(values) in (np.ndarray, list, tuple) or is_sparse(values):
        pass
    elif hasattr(values, "__dask_graph__"):
        return as_sequence(values.compute(), name)
    elif hasattr(values, "to_scipy_sparse"):  # An array of the `sparse` package.
        return values.to_scipy_sparse() if values.ndim == 2 else values.todense()
    elif np.ma.isMaskedArray(values) and np.ma.is_masked(values):
        axis_name = "row" if values.ndim > 1 else "index"
        first_index = np.nonzero(np.atleast_1d(values.mask))[0][0]
        raise ValueError(
            f"{name} must not contain masked values, "
            f"got one at {axis_name} {first_index}."
        )
    elif frames.is_frame(values):
        return values
    elif hasattr(values, "__array__") or isinstance(values, memoryview):
        values = np.asarray(values)
    elif isinstance(values, str | bytes | Mapping | Set):
        raise TypeError(
            f"{name} must be a sequence of numbers, not a string, mapping or set. "
            f"Got {reprlib.repr(values)}."
        )
    elif isinstance(values, Iterable) or hasattr(values, "__getitem__"):
        # Copy each row, because an iterator may reuse one buffer for all of them.
        return [
            item.copy() if isinstance(item, list | np.ndarray) else item
            for item in values
        ]
    else:
        raise TypeError(f"{name} must be a sequence, got {values!r}.")
    if getattr(values, "ndim", 1) == 0:
        raise TypeError(f"{name} must be a sequence, got {values!r}.")
    return values


def as_iterable(values: Any, name: str) -> Any:
    """As `as_sequence`, but convert a frame to an array, which iterates by row."""
    values = as_sequence(values, name)
    return np.asarray(values) if frames.is_frame(values) else values


def _is_real_array(values: Any) -> bool:
    return type(values) is np.ndarray and values.dtype.kind in "biuf"


def as_vector(values: Any, expected_length: int | None, name: str) -> Float64Array:
    """Return a contiguous float64 vector, of `expected_length` unless that is None."""
    values = as_iterable(values, name)
    if is_sparse(values):
        row = as_sorted_csr(values.reshape(1, -1) if values.ndim == 1 else values)
        if row.shape != (1, expected_length):
            raise ValueError(
                f"{name} must have shape (1, {expected_length}), got {values.shape}."
            )
        values = np.zeros(row.shape[1])
        values[row.indices] = row.data
    if getattr(values, "ndim", 1) != 1:
        raise ValueError(f"{name} must be one-dimensional, got shape {values.shape}.")
    if expected_length is not None and len(values) != expected_length:
        raise ValueError(
            f"{name} must have length {expected_length}, got {len(values)}."
        )
    if _is_real_array(values):
        return np.require(values, np.float64, ["C", "A"])
    if set(map(type, values)) != {float}:
        values = [as_number(value, name) for value in values]
    return np.fromiter(values, np.float64, len(values))


def as_weights(values: Any) -> Float64Array:
    """Return a tutorial model's `weights` as a finite float64 vector."""
    weights = as_vector(values, None, "weights")
    errors.check_finite(weights, "weights")
    return weights


def check_label_count(
    n_labels: int, n_samples: int, *, X_name: str = "X", y_name: str = "y"
) -> None:
    """Raise a ValueError unless there is one label for each sample."""
    if n_labels != n_samples:
        raise ValueError(
            f"{X_name} has {n_samples} samples, but {y_name} has {n_labels}."
        )


def as_labels(labels: Any, n_samples: int) -> Float64Array:
    """Return the `labels` of a tutorial model as float64, of shape (n_samples,)."""
    labels = as_iterable(labels, "labels")
    if is_sparse(labels):
        raise TypeError(f"labels must be dense, got {type(labels).__name__}.")
    check_label_count(len(labels), n_samples, X_name="input_vecs", y_name="labels")
    if not _is_real_array(labels):
        labels = [_as_label(label, row_index) for row_index, label in enumerate(labels)]
    elif labels.shape[1:] == (1,):
        labels = labels[:, 0]
    return as_vector(labels, n_samples, "labels")


def _as_label(label: Any, row_index: int) -> float:
    if isinstance(label, list | tuple | np.ndarray) and np.shape(label) == (1,):
        label = label[0]
    return as_number(label, f"labels row {row_index}")


def as_matrix(rows: Any, n_features: int) -> Matrix:
    """Return a matrix of `n_features` columns. A real array is not copied."""
    if type(rows) is CsrMatrix:
        return rows
    rows = as_sequence(rows, "X")
    if frames.is_frame(rows):
        rows = frames.extract_frame_values(rows)
    if is_sparse(rows):
        rows = as_sorted_csr(rows)
    elif len(rows) == 0:
        return np.empty((0, n_features))
    elif getattr(rows, "ndim", 2) != 2:
        raise ValueError(
            f"X must be two-dimensional, got shape {rows.shape}. "
            "Reshape your data to (n_samples, n_features)."
        )
    elif not _is_real_array(rows):
        return np.array(
            [
                row
                if _is_real_array(row) and row.shape == (n_features,)
                else as_vector(row, n_features, f"X row {index}")
                for index, row in enumerate(rows)
            ]
        )
    matrix: Matrix = rows
    if (n_columns := matrix.shape[1]) != n_features:
        raise ValueError(f"X row 0 must have length {n_features}, got {n_columns}.")
    return matrix


def as_output(output: Any, row_index: int) -> float:
    """Return the activator's `output` for row `row_index` as a float."""
    return as_number(output, f"activator output for row {row_index}")


def as_sample(
    row: Any, weights: Any, bias: Any
) -> tuple[Float64Array, Float64Array, float]:
    """Validate and convert the operands of the score of one sample."""
    weights, bias = as_weights(weights), as_finite(bias, "bias")
    row = as_vector(row, len(weights), "input_vec")
    errors.check_finite(row, "input_vec")
    return row, weights, bias
