"""When `fit` stops, when it warns, and what `converged_` means."""

import numpy as np
import pytest
from scipy import sparse
from sklearn import linear_model
from sklearn.datasets import load_iris, make_blobs
from sklearn.ensemble import BaggingClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import scale
from support import AND_X, AND_Y, assert_same_model, make_dense_data, requires_oracle

from perceptron.sklearn import Perceptron

IRIS, SPECIES = load_iris(return_X_y=True)
XOR = [0, 0, 1, 1]


@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize(
    ("X", "y"),
    [
        ([[3], [4]], [0, 1]),
        (sparse.csr_array(AND_X), AND_Y),
        (IRIS, SPECIES == 0),
        (IRIS[:100, :2], SPECIES[:100]),
        (IRIS[:, :2], SPECIES == 0),
    ],
)
def test_defaults_fit_small_separable_sets(compiled_backend, X, y, shuffle):
    model = Perceptron(shuffle=shuffle).fit(X, y)
    assert (model.score(X, y), model.converged_) == (1.0, True)


def test_extended_training_continues_the_sample_order(backend):
    X, y = IRIS[:100, :2], SPECIES[:100]
    model = Perceptron().fit(X, y)
    assert linear_model.Perceptron().fit(X, y).score(X, y) < 1
    assert model.mistakes_.index(0) == model.n_iter_ - 1
    assert model.t_ == 1 + 100 * model.n_iter_
    assert_same_model(model, Perceptron(tol=None, max_iter=model.n_iter_).fit(X, y))


@requires_oracle
@pytest.mark.parametrize(
    ("X", "y", "options"),
    [
        (IRIS, SPECIES, {}),
        (scale(IRIS), SPECIES, {}),
        (AND_X, XOR, {}),
        ([[3], [4]], [0, 1], {"max_iter": 12}),
        ([[3], [4]], [0, 1], {"penalty": "l2"}),
        ([[3]] * 200 + [[4]], [0] * 200 + [1], {}),
        ([[100], [101]], [0, 1], {"max_iter": 10**6}),  # exceeds MAX_EXTENDED_MISTAKES
    ],
)
def test_failed_extended_training_gives_sklearn_model(backend, X, y, options):
    actual, expected = (
        c(**options).fit(X, y) for c in (Perceptron, linear_model.Perceptron)
    )
    assert_same_model(actual, expected)
    assert (actual.n_iter_, actual.t_) == (expected.n_iter_, expected.t_)
    assert actual.score(X, y) < 1


@pytest.mark.parametrize("options", [{}, {"multi_class": "joint"}, {"average": True}])
def test_multiclass_extended_training(backend, options):
    X, y = [[3, 3], [4, 3], [3, 4]], [0, 1, 2]
    assert Perceptron(**options).fit(X, y).score(X, y) == 1.0


def test_reaching_max_iter_warns(backend):
    with pytest.warns(ConvergenceWarning) as caught:
        Perceptron(max_iter=2).fit(AND_X, XOR)
    assert caught[0].filename == __file__


def test_without_tol_every_epoch_counts(backend):
    model = Perceptron(tol=None, max_iter=50).fit(AND_X, AND_Y)
    assert (model.n_iter_, len(model.mistakes_), model.t_) == (50, 50, 201.0)
    assert model.converged_


def test_extended_training_continues_until_average_is_correct(backend):
    X, y = [[3], [4]], [0, 1]
    model = Perceptron(average=True).fit(X, y)
    assert (model.score(X, y), model.converged_) == (1.0, True)
    options = {"average": True, "tol": None}
    assert_same_model(model, Perceptron(max_iter=model.n_iter_, **options).fit(X, y))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("tol", [None, 1e-3])
@pytest.mark.parametrize(
    "options",
    [{"average": True}, {"penalty": "l2"}, {"penalty": "l1", "average": True}],
    ids=str,
)
def test_converged_refers_to_the_predicting_weights(compiled_backend, options, tol):
    converged_values = set()
    for seed in range(40):
        X, y = make_dense_data(6, 2, noise=0, seed=seed)
        batch_model = Perceptron(alpha=0.02, tol=tol, max_iter=30, **options).fit(X, y)
        online = Perceptron(alpha=0.02, **options)
        for model in batch_model, *(online for _ in range(9)):
            if model is online:
                online.partial_fit(X, y, np.unique(y))
            if model.mistakes_[-1] == 0:
                assert model.converged_ == (model.score(X, y) == 1)
                converged_values.add(model.converged_)
    assert True in converged_values
    assert False in converged_values or tol is not None


def test_a_weight_that_decays_keeps_its_sign(backend):
    X, y = [[1], [-1]] * 50, [1, 0] * 50
    model = Perceptron(penalty="l2", alpha=0.1, max_iter=33, tol=None, shuffle=False)
    assert model.fit(X, y).score(X, y) == 1.0


def test_early_stopping_excludes_validation_samples(backend):
    X, y = make_dense_data(200, 30, 3, noise=0.5)
    options = {"early_stopping": True, "validation_fraction": 0.9, "margin": 1e9}
    model = Perceptron(**options).fit(X, y)
    assert model.mistakes_[0] == 20 * 3
    assert (
        5 < model.n_iter_ < Perceptron(n_iter_no_change=20, **options).fit(X, y).n_iter_
    )


def test_early_stopping_where_scikit_learn_cannot_split(compiled_backend):
    X, y = make_dense_data(40, 3)
    for seed in range(10):
        model = Perceptron(early_stopping=True, margin=1e9, random_state=seed)
        assert 1 <= model.fit(X, y, sample_weight=np.arange(40) < 3).mistakes_[0] <= 2
    assert model.fit(X, np.arange(40) < 1).mistakes_[0] == 36
    with pytest.raises(ValueError, match="validation_fraction"):
        model.set_params(validation_fraction=0.9).fit(X[:2], y[:2])


@pytest.mark.parametrize("n_classes", [2, 3])
def test_early_stopping_inside_bagging(compiled_backend, n_classes):
    X, y = make_blobs(30, centers=n_classes, cluster_std=0.3, random_state=0)
    for seed in range(10):
        ensemble = BaggingClassifier(
            Perceptron(early_stopping=True), 20, random_state=seed
        )
        assert ensemble.fit(X, y).score(X, y) > 0.9
