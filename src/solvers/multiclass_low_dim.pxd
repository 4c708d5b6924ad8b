# Several models on fewer than MIN_F32_FEATURES features: exact scores, with one class in each
# lane. It requires Fortran-ordered weights and no penalty. Only the joint rule may have sample
# weights or class weights.
#
# Every sample updates every class, by zero where it was correct, so one-vs-rest has no branch to
# mispredict. The update is added in the same pass that scores the next sample.

from libc.math cimport INFINITY
from libc.stdint cimport int32_t

from dataset.dataset cimport RowBlock, find_nonfinite_row, make_dense_row, read_block
from linalg.argmax cimport find_argmax
from linalg.weight_matrix cimport WeightMatrix
from sgd.state cimport SgdState, get_update_weight, make_update
from sgd.update_rule cimport get_eta, get_margin, is_weighted
from sgd.weight_vector cimport is_averaged, update_average
from simd.compiler cimport noinline_void, unlikely
from simd.vector cimport (
    NLANES_F64, broadcast_f64, compare_gt_mask_f64, count_trailing_zeros, extract_lane_f64,
    has_nan_f64, load_f64, load_partial_f64, prefetch_l1, select_eq_f64, select_le_f64, store_f64,
    store_partial_f64, vec_f64,
)
from tuning cimport CLASS_VECTORS, MIN_F32_FEATURES, PREFETCH_BYTES


cdef enum:
    CLASSES_PER_PASS = CLASS_VECTORS * NLANES_F64

cdef struct ClassLanes:  # the state of one vector of models
    vec_f64 intercept, scores, update_sizes
    vec_f64 is_active  # 1, or 0 in a lane without a model to train
    vec_f64 objectives, n_mistakes


