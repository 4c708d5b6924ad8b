# Choosing the solver for training, and the loop for prediction. All choices give bit-identical
# results, so they affect only the speed.

from libc.math cimport sqrt

from dataset.dataset cimport F32, F64, F64_COLUMN_MAJOR, U8, Dataset, is_sparse
from filter.predict cimport (
    Prediction, predict_binary_f32, predict_binary_f64, predict_exact, predict_multiclass_tiled,
)
from filter.score_bounds cimport ScoreBounds
from filter.weights_f32 cimport (
    MAX_F32_FEATURES, WeightsF32, allocate_weights_f32, set_relative_error, sync_weights_f32,
)
from linalg.dot_batched cimport BATCH_ROWS, allocate_score_scratch
from linalg.dot_tiled cimport Tile, allocate_tile
from linalg.weight_matrix cimport count_weights
from sgd.penalty cimport count_steps_before_reset
from sgd.pending_updates cimport allocate_pending_updates
from sgd.state cimport SgdState, advance_penalty
from sgd.update_rule cimport is_weighted
from simd.arena cimport Arena, allocate_aligned
from solvers.binary_batched cimport BATCH_SIZE, train_binary_batched
from solvers.binary_csr cimport train_binary_csr
from solvers.binary_dense_f32 cimport train_binary_dense_f32
from solvers.binary_dense_f64 cimport train_binary_dense_f64
from solvers.binary_screened cimport (
    MAX_SCREENING_FEATURES, Screening, set_reference_direction, train_binary_screened,
)
from solvers.multiclass_generic cimport train_multiclass_generic
from solvers.multiclass_low_dim cimport CLASSES_PER_PASS, train_multiclass_low_dim
from solvers.multiclass_tiled cimport train_multiclass_tiled
from tuning cimport (
    CHUNK_WORK, MAX_BATCHED_FEATURES, MAX_QUANTIZED_MEGABYTES, MIN_CHUNK_SAMPLES, MIN_F32_FEATURES,
    MIN_F32_SAMPLES, MIN_QUANTIZE_BYTES, MIN_QUANTIZE_FEATURES, MIN_QUANTIZE_PASSES,
    MIN_SCORES_PER_FALLBACK, MIN_SCREENING_EPOCHS, MIN_SCREENING_SAMPLES,
    MIN_SHUFFLED_QUANTIZE_BYTES, SCORE_BUFFER_SIZE, SCREENING_SAMPLES_PER_MISTAKE, TRANSPOSE_ROWS,
)


cdef enum Solver:  # in the order of SOLVER_NAMES in bindings/trainer.pxi
    BINARY_BATCHED
    BINARY_CSR
    BINARY_DENSE_F32
    BINARY_DENSE_F64
    BINARY_SCREENED
    MULTICLASS_GENERIC
    MULTICLASS_LOW_DIM
    MULTICLASS_TILED

cdef enum Fallback:  # in the order of FALLBACK_NAMES there
    EXACT_SCORE
    SCALE_RESET
    ABANDONED_QUANTIZATION
    ABANDONED_FLOAT32
    N_FALLBACKS

cdef struct DispatchState:  # zero-initialized
    # The solvers' own state. It is allocated when a solver first runs.
    WeightsF32 weights_f32
    Tile tile
    Screening screening
    # Bit masks of the solvers that have run, and of those that needed each fallback.
    unsigned used_solvers
    unsigned solvers_by_fallback[<int>N_FALLBACKS]
    # What the choice depends on, besides the SgdState.
    Py_ssize_t max_remaining_epochs
    bint is_float32_abandoned  # It needed the exact score too often, even without quantization.
    bint is_screening
    bint is_screening_abandoned  # It skipped too few samples.
    # One more than the unscreened samples in the first epoch of this reference direction.
    Py_ssize_t initial_unscreened


cdef inline bint is_wide(const Dataset* X) noexcept nogil:
    return not is_sparse(X) and X.n_features >= MIN_F32_FEATURES


cdef inline bint supports_float32_filter(const Dataset* X) noexcept nogil:
    return is_wide(X) and X.n_features <= MAX_F32_FEATURES and X.n_samples >= MIN_F32_SAMPLES


cdef inline bint has_small_items(const Dataset* X) noexcept nogil:
    return X.layout == F32 or X.layout == U8


