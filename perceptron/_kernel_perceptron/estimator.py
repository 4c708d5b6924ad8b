"""The scikit-learn interface of the kernel perceptron."""

from copy import copy
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from perceptron import _serialization
from perceptron._backend.dispatch import compiled_backend
from perceptron._backend.protocol import Backend
from perceptron._kernel_perceptron import blocks, kernels, training
from perceptron._kernel_perceptron.kernels import FeatureMatrix, KernelOption
from perceptron._utils import errors
from perceptron._utils.arrays import CsrMatrix, Float64Array, Int32Array, Matrix
from perceptron._validation import features, frames, labels, parameters
from perceptron._validation.parameters import (
    make_number_constraint,
    make_string_constraint,
    validate_parameter,
)

# With the default kernel, gamma and max_iter, a model that underfits is retrained with
# gamma and MIN_EPOCHS multiplied by the next factor. The last factor is the fallback.
GAMMA_FACTORS = 1, 10, 100, 1

CONSTRAINTS = parameters.CONSTRAINTS | {
    "kernel": [
        *map(make_string_constraint, kernels.KERNEL_NAMES),
        ("a callable", callable),
    ],
    "gamma": [
        make_string_constraint("scale"),
        make_string_constraint("auto"),
        *parameters.CONSTRAINTS["eta0"],
    ],
    "degree": parameters.CONSTRAINTS["max_iter"],
    "coef0": [make_number_constraint(Real, "a finite float", np.isfinite)],
    "max_iter": [make_string_constraint("auto"), *parameters.CONSTRAINTS["max_iter"]],
}


