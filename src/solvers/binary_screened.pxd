# Safe screening for one model on few features, once it has nearly converged. It requires the
# sequential order and no penalty.
#
# One pass stores each sample's normalized margin under `reference_direction`, a unit vector along
# the weights and the intercept. While the model stays within a radius of that direction, a sample
# whose margin exceeds the radius is correct and is skipped. docs/exactness.md has the proof.

from libc.math cimport INFINITY, hypot, sqrt
from libc.stdint cimport uint64_t
from libc.string cimport memcpy

from dataset.dataset cimport prefetch_row, read_row
from linalg.error_bounds cimport error_bound_factor
from linalg.weight_matrix cimport WeightMatrix
from sgd.state cimport SgdState, is_positive_sample
from sgd.step cimport run_sequential_step
from simd.arena cimport Arena, allocate_aligned
from simd.compiler cimport noinline_void
from simd.vector cimport (
    NLANES_F32, compare_gt_mask_f32, count_trailing_zeros, load_f32, prefetch_l1,
)
from tuning cimport PREFETCH_BYTES, SCREENING_PREFETCH_ROWS


cdef enum:
    MAX_SCREENING_FEATURES = 32  # The radius is proven to cover rounding up to this many features.

cdef struct Screening:
    float* margins  # for each sample, with padding for a read of 64 samples
    double reference_direction[MAX_SCREENING_FEATURES + 1]  # The intercept comes last.
    Py_ssize_t n_margins  # the samples whose margins are current
    Py_ssize_t n_unscreened  # the samples that were not skipped, since the caller cleared this


cdef inline int set_reference_direction(
    const SgdState* state, Screening* screening, Arena* arena
) except -1 nogil:
    cdef const WeightMatrix* matrix = &state.w.matrix
    cdef double* direction = screening.reference_direction
    cdef double norm = 0.0
    cdef Py_ssize_t j
    if screening.margins == NULL:
        screening.margins = <float*>allocate_aligned(
            arena, (state.X.n_samples + 64) * sizeof(float)
        )
    memcpy(direction, matrix.weights, matrix.n_features * sizeof(double))
    direction[matrix.n_features] = matrix.intercept[0]
    for j in range(matrix.n_features + 1):
        norm = hypot(norm, direction[j])
    for j in range(matrix.n_features + 1):
        direction[j] /= norm
    screening.n_margins = 0
    return 0


cdef inline double compute_radius(const SgdState* state, const double* direction) noexcept nogil:
    """Return the margin above which a sample is certainly correct under the current weights."""
    cdef const WeightMatrix* matrix = &state.w.matrix
    cdef double intercept = matrix.intercept[0]
    cdef double limit = max(
        0.0, state.rule.correct_scores[0].limit, state.rule.correct_scores[1].limit
    )
    cdef double projection = intercept * direction[matrix.n_features]
    cdef Py_ssize_t j
    for j in range(matrix.n_features):
        projection += matrix.weights[j] * direction[j]
    cdef double sq_residual = (intercept - projection * direction[matrix.n_features]) ** 2
    for j in range(matrix.n_features):
        sq_residual += (matrix.weights[j] - projection * direction[j]) ** 2
    if projection < 2.0 ** -200 or not projection < 2.0 ** 200:
        return INFINITY
    return (sqrt(sq_residual) + limit) / projection + 2.0 ** -20 * error_bound_factor


cdef inline noinline_void compute_margins(
    SgdState* state, Screening* screening, Py_ssize_t stop
) noexcept nogil:
    cdef const double* direction = screening.reference_direction
    cdef Py_ssize_t i, j, n_features = state.X.n_features
    cdef const double* x
    cdef double dot, sq_norm
    for i in range(screening.n_margins, stop):
        x = read_row(&state.X, i).data
        prefetch_l1(<const char*>x + PREFETCH_BYTES)
        dot, sq_norm = direction[n_features], 1.0
        for j in range(n_features):
            dot += x[j] * direction[j]
            sq_norm += x[j] * x[j]
        dot *= state.rule.correct_scores[is_positive_sample(state, 0, i)].sign
        screening.margins[i] = dot / sqrt(sq_norm)
    screening.n_margins = stop


cdef inline uint64_t compute_unscreened_mask(const float* margins, double radius) noexcept nogil:
    """Set a bit for each of 64 samples that cannot be skipped."""
    cdef uint64_t vector_mask, screened_mask = 0
    cdef int v
    for v in range(64 // NLANES_F32):
        vector_mask = compare_gt_mask_f32(load_f32(margins + v * NLANES_F32), radius)
        screened_mask |= vector_mask << v * NLANES_F32
    return ~screened_mask


cdef inline noinline_void train_binary_screened(
    SgdState* state, Screening* screening, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    cdef double radius = compute_radius(state, screening.reference_direction)
    cdef Py_ssize_t i, prefetch_start
    cdef uint64_t mask
    if screening.n_margins < stop:
        compute_margins(state, screening, stop)
    while start < stop:
        prefetch_start = start + SCREENING_PREFETCH_ROWS
        if prefetch_start + 64 <= stop:
            mask = compute_unscreened_mask(screening.margins + prefetch_start, radius)
            while mask:
                i = prefetch_start + count_trailing_zeros(mask)
                mask &= mask - 1
                prefetch_l1(state.y_encoded + i)
                prefetch_row(&state.X, i)
        mask = compute_unscreened_mask(screening.margins + start, radius)
        while mask:
            i = start + count_trailing_zeros(mask)
            mask &= mask - 1
            if i >= stop:
                break
            screening.n_unscreened += 1
            if run_sequential_step(state, i, read_row(&state.X, i)):
                radius = compute_radius(state, screening.reference_direction)
                mask = compute_unscreened_mask(screening.margins + start, radius)
                mask &= -2ULL << (i - start)
        start += 64
