"""Validation and encoding of an estimator's labels, classes and sample weights."""

from itertools import count
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import column_or_1d

from perceptron._utils import errors
from perceptron._utils.arrays import Float64Array, Int32Array
from perceptron._validation import inputs
from perceptron._validation.scalars import as_finite

LabelArray = NDArray[Any]
# With more labels, sorting them is faster than one dictionary lookup for each.
MAX_DICT_LOOKUP_SAMPLES = 256


def as_targets(
    y: Any, n_samples: int | None = None, *, warn: bool = True
) -> LabelArray:
    """Return `y` as an array of shape (n_samples,).

    If `warn` is true, `y` of shape (n_samples, 1) gives a `DataConversionWarning`.
    """
    if y is None:
        raise ValueError(
            "This estimator requires y to be passed, but the target y is None."
        )
    if type(y) is not np.ndarray:
        y = np.asarray(y if np.ma.isMaskedArray(y) else inputs.as_iterable(y, "y"))
    if y.ndim != 1:
        y = column_or_1d(y, warn=warn)
    if n_samples is not None:
        inputs.check_label_count(len(y), n_samples)
    return unbox_numeric_labels(y) if y.dtype.hasobject else y


def unbox_numeric_labels(y: LabelArray) -> LabelArray:
    """Convert an object array of numbers to a numeric dtype, if that is lossless."""
    if y.dtype.kind == "O" and len(y) and isinstance(y.flat[0], Real | np.bool_):
        labels = y.tolist()
        if all(
            issubclass(label_type, Real | np.bool_)
            for label_type in set(map(type, labels))
        ):
            numbers = np.array(labels)
            return numbers if numbers.tolist() == labels else y
    return y


def factorize_labels(y: LabelArray) -> tuple[LabelArray, Int32Array]:
    """Return the sorted classes, and the class index of each label."""
    if y.dtype.kind == "c":
        raise ValueError(
            f"y must not be complex, got dtype {y.dtype}. Complex data not supported."
        )
    if y.dtype.kind == "O":
        return _factorize_objects(y)
    if (
        y.dtype.kind in "biu"
        and len(y)
        and int(y.max()) - int(min_label := y.min()) == 1
    ):
        # Two consecutive integers: skip the sort, which can take as long as an epoch.
        return np.array([min_label, int(min_label) + 1], y.dtype), (
            y != min_label
        ).astype(np.int32)
    classes = np.unique(y)
    if y.dtype.kind == "f":
        _check_discrete_labels(classes, y)
    if y.dtype.kind == "U":
        classes = np.array(classes.tolist())  # Minimal itemsize, as in scikit-learn.
    return classes, classes.searchsorted(y).astype(np.int32)


def _check_discrete_labels(classes: LabelArray, y: LabelArray) -> None:
    """Raise a ValueError unless the float `classes` of `y` are finite integers."""
    if not np.isfinite(classes).all():
        # np.isfinite does not support the object dtype.
        row_index = np.argmax((y != y) | (y == np.inf) | (y == -np.inf))
        raise errors.make_nonfinite_error(f"y row {row_index}", y[row_index])
    is_fractional = classes != np.floor(classes)
    if is_fractional.any():
        raise ValueError(
            "Unknown label type: continuous. y must contain discrete class labels, "
            f"got {classes[is_fractional][0]}."
        )


def _factorize_objects(y: LabelArray) -> tuple[LabelArray, Int32Array]:
    labels = y.tolist()
    try:
        unique_labels = sorted(set(labels))
    except TypeError as error:
        raise ValueError(
            "Unknown label type: y must not contain missing values or mixed types, "
            f"but sorting it failed: {error}."
        ) from None
    float_classes = [label for label in unique_labels if isinstance(label, float)]
    _check_discrete_labels(np.array(float_classes), y)
    y_encoded = _look_up_class_indices(labels, unique_labels)
    if all(isinstance(label, str) for label in unique_labels):
        return np.array(unique_labels), y_encoded
    return np.fromiter(unique_labels, object, len(unique_labels)), y_encoded


