# Bounds on one sample's score under each model, and the exact score as a fallback.
#
# Rounding is monotonic. The operations that turn a dot product into a score therefore also turn
# bounds on the dot product into bounds on the score.

from libc.math cimport INFINITY, isfinite, isnan
from libc.stdint cimport uint32_t, uint64_t

from dataset.dataset cimport Dataset, find_nonfinite_row, read_row
from filter.weights_f32 cimport WeightsF32
from linalg.argmax cimport find_padded_max
from linalg.dot_sequential cimport compute_sequential_dot
from linalg.dot_tiled cimport TILE_ROWS, Tile
from linalg.weight_matrix cimport WeightMatrix, get_model_weights
from simd.arena cimport Arena, allocate_aligned
from simd.compiler cimport noinline_void
from simd.vector cimport (
    NLANES_F64, broadcast_f64, compare_gt_mask_f64, count_set_bits, count_trailing_zeros, load_f64,
    load_partial_f64, store_f64, vec_f64,
)


cdef struct ScoreBounds:
    Py_ssize_t n_models
    # Each array has an entry for each model, and is padded to whole vectors.
    double* dots  # the sequential dot products, if the caller computes them
    double* lower  # padded with minus infinity
    double* upper  # likewise
    Py_ssize_t fallback_count  # the calls of `compute_exact_score`


cdef inline int allocate_score_bounds(
    ScoreBounds* bounds, Py_ssize_t n_models, Arena* arena
) except -1 nogil:
    cdef Py_ssize_t m, capacity = (n_models + 4 + NLANES_F64) & -NLANES_F64
    bounds.n_models, bounds.fallback_count = n_models, 0
    bounds.dots = <double*>allocate_aligned(arena, 3 * capacity * sizeof(double))
    bounds.lower, bounds.upper = bounds.dots + capacity, bounds.dots + 2 * capacity
    for m in range(capacity):
        bounds.dots[m], bounds.lower[m], bounds.upper[m] = 0.0, -INFINITY, -INFINITY
    return 0


cdef inline void set_bounds_from_dots(
    ScoreBounds* bounds, const double* intercept, double wscale
) noexcept nogil:
    """Set both bounds of each model to the score that `bounds.dots` gives."""
    cdef vec_f64 dots, scores, wscales = broadcast_f64(wscale)
    cdef Py_ssize_t m = 0, n_models = bounds.n_models
    while m < n_models:
        dots = load_f64(bounds.dots + m)
        dots = dots + (dots - dots)  # Infinity becomes NaN, so that the row gets validated.
        scores = dots * wscales + load_partial_f64(intercept + m, n_models - m, -INFINITY)
        store_f64(bounds.lower + m, scores)
        store_f64(bounds.upper + m, scores)
        m += NLANES_F64


cdef inline void set_bounds_from_tile(
    ScoreBounds* bounds, const Tile* tile, int tile_row, const WeightsF32* copy,
    const double* intercept, double wscale,
) noexcept nogil:
    cdef double scale = tile.row_scales[tile_row].scale, max_abs = tile.row_scales[tile_row].max_abs
    cdef double dot, error
    cdef Py_ssize_t m
    for m in range(bounds.n_models):
        dot, error = tile.dots[m * TILE_ROWS + tile_row] * scale, max_abs * copy.error_factors[m]
        bounds.lower[m] = (dot - error) * wscale + intercept[m]
        bounds.upper[m] = (dot + error) * wscale + intercept[m]


cdef inline noinline_void compute_exact_score(
    ScoreBounds* bounds, Dataset* X, Py_ssize_t sample_index, const WeightMatrix* matrix,
    double wscale, Py_ssize_t model_index,
) noexcept nogil:
    """Set both bounds of one model to its exact score."""
    cdef double dot = compute_sequential_dot(
        read_row(X, sample_index), get_model_weights(matrix, model_index), matrix.feature_stride
    )
    if not isfinite(dot):
        find_nonfinite_row(X, NULL, sample_index, sample_index + 1)
    cdef double score = dot * wscale + matrix.intercept[model_index]
    bounds.lower[model_index] = bounds.upper[model_index] = score
    bounds.fallback_count += 1


