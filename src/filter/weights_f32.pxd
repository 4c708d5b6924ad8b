# A float32 copy of the weights, with an error bound for dot products in any summation order:
#
#     |approximate dot - sequential dot| <= (the row's max_abs) * (the model's error_factor)
#
# docs/exactness.md has the proof.

from libc.math cimport INFINITY, fabs

from dataset.dataset cimport Dataset, RowScale
from dataset.rows_f32 cimport (
    INT16_LEVELS, MAX_F32_MAGNITUDE, MIN_F32_MAGNITUDE, get_padded_length, is_quantized_to_int16,
    item_type, load_as_f32, make_row_tail_mask,
)
from linalg.dot_approx_f32 cimport N_ACCUMULATORS
from linalg.dot_tiled cimport TILE_ROWS
from linalg.error_bounds cimport error_bound_factor
from linalg.weight_matrix cimport WeightMatrix, get_model_weights
from simd.arena cimport Arena, allocate_aligned
from simd.compiler cimport noinline_void
from simd.vector cimport (
    NLANES_F32, abs_f32, broadcast_f32, load_f32, load_f64_as_f32, muladd_f32, reduce_sum_f32,
    store_f32, vec_f32,
)
from tuning cimport MAX_PENDING


cdef enum:
    MAX_F32_FEATURES = 1 << 20  # The bound is proven up to this many features.
    MAX_UNSYNCED_UPDATES = MAX_PENDING + TILE_ROWS  # of one model, between two synchronizations

cdef struct WeightsF32:
    float* weights  # for each model, padded like a float32 row
    Py_ssize_t n_features
    double* error_factors  # for each model
    bint* is_unsynced  # for each model, whether it was updated since `sync_weights_f32`
    double relative_error  # relative to `max_abs` times the L1 norm of the weights


cdef inline int allocate_weights_f32(
    WeightsF32* copy, const WeightMatrix* matrix, Arena* arena
) except -1 nogil:
    cdef Py_ssize_t n_models = matrix.n_models, length = get_padded_length(matrix.n_features)
    copy.n_features = matrix.n_features
    copy.weights = <float*>allocate_aligned(arena, n_models * length * sizeof(float))
    copy.is_unsynced = <bint*>allocate_aligned(arena, n_models * sizeof(bint))
    copy.error_factors = <double*>allocate_aligned(arena, n_models * sizeof(double))
    return 0


cdef inline void set_relative_error(
    WeightsF32* copy, bint is_tiled, const Dataset* X
) noexcept nogil:
    # The maximum number of additions that one product passes through in its lane.
    cdef double depth = copy.n_features // NLANES_F32 // (1 if is_tiled else N_ACCUMULATORS)
    cdef double rounding_error = (depth + MAX_UNSYNCED_UPDATES + 18) * 2.0 ** -24
    cdef double quantization_error = 0.5 / INT16_LEVELS if is_quantized_to_int16(X) else 0.0
    copy.relative_error = 1.0625 * (rounding_error + quantization_error) * error_bound_factor


cdef inline float* get_weights_f32(const WeightsF32* copy, Py_ssize_t model_index) noexcept nogil:
    return copy.weights + model_index * get_padded_length(copy.n_features)


cdef inline void set_error_factor(
    WeightsF32* copy, Py_ssize_t model_index, double error_factor
) noexcept nogil:
    cdef bint is_in_range = error_factor < copy.relative_error * MAX_F32_MAGNITUDE
    copy.error_factors[model_index] = error_factor if is_in_range else INFINITY


cdef inline vec_f32 load_weights_as_f32(const double* weights, Py_ssize_t stride) noexcept nogil:
    cdef double gathered[NLANES_F32]
    cdef int k
    if stride == 1:
        return load_f64_as_f32(weights)
    for k in range(NLANES_F32):
        gathered[k] = weights[k * stride]
    return load_f64_as_f32(gathered)


cdef inline noinline_void sync_weights_f32(
    WeightsF32* copy, const WeightMatrix* matrix, Py_ssize_t model_index
) noexcept nogil:
    """Copy one model from the float64 weights, and reset its error bound."""
    cdef const double* weights = get_model_weights(matrix, model_index)
    cdef Py_ssize_t j = 0, stride = matrix.feature_stride, n_features = copy.n_features
    cdef Py_ssize_t tail_start = get_padded_length(n_features) - NLANES_F32
    cdef float* out = get_weights_f32(copy, model_index)
    cdef vec_f32 values = load_weights_as_f32(weights + (n_features - NLANES_F32) * stride, stride)
    cdef vec_f32 abs_sums = abs_f32(values * make_row_tail_mask(n_features))
    cdef double min_l1_norm = n_features * <double>MIN_F32_MAGNITUDE
    store_f32(out + tail_start, values)
    while j < tail_start:
        values = load_weights_as_f32(weights + j * stride, stride)
        store_f32(out + j, values)
        abs_sums = abs_sums + abs_f32(values)
        j += NLANES_F32
    cdef double l1_norm = reduce_sum_f32(abs_sums) + min_l1_norm
    set_error_factor(copy, model_index, copy.relative_error * l1_norm)
    copy.is_unsynced[model_index] = False


cdef inline void update_weights_f32(
    WeightsF32* copy, Py_ssize_t model_index, const item_type* x, Py_ssize_t x_tail_start,
    RowScale row_scale, double factor,
) noexcept nogil:
    """Add `factor` times a row, and widen the error bound to cover the update.

    The row's last vector starts at `x_tail_start`.
    """
    cdef float* weights = get_weights_f32(copy, model_index)
    cdef vec_f32 factors = broadcast_f32(<float>(factor * row_scale.scale))
    cdef double norm_growth = 2 * fabs(factor) * row_scale.max_abs * copy.n_features
    cdef Py_ssize_t j = 0, tail_start = get_padded_length(copy.n_features) - NLANES_F32
    cdef vec_f32 tail = load_as_f32(x + x_tail_start) * make_row_tail_mask(copy.n_features)
    store_f32(weights + tail_start, muladd_f32(factors, tail, load_f32(weights + tail_start)))
    while j < tail_start:
        store_f32(weights + j, muladd_f32(factors, load_as_f32(x + j), load_f32(weights + j)))
        j += NLANES_F32
    set_error_factor(
        copy, model_index, copy.error_factors[model_index] + copy.relative_error * norm_growth
    )
    copy.is_unsynced[model_index] = True
