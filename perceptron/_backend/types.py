"""The immutable arguments that an estimator passes to a backend's trainer."""

from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from perceptron._utils.arrays import Float64Array, Int32Array, Matrix, QuantizedMatrix


class Penalty(NamedTuple):
    """The regularization that is applied at each step."""

    alpha: float
    l1_ratio: float
    l2_decay: float  # the factor by which L2 multiplies the weights
    l1_step: float  # the amount by which L1 reduces the absolute value of a weight
    min_wscale: float = 1e-9  # A smaller wscale is multiplied into the weights.


class SolverParams(NamedTuple):
    """The update rule."""

    eta: float
    intercept_rate: float  # multiplies the intercept's update; 0 fixes the intercept
    margin: float
    is_binary: bool  # one model, for class 1 against class 0
    is_joint: bool  # A mistake updates the true class and the best competing class.
    penalty: Penalty | None
    max_epochs: int
    # How each epoch's objective is computed: not at all, as an interval, or exactly.
    objective: Literal[None, "bounded", "exact"]


class ColumnScaling(NamedTuple):
    """The transform `(x - offset) * scale`, which a backend applies without copying X.

    For dense X, a trainer's model applies to the scaled features. For sparse X, it
    applies to the raw features, and each update is multiplied by `scale ** 2` instead.
    """

    offset: Float64Array | None  # (n_features,); None if and only if X is sparse
    scale: Float64Array  # (n_features,)


class TrainingData(NamedTuple):
    """The samples of one call. Training never writes to these arrays."""

    X: Matrix  # (n_samples, n_features)
    y_encoded: Int32Array  # (n_samples,)
    sample_weight: Float64Array | None  # (n_samples,)
    class_weight: Float64Array | None  # (n_classes,)
    validation_mask: NDArray[np.bool_] | None = None  # True excludes a sample.
    quantized: QuantizedMatrix | None = None  # an approximation of X
    scaling: ColumnScaling | None = None  # It excludes `quantized`.


class AverageState(NamedTuple):
    """The state of lazy averaging.

    The sum of a weight over all steps is `weight_sums + step_counts * weight`. An
    update `delta` at step `k` subtracts `k * delta` from `weight_sums`, and a step
    without an update only increments `step_counts`.
    """

    weight_sums: Float64Array  # (n_models, n_features)
    intercept_sums: Float64Array  # (n_models,)
    step_counts: Float64Array  # (n_models,)
