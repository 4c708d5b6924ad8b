# The dot products that define the results, for one row. Every sum runs from left to right, and
# the lanes of a vector hold the sums of different models.

from dataset.dataset cimport Dataset, Row, get_column, get_csr_index, get_value, is_sparse
from linalg.weight_matrix cimport WeightMatrix, count_weights, get_model_weights
from simd.compiler cimport noinline_void
from simd.prefetch cimport prefetch_bytes
from simd.vector cimport NLANES_F64, broadcast_f64, load_f64, load_partial_f64, store_f64, vec_f64
from tuning cimport MAX_PREFETCHED_COLUMNS, MIN_PREFETCHED_WEIGHTS


cdef inline double compute_sequential_dot(
    Row row, const double* weights, Py_ssize_t stride
) noexcept nogil:
    cdef double dot = 0.0
    cdef Py_ssize_t k
    for k in range(row.nnz):
        dot += get_value(row, k) * weights[get_column(row, k) * stride]
    return dot


cdef inline void compute_sequential_dots(
    Row row, const WeightMatrix* matrix, double* out
) noexcept nogil:
    """Write the row's dot product with each model. `out` must have one vector of padding."""
    if matrix.model_stride != 1:
        compute_strided_dots(row, matrix, out)
    elif matrix.n_models > 2 * NLANES_F64:
        compute_contiguous_dots(row, matrix, out)
    elif matrix.n_models > NLANES_F64:
        compute_lane_dots(row, matrix, 0, 2, out)
    else:
        compute_lane_dots(row, matrix, 0, 1, out)


cdef inline noinline_void compute_contiguous_dots(
    Row row, const WeightMatrix* matrix, double* out
) noexcept nogil:
    cdef Py_ssize_t n_vectors, model_index = 0
    while model_index < matrix.n_models:
        # Each call passes a constant, so that its sums stay in registers.
        n_vectors = (matrix.n_models - model_index + NLANES_F64 - 1) // NLANES_F64
        if n_vectors >= 6:
            model_index = compute_lane_dots(row, matrix, model_index, 6, out)
        elif n_vectors >= 3:
            model_index = compute_lane_dots(row, matrix, model_index, 3, out)
        elif n_vectors == 2:
            model_index = compute_lane_dots(row, matrix, model_index, 2, out)
        else:
            model_index = compute_lane_dots(row, matrix, model_index, 1, out)


cdef inline Py_ssize_t compute_lane_dots(
    Row row, const WeightMatrix* matrix, Py_ssize_t first_model, int n_vectors, double* out
) noexcept nogil:
    """Process `n_vectors` vectors of models, and return the index of the next model."""
    cdef vec_f64 sums[6]
    cdef vec_f64 x, w
    cdef Py_ssize_t k, tail_start = first_model + (n_vectors - 1) * NLANES_F64
    cdef Py_ssize_t n_tail_models = matrix.n_models - tail_start
    cdef const double* weights
    cdef int v
    for v in range(n_vectors):
        sums[v] = broadcast_f64(0.0)
    for k in range(row.nnz):
        x = broadcast_f64(get_value(row, k))
        weights = matrix.weights + get_column(row, k) * matrix.feature_stride + first_model
        for v in range(n_vectors):
            if v < n_vectors - 1:
                w = load_f64(weights)
            else:
                w = load_partial_f64(weights, n_tail_models, 0)
            sums[v] = sums[v] + x * w
            weights += NLANES_F64
    for v in range(n_vectors):
        store_f64(out + first_model + v * NLANES_F64, sums[v])
    return tail_start + NLANES_F64


cdef inline noinline_void compute_strided_dots(
    Row row, const WeightMatrix* matrix, double* out
) noexcept nogil:
    """Process three models at a time, in any layout. The last model may be repeated."""
    cdef const double* weights[3]
    cdef double sums[3]
    cdef Py_ssize_t k, offset, first_model
    cdef int m
    for first_model in range(0, matrix.n_models, 3):
        for m in range(3):
            sums[m] = 0.0
            weights[m] = get_model_weights(matrix, min(first_model + m, matrix.n_models - 1))
        for k in range(row.nnz):
            offset = get_column(row, k) * matrix.feature_stride
            for m in range(3):
                sums[m] += get_value(row, k) * weights[m][offset]
        for m in range(3):
            out[min(first_model + m, matrix.n_models - 1)] = sums[m]


cdef inline void prefetch_weights(
    const Dataset* X, Py_ssize_t sample_index, const WeightMatrix* matrix
) noexcept nogil:
    """Prefetch the weights that a CSR row needs, unless all weights fit the cache."""
    cdef Py_ssize_t entry, start, stop
    if not is_sparse(X) or count_weights(matrix) < MIN_PREFETCHED_WEIGHTS:
        return
    if matrix.model_stride == 1 or matrix.n_models == 1:
        start = X.indptr[sample_index]
        stop = min(X.indptr[sample_index + 1], start + MAX_PREFETCHED_COLUMNS)
        for entry in range(start, stop):
            prefetch_bytes(
                matrix.weights + get_csr_index(X, entry) * matrix.feature_stride,
                matrix.n_models * sizeof(double),
            )
