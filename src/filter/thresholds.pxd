# Thresholds on a single model's signed approximate dot product. Above `upper` the sample is
# correct, and below `lower` it is a mistake, however adding the intercept would round.

from libc.math cimport fabs

from filter.interval cimport HalfLine


cdef struct DotThresholds:  # indexed by `is_positive`
    double upper[2]
    double lower[2]


cdef inline DotThresholds compute_dot_thresholds(
    const HalfLine* correct_scores, double intercept
) noexcept nogil:
    """`correct_scores` is indexed by `is_positive`."""
    cdef double limit, threshold, tolerance
    cdef DotThresholds thresholds
    cdef int is_positive
    for is_positive in range(2):
        limit = correct_scores[is_positive].limit
        threshold = limit - correct_scores[is_positive].sign * intercept
        tolerance = (fabs(intercept) + (fabs(limit) + 2.0 ** -900)) * 2.0 ** -50
        thresholds.upper[is_positive] = threshold + tolerance
        thresholds.lower[is_positive] = threshold - tolerance
    return thresholds
