"""The version of the package. pyproject.toml reads it from this file."""

__version__ = "0.3.0"
