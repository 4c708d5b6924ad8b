# Predicting class indices: the argmax over several models, or a threshold on a single model.

from libc.stdint cimport uint8_t

from dataset.dataset cimport F32, Dataset, RowScale, make_dense_row
from dataset.rows_f32 cimport get_uint8_row_scale
from filter.interval cimport HalfLine, exceeds_limit
from filter.score_bounds cimport (
    ScoreBounds, compute_exact_score, find_certain_argmax, find_exact_argmax, set_bounds_from_tile,
)
from filter.weights_f32 cimport WeightsF32
from linalg.argmax cimport find_argmax
from linalg.dot_approx_f32 cimport approximate_dot_f32, make_unknown_row_scale
from linalg.dot_approx_f64 cimport (
    ApproxDot, approximate_dense_dot, compute_error_bound, compute_relative_error, count_vectors,
)
from linalg.dot_batched cimport compute_row_scores
from linalg.dot_tiled cimport TILE_ROWS, Tile, approximate_tile_dots
from linalg.weight_matrix cimport WeightMatrix
from simd.compiler cimport noinline_void, unlikely
from simd.vector cimport isunordered
from tuning cimport STREAM_PREFETCH_BYTES


cdef struct Prediction:
    Dataset X
    WeightMatrix matrix
    ScoreBounds bounds
    HalfLine positive_scores  # of a single model
    Py_ssize_t* out  # a class index for each row of X


cdef inline noinline_void predict_exact(
    Prediction* task, Py_ssize_t start, Py_ssize_t stop, double* scratch, double* scores
) noexcept nogil:
    cdef Py_ssize_t i, n_models = task.matrix.n_models
    cdef Py_ssize_t* out = task.out
    cdef HalfLine positive_scores = task.positive_scores
    compute_row_scores(&task.X, &task.matrix, start, stop, scratch, scores)
    if n_models == 1:
        for i in range(start, stop):
            out[i] = exceeds_limit(&positive_scores, scores[i - start])
        return
    for i in range(start, stop):
        out[i] = find_argmax(scores + (i - start) * n_models, n_models)


cdef inline noinline_void predict_binary_f64(
    Prediction* task, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    cdef Dataset X = task.X
    cdef const double* weights = task.matrix.weights
    cdef double relative_error = compute_relative_error(X.n_features)
    cdef const char* x
    cdef ApproxDot dot
    cdef Py_ssize_t i
    for i in range(start, stop):
        x = X.data + i * X.row_stride
        dot = approximate_dense_dot(
            make_dense_row(<const double*>x, X.n_features), weights, count_vectors(X.n_features),
            False, x + STREAM_PREFETCH_BYTES,
        )
        predict_from_dot(task, i, dot.value, compute_error_bound(dot, relative_error))


cdef inline noinline_void predict_binary_f32(
    Prediction* task, const WeightsF32* copy, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    cdef Dataset X = task.X
    cdef RowScale row_scale = make_unknown_row_scale(), uint8_scale = get_uint8_row_scale(&X)
    cdef const char* x
    cdef double dot
    cdef Py_ssize_t i
    for i in range(start, stop):
        x = X.data + i * X.row_stride
        if X.layout == F32:
            dot = approximate_dot_f32(
                <const float*>x, copy.weights, X.n_features, uint8_scale,
                x + STREAM_PREFETCH_BYTES, &row_scale,
            )
        else:
            dot = approximate_dot_f32(
                <const uint8_t*>x, copy.weights, X.n_features, uint8_scale,
                x + STREAM_PREFETCH_BYTES, &row_scale,
            )
        if not predict_from_dot(task, i, dot, row_scale.max_abs * copy.error_factors[0]):
            row_scale = make_unknown_row_scale()  # An earlier row's `max_abs` may be too loose.


cdef inline bint predict_from_dot(
    Prediction* task, Py_ssize_t sample_index, double dot, double error
) noexcept nogil:
    """Predict one sample under a single model. Return False if it needed the exact score."""
    cdef double intercept = task.matrix.intercept[0]
    cdef double lower = dot - error + intercept, upper = dot + error + intercept
    # No branch depends on the class itself, which the CPU cannot predict.
    cdef bint is_positive = exceeds_limit(&task.positive_scores, lower)
    task.out[sample_index] = is_positive
    if unlikely(
        (is_positive != exceeds_limit(&task.positive_scores, upper)) | isunordered(lower, upper)
    ):
        compute_exact_score(&task.bounds, &task.X, sample_index, &task.matrix, 1.0, 0)
        task.out[sample_index] = exceeds_limit(&task.positive_scores, task.bounds.lower[0])
        return False
    return True


cdef inline noinline_void predict_multiclass_tiled(
    Prediction* task, Tile* tile, const WeightsF32* copy, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    cdef Py_ssize_t i, argmax
    while start < stop:
        approximate_tile_dots(tile, &task.X, copy.weights, NULL, start, stop)
        for i in range(start, min(start + TILE_ROWS, stop)):
            set_bounds_from_tile(&task.bounds, tile, i - start, copy, task.matrix.intercept, 1.0)
            argmax = find_certain_argmax(&task.bounds)
            if argmax < 0:
                argmax = find_exact_argmax(&task.bounds, &task.X, i, &task.matrix, 1.0, -1)
            task.out[i] = argmax
        start += TILE_ROWS
