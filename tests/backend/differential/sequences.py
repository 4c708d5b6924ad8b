"""Seeded sequences of calls to the estimator."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from differential import datasets
from differential.datasets import MULTICLASS, Dataset, draw_choice

PENALTIES = None, "l2", "l1", "elasticnet"
FEW_SAMPLES = [2, 3, 4, 7, 8, 9, 15, 16, 17, 40, 199, 200]
# Each profile aims at some of the solvers. It takes a generator and `shuffle`.
PROFILES = {
    "binary, very narrow": lambda rng, _: datasets.make_dense(rng, [2], range(1, 9)),
    "binary, narrow": lambda rng, _: datasets.make_narrow(rng, [2]),
    "binary, wide": lambda rng, _: datasets.make_wide(rng, [2]),
    "binary, 1 or 4 bytes": lambda rng, _: datasets.make_wide(
        rng, [2], dtypes=["u1", "f4"], layouts=["C"]
    ),
    "binary, bag of words": lambda rng, _: datasets.make_bag_of_words(rng, [2]),
    "binary, screenable": lambda rng, _: datasets.make_screenable(rng),
    "multiclass, narrow": lambda rng, _: datasets.make_narrow(rng, MULTICLASS),
    "multiclass, wide": lambda rng, _: datasets.make_wide(rng, MULTICLASS),
    "multiclass, bag of words": lambda rng, _: datasets.make_bag_of_words(
        rng, MULTICLASS
    ),
    "quantizable": lambda rng, shuffle: datasets.make_quantizable(rng, [2, 3], shuffle),
    "hashed": lambda rng, _: datasets.make_hashed(rng, [2, 3, 9]),
    "mostly zero": lambda rng, _: datasets.make_mostly_zero(rng),
    "few samples": lambda rng, _: datasets.make_dense(
        rng, [2, 2, 3, 5], [1, 2, 8, 16, 24, 40], FEW_SAMPLES
    ),
    "joint, narrow": lambda rng, _: datasets.make_narrow(rng, MULTICLASS),
    "joint, wide": lambda rng, _: datasets.make_wide(rng, [3, 4, 5, 7]),
    "joint, quantizable": lambda rng, _: datasets.make_quantizable(rng, [3], True),
    "joint, bag of words": lambda rng, _: datasets.make_bag_of_words(rng, [3, 5, 9]),
    "multiclass, decaying": lambda rng, _: datasets.make_dense(rng, [5, 9], [24, 33]),
    "multiclass, quantizable": lambda rng, _: datasets.make_quantizable(
        rng, [3], False
    ),
}
# Costly profiles are limited to the penalties and orders that their solvers support.
LIMITED_PROFILES = {
    "binary, screenable": [(None, False)] * 4,
    "quantizable": list(product([None, "l2"], [False, False, True])),
    "joint, quantizable": [(None, True), ("l2", True)],
    "joint, wide": list(product([None, "l2"], [False, True])),
    "joint, bag of words": [(None, False), ("l2", True), ("elasticnet", True)],
    "mostly zero": [(penalty, False) for penalty in PENALTIES],
    "multiclass, decaying": [("l2", False)] * 2,
    "multiclass, quantizable": [("l2", False)],
}
# Consecutive seeds cycle through these, so that a short run has each of them.
STRATA = [
    (profile, penalty, shuffle)
    for profile in PROFILES
    for penalty, shuffle in LIMITED_PROFILES.get(
        profile, product(PENALTIES, [False, True])
    )
]
# Each cycle aims at some fallbacks: (parameters, exponents of the error bound factor).
CYCLES = [
    ({}, [0]),
    ({"tol": 1e-3, "early_stopping": False, "alpha": 1e-3}, [42, 48, 70]),
    ({"alpha": 0.3, "l1_ratio": 0.5}, [0, 7, 14, 30]),
    ({"tol": None, "early_stopping": False}, [0, 7, 14, 30, 42]),
    ({"n_jobs": 3}, [0, 7, 14, 42, 48]),
]
# These replace a profile's cycles. With `tol=None`, the classes share one `wscale`.
FIXED_CYCLES = {
    # The wide error bounds make the solver abandon the quantized copy.
    "multiclass, quantizable": (
        {"tol": None, "early_stopping": False, "alpha": 1e-4},
        [10, 14],
    ),
    # One step's decay often changes the sign of a score that needs the exact fallback.
    "multiclass, decaying": (
        {"tol": None, "early_stopping": False, "alpha": 0.05, "fit_intercept": True},
        [14, 30],
    ),
}

SKLEARN_PARAMETERS = {
    "alpha": [0, 1e-4, 1e-3, 0.05, 0.05, 0.9, 20.0],
    "l1_ratio": [0, 0.5, 0.5, 0.9, 1],
    "eta0": [0.1, 1, 3],
    "fit_intercept": [False],
    "tol": [None, 0, 0, 0.1],
    "n_iter_no_change": [1, 2, 3, 10, 50],
    "class_weight": [None, "balanced", {0: 0.3, 1: 2.0}, {0: 0}],
    "early_stopping": [False, True],
    "validation_fraction": [0.3],
    "warm_start": [True],
    "n_jobs": [2, 3],
}
OWN_PARAMETERS = {
    "average": [True, True, False],
    "margin": [0, 0.3, 1],
    "intercept_rate": ["auto", 0, 0.5],
}
# The multiplications that one fit may cost its oracle. They limit `max_iter`.
MAX_SKLEARN_WORK = 3_000_000
MAX_REFERENCE_WORK = 100_000


@dataclass(frozen=True)
class Sequence:
    profile: str
    dataset: Dataset
    parameters: dict
    has_own_parameters: bool  # If so, the oracle is the reference implementation.
    random_seed: int
    uses_random_state_instance: bool
    # (method, argument): a slice of the rows to train on, or a dict of parameters.
    calls: list
    sample_weight: np.ndarray | None
    error_bound_factor: float
    forces_threads: bool  # whether `n_jobs` starts threads however small the call is


def draw_parameters(rng, choices, probability):
    return {
        name: draw_choice(rng, options)
        for name, options in choices.items()
        if rng.random() < probability
    }


def estimate_epoch_work(dataset):
    """Count the multiplications in an epoch, with a fixed cost for each step."""
    return (dataset.X.size + 20 * len(dataset.y)) * dataset.y.max()


def limit_sample_count(dataset, max_epoch_work):
    fraction = max_epoch_work / estimate_epoch_work(dataset)
    rows = slice(max(int(fraction * len(dataset.y)), dataset.y.max() + 1, 8))
    return replace(dataset, X=dataset.X[rows], y=dataset.y[rows])


def draw_calls(rng, n_samples, choices):
    calls = [(draw_choice(rng, ["fit"] * 4 + ["partial_fit"]), slice(None))]
    for _ in range(rng.integers(5)):
        method = draw_choice(
            rng, ["fit", *["partial_fit"] * 3, "set_params", "pickle", "sparsify"]
        )
        argument = slice(None) if method == "fit" else None
        if method == "partial_fit":
            start = int(rng.integers(n_samples // 2))
            argument = slice(
                start, start + draw_choice(rng, [1, 1, 2, 7, 8, 150, 10**6])
            )
        elif method == "set_params":
            argument = draw_parameters(rng, choices, 0.25)
        calls.append((method, argument))
    if calls[-1][0] not in ("fit", "partial_fit"):
        calls.append(("partial_fit", slice(draw_choice(rng, [1, 150]))))
    return calls


def make_sequence(seed):
    rng = np.random.default_rng(seed)
    profile, penalty, shuffle = STRATA[seed % len(STRATA)]
    cycle = CYCLES[seed // len(STRATA) % len(CYCLES)]
    cycle_parameters, exponents = FIXED_CYCLES.get(profile, cycle)
    dataset = PROFILES[profile](rng, shuffle)
    if "n_jobs" in cycle_parameters and dataset.y.max() == 1 and len(dataset.y) > 30:
        # Only with three classes does a binary solver run on a thread.
        dataset.y[30] = 2
    parameters = draw_parameters(
        rng, SKLEARN_PARAMETERS, draw_choice(rng, [0, 0.3, 0.5])
    )
    parameters |= cycle_parameters | {"penalty": penalty, "shuffle": shuffle}
    choices = SKLEARN_PARAMETERS | {"penalty": PENALTIES, "shuffle": [False, True]}

    # These profiles reach their solvers only at full size, and after a few epochs.
    min_epochs = {"screenable": 7, "quantizable": 4}.get(profile.split()[-1], 0)
    is_costly = min_epochs > 0 or dataset.X.shape[1] > 10_000
    is_joint = profile.startswith("joint")
    has_own_parameters = is_joint or rng.random() < (0.03 if is_costly else 0.2)
    if has_own_parameters:
        parameters |= draw_parameters(rng, OWN_PARAMETERS, 0.6)
        parameters["multi_class"] = "joint" if is_joint else "ovr"
        choices |= OWN_PARAMETERS | {"multi_class": ["ovr", "joint"]}
        if not min_epochs:
            dataset = limit_sample_count(dataset, MAX_REFERENCE_WORK // 4)
    max_work = MAX_REFERENCE_WORK if has_own_parameters else MAX_SKLEARN_WORK
    max_iter = draw_choice(rng, [1, 3, 4, 12, 50, 80, 1000, 1000, 1000, 1000])
    max_iter = min(max_iter, int(max_work // estimate_epoch_work(dataset)))
    parameters["max_iter"] = max(max_iter, min_epochs, 1)

    n_samples = len(dataset.y)
    calls = draw_calls(rng, n_samples, choices)
    if min_epochs and rng.random() < 0.8:
        calls = [("fit", slice(None)), ("partial_fit", slice(9))]
    sample_weight = rng.choice([0, 1, 1, 0.7], n_samples)
    sample_weight[0] = 2
    return Sequence(
        profile=profile,
        dataset=dataset,
        parameters=parameters,
        has_own_parameters=has_own_parameters,
        random_seed=int(rng.integers(2**32)),
        uses_random_state_instance=rng.random() < 0.3,
        calls=calls,
        sample_weight=sample_weight if rng.random() < 0.2 else None,
        error_bound_factor=2.0 ** draw_choice(rng, exponents),
        forces_threads="n_jobs" in cycle_parameters or rng.random() < 0.3,
    )
