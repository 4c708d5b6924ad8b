"""The arrays that training updates, and the selection of their active features."""

from dataclasses import dataclass
from functools import partial
from operator import setitem
from typing import Literal

import numpy as np

from perceptron._backend.protocol import Backend
from perceptron._backend.types import AverageState
from perceptron._utils.arrays import (
    CsrMatrix,
    Float64Array,
    IndexArray,
    Int32Array,
    Matrix,
)
from perceptron._utils.atomic import Mutation
from perceptron._utils.parallel import BLOCK_SIZE, iter_blocks

Order = Literal["C", "F"]
# With fewer weights, selecting the active features costs more time than it saves.
MIN_WEIGHTS_FOR_SELECTION = 2**15


def count_models(n_classes: int) -> int:
    """Return the number of rows of `coef_`."""
    return 1 if n_classes == 2 else n_classes


@dataclass(slots=True, eq=False)
class Model:
    """The current weights and intercepts, and the state of their average."""

    weights: Float64Array  # (n_models, n_features)
    intercept: Float64Array  # (n_models,)
    average: AverageState | None

    @staticmethod
    def from_weights(
        weights: Float64Array, intercept: Float64Array, average: bool
    ) -> "Model":
        """Return a model on these arrays, with an empty average if `average`."""
        if not average:
            return Model(weights, intercept, None)
        # Unlike `zeros_like`, `zeros` commits no memory until it is written to.
        average_state = AverageState(
            weight_sums=np.zeros(weights.shape, order=_get_order(weights)),
            intercept_sums=np.zeros(len(intercept)),
            step_counts=np.zeros(len(intercept)),
        )
        return Model(weights, intercept, average_state)

    @property
    def order(self) -> Order:
        """The memory order of `weights`."""
        return _get_order(self.weights)

    def get_arrays(self) -> tuple[Float64Array, ...]:
        """Return `weights`, `intercept` and the arrays of `average`, if any."""
        if self.average is None:
            return self.weights, self.intercept
        return self.weights, self.intercept, *self.average

    def copy(self, order: Order | None = None) -> "Model":
        """Return a copy in memory order `order`, by default that of `weights`."""
        order = order or _get_order(self.weights)
        average = self.average and AverageState(
            self.average.weight_sums.copy(order),
            self.average.intercept_sums.copy(),
            self.average.step_counts.copy(),
        )
        return Model(self.weights.copy(order), self.intercept.copy(), average)

    def is_zero(self, columns: IndexArray | None) -> bool:
        """Return whether all arrays are zero in `columns`. None means all columns."""
        for array in self.get_arrays():
            if columns is not None and array.ndim == 2:
                array = _gather_columns(array, columns)
            if np.count_nonzero(array):
                return False
        return True

    def gather_columns(self, columns: IndexArray | None) -> "Model":
        """Return a copy of `columns`. None means all columns."""
        if columns is None:
            return self.copy()
        average = self.average and AverageState(
            _gather_columns(self.average.weight_sums, columns),
            self.average.intercept_sums.copy(),
            self.average.step_counts.copy(),
        )
        weights = _gather_columns(self.weights, columns)
        return Model(weights, self.intercept.copy(), average)

    def scatter_columns(
        self, source: "Model", columns: IndexArray | None
    ) -> list[Mutation]:
        """Return the mutations that would write `source` to `columns`."""
        if columns is None and self.average is None:
            return [
                partial(setitem, self.weights, ..., source.weights),
                partial(setitem, self.intercept, ..., source.intercept),
            ]
        mutations: list[Mutation] = []
        for target, values in zip(self.get_arrays(), source.get_arrays(), strict=True):
            if columns is None or target.ndim == 1:
                mutations.append(partial(setitem, target, ..., values))
            elif values.size <= BLOCK_SIZE:
                mutations.append(partial(setitem, target.T, columns, values.T))
            else:
                mutations += [
                    partial(setitem, target.T, columns[block], values.T[block])
                    for block in iter_blocks(len(columns), len(target))
                ]
        return mutations

    def get_group(self, group: slice) -> "Model":
        """Return a view of the rows `group`."""
        if group.stop - group.start == len(self.intercept):
            return self
        average = self.average and AverageState(
            *[array[group] for array in self.average]
        )
        return Model(self.weights[group], self.intercept[group], average)

    def set_group(self, group: slice, source: "Model") -> None:
        """Copy `source` into the rows `group`."""
        if source is self:
            return
        for target, values in zip(self.get_arrays(), source.get_arrays(), strict=True):
            target[group] = values

    def compute_coef(self) -> Float64Array:
        """Return the weights that predict: their mean, or `weights` itself."""
        if self.average is None:
            return self.weights
        weight_sums, _, step_counts = self.average
        return _compute_mean(self.weights, weight_sums, step_counts[:, None])

    def compute_intercept(self) -> Float64Array:
        """Return the intercepts that predict: their mean, or `intercept` itself."""
        if self.average is None:
            return self.intercept
        _, intercept_sums, step_counts = self.average
        return _compute_mean(self.intercept, intercept_sums, step_counts)

    def add_classes(self, class_indices: Int32Array, n_classes: int) -> "Model":
        """Return a model of `n_classes` rows, with the current ones at `class_indices`.

        The rows of the new classes are zero.
        """

        def expand_array(array: Float64Array) -> Float64Array:
            expanded = np.zeros((n_classes, *array.shape[1:]), order=self.order)
            if len(array) > 1:
                expanded[class_indices] = array
            else:  # A binary model scores the second class against the first.
                expanded[class_indices] = [0.0 - array[0], array[0]]
            return expanded

        average = self.average and AverageState(
            expand_array(self.average.weight_sums),
            expand_array(self.average.intercept_sums),
            np.abs(expand_array(self.average.step_counts)),
        )
        return Model(expand_array(self.weights), expand_array(self.intercept), average)


