"""The scikit-learn estimators: a drop-in `Perceptron`, and two more accurate ones."""

from typing import Any, Self

import numpy as np

try:
    from sklearn import __version__ as _sklearn_version
except ImportError as error:
    raise ImportError(
        "perceptron.sklearn needs scikit-learn: run `pip install scikit-learn`, "
        "or install fast-perceptron with its `sklearn` extra"
    ) from error

from perceptron._utils.versions import require_version

require_version("scikit-learn", _sklearn_version, "1.6")

from sklearn import linear_model

from perceptron._averaged.estimator import BaseAveragedClassifier
from perceptron._backend.types import TrainingData
from perceptron._kernel_perceptron.estimator import BaseKernelPerceptron
from perceptron._kernel_perceptron.kernels import KernelOption
from perceptron._linear.base import BaseLinearClassifier
from perceptron._linear.conversion import copy_fitted_state
from perceptron._linear.fitted_state import (
    FittedState,
)
from perceptron._linear.params import (
    ValidatedParams,
    make_solver_params,
    validate_params,
)
from perceptron._linear.solver import compute_epoch_update, fit_model
from perceptron._linear.stopping import warn_if_reached_max_iter
from perceptron._utils.arrays import CsrMatrix, Int32Array, Matrix
from perceptron._validation import features, labels
from perceptron._validation.frames import ColumnErrorContext

__all__ = ["AveragedPerceptronClassifier", "KernelPerceptron", "Perceptron"]


