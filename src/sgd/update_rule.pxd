# The constant parameters of the update rule.

from filter.interval cimport HalfLine, make_half_line


cdef struct UpdateRule:
    # These two are indexed by `is_positive`: whether a sample belongs to the model's class.
    HalfLine correct_scores[2]
    double update_sizes[2]  # the signed learning rate
    double intercept_rate  # multiplies the update of the intercept
    Py_ssize_t first_class  # the positive class of model 0
    bint is_binary  # The class weights of both classes apply to the single model.
    bint is_joint  # A mistake updates the true class and the competing class.
    const double* class_weight  # may be NULL
    const double* sample_weight  # may be NULL

cdef struct Update:  # of one model by one sample
    Py_ssize_t model_index
    Py_ssize_t sample_index, position
    bint is_positive
    double size  # the factor on the sample
    double old_intercept


cdef inline void init_margin_rule(UpdateRule* rule, double eta, double margin) noexcept nogil:
    """Update by `eta` unless the signed score exceeds `margin`, as the estimator does."""
    rule.correct_scores[0] = make_half_line(-1.0, margin, False, True)
    rule.correct_scores[1] = make_half_line(1.0, margin, False, True)
    rule.update_sizes[0], rule.update_sizes[1] = -eta, eta


cdef inline void init_threshold_rule(
    UpdateRule* rule, double sign, double limit, bint is_inclusive, double update_size
) noexcept nogil:
    """Follow a threshold activator, whose test must succeed on the samples of class 1.

    `update_size` applies to a mistake on such a sample.
    """
    # The positive class must be the one with the high scores.
    cdef bint is_positive = sign > 0
    rule.first_class, rule.intercept_rate = is_positive, 1.0
    rule.correct_scores[is_positive] = make_half_line(sign, limit, is_inclusive, False)
    rule.correct_scores[not is_positive] = make_half_line(-sign, -limit, not is_inclusive, True)
    rule.update_sizes[is_positive], rule.update_sizes[not is_positive] = update_size, -update_size


cdef inline double get_eta(const UpdateRule* rule) noexcept nogil:
    return rule.update_sizes[1]


cdef inline double get_margin(const UpdateRule* rule) noexcept nogil:
    return rule.correct_scores[1].limit


cdef inline bint is_weighted(const UpdateRule* rule) noexcept nogil:
    return rule.sample_weight != NULL or rule.class_weight != NULL
