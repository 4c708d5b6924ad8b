"""Errors that both backends raise, and edits that add context to a message.

A message about an input starts with the name of the parameter, as in "X row 2 must
...". The backends call the feature matrix `X`, whatever the public method calls it.
"""

import re
from math import isfinite, isnan

import numpy as np

from perceptron._utils.arrays import RealArray


class NonFiniteError(ValueError):
    """An input contains NaN or infinity."""


def make_nonfinite_error(name: str, value: float | None = None) -> ValueError:
    """Return the error for the input `name`, with the non-finite `value` if known."""
    suffix = "" if value is None else f", got {value}"
    return NonFiniteError(
        f"{name} must not contain NaN, infinity or missing values{suffix}."
    )


def make_nonfinite_row_error(row_index: int) -> ValueError:
    """Return the error for a row of `X` that contains NaN or infinity."""
    return make_nonfinite_error(f"X row {row_index}")


def check_finite(values: RealArray, name: str) -> None:
    """Raise a NonFiniteError for the first non-finite element of a 1-D array."""
    is_finite = np.isfinite(values)
    if not is_finite.all():
        index = np.argmin(is_finite)
        raise NonFiniteError(
            f"{name} must not contain NaN, infinity or missing values, "
            f"got {values[index]} at index {index}."
        )


def make_coef_overflow_error(epoch: int, eta0: float) -> ValueError:
    """Return the estimator's error. Epochs are counted from 1."""
    return ValueError(
        f"Floating-point overflow in coef_ at epoch {epoch}. "
        f"Reduce eta0 (got {eta0!r}) or scale X."
    )


def make_weights_overflow_error(location: str, rate: float) -> ValueError:
    """Return the tutorial classes' error, for a `location` such as "epoch 3"."""
    return ValueError(
        f"Floating-point overflow in weights at {location}. "
        f"Reduce rate (got {rate!r}) or scale the inputs."
    )


def make_nonfinite_update_error(
    row_index: int, score: float, label: float, output: float, rate: float
) -> ValueError:
    """Return the error that explains why `rate * (label - output)` is not finite."""
    if not isfinite(label):
        return make_nonfinite_error(f"labels row {row_index}", label)
    if isnan(output) and isfinite(score):
        return ValueError(
            f"activator output for row {row_index} must be a real number, got NaN."
        )
    return make_weights_overflow_error(f"row {row_index}", rate)


def replace_matrix_name(error: Exception, name: str) -> None:
    """Replace the leading `X` of a validation message with the parameter `name`."""
    _edit_message(error, r"^X(?= must| row| column| has|\.ind|\.data)", name)


def remove_row_index(error: Exception) -> None:
    """Name `input_vec` in the message for a sample that was wrapped in a matrix."""
    _edit_message(error, r"^(X|input_vecs) row 0(?= must)", "input_vec")


def replace_row_index(error: Exception, row_index: int) -> None:
    """Add `row_index` to the message of a method that received only that row."""
    _edit_message(error, r"\brow 0\b", f"row {row_index}")
    _edit_message(error, r"^input_vec(?= must)", f"input_vecs row {row_index}")


def _edit_message(error: Exception, pattern: str, replacement: str) -> None:
    if error.args and isinstance(error.args[0], str):
        error.args = (re.sub(pattern, replacement, error.args[0]), *error.args[1:])
