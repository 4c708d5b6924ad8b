"""Training is atomic under an exception at any line, and copies share no memory."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from itertools import count

import pytest
from support import (
    AND_X,
    AND_Y,
    assert_same_model,
    make_dense_data,
    make_hashed_data,
    raise_at_line,
    train_expected_model,
)

import perceptron
from perceptron._utils import parallel
from perceptron.sklearn import Perceptron

OPTIONS = [
    {},
    {"average": True},
    {"penalty": "elasticnet", "alpha": 0.01, "average": True},
]
DATASETS = {"dense": make_dense_data(12, 5, 3), "wide": make_hashed_data(12, 2**14, 3)}


def record_state_and_continuation(model, X, y):
    """Return the observable state of `model`, before and after one more epoch."""
    observations = [
        model.t_,
        model.mistakes_,
        model.intercept_.tolist(),
        model.decision_function(X).tolist(),
    ]
    return [*observations, model.partial_fit(X, y[::-1]).decision_function(X).tolist()]


def assert_call_is_atomic(initial_model, method, X, y):
    """Raise at each line of the call. It must take effect fully or not at all."""
    expected_after_fault = record_state_and_continuation(copy.copy(initial_model), X, y)
    expected_after_success = record_state_and_continuation(
        getattr(copy.copy(initial_model), method)(X, y), X, y
    )
    for step in count():
        model = copy.copy(initial_model)
        if not raise_at_line(step, getattr(model, method), X, y):
            break
        assert record_state_and_continuation(model, X, y) in (
            expected_after_fault,
            expected_after_success,
        )
    assert step > 100


@pytest.fixture(params=[1, 2], ids=["1 thread", "2 threads"])
def n_jobs(request, monkeypatch):
    monkeypatch.setattr(parallel, "MIN_THREAD_WORK", 1)
    monkeypatch.setattr("perceptron._linear.params.MIN_THREAD_WORK", 1)
    return request.param


@pytest.mark.parametrize(
    "reads_coef", [False, True], ids=["coef_ unread", "coef_ read"]
)
@pytest.mark.parametrize("options", OPTIONS, ids=str)
@pytest.mark.parametrize("data", DATASETS)
def test_partial_fit_is_atomic(data, options, reads_coef, n_jobs):
    X, y = DATASETS[data]
    initial_model = Perceptron(n_jobs=n_jobs, **options).partial_fit(
        X[:5], y[:5], range(3)
    )
    assert not reads_coef or initial_model.coef_.any()
    assert_call_is_atomic(initial_model, "partial_fit", X, y)


@pytest.mark.parametrize("options", OPTIONS, ids=str)
@pytest.mark.parametrize("data", DATASETS)
def test_fit_is_atomic(data, options, n_jobs):
    X, y = DATASETS[data]
    options = options | {
        "n_jobs": n_jobs,
        "tol": None,
        "margin": 99,
        "warm_start": True,
    }
    initial_model = Perceptron(max_iter=2, **options).partial_fit(
        X[:5], y[:5], range(3)
    )
    assert_call_is_atomic(initial_model, "fit", X, y)


class WorkerError(Exception):
    pass


def inject_worker_fault(monkeypatch, task_index, step):
    """Make thread pool task `task_index` raise at its `step`th line in the package."""
    submit, task_indices = ThreadPoolExecutor.submit, count()

    def run_with_fault(task, *arguments):
        results = []
        if raise_at_line(step, lambda: results.append(task(*arguments))):
            raise WorkerError
        return results[0]

    def submit_with_fault(pool, *call):
        if next(task_indices) == task_index:
            return submit(pool, run_with_fault, *call)
        return submit(pool, *call)

    monkeypatch.setattr(ThreadPoolExecutor, "submit", submit_with_fault)
    # Unlike a real fault, a trace function can raise between a `with` block and its
    # `__exit__` call. The lock would stay acquired, and block the other worker.
    monkeypatch.setattr("perceptron._utils.progress.Lock", nullcontext)


@pytest.mark.parametrize("n_jobs", [2], indirect=True)
@pytest.mark.parametrize("task_index", [0, 1])
@pytest.mark.parametrize("method", ["fit", "partial_fit"])
@pytest.mark.parametrize("options", OPTIONS, ids=str)
@pytest.mark.parametrize("data", DATASETS)
def test_worker_thread_fault_leaves_estimator_unchanged(
    data, options, method, task_index, n_jobs
):
    X, y = DATASETS[data]
    options = options | {
        "n_jobs": n_jobs,
        "tol": None,
        "margin": 99,
        "warm_start": True,
    }
    initial_model = Perceptron(max_iter=2, **options).partial_fit(
        X[:5], y[:5], range(3)
    )
    expected_after_fault = record_state_and_continuation(copy.copy(initial_model), X, y)
    expected_after_success = record_state_and_continuation(
        getattr(copy.copy(initial_model), method)(X, y), X, y
    )
    for step in count():
        model = copy.copy(initial_model)
        with pytest.MonkeyPatch.context() as monkeypatch, suppress(WorkerError):
            inject_worker_fault(monkeypatch, task_index, step)
            getattr(model, method)(X, y)
            break
        assert record_state_and_continuation(model, X, y) == expected_after_fault
    assert record_state_and_continuation(model, X, y) == expected_after_success
    assert step > 20


def test_train_keeps_last_completed_epoch(compiled_backend):
    for step in count():
        model = perceptron.Perceptron(2)
        if not raise_at_line(step, model.train, AND_X, AND_Y, 3, 0.1):
            break
        expected = train_expected_model(
            AND_X, AND_Y, perceptron.step, len(model.mistakes), 0.1
        )
        assert (model.weights, model.bias) == expected
    assert step > 10


@pytest.mark.parametrize(
    "clone", [copy.copy, copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))]
)
@pytest.mark.parametrize("options", [*OPTIONS, {"penalty": "l1"}], ids=str)
@pytest.mark.parametrize("data", DATASETS)
def test_copy_shares_no_memory(backend, data, options, clone):
    X, y = DATASETS[data]
    model, unmodified, expected = (
        Perceptron(**options).partial_fit(X, y, range(3)) for _ in "abc"
    )
    assert_same_model(
        clone(model).partial_fit(X, y[::-1]), expected.partial_fit(X, y[::-1])
    )
    edited = clone(model)
    edited.coef_[:], edited.intercept_[:] = 7, 7
    assert record_state_and_continuation(model, X, y) == record_state_and_continuation(
        unmodified, X, y
    )
