"""Test built wheels on each platform: `python tools/matrix.py [check ...]`.

It needs Debian on x86-64, micromamba, and the packages in .ci/apt-packages. The Windows
checks also need wine, wine64 and gcc-mingw-w64-x86-64-win32.
"""

import shutil
import subprocess
import sys
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

import foreign
from project import (
    PROJECT_ROOT,
    build_wheel,
    copy_source,
    create_conda_env,
    run_command,
    run_pip,
    run_test_suite,
)

# The lower bounds of pyproject.toml.
MINIMUM_VERSIONS = [
    "numpy==1.26.4",
    "scikit-learn==1.6.0",
    "dask==2025.4.1",
    "matplotlib==3.8.0",
    "nltk==3.9.1",
    "tqdm==4.66.0",
    "pyarrow==19.0.1",  # Later versions install with that NumPy but fail to import.
]
SMOKE_TEST = """
import perceptron
model = perceptron.Perceptron(2)
model.train([[1, 1], [0, 0], [1, 0], [0, 1]], [1, 0, 0, 0], 10, 0.1)
assert (model.weights, model.bias) == ([0.1, 0.2], -0.2)
assert "site-packages" in perceptron.__file__
"""
temporary_directory = TemporaryDirectory()
WORK_DIRECTORY = Path(temporary_directory.name)


@cache
def build_sdist():
    run_command(
        sys.executable,
        "-m",
        "build",
        "--sdist",
        "-o",
        WORK_DIRECTORY,
        copy_source(WORK_DIRECTORY / "source"),
        stdout=subprocess.DEVNULL,
    )
    return next(WORK_DIRECTORY.glob("*.tar.gz"))


def make_suite_check(version, compiler, pins=()):
    """Return a check that builds with `compiler` and runs the whole test suite."""

    def check_suite(directory):
        python = create_conda_env(directory / "env", f"python{version}", "pip")
        wheel = build_wheel(build_sdist(), python, directory, CC=compiler)
        run_pip(python, "install", f"{wheel}[test]", *pins)
        run_command(
            python, "-c", "import perceptron; perceptron.show_config()", cwd=directory
        )
        run_test_suite(directory, python, arguments=["-n2"])

    return check_suite


def create_venv(directory):
    run_command(sys.executable, "-m", "venv", directory / "env")
    return directory / "env/bin/python"


def check_wheel(directory):
    """Install with NumPy alone, then run on a CPU without AVX-512."""
    python = create_venv(directory)
    wheel = build_wheel(build_sdist(), python, directory)
    run_command(sys.executable, "-m", "auditwheel", "show", wheel)
    run_pip(python, "install", wheel)
    run_command(python, "-c", SMOKE_TEST, cwd=directory)
    run_pip(python, "install", f"{wheel}[test]")
    haswell_python = "qemu-x86_64", "-cpu", "Haswell", python
    run_command(
        *haswell_python,
        "-c",
        "from perceptron._backend.dispatch import ISA; assert ISA == 'avx2'",
        cwd=directory,
    )
    run_test_suite(
        directory,
        *haswell_python,
        arguments=["tutorial/test_tutorials.py", "integration/test_serialization.py"],
    )
    # Every x86-64 CPU loads the baseline, so it must contain no AVX instruction.
    (baseline,) = directory.glob("env/lib/*/site-packages/perceptron/_baseline.*.so")
    disassembly = run_command(
        "objdump", "-d", baseline, capture_output=True, text=True
    ).stdout
    assert "\tmulpd" in disassembly
    assert "\tv" not in disassembly


def check_git_install(directory):
    python = create_venv(directory)
    run_pip(python, "install", f"git+{PROJECT_ROOT.as_uri()}")
    run_command(python, "-c", SMOKE_TEST, cwd=directory)


def check_sanitizers(directory):
    edits = [
        ("setup.py", '"-O3", "-g0"', '"-O1", "-g1"'),
        # Allocate exact sizes, so that AddressSanitizer detects buffer overflows.
        ("src/simd/arena.pxd", "(n_bytes + 63) & -64", "n_bytes"),
        ("src/simd/arena.pxd", "max(n_bytes, ARENA_BLOCK_BYTES)", "n_bytes"),
        ("src/simd/arena.pxd", "sizeof(void*) + 64", "sizeof(void*)"),
        ("src/simd/arena.pxd", "(-<uintptr_t>(block + 1) & 63)", "0"),
    ]
    flags = "-fsanitize=address,undefined -fno-sanitize-recover=all"
    python = create_venv(directory)
    source = copy_source(directory / "source", edits)
    wheel = build_wheel(source, python, directory, CC=f"gcc {flags}")
    run_pip(python, "install", f"{wheel}[test]")
    libraries = [
        subprocess.check_output(["gcc", f"-print-file-name={name}"], text=True).strip()
        for name in ("libasan.so", "libstdc++.so")
    ]
    env = {
        "LD_PRELOAD": " ".join(libraries),
        # CPython does not free all memory at exit; `check_leaks` tests the backend.
        "ASAN_OPTIONS": "detect_leaks=0:allocator_may_return_null=1",
        "PYTHONMALLOC": "malloc",
    }
    run_test_suite(
        directory,
        python,
        arguments=["-n2", "--capture=sys", "-k", "not (reference or atomic)"],
        env=env,
    )


def check_leaks(_):
    test = "tests/integration/test_runtime.py::test_small_calls_do_not_leak"
    run_command(
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "-n2",
        test,
        cwd=PROJECT_ROOT,
        env={"LEAK_CALLS": 10**6},
    )


CHECKS = {
    "wheel": check_wheel,
    "git-url": check_git_install,
    "3.11-oldest": make_suite_check("=3.11", "clang", MINIMUM_VERSIONS),
    "3.12": make_suite_check("=3.12", "gcc"),
    "3.13": make_suite_check("=3.13", "clang"),
    "newest": make_suite_check("", "gcc"),
    "aarch64": foreign.check_aarch64,
    "windows-3.11": partial(foreign.check_windows, "3.11"),
    "windows-3.13": partial(foreign.check_windows, "3.13"),
    "cross-compile": foreign.check_cross_compilation,
    "sanitisers": check_sanitizers,
    "leaks": check_leaks,
}

if __name__ == "__main__":
    with temporary_directory:
        for name in sys.argv[1:] or CHECKS:
            print(f"== {name}", flush=True)
            (WORK_DIRECTORY / name).mkdir()
            CHECKS[name](WORK_DIRECTORY / name)
            shutil.rmtree(WORK_DIRECTORY / name)
