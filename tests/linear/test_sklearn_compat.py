"""Programs that work with scikit-learn's class, beyond a plain `fit` and `predict`."""

import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import linear_model
from sklearn.exceptions import DataConversionWarning, NotFittedError
from support import (
    AND_X,
    AND_Y,
    CONTAINERS,
    assert_same_model,
    make_binary_data,
    make_dense_data,
    make_hashed_data,
    requires_oracle,
)

from perceptron.sklearn import KernelPerceptron, Perceptron

pytestmark = pytest.mark.usefixtures("backend")
ESTIMATOR_CLASSES = Perceptron, linear_model.Perceptron
SEQUENTIAL_PARAMS = {"shuffle": False, "tol": None, "max_iter": 3}


def test_intercept_rate_resolution():
    X, y = make_hashed_data(20, 50)
    dense = Perceptron(**SEQUENTIAL_PARAMS).fit(X.toarray(), y)
    assert_same_model(
        Perceptron(intercept_rate=1.0, **SEQUENTIAL_PARAMS).fit(X, y), dense
    )
    low_rate_model = Perceptron(
        intercept_rate=0.01, average=True, **SEQUENTIAL_PARAMS
    ).fit(X.toarray(), y)
    assert_same_model(
        low_rate_model, Perceptron(average=True, **SEQUENTIAL_PARAMS).fit(X, y)
    )
    assert dense.partial_fit(X, y).intercept_rate_ == 0.01
    assert dense.partial_fit(X.toarray(), y).intercept_rate_ == 1.0
    assert dense.set_params(intercept_rate=0.5).partial_fit(X, y).intercept_rate_ == 0.5


@pytest.mark.parametrize("options", [{}, {"penalty": "l2"}, {"average": True}], ids=str)
@pytest.mark.parametrize(
    "problem", [make_dense_data(30, 4, 3), make_hashed_data(30, 2**14, 3)]
)
def test_coef_array_is_updated_in_place(problem, options):
    X, y = problem
    model, other = (Perceptron(**options).partial_fit(X, y, range(3)) for _ in "ab")
    coef_reference = model.coef_
    assert model.partial_fit(X, y[::-1]).coef_ is coef_reference
    assert (coef_reference == other.partial_fit(X, y[::-1]).coef_).all()
    coef_reference[:] = 0
    assert (model.decision_function(X) == model.intercept_).all()


def test_class_weight_edit_takes_effect():
    models = [
        cls(class_weight={}).partial_fit([[1]], [1], [0, 1])
        for cls in ESTIMATOR_CLASSES
    ]
    for model in models:
        model.partial_fit([[1]], [1]).class_weight[0] = 5.0
    assert [m.partial_fit([[1]], [0]).coef_.tolist() for m in models] == [[[-4.0]]] * 2


class CustomStatePerceptron(Perceptron):
    def __getstate__(self):
        state = super().__getstate__() | {"added": 1}
        del state["secret"]
        return state


def test_a_subclass_decides_what_is_pickled():
    model = CustomStatePerceptron(average=True).fit(AND_X, AND_Y)
    model.secret, model.format = "hidden", "its own"
    assert b"hidden" not in pickle.dumps(model)
    loaded = pickle.loads(pickle.dumps(model))
    assert (loaded.added, loaded.format) == (1, "its own")
    assert_same_model(loaded, model)


@pytest.mark.parametrize("average", [False, True])
def test_joblib_memory_maps_coef(tmp_path, average):
    X, y = make_hashed_data(30, 2**14, 3)
    model = Perceptron(average=average).fit(X, y)
    joblib.dump(model, tmp_path / "model")
    loaded = joblib.load(tmp_path / "model", mmap_mode="r")
    assert (loaded.predict(X) == model.predict(X)).all()
    assert isinstance(loaded.coef_, np.memmap)
    assert_same_model(*(m.partial_fit(X, y[::-1]) for m in (loaded, model)))


LAYOUTS = {
    "C": np.ascontiguousarray,
    "F": np.asfortranarray,
    "strided": lambda array: np.repeat(array, 2, axis=1)[:, ::2],
}


