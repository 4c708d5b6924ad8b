"""Interrupts, threads, forks and limits."""

import gc
import os
import pickle
import shutil
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pytest
from scipy import sparse
from support import (
    AND_X,
    AND_Y,
    assert_same_model,
    interrupt_after,
    make_dense_data,
    requires_posix,
    run_python,
    train_expected_model,
)

from perceptron import Perceptron, identity, sklearn, step
from perceptron._backend.dispatch import AVAILABLE_TARGETS

requires_linux_without_sanitizer = pytest.mark.skipif(
    "ASAN_OPTIONS" in os.environ or sys.platform != "linux",
    reason="requires Linux's RLIMIT_AS, and no sanitizer",
)


def make_huge_data(n_classes):
    """Return broadcast rows, which use no memory but take minutes per epoch."""
    rows = np.broadcast_to(np.linspace(-1, 1, 200_000), (2_000_000, 200_000))
    return rows, np.arange(len(rows)) % n_classes


@requires_posix
@pytest.mark.parametrize("activator", [step, identity, np.sign])
def test_interrupt_during_epoch(backend, activator):
    model = Perceptron(200_000, activator)
    with interrupt_after(0.3):
        model.train(*make_huge_data(2), 1, 1e-9)
    assert (set(model.weights), model.bias, model.mistakes) == ({0.0}, 0.0, [])


@requires_posix
@pytest.mark.parametrize("n_jobs", [1, 2])
def test_interrupt_during_estimator_epoch(compiled_backend, n_jobs):
    X, y = make_huge_data(4)
    model = sklearn.Perceptron(n_jobs=n_jobs).partial_fit(X[:4], y[:4], range(4))
    before = sklearn.Perceptron().partial_fit(X[:4], y[:4], range(4))
    for call in model.fit, model.partial_fit, lambda X, _: model.predict(X):
        with interrupt_after(0.3):
            call(X, y)
        assert_same_model(model, before)


@requires_posix
def test_interrupt_keeps_last_finished_epoch(backend):
    X, y = make_dense_data(200, 30)
    model, expected = Perceptron(30), Perceptron(30)
    with interrupt_after(0.2):
        model.train(X, y, 10**9, 0.1)
    expected.train(X, y, len(model.mistakes), 0.1)
    assert vars(model) == vars(expected)


@requires_posix
@pytest.mark.parametrize("n_jobs", [1, 2])
def test_interrupt_after_many_epochs_leaves_estimator_unchanged(
    compiled_backend, n_jobs
):
    X, y = make_dense_data(5000, 100, 6)
    model = sklearn.Perceptron(max_iter=2, tol=None, average=True, n_jobs=n_jobs).fit(
        X, y
    )
    before = pickle.dumps(model.set_params(max_iter=10**9, warm_start=True))
    with interrupt_after(0.5):
        model.fit(X, y)
    assert pickle.dumps(model) == before


def test_activator_exception_keeps_last_finished_epoch(backend):
    allowed_calls = iter(range(10))
    model = Perceptron(2, lambda x: step(x) + 0 * next(allowed_calls))
    with pytest.raises(StopIteration):
        model.train(AND_X, AND_Y, 5, 0.1)
    assert (model.weights, model.bias) == train_expected_model(
        AND_X, AND_Y, step, 2, 0.1
    )


def test_concurrent_training_and_shared_prediction(compiled_backend):
    X, y = make_dense_data(20_000, 40, 3)

    def run_worker(model):
        tutorial = Perceptron(40)
        tutorial.train(X, y % 2, 5, 0.1)
        estimator = sklearn.Perceptron(max_iter=5, tol=None).fit(X, y)
        return tutorial.weights, estimator.coef_.tolist(), model.predict(X).tolist()

    shared = sklearn.Perceptron(max_iter=2, tol=None).fit(X, y)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(run_worker, [shared] * 8)) == [run_worker(shared)] * 8


@requires_posix
def test_concurrent_first_uses_of_a_dtype_share_its_lookup_table():
    """One thread still builds the table of float16 when another has read from it."""
    code = """
import threading, numpy as np, perceptron
X = np.random.default_rng(0).normal(size=(5000, 4)).astype(np.float16)
has_started, may_continue = threading.Event(), threading.Event()

def activate(score):
    has_started.set()
    may_continue.wait()
    return int(score > 0)

def start_training_then_arange(*arguments, **keywords):
    np.arange = arange
    thread.start()
    has_started.wait()
    return arange(*arguments, **keywords)

y, actual, expected = X[:, 0] > 0, *(perceptron.Perceptron(4, activate) for _ in "ab")
thread = threading.Thread(target=actual.train, args=(X, y, 1, 0.1))
arange, np.arange = np.arange, start_training_then_arange
expected.predict_many(X[:0])
may_continue.set()
thread.join()
expected.train(X.astype(float), y, 1, 0.1)
print(actual.weights == expected.weights)
"""
    result = run_python(code, env=os.environ | {"MALLOC_PERTURB_": "77"})
    assert result.stdout == "True\n", result.stderr


def test_one_model_trained_from_two_threads(compiled_backend):
    X, y = make_dense_data(3000, 40, 3)
    tutorial = Perceptron(40)
    estimator = sklearn.Perceptron(
        max_iter=3, tol=None, penalty="elasticnet", average=True
    )

    def run_worker(call_index):
        tutorial.train(X, y % 2, 3, 0.1)
        estimator.partial_fit(X if call_index % 2 else sparse.csr_array(X), y, range(3))
        estimator.fit(X, y)

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(run_worker, range(30)))
    assert np.isfinite([*tutorial.weights, *estimator.coef_.ravel()]).all()


