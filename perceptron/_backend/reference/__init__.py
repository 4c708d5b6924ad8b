"""The pure-Python reference implementation of the backend.

It states each algorithm without optimization. The compiled dispatch targets must give
bit-identical results. `perceptron._backend.protocol.Backend` documents the interface.

- `sgd`: scikit-learn's training loop, with a margin and the joint multiclass rule.
- `weight_vector`: one model in that loop, with its penalties and its average.
- `delta_rule`: the training loop of the tutorial classes.
- `dual`: the training loop of the kernel perceptron.
- `predict`: decision scores and predicted class indices.
- `statistics`: the moments, norms and probabilities of the averaged classifier.
- `dataset`, `shuffle`, `linalg`: row access, sample order and vector operations.
"""

from perceptron._backend.reference.dataset import (
    quantize_matrix,
    remap_columns,
    should_quantize,
    validate_matrix,
    validate_weights,
)
from perceptron._backend.reference.delta_rule import (
    TutorialTrainer as make_tutorial_trainer,
)
from perceptron._backend.reference.delta_rule import compute_update
from perceptron._backend.reference.dual import train_dual_block
from perceptron._backend.reference.predict import (
    compute_score,
    compute_scores,
    compute_single_scores,
    predict_class_indices,
    predict_single_label,
)
from perceptron._backend.reference.sgd import (
    EstimatorTrainer as make_estimator_trainer,
)
from perceptron._backend.reference.statistics import (
    compute_log_loss_derivatives,
    compute_probabilities,
    compute_robust_moments,
    compute_sq_norms,
)

# As in src/tuning.pxd. It sets the memory order of the weights, which determines the
# rounding of the averaged classifier's NumPy reductions.
MIN_F32_FEATURES = 24

__all__ = [
    "MIN_F32_FEATURES",
    "compute_log_loss_derivatives",
    "compute_probabilities",
    "compute_robust_moments",
    "compute_score",
    "compute_scores",
    "compute_single_scores",
    "compute_sq_norms",
    "compute_update",
    "make_estimator_trainer",
    "make_tutorial_trainer",
    "predict_class_indices",
    "predict_single_label",
    "quantize_matrix",
    "remap_columns",
    "should_quantize",
    "train_dual_block",
    "validate_matrix",
    "validate_weights",
]
