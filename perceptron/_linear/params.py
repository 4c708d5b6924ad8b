"""The estimator's parameters, validated and frozen for one call."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property, lru_cache
from operator import attrgetter
from typing import Any, Literal, NamedTuple

import numpy as np
from joblib.parallel import get_active_backend

from perceptron._backend.types import Penalty, SolverParams
from perceptron._utils.parallel import MIN_THREAD_WORK
from perceptron._validation.labels import check_class_count
from perceptron._validation.parameters import CONSTRAINTS, validate_parameter

SPARSE_INTERCEPT_RATE = 0.01  # as in scikit-learn


class TrainingOptions(NamedTuple):
    """The sample order, the stopping criterion and the resources of a training call.

    Together with `SolverParams`, which holds the update rule, this is all that the
    solver knows of an estimator's parameters.
    """

    max_iter: int
    tol: float | None
    n_iter_no_change: int
    shuffle: bool
    random_state: int | np.random.RandomState | None
    early_stopping: bool
    validation_fraction: float
    n_jobs: int | None
    verbose: int
    # Whether the epochs after a zero-mistake epoch are counted without being run.
    skip_repeated_epochs: bool
    # Whether a small data set may be trained past the stopping criterion.
    allow_extended_training: bool


@dataclass(frozen=True, kw_only=True, eq=False)
class ValidatedParams:
    """The parameters of `Perceptron`, with numbers as plain int and float."""

    penalty: Literal["l1", "l2", "elasticnet"] | None
    alpha: float
    l1_ratio: float
    fit_intercept: bool
    max_iter: int
    tol: float | None
    shuffle: bool
    verbose: int
    eta0: float
    n_jobs: int | None
    random_state: int | np.random.RandomState | None
    early_stopping: bool
    validation_fraction: float
    n_iter_no_change: int
    class_weight: Mapping[Any, float] | Literal["balanced"] | None
    warm_start: bool
    average: bool
    multi_class: Literal["ovr", "joint"]
    margin: float
    intercept_rate: float | Literal["auto"]

    @cached_property
    def training_options(self) -> TrainingOptions:
        has_penalty = self.penalty is not None
        return TrainingOptions(
            max_iter=self.max_iter,
            tol=self.tol,
            n_iter_no_change=self.n_iter_no_change,
            shuffle=self.shuffle,
            random_state=self.random_state,
            early_stopping=self.early_stopping,
            validation_fraction=self.validation_fraction,
            n_jobs=self.n_jobs,
            verbose=self.verbose,
            skip_repeated_epochs=not has_penalty,
            allow_extended_training=self.monitors_objective and not has_penalty,
        )

    @property
    def monitors_objective(self) -> bool:
        """Whether the stopping criterion of `fit` reads the training objective."""
        return self.tol is not None and not self.early_stopping

    def resolve_intercept_rate(
        self, is_sparse: bool, migrated_rate: float | None
    ) -> float:
        """Resolve "auto". A model migrated from format 1 or 2 keeps its rate."""
        if self.intercept_rate != "auto":
            return self.intercept_rate
        if migrated_rate is not None:
            return migrated_rate
        return SPARSE_INTERCEPT_RATE if is_sparse else 1.0

    def check_partial_fit(self) -> None:
        """Raise ValueError for a parameter that requires the whole data set."""
        if self.early_stopping:
            raise ValueError("early_stopping should be False with partial_fit")
        check_streamable_class_weight(self.class_weight)


def check_streamable_class_weight(class_weight: object) -> None:
    if class_weight == "balanced":
        raise ValueError(
            "class_weight 'balanced' is not supported for partial_fit. Pass the "
            "result of sklearn.utils.compute_class_weight on a sample, as a dict."
        )


@lru_cache(maxsize=32, typed=True)
def make_solver_params(
    params: ValidatedParams, n_classes: int, intercept_rate: float, single_epoch: bool
) -> SolverParams:
    """Return the update rule of `fit`, or with `single_epoch` of `partial_fit`."""
    check_class_count(n_classes)
    needs_objective = params.monitors_objective and not single_epoch
    return SolverParams(
        eta=params.eta0,
        intercept_rate=intercept_rate if params.fit_intercept else 0.0,
        margin=params.margin,
        is_binary=n_classes == 2,
        is_joint=n_classes > 2 and params.multi_class == "joint",
        penalty=_make_penalty(params, needs_objective),
        max_epochs=1 if single_epoch else params.max_iter,
        objective="bounded" if needs_objective else None,
    )


def _make_penalty(params: ValidatedParams, needs_objective: bool) -> Penalty | None:
    if params.penalty is None:
        return None
    eta, alpha = params.eta0, params.alpha
    # With alpha=0, a norm that overflows still makes scikit-learn's objective NaN.
    if alpha == 0 and (params.average or not needs_objective):
        return None
    l1_ratio = {"l1": 1.0, "l2": 0.0}.get(params.penalty, params.l1_ratio)
    return Penalty(
        alpha=alpha,
        l1_ratio=l1_ratio,
        l2_decay=max(0.0, 1.0 - (1.0 - l1_ratio) * eta * alpha),
        l1_step=l1_ratio * eta * alpha,
    )


def resolve_thread_count(n_jobs: int | None, work: int) -> int:
    """Resolve `n_jobs` as scikit-learn's `Parallel(require="sharedmem")` does.

    `work` is the number of multiplications in the call.
    """
    if work <= MIN_THREAD_WORK:
        return 1
    # prefer=None overrides a configured prefer="processes", which joblib would reject.
    backend, default_n_jobs = get_active_backend(
        prefer=None, require="sharedmem", verbose=0
    )
    return int(backend.effective_n_jobs(default_n_jobs if n_jobs is None else n_jobs))


_PARAM_NAMES = [field.name for field in fields(ValidatedParams)]
_CLASS_WEIGHT_INDEX = _PARAM_NAMES.index("class_weight")
_get_param_values = attrgetter(*_PARAM_NAMES)


class _IdentityKey:
    """A cache key that compares an unhashable `value` by identity."""

    __slots__ = ("value",)

    def __init__(self, value: object) -> None:
        self.value = value

    def __hash__(self) -> int:
        return id(self.value)

    def __eq__(self, other: object) -> bool:
        return type(other) is _IdentityKey and other.value is self.value


def _validate_values(*keys: Any) -> ValidatedParams:
    values = [key.value if type(key) is _IdentityKey else key for key in keys]
    validated = {
        name: validate_parameter("Perceptron", name, value, CONSTRAINTS[name])
        for name, value in zip(_PARAM_NAMES, values, strict=True)
    }
    return ValidatedParams(**validated)


# Validation takes longer than training on one sample.
_validate_values_cached = lru_cache(maxsize=32, typed=True)(_validate_values)


def validate_params(estimator: object) -> ValidatedParams:
    """Return the parameters of `estimator`, or raise InvalidParameterError."""
    keys: Sequence[Any] = _get_param_values(estimator)
    if isinstance(class_weight := keys[_CLASS_WEIGHT_INDEX], dict):
        # The cached result references the dict, so it reflects later edits.
        keys = list(keys)
        keys[_CLASS_WEIGHT_INDEX] = _IdentityKey(class_weight)
    try:
        return _validate_values_cached(*keys)
    except TypeError:  # A value is unhashable or invalid.
        pass
    return _validate_values(*keys)
