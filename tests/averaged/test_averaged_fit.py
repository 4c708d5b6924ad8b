"""`AveragedPerceptronClassifier.fit`: accuracy, robustness and input handling."""

import copy
import pickle
import tracemalloc
from itertools import count

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import load_breast_cancer, load_digits, load_wine
from sklearn.metrics import recall_score
from sklearn.svm import LinearSVC
from sklearn.utils.estimator_checks import parametrize_with_checks
from support import (
    AND_X,
    AND_Y,
    CONTAINERS,
    assert_same_model,
    interrupt_after,
    make_binary_data,
    make_dense_data,
    make_hashed_data,
    raise_at_line,
    requires_posix,
)

from perceptron.sklearn import AveragedPerceptronClassifier as Classifier

# Only the first is whitened. The second is scaled while the backend reads it.
FEATURE_COUNTS = pytest.mark.parametrize("n_features", [12, 120])


def make_split(n_features, n_classes=3, noise=0.05):
    X, y = make_dense_data(7000, n_features, n_classes, noise)
    return X[:4000], y[:4000], X[4000:], y[4000:]


def compute_accuracy(X_train, y_train, X_test, y_test, **fit_params):
    return Classifier().fit(X_train, y_train, **fit_params).score(X_test, y_test)


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks(
    [Classifier()],
    expected_failed_checks=lambda _: {
        f"check_sample_weight_equivalence_on_{kind}_data": "as for LinearSVC"
        for kind in ("dense", "sparse")
    },
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("load", "min_accuracy"),
    [(load_wine, 0.95), (load_breast_cancer, 0.94), (load_digits, 0.935)],
)
def test_accuracy_on_unscaled_data(compiled_backend, load, min_accuracy):
    X, y = load(return_X_y=True)
    assert compute_accuracy(X[::2], y[::2], X[1::2], y[1::2]) > min_accuracy


@pytest.mark.parametrize(
    ("X", "y"),
    [
        (AND_X, AND_Y),
        (sparse.csr_array(AND_X), AND_Y),
        ([[3], [4]], [0, 1]),
        ([[150], [160], [170], [180]], [0, 0, 1, 1]),
        (np.eye(3), list("abc")),
    ],
)
def test_tiny_separable_sets(backend, X, y):
    assert Classifier().fit(X, y).predict(X).tolist() == y


@FEATURE_COUNTS
def test_units_and_offsets_do_not_matter(n_features):
    X, y, X_test, _ = make_split(n_features)
    rng = np.random.default_rng(0)
    units = 10.0 ** rng.uniform(-150, 150, n_features)
    offsets = rng.choice([0, -1e3, 1e6], n_features)
    expected = Classifier().fit(X, y).predict_proba(X_test)
    model = Classifier().fit((X + offsets) * units, y)
    actual = model.predict_proba((X_test + offsets) * units)
    np.testing.assert_allclose(actual, expected, atol=1e-5)


def test_correlated_features():
    """The labels depend on directions whose spread is a fiftieth of the largest."""
    sources, y = make_dense_data(6000, 30, noise=0.02)
    rotation = np.linalg.qr(np.random.default_rng(0).normal(size=(30, 30)))[0]
    X = sources * np.geomspace(10, 0.2, 30) @ rotation
    expected = LinearSVC(dual=False).fit(X[:3000], y[:3000]).score(X[3000:], y[3000:])
    assert compute_accuracy(X[:3000], y[:3000], X[3000:], y[3000:]) > expected - 0.015


@FEATURE_COUNTS
def test_constant_columns_get_no_weight(n_features):
    X, y, X_test, y_test = make_split(n_features)
    X_padded, X_test_padded = (
        np.column_stack([rows, np.tile([0, 0.1, 1.7e18], (len(rows), 1))])
        for rows in (X, X_test)
    )
    model = Classifier().fit(X_padded, y)
    assert not model.coef_[:, -3:].any()
    expected = compute_accuracy(X, y, X_test, y_test)
    assert model.score(X_test_padded, y_test) > expected - 0.01


