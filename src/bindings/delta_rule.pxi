# The tutorial trainer for activators that need the exact score. It passes the data to
# solvers/delta_rule.pxd as contiguous memoryviews.

cimport cython
from cpython.object cimport PyObject
from libc.string cimport memcpy

from dataset.dataset cimport F64, Dataset, Row, RowBlock, is_sparse, read_block, read_row
from filter.interval cimport make_half_line
from solvers.delta_rule cimport (
    FINISHED, NONFINITE_ROW, ActivatorCallback, DeltaRule, gather_row_weights, scatter_row_weights,
    train_delta_rule,
)

import numpy as np

from perceptron._utils import errors
from perceptron._utils.activators import Threshold, identity
from perceptron._utils.arrays import CsrMatrix
from perceptron._validation import inputs


cdef double call_activator(void* activator, double score, Py_ssize_t sample_index) except? -1:
    cdef double value
    output = (<object>activator)(score)
    if sample_index % 16 == 0:
        # Python handles signals and switches threads only while it runs bytecode, which a
        # compiled activator would never do.
        identity(None)
    if read_number(<PyObject*>output, &value):
        return value
    return inputs.as_output(output, sample_index)


@cython.final
@cython.no_gc
cdef class _DeltaRuleTrainer(_TutorialTrainer):
    cdef DeltaRule rule
    cdef const double[::1] labels
    cdef double[::1] weights
    cdef const double[:, ::1] input_vecs  # all rows, if they can be read in place
    cdef double[:, ::1] buffer  # otherwise a block of rows, or the values of one CSR row
    cdef double[::1] row_weights  # the weights of that CSR row's columns

    cdef int read_arguments(self, X, labels, weights, bias, max_epochs) except -1:
        self.read_model(weights, bias)
        X = validate_matrix(X, self.matrix.n_features)
        if type(X) is CsrMatrix:  # An activator could set the caller's indices out of range.
            X = CsrMatrix(X.data, X.indices.copy(), X.indptr, X.shape)
        self.view_matrix(X)
        self.labels = validate_labels(labels, self.X.n_samples)
        self.init_training(self.matrix, False, None, max_epochs)
        self.weights = np.empty(self.matrix.n_features)
        self.state.w.matrix.weights = <double*>memcpy(
            &self.weights[0], self.matrix.weights, self.matrix.n_features * sizeof(double)
        )
        self.rule.rate, self.rule.bias = self.rate, self.matrix.intercept
        self.rule.stats = self.state.stats
        self.input_vecs = None
        if is_sparse(&self.X):
            self.buffer = np.empty((1, self.X.max_row_nnz))
            self.row_weights = np.empty(self.X.max_row_nnz)
        elif self.X.layout == F64 and X.flags.c_contiguous:
            self.input_vecs = X
        else:
            self.buffer = np.empty((self.state.X.block_capacity, self.X.n_features))
        return 0

    cdef int set_activator(self, activator, kind) except -1:
        if kind is None:
            self.keep_alive(activator)
            self.calls_activator, self.rule.activator.context = True, <void*>activator
            # The cast to a nogil function is safe, because such a trainer never releases the GIL.
            self.rule.activator.callback = <ActivatorCallback><void*>call_activator
        elif type(kind) is Threshold:
            self.rule.activator.true_scores = make_half_line(
                kind.sign, kind.limit, kind.is_inclusive, False
            )
            self.rule.activator.outputs[:] = [kind.false_output, kind.true_output]
        return 0

    cdef list get_squared_errors(self):
        cdef Py_ssize_t k, n_samples = max(self.X.n_samples, 1)
        if self.rule.activator.true_scores.sign:
            return []
        return [self.records[k].objective / n_samples for k in range(self.n_epochs)]

    cdef int train_chunk(self, Py_ssize_t start, Py_ssize_t stop) except -1 nogil:
        cdef Dataset* X = &self.state.X
        cdef Py_ssize_t i, row_bytes = X.n_features * sizeof(double)
        cdef RowBlock block
        cdef Row row
        if self.input_vecs is not None:
            return self.train_rows(self.input_vecs[start:stop], self.weights, start)
        if is_sparse(X):
            for i in range(start, stop):
                row = read_row(X, i)
                gather_row_weights(row, &self.weights[0], &self.buffer[0, 0], &self.row_weights[0])
                self.train_rows(self.buffer[:1], self.row_weights[:row.nnz], i)
                scatter_row_weights(row, &self.row_weights[0], &self.weights[0])
            return 0
        while start < stop:
            block = read_block(X, NULL, start, min(stop, start + X.block_capacity), False)
            for i in range(block.n_rows):
                memcpy(&self.buffer[i, 0], block.data + i * block.row_stride, row_bytes)
            self.train_rows(self.buffer[:block.n_rows], self.weights, start)
            start += block.n_rows
        return 0

    cdef int train_rows(
        self, const double[:, ::1] input_vecs, double[::1] weights, Py_ssize_t first_index
    ) except -1 nogil:
        cdef DeltaRule* rule = &self.rule
        cdef int status = train_delta_rule(
            rule, input_vecs, self.labels[first_index:], weights, first_index
        )
        if status != FINISHED:
            with gil:
                raise self.make_step_error(status)
        return 0

    cdef make_step_error(self, int status):
        cdef Py_ssize_t index = self.rule.failed_index
        if status == NONFINITE_ROW:
            return errors.make_nonfinite_row_error(index)
        return errors.make_nonfinite_update_error(
            index, self.rule.failed_score, self.labels[index], self.rule.failed_output, self.rate
        )
