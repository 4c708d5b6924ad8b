# What one subproblem accumulates in one epoch. A subproblem is one model, or all models under
# the joint rule.
#
# scikit-learn's stopping criterion compares objectives: the sums of losses and penalty terms.
# Their dot products and norms are long dependency chains, so on longer rows they are approximated,
# and the objective gets an error bound. If the bound leaves a comparison ambiguous, the caller
# trains again with EXACT_OBJECTIVE.

from libc.math cimport INFINITY, fabs, isfinite

from linalg.dot_approx_f64 cimport ApproxDot
from linalg.error_bounds cimport error_bound_factor


cdef enum ObjectiveMode:
    NO_OBJECTIVE
    APPROX_OBJECTIVE
    EXACT_OBJECTIVE

cdef struct EpochStats:
    Py_ssize_t n_mistakes
    double objective
    double abs_sum  # of all terms that went into the losses


cdef inline void add_hinge_loss(
    EpochStats* stats, ApproxDot dot, double wscale, double intercept, double sign, double margin
) noexcept nogil:
    """Add the loss of a sample that violates `margin`."""
    stats.abs_sum += dot.abs_sum * wscale + (fabs(intercept) + margin)
    stats.objective += margin - sign * (dot.value * wscale + intercept)


cdef inline double compute_objective_error(
    EpochStats stats, Py_ssize_t n_features, double n_steps
) noexcept nogil:
    """Bound the error of an approximate objective. `n_steps` counts all epochs so far."""
    cdef double magnitude = stats.abs_sum + fabs(stats.objective)
    if magnitude == 0:
        return 0.0
    cdef double error = magnitude * (n_features + 4 * n_steps + 16) * 2.0 ** -51
    return error * error_bound_factor + 2.0 ** -900 if isfinite(4 * magnitude) else INFINITY
