# Testing a score, or an interval around it, against a threshold.

from libc.float cimport DBL_MIN
from libc.math cimport INFINITY, isnan, nextafter

from simd.vector cimport isunordered


cdef struct HalfLine:  # the scores for which `sign * score > limit`
    double sign  # 1 or -1
    double limit
    bint contains_nan

cdef enum FilterResult:
    MISTAKE = -1
    UNCERTAIN = 0
    CORRECT = 1


cdef inline HalfLine make_half_line(
    double sign, double limit, bint is_inclusive, bint contains_nan
) noexcept nogil:
    cdef double open_limit = nextafter(limit, -INFINITY) if is_inclusive else limit
    # In flush-to-zero mode, which another library may have set, the predecessor of 0 reads as 0.
    if is_inclusive and not open_limit < limit:
        open_limit = -DBL_MIN
    return HalfLine(sign, open_limit, contains_nan)


cdef inline bint exceeds_limit(const HalfLine* half_line, double score) noexcept nogil:
    return half_line.sign * score > half_line.limit


cdef inline bint contains_score(const HalfLine* half_line, double score) noexcept nogil:
    return exceeds_limit(half_line, score) or (half_line.contains_nan and isnan(score))


cdef inline FilterResult classify_interval(
    const HalfLine* correct_scores, double lower, double upper
) noexcept nogil:
    """Classify a score that is only known to lie between `lower` and `upper`."""
    cdef bint is_lower_correct = exceeds_limit(correct_scores, lower)
    cdef bint is_upper_correct = exceeds_limit(correct_scores, upper)
    if is_lower_correct & is_upper_correct:
        return CORRECT
    if is_lower_correct | is_upper_correct | isunordered(lower, upper):
        return UNCERTAIN
    return MISTAKE


cdef inline FilterResult classify_dot(
    const HalfLine* correct_scores, double dot, double error, double wscale, double intercept
) noexcept nogil:
    """Classify a score, given a dot product that is within `error` of the sequential one."""
    cdef double worst_score = (dot - correct_scores.sign * error) * wscale + intercept
    if exceeds_limit(correct_scores, worst_score):
        return CORRECT
    return classify_interval(
        correct_scores, (dot - error) * wscale + intercept, (dot + error) * wscale + intercept
    )
