"""Utilities for the backends and the public modules. They import no backend."""
