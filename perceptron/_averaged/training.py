"""Training and calibration in one run of the averaged multiclass perceptron.

All scores are in units of the margin, so the solver's margin is 1.
"""

from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

import numpy as np

from perceptron._averaged.calibration import (
    PRIOR_CALIBRATION,
    Calibration,
    update_calibration,
)
from perceptron._averaged.dataset import (
    Normalization,
    compute_sq_norms,
    compute_step_weights,
    draw_subset,
    estimate_normalization,
    estimate_scaling,
    gather_dense_rows,
    gather_sparse_rows,
    whiten_if_small,
)
from perceptron._averaged.scaling import convert_to_raw_features
from perceptron._backend.predict import compute_scores
from perceptron._backend.protocol import Backend
from perceptron._backend.types import SolverParams, TrainingData
from perceptron._linear.model import Model, count_models, select_active_features
from perceptron._linear.params import TrainingOptions
from perceptron._linear.plan import count_training_samples
from perceptron._linear.seeds import MAX_SEED
from perceptron._linear.stopping import EpochDriver, open_progress_bar
from perceptron._utils.arrays import CsrMatrix, Float64Array, IndexArray, Matrix
from perceptron._utils.parallel import iter_blocks
from perceptron._utils.progress import (
    ProgressCallback,
    get_epochs_per_redraw,
)

# An update by a typical row changes its score difference by this much. The intercept
# counts as a constant feature, whose square is this fraction of a row's squared norm.
UPDATE_PER_MARGIN = 0.8
INTERCEPT_SQ_NORM = 0.5
# max_iter="auto" aims at this many steps, within the limits on epochs.
TARGET_STEPS = 10_000
MIN_EPOCHS, MAX_EPOCHS = 4, 25
# At most this fraction of the samples is held out, for this fraction of the epochs.
HELD_OUT_SAMPLES = 0.2
HELD_OUT_EPOCHS = 0.3
MAX_CALIBRATION_ROWS = 1000
# The later epochs increase the norm of the weights. The best temperature grows by
# about this power of that factor.
TEMPERATURE_GROWTH = 0.75


class AveragedParams(NamedTuple):
    """The validated parameters that training reads."""

    margin_scale: float
    max_iter: int | None  # None chooses it from the number of samples.
    verbose: int


class TrainingResult(NamedTuple):
    calibration: Calibration
    mistakes: list[int]  # in each epoch


def make_zero_model(
    backend: Backend, X: Matrix, n_classes: int, average: bool
) -> Model:
    n_models, n_features = count_models(n_classes), X.shape[1]
    is_column_major = isinstance(X, CsrMatrix) or n_features < backend.MIN_F32_FEATURES
    weights = np.zeros((n_models, n_features), order="F" if is_column_major else "C")
    return Model.from_weights(weights, np.zeros(n_models), average)


