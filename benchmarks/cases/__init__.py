"""Benchmark cases. Each module defines one section of the report in its `CASES`."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cache, partial
from importlib import import_module

# The name of this library's implementation of a case.
LIBRARY = "fast-perceptron"
# In the order of the report.
SECTION_MODULES = (
    "defaults",
    "tutorial",
    "estimator",
    "averaged",
    "threads",
    "wide",
    "frames",
    "tagger",
    "kernel_perceptron",
    "grid",
    "scale",
)


@dataclass(frozen=True, eq=False)
class BenchmarkCase:
    """One workload, implemented by this library and by its baselines.

    Attributes
    ----------
    section : str
        Title of the table in the report.
    name : str
        Name of the case, unique within `section`.
    prepare : callable
        Untimed setup. Returns a dict that maps the name of each implementation to a
        call without arguments, or to a context manager that yields one. The optional
        key "note" holds a string for the report.
    baselines : tuple of str
        Implementations of which the fastest is compared with `LIBRARY`.
    target : float or None
        Minimum speedup over the fastest baseline.
    quick : bool
        Whether the case runs without `--full`.
    tags : tuple of str
        Geometric means that include the case.
    extra_implementations : tuple of str
        Implementations that are timed and reported, but are not baselines.
    check_identical : bool
        Whether the run fails unless `LIBRARY` and the baseline give identical results.
    expensive : bool
        Whether the case needs many seconds or gigabytes. `compare.py` skips it unless
        `--full` is given.
    """

    section: str
    name: str
    prepare: Callable[[], dict]
    baselines: tuple[str, ...]
    target: float | None = None
    quick: bool = False
    tags: tuple[str, ...] = ()
    extra_implementations: tuple[str, ...] = ()
    check_identical: bool = False
    expensive: bool = False

    @property
    def qualified_name(self):
        return f"{self.section}: {self.name}"


class LazyCall:
    """Context manager that yields `make_call(*arguments)`, evaluated on first entry.

    It defers a baseline's setup, which `compare.py` never needs.
    """

    def __init__(self, make_call, *arguments):
        self._get_call = cache(partial(make_call, *arguments))

    def __enter__(self):
        return self._get_call()

    def __exit__(self, *exception_info):
        pass


def load_cases(module_name):
    """Import the module `module_name` of this package and return its cases."""
    return import_module(f"cases.{module_name}").CASES


def open_call(call):
    """Return a context manager that yields the callable for a value of `prepare()`."""
    return call if hasattr(call, "__enter__") else nullcontext(call)
