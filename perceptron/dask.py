"""Train the estimator on Dask arrays, by iterative parameter mixing.

In each epoch, every block is trained from the current weights on the worker that holds
it, and the results are averaged (McDonald, Hall and Mann, 2010). Only the weights are
transferred between workers.
"""

import sys
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import dataclass
from math import fsum
from typing import Any, NamedTuple, TypeVar

import numpy as np

try:
    import dask
    import dask.array as da
except ImportError as error:
    raise ImportError(
        "perceptron.dask needs Dask: run `pip install 'dask[array]'`, "
        "or install fast-perceptron with its `dask` extra"
    ) from error

from sklearn.utils import check_random_state

from perceptron._backend.protocol import Backend
from perceptron._backend.types import SolverParams, TrainingData
from perceptron._linear import solver, stopping
from perceptron._linear.fitted_state import FittedState
from perceptron._linear.model import Model
from perceptron._linear.params import (
    TrainingOptions,
    make_solver_params,
    validate_params,
)
from perceptron._linear.plan import count_subproblems, should_extend_training
from perceptron._linear.seeds import MAX_SEED
from perceptron._utils.arrays import Float64Array, IndexArray
from perceptron._validation import features, inputs, labels
from perceptron._validation.sparse import is_sparse
from perceptron.sklearn import Perceptron

__all__ = ["fit"]

# Larger weights are scattered to the workers instead of embedded in the task graph.
_MAX_GRAPH_BYTES = 2**19
_Result = TypeVar("_Result")
_Blocks = dict[int, tuple[Any, Any]]  # the delayed X and y of each block index


def fit(estimator: Perceptron, X: Any, y: Any) -> Perceptron:
    """Fit `estimator` on Dask arrays, with the active Dask scheduler.

    In each epoch, every block of rows is trained from the current weights, and the
    results are averaged. The model depends on the blocks and on `random_state`, but
    not on the scheduler or the number of workers. If there is only one nonempty
    block, it is computed and passed to `estimator.fit`.

    Parameters
    ----------
    estimator : perceptron.sklearn.Perceptron
        The estimator to fit in place. `early_stopping=True` and the penalties "l1"
        and "elasticnet" are not supported.
    X : dask.array.Array of shape (n_samples, n_features)
        The training samples, in dense or sparse blocks.
    y : {Dask array, Dask series, array-like} of shape (n_samples,)
        The labels. They are rechunked to match `X`.

    Returns
    -------
    estimator : perceptron.sklearn.Perceptron
        The same object, with the attributes that its `fit` sets.

    Raises
    ------
    TypeError
        If `estimator` has another class, or `X` is not a 2D Dask array.
    ValueError
        If a parameter is invalid or unsupported, or the input is invalid.

    Warns
    -----
    sklearn.exceptions.ConvergenceWarning
        If `tol` is not None and training reaches `max_iter` epochs.

    Examples
    --------
    >>> import dask.array as da
    >>> import numpy as np
    >>> import perceptron.dask
    >>> from perceptron.sklearn import Perceptron
    >>> X = np.array([[-2.0], [1.0], [-1.0], [2.0]])
    >>> blocks = da.from_array(X, chunks=(2, 1))
    >>> model = perceptron.dask.fit(Perceptron(), blocks, [0, 1, 0, 1])
    >>> model.predict(X).tolist()
    [0, 1, 0, 1]
    """
    if not isinstance(estimator, Perceptron):
        raise TypeError(
            "estimator must be a perceptron.sklearn.Perceptron, "
            f"not {type(estimator).__name__}."
        )
    params = validate_params(estimator)
    if params.early_stopping:
        raise ValueError("perceptron.dask.fit does not support early_stopping=True.")
    if params.penalty in ("l1", "elasticnet"):
        raise ValueError(
            f"perceptron.dask.fit does not support penalty={params.penalty!r}, "
            "because averaging the blocks' weights would destroy their sparsity."
        )
    X, y = _align_blocks(X, y)
    blocks, summaries = _find_nonempty_blocks(X, y)
    if not blocks:
        raise ValueError("X has 0 samples, but at least 1 is required.")
    if len(blocks) == 1:
        (block,) = blocks.values()
        return estimator.fit(*dask.compute(*block))

    block_classes = np.concatenate([summary.classes for summary in summaries])
    class_counts = np.concatenate([summary.class_counts for summary in summaries])
    classes, class_indices = labels.factorize_labels(block_classes)
    n_samples = int(class_counts.sum())
    is_sparse_input = all(summary.is_sparse for summary in summaries)

    state = FittedState(estimator.__dict__)
    initial = state.make_initial_state(
        params, classes, X.shape[1], is_sparse_input, input_attributes={}
    )
    solver_params = make_solver_params(
        params, len(classes), initial.intercept_rate, single_epoch=True
    )
    if params.tol is not None:
        solver_params = solver_params._replace(objective="exact")
    class_weight = labels.compute_class_weight(
        params.class_weight, classes, class_indices, class_counts.astype(np.float64)
    )
    context = _BlockContext(
        type(estimator), solver_params, params.training_options, classes, class_weight
    )
    result = _fit_model(context, blocks, initial.model, n_samples)
    state.commit_fit(initial, result, n_samples)
    stopping.warn_if_reached_max_iter(result)
    return estimator