cdef inline uint32_t compute_not_below_mask(
    const double* scores, Py_ssize_t n_scores, double limit
) noexcept nogil:
    """Set a bit for each of the first `n_scores` scores, up to 32, that is not below `limit`."""
    cdef uint64_t vector_mask, below_mask = 0
    cdef int v
    n_scores = min(n_scores, 32)
    for v in range((n_scores + NLANES_F64 - 1) // NLANES_F64):
        vector_mask = compare_gt_mask_f64(broadcast_f64(limit), load_f64(scores + v * NLANES_F64))
        below_mask |= vector_mask << v * NLANES_F64
    return ~below_mask & (1ULL << n_scores) - 1


cdef inline Py_ssize_t find_competing_class(
    const ScoreBounds* bounds, Py_ssize_t true_class, double margin
) noexcept nogil:
    """Find the classes whose score may be within `margin` of the true class's, or above it.

    Return the only such class, `true_class` if there is none, or -1 if there are several.
    """
    cdef vec_f64 differences, true_lower = broadcast_f64(bounds.lower[true_class])
    cdef vec_f64 margins = broadcast_f64(margin)
    cdef Py_ssize_t lane_index, first_class = 0, competing_class = true_class, n_violations = 0
    cdef uint64_t violation_mask
    while first_class < bounds.n_models:  # The body is branchless.
        differences = true_lower - load_f64(bounds.upper + first_class)
        violation_mask = compare_gt_mask_f64(differences, margins) ^ (1 << NLANES_F64) - 1
        lane_index = true_class - first_class
        violation_mask &= ~(<uint64_t>(<size_t>lane_index < NLANES_F64) << (lane_index & 63))
        n_violations += count_set_bits(violation_mask)
        lane_index = count_trailing_zeros(violation_mask | 1ULL << 63)
        competing_class += (
            (first_class + lane_index - true_class) & -<Py_ssize_t>(violation_mask != 0)
        )
        first_class += NLANES_F64
    return competing_class if n_violations < 2 and competing_class < bounds.n_models else -1


cdef inline Py_ssize_t find_certain_argmax(const ScoreBounds* bounds) noexcept nogil:
    """Return the model with the highest score, or -1 if the bounds do not determine it."""
    cdef Py_ssize_t first_model, argmax = -1, n_models = bounds.n_models
    cdef double max_lower = find_padded_max(bounds.lower, n_models)
    cdef uint32_t candidate_mask
    for first_model in range(0, n_models, 32):
        candidate_mask = compute_not_below_mask(
            bounds.upper + first_model, n_models - first_model, max_lower
        )
        if candidate_mask:
            if argmax >= 0 or candidate_mask & (candidate_mask - 1):
                return -1
            argmax = first_model + count_trailing_zeros(candidate_mask)
    return argmax


cdef inline Py_ssize_t find_exact_argmax(
    ScoreBounds* bounds, Dataset* X, Py_ssize_t sample_index, const WeightMatrix* matrix,
    double wscale, Py_ssize_t excluded_model,
) noexcept nogil:
    """As NumPy's argmax of the exact scores, which are computed where they are needed."""
    cdef double max_lower = find_padded_max(bounds.lower, bounds.n_models)
    cdef Py_ssize_t m, argmax = -1
    for m in range(bounds.n_models):
        if m != excluded_model and not bounds.upper[m] < max_lower:
            if bounds.lower[m] != bounds.upper[m]:
                compute_exact_score(bounds, X, sample_index, matrix, wscale, m)
            if isnan(bounds.lower[m]):
                return m
            if argmax < 0 or bounds.lower[m] > bounds.lower[argmax]:
                argmax = m
    return argmax
