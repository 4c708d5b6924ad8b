# The base class of all trainers. It splits an epoch into chunks, between which it checks for
# signals, and turns non-finite values into exceptions.

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from cpython.time cimport monotonic
from libc.stdint cimport uint8_t

from dataset.cast cimport is_all_finite
from dataset.dataset cimport QuantizedRows, RowScale
from dispatch cimport (
    DispatchState, choose_chunk_size, estimate_step_work, train_positions, update_dispatch,
)
from linalg.error_bounds cimport error_bound_factor
from linalg.weight_matrix cimport WeightMatrix, count_weights
from sgd.state cimport SgdState, begin_epoch, end_epoch, init_state
from tuning cimport CHUNK_WORK


cdef list SOLVER_NAMES = [
    "binary_batched",
    "binary_csr",
    "binary_dense_f32",
    "binary_dense_f64",
    "binary_screened",
    "multiclass_generic",
    "multiclass_low_dim",
    "multiclass_tiled",
]
cdef list FALLBACK_NAMES = [
    "exact score", "scale reset", "abandoned quantization", "abandoned float32"
]
cdef double SIGNAL_CHECK_INTERVAL = 0.05  # in seconds


def set_error_bound_factor(double factor, /):
    """Widen every error bound by `factor`, for tests."""
    (&error_bound_factor)[0] = factor


cdef set decode_solver_names(unsigned mask):
    return {name for bit, name in enumerate(SOLVER_NAMES) if mask >> bit & 1}


@cython.no_gc
cdef class _Trainer(_Workspace):
    cdef SgdState state
    cdef DispatchState dispatch
    cdef readonly Py_ssize_t n_epochs  # that have finished
    cdef Py_ssize_t step_work, chunk_size
    cdef Py_ssize_t unchecked_work  # the multiplications since the clock was last read
    cdef double next_check_time
    cdef object callback  # if not None, it is called with each check for signals, and may raise

    @property
    def used_solvers(self):
        """The names of the solvers that have run, for tests."""
        return decode_solver_names(self.dispatch.used_solvers)

    @property
    def solvers_by_fallback(self):
        """For each fallback, the names of the solvers that have needed it, for tests."""
        return {
            name: decode_solver_names(self.dispatch.solvers_by_fallback[index])
            for index, name in enumerate(FALLBACK_NAMES)
        }

    @cython.final
    cdef int init_training(
        self, WeightMatrix matrix, bint has_order, quantized, max_epochs
    ) except -1:
        """Complete the state. `X` and the penalty must have been set."""
        cdef const uint8_t[:, ::1] quantized_data
        init_state(&self.state, self.X, matrix, has_order, &self.arena)
        if quantized is not None:
            self.keep_alive(quantized)
            quantized_data = quantized.data
            self.state.X.quantized = QuantizedRows(
                <const char*>&quantized_data[0, 0], RowScale(quantized.max_abs, quantized.scale)
            )
        self.dispatch.max_remaining_epochs = clip_to_ssize_t(max_epochs)
        self.step_work = estimate_step_work(&self.state)
        self.chunk_size = choose_chunk_size(&self.state, self.step_work)
        return 0

    cdef int train_chunk(self, Py_ssize_t start, Py_ssize_t stop) except -1 nogil:
        return train_positions(&self.state, &self.dispatch, start, stop, &self.arena)

    cdef make_overflow_error(self, Py_ssize_t epoch):
        raise NotImplementedError

    @cython.final
    cdef int run_epoch(self, Py_ssize_t n_steps) except -1 nogil:
        """Run one epoch, and leave its statistics in `state.stats`."""
        cdef WeightMatrix* matrix = &self.state.w.matrix
        cdef Py_ssize_t start = 0, stop
        if self.n_epochs:
            update_dispatch(&self.state, &self.dispatch, &self.arena)
        begin_epoch(&self.state)
        while start < n_steps:
            stop = min(n_steps, start + self.chunk_size)
            self.train_chunk(start, stop)
            check_finite_rows(&self.state.X)
            self.check_signals((stop - start) * self.step_work)
            start = stop
        end_epoch(&self.state, n_steps)
        self.check_overflow(matrix.weights, matrix.intercept, self.n_epochs + 1)
        self.check_signals(count_weights(matrix) + 64)
        self.n_epochs += 1
        return 0

    @cython.final
    cdef inline int check_overflow(
        self, const double* weights, const double* intercept, Py_ssize_t epoch
    ) except -1 nogil:
        """Check two arrays that have the shapes of the model's."""
        cdef WeightMatrix* matrix = &self.state.w.matrix
        if not (
            is_all_finite(weights, count_weights(matrix))
            and is_all_finite(intercept, matrix.n_models)
        ):
            with gil:
                raise self.make_overflow_error(epoch)
        return 0

    @cython.final
    cdef inline int check_signals(self, Py_ssize_t work) except -1 nogil:
        """Account for `work`. Checks are rate-limited, because acquiring the GIL may block."""
        self.unchecked_work += work
        if self.unchecked_work >= CHUNK_WORK:
            self.unchecked_work = 0
            if monotonic() > self.next_check_time:
                with gil:
                    PyErr_CheckSignals()
                    if self.callback is not None:
                        self.callback()
                self.next_check_time = monotonic() + SIGNAL_CHECK_INTERVAL
        return 0
