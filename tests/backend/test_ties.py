"""Ties and near ties, where another order of summation gives another model.

`tools/mutants.py` shows that these fail when any term of the bound is dropped.
"""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from support import (
    assert_same_model,
    compute_expected_score,
    make_binary_data,
    make_dense_data,
    make_unsorted_csr,
    train_expected_model,
)

from perceptron import Perceptron, identity, sklearn, step
from perceptron._linear import stopping
from perceptron.pure.sklearn import Perceptron as ReferencePerceptron

ACTIVATORS = st.sampled_from(
    [
        step,
        lambda x: 1 if x >= 0 else 0,
        lambda x: 0 if x < 0 else 1,
        lambda x: 1 if x > 0.5 else 0,
        lambda x: 1 if x > 0 else -1,
    ]
)
VALUE_SETS = [
    [0.0, 1.0],
    [0.1, 0.2, 0.3, -0.1, -0.3, 0.0],
    [1e8, -1e8, 1.0, -1.0, 1e-8],
    [2.0**53, -(2.0**53), 1.0, 0.0],
    [5e-324, 1e-310, 1e-160, -1e-160, 0.0],
    [1e-23, -1e-23, 3e-23, 1e-45],
    [1e19, -1e19, 3e19, 1e38, -3e38],
    [1e154, -1e154, 1e200, -1e200, 1.0],
]
SEEDS = st.integers(0, 2**32)


@st.composite
def draw_extreme_rows(draw):
    rng = np.random.default_rng(draw(SEEDS))
    shape = draw(st.integers(4, 40)), draw(st.integers(1, 75))
    return rng.choice(draw(st.sampled_from(VALUE_SETS)), shape), rng


def assert_matches_rule(X, y, activator, n_epochs, rate, weights=None, bias=0.0):
    model = Perceptron(X.shape[1], activator)
    model.weights, model.bias = weights or model.weights, bias
    model.train(X, y, n_epochs, rate)
    rows = X.tolist()
    expected = train_expected_model(
        rows, list(y), activator, n_epochs, rate, weights, bias
    )
    assert (model.weights, model.bias) == expected
    outputs = [activator(compute_expected_score(row, *expected)) for row in rows]
    assert model.predict_many(X).tolist() == outputs


@given(draw_extreme_rows(), ACTIVATORS, st.sampled_from([0.1, 1.0, -0.3, 1e-30, 1e30]))
def test_extreme_values(backend, rows_and_rng, activator, rate):
    X, rng = rows_and_rng
    y = rng.choice([activator(-9), activator(9)], len(X)).tolist()
    assert_matches_rule(X, y, activator, 5, rate)


@pytest.mark.parametrize("dtype", ["f8", "f4", "u1"])
@pytest.mark.parametrize("n_features", range(1, 75))
def test_binary_features_at_every_feature_count(backend, n_features, dtype):
    X, y = make_binary_data(40, n_features, seed=n_features)
    assert_matches_rule(X.astype(dtype), y.tolist(), step, 4, 0.1)


@given(SEEDS, st.integers(1, 200), st.integers(-2, 2), st.integers(-60, 60))
def test_scores_within_an_ulp_of_the_threshold(
    backend, seed, n_features, ulps, exponent
):
    rng = np.random.default_rng(seed)
    row, weights = (rng.normal(size=(2, n_features)) * 4.0**exponent).tolist()
    bias = -compute_expected_score(row, weights, 0.0)
    bias += ulps * math.ulp(bias)
    X = np.tile(row, (16, 1))
    assert_matches_rule(X, [1] * 16, step, 1, 1e-9, weights, bias)
    assert_matches_rule(X, [0] * 16, step, 1, 1e-9, weights, bias)


@given(SEEDS, st.integers(1, 40), st.sampled_from([step, identity]))
def test_any_labels(backend, seed, n_features, activator):
    X, _ = make_dense_data(20, n_features, seed=seed)
    y = np.random.default_rng(seed).choice([0, 1, -1, 0.5], 20).tolist()
    assert_matches_rule(X, y, activator, 3, 0.01)


