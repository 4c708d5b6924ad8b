"""The mapping between an estimator's attributes and a `Model`.

Users may assign, edit and delete the public attributes, so every call reads and
validates them again. These are the private ones, whose names are part of the pickle
format:

`_weights`, `_biases`, `_weight_sums`, `_bias_sums`, `_visits`
    The arrays of an averaged `Model`. `coef_` is then a cache of their mean.
`_stored_mean`
    The `coef_` of a model migrated from format 1 or 2, which rounded it differently.
`_stored_intercept_rate`
    The intercept rate that such a model continues with.
`_stream`
    The `StreamState` of an averaged classifier that `partial_fit` has trained.
"""

import weakref
from copy import copy
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn.exceptions import NotFittedError

from perceptron._backend.protocol import Backend
from perceptron._backend.types import AverageState
from perceptron._linear.model import Model, Order, count_models
from perceptron._linear.params import ValidatedParams
from perceptron._linear.solver import PendingUpdate
from perceptron._linear.stopping import FitResult
from perceptron._serialization import AVERAGED, make_corrupt_state_error
from perceptron._serialization.packing import (
    get_validated_shape,
    pack_array,
    unpack_array,
)
from perceptron._utils import errors
from perceptron._utils.arrays import Float64Array
from perceptron._utils.atomic import Mutation, run_uninterrupted
from perceptron._validation.inputs import check_size
from perceptron._validation.labels import LabelArray, encode_labels
from perceptron._validation.sparse import is_sparse

Attributes = dict[str, Any]  # an estimator's `__dict__`, or a subset of it

# Up to this size `fit` computes an averaged `coef_` eagerly, for tools that look for
# it in `vars(estimator)`.
MAX_EAGER_WEIGHTS = 2**20

_FLOAT64 = np.dtype(np.float64)
_AVERAGE_KEYS = frozenset(["_stored_mean", *AVERAGED])
_WEIGHT_KEYS = _AVERAGE_KEYS | {"coef_"}
# A new model removes those of these keys that it does not set.
_OPTIONAL_KEYS = _WEIGHT_KEYS | {
    "feature_names_in_",
    "_stored_intercept_rate",
    "_stream",
}
# The private arrays that have the shape of `coef_`.
_PACKABLE_KEYS = "_weights", "_weight_sums", "_stored_mean"


@dataclass(slots=True, eq=False)
class InitialState:
    """The start of a training call, which `FittedState` commits at its end."""

    model: Model
    intercept_rate: float
    attributes: Attributes  # those that are known before training
    is_new_model: bool


