"""Training on Dask arrays."""

import os
from itertools import count
from unittest.mock import Mock

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from distributed.comm import CommClosedError
from scipy import sparse
from support import assert_same_model, make_dense_data, make_hashed_data

import perceptron.dask
from perceptron.dask import fit
from perceptron.sklearn import Perceptron

FIXED_EPOCH_PARAMS = {"max_iter": 4, "tol": None}
FIXED_RATE_PARAMS = FIXED_EPOCH_PARAMS | {
    "intercept_rate": 1.0
}  # for dense and sparse blocks alike
X, y = make_dense_data(300, 30, 4)


@pytest.mark.parametrize(
    "options",
    [
        {"tol": 0.05, "class_weight": "balanced"},
        FIXED_EPOCH_PARAMS | {"average": True},
        FIXED_EPOCH_PARAMS | {"average": True, "penalty": "l2", "multi_class": "joint"},
    ],
    ids=str,
)
def test_one_block_gives_the_local_model(backend, options):
    model = fit(Perceptron(**options), da.from_array(X, chunks=-1), y)
    local = Perceptron(**options).fit(X, y)
    assert_same_model(model, local)
    assert vars(model).keys() == vars(local).keys()
    assert (model.mistakes_, model.t_) == (local.mistakes_, local.t_)
    for estimator in model, local:
        estimator.set_params(class_weight=None).partial_fit(X, y)
    assert_same_model(model, local)


@pytest.mark.parametrize("penalty", [None, "l2"])
def test_blocks_are_mixed_after_each_epoch(penalty):
    options = {"shuffle": False, "penalty": penalty, "alpha": 0.01}
    coef, intercept, weight_history = np.zeros((4, 30)), np.zeros(4), []
    for _ in range(2):
        block_weights = []
        for block in np.split(np.arange(300), [100, 250]):
            block_model = Perceptron(**options).partial_fit(X[:1], y[:1], range(4))
            block_model.coef_, block_model.intercept_ = coef.copy(), intercept.copy()
            for i in block:
                block_model.partial_fit(X[[i]], y[[i]])
                weight_history.append(
                    np.column_stack([block_model.coef_, block_model.intercept_])
                )
            block_weights.append(weight_history[-1])
        coef, intercept = (
            np.mean(block_weights, axis=0)[:, :-1],
            np.mean(block_weights, axis=0)[:, -1],
        )
    blocks = da.from_array(X, chunks=((100, 150, 50), -1))
    for average, expected in (False, block_weights), (True, weight_history):
        model = fit(
            Perceptron(max_iter=2, tol=None, average=average, **options), blocks, y
        )
        actual = np.column_stack([model.coef_, model.intercept_])
        np.testing.assert_allclose(actual, np.mean(expected, axis=0), atol=1e-9)


def test_equivalent_block_containers():
    order = np.argsort(y)  # so that blocks lack classes
    rows, names = X[order], np.array(list("abcd"))[y[order]]
    dense_blocks = da.from_array(rows, chunks=(100, -1))
    expected = fit(Perceptron(**FIXED_RATE_PARAMS), dense_blocks, names)
    row_mask = da.ones(300, chunks=100, dtype=bool)
    for blocks, labels in [
        (da.from_array(rows, chunks=((0, 100, 100, 0, 100), 7)), names.tolist()),
        (dense_blocks.map_blocks(sparse.csr_matrix), da.from_array(names, chunks=70)),
        (dense_blocks[row_mask], da.from_array(names, chunks=100)[row_mask]),
    ]:
        model = fit(Perceptron(**FIXED_RATE_PARAMS), blocks, labels)
        assert_same_model(model, expected)
        assert model.classes_.tolist() == list("abcd")


@pytest.mark.parametrize(
    "options", [{"early_stopping": True}, {"penalty": "l1"}, {"penalty": "elasticnet"}]
)
def test_unsupported_parameters_are_named(options):
    with pytest.raises(ValueError, match=f"does not support {next(iter(options))}"):
        fit(Perceptron(**options), da.from_array(X), y)


