"""The interface between the Python classes and the backends.

The reference implementation and every compiled dispatch target implement `Backend`,
with bit-identical results.

A *model* is one row of `coef` with its intercept. A *subproblem* is a set of models
that train and stop together: each model under one-vs-rest, or all of them under the
joint rule. A parameter of type `Any` is user input that the backend validates.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, Protocol

from numpy.typing import NDArray

from perceptron._backend.types import (
    AverageState,
    ColumnScaling,
    SolverParams,
    TrainingData,
)
from perceptron._utils.activators import Activator, ActivatorKind, Threshold
from perceptron._utils.arrays import (
    CsrMatrix,
    Float64Array,
    IndexArray,
    Int32Array,
    Matrix,
    QuantizedMatrix,
)

TagWeights = dict[str, dict[str, float]]  # {feature: {tag: weight}}
TagWeightStats = dict[tuple[str, str], float]  # {(feature, tag): value}
Softmax = Callable[[dict[str, float]], Float64Array]


class TutorialTrainer(Protocol):
    """The state of one `train` call of a tutorial class, on a copy of the model."""

    @property
    def n_epochs(self) -> int:
        """The number of completed epochs."""

    @property
    def converged(self) -> bool:
        """Whether further epochs cannot change the model."""

    @property
    def calls_activator(self) -> bool:
        """Whether the activator is unclassified, and so is called for every sample."""

    @property
    def epoch_work(self) -> int:
        """The number of multiplications in one epoch."""

    def run_epochs(self, n_epochs: int, /) -> None:
        """Run `n_epochs` more epochs, or until `converged`.

        An epoch that raises an exception is rolled back.
        """

    def get_result(self) -> tuple[list[float], float, list[int], list[float]]:
        """Return the model and the history after the last completed epoch.

        Returns
        -------
        weights : list of float of length n_features
        intercept : float
        mistake_counts : list of int of length n_epochs
        mean_squared_errors : list of float of length n_epochs
            Empty if the activator is a `Threshold`.
        """


class EstimatorTrainer(Protocol):
    """Trains a group of models in place. An exception invalidates their arrays."""

    def run_epochs(
        self, max_epochs: int, stopped: Sequence[bool] | None = None, /
    ) -> list[list[int]]:
        """Run at least one and at most `max_epochs` epochs.

        Parameters
        ----------
        max_epochs : int
            The backend chooses the number of epochs, n_epochs, up to this limit.
        stopped : sequence of bool of length n_subproblems, or None
            True for each subproblem whose models must not be updated.

        Returns
        -------
        mistake_counts : nested list of shape (n_subproblems, n_epochs)
        """

    def get_objective_bounds(
        self, subproblem_index: int, /
    ) -> list[tuple[float, float]]:
        """Return (lower, upper) for each epoch of the last `run_epochs` call.

        They bound the sum of the subproblem's losses and penalty terms in that epoch.
        """

    def finalize(self) -> None:
        """Multiply `coef` by the L2 penalty's `wscale`, to give the coefficients.

        Training may continue afterwards only if there is no penalty.
        """


class Backend(Protocol):
    """Validation, prediction and training for the linear and kernel perceptrons."""

    @property
    def MIN_F32_FEATURES(self) -> int:
        """Dense `X` with fewer features trains fastest on Fortran-ordered `coef`."""

    def validate_matrix(self, X: Any, n_features: int, /) -> Matrix:
        """Validate `X`, and return it with shape (n_samples, n_features).

        A sparse result has sorted indices within each row.
        """

    def validate_weights(self, weights: Any, /) -> Float64Array:
        """Validate a tutorial model's `weights`. Return shape (n_features,)."""

    def compute_score(self, sample: Any, weights: Any, intercept: Any, /) -> float:
        """Return the score of one sample. Both vectors have length n_features."""

    def compute_update(
        self,
        sample: Any,
        weights: Any,
        intercept: Any,
        label: Any,
        output: Any,
        eta: Any,
        /,
    ) -> tuple[list[float], float, bool] | None:
        """Apply the delta rule to one sample, on a copy of the model.

        Returns
        -------
        result : tuple of (weights, intercept, is_mistake), or None
            None if this fast path does not support an argument's type, or if a value
            is not finite. The caller must then use a `TutorialTrainer`.
        """

    def compute_scores(
        self,
        X: Matrix,
        coef: Float64Array,
        intercept: Float64Array,
        out: Float64Array,
        start: int,
        stop: int,
        /,
    ) -> None:
        """Write the decision scores of `X[start:stop]` to `out[start:stop]`.

        Parameters
        ----------
        X : ndarray or CsrMatrix of shape (n_samples, n_features)
        coef : ndarray of shape (n_models, n_features)
        intercept : ndarray of shape (n_models,)
        out : ndarray of shape (n_samples, n_models)
        start, stop : int
            The range of sample indices.
        """

    def predict_class_indices(
        self,
        X: Matrix,
        coef: Float64Array,
        intercept: Float64Array,
        threshold: Threshold | None,
        out: IndexArray,
        start: int,
        stop: int,
        /,
    ) -> None:
        """Write the argmax of the scores of `X[start:stop]` to `out[start:stop]`.

        Parameters
        ----------
        X, coef, intercept, start, stop
            See `compute_scores`.
        threshold : Threshold or None
            If n_models is 1, the output is this comparison's result as 0 or 1. None
            means `score > 0`.
        out : ndarray of shape (n_samples,)
        """

    def predict_single_label(
        self, X: Any, coef: Any, intercept: Any, classes: Any, /
    ) -> NDArray[Any] | None:
        """Predict the label for `X` of shape (1, n_features).

        Returns
        -------
        labels : ndarray of shape (1,), or None
            An element of `classes`. None if this fast path does not support the
            arguments; the caller must then use `predict_class_indices`.
        """

    def compute_single_scores(
        self, X: Any, coef: Any, intercept: Any, /
    ) -> Float64Array | None:
        """As `predict_single_label`, for the scores, of shape (1, n_models)."""

    def compute_probabilities(
        self, scores: Float64Array, temperature: float, return_log: bool, /
    ) -> Float64Array:
        """Return the softmax of `scores / temperature`, or its logarithm.

        `scores` has shape (n_samples, n_models), and the result (n_samples, n_classes).
        Each row keeps the argmax of its scores, even where rounding would give a tie.
        """

    def compute_log_loss_derivatives(
        self,
        scores: Float64Array,
        y_encoded: Int32Array,
        sample_weight: Float64Array | None,
        temperature: float,
        /,
    ) -> tuple[float, float]:
        """Return the gradient and the Fisher information of the summed log loss.

        Both are with respect to the logarithm of `temperature`. `scores` has shape
        (n_samples, n_models).
        """

    def compute_robust_moments(
        self, columns: Float64Array, n_tail_values: int, max_tail_ratio: float, /
    ) -> Float64Array:
        """Clip the outliers of each feature, and return the moments of the result.

        The central interval omits `n_tail_values` on each side. Distances from it are
        clipped to the larger of its length and `max_tail_ratio` times their nonzero
        median.

        Parameters
        ----------
        columns : C-contiguous ndarray of shape (n_features, n_rows)
            The finite values of each feature, in ascending order.
        n_tail_values : int
        max_tail_ratio : float

        Returns
        -------
        moments : ndarray of shape (4, n_features)
            The minimum and the extent of the clipped values, and the mean and the
            variance of `(value - minimum) / extent`, which cannot overflow.
        """

    def compute_sq_norms(
        self,
        X: Matrix,
        scaling: ColumnScaling | None,
        out: Float64Array,
        start: int,
        stop: int,
        /,
    ) -> None:
        """Write the squared norms of the scaled `X[start:stop]` to `out[start:stop]`.

        Raise ValueError if one of these rows is not finite.
        """

    def remap_columns(self, X: CsrMatrix, /) -> tuple[IndexArray, Int32Array]:
        """Renumber the columns of `X` that have stored values.

        Returns
        -------
        active_features : ndarray of shape (n_active_features,)
            The distinct elements of `X.indices`, in order of first occurrence.
        indices : ndarray of shape (nnz,)
            The new column indices: `active_features[indices]` equals `X.indices`.
        """

    def should_quantize(
        self, X: Matrix, params: SolverParams, n_groups: int, shuffle: bool, /
    ) -> bool:
        """Return whether a quantized copy makes `n_groups` trainers faster."""

    def quantize_matrix(self, X: Matrix, n_threads: int, /) -> QuantizedMatrix | None:
        """Return a quantized copy of dense `X`, or None if memory is insufficient."""

    def train_dual_block(
        self,
        gram: Float64Array,
        y_encoded: Int32Array,
        sample_weight: Float64Array,
        margin: float,
        initial_scores: Float64Array,
        /,
    ) -> Float64Array:
        """Run the dual form of the joint rule once over a block of samples.

        Parameters
        ----------
        gram : ndarray of shape (n_samples, n_samples)
            The kernel values between the samples of the block.
        y_encoded : ndarray of shape (n_samples,)
            The class index of each sample.
        sample_weight : ndarray of shape (n_samples,)
            The magnitude of each sample's update.
        margin : float
            A sample causes an update if its margin is at most this value.
        initial_scores : ndarray of shape (n_samples, n_classes)
            The decision scores before this call. They are not modified.

        Returns
        -------
        updates : ndarray of shape (n_samples, n_classes)
            The increments of the dual coefficients.
        """

    def make_tutorial_trainer(
        self,
        X: Any,
        y: Any,
        weights: Any,
        intercept: Any,
        activator: Activator,
        activator_kind: ActivatorKind,
        eta: float,
        max_epochs: int,
        /,
    ) -> TutorialTrainer:
        """Validate the data and the model, and create a trainer for the delta rule.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
        weights : array-like of shape (n_features,)
        intercept : float
        activator : callable
            Maps a score to an output.
        activator_kind : Threshold, "identity" or None
            The result of `classify_activator(activator)`.
        eta : float
            The learning rate.
        max_epochs : int
            The planned number of epochs. It affects only the speed.
        """

    def make_estimator_trainer(
        self,
        data: TrainingData,
        params: SolverParams,
        coef: Float64Array,
        intercept: Float64Array,
        average: AverageState | None,
        first_class: int,
        seed: int | None,
        checkpoint: Callable[[], None] | None,
        /,
    ) -> EstimatorTrainer:
        """Create a trainer that updates `coef`, `intercept` and `average` in place.

        With a penalty the models share one `wscale`, so they must all stop at the
        same epoch.

        Parameters
        ----------
        data : TrainingData
        params : SolverParams
        coef : contiguous ndarray of shape (n_models, n_features)
        intercept : contiguous ndarray of shape (n_models,)
        average : AverageState or None
            The averaging state of these models. None disables averaging.
        first_class : int
            Model `c` has the positive class `first_class + c`.
        seed : int or None
            The seed of the shuffle. None keeps the samples in sequential order.
        checkpoint : callable or None
            Called periodically. It may raise an exception to cancel training.
        """


