"""Metrics other than speedups: memory, `KeyboardInterrupt` latency and accuracy."""

import json
import pickle
import signal
import subprocess
import sys
import threading
import tracemalloc
from functools import partial
from time import perf_counter

import dask.array as da
import datasets
import numpy as np
import pytest
from cases import LIBRARY
from cases.averaged import make_classifier
from cases.tagger import TAGGER_CLASSES, extract_words
from scipy import sparse

import perceptron.dask
from perceptron import Perceptron, sklearn

pytestmark = pytest.mark.full

PRIVATE_MEMORY_SCRIPT = """
import re, sys, threading, time, numpy as np, perceptron
X, y = (np.load(f"{sys.argv[1]}/{name}.npy", mmap_mode="r") for name in "Xy")
if sys.argv[3] == "Fortran":
    X = X.reshape(100, -1).T
if sys.argv[2] == "estimator":
    from perceptron.sklearn import Perceptron
    model = Perceptron(max_iter=4, tol=None, shuffle=X.flags.c_contiguous)
    train = lambda: model.fit(X, y)
else:
    train = lambda: perceptron.Perceptron(100).train(X, y, 4, 0.1)
thread, peak = threading.Thread(target=train), 0
thread.start()
while thread.is_alive():
    status = open("/proc/self/status").read()
    peak = max(peak, int(re.search(r"RssAnon:\\s*(\\d+)", status)[1]))
    time.sleep(0.001)
print(peak * 1024 / 1e6)
"""


PEAK_MEMORY_SCRIPT = """
import pickle, re, sys
from perceptron.sklearn import Perceptron
X, y, params, reads_weights = pickle.load(sys.stdin.buffer)
def read_kilobytes(name):
    return int(re.search(name + r":\\s*(\\d+)", open("/proc/self/status").read())[1])
initial_rss = read_kilobytes("VmRSS")
model = Perceptron(max_iter=5, tol=None, **params).fit(X, y)
if reads_weights:
    model.coef_
print((read_kilobytes("VmHWM") - initial_rss) * 1024 / model.coef_.nbytes)
"""


def run_measurement(code, *arguments, stdin=b""):
    """Run `code` in a subprocess and return the number that it prints."""
    command = sys.executable, "-c", code, *arguments
    result = subprocess.run(command, input=stdin, capture_output=True, check=True)
    assert not result.stderr
    return float(result.stdout)


def measure_private_megabytes(interface, order):
    return run_measurement(
        PRIVATE_MEMORY_SCRIPT, datasets.write_4gb_dataset(), interface, order
    )


def measure_tagger_memory_ratio():
    """Return the memory of a 150-tag tagger after tagging, relative to NLTK's."""
    sentences = extract_words(datasets.load_conll())
    tagger = TAGGER_CLASSES[LIBRARY](load=False)
    tagger.train(
        [(word, f"{tag}{len(word) % 6}") for word, tag in pairs]
        for pairs in datasets.load_conll("train.txt")
    )
    assert len(tagger.classes) > 100
    serialized = json.dumps(tagger.encode_json_obj())
    sizes = {}
    for name, cls in TAGGER_CLASSES.items():
        tracemalloc.start()
        tagger = cls.decode_json_obj(json.loads(serialized))
        for sentence in sentences if name == LIBRARY else sentences[:9]:
            tagger.tag(sentence)
        sizes[name] = tracemalloc.get_traced_memory()[0]
        tracemalloc.stop()
    return sizes[LIBRARY] / sizes["NLTK"]


def load_wide_text():
    X, y = datasets.load_hashed_wordnet(2**20)
    return X, y % 20


def make_wide_noise():
    """Return random sparse data in which most columns have a nonzero entry."""
    X = sparse.random_array((20_000, 2**20), density=1e-4, format="csr", rng=0)
    return X, np.arange(20_000) % 20


def measure_peak_memory_ratio(load_data, **params):
    """Return the peak memory of `fit`, as a multiple of `coef_.nbytes`."""
    return run_measurement(
        PEAK_MEMORY_SCRIPT,
        stdin=pickle.dumps((*load_data(), params, load_data is load_wide_text)),
    )


