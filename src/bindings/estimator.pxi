# The estimator's trainer, for one model or for several that share a sample order.

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memcpy

from dataset.dataset cimport is_sparse, set_scaling
from dataset.scaling cimport ScalingView
from dataset.shuffle cimport (
    SampleOrder, allocate_order, apply_permutation, init_permutation, shuffle_permutation,
)
from linalg.weight_matrix cimport WeightMatrix, count_weights
from sgd.column_steps cimport init_column_steps
from sgd.epoch_stats cimport (
    APPROX_OBJECTIVE, EXACT_OBJECTIVE, NO_OBJECTIVE, EpochStats, compute_objective_error,
)
from sgd.penalty cimport Penalty, begin_penalty, end_penalty
from sgd.state cimport SgdState, count_subproblems
from sgd.update_rule cimport get_eta, init_margin_rule
from sgd.weight_vector cimport AverageState, is_averaged
from simd.arena cimport allocate_aligned, allocate_zeros
from tuning cimport CHUNK_WORK, MAX_EPOCH_RECORDS

import numpy as np

from perceptron._utils import errors


@cython.final
@cython.no_gc
cdef class _EstimatorTrainer(_Trainer):
    cdef SampleOrder order  # used only with shuffling or a validation mask
    cdef double* output_weights  # the caller's array. The state may hold a padded copy.
    cdef uint8_t* is_stopped
    cdef Py_ssize_t n_train_samples, n_subproblems
    cdef EpochStats* records  # of the last `run_epochs`, with shape (capacity, n_subproblems)
    cdef Py_ssize_t n_records, capacity

    def run_epochs(self, max_epochs, is_stopped=None, /):
        cdef Py_ssize_t k, epoch, n_epochs = min(clip_to_ssize_t(max_epochs), self.capacity)
        for k in range(self.n_subproblems):
            self.is_stopped[k] = is_stopped is not None and is_stopped[k]
        self.n_records = 0
        with nogil:
            while self.n_records < n_epochs and self.record_epoch():
                pass
        self.write_weights()
        return [
            [self.get_record(epoch, k).n_mistakes for epoch in range(self.n_records)]
            for k in range(self.n_subproblems)
        ]

    def get_objective_bounds(self, Py_ssize_t subproblem, /):
        cdef Py_ssize_t epoch
        cdef EpochStats stats
        cdef double error = 0.0, n_steps = <double>self.n_epochs * self.n_train_samples
        cdef list bounds = []
        if not 0 <= subproblem < self.n_subproblems:
            raise IndexError(f"subproblem must be below {self.n_subproblems}, got {subproblem}.")
        for epoch in range(self.n_records):
            stats = self.get_record(epoch, subproblem)[0]
            if self.state.is_objective_approximate:
                error = compute_objective_error(stats, self.X.n_features, n_steps)
            if error == INFINITY:
                bounds.append((-INFINITY, INFINITY))
            else:
                bounds.append((stats.objective - error, stats.objective + error))
        return bounds

    def finalize(self):
        cdef AverageState* average = &self.state.w.average
        if self.state.penalty.is_active:
            end_penalty(&self.state.w)
            self.write_weights()
        if is_averaged(&self.state.w):
            self.check_overflow(average.weight_sums, average.intercept_sums, self.n_epochs)

    cdef make_overflow_error(self, Py_ssize_t epoch):
        return errors.make_coef_overflow_error(epoch, get_eta(&self.state.rule))

    cdef inline EpochStats* get_record(
        self, Py_ssize_t epoch, Py_ssize_t subproblem
    ) noexcept nogil:
        return self.records + epoch * self.n_subproblems + subproblem

    cdef void write_weights(self) noexcept:
        cdef WeightMatrix* matrix = &self.state.w.matrix
        if matrix.weights != self.output_weights:
            memcpy(self.output_weights, matrix.weights, count_weights(matrix) * sizeof(double))

    cdef bint record_epoch(self) except -1 nogil:
        """Run an epoch, append its statistics, and return whether it had a mistake."""
        cdef Py_ssize_t k, start = 0, stop, n_mistakes = 0
        while self.state.order != NULL and start < self.X.n_samples:
            stop = self.begin_order_chunk(start)
            apply_permutation(&self.order, start, stop)
            start, self.n_train_samples = stop, self.order.n_train_samples
        self.run_epoch(self.n_train_samples)
        for k in range(self.n_subproblems):
            self.get_record(self.n_records, k)[0] = self.state.stats[k]
            n_mistakes += self.state.stats[k].n_mistakes
        self.n_records += 1
        return n_mistakes > 0

    cdef Py_ssize_t begin_order_chunk(self, Py_ssize_t start) except -1 nogil:
        """Check for signals, and return the end of the next chunk of the sample order."""
        cdef Py_ssize_t n_positions = min(CHUNK_WORK // 16, self.X.n_samples - start)
        self.check_signals(16 * n_positions)
        return start + n_positions

    cdef int init_order(self, seed, const uint8_t[::1] validation_mask) except -1:
        cdef Py_ssize_t start = 0, stop, n_samples = self.X.n_samples
        cdef const uint8_t* mask = NULL
        cdef bint shuffle = seed is not None
        if validation_mask is not None:
            mask = &validation_mask[0]
        allocate_order(&self.order, n_samples, mask != NULL, &self.arena)
        self.order.random_state = seed or 1  # Zero is a fixed point of the generator.
        with nogil:
            while start < n_samples:
                stop = self.begin_order_chunk(start)
                init_permutation(&self.order, self.state.y_encoded, mask, start, stop)
                start = stop
            start = 0
            while shuffle and start < n_samples:
                stop = self.begin_order_chunk(start)
                shuffle_permutation(&self.order, n_samples, start, stop)
                start = stop
        self.state.order, self.state.y_encoded = self.order.train_indices, self.order.y_encoded
        return 0

    cdef int init_penalty(self) except -1:
        cdef Penalty* penalty = &self.state.penalty
        if penalty.l1_step:
            # NumPy's zeros take no memory until they are written to.
            self.keep_alive(applied_l1 := np.zeros(count_weights(&self.state.w.matrix)))
            penalty.applied_l1 = get_data_pointer(applied_l1, applied_l1)
        begin_penalty(penalty, &self.state.w)
        return 0

    cdef int init_records(self, max_epochs) except -1:
        self.n_train_samples, self.n_subproblems = self.X.n_samples, count_subproblems(&self.state)
        self.capacity = min(
            clip_to_ssize_t(max_epochs), 1 + MAX_EPOCH_RECORDS // self.n_subproblems
        )
        self.records = <EpochStats*>allocate_aligned(
            &self.arena, self.capacity * self.n_subproblems * sizeof(EpochStats)
        )
        self.is_stopped = <uint8_t*>allocate_zeros(&self.arena, self.state.w.matrix.n_models)
        self.state.is_stopped = self.is_stopped
        return 0


def make_estimator_trainer(
    data, params, weights, intercept, average, first_class, seed, callback, /
):
    cdef _EstimatorTrainer trainer = _EstimatorTrainer.__new__(_EstimatorTrainer)
    cdef SgdState* state = &trainer.state
    cdef const int32_t[::1] y_encoded = data.y_encoded
    trainer.view_matrix(data.X)
    cdef ScalingView scaling = trainer.view_scaling(data.scaling)
    if not is_sparse(&trainer.X):
        set_scaling(&trainer.X, scaling)
    elif scaling.scale != NULL:
        init_column_steps(&state.column_steps, scaling.scale, &trainer.X, &trainer.arena)
    trainer.keep_alive((data, weights, intercept, average))  # Their fields are immutable.
    trainer.callback = callback
    read_solver_params(state, params)
    state.y_encoded, state.rule.first_class = &y_encoded[0], first_class
    state.rule.class_weight = get_optional_pointer(data.class_weight)
    state.rule.sample_weight = get_optional_pointer(data.sample_weight)
    cdef WeightMatrix matrix = view_weight_matrix(weights, intercept, trainer.X.n_features)
    trainer.output_weights = matrix.weights
    if average is not None:
        state.w.average = AverageState(
            weight_sums=get_data_pointer(average.weight_sums, weights),
            intercept_sums=get_data_pointer(average.intercept_sums, intercept),
            step_counts=get_data_pointer(average.step_counts, intercept),
        )
    cdef bint has_order = seed is not None or data.validation_mask is not None
    max_epochs = params.max_epochs
    trainer.init_training(matrix, has_order, data.quantized, max_epochs)
    trainer.init_records(max_epochs)
    if has_order:
        trainer.init_order(seed, data.validation_mask)
    if state.penalty.is_active:
        trainer.init_penalty()
    return trainer


cdef int read_solver_params(SgdState* state, params) except -1:
    cdef Penalty* penalty = &state.penalty
    init_margin_rule(&state.rule, params.eta, params.margin)
    state.rule.intercept_rate = params.intercept_rate
    state.rule.is_binary, state.rule.is_joint = params.is_binary, params.is_joint
    if (objective := params.objective) is None:
        state.objective_mode = NO_OBJECTIVE
    else:
        state.objective_mode = EXACT_OBJECTIVE if objective == "exact" else APPROX_OBJECTIVE
    if (values := params.penalty) is not None:
        penalty.is_active = True
        penalty.is_in_objective = objective is not None and not state.rule.is_joint
        penalty.alpha, penalty.l1_ratio = values.alpha, values.l1_ratio
        penalty.l2_decay, penalty.l1_step = values.l2_decay, values.l1_step
        penalty.min_wscale = values.min_wscale
    return 0


cdef const double* get_optional_pointer(const double[::1] array) except? NULL:
    if array is None:
        return NULL
    return &array[0]


cdef double* get_data_pointer(array, prototype) except NULL:
    """Return the data of a contiguous array with the shape and memory order of `prototype`."""
    flags, prototype_flags = array.flags, prototype.flags
    if array.shape != prototype.shape or not (
        flags.c_contiguous and prototype_flags.c_contiguous
        or flags.f_contiguous and prototype_flags.f_contiguous
    ):
        raise ValueError(
            f"The average's arrays must match the model's, but one has shape {array.shape} and "
            f"strides {array.strides} instead of {prototype.shape} and {prototype.strides}."
        )
    cdef double[::1] flat_view = array.ravel("K")
    return &flat_view[0]