def make_averaged_model_with_layouts(X, y, weights_layout, sums_layout):
    model = Perceptron(average=True).partial_fit(X, y, range(3))
    model._weights = LAYOUTS[weights_layout](model._weights)
    model._weight_sums = LAYOUTS[sums_layout](model._weight_sums)
    return model


@pytest.mark.parametrize("n_samples", [1, 30])
@pytest.mark.parametrize("sums_layout", LAYOUTS)
@pytest.mark.parametrize("weights_layout", LAYOUTS)
@pytest.mark.parametrize(
    "problem", [make_dense_data(30, 4, 3), make_hashed_data(30, 2**14, 3)]
)
def test_average_continues_in_any_memory_layout(
    problem, weights_layout, sums_layout, n_samples
):
    X, y = problem
    actual = make_averaged_model_with_layouts(X, y, weights_layout, sums_layout)
    expected = Perceptron(average=True).partial_fit(X, y, range(3))
    for model in actual, expected:
        model.partial_fit(X[:n_samples], y[::-1][:n_samples])
    assert_same_model(actual, expected)


@pytest.mark.parametrize("mmap_mode", ["r", "r+", "c"])
@pytest.mark.parametrize("sums_layout", ["C", "F"])
def test_joblib_memory_maps_average_arrays(tmp_path, sums_layout, mmap_mode):
    X, y = make_hashed_data(30, 2**14, 3)
    model = make_averaged_model_with_layouts(X, y, "F", sums_layout)
    joblib.dump(model, tmp_path / "model")
    loaded = joblib.load(tmp_path / "model", mmap_mode=mmap_mode)
    assert (loaded.predict(X) == model.predict(X)).all()
    assert type(loaded._weights) is type(loaded._weight_sums) is np.memmap
    assert_same_model(*(m.partial_fit(X[:1], [2]) for m in (loaded, model)))
    is_updated_in_place = mmap_mode != "r" and sums_layout == "F"
    assert (loaded._weights.base is not None) == is_updated_in_place


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("cls", [*ESTIMATOR_CLASSES, KernelPerceptron])
@pytest.mark.parametrize("container", [np.asarray, np.ndarray.tolist, pd.DataFrame])
def test_column_vector_y_warns_in_fit_but_not_in_score(cls, container):
    X, y = make_dense_data(30, 4, 3)
    y_column = container(y[:, None])
    with pytest.warns(DataConversionWarning):
        model = cls().fit(X, y_column)
    assert model.score(X, y_column) == np.mean(model.predict(X) == y)


def test_numeric_string_labels_match_integer_class_weight_keys():
    model = Perceptron(class_weight={1: 3.0}).partial_fit([[1]], ["1"], ["0", "1"])
    assert model.coef_.tolist() == [[3.0]]


@pytest.mark.parametrize("n_classes", [2, 3])
def test_predict_uses_an_overridden_decision_function(n_classes):
    X, y = make_dense_data(40, 3, n_classes)
    predictions = []
    for cls in ESTIMATOR_CLASSES:

        def negate_scores(self, X, base=cls):
            return -base.decision_function(self, X)

        model = type("NegatedPerceptron", (cls,), {"decision_function": negate_scores})(
            **SEQUENTIAL_PARAMS
        )
        patched = cls(**SEQUENTIAL_PARAMS).fit(X, y)
        patched.decision_function = negate_scores.__get__(patched)
        predictions += [
            model.fit(X, y).predict(X).tolist(),
            patched.predict(X).tolist(),
        ]
    assert predictions == [predictions[-1]] * 4
    assert (
        predictions[0] != Perceptron(**SEQUENTIAL_PARAMS).fit(X, y).predict(X).tolist()
    )


@requires_oracle
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    "options", [{"early_stopping": True}, {"class_weight": "balanced"}]
)
def test_partial_fit_after_fit(options, n_classes):
    X, y = make_dense_data(90, 4, n_classes, noise=0.3)
    actual, expected = (
        cls(**SEQUENTIAL_PARAMS, **options).fit(X, y) for cls in ESTIMATOR_CLASSES
    )
    actual.coef_, actual.intercept_ = expected.coef_.copy(), expected.intercept_.copy()
    assert_same_model(
        actual.partial_fit(X[:50], y[:50]), expected.partial_fit(X[:50], y[:50])
    )
    assert actual.partial_fit(X[:1], y[:1]).n_iter_ == 1


