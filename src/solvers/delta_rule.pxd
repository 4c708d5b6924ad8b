# The tutorials' loop, as they write it, on typed memoryviews. It runs whenever the activator
# needs the exact score: for the linear unit, and for an activator that must be called.

from libc.math cimport isfinite

from dataset.cast cimport is_all_finite
from dataset.dataset cimport Row
from filter.interval cimport HalfLine, contains_score
from sgd.epoch_stats cimport EpochStats
from simd.compiler cimport unlikely


# It takes the context, the score and the sample index.
ctypedef double (*ActivatorCallback)(void*, double, Py_ssize_t) except? -1 nogil

cdef struct Activator:  # all zeros for the identity
    ActivatorCallback callback
    void* context
    HalfLine true_scores  # of a threshold
    double outputs[2]  # of a threshold, indexed by the result of its test

cdef enum DeltaRuleStatus:
    FINISHED
    NONFINITE_ROW
    NONFINITE_UPDATE

cdef struct DeltaRule:
    Activator activator
    double rate
    double* bias
    EpochStats* stats  # Its objective is the sum of the squared errors.
    # The step that failed, unless the status is FINISHED.
    Py_ssize_t failed_index
    double failed_score, failed_output


cdef inline int train_delta_rule(
    DeltaRule* rule,
    const double[:, ::1] input_vecs,
    const double[::1] labels,
    double[::1] weights,  # IN, OUT
    Py_ssize_t first_index,  # of the first row, in the whole dataset
) except -1 nogil:
    """Run one step for each row, and return a DeltaRuleStatus."""
    cdef Py_ssize_t i, j, n_mistakes = 0
    cdef double score, output, update, rate = rule.rate
    cdef double* bias = rule.bias
    for i in range(input_vecs.shape[0]):
        score = 0.0
        for j in range(weights.shape[0]):
            score += input_vecs[i, j] * weights[j]
        score += bias[0]
        if unlikely(not isfinite(score)) and not is_all_finite(&input_vecs[i, 0], weights.shape[0]):
            rule.failed_index = first_index + i
            return NONFINITE_ROW
        output = apply_activator(&rule.activator, score, first_index + i)

        update = rate * (labels[i] - output)
        if unlikely(not isfinite(update)):
            rule.failed_index = first_index + i
            rule.failed_score, rule.failed_output = score, output
            return NONFINITE_UPDATE
        if output != labels[i]:
            n_mistakes += 1
            rule.stats.objective += (labels[i] - output) * (labels[i] - output)
            for j in range(weights.shape[0]):
                weights[j] += update * input_vecs[i, j]
            bias[0] += update
    rule.stats.n_mistakes += n_mistakes
    return FINISHED


cdef inline double apply_activator(
    const Activator* activator, double score, Py_ssize_t sample_index
) except? -1 nogil:
    if unlikely(activator.callback != NULL):  # A callback is too slow for the hint to matter.
        return activator.callback(activator.context, score, sample_index)
    if activator.true_scores.sign:
        return activator.outputs[contains_score(&activator.true_scores, score)]
    return score


cdef inline void gather_row_weights(
    Row row, const double* weights, double* values_out, double* weights_out
) noexcept nogil:
    """Turn a CSR row into a short dense row, with the weights of its columns."""
    cdef Py_ssize_t k
    for k in range(row.nnz):
        values_out[k], weights_out[k] = row.data[k], weights[row.indices[k]]


cdef inline void scatter_row_weights(
    Row row, const double* row_weights, double* weights
) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(row.nnz):
        weights[row.indices[k]] = row_weights[k]
