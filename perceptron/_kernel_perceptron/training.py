"""Blockwise training of the perceptron in its dual form."""

from typing import NamedTuple

import numpy as np

from perceptron._backend.protocol import Backend
from perceptron._kernel_perceptron import blocks
from perceptron._kernel_perceptron.kernels import FeatureMatrix, KernelFunction
from perceptron._utils.arrays import Float64Array, IndexArray, Int32Array
from perceptron._utils.progress import open_epoch_bar

# The limits of max_iter="auto". An epoch evaluates the kernel up to n_samples**2 times.
MIN_EPOCHS = 5
MAX_EPOCHS = 1000
MAX_KERNEL_EVALUATIONS = 2 * 10**8
# With at most this many samples, the label noise cannot be estimated.
MIN_NOISE_SAMPLES = 50
# A model underfits if its training error exceeds the label noise by at least this much.
UNDERFIT_TOLERANCE = 0.02


class DualProblem(NamedTuple):
    """The training data. `y_encoded` and `step_sizes` are in training order."""

    X: FeatureMatrix
    order: IndexArray  # The indices into `X` of the samples with a nonzero weight.
    y_encoded: Int32Array
    step_sizes: Float64Array
    n_classes: int
    dtype: type  # The dtype in which the kernel is evaluated.


class DualParams(NamedTuple):
    """The estimator's parameters that affect the epochs."""

    fit_intercept: bool
    margin: float
    average: bool
    max_iter: int | str
    verbose: bool


class DualResult(NamedTuple):
    """The result of `train_dual`."""

    dual_coef: Float64Array  # Shape (len(order), n_classes).
    mistakes: list[int]  # One count per epoch.
    converged: bool
    underfits: bool


def train_dual(
    backend: Backend,
    problem: DualProblem,
    kernel: KernelFunction,
    params: DualParams,
    min_epochs: int,
) -> DualResult:
    """Train from zero coefficients until convergence or the epoch limit.

    With `max_iter="auto"`, training also stops after at least `min_epochs` epochs if
    the training error is below the estimated label noise.
    """
    X, order, y_encoded, step_sizes, n_classes, dtype = problem
    n_samples = len(order)

    def compute_gram(
        row_indices: IndexArray, column_indices: IndexArray
    ) -> Float64Array:
        gram = kernel.compute_gram(
            X, order[row_indices], X, order[column_indices], dtype
        )
        # Adding 1 to the kernel is equivalent to fitting an intercept.
        return np.add(gram, params.fit_intercept, dtype=float, order="C")

    sample_blocks = blocks.split_indices(np.arange(n_samples))
    first_block = sample_blocks[0]
    first_gram = compute_gram(first_block, first_block)
    if params.max_iter == "auto":
        max_epochs = min(
            MAX_EPOCHS, max(MIN_EPOCHS, MAX_KERNEL_EVALUATIONS // n_samples**2)
        )
        label_noise = _estimate_label_noise(
            first_gram, y_encoded[first_block], step_sizes[first_block]
        )
    else:
        max_epochs, label_noise = int(params.max_iter), 0.0
    # In each array, the first `n_classes` columns derive from the updates, and the rest
    # from the updates times their step index, which gives the averaged model.
    # `kernel_sums` is the Gram matrix times all updates so far.
    kernel_sums, total_updates, last_updates = np.zeros((3, n_samples, 2 * n_classes))
    scores = kernel_sums[:, :n_classes]
    mistakes: list[int] = []
    with open_epoch_bar(max_epochs, params.verbose) as update_progress:
        for epoch in range(max_epochs):
            for block in sample_blocks:
                # Apply the updates of the other blocks since this block was trained.
                last_updates[block] = 0
                updated_indices = np.flatnonzero(last_updates.any(axis=1))
                for updated_block in blocks.split_indices(updated_indices):
                    gram = compute_gram(block, updated_block)
                    kernel_sums[block] += gram @ last_updates[updated_block]
                gram = (
                    first_gram if block is first_block else compute_gram(block, block)
                )
                updates = backend.train_dual_block(
                    gram,
                    y_encoded[block],
                    step_sizes[block],
                    params.margin,
                    scores[block],
                )
                step_indices = epoch * n_samples + block[:, None]
                last_updates[block] = np.hstack([updates, updates * step_indices])
                kernel_sums[block] += gram @ last_updates[block]
            total_updates += last_updates
            n_epochs = epoch + 1
            if not np.isfinite(kernel_sums).all():
                raise ValueError(
                    f"Floating-point overflow or NaN in the scores at epoch {n_epochs}"
                    f", with kernel={kernel.kernel!r} and gamma={kernel.gamma!r}. "
                    "Scale X."
                )
            mistakes.append(int(np.count_nonzero(last_updates[:, :n_classes] > 0)))
            update_progress(n_epochs, mistakes[-1])
            average_scale = params.average / (n_epochs * n_samples)
            model_scores = scores - average_scale * kernel_sums[:, n_classes:]
            is_misclassified = model_scores.argmax(axis=1) != y_encoded
            error_rate = step_sizes @ is_misclassified / step_sizes.sum()
            converged = bool(mistakes[-1] == error_rate == 0)
            if converged or (error_rate < label_noise and n_epochs >= min_epochs):
                break
    dual_coef = (
        total_updates[:, :n_classes] - average_scale * total_updates[:, n_classes:]
    )
    underfits = error_rate >= label_noise + UNDERFIT_TOLERANCE
    return DualResult(dual_coef, mistakes, converged, underfits)


def _estimate_label_noise(
    gram: Float64Array, y: Int32Array, sample_weight: Float64Array
) -> float:
    """Return the weighted leave-one-out error of the nearest-neighbor classifier.

    Return 0 if that is uninformative: with at most `MIN_NOISE_SAMPLES` samples, or if
    it is far above the chance error, as for the parity function.
    """
    similarity = gram - gram.diagonal() / 2
    np.fill_diagonal(similarity, -np.inf)
    total_weight = sample_weight.sum()
    error_rate = sample_weight @ (y[similarity.argmax(axis=1)] != y) / total_weight
    chance_error = 1 - sample_weight @ np.bincount(y)[y] / (len(y) * total_weight)
    if len(y) <= MIN_NOISE_SAMPLES or error_rate > (1 + chance_error) / 2:
        return 0.0
    return error_rate
