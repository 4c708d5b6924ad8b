# One model on dense rows, filtered by approximate float64 dot products. A row is still in the
# cache for its update, which pays while mistakes are frequent.

from libc.stdint cimport int32_t

from dataset.dataset cimport F64, Row, RowBlock, get_sample_index, make_dense_row, read_block
from filter.interval cimport MISTAKE, UNCERTAIN, FilterResult
from filter.thresholds cimport DotThresholds, compute_dot_thresholds
from linalg.axpy cimport add_scaled_row_padded
from linalg.dot_approx_f64 cimport (
    ApproxDot, approximate_dense_dot, compute_error_bound, compute_relative_error, count_vectors,
)
from sgd.objective cimport add_loss
from sgd.state cimport SgdState, advance_penalty, make_update
from sgd.step cimport confirm_mistake
from sgd.update cimport apply_update, finish_l1_step, has_plain_updates, update_intercept
from sgd.update_rule cimport Update
from simd.compiler cimport noinline_void
from simd.prefetch cimport get_prefetch_distance
from tuning cimport STREAM_PREFETCH_BYTES


cdef inline noinline_void train_binary_dense_f64(
    SgdState* state, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    """The weights must be aligned, and padded with zeros to whole vectors."""
    cdef bint is_in_place = state.X.layout == F64
    cdef const int32_t* buffered_order = state.order
    cdef RowBlock block
    if is_in_place:
        buffered_order = NULL
    while start < stop:
        block = read_block(&state.X, buffered_order, start, stop, False)
        # The branches differ only in constants, for which the compiler specializes each.
        if is_in_place and state.order != NULL:
            specialize_dense_rows(state, block, state.order, start)
        else:
            specialize_dense_rows(state, block, NULL, start)
        start += block.n_rows


cdef inline void specialize_dense_rows(
    SgdState* state, RowBlock block, const int32_t* order, Py_ssize_t start
) noexcept nogil:
    cdef Py_ssize_t n_vectors = count_vectors(state.X.n_features)
    if state.penalty.is_active:
        train_dense_rows(state, block, order, start, n_vectors, True)
    elif n_vectors == 1:
        train_dense_rows(state, block, order, start, 1, False)
    elif n_vectors == 2:
        train_dense_rows(state, block, order, start, 2, False)
    elif n_vectors == 3:
        train_dense_rows(state, block, order, start, 3, False)
    elif n_vectors == 4:
        train_dense_rows(state, block, order, start, 4, False)
    else:
        train_dense_rows(state, block, order, start, n_vectors, False)


cdef inline void train_dense_rows(
    SgdState* state, RowBlock block, const int32_t* order, Py_ssize_t start, Py_ssize_t n_vectors,
    bint is_penalized,
) noexcept nogil:
    """With an `order`, `block` must be a view of X that begins at row `start`."""
    cdef Py_ssize_t position, is_positive, n_features = state.X.n_features
    cdef Py_ssize_t stop = start + block.n_rows, positive_class = state.rule.first_class
    cdef Py_ssize_t later_index, distance = get_prefetch_distance(n_features * 8)
    cdef const double* data = block.data - start * block.row_stride
    cdef const int32_t* y_encoded = state.y_encoded
    cdef double* weights = state.w.matrix.weights
    cdef const char* prefetch_address
    cdef double signed_dot, error, relative_error = compute_relative_error(n_features + 4)
    cdef DotThresholds thresholds = compute_dot_thresholds(
        state.rule.correct_scores, state.w.matrix.intercept[0]
    )
    cdef FilterResult result
    cdef ApproxDot dot
    cdef Update update
    cdef Row row
    for position in range(start, stop):
        if order == NULL:
            row = make_dense_row(data + position * block.row_stride, n_features)
            prefetch_address = <const char*>row.data + STREAM_PREFETCH_BYTES
        else:
            row = make_dense_row(data + order[position] * block.row_stride, n_features)
            later_index = get_sample_index(order, position + distance, stop)
            prefetch_address = <const char*>(data + later_index * block.row_stride)
        if is_penalized:
            advance_penalty(state, position)
        dot = approximate_dense_dot(row, weights, n_vectors, True, prefetch_address)
        is_positive = y_encoded[position] == positive_class
        signed_dot = state.rule.correct_scores[is_positive].sign * dot.value
        error = compute_error_bound(dot, relative_error)
        if is_penalized:
            signed_dot, error = signed_dot * state.w.wscale, error * state.w.wscale
        if not signed_dot - error > thresholds.upper[is_positive]:
            update = make_update(state, 0, position)
            result = MISTAKE if signed_dot + error < thresholds.lower[is_positive] else UNCERTAIN
            if confirm_mistake(state, &update, result):
                if state.objective_mode:
                    add_loss(state, update, row, dot)
                if is_penalized:
                    advance_penalty(state, position + 1)
                if has_plain_updates(state):
                    add_scaled_row_padded(row, weights, n_vectors, update.size)
                    update_intercept(state, update)
                else:
                    apply_update(state, update, row)
                thresholds = compute_dot_thresholds(
                    state.rule.correct_scores, state.w.matrix.intercept[0]
                )
        if is_penalized:
            finish_l1_step(state, row, position)
