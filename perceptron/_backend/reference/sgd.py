"""scikit-learn's perceptron training, with a margin and the joint multiclass rule."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from perceptron._backend.reference.dataset import read_row
from perceptron._backend.reference.linalg import Row
from perceptron._backend.reference.shuffle import generate_permutation
from perceptron._backend.reference.weight_vector import RunningAverage, WeightVector
from perceptron._backend.types import AverageState, SolverParams, TrainingData
from perceptron._utils import errors
from perceptron._utils.arrays import CsrMatrix, Float64Array


@dataclass
class EpochStats:
    """The totals of one subproblem over one epoch."""

    n_mistakes: int = 0
    objective: float = 0.0  # the sum of the losses and penalty terms


class EstimatorTrainer:
    """Implements `perceptron._backend.protocol.EstimatorTrainer`."""

    def __init__(
        self,
        data: TrainingData,
        params: SolverParams,
        coef: Float64Array,
        intercept: Float64Array,
        average: AverageState | None,
        first_class: int,
        seed: int | None,
        checkpoint: Callable[[], None] | None,
    ) -> None:
        self.data = data
        self.params = params
        self.coef = coef
        self.intercept = intercept
        self.average = average
        self.first_class = first_class
        self.checkpoint = checkpoint
        self.models = [self._load_model(c) for c in range(len(coef))]
        self.n_subproblems = 1 if params.is_joint else len(coef)
        self.n_epochs = 0
        self.epoch_stats: list[EpochStats] = []

        n_samples = len(data.y_encoded)
        self.sample_order = list(range(n_samples))
        if seed is None:
            self.permutation = list(range(n_samples))
        else:
            self.permutation = generate_permutation(n_samples, seed)

    def run_epochs(
        self, max_epochs: int, stopped: Sequence[bool] | None = None
    ) -> list[list[int]]:
        """Run exactly one epoch, which the protocol allows for any `max_epochs`."""
        self.n_epochs += 1
        self.epoch_stats = [EpochStats() for _ in range(self.n_subproblems)]
        active_models = [
            c
            for c in range(len(self.models))
            if not (stopped and stopped[0 if self.params.is_joint else c])
        ]
        self._load_step_counts(active_models)
        validation_mask = self.data.validation_mask
        # As in scikit-learn, each epoch applies the same permutation to the last order.
        self.sample_order = [self.sample_order[i] for i in self.permutation]
        for sample_index in self.sample_order:
            if self.checkpoint is not None:
                self.checkpoint()
            if validation_mask is None or not validation_mask[sample_index]:
                self._train_sample(sample_index, active_models)
        self._store_models(active_models)
        return [[stats.n_mistakes] for stats in self.epoch_stats]

    def get_objective_bounds(self, subproblem_index: int) -> list[tuple[float, float]]:
        """Return the exact objective as both bounds."""
        objective = self.epoch_stats[subproblem_index].objective
        return [(objective, objective)]

    def finalize(self) -> None:
        if self.params.penalty:
            for model in self.models:
                model.finalize()
            self._store_models(range(len(self.models)))
        if self.average is not None:
            self._check_overflow(self.average)

    def _train_sample(self, sample_index: int, active_models: list[int]) -> None:
        """Run one step: compute every model's update, then apply the updates."""
        X, scaling = self.data.X, self.data.scaling
        if isinstance(X, CsrMatrix) and scaling is not None:
            row, scale = read_row(X, sample_index), scaling.scale.item
            direction = [(j, value * scale(j) * scale(j)) for j, value in row]
        else:
            row = direction = read_row(X, sample_index, scaling)
        if self.params.is_joint:
            updates = self._compute_joint_updates(row, sample_index)
        else:
            updates = self._compute_ovr_updates(row, sample_index, active_models)
        for c in active_models:
            model = self.models[c]
            model.apply_l2_penalty()
            if update := updates.get(c):
                model.apply_update(
                    direction, update, update * self.params.intercept_rate
                )
            model.apply_l1_penalty(row)
            model.advance_step()

    def _compute_ovr_updates(
        self, row: Row, sample_index: int, active_models: list[int]
    ) -> dict[int, float]:
        """Return the one-vs-rest updates by model index, and add to `epoch_stats`."""
        updates = {}
        for c in active_models:
            model = self.models[c]
            stats = self.epoch_stats[c]
            is_positive = self.data.y_encoded[sample_index] == self.first_class + c
            target = 1.0 if is_positive else -1.0
            margin = target * model.compute_score(row)
            if margin <= self.params.margin:
                sample_weight = self._compute_sample_weight(sample_index, is_positive)
                stats.objective += self.params.margin - margin
                stats.n_mistakes += sample_weight != 0
                updates[c] = target * self.params.eta * sample_weight
            stats.objective += model.compute_penalty()
        return updates

    def _compute_joint_updates(self, row: Row, sample_index: int) -> dict[int, float]:
        """Return the joint rule's updates by model index, and add to `epoch_stats`."""
        scores = [model.compute_score(row) for model in self.models]
        true_class = int(self.data.y_encoded[sample_index])
        other_classes = [c for c in range(len(scores)) if c != true_class]
        competing_class = other_classes[np.argmax([scores[c] for c in other_classes])]
        margin = scores[true_class] - scores[competing_class]
        if not margin <= self.params.margin:  # A NaN margin causes no update.
            return {}
        sample_weight = self._compute_sample_weight(sample_index, is_positive=True)
        stats = self.epoch_stats[0]
        # The loss is `params.margin - margin`, summed as one term for each class.
        stats.objective += 0.5 * self.params.margin - scores[true_class]
        stats.objective += 0.5 * self.params.margin + scores[competing_class]
        stats.n_mistakes += sample_weight != 0
        update = self.params.eta * sample_weight
        return {true_class: update, competing_class: -update}

    def _compute_sample_weight(self, sample_index: int, is_positive: bool) -> float:
        """Return the sample weight times the class weight.

        As in scikit-learn, the negative class of a multiclass problem has weight 1.
        """
        data = self.data
        weight = 1.0
        if data.sample_weight is not None:
            weight = data.sample_weight.item(sample_index)
        if data.class_weight is not None and (is_positive or self.params.is_binary):
            weight *= data.class_weight.item(data.y_encoded[sample_index])
        return weight

    def _load_model(self, c: int) -> WeightVector:
        """Copy model `c` from the caller's arrays."""
        average = None
        if self.average is not None:
            average = RunningAverage(
                weight_sums=self.average.weight_sums[c].tolist(),
                intercept_sum=self.average.intercept_sums.item(c),
                step_count=self.average.step_counts.item(c),
            )
        return WeightVector(
            self.coef[c].tolist(), self.intercept.item(c), self.params.penalty, average
        )

    def _load_step_counts(self, model_indices: Iterable[int]) -> None:
        """Read `step_counts` again: the caller advances it for epochs that it skips."""
        for c in model_indices:
            model_average = self.models[c].average
            if self.average is not None and model_average is not None:
                model_average.step_count = self.average.step_counts.item(c)

    def _store_models(self, model_indices: Iterable[int]) -> None:
        """Copy models to the caller's arrays. `coef` receives them without `wscale`."""
        for c in model_indices:
            model = self.models[c]
            self.coef[c] = model.weights
            self.intercept[c] = model.intercept
            if self.average is not None and model.average is not None:
                self.average.weight_sums[c] = model.average.weight_sums
                self.average.intercept_sums[c] = model.average.intercept_sum
                self.average.step_counts[c] = model.average.step_count
        self._check_overflow([self.coef, self.intercept])

    def _check_overflow(self, arrays: Iterable[Float64Array]) -> None:
        if not all(np.isfinite(array).all() for array in arrays):
            raise errors.make_coef_overflow_error(self.n_epochs, self.params.eta)
