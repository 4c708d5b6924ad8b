"""scikit-learn is the oracle: equal parameters and input give its model."""

import hashlib
import json
import warnings

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy import sparse
from sklearn import linear_model
from sklearn.datasets import (
    load_breast_cancer,
    load_digits,
    load_iris,
    make_classification,
)
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_selection import RFE
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.preprocessing import StandardScaler, scale
from support import (
    DATA,
    assert_same_model,
    make_binary_data,
    make_csr_with_duplicates,
    make_dense_data,
    make_hashed_data,
    make_unsorted_csr,
    requires_oracle,
)

from perceptron.sklearn import Perceptron

ESTIMATOR_CLASSES = Perceptron, linear_model.Perceptron
PARAMETERS = st.fixed_dictionaries(
    {"max_iter": st.sampled_from([1, 4, 12])},
    optional={
        "penalty": st.sampled_from(["l1", "l2", "elasticnet"]),
        "alpha": st.sampled_from([0, 1e-3, 0.05, 0.9, 20.0]),
        "l1_ratio": st.sampled_from([0, 0.5, 1]),
        "eta0": st.sampled_from([0.1, 3]),
        "fit_intercept": st.booleans(),
        "tol": st.sampled_from([None, 0, 0.1]),
        "n_iter_no_change": st.integers(1, 3),
        "shuffle": st.booleans(),
        "class_weight": st.sampled_from(["balanced", {0: 0.3, 1: 2.0}, {0: 0}]),
        "early_stopping": st.booleans(),
        "validation_fraction": st.just(0.3),
        "warm_start": st.booleans(),
    },
)


def make_count_matrix(X):
    return make_unsorted_csr(np.round(3 * X).astype(int))


@st.composite
def draw_problem(draw):
    """Draw more than 200 samples, so that extended training does not apply."""
    seed, n_classes = draw(st.integers(0, 999)), draw(st.sampled_from([2, 3, 5, 11]))
    make_data = draw(
        st.sampled_from([make_binary_data, make_dense_data, make_hashed_data])
    )
    n_features = (
        20_000
        if make_data is make_hashed_data
        else draw(st.sampled_from([1, 2, 4, 7, 16, 33, 70]))
    )
    X, y = make_data(draw(st.integers(201, 230)), n_features, n_classes, seed=seed)
    if make_data is not make_hashed_data:
        containers = [
            np.asarray,
            np.asfortranarray,
            make_unsorted_csr,
            make_csr_with_duplicates,
            make_count_matrix,
        ]
        X = draw(st.sampled_from([np.asarray, *containers]))(X)
    weights = np.random.default_rng(seed).choice([0, 1, 1, 0.7], len(y))
    return X, y, draw(st.sampled_from([None, weights]))


def record_fit_history(cls, parameters, seed, X, y, weights):
    """Return the observable state after each of two fits and two batches."""
    state = np.random.RandomState(seed) if seed % 2 else seed
    model, history = cls(random_state=state, **parameters), []
    for method, rows in [
        (model.fit, slice(None)),
        (model.partial_fit, slice(150)),
        (model.partial_fit, slice(150 if model.early_stopping else 1)),
        (model.fit, slice(None)),
    ]:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            batch_weights = (
                None if weights is None else weights[rows] + (rows.stop == 1)
            )
            method(X[rows], y[rows], sample_weight=batch_weights)
        history += [model.coef_.tolist(), model.intercept_.tolist(), model.n_iter_]
        history += [model.t_, model.classes_.tolist(), [w.category for w in caught]]
    return [*history, seed % 2 and state.randint(10**9)]


@requires_oracle
@given(draw_problem(), PARAMETERS, st.integers(0, 99))
def test_every_parameter(backend, problem, parameters, seed):
    try:
        expected = record_fit_history(
            linear_model.Perceptron, parameters, seed, *problem
        )
    except ValueError:  # A batch lacks a class, or has too few rows of one to split.
        assume(False)
    assert record_fit_history(Perceptron, parameters, seed, *problem) == expected


@requires_oracle
@pytest.mark.parametrize("penalty", [None, "l2", "l1", "elasticnet"])
@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize(
    "shape", [(9000, 3, 2), (5000, 20, 4), (6000, 120, 2), (2500, 300, 3)], ids=str
)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_large_datasets(compiled_backend, shape, shuffle, penalty):
    """These sizes reach quantization, and reset `wscale` within an epoch."""
    X, y = make_dense_data(*shape)
    options = {"penalty": penalty, "alpha": 0.003, "shuffle": shuffle, "max_iter": 12}
    actual, expected = (cls(**options).fit(X, y) for cls in ESTIMATOR_CLASSES)
    assert_same_model(actual, expected)
    assert actual.n_iter_ == expected.n_iter_


