"""The entry points that execute a `TrainingPlan`. They depend on no estimator class."""

from collections.abc import Callable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from perceptron._backend.predict import predict_class_indices
from perceptron._backend.protocol import Backend, EstimatorTrainer
from perceptron._backend.types import SolverParams, TrainingData
from perceptron._linear.model import Model
from perceptron._linear.params import TrainingOptions
from perceptron._linear.plan import (
    TrainingPlan,
    count_subproblems,
    count_training_samples,
    make_plan,
)
from perceptron._linear.seeds import draw_seeds_and_split
from perceptron._linear.stopping import (
    AmbiguousStoppingError,
    EpochDriver,
    FitResult,
    ValidationScorer,
    conclude_training,
    open_progress_bar,
)
from perceptron._utils.arrays import CsrMatrix, Float64Array, Matrix
from perceptron._utils.atomic import Mutation
from perceptron._utils.parallel import iter_blocks
from perceptron._utils.progress import ProgressCallback, get_epochs_per_redraw

_Result = TypeVar("_Result")


@dataclass(slots=True, eq=False)
class PendingUpdate:
    """The outcome of an epoch that has not been written to the model yet."""

    result: FitResult
    active_model: Model  # a trained copy of the active columns
    mutations: list[Mutation]  # These write it to the model.


class EpochStats(NamedTuple):
    """The totals of one subproblem over one epoch."""

    n_mistakes: int
    objective: float


def fit_model(
    backend: Backend,
    data: TrainingData,
    model: Model,
    solver_params: SolverParams,
    options: TrainingOptions,
) -> FitResult:
    """Train `model` in place until it stops. After an exception, discard it."""
    n_subproblems = count_subproblems(solver_params, model)
    seeds, data = draw_seeds_and_split(options, data, n_subproblems)
    plan = make_plan(backend, data, model, solver_params, options, seeds, "fit")
    columns = plan.active_columns
    active_model = model if columns is None else model.gather_columns(columns)
    score_validation = None
    if options.early_stopping:
        score_validation = _make_validation_scorer(
            backend, data._replace(X=plan.X), active_model, solver_params, options
        )
    solver = _Solver(backend, data, active_model, solver_params, options, plan)
    result = solver.run_until_stopped(score_validation)
    if columns is not None:
        for mutation in model.scatter_columns(active_model, columns):
            mutation()
    return result


def compute_epoch_update(
    backend: Backend,
    data: TrainingData,
    model: Model,
    solver_params: SolverParams,
    options: TrainingOptions,
) -> PendingUpdate:
    """Train a copy of the active columns for one epoch. `model` is not modified."""
    n_subproblems = count_subproblems(solver_params, model)
    seeds, data = draw_seeds_and_split(options, data, n_subproblems)
    plan = make_plan(backend, data, model, solver_params, options, seeds, "partial_fit")
    active_model = model.gather_columns(plan.active_columns)
    solver = _Solver(backend, data, active_model, solver_params, options, plan)
    n_mistakes = sum(solver.map_groups(solver.run_epoch))
    converged = n_mistakes == 0 and solver.confirm_convergence(active_model)
    mutations = model.scatter_columns(active_model, plan.active_columns)
    if plan.inactive_decay != 1:
        decay = partial(np.multiply, model.weights, plan.inactive_decay, model.weights)
        mutations.insert(0, decay)
    return PendingUpdate(FitResult([n_mistakes], converged), active_model, mutations)


def train_block(
    backend: Backend,
    data: TrainingData,
    model: Model,
    solver_params: SolverParams,
    options: TrainingOptions,
    seed: int,
    is_stopped: list[bool],
) -> list[EpochStats]:
    """Train `model` in place for one epoch on one block of distributed data.

    `is_stopped` and the result have an entry for each subproblem.
    """
    # All subproblems use the same sample order, so that they can share a trainer.
    seeds = (seed,) if options.shuffle else ()
    plan = make_plan(backend, data, model, solver_params, options, seeds, "block")
    solver = _Solver(backend, data, model, solver_params, options, plan)
    stats_by_group = solver.map_groups(partial(solver.run_block_epoch, is_stopped))
    return [stats for group_stats in stats_by_group for stats in group_stats]