def _get_order(array: Float64Array) -> Order:
    return "F" if array.flags.f_contiguous else "C"


def _compute_mean(
    values: Float64Array, sums: Float64Array, step_counts: Float64Array
) -> Float64Array:
    mean = values * step_counts
    mean += sums
    mean /= step_counts
    return mean


def _gather_columns(array: Float64Array, columns: IndexArray) -> Float64Array:
    if array.flags.f_contiguous:
        return array.T.take(columns, axis=0).T
    # `take` is faster than indexing, but first copies an array that is not contiguous.
    return array.take(columns, 1) if array.flags.c_contiguous else array[:, columns]


def select_active_features(
    backend: Backend, X: Matrix, n_models: int, weights: Float64Array | None = None
) -> tuple[Matrix, IndexArray | None]:
    """Return sparse `X` restricted to the columns that it uses, and their indices.

    The cost of a call is then independent of `n_features`. The columns in which
    `weights` is nonzero are selected too. If the selection would save no time, return
    `X` and None.
    """
    if not isinstance(X, CsrMatrix):
        return X, None
    n_samples, n_features = X.shape
    if n_models * n_features < max(MIN_WEIGHTS_FOR_SELECTION, 2 * X.size):
        return X, None
    columns, remapped_indices = backend.remap_columns(X)
    if weights is not None:
        is_extra_column = np.asarray(weights.any(axis=0))
        is_extra_column[columns] = False
        columns = np.concatenate([columns, np.flatnonzero(is_extra_column)])
    if not 0 < 3 * len(columns) <= n_features:
        return X, None
    shape = n_samples, len(columns)
    return CsrMatrix(X.data, remapped_indices, X.indptr, shape), columns


def sparsify_if_mostly_zero(X: Matrix, n_models: int) -> Matrix:
    """Convert a few wide dense rows to CSR, so that active features can be selected."""
    n_samples, n_features = X.shape
    if (
        n_features < MIN_WEIGHTS_FOR_SELECTION
        or isinstance(X, CsrMatrix)
        or 2 * n_samples > n_models + 1
    ):
        return X
    rows, columns = np.divmod(np.flatnonzero(X != 0), n_features)
    if 16 * len(rows) > n_features:
        return X
    indptr = rows.searchsorted(np.arange(n_samples + 1))
    return CsrMatrix(X[rows, columns], columns, indptr, (n_samples, n_features))
