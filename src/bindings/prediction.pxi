# Scores and predictions for a matrix, and fast paths for a single sample.

from cpython.buffer cimport PyBUF_WRITABLE, PyBuffer_Release, PyObject_GetBuffer
from cpython.object cimport PyObject
from libc.math cimport isfinite

from dataset.cast cimport is_all_finite
from dataset.dataset cimport allocate_row_buffers, make_dense_row
from dispatch cimport predict_rows
from filter.interval cimport make_half_line
from filter.predict cimport Prediction
from filter.score_bounds cimport allocate_score_bounds
from linalg.axpy cimport add_scaled_row
from linalg.dot_batched cimport allocate_score_scratch, compute_row_scores
from linalg.dot_sequential cimport compute_sequential_dot
from linalg.weight_matrix cimport WeightMatrix
from simd.arena cimport allocate_aligned
from tuning cimport MAX_STACK_FEATURES

from numpy import empty

from perceptron._validation import inputs


def compute_score(row, weights, bias, /):
    return compute_single_score(row, weights, bias, False)


cdef inline double compute_single_score(row, weights, bias, bint is_validated) except? -1:
    cdef double stack_buffer[2 * MAX_STACK_FEATURES]
    cdef double* buffer = stack_buffer
    cdef double score
    cdef Py_ssize_t n_features = get_builtin_length(weights)
    cdef _Workspace workspace
    if n_features > MAX_STACK_FEATURES:
        workspace = _Workspace.__new__(_Workspace)
        buffer = <double*>allocate_aligned(&workspace.arena, 2 * n_features * sizeof(double))
    if read_row_and_model(row, weights, bias, buffer, n_features, &score):
        score += compute_sequential_dot(make_dense_row(buffer, n_features), buffer + n_features, 1)
        if is_validated or isfinite(score):
            return score
    row, weights, bias = inputs.as_sample(row, weights, bias)
    return compute_single_score(row, weights, bias, True)


def compute_update(row, weights, bias, label, output, rate, /):
    cdef double stack_buffer[2 * MAX_STACK_FEATURES]
    cdef double* buffer = stack_buffer
    cdef double new_bias, label_value, output_value, rate_value
    cdef Py_ssize_t j, n_features = get_builtin_length(weights)
    cdef _Workspace workspace
    if n_features > MAX_STACK_FEATURES:
        workspace = _Workspace.__new__(_Workspace)
        buffer = <double*>allocate_aligned(&workspace.arena, 2 * n_features * sizeof(double))
    if not (
        read_row_and_model(row, weights, bias, buffer, n_features, &new_bias)
        and read_number(<PyObject*>label, &label_value)
        and read_number(<PyObject*>output, &output_value)
        and read_number(<PyObject*>rate, &rate_value)
    ):
        return None
    cdef double update = rate_value * (label_value - output_value)
    cdef double* new_weights = buffer + n_features
    add_scaled_row(make_dense_row(buffer, n_features), new_weights, 1, update, NULL)
    new_bias += update
    if not (is_all_finite(new_weights, n_features) and isfinite(new_bias)):
        return None
    return [new_weights[j] for j in range(n_features)], new_bias, label_value != output_value


cdef inline bint read_row_and_model(
    row, weights, bias, double* buffer, Py_ssize_t n_features, double* bias_out
) except -1:
    """Copy the row and then the weights to `buffer`, or return False."""
    return (
        n_features >= 0
        and read_vector(weights, buffer + n_features, n_features)
        and read_vector(row, buffer, n_features)
        and read_number(<PyObject*>bias, bias_out)
    )


def compute_scores(
    X, weights, intercept, double[:, ::1] out, Py_ssize_t start, Py_ssize_t stop, /
):
    cdef _Workspace workspace = make_workspace(X)
    cdef WeightMatrix matrix = view_weight_matrix(weights, intercept, workspace.X.n_features)
    cdef double* scratch = allocate_score_scratch(&workspace.X, &matrix, &workspace.arena)
    allocate_row_buffers(&workspace.X, False, &workspace.arena)
    with nogil:
        compute_row_scores(&workspace.X, &matrix, start, stop, scratch, &out[start, 0])
    check_finite_rows(&workspace.X)


def predict_class_indices(
    X, weights, intercept, threshold, Py_ssize_t[::1] out, Py_ssize_t start, Py_ssize_t stop, /
):
    cdef _Workspace workspace = make_workspace(X)
    cdef Prediction task
    task.out = &out[0]
    task.matrix = view_weight_matrix(weights, intercept, workspace.X.n_features)
    init_prediction(&task, workspace, threshold)
    with nogil:
        predict_rows(&task, start, stop, &workspace.arena)
    check_finite_rows(&task.X)


def predict_single_label(X, weights, intercept, classes, /):
    cdef Py_ssize_t class_index
    cdef Prediction task
    cdef _Workspace workspace = read_single_row(X, weights, intercept, &task.matrix)
    if workspace is None or type(classes) is not ndarray:
        return None
    if len(classes) != max(2, task.matrix.n_models):
        return None
    task.out = &class_index
    init_prediction(&task, workspace, None)
    predict_rows(&task, 0, 1, &workspace.arena)
    check_finite_rows(&task.X)
    return classes[class_index:class_index + 1].copy()


def compute_single_scores(X, weights, intercept, /):
    cdef WeightMatrix matrix
    cdef _Workspace workspace = read_single_row(X, weights, intercept, &matrix)
    if workspace is None:
        return None
    scores = empty((1, matrix.n_models))
    cdef double* scratch = allocate_score_scratch(&workspace.X, &matrix, &workspace.arena)
    compute_row_scores(&workspace.X, &matrix, 0, 1, scratch, get_new_array_data(scores))
    check_finite_rows(&workspace.X)
    return scores


cdef inline _Workspace read_single_row(X, weights, intercept, WeightMatrix* matrix):
    """Copy a matrix of one row and view the model, or return None if either is unusual."""
    if get_builtin_length(X) != 1:
        return None
    row = X[0]
    cdef Py_ssize_t n_features = get_builtin_length(row)
    if n_features < 1 or type(weights) is not ndarray or type(intercept) is not ndarray:
        return None
    try:
        matrix[0] = view_weight_matrix(weights, intercept, n_features)
    except ValueError:
        return None
    cdef _Workspace workspace = _Workspace.__new__(_Workspace)
    if matrix.n_models == 2 or not workspace.copy_small_matrix((row,), n_features):
        return None
    return workspace


cdef inline double* get_new_array_data(array) except? NULL:
    """Return the data of a result of `np.empty`. This is faster than making a memoryview."""
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_WRITABLE)
    cdef double* data = <double*>view.buf
    PyBuffer_Release(&view)
    return data


cdef int init_prediction(Prediction* task, _Workspace workspace, threshold) except -1:
    """Set all members but `matrix` and `out`."""
    if threshold is None:
        task.positive_scores = make_half_line(1.0, 0.0, False, False)
    else:
        task.positive_scores = make_half_line(
            threshold.sign, threshold.limit, threshold.is_inclusive, False
        )
    task.X = workspace.X
    allocate_row_buffers(&task.X, False, &workspace.arena)
    return allocate_score_bounds(&task.bounds, task.matrix.n_models, &workspace.arena)