@requires_linux_without_sanitizer
@pytest.mark.skipif(not shutil.which("gcc"), reason="needs GCC")
def test_flush_to_zero_mode_changes_no_result(tmp_path):
    """Loading a library built with -ffast-math enables flush-to-zero."""
    startup_object = subprocess.check_output(
        ["gcc", "-print-file-name=crtfastmath.o"], text=True
    )
    subprocess.run(
        ["gcc", "-shared", startup_object.strip(), "-o", tmp_path / "fast.so"],
        check=True,
    )
    code = """
import ctypes, sys, numpy as np, perceptron
from perceptron import pure, sklearn
rng = np.random.default_rng(0)
datasets = [(rng.integers(2, size=(n, d)), rng.integers(3, size=n))
            for n, d in [(4, 2), (50, 3), (50, 40), (20_000, 40)]]
activators = [perceptron.step, lambda x: 1 if x >= 0 else 0,
              lambda x: 0 if x < 0 else 1, lambda x: 1 if x <= 0 else 0,
              lambda x: 1 if x >= 1 else 0]
def iter_results():
    for X, y in datasets:
        for dtype in np.float64, np.float32:
            for activator in activators:
                for module in [perceptron, pure][: 1 + (len(X) < 99)]:
                    model = module.Perceptron(X.shape[1], activator)
                    yield model.predict_many(dtype(X)).tolist()
                    model.train(dtype(X), y % 2, 4, 1.0)
                    yield model.weights, model.predict_many(dtype(X)).tolist()
            model = sklearn.Perceptron(max_iter=4, tol=None).fit(dtype(X), y)
            yield model.coef_.tolist(), model.predict(dtype(X)).tolist()
before = list(iter_results())
ctypes.CDLL("./fast.so")
print(sys.float_info.min / 2 > 0, before == list(iter_results()))
"""
    for isa in AVAILABLE_TARGETS:
        result = run_python(
            code, cwd=tmp_path, env=os.environ | {"PERCEPTRON_ISA": isa}
        )
        assert result.stdout == "False True\n", result.stderr


@requires_posix
def test_fork_after_threaded_fit():
    code = """
import os, numpy as np
from perceptron.sklearn import Perceptron
X, y = np.random.default_rng(0).normal(size=(9000, 99)), np.arange(9000) % 6
def fit_coef():
    return Perceptron(n_jobs=2, max_iter=4, tol=None).fit(X, y).coef_
before = fit_coef()
if os.fork() == 0:
    os._exit(7 if (fit_coef() == before).all() else 1)
print(os.waitstatus_to_exitcode(os.wait()[1]))
"""
    assert run_python(code).stdout == "7\n"


@requires_linux_without_sanitizer
def test_size_limits_under_address_space_limit():
    code = """
import resource, numpy as np
from scipy.sparse import csr_array
from perceptron import Perceptron, sklearn
resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
def fit_and_score(n_classes, n_features):
    parts = [1.0] * n_classes, range(n_classes), range(n_classes + 1)
    X = csr_array(parts, (n_classes, n_features))
    return model.fit(X, range(n_classes)).score(X, range(n_classes))
model = sklearn.Perceptron()
for call in [
    lambda: fit_and_score(2, 2**24),
    lambda: Perceptron(10**12),
    lambda: fit_and_score(2, 10**12),
    lambda: fit_and_score(1000, 2**24),
    lambda: fit_and_score(100, 2**24),
    lambda: Perceptron(2**28),
    lambda: model.coef_.shape,
]:
    try:
        print(call())
    except ValueError as error:
        print(str(error).split(" exceeds ")[1])
    except MemoryError:
        print("no memory")
"""
    result = run_python(code, env=os.environ | {"OPENBLAS_NUM_THREADS": "1"})
    assert result.stdout.splitlines() == [
        "1.0",
        "the limit of 268,435,456.",
        "the limit of 268,435,456.",
        "the limit of 2,147,483,648 weights.",
        "no memory",
        "no memory",
        "(1, 16777216)",
    ]


def test_small_calls_do_not_leak(compiled_backend):
    """`tools/matrix.py` repeats this with a million calls."""
    X, y = make_dense_data(9, 30, 3)
    rows, csr, X_nan = X.tolist(), sparse.csr_array(X), np.full((1, 30), np.nan)
    tutorial, callback_model = Perceptron(30), Perceptron(30, np.sign)
    estimator = sklearn.Perceptron(average=True).partial_fit(X, y, range(3))

    def run_ten_calls():
        tutorial.train(rows, [0, 1, 1] * 3, 1, 0.1)
        tutorial.train(csr, y, 1, 0.1)
        callback_model.train(X, y, 1, 0.1)
        tutorial.predict(rows[0]), tutorial.predict(X[0]), tutorial.predict_many(X)
        (
            estimator.partial_fit(X[:1], y[:1]),
            estimator.predict(X),
            estimator.decision_function(X),
        )
        with suppress(ValueError):
            tutorial.train(X_nan, [1], 1, 0.1)

    def measure_memory(n_repeats):
        for _ in range(n_repeats):
            run_ten_calls()
        gc.collect()
        counts = [
            sys.getrefcount(referenced)
            for referenced in (X, y, rows, X_nan, csr.data, np.sign)
        ]
        return tracemalloc.get_traced_memory()[0], counts

    n_repeats = int(os.environ.get("LEAK_CALLS", 30_000)) // 10
    tracemalloc.start()
    try:
        before, after = measure_memory(1000), measure_memory(n_repeats)
    finally:
        tracemalloc.stop()
    # A leak of the smallest object in each repeat would exceed this limit.
    assert after[0] - before[0] < 30_000
    assert after[1] == before[1]