@requires_oracle
@pytest.mark.parametrize("warm_start", [False, True])
def test_a_stopping_retry_starts_from_the_initial_state(compiled_backend, warm_start):
    rng = np.random.default_rng(184)
    X = sparse.csr_matrix((rng.random((1000, 200)) < 0.2) * 1.0)
    scores = X @ rng.normal(size=200)
    y = scores > np.median(scores)
    actual, expected = (
        cls(warm_start=warm_start).fit(X, y) for cls in ESTIMATOR_CLASSES
    )
    assert actual.n_iter_ == 45
    assert_same_model(actual, expected)
    compiled_backend.set_error_bound_factor(2.0**60)  # Every fit is now retried.
    try:
        assert_same_model(actual.fit(X, ~y), expected.fit(X, ~y))
    finally:
        compiled_backend.set_error_bound_factor(1.0)


@requires_oracle
def test_an_update_does_not_change_another_class_score(compiled_backend):
    X, y = make_classification(5000, 50, n_informative=20, n_classes=5, random_state=0)
    options = {"penalty": "l2", "shuffle": False, "tol": None, "max_iter": 20}
    actual, expected = (cls(**options).fit(X, y) for cls in ESTIMATOR_CLASSES)
    assert_same_model(actual, expected)
    assert_same_model(actual.partial_fit(X, y), expected.partial_fit(X, y))


@requires_oracle
@pytest.mark.parametrize("penalty", ["l2", "l1", "elasticnet"])
def test_a_norm_that_overflows_prevents_the_stop_even_at_alpha_zero(backend, penalty):
    """The penalty's term is then NaN, which resets the no-improvement count."""
    X, y = sparse.csr_array([[1e160, 0], [0, 1e160]]), [0, 1]
    for cls in ESTIMATOR_CLASSES:
        with pytest.warns(ConvergenceWarning):
            assert cls(penalty=penalty, alpha=0, max_iter=20).fit(X, y).n_iter_ == 20


@requires_oracle
def test_global_generator_state_matches_sklearn(backend):
    (X, y), history = make_dense_data(210, 3, 3), []
    for cls in ESTIMATOR_CLASSES:
        np.random.seed(3)  # noqa: NPY002
        model = cls(random_state=None).fit(X, y)
        history.append((model.coef_.tolist(), np.random.random()))  # noqa: NPY002
    assert history[0] == history[1]


@requires_oracle
def test_textbook_examples(compiled_backend):
    X, y = load_iris(return_X_y=True)
    splits = train_test_split(X[:, 2:], y, test_size=0.3, random_state=1, stratify=y)
    scaler = StandardScaler().fit(splits[0])
    model = Perceptron(max_iter=40, eta0=0.1, random_state=1)
    model.fit(scaler.transform(splits[0]), splits[2])
    assert (model.predict(scaler.transform(splits[1])) != splits[3]).sum() == 1

    X, y = load_breast_cancer(return_X_y=True)
    X, grid = scale(X), {"penalty": [None, "l1", "l2"], "alpha": [1e-4, 1e-2]}
    assert Perceptron().fit(X, y).n_iter_ == 8
    rankings = [RFE(cls()).fit(X, y).ranking_.tolist() for cls in ESTIMATOR_CLASSES]
    best = [
        GridSearchCV(cls(), grid).fit(X, y).best_params_ for cls in ESTIMATOR_CLASSES
    ]
    assert (rankings[0], best[0]) == (rankings[1], best[1])


@requires_oracle
@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_margin_of_one_is_the_hinge_loss(backend, n_classes):
    X, y = make_dense_data(210, 20, n_classes)
    options = {"eta0": 0.1, "penalty": "l2", "random_state": 0}
    expected = linear_model.SGDClassifier(learning_rate="constant", **options)
    assert_same_model(Perceptron(margin=1, **options).fit(X, y), expected.fit(X, y))


def compute_fingerprint(cls, case):
    """Return the epochs and a hash of the model, on data that no release changes."""
    container, n_classes, parameters = case.split(" ", 2)
    X, y = load_digits(return_X_y=True)
    X = X[:300] / 7 if container == "dense" else sparse.csr_array(X[:300] / 7)
    model = cls(**json.loads(parameters)).fit(X, y[:300] % int(n_classes))
    parameters_array = np.column_stack([model.coef_, model.intercept_]) + 0.0
    return [
        model.n_iter_,
        hashlib.sha256(parameters_array.astype("<f8").tobytes()).hexdigest()[:16],
    ]


# From scikit-learn 1.9.1 on x86-64, for the platforms where it is no oracle.
EXPECTED_FINGERPRINTS = json.loads((DATA / "scikit-learn.json").read_text())


@pytest.mark.parametrize("case", EXPECTED_FINGERPRINTS)
def test_stored_results(backend, case):
    assert compute_fingerprint(Perceptron, case) == EXPECTED_FINGERPRINTS[case]
