# Writing a quantized copy of dense rows, which the floating-point filter reads instead of X.
#
# A row is stored as int16 multiples of `max_abs / INT16_LEVELS`, followed by `max_abs` as a
# bfloat16. If every value of X is a uint8 times one common scale, as is usual for images, counts
# and indicators, those uint8 values are stored instead.

from libc.stdint cimport int16_t, uint8_t, uint32_t
from libc.string cimport memcpy

from dataset.dataset cimport Dataset, RowBlock, RowScale, read_block, read_row
from dataset.rows_f32 cimport INT16_LEVELS, cast_row_to_f32, get_int16_max_abs, get_padded_length
from simd.compiler cimport noinline_void
from simd.vector cimport (
    NLANES_F32, abs_f32, broadcast_f32, load_f32, load_f64_as_f32, load_i16_as_f32, max_f32,
    prefetch_l1, reduce_max_f32, store_rounded_i16, vec_f32,
)
from tuning cimport STREAM_PREFETCH_BYTES


cdef inline noinline_void quantize_int16(
    Dataset* X, Py_ssize_t start, Py_ssize_t stop, float* scratch, int16_t* out
) noexcept nogil:
    """Quantize rows `start` to `stop`. `scratch` must hold a padded row."""
    cdef Py_ssize_t i
    cdef RowBlock block
    while start < stop:
        block = read_block(X, NULL, start, stop, False)
        for i in range(block.n_rows):
            quantize_row_int16(block.data + i * block.row_stride, X.n_features, scratch, out)
            out += X.n_features + 1
        start += block.n_rows


cdef inline void quantize_row_int16(
    const double* x, Py_ssize_t n_features, float* scratch, int16_t* out
) noexcept nogil:
    cdef float max_abs = cast_row_to_f32(x, n_features, RowScale(0.0, 0.0), scratch).max_abs
    cdef Py_ssize_t j = 0, tail_start = get_padded_length(n_features) - NLANES_F32
    cdef uint32_t bit_pattern
    memcpy(&bit_pattern, &max_abs, 4)
    out[n_features] = (bit_pattern + 0xFFFF) >> 16  # rounded up
    cdef vec_f32 factor = broadcast_f32(<float>INT16_LEVELS / get_int16_max_abs(out, n_features))
    store_rounded_i16(out + n_features - NLANES_F32, load_f32(scratch + tail_start) * factor)
    while j < tail_start:
        prefetch_l1(<const char*>(x + j) + STREAM_PREFETCH_BYTES)
        prefetch_l1(<const char*>(x + j + NLANES_F32 // 2) + STREAM_PREFETCH_BYTES)
        store_rounded_i16(out + j, load_f32(scratch + j) * factor)
        j += NLANES_F32
    prefetch_l1(<const char*>(x + n_features - NLANES_F32) + STREAM_PREFETCH_BYTES)
    prefetch_l1(<const char*>(x + n_features - NLANES_F32 // 2) + STREAM_PREFETCH_BYTES)


cdef inline bint quantize_uint8(
    Dataset* X, Py_ssize_t start, Py_ssize_t stop, double scale, int16_t* scratch, uint8_t* out
) noexcept nogil:
    """Write rows as multiples of `scale`. Return False if a value is not such a uint8."""
    cdef Py_ssize_t i, j, v, n_features = X.n_features
    cdef vec_f32 values, rounded, excess_error, factor = broadcast_f32(1 / scale)
    cdef vec_f32 max_abs = broadcast_f32(0), max_excess_error = max_abs
    cdef const double* x
    for i in range(start, stop):
        x = read_row(X, i).data
        for v in range(get_padded_length(n_features) // NLANES_F32):
            j = min(v * NLANES_F32, n_features - NLANES_F32)
            prefetch_l1(<const char*>(x + j) + STREAM_PREFETCH_BYTES)
            prefetch_l1(<const char*>(x + j) + STREAM_PREFETCH_BYTES + 64)
            values = load_f64_as_f32(x + j) * factor
            store_rounded_i16(scratch + j, values)
            rounded = abs_f32(load_i16_as_f32(scratch + j))
            # If they differ only by rounding errors, this is negative, which max_f32 ignores.
            excess_error = abs_f32(values - rounded) - rounded * broadcast_f32(2.0 ** -22)
            max_abs = max_f32(max_abs, abs_f32(values))
            max_excess_error = max_f32(max_excess_error, excess_error)
        if not (reduce_max_f32(max_abs) < 255.5 and reduce_max_f32(max_excess_error) == 0):
            return False
        for j in range(n_features):
            out[j] = <uint8_t>scratch[j]
        out += n_features
    return True
