# The statistics behind the averaged classifier's scaling and probabilities.

from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int32_t

from dataset.dataset cimport allocate_row_buffers, set_scaling
from linalg.robust_moments cimport RobustMoments, compute_sorted_moments
from linalg.row_norms cimport write_sq_norms
from linalg.softmax cimport add_log_loss_derivatives, apply_softmax

from numpy import empty


def compute_sq_norms(X, scaling, double[::1] out, Py_ssize_t start, Py_ssize_t stop, /):
    cdef _Workspace workspace = make_workspace(X)
    set_scaling(&workspace.X, workspace.view_scaling(scaling))
    allocate_row_buffers(&workspace.X, False, &workspace.arena)
    with nogil:
        write_sq_norms(&workspace.X, start, stop, &out[0])
    check_finite_rows(&workspace.X)


def compute_robust_moments(
    const double[:, ::1] columns, Py_ssize_t n_tail_values, double max_tail_ratio, /
):
    cdef double[:, ::1] out = empty((4, columns.shape[0]))
    cdef RobustMoments moments
    cdef Py_ssize_t j
    if not 0 <= 2 * n_tail_values < columns.shape[1]:
        raise ValueError(f"n_tail_values={n_tail_values} must be below half of the row count.")
    for j in range(columns.shape[0]):
        moments = compute_sorted_moments(
            &columns[j, 0], columns.shape[1], n_tail_values, max_tail_ratio
        )
        out[0, j], out[1, j] = moments.minimum, moments.extent
        out[2, j], out[3, j] = moments.mean, moments.variance
    return out.base


def compute_probabilities(const double[:, :] scores, double temperature, bint return_log, /):
    cdef Py_ssize_t i, n_classes = max(2, scores.shape[1])
    probabilities = empty((scores.shape[0], n_classes))
    cdef double* out = get_new_array_data(probabilities)
    for i in range(scores.shape[0]):
        read_class_scores(scores, i, out)
        apply_softmax(out, n_classes, temperature, return_log)
        out += n_classes
        if i % 1024 == 1023:
            PyErr_CheckSignals()
    return probabilities


def compute_log_loss_derivatives(
    const double[:, :] scores, const int32_t[::1] y_encoded, const double[::1] sample_weight,
    double temperature, /,
):
    cdef double[::1] class_scores = empty(max(2, scores.shape[1]))
    cdef double gradient = 0.0, information = 0.0
    cdef Py_ssize_t i
    for i in range(scores.shape[0]):
        read_class_scores(scores, i, &class_scores[0])
        add_log_loss_derivatives(
            &class_scores[0], class_scores.shape[0], y_encoded[i],
            1.0 if sample_weight is None else sample_weight[i], temperature, &gradient,
            &information,
        )
    return gradient, information


cdef inline void read_class_scores(const double[:, :] scores, Py_ssize_t i, double* out) noexcept:
    """Copy row `i`. A single model scores the second class against a first score of zero."""
    cdef Py_ssize_t m
    if scores.shape[1] == 1:
        out[0], out[1] = 0.0, scores[i, 0]
        return
    for m in range(scores.shape[1]):
        out[m] = scores[i, m]
