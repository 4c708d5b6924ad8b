"""Input validation, and access to the rows of a dense or CSR matrix."""

from math import isfinite
from typing import Any

import numpy as np

from perceptron._backend.reference.linalg import Row
from perceptron._backend.types import ColumnScaling, SolverParams
from perceptron._utils import errors
from perceptron._utils.arrays import (
    CsrMatrix,
    Float64Array,
    IndexArray,
    Int32Array,
    Matrix,
)
from perceptron._validation.inputs import as_matrix, as_weights


def validate_matrix(X: Any, n_features: int) -> Matrix:
    return as_matrix(X, n_features)


def validate_weights(weights: Any) -> Float64Array:
    return as_weights(weights)


def remap_columns(X: CsrMatrix) -> tuple[IndexArray, Int32Array]:
    new_indices: dict[int, int] = {}
    indices = [new_indices.setdefault(j, len(new_indices)) for j in X.indices.tolist()]
    return np.array(list(new_indices), np.intp), np.array(indices, np.int32)


def should_quantize(
    X: Matrix, params: SolverParams, n_groups: int, shuffle: bool
) -> bool:
    """Return False: the reference implementation computes no approximate scores."""
    return False


def quantize_matrix(X: Matrix, n_threads: int) -> None:
    """Return None: the reference implementation computes no approximate scores."""


def read_row(X: Matrix, sample_index: int, scaling: ColumnScaling | None = None) -> Row:
    """Return the scaled `X[sample_index]` in float64. Raise if it is not finite."""
    if isinstance(X, CsrMatrix):
        entries = slice(X.indptr[sample_index], X.indptr[sample_index + 1])
        indices = X.indices[entries].tolist()
        data = X.data[entries]
    else:
        indices = list(range(X.shape[1]))
        data = X[sample_index]
    with np.errstate(over="ignore", invalid="ignore"):
        data = data.astype(float)
        if scaling is not None:
            if scaling.offset is not None:
                data -= scaling.offset
            data *= scaling.scale[indices]
    values = data.tolist()
    if not all(map(isfinite, values)):
        raise errors.make_nonfinite_row_error(sample_index)
    return list(zip(indices, values, strict=True))
