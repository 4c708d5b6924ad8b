"""Small batches on models of hashed text, which have millions of weights."""

from functools import partial
from itertools import cycle

import datasets
import numpy as np
from baselines import make_sgd_classifier
from sklearn import linear_model

from cases import LIBRARY, BenchmarkCase, LazyCall
from perceptron.sklearn import Perceptron

BATCH_SIZE = 1000
N_SAMPLES = 20 * BATCH_SIZE


def make_calls(fit_and_bind, average=False, **params):
    """Apply `fit_and_bind` to this library's estimator and to scikit-learn's."""
    if average:
        sklearn_model = make_sgd_classifier(average=True)
    else:
        sklearn_model = linear_model.Perceptron(**params)
    return {
        LIBRARY: fit_and_bind(Perceptron(average=average, **params)),
        "scikit-learn": LazyCall(fit_and_bind, sklearn_model),
    }


def prepare_partial_fit(n_features, n_classes, **params):
    """Return calls that each pass the next batch to `partial_fit`."""
    X, y = datasets.load_hashed_wordnet(n_features, N_SAMPLES)
    batches = [
        (X[start : start + BATCH_SIZE], y[start : start + BATCH_SIZE] % n_classes)
        for start in range(0, len(y), BATCH_SIZE)
    ]

    def fit_next_batch(model, batch_iterator):
        model.partial_fit(*next(batch_iterator), np.arange(n_classes))

    def fit_and_bind(model):
        call = partial(fit_next_batch, model, cycle(batches))
        call()  # The first call allocates the weights.
        return call

    return make_calls(fit_and_bind, **params)


def prepare_coef_access(dense):
    """Return calls that each fit one sample with an L2 penalty, then read `coef_`."""
    X, y = datasets.load_hashed_wordnet(2**18, N_SAMPLES)
    sample = X[:1].toarray() if dense else X[:1]

    def fit_and_get_coef(model):
        return model.partial_fit(sample, y[:1] % 20).coef_

    def fit_and_bind(model):
        return partial(fit_and_get_coef, model.partial_fit(X, y % 20, range(20)))

    return make_calls(fit_and_bind, penalty="l2")


def prepare_predict(n_samples, dense=False, sparsify=False, **params):
    X, y = datasets.load_hashed_wordnet(2**18, N_SAMPLES)

    def fit_and_bind(model):
        model.partial_fit(X, y % 20, range(20))
        if sparsify:
            model.sparsify()
        X_test = X[:n_samples]
        return partial(model.predict, X_test.toarray() if dense else X_test)

    return make_calls(fit_and_bind, **params)


make_case = partial(BenchmarkCase, "Wide models", baselines=("scikit-learn",), target=2)
# name: (estimator parameters, target)
VARIANTS = {
    "plain": ({}, 2),
    "averaged": ({"average": True}, 5),
    **{penalty: ({"penalty": penalty}, 1) for penalty in ("l2", "l1", "elasticnet")},
}
CASES = [
    *(
        make_case(
            f"partial_fit, 1,000 rows, {n_classes} classes x 2^{exponent}, {variant}",
            partial(prepare_partial_fit, 2**exponent, n_classes, **params),
            target=target,
            quick=exponent == 20,
        )
        for exponent, n_classes in ((18, 2), (18, 45), (20, 5))
        for variant, (params, target) in VARIANTS.items()
    ),
    make_case(
        "partial_fit and coef_, one sparse row, l2",
        partial(prepare_coef_access, dense=False),
        target=1,
    ),
    make_case(
        "partial_fit and coef_, one dense row, l2",
        partial(prepare_coef_access, dense=True),
        target=1,
    ),
    make_case(
        "predict, one sparse row, 20 classes x 2^18", partial(prepare_predict, 1)
    ),
    make_case("the same, averaged", partial(prepare_predict, 1, average=True)),
    make_case("the same, after sparsify", partial(prepare_predict, 1, sparsify=True)),
    make_case(
        "1,000 rows after sparsify", partial(prepare_predict, 1000, sparsify=True)
    ),
    make_case("one dense row", partial(prepare_predict, 1, dense=True)),
]
