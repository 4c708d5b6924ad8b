# Several models on any rows: exact scores for one sample at a time, with one model in each lane.

from libc.stdint cimport int32_t

from dataset.dataset cimport (
    F64, Dataset, Row, get_sample_index, is_sparse, prefetch_shuffled_row, read_row,
)
from filter.score_bounds cimport set_bounds_from_dots
from linalg.dot_sequential cimport compute_sequential_dots, prefetch_weights
from linalg.weight_matrix cimport WeightMatrix
from sgd.state cimport SgdState, advance_penalty
from sgd.step cimport run_multiclass_step
from sgd.update cimport finish_l1_step
from simd.compiler cimport noinline_void


cdef inline noinline_void train_multiclass_generic(
    SgdState* state, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    # The branches are identical, so that the compiler specializes each for its condition.
    if not is_sparse(&state.X) and state.X.layout == F64:
        train_generic_rows(state, state.X, start, stop)
    else:
        train_generic_rows(state, state.X, start, stop)


cdef inline void train_generic_rows(
    SgdState* state, Dataset X, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    cdef WeightMatrix matrix = state.w.matrix
    cdef const int32_t* order = state.order
    cdef Py_ssize_t position
    cdef Row row
    for position in range(start, stop):
        prefetch_shuffled_row(&X, order, position, stop)
        prefetch_weights(&X, get_sample_index(order, position + 2, stop), &matrix)
        row = read_row(&X, get_sample_index(order, position, stop))
        advance_penalty(state, position)
        compute_sequential_dots(row, &matrix, state.bounds.dots)
        set_bounds_from_dots(&state.bounds, matrix.intercept, state.w.wscale)
        run_multiclass_step(state, position, &row, state.bounds.dots)
        finish_l1_step(state, row, position)
