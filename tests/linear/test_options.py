"""The options that scikit-learn lacks, and every option in every combination."""

import threading
from itertools import product

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.linear_model import SGDClassifier
from support import AND_X, AND_Y, assert_same_model, make_binary_data, make_dense_data

from perceptron.pure.sklearn import Perceptron as PurePerceptron
from perceptron.sklearn import Perceptron

OPTIONS = st.fixed_dictionaries(
    {
        "penalty": st.sampled_from([None, None, "l1", "l2", "elasticnet"]),
        "alpha": st.sampled_from([1e-4, 0.05, 0.9, 20.0]),
        "eta0": st.sampled_from([1.0, 0.1]),
        "average": st.booleans(),
        "fit_intercept": st.booleans(),
        "multi_class": st.sampled_from(["ovr", "joint"]),
        "margin": st.sampled_from([0.0, 0.3]),
        "class_weight": st.sampled_from([None, {0: 0.3, 1: 2.0}]),
    }
)


@st.composite
def draw_problem(draw):
    make_data, seed = (
        draw(st.sampled_from([make_binary_data, make_dense_data])),
        draw(st.integers(0, 999)),
    )
    n_features, n_classes = (
        draw(st.integers(1, 45)),
        draw(st.sampled_from([2, 3, 5, 13, 30])),
    )
    X, y = make_data(41, n_features, n_classes, seed=seed)
    container = draw(st.sampled_from([np.asarray, sparse.csr_array]))
    return container(X), y, np.random.default_rng(seed).choice([0, 1, 1, 0.7], 41)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@given(draw_problem(), OPTIONS, st.booleans(), st.sampled_from([None, 0.01]))
def test_pure_estimator_is_bit_identical(
    compiled_backend, problem, options, shuffle, tol
):
    X, y, weights = problem
    actual, expected = (
        cls(max_iter=5, tol=tol, n_iter_no_change=1, shuffle=shuffle, **options).fit(
            X, y, sample_weight=weights
        )
        for cls in (Perceptron, PurePerceptron)
    )
    assert_same_model(actual, expected)
    assert actual.mistakes_ == expected.mistakes_
    assert (actual.decision_function(X) == expected.decision_function(X)).all()
    assert (actual.predict(X) == expected.predict(X)).all()


@given(draw_problem(), OPTIONS, st.sampled_from([1, 7, 20]))
def test_batches_equal_one_epoch(backend, problem, options, batch_size):
    X, y, weights = problem
    options["penalty"] = None  # As in scikit-learn, its state resets in each call.
    single_epoch_model = Perceptron(max_iter=1, tol=None, shuffle=False, **options)
    online = Perceptron(shuffle=False, **options)
    for start in range(0, len(y), batch_size):
        batch = slice(start, start + batch_size)
        online.partial_fit(X[batch], y[batch], np.unique(y), weights[batch])
    assert_same_model(online, single_epoch_model.fit(X, y, sample_weight=weights))


@given(draw_problem(), OPTIONS)
def test_average_is_the_mean_over_all_steps(compiled_backend, problem, options):
    X, y, _ = problem
    if options["penalty"]:
        options["penalty"] = (
            "l2"  # The cumulative L1 penalty resets in each call below.
        )
    assume(options["penalty"] is None or X.min() < 0)  # Zeros and ones would tie.
    online, weight_history = Perceptron(**options | {"average": False}), []
    for i in [*range(len(y))] * 2:
        online.partial_fit(X[i : i + 1], y[i : i + 1], np.unique(y))
        weight_history.append(np.column_stack([online.coef_, online.intercept_]))
    model = Perceptron(
        max_iter=2, tol=None, shuffle=False, **options | {"average": True}
    )
    model.fit(X, y)
    mean = np.column_stack([model.coef_, model.intercept_])
    np.testing.assert_allclose(mean, np.mean(weight_history, axis=0), atol=1e-6)


@pytest.mark.parametrize("penalty", ["l1", "elasticnet"])
def test_average_under_l1(backend, penalty):
    X, y = make_dense_data(30, 20)
    options = {"max_iter": 1, "tol": None, "shuffle": False}
    options |= {"penalty": penalty, "alpha": 0.02}
    weight_history = [
        Perceptron(**options).partial_fit(X[:n], y[:n], [0, 1]).coef_
        for n in range(1, 31)
    ]
    mean = Perceptron(average=True, **options).fit(X, y).coef_
    np.testing.assert_allclose(mean, np.mean(weight_history, axis=0), atol=1e-12)