class CompiledTagger(Protocol):
    """A compiled copy of the model and the tag dictionary of an NLTK tagger.

    In every method, `nltk_tagger` is the `PerceptronTagger` that was copied.
    `overrides_normalize` and `overrides_get_features` say whether it overrides
    `normalize` and `_get_features`, which must then be called for every token.

    Input on which the result might differ from NLTK's raises NotImplementedError.
    """

    def is_cache_valid(self, model: Any, tagdict: dict[str, str], /) -> bool:
        """Return whether the copy is up to date and below its maximum cache size."""

    def tag_sentence(
        self,
        nltk_tagger: Any,
        tokens: Iterable[str],
        overrides_normalize: bool,
        overrides_get_features: bool,
        use_tagdict: bool,
        softmax: Softmax | None,
        /,
    ) -> list[Any]:
        """Return each (token, tag), or (token, tag, confidence) given `softmax`."""

    def encode_sentence(
        self, tagged_words: Iterable[tuple[str, str]], overrides_get_features: bool, /
    ) -> object:
        """Convert (word, tag) pairs to the opaque input of `train_sentence`."""

    def train_sentence(
        self,
        nltk_tagger: Any,
        encoded_sentence: object,
        overrides_normalize: bool,
        overrides_get_features: bool,
        /,
    ) -> int:
        """Train the copy on one sentence. Return the number of correct predictions."""

    def get_result(self) -> tuple[TagWeights, TagWeightStats, TagWeightStats, int]:
        """Return NLTK's `weights` after averaging, `_totals`, `_tstamps` and `i`."""


class TaggerBackend(Protocol):
    """Implemented by the compiled targets only. NLTK is its reference."""

    def make_tagger(
        self, model: Any, tagdict: dict[str, str], is_training: bool, /
    ) -> CompiledTagger:
        """Copy NLTK's `AveragedPerceptron` `model`, for training or for tagging."""
