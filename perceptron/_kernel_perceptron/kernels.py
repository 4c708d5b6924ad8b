"""The kernel functions, and the choice of `gamma` and of the training dtype."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.utils.extmath import safe_sparse_dot
from sklearn.utils.sparsefuncs import mean_variance_axis

from perceptron._kernel_perceptron import blocks
from perceptron._utils.arrays import Float64Array, IndexArray, RealArray

FeatureMatrix = Any  # A NumPy array or a SciPy CSR array.
KernelOption = str | Callable[[FeatureMatrix, FeatureMatrix], FeatureMatrix]

KERNEL_NAMES = "rbf", "poly", "linear", "precomputed"
# A distance computed from dot products loses precision as `gamma * norm(x) ** 2` grows.
# Up to these limits, a kernel value is accurate to about 1e-10 and 1e-5, respectively.
MAX_SCALED_NORM_F64 = 1e6
MAX_SCALED_NORM_F32 = 30
MIN_FEATURES_F32 = 100  # With fewer features, float32 saves little time.


@dataclass(frozen=True, slots=True)
class KernelFunction:
    """A kernel with the parameters of `sklearn.svm.SVC`, and a numeric `gamma`."""

    kernel: KernelOption
    gamma: float
    degree: int
    coef0: float

    def compute_gram(
        self,
        A: FeatureMatrix,
        row_indices: IndexArray,
        B: FeatureMatrix,
        column_indices: IndexArray,
        dtype: type = float,
    ) -> RealArray:
        """Return the kernel matrix of `A[row_indices]` and `B[column_indices]`.

        For "precomputed", `A` holds the kernel values and `B` is ignored.
        """
        if self.kernel == "precomputed":
            return _to_dense(A[np.ix_(row_indices, column_indices)])
        A = A[row_indices].astype(dtype, copy=False)
        B = B[column_indices].astype(dtype, copy=False)
        if callable(self.kernel):
            gram = _to_dense(self.kernel(A, B))
            shape = len(row_indices), len(column_indices)
            if gram.shape != shape:
                raise ValueError(
                    f"kernel must return an array of shape {shape}, got {gram.shape}."
                )
            return gram
        if self.kernel == "rbf":
            exponents = _compute_rbf_exponents(A, B, self.gamma)
            return np.exp(exponents, out=exponents)
        dot_products = safe_sparse_dot(A, B.T, dense_output=True)
        if self.kernel == "linear":
            return dot_products
        return (self.gamma * dot_products + self.coef0) ** self.degree


def resolve_gamma_and_dtype(
    X: FeatureMatrix, kernel: KernelOption, gamma: float | str
) -> tuple[float, type]:
    """Return the numeric `gamma`, and the narrowest dtype that training can use."""
    means, variances = _compute_column_moments(X)
    n_features = len(means)
    # "scale" uses X.var(), as SVC does, unless the column means dominate that variance.
    variance = variances.mean() + means.var()
    if kernel == "rbf" and variance > 10 * variances.mean():
        variance = variances.mean()
    gamma_options = {"scale": 1 / (n_features * variance or 1), "auto": 1 / n_features}
    gamma = float(gamma_options[gamma] if isinstance(gamma, str) else gamma)
    mean_squared_norm = (means**2 + variances).sum()
    use_float32 = (
        kernel == "rbf"
        and n_features >= MIN_FEATURES_F32
        and 1e-20 < mean_squared_norm < 1e20
        and gamma * mean_squared_norm < MAX_SCALED_NORM_F32
    )
    return gamma, np.float32 if use_float32 else float


def _to_dense(X: FeatureMatrix) -> RealArray:
    return X.toarray() if sparse.issparse(X) else np.asarray(X)


def _compute_column_moments(X: FeatureMatrix) -> tuple[Float64Array, Float64Array]:
    """Return the mean and variance of each column, without a full copy of `X`."""
    if sparse.issparse(X):
        return mean_variance_axis(X, axis=0)
    chunks = np.array_split(X, 1 + len(X) // blocks.BLOCK_SIZE)
    means = np.sum([chunk.sum(axis=0, dtype=float) for chunk in chunks], 0) / len(X)
    squared_deviations = [((chunk - means) ** 2).sum(axis=0) for chunk in chunks]
    return means, np.sum(squared_deviations, 0) / len(X)


def _compute_squared_norms(X: FeatureMatrix) -> RealArray:
    return (X * X).sum(axis=1) if sparse.issparse(X) else np.einsum("ij,ij->i", X, X)


def _compute_rbf_exponents(
    A: FeatureMatrix, B: FeatureMatrix, gamma: float
) -> RealArray:
    """Return `-gamma` times the squared distance between each row of `A` and of `B`."""
    a_norms = gamma * _compute_squared_norms(A)
    b_norms = gamma * _compute_squared_norms(B)
    if b_norms.max() > MAX_SCALED_NORM_F64:
        # Columns of large magnitude, such as timestamps, are subtracted pairwise to
        # avoid catastrophic cancellation.
        max_squares = _to_dense((B * B).max(axis=0)).ravel()
        is_large = gamma * max_squares > MAX_SCALED_NORM_F64 / 2 / B.shape[1]
        distances = cdist(
            _to_dense(A[:, is_large]), _to_dense(B[:, is_large]), "sqeuclidean"
        )
        exponents = _compute_rbf_exponents(A[:, ~is_large], B[:, ~is_large], gamma)
        return exponents - gamma * distances
    exponents = safe_sparse_dot(2 * gamma * A, B.T, dense_output=True)
    exponents -= a_norms[:, None]
    exponents -= b_norms
    return exponents