@pytest.mark.parametrize("shuffle", [False, True])
def test_each_model_is_averaged_over_its_own_steps(backend, shuffle):
    X, y = make_dense_data(210, 5, 4)
    options = {"average": True, "shuffle": shuffle, "random_state": 0, "eta0": 1}
    expected = SGDClassifier(
        "perceptron", penalty=None, learning_rate="constant", **options
    )
    np.testing.assert_allclose(
        Perceptron(**options).fit(X, y).coef_, expected.fit(X, y).coef_
    )


def test_added_class_is_averaged_from_its_first_batch(backend):
    X, y = make_dense_data(300, 5, 4)
    model = Perceptron(average=True, shuffle=False)
    model.partial_fit(X[y < 3], y[y < 3], range(3)).partial_fit(
        X[:40], y[:40], range(4)
    )
    expected = Perceptron(average=True, shuffle=False).partial_fit(
        X[:40], y[:40], range(4)
    )
    assert (model.coef_[3] == expected.coef_[3]).all()


@pytest.mark.parametrize("change", [{"eta0": 0.999999}, {"alpha": 1.00001e-4}], ids=str)
def test_a_change_of_rate_or_penalty_keeps_the_mean(backend, change):
    X, y = make_dense_data(200, 5)
    changed, unchanged = (
        Perceptron(average=True, penalty="l2").partial_fit(X, y, [0, 1]) for _ in "ab"
    )
    changed.set_params(**change).partial_fit(X[:9], y[:9])
    np.testing.assert_allclose(
        changed.coef_, unchanged.partial_fit(X[:9], y[:9]).coef_, 1e-4
    )


def test_average_counts_epochs_after_a_zero_mistake_epoch(backend):
    options = {"average": True, "shuffle": False, "tol": None, "max_iter": 40}
    actual = Perceptron(**options).fit(AND_X, AND_Y)
    expected = SGDClassifier(
        "perceptron", penalty=None, learning_rate="constant", eta0=1, **options
    ).fit(AND_X, AND_Y)
    np.testing.assert_allclose(actual.coef_, expected.coef_)
    np.testing.assert_allclose(actual.intercept_, expected.intercept_)


@pytest.mark.parametrize("margin", [0, 3])
def test_the_joint_rule(backend, margin):
    X, y = make_binary_data(100, 30, 4)
    rows, weights = np.column_stack([X, np.ones(100)]), np.zeros((4, 31))
    for x, true_class in [*zip(rows, y, strict=True)] * 3:
        scores = weights @ x  # exact, since all values are small integers
        competing_class = np.argmax(
            np.where(np.arange(4) == true_class, -np.inf, scores)
        )
        if scores[true_class] - scores[competing_class] <= margin:
            weights[true_class] += x
            weights[competing_class] -= x
    model = Perceptron(
        multi_class="joint", margin=margin, shuffle=False, tol=None, max_iter=3
    )
    model.fit(X, y)
    assert (np.column_stack([model.coef_, model.intercept_]) == weights).all()


def test_a_margin_is_reached(backend):
    model = Perceptron(margin=5).fit(AND_X, AND_Y)
    assert (model.decision_function(AND_X) * [1, -1, -1, -1] > 5).all()


@pytest.fixture
def assert_thread_count_invariance(compiled_backend, monkeypatch):
    """Return a function that compares the results of `n_jobs` threads and of one."""
    threaded_functions = set()

    def install_spy(name):
        function = getattr(compiled_backend, name)

        def record_call(*arguments):
            if threading.get_ident() != caller_id:
                threaded_functions.add(name)
            return function(*arguments)

        monkeypatch.setattr(compiled_backend, name, record_call)

    caller_id, function_names = (
        threading.get_ident(),
        {"make_estimator_trainer", "compute_scores", "predict_class_indices"},
    )
    for name in function_names:
        install_spy(name)

    def fit_and_predict(X, y, n_jobs, options):
        threaded_functions.clear()
        model = Perceptron(max_iter=4, tol=None, eta0=0.1, n_jobs=n_jobs, **options)
        outputs = (
            model.fit(X, y).mistakes_,
            model.predict(X),
            model.decision_function(X),
        )
        assert threaded_functions == (function_names if n_jobs > 1 else set())
        return model, outputs

    def compare_results(X, y, n_jobs, **options):
        actual, actual_outputs = fit_and_predict(X, y, n_jobs, options)
        expected, expected_outputs = fit_and_predict(X, y, 1, options)
        assert_same_model(actual, expected)
        np.testing.assert_equal(actual_outputs, expected_outputs)

    return compare_results


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"average": True, "shuffle": False},
        {"penalty": "l2"},
        {"early_stopping": True},
    ],
)
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("n_jobs", [2, 3, 16])
def test_threaded_results_are_bit_identical(
    assert_thread_count_invariance, n_jobs, container, options
):
    X, y = make_binary_data(12_000, 120, 7)
    assert_thread_count_invariance(container(X), y, n_jobs, **options)