def test_a_dask_series_as_labels():
    blocks, series = da.from_array(X, (100, -1)), dd.from_pandas(pd.Series(y), 4)
    assert_same_model(
        *(
            fit(Perceptron(**FIXED_EPOCH_PARAMS), blocks, labels)
            for labels in (series, y)
        )
    )
    assert_same_model(
        *(Perceptron(**FIXED_EPOCH_PARAMS).fit(X, labels) for labels in (series, y))
    )


def test_the_values_of_a_dask_frame():
    frame = dd.from_pandas(pd.DataFrame(X).add_prefix("x").assign(y=y), 3)
    rows = frame.drop(columns="y").values
    expected = fit(Perceptron(**FIXED_EPOCH_PARAMS), da.from_array(X, (100, -1)), y)
    for labels in frame.y, frame.y.values, y:
        assert_same_model(fit(Perceptron(**FIXED_EPOCH_PARAMS), rows, labels), expected)


def test_each_class_stops_on_its_own():
    blocks = da.from_array(X, (100, -1))
    model = fit(Perceptron(shuffle=False), blocks, y)
    binary_models = [fit(Perceptron(shuffle=False), blocks, y == c) for c in range(4)]
    assert (
        model.coef_ == np.concatenate([estimator.coef_ for estimator in binary_models])
    ).all()
    assert min(estimator.n_iter_ for estimator in binary_models) < model.n_iter_


def test_blocks_from_the_package_sparse():
    pydata = pytest.importorskip("sparse")
    blocks = da.from_array(X, (100, -1))
    expected = fit(Perceptron(**FIXED_EPOCH_PARAMS), blocks, y)
    for container in pydata.COO, pydata.GCXS:
        assert_same_model(
            fit(Perceptron(**FIXED_RATE_PARAMS), blocks.map_blocks(container), y),
            expected,
        )


@pytest.mark.parametrize("average", [False, True])
def test_wide_sparse_blocks_use_the_sparse_intercept_rate(average):
    rows, labels = make_hashed_data(90, 2**15, 3)
    model = fit(
        Perceptron(average=average), da.from_array(rows, -1, asarray=False), labels
    )
    assert_same_model(model, Perceptron(average=average).fit(rows, labels))
    assert (model.intercept_rate_, model.converged_) == (0.01, True)


def test_converged_average_is_correct_on_every_block():
    rows, labels = np.array([[3.0], [4.0]] * 2), [0, 1] * 2
    model = fit(Perceptron(average=True), da.from_array(rows, (2, 1)), labels)
    assert (model.converged_, model.score(rows, labels)) == (True, 1.0)


def test_invalid_input():
    with pytest.raises(ValueError, match="y is None"):
        fit(Perceptron(), da.from_array(X), None)
    for container in np.asarray, da.from_array:
        with pytest.raises(ValueError, match=r"y .*shape \(300, 2\)"):
            fit(Perceptron(), da.from_array(X), container(np.column_stack([y, y])))
    X_invalid = X.copy()
    X_invalid[205, 0] = np.nan
    with pytest.raises(ValueError, match="block 2: X row 5 must not contain NaN"):
        fit(Perceptron(), da.from_array(X_invalid, chunks=(100, -1)), y)
    with pytest.raises(ValueError, match="X has 300 samples, but y has 299"):
        fit(Perceptron(), da.from_array(X), y[1:])
    with pytest.raises(TypeError, match="Dask array"):
        fit(Perceptron(), X, y)


LOCAL_CLUSTER_OPTIONS = {
    "host": "127.0.0.1",
    "dashboard_address": "127.0.0.1:0",
    "threads_per_worker": 1,
}


forbids_large_graphs = pytest.mark.filterwarnings("ignore", "error:Sending large graph")


