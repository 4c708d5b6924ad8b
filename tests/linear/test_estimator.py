"""Conformance to scikit-learn's estimator API."""

import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from scipy import sparse
from sklearn import config_context, get_config, linear_model
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_iris
from sklearn.ensemble import BaggingClassifier
from sklearn.exceptions import NotFittedError
from sklearn.metrics import recall_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from support import AND_X, AND_Y, assert_same_model, make_dense_data, requires_oracle

from perceptron.sklearn import KernelPerceptron, Perceptron

pytestmark = pytest.mark.usefixtures("backend")
SEQUENTIAL_PARAMS = {"shuffle": False, "tol": None, "max_iter": 5}
ORDER_DEPENDENT_CHECKS = {
    f"check_sample_weight_equivalence_on_{kind}_data": "a weight is not a repeated row"
    for kind in ("dense", "sparse")
}


def get_expected_failed_checks(estimator):
    averaging_failures = {
        "check_class_weight_classifiers": "the averaged SGDClassifier fails it too"
    }
    return ORDER_DEPENDENT_CHECKS | (averaging_failures if estimator.average else {})


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks(
    [Perceptron(), Perceptron(average=True), Perceptron(multi_class="joint")],
    expected_failed_checks=get_expected_failed_checks,
)
def test_sklearn_estimator_checks(estimator, check):
    check(estimator)


def test_parameters_and_defaults():
    extra_params = {"average": False, "margin": 0.0, "multi_class": "ovr"}
    extra_params["intercept_rate"] = "auto"
    assert (
        Perceptron().get_params()
        == linear_model.Perceptron().get_params() | extra_params
    )


@requires_oracle
@pytest.mark.parametrize("n_classes", [2, 3])
def test_initial_weights_and_warm_start(n_classes):
    X, y = make_dense_data(50, 5, n_classes)
    n_models = 1 if n_classes == 2 else n_classes
    coef, intercept = np.full((n_models, 5), 0.5), np.ones(n_models)
    actual = Perceptron(warm_start=True, **SEQUENTIAL_PARAMS).fit(X, y, coef, intercept)
    assert (coef == 0.5).all()
    assert (intercept == 1).all()
    expected = linear_model.Perceptron(warm_start=True, **SEQUENTIAL_PARAMS).fit(
        X, y, coef, intercept
    )
    assert_same_model(actual.fit(X, y), expected.fit(X, y))
    with pytest.raises(ValueError, match="coef_init does not match"):
        Perceptron().fit(X, y, coef_init=np.ones((n_models, 6)))


def test_float32_gives_the_float64_model():
    X, y = make_dense_data(50, 30)
    X = X.astype(np.float32)
    assert_same_model(
        *(Perceptron(**SEQUENTIAL_PARAMS).fit(x, y) for x in (X, X.astype(float)))
    )


@pytest.mark.parametrize(
    "names",
    [
        np.array(["a", "b", "c"]),
        np.array(["a", "b", "c"], object),
        np.array([-5, 0, 3], "i1"),
        np.array([-1, 7, 10**15]),
        np.array([2**63, 2**63 + 1, 2**63 + 2], "u8"),
        np.array([1.0, 2.0, 4.0]),
        np.array([False, True]),
        np.array([-1, 1]),
    ],
    ids=str,
)
def test_labels_of_any_type(names):
    X, y = make_dense_data(300, 3, len(names))
    expected = Perceptron(**SEQUENTIAL_PARAMS).fit(X, y)
    model = Perceptron(**SEQUENTIAL_PARAMS).fit(
        X, pd.Series(names[y], dtype=names.dtype)
    )
    assert model.classes_.tolist() == names.tolist()
    assert model.classes_.dtype == ("U1" if names.dtype == object else names.dtype)
    assert model.predict(X).tolist() == names[expected.predict(X)].tolist()
    online = Perceptron(shuffle=False)
    for _ in range(5):
        online.partial_fit(X, names[y], classes=names[::-1])
    assert_same_model(online, expected)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([0.5, 1, 0, 1], "continuous"),
        ([0, 1, np.nan, 1], "row 2"),
        (["a", "b", None, "a"], "missing"),
        (pd.Series(["a", "b", np.nan, "a"]), "missing"),
        ([1, 1, 1, 1], "got 1 class"),
        ([0, 1], "X has 4 samples, but y has 2"),
    ],
)
def test_invalid_labels(y, message):
    with pytest.raises(ValueError, match=message):
        Perceptron().fit(AND_X, y)


