# Reading dense or CSR rows as float64: in place if possible, otherwise through a buffer.
#
# A sample's index is its row in X. Its position is its index in an epoch's order. An `order`
# argument maps positions to indices, and is NULL for the sequential order.

from libc.stdint cimport int32_t, int64_t
from libc.stdlib cimport llabs

from dataset.cast cimport ValueFormat, cast_to_float64, is_all_finite
from dataset.scaling cimport ScalingView, read_scaled_values
from simd.arena cimport Arena, allocate_aligned
from simd.compiler cimport noinline_void
from simd.prefetch cimport get_prefetch_distance, prefetch_bytes
from simd.vector cimport prefetch_l1
from tuning cimport BLOCK_BYTES, PREFETCH_BYTES, PREFETCH_NNZ, PREFETCH_ROWS


cdef enum Layout:  # how the values can be read in place
    BUFFERED  # not at all
    F64_COLUMN_MAJOR
    F64
    F32
    U8

cdef struct RowScale:  # of a row that is read as float32
    double max_abs  # an upper bound on the absolute values; infinite if they are out of range
    double scale  # the factor from the float32 values to the true ones

cdef struct QuantizedRows:  # See dataset/quantize.pxd.
    const char* data  # NULL if there is no quantized copy
    RowScale uint8_scale  # of all rows if they are uint8; zeros if they are int16

cdef struct Dataset:  # Each thread has its own, because the buffers cannot be shared.
    Py_ssize_t n_samples, n_features
    Py_ssize_t nnz  # the number of stored values
    Py_ssize_t max_row_nnz
    const char* data
    Py_ssize_t row_stride, column_stride  # in bytes
    ValueFormat format
    Layout layout
    ScalingView scaling
    QuantizedRows quantized
    const Py_ssize_t* indptr  # NULL for dense rows
    const char* indices
    int index_size  # in bytes
    double* block_buffer  # for a block of dense rows
    Py_ssize_t block_capacity  # in rows
    double* transpose_buffer  # for a block of dense rows in column-major order
    double* row_buffer
    int32_t* index_buffer  # for one row's indices, if they are stored as int64
    Py_ssize_t nonfinite_row_index  # the first row found with NaN or infinity, or -1

cdef struct Row:
    const double* data
    const int32_t* indices  # NULL for a dense row
    Py_ssize_t nnz
    Py_ssize_t stride  # in values

cdef struct RowBlock:  # dense rows at consecutive positions
    const double* data
    Py_ssize_t n_rows
    Py_ssize_t row_stride, column_stride  # in values


cdef inline bint is_sparse(const Dataset* X) noexcept nogil:
    return X.indptr != NULL


cdef inline bint is_native_csr(const Dataset* X) noexcept nogil:
    """Return whether X has float64 data and int32 indices, which are read in place."""
    return is_sparse(X) and X.layout == F64 and X.index_size == 4


cdef inline void set_scaling(Dataset* X, ScalingView scaling) noexcept nogil:
    """Scale all rows that are read from now on. The buffers must not be allocated yet."""
    if scaling.scale != NULL:
        X.scaling, X.layout = scaling, BUFFERED