def fit_wide_model():
    """Fit 16 MiB of weights, which exceeds Dask's threshold for a large graph."""
    X, y = make_hashed_data(60, 2**21, 2)
    blocks = da.from_array(X, (30, -1), asarray=False)
    return fit(Perceptron(max_iter=3, tol=None, margin=1.0), blocks, y)


@pytest.fixture(scope="module")
def expected_wide_model():
    with dask.config.set(scheduler="synchronous"):
        return fit_wide_model()


@pytest.fixture
def single_worker_client():
    with (
        LocalCluster(n_workers=1, **LOCAL_CLUSTER_OPTIONS) as cluster,
        Client(cluster) as client,
    ):
        yield client


@forbids_large_graphs
def test_large_weights_stay_out_of_the_graph(
    expected_wide_model, single_worker_client, monkeypatch
):
    graph_node_spy = Mock(wraps=perceptron.dask._make_graph_node)
    monkeypatch.setattr(perceptron.dask, "_make_graph_node", graph_node_spy)
    assert_same_model(fit_wide_model(), expected_wide_model)
    node_types = {type(call.args[0]) for call in graph_node_spy.call_args_list}
    assert node_types
    assert perceptron.dask.Model not in node_types


@forbids_large_graphs
def test_losing_scattered_weights_mid_epoch(
    expected_wide_model, single_worker_client, monkeypatch, tmp_path
):
    """The only worker exits in the second epoch, and again in that epoch's retry."""

    def train_block_or_exit(context, initial_model, X, y, block_index, *arguments):
        exit_count = len(list(tmp_path.iterdir()))
        if block_index == 1 and initial_model.weights.any() and exit_count < 2:
            (tmp_path / f"exit-{exit_count}").touch()
            os._exit(1)
        # The worker's process imports the module without the monkeypatch.
        return perceptron.dask._train_block(
            context, initial_model, X, y, block_index, *arguments
        )

    monkeypatch.setattr(perceptron.dask, "_train_block", train_block_or_exit)
    assert_same_model(fit_wide_model(), expected_wide_model)
    assert len(list(tmp_path.iterdir())) == 2


@forbids_large_graphs
def test_losing_a_worker_during_scatter(
    expected_wide_model, single_worker_client, monkeypatch
):
    scatter = Mock(side_effect=[CommClosedError(), TimeoutError(), KeyError()])
    monkeypatch.setattr(single_worker_client, "scatter", scatter)
    assert_same_model(fit_wide_model(), expected_wide_model)
    assert scatter.call_count == 3


@pytest.mark.filterwarnings("ignore")
def test_losing_a_worker_does_not_change_the_model(monkeypatch):
    def fit_model():
        blocks = da.from_array(X, chunks=(50, -1))
        return fit(Perceptron(average=True, **FIXED_EPOCH_PARAMS), blocks, y)

    with dask.config.set(scheduler="synchronous"):
        expected = fit_model()
    with (
        LocalCluster(n_workers=2, **LOCAL_CLUSTER_OPTIONS) as cluster,
        Client(cluster) as client,
    ):
        assert_same_model(fit_model(), expected)
        run_epochs, epoch_indices, killed_pids = (
            perceptron.dask._MixingTrainer.run_epochs,
            count(),
            [],
        )

        def kill_worker_and_run_epochs(trainer, *arguments):
            if next(epoch_indices) == 2:
                keys_by_worker = client.has_what()
                target_worker = max(
                    keys_by_worker, key=lambda worker: len(keys_by_worker[worker])
                )
                assert keys_by_worker[target_worker]
                killed_pids.append(client.run(os.getpid)[target_worker])
                os.kill(killed_pids[0], 9)
            return run_epochs(trainer, *arguments)

        monkeypatch.setattr(
            perceptron.dask._MixingTrainer, "run_epochs", kill_worker_and_run_epochs
        )
        assert_same_model(fit_model(), expected)
        assert len(killed_pids) == 1
