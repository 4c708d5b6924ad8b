"""The training entry points and their plan, without the estimator class."""

from contextlib import nullcontext

import numpy as np
import pytest
from support import make_dense_data, make_hashed_data

from perceptron._backend.types import SolverParams, TrainingData
from perceptron._linear import stopping
from perceptron._linear.model import Model
from perceptron._linear.params import TrainingOptions
from perceptron._linear.plan import make_plan
from perceptron._linear.solver import compute_epoch_update, fit_model
from perceptron._validation.features import validate_matrix
from perceptron.sklearn import Perceptron

SOLVER_PARAMS = SolverParams(
    eta=1.0,
    intercept_rate=1.0,
    margin=0.0,
    is_binary=False,
    is_joint=False,
    penalty=None,
    max_epochs=1000,
    objective="bounded",
)
OPTIONS = TrainingOptions(
    max_iter=1000,
    tol=1e-3,
    n_iter_no_change=5,
    shuffle=True,
    random_state=0,
    early_stopping=False,
    validation_fraction=0.1,
    n_jobs=None,
    verbose=0,
    skip_repeated_epochs=True,
    allow_extended_training=True,
)
DATASETS = {"dense": make_dense_data(40, 5, 3), "wide": make_hashed_data(40, 2**14, 3)}


def make_data_and_model(backend, X, y):
    matrix = validate_matrix(backend, X, sort_like_sklearn=True)
    data = TrainingData(matrix, y.astype(np.int32), None, None)
    return data, Model.from_weights(np.zeros((3, X.shape[1])), np.zeros(3), False)


@pytest.mark.parametrize("dataset", DATASETS)
def test_fit_model_gives_the_model_of_the_estimator(backend, dataset):
    data, model = make_data_and_model(backend, *DATASETS[dataset])
    result = fit_model(backend, data, model, SOLVER_PARAMS, OPTIONS)
    expected = Perceptron(intercept_rate=1.0).fit(*DATASETS[dataset])
    np.testing.assert_array_equal(model.weights, expected.coef_)
    np.testing.assert_array_equal(model.intercept, expected.intercept_)
    assert result.mistakes == expected.mistakes_


@pytest.mark.parametrize("dataset", DATASETS)
def test_epoch_update_changes_the_model_only_through_its_mutations(backend, dataset):
    data, model = make_data_and_model(backend, *DATASETS[dataset])
    solver_params = SOLVER_PARAMS._replace(max_epochs=1, objective=None)
    update = compute_epoch_update(backend, data, model, solver_params, OPTIONS)
    assert model.is_zero(None)
    for mutation in update.mutations:
        mutation()
    expected = Perceptron(intercept_rate=1.0).partial_fit(*DATASETS[dataset], range(3))
    np.testing.assert_array_equal(model.weights, expected.coef_)


def test_plan_requires_a_backup_only_for_nonzero_active_weights(backend):
    X, y = DATASETS["wide"]
    data, model = make_data_and_model(backend, X, y)

    def needs_backup(solver_params):
        plan = make_plan(backend, data, model, solver_params, OPTIONS, (), "fit")
        return plan.needs_backup

    inactive_columns = np.setdiff1d(np.arange(X.shape[1]), X.indices)
    model.weights[:, inactive_columns] = 1
    assert not needs_backup(SOLVER_PARAMS)
    model.weights[2, X.indices[0]] = 1
    assert needs_backup(SOLVER_PARAMS)
    assert not needs_backup(SOLVER_PARAMS._replace(objective="exact"))


def test_progress_excludes_the_epochs_before_a_stopping_retry(
    compiled_backend, monkeypatch
):
    increments = []

    def record_progress(n_epochs, n_mistakes):
        increments.append(n_epochs)

    monkeypatch.setattr(
        stopping, "open_cumulative_bar", lambda *_: nullcontext(record_progress)
    )
    # With this much data, the bar is updated after every epoch.
    X, y = make_dense_data(20_000, 60)
    compiled_backend.set_error_bound_factor(2.0**60)  # This forces a retry.
    try:
        model = Perceptron(verbose=1).fit(X, y)
    finally:
        compiled_backend.set_error_bound_factor(1.0)
    assert min(increments) < 0
    assert sum(increments) == model.n_iter_
