"""The inputs that the tutorial classes and the estimator accept and reject."""

import re
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from support import (
    AND_X,
    AND_Y,
    CONTAINERS,
    assert_same_model,
    make_binary_data,
    make_csr_with_duplicates,
    make_dense_data,
    make_unsorted_csr,
    train_expected_model,
)

from perceptron import Perceptron, identity, pure, sklearn, step

pytestmark = pytest.mark.usefixtures("backend")
NAN, INF = float("nan"), float("inf")


@pytest.mark.parametrize("n_features", [3, 37])
@pytest.mark.parametrize("make_container", CONTAINERS.values(), ids=CONTAINERS)
def test_every_container_gives_bit_identical_results(make_container, n_features):
    X, y = make_binary_data(75, n_features, 5)
    for activator in step, identity:
        model = Perceptron(n_features, activator)
        model.train(make_container(X), y % 2, 2, 0.01)
        expected = train_expected_model(
            X.tolist(), (y % 2).tolist(), activator, 2, 0.01
        )
        assert (model.weights, model.bias) == expected
        assert model.predict_many(make_container(X)).tolist() == [
            model.predict(x) for x in X
        ]
    estimator, expected_estimator = (
        sklearn.Perceptron(max_iter=2, tol=None, intercept_rate=0.1).fit(rows, y)
        for rows in (make_container(X), X)
    )
    assert_same_model(estimator, expected_estimator)
    assert (
        estimator.decision_function(make_container(X))
        == expected_estimator.decision_function(X)
    ).all()
    assert (estimator.predict(make_container(X)) == expected_estimator.predict(X)).all()


@pytest.mark.parametrize("byte_order", "<>")
@pytest.mark.parametrize(
    "type_code", ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4"]
)
def test_extreme_values_are_cast_as_in_numpy(type_code, byte_order):
    limits = (np.finfo if type_code[0] == "f" else np.iinfo)(type_code)
    X = np.array([[limits.min], [limits.max], [3]], byte_order + type_code)
    model = Perceptron(1, identity)
    model.weights = [1.0]
    expected = X[:, 0].astype(float).tolist()
    assert model.predict_many(X).tolist() == [model.predict(x) for x in X] == expected


@pytest.mark.parametrize(
    "make_container",
    [
        iter,
        tuple,
        pd.Series,
        pd.DataFrame,
        lambda y: pd.Series(y, index=range(len(y), 0, -1), dtype="boolean"),
        lambda y: np.array(y, bool),
        lambda y: np.array(y, ">i4")[:, None],
        lambda y: np.repeat(np.array(y, float), 2)[::2],
        lambda y: [[label] for label in y],
        lambda y: [Fraction(label) for label in y],
        lambda y: [Decimal(label) for label in y],
    ],
)
@pytest.mark.parametrize("repeats", [1, 300])
def test_labels(make_container, repeats):
    model = Perceptron(2)
    model.train(AND_X * repeats, make_container(AND_Y * repeats), 10, 0.1)
    assert (model.weights, model.bias) == ([0.1, 0.2], -0.2)


@pytest.mark.parametrize(
    "row", [(1, 2), range(1, 3), pd.Series([1, 2]), sparse.csr_matrix([[1, 2]])]
)
def test_one_row(row):
    model = Perceptron(2, identity)
    model.weights = [1.0, 10.0]
    assert model.predict(row) == 21.0


def test_iterator_that_reuses_row_buffer():
    def iter_rows():
        row = [0, 0]
        for row[:] in AND_X:
            yield row

    model = Perceptron(2)
    model.train(iter_rows(), AND_Y, 10, 0.1)
    assert model.weights == [0.1, 0.2]


def test_memory_mapped_file(tmp_path):
    X, y = make_dense_data(50, 30)
    np.save(tmp_path / "X.npy", X)
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    model = Perceptron(30)
    model.train(mapped, y, 2, 0.1)
    assert (model.weights, model.bias) == train_expected_model(
        X.tolist(), y, step, 2, 0.1
    )
    assert_same_model(
        *(sklearn.Perceptron(tol=None, max_iter=2).fit(rows, y) for rows in (mapped, X))
    )