@pytest.mark.parametrize(
    "options",
    [{"margin": -1}, {"multi_class": "x"}, {"average": 3}, {"eta0": -1}, {"tol": []}],
)
def test_invalid_parameters(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        Perceptron(**options).fit(AND_X, AND_Y)


def test_invalid_parameters_raise_sklearns_exception():
    with pytest.raises(ValueError, match="max_iter") as expected:
        linear_model.Perceptron(max_iter=0).fit(AND_X, AND_Y)
    for method in (
        Perceptron(max_iter=0).fit,
        Perceptron(max_iter=0).partial_fit,
        KernelPerceptron(max_iter=0).fit,
    ):
        with pytest.raises(expected.type, match="max_iter"):
            method(AND_X, AND_Y)


def test_feature_names():
    frame = pd.DataFrame(AND_X, columns=["a", "b"])
    model = Perceptron().fit(frame, AND_Y)
    assert model.feature_names_in_.tolist() == ["a", "b"]
    with pytest.raises(ValueError, match="feature names should match"):
        model.predict(frame[["b", "a"]])
    with pytest.warns(UserWarning, match="does not have valid feature names"):
        model.predict(AND_X)
    assert not hasattr(model.fit(AND_X, AND_Y), "feature_names_in_")


def test_failed_fit_leaves_estimator_unchanged():
    X_invalid = pd.DataFrame({"a": [1, 2, np.nan]})
    model = Perceptron()
    with pytest.raises(ValueError, match="NaN"):
        model.fit(X_invalid, [0, 1, 2])
    with pytest.raises(NotFittedError):
        model.predict(AND_X)
    before = repr(vars(model.fit(AND_X, AND_Y)))
    with pytest.raises(ValueError, match="NaN"):
        model.fit(X_invalid, [0, 1, 2])
    assert repr(vars(model)) == before


def test_sparsify_and_densify():
    model = Perceptron().fit(AND_X, AND_Y).sparsify()
    assert sparse.issparse(model.coef_)
    assert model.predict(AND_X).tolist() == AND_Y
    assert_same_model(model.densify(), Perceptron().fit(AND_X, AND_Y))


@pytest.mark.skipif("sparse_interface" not in get_config(), reason="an older release")
def test_sparsify_follows_the_sparse_interface():
    for interface, kind in (
        ("sparray", sparse.csr_array),
        ("spmatrix", sparse.csr_matrix),
    ):
        with config_context(sparse_interface=interface):
            assert type(Perceptron().fit(AND_X, AND_Y).sparsify().coef_) is kind


def test_meta_estimators():
    X, y = load_iris(return_X_y=True)
    model = make_pipeline(
        StandardScaler(), Perceptron(average=True, tol=None, max_iter=10)
    )
    for meta_estimator in (
        GridSearchCV(model, {"perceptron__multi_class": ["ovr", "joint"]}, cv=3),
        CalibratedClassifierCV(model, cv=3),
        make_pipeline(StandardScaler(), BaggingClassifier(model[-1], random_state=0)),
    ):
        predictions = meta_estimator.fit(X, y).predict(X)
        assert recall_score(y, predictions, average=None).min() >= 0.7


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_joblib_process_backend():
    X, y = make_dense_data(200, 10, 3)
    search = GridSearchCV(Perceptron(**SEQUENTIAL_PARAMS), {"margin": [0, 1]}, cv=2)
    expected_scores = search.fit(X, y).cv_results_["mean_test_score"]
    with parallel_config("loky", n_jobs=2, max_nbytes=1):
        assert (
            search.fit(X, y).cv_results_["mean_test_score"] == expected_scores
        ).all()
