"""Unusual or corrupt input gives a correct result or an exception, never a crash.

`tools/matrix.py` also runs these under AddressSanitizer and UBSan.
"""

import pickle

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.base import clone
from support import (
    AND_X,
    AND_Y,
    assert_same_model,
    make_binary_data,
    train_expected_model,
)

from perceptron import Perceptron, _serialization, identity, sklearn, step

pytestmark = pytest.mark.usefixtures("backend")
INVALID_VALUES = st.sampled_from(
    [
        None,
        -1,
        0,
        2**70,
        1.5,
        np.nan,
        "x",
        [],
        {},
        [[1.0]],
        np.ones(3),
        np.ones((3, 99)),
        np.ones((3, 30), "f4"),
    ]
)


@st.composite
def draw_strided_array(draw):
    """Draw an array with arbitrary strides and offset, in a buffer of minimal size."""
    dtype = np.dtype(draw(st.sampled_from(["f8", "f4", "u1", ">i2", "i8", "?"])))
    shape = np.array([draw(st.integers(0, 20)), draw(st.integers(1, 40))])
    itemsize, steps = dtype.itemsize, st.sampled_from([1, 1, 1, 2, -1, 0])
    inner_axis = draw(st.integers(0, 1))
    strides = np.zeros(2, int)
    strides[inner_axis] = itemsize * draw(steps)
    strides[1 - inner_axis] = (
        max(itemsize, abs(strides[inner_axis])) * shape[inner_axis]
        + draw(st.sampled_from([0, 0, 1, 8]))
    ) * draw(steps)
    extent = strides * np.maximum(shape - 1, 0)
    offset = draw(st.sampled_from([0, 0, 1])) - extent[extent < 0].sum()
    buffer = np.zeros(offset + extent[extent > 0].sum() + itemsize, np.uint8)
    X = np.ndarray(tuple(shape), dtype, buffer, offset, tuple(strides))
    X[...] = np.random.default_rng(draw(st.integers(0, 99))).integers(3, size=X.shape)
    return X


@given(draw_strided_array(), st.sampled_from([step, identity]), st.integers(2, 5))
def test_arbitrary_strides(X, activator, n_classes):
    X_contiguous, y = np.array(X, float, order="C"), np.arange(len(X)) % n_classes
    model, n_features = Perceptron(X.shape[1], activator), X.shape[1]
    model.train(X, y % 2, 2, 0.001)
    expected = train_expected_model(
        X_contiguous.tolist(), y % 2, activator, 2, 0.001, [0.0] * n_features
    )
    assert (model.weights, model.bias) == expected
    assert model.predict_many(X).tolist() == [model.predict(x) for x in X]
    if len(X) > 1:
        strided_model, contiguous_model = (
            sklearn.Perceptron(max_iter=2, tol=None).fit(x, y)
            for x in (X, X_contiguous)
        )
        assert_same_model(strided_model, contiguous_model)
        assert (
            strided_model.predict(X) == contiguous_model.predict(X_contiguous)
        ).all()


@given(
    st.sampled_from(["data", "indices", "indptr"]),
    st.integers(0, 99),
    st.sampled_from([-1, 0, 1, 5, 6, 2**31 - 1, "truncated", "float", "matrix"]),
    st.sampled_from([sparse.csr_array, sparse.csc_array]),
)
def test_corrupt_sparse_structure(attribute, index, corruption, sparse_type):
    X, y = make_binary_data(8, 6, 4)
    X = sparse_type(X)
    array = getattr(X, attribute)
    if isinstance(corruption, int):
        array[index % len(array)] = corruption
    else:
        changed = {"truncated": array[:-1], "float": array / 2, "matrix": array[None]}
        setattr(X, attribute, changed[corruption])
    tutorial = Perceptron(6)
    estimator = sklearn.Perceptron(max_iter=2, tol=None, intercept_rate=1.0)
    try:
        tutorial.train(X, y % 2, 2, 0.1)
    except ValueError:
        with pytest.raises(ValueError, match=r"X\.(data|indices|indptr) must"):
            estimator.fit(X, y)
    else:
        expected = train_expected_model(X.toarray().tolist(), y % 2, step, 2, 0.1)
        assert (tutorial.weights, tutorial.bias) == expected
        assert_same_model(estimator.fit(X, y), clone(estimator).fit(X.toarray(), y))


@pytest.mark.parametrize(
    "make_container", [np.ndarray.tolist, np.copy, sparse.csr_array]
)
def test_activator_that_corrupts_inputs(make_container):
    X_contiguous, y = make_binary_data(12, 30)
    X, labels = make_container(X_contiguous), y.tolist()

    def corrupt_inputs(score):
        labels.clear()
        if isinstance(X, list):
            X.clear()
        elif sparse.issparse(X):
            X.indices[:], X.indptr[:] = 2**30, -5
        else:
            X.resize(X.size, refcheck=False)  # Changes the shape, not the buffer.
        return step(score)

    model = Perceptron(30, corrupt_inputs)
    model.train(X, labels, 2, 0.1)
    assert (model.weights, model.bias) == train_expected_model(
        X_contiguous.tolist(), y, step, 2, 0.1
    )


@pytest.mark.parametrize(
    "modify_model",
    [
        lambda model: model.weights.clear(),
        lambda model: setattr(model, "bias", 3.0),
        lambda model: setattr(model, "weights", None),
        lambda model: setattr(model, "activator", step),
    ],
)
def test_activator_that_modifies_model(modify_model):
    model = Perceptron(2, lambda score: modify_model(model) or step(score))
    with pytest.raises(RuntimeError, match="modified during train"):
        model.train(AND_X, AND_Y, 10, 0.1)
    assert model.weights == [0.1, 0.2]


@given(st.sampled_from(["weights", "bias", "activator"]), INVALID_VALUES)
def test_invalid_attributes(name, invalid_value):
    model = Perceptron(2)
    setattr(model, name, invalid_value)
    if (
        name == "bias"
        and isinstance(invalid_value, int | float)
        and np.isfinite(float(invalid_value))
    ):
        assert model.predict([1, 1]) == step(invalid_value)
        return
    for call in (
        lambda: model.predict([1, 1]),
        lambda: model.predict_many(AND_X),
        lambda: model.train(AND_X, AND_Y, 1, 0.1),
    ):
        with pytest.raises((TypeError, ValueError)):
            call()


@given(
    st.sampled_from([*_serialization.AVERAGED, _serialization.FORMAT_KEY]),
    INVALID_VALUES,
    st.booleans(),
)
def test_corrupt_estimator_state(key, invalid_value, delete):
    X, y = make_binary_data(12, 30, 3)
    model = sklearn.Perceptron(penalty="elasticnet", average=True)
    state = pickle.loads(pickle.dumps(model.partial_fit(X, y, range(3)).__getstate__()))
    loaded = sklearn.Perceptron.__new__(sklearn.Perceptron)
    loaded.__setstate__(state)
    assert (loaded.predict(X) == model.predict(X)).all()
    if key != _serialization.FORMAT_KEY and delete:
        del state[key]
    else:
        assume(np.shape(invalid_value) != (3,) or np.ndim(state[key]) != 1)
        state[key] = invalid_value
    with pytest.raises(ValueError, match=r"corrupt|upgrade"):
        loaded.__setstate__(state)
