"""`perceptron.Perceptron` against plain Python, scikit-learn, NumPy and Numba."""

from functools import partial

import baselines
import datasets
import numpy as np
import pandas as pd
from baselines import TutorialPerceptron, apply_step, apply_step_callback
from river import linear_model as river_linear_model
from scipy import sparse
from sklearn import linear_model

from cases import LIBRARY, BenchmarkCase
from perceptron import Perceptron, pure

AND_X = [[1, 1], [0, 0], [1, 0], [0, 1]]
AND_Y = [1, 0, 0, 0]
NUMBA_ON_COPY = "Numba on a C copy"
REFERENCE = "reference implementation"
NUMBA_TRAINERS = {
    apply_step: baselines.train_dense_step,
    apply_step_callback: baselines.train_dense_callback,
}


def train_model(cls, X, y, n_epochs, activator=apply_step, eta=0.1):
    model = cls(len(X[0]) if isinstance(X, list) else X.shape[1], activator)
    model.train(X, y, n_epochs, eta)
    return model


def prepare_train(
    X,
    y,
    n_epochs=10,
    activator=apply_step,
    eta=0.1,
    include_python=False,
    match_epochs=True,
):
    """Return each implementation's call to train on `X` and `y`.

    This library returns after a zero-mistake epoch. With `match_epochs`, the baselines
    run as many epochs as it does. `include_python` adds the plain Python classes.
    """
    library_call = partial(train_model, Perceptron, X, y, n_epochs, activator, eta)
    n_iter = len(library_call().mistakes) if match_epochs else n_epochs
    train_numba = NUMBA_TRAINERS.get(activator, baselines.train_dense_identity)
    sklearn_model = linear_model.Perceptron(
        shuffle=False, tol=None, max_iter=n_iter, eta0=eta
    )
    calls = {
        LIBRARY: library_call,
        "scikit-learn": partial(sklearn_model.fit, X, y),
        "Numba": partial(train_numba, X, y, n_iter, eta),
        NUMBA_ON_COPY: lambda: train_numba(
            np.ascontiguousarray(X), np.asarray(y), n_iter, eta
        ),
        "note": "" if n_iter == n_epochs else f"clean after {n_iter} epochs",
    }
    if isinstance(X, pd.DataFrame):
        calls["Numba"] = lambda: train_numba(X.to_numpy(), y, n_iter, eta)
    if sparse.issparse(X):
        csr_arguments = X.data, X.indices, X.indptr, X.shape[1]
        calls["Numba"] = partial(baselines.train_csr, *csr_arguments, y, n_iter, eta)
    if include_python:
        arguments = np.asarray(X).tolist(), np.asarray(y).tolist(), n_iter, activator
        calls["tutorial"] = partial(train_model, TutorialPerceptron, *arguments)
        calls[REFERENCE] = partial(train_model, pure.Perceptron, *arguments)
    return calls


def prepare_small_train(convert=np.asarray, activator=apply_step):
    X, y = datasets.make_dense_data(2000, 100, noise=0.05)
    return prepare_train(
        convert(X), convert(y), activator=activator, include_python=True
    )


def prepare_large_train():
    return prepare_train(*datasets.make_dense_data(100_000, 100, noise=0.05))


def prepare_predict():
    classes = {
        LIBRARY: Perceptron,
        "tutorial": TutorialPerceptron,
        REFERENCE: pure.Perceptron,
    }

    def predict_samples(model, samples):
        for sample in samples:
            model.predict(sample)

    return {"note": "1,000 calls"} | {
        name: partial(predict_samples, train_model(cls, AND_X, AND_Y, 10), AND_X * 250)
        for name, cls in classes.items()
    }


def prepare_overridden_update(n_samples, n_features):
    """Return calls that train a subclass that reads the weights after each step."""
    X, y = datasets.make_dense_data(n_samples, n_features, noise=0.3)
    X, y = X.tolist(), y.tolist()

    def make_call(base):
        class RecordingPerceptron(base):
            def _update_weights(self, row, label, output, rate):
                super()._update_weights(row, label, output, rate)
                self.last_weights = self.weights

        return partial(train_model, RecordingPerceptron, X, y, 10)

    return {LIBRARY: make_call(Perceptron), "tutorial": make_call(TutorialPerceptron)}


def prepare_predict_many(n_samples, n_features, dtype=float):
    X, y = datasets.make_dense_data(n_samples, n_features)
    model = train_model(Perceptron, X, y, 2)
    X = X.astype(dtype)
    weights = np.array(model.weights)
    intercept = model.bias
    return {
        LIBRARY: partial(model.predict_many, X),
        "NumPy": lambda: X @ weights + intercept > 0,
        "Numba": partial(
            baselines.predict_class_indices, X, weights[None], np.array([intercept])
        ),
    }


def prepare_online_step():
    """Return calls that alternate one sample's label, so that every step updates."""
    X, _ = datasets.make_dense_data(1, 20)
    sample = X[0].tolist()
    model = Perceptron(20, apply_step)
    river_features = dict(enumerate(sample))
    river_model = river_linear_model.Perceptron()

    def train_library():
        model.train([sample], [1], 1, 0.1)
        model.train([sample], [0], 1, 0.1)

    def train_river():
        river_model.learn_one(river_features, True)
        river_model.learn_one(river_features, False)

    return {LIBRARY: train_library, "River": train_river, "note": "two steps"}


make_case = partial(
    BenchmarkCase, "The tutorials' class", baselines=("tutorial",), quick=True
)
make_case_with_reference = partial(make_case, extra_implementations=(REFERENCE,))
CASES = [
    make_case_with_reference(
        "AND gate from lists",
        partial(prepare_train, AND_X, AND_Y, include_python=True),
        target=10,
    ),
    make_case_with_reference(
        "AND gate, returning after its clean epoch",
        partial(prepare_train, AND_X, AND_Y, include_python=True, match_epochs=False),
        target=10,
    ),
    make_case_with_reference("predict on one list of two", prepare_predict, target=5),
    make_case_with_reference(
        "2,000 x 100 as lists",
        partial(prepare_small_train, np.ndarray.tolist),
        target=200,
        check_identical=True,
    ),
    make_case("2,000 x 100 as arrays", prepare_small_train, target=500),
    make_case(
        "2,000 x 100, called back",
        partial(prepare_small_train, activator=apply_step_callback),
        target=80,
    ),
    make_case(
        "100,000 x 100, noisy",
        prepare_large_train,
        baselines=("scikit-learn",),
        target=2,
    ),
    *(
        make_case(
            f"overridden update, {n_samples} x {n_features}",
            partial(prepare_overridden_update, n_samples, n_features),
            target=1,
        )
        for n_samples, n_features in ((4, 2), (100, 2), (100, 30))
    ),
    make_case(
        "online step, 20 features",
        prepare_online_step,
        baselines=("River",),
        target=3,
        tags=("grid",),
    ),
]
