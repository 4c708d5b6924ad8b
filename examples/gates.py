"""Plot models of AND, OR and XOR: `python examples/gates.py gates.png`."""

import sys

from matplotlib import pyplot

from perceptron import Perceptron, plot
from perceptron.sklearn import KernelPerceptron

X = [[1, 1], [0, 0], [1, 0], [0, 1]]
AND, OR, XOR = [1, 0, 0, 0], [1, 0, 1, 1], [0, 0, 1, 1]


def train_perceptron(labels):
    model = Perceptron(2)
    model.bias = 0.05  # With bias 0, boundaries would pass through samples.
    model.train(X, labels, 12, 0.1)
    return model


panels = [
    ("AND", AND, train_perceptron(AND)),
    ("OR", OR, train_perceptron(OR)),
    ("XOR", XOR, train_perceptron(XOR)),
    ("XOR, with a kernel", XOR, KernelPerceptron().fit(X, XOR)),
]
figure, axes = pyplot.subplots(
    2, 4, figsize=(11, 4.4), height_ratios=(2, 1), layout="constrained"
)
for (name, labels, model), boundary_ax, mistakes_ax in zip(panels, *axes, strict=True):
    plot.boundary(model, X, labels, boundary_ax).set_title(name)
    # In the other panels the legend would cover the decision boundary.
    boundary_ax.get_legend().set_visible(name == "XOR")
    plot.mistakes(model, mistakes_ax)
figure.savefig(sys.argv[1], dpi=90)
