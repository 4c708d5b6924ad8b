# Reading dense rows in column-major order, so that a vector holds one feature of several rows.

from libc.stdint cimport int32_t

from dataset.dataset cimport F64, F64_COLUMN_MAJOR, Dataset, RowBlock, get_sample_index, read_block
from simd.vector cimport (
    NLANES_F64, load_strided_f64, load_strided_x2_f64, prefetch_l1, store_f64, vec_f64,
)
from tuning cimport BATCH_VECTORS, PREFETCH_ROWS, TRANSPOSE_ROWS


cdef struct ColumnBlock:
    const double* data
    Py_ssize_t n_rows
    Py_ssize_t column_stride  # in values
    # The memory to prefetch while the block is used, and its strides in bytes.
    const char* prefetch_address
    Py_ssize_t prefetch_column_stride, prefetch_row_stride


cdef inline ColumnBlock read_column_block(
    Dataset* X, const int32_t* order, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t n_features
) noexcept nogil:
    """Return between NLANES_F64 and TRANSPOSE_ROWS rows, from position `start` on."""
    cdef Py_ssize_t i, j, v, later_index, n_rows = min(stop - start, TRANSPOSE_ROWS)
    cdef Py_ssize_t row_stride = X.row_stride
    cdef const char* data = X.data
    cdef double* out = X.transpose_buffer
    cdef const double* x = <const double*>data + start
    cdef vec_f64 columns[2]
    if X.layout == F64_COLUMN_MAJOR and order == NULL:
        return ColumnBlock(
            x, n_rows, X.column_stride // 8, <const char*>x + 256, X.column_stride, 8
        )
    if X.layout == F64 and order != NULL:
        for i in range(n_rows):
            later_index = get_sample_index(order, start + i + 3 * PREFETCH_ROWS, stop)
            x = <const double*>(data + later_index * row_stride)
            prefetch_l1(x)
            prefetch_l1(x + n_features - 1)
            x = <const double*>(data + order[start + i] * row_stride)
            for j in range(n_features):
                out[j * TRANSPOSE_ROWS + i] = x[j]
        return ColumnBlock(out, n_rows, TRANSPOSE_ROWS, <const char*>out, 0, 0)
    cdef RowBlock block = read_block(X, order, start, start + n_rows, False)
    for v in range((block.n_rows + NLANES_F64 - 1) // NLANES_F64):
        i = min(v * NLANES_F64, block.n_rows - NLANES_F64)  # The last vector may overlap.
        x = block.data + i * block.row_stride
        for j in range(0, n_features - 1, 2):
            load_strided_x2_f64(x + j, block.row_stride, columns)
            store_f64(out + j * TRANSPOSE_ROWS + i, columns[0])
            store_f64(out + (j + 1) * TRANSPOSE_ROWS + i, columns[1])
        if n_features % 2:
            j = n_features - 1
            store_f64(out + j * TRANSPOSE_ROWS + i, load_strided_f64(x + j, block.row_stride))
    data += (start + block.n_rows) * row_stride
    return ColumnBlock(
        out, block.n_rows, TRANSPOSE_ROWS, data, BATCH_VECTORS * sizeof(vec_f64), row_stride
    )
