"""Temperature scaling: the probabilities are the softmax of `scores / temperature`."""

from math import exp, log
from typing import NamedTuple

from perceptron._backend.protocol import Backend
from perceptron._utils.arrays import Float64Array, Int32Array

MAX_NEWTON_STEPS = 20
# Both apply to the logarithm of the temperature.
MAX_STEP_SIZE = 1.0
STEP_TOLERANCE = 0.05


class Calibration(NamedTuple):
    """A normal distribution over the logarithm of the temperature."""

    temperature: float
    precision: float  # the inverse of the variance


# For scores in units of the margin. It decides the result on very few samples.
PRIOR_CALIBRATION = Calibration(temperature=0.5, precision=4.0)


def update_calibration(
    backend: Backend,
    prior: Calibration,
    scores: Float64Array,
    y_encoded: Int32Array,
    sample_weight: Float64Array | None,
) -> Calibration:
    """Return the posterior, given the scores of samples that were not trained on.

    `scores` has shape (n_samples, n_classes), or (n_samples, 1) for two classes.
    """
    log_temperature = log_prior = log(prior.temperature)
    for _ in range(MAX_NEWTON_STEPS):
        gradient, information = backend.compute_log_loss_derivatives(
            scores, y_encoded, sample_weight, exp(log_temperature)
        )
        precision = prior.precision + information
        # The second derivative is `precision - gradient`, which may be negative.
        step = -(gradient + prior.precision * (log_temperature - log_prior)) / (
            precision + max(0.0, -gradient)
        )
        log_temperature += min(MAX_STEP_SIZE, max(-MAX_STEP_SIZE, step))
        if abs(step) < STEP_TOLERANCE:
            break
    return Calibration(exp(log_temperature), precision)
