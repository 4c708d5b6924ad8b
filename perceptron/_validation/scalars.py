"""Validation of scalars. `name` is the name of the value in error messages."""

import math
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np


def as_number(value: Any, name: str) -> float:
    """Return a real number as a float, which may be NaN or infinite."""
    if value is np.ma.masked:
        raise ValueError(f"{name} must be numeric, got a masked value.")
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value[()]
    if isinstance(value, complex | np.complexfloating):
        # scikit-learn's estimator checks match the second sentence.
        raise ValueError(
            f"{name} must be real, got {value!r}. Complex data not supported."
        )
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        raise ValueError(f"{name} must be numeric, got the missing value {value!r}.")
    if isinstance(value, str | bytes):
        raise ValueError(f"{name} must be numeric, got the string {value!r}.")
    if isinstance(value, np.timedelta64) or not isinstance(
        value, Real | Decimal | np.bool_
    ):
        # scikit-learn's estimator checks match "argument must be .* string.* number".
        raise TypeError(
            f"{name} must be numeric, got {value!r} of type {type(value).__name__}. "
            "The argument must be free of strings and other objects that are not "
            "real numbers."
        )
    try:
        return float(value)
    except OverflowError:
        # The value is omitted because repr() of a very large int raises.
        raise ValueError(
            f"{name} must be within the float64 range, "
            f"got a value of type {type(value).__name__} that is too large."
        ) from None


def as_finite(value: Any, name: str) -> float:
    """Return a finite real number as a float."""
    number = value if type(value) is float else as_number(value, name)
    if not math.isfinite(number):
        raise ValueError(f"{name} must be finite, got {number}.")
    return number


def as_count(value: Any, name: str) -> int:
    """Return a non-negative integral number, such as 2 or 2.0, as an int."""
    if type(value) is int and value >= 0:
        return value
    number = as_finite(value, name)
    if number < 0 or not number.is_integer():
        raise ValueError(f"{name} must be a non-negative integer, got {value!r}.")
    return int(number)
