# Making a tutorial trainer. If a threshold's two outputs are the only labels, only the side of a
# score matters, and the estimator's solvers apply. Everything else uses the delta rule.

from cpython.buffer cimport PyBUF_STRIDES, PyBuffer_Release, PyObject_GetBuffer
from libc.math cimport isfinite
from libc.stdint cimport int32_t, int64_t

from dataset.labels cimport encode_binary_labels
from sgd.update_rule cimport init_threshold_rule
from simd.arena cimport allocate_aligned
from tuning cimport MAX_STACK_FEATURES, MIN_QUANTIZE_BYTES

import numpy as np

from perceptron._utils.activators import Threshold
from perceptron._validation import inputs


cdef object INT64 = np.dtype(np.int64)


def make_tutorial_trainer(X, labels, weights, bias, activator, kind, double rate, max_epochs, /):
    cdef _TutorialTrainer trainer
    cdef int32_t* y_encoded
    cdef double sign, limit, true_output, false_output, update_size
    cdef bint is_inclusive
    if type(kind) is Threshold:
        trainer = _TutorialTrainer.__new__(_TutorialTrainer)
        trainer.rate = rate
        trainer.read_model(weights, bias)
        if not trainer.copy_small_matrix(X, trainer.matrix.n_features):
            X = validate_matrix(X, trainer.matrix.n_features)
            trainer.view_matrix(X)
        if get_builtin_length(labels) != trainer.X.n_samples:  # An iterator is read only once.
            labels = inputs.as_iterable(labels, "labels")
        y_encoded = <int32_t*>allocate_aligned(&trainer.arena, trainer.X.n_samples * 4)
        sign, limit, is_inclusive, true_output, false_output = <tuple>kind
        update_size = rate * (true_output - false_output)
        if (
            encode_labels(labels, trainer.X.n_samples, false_output, true_output, y_encoded)
            and isfinite(update_size)
        ):
            trainer.state.y_encoded = y_encoded
            init_threshold_rule(&trainer.state.rule, sign, limit, is_inclusive, update_size)
            quantized = None
            # The first test is redundant, but it is much faster on small input.
            if trainer.X.nnz * 8 >= MIN_QUANTIZE_BYTES and is_quantizable(X, max_epochs, False):
                quantized = quantize_matrix(X, 1)
            trainer.init_training(trainer.matrix, False, quantized, max_epochs)
            return trainer
    cdef _DeltaRuleTrainer delta_trainer = _DeltaRuleTrainer.__new__(_DeltaRuleTrainer)
    delta_trainer.rate = rate
    delta_trainer.read_arguments(X, labels, weights, bias, max_epochs)
    delta_trainer.set_activator(activator, kind)
    return delta_trainer


cdef bint encode_labels(
    labels, Py_ssize_t n_samples, double label_0, double label_1, int32_t* y_encoded
) except -1:
    """As `encode_binary_labels`, for any container. Common ones are read without an allocation."""
    cdef Py_buffer view
    cdef bint is_contiguous
    cdef double buffer[MAX_STACK_FEATURES]
    if n_samples <= MAX_STACK_FEATURES and read_vector(labels, buffer, n_samples):
        return encode_binary_labels(<const double*>buffer, n_samples, label_0, label_1, y_encoded)
    if type(labels) is ndarray and labels.dtype is INT64:
        PyObject_GetBuffer(labels, &view, PyBUF_STRIDES)
        is_contiguous = view.ndim == 1 and view.strides[0] == 8 and <size_t>view.buf % 8 == 0
        PyBuffer_Release(&view)  # `labels` keeps the memory alive.
        if is_contiguous and view.len == 8 * n_samples:
            return encode_binary_labels(
                <const int64_t*>view.buf, n_samples, label_0, label_1, y_encoded
            )
    cdef const double[::1] values = validate_labels(labels, n_samples)
    return encode_binary_labels(&values[0], n_samples, label_0, label_1, y_encoded)