def predicts_all_samples(backend: Backend, data: TrainingData, model: Model) -> bool:
    """Return whether `model` predicts the class of every sample in `data`."""
    class_indices = predict_class_indices(
        backend, data.X, model.compute_coef(), model.compute_intercept()
    )
    return bool((class_indices == data.y_encoded).all())


class _Solver:
    """Trains `model`, which holds the plan's active columns, in place.

    The class groups are independent, so the result is the same for any thread count.
    """

    __slots__ = (
        "backend",
        "data",
        "is_cancelled",
        "model",
        "options",
        "plan",
        "solver_params",
    )

    def __init__(
        self,
        backend: Backend,
        data: TrainingData,
        model: Model,
        solver_params: SolverParams,
        options: TrainingOptions,
        plan: TrainingPlan,
    ) -> None:
        if plan.n_quantization_threads:
            quantized = backend.quantize_matrix(plan.X, plan.n_quantization_threads)
            data = data._replace(X=plan.X, quantized=quantized)
        elif plan.X is not data.X:
            data = data._replace(X=plan.X)
        self.backend = backend
        self.data = data
        self.model = model
        self.solver_params = solver_params
        self.options = options
        self.plan = plan
        self.is_cancelled = False

    def map_groups(self, task: Callable[[slice], _Result]) -> list[_Result]:
        """Return the result of `task` for each class group."""
        if self.plan.n_threads == 1:
            return list(map(task, self.plan.class_groups))
        with ThreadPoolExecutor(self.plan.n_threads) as pool:
            try:
                return list(pool.map(task, self.plan.class_groups))
            finally:
                self.is_cancelled = True

    def run_epoch(self, group: slice) -> int:
        """Train `group` for one epoch, and return its number of mistakes."""
        trainer, group_model = self._make_trainer(group, self.solver_params)
        mistakes = trainer.run_epochs(1)
        trainer.finalize()
        self.model.set_group(group, group_model)
        return sum(map(sum, mistakes))

    def run_block_epoch(self, is_stopped: list[bool], group: slice) -> list[EpochStats]:
        """Train the subproblems of `group` that have not stopped for one epoch."""
        if all(is_stopped[group]):
            return [EpochStats(0, 0.0)] * len(is_stopped[group])
        trainer, group_model = self._make_trainer(group, self.solver_params)
        mistakes = trainer.run_epochs(1, is_stopped[group])
        trainer.finalize()
        self.model.set_group(group, group_model)
        stats = []
        for index, (n_mistakes,) in enumerate(mistakes):
            ((objective, _),) = trainer.get_objective_bounds(index)
            stats.append(EpochStats(n_mistakes, objective))
        return stats

    def run_until_stopped(self, score_validation: ValidationScorer | None) -> FitResult:
        """Train every group until it stops, and then attempt extended training."""
        drivers_to_extend: list[EpochDriver] = []
        n_subproblems = count_subproblems(self.solver_params, self.model)
        with open_progress_bar(self.options, n_subproblems) as report_progress:

            def fit_group(group: slice) -> list[list[int]]:
                driver = self._drive_with_retry(
                    group, report_progress, score_validation
                )
                # Other drivers are released, since each holds a permutation.
                if self.plan.extend_training:
                    drivers_to_extend.append(driver)
                return driver.get_mistakes()

            mistakes_by_group = self.map_groups(fit_group)
        return conclude_training(
            self.options,
            self.model,
            [counts for mistakes in mistakes_by_group for counts in mistakes],
            drivers_to_extend,
            partial(predicts_all_samples, self.backend, self.data),
            self.confirm_convergence,
        )

    def confirm_convergence(self, model: Model) -> bool:
        """Return whether `model` predicts all samples, after a zero-mistake epoch."""
        # That epoch is a proof if it tested the final weights on every sample.
        is_proven = (
            model.average is None
            and self.solver_params.penalty is None
            and not self.options.early_stopping
            and self.data.sample_weight is None
            and self.data.class_weight is None
        )
        return is_proven or predicts_all_samples(self.backend, self.data, model)

    def _drive_with_retry(
        self,
        group: slice,
        report_progress: ProgressCallback | None,
        score_validation: ValidationScorer | None,
    ) -> EpochDriver:
        """Train `group`. If its stop is ambiguous, restart with the exact objective."""
        backup = self.model.get_group(group).copy() if self.plan.needs_backup else None
        params = self.solver_params
        try:
            return self._drive_group(group, params, report_progress, score_validation)
        except AmbiguousStoppingError:
            pass  # Leaving the handler releases the traceback and its trainer.
        self._restore_group(group, backup)
        params = params._replace(objective="exact")
        return self._drive_group(group, params, report_progress, score_validation)

    def _restore_group(self, group: slice, backup: Model | None) -> None:
        """Reset `group` to `backup`, or to zeros if that is None."""
        if backup is not None:
            self.model.set_group(group, backup)
            return
        for array in self.model.get_group(group).get_arrays():
            array.fill(0)

    def _drive_group(
        self,
        group: slice,
        solver_params: SolverParams,
        report_progress: ProgressCallback | None,
        score_validation: ValidationScorer | None,
    ) -> EpochDriver:
        trainer, group_model = self._make_trainer(group, solver_params)
        driver = EpochDriver(
            trainer,
            group_model,
            group,
            count_training_samples(self.data),
            count_subproblems(solver_params, group_model),
            self.options,
        )
        max_batch_epochs = solver_params.max_epochs
        if report_progress:
            max_batch_epochs = get_epochs_per_redraw(self.data.X.size)
        driver.run_until_stopped(max_batch_epochs, report_progress, score_validation)
        self.model.set_group(group, group_model)
        return driver

    def _make_trainer(
        self, group: slice, solver_params: SolverParams
    ) -> tuple[EstimatorTrainer, Model]:
        """Return a trainer for `group`, and the view or copy that it updates."""
        plan, group_model = self.plan, self.model.get_group(group)
        order, flags = plan.weights_order, group_model.weights.flags
        has_order = flags.forc if order is None else flags[order]
        # Extended training may be discarded, so it must not write to `self.model`.
        if plan.extend_training or not has_order:
            group_model = group_model.copy(order)
        seed = plan.seeds[group.start % len(plan.seeds)] if plan.seeds else None
        first_class = group.start + solver_params.is_binary
        trainer = self.backend.make_estimator_trainer(
            self.data,
            solver_params,
            group_model.weights,
            group_model.intercept,
            group_model.average,
            first_class,
            seed,
            self._raise_if_cancelled,
        )
        return trainer, group_model

    def _raise_if_cancelled(self) -> None:
        if self.is_cancelled:
            raise CancelledError


