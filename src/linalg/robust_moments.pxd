# The moments of sorted values, after clipping their outliers.

from libc.math cimport INFINITY


cdef struct RobustMoments:
    double minimum, extent  # of the clipped values
    double mean, variance  # of `(value - minimum) / extent`


cdef inline double find_median_tail_distance(
    const double* values, Py_ssize_t n_values, Py_ssize_t n_tail_values
) noexcept nogil:
    """Return the median nonzero distance of both tails from the central interval, or zero."""
    cdef Py_ssize_t _, k, left = 0, right = n_values - 1, n_positive = 0
    cdef double lower = values[n_tail_values], upper = values[right - n_tail_values]
    cdef double distance = 0.0
    for k in range(n_tail_values):
        n_positive += (values[k] < lower) + (values[right - k] > upper)
    if n_positive == 0:
        return 0.0
    for _ in range(n_positive // 2 + 1):  # Merge the tails in descending order of distance.
        if lower - values[left] > values[right] - upper:
            distance, left = lower - values[left], left + 1
        else:
            distance, right = values[right] - upper, right - 1
    return distance


cdef inline RobustMoments compute_sorted_moments(
    const double* values, Py_ssize_t n_values, Py_ssize_t n_tail_values, double max_tail_ratio
) noexcept nogil:
    cdef double lower = values[n_tail_values], upper = values[n_values - 1 - n_tail_values]
    cdef double tolerance = max(
        upper - lower, max_tail_ratio * find_median_tail_distance(values, n_values, n_tail_values)
    )
    cdef double minimum = max(values[0], lower - tolerance)
    cdef double maximum = min(values[n_values - 1], upper + tolerance)
    cdef double extent = maximum - minimum, x, total = 0.0, square_total = 0.0
    cdef Py_ssize_t k
    if not 0 < extent < INFINITY:
        return RobustMoments(minimum, extent, 0.0, 0.0)
    for k in range(n_values):
        x = (min(max(values[k], minimum), maximum) - minimum) / extent
        total += x
        square_total += x * x
    cdef double mean = total / n_values
    return RobustMoments(minimum, extent, mean, square_total / n_values - mean * mean)
