# Encoding the labels of the tutorial classes as two class indices.

from libc.stdint cimport int32_t, int64_t


ctypedef fused label_type:
    double
    int64_t


cdef inline bint encode_binary_labels(
    const label_type* labels, Py_ssize_t n_samples, double label_0, double label_1,
    int32_t* y_encoded,
) noexcept nogil:
    """Write whether each label equals `label_1`. Return False if one equals neither."""
    cdef Py_ssize_t i, n_other_labels = 0
    for i in range(n_samples):
        y_encoded[i] = labels[i] == label_1
        n_other_labels += (labels[i] != label_1) & (labels[i] != label_0)
    return n_other_labels == 0