cdef inline int allocate_row_buffers(Dataset* X, bint has_order, Arena* arena) except -1 nogil:
    X.block_capacity = min(X.n_samples, 16 * max(1, BLOCK_BYTES // 128 // (X.n_features + 4)))
    if not is_sparse(X) and (X.layout != F64 or has_order):
        X.block_buffer = <double*>allocate_aligned(
            arena, X.block_capacity * X.n_features * sizeof(double)
        )
    if X.layout != F64:
        X.row_buffer = <double*>allocate_aligned(arena, X.max_row_nnz * sizeof(double))
    if X.index_size == 8:
        X.index_buffer = <int32_t*>allocate_aligned(arena, X.max_row_nnz * sizeof(int32_t))
    return 0


cdef inline Py_ssize_t compute_max_row_nnz(const Dataset* X) noexcept nogil:
    cdef Py_ssize_t i, max_row_nnz = 0
    for i in range(X.n_samples):
        max_row_nnz = max(max_row_nnz, X.indptr[i + 1] - X.indptr[i])
    return max_row_nnz


cdef inline Row make_dense_row(const double* data, Py_ssize_t n_features) noexcept nogil:
    return Row(data, NULL, n_features, 1)


cdef inline Py_ssize_t get_column(Row row, Py_ssize_t k) noexcept nogil:
    return k if row.indices == NULL else row.indices[k]


cdef inline double get_value(Row row, Py_ssize_t k) noexcept nogil:
    return row.data[k * row.stride]


cdef inline Py_ssize_t get_csr_index(const Dataset* X, Py_ssize_t entry) noexcept nogil:
    if X.index_size == 4:
        return (<const int32_t*>X.indices)[entry]
    return (<const int64_t*>X.indices)[entry]


cdef inline Py_ssize_t get_sample_index(
    const int32_t* order, Py_ssize_t position, Py_ssize_t stop
) noexcept nogil:
    """Return the index at `position`, which is clipped to `stop - 1`."""
    position = min(position, stop - 1)
    return position if order == NULL else order[position]


cdef inline Row read_row(Dataset* X, Py_ssize_t sample_index) noexcept nogil:
    """Return one row. It is valid until the next read."""
    cdef Row row = make_dense_row(X.row_buffer, X.n_features)
    cdef const char* source = X.data + sample_index * X.row_stride
    cdef Py_ssize_t start, k
    if is_sparse(X):
        start = X.indptr[sample_index]
        source, row.nnz = X.data + start * X.column_stride, X.indptr[sample_index + 1] - start
        row.indices = <const int32_t*>X.indices + start
        if X.index_size == 8:
            row.indices = X.index_buffer
            for k in range(row.nnz):
                X.index_buffer[k] = (<const int64_t*>X.indices)[start + k]
    if X.layout == F64:
        row.data = <const double*>source
    elif X.scaling.scale != NULL:
        read_scaled_values(
            X.format, source, X.column_stride, row.indices, row.nnz, X.scaling, X.row_buffer
        )
    else:
        cast_to_float64(X.format, source, X.column_stride, row.nnz, X.row_buffer, 1)
    return row


cdef inline RowBlock read_block(
    Dataset* X, const int32_t* order, Py_ssize_t start, Py_ssize_t stop, bint allow_column_major
) noexcept nogil:
    """Return dense rows from position `start` on. They are valid until the next read."""
    cdef Py_ssize_t n_rows = stop - start
    cdef const double* first_row = <const double*>(X.data + start * X.row_stride)
    if order == NULL and X.layout == F64:
        return RowBlock(first_row, n_rows, X.row_stride // 8, 1)
    if order == NULL and X.layout == F64_COLUMN_MAJOR and allow_column_major:
        return RowBlock(first_row, n_rows, 1, X.column_stride // 8)
    n_rows = min(n_rows, X.block_capacity)
    if X.scaling.scale != NULL:
        buffer_scaled_rows(X, order, start, n_rows, stop)
    elif order == NULL:
        buffer_sequential_rows(X, start, n_rows)
    else:
        buffer_shuffled_rows(X, order, start, n_rows, stop)
    return RowBlock(X.block_buffer, n_rows, X.n_features, 1)


cdef inline noinline_void buffer_sequential_rows(
    Dataset* X, Py_ssize_t start, Py_ssize_t n_rows
) noexcept nogil:
    cdef const char* source = X.data + start * X.row_stride
    cdef double* out = X.block_buffer
    cdef Py_ssize_t i, j, n_features = X.n_features
    if X.row_stride == n_features * X.column_stride:
        cast_to_float64(X.format, source, X.column_stride, n_rows * n_features, out, 1)
    elif llabs(X.row_stride) < llabs(X.column_stride):
        for j in range(n_features):
            prefetch_bytes(source + n_rows * X.row_stride, n_rows * X.format.item_size)
            cast_to_float64(X.format, source, X.row_stride, n_rows, out + j, n_features)
            source += X.column_stride
    else:
        for i in range(n_rows):
            cast_to_float64(X.format, source, X.column_stride, n_features, out + i * n_features, 1)
            source += X.row_stride


cdef inline noinline_void buffer_shuffled_rows(
    Dataset* X, const int32_t* order, Py_ssize_t start, Py_ssize_t n_rows, Py_ssize_t stop
) noexcept nogil:
    cdef Py_ssize_t i, j, n_features = X.n_features
    cdef Py_ssize_t distance = get_prefetch_distance(n_features * X.format.item_size)
    cdef const char* source
    cdef double* out
    for i in range(n_rows):
        prefetch_row(X, get_sample_index(order, start + i + distance, stop))
        source, out = X.data + order[start + i] * X.row_stride, X.block_buffer + i * n_features
        if X.layout == F64:
            for j in range(n_features):
                out[j] = (<const double*>source)[j]
        else:
            cast_to_float64(X.format, source, X.column_stride, n_features, out, 1)


cdef inline noinline_void buffer_scaled_rows(
    Dataset* X, const int32_t* order, Py_ssize_t start, Py_ssize_t n_rows, Py_ssize_t stop
) noexcept nogil:
    cdef Py_ssize_t i, distance = get_prefetch_distance(X.n_features * X.format.item_size)
    cdef const char* source
    for i in range(n_rows):
        prefetch_row(X, get_sample_index(order, start + i + distance, stop))
        source = X.data + get_sample_index(order, start + i, stop) * X.row_stride
        read_scaled_values(
            X.format, source, X.column_stride, NULL, X.n_features, X.scaling,
            X.block_buffer + i * X.n_features,
        )


cdef inline void prefetch_row(const Dataset* X, Py_ssize_t sample_index) noexcept nogil:
    """Prefetch the start of a row. The hardware prefetcher continues from there."""
    cdef Py_ssize_t j, start, n_bytes
    if is_sparse(X):
        start = X.indptr[sample_index]
        # The size is fixed, because the exit of a loop over the row would be mispredicted.
        prefetch_bytes(X.data + start * X.column_stride, PREFETCH_NNZ * sizeof(double))
        prefetch_bytes(X.indices + start * X.index_size, PREFETCH_NNZ * sizeof(int32_t))
    elif X.column_stride == X.format.item_size or X.layout == F64:
        n_bytes = min(X.n_features * X.column_stride, PREFETCH_BYTES)
        prefetch_bytes(X.data + sample_index * X.row_stride, n_bytes)
    else:
        for j in range(min(X.n_features, PREFETCH_BYTES // 64)):
            prefetch_l1(X.data + sample_index * X.row_stride + j * X.column_stride)


cdef inline void prefetch_shuffled_row(
    const Dataset* X, const int32_t* order, Py_ssize_t position, Py_ssize_t stop
) noexcept nogil:
    """Prefetch the row PREFETCH_ROWS ahead, and the `indptr` entry twice as far ahead."""
    if order != NULL and position + 2 * PREFETCH_ROWS < stop:
        if is_sparse(X):
            prefetch_l1(X.indptr + order[position + 2 * PREFETCH_ROWS])
        prefetch_row(X, order[position + PREFETCH_ROWS])


cdef inline noinline_void find_nonfinite_row(
    Dataset* X, const int32_t* order, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    """Set `nonfinite_row_index` if a row at these positions contains NaN or infinity."""
    cdef Row row
    while start < stop and X.nonfinite_row_index < 0:
        row = read_row(X, get_sample_index(order, start, stop))
        if not is_all_finite(row.data, row.nnz):
            X.nonfinite_row_index = get_sample_index(order, start, stop)
        start += 1
