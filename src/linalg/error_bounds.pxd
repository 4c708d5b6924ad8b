# The factor by which tests widen every error bound, so that the fallbacks run all the time.
# It is 1 in all other use. No finite value of 1 or more can change a result.

cdef extern from *:
    """
    static double error_bound_factor = 1.0;
    """
    double error_bound_factor
