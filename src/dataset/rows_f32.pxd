# Reading dense rows, or their quantized copy, as float32 for the floating-point filter.
#
# A float32 row is padded to whole vectors. Its last vector holds the final NLANES_F32 features,
# with zeros in the lanes that the previous vector already covers.

from libc.math cimport INFINITY
from libc.stdint cimport int16_t, uint8_t, uint16_t, uint32_t
from libc.string cimport memcpy

from dataset.dataset cimport F32, U8, Dataset, RowScale, read_row
from simd.vector cimport (
    NLANES_F32, abs_f32, broadcast_f32, load_f32, load_f64_as_f32, load_i16_as_f32, load_u8_as_f32,
    make_tail_mask_f32, max_f32, reduce_max_f32, store_f32, vec_f32,
)


cdef extern from *:
    # Absolute values in this range are far from underflow and overflow in float32.
    const float MIN_F32_MAGNITUDE "0x1p-50f"
    const float MAX_F32_MAGNITUDE "0x1p50f"

cdef enum:
    INT16_LEVELS = 32767  # quantization levels on each side of zero

ctypedef fused item_type:
    double
    float
    uint8_t
    int16_t


cdef inline Py_ssize_t get_padded_length(Py_ssize_t n_features) noexcept nogil:
    return (n_features + NLANES_F32 - 1) & -NLANES_F32


cdef inline vec_f32 make_row_tail_mask(Py_ssize_t n_features) noexcept nogil:
    return make_tail_mask_f32(n_features - get_padded_length(n_features) + NLANES_F32)


cdef inline bint is_quantized_to_int16(const Dataset* X) noexcept nogil:
    return X.quantized.data != NULL and X.quantized.uint8_scale.scale == 0


cdef inline const char* get_filter_row(const Dataset* X, Py_ssize_t sample_index) noexcept nogil:
    """Return the memory that the filter reads: the quantized row if there is one, else X's."""
    if X.quantized.data == NULL:
        return X.data + sample_index * X.row_stride
    return X.quantized.data + sample_index * (
        2 * X.n_features + 2 if is_quantized_to_int16(X) else X.n_features
    )


cdef inline Py_ssize_t get_filter_item_size(const Dataset* X) noexcept nogil:
    if X.quantized.data == NULL:
        return X.format.item_size
    return 2 if is_quantized_to_int16(X) else 1


cdef inline RowScale get_uint8_row_scale(const Dataset* X) noexcept nogil:
    """Return the scale that all rows share if the filter reads them as uint8."""
    return RowScale(255.0, 1.0) if X.quantized.data == NULL else X.quantized.uint8_scale


cdef inline RowScale read_row_f32(Dataset* X, Py_ssize_t sample_index, float* out) noexcept nogil:
    """Write one padded row to `out`."""
    cdef const char* x = get_filter_row(X, sample_index)
    cdef RowScale uint8_scale = get_uint8_row_scale(X)
    if is_quantized_to_int16(X):
        return cast_row_to_f32(<const int16_t*>x, X.n_features, uint8_scale, out)
    if X.quantized.data != NULL or X.layout == U8:
        return cast_row_to_f32(<const uint8_t*>x, X.n_features, uint8_scale, out)
    if X.layout == F32:
        return cast_row_to_f32(<const float*>x, X.n_features, uint8_scale, out)
    return cast_row_to_f32(read_row(X, sample_index).data, X.n_features, uint8_scale, out)


cdef inline vec_f32 load_as_f32(const item_type* x) noexcept nogil:
    if item_type is double:
        return load_f64_as_f32(x)
    elif item_type is float:
        return load_f32(x)
    elif item_type is uint8_t:
        return load_u8_as_f32(x)
    else:
        return load_i16_as_f32(x)


cdef inline RowScale cast_row_to_f32(
    const item_type* x, Py_ssize_t n_features, RowScale uint8_scale, float* out
) noexcept nogil:
    cdef Py_ssize_t j = 0, tail_start = get_padded_length(n_features) - NLANES_F32
    cdef vec_f32 values = load_as_f32(x + n_features - NLANES_F32) * make_row_tail_mask(n_features)
    cdef vec_f32 max_abs = abs_f32(values)
    store_f32(out + tail_start, values)
    while j < tail_start:
        values = load_as_f32(x + j)
        max_abs = max_f32(max_abs, abs_f32(values))
        store_f32(out + j, values)
        j += NLANES_F32
    return get_row_scale(x, n_features, uint8_scale, max_abs)


cdef inline RowScale get_row_scale(
    const item_type* x, Py_ssize_t n_features, RowScale uint8_scale, vec_f32 lane_max_abs
) noexcept nogil:
    """`lane_max_abs` is needed only for floating-point rows."""
    cdef double max_abs
    if item_type is int16_t:
        max_abs = get_int16_max_abs(x, n_features)
        return RowScale(max_abs, max_abs * (1.0 / INT16_LEVELS))
    elif item_type is uint8_t:
        return uint8_scale
    else:
        max_abs = reduce_max_f32(max_f32(lane_max_abs, broadcast_f32(MIN_F32_MAGNITUDE)))
        return RowScale(max_abs if max_abs < MAX_F32_MAGNITUDE else INFINITY, 1.0)


cdef inline float get_int16_max_abs(const int16_t* x, Py_ssize_t n_features) noexcept nogil:
    """Decode the bfloat16 that follows the values of an int16 row."""
    cdef uint32_t bit_pattern = <uint32_t><uint16_t>x[n_features] << 16
    cdef float max_abs
    memcpy(&max_abs, &bit_pattern, 4)
    return max_abs
