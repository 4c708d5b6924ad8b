# One training step: from bounds on a sample's scores to its updates.
#
# The caller has advanced the penalty to the sample's position. A `row` of NULL defers the
# updates, which requires that there is no penalty.

from libc.math cimport INFINITY, isfinite
from libc.stdint cimport uint64_t

from dataset.dataset cimport Row
from filter.interval cimport (
    CORRECT, MISTAKE, UNCERTAIN, FilterResult, HalfLine, classify_interval, contains_score,
    exceeds_limit,
)
from filter.score_bounds cimport (
    ScoreBounds, compute_exact_score, compute_not_below_mask, find_certain_argmax,
    find_competing_class, find_exact_argmax,
)
from linalg.dot_approx_f64 cimport ApproxDot, make_exact_dot, make_unknown_dot
from linalg.dot_sequential cimport compute_sequential_dot
from sgd.objective cimport add_loss
from sgd.state cimport SgdState, advance_penalty, get_update_weight, is_positive_sample, make_update
from sgd.update cimport apply_update, defer_update, flush_pending_updates
from sgd.update_rule cimport Update, get_eta
from simd.compiler cimport unlikely
from simd.vector cimport count_trailing_zeros


cdef inline double compute_current_score(SgdState* state, Update update) noexcept nogil:
    """Return the exact score of the update's sample and model."""
    if state.pending.count:
        flush_pending_updates(state)
    compute_exact_score(
        &state.bounds, &state.X, update.sample_index, &state.w.matrix, state.w.wscale,
        update.model_index,
    )
    return state.bounds.lower[update.model_index]


cdef inline bint confirm_mistake(
    SgdState* state, Update* update, FilterResult result
) noexcept nogil:
    """Resolve the filter's result. For a mistake, count it, set `update.size` and return True."""
    if result == CORRECT or unlikely(result == UNCERTAIN) and contains_score(
        &state.rule.correct_scores[update.is_positive], compute_current_score(state, update[0])
    ):
        return False
    cdef double weight = get_update_weight(state, update[0])
    update.size = state.rule.update_sizes[update.is_positive]
    if unlikely(weight != 1):
        update.size *= weight
    # A sample of weight zero is not counted as a mistake, although its loss is.
    state.stats[update.model_index].n_mistakes += weight != 0
    return True


cdef inline bint update_if_misclassified(
    SgdState* state, Update* update, FilterResult result, const Row* row, ApproxDot dot
) noexcept nogil:
    """Run the step of a single model, and return whether it made a mistake."""
    if not confirm_mistake(state, update, result):
        return False
    if row == NULL:
        defer_update(state, update[0])
        return True
    if state.objective_mode:
        add_loss(state, update[0], row[0], dot)
    advance_penalty(state, update.position + 1)
    apply_update(state, update[0], row[0])
    return True


cdef inline bint run_sequential_step(SgdState* state, Py_ssize_t position, Row row) noexcept nogil:
    """Run the step of a single model from its exact score. Return whether it made a mistake."""
    cdef double dot = compute_sequential_dot(row, state.w.matrix.weights, 1)
    cdef FilterResult result = MISTAKE
    cdef bint is_positive = is_positive_sample(state, 0, position)
    if unlikely(not isfinite(dot)):  # The fallback checks the row for NaN and infinity.
        result = UNCERTAIN
    elif exceeds_limit(
        &state.rule.correct_scores[is_positive], dot * state.w.wscale + state.w.matrix.intercept[0]
    ):
        return False
    cdef Update update = make_update(state, 0, position)
    return update_if_misclassified(state, &update, result, &row, make_exact_dot(dot))


