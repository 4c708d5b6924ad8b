"""The kernel perceptron."""

import copy
import itertools
import os
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import datasets
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.model_selection import cross_val_score
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks
from support import (
    CONTAINERS,
    interrupt_after,
    make_binary_data,
    make_dense_data,
    raise_at_line,
)

from perceptron import _serialization, pure
from perceptron._kernel_perceptron import blocks
from perceptron.pure import sklearn as pure_sklearn
from perceptron.sklearn import KernelPerceptron, Perceptron

TEXTBOOK_PARAMS = {"kernel": "linear", "average": False, "margin": 0, "shuffle": False}
ORDER_DEPENDENT_CHECKS = {
    f"check_sample_weight_equivalence_on_{kind}_data": "weighting is not repetition"
    for kind in ("dense", "sparse")
}
FEATURE_COUNT_CHECKS = {
    "check_estimators_nan_inf": "the feature count error is raised first"
}


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_SIZE", 16)


def make_spirals(n_samples, n_turns):
    radii = np.linspace(0.1, 1, n_samples // 2)
    arm = radii * np.exp(2j * np.pi * n_turns * radii)
    points = np.concatenate([arm, -arm])
    return np.column_stack([points.real, points.imag]), np.repeat(
        [0, 1], n_samples // 2
    )


def assert_same_dual_model(actual, expected):
    assert actual.mistakes_ == expected.mistakes_
    np.testing.assert_array_equal(actual.support_, expected.support_)
    np.testing.assert_array_equal(actual.dual_coef_, expected.dual_coef_)


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks(
    [KernelPerceptron(), KernelPerceptron(kernel="precomputed")],
    expected_failed_checks=lambda model: (
        ORDER_DEPENDENT_CHECKS
        | (FEATURE_COUNT_CHECKS if model.kernel == "precomputed" else {})
    ),
)
def test_sklearn_estimator_checks(estimator, check):
    check(estimator)


def test_textbook_example(backend):
    model = KernelPerceptron(**TEXTBOOK_PARAMS).fit(
        [[3, 3], [4, 3], [1, 1]], [1, 1, -1]
    )
    assert model.support_.tolist() == [0, 2]
    assert model.support_vectors_.tolist() == [[3, 3], [1, 1]]
    assert model.dual_coef_.tolist() == [[2, -5]]
    assert model.intercept_.tolist() == [-3]
    assert (model.mistakes_, model.converged_) == ([2, 1, 1, 2, 1, 0], True)


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize(
    "options", [{}, {"margin": 7}, {"average": True}, {"fit_intercept": False}]
)
def test_linear_kernel_equals_linear_model(backend, small_blocks, n_classes, options):
    rng = np.random.default_rng(n_classes)
    X, y = rng.integers(-5, 6, (70, 4)), rng.integers(n_classes, size=70)
    weights = rng.integers(1, 4, 70)
    dual = KernelPerceptron(**TEXTBOOK_PARAMS | options, max_iter=4).fit(X, y, weights)
    linear = Perceptron(shuffle=False, tol=None, max_iter=4, multi_class="joint")
    linear.set_params(**options).fit(X, y, sample_weight=weights)
    assert dual.mistakes_ == linear.mistakes_
    tolerances = {"rtol": 0, "atol": 1e-9 if "average" in options else 0}
    coef = dual.dual_coef_ @ dual.support_vectors_
    np.testing.assert_allclose(coef, linear.coef_, **tolerances)
    np.testing.assert_allclose(dual.intercept_, linear.intercept_, **tolerances)
    scores = dual.decision_function(X), linear.decision_function(X)
    np.testing.assert_allclose(*scores, **tolerances)


@pytest.mark.parametrize(
    ("name", "options"),
    [("rbf", {"gamma": 0.3}), ("poly", {"gamma": 0.5, "degree": 2, "coef0": 1.5})],
)
def test_named_callable_and_precomputed_kernels_agree(small_blocks, name, options):
    def compute_kernel(A, B):
        return pairwise_kernels(A, B, name, **options)

    (X, y), X_test = make_dense_data(90, 3, 3), make_dense_data(40, 3, seed=1)[0]
    named_model = KernelPerceptron(kernel=name, max_iter=3, **options).fit(X, y)
    callable_model = KernelPerceptron(kernel=compute_kernel, max_iter=3).fit(X, y)
    precomputed_model = KernelPerceptron(kernel="precomputed", max_iter=3).fit(
        compute_kernel(X, X), y
    )
    expected = (
        compute_kernel(X_test, X[named_model.support_]) @ named_model.dual_coef_.T
        + named_model.intercept_
    )
    for model, rows in (
        (named_model, X_test),
        (callable_model, X_test),
        (precomputed_model, compute_kernel(X_test, X)),
    ):
        assert_same_dual_model(model, named_model)
        np.testing.assert_allclose(model.decision_function(rows), expected)


@pytest.mark.parametrize("gamma", ["scale", "auto"])
@pytest.mark.parametrize("make_container", [np.asarray, sparse.csr_array])
def test_gamma_matches_svc(gamma, make_container):
    X, y = datasets.load_iris(return_X_y=True)
    expected = {"scale": 1 / (4 * X.var()), "auto": 1 / 4}[gamma]
    model = KernelPerceptron(gamma=gamma).fit(make_container(X), y)
    assert model.gamma_ == pytest.approx(expected)


@pytest.mark.parametrize("n_features", range(2, 9))
def test_the_defaults_learn_xor_and_parity(n_features):
    X = np.array(list(itertools.product([0, 1], repeat=n_features)))
    for seed in range(3):
        model = KernelPerceptron(random_state=seed).fit(X, X.sum(axis=1) % 2)
        assert model.score(X, X.sum(axis=1) % 2) == 1


@pytest.mark.parametrize("n_turns", [1, 2, 3])
@pytest.mark.parametrize("n_samples", [12, 40, 194, 700])
def test_the_defaults_learn_two_spirals(n_samples, n_turns):
    model = KernelPerceptron().fit(*make_spirals(n_samples, n_turns))
    assert model.score(*make_spirals(n_samples, n_turns)) == 1
    if n_samples > 100:
        assert model.score(*make_spirals(998, n_turns)) > 0.98


def test_the_defaults_learn_lang_and_witbrocks_spirals():
    angles, radii = np.arange(97) * np.pi / 16, 6.5 * (104 - np.arange(97)) / 104
    arm = np.column_stack([radii * np.sin(angles), radii * np.cos(angles)])
    X, y = np.vstack([arm, -arm]), np.repeat([0, 1], 97)
    assert KernelPerceptron().fit(X, y).score(X, y) == 1


def test_conflicting_labels_keep_initial_gamma():
    model = KernelPerceptron().fit([[-1], [-1], [1], [1]], [0, 1, 1, 1])
    assert (model.gamma_, model.converged_) == (1, False)


def test_only_defaults_increase_gamma():
    X, y = make_spirals(194, 3)
    scale = 1 / (2 * X.var())
    assert KernelPerceptron().fit(X, y).gamma_ == pytest.approx(10 * scale)
    assert KernelPerceptron(gamma=scale).fit(X, y).gamma_ == scale
    fixed_epoch_model = KernelPerceptron(max_iter=7).fit(X, y)
    assert (fixed_epoch_model.gamma_, fixed_epoch_model.n_iter_) == (
        pytest.approx(scale),
        7,
    )
    assert not fixed_epoch_model.converged_


def test_the_defaults_do_not_learn_noise():
    X, y = datasets.make_classification(600, flip_y=0.3, random_state=0)
    assert KernelPerceptron().fit(X, y).n_iter_ == 5
    actual, svc = (cross_val_score(m, X, y).mean() for m in (KernelPerceptron(), SVC()))
    assert actual > svc - 0.02


def test_balanced_sample_weight_is_not_detected_as_underfitting():
    X, y = datasets.make_classification(
        500, 4, weights=[0.9], class_sep=0.5, random_state=0
    )
    assert KernelPerceptron().fit(X, y, np.where(y, 9, 1)).n_iter_ == 5


def test_converged_requires_correct_averaged_model():
    X, y = [[3], [4]], [0, 1]
    model = KernelPerceptron(**TEXTBOOK_PARAMS | {"average": True}).fit(X, y)
    assert model.mistakes_[-2:] == [0, 0]
    assert (model.converged_, model.score(X, y)) == (True, 1)


@pytest.mark.parametrize("make_container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("n_features", [3, 120])
def test_model_is_invariant_to_column_offset(make_container, n_features):
    X, y = make_dense_data(150, n_features)
    X = (8 * X).round()
    X_shifted = X + 1.7e12 * (np.arange(n_features) == 1)
    expected = KernelPerceptron(gamma=1 / X.var(axis=0).sum()).fit(X, y)
    model = KernelPerceptron().fit(make_container(X_shifted), y)
    assert_same_dual_model(model, expected)
    scores = (
        model.decision_function(make_container(X_shifted)),
        expected.decision_function(X),
    )
    np.testing.assert_allclose(*scores, atol=1e-6)


@pytest.mark.parametrize("make_container", [np.asarray, sparse.csr_array])
def test_timestamps_that_are_seconds_and_years_apart(make_container):
    seconds = np.add.outer([1e9, 1.7e9], np.arange(10.0)).reshape(-1, 1)
    model = KernelPerceptron(gamma=1).fit(make_container(seconds), np.arange(20) % 2)
    values = np.exp(-cdist(seconds, seconds[model.support_], "sqeuclidean"))
    expected = values @ model.dual_coef_[0] + model.intercept_
    np.testing.assert_allclose(
        model.decision_function(make_container(seconds)), expected
    )
    assert model.converged_


@pytest.mark.parametrize("scale", [2.0**-100, 2.0**100])
def test_many_features_outside_float32_range(scale):
    X, y = make_dense_data(80, 120)
    assert_same_dual_model(
        KernelPerceptron().fit(X * scale, y), KernelPerceptron().fit(X, y)
    )


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("n_features", [9, 120])
def test_every_container_gives_the_same_model(container, n_features):
    (X, y), make_container = make_binary_data(60, n_features, 3), CONTAINERS[container]
    model, expected = (
        KernelPerceptron().fit(make_container(X), y),
        KernelPerceptron().fit(X, y),
    )
    assert_same_dual_model(model, expected)
    for scores in (
        model.decision_function(X),
        expected.decision_function(make_container(X)),
    ):
        np.testing.assert_allclose(scores, expected.decision_function(X), atol=1e-9)


def test_zero_weight_sample_is_excluded():
    X, y = make_dense_data(90, 3, 3)
    is_included = np.arange(90) % 3 > 0
    weighted = KernelPerceptron(gamma=1).fit(X, y, is_included)
    subset_model = KernelPerceptron(gamma=1).fit(X[is_included], y[is_included])
    np.testing.assert_array_equal(
        weighted.support_vectors_, subset_model.support_vectors_
    )
    np.testing.assert_array_equal(weighted.dual_coef_, subset_model.dual_coef_)


def test_random_state_determines_order():
    X, y = make_dense_data(90, 3)
    first, same, other = (KernelPerceptron(random_state=s).fit(X, y) for s in (1, 1, 2))
    assert_same_dual_model(first, same)
    assert first.intercept_ != other.intercept_


def test_reference_backend_gives_same_model(small_blocks):
    X, y = make_dense_data(90, 3, 4)
    reference_model = pure_sklearn.KernelPerceptron(max_iter=9).fit(X, y)
    assert reference_model._backend is pure.Perceptron._backend
    assert_same_dual_model(reference_model, KernelPerceptron(max_iter=9).fit(X, y))


def test_progress(capsys):
    model = KernelPerceptron(verbose=1, max_iter=3).fit(*make_dense_data(90, 3))
    bar = capsys.readouterr().err
    assert all(part in bar for part in ("3/3", f"mistakes={model.mistakes_[-1]}"))


@pytest.mark.parametrize("cls", [KernelPerceptron, pure_sklearn.KernelPerceptron])
def test_pickles(cls):
    X, y = make_dense_data(40, 3)
    model = cls().fit(X, y)
    pickled = pickle.dumps(model)
    loaded = pickle.loads(pickled)
    assert b"_dual" not in pickled
    assert (type(loaded), vars(loaded).keys()) == (cls, vars(model).keys())
    assert (loaded.decision_function(X) == model.decision_function(X)).all()
    assert model.__getstate__()[_serialization.FORMAT_KEY] == _serialization.FORMAT
    with pytest.raises(ValueError, match="upgrade"):
        cls().__setstate__({_serialization.FORMAT_KEY: _serialization.FORMAT + 1})


def test_refit_resets_feature_names():
    X, y = make_dense_data(40, 2)
    model = KernelPerceptron().fit(pd.DataFrame(X, columns=["a", "b"]), y)
    assert model.feature_names_in_.tolist() == ["a", "b"]
    assert not hasattr(model.fit(X, y), "feature_names_in_")


ROWS = [[0.0], [1.0], [2.0]]


@pytest.mark.parametrize(
    ("options", "arguments", "message"),
    [
        ({"kernel": "sigmoid"}, (ROWS, [0, 1, 0]), "'kernel' parameter"),
        ({"gamma": -1}, (ROWS, [0, 1, 0]), "'gamma' parameter"),
        ({"max_iter": 0}, (ROWS, [0, 1, 0]), "'max_iter' parameter"),
        ({"kernel": "precomputed"}, (ROWS, [0, 1, 0]), "must be square"),
        ({"kernel": "poly", "gamma": 1e200}, (ROWS, [0, 1, 0]), "overflow"),
        ({"kernel": lambda A, B: A @ B.T * np.nan}, (ROWS, [0, 1, 0]), "NaN"),
        ({"kernel": lambda A, B: A}, (ROWS, [0, 1, 0]), r"shape \(3, 3\)"),
        ({}, ([[0], [1], [np.inf]], [0, 1, 0]), "row 2"),
        ({}, (sparse.csr_array([[0], [np.nan]]), [0, 1]), "row 1"),
        ({}, (pd.DataFrame({"age": [0, np.nan]}), [0, 1]), "column 'age', row 1"),
        ({}, (ROWS, [0, 1]), "X has 3 samples, but y has 2"),
        ({}, (ROWS, [1, 1, 1]), "only 1 class"),
        ({}, (ROWS, [0, 1, 0], [1, -1, 1]), "negative"),
    ],
)
def test_invalid_input_raises_and_leaves_model_unchanged(options, arguments, message):
    model = KernelPerceptron().fit(*make_dense_data(20, 2)).set_params(**options)
    before = pickle.dumps(vars(model) | {"kernel": None})
    with pytest.raises(ValueError, match=message):
        model.fit(*arguments)
    assert pickle.dumps(vars(model) | {"kernel": None}) == before


def test_fit_is_atomic():
    X, y = make_dense_data(20, 3, 3)
    old = KernelPerceptron(max_iter=1).fit(*make_dense_data(10, 2))
    valid_states = [pickle.dumps(old), pickle.dumps(copy.copy(old).fit(X, y))]
    state_indices = []
    while raise_at_line(len(state_indices), (model := copy.copy(old)).fit, X, y):
        state_indices.append(valid_states.index(pickle.dumps(model)))
    assert len(state_indices) > 100
    assert sum(state_indices) == 1  # Only `return self` follows the commit.


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_keyboard_interrupt():
    model = KernelPerceptron(kernel="linear", max_iter=10**9)
    with interrupt_after(0.1):
        model.fit(*make_dense_data(2000, 5))
    assert not hasattr(model, "classes_")


def test_peak_memory_is_bounded_by_block_size():
    X, y = make_dense_data(8000, 5)
    tracemalloc.start()
    try:
        KernelPerceptron(max_iter=1).fit(X, y).predict(X)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 8 * blocks.BLOCK_SIZE**2 * 8