@pytest.mark.parametrize(
    ("container", "dtype"),
    [
        *product(
            [np.asarray, np.asfortranarray],
            [
                "?",
                "i1",
                "u1",
                "i2",
                "u2",
                "i4",
                "u4",
                "i8",
                "u8",
                "f2",
                ">f2",
                "f4",
                "g",
            ],
        ),
        *product([sparse.csr_array], ["?", "i1", "u1", "i2", "i8", "f4"]),
    ],
)
def test_threaded_results_are_bit_identical_in_any_dtype(
    assert_thread_count_invariance, container, dtype
):
    X, y = make_dense_data(12_000, 100, 4)
    X = {"b": X > 0, "u": 20 * abs(X), "i": 20 * X, "f": X}[np.dtype(dtype).kind]
    X = container(X.astype(dtype))
    for shuffle in True, False:
        assert_thread_count_invariance(X, y, 3, shuffle=shuffle)


def test_partial_fit_rejects_invalid_arguments(backend):
    with pytest.raises(ValueError, match="classes must be passed"):
        Perceptron().partial_fit(AND_X, AND_Y)
    for options in {"class_weight": "balanced"}, {"early_stopping": True}:
        with pytest.raises(ValueError, match=next(iter(options))):
            Perceptron(**options).partial_fit(AND_X, AND_Y, [0, 1])
    model = Perceptron().partial_fit(AND_X, AND_Y, [0, 1])
    with pytest.raises(ValueError, match="label 2, which is not among the classes"):
        model.partial_fit(AND_X, [0, 1, 2, 0])
    with pytest.raises(ValueError, match="must include every earlier class"):
        model.partial_fit(AND_X, AND_Y, [1, 2])


@pytest.mark.parametrize("options", [{}, {"average": True}, {"penalty": "l1"}])
@pytest.mark.parametrize("n_features", [3, 40, 5000])
def test_failed_partial_fit_leaves_estimator_unchanged(backend, n_features, options):
    X, y = make_dense_data(20, min(n_features, 40), 5)
    X = sparse.csr_array(X)
    X.resize(20, n_features)
    failed, expected = (Perceptron(**options).partial_fit(X, y, range(5)) for _ in "ab")
    X_invalid = X.copy()
    X_invalid.data[-1] = np.nan
    with pytest.raises(ValueError, match="row 19"):
        failed.partial_fit(X_invalid, y[::-1])
    assert_same_model(failed, expected)
    assert_same_model(failed.partial_fit(X, y), expected.partial_fit(X, y))


@pytest.mark.parametrize("options", [{}, {"average": True}, {"penalty": "l2"}])
def test_partial_fit_continues_from_assigned_weights(backend, options):
    X, y = make_dense_data(30, 4)
    model = Perceptron(shuffle=False, **options).partial_fit(X, y, [0, 1])
    model.coef_[:], model.intercept_ = 2.0, [1]
    expected = Perceptron(shuffle=False, max_iter=1, tol=None, **options)
    assert_same_model(model.partial_fit(X, y), expected.fit(X, y, [2.0] * 4, 1.0))


@pytest.mark.parametrize("alpha", [1e-4, 0.2])
def test_failed_partial_fit_does_not_decay_inactive_weights(backend, alpha):
    X = sparse.eye_array(90, 5000, format="csr")
    y = np.arange(90) % 2
    failed, expected = (
        Perceptron(penalty="l2", alpha=alpha).partial_fit(X[:9], y[:9], [0, 1])
        for _ in "ab"
    )
    X_invalid = X[9:]
    X_invalid.data[-1] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        failed.partial_fit(X_invalid, y[9:])
    assert_same_model(failed.partial_fit(X, y), expected.partial_fit(X, y))
