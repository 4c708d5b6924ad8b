"""Conversion of pandas, polars and Arrow frames, without importing those packages."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np

from perceptron._utils import errors
from perceptron._utils.arrays import RealArray
from perceptron._validation.scalars import as_number

_BUILTIN_NUMBER_TYPES = {bool, int, float}


def is_frame(value: Any) -> bool:
    return hasattr(value, "columns") and len(getattr(value, "shape", ())) == 2


def _is_pandas(frame: Any) -> bool:
    return hasattr(frame, "iloc")


def _iter_columns(frame: Any) -> Iterable[tuple[object, Any]]:
    if _is_pandas(frame):
        return list(frame.items())
    if hasattr(frame, "column_names"):
        return zip(frame.column_names, frame.columns, strict=True)
    return ((name, frame[name]) for name in frame.columns)


def extract_frame_values(frame: Any, coerce_objects: bool = False) -> Any:
    """Return a real array, or a SciPy matrix if every column is sparse.

    If `coerce_objects` is true, accept every object that `float` accepts.
    """
    if _is_pandas(frame):
        dtypes = set(frame.dtypes)
        if all(
            isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in dtypes
        ):
            return frame.to_numpy(None if len(dtypes) == 1 else np.float64)
        if all(
            getattr(dtype, "fill_value", None) in _ZERO_FILL_VALUES for dtype in dtypes
        ):
            return _convert_sparse_frame(frame)
    values = np.empty(frame.shape, order="F")
    for column_index, (name, column) in enumerate(_iter_columns(frame)):
        values[:, column_index] = _convert_column(name, column, coerce_objects)
    return values


_ZERO_FILL_VALUES = frozenset([0])  # A set, because `bool(pd.NA == 0)` raises.


def _convert_sparse_frame(frame: Any) -> Any:
    from scipy.sparse import csc_array

    arrays = [column.array for _, column in frame.items()]
    row_indices = [array.sp_index.to_int_index().indices for array in arrays]
    values = np.concatenate([array.sp_values for array in arrays])
    indptr = np.cumsum([0, *map(len, row_indices)])
    return csc_array((values, np.concatenate(row_indices), indptr), frame.shape)


def _convert_column(name: object, column: Any, coerce_objects: bool) -> RealArray:
    """Return `column` as a real array, or raise an error that includes `name`."""
    values = np.asarray(column)
    if values.dtype.kind in "biuf" and values.ndim == 1:
        return values
    if values.dtype.kind == "O" and (
        coerce_objects or set(map(type, values)) <= _BUILTIN_NUMBER_TYPES
    ):
        with suppress(OverflowError, TypeError, ValueError):
            return values.astype(np.float64)
    # For a dtype other than object, the first element is enough to raise the error.
    items = list(values if values.dtype.kind == "O" else values[:1])
    locations = (f"X column {name!r}, row {row}" for row in range(len(items)))
    return np.fromiter(map(as_number, items, locations), np.float64, len(items))


class ColumnErrorContext:
    """A context manager that adds the column name to a frame's NonFiniteError."""

    __slots__ = ("inputs", "parameter_name")

    def __init__(self, inputs: Any, parameter_name: str = "X") -> None:
        self.inputs = inputs
        self.parameter_name = parameter_name

    def __enter__(self) -> None:
        pass

    def __exit__(self, exception_type: object, *_: object) -> None:
        if exception_type is errors.NonFiniteError and is_frame(self.inputs):
            for name, column in _iter_columns(self.inputs):
                values = _convert_column(name, column, coerce_objects=True)
                is_finite = np.isfinite(values)
                if not is_finite.all():
                    row_index = np.argmin(is_finite)
                    location = f"{self.parameter_name} column {name!r}, row {row_index}"
                    raise errors.make_nonfinite_error(
                        location, values[row_index]
                    ) from None
