"""The classification of activators, and calls of unclassified ones."""

import math
from functools import partial
from operator import ge, gt

import pytest
from support import make_binary_data, train_expected_model

from perceptron import Perceptron, identity, step
from perceptron._utils.activators import IDENTITY, Threshold, classify_activator

THRESHOLD = 0


def step_with_docstring(x):
    """A step."""
    return 1 if x > 0 else 0


def step_with_if_else(x):
    if x > 0:
        return 1
    else:
        return 0


def step_with_variable(x):
    y = 0.0
    if x >= 0.2:
        y = 1.0
    return y


class ActivatorMethods:
    @staticmethod
    def apply_static_step(x):
        return 1 if x > 0 else 0

    def apply_step(self, x):
        return 1 if x > 0 else 0

    def read_self(self, x):
        return 1 if self else 0

    def __call__(self, x):
        return 1 if x > 0 else 0


def make_lambda_params(*expressions):
    return [pytest.param(eval(f"lambda x: {text}"), id=text) for text in expressions]


THRESHOLD_ACTIVATORS = [
    step,
    step_with_docstring,
    step_with_if_else,
    step_with_variable,
    ActivatorMethods.apply_static_step,
    vars(ActivatorMethods)["apply_static_step"],
    ActivatorMethods().apply_step,
    *make_lambda_params(
        "0 if x < 0 else 1",
        "0 if x <= 0 else 1",
        "1 if x >= 0 else 0",
        "1 if x > 0.5 else 0",
        "1 if x > -0.1 else 0",
        "1 if x > 0 else -1",
        "1.0 if 0 < x else 0.0",
        "1 if not x > 0 else 0",
        "x > 0",
        "x > 0 and 1 or 0",
    ),
]
UNCLASSIFIED_ACTIVATORS = [
    ActivatorMethods(),
    ActivatorMethods().read_self,
    partial(step),
    (lambda limit: lambda x: 1 if x > limit else 0)(0),
    lambda x, limit=0: 1 if x > limit else 0,
    *make_lambda_params(
        "1 if x > THRESHOLD else 0",
        "1 if 0 < x < 1e9 else 0",
        "0 if x == 0.1 else 1 if x > 0 else 0",
        "1 if x > 0 else 0 if x < 0 else 0.5",
        "x if x > 0 else 0",
        "1 if x else 0",
        "1 if x != 0 else 0",
        "1 if x > x else 0",
        "1 if x + 1 > 1 else 0",
        "1 if x > 9007199254740993 else 0",
        "1 if x > 1e999 else 0",
        "int(x > 0)",
        "-x",
        "1",
    ),
]


@pytest.mark.parametrize("activator", THRESHOLD_ACTIVATORS)
def test_threshold_activators_are_classified(activator):
    threshold = classify_activator(activator)
    assert isinstance(threshold, Threshold)
    boundary = threshold.sign * threshold.limit
    neighbours = math.nextafter(boundary, -1), math.nextafter(boundary, 1)
    for x in (boundary, *neighbours, 0.0, -0.0, math.inf, -math.inf, math.nan):
        comparison_result = (ge if threshold.is_inclusive else gt)(
            threshold.sign * x, threshold.limit
        )
        actual = threshold.true_output if comparison_result else threshold.false_output
        assert repr(actual) == repr(activator(x))


def test_identity_is_classified():
    assert (
        classify_activator(identity)
        is classify_activator(lambda score: score)
        is IDENTITY
    )


@pytest.mark.parametrize("activator", UNCLASSIFIED_ACTIVATORS)
def test_other_activators_are_not_classified(activator):
    assert classify_activator(activator) is None


@pytest.mark.parametrize("n_features", [3, 29])
@pytest.mark.parametrize("activator", THRESHOLD_ACTIVATORS + UNCLASSIFIED_ACTIVATORS)
def test_every_activator_gives_expected_model(backend, activator, n_features):
    X, y = make_binary_data(30, n_features)
    y = [activator(1.0 if label else -1.0) for label in y]
    model = Perceptron(n_features, activator)
    model.train(X, y, 4, 0.1)
    assert (model.weights, model.bias) == train_expected_model(
        X.tolist(), y, activator, 4, 0.1
    )


def test_replaced_code_is_reclassified():
    def apply_step(x):
        return 1 if x > 0 else 0

    classify_activator(apply_step)
    apply_step.__code__ = identity.__code__
    assert classify_activator(apply_step) is IDENTITY


def test_callback_receives_each_exact_score_once(backend):
    X, y = make_binary_data(20, 30)
    actual, expected = [], []
    Perceptron(30, lambda x: actual.append(x) or step(x)).train(X, y, 9, 0.1)
    train_expected_model(
        X.tolist(), y.tolist(), lambda x: expected.append(x) or step(x), 9, 0.1
    )
    assert repr(actual) == repr(expected)
