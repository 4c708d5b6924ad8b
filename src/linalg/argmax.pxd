# Maxima of short arrays of scores.

from libc.math cimport INFINITY, NAN, isnan

from simd.vector cimport isunordered


cdef inline Py_ssize_t find_argmax(const double* scores, Py_ssize_t n_scores) noexcept nogil:
    """As NumPy's argmax: return the first maximum, and treat NaN as the largest value."""
    cdef double max_score = scores[0]
    cdef Py_ssize_t k, argmax = 0
    for k in range(1, n_scores):
        if isunordered(max_score, scores[k]):
            return argmax if isnan(max_score) else k
        argmax += (k - argmax) & -<Py_ssize_t>(scores[k] > max_score)  # branchless
        max_score = max(max_score, scores[k])
    return argmax


cdef inline double find_padded_max(const double* scores, Py_ssize_t n_scores) noexcept nogil:
    """Return the maximum, or NaN if there is one. `scores` is padded with minus infinity."""
    cdef double even_max = -INFINITY, odd_max = -INFINITY
    cdef bint has_nan = False
    cdef Py_ssize_t k
    for k in range((n_scores + 1) // 2):
        even_max, odd_max = max(even_max, scores[2 * k]), max(odd_max, scores[2 * k + 1])
        has_nan |= isunordered(scores[2 * k], scores[2 * k + 1])
    return NAN if has_nan else max(even_max, odd_max)
