# Squared Euclidean norms of rows, identical on every dispatch target.

from libc.math cimport isfinite

from dataset.dataset cimport Dataset, Row, find_nonfinite_row, prefetch_row, read_row
from simd.compiler cimport noinline_void, unlikely
from tuning cimport PREFETCH_ROWS


cdef enum:
    N_PARTIAL_SUMS = 8  # Entry k is added to the partial sum k % N_PARTIAL_SUMS.


cdef inline double compute_sq_norm(Row row) noexcept nogil:
    cdef double sums[N_PARTIAL_SUMS]
    cdef Py_ssize_t k, start = 0
    for k in range(N_PARTIAL_SUMS):
        sums[k] = 0.0
    while start + N_PARTIAL_SUMS <= row.nnz:
        for k in range(N_PARTIAL_SUMS):
            sums[k] += row.data[start + k] * row.data[start + k]
        start += N_PARTIAL_SUMS
    cdef double sq_norm = 0.0
    for k in range(start, row.nnz):  # The remainder is summed first.
        sq_norm += row.data[k] * row.data[k]
    for k in range(N_PARTIAL_SUMS):
        sq_norm += sums[k]
    return sq_norm


cdef inline noinline_void write_sq_norms(
    Dataset* X, Py_ssize_t start, Py_ssize_t stop, double* out
) noexcept nogil:
    """Write the norms of rows `start` to `stop` to `out[row]`."""
    cdef Py_ssize_t i
    for i in range(start, stop):
        prefetch_row(X, min(i + PREFETCH_ROWS, stop - 1))
        out[i] = compute_sq_norm(read_row(X, i))
        if unlikely(not isfinite(out[i])):
            find_nonfinite_row(X, NULL, i, i + 1)
