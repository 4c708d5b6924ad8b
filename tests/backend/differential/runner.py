"""Running a sequence on an oracle and on each backend, and comparing the results."""

import copy
import pickle
import warnings
from contextlib import contextmanager

import numpy as np
import pytest
from scipy import sparse
from sklearn import linear_model

from perceptron._backend import reference
from perceptron._linear import params as params_module
from perceptron._utils import parallel
from perceptron.sklearn import Perceptron

MAX_PREDICTED_ROWS = 300


def apply_call(estimator, sequence, method, argument):
    """Return the estimator after one call."""
    dataset, is_sklearn = sequence.dataset, type(estimator) is not Perceptron
    if method == "set_params":
        return estimator.set_params(**argument)
    if method == "pickle":
        return pickle.loads(pickle.dumps(estimator))
    if method == "sparsify":  # scikit-learn cannot train on after it.
        return estimator if is_sklearn else estimator.sparsify()
    X, y = dataset.get_rows(argument, widen_float32=is_sklearn), dataset.y[argument]
    keywords = {} if method == "fit" else {"classes": np.unique(dataset.y)}
    if sequence.sample_weight is not None:
        keywords["sample_weight"] = sequence.sample_weight[argument]
    if is_sklearn:  # Its threads change no result, and take long to start.
        estimator.n_jobs = None
    return getattr(estimator, method)(X, y, **keywords)


@np.errstate(all="ignore")
def predict_sequentially(X, state):
    """SciPy sums the products of a CSR row in their stored order."""
    scores = sparse.csr_array(X) @ state["coef_"].T + state["intercept_"]
    if scores.shape[1] == 1:
        return {"scores": scores[:, 0], "predictions": scores[:, 0] > 0}
    return {"scores": scores, "predictions": scores.argmax(axis=1)}


def observe_state(estimator, dataset, is_oracle):
    """Return all that the contract fixes. Lazy attributes are read from a copy."""
    estimator = copy.copy(estimator)
    n_rows = 1 if estimator.t_ % 3 == 0 else MAX_PREDICTED_ROWS
    state, rows = {}, slice(n_rows)
    if not is_oracle:
        state["scores"] = estimator.decision_function(dataset.get_rows(rows))
        state["predictions"] = estimator.predict(dataset.get_rows(rows))
    for name in "n_iter_", "t_", "classes_", "mistakes_", "converged_", "intercept_":
        if hasattr(estimator, name):
            state[name] = copy.copy(getattr(estimator, name))
    coef = estimator.coef_
    state["coef_"] = coef.toarray() if sparse.issparse(coef) else coef.copy()
    if isinstance(estimator.random_state, np.random.RandomState):
        state["random_state"] = copy.deepcopy(estimator.random_state).randint(2**30)
    if is_oracle:
        state |= predict_sequentially(dataset.X[rows], state)
    return state


def record_history(estimator_class, sequence, is_oracle):
    """Yield the estimator and its state after each call, or the call's ValueError."""
    random_state = sequence.random_seed
    if sequence.uses_random_state_instance:
        random_state = np.random.RandomState(random_state)
    estimator = estimator_class(random_state=random_state, **sequence.parameters)
    for method, argument in sequence.calls:
        # NumPy's overflow warnings inside scikit-learn are not part of the contract.
        with warnings.catch_warnings(record=True) as caught, np.errstate(all="ignore"):
            warnings.simplefilter("always")
            try:
                estimator = apply_call(estimator, sequence, method, argument)
            except ValueError as error:
                yield estimator, error
                return
        state = observe_state(estimator, sequence.dataset, is_oracle)
        state["warnings"] = [warning.category.__name__ for warning in caught]
        yield estimator, state


@contextmanager
def use_backend(backend, forces_threads=False):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Perceptron, "_backend", backend)
        if forces_threads:
            patch.setattr(parallel, "MIN_THREAD_WORK", 1)
            patch.setattr(params_module, "MIN_THREAD_WORK", 1)
        yield


def record_expected_states(sequence):
    oracle = Perceptron if sequence.has_own_parameters else linear_model.Perceptron
    with use_backend(reference):
        return [state for _, state in record_history(oracle, sequence, is_oracle=True)]


def is_extended_training(estimator, dataset, expected):
    """Return whether the fit corrected an oracle that got a training sample wrong."""
    return (
        len(dataset.y) <= 200
        and estimator.tol is not None
        and estimator.penalty is None
        and not estimator.early_stopping
        and estimator.converged_
        and estimator.score(dataset.X, dataset.y) == 1
        and any(predict_sequentially(dataset.X, expected)["predictions"] != dataset.y)
    )


def compare_histories(sequence, expected_states):
    """Assert equal states, until the contract lets the two estimators diverge."""
    history = record_history(Perceptron, sequence, is_oracle=False)
    is_sklearn = not sequence.has_own_parameters
    steps = zip(sequence.calls, expected_states, history, strict=False)
    for index, ((method, _), expected, (estimator, actual)) in enumerate(steps):
        if isinstance(expected, ValueError):
            # Some input that scikit-learn refuses is accepted here.
            if not is_sklearn or "overflow" in str(expected):
                assert isinstance(actual, ValueError), f"call {index}: {expected!r}"
            return
        if isinstance(actual, ValueError):
            raise actual
        may_extend = is_sklearn and method == "fit"
        if may_extend and is_extended_training(estimator, sequence.dataset, expected):
            return
        for name, value in expected.items():
            if not np.array_equal(actual[name], value):  # This is the faster check.
                message = f"{name} after call {index}"
                np.testing.assert_array_equal(actual[name], value, message)


def check_sequence(sequence, backends):
    expected_states = record_expected_states(sequence)
    for backend in backends:
        backend.set_error_bound_factor(sequence.error_bound_factor)
        try:
            with use_backend(backend, sequence.forces_threads):
                compare_histories(sequence, expected_states)
        except Exception as error:
            error.add_note(f"backend: {backend.__name__}")
            raise
        finally:
            backend.set_error_bound_factor(1.0)
        backend.count_paths()
