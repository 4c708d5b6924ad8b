"""The epoch driver: scikit-learn's stopping criterion, and extended training.

Local and distributed fits differ only in the `EstimatorTrainer` that it drives.
"""

import warnings
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from itertools import zip_longest
from math import inf
from typing import NamedTuple

from sklearn.exceptions import ConvergenceWarning

from perceptron._backend.protocol import EstimatorTrainer
from perceptron._linear.model import Model
from perceptron._linear.params import TrainingOptions
from perceptron._utils.progress import ProgressCallback, open_cumulative_bar

MAX_EXTENDED_MISTAKES = 5_000  # for each subproblem

# Takes a class group's model and its rows in the whole model. Returns the accuracy.
ValidationScorer = Callable[[Model, slice], float]
# Returns whether a model predicts the class of every sample.
ModelCheck = Callable[[Model], bool]


class FitResult(NamedTuple):
    mistakes: list[int]  # in each epoch, summed over the subproblems
    converged: bool
    reached_max_iter: bool = False  # before the stopping criterion was met


class AmbiguousStoppingError(Exception):
    """The bounds on an objective are too wide to evaluate the stopping criterion."""


@dataclass(slots=True, eq=False)
class StoppingCriterion:
    """The history of one subproblem, which stops when its objective stops improving."""

    options: TrainingOptions
    mistakes: list[int] = field(default_factory=list)  # in each epoch
    no_improvement_count: int = 0
    best_lower: float = inf  # the bounds on the lowest objective so far
    best_upper: float = inf

    def count_remaining_epochs(self) -> int:
        """Return the number of further epochs if none improves the objective."""
        options = self.options
        n_epochs = options.max_iter - len(self.mistakes)
        if options.tol is None:
            return n_epochs
        return min(n_epochs, options.n_iter_no_change - self.no_improvement_count)

    def update_objective(self, lower: float, upper: float, tol: float) -> None:
        """Record an epoch whose objective is in the interval [`lower`, `upper`]."""
        is_no_improvement = lower > self.best_upper - tol
        if is_no_improvement != (upper > self.best_lower - tol):
            raise AmbiguousStoppingError
        if is_no_improvement:
            self.no_improvement_count += 1
        else:
            self.no_improvement_count = 0
        if lower < self.best_lower:
            self.best_lower = lower
        if upper < self.best_upper:
            self.best_upper = upper


class EpochDriver:
    """Runs the epochs of one trainer, with a stopping criterion for each subproblem.

    `trainer` updates `model`, which corresponds to the rows `group` of the whole
    model. `n_samples` is the number of steps in an epoch.
    """

    __slots__ = "criteria", "group", "model", "n_samples", "options", "trainer"

    def __init__(
        self,
        trainer: EstimatorTrainer,
        model: Model,
        group: slice,
        n_samples: int,
        n_subproblems: int,
        options: TrainingOptions,
    ) -> None:
        self.trainer = trainer
        self.model = model
        self.group = group
        self.n_samples = n_samples
        self.options = options
        self.criteria = [StoppingCriterion(options) for _ in range(n_subproblems)]

    def get_mistakes(self) -> list[list[int]]:
        """Return a copy of each subproblem's mistake counts by epoch."""
        return [criterion.mistakes.copy() for criterion in self.criteria]

    def run_until_stopped(
        self,
        max_batch_epochs: int,
        report_progress: ProgressCallback | None,
        score_validation: ValidationScorer | None = None,
    ) -> None:
        """Run epochs until every subproblem has stopped, and finalize the trainer.

        `report_progress` is called at least every `max_batch_epochs` epochs. If
        `score_validation` is given, its accuracy replaces the training objective.
        After an AmbiguousStoppingError the reported epochs are subtracted again, and
        the state of `model` is unspecified.
        """
        if score_validation:
            max_batch_epochs = 1
        n_reported_epochs = 0
        while True:
            remaining = [each.count_remaining_epochs() for each in self.criteria]
            if not any(remaining):
                break
            n_epochs = min(max_batch_epochs, *filter(None, remaining))
            is_stopped = [count == 0 for count in remaining]
            mistakes = self.trainer.run_epochs(n_epochs, is_stopped)
            try:
                for index, count in enumerate(remaining):
                    if count:
                        self._record_epochs(index, mistakes[index], score_validation)
            except AmbiguousStoppingError:
                if report_progress:
                    report_progress(-n_reported_epochs, _sum_last_epoch(mistakes))
                raise
            if report_progress:
                n_new_epochs = is_stopped.count(False) * len(mistakes[0])
                n_reported_epochs += n_new_epochs
                report_progress(n_new_epochs, _sum_last_epoch(mistakes))
        self.trainer.finalize()

    def _record_epochs(
        self, index: int, mistakes: list[int], score_validation: ValidationScorer | None
    ) -> None:
        """Update the criterion of subproblem `index` with the epochs just run."""
        criterion, tol = self.criteria[index], self.options.tol
        criterion.mistakes += mistakes
        # Without a penalty, every epoch after a zero-mistake epoch is identical to it.
        is_repeating = mistakes[-1] == 0 and self.options.skip_repeated_epochs
        if tol is not None and score_validation:
            lower = upper = -score_validation(self.model, self.group)
            criterion.update_objective(lower, upper, tol)
        elif tol is not None:
            n_samples = self.n_samples
            for lower, upper in self.trainer.get_objective_bounds(index):
                criterion.update_objective(lower / n_samples, upper / n_samples, tol)
            is_repeating &= upper == 0  # A sample of weight 0 may still have a loss.
        while is_repeating and (n_epochs := criterion.count_remaining_epochs()):
            self.add_zero_mistake_epochs(index, n_epochs)
            if tol is not None:
                for _ in range(n_epochs):
                    criterion.update_objective(lower, upper, tol)

    def add_zero_mistake_epochs(self, index: int, n_epochs: int) -> None:
        """Count `n_epochs` for subproblem `index` without running them."""
        self.criteria[index].mistakes += [0] * n_epochs
        if self.model.average:
            rows = index if len(self.criteria) > 1 else slice(None)
            self.model.average.step_counts[rows] += n_epochs * self.n_samples

    def run_until_zero_mistakes(self) -> bool:
        """Continue until each subproblem has a zero-mistake epoch.

        Return False if `max_iter` or `MAX_EXTENDED_MISTAKES` is reached first.
        """
        criteria, max_iter = self.criteria, self.options.max_iter
        mistake_budgets = [MAX_EXTENDED_MISTAKES] * len(criteria)
        while any(last_mistakes := [each.mistakes[-1] for each in criteria]):
            n_epochs = max_iter
            for index, n_mistakes in enumerate(last_mistakes):
                if n_mistakes:
                    n_epochs = min(
                        n_epochs,
                        max_iter - len(criteria[index].mistakes),
                        mistake_budgets[index] // n_mistakes + 1,
                    )
            if n_epochs == 0:
                return False
            is_stopped = [n_mistakes == 0 for n_mistakes in last_mistakes]
            new_mistakes = self.trainer.run_epochs(n_epochs, is_stopped)
            for index, mistakes in enumerate(new_mistakes):
                if not is_stopped[index]:
                    criteria[index].mistakes += mistakes
                mistake_budgets[index] -= sum(mistakes)
            if min(mistake_budgets) < 0:
                return False
        return True


