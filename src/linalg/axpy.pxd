# Adding a multiple of a row to a vector. It is element-wise, so vectorizing changes no bit.

from libc.stdint cimport uintptr_t

from dataset.dataset cimport Row, get_column, get_value
from simd.vector cimport (
    NLANES_F64, broadcast_f64, load_f64, load_partial_f64, prefetch_l1, store_f64,
    store_partial_f64, vec_f64,
)


cdef inline void add_scaled_row(
    Row row, double* weights, Py_ssize_t stride, double factor, const char* prefetch_address
) noexcept nogil:
    """Compute `weights += factor * row`. Also prefetch a float64 row, unless that is NULL."""
    cdef vec_f64 values, factors = broadcast_f64(factor)
    cdef Py_ssize_t k, n_remaining, j = 0
    if row.indices == NULL and row.stride == stride == 1:
        # Align long rows first, because a store across two cache lines is several times slower.
        while row.nnz > 64 and <uintptr_t>(weights + j) % sizeof(vec_f64):
            weights[j] += factor * row.data[j]
            j += 1
        while j + NLANES_F64 <= row.nnz:
            if prefetch_address != NULL:
                prefetch_l1(prefetch_address + j * sizeof(double))
            store_f64(weights + j, load_f64(weights + j) + factors * load_f64(row.data + j))
            j += NLANES_F64
        n_remaining = row.nnz - j
        if n_remaining and row.nnz > 4:  # Shorter rows are faster in scalar code.
            values = factors * load_partial_f64(row.data + j, n_remaining, 0)
            values = load_partial_f64(weights + j, n_remaining, 0) + values
            store_partial_f64(weights + j, n_remaining, values)
            return
    for k in range(j, row.nnz):
        weights[get_column(row, k) * stride] += factor * get_value(row, k)


cdef inline void add_scaled_row_padded(
    Row row, double* weights, Py_ssize_t n_vectors, double factor
) noexcept nogil:
    """The same for a dense row and `weights` that are padded to `n_vectors` vectors.

    Full stores, unlike masked ones, are forwarded to the loads of the next dot product.
    """
    cdef Py_ssize_t j, v, tail_start = (n_vectors - 1) * NLANES_F64
    cdef vec_f64 factors = broadcast_f64(factor)
    cdef vec_f64 tail = load_partial_f64(row.data + tail_start, row.nnz - tail_start, 0)
    store_f64(weights + tail_start, load_f64(weights + tail_start) + factors * tail)
    for v in range(n_vectors - 1):
        j = v * NLANES_F64
        store_f64(weights + j, load_f64(weights + j) + factors * load_f64(row.data + j))