def fit_averaged_model(
    backend: Backend,
    data: TrainingData,
    n_classes: int,
    params: AveragedParams,
    rng: np.random.RandomState,
) -> tuple[Model, TrainingResult]:
    """Return the mean model, which applies to the raw features and has no average."""
    X_active, columns = select_active_features(backend, data.X, count_models(n_classes))
    subset = draw_subset(rng, data)
    scaling = estimate_scaling(backend, X_active, subset, is_stream=False)
    active_data = data._replace(X=X_active, scaling=scaling)
    active_data, whitening = whiten_if_small(backend, active_data, subset)
    sq_norms = compute_sq_norms(backend, active_data.X, active_data.scaling)
    normalization = estimate_normalization(active_data, sq_norms, subset)

    model = make_zero_model(backend, X_active, n_classes, average=True)
    run = TrainingRun(backend, active_data, sq_norms, normalization, model, params, rng)
    n_epochs = params.max_iter or min(
        MAX_EPOCHS, max(MIN_EPOCHS, TARGET_STEPS // count_training_samples(run.data))
    )
    result = run.train_and_calibrate(n_epochs, subset)

    mean_model = _replace_by_mean(model)
    if whitening is not None:
        mean_model.weights[...] = mean_model.weights @ whitening.T
    convert_to_raw_features(mean_model, scaling)
    if columns is None:
        return mean_model, result
    full_model = make_zero_model(backend, data.X, n_classes, average=False)
    for mutation in full_model.scatter_columns(mean_model, columns):
        mutation()
    return full_model, result


def _replace_by_mean(model: Model) -> Model:
    """Return the mean of `model`, which is overwritten to save memory."""
    assert model.average
    weight_sums, _, step_counts = model.average
    weight_sums /= step_counts[:, None]
    model.weights += weight_sums
    return Model(model.weights, model.compute_intercept(), None)


class TrainingRun:
    """Trains an averaged `model` in place. It applies to the scaled features."""

    def __init__(
        self,
        backend: Backend,
        data: TrainingData,
        sq_norms: Float64Array,
        normalization: Normalization,
        model: Model,
        params: AveragedParams,
        rng: np.random.RandomState,
    ) -> None:
        self.backend, self.model, self.rng = backend, model, rng
        self.verbose = params.verbose
        weights = compute_step_weights(data.sample_weight, sq_norms, normalization)
        is_excluded = None
        if data.sample_weight is not None and not data.sample_weight.all():
            is_excluded = data.sample_weight == 0  # They must not count in the mean.
        self.data = data._replace(sample_weight=weights, validation_mask=is_excluded)
        scaling = data.scaling
        if scaling and scaling.offset is None and scaling.scale.min() == 1:
            self.data = self.data._replace(scaling=None)  # Updates need not read it.
        is_binary = len(model.intercept) == 1
        # The joint rule changes the score difference through two models.
        score_change = params.margin_scale * normalization.sq_norm * (2 - is_binary)
        self.solver_params = SolverParams(
            eta=UPDATE_PER_MARGIN / score_change,
            intercept_rate=INTERCEPT_SQ_NORM * normalization.sq_norm,
            margin=1.0,
            is_binary=is_binary,
            is_joint=not is_binary,
            penalty=None,
            max_epochs=1,
            objective=None,
        )

    def train_and_calibrate(self, n_epochs: int, subset: IndexArray) -> TrainingResult:
        """Run `n_epochs`. Calibrate on rows of `subset` that the first ones omit."""
        n_samples = count_training_samples(self.data)
        held_out = subset[
            : min(MAX_CALIBRATION_ROWS, int(HELD_OUT_SAMPLES * n_samples))
        ]
        options = _FIXED_EPOCHS._replace(max_iter=n_epochs, verbose=self.verbose)
        with open_progress_bar(options, 1) as report:
            if len(held_out) == 0:
                mistakes = self.run_epochs(self.data, n_epochs, report)
                return TrainingResult(PRIOR_CALIBRATION, mistakes)
            is_held_out = np.zeros(len(self.data.y_encoded), bool)
            is_held_out[held_out] = True
            first_mask = is_held_out
            if self.data.validation_mask is not None:
                first_mask = is_held_out | self.data.validation_mask
            n_first_epochs = max(1, round(HELD_OUT_EPOCHS * n_epochs))
            first_data = self.data._replace(validation_mask=first_mask)
            mistakes = self.run_epochs(first_data, n_first_epochs, report)
            temperature, precision = self.estimate_calibration(
                PRIOR_CALIBRATION, held_out
            )
            first_sq_norm = self._compute_mean_sq_norm()
            if n_epochs > 1:
                mistakes += self.run_epochs(
                    self.data, n_epochs - n_first_epochs, report
                )
            else:  # Complete the only epoch.
                rest = self.data._replace(validation_mask=~is_held_out)
                mistakes[0] += self.run_epochs(rest, 1, None)[0]
        last_sq_norm = self._compute_mean_sq_norm()
        if first_sq_norm > 0 and last_sq_norm > 0:
            temperature *= (last_sq_norm / first_sq_norm) ** (TEMPERATURE_GROWTH / 2)
        return TrainingResult(Calibration(temperature, precision), mistakes)

    def run_epochs(
        self, data: TrainingData, n_epochs: int, report: ProgressCallback | None
    ) -> list[int]:
        """Train on the unmasked rows of `data`, and return each epoch's mistakes."""
        model = self.model
        trainer = self.backend.make_estimator_trainer(
            data,
            self.solver_params._replace(max_epochs=n_epochs),
            model.weights,
            model.intercept,
            model.average,
            int(self.solver_params.is_binary),
            1 + int(self.rng.random_sample() * (MAX_SEED - 1)),
            None,
        )
        options = _FIXED_EPOCHS._replace(max_iter=n_epochs)
        n_samples = count_training_samples(data)
        driver = EpochDriver(trainer, model, slice(None), n_samples, 1, options)
        batch_epochs = get_epochs_per_redraw(data.X.size) if report else n_epochs
        driver.run_until_stopped(batch_epochs, report)
        return driver.get_mistakes()[0]

    def estimate_calibration(
        self, prior: Calibration, indices: IndexArray
    ) -> Calibration:
        """Update `prior` with the mean model's scores for the rows `indices`."""
        X, weights = self.data.X, self.data.sample_weight
        indices = indices[:MAX_CALIBRATION_ROWS]
        if len(indices) == 0:  # All weights of the batch are zero.
            return prior
        batches: Iterable[Matrix]
        if isinstance(X, CsrMatrix):
            batches = [gather_sparse_rows(X, indices)]
        else:
            batches = (
                gather_dense_rows(X, indices[block], self.data.scaling)
                for block in iter_blocks(len(indices), X.shape[1])
            )
        scores = np.concatenate([self._compute_mean_scores(rows) for rows in batches])
        weights = None if weights is None else weights[indices]
        return update_calibration(
            self.backend, prior, scores, self.data.y_encoded[indices], weights
        )

    def _compute_mean_scores(self, rows: Matrix) -> Float64Array:
        """Scores are linear in the model, so the mean weights need no array."""
        model = self.model
        assert model.average
        weight_sums, intercept_sums, step_counts = model.average
        scores = compute_scores(self.backend, rows, weight_sums, intercept_sums)
        scores /= np.maximum(step_counts, 1)
        scores += compute_scores(self.backend, rows, model.weights, model.intercept)
        return scores

    def _compute_mean_sq_norm(self) -> float:
        """Return the squared norm of `weights + weight_sums / step_count`."""
        assert self.model.average
        weights = self.model.weights.ravel("K")
        sums = self.model.average.weight_sums.ravel("K")
        n_steps = self.model.average.step_counts[0]
        dot = partial(np.einsum, "i,i")  # With BLAS, the thread count changes the sum.
        cross_term = 2 * dot(weights, sums) + dot(sums, sums) / n_steps
        return float(dot(weights, weights) + cross_term / n_steps)


_FIXED_EPOCHS = TrainingOptions(
    max_iter=1,
    tol=None,
    n_iter_no_change=1,
    shuffle=True,
    random_state=None,
    early_stopping=False,
    validation_fraction=0.0,
    n_jobs=None,
    verbose=0,
    skip_repeated_epochs=True,
    allow_extended_training=False,
)