class FittedState:
    """A view of an estimator's `__dict__`, and the only code that knows its keys."""

    __slots__ = ("_attributes",)

    def __init__(self, attributes: Attributes) -> None:
        self._attributes = attributes

    # Reading

    def has_weights(self) -> bool:
        return self._get_coef_or_weights() is not None

    def check_has_weights(self) -> None:
        if not self.has_weights():
            raise make_not_fitted_error()

    def get_classes(self) -> Any:
        """Return `classes_` as it was assigned, or None."""
        return self._attributes.get("classes_")

    def get_cached_coef(self) -> Any:
        """Return `coef_`, or None if it is unset or an average not yet computed."""
        return self._attributes.get("coef_")

    def get_coef(self, estimator_name: str = "Perceptron") -> Any:
        """Return `coef_`. The mean of an averaged model is computed and cached."""
        attributes = self._attributes
        if "coef_" not in attributes:
            if (model := self.get_averaged_model()) is None:
                raise AttributeError(
                    f"{estimator_name!r} object has no attribute 'coef_'"
                )
            attributes["coef_"] = model.compute_coef()
        return attributes["coef_"]

    def get_averaged_model(self) -> Model | None:
        """Return the averaged model, if any. Only packed arrays are copied."""
        attributes = self._attributes
        if "_visits" not in attributes:
            return None
        average = AverageState(
            unpack_array(attributes["_weight_sums"]),
            attributes["_bias_sums"],
            attributes["_visits"],
        )
        weights = unpack_array(attributes["_weights"])
        return Model(weights, attributes["_biases"], average)

    def get_stream_state(self) -> tuple[Any, float, int]:
        """Return the averaged classifier's `_stream`, temperature and sample count."""
        attributes = self._attributes
        return (
            attributes.get("_stream"),
            self.get_temperature(),
            attributes.get("n_samples_seen_", 0),
        )

    def get_temperature(self) -> float:
        """Return `temperature_`. An assigned `coef_` is taken to give logits."""
        return self._attributes.get("temperature_", 1.0)

    def validate_shapes(self) -> tuple[int, Float64Array]:
        """Return `n_features`, and `intercept_` with shape (n_models,).

        Raise ValueError if `coef_`, `intercept_` and `classes_` are inconsistent.
        """
        attributes, coef = self._attributes, self._get_coef_or_weights()
        if coef is None or "intercept_" not in attributes:
            raise make_not_fitted_error()
        shape = coef.shape if type(coef) is np.ndarray else np.shape(coef)
        n_models = shape[0] if len(shape) > 1 else 1
        intercept = _as_float64(attributes["intercept_"])
        if intercept.shape != (n_models,) or not intercept.flags.c_contiguous:
            intercept = intercept.repeat(n_models if intercept.size == 1 else 1)
        classes = attributes.get("classes_")
        if (
            len(shape) not in (1, 2)
            or len(intercept) != n_models
            or (classes is not None and count_models(len(classes)) != n_models)
        ):
            raise ValueError(
                f"coef_ of shape {shape}, intercept_ of shape {intercept.shape} "
                f"and classes_={classes} are inconsistent."
            )
        return shape[-1], intercept

    def _get_coef_or_weights(self) -> Any:
        """Return an object with the shape of `coef_`, without computing a mean."""
        attributes = self._attributes
        if "coef_" in attributes:
            return attributes["coef_"]
        return attributes.get("_weights")

    def _is_coef_edited(self, averaged_model: Model) -> bool:
        """Return whether `coef_` differs from the mean of `averaged_model`."""
        attributes = self._attributes
        if "coef_" not in attributes:
            return False
        if (stored_mean := attributes.get("_stored_mean")) is not None:
            mean = unpack_array(stored_mean)
        else:
            mean = averaged_model.compute_coef()
        return not np.array_equal(as_weights(attributes["coef_"]), mean)

    # Starting a training call

    def make_initial_state(
        self,
        params: ValidatedParams,
        classes: LabelArray,
        n_features: int,
        is_sparse_input: bool,
        input_attributes: Attributes,
        coef_init: Any = None,
        intercept_init: Any = None,
    ) -> InitialState:
        """Return the start of a new model, which shares no memory with the estimator.

        `input_attributes` are those that the validation of X returned.
        """
        attributes = input_attributes | {
            "n_features_in_": n_features,
            "classes_": classes,
        }
        migrated_rate = None
        if params.warm_start and self.has_weights():
            if coef_init is None:
                coef_init = self.get_coef()
            if intercept_init is None:
                intercept_init = self._attributes.get("intercept_")
            migrated_rate = self._attributes.get("_stored_intercept_rate")
            if migrated_rate is not None:
                attributes["_stored_intercept_rate"] = migrated_rate
        intercept_rate = params.resolve_intercept_rate(is_sparse_input, migrated_rate)

        n_models = count_models(len(classes))
        check_size(n_features, n_models)
        # Sparse rows are scored fastest if the weights of a feature are contiguous.
        order: Order = "F" if is_sparse_input else "C"
        weights = np.zeros((n_models, n_features), order=order)
        intercept = np.zeros(n_models)
        if coef_init is not None:
            _copy_initial_values(coef_init, weights, "coef_init")
        if intercept_init is not None:
            _copy_initial_values(intercept_init, intercept, "intercept_init")
        model = Model.from_weights(weights, intercept, params.average)
        return InitialState(model, intercept_rate, attributes, True)

    def make_resumed_state(
        self,
        params: ValidatedParams,
        classes: LabelArray,
        model: Model,
        is_sparse_input: bool,
    ) -> InitialState:
        """Return the start of a call that continues the `model` of `resume_model`."""
        migrated_rate = self._attributes.get("_stored_intercept_rate")
        intercept_rate = params.resolve_intercept_rate(is_sparse_input, migrated_rate)
        return InitialState(model, intercept_rate, {"classes_": classes}, False)

    def resume_model(self, classes: LabelArray, average: bool) -> Model:
        """Return the model that `partial_fit` continues, sharing memory if possible."""
        model = self._read_model(average)
        known_classes = self._attributes.get("classes_")
        if known_classes is not None and len(known_classes) < len(classes):
            check_size(model.weights.shape[1], len(classes))
            class_indices = encode_labels(np.asarray(known_classes), classes)
            return model.add_classes(class_indices, len(classes))
        if len(model.intercept) != count_models(len(classes)):
            raise ValueError(
                f"coef_ of shape {model.weights.shape} is inconsistent with "
                f"classes={classes}."
            )
        return model if _is_updatable_in_place(model) else model.copy()

    def _read_model(self, average: bool) -> Model:
        """An average restarts if the user has edited `coef_` or `intercept_`."""
        _, intercept = self.validate_shapes()
        averaged_model = self.get_averaged_model()
        if (
            averaged_model is not None
            and average
            and averaged_model.compute_intercept().tolist() == intercept.tolist()
            and not self._is_coef_edited(averaged_model)
        ):
            return averaged_model
        if averaged_model is None or "coef_" in self._attributes:
            weights = as_weights(self._attributes["coef_"])
        else:
            weights = averaged_model.compute_coef()
        if average:
            weights = weights.copy("K")
        # As in scikit-learn, each call binds a new `intercept_` to a binary model.
        if average or len(intercept) == 1:
            intercept = intercept.copy()
        return Model.from_weights(weights, intercept, average)

    # Ending a training call

    def commit_fit(
        self, initial: InitialState, result: FitResult, n_samples: int
    ) -> None:
        """Store `initial.model`, which has been trained in place."""
        model, changes = initial.model, _get_result_attributes(initial, result)
        if model.weights.size <= MAX_EAGER_WEIGHTS:
            changes["coef_"] = model.compute_coef()
        changes["t_"] = 1.0 + len(result.mistakes) * n_samples
        self.commit_model(model, model, changes, [], initial.is_new_model)

    def commit_partial_fit(
        self, initial: InitialState, update: PendingUpdate, n_samples: int
    ) -> None:
        """Apply `update` to `initial.model`, and store that."""
        changes = _get_result_attributes(initial, update.result)
        changes["t_"] = self._attributes.get("t_", 1.0) + n_samples
        self.commit_model(
            initial.model,
            update.active_model,
            changes,
            update.mutations,
            initial.is_new_model,
        )

    def commit_stream(
        self,
        model: Model,
        trained_model: Model,
        stream: Any,
        changes: Attributes,
        mutations: list[Mutation],
    ) -> None:
        """As `commit_model`, for a batch of the averaged classifier."""
        changes["_stream"] = stream
        self.commit_model(
            model, trained_model, changes, mutations, not self.has_weights()
        )

    def commit_model(
        self,
        model: Model,
        trained_model: Model,
        changes: Attributes,
        model_mutations: list[Mutation],
        is_new_model: bool,
    ) -> None:
        """Store `model` and `changes`, in a step that KeyboardInterrupt cannot split.

        `model_mutations` write `trained_model` to `model`.
        """
        attributes = self._attributes
        changes |= _get_model_attributes(model, trained_model)
        # The commit removes the cached mean. If the caller of `partial_fit` still
        # references that array, update it in place.
        coef_reference = None
        if (
            model.average
            and not is_new_model
            and type(attributes.get("coef_")) is np.ndarray
        ):
            coef_reference = weakref.ref(attributes["coef_"])
        mutations = model_mutations.copy()
        if is_new_model or model.average or "_visits" in attributes:
            for key in _OPTIONAL_KEYS if is_new_model else _WEIGHT_KEYS:
                if key in attributes and key not in changes:
                    mutations.append(partial(attributes.pop, key, None))
        mutations.append(partial(attributes.update, changes))
        run_uninterrupted(mutations)
        if (
            coef_reference is not None
            and (coef := coef_reference()) is not None
            and coef.shape == model.weights.shape
            and coef.dtype == model.weights.dtype
            and coef.flags.writeable
        ):
            coef[...] = model.compute_coef()
            attributes["coef_"] = coef

    # Editing, copying and pickling

    def set_coef(self, coef: Any) -> None:
        self._attributes["coef_"] = coef

    def delete_coef(self) -> None:
        """Delete `coef_` and the average that it would be recomputed from."""
        self._delete_keys(_WEIGHT_KEYS)

    def discard_stale_average(self) -> None:
        """Delete the average if `coef_` was edited, since `partial_fit` restarts it."""
        model = self.get_averaged_model()
        if model is not None and self._is_coef_edited(model):
            self._delete_keys(_AVERAGE_KEYS)

    def _delete_keys(self, keys: frozenset[str]) -> None:
        run_uninterrupted([partial(self._attributes.pop, key, None) for key in keys])

    def pack_average(self) -> None:
        """If `coef_` is sparse, store only the nonzeros of the average."""
        attributes = self._attributes
        if is_sparse(attributes.get("coef_")):
            keys = [key for key in _PACKABLE_KEYS if key in attributes]
            attributes.update({key: pack_array(attributes[key]) for key in keys})

    def copy_attributes(self) -> Attributes:
        """Return all attributes, with copies of the arrays that training updates."""
        attributes = self._attributes.copy()
        for key in attributes.keys() & {"intercept_", *_WEIGHT_KEYS}:
            attributes[key] = copy(attributes[key])
        return attributes

    def check_average(self) -> None:
        """Raise ValueError if the arrays of an unpickled average are inconsistent."""
        attributes = self._attributes
        if attributes.keys().isdisjoint(AVERAGED):
            return
        shapes = {key: get_validated_shape(attributes.get(key)) for key in AVERAGED}
        shape = shapes["_weights"] or ()
        expected_shapes = [shape, shape[:1], shape, shape[:1], shape[:1]]
        if len(shape) != 2 or list(shapes.values()) != expected_shapes:
            raise make_corrupt_state_error(
                "the average requires float64 arrays of consistent shapes, "
                f"got {shapes}"
            )


