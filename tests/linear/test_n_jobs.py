"""`n_jobs` resolves to the thread count that scikit-learn's perceptron uses."""

import multiprocessing
import warnings
from unittest.mock import Mock

import pytest
from distributed import Client, LocalCluster
from joblib import Parallel, delayed, parallel_config

from perceptron._linear import params as params_module
from perceptron._linear.params import resolve_thread_count
from perceptron._utils.parallel import MIN_THREAD_WORK

LARGE_WORK = 100 * MIN_THREAD_WORK
LOCAL_CLUSTER_OPTIONS = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}


def assert_thread_counts_match_sklearn():
    for n_jobs in None, 1, 2, 3, -1, -2:
        # This is the call in scikit-learn's `BaseSGDClassifier._fit_multiclass`.
        expected = Parallel(n_jobs=n_jobs, require="sharedmem")._effective_n_jobs()
        with warnings.catch_warnings(action="error"):
            actual = resolve_thread_count(n_jobs, LARGE_WORK)
        assert actual == expected, f"n_jobs={n_jobs}"


@pytest.mark.parametrize(
    "config",
    [
        {},
        {"n_jobs": 5},
        {"backend": "loky", "n_jobs": 5},
        {"backend": "threading"},
        {"backend": "threading", "n_jobs": 5},
        {"backend": "sequential"},
    ],
    ids=str,
)
def test_under_parallel_config(config):
    with parallel_config(**config):
        assert_thread_counts_match_sklearn()


def test_in_a_daemonic_process():
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert pool.apply(resolve_thread_count, (3, LARGE_WORK)) == 3
        pool.apply(assert_thread_counts_match_sklearn)


def test_in_a_joblib_thread():
    Parallel(2, "threading")([delayed(assert_thread_counts_match_sklearn)()])


@pytest.mark.filterwarnings("ignore")
def test_under_the_dask_backend():
    options = LOCAL_CLUSTER_OPTIONS | {
        "threads_per_worker": 8,
        "processes": False,
        "protocol": "tcp",
    }
    with (
        LocalCluster(n_workers=1, **options) as cluster,
        Client(cluster),
        parallel_config("dask"),
    ):
        assert resolve_thread_count(2, LARGE_WORK) == 2
        assert_thread_counts_match_sklearn()


def test_a_preference_for_processes_is_ignored():
    """scikit-learn's binary fits and its predictions accept this configuration."""
    with parallel_config(prefer="processes"):
        assert resolve_thread_count(3, LARGE_WORK) == 3


def test_small_calls_do_not_query_joblib(monkeypatch):
    monkeypatch.setattr(params_module, "get_active_backend", get_backend := Mock())
    assert resolve_thread_count(3, MIN_THREAD_WORK) == 1
    get_backend.assert_not_called()
