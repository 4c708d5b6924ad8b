"""Matplotlib plots of decision boundaries and training curves."""

from typing import Any

import numpy as np

try:
    from matplotlib import colormaps, pyplot
    from matplotlib.axes import Axes
    from matplotlib.ticker import MaxNLocator
except ImportError as error:
    raise ImportError(
        "perceptron.plot requires Matplotlib. Run `pip install matplotlib`, "
        "or install fast-perceptron with its `plot` extra."
    ) from error

from perceptron import Perceptron
from perceptron._utils import errors
from perceptron._utils.arrays import Float64Array
from perceptron._validation import inputs
from perceptron._validation.sparse import is_sparse

__all__ = ["boundary", "mistakes", "squared_errors"]

_GRID_RESOLUTION = 400
_MAX_CLASSES = 20


def boundary(model: Any, X: Any, y: Any, ax: Axes | None = None) -> Axes:
    """Plot samples of one or two features together with the model's outputs.

    With one feature, the outputs are a line. With two, they are colored decision
    regions, or a color scale if a model without `classes_` has more than 20 distinct
    outputs, as a linear unit does.

    Parameters
    ----------
    model : object
        A trained model. Its `predict` method takes either a matrix of shape
        (n_samples, n_features) or one sample of shape (n_features,).
    X : {array-like, sparse matrix, dataframe} of shape (n_samples, n_features)
        The samples, where `n_features` is 1 or 2. The column names of a dataframe
        become the axis labels.
    y : array-like of shape (n_samples,)
        The labels.
    ax : matplotlib.axes.Axes, default=None
        The axes to draw on. If None, a new figure is created.

    Returns
    -------
    ax : matplotlib.axes.Axes
        The axes that contain the plot.

    Raises
    ------
    ValueError
        If `X` has another shape or a non-finite value, or `y` has another length.
    """
    feature_names = _get_feature_names(X)
    points = _validate_points(X)
    labels = np.asarray(inputs.as_iterable(y, "y")).ravel()
    inputs.check_label_count(len(labels), len(points))
    lower, upper = points.min(axis=0), points.max(axis=0)
    padding = np.where(upper > lower, 0.15 * (upper - lower), 1.0)
    coordinates = np.linspace(lower - padding, upper + padding, _GRID_RESOLUTION)
    grid = np.column_stack([axis.ravel() for axis in np.meshgrid(*coordinates.T)])
    outputs = _predict_grid(model, grid, X)
    ax = ax or pyplot.subplots()[1]
    if len(lower) == 1:
        ax.scatter(points[:, 0], labels, edgecolors="black", label="data", zorder=3)
        ax.plot(grid[:, 0], outputs, color="tab:orange", label="model")
        ax.set(xlabel=feature_names[0], ylabel="label")
        ax.legend()
        return ax

    outputs = outputs.reshape(_GRID_RESOLUTION, _GRID_RESOLUTION)
    image_options: Any = {
        "extent": coordinates[[0, -1]].T.ravel().tolist(),
        "origin": "lower",
        "aspect": "auto",
    }
    classes = np.union1d(labels, outputs)
    if len(classes) > _MAX_CLASSES and not hasattr(model, "classes_"):
        color_limits: Any = {"vmin": classes[0], "vmax": classes[-1]}
        image = ax.imshow(outputs, **color_limits, **image_options)
        ax.scatter(
            points[:, 0], points[:, 1], c=labels, edgecolors="white", **color_limits
        )
        ax.figure.colorbar(image, ax=ax, label="output")
    else:
        colormap = colormaps["tab10" if len(classes) <= 10 else "turbo"]
        colors = colormap.resampled(max(10, len(classes)))(np.arange(len(classes)))
        ax.imshow(
            colors[np.searchsorted(classes, outputs)], alpha=0.25, **image_options
        )
        for label, color in zip(classes, colors, strict=True):
            class_points = points[labels == label]
            ax.scatter(
                *class_points.T, color=color, edgecolors="black", label=str(label)
            )
        if len(classes) <= _MAX_CLASSES:
            ax.legend(title="label")
    ax.set(xlabel=feature_names[0], ylabel=feature_names[1])
    return ax


