"""Storing an array that is mostly zeros in space proportional to its nonzeros.

A packed array is a dict of plain data: `shape`, `order` ("C" or "F"), and the nonzero
`values` with their `indices` into the array as flattened in that order.
"""

from typing import Literal, TypedDict

import numpy as np

from perceptron._utils.arrays import Float64Array, IndexArray


class PackedArray(TypedDict):
    shape: tuple[int, ...]
    order: Literal["C", "F"]
    indices: IndexArray
    values: Float64Array


def pack_array(array: Float64Array | PackedArray) -> Float64Array | PackedArray:
    """Return a packed copy if that is smaller than `array`, else `array` itself."""
    if isinstance(array, dict):
        return array
    order: Literal["C", "F"] = "F" if array.flags.f_contiguous else "C"
    flattened = np.asarray(array).ravel(order)
    is_nonzero = flattened.view(np.uint64) != 0  # Comparing bits preserves -0.0.
    if 2 * np.count_nonzero(is_nonzero) >= array.size:
        return array
    indices = np.flatnonzero(is_nonzero)
    return PackedArray(
        shape=array.shape, order=order, indices=indices, values=flattened[indices]
    )


def unpack_array(array: Float64Array | PackedArray) -> Float64Array:
    """Return a new dense array if `array` is packed, else `array` itself."""
    if not isinstance(array, dict):
        return array
    dense = np.zeros(array["shape"], order=array["order"])
    dense.ravel("K")[array["indices"]] = array["values"]
    return dense


def get_validated_shape(array: object) -> tuple[int, ...] | None:
    """Return the shape of a dense or packed float64 array, or None if it is neither."""
    match array:
        case np.ndarray(dtype=dtype) if dtype == np.float64:
            return array.shape
        case {
            "shape": (int(n_rows), int(n_columns)),
            "order": str("C" | "F"),
            "indices": np.ndarray(ndim=1) as indices,
            "values": values,
        } if (
            min(n_rows, n_columns) >= 0
            and get_validated_shape(values) == indices.shape
            and indices.dtype.kind == "i"
            and ((indices >= 0) & (indices < n_rows * n_columns)).all()
        ):
            return n_rows, n_columns
    return None
