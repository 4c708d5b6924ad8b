"""The implementation of the tutorial classes."""

import reprlib
from collections.abc import Iterable
from operator import attrgetter
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from perceptron import _serialization
from perceptron._backend import predict
from perceptron._backend.dispatch import compiled_backend
from perceptron._backend.protocol import Backend, TutorialTrainer
from perceptron._tutorial import subclasses
from perceptron._tutorial.aliases import MISSING, add_keyword_aliases
from perceptron._tutorial.subclasses import MethodTrainer
from perceptron._utils import errors
from perceptron._utils import progress as _progress
from perceptron._utils.activators import (
    IDENTITY,
    Activator,
    Threshold,
    classify_activator,
)
from perceptron._utils.arrays import IndexArray
from perceptron._validation import frames
from perceptron._validation.scalars import as_count, as_finite


class BasePerceptron:
    """The methods of `perceptron.Perceptron` and `perceptron.VerbosePerceptron`.

    The public classes define the constructor, which sets the attributes below.
    """

    weights: list[float]
    bias: float
    activator: Activator
    mistakes: list[int]
    squared_errors: list[float]

    _backend: ClassVar[Backend] = compiled_backend
    _prints_epochs: ClassVar[bool] = False
    # The mistakes so far while `train` runs an overridden epoch method, else None.
    _epoch_mistake_count: int | None = None

    def __repr__(self) -> str:
        activator = getattr(self.activator, "__name__", self.activator)
        return (
            f"<{type(self).__name__} weights={reprlib.repr(self.weights)} "
            f"bias={self.bias!r} activator={activator}>"
        )

    def __str__(self) -> str:
        return f"weights\t:{self.weights}\nbias\t:{self.bias:f}\n"

    def predict(self, input_vec: Any = MISSING, data: Any = MISSING) -> Any:
        """Return the activator's output for one sample.

        Parameters
        ----------
        input_vec : array-like of shape (n_features,)
            The sample. A sparse matrix of shape (1, n_features) is also accepted.
        data : array-like of shape (n_features,)
            Alias of `input_vec`. Pass exactly one of the two.

        Returns
        -------
        output : object
            `activator(score)`, where `score` is the dot product of `input_vec` and
            `weights`, summed from left to right, plus `bias`.

        Raises
        ------
        ValueError or TypeError
            If `input_vec` has the wrong length, or a value that is not a finite
            real number.
        """
        # `data` is a parameter because `add_keyword_aliases` would double the run time.
        if (input_vec is MISSING) is (data is MISSING):
            received = "neither" if data is MISSING else "both"
            raise TypeError(
                "predict() requires either argument 'input_vec' or its alias 'data', "
                f"got {received}."
            )
        row = input_vec if data is MISSING else data
        return self.activator(self._backend.compute_score(row, self.weights, self.bias))

    def predict_many(self, X: Any) -> NDArray[Any]:
        """Return the activator's output for each sample.

        Parameters
        ----------
        X : {array-like, sparse matrix, dataframe} of shape (n_samples, n_features)
            The samples. An iterator of rows is consumed once.

        Returns
        -------
        outputs : ndarray of shape (n_samples,)
            Equal to `predict` applied to each row. An overridden `predict` is
            called for each row.

        Raises
        ------
        ValueError or TypeError
            If a row has the wrong length, or a value that is not a finite real
            number.
        """
        if _is_overridden(self, "predict"):
            rows = subclasses.as_reiterable_rows(X, "X")
            return np.array([self.predict(row) for row in rows])
        backend, activator_kind = self._backend, classify_activator(self.activator)
        weights = backend.validate_weights(self.weights)[np.newaxis]
        intercept = np.array([as_finite(self.bias, "bias")])
        matrix = backend.validate_matrix(X, weights.size)
        with frames.ColumnErrorContext(X):
            if isinstance(activator_kind, Threshold):
                output_indices = predict.predict_class_indices(
                    backend, matrix, weights, intercept, threshold=activator_kind
                )
                return _map_threshold_outputs(activator_kind, output_indices)
            scores = predict.compute_scores(backend, matrix, weights, intercept)[:, 0]
        if activator_kind == IDENTITY:
            return scores
        return np.array(list(map(self.activator, scores.tolist())))

    @add_keyword_aliases(input_values="input_vecs", iterations="iteration", lr="rate")
    def train(
        self,
        input_vecs: Any,
        labels: Any,
        iteration: int,
        rate: float,
        *,
        progress: bool = False,
    ) -> None:
        """Train the model, starting from the current `weights` and `bias`.

        Each epoch processes the samples in order. For each sample, it adds
        `rate * (label - output)` times the sample to `weights`, and the same factor
        to `bias`. If the activator is a recognized threshold or the identity,
        training stops after the first epoch with zero mistakes.

        Parameters
        ----------
        input_vecs : {array-like, sparse matrix} of shape (n_samples, n_features)
            The training samples. A dataframe or an iterator of rows is also
            accepted. Keyword alias: `input_values`.
        labels : array-like of shape (n_samples,) or (n_samples, 1)
            The target output of the activator for each sample.
        iteration : int
            The maximum number of epochs, at least 0. Keyword alias: `iterations`.
        rate : float
            The learning rate, which must be finite. Keyword alias: `lr`.
        progress : bool, default=False
            Whether to show a progress bar.

        Returns
        -------
        None
            `weights` is bound to a new list, and `bias`, `mistakes` and
            `squared_errors` are replaced.

        Raises
        ------
        ValueError or TypeError
            If an input is invalid, or the weights overflow. After any exception,
            `KeyboardInterrupt` included, the model is in the state of the last
            finished epoch.
        RuntimeError
            If the activator modifies the model.
        """
        n_epochs = as_count(iteration, "iteration")
        rate = as_finite(rate, "rate")
        trainer: TutorialTrainer
        if _has_overridden_hook(self):
            trainer = MethodTrainer(
                self, _get_epoch_override(self), input_vecs, labels, rate
            )
        else:
            trainer = self._make_trainer(input_vecs, labels, rate, n_epochs)
        try:
            if progress or self._prints_epochs:
                self._run_epochs_with_output(trainer, n_epochs, progress)
            else:
                self._run_epochs(trainer, n_epochs)
        except errors.NonFiniteError as error:
            errors.replace_matrix_name(error, "input_vecs")
            # Entering the context before training would slow down short calls.
            with frames.ColumnErrorContext(input_vecs, "input_vecs"):
                raise

    @add_keyword_aliases(input_values="input_vecs", lr="rate")
    def _one_iteration(self, input_vecs: Any, labels: Any, rate: float) -> None:
        """Train for one epoch. If a subclass overrides this method, `train` calls it.

        `_train_one_epoch` is an alias of this method.

        Parameters
        ----------
        input_vecs : {array-like, sparse matrix} of shape (n_samples, n_features)
            The training samples. Keyword alias: `input_values`.
        labels : array-like of shape (n_samples,)
            The target output of the activator for each sample.
        rate : float
            The learning rate. Keyword alias: `lr`.
        """
        rate = as_finite(rate, "rate")
        previous_count = self._epoch_mistake_count
        trainer: TutorialTrainer
        if _is_overridden(self, "predict") or _is_overridden(self, "_update_weights"):
            trainer = MethodTrainer(self, None, input_vecs, labels, rate)
        else:
            trainer = self._make_trainer(input_vecs, labels, rate, 1)
        mistake_count = self._run_single_epoch(trainer)
        if previous_count is not None:
            self._epoch_mistake_count = previous_count + mistake_count

    _train_one_epoch = _one_iteration

    @add_keyword_aliases(data="input_vec", lr="rate")
    def _update_weights(
        self, input_vec: Any, label: float, output: float, rate: float
    ) -> None:
        """Add `rate * (label - output)` times one sample to the model.

        If a subclass overrides this method, `train` calls it for every sample.

        Parameters
        ----------
        input_vec : array-like of shape (n_features,)
            The sample. Keyword alias: `data`.
        label : float
            The target output.
        output : float
            The output of `predict` for the sample.
        rate : float
            The learning rate. Keyword alias: `lr`.
        """
        result = self._backend.compute_update(
            input_vec, self.weights, self.bias, label, output, rate
        )
        if result:
            self.weights, self.bias, is_mistake = result
        else:
            is_mistake = self._update_with_trainer(input_vec, label, output, rate)
        if self._epoch_mistake_count is not None:
            self._epoch_mistake_count += is_mistake

    def _update_with_trainer(
        self, input_vec: Any, label: float, output: float, rate: float
    ) -> bool:
        """Validate and apply one update. Return whether `output != label`."""
        rate = as_finite(rate, "rate")
        try:
            trainer = self._backend.make_tutorial_trainer(
                (input_vec,),
                (label,),
                self.weights,
                self.bias,
                lambda _: output,
                None,
                rate,
                1,
            )
            return self._run_single_epoch(trainer) > 0
        except (TypeError, ValueError) as error:
            errors.remove_row_index(error)
            raise

    def __getstate__(self) -> dict[str, Any]:
        state: Any = super().__getstate__()
        attributes, slots = state if isinstance(state, tuple) else (state, {})
        return {
            "format": _serialization.FORMAT,
            "attributes": attributes,
            "slots": slots,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        if isinstance(state, dict) and "weights" in state:
            # The state is the `__dict__` of an instance of the original tutorial class.
            attributes, slots = state, {}
        else:
            attributes, slots = _serialization.get_state_sections(
                state, "attributes", "slots"
            )
        _serialization.require_attributes(attributes, "weights", "bias", "activator")
        default_history: dict[str, Any] = {"mistakes": [], "squared_errors": []}
        for name, value in (default_history | attributes | slots).items():
            object.__setattr__(self, name, value)

    def _make_trainer(
        self, input_vecs: Any, labels: Any, rate: float, n_epochs: int
    ) -> TutorialTrainer:
        """Validate the inputs and return a backend trainer on a copy of the model."""
        activator = self.activator
        try:
            return self._backend.make_tutorial_trainer(
                input_vecs,
                labels,
                self.weights,
                self.bias,
                activator,
                classify_activator(activator),
                rate,
                n_epochs,
            )
        except (TypeError, ValueError) as error:
            errors.replace_matrix_name(error, "input_vecs")
            raise

    def _run_single_epoch(self, trainer: TutorialTrainer) -> int:
        """Run and commit one epoch, and return its number of mistakes."""
        try:
            trainer.run_epochs(1)
        except errors.NonFiniteError as error:
            errors.replace_matrix_name(error, "input_vecs")
            raise
        self.weights, self.bias, (mistake_count,), _ = trainer.get_result()
        return mistake_count

    def _run_epochs(self, trainer: TutorialTrainer, n_epochs: int) -> None:
        """Run up to `n_epochs` epochs. Commit the finished ones, even on error."""
        # The trainer updates a copy of the model, and committing that copy would
        # silently overwrite any change that the activator made to `self`.
        snapshot = trainer.calls_activator and self._get_state_snapshot()
        try:
            trainer.run_epochs(n_epochs)
            if snapshot and snapshot != self._get_state_snapshot():
                raise RuntimeError(
                    "weights, bias or activator was modified during train(). "
                    "The activator must not modify the model."
                )
            self._commit_state(trainer)
        except BaseException:
            if trainer.n_epochs:
                self._commit_state(trainer)
            raise

    def _commit_state(self, trainer: TutorialTrainer) -> None:
        self.weights, self.bias, self.mistakes, self.squared_errors = (
            trainer.get_result()
        )

    def _get_state_snapshot(self) -> list[object]:
        weights = self.weights if isinstance(self.weights, Iterable) else ()
        return [*weights, self.bias, self.activator]

    def _run_epochs_with_output(
        self, trainer: TutorialTrainer, n_epochs: int, progress: bool
    ) -> None:
        """Run the epochs in batches, and print or redraw between the batches."""
        if self._prints_epochs:
            epochs_per_call = 1
        else:
            epochs_per_call = _progress.get_epochs_per_redraw(trainer.epoch_work)
        with _progress.open_epoch_bar(n_epochs, progress) as update_progress:
            for epoch in range(0, n_epochs, epochs_per_call):
                if self._prints_epochs:
                    print(f"EPOCH {epoch}\nBefore\t{self}")
                self._run_epochs(trainer, min(epochs_per_call, n_epochs - epoch))
                update_progress(trainer.n_epochs, self.mistakes[-1])
                if self._prints_epochs:
                    print(f"After\t{self}")
                elif trainer.converged:
                    break
        self._run_epochs(trainer, 0)


_BASE_HOOKS = {
    name: vars(BasePerceptron)[name]
    for name in ("predict", "_update_weights", "_one_iteration", "_train_one_epoch")
}
_BASE_HOOK_FUNCTIONS = tuple(_BASE_HOOKS.values())
# Reading `vars(model)` instead would materialize the instance dictionary, which
# slows down every later attribute access.
_get_hook_functions = attrgetter(*(f"{name}.__func__" for name in _BASE_HOOKS))


def _is_overridden(model: BasePerceptron, name: str) -> bool:
    return getattr(getattr(model, name), "__func__", None) is not _BASE_HOOKS[name]


def _has_overridden_hook(model: BasePerceptron) -> bool:
    try:
        return _get_hook_functions(model) != _BASE_HOOK_FUNCTIONS
    except AttributeError:  # A hook was replaced by a callable that is not a method.
        return True


def _get_epoch_override(model: BasePerceptron) -> subclasses.EpochMethod | None:
    """Return the overridden `_one_iteration` or `_train_one_epoch`, or None."""
    overrides_one_iteration = _is_overridden(model, "_one_iteration")
    if _is_overridden(model, "_train_one_epoch") and (
        model._prints_epochs or not overrides_one_iteration
    ):
        return model._train_one_epoch
    return model._one_iteration if overrides_one_iteration else None


def _map_threshold_outputs(
    threshold: Threshold, output_indices: IndexArray
) -> NDArray[Any]:
    """Map index 0 to `false_output` and index 1 to `true_output`."""
    outputs = np.array([threshold.false_output, threshold.true_output])
    if outputs.dtype == output_indices.dtype and outputs.tolist() == [0, 1]:
        return output_indices
    return outputs.take(output_indices)