@pytest.mark.parametrize(
    ("coef", "intercept"),
    [([[1.0, 2.0]], np.array([-2.5])), ([1, 2], -2.5), ([[1, 2], [2, 1], [0, 0]], 0.5)],
)
def test_manually_assigned_attributes(coef, intercept):
    actual, expected = (cls() for cls in ESTIMATOR_CLASSES)
    for model in actual, expected:
        model.coef_, model.intercept_ = np.array(coef), intercept
    assert (actual.decision_function(AND_X) == expected.decision_function(AND_X)).all()
    with pytest.raises(NotFittedError):
        actual.predict(AND_X)
    names = list("abc")[: max(2, len(np.atleast_2d(coef)))]
    actual.classes_, expected.classes_ = names, np.array(names)
    assert actual.sparsify().predict(AND_X).tolist() == expected.predict(AND_X).tolist()
    assert actual.partial_fit(AND_X, list("abab"), names).classes_.tolist() == names


def test_training_continues_from_assigned_weights_or_none():
    actual, expected = (
        cls(warm_start=True, **SEQUENTIAL_PARAMS) for cls in ESTIMATOR_CLASSES
    )
    for model in actual, expected:
        model.coef_, model.intercept_ = np.array([[0.5, 2.0]]), np.array([1.0])
    assert_same_model(
        *(model.partial_fit(AND_X, AND_Y, [0, 1]) for model in (actual, expected))
    )
    for method in "partial_fit", "fit":
        actual.coef_ = expected.coef_ = actual.intercept_ = expected.intercept_ = None
        assert_same_model(
            *(getattr(model, method)(AND_X, AND_Y) for model in (actual, expected))
        )


@pytest.mark.parametrize(
    "container",
    [sparse.csr_matrix, np.ndarray.tolist, np.float32, CONTAINERS["read-only"]],
)
def test_enabling_average_replaces_coef_that_cannot_be_updated_in_place(container):
    X, y = make_binary_data(30, 4, 3)
    actual, expected = (Perceptron().partial_fit(X, y, range(3)) for _ in range(2))
    actual.coef_ = container(actual.coef_)
    for model in actual, expected:
        model.set_params(average=True).partial_fit(X, y[::-1])
    assert_same_model(actual, expected)


def test_deleting_coef_deletes_the_average():
    model = Perceptron(average=True).partial_fit(AND_X, AND_Y, [0, 1])
    del model.coef_
    assert not hasattr(model, "coef_")


@pytest.mark.parametrize(
    "labels", [[7, 3, 3, 3], [True, False, False, False], [2.0, 1, 1, 1]]
)
@pytest.mark.parametrize("container", [np.array, pd.Series])
def test_numeric_labels_with_object_dtype(container, labels):
    y = container(labels, dtype=object)
    assert Perceptron().fit(AND_X, y).score(AND_X, y) == 1.0
    assert Perceptron().partial_fit(AND_X, y, y[:2]).classes_.dtype != object


@pytest.mark.parametrize(
    "options",
    [{}, {"average": True}, {"penalty": "elasticnet", "multi_class": "joint"}],
    ids=str,
)
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("known", ["bd", "bde"])
def test_partial_fit_adds_classes(known, container, options):
    X = container(np.eye(5).repeat(4, axis=0))
    y = np.array(["a", "b", "cc", "d", "e"]).repeat(4)
    known_indices = np.flatnonzero(np.isin(y, list(known)))
    model = Perceptron(**options).fit(X[known_indices], y[known_indices])
    before = model.decision_function(X[known_indices])
    with pytest.raises(ValueError, match="not among the classes"):
        model.partial_fit(X, y)
    if not options:
        model.partial_fit(X[:1], y[:1], set(y), sample_weight=[0])
        known_class_scores = model.decision_function(X[known_indices])[
            :, np.isin(model.classes_, list(known))
        ]
        assert (
            known_class_scores
            == (before if len(known) > 2 else np.outer(before, [-1, 1]))
        ).all()
    for _ in range(20):
        model.partial_fit(X, y, set(y))
    assert model.predict(X).tolist() == y.tolist()
