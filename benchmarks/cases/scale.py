"""Memory-mapped files, Dask workers, and the overhead of the progress bar."""

import io
from contextlib import contextmanager, redirect_stderr
from functools import partial

import dask.array as da
import datasets
import numpy as np
from distributed import Client, LocalCluster, wait

import perceptron.dask
from cases import LIBRARY, BenchmarkCase
from perceptron import Perceptron, sklearn

INTERFACES = "tutorials' class", "estimator"
# The time on the whole file if it were linear in the number of samples.
SUBSET_BASELINE = "10 fits on 10% of the rows"


def train_on_memmap(directory, interface, fraction=1):
    X, y = (np.load(directory / f"{name}.npy", mmap_mode="r") for name in "Xy")
    n_samples = int(fraction * len(X))
    X, y = X[:n_samples], y[:n_samples]
    if interface == "estimator":
        sklearn.Perceptron(max_iter=4, tol=None).fit(X, y)
    else:
        Perceptron(X.shape[1]).train(X, y, 4, 0.1)


def prepare_memmap(interface):
    train = partial(train_on_memmap, datasets.write_4gb_dataset(), interface)
    train()  # Load the file into the page cache.
    return {
        LIBRARY: train,
        SUBSET_BASELINE: lambda: [train(fraction=0.1) for _ in range(10)],
    }


def prepare_progress_bar(interface, shape, n_epochs):
    X, y = datasets.make_dense_data(*shape, noise=0.05)

    def train(progress):
        with redirect_stderr(io.StringIO()):
            if interface == "estimator":
                model = sklearn.Perceptron(
                    max_iter=n_epochs, tol=None, verbose=progress
                )
                model.fit(X, y)
            else:
                Perceptron(shape[1]).train(X, y, n_epochs, 0.1, progress=progress)

    return {LIBRARY: partial(train, True), "no bar": partial(train, False)}


@contextmanager
def start_cluster(n_workers):
    """Yield a call that fits 8 blocks persisted on a cluster of `n_workers`."""
    addresses = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=n_workers, threads_per_worker=1, **addresses) as cluster,
        Client(cluster),
    ):
        rng = da.random.default_rng(0)
        X = rng.random((1_600_000, 400), np.float32, chunks=(200_000, -1)).persist()
        y = X[:, :100].argmax(axis=1).persist()
        wait([X, y])
        model = sklearn.Perceptron(max_iter=3, tol=None, average=True)
        yield partial(perceptron.dask.fit, model, X, y)


make_case = partial(BenchmarkCase, "Scale")
CASES = [
    *(
        make_case(
            f"4 GB file, {interface}",
            partial(prepare_memmap, interface),
            baselines=(SUBSET_BASELINE,),
            expensive=True,
        )
        for interface in INTERFACES
    ),
    *(
        make_case(
            f"progress bar, {interface}, {shape[0]:,} x {shape[1]:,}",
            partial(prepare_progress_bar, interface, shape, n_epochs),
            baselines=("no bar",),
            target=0.98,
        )
        for interface in INTERFACES
        for shape, n_epochs in (((100, 2), 100_000), ((100_000, 100), 100))
    ),
    make_case(
        "Dask, 2 workers, 1,600,000 x 400, 100 classes",
        lambda: {LIBRARY: start_cluster(2), "1 worker": start_cluster(1)},
        baselines=("1 worker",),
        target=1.6,
        expensive=True,
    ),
]
