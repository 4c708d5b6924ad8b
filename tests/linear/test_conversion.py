"""Conversion to and from scikit-learn's class, and export to third-party tools."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context, linear_model
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import assert_same_model, make_dense_data, requires_oracle

from perceptron.sklearn import Perceptron

SEQUENTIAL_PARAMS = {"shuffle": False, "tol": None, "max_iter": 3}
OPTIONS = [{}, {"average": True, "multi_class": "joint", "penalty": "l1"}]


def make_frame_data(n_classes):
    X, y = make_dense_data(90, 4, n_classes)
    return pd.DataFrame(X, columns=list("wxyz")), np.array(list("abc"))[y]


@pytest.mark.parametrize("options", OPTIONS, ids=str)
@pytest.mark.parametrize("n_classes", [2, 3])
def test_to_sklearn(n_classes, options):
    X, y = make_frame_data(n_classes)
    estimator = Perceptron(eta0=0.5, **SEQUENTIAL_PARAMS, **options).fit(X, y)
    pickled = pickle.dumps(estimator.to_sklearn())
    assert b"perceptron.sklearn" not in pickled
    sklearn_estimator = pickle.loads(pickled)
    assert type(sklearn_estimator) is linear_model.Perceptron
    assert sklearn_estimator.get_params().items() <= estimator.get_params().items()
    assert (sklearn_estimator.predict(X) == estimator.predict(X)).all()
    assert (estimator.sparsify().to_sklearn().predict(X) == estimator.predict(X)).all()
    assert sklearn_estimator.partial_fit(X, y).t_ == estimator.t_ + len(y)


def test_metadata_requests_are_copied():
    with config_context(enable_metadata_routing=True):
        sklearn_estimator = linear_model.Perceptron().set_fit_request(sample_weight="w")
    for model in (
        (estimator := Perceptron.from_sklearn(sklearn_estimator)),
        estimator.to_sklearn(),
    ):
        assert model.get_metadata_routing().fit.requests["sample_weight"] == "w"


@pytest.mark.filterwarnings("ignore")
def test_skl2onnx_converter_exports_pipeline():
    convert, runtime = map(pytest.importorskip, ["skl2onnx", "onnxruntime"])
    from skl2onnx.common.shape_calculator import (
        calculate_linear_classifier_output_shapes as calculate_shapes,
    )
    from skl2onnx.operator_converters.sgd_classifier import (
        convert_sklearn_sgd_classifier,
    )

    options = {
        "nocl": [True, False],
        "zipmap": [True, False],
        "raw_scores": [True, False],
    }
    convert.update_registered_converter(
        Perceptron,
        "FastPerceptron",
        calculate_shapes,
        convert_sklearn_sgd_classifier,
        options=options,
    )
    X, y = make_dense_data(90, 4, 3)
    X = X.astype(np.float32)
    model = make_pipeline(StandardScaler(), Perceptron()).fit(X, y)
    graph = convert.to_onnx(model, X).SerializeToString()
    session = runtime.InferenceSession(graph, providers=["CPUExecutionProvider"])
    assert (session.run(None, {"X": X})[0] == model.predict(X)).all()


@requires_oracle
@pytest.mark.parametrize("n_classes", [2, 3])
def test_from_sklearn(n_classes):
    X, y = make_frame_data(n_classes)
    sklearn_estimator = linear_model.Perceptron(
        class_weight={"a": 2}, **SEQUENTIAL_PARAMS
    )
    unfitted = Perceptron.from_sklearn(sklearn_estimator)
    estimator = Perceptron.from_sklearn(sklearn_estimator.fit(X, y))
    assert (
        sklearn_estimator.get_params().items() <= clone(estimator).get_params().items()
    )
    assert not hasattr(unfitted, "coef_")
    assert_same_model(unfitted.fit(X, y), estimator)
    assert (estimator.predict(X) == sklearn_estimator.predict(X)).all()
    assert_same_model(sklearn_estimator.partial_fit(X, y), estimator.partial_fit(X, y))
    with pytest.raises(TypeError, match="not SGDClassifier"):
        Perceptron.from_sklearn(linear_model.SGDClassifier())


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("n_classes", [2, 3])
def test_onnx(n_classes):
    convert, runtime = map(pytest.importorskip, ["skl2onnx", "onnxruntime"])
    X, y = make_dense_data(90, 4, n_classes)
    X = X.astype(np.float32)
    estimator = Perceptron(average=True).fit(X, y)
    graph = convert.to_onnx(estimator.to_sklearn(), X).SerializeToString()
    session = runtime.InferenceSession(graph, providers=["CPUExecutionProvider"])
    assert (session.run(None, {"X": X})[0] == estimator.predict(X)).all()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("n_classes", [2, 3])
def test_eli5(n_classes):
    eli5 = pytest.importorskip("eli5")
    estimator = Perceptron(average=True).fit(*make_dense_data(90, 4, n_classes))
    actual, expected = (
        eli5.explain_weights(m) for m in (estimator, estimator.to_sklearn())
    )
    assert actual.error is None
    assert eli5.format_as_text(actual) == eli5.format_as_text(expected)