class Perceptron(BaseLinearClassifier):
    """Linear perceptron classifier that gives scikit-learn's model, faster.

    For the same parameters, input and `random_state`, the fitted attributes are
    bit-identical to those of `sklearn.linear_model.Perceptron`, with two exceptions
    that are described under Notes. `average`, `multi_class`, `margin` and
    `intercept_rate` are additions, whose defaults give scikit-learn's behavior.

    In the shapes below, `n_models` is 1 for two classes and `n_classes` otherwise.

    Parameters
    ----------
    penalty : {"l2", "l1", "elasticnet"} or None, default=None
        The regularization term. "l2" shrinks all weights at each step, "l1" drives
        some to exactly zero, and "elasticnet" combines both.
    alpha : float, default=0.0001
        The non-negative coefficient of the penalty. Unused if `penalty` is None.
    l1_ratio : float, default=0.15
        The fraction of L1 in the "elasticnet" penalty, in [0, 1].
    fit_intercept : bool, default=True
        Whether to train `intercept_`. If False, it keeps its initial value.
    max_iter : int, default=1000
        The maximum number of epochs in `fit`. `partial_fit` always runs one.
    tol : float or None, default=1e-3
        An epoch counts as an improvement if its mean objective (loss plus penalty)
        is at least `tol` below the best so far. If None, `fit` runs `max_iter`
        epochs.
    shuffle : bool, default=True
        Whether to permute the samples before each epoch.
    verbose : int, default=0
        If nonzero, `fit` shows a progress bar.
    eta0 : float, default=1.0
        The constant learning rate, which multiplies every update. Must be positive.
    n_jobs : int or None, default=None
        The maximum number of threads for one-vs-rest training and for prediction.
        None means 1, unless `joblib.parallel_config` sets a thread count. -1 means
        all processors. The results do not depend on it.
    random_state : int, numpy.random.RandomState or None, default=0
        The source of the permutations and of the validation split. An int gives
        reproducible results. None uses NumPy's global generator.
    early_stopping : bool, default=False
        Whether to exclude a stratified validation set from training, and apply
        `tol` to its accuracy instead of the training objective.
    validation_fraction : float, default=0.1
        The fraction of samples in the validation set, in (0, 1). Used only with
        `early_stopping`.
    n_iter_no_change : int, default=5
        The number of consecutive epochs without improvement after which `fit`
        stops. Each one-vs-rest model stops independently.
    class_weight : dict, "balanced" or None, default=None
        A dict maps labels to factors for their samples' updates, which are 1 for
        the other labels. "balanced" uses `n_samples / (n_classes * class_count)`.
    warm_start : bool, default=False
        Whether `fit` starts from the current `coef_` and `intercept_` instead of
        zeros.
    average : bool, default=False
        Whether `coef_` and `intercept_` are the means over all training steps
        instead of the last values. This usually improves accuracy on noisy data.
    multi_class : {"ovr", "joint"}, default="ovr"
        The strategy for three or more classes. "ovr" trains one binary model for
        each class. "joint" trains one argmax model, in which a mistake updates the
        true class and the competing class with the highest score.
    margin : float, default=0.0
        A sample causes an update if its signed score is at most `margin`. With
        "joint", that score is the true class's minus the competing class's.
        `margin=1` gives the hinge loss. Must be non-negative.
    intercept_rate : float or "auto", default="auto"
        The non-negative factor of the intercept's update. "auto" is 0.01 for
        sparse input and 1 for dense input, as in scikit-learn.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted class labels.
    coef_ : ndarray of shape (n_models, n_features)
        The weights, or a sparse matrix of them after `sparsify`. For two classes, a
        positive score predicts `classes_[1]`. It may be assigned or edited.
    intercept_ : ndarray of shape (n_models,)
        The constant term of each score. It may be assigned or edited.
    n_features_in_ : int
        The number of features in the training data.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The column names. Defined only if X was a data frame with string names.
    n_iter_ : int
        The number of epochs in the last call: the maximum over the models.
    t_ : float
        One plus the number of training steps. `fit` sets it to
        `1 + n_iter_ * n_samples`, and `partial_fit` adds `n_samples`.
    mistakes_ : list of int, of length n_iter_
        The number of mistakes in each epoch of the last call, summed over the
        models.
    converged_ : bool
        Whether each model's last epoch had no mistake, and `predict` is correct on
        every sample of the last call.
    intercept_rate_ : float
        The value that `intercept_rate` resolved to in the last call.

    See Also
    --------
    AveragedPerceptronClassifier : A more accurate perceptron, with probabilities.
    KernelPerceptron : A perceptron with a nonlinear decision boundary.
    perceptron.dask.fit : Train this estimator on Dask arrays.

    Notes
    -----
    Extended training: on at most 200 samples, with a `tol` and without `penalty` or
    `early_stopping`, `fit` continues past scikit-learn's stopping criterion if the
    model misclassifies a training sample. It keeps the result only if that
    classifies every sample correctly.

    float32 input is trained in float64, and gives the model of `X.astype(float)`.

    If `fit` or `partial_fit` raises, even KeyboardInterrupt, the estimator is never
    partially updated.

    Examples
    --------
    >>> from perceptron.sklearn import Perceptron
    >>> X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 0, 0, 1]
    >>> model = Perceptron().fit(X, y)
    >>> model.predict([[1, 1], [0, 1]]).tolist()
    [1, 0]
    >>> model.coef_.shape, model.intercept_.shape
    ((1, 2), (1,))

    Train on a stream of batches:

    >>> model = Perceptron(average=True)
    >>> for _ in range(50):
    ...     model = model.partial_fit(X, y, classes=[0, 1])
    >>> model.score(X, y)
    1.0
    """

    # scikit-learn's class has these too, and exporters read them.
    loss, learning_rate, epsilon, power_t = "perceptron", "constant", 0.1, 0.5

    intercept_rate_: float
    t_: float
    converged_: bool

    def __init__(
        self,
        *,
        penalty: str | None = None,
        alpha: float = 0.0001,
        l1_ratio: float = 0.15,
        fit_intercept: bool = True,
        max_iter: int = 1000,
        tol: float | None = 1e-3,
        shuffle: bool = True,
        verbose: int = 0,
        eta0: float = 1.0,
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = 0,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 5,
        class_weight: dict[Any, float] | str | None = None,
        warm_start: bool = False,
        average: bool = False,
        multi_class: str = "ovr",
        margin: float = 0.0,
        intercept_rate: float | str = "auto",
    ) -> None:
        self.penalty = penalty
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.max_iter = max_iter
        self.tol = tol
        self.shuffle = shuffle
        self.verbose = verbose
        self.eta0 = eta0
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.class_weight = class_weight
        self.warm_start = warm_start
        self.average = average
        self.multi_class = multi_class
        self.margin = margin
        self.intercept_rate = intercept_rate

    def fit(
        self,
        X: Any,
        y: Any,
        coef_init: Any = None,
        intercept_init: Any = None,
        sample_weight: Any = None,
    ) -> Self:
        """Train a new model, or continue from the current one with `warm_start`.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The training samples. All values must be finite.
        y : array-like of shape (n_samples,)
            The labels, of at least two classes.
        coef_init : array-like of shape (n_models, n_features), default=None
            The initial weights, which are copied. `n_models` is 1 for two classes
            and `n_classes` otherwise. None means zeros, or `coef_` with
            `warm_start`.
        intercept_init : array-like of shape (n_models,), default=None
            The initial intercepts. None means zeros, or `intercept_` with
            `warm_start`.
        sample_weight : array-like of shape (n_samples,), default=None
            The factor of each sample's updates, which is multiplied by its class
            weight. None means 1 for all samples.

        Returns
        -------
        self : Perceptron
            The fitted estimator.

        Raises
        ------
        ValueError
            If a parameter or the input is invalid, or if the weights overflow. The
            estimator is then unchanged.

        Warns
        -----
        sklearn.exceptions.ConvergenceWarning
            If `tol` is not None and training reaches `max_iter` epochs.
        """
        backend, state = self._backend, FittedState(self.__dict__)
        params = validate_params(self)
        matrix, input_attributes = features.validate_fit_input(backend, X)
        n_samples, n_features = matrix.shape
        classes, y_encoded = labels.factorize_labels(labels.as_targets(y, n_samples))
        data = _make_training_data(params, matrix, y_encoded, sample_weight, classes)
        labels.check_any_weight(data.sample_weight)
        initial = state.make_initial_state(
            params,
            classes,
            n_features,
            type(matrix) is CsrMatrix,
            input_attributes,
            coef_init,
            intercept_init,
        )
        solver_params = make_solver_params(
            params, len(classes), initial.intercept_rate, single_epoch=False
        )
        with ColumnErrorContext(X):
            result = fit_model(
                backend, data, initial.model, solver_params, params.training_options
            )
        state.commit_fit(initial, result, n_samples)
        warn_if_reached_max_iter(result)
        return self

    def partial_fit(
        self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None
    ) -> Self:
        """Continue training for one epoch over a batch of samples.

        `max_iter` and `tol` do not apply. The first call rejects
        `early_stopping=True` and `class_weight="balanced"`.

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
            The factor of each sample's updates, which is multiplied by its class
            weight. None means 1 for all samples.

        Returns
        -------
        self : Perceptron
            The updated estimator.

        Raises
        ------
        ValueError
            If a parameter or the input is invalid, or if the weights overflow. The
            estimator is then unchanged.
        """
        backend, state = self._backend, FittedState(self.__dict__)
        params = validate_params(self)
        if (known_classes := state.get_classes()) is None:
            params.check_partial_fit()
        classes = labels.validate_classes(known_classes, classes)
        if state.has_weights():
            model = state.resume_model(classes, params.average)
            n_features = model.weights.shape[1]
            matrix = features.validate_predict_input(backend, self, X, n_features, True)
            is_sparse_input = type(matrix) is CsrMatrix
            initial = state.make_resumed_state(params, classes, model, is_sparse_input)
        else:
            matrix, input_attributes = features.validate_fit_input(backend, X)
            is_sparse_input = type(matrix) is CsrMatrix
            initial = state.make_initial_state(
                params, classes, matrix.shape[1], is_sparse_input, input_attributes
            )
        n_samples = matrix.shape[0]
        y_encoded = labels.encode_labels(labels.as_targets(y, n_samples), classes)
        data = _make_training_data(params, matrix, y_encoded, sample_weight, classes)
        solver_params = make_solver_params(
            params, len(classes), initial.intercept_rate, single_epoch=True
        )
        with ColumnErrorContext(X):
            update = compute_epoch_update(
                backend, data, initial.model, solver_params, params.training_options
            )
        state.commit_partial_fit(initial, update, n_samples)
        return self

    def to_sklearn(self) -> linear_model.Perceptron:
        """Convert this estimator, fitted or not, to scikit-learn's class.

        Returns
        -------
        model : sklearn.linear_model.Perceptron
            An estimator with copies of the parameters and fitted attributes, which
            predicts and unpickles without this library. It omits `average`,
            `multi_class`, `margin` and `intercept_rate`, so further training
            follows scikit-learn's update rule.
        """
        return copy_fitted_state(self, linear_model.Perceptron())

    @classmethod
    def from_sklearn(cls, model: linear_model.Perceptron) -> Self:
        """Convert scikit-learn's estimator, fitted or not, to this class.

        Parameters
        ----------
        model : sklearn.linear_model.Perceptron
            The estimator to copy. It is not modified.

        Returns
        -------
        estimator : Perceptron
            An estimator with copies of the parameters and fitted attributes.

        Raises
        ------
        TypeError
            If `model` is not a `sklearn.linear_model.Perceptron`.
        """
        if not isinstance(model, linear_model.Perceptron):
            raise TypeError(
                "model must be a sklearn.linear_model.Perceptron, "
                f"not {type(model).__name__}."
            )
        return copy_fitted_state(model, cls())


