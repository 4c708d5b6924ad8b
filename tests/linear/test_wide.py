"""Wide models, of which a call reads and trains only the active features."""

import copy
import pickle
import tracemalloc

import joblib
import numpy as np
import pytest
from scipy import sparse
from support import assert_same_model, make_dense_data, make_hashed_data

from perceptron._linear import model as model_module
from perceptron.sklearn import Perceptron

pytestmark = pytest.mark.usefixtures("compiled_backend")
OPTIONS = [
    {},
    {"average": True},
    {"multi_class": "joint", "average": True, "n_jobs": 2},
    {"penalty": "l2"},
    # These reset `wscale` within a call.
    {"penalty": "l2", "alpha": 0.8, "average": True},
    {"penalty": "elasticnet", "alpha": 0.9},
    {"penalty": "l1", "average": True},
]


def record_stream_history(options, n_classes, n_features):
    """Yield the outputs of a model after each batch, and periodically `coef_`."""
    X, y = make_hashed_data(400, n_features, n_classes)
    model = Perceptron(max_iter=3, tol=None, warm_start=True, **options).fit(
        X[:60], y[:60]
    )
    for start in range(60, 400, 17):
        batch = slice(start, start + 17)
        yield (
            model.decision_function(X[batch]).tolist(),
            model.predict(X[[start]]).tolist(),
        )
        yield model.partial_fit(X[batch], y[batch]).converged_
        if start % 5 == 0:
            yield (model.coef_ + 0.0).tobytes()
    yield (model.fit(X[:9], y[:9]).coef_ + 0.0).tobytes()


@pytest.mark.parametrize("options", OPTIONS, ids=str)
@pytest.mark.parametrize(("n_classes", "n_features"), [(2, 2**15), (9, 4000)])
def test_feature_selection_is_bit_identical(
    compiled_backend, n_classes, n_features, options, monkeypatch
):
    feature_counts, make_trainer = set(), compiled_backend.make_estimator_trainer

    def record_feature_count(data, *arguments):
        feature_counts.add(data.X.shape[1])
        return make_trainer(data, *arguments)

    monkeypatch.setattr(
        compiled_backend, "make_estimator_trainer", record_feature_count
    )
    history_with_selection = list(record_stream_history(options, n_classes, n_features))
    assert max(feature_counts) < 200
    monkeypatch.setattr(model_module, "MIN_WEIGHTS_FOR_SELECTION", 2**62)
    assert history_with_selection == list(
        record_stream_history(options, n_classes, n_features)
    )
    assert max(feature_counts) == n_features


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_reading_coef_has_no_effect_and_editing_it_does(options):
    X, y = make_hashed_data(60, 2**15, 3)
    read, unread = (Perceptron(**options).partial_fit(X, y, range(3)) for _ in "ab")
    assert read.coef_ is read.coef_
    assert_same_model(read.partial_fit(X, y[::-1]), unread.partial_fit(X, y[::-1]))
    read.coef_[1, -1] = 1e6
    last_column_row = sparse.csr_array(([1.0], [2**15 - 1], [0, 1]), (1, 2**15))
    assert read.predict(last_column_row) == 1
    assert read.partial_fit(X[:1], y[:1]).coef_[1, -1] > 1e5


@pytest.mark.parametrize("container", [sparse.csr_matrix, sparse.csc_array])
def test_a_sparsified_model_predicts_the_same_and_stays_sparse(container):
    X, y = make_hashed_data(60, 2**15, 3)
    model = Perceptron().fit(X[:30], y[:30])
    model.coef_[1] = 0
    expected = model.decision_function(X)
    model.coef_ = container(model.sparsify().coef_)
    for rows in X, X.toarray(), X[:1].toarray():
        assert (model.decision_function(rows) == expected[: rows.shape[0]]).all()
    assert sparse.issparse(model.coef_)


def test_sparsified_model_with_many_active_columns():
    X = sparse.random(300, 2**15, 3e-4, "csr", random_state=0)
    model = Perceptron().fit(X[:200], np.arange(200) % 3)
    expected = model.decision_function(X[100:])
    assert (model.sparsify().decision_function(X[100:]) == expected).all()


def test_rows_without_entries():
    X = sparse.csr_array((4, 2**16))
    model = Perceptron(average=True, tol=None, max_iter=2).fit(X, [0, 1, 1, 1])
    assert not model.partial_fit(X, [1] * 4).coef_.any()
    assert model.predict(X).tolist() == model.sparsify().predict(X).tolist() == [1] * 4