@pytest.mark.parametrize("max_row_nnz", [40, 3000])
def test_unsorted_rows_of_every_length(max_row_nnz):
    X, _ = make_dense_data(40, max_row_nnz)
    X[:-1][np.arange(max_row_nnz) >= np.arange(39)[:, None]] = 0
    model = Perceptron(max_row_nnz, identity)
    model.weights = X[-1].tolist()
    assert (model.predict_many(make_unsorted_csr(X)) == model.predict_many(X)).all()


@pytest.mark.parametrize(
    "make_noncanonical", [make_unsorted_csr, make_csr_with_duplicates]
)
def test_noncanonical_csr_is_not_modified(make_noncanonical):
    X, y = make_binary_data(20, 9)
    X, original = make_noncanonical(X), make_noncanonical(X)
    sklearn.Perceptron().fit(X, y).predict(X)
    assert (X.indices == original.indices).all()
    assert (X.data == original.data).all()


def test_duplicate_entries_are_summed_as_in_toarray():
    rng = np.random.default_rng(0)
    X = sparse.csr_array((rng.normal(size=90), rng.integers(3, size=90), [0, 90]))
    model = Perceptron(3, identity)
    model.weights = [1.0, 0.7, 0.3]
    assert model.predict_many(X) == model.predict_many(X.toarray())


def make_rows_with_value(value):
    return [[1, 1], [0, 0], [1, value], [0, 1]]


def make_sparse_with_index(index, sparse_type=sparse.csr_array):
    X = sparse_type(np.array(AND_X, float))
    X.indices[2] = index
    return X


