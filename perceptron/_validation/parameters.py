"""The constraints on the estimators' parameters."""

from collections.abc import Callable
from math import inf
from numbers import Integral, Real
from typing import Any

import numpy as np

try:
    from sklearn.utils._param_validation import InvalidParameterError
except ImportError:  # The module is private, so a later scikit-learn may move it.

    class InvalidParameterError(ValueError, TypeError):  # type: ignore[no-redef]
        """A substitute with the base classes of scikit-learn's exception."""


# A set of valid values: its description for error messages, and its predicate.
Constraint = tuple[str, Callable[[Any], bool]]


def make_type_constraint(
    value_type: type | tuple[type, ...], description: str
) -> Constraint:
    return description, lambda value: isinstance(value, value_type)


def make_string_constraint(option: str) -> Constraint:
    return repr(option), lambda value: isinstance(value, str) and value == option


def make_number_constraint(
    value_type: type[Any], description: str, predicate: Callable[[Any], bool]
) -> Constraint:
    return description, lambda value: isinstance(value, value_type) and predicate(value)


_NONE = make_type_constraint(type(None), "None")
_BOOLEAN = make_type_constraint((bool, np.bool_), "a bool")
_POSITIVE_INT = make_number_constraint(Integral, "an int >= 1", lambda n: n >= 1)
_NON_NEGATIVE_FLOAT = make_number_constraint(
    Real, "a finite float >= 0", lambda x: 0 <= x < inf
)
CONSTRAINTS: dict[str, list[Constraint]] = {
    "penalty": [
        make_string_constraint("l1"),
        make_string_constraint("l2"),
        make_string_constraint("elasticnet"),
        _NONE,
    ],
    "alpha": [_NON_NEGATIVE_FLOAT],
    "l1_ratio": [
        make_number_constraint(Real, "a float in [0, 1]", lambda x: 0 <= x <= 1)
    ],
    "fit_intercept": [_BOOLEAN],
    "max_iter": [_POSITIVE_INT],
    "tol": [_NON_NEGATIVE_FLOAT, _NONE],
    "shuffle": [_BOOLEAN],
    "verbose": [
        make_number_constraint(Integral, "an int >= 0", lambda n: n >= 0),
        _BOOLEAN,
    ],
    "eta0": [make_number_constraint(Real, "a finite float > 0", lambda x: 0 < x < inf)],
    "n_jobs": [make_type_constraint(Integral, "an int"), _NONE],
    "random_state": [
        make_number_constraint(
            Integral, "an int in [0, 2**32)", lambda n: 0 <= n < 2**32
        ),
        make_type_constraint(np.random.RandomState, "a numpy.random.RandomState"),
        _NONE,
    ],
    "early_stopping": [_BOOLEAN],
    "validation_fraction": [
        make_number_constraint(Real, "a float in (0, 1)", lambda x: 0 < x < 1)
    ],
    "n_iter_no_change": [_POSITIVE_INT],
    "class_weight": [
        make_type_constraint(dict, "a dict"),
        make_string_constraint("balanced"),
        _NONE,
    ],
    "warm_start": [_BOOLEAN],
    "average": [_BOOLEAN],
    "multi_class": [make_string_constraint("ovr"), make_string_constraint("joint")],
    "margin": [_NON_NEGATIVE_FLOAT],
    "intercept_rate": [_NON_NEGATIVE_FLOAT, make_string_constraint("auto")],
}


def validate_parameter(
    estimator_name: str, name: str, value: Any, constraints: list[Constraint]
) -> Any:
    """Check that `value` satisfies one of `constraints`, and return it.

    A number is converted to a built-in int or float.
    """
    if not any(predicate(value) for _, predicate in constraints):
        expected = " or ".join(description for description, _ in constraints)
        raise InvalidParameterError(
            f"The {name!r} parameter of {estimator_name} must be {expected}. "
            f"Got {value!r} instead."
        )
    if isinstance(value, Real):
        return int(value) if isinstance(value, Integral) else float(value)
    return value