def measure_memory_overhead(convert, **params):
    """Return the peak allocation of `fit`, in percent of `X` as float64."""
    X, y = datasets.load_fashion_mnist()
    X_converted = convert(X)
    tracemalloc.start()
    sklearn.Perceptron(max_iter=5, tol=None, **params).fit(X_converted, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return 100 * peak / X.nbytes


def load_fashion_mnist_as(dtype):
    X, y = datasets.load_fashion_mnist_uint8()
    return X.astype(dtype), y


def measure_classifier_memory_ratio(load_data):
    """Return the peak allocation of the averaged classifier's `fit`.

    The unit is `coef_.nbytes` plus one float64 for each sample and each feature.
    """
    model = make_classifier()
    X, y = load_data()
    tracemalloc.start()
    model.fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / (model.coef_.nbytes + 8 * sum(X.shape))


def measure_classifier_pickle_ratio(load_data):
    """Return the averaged classifier's pickle size, as a multiple of `coef_.nbytes`."""
    model = make_classifier().fit(*load_data())
    return len(pickle.dumps(model)) / model.coef_.nbytes


def make_broadcast_data():
    X = np.broadcast_to(np.linspace(-1, 1, 20_000), (2_000_000, 20_000))
    return X, np.arange(len(X)) % 10


def measure_interrupt_latency(train, load_data=make_broadcast_data):
    """Return the maximum milliseconds from SIGINT to `KeyboardInterrupt`."""
    X, y = load_data()
    signal_times = []
    main_thread_id = threading.get_ident()

    def send_interrupt():
        signal_times.append(perf_counter())
        signal.pthread_kill(main_thread_id, signal.SIGINT)

    latencies = []
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for delay in np.linspace(0.05, 0.7, 10):
        threading.Timer(delay, send_interrupt).start()
        with pytest.raises(KeyboardInterrupt):
            train(X, y)
        latencies.append(1000 * (perf_counter() - signal_times[-1]))
    return max(latencies)


def measure_dask_accuracy_loss():
    """Return the accuracy lost by Dask's parameter mixing, in percentage points."""
    X, y = datasets.load_fashion_mnist()
    models = [sklearn.Perceptron(max_iter=10, tol=None, average=True) for _ in range(2)]
    models[0].fit(X, y)
    perceptron.dask.fit(models[1], da.from_array(X, chunks=(7500, -1)), y)
    local_accuracy, dask_accuracy = (
        model.score(*datasets.load_fashion_mnist("t10k")) for model in models
    )
    return 100 * (local_accuracy - dask_accuracy)


WIDE_DATASETS = {"of text": load_wide_text, "of noise": make_wide_noise}
WORDNET_DATASETS = {
    "text in 2 classes": datasets.load_binary_wordnet,
    "text in 45 classes": datasets.load_wordnet,
}
# name: (measurement function, upper limit)
METRICS = {
    **{
        f"private MB, 4 GB file in {order} order, {interface}": (
            partial(measure_private_megabytes, interface, order),
            300,
        )
        for interface in ("tutorials' class", "estimator")
        for order in ("C", "Fortran")
    },
    **{
        f"memory beyond X, % of X as float64, Fashion-MNIST, {name}": (measure, 30)
        for name, measure in {
            "float64": partial(measure_memory_overhead, np.asarray),
            "averaged on 2 threads": partial(
                measure_memory_overhead, np.asarray, average=True, n_jobs=2
            ),
            "Fortran order, unshuffled": partial(
                measure_memory_overhead, np.asfortranarray, shuffle=False
            ),
            "float32": partial(measure_memory_overhead, np.float32),
        }.items()
    },
    **{
        f"longest ms from Ctrl-C to the exception, {name}": (
            partial(measure_interrupt_latency, train),
            200,
        )
        for name, train in {
            "train": lambda X, y: Perceptron(X.shape[1]).train(X, y % 2, 1, 0.1),
            "fit": lambda X, y: sklearn.Perceptron().fit(X, y),
            "fit on 2 threads": lambda X, y: sklearn.Perceptron(n_jobs=2).fit(X, y),
        }.items()
    },
    **{
        f"longest ms from Ctrl-C, 20 x 2^20 {name}, averaged": (
            partial(
                measure_interrupt_latency,
                sklearn.Perceptron(average=True, tol=None, margin=1e9).fit,
                load_data,
            ),
            200,
        )
        for name, load_data in WIDE_DATASETS.items()
    },
    **{
        f"peak memory over coef_, 20 x 2^20 {name}, {variant}": (
            partial(measure_peak_memory_ratio, load_data, **params),
            limit,
        )
        for name, load_data in WIDE_DATASETS.items()
        for variant, params, limit in [
            ("plain", {}, 1.5),
            ("l2", {"penalty": "l2"}, 1.5),
            ("l1", {"penalty": "l1"}, 1.5),
            ("averaged", {"average": True}, 3.5),  # weights, sums and averaged weights
        ]
    },
    **{
        "averaged classifier, memory beyond X over (coef_ + 8 bytes per row and "
        f"column), {name}": (
            partial(measure_classifier_memory_ratio, load_data),
            8,
        )
        for name, load_data in {
            "float64 images": partial(load_fashion_mnist_as, np.float64),
            "float32 images": partial(load_fashion_mnist_as, np.float32),
            "uint8 images": datasets.load_fashion_mnist_uint8,
            **WORDNET_DATASETS,
        }.items()
    },
    **{
        f"averaged classifier, pickle over coef_, {name}": (
            partial(measure_classifier_pickle_ratio, load_data),
            1.2,
        )
        for name, load_data in {
            "float64 images": datasets.load_fashion_mnist,
            **WORDNET_DATASETS,
        }.items()
    },
    "memory over NLTK's, a tagger with 150 tags": (measure_tagger_memory_ratio, 2),
    "accuracy points lost by Dask in 8 blocks, Fashion-MNIST, averaged": (
        measure_dask_accuracy_loss,
        1,
    ),
}


@pytest.mark.parametrize("name", METRICS)
def test_metric(benchmark, name):
    measure, limit = METRICS[name]
    benchmark.group = "metrics"
    value = benchmark.pedantic(measure)
    benchmark.extra_info.update(metric=name, value=value, limit=limit)
    assert value <= limit
