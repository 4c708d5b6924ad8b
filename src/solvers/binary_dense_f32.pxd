# One model on wide dense rows of float32, uint8 or quantized values, filtered by approximate
# float32 dot products. Without a penalty, the float64 weights are updated lazily. No L1.

from libc.stdint cimport int16_t, int32_t, uint8_t

from dataset.dataset cimport Row, RowScale, get_sample_index, read_row
from dataset.rows_f32 cimport get_filter_item_size, get_filter_row, get_uint8_row_scale, item_type
from filter.interval cimport MISTAKE, UNCERTAIN, FilterResult
from filter.thresholds cimport DotThresholds, compute_dot_thresholds
from filter.weights_f32 cimport WeightsF32, set_relative_error, sync_weights_f32, update_weights_f32
from linalg.dot_approx_f32 cimport approximate_dot_f32, make_unknown_row_scale
from linalg.dot_approx_f64 cimport make_unknown_dot
from sgd.pending_updates cimport take_flush_flag
from sgd.state cimport SgdState, advance_penalty, make_update
from sgd.step cimport update_if_misclassified
from sgd.update cimport flush_pending_updates
from sgd.update_rule cimport Update
from simd.compiler cimport noinline_void
from simd.prefetch cimport get_prefetch_distance
from simd.vector cimport NLANES_F32
from tuning cimport STREAM_PREFETCH_BYTES


cdef inline noinline_void train_binary_dense_f32(
    SgdState* state, WeightsF32 copy, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    """`wscale` must not be reset between `start` and `stop`."""
    cdef const char* data = get_filter_row(&state.X, 0)
    set_relative_error(&copy, False, &state.X)
    if get_filter_item_size(&state.X) == 2:
        train_typed_rows(state, &copy, <const int16_t*>data, start, stop)
    elif get_filter_item_size(&state.X) == 4:
        train_typed_rows(state, &copy, <const float*>data, start, stop)
    else:
        train_typed_rows(state, &copy, <const uint8_t*>data, start, stop)
    flush_pending_updates(state)


cdef inline void train_typed_rows(
    SgdState* state, WeightsF32* copy, const item_type* data, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    cdef Py_ssize_t row_stride = <const item_type*>get_filter_row(&state.X, 1) - data
    cdef Py_ssize_t position, is_positive, later_index
    cdef Py_ssize_t distance = get_prefetch_distance(copy.n_features * sizeof(item_type))
    cdef const int32_t* order = state.order
    cdef const item_type* x
    cdef const char* prefetch_address
    cdef double signed_dot, error
    cdef DotThresholds thresholds = compute_dot_thresholds(
        state.rule.correct_scores, state.w.matrix.intercept[0]
    )
    cdef RowScale row_scale = make_unknown_row_scale(), uint8_scale = get_uint8_row_scale(&state.X)
    cdef Update update
    cdef FilterResult result
    cdef Row row
    synchronize_model(state, copy)
    for position in range(start, stop):
        if order == NULL:
            x = data + position * row_stride
            prefetch_address = <const char*>x + STREAM_PREFETCH_BYTES
        else:
            x = data + order[position] * row_stride
            later_index = get_sample_index(order, position + distance, stop)
            prefetch_address = <const char*>(data + later_index * row_stride)
        is_positive = state.y_encoded[position] == state.rule.first_class
        signed_dot = state.rule.correct_scores[is_positive].sign * approximate_dot_f32(
            x, copy.weights, copy.n_features, uint8_scale, prefetch_address, &row_scale
        )
        error = row_scale.max_abs * copy.error_factors[0]
        if state.penalty.is_active:
            advance_penalty(state, position)
            signed_dot, error = signed_dot * state.w.wscale, error * state.w.wscale
        if signed_dot - error > thresholds.upper[is_positive]:
            continue
        update = make_update(state, 0, position)
        result = MISTAKE if signed_dot + error < thresholds.lower[is_positive] else UNCERTAIN
        if state.penalty.is_active:
            row = read_row(&state.X, update.sample_index)
            if update_if_misclassified(state, &update, result, &row, make_unknown_dot()):
                synchronize_model(state, copy)
        else:
            if update_if_misclassified(state, &update, result, NULL, make_unknown_dot()):
                update_weights_f32(copy, 0, x, copy.n_features - NLANES_F32, row_scale, update.size)
            if take_flush_flag(&state.pending):
                synchronize_model(state, copy)
        thresholds = compute_dot_thresholds(state.rule.correct_scores, state.w.matrix.intercept[0])
        if result == UNCERTAIN:
            row_scale = make_unknown_row_scale()  # An earlier row's `max_abs` may be too loose.


cdef inline void synchronize_model(SgdState* state, WeightsF32* copy) noexcept nogil:
    flush_pending_updates(state)
    take_flush_flag(&state.pending)
    sync_weights_f32(copy, &state.w.matrix, 0)
