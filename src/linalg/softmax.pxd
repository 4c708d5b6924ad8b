# Class probabilities from scores, and the derivatives that calibrate their temperature.

from libc.math cimport INFINITY, exp, isfinite, log, nextafter

from linalg.argmax cimport find_argmax


cdef inline void apply_softmax(
    double* values, Py_ssize_t n_classes, double temperature, bint return_log
) noexcept nogil:
    """Replace one sample's scores by their softmax, or by its logarithm. The argmax is kept."""
    cdef Py_ssize_t k, argmax = find_argmax(values, n_classes)
    cdef double exponent, power, max_score = values[argmax], total = 0.0
    for k in range(n_classes):
        # The test also covers an infinite maximum, for which the difference would be NaN.
        exponent = 0.0 if values[k] == max_score else (values[k] - max_score) / temperature
        power = exp(exponent)
        total += power
        values[k] = exponent if return_log else power
    cdef double log_total = log(total) if return_log else 0.0
    for k in range(n_classes):
        values[k] = values[k] - log_total if return_log else values[k] / total
    for k in range(argmax):  # Rounding may have made an earlier class equal to the maximum.
        if values[k] == values[argmax]:
            values[k] = nextafter(values[k], -INFINITY)


cdef inline void add_log_loss_derivatives(
    const double* scores, Py_ssize_t n_classes, Py_ssize_t true_class, double weight,
    double temperature, double* gradient, double* information,
) noexcept nogil:
    """Add one sample's gradient and Fisher information with respect to log(temperature)."""
    cdef double max_score = scores[find_argmax(scores, n_classes)]
    cdef double logit, power, total = 0.0, first_moment = 0.0, second_moment = 0.0
    cdef Py_ssize_t k
    for k in range(n_classes):
        logit = (scores[k] - max_score) / temperature
        power = exp(logit)
        total += power
        first_moment += power * logit
        second_moment += power * logit * logit
    cdef double mean = first_moment / total
    cdef double sample_gradient = weight * ((scores[true_class] - max_score) / temperature - mean)
    if isfinite(sample_gradient):  # A score that has overflowed is ignored.
        gradient[0] += sample_gradient
        information[0] += weight * (second_moment / total - mean * mean)
