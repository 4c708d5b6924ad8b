"""The functions of `perceptron.plot`."""

import runpy
import sys
from pathlib import Path
from types import SimpleNamespace

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from support import AND_X, AND_Y, make_dense_data, run_python

from perceptron import Perceptron, identity, plot, sklearn

matplotlib.use("agg")
XOR_Y = [0, 0, 1, 1]


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    pyplot.close("all")


@pytest.mark.parametrize(
    ("module", "code", "extra"),
    [
        ("matplotlib", "import perceptron.plot", "plot"),
        ("sklearn", "import perceptron.sklearn", "sklearn"),
        ("dask", "import perceptron.dask", "dask"),
        ("nltk", "import perceptron.nltk", "nltk"),
    ],
)
def test_import_error_names_missing_extra(module, code, extra):
    result = run_python(
        f"import sys, perceptron; sys.modules[{module!r}] = None; {code}"
    )
    assert f"its `{extra}` extra" in result.stderr.splitlines()[-1]


def test_point_color_matches_region_color():
    X = pd.DataFrame([[0, 0], [10, 1], [0, 5]], columns=["width", "height"])
    model = sklearn.Perceptron(margin=30).fit(X, list("abc"))
    ax = plot.boundary(model, X, list("abc"))
    (image,) = ax.images
    left, right, bottom, top = image.get_extent()
    assert (ax.get_xlabel(), len(ax.collections)) == ("width", 3)
    for scatter in ax.collections:
        ((x, y),) = scatter.get_offsets()
        row, column = (y - bottom) / (top - bottom), (x - left) / (right - left)
        pixel = image.get_array()[int(400 * row), int(400 * column)]
        np.testing.assert_allclose(pixel, scatter.get_facecolor()[0])


class XorNetwork:
    """XOR from three gates, whose `predict` raises on a matrix."""

    def __init__(self):
        self.gates = [Perceptron(2) for _ in range(3)]
        for gate, labels in zip(
            self.gates, ([1, 0, 1, 1], [0, 1, 1, 1], AND_Y), strict=True
        ):
            gate.bias = 0.05  # so that no line passes through a corner
            gate.train(AND_X, labels, 20, 0.1)

    def predict(self, row):
        either, not_both, both = self.gates
        return both.predict([either.predict(row), not_both.predict(row)])


XOR_PREDICT_FUNCTIONS = {
    "the wrong shape for a matrix": lambda row: np.round(row[0]) != np.round(row[1]),
    "lists only": lambda row: sum(x > 0.5 for x in row + [0]) % 2,  # noqa: RUF005
    "a column for a matrix": lambda rows: np.diff(rows > 0.5),
}


@pytest.mark.parametrize(
    "model",
    [
        XorNetwork(),
        sklearn.KernelPerceptron().fit(AND_X, XOR_Y),
        *(
            SimpleNamespace(predict=predict)
            for predict in XOR_PREDICT_FUNCTIONS.values()
        ),
    ],
    ids=["gates", "kernel", *XOR_PREDICT_FUNCTIONS],
)
def test_any_model_with_predict_is_drawn(model):
    ax = plot.boundary(model, AND_X, XOR_Y)
    for scatter in ax.collections:
        for x, y in (scatter.get_offsets() + 0.15) / 1.3:
            pixel = ax.images[0].get_array()[int(400 * y), int(400 * x)]
            np.testing.assert_allclose(pixel, scatter.get_facecolor()[0])


def test_estimator_error_propagates():
    model = sklearn.KernelPerceptron().fit([[0], [1]], [0, 1])
    with pytest.raises(ValueError, match="X has 2 features"):
        plot.boundary(model, AND_X, XOR_Y)


def test_linear_unit_has_colorbar():
    X, _ = make_dense_data(30, 2)
    model, (figure, ax) = Perceptron(2, identity), pyplot.subplots()
    model.train(X, X[:, 0], 5, 0.1)
    assert plot.boundary(model, X, X[:, 0], ax) is ax
    assert len(figure.axes) == 2


def test_one_feature_gives_the_fitted_line():
    X, y = [[5], [3], [8], [1.4]], [5500, 2300, 7600, 1800]
    model = Perceptron(1, identity)
    model.train(X, y, 10, 0.01)
    x, line = plot.boundary(model, X, y).lines[0].get_data()
    assert x[0] < 1.4 < 8 < x[-1]
    assert line.tolist() == [model.predict([value]) for value in x]
    string_label_model = sklearn.Perceptron().fit(X, list("baba"))
    assert set(
        plot.boundary(string_label_model, X, list("baba")).lines[0].get_ydata()
    ) == {"a", "b"}


@pytest.mark.parametrize("activator", [identity, lambda x: x + 0])
def test_squared_errors_of_linear_unit(backend, activator):
    model = Perceptron(1, activator)
    model.train([[1], [2]], [2, 4], 2, 0.25)
    # The outputs are 0 and 1.5, then 2.875 and 3.96875.
    expected = [(2**2 + 2.5**2) / 2, (0.875**2 + 0.03125**2) / 2]
    assert list(plot.squared_errors(model).lines[0].get_ydata()) == expected


def test_repr():
    assert (
        repr(Perceptron(2)) == "<Perceptron weights=[0.0, 0.0] bias=0.0 activator=step>"
    )
    assert len(repr(Perceptron(10**5, np.sign))) < 100


def test_mistakes_of_either_interface():
    tutorial, estimator = Perceptron(2), sklearn.Perceptron().fit(AND_X, AND_Y)
    tutorial.train(AND_X, AND_Y, 9, 0.1)
    for model, counts in (
        (tutorial, tutorial.mistakes),
        (estimator, estimator.mistakes_),
    ):
        assert list(plot.mistakes(model).lines[0].get_ydata()) == counts


def test_plot_rejects_invalid_input():
    with pytest.raises(ValueError, match="1 or 2 features"):
        plot.boundary(Perceptron(3), [[1, 2, 3]], [1])
    with pytest.raises(ValueError, match="not been trained"):
        plot.mistakes(sklearn.Perceptron())
    with pytest.raises(ValueError, match="no squared errors"):
        plot.squared_errors(Perceptron(2))


def test_gates_example(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["gates.py", str(tmp_path / "gates.png")])
    namespace = runpy.run_path(str(Path(__file__).parents[2] / "examples/gates.py"))
    final_mistakes = [ax.lines[0].get_ydata()[-1] for ax in namespace["axes"][1]]
    assert final_mistakes == [0, 0, 4, 0]
    assert pyplot.imread(tmp_path / "gates.png").size
