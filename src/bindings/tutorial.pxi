# The trainer of the tutorial classes. It trains a copy of the model, and saves it after each epoch.

cimport cython
from cpython.object cimport PyObject
from libc.string cimport memcpy

from dataset.cast cimport is_all_finite
from linalg.weight_matrix cimport WeightMatrix
from sgd.epoch_stats cimport EpochStats
from simd.arena cimport allocate_aligned
from tuning cimport MAX_WORK_WITH_GIL

from perceptron._utils import errors
from perceptron._validation import inputs, scalars


@cython.no_gc
cdef class _TutorialTrainer(_Trainer):
    cdef WeightMatrix matrix
    cdef double rate
    cdef double* saved_model  # the weights and then the bias, after the last finished epoch
    cdef EpochStats* records  # one for each finished epoch
    cdef Py_ssize_t capacity  # of `records`
    cdef readonly bint calls_activator, converged

    @property
    def epoch_work(self):
        return self.X.nnz + self.X.n_samples

    def run_epochs(self, max_epochs, /):
        cdef Py_ssize_t n_epochs = clip_to_ssize_t(max_epochs)
        # Releasing the GIL takes longer than a few steps.
        if self.calls_activator or <double>n_epochs * (self.X.nnz + 16) < MAX_WORK_WITH_GIL:
            self.record_epochs(n_epochs)
        else:
            with nogil:
                self.record_epochs(n_epochs)

    def get_result(self):
        cdef Py_ssize_t k, n_features = self.matrix.n_features
        cdef list weights = [None] * n_features, mistakes = [None] * self.n_epochs
        for k in range(n_features):
            weights[k] = self.saved_model[k]
        for k in range(self.n_epochs):
            mistakes[k] = self.records[k].n_mistakes
        return weights, self.saved_model[n_features], mistakes, self.get_squared_errors()

    cdef list get_squared_errors(self):
        return []

    cdef make_overflow_error(self, Py_ssize_t epoch):
        return errors.make_weights_overflow_error(f"epoch {epoch}", self.rate)

    @cython.final
    cdef int record_epochs(self, Py_ssize_t n_epochs) except -1 nogil:
        cdef const double* weights = self.state.w.matrix.weights
        while n_epochs and not self.converged:
            if self.n_epochs == self.capacity:
                self.grow_records()
            self.run_epoch(self.X.n_samples)
            memcpy(self.saved_model, weights, self.matrix.n_features * sizeof(double))
            self.saved_model[self.matrix.n_features] = self.matrix.intercept[0]
            self.records[self.n_epochs - 1] = self.state.stats[0]
            self.converged = self.state.stats.n_mistakes == 0 and not self.calls_activator
            n_epochs -= 1
        return 0

    @cython.final
    cdef int grow_records(self) except -1 nogil:
        cdef Py_ssize_t capacity = max(8, 4 * self.capacity)
        cdef void* records = allocate_aligned(&self.arena, capacity * sizeof(EpochStats))
        if self.n_epochs:
            memcpy(records, self.records, self.n_epochs * sizeof(EpochStats))
        self.records, self.capacity = <EpochStats*>records, capacity
        return 0

    @cython.final
    cdef int read_model(self, weights, bias) except -1:
        cdef Py_ssize_t n_features = get_builtin_length(weights)
        cdef Py_ssize_t n_bytes = (n_features + 1) * sizeof(double)
        cdef double* model = <double*>allocate_aligned(&self.arena, n_bytes)
        if (
            n_features >= 0
            and read_vector(weights, model, n_features)
            and read_number(<PyObject*>bias, model + n_features)
            and is_all_finite(model, n_features + 1)
        ):
            self.matrix = WeightMatrix(model, model + n_features, 1, n_features, n_features, 1)
            self.saved_model = <double*>allocate_aligned(&self.arena, n_bytes)
            memcpy(self.saved_model, model, n_bytes)
            return 0
        return self.read_model(inputs.as_weights(weights), scalars.as_finite(bias, "bias"))


cdef validate_labels(labels, Py_ssize_t n_samples):
    """Return the labels as a float64 array."""
    if type(labels) is list and len(labels) == n_samples:
        if (array := copy_list_to_array(labels)) is not None:
            return array
    return inputs.as_labels(labels, n_samples)