def _fit_model(
    context: "_BlockContext", blocks: _Blocks, model: Model, n_samples: int
) -> stopping.FitResult:
    """Train `model` in place, with the epoch driver of a local fit."""
    options, all_rows = context.options, slice(None)
    n_subproblems = count_subproblems(context.solver_params, model)
    # Extended training may be discarded, so the trainer updates a copy.
    trainer = _MixingTrainer(context, blocks, model.copy())
    driver = stopping.EpochDriver(
        trainer, trainer.model, all_rows, n_samples, n_subproblems, options
    )
    with stopping.open_progress_bar(options, n_subproblems) as report_progress:
        driver.run_until_stopped(1, report_progress)
    model.set_group(all_rows, trainer.model)
    return stopping.conclude_training(
        options,
        model,
        driver.get_mistakes(),
        [driver] if should_extend_training(options, n_samples) else [],
        predicts_all=trainer.predicts_all_samples,
        confirm_convergence=trainer.predicts_all_samples,
    )


def _align_blocks(X: Any, y: Any) -> tuple[Any, Any]:
    """Return Dask arrays whose blocks are complete rows and their labels."""
    if not isinstance(X, da.Array):
        raise TypeError(f"X must be a Dask array, not {type(X).__name__}.")
    if X.ndim != 2:
        raise TypeError(f"X must be a 2D Dask array, got shape {X.shape}.")
    if not isinstance(y, da.Array):
        y = da.from_array(labels.as_targets(y), chunks=-1)
        X = _ensure_chunk_sizes(X)
    if y.ndim == 0 or y.shape[1:] not in ((), (1,)):
        raise ValueError(f"y must have one label for each sample, got shape {y.shape}.")
    if y.numblocks[0] != X.numblocks[0] and np.isnan(X.shape[0] + y.shape[0]):
        X, y = _ensure_chunk_sizes(X), _ensure_chunk_sizes(y)
    if not np.isnan(X.shape[0] + y.shape[0]):
        if X.shape[0] != y.shape[0]:
            raise ValueError(f"X has {X.shape[0]} samples, but y has {y.shape[0]}.")
        y = y.rechunk({0: X.chunks[0]})
    X = X.rechunk({1: -1})
    # A cluster keeps the blocks on its workers. Locally, they may not fit in memory.
    if _get_client(X):
        X, y = dask.persist(X, y)
    return X, y


def _ensure_chunk_sizes(array: Any) -> Any:
    return array.copy().compute_chunk_sizes() if np.isnan(array.shape[0]) else array


def _get_client(*collections: Any) -> Any:
    """Return the client that will run the tasks, or None for a local scheduler."""
    return getattr(dask.base.get_scheduler(collections=collections), "__self__", None)


class _BlockSummary(NamedTuple):
    classes: labels.LabelArray
    class_counts: IndexArray
    is_sparse: bool


def _summarize_block(X: Any, y: Any) -> _BlockSummary:
    classes, y_encoded = labels.factorize_labels(labels.as_targets(y, X.shape[0]))
    is_sparse_block = is_sparse(inputs.as_sequence(X, "X"))
    return _BlockSummary(classes, np.bincount(y_encoded), is_sparse_block)


def _find_nonempty_blocks(X: Any, y: Any) -> tuple[_Blocks, list[_BlockSummary]]:
    blocks = list(zip(X.to_delayed().ravel(), y.to_delayed().ravel(), strict=True))
    tasks = [dask.delayed(_summarize_block)(*block) for block in blocks]
    summaries = dask.compute(*tasks)
    indices = [index for index, summary in enumerate(summaries) if len(summary.classes)]
    nonempty_blocks = {index: blocks[index] for index in indices}
    return nonempty_blocks, [summaries[index] for index in indices]


@dataclass(frozen=True, eq=False)
class _BlockContext:
    """The arguments that are the same for every task of a fit."""

    estimator_class: type[Perceptron]  # Its backend is a module, which cannot pickle.
    solver_params: SolverParams
    options: TrainingOptions
    classes: labels.LabelArray
    class_weight: Float64Array | None

    @property
    def backend(self) -> Backend:
        return self.estimator_class._backend

    def make_training_data(self, X: Any, y: Any) -> TrainingData:
        matrix = features.validate_matrix(self.backend, X, sort_like_sklearn=True)
        y = labels.as_targets(y, matrix.shape[0])
        y_encoded = labels.encode_labels(y, self.classes)
        return TrainingData(matrix, y_encoded, None, self.class_weight)


def _train_block(
    context: _BlockContext,
    initial_model: Model,
    X: Any,
    y: Any,
    block_index: int,
    seed: int,
    is_stopped: list[bool],
) -> tuple[Model, list[solver.EpochStats]]:
    """Return the model after one epoch on a block, and each subproblem's totals."""
    # A task can run again after a worker is lost, so it must not modify its inputs.
    model = initial_model.copy()
    try:
        stats = solver.train_block(
            context.backend,
            context.make_training_data(X, y),
            model,
            context.solver_params,
            context.options,
            seed,
            is_stopped,
        )
    except ValueError as error:
        raise ValueError(f"In block {block_index}: {error}") from error
    return model, stats


