"""Mutation tests.

The tie tests must fail if any term of an error bound is dropped, and the differential
test must fail if a known cause of wrong models is restored. One build holds every
mutant, and the environment variable MUTANT selects one.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from project import PROJECT_ROOT, build_in_place, copy_source, run_command

TIE_TESTS = "tests/backend/test_ties.py"
DIFFERENTIAL_TEST = "tests/backend/test_differential.py"

# A mutation is (the text around a term, with the term in braces; its replacement).
BOUND_MUTATIONS = {
    "src/linalg/dot_approx_f64.pxd": {
        "summation order": ("{n_products * 2.0 ** -52} *", "0"),
    },
    "src/filter/thresholds.pxd": {
        "rounding of the intercept": ("-900)) * {2.0 ** -50}", "0"),
    },
    "src/sgd/epoch_stats.pxd": {
        "error of an objective": ("16) * {2.0 ** -51}", "0"),
    },
    "src/dataset/quantize.pxd": {
        "tolerance for uint8": ("broadcast_f32({2.0 ** -22})", "0.01"),
    },
    "src/dataset/rows_f32.pxd": {
        "minimum of max_abs": ("broadcast_f32({MIN_F32_MAGNITUDE})", "0"),
        "maximum of max_abs": ("max_abs < {MAX_F32_MAGNITUDE}", "INFINITY"),
    },
    "src/filter/weights_f32.pxd": {
        "rounding to float32": ("({rounding_error} + quantization_error)", "1e-30"),
        "depth of a sum": ("({depth} + ", "0"),
        "rounding of unsynced updates": (" {MAX_UNSYNCED_UPDATES} + 18", "0"),
        "quantization error": ("= {0.5 / INT16_LEVELS} if", "0"),
        "growth by an update": ("relative_error * {norm_growth}", "0"),
        "minimum of the L1 norm": ("(abs_sums) + {min_l1_norm}", "0"),
        "maximum of the L1 norm": ("relative_error * {MAX_F32_MAGNITUDE}", "INFINITY"),
    },
    "src/solvers/binary_screened.pxd": {
        "residual of the direction": ("({sqrt(sq_residual)} +", "0"),
        "threshold in the radius": ("+ {limit}) / projection", "0"),
        "rounding of a margin": ("projection + {2.0 ** -20}", "0"),
        "minimum of the projection": ("projection < {2.0 ** -200}", "0"),
        "maximum of the projection": ("projection < {2.0 ** 200}", "INFINITY"),
    },
}
FAULT_MUTATIONS = {
    "perceptron/_linear/solver.py": {
        "a stopping retry from the abandoned weights": (
            "{self._restore_group(group, backup)}",
            "None",
        ),
    },
    "src/sgd/step.pxd": {
        "an update that advances wscale before the next class is scored": (
            "n_updates += {1}\n",
            "advance_and_count(state, position)",
        ),
    },
}
# (name, the test file that must fail, source file, text, replacement)
MUTANTS = [
    (prefix + name, test_file, source_file, *mutation)
    for prefix, test_file, table in [
        ("without ", TIE_TESTS, BOUND_MUTATIONS),
        ("with ", DIFFERENTIAL_TEST, FAULT_MUTATIONS),
    ]
    for source_file, mutations in table.items()
    for name, mutation in mutations.items()
]

IMPORTS = {
    ".pxd": "from simd.vector cimport MUTANT",
    ".py": "import os; MUTANT = int(os.environ['MUTANT'])",
}
MUTANT_VARIABLE = """#pragma once
#include <stdlib.h>
static int MUTANT;
__attribute__((constructor))
static void read_mutant_number(void) { MUTANT = atoi(getenv("MUTANT")); }
"""
ADVANCE_AND_COUNT = """
cdef inline int advance_and_count(SgdState* state, Py_ssize_t position) noexcept nogil:
    advance_penalty(state, position + 1)
    return 1
"""


def generate_edits():
    """Yield (file, old text, new text) for a source tree that holds every mutant."""
    yield "src/simd/simd.h", "#pragma once", MUTANT_VARIABLE
    declaration = "    ctypedef float vec_f32"
    yield "src/simd/vector.pxd", declaration, f"    int MUTANT\n{declaration}"
    definition = "cdef inline double compute_current_score"
    yield "src/sgd/step.pxd", definition, ADVANCE_AND_COUNT + definition
    for file in [*BOUND_MUTATIONS, *FAULT_MUTATIONS]:
        first_paragraph = (PROJECT_ROOT / file).read_text().split("\n\n")[0]
        statement = IMPORTS[Path(file).suffix]
        yield file, first_paragraph, f"{first_paragraph}\n{statement}"
    for number, (_, _, file, text, replacement) in enumerate(MUTANTS, 1):
        before, term, after = text.replace("}", "{").split("{")
        switched_term = f"({replacement} if MUTANT == {number} else {term})"
        yield file, before + term + after, before + switched_term + after


def run_tests(directory, test_file, mutant_number):
    """Return "passed", "failed" or "not run"."""
    result = run_command(
        *(sys.executable, "-m", "pytest", "-xq", "--ff", test_file),
        *(["-k", "baseline"] if test_file == TIE_TESTS else []),
        cwd=directory,
        env={"MUTANT": mutant_number},
        check=False,
        capture_output=True,
    )
    return {0: "passed", 1: "failed"}.get(result.returncode, "not run")


def main():
    cases = [(0, "no mutant", TIE_TESTS), (0, "no mutant", DIFFERENTIAL_TEST)]
    for number, (name, test_file, *_) in enumerate(MUTANTS, 1):
        cases.append((number, name, test_file))
    error_count = 0
    with TemporaryDirectory() as temporary:
        directory = copy_source(Path(temporary) / "source", generate_edits())
        build_in_place(directory, PERCEPTRON_BUILD_ONLY="baseline")
        for number, name, test_file in cases:
            status = run_tests(directory, test_file, number)
            print(f"{name}: {test_file} {status}", flush=True)
            error_count += status != ("failed" if number else "passed")
    raise SystemExit(error_count)


if __name__ == "__main__":
    main()