class AveragedPerceptronClassifier(BaseAveragedClassifier):
    """Linear classifier with calibrated probabilities that needs no scaler or tuning.

    It is the averaged multiclass perceptron with a margin, and an alternative to
    `LinearSVC` and `LogisticRegression`. It scales the features internally, and derives
    the learning rate and the number of epochs from the data. The unit and the offset of
    a dense column do not affect its accuracy. Large input is not copied.

    In the shapes below, `n_models` is 1 for two classes and `n_classes` otherwise.

    Parameters
    ----------
    margin_scale : float, default=1.0
        The positive factor on the margin that is derived from the data. A larger
        value regularizes more, and needs more epochs.
    max_iter : int or "auto", default="auto"
        The number of epochs in `fit`. "auto" is `10000 // n_samples`, clipped to the
        range [4, 25].
    class_weight : dict, "balanced" or None, default=None
        A dict maps labels to non-negative weights, which are 1 for the other labels.
        "balanced" gives every class the same total weight.
    random_state : int, numpy.random.RandomState or None, default=0
        The source of the sample order, and of the rows from which the scaling and
        the temperature are estimated. None uses NumPy's global generator.
    verbose : int, default=0
        If nonzero, `fit` shows a progress bar.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted class labels.
    coef_ : ndarray of shape (n_models, n_features)
        The weights of the raw features, or a sparse matrix of them after `sparsify`.
        For two classes, a positive score predicts `classes_[1]`.
    intercept_ : ndarray of shape (n_models,)
        The constant term of each score.
    temperature_ : float
        The positive divisor of the scores in `predict_proba`.
    n_features_in_ : int
        The number of features in the training data.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The column names. Defined only if X was a data frame with string names.
    n_iter_ : int
        The number of epochs in the last call.
    mistakes_ : list of int, of length n_iter_
        The number of samples that violated the margin in each of these epochs.
    n_samples_seen_ : int
        The number of samples passed to `fit` and to all later calls of `partial_fit`.

    See Also
    --------
    Perceptron : A faster drop-in replacement that gives scikit-learn's own model.
    KernelPerceptron : A perceptron with a nonlinear decision boundary.

    Notes
    -----
    Dense columns are centered and sparse ones are not, so the two formats of one
    matrix give slightly different models. Otherwise the result does not depend on the
    dtype, layout or container of X.

    If `fit` or `partial_fit` raises, even KeyboardInterrupt, the estimator is never
    partially updated.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from perceptron.sklearn import AveragedPerceptronClassifier
    >>> X, y = load_wine(return_X_y=True)
    >>> model = AveragedPerceptronClassifier().fit(X[::2], y[::2])
    >>> model.predict(X[[1, 81, 161]]).tolist()
    [0, 1, 2]
    >>> model.predict_proba(X[:5]).shape
    (5, 3)
    """

    def __init__(
        self,
        *,
        margin_scale: float = 1.0,
        max_iter: int | str = "auto",
        class_weight: dict[Any, float] | str | None = None,
        random_state: int | np.random.RandomState | None = 0,
        verbose: int = 0,
    ) -> None:
        self.margin_scale = margin_scale
        self.max_iter = max_iter
        self.class_weight = class_weight
        self.random_state = random_state
        self.verbose = verbose


