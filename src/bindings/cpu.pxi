# The dispatch targets that this CPU supports.

from simd.cpu_features cimport get_max_vector_bytes


def get_supported_targets():
    """Return their names, the fastest first."""
    vector_bytes = {"avx512": 64, "avx2": 32, "baseline": 16}
    return [name for name, n_bytes in vector_bytes.items() if n_bytes <= get_max_vector_bytes()]
