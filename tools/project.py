"""Helpers to copy, build and test the project, shared by the other tools."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

PROJECT_ROOT = Path(__file__).resolve().parent.parent


def run_command(*command, cwd=None, env=None, check=True, **options):
    """Call `subprocess.run`, with `env` added to the current environment."""
    environment = os.environ | {name: str(value) for name, value in (env or {}).items()}
    arguments = [str(argument) for argument in command]
    return subprocess.run(arguments, cwd=cwd, env=environment, check=check, **options)


def copy_source(directory, edits=()):
    """Copy the source tree to `directory`, apply `edits`, and return `directory`.

    Each edit is a tuple (relative path, old text, new text).
    """
    ignore = shutil.ignore_patterns(
        ".*", "build", "dist", "*.so", "*.egg-info", "__pycache__"
    )
    shutil.copytree(PROJECT_ROOT, directory, ignore=ignore)
    for relative_path, old_text, new_text in edits:
        path = directory / relative_path
        text = path.read_text()
        match_count = text.count(old_text)
        if match_count != 1:
            raise SystemExit(
                f"Expected 1 occurrence of {old_text!r} in {relative_path}, "
                f"found {match_count}."
            )
        path.write_text(text.replace(old_text, new_text))
    return directory


def create_conda_env(directory, *arguments):
    """Create a conda-forge environment and return the path of its interpreter."""
    run_command(
        "micromamba", "create", "-qy", "-p", directory, "-c", "conda-forge", *arguments
    )
    return directory / "bin/python"


def run_pip(python, *arguments, **options):
    run_command(python, "-m", "pip", "-q", *arguments, **options)


def build_wheel(source, python, output_directory, **env):
    """Build a wheel from the directory or sdist `source` and return its path."""
    options = "--no-deps", "--no-cache-dir", "-w", output_directory
    run_pip(python, "wheel", *options, source, env=env)
    return next(output_directory.glob("*.whl"))


def build_in_place(source, **env):
    run_command(
        sys.executable, "setup.py", "-q", "build_ext", "--inplace", cwd=source, env=env
    )


def run_test_suite(directory, *python_command, arguments=(), **options):
    """Run a copy of the tests in `directory`, against the installed package.

    The copy has no `perceptron/` to shadow that package. Paths in `arguments` are
    relative to `tests/`.
    """
    for name in "pyproject.toml", "README.md", "CHANGELOG.md":
        shutil.copy(PROJECT_ROOT / name, directory)
    for name in "tests", "docs", "examples", "src", "benchmarks":
        shutil.copytree(PROJECT_ROOT / name, directory / name, dirs_exist_ok=True)
    command = *python_command, "-m", "pytest", "-q", *arguments
    run_command(*command, cwd=directory / "tests", **options)