def predict_single_label(
    backend: Backend, attributes: Attributes, X: Any
) -> LabelArray | None:
    """Return the prediction for a single plain row, or None for any other input.

    This is not a method, because constructing a `FittedState` would take a
    significant part of the call's time.
    """
    if "feature_names_in_" in attributes:
        return None
    try:
        coef = attributes["coef_"]
        intercept = attributes["intercept_"]
        classes = attributes["classes_"]
    except KeyError:
        return None
    return backend.predict_single_label(X, coef, intercept, classes)


def compute_single_scores(
    backend: Backend, attributes: Attributes, X: Any
) -> Float64Array | None:
    """As `predict_single_label`, for the scores, of shape (1, n_models)."""
    if "feature_names_in_" in attributes:
        return None
    return backend.compute_single_scores(
        X, attributes.get("coef_"), attributes.get("intercept_")
    )


def make_not_fitted_error() -> Exception:
    error: Exception = NotFittedError(
        "This estimator instance is not fitted yet. Call 'fit' with appropriate "
        "arguments before using this estimator."
    )
    return error


def as_weights(coef: Any) -> Float64Array:
    """Return `coef` as a dense float64 array of shape (n_models, n_features)."""
    weights = _as_float64(coef)
    return weights if weights.ndim > 1 else weights.reshape(1, -1)