def _predicts_all_in_block(
    context: _BlockContext, model: Model, X: Any, y: Any, *_: object
) -> bool:
    data = context.make_training_data(X, y)
    return solver.predicts_all_samples(context.backend, data, model)


class _MixingTrainer:
    """An `EstimatorTrainer` that runs one epoch of parameter mixing per call."""

    def __init__(self, context: _BlockContext, blocks: _Blocks, model: Model) -> None:
        self.context = context
        self.blocks = blocks
        self.model = model
        self.objectives: list[float] = []  # of each subproblem in the last epoch
        seed = check_random_state(context.options.random_state).randint(MAX_SEED)
        self.generator = np.random.RandomState(seed)

    def run_epochs(
        self, n_epochs: int, is_stopped: Sequence[bool] | None = None
    ) -> list[list[int]]:
        results = self._map_blocks(_train_block, self.model, is_stopped)
        block_models, stats_by_block = zip(*results, strict=True)
        _mix_models(self.model, block_models)
        self.objectives, mistakes = [], []
        for block_stats in zip(*stats_by_block, strict=True):
            self.objectives.append(fsum(stats.objective for stats in block_stats))
            mistakes.append([sum(stats.n_mistakes for stats in block_stats)])
        return mistakes

    def get_objective_bounds(self, index: int) -> list[tuple[float, float]]:
        return [(self.objectives[index], self.objectives[index])]

    def finalize(self) -> None:
        """Do nothing, since each task finalizes its own trainers."""

    def predicts_all_samples(self, model: Model) -> bool:
        return all(self._map_blocks(_predicts_all_in_block, model, None))

    def _map_blocks(
        self,
        task: Callable[..., _Result],
        model: Model,
        is_stopped: Sequence[bool] | None,
    ) -> tuple[_Result, ...]:
        """Run `task`, which has the signature of `_train_block`, on every block."""
        seeds = self.generator.randint(MAX_SEED, size=len(self.blocks)).tolist()

        def compute_blocks(shared_nodes: Sequence[Any]) -> tuple[_Result, ...]:
            tasks = [
                dask.delayed(task)(
                    *shared_nodes, *block, index, seed, _make_graph_node(is_stopped)
                )
                for (index, block), seed in zip(self.blocks.items(), seeds, strict=True)
            ]
            return dask.compute(*tasks)

        shared_values = [self.context, model]
        if model.weights.nbytes > _MAX_GRAPH_BYTES and (client := _get_client()):
            return _compute_with_scatter(client, compute_blocks, shared_values)
        return compute_blocks([_make_graph_node(value) for value in shared_values])


def _mix_models(model: Model, block_models: Sequence[Model]) -> None:
    """Add the blocks' mean change to the weights, and their total to the average."""
    # The arrays that a cluster returns are read-only.
    block_models = [block_model.copy() for block_model in block_models]
    for each_model in model, *block_models:
        _add_deferred_sums(each_model, 1.0)
    block_arrays = [block_model.get_arrays() for block_model in block_models]
    for array, *results in zip(model.get_arrays(), *block_arrays, strict=True):
        change = sum(result - array for result in results)
        if array is model.weights or array is model.intercept:
            change = change / len(results)
        array += change
    _add_deferred_sums(model, -1.0)


def _compute_with_scatter(
    client: Any, compute: Callable[[Sequence[Any]], _Result], values: list[Any]
) -> _Result:
    """Call `compute` on futures of `values`, or on graph nodes if those are lost.

    Scattering is faster than embedding `values` in the graph, but Dask cannot recompute
    scattered data: it cancels the dependent tasks when the last replica's worker exits.
    The scheduler keeps graph nodes, so the retry tolerates further worker failures.
    """
    try:
        futures = client.scatter(values, broadcast=True, hash=False)
    except Exception:
        # If a worker exits during the call, the type depends on the timing: OSError,
        # TimeoutError, or the scheduler's KeyError. Other errors recur in the retry.
        pass
    else:
        with suppress(CancelledError):
            return compute(futures)
    # The warning advises scattering, which has just failed.
    threshold = {"distributed.admin.large-graph-warning-threshold": sys.maxsize}
    with dask.config.set(threshold):
        return compute([_make_graph_node(value) for value in values])


def _add_deferred_sums(model: Model, sign: float) -> None:
    """Convert the lazy sums of an average to true sums (`sign=1`), or back (-1)."""
    if model.average:
        weight_sums, intercept_sums, step_counts = model.average
        weight_sums += sign * step_counts[:, None] * model.weights
        intercept_sums += sign * step_counts * model.intercept


def _make_graph_node(value: object) -> Any:
    """Wrap `value`, so that Dask does not search it for collections in every task."""
    return dask.delayed(value, traverse=False)
