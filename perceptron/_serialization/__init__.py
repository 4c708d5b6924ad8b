"""The format of pickled models: plain data with a format number.

The tutorial classes store their attributes under the keys "attributes" and "slots".
The estimators store a flat dict, as scikit-learn's do. `old_estimators.py` migrates the
estimator's formats 1 and 2. Format 4 differs from format 3 only in that an estimator
with a sparse `coef_` may hold the arrays of its average as in `packing.py`.
"""

from typing import Any

FORMAT = 4
# The key of the format number in a flat state, where "format" could be an attribute.
FORMAT_KEY = "_perceptron_format"

# The keys of an averaged estimator's arrays, in the order of `Model.get_arrays`.
AVERAGED = "_weights", "_biases", "_weight_sums", "_bias_sums", "_visits"


def check_format(format_number: object) -> None:
    """Raise ValueError unless this release can read format `format_number`."""
    if type(format_number) is not int or format_number < 1:
        raise make_corrupt_state_error(
            f"the format number must be a positive int, got {format_number!r}"
        )
    if format_number > FORMAT:
        raise ValueError(
            f"The model is stored in format {format_number}, but this release reads "
            f"formats up to {FORMAT}: upgrade fast-perceptron."
        )


def get_state_sections(state: Any, *keys: str) -> list[dict[str, Any]]:
    """Return the dicts under `keys` in a pickled state, or raise ValueError."""
    check_format(state.get("format") if isinstance(state, dict) else None)
    for key in keys:
        if not isinstance(section := state.get(key), dict):
            raise make_corrupt_state_error(
                f"state[{key!r}] must be a dict, not {type(section).__name__}"
            )
    return [state[key] for key in keys]


def get_flat_attributes(state: Any) -> dict[str, Any]:
    """Return the attributes of a flat state. A subclass may omit `FORMAT_KEY`."""
    check_format(state.get(FORMAT_KEY, FORMAT) if isinstance(state, dict) else None)
    return {name: value for name, value in state.items() if name != FORMAT_KEY}


def make_corrupt_state_error(reason: str) -> ValueError:
    return ValueError(f"The pickled model is corrupt: {reason}.")


def require_attributes(attributes: dict[str, Any], *names: str) -> None:
    """Raise ValueError if any of `names` is missing from `attributes`."""
    if missing := [name for name in names if name not in attributes]:
        raise make_corrupt_state_error(f"the attributes {missing} are missing")
