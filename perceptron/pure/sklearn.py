"""The scikit-learn estimators on the pure-Python reference implementation."""

import inspect
import re
from typing import ClassVar

from perceptron import sklearn
from perceptron._backend import reference
from perceptron._backend.protocol import Backend

__all__ = ["AveragedPerceptronClassifier", "KernelPerceptron", "Perceptron"]


class Perceptron(sklearn.Perceptron):
    """`perceptron.sklearn.Perceptron` on the pure-Python reference implementation.

    The parameters, attributes and methods are those of the base class, and the
    results are bit-identical. It is much slower, and serves to verify the compiled
    backend or to step through training in a debugger.

    Examples
    --------
    >>> from perceptron.pure.sklearn import Perceptron
    >>> X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 0, 0, 1]
    >>> Perceptron().fit(X, y).predict(X).tolist()
    [0, 0, 0, 1]
    """

    _backend: ClassVar[Backend] = reference


class AveragedPerceptronClassifier(sklearn.AveragedPerceptronClassifier):
    """`perceptron.sklearn.AveragedPerceptronClassifier` on the reference backend.

    The parameters, attributes and methods are those of the base class, and the
    results are bit-identical. It is much slower, and serves to verify the compiled
    backend or to step through training in a debugger.

    Examples
    --------
    >>> from perceptron.pure.sklearn import AveragedPerceptronClassifier
    >>> X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 0, 0, 1]
    >>> AveragedPerceptronClassifier().fit(X, y).predict(X).tolist()
    [0, 0, 0, 1]
    """

    _backend: ClassVar[Backend] = reference


class KernelPerceptron(sklearn.KernelPerceptron):
    """`perceptron.sklearn.KernelPerceptron` with its training loop in pure Python.

    The parameters, attributes and methods are those of the base class. It is slower,
    and serves to verify the compiled backend or to step through training in a
    debugger.

    Examples
    --------
    >>> from perceptron.pure.sklearn import KernelPerceptron
    >>> X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
    >>> KernelPerceptron().fit(X, y).predict(X).tolist()
    [0, 1, 1, 0]
    """

    _backend: ClassVar[Backend] = reference


def _inherit_parameter_docs(cls: type) -> None:
    """Insert the base class's Parameters and Attributes before the Examples of `cls`.

    `help(cls)` then documents them without a second copy in the source.
    """
    base_doc = inspect.cleandoc(cls.__bases__[0].__doc__ or "")  # None under -OO
    sections = re.split(r"(?m)^(?=.+\n-+$)", base_doc + "\n\n")
    inherited = [
        section
        for section in sections
        if section.startswith(("Parameters\n", "Attributes\n"))
    ]
    own_doc = inspect.cleandoc(cls.__doc__ or "")
    cls.__doc__ = own_doc.replace("Examples\n", "".join(inherited) + "Examples\n")


_inherit_parameter_docs(Perceptron)
_inherit_parameter_docs(AveragedPerceptronClassifier)
_inherit_parameter_docs(KernelPerceptron)
