"""pandas, polars and Arrow frames as input."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn import linear_model
from support import (
    assert_same_model,
    make_binary_data,
    make_hashed_data,
    requires_oracle,
)

from perceptron import Perceptron, sklearn

pl = pytest.importorskip("polars")
pytestmark = pytest.mark.usefixtures("backend")
FIT_PARAMS = {"max_iter": 2, "tol": None, "intercept_rate": 1.0}
X, y = make_binary_data(40, 4, 3)
FLOAT_FRAME = pd.DataFrame(X, columns=list("abcd"))
MIXED_FRAME = FLOAT_FRAME.astype({"a": bool, "b": "i1", "c": "f4"})
FRAMES = {
    "mixed": MIXED_FRAME,
    "categorical": MIXED_FRAME.astype({"a": "category", "b": "category"}),
    "nullable": MIXED_FRAME.astype({"a": "boolean", "b": "Int8", "d": "Float64"}),
    "objects": MIXED_FRAME.astype(object),
    "decimals": MIXED_FRAME.assign(d=FLOAT_FRAME["d"].map(Decimal)),
    "backed by Arrow": MIXED_FRAME.convert_dtypes(dtype_backend="pyarrow"),
    "sparse": MIXED_FRAME.apply(
        lambda c: c.astype(pd.SparseDtype(c.dtype, c.dtype.type(0)))
    ),
    "partly sparse": FLOAT_FRAME.astype({"a": pd.SparseDtype(float, 0)}),
    "sparse, filled with ones": FLOAT_FRAME.astype(pd.SparseDtype(float, 1)),
    "polars": pl.from_pandas(MIXED_FRAME),
    "Arrow": pa.concat_tables(
        pa.table(MIXED_FRAME.iloc[i : i + 20].to_dict("list")) for i in (0, 20)
    ),
    "Arrow batch": pa.record_batch(MIXED_FRAME.astype({"b": "category"})),
}


@pytest.mark.parametrize("kind", FRAMES)
def test_frame_and_array_give_same_model(kind):
    frame = FRAMES[kind]
    actual, expected = (
        sklearn.Perceptron(**FIT_PARAMS).fit(rows, y) for rows in (frame, X)
    )
    assert_same_model(actual, expected)
    assert (actual.decision_function(frame) == expected.decision_function(X)).all()
    models = Perceptron(4), Perceptron(4)
    for model, rows in zip(models, (frame, X), strict=True):
        model.train(rows, y % 2, 2, 0.1)
    assert vars(models[0]) == vars(models[1])


def test_sparse_frame_is_sparse_input():
    rows, labels = make_hashed_data(30, 1000)
    frame = pd.DataFrame(rows.toarray()).astype(pd.SparseDtype(float, 0))
    models = (
        sklearn.Perceptron().fit(x, labels) for x in (frame, sparse.csr_array(rows))
    )
    assert_same_model(*models)


@pytest.mark.parametrize(
    "make_container",
    [lambda frame: frame, pl.from_pandas, pa.table],
    ids=["pandas", "polars", "Arrow"],
)
@pytest.mark.parametrize(
    ("column", "message"),
    [
        (pd.Series([1, 2, np.inf]), "row 2 must not contain NaN, infinity"),
        (pd.Series([1, 2, None], dtype="Int64"), "row 2.* missing"),
        (pd.Series([True, False, None], dtype="boolean"), "row 2.* missing"),
        (pd.Series(list("xyz")), "row 0 .* the string .*'x'"),
        (pd.Series(list("xyz"), dtype="category"), "row 0 .* the string .*'x'"),
    ],
)
def test_error_names_column(column, message, make_container):
    valid_frame = pd.DataFrame({"other": [1.0, 2, 3], "tested": [0.0, 1, 2]})
    frame, fitted = (
        make_container(valid_frame.assign(tested=column)),
        sklearn.Perceptron().fit(make_container(valid_frame), [0, 1, 1]),
    )
    for call in (
        lambda: sklearn.Perceptron().fit(frame, [0, 1, 1]),
        lambda: fitted.partial_fit(frame, [0, 1, 1]),
        lambda: fitted.predict(frame),
        lambda: Perceptron(2).train(frame, [0, 1, 1], 1, 0.1),
        lambda: Perceptron(2).predict_many(frame),
    ):
        with pytest.raises(
            (TypeError, ValueError), match=f"column 'tested', {message}"
        ):
            call()


DATES = pd.date_range("2020", periods=len(X))
UNUSUAL_INPUTS = {
    "numbers as text": FLOAT_FRAME.astype(str),
    "text in an object array": X.astype(str).astype(object),
    "lists of text": X.astype(str).tolist(),
    "masked": np.ma.masked_equal(X, 1),
    "dates": pd.DataFrame({"day": DATES}),
    "dates beside numbers": FLOAT_FRAME.assign(day=DATES),
    "polars Date": pl.from_pandas(FLOAT_FRAME).with_columns(day=DATES.date.tolist()[0]),
    "polars Int128": pl.from_pandas(FLOAT_FRAME).cast({"a": pl.Int128}),
    "from_spmatrix": pd.DataFrame.sparse.from_spmatrix(sparse.csr_matrix(X)),
    "sparse with gaps of NaN": FLOAT_FRAME.replace(0, np.nan).astype(
        pd.SparseDtype(float)
    ),
}


@requires_oracle
@pytest.mark.parametrize("kind", UNUSUAL_INPUTS)
def test_estimator_accepts_same_inputs_as_sklearn(kind):
    rows, options = UNUSUAL_INPUTS[kind], {"max_iter": 2, "tol": None}
    actual = sklearn.Perceptron(**options)
    try:
        expected = linear_model.Perceptron(**options).fit(rows, y)
    except (TypeError, ValueError):
        with pytest.raises((TypeError, ValueError), match="column"):
            actual.fit(rows, y)
    else:
        assert_same_model(actual.fit(rows, y), expected)
        assert len(actual.partial_fit(rows, y).predict(rows)) == len(y)
