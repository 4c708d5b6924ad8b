"""The averaged classifier after training: probabilities, streams and export."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import softmax
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.multiclass import OneVsRestClassifier
from support import DATA, assert_same_model, make_dense_data, make_hashed_data

from perceptron._linear import model as model_module
from perceptron.sklearn import AveragedPerceptronClassifier as Classifier

CLASS_COUNTS = pytest.mark.parametrize("n_classes", [2, 5])


def make_logistic_data(n_samples, n_classes, logit_scale=1.0):
    """Return X, and labels that are drawn from the returned probabilities."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_samples, 8))
    probabilities = softmax(logit_scale * X @ rng.normal(size=(8, n_classes)), axis=1)
    y = (rng.random((n_samples, 1)) > probabilities.cumsum(axis=1)).sum(axis=1)
    return 100 + X * np.geomspace(0.01, 100, 8), y, probabilities


def train_on_batches(model, X, y, batch_size):
    for start in range(0, len(y), batch_size):
        batch = slice(start, start + batch_size)
        model.partial_fit(X[batch], y[batch], np.unique(y))
    return model


@CLASS_COUNTS
@pytest.mark.parametrize("logit_scale", [0.2, 1, 3])
@pytest.mark.parametrize("batch_size", [None, 500, 6000])
def test_probabilities_are_calibrated(n_classes, logit_scale, batch_size):
    X, y, probabilities = make_logistic_data(12_000, n_classes, logit_scale)
    if batch_size:
        model = train_on_batches(Classifier(), X[:6000], y[:6000], batch_size)
    else:
        model = Classifier().fit(X[:6000], y[:6000])
    actual = log_loss(y[6000:], model.predict_proba(X[6000:]))
    assert actual < log_loss(y[6000:], probabilities[6000:]) + 0.03


@CLASS_COUNTS
def test_probabilities_are_the_softmax_of_the_scores(backend, n_classes):
    X, y = make_dense_data(60, 4, n_classes)
    model = Classifier().fit(X, y)
    scores, probabilities = model.decision_function(X), model.predict_proba(X)
    scores = np.column_stack([0 * scores, scores]) if n_classes == 2 else scores
    np.testing.assert_allclose(probabilities, softmax(scores / model.temperature_, 1))
    np.testing.assert_allclose(np.exp(model.predict_log_proba(X)), probabilities)
    for row in X[:1], X[:1].tolist(), sparse.csr_array(X[:1]):
        assert (model.predict_proba(row) == probabilities[:1]).all()
    assert np.isfinite(model.predict_log_proba(1e9 * X)).all()
    with pytest.raises(ValueError, match="row 0"):
        model.predict_proba([[np.nan] * 4])


@pytest.mark.parametrize("score", [1e-300, -1e-300, 0.0, 1e308])
def test_the_argmax_is_the_prediction(backend, score):
    model = Classifier().fit([[0], [1]], [0, 1])
    model.coef_, model.intercept_ = np.array([[score]]), np.zeros(1)
    for method in model.predict_proba, model.predict_log_proba:
        assert method([[10]]).argmax() == model.predict([[10]])[0] == (score > 0)


def test_probabilities_use_an_overridden_decision_function():
    class Inverted(Classifier):
        def decision_function(self, X):
            return -super().decision_function(X)

    model = Inverted().fit([[0], [1]], [0, 1])
    assert model.predict_proba([[1]]).argmax() == model.predict([[1]])[0] == 0


@pytest.mark.parametrize("batch_size", [1, 3, 200])
def test_a_dense_stream_of_any_batch_size(batch_size):
    X, y = make_dense_data(5000, 10, 3, noise=0.05)
    model = train_on_batches(Classifier(), X[:2000], y[:2000], batch_size)
    expected = Classifier().fit(X[:2000], y[:2000]).score(X[2000:], y[2000:])
    assert model.score(X[2000:], y[2000:]) > expected - 0.04
    assert model.n_samples_seen_ == 2000


def test_selecting_the_active_columns_changes_no_result(monkeypatch):
    X, y = make_hashed_data(900, 2**16, 3)
    X = sparse.hstack([X, np.full((900, 1), 50)], "csr")  # This column is scaled.
    actual = train_on_batches(Classifier(), X, y, 100)
    monkeypatch.setattr(model_module, "MIN_WEIGHTS_FOR_SELECTION", 2**62)
    expected = train_on_batches(Classifier(), X, y, 100)
    assert_same_model(actual, expected)
    assert actual.score(X, y) > 0.8


@pytest.mark.parametrize(
    "containers", [(np.asarray, sparse.csr_array), (sparse.csr_array, np.asarray)]
)
def test_later_batches_may_have_another_format(containers):
    X, y = make_dense_data(600, 10, 3)
    X *= np.geomspace(1, 100, 10)
    first, other = containers
    actual, expected = (
        Classifier()
        .partial_fit(first(X[:300]), y[:300], range(3))
        .partial_fit(container(X[300:]), y[300:])
        for container in (other, first)
    )
    np.testing.assert_allclose(actual.coef_, expected.coef_)


