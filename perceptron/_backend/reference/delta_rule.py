"""The delta rule of the tutorial classes: `weights += eta * (label - output) * x`."""

from dataclasses import replace
from math import isfinite
from typing import Any

from perceptron._backend.reference.dataset import read_row
from perceptron._backend.reference.linalg import add_scaled_row, compute_sequential_dot
from perceptron._utils import errors
from perceptron._utils.activators import Activator, ActivatorKind, Threshold
from perceptron._utils.arrays import CsrMatrix, Matrix
from perceptron._validation.inputs import as_labels, as_matrix, as_output, as_weights
from perceptron._validation.scalars import as_finite


def compute_update(
    sample: Any, weights: Any, intercept: Any, label: Any, output: Any, eta: Any
) -> None:
    """Return None: the reference implementation has no fast path."""


class TutorialTrainer:
    """Implements `perceptron._backend.protocol.TutorialTrainer`."""

    def __init__(
        self,
        X: Any,
        y: Any,
        weights: Any,
        intercept: Any,
        activator: Activator,
        activator_kind: ActivatorKind,
        eta: float,
        max_epochs: int,
    ) -> None:
        self.weights: list[float] = as_weights(weights).tolist()
        self.intercept = as_finite(intercept, "bias")
        X = as_matrix(X, len(self.weights))
        # The activator may modify the values of the caller's X during training. The
        # copy and the view isolate its indices and its shape.
        if isinstance(X, CsrMatrix):
            self.X: Matrix = replace(X, indices=X.indices.copy())
        else:
            self.X = X.view()
        self.y: list[float] = as_labels(y, X.shape[0]).tolist()
        self.activator = activator
        self.calls_activator = activator_kind is None
        self.is_threshold = isinstance(activator_kind, Threshold)
        self.eta = eta
        self.epoch_work = X.size + len(self.y)
        self.mistake_counts: list[int] = []
        self.mean_squared_errors: list[float] = []
        self.converged = False

    @property
    def n_epochs(self) -> int:
        return len(self.mistake_counts)

    def run_epochs(self, n_epochs: int) -> None:
        for _ in range(n_epochs):
            if self.converged:
                return
            self.weights, self.intercept, n_mistakes, squared_error = self._train_epoch(
                self.weights.copy(), self.intercept
            )
            self.mistake_counts.append(n_mistakes)
            self.mean_squared_errors.append(squared_error / max(len(self.y), 1))
            # With a pure activator, every epoch after a zero-mistake one is identical.
            self.converged = n_mistakes == 0 and not self.calls_activator

    def get_result(self) -> tuple[list[float], float, list[int], list[float]]:
        losses = [] if self.is_threshold else self.mean_squared_errors
        return self.weights.copy(), self.intercept, self.mistake_counts, losses

    def _train_epoch(
        self, weights: list[float], intercept: float
    ) -> tuple[list[float], float, int, float]:
        """Return the weights, intercept, mistake count and sum of squared errors."""
        n_mistakes = 0
        squared_error = 0.0
        for sample_index, label in enumerate(self.y):
            row = read_row(self.X, sample_index)
            score = compute_sequential_dot(row, weights) + intercept
            output = as_output(self.activator(score), sample_index)
            update = self.eta * (label - output)
            if not isfinite(update):
                raise errors.make_nonfinite_update_error(
                    sample_index, score, label, output, self.eta
                )
            if output != label:
                n_mistakes += 1
                squared_error += (label - output) * (label - output)
                add_scaled_row(row, weights, update)
                intercept += update
        if not all(map(isfinite, [*weights, intercept])):
            raise errors.make_weights_overflow_error(
                f"epoch {self.n_epochs + 1}", self.eta
            )
        return weights, intercept, n_mistakes, squared_error
