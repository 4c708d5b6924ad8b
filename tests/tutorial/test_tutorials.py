"""The interface of the tutorial classes."""

import copy
import pickle
import re
from inspect import getsource, signature
from pydoc import plaintext, render_doc

import numpy as np
import pytest
from support import AND_X, AND_Y, GOLDEN, make_dense_data, train_expected_model

from perceptron import Perceptron, VerbosePerceptron, identity, pure, step

pytestmark = pytest.mark.usefixtures("backend")


def train_golden_case(case, cls):
    model = cls(len(case["inputs"][0]), eval(f"lambda x: {case['activator']}"))
    assert (
        model.train(case["inputs"], case["labels"], case["epochs"], case["rate"])
        is None
    )
    return model


@pytest.mark.parametrize("cls", [Perceptron, VerbosePerceptron])
@pytest.mark.parametrize("case", GOLDEN, ids=lambda case: case["name"])
def test_golden_results(case, cls):
    model = train_golden_case(case, cls)
    assert (model.weights, model.bias) == (case["weights"], case["bias"])
    assert repr([model.predict(x) for x in case["inputs"]]) == repr(case["predictions"])
    assert repr(model.predict_many(case["inputs"]).tolist()) == repr(
        case["predictions"]
    )


@pytest.mark.parametrize("case", GOLDEN[:2], ids=lambda case: case["name"])
def test_golden_text(case, capsys):
    assert str(train_golden_case(case, Perceptron)) == case["str"]
    assert capsys.readouterr() == ("", "")
    for cls in VerbosePerceptron, pure.VerbosePerceptron:
        assert str(train_golden_case(case, cls)) == case["verbose_str"]
        assert capsys.readouterr().out == case["verbose_stdout"]


@pytest.mark.parametrize("cls", [Perceptron, VerbosePerceptron])
def test_keyword_aliases(cls):
    first, second = cls(input_num=2, activator=step), cls(input_dim=2)
    first.train(input_vecs=AND_X, labels=AND_Y, iteration=2, rate=0.1)
    second.train(input_values=AND_X, labels=AND_Y, iterations=2, lr=0.1)
    first._one_iteration(input_vecs=AND_X, labels=AND_Y, rate=0.1)
    second._train_one_epoch(input_values=AND_X, labels=AND_Y, lr=0.1)
    first._update_weights(input_vec=[1, 2], label=1, output=0, rate=0.5)
    second._update_weights(data=[1, 2], label=1, output=0, lr=0.5)
    assert (
        (first.weights, first.bias)
        == (second.weights, second.bias)
        == ([0.6, 1.1], 0.3)
    )
    assert first.predict(input_vec=[1, 1]) == second.predict(data=[1, 1]) == 1


@pytest.mark.parametrize(
    "call",
    [
        lambda: Perceptron(2, input_dim=2),
        lambda: Perceptron(),
        lambda: Perceptron(2).predict([1, 1], data=[1, 1]),
        lambda: Perceptron(2).predict(),
        lambda: Perceptron(2).train(AND_X, AND_Y, 1, 0.1, lr=0.1),
        lambda: Perceptron(2).train(AND_X, AND_Y, 1, 0.1, iterations=1),
        lambda: Perceptron(2).train(AND_X, AND_Y, 1, 0.1, input_values=AND_X),
        lambda: Perceptron(2).train(AND_X, AND_Y, 1),
        lambda: Perceptron(2).train(AND_X, iteration=1, rate=1),
        lambda: Perceptron(2)._one_iteration(AND_X, AND_Y, 0.1, lr=0.1),
        lambda: Perceptron(2)._update_weights([1, 1], 1, 0, 0.1, data=[1, 1]),
    ],
)
def test_duplicate_or_missing_argument_raises(call):
    with pytest.raises(TypeError, match="argument"):
        call()


def test_signatures_match_tutorials():
    assert list(signature(Perceptron).parameters) == ["input_num", "activator"]
    assert list(signature(Perceptron(2).predict).parameters) == ["input_vec", "data"]
    help_text = render_doc(Perceptron, renderer=plaintext)
    assert re.search(r"train\([\s|]*self,[\s|]*input_vecs", help_text)
    with pytest.raises(TypeError, match=r"missing 1 required .* 'rate'"):
        Perceptron(2).train(AND_X, AND_Y, iterations=1)


