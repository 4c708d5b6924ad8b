"""The array types that the public modules pass to the backends."""

from dataclasses import dataclass
from mmap import mmap
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Float64Array = NDArray[np.float64]
IndexArray = NDArray[np.intp]
Int32Array = NDArray[np.int32]  # Such as `y_encoded`, the class indices.
RealArray = NDArray[Any]  # Any real or boolean dtype.


@dataclass(frozen=True, slots=True, eq=False)
class CsrMatrix:
    """A validated CSR matrix. A dot product sums a row's entries in stored order.

    Row `i` has the entries `indptr[i]:indptr[i + 1]`, and all `indices` are in range.
    """

    data: RealArray
    indices: NDArray[np.int32 | np.int64]
    indptr: IndexArray
    shape: tuple[int, int]

    @property
    def size(self) -> int:
        """The number of stored entries."""
        return len(self.data)


Matrix = RealArray | CsrMatrix


class QuantizedMatrix(NamedTuple):
    """A reduced-precision copy of a dense matrix, for approximate dot products."""

    data: NDArray[np.uint8]
    # For 8-bit data: the value of one quantization step, and the largest magnitude.
    scale: float = 0.0
    max_abs: float = 0.0


def is_memory_mapped(array: object) -> bool:
    """Return whether `array` is a view of a memory-mapped file."""
    while array is not None and not isinstance(array, mmap):
        array = array.obj if type(array) is memoryview else getattr(array, "base", None)
    return array is not None
