"""Random datasets, with sizes on both sides of each dispatch threshold."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import sparse


@dataclass(frozen=True)
class Dataset:
    X: object  # a float64 array or CSR array, whose values `dtype` holds exactly
    y: np.ndarray
    dtype: str = "f8"
    layout: str = "C"

    def get_rows(self, rows, widen_float32=False):
        """Return a copy of a slice of X, in the dataset's dtype and layout."""
        dtype = "f8" if widen_float32 and self.dtype == "f4" else self.dtype
        X = self.X[rows]
        if sparse.issparse(X):
            # `astype` would sort the indices.
            arrays = X.data.astype(dtype), X.indices.copy(), X.indptr.copy()
            return sparse.csr_array(arrays, X.shape)
        if self.layout == "strided":
            return np.repeat(X.astype(dtype), 2, axis=1)[:, ::2]
        return np.array(X, dtype, order=self.layout)


def draw_choice(rng, options):
    """Return a random element, without converting it to a NumPy scalar."""
    return options[rng.integers(len(options))]


def draw_labels(rng, X, n_classes, noise):
    """Label X by a random linear model, and randomize a fraction `noise` of y."""
    scores = X @ rng.normal(size=(X.shape[1], n_classes))
    y = np.argmax(scores - np.median(scores, axis=0), axis=1)
    y = np.where(rng.random(len(y)) < noise, rng.integers(n_classes, size=len(y)), y)
    y[:n_classes] = range(n_classes)
    return y


def draw_values(rng, shape, dtype):
    """Return values that `dtype` holds exactly. Most kinds give many tied scores."""
    kinds = ["binary", "counts", "bytes"]
    if dtype == "f4":
        kinds += ["normal", "tenths"]
    if dtype == "f8":
        kinds += ["normal", "normal", "tenths", "pixels", "unscaled", "huge", "tiny"]
    kind = draw_choice(rng, kinds)
    if kind in ("binary", "tenths"):
        X = (rng.random(shape) < 0.3) * (0.1 if kind == "tenths" else 1.0)
    elif kind in ("counts", "bytes", "pixels"):
        X = rng.integers(4 if kind == "counts" else 256, size=shape)
        X = X / (255 if kind == "pixels" else 1)
    else:
        scales = {
            "normal": 1.0,
            "unscaled": 10.0 ** rng.uniform(-3, 6, shape[-1]),
            "huge": draw_choice(rng, [1e20, 1e152, 1e153, 1e154]),
            "tiny": draw_choice(rng, [1e-20, 1e-160]),
        }
        X = rng.normal(size=shape) * scales[kind]
    return X.astype(dtype).astype(float)


SAMPLE_COUNTS = [201, 202, 203, 255, 256, 257, 300, 513]
DTYPES = ["f8"] * 7 + ["f4", "u1", "i4", "f2", ">f8"]
LAYOUTS = ["C", "C", "C", "C", "F", "strided"]


def make_dense(
    rng,
    class_counts,
    feature_counts,
    sample_counts=SAMPLE_COUNTS,
    dtypes=DTYPES,
    layouts=LAYOUTS,
):
    n_classes, dtype = draw_choice(rng, class_counts), draw_choice(rng, dtypes)
    n_samples = max(draw_choice(rng, sample_counts), n_classes)
    X = draw_values(rng, (n_samples, draw_choice(rng, feature_counts)), dtype)
    y = draw_labels(rng, X, n_classes, draw_choice(rng, [0, 0.05, 0.3]))
    return Dataset(X, y, dtype, draw_choice(rng, layouts))


def make_quantizable(rng, class_counts, shuffle):
    """Return a dense dataset whose size is near the minimum for quantization."""
    n_features = draw_choice(
        rng, [24, 130, 300, 300] if shuffle else [47, 48, 130, 300]
    )
    min_n_samples = -(-(2**16 if shuffle else 2**19) // n_features)
    sample_counts = [min_n_samples + offset for offset in (-1, 0, 0, 1, 2, 3)]
    return make_dense(rng, class_counts, [n_features], sample_counts, ["f8"], ["C"])


def make_screenable(rng):
    """Return classes that wide gaps separate, except for a few samples."""
    n_samples = draw_choice(rng, [4095, 4096, 4097, 4500, 5000])
    X = rng.normal(size=(n_samples, draw_choice(rng, [1, 2, 3, 3, 8, 9, 32, 33])))
    X = np.round(X * 16) / 16 if rng.random() < 0.5 else X
    X[30:, 0] += 8 * np.sign(X[30:, 0])
    y = (X[:, 0] > 0).astype(int)
    X[30:34], y[30:34] = X[0] / 8, [0, 1, 0, 1]
    if rng.random() < 0.5:
        X[-1], y[-1] = np.eye(X.shape[1])[0] * 1e308, 1  # Its score overflows.
    return Dataset(X, y, layout=draw_choice(rng, LAYOUTS))


def make_sparse(rng, class_counts, feature_counts, row_lengths):
    """Return CSR rows. Their indices may be unsorted, with duplicates."""
    n_samples, n_features = (
        draw_choice(rng, SAMPLE_COUNTS),
        draw_choice(rng, feature_counts),
    )
    lengths = rng.poisson(draw_choice(rng, row_lengths), n_samples)
    indptr = np.cumsum([0, *lengths], dtype=np.int32)
    vocabulary = rng.choice(n_features, min(n_features, 300), replace=False)
    indices = rng.choice(vocabulary, indptr[-1]).astype(np.int32)
    dtype = draw_choice(rng, ["f8"] * 6 + ["f4", "i8"])
    data = draw_values(rng, indices.shape, dtype)
    X = sparse.csr_array((data, indices, indptr), (n_samples, n_features))
    if rng.random() < 0.6:
        X.sum_duplicates()
        X.data = X.data.astype(dtype).astype(float)
        if rng.random() < 0.4:  # a binary bag of words
            X.data[:] = 1
    y = draw_labels(rng, X, draw_choice(rng, class_counts), draw_choice(rng, [0, 0.05]))
    return Dataset(X, y, dtype)


def make_mostly_zero(rng):
    """Return a few dense rows, which `partial_fit` and `predict` may convert to CSR."""
    dataset = make_sparse(rng, [2, 3, 5], [2**15 - 1, 2**15], [6])
    return Dataset(dataset.X[:8].toarray(), dataset.y[:8])


MULTICLASS = [3] * 6 + [4, 4, 5, 5, 8, 9, 17, 33]
make_narrow = partial(make_dense, feature_counts=[1, 2, 3, 4, 5, 8, 9, 15, 16, 17, 23])
make_wide = partial(make_dense, feature_counts=[24, 25, 31, 32, 33, 64, 65, 130, 257])
make_bag_of_words = partial(
    make_sparse, feature_counts=[40, 200, 300], row_lengths=[3, 10, 31, 33, 45, 60]
)
make_hashed = partial(
    make_sparse, feature_counts=[4000, 2**15 - 1, 2**15, 2**17], row_lengths=[4, 40]
)