cdef inline bint has_frequent_fallbacks(
    const ScoreBounds* bounds, Py_ssize_t n_scores
) noexcept nogil:
    return MIN_SCORES_PER_FALLBACK * bounds.fallback_count > n_scores


cdef inline bint is_quantization_profitable(
    const Dataset* X, Py_ssize_t n_passes, bint shuffle
) noexcept nogil:
    return (
        supports_float32_filter(X)
        and not has_small_items(X)
        and X.layout != F64_COLUMN_MAJOR
        and n_passes >= MIN_QUANTIZE_PASSES
        and (shuffle or X.n_features >= MIN_QUANTIZE_FEATURES)
        and X.nnz * 8 >= (MIN_SHUFFLED_QUANTIZE_BYTES if shuffle else MIN_QUANTIZE_BYTES)
        and (X.nnz + X.n_samples) * 2 >> 20 < MAX_QUANTIZED_MEGABYTES
    )


cdef inline Py_ssize_t estimate_step_work(const SgdState* state) noexcept nogil:
    """Return the approximate number of multiplications in one step."""
    cdef Py_ssize_t mean_row_nnz = state.X.nnz // max(state.X.n_samples, 1)
    cdef Py_ssize_t work = (mean_row_nnz + 8) * state.w.matrix.n_models
    if state.penalty.is_active:  # The faster `wscale` decays, the more often it is reset.
        work += <Py_ssize_t>((1 - state.penalty.l2_decay) * count_weights(&state.w.matrix))
    return work


cdef inline Py_ssize_t choose_chunk_size(
    const SgdState* state, Py_ssize_t step_work
) noexcept nogil:
    """Return the number of steps between two checks for signals."""
    cdef Py_ssize_t n_steps = 1 + CHUNK_WORK // step_work
    if not state.penalty.l1_step and is_wide(&state.X):
        return max(n_steps, min(MIN_CHUNK_SAMPLES, 32 * n_steps))
    return n_steps


cdef inline bint supports_low_dim_solver(const SgdState* state) noexcept nogil:
    return (
        not is_sparse(&state.X)
        and not is_wide(&state.X)
        and state.w.matrix.model_stride == 1
        and not state.penalty.is_active
        and (
            state.w.matrix.n_models <= CLASSES_PER_PASS
            if state.rule.is_joint
            else not is_weighted(&state.rule)
        )
    )


cdef inline bint supports_screening(const SgdState* state) noexcept nogil:
    return (
        state.X.n_samples >= MIN_SCREENING_SAMPLES
        and state.X.n_features <= MAX_SCREENING_FEATURES
        and not is_sparse(&state.X)
        and state.w.matrix.n_models == 1
        and state.order == NULL
        and not state.penalty.is_active
    )


cdef inline Solver choose_solver(
    const SgdState* state, const DispatchState* dispatch
) noexcept nogil:
    cdef const Dataset* X = &state.X
    cdef bint can_use_float32 = supports_float32_filter(X) and not (
        dispatch.is_float32_abandoned or state.penalty.l1_step
    )
    if dispatch.is_screening:
        return BINARY_SCREENED
    if state.w.matrix.n_models > 1:
        if supports_low_dim_solver(state):
            return MULTICLASS_LOW_DIM
        return MULTICLASS_TILED if can_use_float32 else MULTICLASS_GENERIC
    if is_sparse(X):
        return BINARY_CSR
    if can_use_float32 and (has_small_items(X) or X.quantized.data != NULL):
        return BINARY_DENSE_F32
    if state.penalty.is_active or X.n_samples < BATCH_SIZE or X.n_features == 0:
        return BINARY_DENSE_F64
    if X.n_features <= MAX_BATCHED_FEATURES or X.layout == F64_COLUMN_MAJOR and state.order == NULL:
        return BINARY_BATCHED
    return BINARY_DENSE_F64


cdef inline Solver get_float64_solver(Solver solver) noexcept nogil:
    """Return the solver for the same input that keeps no float32 copy of the weights."""
    if solver == MULTICLASS_TILED:
        return MULTICLASS_GENERIC
    return BINARY_DENSE_F64 if solver == BINARY_DENSE_F32 else solver


cdef inline void record_fallback(
    DispatchState* dispatch, Fallback fallback, Solver solver
) noexcept nogil:
    dispatch.solvers_by_fallback[<int>fallback] |= 1 << solver