def _look_up_class_indices(labels: list[Any], classes: list[Any]) -> Int32Array:
    class_indices = dict(zip(classes, count()))
    try:
        return np.fromiter(
            map(class_indices.__getitem__, labels), np.int32, len(labels)
        )
    except KeyError as error:
        raise ValueError(
            f"y contains the label {error.args[0]!r}, which is not among the classes "
            f"{classes}."
        ) from None


def encode_labels(y: LabelArray, classes: LabelArray) -> Int32Array:
    """Return the index in `classes` of each label."""
    if len(y) <= MAX_DICT_LOOKUP_SAMPLES:
        return _look_up_class_indices(y.tolist(), classes.tolist())
    unique_labels, y_encoded = factorize_labels(y)
    return _look_up_class_indices(unique_labels.tolist(), classes.tolist()).take(
        y_encoded
    )


def compute_class_weight(
    class_weight: Any,
    classes: LabelArray,
    y_encoded: Int32Array,
    sample_counts: Float64Array | None = None,
) -> Float64Array | None:
    """Return the weight of each class, or None if `class_weight` is None or empty.

    `sample_counts` is the number of samples that each element of `y_encoded`
    represents, by default 1.
    """
    if not class_weight:
        return None
    if isinstance(class_weight, str):  # "balanced"
        counts = np.bincount(y_encoded, sample_counts, len(classes))
        # The weight of a class with no samples is unused. Avoid dividing by zero.
        balanced: Float64Array = counts.sum() / (
            len(classes) * np.where(counts, counts, 1)
        )
        return balanced
    # scikit-learn matches the label "1" with the key 1.
    keys = {str(key): key for key in class_weight if isinstance(key, Integral)}
    labels = [keys.get(label, label) for label in classes.tolist()]
    unweighted = [label for label in labels if label not in class_weight]
    if unweighted and len(labels) - len(unweighted) != len(class_weight):
        raise ValueError(
            f"The classes, {unweighted}, are not in class_weight, got {class_weight!r}."
        )
    weights = (class_weight.get(label, 1.0) for label in labels)
    return np.array([as_finite(weight, "class_weight") for weight in weights])


def validate_sample_weight(sample_weight: Any, n_samples: int) -> Float64Array | None:
    """Return finite float64 weights of shape (n_samples,), or None for None."""
    if sample_weight is None:
        return None
    if isinstance(sample_weight, Real):
        sample_weight = np.full(n_samples, sample_weight)
    values = np.asarray(inputs.as_iterable(sample_weight, "sample_weight"))
    if values.dtype.kind in "OU":  # scikit-learn accepts numeric strings.
        values = values.astype(np.float64)
    values = inputs.as_vector(values, n_samples, "sample_weight")
    errors.check_finite(values, "sample_weight")
    return values


def check_any_weight(sample_weight: Float64Array | None) -> None:
    if sample_weight is not None and not sample_weight.any():
        raise ValueError(
            "Sample weights must contain at least one non-zero number, "
            "but sample_weight is all zeros."
        )


def check_class_count(n_classes: int) -> None:
    if n_classes < 2:
        raise ValueError(
            f"The number of classes has to be greater than one; got {n_classes} class"
        )


def validate_classes(previous_classes: Any, classes: Any) -> LabelArray:
    """Return the classes for `partial_fit`, given those of the previous call."""
    previous_classes = (
        previous_classes if previous_classes is None else np.asarray(previous_classes)
    )
    if classes is None:
        if previous_classes is None:
            raise ValueError("classes must be passed on the first call to partial_fit.")
        return previous_classes
    classes = np.asarray(
        classes if hasattr(classes, "__array__") else list(classes)
    ).ravel()
    if previous_classes is not None and classes.tolist() == previous_classes.tolist():
        return previous_classes
    new_classes = factorize_labels(unbox_numeric_labels(classes))[0]
    if previous_classes is None:
        return new_classes
    if not set(previous_classes.tolist()) <= set(new_classes.tolist()):
        raise ValueError(
            f"`classes={new_classes}` is not the same as on last call to partial_fit, "
            f"was: {previous_classes}. "
            "classes must include every earlier class."
        )
    return (
        previous_classes if len(new_classes) == len(previous_classes) else new_classes
    )
