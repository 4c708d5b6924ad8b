"""The estimator on pandas, polars and Arrow data frames."""

from functools import partial

import datasets
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from sklearn import linear_model

from cases import LIBRARY, BenchmarkCase, LazyCall
from cases.estimator import prepare_fit
from perceptron.sklearn import Perceptron


def make_float_frame(n_samples, n_features):
    X, y = datasets.make_dense_data(n_samples, n_features, noise=0.05)
    return pd.DataFrame(X).add_prefix("x"), y


def make_mixed_frame(convert=lambda frame: frame, grade_dtype="int64"):
    """Return 30 float columns, one column of `grade_dtype` and one boolean column."""
    frame, y = make_float_frame(30_000, 30)
    grades = pd.Series(np.arange(len(y)) % 5, dtype=grade_dtype)
    return convert(frame.assign(grade=grades, flag=frame["x0"] > 0)), y


def make_sparse_frame():
    categories = np.random.default_rng(0).integers(2000, size=30_000)
    frame = pd.get_dummies(categories, sparse=True, prefix="is", dtype=float)
    return frame, categories % 7 == np.arange(30_000) % 7


def prepare_predict(load_data):
    X, y = load_data()

    def fit_and_bind(cls):
        return partial(cls().fit(X, y).predict, X)

    return {
        LIBRARY: fit_and_bind(Perceptron),
        "scikit-learn": LazyCall(fit_and_bind, linear_model.Perceptron),
    }


DATASETS = {
    **{
        f"{n_samples:,} x {n_features} floats": partial(
            make_float_frame, n_samples, n_features
        )
        for n_samples, n_features in ((10_000, 20), (200_000, 20), (20_000, 400))
    },
    "mixed columns": make_mixed_frame,
    "a categorical column": partial(make_mixed_frame, grade_dtype="category"),
    "nullable columns": partial(make_mixed_frame, pd.DataFrame.convert_dtypes),
    "object columns": partial(make_mixed_frame, lambda frame: frame.astype(object)),
    "polars": partial(make_mixed_frame, pl.from_pandas),
    "Arrow": partial(make_mixed_frame, pa.table),
    "2,000 sparse columns": make_sparse_frame,
}
CASES = [
    BenchmarkCase(
        "Frames",
        f"{method}, {name}",
        partial(prepare, load_data),
        baselines=("scikit-learn",),
        target=3 if method == "fit" and load_data is not make_sparse_frame else 1,
        quick=load_data is make_mixed_frame,
    )
    for method, prepare in (("fit", prepare_fit), ("predict", prepare_predict))
    for name, load_data in DATASETS.items()
]