def _as_float64(array: Any) -> Float64Array:
    if type(array) is not np.ndarray or array.dtype is not _FLOAT64:
        array = np.asarray(array.toarray() if is_sparse(array) else array, _FLOAT64)
    values: Float64Array = array if array.flags.aligned else array.copy()
    return values


def _copy_initial_values(source: Any, target: Float64Array, name: str) -> None:
    values = _as_float64(source)
    if values.size != target.size or (len(target) > 1 and values.shape != target.shape):
        raise ValueError(
            f"Provided {name} does not match dataset. "
            f"Expected shape {target.shape}, got {values.shape}."
        )
    if not np.isfinite(values).all():
        raise errors.make_nonfinite_error(name)
    target[...] = values.reshape(target.shape)


def _is_updatable_in_place(model: Model) -> bool:
    for array in model.get_arrays():
        if not array.flags.writeable:  # as after `joblib.load` with `mmap_mode="r"`
            return False
    if model.average is None:
        return True
    # The backend indexes `weights` and `weight_sums` with the same offsets, but a
    # pickle may hold them in different memory orders.
    order = model.order
    return bool(model.weights.flags[order] and model.average.weight_sums.flags[order])


def _get_result_attributes(initial: InitialState, result: FitResult) -> Attributes:
    return initial.attributes | {
        "intercept_rate_": initial.intercept_rate,
        "mistakes_": result.mistakes,
        "converged_": result.converged,
        "n_iter_": len(result.mistakes),
    }


def _get_model_attributes(model: Model, trained_model: Model) -> Attributes:
    """Return the attributes for `model`, once `trained_model` is written to it."""
    if model.average is None:
        return {"coef_": model.weights, "intercept_": model.intercept}
    return {
        "_weights": model.weights,
        "_biases": model.intercept,
        "_weight_sums": model.average.weight_sums,
        "_bias_sums": model.average.intercept_sums,
        "_visits": model.average.step_counts,
        "intercept_": trained_model.compute_intercept(),
    }