INVALID_TRAIN_CASES = [
    (
        {"input_vecs": [[1, 1], [0, 0], [1], [0, 1]]},
        "input_vecs row 2 must have length 2, got 1",
    ),
    ({"input_vecs": np.ones((4, 3))}, "input_vecs row 0 must have length 2, got 3"),
    ({"input_vecs": np.ones(4)}, "two-dimensional"),
    ({"input_vecs": np.ones((4, 2, 1))}, "two-dimensional"),
    ({"input_vecs": [1, 2, 3, 4]}, "row 0 must be a sequence"),
    ({"input_vecs": [{0: 1, 1: 1}] * 4}, "row 0 .* mapping"),
    ({"input_vecs": ["11", "00", "10", "01"]}, "row 0 .* string"),
    ({"input_vecs": None}, "must be a sequence"),
    (
        {"input_vecs": make_rows_with_value(NAN)},
        "input_vecs row 2 must not contain NaN",
    ),
    ({"input_vecs": np.array(make_rows_with_value(INF))}, "row 2 .* infinity"),
    ({"input_vecs": sparse.csr_array(make_rows_with_value(-INF))}, "row 2 .* infinity"),
    ({"input_vecs": make_rows_with_value(None)}, "row 2 .* missing value None"),
    ({"input_vecs": make_rows_with_value(pd.NA)}, "row 2 .* missing value <NA>"),
    (
        {"input_vecs": pd.DataFrame(make_rows_with_value(None), dtype="Int8")},
        "column 1, row 2.* missing",
    ),
    ({"input_vecs": make_rows_with_value("1")}, "row 2 .* string '1'"),
    ({"input_vecs": np.array(AND_X, str)}, "row 0 .* the string"),
    ({"input_vecs": make_rows_with_value(1j)}, "row 2 .* Complex"),
    ({"input_vecs": np.array(AND_X, complex)}, "Complex"),
    ({"input_vecs": sparse.csr_array(AND_X, dtype=complex)}, "Complex"),
    ({"input_vecs": np.array(AND_X, "m8[s]")}, "row 0 must be numeric"),
    ({"input_vecs": make_rows_with_value(10**400)}, "row 2 .* too large"),
    ({"input_vecs": make_rows_with_value(np.ma.masked)}, "row 2 .* masked"),
    (
        {"input_vecs": np.ma.masked_equal(make_rows_with_value(7), 7)},
        "masked .* at row 2",
    ),
    (
        {"input_vecs": list(np.ma.masked_equal(make_rows_with_value(7), 7))},
        "row 2 .* masked",
    ),
    (
        {"input_vecs": make_sparse_with_index(2)},
        r"input_vecs.indices .* \[0, 2\), .*=2 in row 2",
    ),
    (
        {"input_vecs": make_sparse_with_index(-1)},
        r"\[0, 2\), but indices\[2\]=-1 in row 2",
    ),
    (
        {"input_vecs": make_sparse_with_index(99, sparse.csc_array)},
        r"\[0, 4\), .*=99 in column 1",
    ),
    ({"labels": [1, 0, 0]}, "input_vecs has 4 samples, but labels has 3"),
    ({"labels": np.zeros((4, 2))}, "one-dimensional"),
    ({"labels": [1, 0, NAN, 0]}, "labels row 2 must not contain NaN"),
    ({"labels": [1, 0, "0", 0]}, "labels row 2 .* string '0'"),
    ({"labels": np.ma.masked_equal([1, 0, 7, 0], 7)}, "masked"),
    ({"rate": NAN}, "rate must be finite"),
    ({"rate": INF}, "rate must be finite"),
    ({"rate": "0.1"}, "rate .* string '0.1'"),
    ({"iteration": -1}, "iteration must be a non-negative integer"),
    ({"iteration": 2.5}, "iteration must be a non-negative integer"),
    ({"activator": 3}, "must be callable"),
    ({"activator": lambda x: None}, "output for row 0 must be numeric, got .* None"),
    ({"activator": lambda x: "1"}, "output for row 0 must be numeric"),
    ({"activator": lambda x: [1]}, "output for row 0 must be numeric"),
    ({"activator": lambda x: NAN}, "output for row 0 .* got NaN"),
    ({"weights": [0.0]}, "input_vecs row 0 must have length 1, got 2"),
    ({"weights": [0.0, NAN]}, "weights must not contain NaN"),
    ({"weights": None}, "weights must be a sequence"),
    ({"bias": INF}, "bias must be finite"),
    (
        {"input_vecs": make_rows_with_value(1e300), "rate": 1e300},
        "overflow in weights.*Reduce rate",
    ),
]


@pytest.mark.parametrize(
    ("changes", "message"), INVALID_TRAIN_CASES, ids=[m for _, m in INVALID_TRAIN_CASES]
)
def test_train_rejects_invalid_input(changes, message):
    errors = []
    for model in Perceptron(2), pure.Perceptron(2):
        model.mistakes = [7]
        call = {"input_vecs": AND_X, "labels": AND_Y, "iteration": 3, "rate": 0.1}
        for name, value in changes.items():
            (call if name in call else vars(model))[name] = value
        before = repr(vars(model))
        with pytest.raises((TypeError, ValueError), match=message) as exc_info:
            model.train(**call)
        assert repr(vars(model)) == before
        errors.append(repr(exc_info.value))
    assert errors[0] == errors[1]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ([1], "input_vec must have length 2, got 1"),
        ([1, NAN], "NaN"),
        (np.array([1, INF]), "infinity"),
        ([1, "1"], "string"),
        (np.ones((2, 1)), "one-dimensional"),
        (np.ma.masked_equal([1, 7], 7), "masked"),
        (5, "sequence"),
    ],
)
def test_predict_rejects_invalid_input(row, message):
    with pytest.raises((TypeError, ValueError), match=message):
        Perceptron(2).predict(row)


@pytest.mark.parametrize("arguments", [(-1,), (1.5,), ("2",), (2, "step")])
def test_constructor_rejects_invalid_arguments(arguments):
    with pytest.raises((TypeError, ValueError), match=r"input_num|callable"):
        Perceptron(*arguments)


