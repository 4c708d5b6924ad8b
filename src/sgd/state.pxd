# The state of one training run. Each member's own file has the functions that change it.

from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memset

from dataset.dataset cimport Dataset, allocate_row_buffers, is_sparse
from filter.score_bounds cimport ScoreBounds, allocate_score_bounds
from linalg.weight_matrix cimport WeightMatrix
from sgd.column_steps cimport ColumnSteps
from sgd.epoch_stats cimport EpochStats, ObjectiveMode
from sgd.penalty cimport Penalty, apply_l2_penalty
from sgd.pending_updates cimport PendingUpdates
from sgd.update_rule cimport Update, UpdateRule
from sgd.weight_vector cimport WeightVector, init_weight_vector, is_averaged
from simd.arena cimport Arena, allocate_aligned


cdef struct SgdState:
    Dataset X
    WeightVector w
    ScoreBounds bounds  # of the current sample
    UpdateRule rule
    Penalty penalty
    PendingUpdates pending
    const int32_t* order  # the sample index at each position; NULL for the sequential order
    const int32_t* y_encoded  # the class index at each position
    const uint8_t* is_stopped  # for each model; not read if there is a single model
    EpochStats* stats  # for each model. The joint rule uses only the first.
    ObjectiveMode objective_mode
    bint is_objective_approximate  # whether an approximation has entered any objective
    ColumnSteps column_steps
    Update* step_updates  # the updates of the current sample, at most one for each model


cdef inline int init_state(
    SgdState* state, Dataset X, WeightMatrix matrix, bint has_order, Arena* arena
) except -1 nogil:
    state.X = X
    allocate_row_buffers(&state.X, has_order, arena)
    init_weight_vector(&state.w, matrix, matrix.n_models == 1 and not is_sparse(&X), arena)
    allocate_score_bounds(&state.bounds, matrix.n_models, arena)
    state.step_updates = <Update*>allocate_aligned(arena, matrix.n_models * sizeof(Update))
    state.stats = <EpochStats*>allocate_aligned(arena, matrix.n_models * sizeof(EpochStats))
    return 0


cdef inline void begin_epoch(SgdState* state) noexcept nogil:
    memset(state.stats, 0, state.w.matrix.n_models * sizeof(EpochStats))
    state.penalty.position = 0


cdef inline void end_epoch(SgdState* state, Py_ssize_t n_steps) noexcept nogil:
    cdef Py_ssize_t m
    advance_penalty(state, n_steps)
    if is_averaged(&state.w):
        for m in range(state.w.matrix.n_models):
            if not state.is_stopped[m]:
                state.w.average.step_counts[m] += n_steps


cdef inline void advance_penalty(SgdState* state, Py_ssize_t position) noexcept nogil:
    """Apply L2 for all steps before `position`. Nothing else changes `wscale` in an epoch.

    The sample at `position` is scored after `advance_penalty(position)`, and its updates and L1
    are applied after `advance_penalty(position + 1)`.
    """
    if state.penalty.is_active:
        while state.penalty.position < position:
            apply_l2_penalty(&state.penalty, &state.w, state.stats)


cdef inline Py_ssize_t count_subproblems(const SgdState* state) noexcept nogil:
    return 1 if state.rule.is_joint else state.w.matrix.n_models


cdef inline EpochStats* get_stats(const SgdState* state, Py_ssize_t model_index) noexcept nogil:
    return state.stats + (0 if state.rule.is_joint else model_index)


cdef inline bint is_positive_sample(
    const SgdState* state, Py_ssize_t model_index, Py_ssize_t position
) noexcept nogil:
    return state.y_encoded[position] == state.rule.first_class + model_index


cdef inline Update make_update(
    const SgdState* state, Py_ssize_t model_index, Py_ssize_t position
) noexcept nogil:
    """Return an update of size zero, for one model and the sample at `position`."""
    return Update(
        model_index=model_index,
        sample_index=position if state.order == NULL else state.order[position],
        position=position,
        is_positive=is_positive_sample(state, model_index, position),
        size=0.0,
        old_intercept=state.w.matrix.intercept[model_index],
    )


cdef inline double get_update_weight(const SgdState* state, Update update) noexcept nogil:
    """Return the product of the sample weight and the class weight."""
    cdef const UpdateRule* rule = &state.rule
    cdef double weight = 1.0
    if rule.sample_weight != NULL:
        weight = rule.sample_weight[update.sample_index]
    if rule.class_weight != NULL and (update.is_positive or rule.is_binary):
        weight *= rule.class_weight[state.y_encoded[update.position]]
    return weight
