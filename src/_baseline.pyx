"""The backend for any CPU, and the detection of CPU features."""

include "bindings/backend.pxi"
include "bindings/cpu.pxi"
