# Software prefetching.

from simd.vector cimport prefetch_l1
from tuning cimport PREFETCH_BYTES


cdef inline void prefetch_bytes(const void* start, Py_ssize_t n_bytes) noexcept nogil:
    cdef Py_ssize_t offset
    prefetch_l1(start)
    for offset in range(64, n_bytes - 64, 64):
        prefetch_l1(<const char*>start + offset)
    prefetch_l1(<const char*>start + max(0, n_bytes - 64))
    prefetch_l1(<const char*>start + n_bytes - 1)


cdef inline Py_ssize_t get_prefetch_distance(Py_ssize_t row_bytes) noexcept nogil:
    """Return the number of rows to prefetch ahead, to hide the memory latency."""
    return 4 + 2 * PREFETCH_BYTES // (row_bytes + 64)
