"""Every decision about how one call trains, made before the first epoch."""

from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np

from perceptron._backend.protocol import Backend
from perceptron._backend.types import SolverParams, TrainingData
from perceptron._linear.model import (
    Model,
    Order,
    select_active_features,
    sparsify_if_mostly_zero,
)
from perceptron._linear.params import TrainingOptions, resolve_thread_count
from perceptron._linear.seeds import Seeds
from perceptron._utils.arrays import CsrMatrix, IndexArray, Matrix
from perceptron._utils.parallel import ensure_row_major, limit_thread_count

# "fit" runs until the stopping criterion is met. "partial_fit" runs one epoch. "block"
# runs one epoch on all features, as one part of an epoch over distributed data.
Mode = Literal["fit", "partial_fit", "block"]
# With fewer samples, copying the weights to another order costs more than it saves.
MIN_SAMPLES_FOR_REORDERING = 8
MAX_EXTENDED_SAMPLES = 200
# The fixed cost of one step, in multiplications.
STEP_OVERHEAD = 8


class TrainingPlan(NamedTuple):
    """The output of `make_plan`. Only `extend_training` can affect the result."""

    X: Matrix  # the samples as trainers read them, restricted to `active_columns`
    active_columns: IndexArray | None  # None means all columns.
    inactive_decay: float  # the L2 decay of the other columns over the call
    seeds: Seeds  # one for each subproblem, one for all, or none without shuffling
    class_groups: tuple[slice, ...]  # the rows of the model that share a trainer
    n_threads: int  # for training
    n_quantization_threads: int  # 0 if X is not quantized
    weights_order: Order | None  # None keeps the order of the model.
    needs_backup: bool  # for a stopping retry. An all-zero model needs none.
    extend_training: bool


def count_subproblems(solver_params: SolverParams, model: Model) -> int:
    """Return the number of independent optimization problems in `model`.

    Each has its own sample order, mistake count and stopping criterion.
    """
    return 1 if solver_params.is_joint else len(model.intercept)


def count_training_samples(data: TrainingData) -> int:
    """Return the number of steps in an epoch."""
    if data.validation_mask is None:
        return len(data.y_encoded)
    return len(data.y_encoded) - int(np.count_nonzero(data.validation_mask))


def should_extend_training(options: TrainingOptions, n_samples: int) -> bool:
    """Return whether a fit that misclassifies a training sample may continue."""
    return options.allow_extended_training and n_samples <= MAX_EXTENDED_SAMPLES


def make_plan(
    backend: Backend,
    data: TrainingData,
    model: Model,
    solver_params: SolverParams,
    options: TrainingOptions,
    seeds: Seeds,
    mode: Mode,
) -> TrainingPlan:
    """Return the plan for training `model` on `data`. No argument is modified."""
    n_samples, n_models = len(data.y_encoded), len(model.intercept)
    X, active_columns, inactive_decay = _select_columns(
        backend, data, model, solver_params, mode
    )
    if seeds:
        X = ensure_row_major(X)

    extend_training = needs_backup = False
    if mode == "fit":
        extend_training = should_extend_training(options, n_samples)
        may_retry = solver_params.objective == "bounded"
        needs_backup = may_retry and not model.is_zero(active_columns)

    work = (X.size + STEP_OVERHEAD * n_samples) * n_models
    n_jobs = resolve_thread_count(options.n_jobs, work)
    n_subproblems = count_subproblems(solver_params, model)
    n_threads = 1
    if n_jobs > 1:
        n_threads = min(n_subproblems, limit_thread_count(n_jobs, work))
    needs_separate_trainers = (
        len(seeds) > 1
        or extend_training
        or (mode == "fit" and options.early_stopping)
        # The models of one trainer share `wscale`, so they cannot stop separately.
        or (solver_params.penalty is not None and solver_params.objective is not None)
    )
    n_groups = n_subproblems if needs_separate_trainers else n_threads
    class_groups = _split_models(n_models, n_groups)

    quantize = backend.should_quantize(X, solver_params, n_groups, bool(seeds))
    n_quantization_threads = n_jobs if quantize else 0
    weights_order = _choose_weights_order(backend, X)
    return TrainingPlan(
        X,
        active_columns,
        inactive_decay,
        seeds,
        class_groups,
        n_threads,
        n_quantization_threads,
        weights_order,
        needs_backup,
        extend_training,
    )


def _select_columns(
    backend: Backend,
    data: TrainingData,
    model: Model,
    solver_params: SolverParams,
    mode: Mode,
) -> tuple[Matrix, IndexArray | None, float]:
    """Return the plan's `X`, `active_columns` and `inactive_decay`."""
    X, penalty, n_models = data.X, solver_params.penalty, len(model.intercept)
    # L1 shrinks the weight of every stored entry, so it needs the zeros of dense X.
    if mode == "partial_fit" and not (penalty and penalty.l1_step):
        X = sparsify_if_mostly_zero(X, n_models)
    if mode == "block" or type(X) is not CsrMatrix:
        return X, None, 1.0

    # A penalty also changes the columns that X does not use. They stay inactive if one
    # multiplication has that effect. Otherwise those with a nonzero weight are trained.
    inactive_decay, decaying_weights = 1.0, None
    if penalty and (penalty.l2_decay < 1 or model.average):
        decaying_weights = model.weights
        if mode == "partial_fit" and not model.average:
            decays = np.full(count_training_samples(data), penalty.l2_decay)
            final_wscale = np.cumprod(decays)[-1]
            if final_wscale >= penalty.min_wscale:
                inactive_decay, decaying_weights = final_wscale, None
    X, active_columns = select_active_features(backend, X, n_models, decaying_weights)
    return X, active_columns, 1.0 if active_columns is None else inactive_decay


def _split_models(n_models: int, n_groups: int) -> tuple[slice, ...]:
    if n_groups == 1:
        return (slice(0, n_models),)
    boundaries = [n_models * index // n_groups for index in range(n_groups + 1)]
    return tuple([slice(start, stop) for start, stop in pairwise(boundaries)])


def _choose_weights_order(backend: Backend, X: Matrix) -> Order | None:
    n_samples, n_features = X.shape
    if n_samples < MIN_SAMPLES_FOR_REORDERING:
        return None
    if type(X) is CsrMatrix or n_features < backend.MIN_F32_FEATURES:
        return "F"
    return "C"
