# The kernel perceptron's sequential part. BLAS does the rest of its work.

from solvers.dual cimport train_dual

import numpy as np


def train_dual_block(
    const double[:, ::1] gram,
    const int[::1] y_encoded,
    const double[::1] sample_weight,
    double margin,
    initial_scores,
):
    cdef double[:, ::1] scores = np.array(initial_scores.T, order="C")
    cdef double[:, ::1] updates = np.zeros((scores.shape[1], scores.shape[0]))
    with nogil:
        train_dual(gram, y_encoded, sample_weight, margin, scores, updates)
    return updates.base
