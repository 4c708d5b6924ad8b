"""Prediction, sparsification, copying and pickling for the linear classifiers."""

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn import get_config
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags

from perceptron import _serialization
from perceptron._backend.dispatch import compiled_backend
from perceptron._backend.predict import compute_scores, predict_class_indices
from perceptron._backend.protocol import Backend
from perceptron._linear.fitted_state import (
    FittedState,
    compute_single_scores,
    make_not_fitted_error,
    predict_single_label,
)
from perceptron._linear.predict import run_prediction
from perceptron._serialization import old_estimators
from perceptron._utils.arrays import Float64Array
from perceptron._validation import labels
from perceptron._validation.sparse import is_sparse


class BaseLinearClassifier(ClassifierMixin, BaseEstimator):
    """The methods that depend only on the attributes that `FittedState` manages."""

    _backend: ClassVar[Backend] = compiled_backend

    classes_: NDArray[Any]
    intercept_: Float64Array
    n_features_in_: int
    n_iter_: int
    mistakes_: list[int]

    @property
    def coef_(self) -> Any:
        """The weights, of shape (n_models, n_features).

        A mean that `partial_fit` maintains is computed on first access after training.
        """
        return FittedState(self.__dict__).get_coef(type(self).__name__)

    @coef_.setter
    def coef_(self, coef: Any) -> None:
        FittedState(self.__dict__).set_coef(coef)

    @coef_.deleter
    def coef_(self) -> None:
        FittedState(self.__dict__).delete_coef()

    def decision_function(self, X: Any) -> Float64Array:
        """Compute the scores `X @ coef_.T + intercept_`.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The samples.

        Returns
        -------
        scores : ndarray of shape (n_samples,) or (n_samples, n_classes)
            For two classes, one score for each sample, which is positive for
            `classes_[1]`. Otherwise one score for each sample and class.
        """
        scores = run_prediction(self._backend, self, X, compute_scores)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict(self, X: Any) -> NDArray[Any]:
        """Predict the class of each sample from its `decision_function`.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The samples.

        Returns
        -------
        y_pred : ndarray of shape (n_samples,)
            The label with the highest score. A tie gives the first such label in
            `classes_`.
        """
        attributes = self.__dict__
        if (
            type(self).decision_function is _BASE_DECISION_FUNCTION
            and "decision_function" not in attributes
        ):
            backend = self._backend
            if (label := predict_single_label(backend, attributes, X)) is not None:
                return label
            class_indices = run_prediction(backend, self, X, predict_class_indices)
        elif (scores := np.asarray(self.decision_function(X))).ndim == 1:
            class_indices = (scores > 0).astype(np.intp)
        else:
            class_indices = scores.argmax(axis=1)
        if (classes := FittedState(attributes).get_classes()) is None:
            raise make_not_fitted_error()
        return np.asarray(classes).take(class_indices)

    def _compute_score_matrix(self, X: Any) -> Float64Array:
        """Return `decision_function(X)` with shape (n_samples, n_models)."""
        attributes = self.__dict__
        if (
            type(self).decision_function is _BASE_DECISION_FUNCTION
            and "decision_function" not in attributes
            and (scores := compute_single_scores(self._backend, attributes, X))
            is not None
        ):
            return scores
        scores = np.asarray(self.decision_function(X), np.float64)
        return scores.reshape(len(scores), -1)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Compute the accuracy of `predict`.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The test samples.
        y : array-like of shape (n_samples,)
            The true labels.
        sample_weight : array-like of shape (n_samples,), default=None
            The weight of each sample in the mean. None means equal weights.

        Returns
        -------
        accuracy : float
            The weighted fraction of correctly classified samples.
        """
        return float(super().score(X, labels.as_targets(y, warn=False), sample_weight))

    def sparsify(self) -> Self:
        """Convert `coef_` to a CSR matrix of the same shape.

        This reduces memory use and pickle size if most weights are zero, as with
        hashed features or an L1 penalty. The state of an average is compressed too.
        Predictions do not change, and `partial_fit` makes `coef_` dense again.

        Returns
        -------
        self : object
            The estimator.

        Raises
        ------
        sklearn.exceptions.NotFittedError
            If the estimator has no model.
        """
        state = FittedState(self.__dict__)
        state.check_has_weights()
        state.discard_stale_average()
        use_array = get_config().get("sparse_interface") == "sparray"
        self.coef_ = (sparse.csr_array if use_array else sparse.csr_matrix)(self.coef_)
        state.pack_average()
        return self

    def densify(self) -> Self:
        """Convert `coef_` to a dense array of the same shape, reversing `sparsify`.

        Returns
        -------
        self : object
            The estimator.

        Raises
        ------
        sklearn.exceptions.NotFittedError
            If the estimator has no model.
        """
        FittedState(self.__dict__).check_has_weights()
        if is_sparse(self.coef_):
            self.coef_ = self.coef_.toarray()
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __copy__(self) -> Self:
        """Return a copy that shares no array that `partial_fit` updates in place."""
        duplicate = type(self).__new__(type(self))
        duplicate.__dict__.update(FittedState(self.__dict__).copy_attributes())
        return duplicate

    def __getstate__(self) -> dict[str, Any]:
        state = {
            **super().__getstate__(),
            _serialization.FORMAT_KEY: _serialization.FORMAT,
        }
        # `coef_` may be sparse without a call of `sparsify`: assigned, or unpickled.
        FittedState(state).pack_average()
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        attributes = _serialization.get_flat_attributes(state)
        if old_estimators.is_old_format(state):
            attributes = old_estimators.migrate_state(state)
        FittedState(attributes).check_average()
        super().__setstate__(attributes)


_BASE_DECISION_FUNCTION = BaseLinearClassifier.decision_function