def _make_validation_scorer(
    backend: Backend,
    data: TrainingData,
    model: Model,
    solver_params: SolverParams,
    options: TrainingOptions,
) -> ValidationScorer:
    """Return a function that computes a class group's validation accuracy."""
    mask = data.validation_mask
    if mask is None:
        raise ValueError(
            f"validation_fraction={options.validation_fraction} leaves no training "
            "sample. Reduce validation_fraction or set early_stopping=False."
        )
    # This raises for NaN in the validation samples, which no trainer reads.
    predicts_all_samples(backend, data, model)
    X_validation, y_validation = _select_rows(data.X, mask), data.y_encoded[mask]
    sample_weight = None if data.sample_weight is None else data.sample_weight[mask]

    def score_validation(group_model: Model, group: slice) -> float:
        # scikit-learn omits `wscale` from these scores.
        with np.errstate(all="ignore"):
            scores = X_validation @ group_model.weights.T + group_model.intercept
        if solver_params.is_joint:
            is_correct = scores.argmax(axis=1) == y_validation
        else:
            is_positive = y_validation == group.start + solver_params.is_binary
            is_correct = (scores[:, 0] > 0) == is_positive
        return float(np.average(is_correct, weights=sample_weight))

    return score_validation


def _select_rows(X: Matrix, mask: NDArray[np.bool_]) -> Float64Array | csr_array:
    if isinstance(X, CsrMatrix):
        values = X.data.astype(np.float64, copy=False)
        return csr_array((values, X.indices, X.indptr), X.shape)[mask]
    # Converting in blocks avoids a temporary copy of all rows in the dtype of X.
    indices = np.flatnonzero(mask)
    rows = np.empty((len(indices), X.shape[1]))
    for block in iter_blocks(*rows.shape):
        rows[block] = X[indices[block]]
    return rows
