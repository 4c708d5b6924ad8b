"""Seeded sequences of calls give the oracle's results, on every path of the backend.

The oracle is scikit-learn, or the reference implementation for parameters that
scikit-learn lacks. `make differential` runs more sequences.
"""

from importlib import import_module
from itertools import count

from differential.paths import REACHABLE_PATHS, RecordingBackend
from differential.runner import check_sequence
from differential.sequences import CYCLES, STRATA, make_sequence
from support import requires_oracle

from perceptron._backend.dispatch import AVAILABLE_TARGETS

# The run continues past the minimum until every path has been taken.
MIN_SEQUENCES = 2 * len(CYCLES) * len(STRATA)
MAX_SEQUENCES = 5 * MIN_SEQUENCES


@requires_oracle
def test_sequences_give_the_oracles_results_on_every_path(pytestconfig):
    first_seed = pytestconfig.getoption("--first-seed")
    min_sequences = max(MIN_SEQUENCES, pytestconfig.getoption("--sequences"))
    backends = [
        RecordingBackend(import_module(f"perceptron._{target}"))
        for target in AVAILABLE_TARGETS
    ]
    for n_sequences, seed in enumerate(count(first_seed), 1):
        try:
            check_sequence(make_sequence(seed), backends)
        except Exception as error:
            error.add_note(f"Repeat it with `make differential FIRST_SEED={seed}`.")
            raise
        if n_sequences >= min_sequences:
            missing_paths = [backend.find_missing_paths() for backend in backends]
            if not any(missing_paths) or n_sequences >= MAX_SEQUENCES:
                break
    print(f"\n{n_sequences} sequences, {len(REACHABLE_PATHS)} reachable paths")
    for backend in backends:
        print(backend.format_path_counts())
        assert backend.find_missing_paths() == []
        assert set(backend.path_counts) - set(REACHABLE_PATHS) == set()
