# One model on CSR rows. Short rows are summed sequentially, and long ones are filtered by
# approximate float64 dot products.

from libc.stdint cimport int32_t

from dataset.dataset cimport Dataset, Row, is_native_csr, prefetch_shuffled_row, read_row
from filter.interval cimport FilterResult, classify_dot
from linalg.dot_approx_f64 cimport (
    ApproxDot, approximate_sparse_dot, compute_error_bound, compute_relative_error,
)
from sgd.state cimport SgdState, advance_penalty, make_update
from sgd.step cimport run_sequential_step, update_if_misclassified
from sgd.update cimport finish_l1_step
from sgd.update_rule cimport Update
from simd.compiler cimport noinline_void
from simd.vector cimport NLANES_F64
from tuning cimport MIN_APPROX_ROW_NNZ


cdef inline noinline_void train_binary_csr(
    SgdState* state, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    # The branches are nearly identical, so that the compiler specializes each for its condition.
    if is_native_csr(&state.X) and state.order != NULL and not state.penalty.is_active:
        train_csr_rows(state, state.X, state.order, start, stop, False)
    elif is_native_csr(&state.X):
        train_csr_rows(state, state.X, state.order, start, stop, True)
    else:
        train_csr_rows(state, state.X, state.order, start, stop, True)


cdef inline void train_csr_rows(
    SgdState* state, Dataset X, const int32_t* order, Py_ssize_t start, Py_ssize_t stop,
    bint may_be_penalized,
) noexcept nogil:
    cdef bint has_long_rows = X.nnz >= MIN_APPROX_ROW_NNZ * X.n_samples
    cdef Py_ssize_t position
    cdef ApproxDot dot
    cdef Update update
    cdef FilterResult result
    cdef Row row
    for position in range(start, stop):
        prefetch_shuffled_row(&X, order, position, stop)
        row = read_row(&X, position if order == NULL else order[position])
        if may_be_penalized:
            advance_penalty(state, position)
        if has_long_rows and row.nnz >= NLANES_F64:
            dot = approximate_sparse_dot(row, state.w.matrix.weights)
            update = make_update(state, 0, position)
            result = classify_dot(
                &state.rule.correct_scores[update.is_positive],
                dot.value,
                compute_error_bound(dot, compute_relative_error(row.nnz)),
                state.w.wscale,
                update.old_intercept,
            )
            update_if_misclassified(state, &update, result, &row, dot)
        else:
            run_sequential_step(state, position, row)
        if may_be_penalized:
            finish_l1_step(state, row, position)
