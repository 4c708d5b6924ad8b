"""One linear model during training, with its penalties and its running average."""

from dataclasses import dataclass
from math import copysign, sqrt

from perceptron._backend.reference.linalg import (
    Row,
    add_scaled_row,
    compute_sequential_dot,
)
from perceptron._backend.types import Penalty


@dataclass
class RunningAverage:
    """The sums of one model's parameters over its training steps, updated lazily.

    The sum of a weight over `step_count` steps is `weight_sums[j] + step_count *
    weights[j]`. An update `delta` after `k` steps subtracts `k * delta` from
    `weight_sums[j]`, so a step without an update costs nothing. The intercept is
    treated likewise.
    """

    weight_sums: list[float]
    intercept_sum: float
    step_count: float


class WeightVector:
    """A model whose coefficients are `wscale * weights`, as in scikit-learn's class.

    Parameters
    ----------
    weights : list of float of length n_features
        The initial coefficients.
    intercept : float
        The initial intercept, which is neither scaled nor penalized.
    penalty : Penalty or None
        The regularization. If None, `wscale` remains 1.
    average : RunningAverage or None
        The averaging state, updated in place. None disables averaging.

    Attributes
    ----------
    wscale : float
        The product of the L2 decay factors since the last `reset_wscale`.
    wscale_sum : float
        The sum of `wscale` over the steps since then. With a penalty, it replaces
        `step_count` in the formula for the sum of a weight, until `finalize`.
    sq_norm, l1_norm : float
        The norms in the penalty term. As in scikit-learn, an update recomputes them
        over the features of that sample only, and the L1 penalty does not change them.
    total_l1 : float
        The cumulative L1 penalty that each weight could have received.
    applied_l1 : list of float of length n_features
        The signed L1 penalty that each weight has received.
    """

    def __init__(
        self,
        weights: list[float],
        intercept: float,
        penalty: Penalty | None,
        average: RunningAverage | None,
    ) -> None:
        self.weights = weights
        self.intercept = intercept
        self.penalty = penalty
        self.average = average
        self.wscale = 1.0
        self.wscale_sum = 0.0
        self.total_l1 = 0.0
        self.applied_l1 = [0.0] * len(weights)
        self.sq_norm = 0.0
        self.l1_norm = 0.0
        for weight in weights:
            self.sq_norm += weight * weight
            self.l1_norm += abs(weight)
        if penalty and average:
            # `wscale_sum` starts at zero, so the sums must include all earlier steps.
            self._add_weights_to_sums(average.step_count)

    def compute_score(self, row: Row) -> float:
        """Return the decision score of one sample."""
        return compute_sequential_dot(row, self.weights) * self.wscale + self.intercept

    def compute_penalty(self) -> float:
        """Return the elastic net term of the objective, or 0 without a penalty."""
        if not self.penalty:
            return 0.0
        l1_ratio = self.penalty.l1_ratio
        l2_norm = sqrt(self.sq_norm)  # scikit-learn also squares the rounded root.
        l2_term = (1 - l1_ratio) * 0.5 * (l2_norm * l2_norm)
        return self.penalty.alpha * (l2_term + l1_ratio * self.l1_norm)

    def apply_l2_penalty(self) -> None:
        """Multiply the coefficients by the L2 decay factor. Call this once per step."""
        if not self.penalty:
            return
        decay = self.penalty.l2_decay
        self.sq_norm *= decay * decay
        self.l1_norm *= decay
        self.wscale *= decay
        if self.wscale < self.penalty.min_wscale:
            self.reset_wscale()
        self.wscale_sum += self.wscale

    def apply_update(self, row: Row, update: float, intercept_update: float) -> None:
        """Add `update * row` to the coefficients, and update the intercept."""
        factor = update / self.wscale
        self.intercept += intercept_update
        if average := self.average:
            average.intercept_sum -= average.step_count * intercept_update
            if self.penalty:
                elapsed_steps = self.wscale_sum - self.wscale
            else:
                elapsed_steps = average.step_count
            add_scaled_row(row, average.weight_sums, -elapsed_steps * factor)

        self.sq_norm = 0.0
        self.l1_norm = 0.0
        for j, value in row:
            self.weights[j] += factor * value
            self.sq_norm += self.weights[j] * self.weights[j]
            self.l1_norm += abs(self.weights[j])
        self.sq_norm *= self.wscale * self.wscale
        self.l1_norm *= self.wscale

    def apply_l1_penalty(self, row: Row) -> None:
        """Shrink the coefficients of the features in `row`. Call this once per step.

        This is the cumulative L1 penalty of Tsuruoka, Tsujii and Ananiadou.
        """
        if not (self.penalty and self.penalty.l1_step):
            return
        self.total_l1 += self.penalty.l1_step
        for j, _ in row:
            weight = self.weights[j]
            if self.wscale * weight == 0:
                continue
            remaining_l1 = self.total_l1 + copysign(1.0, weight) * self.applied_l1[j]
            magnitude = max(0.0, abs(weight) - remaining_l1 / self.wscale)
            self.weights[j] = copysign(magnitude, weight) + 0.0  # -0.0 becomes 0.0.
            delta = self.weights[j] - weight
            self.applied_l1[j] += self.wscale * delta
            if self.average:
                self.average.weight_sums[j] -= (self.wscale_sum - self.wscale) * delta

    def advance_step(self) -> None:
        """Include the current parameters in the average. Call this to end each step."""
        if self.average:
            self.average.step_count += 1

    def reset_wscale(self) -> None:
        """Multiply `weights` by `wscale`, and set `wscale` to 1."""
        self._add_weights_to_sums(self.wscale_sum)
        self.weights = [weight * self.wscale for weight in self.weights]
        self.wscale = 1.0
        self.wscale_sum = 0.0

    def finalize(self) -> None:
        """Make `weights` the coefficients, and restore `RunningAverage`'s formula."""
        if not self.penalty:
            return
        self.reset_wscale()
        if self.average:
            self._add_weights_to_sums(-self.average.step_count)

    def _add_weights_to_sums(self, factor: float) -> None:
        if self.average:
            row = list(enumerate(self.weights))
            add_scaled_row(row, self.average.weight_sums, factor)