@pytest.mark.parametrize("value", [NAN, INF, -INF])
@pytest.mark.parametrize("make_container", [np.asarray, np.float32, sparse.csr_array])
@pytest.mark.parametrize(
    ("n_features", "n_classes"), [(3, 2), (3, 5), (41, 2), (41, 5)]
)
@pytest.mark.parametrize("column", [0, -1])
def test_every_loop_detects_nonfinite_value(
    column, n_features, n_classes, make_container, value
):
    X, y = make_dense_data(30, n_features)[0], np.arange(30) % n_classes
    fitted = sklearn.Perceptron(max_iter=2, tol=None).fit(X, y)
    X[17, column] = X[22, 0] = value
    X = make_container(X)
    for call in (
        lambda: Perceptron(n_features).train(X, y % 2, 3, 0.1),
        lambda: Perceptron(n_features, identity).train(X, y, 3, 0.01),
        lambda: Perceptron(n_features).predict_many(X),
        lambda: sklearn.Perceptron(shuffle=False).fit(X, y),
        lambda: sklearn.Perceptron(
            multi_class="joint", penalty="l1", shuffle=False
        ).fit(X, y),
        lambda: fitted.predict(X),
        lambda: fitted.decision_function(X),
    ):
        with pytest.raises(ValueError, match="row 17 must not contain NaN"):
            call()
    for options in {}, {"early_stopping": True, "validation_fraction": 0.7}:
        with pytest.raises(ValueError, match=r"row (17|22) must not contain NaN"):
            sklearn.Perceptron(**options).fit(X, y)


def test_overflow_keeps_the_last_finished_epoch():
    X, y = [[10.0], [20.0]], [1.0, 2.0]
    model = Perceptron(1, identity)
    with pytest.raises(ValueError, match="Floating-point overflow"):
        model.train(X, y, 1000, 1.0)
    assert len(model.mistakes) > 10
    expected = train_expected_model(X, y, identity, len(model.mistakes), 1.0)
    assert (model.weights, model.bias) == expected


@pytest.mark.parametrize(
    ("attribute", "value", "message"),
    [
        ("indptr", [0, 9, 4], "must be non-decreasing, but indptr[1]=9 > indptr[2]=4."),
        ("indptr", [1, 2, 4], "must start at 0, but indptr[0]=1."),
        ("indptr", [0, 4], "must have length 3, got 2."),
        ("indptr", [0, 2, 5], "must not exceed len(data)=4 or len(indices)=4, but"),
        ("indices", [0.0] * 4, "must have a signed integer dtype, got float64."),
        ("data", [[1.0] * 4], "must be one-dimensional, got shape (1, 4)."),
    ],
)
def test_csr_error_names_array_and_value(attribute, value, message):
    X = sparse.csr_array(np.ones((2, 2)))
    setattr(X, attribute, np.array(value))
    with pytest.raises(ValueError, match=re.escape(f"X.{attribute} {message}")):
        sklearn.Perceptron().fit(X, [0, 1])
    with pytest.raises(
        ValueError, match=re.escape(f"input_vecs.{attribute} {message}")
    ):
        Perceptron(2).train(X, [0, 1], 1, 0.1)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([0, 1, 0], "X has 4 samples, but y has 3."),
        ([0, 1, 0.5, 0], "y must contain discrete class labels, got 0.5."),
        ([0, 1, INF, 0], "y row 2 must not contain NaN, infinity"),
        (np.array([0.0, 1.0, 0.0, NAN], object), "y row 3 must not contain NaN"),
    ],
)
def test_estimator_error_names_y(y, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        sklearn.Perceptron().fit(AND_X, y)


def test_predict_many_error_names_its_parameter():
    with pytest.raises(ValueError, match=r"^X row 2 must not contain NaN"):
        Perceptron(2).predict_many(make_rows_with_value(NAN))
