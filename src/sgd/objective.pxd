# Adding a mistake's loss to the objective, from a dot product that is as exact as required.

from dataset.dataset cimport Row
from linalg.dot_approx_f64 cimport ApproxDot, approximate_dense_dot, count_vectors, make_exact_dot
from linalg.dot_sequential cimport compute_sequential_dot
from linalg.weight_matrix cimport get_model_weights
from sgd.epoch_stats cimport APPROX_OBJECTIVE, EXACT_OBJECTIVE, add_hinge_loss
from sgd.state cimport SgdState, get_stats
from sgd.update_rule cimport Update, get_margin
from tuning cimport MIN_APPROX_FEATURES


cdef inline bint can_approximate_objective(const SgdState* state, Row row) noexcept nogil:
    return (
        state.objective_mode == APPROX_OBJECTIVE
        and row.nnz >= MIN_APPROX_FEATURES
        and row.indices == NULL
        and row.stride == state.w.matrix.feature_stride == 1
    )


cdef inline void add_loss(SgdState* state, Update update, Row row, ApproxDot dot) noexcept nogil:
    """Add the loss of a mistake, before its update is applied. `dot` may be unknown."""
    cdef const double* weights = get_model_weights(&state.w.matrix, update.model_index)
    cdef double margin = get_margin(&state.rule)
    if dot.abs_sum < 0 and can_approximate_objective(state, row):
        dot = approximate_dense_dot(
            row, weights, count_vectors(row.nnz), False, <const char*>weights
        )
    elif dot.abs_sum < 0 or dot.abs_sum > 0 and state.objective_mode == EXACT_OBJECTIVE:
        dot = make_exact_dot(compute_sequential_dot(row, weights, state.w.matrix.feature_stride))
    state.is_objective_approximate |= dot.abs_sum != 0
    if state.rule.is_joint:  # The losses of its two updates add up to the multiclass hinge loss.
        margin *= 0.5
    add_hinge_loss(
        get_stats(state, update.model_index), dot, state.w.wscale, update.old_intercept,
        state.rule.correct_scores[update.is_positive].sign, margin,
    )
