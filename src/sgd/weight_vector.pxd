# The weights during training, with their scale, norms and average.
#
# As in scikit-learn's WeightVector, the true weights are `wscale` times the stored ones, so L2
# shrinks them in constant time. Models that train in one pass share `wscale`.
#
# Lazy averaging: the sum of a weight over `t` steps is `weight_sums + t * weight`. An update
# `delta` at step `k` subtracts `k * delta` from `weight_sums`. Under a penalty, `wscale_sum` takes
# the role of `t`, and restarts from zero whenever `wscale` is reset.

from libc.math cimport fabs
from libc.string cimport memcpy

from dataset.dataset cimport Row, get_column, get_value
from linalg.axpy cimport add_scaled_row
from linalg.dot_approx_f64 cimport approximate_norms, count_vectors
from linalg.weight_matrix cimport WeightMatrix, count_weights
from simd.arena cimport Arena, allocate_zeros
from simd.compiler cimport noinline_void, unlikely
from simd.vector cimport vec_f64


cdef struct AverageState:  # See `perceptron._backend.types`. All NULL without averaging.
    double* weight_sums  # with the strides of the weights
    double* intercept_sums
    double* step_counts  # of each model, before the current epoch

cdef struct WeightVector:
    WeightMatrix matrix
    double wscale
    double wscale_sum  # over the steps since the last reset
    Py_ssize_t reset_count  # how often `wscale` has fallen below its minimum
    # Of a single model. As in scikit-learn, they cover the columns of the last update.
    double sq_norm, l1_norm
    AverageState average


cdef inline int init_weight_vector(
    WeightVector* w, WeightMatrix matrix, bint pad_weights, Arena* arena
) except -1 nogil:
    """With `pad_weights`, train a single model on a copy that is aligned and padded with zeros."""
    cdef void* padded_weights
    w.matrix, w.wscale = matrix, 1.0
    if pad_weights:
        padded_weights = allocate_zeros(arena, count_vectors(matrix.n_features) * sizeof(vec_f64))
        memcpy(padded_weights, matrix.weights, matrix.n_features * sizeof(double))
        w.matrix.weights = <double*>padded_weights
    return 0


cdef inline bint is_averaged(const WeightVector* w) noexcept nogil:
    return w.average.weight_sums != NULL


cdef inline void init_norms(WeightVector* w) noexcept nogil:
    cdef const double* weights = w.matrix.weights
    cdef Py_ssize_t j
    for j in range(count_weights(&w.matrix)):
        w.sq_norm += weights[j] * weights[j]
        w.l1_norm += fabs(weights[j])


cdef inline void scale_norms(WeightVector* w, double factor) noexcept nogil:
    w.sq_norm *= factor * factor
    w.l1_norm *= factor


cdef inline void scale_weights(WeightVector* w, double factor, double min_wscale) noexcept nogil:
    """Multiply the true weights by `factor`. This must be called once in each penalized step."""
    w.wscale *= factor
    if unlikely(w.wscale < min_wscale):
        reset_wscale(w)
        w.reset_count += 1
    w.wscale_sum += w.wscale


cdef inline noinline_void reset_wscale(WeightVector* w) noexcept nogil:
    """Multiply the stored weights by `wscale`, and set that to 1."""
    cdef double* weights = w.matrix.weights
    cdef double wscale = w.wscale, wscale_sum = w.wscale_sum
    cdef Py_ssize_t j, n_weights = count_weights(&w.matrix)
    if is_averaged(w):
        for j in range(n_weights):
            w.average.weight_sums[j] += wscale_sum * weights[j]
    if wscale != 1:
        for j in range(n_weights):
            weights[j] *= wscale
    w.wscale, w.wscale_sum = 1.0, 0.0


cdef inline void add_row_and_set_norms(
    WeightVector* w, Row row, double factor, bint approximate
) noexcept nogil:
    """Add `factor * row` to a single model's stored weights. `approximate` needs a dense row."""
    cdef double* weights = w.matrix.weights
    cdef double weight, sq_norm = 0.0, l1_norm = 0.0, wscale = w.wscale
    cdef Py_ssize_t j, k
    if approximate:
        for j in range(row.nnz):
            weights[j] += factor * row.data[j]
        approximate_norms(weights, row.nnz, &sq_norm, &l1_norm)
    else:
        for k in range(row.nnz):
            j = get_column(row, k)
            weights[j] = weight = weights[j] + factor * get_value(row, k)
            sq_norm += weight * weight
            l1_norm += fabs(weight)
    w.sq_norm, w.l1_norm = sq_norm * (wscale * wscale), l1_norm * wscale


cdef inline noinline_void update_average(
    WeightVector* w, Py_ssize_t model_index, Py_ssize_t position, Row row, double update_size,
    double intercept_rate, bint is_penalized,
) noexcept nogil:
    """Subtract an update from the sums, once for each step that preceded it."""
    cdef double* weight_sums = w.average.weight_sums + model_index * w.matrix.model_stride
    cdef double n_earlier_steps = w.average.step_counts[model_index] + position
    w.average.intercept_sums[model_index] -= n_earlier_steps * (update_size * intercept_rate)
    if is_penalized:
        n_earlier_steps = w.wscale_sum - w.wscale
    cdef double factor = -n_earlier_steps * (update_size / w.wscale)
    add_scaled_row(row, weight_sums, w.matrix.feature_stride, factor, NULL)


cdef inline noinline_void add_step_counts_to_sums(WeightVector* w, double sign) noexcept nogil:
    """Add `sign * step_counts * weights` to `weight_sums`.

    Penalized training holds the complete sums, because a large step count in `wscale_sum` would
    absorb the small values of `wscale` that are added to it.
    """
    cdef WeightMatrix* matrix = &w.matrix
    cdef Py_ssize_t m, j, offset
    if not is_averaged(w):
        return
    for m in range(matrix.n_models):
        for j in range(matrix.n_features):
            offset = m * matrix.model_stride + j * matrix.feature_stride
            w.average.weight_sums[offset] += (
                sign * w.average.step_counts[m] * matrix.weights[offset]
            )
