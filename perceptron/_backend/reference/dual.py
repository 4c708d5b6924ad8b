"""The joint multiclass rule in its dual form, for the kernel perceptron."""

import numpy as np

from perceptron._utils.arrays import Float64Array, Int32Array


def train_dual_block(
    gram: Float64Array,
    y_encoded: Int32Array,
    sample_weight: Float64Array,
    margin: float,
    initial_scores: Float64Array,
) -> Float64Array:
    scores = initial_scores.copy()
    updates = np.zeros(scores.shape)
    n_classes = scores.shape[1]
    for i, true_class in enumerate(y_encoded):
        other_classes = (c for c in range(n_classes) if c != true_class)
        competing_class = max(other_classes, key=scores[i].item)
        if scores[i, true_class] - scores[i, competing_class] <= margin:
            updates[i, true_class] = sample_weight[i]
            updates[i, competing_class] = -sample_weight[i]
            scores += np.outer(gram[i], updates[i])
    return updates