def _get_feature_names(X: Any) -> list[Any]:
    column_names = getattr(X, "columns", ["feature 0", "feature 1"])
    return list(getattr(X, "column_names", column_names))  # Arrow's attribute


def _validate_points(X: Any) -> Float64Array:
    X = inputs.as_sequence(X, "X")
    shape = X.shape if is_sparse(X) else np.shape(X)
    if len(shape) != 2 or shape[1] not in (1, 2) or not shape[0]:
        raise ValueError(
            f"X must have at least 1 sample and 1 or 2 features, got shape {shape}."
        )
    dense = X.toarray() if is_sparse(X) else X
    points = np.asarray(inputs.as_matrix(dense, shape[1]), float)
    if not np.isfinite(points).all():
        raise errors.make_nonfinite_row_error(
            int(np.isfinite(points).all(axis=1).argmin())
        )
    return points


def _predict_grid(model: Any, grid: Float64Array, X: Any) -> Any:
    if isinstance(model, Perceptron):
        return model.predict_many(grid)
    model_input = grid
    if hasattr(X, "columns"):  # An estimator validates the feature names.
        make_frame = getattr(X, "from_pydict", type(X))
        model_input = make_frame(dict(zip(_get_feature_names(X), grid.T, strict=True)))
    try:
        return np.reshape(model.predict(model_input), len(grid))
    except Exception:
        if hasattr(model, "get_params"):  # An estimator always accepts a matrix.
            raise
        # Fall back to one call per sample, with the row type of `X`.
        rows = grid.tolist() if isinstance(X, list | tuple) else grid
        return np.reshape([model.predict(row) for row in rows], len(grid))


def mistakes(model: Any, ax: Axes | None = None) -> Axes:
    """Plot the number of mistakes in each epoch of the last training call.

    Parameters
    ----------
    model : object
        A trained tutorial model or estimator, whose `mistakes` or `mistakes_`
        attribute is a list of length n_epochs.
    ax : matplotlib.axes.Axes, default=None
        The axes to draw on. If None, a new figure is created.

    Returns
    -------
    ax : matplotlib.axes.Axes
        The axes that contain the plot.

    Raises
    ------
    ValueError
        If `model` has not been trained.
    """
    counts = getattr(model, "mistakes_", None) or getattr(model, "mistakes", None)
    if not counts:
        raise ValueError(
            f"model has not been trained: this {type(model).__name__} has no "
            "recorded mistakes. Call train or fit first."
        )
    ax = _plot_epoch_curve(counts, "mistakes", ax)
    ax.set_ylim(0, 1.1 * max(*counts, 1))
    ax.yaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
    return ax


def squared_errors(model: Perceptron, ax: Axes | None = None) -> Axes:
    """Plot the mean squared error in each epoch of the last call of `train`.

    The y-axis is logarithmic if all errors are positive and the largest is more
    than 100 times the smallest.

    Parameters
    ----------
    model : perceptron.Perceptron
        A trained model whose activator is not a threshold, such as a linear unit.
        Its `squared_errors` attribute is a list of length n_epochs.
    ax : matplotlib.axes.Axes, default=None
        The axes to draw on. If None, a new figure is created.

    Returns
    -------
    ax : matplotlib.axes.Axes
        The axes that contain the plot.

    Raises
    ------
    ValueError
        If `model.squared_errors` is empty.
    """
    means = getattr(model, "squared_errors", None)
    if not means:
        raise ValueError(
            f"model has no squared errors: squared_errors is {means!r}. Call train "
            "first, or use plot.mistakes if the activator is a threshold."
        )
    ax = _plot_epoch_curve(means, "mean squared error", ax)
    ax.set_yscale("log" if max(means) > 100 * min(means) > 0 else "linear")
    return ax


def _plot_epoch_curve(values: list[float], name: str, ax: Axes | None) -> Axes:
    ax = ax or pyplot.subplots()[1]
    ax.plot(range(1, len(values) + 1), values, marker=".", clip_on=False)
    ax.set(xlabel="epoch", ylabel=name)
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
    return ax