def assert_filters_match_rule(X, label, weights, bias=0.0):
    """Run the float64, float32 and tiled filters on copies of the same row."""
    for rows in X, X.astype(np.float32):
        assert_matches_rule(rows, [label] * len(X), step, 1, 1.0, weights, bias)
    model = sklearn.Perceptron().fit(np.eye(3, X.shape[1]), [0, 1, 2])
    model.coef_ = np.outer([0, 1, 0], weights)
    model.intercept_ = np.array([0, bias, -1])
    assert (model.predict(X) == model.decision_function(X).argmax(axis=1)).all()


@pytest.mark.parametrize("scale", [1e10, 1e19, 1e28])
def test_single_precision_overflowing_midway(backend, scale):
    X = np.tile([4 * scale] + [-0.1 * scale] * 63, (16, 1))
    assert_filters_match_rule(X, 1, [1e38 / scale] * 64)


@pytest.mark.parametrize("scale", [1e-46, 1e-36, 1e-10, 1.0])
def test_single_precision_underflowing(backend, scale):
    X = np.full((16, 64), scale)
    assert_filters_match_rule(X, 0, [1e-46 / scale] * 64, -1e-45)


def test_products_that_cancel_and_underflow(backend):
    X = np.zeros((16, 64))
    X[:, :3] = 1e-170, 1e-190, -1e-170
    assert_matches_rule(X, [1] * 16, step, 1, 1.0, [1.0] * 64)


@pytest.mark.parametrize("dtype", ["f8", "f4"])
def test_a_dot_product_that_the_bias_absorbs(backend, dtype):
    X, activator = np.ones((16, 32), dtype), lambda x: 1 if x > 0.5 else 0
    assert_matches_rule(X, [1] * 16, activator, 1, 1.0, [1e-20] * 32, 0.5)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_an_ambiguous_stop_is_retried_exactly(compiled_backend, monkeypatch):
    retries = []
    monkeypatch.setattr(
        stopping.AmbiguousStoppingError, "__init__", lambda _: retries.append(1)
    )
    options = {"tol": 0, "fit_intercept": False, "max_iter": 60}
    for seed in range(100):
        X, y = make_binary_data(250, 30, seed=seed)
        X *= 0.1  # so that objectives which tie in theory are rounded differently
        actual, expected = (
            sklearn.Perceptron(**options).fit(x, y) for x in (X, sparse.csr_array(X))
        )
        assert actual.mistakes_ == expected.mistakes_
    assert retries


@pytest.mark.parametrize("options", [{}, {"penalty": "l2"}, {"penalty": "l1"}], ids=str)
def test_long_sparse_rows_are_approximated_with_the_same_result(
    compiled_backend, options
):
    X, y = make_binary_data(120, 150)
    X[::9, 5:] = 0  # Some rows stay short.
    options = options | {"eta0": 0.1, "max_iter": 6, "tol": None}
    actual, expected = (
        cls(**options).fit(make_unsorted_csr(X), y)
        for cls in (sklearn.Perceptron, ReferencePerceptron)
    )
    assert_same_model(actual, expected)


# From here on, the rows are large enough for quantization. Sparse rows are never
# filtered in float32, and the tests above compare them with the rule.


def train_dense_and_sparse(
    X, y, weights=None, bias=0.0, n_epochs=4, rate=0.1, activator=step
):
    results = []
    for rows in X, sparse.csr_array(X):
        model = Perceptron(X.shape[1], activator)
        model.weights, model.bias = weights or model.weights, bias
        model.train(rows, y, n_epochs, rate)
        results.append((model.weights, model.bias, model.mistakes))
    return results


