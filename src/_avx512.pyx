"""The backend for CPUs with AVX-512."""

include "bindings/backend.pxi"
