"""The methods of the averaged classifier."""

from functools import lru_cache
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.utils import check_random_state

from perceptron._averaged.dataset import explain_nonfinite_values
from perceptron._averaged.stream import compute_batch_update
from perceptron._averaged.training import (
    AveragedParams,
    TrainingResult,
    fit_averaged_model,
    make_zero_model,
)
from perceptron._backend.types import TrainingData
from perceptron._linear.base import BaseLinearClassifier
from perceptron._linear.conversion import copy_fitted_state
from perceptron._linear.fitted_state import Attributes, FittedState
from perceptron._linear.model import count_models
from perceptron._linear.params import check_streamable_class_weight
from perceptron._linear.seeds import MAX_SEED, get_seeded_generator
from perceptron._utils.arrays import Float64Array, Int32Array, Matrix
from perceptron._validation import features, labels
from perceptron._validation.frames import ColumnErrorContext
from perceptron._validation.inputs import check_size
from perceptron._validation.parameters import (
    CONSTRAINTS,
    make_string_constraint,
    validate_parameter,
)

_CONSTRAINTS = {
    "margin_scale": CONSTRAINTS["eta0"],
    "max_iter": [make_string_constraint("auto"), *CONSTRAINTS["max_iter"]],
    "random_state": CONSTRAINTS["random_state"],
    "verbose": CONSTRAINTS["verbose"],
}


