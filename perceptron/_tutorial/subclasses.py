"""Training through the methods that a subclass overrides."""

import sys
from collections.abc import Callable
from copy import copy
from functools import lru_cache
from inspect import Parameter, signature
from math import isfinite
from types import FunctionType, MethodType
from typing import Any, Protocol

from perceptron._utils import errors
from perceptron._validation.inputs import as_iterable, check_label_count
from perceptron._validation.sparse import as_csr, is_sparse

# Parameters: input_vecs, labels, rate.
EpochMethod = Callable[[Any, Any, float], None]
# Parameters: input_vec, label, output, rate.
UpdateMethod = Callable[[Any, Any, Any, float], None]
_DEFAULT_ORDER = ["row", "label", "output", "rate"]


class TutorialModel(Protocol):
    """The members of a tutorial model that `MethodTrainer` uses."""

    weights: list[float]
    bias: float
    _epoch_mistake_count: int | None

    def predict(self, row: Any, /) -> Any: ...
    def _update_weights(self, *args: Any, **kwargs: Any) -> None: ...


def as_reiterable_rows(rows: Any, name: str) -> Any:
    """Return the caller's row objects in a container that can be iterated again."""
    rows = as_iterable(rows, name)
    if is_sparse(rows):
        try:
            as_csr(rows)  # Validates the index arrays.
        except ValueError as error:
            errors.replace_matrix_name(error, name)
            raise
        return rows.tocsr()
    return rows


def _validate_samples(input_vecs: Any, labels: Any) -> tuple[Any, Any]:
    """Return reiterable rows and labels of equal length. Values are not checked."""
    rows = as_reiterable_rows(input_vecs, "input_vecs")
    labels = as_iterable(labels, "labels")
    n_samples = rows.shape[0] if is_sparse(rows) else len(rows)
    check_label_count(len(labels), n_samples, X_name="input_vecs", y_name="labels")
    is_column = getattr(labels, "shape", ()) == (n_samples, 1)
    return rows, labels[:, 0] if is_column else labels


def _get_argument_order(
    function: Callable[..., None], n_bound_args: int
) -> tuple[list[str], list[str]]:
    """Return the positional and the keyword arguments of an update method.

    `n_bound_args` is the number of leading parameters that are already bound.
    """
    try:
        parameters = signature(function).parameters
    except ValueError:  # A compiled callable may have no signature.
        return _DEFAULT_ORDER, []
    positions = {
        name: position for position, name in enumerate(parameters, -n_bound_args)
    }
    names = [name for name in _DEFAULT_ORDER[1:3] if name in positions]
    keywords = [n for n in names if parameters[n].kind is Parameter.KEYWORD_ONLY]
    order = [name for name in _DEFAULT_ORDER if name not in names]
    for name in sorted(set(names) - set(keywords), key=positions.__getitem__):
        order.insert(positions[name], name)
    return order, keywords


# `signature` takes longer than training on a few samples.
_get_cached_argument_order = lru_cache(maxsize=64)(_get_argument_order)


def _adapt_update_method(update: Callable[..., None]) -> UpdateMethod:
    """Wrap `update` so that `label` and `output` reach the parameters of those names.

    The tutorials declare `label` first, but most public copies declare `output` first.
    """
    if type(update) is MethodType and type(update.__func__) is FunctionType:
        order, keywords = _get_cached_argument_order(update.__func__, 1)
    else:
        order, keywords = _get_argument_order(update, 0)
    if order == _DEFAULT_ORDER:
        return update

    if order == ["row", "output", "label", "rate"]:
        return lambda row, label, output, rate: update(row, output, label, rate)

    def call_update(row: Any, label: Any, output: Any, rate: float) -> None:
        values = {"row": row, "label": label, "output": output, "rate": rate}
        update(*map(values.get, order), **{name: values[name] for name in keywords})

    return call_update


class MethodTrainer:
    """A `TutorialTrainer` that calls the model's methods instead of a backend.

    Each epoch calls `epoch_method`. If that is None, it calls `predict` and
    `_update_weights` for each sample.
    """

    converged = calls_activator = False
    epoch_work = sys.maxsize

    def __init__(
        self,
        model: TutorialModel,
        epoch_method: EpochMethod | None,
        input_vecs: Any,
        labels: Any,
        rate: float,
    ) -> None:
        self.model, self.epoch_method, self.rate = model, epoch_method, rate
        self.rows, self.labels = _validate_samples(input_vecs, labels)
        self.update = _adapt_update_method(model._update_weights)
        self.mistakes: list[int] = []

    @property
    def n_epochs(self) -> int:
        return len(self.mistakes)

    def run_epochs(self, n_epochs: int) -> None:
        model, epoch_method = self.model, self.epoch_method
        for _ in range(n_epochs):
            weights, bias = model.weights, model.bias
            # Keep the original list for a rollback: an override may modify it in place.
            model.weights = weights.copy() if type(weights) is list else copy(weights)
            try:
                if epoch_method:
                    self.mistakes.append(self._run_epoch_method(epoch_method))
                else:
                    self.mistakes.append(self._run_sample_methods())
            except BaseException:
                model.weights, model.bias = weights, bias
                raise

    def _run_epoch_method(self, epoch_method: EpochMethod) -> int:
        """Call `epoch_method`, and return the mistakes that the base methods count."""
        self.model._epoch_mistake_count = 0
        try:
            epoch_method(self.rows, self.labels, self.rate)
            return self.model._epoch_mistake_count
        finally:
            del self.model._epoch_mistake_count

    def _run_sample_methods(self) -> int:
        """Run one epoch, and return its number of mistakes.

        Rows are not validated, because an override may accept any object.
        """
        model, update, rate = self.model, self.update, self.rate
        mistake_count = row_index = 0
        try:
            for row, label in zip(self.rows, self.labels):  # noqa: B905
                output = model.predict(row)
                update(row, label, output, rate)
                if output != label:
                    mistake_count += 1
                row_index += 1
        except (TypeError, ValueError) as error:
            errors.replace_row_index(error, row_index)
            raise
        if not (all(map(isfinite, model.weights)) and isfinite(model.bias)):
            raise errors.make_weights_overflow_error(
                f"epoch {self.n_epochs + 1}", self.rate
            )
        return mistake_count

    def get_result(self) -> tuple[list[float], float, list[int], list[float]]:
        return self.model.weights, self.model.bias, self.mistakes, []