@pytest.mark.parametrize("layout", [np.asarray, np.asfortranarray, np.float32])
@pytest.mark.parametrize("make_data", [make_binary_data, make_dense_data])
@pytest.mark.parametrize("n_features", [48, 53, 64, 300, 5000])
def test_quantized_rows(get_used_solvers, n_features, make_data, layout):
    X, y = make_data(1_200_000 // n_features, n_features)
    actual, expected = train_dense_and_sparse(layout(X), y)
    assert actual == expected
    assert (
        "binary_batched" if layout is np.asfortranarray else "binary_dense_f32"
    ) in get_used_solvers()


@pytest.mark.parametrize("scale", [1.0, 1 / 255, 0.3])
def test_scaled_uint8_values_are_quantized_to_uint8(compiled_backend, scale):
    X, y = make_dense_data(10_000, 70)
    X = np.clip(128 + 50 * X, 0, 255).round() * scale
    assert compiled_backend.quantize_matrix(X, 1)[1:] == (scale, 255 * scale)
    actual, expected = train_dense_and_sparse(X, y)
    assert actual == expected
    assert_dense_equals_sparse(X, np.arange(len(X)) % 3, multi_class="joint")
    for outlier in 1.5 * scale, -scale, 256 * scale, np.nan:
        X[-1, -1] = outlier
        assert compiled_backend.quantize_matrix(X, 2).scale == 0


def test_values_that_are_nearly_uint8(get_used_solvers):
    X = np.ones((20_000, 64))
    X[-1] = 1.001
    actual, expected = train_dense_and_sparse(X, [0] * len(X), [1.0] * 64, -64.03)
    assert actual == expected
    assert actual[2][0] == 1
    assert "binary_dense_f32" in get_used_solvers()


@pytest.mark.parametrize("factor", [2.0**10, 2.0**45])
@pytest.mark.parametrize(
    ("solver", "shape"),
    [
        ("binary_dense_f64", (500, 20)),
        ("binary_dense_f32", (9000, 64)),
        ("binary_csr", (500, 150)),
    ],
)
def test_widened_error_bounds_change_no_result(
    compiled_backend, get_used_solvers, solver, shape, factor
):
    X, y = make_binary_data(*shape)
    expected = train_dense_and_sparse(X, y)
    compiled_backend.set_error_bound_factor(factor)
    try:
        assert train_dense_and_sparse(X, y) == expected
    finally:
        compiled_backend.set_error_bound_factor(1.0)
    assert solver in get_used_solvers()


def test_quantization_errors_of_equal_sign(get_used_solvers):
    row = [1.0] + [1000.49 / 32767] * 63
    weights = [0.0] + [1.0] * 63
    bias = -compute_expected_score(row, weights, 0.0) + 1e-9
    actual, expected = train_dense_and_sparse(
        np.tile(row, (20_000, 1)), [0] * 20_000, weights, bias
    )
    assert actual == expected
    assert actual[2][0] > 0
    assert "binary_dense_f32" in get_used_solvers()


def test_an_update_from_a_quantized_row_widens_the_bound(get_used_solvers):
    X = np.zeros((20_000, 64))
    X[0] = [1.0] + [0.49 / 32767] * 63
    X[1] = [-1.0] + [1.0] * 63
    # The first row is a mistake, and only its small values then raise the second score.
    actual, expected = train_dense_and_sparse(
        X, [1] + [0] * 19_999, [1e-9] + [0.0] * 63, -1e-6
    )
    assert actual == expected
    assert "binary_dense_f32" in get_used_solvers()


def test_rounding_that_adds_up_over_many_updates(get_used_solvers):
    # Each step is lost in the float32 weight, but not in the float64 one.
    rate = 0.99 * 2.0**-24
    X, weights = np.eye(1, 32, dtype=np.float32).repeat(200, 0), [1.0] + [0.0] * 31
    actual, expected = train_dense_and_sparse(
        X, [1] * 200, weights, -1 - 100 * rate, 1, rate
    )
    assert actual == expected
    assert actual[2] == [51]
    assert "binary_dense_f32" in get_used_solvers()


def test_rounding_that_adds_up_along_a_row(compiled_backend):
    # Once a float32 sum is 1, it absorbs every later product.
    X, weights = np.ones((8, 2**16)), [1.0] * 16 + [2.0**-25] * (2**16 - 16)
    model = sklearn.Perceptron()
    model.coef_, model.classes_ = np.outer([0, 1, 0], weights), [0, 1, 2]
    model.intercept_ = [0, -16.001, -1]
    assert model.predict(X).tolist() == [1] * 8


# Narrow rows that a model nearly separates are skipped by safe screening.


@pytest.mark.parametrize("convert", [np.asarray, np.asfortranarray, np.float32])
@pytest.mark.parametrize("resolution", [1, 16, 2**20])
@pytest.mark.parametrize("n_features", [2, 3, 5, 8])
def test_screened_rows(get_used_solvers, n_features, resolution, convert):
    X = np.round(make_dense_data(30_011, n_features)[0] * resolution) / resolution
    y = X @ np.arange(1, n_features + 1) > 0.7
    for activator in step, lambda x: 0 if x < 0.5 else 1:
        actual, expected = train_dense_and_sparse(
            convert(X), y, n_epochs=25, activator=activator
        )
        assert actual == expected
    # On a coarse grid, training can end before screening starts.
    assert "binary_screened" in get_used_solvers() or resolution < 2**20
    assert_dense_equals_sparse(
        convert(X), y, n_epochs=25, shuffle=False, margin=0.2, average=True
    )


def test_a_tie_is_never_screened_out(get_used_solvers):
    rng = np.random.default_rng(0)
    for _ in range(40):
        weights, row = rng.normal(size=(2, 3)).tolist()
        bias = -compute_expected_score(row, weights, 0.0)
        # At rate zero, the first row stays a tie, and so a mistake, in every epoch.
        X = np.array([row] + [np.add(row, weights)] * 5000)
        actual, expected = train_dense_and_sparse(
            X, [1] * len(X), weights, bias, n_epochs=9, rate=0.0
        )
        assert actual == expected == (weights, bias, [1] * 9)
    assert "binary_screened" in get_used_solvers()


@pytest.mark.parametrize("n_features", [24, 32])
def test_screened_rows_that_are_wide(get_used_solvers, n_features):
    X = make_dense_data(30_011, n_features)[0]
    X[100:, 0] += 3 * np.sign(X[100:, 0])
    y = (X[:, 0] > 0) ^ (np.abs(X[:, 0]) < 0.05)
    X[100:200], y[100:200] = X[0], np.arange(100) < 98
    actual, expected = train_dense_and_sparse(
        X, y, [99.0] + [0.0] * (n_features - 1), n_epochs=12
    )
    assert actual == expected
    assert "binary_screened" in get_used_solvers()


def test_nothing_is_skipped_where_distances_underflow(get_used_solvers):
    X = make_dense_data(30_011, 2)[0]
    actual, expected = train_dense_and_sparse(
        X, X @ [1, 2] > 0.7, n_epochs=25, rate=2.0**-700
    )
    assert actual == expected
    assert "binary_screened" in get_used_solvers()


def test_nothing_is_skipped_where_scores_overflow(get_used_solvers):
    # The first row has a large margin, but its dot product is NaN.
    X, weights = np.ones((5000, 4)), [2.0**1000] * 4
    X[0] = np.array([-1, 1, 1, 1]) * 2.0**30
    actual, expected = train_dense_and_sparse(
        X, [1] * 5000, weights, n_epochs=9, rate=0.0
    )
    assert actual == expected == (weights, 0.0, [1] * 9)
    assert "binary_screened" in get_used_solvers()


OPTIONS = [
    {},
    {"margin": 0.3},
    {"multi_class": "joint"},
    {"multi_class": "joint", "margin": 0.2, "average": True},
    {"penalty": "l2", "alpha": 0.01},
    {"penalty": "l1", "alpha": 0.01},
    {"penalty": "elasticnet", "alpha": 0.01, "multi_class": "joint"},
]


ORDERS = "CF"


def make_csr_with_explicit_zeros(X):
    """L1 shrinks only the stored features of a row."""
    X_csr = sparse.csr_array(np.ones(X.shape))
    X_csr.data = X.astype(float).ravel("C")
    return X_csr


def assert_dense_equals_sparse(X, y, n_epochs=4, **options):
    options |= {"eta0": 0.1, "tol": None, "intercept_rate": 1.0}
    actual, expected = (
        sklearn.Perceptron(max_iter=n_epochs, **options).fit(rows, y)
        for rows in (X, make_csr_with_explicit_zeros(X))
    )
    assert_same_model(actual, expected)
    assert actual.mistakes_ == expected.mistakes_
    scores = expected.decision_function(sparse.csr_array(X))
    np.testing.assert_array_equal(actual.decision_function(X), scores)
    expected_classes = scores > 0 if scores.ndim == 1 else scores.argmax(axis=1)
    np.testing.assert_array_equal(actual.predict(X), expected_classes)


@pytest.mark.parametrize("options", OPTIONS, ids=str)
@pytest.mark.parametrize("n_classes", [2, 3, 10])
@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("shape", [(203, 9), (203, 31), (3001, 203)])
def test_the_estimator_on_ties(compiled_backend, shape, order, n_classes, options):
    X, y = make_binary_data(*shape, n_classes)
    assert_dense_equals_sparse(np.asarray(X, order=order), y, **options)


@pytest.mark.parametrize(
    ("solver", "shape", "dtype", "options"),
    [
        (
            "multiclass_low_dim",
            (200, 9, 3),
            "f8",
            {"multi_class": "joint", "average": True},
        ),
        ("multiclass_generic", (200, 9, 20), "f8", {"multi_class": "joint"}),
        ("binary_batched", (200, 8, 2), "f8", {}),
        ("binary_dense_f64", (200, 9, 2), "f8", {}),
        ("binary_dense_f64", (200, 24, 2), "f8", {"penalty": "l1"}),
        ("binary_dense_f64", (200, 3, 2), "f8", {"penalty": "l2"}),
        ("binary_dense_f32", (200, 24, 2), "f4", {"penalty": "l2"}),
        ("binary_dense_f32", (200, 2000, 2), "u1", {}),
        ("multiclass_tiled", (200, 24, 3), "u1", {"multi_class": "joint"}),
        (
            "multiclass_tiled",
            (200, 300, 10),
            "f8",
            {"multi_class": "joint", "penalty": "l2"},
        ),
    ],
)
@pytest.mark.parametrize("shuffle", [False, True])
def test_each_solver_on_ties(get_used_solvers, solver, shape, dtype, options, shuffle):
    X, y = make_binary_data(*shape)
    assert_dense_equals_sparse(X.astype(dtype), y, shuffle=shuffle, **options)
    assert get_used_solvers() >= {
        solver,
        "binary_csr" if shape[2] == 2 else "multiclass_generic",
    }


@pytest.mark.parametrize("options", [{}, {"average": True, "margin": 0.3}], ids=str)
@pytest.mark.parametrize("n_classes", [3, 8, 9, 21])
@pytest.mark.parametrize("dtype", ["f8", "f4"])
def test_low_dim_classes_stop_independently(
    get_used_solvers, dtype, n_classes, options
):
    X, y = make_binary_data(1500, 11, n_classes)
    options = options | {"eta0": 0.1, "shuffle": False, "intercept_rate": 1.0}
    actual, expected = (
        sklearn.Perceptron(**options).fit(x, y)
        for x in (X.astype(dtype), sparse.csr_array(X))
    )
    assert_same_model(actual, expected)
    assert actual.mistakes_ == expected.mistakes_
    assert get_used_solvers() == {"multiclass_low_dim", "multiclass_generic"}


@given(
    draw_extreme_rows(),
    st.integers(2, 4),
    st.sampled_from(OPTIONS),
    st.sampled_from(ORDERS),
)
def test_the_estimator_on_extreme_values(
    backend, rows_and_rng, n_classes, options, order
):
    X = np.asarray(rows_and_rng[0], order=order)
    assert_dense_equals_sparse(X, np.arange(len(X)) % n_classes, **options)