def _sum_last_epoch(mistakes: list[list[int]]) -> int:
    return sum([counts[-1] for counts in mistakes])


def open_progress_bar(
    options: TrainingOptions, n_subproblems: int
) -> AbstractContextManager[ProgressCallback | None]:
    """Return a context that gives `report_progress`, or None unless `verbose`."""
    if not options.verbose:
        return nullcontext()
    return open_cumulative_bar(options.max_iter * n_subproblems, True)


def conclude_training(
    options: TrainingOptions,
    model: Model,
    mistakes: list[list[int]],
    drivers_to_extend: Sequence[EpochDriver],
    predicts_all: ModelCheck,
    confirm_convergence: ModelCheck,
) -> FitResult:
    """Attempt extended training of `drivers_to_extend`, and summarize the fit.

    `mistakes` has each subproblem's counts by epoch. `model` changes only if extended
    training succeeds. `confirm_convergence` is called if every subproblem ends with a
    zero-mistake epoch.
    """
    n_epochs = max(map(len, mistakes))
    reached_max_iter = options.tol is not None and n_epochs == options.max_iter
    if (
        drivers_to_extend
        and not predicts_all(model)
        and _extend_training(options, model, drivers_to_extend, predicts_all)
    ):
        mistakes = [
            counts for driver in drivers_to_extend for counts in driver.get_mistakes()
        ]
    total_mistakes = mistakes[0]
    if len(mistakes) > 1:
        total_mistakes = list(map(sum, zip_longest(*mistakes, fillvalue=0)))
    converged = _sum_last_epoch(mistakes) == 0 and confirm_convergence(model)
    return FitResult(total_mistakes, converged, reached_max_iter)


def _extend_training(
    options: TrainingOptions,
    model: Model,
    drivers: Sequence[EpochDriver],
    predicts_all: ModelCheck,
) -> bool:
    """Continue training, and write the result to `model` if it predicts all samples."""
    if not all(driver.run_until_zero_mistakes() for driver in drivers):
        return False
    candidate = model.copy()
    criteria = [criterion for driver in drivers for criterion in driver.criteria]
    while True:
        for driver in drivers:
            candidate.set_group(driver.group, driver.model)
        if predicts_all(candidate):
            model.set_group(slice(None), candidate)
            return True
        # Zero-mistake epochs move the average towards the last weights, which predict
        # all samples. Each iteration doubles the number of epochs.
        n_completed = max(len(criterion.mistakes) for criterion in criteria)
        n_epochs = min(n_completed, options.max_iter - n_completed)
        if model.average is None or n_epochs == 0:
            return False
        for driver in drivers:
            for index in range(len(driver.criteria)):
                driver.add_zero_mistake_epochs(index, n_epochs)


def warn_if_reached_max_iter(result: FitResult) -> None:
    """Issue scikit-learn's warning, attributed to the caller of the calling `fit`."""
    if result.reached_max_iter:
        warnings.warn(
            "Maximum number of iteration reached before convergence. "
            "Consider increasing max_iter to improve the fit.",
            ConvergenceWarning,
            stacklevel=3,
        )
