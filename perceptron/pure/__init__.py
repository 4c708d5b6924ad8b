"""The tutorial classes on the pure-Python reference backend."""

from typing import ClassVar

import perceptron
from perceptron._backend import reference
from perceptron._backend.protocol import Backend

__all__ = ["Perceptron", "VerbosePerceptron"]


class Perceptron(perceptron.Perceptron):
    """`perceptron.Perceptron` on the pure-Python reference backend.

    It calls no compiled code of this package, and gives bit-identical results and
    the same errors.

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
    >>> from perceptron.pure import Perceptron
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

    _backend: ClassVar[Backend] = reference


class VerbosePerceptron(Perceptron, perceptron.VerbosePerceptron):
    """`perceptron.VerbosePerceptron` on the pure-Python reference backend.

    It calls no compiled code of this package, and gives bit-identical results and
    the same errors.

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
    >>> from perceptron.pure import VerbosePerceptron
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
