"""Training on one batch of a stream, with the scaling that its first batch fixed."""

from typing import NamedTuple, TypedDict

import numpy as np
from scipy.sparse import csr_array

from perceptron._averaged.calibration import Calibration
from perceptron._averaged.dataset import (
    Normalization,
    compute_sq_norms,
    draw_subset,
    estimate_normalization,
    estimate_scaling,
)
from perceptron._averaged.scaling import (
    convert_to_raw_features,
    convert_to_scaled_features,
)
from perceptron._averaged.training import AveragedParams, TrainingResult, TrainingRun
from perceptron._backend.protocol import Backend
from perceptron._backend.types import ColumnScaling, TrainingData
from perceptron._linear.model import Model, select_active_features
from perceptron._utils.arrays import CsrMatrix, Float64Array, IndexArray, Matrix
from perceptron._utils.atomic import Mutation

# The model changes along the stream, so older evidence about the temperature counts
# for no more than a few hundred samples.
MAX_PRECISION = 200.0


class StreamState(TypedDict):
    """What a stream keeps besides its model. It is pickled, so it is plain data."""

    offset: Float64Array | None  # None if the first batch was sparse
    scaled_columns: IndexArray  # in ascending order. All others have the scale 1.
    scales: Float64Array  # of these columns
    sq_norm: float  # These two are a `Normalization`.
    sample_weight: float
    precision: float  # of the calibration


class BatchUpdate(NamedTuple):
    """The outcome of a batch that has not been written to the model yet."""

    result: TrainingResult
    stream: StreamState
    active_model: Model  # a trained copy of the active columns
    mutations: list[Mutation]  # These write it to the model.


def compute_batch_update(
    backend: Backend,
    data: TrainingData,
    model: Model,
    stream: StreamState | None,
    temperature: float | None,
    params: AveragedParams,
    rng: np.random.RandomState,
) -> BatchUpdate:
    """Train a copy of the active columns for one epoch. `model` is not modified.

    `model` applies to the raw features. `stream` is None for the first batch, and
    `temperature` is None if `model` is untrained.
    """
    X = data.X
    if stream and stream["offset"] is not None and isinstance(X, CsrMatrix):
        # Centered rows are dense anyway.
        X = csr_array((X.data.astype(float), X.indices, X.indptr), X.shape).toarray()
    X, columns = select_active_features(backend, X, len(model.intercept))
    subset = draw_subset(rng, data)
    if stream is None:
        scaling = estimate_scaling(backend, X, subset, is_stream=True)
    else:
        scaling = _get_active_scaling(stream, X, columns)
    data = data._replace(X=X, scaling=scaling)
    sq_norms = compute_sq_norms(backend, X, scaling)
    if stream is None:
        normalization = estimate_normalization(data, sq_norms, subset)
        stream = _make_stream_state(scaling, columns, normalization)
    normalization = Normalization(stream["sq_norm"], stream["sample_weight"])

    active_model = model.gather_columns(columns)
    convert_to_scaled_features(active_model, scaling)
    run = TrainingRun(backend, data, sq_norms, normalization, active_model, params, rng)
    if temperature is None:
        result = run.train_and_calibrate(1, subset)
    else:
        # The model has not been trained on this batch yet, so its scores are held out.
        prior = Calibration(temperature, min(stream["precision"], MAX_PRECISION))
        calibration = run.estimate_calibration(prior, subset)
        result = TrainingResult(calibration, run.run_epochs(run.data, 1, None))
    convert_to_raw_features(active_model, scaling)
    stream = {**stream, "precision": result.calibration.precision}
    mutations = model.scatter_columns(active_model, columns)
    return BatchUpdate(result, stream, active_model, mutations)


def _make_stream_state(
    scaling: ColumnScaling, columns: IndexArray | None, normalization: Normalization
) -> StreamState:
    """`scaling` covers the active `columns` of the first batch."""
    indices = np.flatnonzero(scaling.scale != 1)
    if columns is not None:
        indices = indices[np.argsort(columns[indices])]
    return StreamState(
        offset=scaling.offset,
        scaled_columns=indices if columns is None else columns[indices],
        scales=scaling.scale[indices],
        sq_norm=normalization.sq_norm,
        sample_weight=normalization.sample_weight,
        precision=MAX_PRECISION,
    )


def _get_active_scaling(
    stream: StreamState, X: Matrix, columns: IndexArray | None
) -> ColumnScaling:
    """Return the stream's scaling for `X`, which holds the active `columns`."""
    scaled_columns, scale = stream["scaled_columns"], np.ones(X.shape[1])
    if columns is None:
        scale[scaled_columns] = stream["scales"]
    elif len(scaled_columns):
        indices = scaled_columns[:-1].searchsorted(columns)
        is_scaled = scaled_columns[indices] == columns
        scale[is_scaled] = stream["scales"][indices[is_scaled]]
    offset = stream["offset"]
    if offset is None and not isinstance(X, CsrMatrix):
        offset = np.zeros(X.shape[1])
    return ColumnScaling(offset, scale)
