# Applying an update to the weights, at once or deferred.

from dataset.dataset cimport F64, Dataset, Row, prefetch_row, read_row
from linalg.axpy cimport add_scaled_row
from linalg.dot_approx_f64 cimport make_unknown_dot
from linalg.weight_matrix cimport get_model_weights
from sgd.column_steps cimport apply_column_steps
from sgd.objective cimport add_loss, can_approximate_objective
from sgd.penalty cimport apply_l1_penalty
from sgd.pending_updates cimport clear_pending_updates, push_pending_update
from sgd.state cimport SgdState, advance_penalty
from sgd.update_rule cimport Update
from sgd.weight_vector cimport WeightVector, add_row_and_set_norms, is_averaged, update_average
from simd.compiler cimport noinline_void
from tuning cimport PREFETCH_BYTES


cdef inline bint has_plain_updates(const SgdState* state) noexcept nogil:
    """Return whether an update changes only the weights, by the row itself, and the intercept."""
    return not (state.penalty.is_active or is_averaged(&state.w) or state.column_steps.scale)


cdef inline void update_intercept(SgdState* state, Update update) noexcept nogil:
    state.w.matrix.intercept[update.model_index] = (
        update.old_intercept + update.size * state.rule.intercept_rate
    )


cdef inline void update_weights(
    SgdState* state, Update update, Row row, const char* prefetch_address
) noexcept nogil:
    cdef double* weights = get_model_weights(&state.w.matrix, update.model_index)
    if has_plain_updates(state):
        add_scaled_row(row, weights, state.w.matrix.feature_stride, update.size, prefetch_address)
    else:
        update_weight_vector(state, update, row, prefetch_address)


cdef inline noinline_void update_weight_vector(
    SgdState* state, Update update, Row row, const char* prefetch_address
) noexcept nogil:
    """Update the weights with their norms and their average."""
    cdef WeightVector* w = &state.w
    cdef double* weights = get_model_weights(&w.matrix, update.model_index)
    cdef double factor = update.size / w.wscale
    cdef bint approximate
    if update.size == 0:
        return
    row = apply_column_steps(&state.column_steps, row)
    if state.penalty.is_in_objective:
        approximate = can_approximate_objective(state, row)
        add_row_and_set_norms(w, row, factor, approximate)
        state.is_objective_approximate |= approximate
    else:
        add_scaled_row(row, weights, w.matrix.feature_stride, factor, prefetch_address)
    if is_averaged(w):
        update_average(
            w, update.model_index, update.position, row, update.size, state.rule.intercept_rate,
            state.penalty.is_active,
        )


cdef inline void apply_update(SgdState* state, Update update, Row row) noexcept nogil:
    """The penalty must have been advanced past `update.position`."""
    update_intercept(state, update)
    update_weights(state, update, row, NULL)


cdef inline void defer_update(SgdState* state, Update update) noexcept nogil:
    """Update the intercept now, and the weights and the objective later. It excludes a penalty."""
    update_intercept(state, update)
    if state.X.quantized.data != NULL and state.X.n_features * 8 <= PREFETCH_BYTES:
        prefetch_row(&state.X, update.sample_index)
    if push_pending_update(&state.pending, update):
        flush_pending_updates(state)


cdef inline noinline_void flush_pending_updates(SgdState* state) noexcept nogil:
    cdef Dataset* X = &state.X
    cdef const Update* updates = state.pending.updates
    cdef const char* prefetch_address = NULL
    cdef Row row
    cdef int k, n_updates = state.pending.count
    for k in range(n_updates):
        if X.layout == F64:
            prefetch_address = (
                X.data + updates[min(k + 2, n_updates - 1)].sample_index * X.row_stride
            )
        row = read_row(X, updates[k].sample_index)
        if state.objective_mode:
            add_loss(state, updates[k], row, make_unknown_dot())
        update_weights(state, updates[k], row, prefetch_address)
    clear_pending_updates(&state.pending)


cdef inline void finish_l1_step(SgdState* state, Row row, Py_ssize_t position) noexcept nogil:
    """Apply L1, if there is any, after the updates of the sample at `position`."""
    if state.penalty.l1_step:
        advance_penalty(state, position + 1)
        apply_l1_penalty(&state.penalty, &state.w, row)