cdef inline Py_ssize_t run_multiclass_step(
    SgdState* state, Py_ssize_t position, const Row* row, const double* dots
) noexcept nogil:
    """Run the step of several models from `state.bounds`, and return the number of updates.

    They are left in `state.step_updates`. `dots` holds the sequential dot products, or is NULL.
    Every model is classified before any is updated, because the models share `wscale`.
    """
    cdef const Update* updates = state.step_updates
    cdef Py_ssize_t k, n_updates
    cdef ApproxDot dot = make_unknown_dot()
    if state.rule.is_joint:
        n_updates = find_joint_updates(state, position)
    else:
        n_updates = find_one_vs_rest_updates(state, position)
    if n_updates == 0:
        return 0
    if row == NULL:
        for k in range(n_updates):
            defer_update(state, updates[k])
        return n_updates
    if state.objective_mode:
        for k in range(n_updates):
            if dots != NULL:
                dot = make_exact_dot(dots[updates[k].model_index])
            add_loss(state, updates[k], row[0], dot)
    advance_penalty(state, position + 1)
    for k in range(n_updates):
        apply_update(state, updates[k], row[0])
    return n_updates


cdef inline Py_ssize_t find_one_vs_rest_updates(
    SgdState* state, Py_ssize_t position
) noexcept nogil:
    cdef const HalfLine* correct_scores = state.rule.correct_scores
    cdef const double* lower = state.bounds.lower
    cdef const double* upper = state.bounds.upper
    cdef Py_ssize_t m, first_model, n_updates = 0, n_models = state.bounds.n_models
    cdef Py_ssize_t positive_model = state.y_encoded[position] - state.rule.first_class
    cdef uint64_t violation_mask, may_violate
    cdef FilterResult result
    cdef Update update
    for first_model in range(0, n_models, 32):
        # Most models are certainly correct, and one vector comparison excludes them.
        violation_mask = compute_not_below_mask(
            upper + first_model, n_models - first_model, -correct_scores[0].limit
        )
        if 0 <= positive_model < n_models and positive_model >> 5 == first_model >> 5:
            may_violate = not lower[positive_model] > correct_scores[1].limit
            violation_mask &= ~(1ULL << (positive_model - first_model))
            violation_mask |= may_violate << (positive_model - first_model)
        while violation_mask:
            m = first_model + count_trailing_zeros(violation_mask)
            violation_mask &= violation_mask - 1
            if state.is_stopped[m]:
                continue
            update = make_update(state, m, position)
            result = classify_interval(&correct_scores[m == positive_model], lower[m], upper[m])
            if confirm_mistake(state, &update, result):
                state.step_updates[n_updates] = update
                n_updates += 1
    return n_updates


cdef inline Py_ssize_t find_joint_updates(SgdState* state, Py_ssize_t position) noexcept nogil:
    """Test the difference between the true class's score and the highest other score."""
    cdef ScoreBounds* bounds = &state.bounds
    cdef const HalfLine* correct_margins = &state.rule.correct_scores[1]
    cdef Py_ssize_t true_class = state.y_encoded[position]
    cdef Py_ssize_t competing_class = find_competing_class(
        bounds, true_class, correct_margins.limit
    )
    cdef double true_upper = bounds.upper[true_class]
    cdef Update* updates = state.step_updates
    if competing_class == true_class:
        return 0
    updates[0] = make_update(state, true_class, position)
    if competing_class < 0:
        # This excludes the true class from the argmax.
        bounds.lower[true_class] = bounds.upper[true_class] = -INFINITY
        competing_class = find_certain_argmax(bounds)
    if competing_class < 0 or competing_class == true_class or classify_interval(
        correct_margins, -INFINITY, true_upper - bounds.lower[competing_class]
    ) != MISTAKE:
        true_upper = compute_current_score(state, updates[0])
        bounds.lower[true_class] = bounds.upper[true_class] = -INFINITY
        competing_class = find_exact_argmax(
            bounds, &state.X, updates[0].sample_index, &state.w.matrix, state.w.wscale, true_class
        )
        if contains_score(correct_margins, true_upper - bounds.lower[competing_class]):
            return 0
    cdef double weight = get_update_weight(state, updates[0])
    state.stats.n_mistakes += weight != 0
    updates[0].size = get_eta(&state.rule) * weight
    updates[1] = make_update(state, competing_class, position)
    updates[1].size = -updates[0].size
    return 2