cdef inline noinline_void train_multiclass_low_dim(
    SgdState* state, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    """The joint rule supports up to CLASSES_PER_PASS classes."""
    cdef Py_ssize_t first_model, block_stop, n_models = state.w.matrix.n_models
    cdef RowBlock block
    while start < stop:
        block_stop = min(stop, start + state.X.block_capacity)
        block = read_block(&state.X, state.order, start, block_stop, False)
        first_model = 0
        while n_models - first_model > NLANES_F64:
            train_class_vectors(state, block, start, first_model, CLASS_VECTORS)
            first_model += CLASSES_PER_PASS
        if first_model < n_models:
            train_class_vectors(state, block, start, first_model, 1)
        start += block.n_rows


cdef inline void train_class_vectors(
    SgdState* state, RowBlock block, Py_ssize_t start, Py_ssize_t first_model, int n_vectors
) noexcept nogil:
    """Train a constant number of vectors of models on one block."""
    cdef Py_ssize_t m, j, position, n_features = state.X.n_features
    cdef vec_f64 weights[CLASS_VECTORS][MIN_F32_FEATURES]
    cdef ClassLanes lanes[CLASS_VECTORS]
    cdef int32_t class_indices[CLASSES_PER_PASS]
    cdef vec_f64 nan_flags = broadcast_f64(0.0)  # NaN after a dot product that is not finite
    cdef const double* previous_x = block.data
    cdef const double* x
    cdef int v
    for m in range(CLASSES_PER_PASS):
        class_indices[m] = state.rule.first_class + first_model + m
    for v in range(n_vectors):
        lanes[v] = load_class_lanes(state, first_model + v * NLANES_F64, weights[v])
    for position in range(start, start + block.n_rows):
        x = block.data + (position - start) * block.row_stride
        prefetch_l1(<const char*>x + PREFETCH_BYTES)
        prefetch_l1(<const char*>x + PREFETCH_BYTES + 64)
        for v in range(n_vectors):
            lanes[v].scores = broadcast_f64(0.0)
        for j in range(n_features):
            for v in range(n_vectors):
                weights[v][j] = weights[v][j] + lanes[v].update_sizes * broadcast_f64(previous_x[j])
                lanes[v].scores = lanes[v].scores + weights[v][j] * broadcast_f64(x[j])
        for v in range(n_vectors):
            nan_flags = nan_flags + (lanes[v].scores - lanes[v].scores)
            lanes[v].scores = lanes[v].scores + lanes[v].intercept
            if not state.rule.is_joint:
                set_one_vs_rest_updates(state, position, class_indices + v * NLANES_F64, &lanes[v])
        if state.rule.is_joint:
            set_joint_updates(state, position, class_indices, lanes, n_vectors)
        for v in range(n_vectors):
            update_intercept_and_average(
                state, position, first_model + v * NLANES_F64, x, lanes[v].update_sizes,
                &lanes[v].intercept,
            )
        previous_x = x
    for v in range(n_vectors):
        for j in range(n_features):
            weights[v][j] = weights[v][j] + lanes[v].update_sizes * broadcast_f64(previous_x[j])
        store_class_lanes(state, first_model + v * NLANES_F64, weights[v], lanes[v])
    if unlikely(has_nan_f64(nan_flags)):
        find_nonfinite_row(&state.X, state.order, start, start + block.n_rows)


cdef inline ClassLanes load_class_lanes(
    SgdState* state, Py_ssize_t first_model, vec_f64* weights
) noexcept nogil:
    cdef WeightMatrix matrix = state.w.matrix
    cdef Py_ssize_t m, j, n_lanes = matrix.n_models - first_model
    cdef double is_active[NLANES_F64]
    cdef double objectives[NLANES_F64]
    cdef vec_f64 zeros = broadcast_f64(0.0)
    cdef vec_f64 intercept = load_partial_f64(matrix.intercept + first_model, n_lanes, 0)
    for j in range(matrix.n_features):
        weights[j] = load_partial_f64(
            matrix.weights + j * matrix.n_models + first_model, n_lanes, 0
        )
    for m in range(NLANES_F64):
        is_active[m] = m < n_lanes and not state.is_stopped[first_model + m]
        objectives[m] = state.stats[first_model + m].objective if m < n_lanes else 0.0
    return ClassLanes(intercept, zeros, zeros, load_f64(is_active), load_f64(objectives), zeros)


cdef inline void store_class_lanes(
    SgdState* state, Py_ssize_t first_model, const vec_f64* weights, ClassLanes lanes
) noexcept nogil:
    cdef WeightMatrix matrix = state.w.matrix
    cdef Py_ssize_t m, j, n_lanes = min(matrix.n_models - first_model, NLANES_F64)
    store_partial_f64(matrix.intercept + first_model, n_lanes, lanes.intercept)
    for j in range(matrix.n_features):
        store_partial_f64(matrix.weights + j * matrix.n_models + first_model, n_lanes, weights[j])
    if state.rule.is_joint:
        return
    for m in range(n_lanes):
        state.stats[first_model + m].objective = extract_lane_f64(lanes.objectives, m)
        state.stats[first_model + m].n_mistakes += <Py_ssize_t>extract_lane_f64(lanes.n_mistakes, m)


cdef inline void set_one_vs_rest_updates(
    const SgdState* state, Py_ssize_t position, const int32_t* class_indices, ClassLanes* lanes
) noexcept nogil:
    cdef vec_f64 signs = select_eq_f64(class_indices, state.y_encoded[position], 1.0, -1.0)
    cdef vec_f64 signed_scores = lanes.scores * signs
    cdef vec_f64 margin = broadcast_f64(get_margin(&state.rule))
    cdef vec_f64 losses = margin - signed_scores
    cdef vec_f64 update_sizes = signs * lanes.is_active * broadcast_f64(get_eta(&state.rule))
    lanes.update_sizes = select_le_f64(signed_scores, margin, update_sizes)
    lanes.objectives = lanes.objectives + select_le_f64(signed_scores, margin, losses)
    lanes.n_mistakes = lanes.n_mistakes + select_le_f64(signed_scores, margin, lanes.is_active)


cdef inline void set_joint_updates(
    SgdState* state, Py_ssize_t position, const int32_t* class_indices, ClassLanes* lanes,
    int n_vectors,
) noexcept nogil:
    cdef double scores[CLASSES_PER_PASS]
    cdef double weight = 1.0, eta = get_eta(&state.rule), margin = get_margin(&state.rule)
    cdef Py_ssize_t true_class = state.y_encoded[position], n_classes = state.w.matrix.n_models
    cdef unsigned correct_mask, violation_mask = (1u << n_classes) - 1 - (1u << true_class)
    cdef const int32_t* lane_classes
    cdef int v
    for v in range(n_vectors):
        store_f64(scores + v * NLANES_F64, lanes[v].scores)
        lanes[v].update_sizes = broadcast_f64(0.0)
    cdef double true_score = scores[true_class]
    for v in range(n_vectors):
        correct_mask = compare_gt_mask_f64(
            broadcast_f64(true_score) - lanes[v].scores, broadcast_f64(margin)
        )
        violation_mask &= ~(correct_mask << v * NLANES_F64)
    if not violation_mask:
        return
    cdef Py_ssize_t competing_class = count_trailing_zeros(violation_mask)
    if violation_mask & (violation_mask - 1):
        scores[true_class] = -INFINITY  # This excludes the true class from the argmax,
        competing_class = find_argmax(scores, n_classes)
        competing_class += competing_class == true_class  # unless all scores are minus infinity.
    if true_score - scores[competing_class] <= margin:
        if unlikely(is_weighted(&state.rule)):
            weight = get_update_weight(state, make_update(state, true_class, position))
            eta *= weight
        state.stats.n_mistakes += weight != 0
        state.stats.objective += 0.5 * margin - true_score
        state.stats.objective += 0.5 * margin + scores[competing_class]
        for v in range(n_vectors):
            lane_classes = class_indices + v * NLANES_F64
            lanes[v].update_sizes = (
                select_eq_f64(lane_classes, true_class, eta, 0.0)
                - select_eq_f64(lane_classes, competing_class, eta, 0.0)
            )


cdef inline void update_intercept_and_average(
    SgdState* state, Py_ssize_t position, Py_ssize_t first_model, const double* x,
    vec_f64 update_sizes, vec_f64* intercept,
) noexcept nogil:
    """The weights themselves are updated while the next sample is scored."""
    cdef Py_ssize_t m
    intercept[0] = intercept[0] + update_sizes * broadcast_f64(state.rule.intercept_rate)
    if unlikely(is_averaged(&state.w)):
        for m in range(NLANES_F64):
            if extract_lane_f64(update_sizes, m):
                update_average(
                    &state.w, first_model + m, position, make_dense_row(x, state.X.n_features),
                    extract_lane_f64(update_sizes, m), state.rule.intercept_rate, False,
                )
