"""Conversion between this estimator and scikit-learn's, through public attributes."""

from copy import deepcopy
from typing import TypeVar

import numpy as np
from sklearn import config_context
from sklearn.base import BaseEstimator

from perceptron._validation.sparse import is_sparse

Estimator = TypeVar("Estimator", bound=BaseEstimator)
_COPIED_ATTRIBUTES = "classes_", "n_features_in_", "feature_names_in_", "n_iter_", "t_"


def copy_fitted_state(source: BaseEstimator, target: Estimator) -> Estimator:
    """Copy the parameters and fitted attributes that both classes have to `target`."""
    source_params = source.get_params(deep=False)
    shared_names = [name for name in target.get_params() if name in source_params]
    target.set_params(**{name: deepcopy(source_params[name]) for name in shared_names})
    routing = source.get_metadata_routing()
    with config_context(enable_metadata_routing=True):
        for method in "fit", "partial_fit", "score":
            requests = {
                name: alias
                for name, alias in getattr(routing, method).requests.items()
                if alias is not None
            }
            if requests:
                getattr(target, f"set_{method}_request")(**requests)
    if (coef := getattr(source, "coef_", None)) is None:
        return target
    for name in _COPIED_ATTRIBUTES:
        if hasattr(source, name):
            setattr(target, name, deepcopy(getattr(source, name)))
    if is_sparse(coef):
        target.coef_ = coef.astype(np.float64)
    else:
        target.coef_ = np.array(coef, np.float64, order="C", ndmin=2)
    target.intercept_ = np.full(target.coef_.shape[0], source.intercept_, np.float64)
    if hasattr(target, "classes_"):
        target.classes_ = np.asarray(target.classes_)
    return target
