"""`train` calls the methods that a subclass overrides."""

from functools import partial

import pytest
from scipy import sparse
from support import AND_X, AND_Y, train_expected_model

from perceptron import Perceptron, VerbosePerceptron, step

pytestmark = pytest.mark.usefixtures("backend")


def make_spy(name, base):
    def record_call(self, *arguments):
        self.calls.append(arguments)
        return getattr(base, name)(self, *arguments)

    def __init__(self):
        self.calls = []
        base.__init__(self, 2, step)

    return type("Spy", (base,), {name: record_call, "__init__": __init__})()


@pytest.mark.parametrize("base", [Perceptron, VerbosePerceptron])
@pytest.mark.parametrize(
    ("name", "call_count", "first_call"),
    [
        ("predict", 40, ([1, 1],)),
        ("_update_weights", 40, ([1, 1], 1, 0, 0.1)),
        ("_one_iteration", 10, (AND_X, AND_Y, 0.1)),
        ("_train_one_epoch", 10, (AND_X, AND_Y, 0.1)),
    ],
)
def test_overrides_are_called(base, name, call_count, first_call):
    model, expected = make_spy(name, base), Perceptron(2)
    model.train(iter(AND_X), iter(AND_Y), 10, 0.1)
    expected.train(AND_X, AND_Y, 10, 0.1)
    assert (len(model.calls), model.calls[0]) == (call_count, first_call)
    assert (model.weights, model.bias) == ([0.1, 0.2], -0.2)
    assert model.mistakes == expected.mistakes + [0] * 5


def update_with_output_first(self, x, output, label, rate):
    Perceptron._update_weights(self, x, label, output, rate)


def update_with_only_output_named(self, x, output, target, rate):
    Perceptron._update_weights(self, x, target, output, rate)


def update_with_keyword_only(self, x, rate, *, output, label):
    Perceptron._update_weights(self, x, label, output, rate)


def update_with_label_last(self, x, output, rate, label):
    Perceptron._update_weights(self, x, label, output, rate)


def update_with_other_names(self, x, target, prediction, rate):
    Perceptron._update_weights(self, x, target, prediction, rate)


@pytest.mark.parametrize(
    "update",
    [
        update_with_output_first,
        update_with_only_output_named,
        update_with_keyword_only,
        update_with_label_last,
        update_with_other_names,
    ],
)
def test_label_and_output_are_passed_by_name(update):
    subclassed = type("Subclass", (Perceptron,), {"_update_weights": update})(2)
    patched = Perceptron(2)
    patched._update_weights = partial(update, patched)
    for model in subclassed, patched:
        model.train(AND_X, AND_Y, 10, 0.1)
        assert (model.weights, model.bias) == ([0.1, 0.2], -0.2)


@pytest.mark.parametrize("n_features", [2, 100])
def test_update_of_builtin_floats_needs_no_trainer(backend, n_features):
    row, model = [0.3] * n_features, Perceptron(n_features)
    result = backend.compute_update(row, model.weights, 0.0, 1, 0, 0.1)
    model._update_weights(row, 1, 0, 0.1)
    assert (model.weights, model.bias) == ([0.1 * 0.3] * n_features, 0.1)
    is_reference = backend.__name__.endswith("reference")
    assert result == (None if is_reference else (model.weights, 0.1, True))
    with pytest.raises(ValueError, match="Floating-point overflow"):
        model._update_weights([1e300] * n_features, 1, 0, 1e300)


def test_override_receives_sparse_rows():
    model = make_spy("predict", Perceptron)
    model.train(sparse.coo_array(AND_X), AND_Y, 10, 0.1)
    assert model.predict_many(sparse.csr_matrix(AND_X)).tolist() == AND_Y


def test_instance_override_is_called():
    model = Perceptron(2)
    model.predict = lambda x: 1
    model.train(AND_X, AND_Y, 1, 1.0)
    assert (model.weights, model.bias) == ([-1.0, -1.0], -3.0)
    assert model.predict_many(AND_X).tolist() == [1] * 4


def test_overrides_may_change_the_features():
    def add_product_feature(x):
        return [*x, x[0] * x[1]]

    class ProductFeaturePerceptron(Perceptron):
        def predict(self, x):
            return super().predict(add_product_feature(x))

        def _update_weights(self, x, label, output, rate):
            super()._update_weights(add_product_feature(x), label, output, rate)

    model = ProductFeaturePerceptron(3)
    model.train(AND_X, [0, 0, 1, 1], 50, 0.1)
    assert model.predict_many(AND_X).tolist() == [0, 0, 1, 1]


def test_overridden_epoch_counts_mistakes():
    class ReversedPerceptron(Perceptron):
        def _one_iteration(self, rows, labels, rate):
            for x, label in zip(rows[::-1], labels[::-1], strict=True):
                self._update_weights(x, label, self.predict(x), rate)

    model, expected = ReversedPerceptron(2), Perceptron(2)
    model.train(AND_X, AND_Y, 3, 0.1)
    expected.train(AND_X[::-1], AND_Y[::-1], 3, 0.1)
    assert vars(model) == vars(expected)


def test_exception_in_override_rolls_back_epoch():
    class FailingPerceptron(Perceptron):
        calls = 0

        def _update_weights(self, *arguments):
            self.calls += 1
            if self.calls == 11:
                self.weights[0] = 99.0
                raise KeyError
            super()._update_weights(*arguments)

    model = FailingPerceptron(2)
    with pytest.raises(KeyError):
        model.train(AND_X, AND_Y, 5, 0.1)
    assert (model.weights, model.bias) == train_expected_model(
        AND_X, AND_Y, step, 2, 0.1
    )
    assert len(model.mistakes) == 2


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        (
            [[1, 1], [0, 0], [1]],
            [1, 0, 0],
            "input_vecs row 2 must have length 2, got 1",
        ),
        ([[1, 1], [0, float("nan")]], [1, 0], "input_vecs row 1 must not contain NaN"),
        ([[1, 1], [0, 0]], [1, "no"], "labels row 1"),
        (AND_X, [1], "input_vecs has 4 samples, but labels has 1"),
    ],
)
def test_invalid_input_error_names_row_with_override(X, y, message):
    model = make_spy("predict", Perceptron)
    with pytest.raises(ValueError, match=message):
        model.train(X, y, 2, 0.1)
    assert (model.weights, model.bias) == ([0.0, 0.0], 0.0)


@pytest.mark.parametrize("row", [[1], [1, "1"], [1, float("nan")]])
def test_update_weights_error_names_input_vec(row):
    with pytest.raises(ValueError, match=r"^input_vec must"):
        Perceptron(2)._update_weights(row, 1, 0, 0.1)
