"""Models that released versions pickled. Never rewrite a file in data/."""

import gzip
import json
import pickle
import pickletools
import random

import numpy as np
import pytest
from scipy import sparse
from sklearn import linear_model
from support import DATA, assert_same_model

import perceptron
from perceptron import pure, sklearn
from perceptron._serialization import FORMAT, FORMAT_KEY
from perceptron.nltk import PerceptronTagger
from perceptron.pure import sklearn as pure_sklearn

# By arithmetic alone, so that no library's release can change them.
X = (np.arange(60 * 25).reshape(60, 25) ** 2 % 97 - 48) / 7
y = np.arange(60) ** 2 % 7 % 3
WIDE = sparse.hstack([sparse.csr_array(X), sparse.csr_array((60, 1500))], "csr")
TUTORIALS = {
    "notes": perceptron.Perceptron,
    "verbose": perceptron.VerbosePerceptron,
    "pure-notes": pure.Perceptron,
    "pure-verbose": pure.VerbosePerceptron,
}
ESTIMATORS = {
    "estimator": (sklearn.Perceptron, {}),
    "averaged": (sklearn.Perceptron, {"average": True}),
    "penalised": (
        sklearn.Perceptron,
        {"average": True, "penalty": "elasticnet", "alpha": 0.01},
    ),
    "pure-estimator": (pure_sklearn.Perceptron, {"multi_class": "joint"}),
}


def make_partially_trained_model(name):
    """Return the model that the file of this name was written from."""
    if name in TUTORIALS:
        model = TUTORIALS[name](25)
        model.train(X[:30], y[:30] % 2, 2, 0.1)
        return model
    cls, options = ESTIMATORS[name]
    return cls(**options).partial_fit(X[:30], y[:30], range(3))


def make_trained_tagger():
    random.seed(0)
    model = PerceptronTagger(load=False)
    model.train([[("a", "X"), ("b", "Y"), ("a", "Z")]])
    return model


def load_model(name, format_number=1):
    (path,) = DATA.glob(f"format-{format_number}-{name}.pickle*")
    with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as file:
        return pickle.load(file)


parametrize_formats = pytest.mark.parametrize("format_number", range(1, FORMAT + 1))


@parametrize_formats
@pytest.mark.parametrize("name", TUTORIALS)
def test_tutorial_classes_load_predict_and_continue(backend, name, format_number):
    loaded, expected = (
        load_model(name, format_number),
        make_partially_trained_model(name),
    )
    assert (type(loaded), vars(loaded)) == (type(expected), vars(expected))
    assert (loaded.predict_many(X) == expected.predict_many(X)).all()
    for model in loaded, expected:
        model.train(X[30:], y[30:] % 2, 2, 0.1)
    assert vars(loaded) == vars(expected)


@pytest.mark.parametrize("format_number", range(3, FORMAT + 1))
def test_a_kernel_perceptron_loads_and_predicts(backend, format_number):
    model = load_model("kernel", format_number)
    assert (type(model), model.converged_) == (sklearn.KernelPerceptron, True)
    assert model.predict([[1, 1], [0, 0], [1, 0], [0, 1]]).tolist() == [0, 0, 1, 1]


def test_a_tagger_loads_and_tags(compiled_backend):
    assert load_model("tagger", 2).tag(list("aba")) == make_trained_tagger().tag(
        list("aba")
    )
    assert load_model("tagger", 2).model.weights == make_trained_tagger().model.weights


# What 0.2.0 scores the first row with each file: at once, and after 30 rows in turn.
OLD_SCORES = json.loads((DATA / "old-scores.json").read_text())
# The weights of "penalised" after its last step: 0.2.0's result with `average=False`.
OLD_LAST_WEIGHTS = json.loads((DATA / "old-last-weights.json").read_text())


def compute_elasticnet_scores(scores_before):
    """Return the mean scores of `X[0]` under "penalised" after training on `X[30:]`.

    0.2.0 has another L1 rule, so scikit-learn is the oracle for these 30 steps.
    """
    score_sums = 30 * np.array(scores_before)
    for stop in range(31, 61):
        model = linear_model.Perceptron(penalty="elasticnet", alpha=0.01, shuffle=False)
        model.coef_ = np.array(OLD_LAST_WEIGHTS["coef"])
        model.intercept_ = np.array(OLD_LAST_WEIGHTS["intercept"])
        model.partial_fit(X[30:stop], y[30:stop], range(3))
        score_sums += model.decision_function(X[[0]])[0]
    return score_sums / 60


@pytest.mark.parametrize("case", OLD_SCORES)
def test_old_estimators_predict_and_continue_as_in_their_release(backend, case):
    format_number, name = case.split()
    model, rows = load_model(name, format_number), WIDE if name == "wide" else X
    before, after = OLD_SCORES[case]
    assert model.decision_function(rows[[0]])[0].tolist() == before
    model = pickle.loads(pickle.dumps(model.set_params(shuffle=False)))
    actual_scores = model.partial_fit(rows[30:], y[30:]).decision_function(rows[[0]])[0]
    if model.penalty is None:
        assert actual_scores.tolist() == after
    elif model.penalty == "l2":
        np.testing.assert_allclose(actual_scores, after)
    else:
        np.testing.assert_allclose(
            actual_scores, compute_elasticnet_scores(before), rtol=1e-10
        )
    assert not model.average or model._visits.tolist() == [60] * 3


