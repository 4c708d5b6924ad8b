"""Selection of the compiled dispatch target for this CPU."""

import os
import platform
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from perceptron._backend.protocol import Backend, TaggerBackend
from perceptron._version import __version__

try:
    from perceptron import _baseline
except ImportError as error:
    raise ImportError(
        "Cannot import the extension module perceptron._baseline from "
        f"{Path(__file__).parents[1]}. If that directory is a source checkout, it "
        "shadows the installed package. Build it with `pip install -e .`, or run "
        "from another directory."
    ) from error

AVAILABLE_TARGETS = [
    name
    for name in _baseline.get_supported_targets()
    if find_spec(f"perceptron._{name}")
]
ISA = os.environ.get("PERCEPTRON_ISA") or AVAILABLE_TARGETS[0]
if ISA not in AVAILABLE_TARGETS:
    raise ImportError(
        f"PERCEPTRON_ISA must be one of {AVAILABLE_TARGETS} on this CPU, got {ISA!r}."
    )

# These two assignments make mypy check the stub against the protocols.
compiled_backend: Backend = _baseline
tagger_backend: TaggerBackend = _baseline
compiled_backend = tagger_backend = import_module(f"perceptron._{ISA}")


def show_config() -> None:
    """Print the package version, the instruction set and the platform.

    The instruction set is the fastest one that the CPU supports, unless the
    environment variable `PERCEPTRON_ISA` selects another before the import.

    Returns
    -------
    None
        The text is written to standard output.
    """
    print(f"fast-perceptron {__version__}")
    print(f"instruction set: {ISA} (available: {', '.join(AVAILABLE_TARGETS)})")
    print(f"Python {platform.python_version()} on {platform.machine()}")
    print(f"NumPy {np.__version__}")
