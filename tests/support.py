"""The update rule in plain Python, and data that several test files use."""

import gc
import itertools
import json
import os
import signal
import subprocess
import sys
import threading
import warnings
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import linear_model

import perceptron

DATA = Path(__file__).parent / "data"
PACKAGE = str(Path(perceptron.__file__).parent)
GOLDEN = json.loads((DATA / "golden.json").read_text())
AND_X, AND_Y = [[1, 1], [0, 0], [1, 0], [0, 1]], [1, 0, 0, 0]
requires_posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX")


def _get_oracle_skip_reason():
    """Return why the installed scikit-learn is not the reference, if it is not."""
    # The second step's product is rounded on its own, unless it is fused with the sum.
    model = linear_model.Perceptron(shuffle=False, tol=None, max_iter=1, eta0=0.1)
    if model.fit([[3.0], [3.0]], [1, 0]).coef_.any():
        return "this scikit-learn fuses multiply-adds"
    # There is no mistake, so only the penalty can improve the objective.
    model = linear_model.Perceptron(penalty="l2", alpha=0.01, tol=1e-9, max_iter=20)
    with warnings.catch_warnings(action="ignore"):
        if model.fit([[1], [-1]], [1, 0], coef_init=[[1.0]]).n_iter_ < 20:
            return "this scikit-learn omits the penalty from its objective"
    return ""


requires_oracle = pytest.mark.skipif(
    bool(_get_oracle_skip_reason()), reason=_get_oracle_skip_reason()
)


def compute_expected_score(row, weights, bias):
    total = 0.0
    for x, w in zip(row, weights, strict=True):
        total += float(x) * w
    return total + bias


def train_expected_model(rows, labels, activator, epochs, rate, weights=None, bias=0.0):
    """The rule as the tutorials write it. It shares no code with the library."""
    weights = weights or [0.0] * len(rows[0])
    for _ in range(epochs):
        for row, label in zip(rows, labels, strict=True):
            step = rate * (
                label - activator(compute_expected_score(row, weights, bias))
            )
            weights = [w + step * x for w, x in zip(weights, row, strict=True)]
            bias += step
    return weights, bias


def make_dense_data(n_samples, n_features, classes=2, noise=0.1, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_samples, n_features))
    y = np.argmax(X @ rng.normal(size=(n_features, classes)), axis=1)
    y = np.where(
        rng.random(n_samples) < noise, rng.integers(classes, size=n_samples), y
    )
    y[:classes] = range(classes)
    return X, y


def make_binary_data(n_samples, n_features, classes=2, seed=0):
    """Features of 0 and 1, which give many exact ties."""
    X, y = make_dense_data(n_samples, n_features, classes, seed=seed)
    return (X > 0.3).astype(float), y


def make_hashed_data(n_samples, n_features, classes=2, seed=0):
    """Sparse rows of a few words each, spread over many columns as by hashing."""
    rng = np.random.default_rng(seed)
    y = np.arange(n_samples) % classes
    tokens = rng.integers(40, size=(n_samples, 6)) + 10 * y[:, None]
    coordinates = np.repeat(range(n_samples), 6), tokens.ravel() * 7919 % n_features
    X = sparse.csr_matrix(
        (rng.random(6 * n_samples), coordinates), (n_samples, n_features)
    )
    return X, y


def assert_same_model(actual, expected):
    np.testing.assert_array_equal(actual.coef_, expected.coef_, strict=True)
    np.testing.assert_array_equal(actual.intercept_, expected.intercept_, strict=True)


def run_python(code, *options, **keywords):
    return subprocess.run(
        [sys.executable, *options, "-c", code],
        capture_output=True,
        text=True,
        timeout=300,
        **keywords,
    )


@contextmanager
def interrupt_after(seconds):
    timer = threading.Timer(
        seconds, signal.pthread_kill, (threading.get_ident(), signal.SIGINT)
    )
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    # Python drops an interrupt that lands in a collector's callback, as Hypothesis has.
    gc.disable()
    try:
        with pytest.raises(KeyboardInterrupt):  # noqa: PT012
            timer.start()
            yield
    finally:
        gc.enable()
        signal.signal(signal.SIGINT, handler)