cdef inline int train_positions(
    SgdState* state, DispatchState* dispatch, Py_ssize_t start, Py_ssize_t stop, Arena* arena
) except -1 nogil:
    """Run the steps at positions `start` to `stop` of an epoch."""
    cdef Solver solver = choose_solver(state, dispatch)
    cdef Py_ssize_t segment_stop, reset_count = state.w.reset_count
    cdef double n_safe_steps
    # A reset of `wscale` changes every weight, which a float32 copy would miss. The steps around
    # it therefore run in float64.
    while start < stop and state.penalty.is_active and state.penalty.l2_decay < 1:
        advance_penalty(state, start)
        n_safe_steps = count_steps_before_reset(&state.penalty, &state.w)
        segment_stop = start + <Py_ssize_t>min(max(n_safe_steps, BATCH_ROWS), stop - start)
        run_solver(
            solver if n_safe_steps >= BATCH_ROWS else get_float64_solver(solver),
            state, dispatch, start, segment_stop, arena,
        )
        start = segment_stop
    if state.w.reset_count > reset_count:
        record_fallback(dispatch, SCALE_RESET, solver)
    return run_solver(solver, state, dispatch, start, stop, arena) if start < stop else 0


cdef inline int allocate_solver_state(
    Solver solver, SgdState* state, DispatchState* dispatch, Arena* arena
) except -1 nogil:
    cdef Py_ssize_t n_features = state.X.n_features
    if solver in (BINARY_DENSE_F32, MULTICLASS_TILED):
        allocate_pending_updates(&state.pending, arena)
        allocate_weights_f32(&dispatch.weights_f32, &state.w.matrix, arena)
    if solver == MULTICLASS_TILED:
        allocate_tile(&dispatch.tile, state.w.matrix.n_models, n_features, arena)
    if solver == BINARY_BATCHED and n_features <= MAX_BATCHED_FEATURES:
        state.X.transpose_buffer = <double*>allocate_aligned(
            arena, TRANSPOSE_ROWS * n_features * sizeof(double)
        )
    return 0


cdef inline int run_solver(
    Solver solver, SgdState* state, DispatchState* dispatch, Py_ssize_t start, Py_ssize_t stop,
    Arena* arena,
) except -1 nogil:
    cdef Py_ssize_t fallback_count = state.bounds.fallback_count
    if not dispatch.used_solvers >> solver & 1:
        allocate_solver_state(solver, state, dispatch, arena)
        dispatch.used_solvers |= 1 << solver
    if solver == BINARY_BATCHED:
        train_binary_batched(state, &start, stop)
        train_binary_dense_f64(state, start, stop)  # the incomplete last batch
    elif solver == BINARY_CSR:
        train_binary_csr(state, start, stop)
    elif solver == BINARY_DENSE_F32:
        train_binary_dense_f32(state, dispatch.weights_f32, start, stop)
    elif solver == BINARY_DENSE_F64:
        train_binary_dense_f64(state, start, stop)
    elif solver == BINARY_SCREENED:
        train_binary_screened(state, &dispatch.screening, start, stop)
    elif solver == MULTICLASS_GENERIC:
        train_multiclass_generic(state, start, stop)
    elif solver == MULTICLASS_LOW_DIM:
        train_multiclass_low_dim(state, start, stop)
    else:
        train_multiclass_tiled(state, &dispatch.tile, &dispatch.weights_f32, start, stop)
    if state.bounds.fallback_count > fallback_count:
        record_fallback(dispatch, EXACT_SCORE, solver)
    return 0


cdef inline int update_dispatch(
    SgdState* state, DispatchState* dispatch, Arena* arena
) except -1 nogil:
    """Revise the choice of solver from the statistics of the last epoch."""
    cdef Py_ssize_t n_samples = state.X.n_samples
    dispatch.max_remaining_epochs -= 1
    if has_frequent_fallbacks(&state.bounds, n_samples):
        reduce_approximation(state, dispatch)
    state.bounds.fallback_count = 0
    if supports_screening(state) and not dispatch.is_screening_abandoned:
        update_screening(state, dispatch, arena)
    return 0


