"""The benchmarks' comparison of results and times, without their data and baselines."""

import runpy
from importlib import import_module
from operator import call
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import pytest

BENCHMARK_DIRECTORY = Path(__file__).parents[2] / "benchmarks"


@pytest.fixture(autouse=True)
def _prepend_benchmark_directory(monkeypatch):
    monkeypatch.syspath_prepend(BENCHMARK_DIRECTORY)


@pytest.fixture
def run_benchmark(monkeypatch):
    """Return a function that benchmarks two calls and returns the baseline's record."""
    cases = import_module("cases")
    monkeypatch.setattr(cases, "SECTION_MODULES", ())
    test_speed = runpy.run_path(BENCHMARK_DIRECTORY / "test_speed.py")["test_speed"]

    def run_calls(actual, expected, check_identical=True):
        calls = {cases.LIBRARY: lambda: actual, "baseline": lambda: expected}
        case = cases.BenchmarkCase(
            "section",
            "name",
            lambda: calls,
            ("baseline",),
            check_identical=check_identical,
        )
        for implementation in calls:
            benchmark = SimpleNamespace(
                extra_info={}, stats={"min": 1.0}, pedantic=call
            )
            test_speed(benchmark, case, implementation, repeat_index=0)
        return benchmark.extra_info

    return run_calls


def test_identical_results_are_recorded(run_benchmark):
    assert run_benchmark(np.ones(2), np.ones(2))["identical"]


def test_different_results_fail_check_identical(run_benchmark):
    results = np.ones(2), np.nextafter(np.ones(2), 2)
    assert "identical" not in run_benchmark(*results, check_identical=False)
    with pytest.raises(AssertionError, match="differs from that of baseline"):
        run_benchmark(*results)


def test_check_identical_requires_a_result(run_benchmark):
    with pytest.raises(AssertionError, match="must return a result"):
        run_benchmark(None, None)


def test_lazy_call_is_built_once_on_first_entry():
    cases = import_module("cases")
    make_call = Mock()
    lazy_call = cases.LazyCall(make_call, "argument")
    make_call.assert_not_called()
    for _ in range(2):
        with cases.open_call(lazy_call) as actual:
            assert actual is make_call.return_value
    make_call.assert_called_once_with("argument")


def test_compare_returns_the_skip_reason_of_a_case():
    runner = import_module("compare").CaseRunner()
    runner.cases["name"] = SimpleNamespace(prepare=lambda: pytest.skip("no data"))
    assert runner.open_case("name") == "no data"


@pytest.mark.parametrize(("new_seconds", "expected"), [(0.5, 0), (1.04, 0), (1.06, 1)])
def test_compare_fails_above_five_percent(new_seconds, expected):
    compare = import_module("compare")
    comparisons = [
        compare.Comparison("faster", old_seconds=1.0, new_seconds=0.5),
        compare.Comparison("changed", old_seconds=1.0, new_seconds=new_seconds),
    ]
    assert compare.report_comparisons(comparisons) == expected