def raise_at_line(step, call, *arguments):
    """Raise at a call's `step`th line in the package. Return whether it had one."""
    steps = itertools.count()

    def trace_lines(frame, event, _):
        if not frame.f_code.co_filename.startswith(PACKAGE):
            return None
        if event == "line" and next(steps) == step:
            raise (KeyboardInterrupt, MemoryError)[step % 2]
        return trace_lines

    sys.settrace(trace_lines)
    try:
        call(*arguments)
    except (KeyboardInterrupt, MemoryError):
        return True
    finally:
        sys.settrace(None)
    return next(steps) > step


def _make_unaligned(X):
    copy = np.empty(X.nbytes + 1, np.uint8)[1:].view(X.dtype).reshape(X.shape)
    copy[...] = X
    return copy


def _make_read_only(X):
    X = X.copy()
    X.flags.writeable = False
    return X


def _make_packed_field(X):
    records = np.zeros(X.shape, [("pad", "u1"), ("value", "f4")])
    records["value"] = X
    return records["value"]


def _make_int64_csr(X):
    X = sparse.csr_array(X)
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    return X


def make_unsorted_csr(X):
    """Store each row's entries in a random order."""
    X = sparse.csr_array(X)
    rows = np.repeat(range(X.shape[0]), np.diff(X.indptr))
    order = np.lexsort((np.random.default_rng(0).random(X.nnz), rows))
    return sparse.csr_array((X.data[order], X.indices[order], X.indptr), shape=X.shape)


def make_csr_with_duplicates(X):
    """Store each value as two halves, in descending column order."""
    X = sparse.csr_array(X)
    order = np.lexsort((-X.indices, np.repeat(range(X.shape[0]), np.diff(X.indptr))))
    parts = np.repeat(X.data[order] / 2, 2), np.repeat(X.indices[order], 2)
    return sparse.csr_array((*parts, 2 * X.indptr), shape=X.shape)


# Containers for a float64 array of zeros and ones.
_DTYPES = [
    "?",
    "i1",
    "u1",
    "i2",
    "u2",
    "i4",
    "u4",
    "i8",
    "u8",
    "f2",
    "f4",
    "g",
    "O",
    ">i2",
    ">u4",
    ">i8",
    ">f2",
    ">f4",
    ">f8",
]
CONTAINERS = {
    **{dtype: lambda X, dtype=dtype: X.astype(dtype) for dtype in _DTYPES},
    "lists": lambda X: X.tolist(),
    "lists of ints": lambda X: X.astype(int).tolist(),
    "tuples": lambda X: tuple(map(tuple, X.tolist())),
    "list of arrays": lambda X: list(X.astype("f4")),
    "lists of NumPy scalars": lambda X: [list(row) for row in X.astype("i2")],
    "iterator": lambda X: iter(X.tolist()),
    "Fortran": np.asfortranarray,
    "Fortran uint8": lambda X: np.asfortranarray(X, "u1"),
    "every other column": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "every other row": lambda X: np.repeat(X, 2, axis=0)[::2],
    "rows backwards": lambda X: X[::-1].copy()[::-1],
    "all backwards": lambda X: X[::-1, ::-1].copy()[::-1, ::-1],
    "unaligned": _make_unaligned,
    "packed field": _make_packed_field,
    "read-only": _make_read_only,
    "nothing masked": lambda X: np.ma.array(X, mask=False),
    "frame": pd.DataFrame,
    "mixed frame": lambda X: pd.DataFrame(X).astype({0: bool, 1: "Int64"}),
    "CSR": sparse.csr_matrix,
    "CSR float32": lambda X: sparse.csr_array(X.astype("f4")),
    "CSR uint8": lambda X: sparse.csr_array(X.astype("u1")),
    "CSR int64": lambda X: sparse.csr_array(X.astype("i8")),
    "CSR 64-bit indices": _make_int64_csr,
    "CSR unsorted": make_unsorted_csr,
    "CSR unsorted float32": lambda X: make_unsorted_csr(X.astype("f4")),
    "CSR scrambled": make_csr_with_duplicates,
    "CSC": sparse.csc_array,
    "COO": sparse.coo_array,
    "LIL": sparse.lil_array,
}
