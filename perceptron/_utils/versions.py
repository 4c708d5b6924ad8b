"""The version check for optional dependencies."""

import re


def require_version(package: str, installed: str, minimum: str) -> None:
    """Raise an ImportError if the `installed` version is older than `minimum`."""
    installed_parts, minimum_parts = (
        [*map(int, re.findall(r"\d+", version))] for version in (installed, minimum)
    )
    if installed_parts and installed_parts < minimum_parts:
        raise ImportError(
            f"fast-perceptron needs {package} {minimum} or later, but {installed} is "
            f"installed. Run `pip install --upgrade {package}`."
        )