class BaseKernelPerceptron(ClassifierMixin, BaseEstimator):
    """The methods of `perceptron.sklearn.KernelPerceptron`.

    The public class defines the constructor, which sets the parameters below.
    """

    kernel: KernelOption
    gamma: float | str
    degree: int
    coef0: float
    fit_intercept: bool
    margin: float
    average: bool
    max_iter: int | str
    shuffle: bool
    random_state: int | np.random.RandomState | None
    verbose: int

    _backend: ClassVar[Backend] = compiled_backend

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit a new model. If the call raises, the estimator is unchanged.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The training samples. For `kernel="precomputed"`, the Gram matrix of
            shape (n_samples, n_samples).
        y : array-like of shape (n_samples,)
            The class labels, with at least two distinct values.
        sample_weight : array-like of shape (n_samples,), default=None
            Non-negative factors for the updates of each sample. A sample of weight 0
            is excluded. If None, every weight is 1.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        for name, value in self.get_params(deep=False).items():
            if name in CONSTRAINTS:
                validate_parameter("KernelPerceptron", name, value, CONSTRAINTS[name])
        matrix, feature_attributes = features.validate_fit_input(self._backend, X)
        X = _validate_finite_rows(matrix, X)
        n_samples, n_features = matrix.shape
        if self.kernel == "precomputed" and n_samples != n_features:
            raise ValueError(
                f"X must be square for kernel='precomputed', got shape {matrix.shape}."
            )
        classes, y_encoded = labels.factorize_labels(labels.as_targets(y, n_samples))
        if len(classes) < 2:
            raise ValueError(
                "y must have at least 2 classes, but has only 1 class: "
                f"{classes.tolist()}."
            )
        sample_weight = _validate_sample_weight(sample_weight, n_samples)

        model = copy(self)
        model.__dict__.pop("feature_names_in_", None)
        model.__dict__.update(feature_attributes)
        model.classes_ = classes
        model._fit_validated(X, y_encoded, sample_weight)
        self.__dict__ = (
            model.__dict__
        )  # One assignment is atomic under KeyboardInterrupt.
        return self

    @np.errstate(over="ignore", invalid="ignore")  # Each epoch checks for overflow.
    def _fit_validated(
        self, X: FeatureMatrix, y_encoded: Int32Array, sample_weight: Float64Array
    ) -> None:
        """Train on validated input, and set the fitted attributes."""
        n_classes = len(self.classes_)
        is_binary = n_classes == 2
        order = np.flatnonzero(sample_weight)
        if self.shuffle:
            check_random_state(self.random_state).shuffle(order)
        gamma, dtype = kernels.resolve_gamma_and_dtype(X, self.kernel, self.gamma)
        # The binary model is the difference of two classes, so each gets half a step.
        step_sizes = sample_weight[order] / (2 if is_binary else 1)
        problem = training.DualProblem(
            X, order, y_encoded[order], step_sizes, n_classes, dtype
        )
        params = training.DualParams(
            fit_intercept=self.fit_intercept,
            margin=self.margin,
            average=bool(self.average),
            max_iter=self.max_iter,
            verbose=bool(self.verbose),
        )
        adapts_gamma = (self.kernel, self.gamma, self.max_iter) == (
            "rbf",
            "scale",
            "auto",
        )
        for factor in GAMMA_FACTORS if adapts_gamma else [1]:
            self.gamma_ = factor * gamma
            min_epochs = factor * training.MIN_EPOCHS
            result = training.train_dual(
                self._backend, problem, self._make_kernel_function(), params, min_epochs
            )
            if not result.underfits:
                break
        self.mistakes_ = result.mistakes
        self.n_iter_ = len(result.mistakes)
        self.converged_ = result.converged

        dual_coef = np.zeros((len(y_encoded), n_classes))
        dual_coef[order] = result.dual_coef
        if is_binary:
            dual_coef = np.diff(dual_coef)
        self.support_ = np.flatnonzero(dual_coef.any(axis=1))
        self.dual_coef_ = dual_coef[self.support_].T
        self.intercept_ = dual_coef.sum(axis=0) * self.fit_intercept
        if self.kernel == "precomputed":
            self.support_vectors_ = np.empty((0, 0))
        else:
            self.support_vectors_ = X[self.support_].astype(float, copy=False)

    def _make_kernel_function(self) -> kernels.KernelFunction:
        return kernels.KernelFunction(self.kernel, self.gamma_, self.degree, self.coef0)

    def decision_function(self, X: Any) -> Float64Array:
        """Compute `kernel(X, support_vectors_) @ dual_coef_.T + intercept_`.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The samples. For `kernel="precomputed"`, the kernel matrix of shape
            (n_samples, n_training_samples).

        Returns
        -------
        scores : ndarray of shape (n_samples,) or (n_samples, n_classes)
            The score of each class. With two classes, one score per sample, which
            is positive for `classes_[1]`.
        """
        check_is_fitted(self)
        matrix = features.validate_predict_input(
            self._backend, self, X, self.n_features_in_
        )
        X = _validate_finite_rows(matrix, X)
        kernel = self._make_kernel_function()
        dual_coef = self.dual_coef_.T
        scores = np.tile(self.intercept_, (X.shape[0], 1))
        for block in blocks.split_indices(np.arange(len(scores))):
            for support_block in blocks.split_indices(np.arange(len(dual_coef))):
                if self.kernel == "precomputed":
                    column_indices = self.support_[support_block]
                else:
                    column_indices = support_block
                gram = kernel.compute_gram(
                    X, block, self.support_vectors_, column_indices
                )
                scores[block] += gram @ dual_coef[support_block]
        return scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, X: Any) -> NDArray[Any]:
        """Predict the class of each sample.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The samples. For `kernel="precomputed"`, the kernel matrix of shape
            (n_samples, n_training_samples).

        Returns
        -------
        y_pred : ndarray of shape (n_samples,)
            The element of `classes_` with the highest score.
        """
        scores = self.decision_function(X)
        return self.classes_.take(scores > 0 if scores.ndim == 1 else scores.argmax(1))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = self.kernel == "precomputed"
        return tags

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {_serialization.FORMAT_KEY: _serialization.FORMAT}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(_serialization.get_flat_attributes(state))


@np.errstate(invalid="ignore")  # Multiplying by 0 turns infinity into NaN.
def _validate_finite_rows(matrix: Matrix, X: Any) -> FeatureMatrix:
    """Return `matrix` as an array or a SciPy CSR array, after a finiteness check.

    `X` is the caller's original input, which provides the column name for an error.
    """
    rows: FeatureMatrix = matrix
    if isinstance(matrix, CsrMatrix):
        arrays = matrix.data.astype(float), matrix.indices, matrix.indptr
        rows = sparse.csr_array(arrays, matrix.shape, copy=True)
        rows.sum_duplicates()
    for block in blocks.split_indices(np.arange(rows.shape[0])):
        is_finite = np.isfinite((rows[block] * 0.0).sum(axis=1))
        if not is_finite.all():
            with frames.ColumnErrorContext(X):
                raise errors.make_nonfinite_row_error(block[is_finite.argmin()])
    return rows


def _validate_sample_weight(sample_weight: Any, n_samples: int) -> Float64Array:
    """Return non-negative weights that are not all zero. None gives ones."""
    weights = labels.validate_sample_weight(sample_weight, n_samples)
    if weights is None:
        return np.ones(n_samples)
    if weights.min() < 0:
        raise ValueError(
            f"sample_weight must be non-negative, got {weights.min()} "
            f"at index {weights.argmin()}."
        )
    if not weights.any():
        raise ValueError("sample_weight must have a positive value, got all zeros.")
    return weights