class BaseAveragedClassifier(BaseLinearClassifier):
    """The methods of `perceptron.sklearn.AveragedPerceptronClassifier`.

    The public class defines the constructor, which sets the parameters below.
    """

    margin_scale: float
    max_iter: int | str
    class_weight: dict[Any, float] | str | None
    random_state: int | np.random.RandomState | None
    verbose: int

    temperature_: float
    n_samples_seen_: int

    n_jobs: ClassVar[None] = None  # for prediction

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train and calibrate a new model.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The training samples, in any units. All values must be finite.
        y : array-like of shape (n_samples,)
            The labels, of at least two classes.
        sample_weight : array-like of shape (n_samples,), default=None
            The non-negative weight of each sample, which is multiplied by its class
            weight. Only the ratios matter. None means equal weights.

        Returns
        -------
        self : AveragedPerceptronClassifier
            The fitted estimator.

        Raises
        ------
        ValueError
            If a parameter or the input is invalid. The estimator is then unchanged.
        """
        backend, params = self._backend, self._validate_averaged_params()
        matrix, changes = features.validate_fit_input(
            backend, X, sort_like_sklearn=False
        )
        n_samples = matrix.shape[0]
        classes, y_encoded = labels.factorize_labels(labels.as_targets(y, n_samples))
        data = self._make_training_data(matrix, y_encoded, classes, sample_weight)
        labels.check_any_weight(data.sample_weight)
        with ColumnErrorContext(X), explain_nonfinite_values(backend, matrix):
            model, result = fit_averaged_model(
                backend, data, len(classes), params, self._get_generator(0)
            )
        changes |= _get_result_attributes(result, classes, n_samples)
        FittedState(self.__dict__).commit_model(model, model, changes, [], True)
        return self

    def partial_fit(
        self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None
    ) -> Self:
        """Continue training and calibration with one pass over a batch of samples.

        The first batch, also the first after `fit`, fixes the scaling of the features.
        It should be a random sample of at least a hundred rows. Each batch is scored
        before it is trained on, so repeating batches makes `predict_proba`
        overconfident.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The batch. All values must be finite.
        y : array-like of shape (n_samples,)
            The labels, each of which must be in `classes`.
        classes : array-like of shape (n_classes,), default=None
            All labels of the stream. Required in the first call. A later call may
            pass a superset, and the new classes start from zero weights.
        sample_weight : array-like of shape (n_samples,), default=None
            The non-negative weight of each sample, which is multiplied by its class
            weight. None means 1 for all samples.

        Returns
        -------
        self : AveragedPerceptronClassifier
            The updated estimator.

        Raises
        ------
        ValueError
            If a parameter or the input is invalid, or if `class_weight` is
            "balanced". The estimator is then unchanged.
        """
        backend, params = self._backend, self._validate_averaged_params()
        check_streamable_class_weight(self.class_weight)
        state = FittedState(self.__dict__)
        classes = labels.validate_classes(state.get_classes(), classes)
        is_new_model = not state.has_weights()
        changes: Attributes = {}
        if is_new_model:
            matrix, changes = features.validate_fit_input(
                backend, X, sort_like_sklearn=False
            )
        else:
            n_features, _ = state.validate_shapes()
            matrix = features.validate_predict_input(backend, self, X, n_features)
        n_samples = matrix.shape[0]
        y_encoded = labels.encode_labels(labels.as_targets(y, n_samples), classes)
        data = self._make_training_data(matrix, y_encoded, classes, sample_weight)

        stream, temperature, n_samples_seen = None, None, 0
        if is_new_model:
            labels.check_any_weight(data.sample_weight)
            model = make_zero_model(backend, matrix, len(classes), average=True)
        else:
            stream, temperature, n_samples_seen = state.get_stream_state()
            model = state.resume_model(classes, average=True)
            if model.average and not model.average.step_counts.any():
                # The mean restarts, with `coef_` in place of the earlier samples.
                model.average.step_counts.fill(max(1, n_samples_seen))
        rng = self._get_generator(n_samples_seen)
        with ColumnErrorContext(X), explain_nonfinite_values(backend, matrix):
            update = compute_batch_update(
                backend,
                data,
                model,
                stream,
                temperature,
                params._replace(verbose=0),
                rng,
            )
        n_samples_seen += n_samples
        changes |= _get_result_attributes(update.result, classes, n_samples_seen)
        state.commit_stream(
            model, update.active_model, update.stream, changes, update.mutations
        )
        return self

    def predict_proba(self, X: Any) -> Float64Array:
        """Compute the calibrated probability of each class.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The samples.

        Returns
        -------
        probabilities : ndarray of shape (n_samples, n_classes)
            The softmax of `decision_function(X) / temperature_`, in the order of
            `classes_`. The argmax of each row is the class that `predict` returns.
        """
        scores = self._compute_score_matrix(X)
        temperature = FittedState(self.__dict__).get_temperature()
        return self._backend.compute_probabilities(scores, temperature, False)

    def predict_log_proba(self, X: Any) -> Float64Array:
        """Compute the natural logarithm of `predict_proba`, without underflow.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The samples.

        Returns
        -------
        log_probabilities : ndarray of shape (n_samples, n_classes)
            The log-probability of each class, in the order of `classes_`.
        """
        scores = self._compute_score_matrix(X)
        temperature = FittedState(self.__dict__).get_temperature()
        return self._backend.compute_probabilities(scores, temperature, True)

    def to_sklearn(self) -> LogisticRegression:
        """Convert the fitted model to a plain scikit-learn estimator.

        Returns
        -------
        model : sklearn.linear_model.LogisticRegression
            An estimator whose coefficients are `coef_ / temperature_`. Its predictions
            and probabilities are the same up to rounding, and it unpickles and exports
            to ONNX without this library. Its `fit` would train a logistic regression.

        Raises
        ------
        sklearn.exceptions.NotFittedError
            If the estimator has no model.
        """
        FittedState(self.__dict__).check_has_weights()
        model = copy_fitted_state(self, LogisticRegression())
        model.set_params(max_iter=LogisticRegression().max_iter, verbose=0)
        temperature = FittedState(self.__dict__).get_temperature()
        model.coef_ /= temperature
        model.intercept_ /= temperature
        model.n_iter_ = np.array([getattr(self, "n_iter_", 0)], np.int32)
        return model

    def _validate_averaged_params(self) -> AveragedParams:
        name = type(self).__name__
        if self.class_weight is not None:
            validate_parameter(
                name, "class_weight", self.class_weight, CONSTRAINTS["class_weight"]
            )
        values = self.margin_scale, self.max_iter, self.random_state, self.verbose
        try:
            return _validate_values_cached(name, *values)
        except TypeError:  # A value is unhashable or invalid.
            pass
        return _validate_values(name, *values)

    def _get_generator(self, n_samples_seen: int) -> np.random.RandomState:
        """Return a generator that is valid until this thread's next training call."""
        seed = self.random_state
        if seed is None or isinstance(seed, np.random.RandomState):
            seed = check_random_state(seed).randint(MAX_SEED)
        return get_seeded_generator((int(seed) + n_samples_seen) % 2**32)

    def _make_training_data(
        self,
        X: Matrix,
        y_encoded: Int32Array,
        classes: labels.LabelArray,
        sample_weight: Any,
    ) -> TrainingData:
        """Return the data with the class weights multiplied into `sample_weight`."""
        labels.check_class_count(len(classes))
        check_size(X.shape[1], count_models(len(classes)))
        weights = labels.validate_sample_weight(sample_weight, len(y_encoded))
        class_weight = labels.compute_class_weight(
            self.class_weight, classes, y_encoded, weights
        )
        for name, values in ("sample_weight", weights), ("class_weight", class_weight):
            if values is not None and values.min() < 0:
                raise ValueError(f"{name} must be non-negative, got {values.min()}.")
        if class_weight is not None:
            class_weight = class_weight[y_encoded]
            weights = class_weight if weights is None else weights * class_weight
        return TrainingData(X, y_encoded, weights, None)


def _validate_values(estimator_name: str, *values: Any) -> AveragedParams:
    margin_scale, max_iter, _, verbose = (
        validate_parameter(estimator_name, name, value, constraints)
        for (name, constraints), value in zip(_CONSTRAINTS.items(), values, strict=True)
    )
    return AveragedParams(
        margin_scale, None if max_iter == "auto" else max_iter, verbose
    )


_validate_values_cached = lru_cache(maxsize=32, typed=True)(_validate_values)


def _get_result_attributes(
    result: TrainingResult, classes: labels.LabelArray, n_samples_seen: int
) -> Attributes:
    return {
        "classes_": classes,
        "temperature_": result.calibration.temperature,
        "mistakes_": result.mistakes,
        "n_iter_": len(result.mistakes),
        "n_samples_seen_": n_samples_seen,
    }
