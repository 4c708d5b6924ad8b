"""scikit-learn's linear classifiers, at their defaults and tuned, with cached scores.

The cache is in the directory that `QUALITY_CACHE` names, or in `.quality_cache`.
"""

import inspect
import json
import os
import sys
from functools import partial
from pathlib import Path

import joblib
import numpy as np
import sklearn
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, StandardScaler
from sklearn.svm import LinearSVC

DEFAULT_CACHE_DIRECTORY = Path(__file__).parent.parent / ".quality_cache"
# The grid search stops when the validation accuracy is this far below the best one,
# because the weakest regularisation takes longest to fit.
MAX_ACCURACY_DROP = 0.01


def fit_default(estimator, X, y):
    return clone(estimator).fit(X, y)


def fit_tuned(estimator, parameter, grid, X, y):
    """Fit a scaler and `estimator`, with `parameter` chosen on one validation split.

    `grid` is ordered from the strongest regularisation to the weakest.
    """

    def make_model(value):
        scaler = MaxAbsScaler() if sparse.issparse(X) else StandardScaler()
        return make_pipeline(scaler, clone(estimator).set_params(**{parameter: value}))

    X_train, X_validation, y_train, y_validation = train_test_split(
        X, y, stratify=y, random_state=0
    )
    accuracies = {}
    for value in grid:
        model = make_model(value).fit(X_train, y_train)
        accuracies[value] = model.score(X_validation, y_validation)
        if accuracies[value] < max(accuracies.values()) - MAX_ACCURACY_DROP:
            break
    return make_model(max(accuracies, key=accuracies.get)).fit(X, y)


LINEAR_SVC = LinearSVC(random_state=0)
SGD_CLASSIFIER = SGDClassifier(random_state=0)
# name: function of X and y that returns a fitted model
BASELINES = {
    "LinearSVC": partial(fit_default, LINEAR_SVC),
    "LogisticRegression": partial(fit_default, LogisticRegression()),
    "SGDClassifier": partial(fit_default, SGD_CLASSIFIER),
    "tuned LinearSVC": partial(fit_tuned, LINEAR_SVC, "C", (0.001, 0.01, 0.1, 1, 10)),
    "tuned LogisticRegression": partial(
        fit_tuned, LogisticRegression(max_iter=300), "C", (0.01, 0.1, 1, 10, 100)
    ),
    "tuned SGDClassifier": partial(
        fit_tuned, SGD_CLASSIFIER, "alpha", (0.1, 0.01, 1e-3, 1e-4, 1e-5)
    ),
}


def measure_scores(fit_model, splits):
    """Return the mean accuracy in percent, and the mean log loss if there is one."""
    scores = {}
    for X_train, y_train, X_test, y_test in splits:
        model = fit_model(X_train, y_train)
        scores.setdefault("accuracy", []).append(100 * model.score(X_test, y_test))
        if hasattr(model, "predict_proba"):
            loss = log_loss(y_test, model.predict_proba(X_test), labels=model.classes_)
            scores.setdefault("log_loss", []).append(loss)
    return {name: float(np.mean(values)) for name, values in scores.items()}


def get_baseline_scores(dataset_name, splits):
    """Return the scores of each of `BASELINES`, and compute those not in the cache.

    A change to `splits`, to this module or to scikit-learn's version is a cache miss.
    """
    digest = joblib.hash((splits, inspect.getsource(sys.modules[__name__])))
    cache_directory = Path(os.environ.get("QUALITY_CACHE", DEFAULT_CACHE_DIRECTORY))
    directory = cache_directory / sklearn.__version__ / f"{dataset_name}-{digest}"
    directory.mkdir(parents=True, exist_ok=True)
    scores = {}
    for name, fit_model in BASELINES.items():
        path = directory / f"{name}.json"
        if not path.exists():
            temporary_path = path.with_suffix(f".{os.getpid()}")
            temporary_path.write_text(json.dumps(measure_scores(fit_model, splits)))
            temporary_path.replace(path)
        scores[name] = json.loads(path.read_text())
    return scores
