# Casting any real dtype, at any stride or alignment, to float64.

from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy

from simd.compiler cimport noinline_void


cdef struct ValueFormat:
    char kind  # NumPy's "b", "i", "u" or "f"; zero for a dtype that is not real
    int item_size  # in bytes
    bint is_byte_swapped
    const double* lookup_table  # by bit pattern, for dtypes of one or two bytes but uint8

ctypedef fused source_type:
    uint8_t
    int32_t
    int64_t
    uint32_t
    uint64_t
    float
    double
    long double


cdef inline void cast_typed_values(
    const source_type* source, Py_ssize_t stride, Py_ssize_t n_values,
    double* out, Py_ssize_t out_stride,
) noexcept nogil:
    cdef source_type value
    cdef Py_ssize_t j
    if stride == sizeof(source_type) and out_stride == 1:  # Constant strides vectorize.
        for j in range(n_values):
            memcpy(&value, <const char*>source + j * sizeof(source_type), sizeof(source_type))
            out[j] = <double>value
    else:
        for j in range(n_values):
            memcpy(&value, <const char*>source + j * stride, sizeof(source_type))
            out[j * out_stride] = <double>value


cdef inline noinline_void cast_to_float64(
    ValueFormat format, const char* source, Py_ssize_t stride, Py_ssize_t n_values,
    double* out, Py_ssize_t out_stride,
) noexcept nogil:
    """`stride` is in bytes, and `out_stride` in values."""
    cdef char native_value[16]
    cdef uint16_t bit_pattern
    cdef Py_ssize_t j, byte_index
    if format.is_byte_swapped:
        format.is_byte_swapped = False
        for j in range(n_values):
            for byte_index in range(format.item_size):
                native_value[byte_index] = source[j * stride + format.item_size - 1 - byte_index]
            cast_to_float64(format, native_value, 0, 1, out + j * out_stride, 1)
    elif format.lookup_table != NULL and format.item_size == 1:
        for j in range(n_values):
            out[j * out_stride] = format.lookup_table[<uint8_t>source[j * stride]]
    elif format.lookup_table != NULL:
        for j in range(n_values):
            memcpy(&bit_pattern, source + j * stride, 2)
            out[j * out_stride] = format.lookup_table[bit_pattern]
    elif format.item_size == 1:
        cast_typed_values(<const uint8_t*>source, stride, n_values, out, out_stride)
    elif format.kind == c"f" and format.item_size == 4:
        cast_typed_values(<const float*>source, stride, n_values, out, out_stride)
    elif format.kind == c"f" and format.item_size == 8:
        cast_typed_values(<const double*>source, stride, n_values, out, out_stride)
    elif format.kind == c"f":
        cast_typed_values(<const long double*>source, stride, n_values, out, out_stride)
    elif format.kind == c"i" and format.item_size == 4:
        cast_typed_values(<const int32_t*>source, stride, n_values, out, out_stride)
    elif format.kind == c"i":
        cast_typed_values(<const int64_t*>source, stride, n_values, out, out_stride)
    elif format.item_size == 4:
        cast_typed_values(<const uint32_t*>source, stride, n_values, out, out_stride)
    else:
        cast_typed_values(<const uint64_t*>source, stride, n_values, out, out_stride)


cdef inline bint is_all_finite(const double* values, Py_ssize_t n_values) noexcept nogil:
    cdef uint64_t carries = 0, bit_pattern
    cdef Py_ssize_t j
    # Only an exponent of all ones carries into the sign bit.
    for j in range(n_values):
        memcpy(&bit_pattern, values + j, 8)
        carries |= (bit_pattern & 0x7FF0000000000000ULL) + 0x0010000000000000ULL
    return carries >> 63 == 0