cdef inline void reduce_approximation(SgdState* state, DispatchState* dispatch) noexcept nogil:
    """Abandon the quantized copy, or if there is none and that is warranted, float32."""
    cdef Solver solver = choose_solver(state, dispatch)
    if solver not in (BINARY_DENSE_F32, MULTICLASS_TILED):
        return
    if state.X.quantized.data != NULL:
        record_fallback(dispatch, ABANDONED_QUANTIZATION, solver)
        state.X.quantized.data = NULL
    elif has_frequent_fallbacks(&state.bounds, state.X.n_samples * state.bounds.n_models):
        record_fallback(dispatch, ABANDONED_FLOAT32, solver)
        dispatch.is_float32_abandoned = True


cdef inline int update_screening(
    SgdState* state, DispatchState* dispatch, Arena* arena
) except -1 nogil:
    """Start screening, renew its reference direction if it skips too little, or abandon it."""
    cdef Py_ssize_t n_samples = state.X.n_samples, n_unscreened = dispatch.screening.n_unscreened
    # The number of samples near the boundary is roughly proportional to this.
    cdef double n_near_samples = state.stats.n_mistakes * sqrt(state.X.n_features + 1)
    if dispatch.is_screening and not dispatch.initial_unscreened:
        dispatch.initial_unscreened = n_unscreened + 1
    if dispatch.is_screening and dispatch.initial_unscreened > n_samples // 4:
        dispatch.is_screening, dispatch.is_screening_abandoned = False, True
    elif not dispatch.is_screening or n_unscreened > dispatch.initial_unscreened + n_samples // 16:
        if (
            n_near_samples * SCREENING_SAMPLES_PER_MISTAKE < n_samples
            and dispatch.max_remaining_epochs >= MIN_SCREENING_EPOCHS
        ):
            set_reference_direction(state, &dispatch.screening, arena)
            dispatch.is_screening, dispatch.initial_unscreened = True, 0
        elif n_unscreened > n_samples // 4:
            dispatch.is_screening = False
    dispatch.screening.n_unscreened = 0
    return 0


cdef inline bint can_filter_predictions(const Prediction* task) noexcept nogil:
    return supports_float32_filter(&task.X) and (
        task.matrix.n_models > 1
        or (task.X.layout == F64 or has_small_items(&task.X)) and task.matrix.feature_stride == 1
    )


cdef inline Py_ssize_t predict_filtered(
    Prediction* task, Py_ssize_t start, Py_ssize_t stop, Arena* arena
) except -1 nogil:
    """Predict from approximate scores until fallbacks are frequent. Return the next row."""
    cdef Py_ssize_t m, segment_stop, first_row = start, n_models = task.matrix.n_models
    cdef bint uses_float32 = n_models > 1 or has_small_items(&task.X)
    cdef WeightsF32 copy
    cdef Tile tile
    if uses_float32:
        allocate_weights_f32(&copy, &task.matrix, arena)
        set_relative_error(&copy, n_models > 1, &task.X)
        for m in range(n_models):
            sync_weights_f32(&copy, &task.matrix, m)
    if n_models > 1:
        allocate_tile(&tile, n_models, task.X.n_features, arena)
    while start < stop and not has_frequent_fallbacks(&task.bounds, (start - first_row) * n_models):
        # The segments grow geometrically, so frequent fallbacks are detected early.
        segment_stop = min(stop, start + 2 * BATCH_ROWS + 8 * (start - first_row))
        if n_models > 1:
            predict_multiclass_tiled(task, &tile, &copy, start, segment_stop)
        elif uses_float32:
            predict_binary_f32(task, &copy, start, segment_stop)
        else:
            predict_binary_f64(task, start, segment_stop)
        start = segment_stop
    return start


cdef inline int predict_rows(
    Prediction* task, Py_ssize_t start, Py_ssize_t stop, Arena* arena
) except -1 nogil:
    cdef Py_ssize_t n_models = task.matrix.n_models
    if can_filter_predictions(task) and stop - start >= MIN_F32_SAMPLES:
        start = predict_filtered(task, start, stop, arena)
    if start == stop:
        return 0
    cdef Py_ssize_t n_buffered_rows = min(
        stop - start, max(BATCH_ROWS, SCORE_BUFFER_SIZE // n_models & -BATCH_ROWS)
    )
    cdef double* scratch = allocate_score_scratch(&task.X, &task.matrix, arena)
    cdef double* scores = <double*>allocate_aligned(
        arena, n_buffered_rows * n_models * sizeof(double)
    )
    while start < stop:
        predict_exact(task, start, min(start + n_buffered_rows, stop), scratch, scores)
        start += n_buffered_rows
    return 0