def test_methods_are_picklable():
    model = Perceptron(2)
    assert pickle.loads(pickle.dumps(model.predict))([1, 1]) == 0
    assert pickle.loads(pickle.dumps(Perceptron.predict))(model, data=[1, 1]) == 0


def test_attribute_changes_affect_next_call():
    model = Perceptron(2)
    model.weights[0] = 2
    model.bias = -1
    assert model.predict([1, 0]) == 1
    model.weights, model.activator = np.array([0.25, 0.0]), identity
    assert model.predict([1, 0]) == -0.75
    model.activator = type
    assert model.predict([1, 0]) is float


def test_train_continues_and_binds_a_new_list():
    model = Perceptron(2)
    model.train(AND_X, AND_Y, 1, 0.1)
    snapshot = model.weights
    model.train(AND_X, AND_Y, 9, 0.1)
    assert snapshot == [0.0, 0.1]
    assert (model.weights, model.bias) == ([0.1, 0.2], -0.2)
    assert {type(value) for value in [*model.weights, model.bias]} == {float}


@pytest.mark.parametrize("cls", [Perceptron, VerbosePerceptron])
def test_only_pure_activator_stops_at_zero_mistake_epoch(cls):
    model = cls(2)
    model.train(AND_X, AND_Y, 7, 0.1)
    assert model.mistakes == [3, 3, 2, 2, 0]
    converged_mistakes = model.mistakes
    model = cls(2, lambda x: int(x > 0))
    model.train(AND_X, AND_Y, 7, 0.1)
    assert model.mistakes == [*converged_mistakes, 0, 0]


def test_zero_mistake_epoch_stops_training():
    model = Perceptron(2)
    model.train(AND_X, AND_Y, 10**30, 0.1)
    assert model.weights == [0.1, 0.2]


def test_many_short_epochs():
    labels = [0, 0, 1, 1]
    model = Perceptron(2)
    model.train(AND_X, labels, 600, 0.1)
    assert len(model.mistakes) == 600
    assert (model.weights, model.bias) == train_expected_model(
        AND_X, labels, step, 600, 0.1
    )


@pytest.mark.parametrize(
    ("X", "y", "n_epochs"), [([], [], 3), (np.empty((0, 2)), [], 3), (AND_X, AND_Y, 0)]
)
def test_zero_samples_or_epochs_leave_model_unchanged(X, y, n_epochs):
    model = Perceptron(2)
    model.weights = [1.0, 2.0]
    model.train(X, y, n_epochs, 0.1)
    assert (model.weights, model.bias) == ([1.0, 2.0], 0.0)
    assert model.predict_many(X).shape == (len(X),)


def test_no_features():
    model = Perceptron(0)
    model.train(np.empty((9, 0)), [1] * 9, 2, 0.5)
    assert (model.weights, model.bias, model.predict([])) == ([], 0.5, 1)
    assert model.predict_many(np.empty((9, 0))).tolist() == [1] * 9


@pytest.mark.parametrize("n_features", [3, 29])
@pytest.mark.parametrize("activator", [step, identity, np.tanh, str, lambda x: x > 0])
def test_predict_many_equals_predict(activator, n_features):
    X, y = make_dense_data(37, n_features)
    model = Perceptron(n_features)
    model.train(X, y, 2, 0.1)
    model.activator = activator
    expected = np.array([model.predict(x) for x in X])
    np.testing.assert_array_equal(model.predict_many(X), expected, strict=True)


class SlottedPerceptron(Perceptron):
    __slots__ = ("name",)


@pytest.mark.parametrize(
    "clone", [copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))]
)
def test_copies_are_complete_and_independent(clone):
    model = SlottedPerceptron(2)
    model.name, model.extra = "gate", [1]
    model.train(AND_X, AND_Y, 2, 0.1)
    copied = clone(model)
    assert (vars(copied), copied.name) == (vars(model), "gate")
    copied.weights[0] = 9.0
    assert model.weights[0] == 0.0


@pytest.mark.parametrize(
    "cls", [Perceptron, VerbosePerceptron, pure.Perceptron, pure.VerbosePerceptron]
)
def test_classes_are_defined_in_public_modules(cls):
    assert cls.__module__ in ("perceptron", "perceptron.pure")
    assert getsource(cls).startswith(f"class {cls.__name__}(")
    assert "def train(" in getsource(cls.train)
    assert b"perceptron._" not in pickle.dumps(cls(2))
