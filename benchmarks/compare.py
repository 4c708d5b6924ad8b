"""Compare this library's speed in two checkouts whose extensions are built in place.

The cases come from this directory. Prints the time ratios, new / old, and exits with
status 1 if any case is more than 5% slower.
"""

import argparse
import os
import re
import sys
import warnings
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from importlib import import_module
from importlib.machinery import EXTENSION_SUFFIXES
from multiprocessing import get_context
from pathlib import Path
from statistics import geometric_mean
from timeit import Timer
from typing import NamedTuple

import pytest
from cases import LIBRARY, SECTION_MODULES, load_cases, open_call
from report import format_table, format_time

MAX_TIME_RATIO = 1.05
MIN_REPEATS = 3
# Shorter calls are timed in a loop of about this duration.
MIN_REPEAT_SECONDS = 0.002
# Multiplies the time budget while the two times differ by more than MAX_TIME_RATIO.
OUTLIER_BUDGET_FACTOR = 3
WORKER_ENVIRONMENT = {
    "MKL_NUM_THREADS": "1",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "VECLIB_MAXIMUM_THREADS": "1",
    "PYTHONHASHSEED": "0",
}


class Comparison(NamedTuple):
    name: str
    old_seconds: float
    new_seconds: float

    @property
    def ratio(self):
        return self.new_seconds / self.old_seconds


class CaseRunner:
    """Prepares and times one case at a time. Each worker process has one instance."""

    def __init__(self):
        self.cases = {}
        self.timer = None
        self.exit_stack = ExitStack()

    def import_package(self, checkout):
        """Import `perceptron` from `checkout`; return the loaded extensions' names."""
        warnings.simplefilter("ignore")
        sys.path.insert(0, str(checkout))
        import_module("perceptron")
        extension_names = []
        for name, module in list(sys.modules.items()):
            if name.partition(".")[0] != "perceptron":
                continue
            # An editable install supplies the modules that `checkout` lacks.
            if not Path(module.__file__).is_relative_to(checkout / "perceptron"):
                raise ImportError(
                    f"{name} was imported from {module.__file__}, not from {checkout}."
                )
            if module.__file__.endswith(tuple(EXTENSION_SUFFIXES)):
                extension_names.append(name)
        if not extension_names:
            raise ImportError(f"{checkout} has no built extension.")
        return sorted(extension_names)

    def select_cases(self, pattern, include_expensive):
        """Return the matching cases' names, and a message for each skipped module."""
        skip_messages = []
        for module_name in SECTION_MODULES:
            try:
                cases = load_cases(module_name)
            except ModuleNotFoundError as error:
                if error.name.partition(".")[0] == "perceptron":
                    raise
                skip_messages.append(f"cases/{module_name}.py: skipped, {error}")
                continue
            for case in cases:
                is_match = re.search(pattern, case.qualified_name, re.IGNORECASE)
                if is_match and (include_expensive or not case.expensive):
                    self.cases[case.qualified_name] = case
        return list(self.cases), skip_messages

    def open_case(self, name):
        """Prepare the case `name`. Return None, or the reason to skip it."""
        try:
            calls = self.cases[name].prepare()
        except pytest.skip.Exception as error:
            return error.msg  # The exception cannot be pickled.
        call = self.exit_stack.enter_context(open_call(calls[LIBRARY]))
        # Timer disables garbage collection, which is part of a call's cost.
        self.timer = Timer(call, setup="import gc; gc.enable()")
        return None

    def time_calls(self, call_count):
        """Return the mean seconds of `call_count` consecutive calls."""
        return self.timer.timeit(call_count) / call_count

    def close_case(self):
        self.exit_stack.close()
        self.timer = None


_runner = CaseRunner()


def _call_runner(method, *arguments):
    return method(_runner, *arguments)


def run_concurrently(workers, method, *arguments):
    """Call the `CaseRunner` method in all workers at once and return the results."""
    futures = [worker.submit(_call_runner, method, *arguments) for worker in workers]
    return [future.result() for future in futures]


def run_in_worker(worker, method, *arguments):
    return worker.submit(_call_runner, method, *arguments).result()