@FEATURE_COUNTS
@pytest.mark.parametrize("magnitude", [1e3, 1e9, 1e100])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_outliers(n_features, magnitude, container):
    X, y, X_test, y_test = make_split(n_features)
    expected = Classifier().fit(container(X), y)
    rng = np.random.default_rng(0)
    X[rng.choice(4000, 80), rng.choice(n_features, 80)] = magnitude
    model = Classifier().fit(container(X), y)
    assert model.score(X_test, y_test) > expected.score(X_test, y_test) - 0.015
    assert model.temperature_ == pytest.approx(expected.temperature_, rel=0.3)


@FEATURE_COUNTS
def test_sorted_labels(n_features):
    X, y, *test = make_split(n_features)
    order = np.argsort(y)
    expected = compute_accuracy(X, y, *test)
    assert compute_accuracy(X[order], y[order], *test) > expected - 0.015


@FEATURE_COUNTS
def test_a_rare_class_with_a_rare_indicator(n_features):
    X, y, *_ = make_split(n_features)
    X[:, 0] = 0
    X[:8, 0], y[:8] = 1e-6, 3
    model = Classifier().fit(X, y)
    assert (model.predict(X[:8]) == 3).sum() >= 6
    assert (model.predict(X[8:]) == 3).sum() <= 4


def test_frequent_words_do_not_dominate_counts():
    X, y = make_hashed_data(3000, 5000, 3)
    stop_words = np.random.default_rng(0).poisson(300, (3000, 5))
    X_noisy = sparse.hstack([X, stop_words], "csr")
    expected = compute_accuracy(X[:2000], y[:2000], X[2000:], y[2000:])
    actual = compute_accuracy(X_noisy[:2000], y[:2000], X_noisy[2000:], y[2000:])
    assert actual > expected - 0.03


@FEATURE_COUNTS
def test_samples_of_weight_zero_have_no_influence(n_features):
    X, y, *_ = make_split(n_features)
    weights, X_changed, y_changed = np.arange(4000) % 2, X.copy(), y.copy()
    X_changed[::2], y_changed[::2] = 1e6, 0
    assert_same_model(
        Classifier().fit(X_changed, y_changed, weights), Classifier().fit(X, y, weights)
    )


@pytest.mark.parametrize("weight", [1e-200, 1 / 4000, 1e200])
def test_only_the_ratios_of_the_weights_matter(weight):
    X, y, *_ = make_split(12)
    assert_same_model(Classifier().fit(X, y, weight), Classifier().fit(X, y))


def test_class_weight():
    rng = np.random.default_rng(0)
    y = (np.arange(8000) % 25 == 0).astype(int)
    X = rng.normal(size=(8000, 5)) + 0.6 * y[:, None]
    assert recall_score(y, Classifier().fit(X, y).predict(X)) < 0.2
    balanced = Classifier(class_weight="balanced").fit(X, y)
    assert recall_score(y, balanced.predict(X), average=None).min() > 0.68
    assert_same_model(
        Classifier(class_weight={1: 24}).fit(X, y), Classifier().fit(X, y, 1 + 23 * y)
    )


def test_parameters_take_effect():
    X, y = make_dense_data(1000, 5, 3)
    model = Classifier().fit(X, y)
    assert model.n_iter_ == len(model.mistakes_) == 10
    assert Classifier(max_iter=3).fit(X, y).n_iter_ == 3
    assert Classifier(margin_scale=30).fit(X, y).mistakes_[-1] > model.mistakes_[-1]
    assert (Classifier(random_state=1).fit(X, y).coef_ != model.coef_).any()
    assert_same_model(
        *(Classifier(random_state=np.random.RandomState(1)).fit(X, y) for _ in "ab")
    )


@FEATURE_COUNTS
@pytest.mark.parametrize("name", CONTAINERS)
def test_every_container(name, n_features):
    X, y = make_binary_data(300, n_features, 3)
    X_converted = CONTAINERS[name](X)
    actual = Classifier().fit(X_converted, y)
    if not sparse.issparse(X_converted):
        assert_same_model(actual, Classifier().fit(X, y))
    elif name != "CSR scrambled":
        expected = Classifier().fit(sparse.csr_array(X), y)
        np.testing.assert_allclose(actual.coef_, expected.coef_, atol=1e-12)
    else:  # Duplicate entries count separately in the norms, which changes the rate.
        assert actual.score(X, y) > Classifier().fit(X, y).score(X, y) - 0.05


