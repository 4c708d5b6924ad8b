# One model on very few features, or on column-major data: exact scores for a batch of samples,
# with one sample in each lane. The samples after a mistake are scored again. No penalty.

from libc.stdint cimport int32_t

from dataset.dataset cimport Row, find_nonfinite_row, get_value
from dataset.transpose cimport ColumnBlock, read_column_block
from filter.interval cimport MISTAKE, UNCERTAIN, HalfLine
from linalg.dot_approx_f64 cimport make_unknown_dot
from sgd.objective cimport add_loss
from sgd.state cimport SgdState, get_update_weight, make_update
from sgd.step cimport confirm_mistake
from sgd.update cimport apply_update
from sgd.update_rule cimport Update, UpdateRule, is_weighted
from simd.compiler cimport noinline_void, unlikely
from simd.vector cimport (
    NLANES_F64, broadcast_f64, compare_gt_mask_f64, count_trailing_zeros, has_nan_f64, load_f64,
    prefetch_l1, select_eq_f64, store_f64, vec_f64,
)
from tuning cimport BATCH_VECTORS, MAX_BATCHED_FEATURES, TRANSPOSE_ROWS


cdef enum:
    BATCH_SIZE = BATCH_VECTORS * NLANES_F64

cdef struct BlockTargets:  # for each sample, precomputed to shorten the latency of a mistake
    double signs[TRANSPOSE_ROWS]  # of its correct scores
    double limits[TRANSPOSE_ROWS]
    double update_sizes[TRANSPOSE_ROWS]


cdef inline noinline_void train_binary_batched(
    SgdState* state, Py_ssize_t* start, Py_ssize_t stop
) noexcept nogil:
    """Advance `start` until fewer than BATCH_SIZE samples remain."""
    cdef Py_ssize_t n_features = state.X.n_features
    while stop - start[0] >= BATCH_SIZE:
        # A constant `n_features` unrolls the loops, whose overhead dominates at these sizes.
        if n_features == 2:
            start[0] += train_column_block(state, start[0], stop, 2, 2)
        elif n_features == 4:
            start[0] += train_column_block(state, start[0], stop, 4, 4)
        elif n_features <= MAX_BATCHED_FEATURES:
            start[0] += train_column_block(state, start[0], stop, n_features, MAX_BATCHED_FEATURES)
        else:
            start[0] += train_column_block(state, start[0], stop, n_features, 0)


cdef inline Py_ssize_t train_column_block(
    SgdState* state, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t n_features, int n_registers
) noexcept nogil:
    """Train on the complete batches of the next block, and return the number of steps.

    `n_registers` vectors mirror the weights. It is either zero or at least `n_features`.
    """
    cdef ColumnBlock block = read_column_block(&state.X, state.order, start, stop, n_features)
    cdef const double* weights = state.w.matrix.weights
    cdef BlockTargets targets
    cdef vec_f64 weight_registers[MAX_BATCHED_FEATURES]
    cdef vec_f64 scores[BATCH_VECTORS]
    cdef vec_f64 weight, products, limits, update_size
    cdef vec_f64 intercept = broadcast_f64(state.w.matrix.intercept[0])
    cdef vec_f64 nan_flags = broadcast_f64(0.0)  # NaN after a dot product that is not finite
    cdef Py_ssize_t j, i = 0, nonfinite_row_index = state.X.nonfinite_row_index
    cdef const char* prefetch_address
    cdef unsigned correct_mask
    cdef Update update
    cdef Row row
    cdef int v
    compute_block_targets(state, start, block.n_rows, &targets)
    for v in range(BATCH_VECTORS):
        scores[v] = broadcast_f64(0.0)
    for j in range(n_registers):
        weight_registers[j] = broadcast_f64(weights[j] if j < n_features else 0.0)
    while i + BATCH_SIZE <= block.n_rows:
        correct_mask = 0
        prefetch_address = block.prefetch_address + i * block.prefetch_row_stride
        for j in range(n_registers or n_features):
            if j >= n_features:
                break
            weight = weight_registers[j] if n_registers else broadcast_f64(weights[j])
            for v in range(BATCH_VECTORS):
                products = load_f64(block.data + j * block.column_stride + i + v * NLANES_F64)
                products = products * weight
                scores[v] = scores[v] + products if j else products
                prefetch_l1(prefetch_address + j * block.prefetch_column_stride + v * 64)
        for v in range(BATCH_VECTORS):
            nan_flags = nan_flags + (scores[v] - scores[v])
            scores[v] = (scores[v] + intercept) * load_f64(targets.signs + i + v * NLANES_F64)
            limits = load_f64(targets.limits + i + v * NLANES_F64)
            correct_mask |= compare_gt_mask_f64(scores[v], limits) << v * NLANES_F64
        if correct_mask == (1 << BATCH_SIZE) - 1:
            i += BATCH_SIZE
            continue
        i += count_trailing_zeros(~correct_mask)
        row = Row(block.data + i, NULL, n_features, block.column_stride)
        update = make_update(state, 0, start + i)
        if confirm_mistake(
            state, &update, UNCERTAIN if unlikely(has_nan_f64(nan_flags)) else MISTAKE
        ):
            update_size = broadcast_f64(targets.update_sizes[i])
            for j in range(n_registers):
                if j < n_features:
                    products = update_size * broadcast_f64(get_value(row, j))
                    weight_registers[j] = weight_registers[j] + products
            intercept = intercept + update_size * broadcast_f64(state.rule.intercept_rate)
            if state.objective_mode:
                add_loss(state, update, row, make_unknown_dot())
            apply_update(state, update, row)
        i += 1
    if unlikely(has_nan_f64(nan_flags)):
        # Search the whole block, because an earlier non-finite row may have counted as correct.
        state.X.nonfinite_row_index = nonfinite_row_index
        find_nonfinite_row(&state.X, state.order, start, start + i)
    return i


cdef inline void compute_block_targets(
    const SgdState* state, Py_ssize_t start, Py_ssize_t n_rows, BlockTargets* targets
) noexcept nogil:
    cdef UpdateRule rule = state.rule
    cdef HalfLine negative = rule.correct_scores[0], positive = rule.correct_scores[1]
    cdef const int32_t* y
    cdef Py_ssize_t i, v, positive_class = rule.first_class
    for v in range((n_rows + NLANES_F64 - 1) // NLANES_F64):
        i = min(v * NLANES_F64, n_rows - NLANES_F64)  # The last vector may overlap.
        y = state.y_encoded + start + i
        store_f64(targets.signs + i, select_eq_f64(y, positive_class, positive.sign, negative.sign))
        store_f64(
            targets.limits + i, select_eq_f64(y, positive_class, positive.limit, negative.limit)
        )
        store_f64(
            targets.update_sizes + i,
            select_eq_f64(y, positive_class, rule.update_sizes[1], rule.update_sizes[0]),
        )
    if is_weighted(&rule):
        for i in range(n_rows):
            targets.update_sizes[i] *= get_update_weight(state, make_update(state, 0, start + i))