def test_prediction_and_pickling_do_not_cache_a_wide_average():
    X, y = make_hashed_data(60, 2**19, 3)
    model = Perceptron(average=True).fit(X, y)
    tracemalloc.start()
    model.predict(X), model.predict(X[:1].toarray()), pickle.dumps(model)
    allocated_bytes = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert allocated_bytes < model.coef_.nbytes / 100


AVERAGED_OPTIONS = [options for options in OPTIONS if options.get("average")]
# `make_hashed_data` gives 3 classes 60 features, so 180 nonzero weights.
# The dense `coef_` takes 786 kB.
MAX_SPARSIFIED_BYTES = 12_000


@pytest.mark.parametrize("options", AVERAGED_OPTIONS, ids=str)
@pytest.mark.parametrize("n_classes", [2, 3])
def test_sparsified_average_is_small_in_files(tmp_path, n_classes, options):
    X, y = make_hashed_data(60, 2**15, n_classes)
    model = Perceptron(**options).partial_fit(X, y, range(n_classes))
    expected = model.decision_function(X)
    model.sparsify()
    for rows in X, X[:1], X.toarray():
        assert (model.decision_function(rows) == expected[: rows.shape[0]]).all()
    joblib.dump(model, tmp_path / "model")
    assert (tmp_path / "model").stat().st_size < MAX_SPARSIFIED_BYTES
    assert len(pickle.dumps(model)) < MAX_SPARSIFIED_BYTES


def test_sparsified_average_is_small_in_memory():
    X, y = make_hashed_data(60, 2**17, 3)
    tracemalloc.start()
    model = Perceptron(average=True).fit(X, y).sparsify()
    loaded = pickle.loads(pickle.dumps(model))
    allocated_bytes = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert allocated_bytes < loaded.densify().coef_.nbytes / 10


def test_assigned_sparse_coef_gives_a_small_pickle():
    model = Perceptron(average=True).fit(*make_hashed_data(60, 2**15, 3))
    model.coef_ = sparse.csr_array(model.coef_)
    assert len(pickle.dumps(model)) < MAX_SPARSIFIED_BYTES


def test_sparsify_drops_the_average_of_pruned_weights():
    X, y = make_dense_data(30, 2000, 3)
    actual, expected = (Perceptron(average=True).fit(X, y) for _ in range(2))
    for model in actual, expected:
        model.coef_[:, 20:] = 0
    assert len(pickle.dumps(actual.sparsify())) < MAX_SPARSIFIED_BYTES
    assert_same_model(*(m.partial_fit(X, y[::-1]) for m in (actual, expected)))


def reload_with_memory_map(model, path):
    joblib.dump(model, path)
    return joblib.load(path, mmap_mode="r")


TRANSFORMS = {
    "none": lambda model, path: model,
    "sparsify again": lambda model, path: model.sparsify(),
    "densify": lambda model, path: model.densify(),
    "copy": lambda model, path: copy.copy(model),
    "pickle": lambda model, path: pickle.loads(pickle.dumps(model)),
    "densify, pickle": lambda model, path: pickle.loads(pickle.dumps(model.densify())),
    "memory map": reload_with_memory_map,
}


@pytest.mark.parametrize("transform", TRANSFORMS)
@pytest.mark.parametrize("options", AVERAGED_OPTIONS, ids=str)
@pytest.mark.parametrize("is_dense", [False, True])
def test_average_continues_after_sparsify(tmp_path, is_dense, options, transform):
    X, y = make_hashed_data(40, 2000, 3)
    X = X.toarray() if is_dense else X  # This decides the weights' memory order.
    actual, expected = (
        Perceptron(**options).partial_fit(X[:20], y[:20], range(3)) for _ in range(2)
    )
    for batch in slice(20, 21), slice(21, 40):
        actual = TRANSFORMS[transform](actual.sparsify(), tmp_path / str(batch.start))
        for model in actual, expected:
            model.partial_fit(X[batch], y[batch])
        assert actual.coef_.tobytes() == expected.coef_.tobytes()
        assert_same_model(actual, expected)


def test_sparsify_does_not_enlarge_a_dense_average():
    model = Perceptron(average=True).fit(*make_dense_data(30, 2000, 3))
    dense_bytes = model.coef_.nbytes
    # The two arrays of the average, and a CSR `coef_` with 12 bytes for each weight.
    assert len(pickle.dumps(model.sparsify())) < 3.6 * dense_bytes
