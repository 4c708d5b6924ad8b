"""Migration of the estimators that 0.1.0 and 0.2.0 pickled, in formats 1 and 2.

Under averaging or a penalty, these kept the trained weights apart from `coef_`, as
`_memory`. Format 2 may lack `coef_`, and packs large arrays that are mostly zeros.
"""

from typing import Any

import numpy as np

from perceptron import _serialization
from perceptron._utils.arrays import Float64Array


def is_old_format(state: dict[str, Any]) -> bool:
    """Return whether an estimator's `state` has the layout of formats 1 and 2."""
    is_flat = _serialization.FORMAT_KEY in state
    return not is_flat and {"format", "attributes"} <= state.keys()


def migrate_state(state: dict[str, Any]) -> dict[str, Any]:
    """Return the attributes of the model in the current format."""
    attributes = _serialization.get_state_sections(state, "attributes")[0].copy()
    attributes.setdefault("intercept_rate", "auto")
    try:
        if "coef_" in attributes:
            attributes["coef_"] = _unpack_masked_array(attributes["coef_"])
        if memory := attributes.pop("_memory", None):
            attributes = _migrate_memory(**memory) | attributes
    except (
        ArithmeticError,
        AttributeError,
        LookupError,
        TypeError,
        ValueError,
    ) as error:
        raise _serialization.make_corrupt_state_error(
            f"the weights cannot be read ({error!r})"
        ) from None
    if "t_" in attributes:
        rate = attributes.setdefault("intercept_rate_", 1.0)
        attributes["_stored_intercept_rate"] = rate
    return attributes


def _unpack_masked_array(stored: Any) -> Any:
    """Expand a bit mask and its values to an array. Return other objects unchanged."""
    if not isinstance(stored, dict):
        return stored
    array: Float64Array = np.zeros(stored["shape"], order=stored["order"])
    is_stored = np.unpackbits(stored["mask"], count=array.size).view(bool)
    array.ravel("K")[is_stored] = stored["values"]
    return array


def _migrate_memory(
    settings: list[float], visits: list[int], arrays: dict[str, Any]
) -> dict[str, Any]:
    """Return the attributes for `_memory`, whose keys are the parameter names."""
    l1_step, l2_step, is_averaged = settings
    n_steps, n_penalized_steps = visits
    has_penalty = l1_step or l2_step
    weights = _unpack_masked_array(arrays["weights"])
    if has_penalty:
        weights, true_sums = _apply_deferred_penalty(
            weights, l1_step, l2_step, n_penalized_steps
        )
    if not is_averaged:
        return {"coef_": weights}
    weight_sums = _unpack_masked_array(arrays["sums"])
    mean_attributes = {}
    if has_penalty:
        true_sums += weight_sums
        weight_sums = true_sums - n_steps * weights
        mean = true_sums / n_steps
        mean_attributes = {"coef_": mean.copy("K"), "_stored_mean": mean}
    return {
        "_weights": weights,
        "_biases": _unpack_masked_array(arrays["biases"]),
        "_weight_sums": weight_sums,
        "_bias_sums": _unpack_masked_array(arrays["bias_sums"]),
        "_visits": np.full(len(weights), float(n_steps)),
        **mean_attributes,
    }


def _apply_deferred_penalty(
    stored: Float64Array, l1_step: float, l2_step: float, n_steps: int
) -> tuple[Float64Array, Float64Array]:
    """Return the true weights, and their sums over the steps of the last window.

    After k steps of a window, the true weight is the stored weight, soft-thresholded
    by `thresholds[k]` and multiplied by `scales[k]`.
    """
    decays = np.full(min(max(4096, 4 * stored.shape[1]), 2**18), 1 - l2_step)
    scales = np.cumprod([1.0, *(decays if l2_step < 1 else [1e-200])])
    window_size = min(len(decays), int((scales >= 1e-6).sum()))
    scales = scales[: 1 + n_steps % window_size]
    thresholds = np.cumsum([0.0, *(l1_step / scales[1:])])
    scale_sums = np.cumsum([0.0, *scales[1:]])
    threshold_sums = np.cumsum([0.0, *(scales * thresholds)[1:]])
    signs, magnitudes = np.sign(stored), np.abs(stored)
    last_nonzero_step = thresholds[1:].searchsorted(magnitudes)
    weights = signs * scales[-1] * np.maximum(magnitudes - thresholds[-1], 0.0) + 0.0
    absolute_sums = (
        magnitudes * scale_sums[last_nonzero_step] - threshold_sums[last_nonzero_step]
    )
    return weights, signs * absolute_sums
