"""The backend for CPUs with AVX2 and FMA."""

include "bindings/backend.pxi"