class KernelPerceptron(BaseKernelPerceptron):
    """The kernel perceptron of Freund and Schapire, a nonlinear classifier.

    Each mistake adds its sample to the support vectors. With more than two classes,
    it updates the true class and the highest-scoring other class. Scale the features
    first, as for `sklearn.svm.SVC`.

    Parameters
    ----------
    kernel : {"rbf", "poly", "linear", "precomputed"} or callable, default="rbf"
        The kernel function, as in `SVC`. A callable takes matrices of shapes
        (n_a, n_features) and (n_b, n_features), and returns one of shape (n_a, n_b).
    gamma : {"scale", "auto"} or float, default="scale"
        The positive coefficient of "rbf" and "poly". "auto" is `1 / n_features`, and
        "scale" is `1 / (n_features * X.var())`. For "rbf", "scale" uses the mean of
        the column variances if the column means cause over 90% of `X.var()`. If
        `max_iter` is also "auto", a model that underfits is retrained with 10 and
        then 100 times that value.
    degree : int, default=3
        The degree of "poly", which is `(gamma * x @ z + coef0) ** degree`.
    coef0 : float, default=0.0
        The constant term of "poly".
    fit_intercept : bool, default=True
        Whether to fit an intercept, by adding 1 to the kernel in training.
    margin : float, default=2.0
        A sample is a mistake unless it is classified correctly by more than this
        margin. Increase it for noisy labels.
    average : bool, default=True
        Whether to predict with the mean of the models after all training steps,
        instead of the last model.
    max_iter : int or "auto", default="auto"
        The maximum number of epochs. Training always stops at convergence. "auto"
        also stops after at least 5 epochs if the training error is below a
        nearest-neighbor estimate of the label noise. Its limit is
        `2e8 / n_samples**2` epochs, clipped to the range [5, 1000].
    shuffle : bool, default=True
        Whether to shuffle the samples once. All epochs use the same order.
    random_state : int, RandomState instance or None, default=0
        The seed or generator for the shuffle.
    verbose : int, default=0
        If nonzero, show a progress bar.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted class labels.
    support_ : ndarray of shape (n_support,)
        The indices of the support vectors in the training data, in ascending order.
    support_vectors_ : {ndarray, sparse matrix} of shape (n_support, n_features)
        The support vectors, as float64. Empty for `kernel="precomputed"`.
    dual_coef_ : ndarray of shape (1, n_support) or (n_classes, n_support)
        The coefficients of the support vectors. It has one row for two classes.
    intercept_ : ndarray of shape (1,) or (n_classes,)
        The constant terms of the decision function.
    gamma_ : float
        The value of `gamma` that the model uses.
    n_iter_ : int
        The number of epochs.
    mistakes_ : list of int of length n_iter_
        The number of mistakes in each epoch.
    converged_ : bool
        Whether the last epoch had no mistake, and `predict` is correct on every
        training sample.
    n_features_in_ : int
        The number of features seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The feature names seen in `fit`, if `X` had column names of type str.

    See Also
    --------
    Perceptron : The linear classifier, which scales to more samples.

    Examples
    --------
    >>> from perceptron.sklearn import KernelPerceptron
    >>> X, y = [[1, 1], [0, 0], [1, 0], [0, 1]], [0, 0, 1, 1]
    >>> model = KernelPerceptron().fit(X, y)
    >>> model.predict(X)
    array([0, 0, 1, 1])
    >>> model.converged_
    True
    """

    def __init__(
        self,
        *,
        kernel: KernelOption = "rbf",
        gamma: float | str = "scale",
        degree: int = 3,
        coef0: float = 0.0,
        fit_intercept: bool = True,
        margin: float = 2.0,
        average: bool = True,
        max_iter: int | str = "auto",
        shuffle: bool = True,
        random_state: int | np.random.RandomState | None = 0,
        verbose: int = 0,
    ) -> None:
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.fit_intercept = fit_intercept
        self.margin = margin
        self.average = average
        self.max_iter = max_iter
        self.shuffle = shuffle
        self.random_state = random_state
        self.verbose = verbose


def _make_training_data(
    params: ValidatedParams,
    X: Matrix,
    y_encoded: Int32Array,
    sample_weight: Any,
    classes: labels.LabelArray,
) -> TrainingData:
    class_weight = labels.compute_class_weight(params.class_weight, classes, y_encoded)
    sample_weight = labels.validate_sample_weight(sample_weight, len(y_encoded))
    return TrainingData(X, y_encoded, sample_weight, class_weight)


# For tools that dispatch on `isinstance`, such as eli5.
linear_model.Perceptron.register(Perceptron)
