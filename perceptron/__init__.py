"""A perceptron with a SIMD backend, bit-identical to the pure-Python tutorials.

This module has the tutorial classes. See `perceptron.sklearn` for the scikit-learn
estimators, `perceptron.nltk` for the tagger and `perceptron.plot` for plots.
"""

from perceptron._backend.dispatch import show_config
from perceptron._tutorial.aliases import add_keyword_aliases
from perceptron._tutorial.base import BasePerceptron
from perceptron._utils.activators import Activator, identity, step, validate_activator
from perceptron._validation.inputs import check_size
from perceptron._validation.scalars import as_count
from perceptron._version import __version__

__all__ = [
    "Perceptron",
    "VerbosePerceptron",
    "__version__",
    "identity",
    "show_config",
    "step",
]

# A pickle references its activator by module name, which must not be a private one.
identity.__module__ = __name__
step.__module__ = __name__


class Perceptron(BasePerceptron):
    """A perceptron with the interface of the two common tutorial classes.

    The output for a sample `x` is `activator(dot(x, weights) + bias)`. Results are
    bit-identical to a Python loop that sums the dot product from left to right.

    Parameters
    ----------
    input_num : int
        The number of features, `n_features`. Keyword alias: `input_dim`.
    activator : callable, default=step
        Maps a score, which is a float, to an output. `step` gives a binary
        classifier with the labels 0 and 1, and `identity` gives a linear unit. A
        function that only compares its argument with a constant, or returns it, is
        recognized, and the compiled backend trains without calling it.

    Attributes
    ----------
    weights : list of float of length n_features
        The weights, initially 0.0. They can be assigned or modified in place.
    bias : float
        The bias, initially 0.0. It can be assigned.
    activator : callable
        The activation function. It can be assigned.
    mistakes : list of int of length n_epochs
        The number of outputs that differed from their label, in each epoch of the
        last call of `train`.
    squared_errors : list of float of length n_epochs
        The mean of `(label - output) ** 2` in each of those epochs. It is empty for
        a threshold activator, and for a subclass that overrides `predict`,
        `_update_weights`, `_one_iteration` or `_train_one_epoch`.

    See Also
    --------
    VerbosePerceptron : Prints the model before and after each epoch.
    perceptron.sklearn.Perceptron : The scikit-learn estimator, for any labels.

    Notes
    -----
    A subclass can override `predict`, `_update_weights(input_vec, label, output,
    rate)` or `_one_iteration(input_vecs, labels, rate)`, whose alias is
    `_train_one_epoch`. `train` calls the overrides.

    Examples
    --------
    >>> from perceptron import Perceptron
    >>> model = Perceptron(2)
    >>> X = [[1, 1], [0, 0], [1, 0], [0, 1]]
    >>> model.train(X, [1, 0, 0, 0], iteration=10, rate=0.1)
    >>> model.weights, model.bias
    ([0.1, 0.2], -0.2)
    >>> model.predict([1, 1])
    1
    >>> model.predict_many(X)
    array([1, 0, 0, 0])
    >>> model.mistakes
    [3, 3, 2, 2, 0]
    """

    @add_keyword_aliases(input_dim="input_num")
    def __init__(self, input_num: int, activator: Activator = step) -> None:
        n_features = as_count(input_num, "input_num")
        check_size(n_features, name="input_num")
        self.activator = validate_activator(activator)
        self.weights = [0.0] * n_features
        self.bias = 0.0
        self.mistakes = []
        self.squared_errors = []


class VerbosePerceptron(Perceptron):
    """A `Perceptron` whose `train` prints the model before and after each epoch.

    It prints all requested epochs, including those after a zero-mistake epoch.

    Parameters
    ----------
    input_num : int
        The number of features, `n_features`. Keyword alias: `input_dim`.
    activator : callable, default=step
        Maps a score, which is a float, to an output. `step` gives a binary
        classifier with the labels 0 and 1, and `identity` gives a linear unit. A
        function that only compares its argument with a constant, or returns it, is
        recognized, and the compiled backend trains without calling it.

    Attributes
    ----------
    weights : list of float of length n_features
        The weights, initially 0.0. They can be assigned or modified in place.
    bias : float
        The bias, initially 0.0. It can be assigned.
    activator : callable
        The activation function. It can be assigned.
    mistakes : list of int of length n_epochs
        The number of outputs that differed from their label, in each epoch of the
        last call of `train`.
    squared_errors : list of float of length n_epochs
        The mean of `(label - output) ** 2` in each of those epochs. It is empty for
        a threshold activator, and for a subclass that overrides `predict`,
        `_update_weights`, `_one_iteration` or `_train_one_epoch`.

    Examples
    --------
    >>> from perceptron import VerbosePerceptron
    >>> model = VerbosePerceptron(2)
    >>> model.train([[1, 1]], [1], 1, 0.5)  # doctest: +NORMALIZE_WHITESPACE
    EPOCH 0
    Before  weights:  [0.0, 0.0]
    bias:  0.0
    After  weights:  [0.5, 0.5]
    bias:  0.5
    >>> model.predict([1, 1])
    1
    """

    _prints_epochs = True

    def __str__(self) -> str:
        return f"weights:\t{self.weights}\nbias:\t{self.bias}"
