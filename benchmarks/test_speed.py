"""Time the complete public call of every implementation of every case."""

from functools import lru_cache

import pytest
from cases import LIBRARY, SECTION_MODULES, load_cases, open_call

CASES = [case for module_name in SECTION_MODULES for case in load_cases(module_name)]
# The implementations are interleaved, so that system load affects them equally.
N_REPEATS = 3
# An implementation whose first call takes longer is not repeated.
MAX_REPEATED_SECONDS = 1.5

first_call_seconds = {}
library_results = {}


@lru_cache(maxsize=1)
def prepare_calls(case):
    return case.prepare()


@pytest.mark.parametrize(
    ("case", "implementation", "repeat_index"),
    [
        pytest.param(
            case,
            implementation,
            repeat_index,
            id=f"{case.name}: {implementation}, repeat {repeat_index}",
            marks=() if case.quick else pytest.mark.full,
        )
        for case in CASES
        for repeat_index in range(N_REPEATS)
        for implementation in (LIBRARY, *case.baselines, *case.extra_implementations)
    ],
)
def test_speed(benchmark, case, implementation, repeat_index):
    """The first repeat is one call, whose time sets the call count of the others."""
    seconds = first_call_seconds.get((case, implementation))
    if seconds and seconds > MAX_REPEATED_SECONDS:
        pytest.skip(f"the first call took more than {MAX_REPEATED_SECONDS} s")
    calls = prepare_calls(case)
    benchmark.group = case.qualified_name
    benchmark.extra_info.update(
        section=case.section,
        case=case.name,
        implementation=implementation,
        is_baseline=implementation in case.baselines,
        target=case.target,
        tags=case.tags,
        note=calls.get("note", ""),
    )
    with open_call(calls[implementation]) as call:
        if seconds:
            rounds = min(12, max(1, int(0.3 / seconds)))
            benchmark.pedantic(call, rounds=rounds, iterations=1 + int(0.005 / seconds))
            return
        if implementation.startswith("Numba"):
            call()  # Trigger JIT compilation.
        result = benchmark.pedantic(call)
    first_call_seconds[case, implementation] = benchmark.stats["min"]
    if not case.check_identical:
        return
    if implementation == LIBRARY:
        library_results[case] = make_comparable(result)
    elif implementation in case.baselines and case in library_results:
        is_identical = library_results.pop(case) == make_comparable(result)
        benchmark.extra_info["identical"] = is_identical
        assert is_identical, (
            f"{case.name}: the result differs from that of {implementation}"
        )


def make_comparable(result):
    """Return a model's weights, or `result` itself, in a form that supports `==`."""
    assert result is not None, "with check_identical=True, a call must return a result"
    if hasattr(result, "coef_"):
        return result.coef_.tolist(), result.intercept_.tolist(), result.n_iter_
    if hasattr(result, "bias"):
        return result.weights, result.bias
    if hasattr(result, "tagdict"):
        return result.model.weights, result.tagdict
    return result.tolist() if hasattr(result, "tolist") else result
