# scikit-learn's penalties.
#
# L2 multiplies `wscale` by a constant in every step. L1 is the cumulative penalty of Tsuruoka,
# Tsujii and Ananiadou (2009), which shrinks the weights of each sample's stored features.

from libc.math cimport copysign, fabs, log, sqrt

from dataset.dataset cimport Row, get_column
from linalg.weight_matrix cimport count_weights
from sgd.epoch_stats cimport EpochStats
from sgd.weight_vector cimport (
    WeightVector, add_step_counts_to_sums, init_norms, reset_wscale, scale_norms, scale_weights,
)
from simd.compiler cimport noinline_void


cdef struct Penalty:  # all zeros without a penalty
    bint is_active
    bint is_in_objective  # It requires a single model.
    double alpha, l1_ratio
    double l2_decay  # the factor on the weights in each step
    double min_wscale
    double l1_step  # the L1 shrinkage in each step
    double cumulative_l1  # its sum over the steps so far
    double* applied_l1  # for each weight, the sum of the changes that L1 has made
    Py_ssize_t position  # L2 has been applied for the steps before this position.


cdef inline void begin_penalty(const Penalty* penalty, WeightVector* w) noexcept nogil:
    if penalty.is_in_objective:
        init_norms(w)
    add_step_counts_to_sums(w, 1.0)


cdef inline void end_penalty(WeightVector* w) noexcept nogil:
    reset_wscale(w)
    add_step_counts_to_sums(w, -1.0)


cdef inline void apply_l2_penalty(
    Penalty* penalty, WeightVector* w, EpochStats* stats
) noexcept nogil:
    """Add the penalty's term for one step to the objective, and then shrink the weights."""
    cdef double norm
    if penalty.is_in_objective:
        norm = sqrt(w.sq_norm)  # Squaring the root rounds as scikit-learn does.
        stats.objective += penalty.alpha * (
            (1 - penalty.l1_ratio) * 0.5 * (norm * norm) + penalty.l1_ratio * w.l1_norm
        )
        scale_norms(w, penalty.l2_decay)
    scale_weights(w, penalty.l2_decay, penalty.min_wscale)
    penalty.position += 1


cdef inline double count_steps_before_reset(
    const Penalty* penalty, const WeightVector* w
) noexcept nogil:
    """Return a lower bound on the steps until `wscale` is reset. `l2_decay` must be below 1."""
    return 0.99 * log(penalty.min_wscale / w.wscale) / log(penalty.l2_decay) - 2


cdef inline noinline_void apply_l1_penalty(
    Penalty* penalty, WeightVector* w, Row row
) noexcept nogil:
    """Apply one step of L1. This step's L2 must have been applied."""
    penalty.cumulative_l1 += penalty.l1_step
    if w.wscale == 1:  # The constant saves a division for each weight.
        shrink_models(penalty, w, row, 1.0)
    else:
        shrink_models(penalty, w, row, w.wscale)


cdef inline void shrink_models(
    const Penalty* penalty, WeightVector* w, Row row, double wscale
) noexcept nogil:
    cdef Py_ssize_t m
    if row.indices == NULL:  # A dense row shrinks every weight, whatever their layout.
        row.nnz = count_weights(&w.matrix)
        shrink_weights(penalty, w, row, 0, 1, wscale)
        return
    for m in range(w.matrix.n_models):
        shrink_weights(penalty, w, row, m * w.matrix.model_stride, w.matrix.feature_stride, wscale)


cdef inline void shrink_weights(
    const Penalty* penalty, WeightVector* w, Row row, Py_ssize_t offset, Py_ssize_t stride,
    double wscale,
) noexcept nogil:
    cdef double* weights = w.matrix.weights + offset
    cdef double* applied_l1 = penalty.applied_l1 + offset
    cdef double* weight_sums = w.average.weight_sums
    cdef double old_weight, remaining_l1, cumulative_l1 = penalty.cumulative_l1
    cdef double n_earlier_steps = w.wscale_sum - wscale
    cdef Py_ssize_t j, k
    for k in range(row.nnz):
        # Branchless, because the CPU cannot predict the signs of the weights.
        j = get_column(row, k) * stride
        old_weight = weights[j]
        remaining_l1 = (cumulative_l1 + copysign(1.0, old_weight) * applied_l1[j]) / wscale
        remaining_l1 *= wscale * old_weight != 0
        # Adding 0.0 turns -0.0 into 0.0.
        weights[j] = copysign(max(0.0, fabs(old_weight) - remaining_l1), old_weight) + 0.0
        applied_l1[j] += wscale * (weights[j] - old_weight)
        if weight_sums != NULL:
            weight_sums[offset + j] -= n_earlier_steps * (weights[j] - old_weight)