def measure_best_times(workers, budget_seconds):
    """Return each worker's best seconds per call of its open case.

    All workers make the same number of calls, since a call may update a model.
    """
    best_seconds = [float("inf")] * len(workers)
    order = list(range(len(workers)))
    call_count = 1
    repeat_count = 0
    elapsed_seconds = 0.0
    while True:
        for index in order:
            seconds = run_in_worker(workers[index], CaseRunner.time_calls, call_count)
            best_seconds[index] = min(best_seconds[index], seconds)
            elapsed_seconds += seconds * call_count / len(workers)
        order.reverse()
        repeat_count += 1
        call_count = 1 + int(MIN_REPEAT_SECONDS / min(best_seconds))
        is_outlier = max(best_seconds) > MAX_TIME_RATIO * min(best_seconds)
        timeout = budget_seconds * (OUTLIER_BUDGET_FACTOR if is_outlier else 1)
        if repeat_count >= MIN_REPEATS and elapsed_seconds >= timeout:
            return best_seconds


def compare_cases(workers, names, budget_seconds):
    """Yield a `Comparison` for each available case, and print progress to stderr."""
    for number, name in enumerate(names, 1):
        print(f"[{number}/{len(names)}] {name}: ", end="", file=sys.stderr, flush=True)
        skip_reasons = run_concurrently(workers, CaseRunner.open_case, name)
        if skip_reason := next(filter(None, skip_reasons), None):
            print(f"skipped, {skip_reason}", file=sys.stderr)
            continue
        comparison = Comparison(name, *measure_best_times(workers, budget_seconds))
        run_concurrently(workers, CaseRunner.close_case)
        print(f"{comparison.ratio:.3f}", file=sys.stderr)
        yield comparison


def report_comparisons(comparisons):
    """Print `comparisons`, sorted by ratio, and return the exit status."""
    rows = [
        (
            comparison.name,
            format_time(comparison.old_seconds),
            format_time(comparison.new_seconds),
            f"{comparison.ratio:.3f}",
        )
        for comparison in sorted(comparisons, key=lambda comparison: comparison.ratio)
    ]
    ratios = [comparison.ratio for comparison in comparisons]
    regression_count = sum(ratio > MAX_TIME_RATIO for ratio in ratios)
    print(format_table(("case", "old", "new", "new / old"), *rows))
    print(f"Geometric mean: {geometric_mean(ratios):.3f}")
    print(f"Cases above {MAX_TIME_RATIO}: {regression_count} of {len(ratios)}")
    return 1 if regression_count else 0


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("old", type=Path, help="root directory of the old checkout")
    parser.add_argument("new", type=Path, help="root directory of the new checkout")
    parser.add_argument(
        "-k",
        dest="pattern",
        default="",
        help='case-insensitive regular expression, searched in "section: name"',
    )
    parser.add_argument(
        "--budget",
        type=float,
        default=0.5,
        help="seconds of timing per case and checkout (default: %(default)s)",
    )
    parser.add_argument(
        "--full",
        action="store_true",
        help="include the cases that need many seconds or gigabytes",
    )
    return parser.parse_args()


def main():
    arguments = parse_arguments()
    os.environ.update(WORKER_ENVIRONMENT)
    with (
        ProcessPoolExecutor(1, get_context("spawn")) as old_worker,
        ProcessPoolExecutor(1, get_context("spawn")) as new_worker,
    ):
        workers = old_worker, new_worker
        checkouts = arguments.old.resolve(), arguments.new.resolve()
        for worker, checkout in zip(workers, checkouts, strict=True):
            extension_names = run_in_worker(worker, CaseRunner.import_package, checkout)
            print(f"{checkout}: {', '.join(extension_names)}", file=sys.stderr)
        _, (names, skip_messages) = run_concurrently(
            workers, CaseRunner.select_cases, arguments.pattern, arguments.full
        )
        for message in skip_messages:
            print(message, file=sys.stderr)
        comparisons = list(compare_cases(workers, names, arguments.budget))
    if not comparisons:
        return f"No available case matches -k {arguments.pattern!r}."
    return report_comparisons(comparisons)


if __name__ == "__main__":
    sys.exit(main())
