"""The averaged classifier gives the reference's results on each solver it uses."""

import pickle

import numpy as np
from differential.sequences import limit_sample_count, make_sequence
from scipy import sparse

from perceptron import sklearn
from perceptron.pure import sklearn as pure_sklearn

SEQUENCES_PER_TEST = 250
MAX_EPOCH_WORK = 12_000
SOLVERS_WITH_SCALING = {
    "binary_batched",
    "binary_csr",
    "binary_dense_f64",
    "multiclass_generic",
    "multiclass_low_dim",
    "multiclass_tiled",
}


def record_history(cls, sequence):
    """Yield the state after each call of `sequence`, or the call's error."""
    dataset = limit_sample_count(sequence.dataset, MAX_EPOCH_WORK)
    model = cls(max_iter=3, random_state=sequence.random_seed)
    classes, n_samples = np.unique(dataset.y), len(dataset.y)
    for method, rows in sequence.calls:
        if method == "pickle":
            model = pickle.loads(pickle.dumps(model))
        elif method == "sparsify":
            model.sparsify()
        elif method != "set_params":
            rows = np.arange(n_samples)[
                rows if rows.start is None else slice(rows.stop)
            ]
            keywords = {} if method == "fit" else {"classes": classes}
            if sequence.sample_weight is not None:
                keywords["sample_weight"] = sequence.sample_weight[rows]
            try:
                getattr(model, method)(
                    dataset.get_rows(rows), dataset.y[rows], **keywords
                )
            except ValueError as error:
                yield str(error)
                return
        X = dataset.get_rows(slice(9))
        yield model.predict_proba(X), model.predict_log_proba(X[:1]), model.mistakes_
        coef = model.coef_.toarray() if sparse.issparse(model.coef_) else model.coef_
        yield coef.copy(), model.intercept_.copy(), model.temperature_


def test_sequences_give_the_references_results(compiled_backend, monkeypatch):
    trainers, make_trainer = [], compiled_backend.make_estimator_trainer

    def record_trainer(data, *arguments):
        trainer = make_trainer(data, *arguments)
        if data.scaling is not None:
            trainers.append(trainer)
        return trainer

    monkeypatch.setattr(compiled_backend, "make_estimator_trainer", record_trainer)
    for seed in range(0, 3 * SEQUENCES_PER_TEST, 3):
        sequence = make_sequence(seed)
        if sequence.dataset.X.shape[1] > 5000:  # The reference would take too long.
            continue
        expected = list(
            record_history(pure_sklearn.AveragedPerceptronClassifier, sequence)
        )
        compiled_backend.set_error_bound_factor(sequence.error_bound_factor)
        try:
            actual = list(
                record_history(sklearn.AveragedPerceptronClassifier, sequence)
            )
        finally:
            compiled_backend.set_error_bound_factor(1.0)
        np.testing.assert_equal(actual, expected, f"seed {seed}")
    assert (
        set().union(*(each.used_solvers for each in trainers)) == SOLVERS_WITH_SCALING
    )
