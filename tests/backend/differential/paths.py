"""Which solver ran with which penalty, order and fallback."""

import threading
from collections import Counter
from itertools import product
from typing import NamedTuple

from differential.sequences import PENALTIES

SOLVERS = [
    "binary_batched",
    "binary_dense_f64",
    "binary_dense_f32",
    "binary_csr",
    "binary_screened",
    "multiclass_low_dim",
    "multiclass_tiled",
    "multiclass_generic",
]
FALLBACKS = [
    None,
    "exact score",
    "stopping retry",
    "scale reset",
    "abandoned quantization",
    "abandoned float32",
    "threads",
]


class Path(NamedTuple):
    solver: str
    penalty: str | None
    shuffle: bool
    fallback: str | None  # None counts every run of the solver.


def is_reachable(solver, penalty, shuffle, fallback):
    is_float32 = solver in ("binary_dense_f32", "multiclass_tiled")
    is_multiclass = solver in (
        "multiclass_low_dim",
        "multiclass_tiled",
        "multiclass_generic",
    )
    if (
        solver in ("binary_batched", "binary_screened", "multiclass_low_dim")
        and penalty is not None
    ):
        return False
    if is_float32 and penalty in ("l1", "elasticnet"):
        return False
    if solver == "binary_screened" and shuffle:
        return False
    if fallback == "exact score":
        return solver != "multiclass_low_dim"
    if fallback == "stopping retry":
        # The generic solver approximates nothing, but may replace one that does.
        return solver != "multiclass_low_dim" and (
            solver != "multiclass_generic" or penalty in (None, "l2")
        )
    if fallback == "scale reset":
        return penalty in ("l2", "elasticnet")
    if fallback in ("abandoned quantization", "abandoned float32"):
        return is_float32
    if fallback == "threads":
        # Shuffled classes share a solver only under the joint rule, which is serial.
        return not (is_multiclass and shuffle)
    return True


REACHABLE_PATHS = [
    Path(*path)
    for path in product(SOLVERS, PENALTIES, [False, True], FALLBACKS)
    if is_reachable(*path)
]


def get_penalty_name(penalty):
    if penalty is None:
        return None
    return (
        "l2" if not penalty.l1_step else "l1" if penalty.l2_decay == 1 else "elasticnet"
    )


class RecordingBackend:
    """A compiled backend that counts the paths which its trainers take."""

    def __init__(self, backend):
        self.backend, self.path_counts, self.records = backend, Counter(), []

    def __getattr__(self, name):
        return getattr(self.backend, name)

    def make_estimator_trainer(self, data, params, *arguments):
        trainer = self.backend.make_estimator_trainer(data, params, *arguments)
        fallbacks = [None]
        if params.objective == "exact":
            fallbacks.append("stopping retry")
        if threading.current_thread().name.startswith("ThreadPoolExecutor"):
            fallbacks.append("threads")
        shuffle = arguments[-2] is not None
        self.records.append(
            (trainer, get_penalty_name(params.penalty), shuffle, fallbacks)
        )
        return trainer

    def count_paths(self):
        """Count each path once if any trainer since the last call has taken it."""
        paths = set()
        for trainer, penalty, shuffle, fallbacks in self.records:
            solvers = (
                dict.fromkeys(fallbacks, trainer.used_solvers)
                | trainer.solvers_by_fallback
            )
            for fallback, names in solvers.items():
                paths.update(Path(name, penalty, shuffle, fallback) for name in names)
        self.path_counts.update(paths)
        self.records.clear()

    def find_missing_paths(self):
        return [path for path in REACHABLE_PATHS if not self.path_counts[path]]

    def format_path_counts(self):
        """Return a table with a line for each solver, penalty and order."""
        lines = [f"{self.backend.__name__}: sequences by fallback {FALLBACKS}"]
        for start in product(SOLVERS, PENALTIES, [False, True]):
            counts = [self.path_counts[(*start, fallback)] for fallback in FALLBACKS]
            if any(counts):
                label = "{:<20} penalty={!s:<10} shuffle={!s:<5}".format(*start)
                lines.append(label + "".join(f"{count:>7}" for count in counts))
        return "\n".join(lines)
