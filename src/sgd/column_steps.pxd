# Per-column step sizes for CSR rows.
#
# Training on `x * scale` is equivalent to training on `x` with updates of `x * scale ** 2`. Only
# the mistakes then read `scale`, and the weights apply to the raw features.

from dataset.dataset cimport Dataset, Row
from simd.arena cimport Arena, allocate_aligned


cdef struct ColumnSteps:
    const double* scale  # NULL if all columns have the same step size
    double* row_buffer


cdef inline int init_column_steps(
    ColumnSteps* steps, const double* scale, const Dataset* X, Arena* arena
) except -1 nogil:
    steps.scale = scale
    steps.row_buffer = <double*>allocate_aligned(arena, X.max_row_nnz * sizeof(double))
    return 0


cdef inline Row apply_column_steps(const ColumnSteps* steps, Row row) noexcept nogil:
    """Return the direction of the update for `row`. It is valid until the next call."""
    cdef double scale
    cdef Py_ssize_t k
    if steps.scale == NULL:
        return row
    for k in range(row.nnz):
        scale = steps.scale[row.indices[k]]
        steps.row_buffer[k] = row.data[k] * scale * scale
    return Row(steps.row_buffer, row.indices, row.nnz, 1)