@pytest.mark.parametrize("batch_size", [1, 300])
def test_partial_fit_continues_a_fit(batch_size):
    X, y, _ = make_logistic_data(6300, 5)
    model = pickle.loads(pickle.dumps(Classifier().fit(X[:3000], y[:3000])))
    coef, expected = model.coef_.copy(), model.score(X[3300:], y[3300:])
    train_on_batches(model, X[3000:3300], y[3000:3300], batch_size)
    assert (model.coef_ != coef).any()
    assert model.score(X[3300:], y[3300:]) > expected - 0.015
    assert_same_model(model.fit(X, y), Classifier().fit(X, y))
    assert vars(model).keys() == vars(Classifier().fit(X, y)).keys()


def test_a_class_may_join_a_stream():
    X, y = make_dense_data(3000, 6, 3, noise=0)
    model = Classifier().partial_fit(X[y < 2][:200], y[y < 2][:200], [0, 1])
    assert train_on_batches(model, X, y, 500).score(X, y) > 0.9


def test_partial_fit_rejects_balanced_class_weights():
    with pytest.raises(ValueError, match="'balanced' is not supported"):
        Classifier(class_weight="balanced").partial_fit([[0], [1]], [0, 1], [0, 1])


@CLASS_COUNTS
def test_the_pickle_is_as_small_as_the_model(n_classes):
    for X, y in (
        make_dense_data(50, 1000, n_classes),
        make_hashed_data(90, 2**16, n_classes),
    ):
        model = Classifier().fit(X, y)
        assert len(pickle.dumps(model)) < 1.2 * model.coef_.nbytes
    nnz = np.count_nonzero(model.coef_)
    assert len(pickle.dumps(model.sparsify())) < 12 * nnz + 2000


def test_a_sparsified_stream_is_small_and_continues():
    X, y = make_hashed_data(200, 2**16, 3)
    actual, expected = (Classifier().partial_fit(X, y, range(3)) for _ in "ab")
    stored = pickle.dumps(actual.sparsify())
    assert len(stored) < 50 * actual.coef_.nnz + 3000
    actual = pickle.loads(stored)
    assert_same_model(actual.partial_fit(X, y[::-1]), expected.partial_fit(X, y[::-1]))


@pytest.mark.parametrize("name", ["classifier", "classifier-stream"])
def test_stored_models_predict_and_continue(backend, name):
    model, X, y, expected, expected_later = pickle.loads(
        (DATA / f"format-4-{name}.pickle").read_bytes()
    )
    np.testing.assert_allclose(model.predict_proba(X), expected)
    np.testing.assert_allclose(model.partial_fit(X, y).predict_proba(X), expected_later)


@CLASS_COUNTS
@pytest.mark.parametrize("sparsify", [False, True])
def test_to_sklearn(n_classes, sparsify):
    X, y = make_dense_data(200, 4, n_classes)
    X, y = pd.DataFrame(X, columns=list("abcd")), np.array(list("vwxyz"))[y]
    model = Classifier().fit(X, y)
    expected = model.predict_proba(X)
    stored = pickle.dumps((model.sparsify() if sparsify else model).to_sklearn())
    assert b"perceptron" not in stored
    exported = pickle.loads(stored)
    assert type(exported) is LogisticRegression
    assert (exported.predict(X) == model.predict(X)).all()
    np.testing.assert_allclose(exported.predict_proba(X), expected)
    assert (model.predict_proba(X) == expected).all()
    with pytest.raises(NotFittedError):
        Classifier().to_sklearn()


@CLASS_COUNTS
def test_onnx(n_classes):
    convert, runtime = map(pytest.importorskip, ["skl2onnx", "onnxruntime"])
    X, y = make_dense_data(90, 4, n_classes)
    X = X.astype(np.float32)
    model = Classifier().fit(X, y)
    graph = convert.to_onnx(model.to_sklearn(), X, options={"zipmap": False})
    session = runtime.InferenceSession(
        graph.SerializeToString(), providers=["CPUExecutionProvider"]
    )
    predictions, probabilities = session.run(None, {"X": X})
    assert (predictions == model.predict(X)).all()
    np.testing.assert_allclose(probabilities, model.predict_proba(X), atol=1e-5)


def test_multilabel_targets():
    X, _ = make_dense_data(500, 3)
    model = OneVsRestClassifier(Classifier()).fit(X, X > 0.5)
    assert (model.predict(X) == (X > 0.5)).mean() > 0.97
    assert (model.predict(X) == (model.predict_proba(X) > 0.5)).all()


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_a_later_batch_of_weight_zero_changes_nothing(container):
    X, y = make_dense_data(100, 4, 3)
    model = Classifier().partial_fit(container(X), y, range(3))
    expected = model.predict_proba(X)
    model.partial_fit(container(X), y[::-1], sample_weight=np.zeros(100))
    np.testing.assert_allclose(model.predict_proba(X), expected)
