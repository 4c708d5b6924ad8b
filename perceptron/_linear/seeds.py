"""The shuffle seeds and the validation split, drawn in scikit-learn's order."""

import threading
from contextlib import suppress
from functools import lru_cache
from math import ceil

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import ShuffleSplit, StratifiedShuffleSplit
from sklearn.utils import check_random_state

from perceptron._backend.types import TrainingData
from perceptron._linear.params import TrainingOptions

MAX_SEED = 2**31 - 1
Seeds = tuple[int, ...]


class _ThreadLocalGenerator(threading.local):
    """One RandomState for each thread. Reseeding is much faster than constructing."""

    def __init__(self) -> None:
        self.generator = np.random.RandomState(0)


_thread_local = _ThreadLocalGenerator()


def get_seeded_generator(seed: int) -> np.random.RandomState:
    """Return this thread's generator. The next call reseeds the same object."""
    _thread_local.generator.seed(seed)
    return _thread_local.generator


def draw_seeds_and_split(
    options: TrainingOptions, data: TrainingData, n_subproblems: int
) -> tuple[Seeds, TrainingData]:
    """Return a shuffle seed for each subproblem, and `data` with its validation mask.

    There are no seeds if the samples are not shuffled. A RandomState instance advances
    as it does in scikit-learn, even then.
    """
    random_state = options.random_state
    shuffle = options.shuffle and len(data.y_encoded) > 1
    if isinstance(random_state, int):
        if options.early_stopping:
            data = _add_validation_mask(options, data)
        return _derive_seeds(random_state, n_subproblems) if shuffle else (), data

    generator = check_random_state(random_state)
    if n_subproblems == 1:
        _draw_dataset_seed(generator)
    if options.early_stopping:  # The split draws from the same generator.
        data = _add_validation_mask(options, data)
    if n_subproblems == 1:
        seed = generator.randint(MAX_SEED)
        return (seed,) if shuffle else (), data
    class_seeds = generator.randint(MAX_SEED, size=n_subproblems).tolist()
    return tuple(map(_derive_binary_seed, class_seeds)) if shuffle else (), data


@lru_cache(maxsize=32)
def _derive_seeds(random_state: int, n_subproblems: int) -> Seeds:
    if n_subproblems == 1:
        return (_derive_binary_seed(random_state),)
    generator = get_seeded_generator(random_state)
    class_seeds = generator.randint(MAX_SEED, size=n_subproblems).tolist()
    return tuple(map(_derive_binary_seed, class_seeds))


def _derive_binary_seed(random_state: int) -> int:
    """Return the shuffle seed of scikit-learn's `fit_binary` for `random_state`."""
    generator = get_seeded_generator(random_state)
    _draw_dataset_seed(generator)
    return generator.randint(MAX_SEED)


def _draw_dataset_seed(generator: np.random.RandomState) -> None:
    """Advance `generator` as scikit-learn's `make_dataset` does. The seed is unused."""
    generator.randint(1, MAX_SEED)


def _add_validation_mask(options: TrainingOptions, data: TrainingData) -> TrainingData:
    """Return `data` unchanged if the split would leave no training sample."""
    validation_indices = _draw_validation_indices(options, data)
    if validation_indices is None:
        return data
    validation_mask = np.zeros(len(data.y_encoded), bool)
    validation_mask[validation_indices] = True
    return data._replace(validation_mask=validation_mask)


def _draw_validation_indices(
    options: TrainingOptions, data: TrainingData
) -> NDArray[np.intp] | None:
    """Split as scikit-learn does, or else split the samples of nonzero weight."""
    y, sample_weight = data.y_encoded, data.sample_weight
    fraction = options.validation_fraction
    split_params = {"test_size": fraction, "random_state": options.random_state}
    with suppress(ValueError):  # A class has too few samples to stratify.
        _, indices = next(StratifiedShuffleSplit(**split_params).split(y, y))
        if sample_weight is None or (sample_weight[indices] > 0).any():
            return indices
    if sample_weight is None:
        candidates = np.arange(len(y))
    else:
        candidates = np.flatnonzero(sample_weight)
    if ceil(fraction * len(candidates)) == len(candidates):
        return None
    _, indices = next(ShuffleSplit(**split_params).split(candidates))
    return candidates[indices]
