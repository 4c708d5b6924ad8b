"""The fast paths for a single dense row give the results of the same row in CSR."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import sparse
from support import assert_same_model, make_binary_data

from perceptron.sklearn import Perceptron


def scale_in_place(model):
    model.coef_ *= 0.5
    model.intercept_[0] += 1


def make_coef_read_only(model):
    model.coef_.flags.writeable = False


EDITS = {
    "none": lambda model: None,
    "in place": scale_in_place,
    "weights": lambda model: setattr(model, "coef_", model.coef_.astype("f4") / 3),
    "intercept": lambda model: setattr(model, "intercept_", 2.0),
    "read-only": make_coef_read_only,
    "rate": lambda model: model.set_params(eta0=model.eta0 / 2),
    "averaging": lambda model: model.set_params(average=not model.average),
    "class weights": lambda model: model.set_params(class_weight={0: model.t_}),
    "sparsify": Perceptron.sparsify,
    "training a copy": lambda m: copy.copy(m).partial_fit(m.coef_[:1], [0]),
}


@pytest.mark.parametrize("edit", EDITS)
@pytest.mark.parametrize("shape", [(40, 5, 2), (40, 5, 3), (40, 30, 4)])
def test_single_row_stream_is_independent_of_container(backend, shape, edit):
    X, y = make_binary_data(*shape)
    histories = []
    for container in np.asarray, np.ndarray.tolist, sparse.csr_array:
        model, history = Perceptron(eta0=0.1, intercept_rate=1.0), []
        for i in range(len(X)):
            row = container(X[i : i + 1])
            model.partial_fit(row, y[i : i + 1], range(shape[2]))
            history += [model.t_, model.mistakes_, model.converged_, *model.intercept_]
            if i % 7 == 3:
                EDITS[edit](model)
            history.append(model.predict(row))
        histories.append(
            [np.ravel(value).tolist() for value in [*history, model.coef_]]
        )
    assert histories[0] == histories[1] == histories[2]


def test_invalid_row_leaves_estimator_unchanged(backend):
    model, expected = (Perceptron(eta0=1e10) for _ in "ab")
    for estimator in model, expected:
        estimator.partial_fit([[1, 2]], ["a"], ["a", "b"]).partial_fit([[2, 1]], ["b"])
    for row, label, message in [
        ([1, np.nan], "a", "row 0 must not contain NaN"),
        ([1e300, 0], "a", "Floating-point overflow"),
        ([1, 2], "c", "'c', which is not among"),
        ([1, 2, 3], "a", "3 features"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.partial_fit([row], [label])
    with pytest.raises(ValueError, match="row 0 must not contain NaN"):
        model.predict([[1, np.nan]])
    assert pickle.dumps(model) == pickle.dumps(expected)
    assert_same_model(
        *(estimator.partial_fit([[5, 1]], ["a"]) for estimator in (model, expected))
    )


def test_concurrent_partial_fit_does_not_crash(compiled_backend):
    X, y = make_binary_data(300, 30, 3)
    model = Perceptron().partial_fit(X[:1], y[:1], range(3))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(model.partial_fit, X[:, None], y[:, None]))
    assert np.isfinite(model.coef_).all()
