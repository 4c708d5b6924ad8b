# Scaling the columns of a row while it is read, so that X need not be copied.

from libc.stdint cimport int32_t, uintptr_t

from dataset.cast cimport ValueFormat, cast_to_float64
from simd.compiler cimport noinline_void
from simd.vector cimport NLANES_F64, load_f64, store_f64


cdef struct ScalingView:  # of `perceptron._backend.types.ColumnScaling`; all NULL without one
    const double* offset  # unused for CSR rows
    const double* scale


cdef inline noinline_void read_scaled_values(
    ValueFormat format, const char* source, Py_ssize_t stride, const int32_t* indices,
    Py_ssize_t nnz, ScalingView scaling, double* out,
) noexcept nogil:
    """Cast one row to float64 and scale it. `indices` is NULL for a dense row."""
    cdef const double* x = <const double*>source
    cdef Py_ssize_t j = 0
    if not (
        format.kind == c"f" and format.item_size == stride == sizeof(double)
        and not format.is_byte_swapped and <uintptr_t>source % sizeof(double) == 0
    ):
        cast_to_float64(format, source, stride, nnz, out, 1)
        x = out
    if indices != NULL:
        for j in range(nnz):
            out[j] = x[j] * scaling.scale[indices[j]]
        return
    while j + NLANES_F64 <= nnz:
        store_f64(
            out + j, (load_f64(x + j) - load_f64(scaling.offset + j)) * load_f64(scaling.scale + j)
        )
        j += NLANES_F64
    while j < nnz:
        out[j] = (x[j] - scaling.offset[j]) * scaling.scale[j]
        j += 1
