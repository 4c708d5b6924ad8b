"""Validation of SciPy sparse matrices, whose indices the backends do not check."""

import sys
from typing import Any

import numpy as np

from perceptron._utils.arrays import CsrMatrix


def is_sparse(matrix: object) -> bool:
    # If scipy.sparse has not been imported, no sparse matrix can exist.
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and sparse.issparse(matrix)


def as_csr(matrix: Any) -> CsrMatrix:
    """Return a validated CSR matrix, whose indices may be unsorted or duplicated."""
    return _validate_compressed(convert_to_csr(matrix), matrix.shape)


def as_sorted_csr(matrix: Any) -> CsrMatrix:
    """Return a canonical CSR matrix, whose dot products equal the dense matrix's."""
    matrix = convert_to_csr(matrix)
    csr = _validate_compressed(matrix, matrix.shape)
    if _has_canonical_indices(csr):
        return csr
    csr = _validate_compressed(matrix.sorted_indices(), matrix.shape)
    if _has_canonical_indices(csr):
        return csr
    # The round trip is a stable sort, so duplicates are summed in `toarray`'s order.
    canonical = matrix.tocsc().tocsr()
    canonical.sum_duplicates()
    return _validate_compressed(canonical, matrix.shape)


def convert_to_csr(matrix: Any) -> Any:
    """Return a SciPy matrix in the CSR format."""
    if matrix.ndim != 2:
        raise ValueError(
            f"X must be two-dimensional, got a sparse array of shape {matrix.shape}."
        )
    if matrix.dtype.kind not in "biuf":
        kind = "Complex" if matrix.dtype.kind == "c" else str(matrix.dtype)
        raise ValueError(
            f"X must have a real or boolean dtype, got {matrix.dtype}. "
            f"{kind} data not supported."
        )
    return matrix if matrix.format == "csr" else _validate_non_csr(matrix).tocsr()


def _validate_non_csr(matrix: Any) -> Any:
    """Validate `matrix` for `tocsr`, which does not check index bounds."""
    if matrix.format == "csc":
        _validate_compressed(matrix, matrix.shape[::-1])
    elif matrix.format == "bsr":
        matrix.copy().check_format(full_check=True)
    elif matrix.format == "coo":
        return type(matrix)((matrix.data, (matrix.row, matrix.col)), matrix.shape)
    return matrix


def _validate_compressed(matrix: Any, shape: tuple[int, int]) -> CsrMatrix:
    """Validate a CSR matrix, or a CSC matrix with `shape` reversed."""
    data, indices, indptr = matrix.data, matrix.indices, matrix.indptr
    _check_compressed_arrays(data, indices, indptr, shape[0])
    indptr = np.array(indptr, np.intp)
    data, indices = np.asarray(data[: indptr[-1]]), indices[: indptr[-1]]
    indices = np.require(
        indices, "i8" if indices.itemsize == 8 else "i4", ["C", "A", "E"]
    )
    # In the unsigned view, a negative index exceeds the upper bound.
    unsigned_indices = indices.view(f"u{indices.itemsize}")
    if len(indices) and unsigned_indices.max() >= shape[1]:
        entry_index = int(np.argmax(unsigned_indices >= shape[1]))
        major_index = np.searchsorted(indptr, entry_index, side="right") - 1
        major_axis = "column" if matrix.format == "csc" else "row"
        raise ValueError(
            f"X.indices must be in the range [0, {shape[1]}), but "
            f"indices[{entry_index}]={indices[entry_index]} in {major_axis} "
            f"{major_index}."
        )
    return CsrMatrix(data, indices, indptr, shape)


def _check_compressed_arrays(
    data: Any, indices: Any, indptr: Any, n_major: int
) -> None:
    """Check the array types and `indptr`, for `n_major` CSR rows or CSC columns."""
    for name, array in ("data", data), ("indices", indices), ("indptr", indptr):
        if not isinstance(array, np.ndarray):
            raise ValueError(
                f"X.{name} must be a NumPy array, got {type(array).__name__}."
            )
        if array.ndim != 1:
            raise ValueError(
                f"X.{name} must be one-dimensional, got shape {array.shape}."
            )
        if name != "data" and array.dtype.kind != "i":
            raise ValueError(
                f"X.{name} must have a signed integer dtype, got {array.dtype}."
            )
    if len(indptr) != n_major + 1:
        raise ValueError(f"X.indptr must have length {n_major + 1}, got {len(indptr)}.")
    if indptr[0] != 0:
        raise ValueError(f"X.indptr must start at 0, but indptr[0]={indptr[0]}.")
    is_decreasing = indptr[1:] < indptr[:-1]
    if is_decreasing.any():
        index = np.argmax(is_decreasing)
        raise ValueError(
            f"X.indptr must be non-decreasing, but indptr[{index}]={indptr[index]} > "
            f"indptr[{index + 1}]={indptr[index + 1]}."
        )
    if indptr[-1] > min(len(data), len(indices)):
        raise ValueError(
            f"X.indptr must not exceed len(data)={len(data)} or "
            f"len(indices)={len(indices)}, but indptr[-1]={indptr[-1]}."
        )


def _has_canonical_indices(csr: CsrMatrix) -> bool:
    """Return whether the indices of each row are strictly increasing."""
    is_increasing = np.empty(len(csr.indices) + 1, bool)
    np.greater(csr.indices[1:], csr.indices[:-1], out=is_increasing[1:-1])
    is_increasing[csr.indptr] = True
    return bool(is_increasing.all())