@FEATURE_COUNTS
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array, pd.DataFrame])
@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("n_samples", [50, 3000])
def test_nonfinite_input_names_its_row(n_samples, value, container, n_features):
    X, y = make_dense_data(n_samples, n_features)
    X[:, 0] = 1  # Constant columns are read from all rows.
    model = Classifier().fit(X, y)
    expected = pickle.dumps(model)
    for column in 0, 1:
        X_invalid = X.copy()
        X_invalid[41, column] = value
        for method in model.fit, model.partial_fit:
            with pytest.raises(ValueError, match="row 41"):
                method(container(X_invalid), y)
    assert pickle.dumps(model) == expected


@pytest.mark.parametrize(
    ("params", "arguments", "message"),
    [
        ({"margin_scale": 0}, (AND_X, AND_Y), "'margin_scale' parameter"),
        ({"max_iter": []}, (AND_X, AND_Y), "'max_iter' parameter"),
        ({"class_weight": 3}, (AND_X, AND_Y), "'class_weight' parameter"),
        (
            {"class_weight": {0: -1}},
            (AND_X, AND_Y),
            "class_weight must be non-negative",
        ),
        (
            {},
            (AND_X, AND_Y, [1, 1, -2, 1]),
            "sample_weight must be non-negative, got -2",
        ),
        ({}, (AND_X, AND_Y, [0] * 4), "all zeros"),
        ({}, (AND_X, [1] * 4), "got 1 class"),
        ({}, ([[0, -1e308], [0, 1e308]], [0, 1]), "Scaling X overflows"),
        ({}, (sparse.csr_array(AND_X) * 1e-170, AND_Y), "Scaling X overflows"),
        ({}, (sparse.csr_array(AND_X) * 1e153, AND_Y), "Scaling X overflows"),
    ],
)
def test_invalid_arguments(backend, params, arguments, message):
    with pytest.raises(ValueError, match=message):
        Classifier(**params).fit(*arguments)


@pytest.mark.parametrize("X", [np.zeros((9, 2)), sparse.csr_array((9, 2**16))])
def test_rows_without_information_predict_the_majority(backend, X):
    assert Classifier().fit(X, [0, 1, 1] * 3).predict(X).tolist() == [1] * 9


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
@pytest.mark.parametrize(
    "data", [make_dense_data(20, 3, 3), make_hashed_data(20, 2**14, 3)]
)
def test_training_is_atomic(data, method):
    X, y = data
    initial = Classifier(max_iter=2).partial_fit(X, y, range(3))

    def observe_continuation(model):
        return model.partial_fit(X, y).predict_proba(X).tolist(), model.n_samples_seen_

    before = observe_continuation(copy.copy(initial))
    after = observe_continuation(getattr(copy.copy(initial), method)(X, y[::-1]))
    for line_index in count():
        model = copy.copy(initial)
        if not raise_at_line(line_index, getattr(model, method), X, y[::-1]):
            break
        assert observe_continuation(model) in (before, after)
    assert line_index > 100


@requires_posix
def test_keyboard_interrupt():
    X, y = make_dense_data(2000, 120, 3, noise=0.3)
    model = Classifier().fit(X, y)
    expected = model.predict_proba(X)
    with interrupt_after(0.1):
        model.set_params(max_iter=10**7).fit(X, y)
    assert (model.predict_proba(X) == expected).all()


def test_progress(capsys):
    X, y = make_dense_data(500, 5, 3, noise=0.3)
    model = Classifier(verbose=1).fit(X, y)
    assert "20/20" in capsys.readouterr().err
    assert_same_model(model, Classifier().fit(X, y))


@pytest.mark.parametrize("container", [np.asarray, np.asfortranarray, np.float32])
def test_large_input_is_not_copied(container):
    X, y = make_dense_data(60_000, 80, 3)
    X = container(X)
    tracemalloc.start()
    Classifier().fit(X, y)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak_bytes < X.nbytes / 3