@pytest.mark.parametrize("batch_size", [1, 30])
@pytest.mark.parametrize(
    ("format_number", "case"), [(1, "1 wide"), (2, "2 wide"), (3, "2 wide")]
)
def test_average_with_mixed_memory_orders_continues(
    backend, format_number, case, batch_size
):
    """The files hold the model of `case`, with enough zero columns to be narrowed.

    The file of format 3 is that of format 2, as 0.3.0 loaded and saved it.
    """
    model = load_model("mixed-order", format_number).set_params(shuffle=False)
    rows = WIDE.copy()
    rows.resize(60, model.n_features_in_)
    scores_before, scores_after = OLD_SCORES[case]
    assert model.decision_function(rows[[0]])[0].tolist() == scores_before
    for batch in np.arange(30, 60).reshape(-1, batch_size):
        model.partial_fit(rows[batch], y[batch])
    np.testing.assert_allclose(model.decision_function(rows[[0]])[0], scores_after)


@pytest.mark.parametrize("n_samples", [1, 30])
def test_average_enabled_after_sparsify_starts_from_coef(backend, n_samples):
    actual = load_model("average-enabled", 3)
    expected = make_partially_trained_model("estimator").set_params(average=True)
    for model in actual, expected:
        model.partial_fit(X[-n_samples:], y[-n_samples:])
    assert_same_model(actual, expected)


@pytest.mark.parametrize(("format_number", "rate"), [(1, 1.0), (2, 0.01)])
def test_old_model_keeps_its_intercept_rate_until_refitted(format_number, rate):
    model = load_model("wide", format_number).set_params(
        warm_start=True, tol=None, max_iter=1
    )
    for rows in WIDE, WIDE.toarray():
        assert model.partial_fit(rows, y).fit(rows, y).intercept_rate_ == rate
    model.set_params(warm_start=False).fit(WIDE, y)
    assert model.partial_fit(WIDE, y).intercept_rate_ == 0.01


@pytest.mark.parametrize("format_number", range(3, FORMAT + 1))
@pytest.mark.parametrize("name", ESTIMATORS)
def test_estimators_load_predict_and_continue(backend, name, format_number):
    loaded, expected = (
        load_model(name, format_number),
        make_partially_trained_model(name),
    )
    assert (type(loaded), loaded.get_params()) == (
        type(expected),
        expected.get_params(),
    )
    assert (loaded.decision_function(X) == expected.decision_function(X)).all()
    assert_same_model(*(m.partial_fit(X[30:], y[30:]) for m in (loaded, expected)))


def make_wide_average():
    """Return the model that "sparsified" was written from, before `sparsify`."""
    return sklearn.Perceptron(average=True).partial_fit(WIDE[:30], y[:30], range(3))


@pytest.mark.parametrize("format_number", range(3, FORMAT + 1))
def test_sparsified_average_loads_predicts_and_continues(backend, format_number):
    actual, expected = load_model("sparsified", format_number), make_wide_average()
    assert len(pickle.dumps(actual)) < expected.coef_.nbytes / 4
    assert (actual.decision_function(WIDE) == expected.decision_function(WIDE)).all()
    assert_same_model(*(m.partial_fit(WIDE[30:], y[30:]) for m in (actual, expected)))


@pytest.mark.parametrize("format_number", [1, 2])
def test_migrated_average_is_small_after_sparsify_and_continues(format_number):
    expected = load_model("wide", format_number)
    pickled = pickle.dumps(load_model("wide", format_number).sparsify())
    assert len(pickled) < expected.coef_.nbytes / 4
    actual = pickle.loads(pickled)
    assert_same_model(*(m.partial_fit(WIDE[30:], y[30:]) for m in (actual, expected)))


@pytest.mark.parametrize(
    "corruption",
    [
        {"shape": (3, 1524)},
        {"shape": (3.0, 1525)},
        {"order": "K"},
        {"indices": np.full(75, -1)},
        {"indices": np.full(75, 3 * 1525)},
        {"indices": np.zeros(75)},
        {"values": np.ones(74)},
        {"values": None},
    ],
    ids=lambda corruption: next(iter(corruption)),
)
def test_corrupt_packed_array_is_rejected(corruption):
    model = load_model("sparsified", 4)
    state = model.__getstate__()
    assert len(state["_weights"]["values"]) == 75
    with pytest.raises(ValueError, match="corrupt"):
        model.__setstate__(state | {"_weights": state["_weights"] | corruption})


@pytest.mark.parametrize("name", [*TUTORIALS, *ESTIMATORS, "sparsified"])
def test_a_pickle_names_no_private_module(name):
    model = (
        make_wide_average().sparsify()
        if name == "sparsified"
        else make_partially_trained_model(name)
    )
    operations = pickletools.genops(pickle.dumps(model))
    texts = {text for _, text, _ in operations if isinstance(text, str)}
    assert any(text.startswith("perceptron") for text in texts)
    assert not any(text.startswith("perceptron._") for text in texts)


@pytest.mark.parametrize(
    ("name", "key"), [("notes", "format"), ("averaged", FORMAT_KEY)]
)
def test_unknown_formats_are_rejected(name, key):
    model = load_model(name)
    with pytest.raises(ValueError, match=r"format 99.*upgrade"):
        model.__setstate__(model.__getstate__() | {key: 99})
    with pytest.raises(ValueError, match="corrupt"):
        model.__setstate__([])


def test_state_of_the_original_tutorial_class_is_accepted():
    model = perceptron.Perceptron.__new__(perceptron.Perceptron)
    model.__setstate__({"activator": perceptron.step, "weights": [0.1], "bias": -0.2})
    assert (model.predict([3]), model.mistakes) == (1, [])
