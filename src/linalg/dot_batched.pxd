# Exact scores of many rows, for prediction. The lanes of a vector hold the sums of different
# rows, and each sum runs from left to right.

from libc.string cimport memcpy

from dataset.cast cimport is_all_finite
from dataset.dataset cimport (
    Dataset, Row, RowBlock, find_nonfinite_row, is_native_csr, is_sparse, read_block, read_row,
)
from linalg.dot_sequential cimport compute_sequential_dot, compute_sequential_dots, prefetch_weights
from linalg.weight_matrix cimport WeightMatrix, get_model_weights
from simd.arena cimport Arena, allocate_aligned
from simd.compiler cimport noinline_void
from simd.prefetch cimport prefetch_bytes
from simd.vector cimport (
    NLANES_F64, broadcast_f64, load_f64, load_strided_f64, load_strided_x2_f64, prefetch_l1,
    store_f64, vec_f64,
)
from tuning cimport MODELS_PER_PASS, PREFETCH_BYTES


cdef enum:
    BATCH_ROWS = 2 * NLANES_F64


cdef inline double* allocate_score_scratch(
    const Dataset* X, const WeightMatrix* matrix, Arena* arena
) except NULL nogil:
    """Return the scratch memory that `compute_row_scores` needs."""
    cdef Py_ssize_t n_values = matrix.n_models + NLANES_F64
    if not is_sparse(X) and X.n_samples >= BATCH_ROWS and matrix.n_models > 1:
        n_values = max(n_values, BATCH_ROWS * X.n_features)
    return <double*>allocate_aligned(arena, n_values * sizeof(double))


cdef inline noinline_void compute_row_scores(
    Dataset* X, const WeightMatrix* matrix, Py_ssize_t start, Py_ssize_t stop, double* scratch,
    double* out,
) noexcept nogil:
    """Write the scores of rows `start` to `stop` to `out[row - start][model]`."""
    cdef Py_ssize_t i, m, next_row = start, n_models = matrix.n_models
    cdef RowBlock block
    while not is_sparse(X) and stop - next_row >= BATCH_ROWS:
        block = read_block(X, NULL, next_row, stop, True)
        if n_models == 1:
            compute_binary_block_dots(block, matrix, out + (next_row - start))
        else:
            compute_multiclass_block_dots(
                block, matrix, scratch, out + (next_row - start) * n_models
            )
        next_row += block.n_rows & -BATCH_ROWS
    cdef double* remaining_out = out + (next_row - start) * n_models
    # The branches are identical, so that the compiler specializes each for its condition.
    if n_models == 1 and is_native_csr(X):
        compute_dots_by_row(X[0], matrix[0], next_row, stop, scratch, remaining_out)
    else:
        compute_dots_by_row(X[0], matrix[0], next_row, stop, scratch, remaining_out)
    if not is_all_finite(out, (stop - start) * n_models):
        find_nonfinite_row(X, NULL, start, stop)
    if n_models == 1:
        for i in range(stop - start):
            out[i] += matrix.intercept[0]
        return
    for i in range(stop - start):
        for m in range(n_models):
            out[i * n_models + m] += matrix.intercept[m]


cdef inline void compute_dots_by_row(
    Dataset X, WeightMatrix matrix, Py_ssize_t start, Py_ssize_t stop, double* scratch, double* out
) noexcept nogil:
    cdef Py_ssize_t i
    cdef Row row
    for i in range(start, stop):
        prefetch_weights(&X, min(i + 2, stop - 1), &matrix)
        row = read_row(&X, i)
        if matrix.n_models == 1:
            out[i - start] = compute_sequential_dot(row, matrix.weights, matrix.feature_stride)
        else:
            compute_sequential_dots(row, &matrix, scratch)
            memcpy(out + (i - start) * matrix.n_models, scratch, matrix.n_models * sizeof(double))


cdef inline noinline_void compute_binary_block_dots(
    RowBlock block, const WeightMatrix* matrix, double* out
) noexcept nogil:
    """Process the block's complete batches under a single model."""
    cdef vec_f64 dots[2]
    cdef Py_ssize_t _, batch_bytes = BATCH_ROWS * matrix.n_features * 8
    for _ in range(block.n_rows // BATCH_ROWS):
        if block.column_stride == 1 and batch_bytes <= 2 * PREFETCH_BYTES:
            prefetch_bytes(<const char*>block.data + PREFETCH_BYTES, batch_bytes)
        compute_batch_dots(block, matrix.n_features, matrix.weights, matrix.feature_stride, dots)
        store_f64(out, dots[0])
        store_f64(out + NLANES_F64, dots[1])
        block.data, out = block.data + BATCH_ROWS * block.row_stride, out + BATCH_ROWS


cdef inline void compute_batch_dots(
    RowBlock block, Py_ssize_t n_features, const double* weights, Py_ssize_t stride, vec_f64* dots
) noexcept nogil:
    """Write two vectors: the dot products of the block's first batch with `weights`."""
    cdef vec_f64 columns[2]
    cdef vec_f64 w
    cdef const double* x = block.data
    cdef Py_ssize_t j = 0, row_stride = block.row_stride
    cdef int v
    for v in range(2):
        dots[v] = broadcast_f64(0.0)
    while block.column_stride == 1 and j + 2 <= n_features:
        for v in range(2):
            load_strided_x2_f64(x + v * NLANES_F64 * row_stride + j, row_stride, columns)
            dots[v] = dots[v] + columns[0] * broadcast_f64(weights[j * stride])
            dots[v] = dots[v] + columns[1] * broadcast_f64(weights[(j + 1) * stride])
        j += 2
    if block.column_stride == 1 and j < n_features:
        w = broadcast_f64(weights[j * stride])
        for v in range(2):
            columns[0] = load_strided_f64(x + v * NLANES_F64 * row_stride + j, row_stride)
            dots[v] = dots[v] + columns[0] * w
    while block.column_stride != 1 and j < n_features:
        prefetch_l1(x + j * block.column_stride + 32)
        w = broadcast_f64(weights[j * stride])
        for v in range(2):
            dots[v] = dots[v] + load_f64(x + j * block.column_stride + v * NLANES_F64) * w
        j += 1


cdef inline noinline_void compute_multiclass_block_dots(
    RowBlock block, const WeightMatrix* matrix, double* columns, double* out
) noexcept nogil:
    """Process the block's complete batches. All models read each batch from `columns`."""
    cdef Py_ssize_t _, j, model_index
    cdef const double* x = block.data
    cdef const double* next_batch
    cdef const double* column
    cdef int v
    for _ in range(block.n_rows // BATCH_ROWS):
        next_batch = x + BATCH_ROWS * block.row_stride
        for j in range(matrix.n_features):
            prefetch_l1(next_batch + j * max(block.column_stride, BATCH_ROWS))
            prefetch_l1(next_batch + j * max(block.column_stride, BATCH_ROWS) + BATCH_ROWS // 2)
            for v in range(2):
                column = x + v * NLANES_F64 * block.row_stride + j * block.column_stride
                store_f64(
                    columns + j * BATCH_ROWS + v * NLANES_F64,
                    load_strided_f64(column, block.row_stride),
                )
        model_index = 0
        while model_index < matrix.n_models:
            if matrix.n_models - model_index > 3:
                compute_transposed_dots(columns, matrix, model_index, MODELS_PER_PASS, out)
                model_index += MODELS_PER_PASS
            else:
                compute_transposed_dots(columns, matrix, model_index, 3, out)
                model_index += 3
        x, out = next_batch, out + BATCH_ROWS * matrix.n_models


cdef inline void compute_transposed_dots(
    const double* columns, const WeightMatrix* matrix, Py_ssize_t first_model, int n_models,
    double* out,
) noexcept nogil:
    """Process one batch under a constant number of models. The last model may be repeated."""
    cdef const double* weights[MODELS_PER_PASS]
    cdef vec_f64 sums[MODELS_PER_PASS][2]
    cdef double dots[BATCH_ROWS]
    cdef Py_ssize_t j
    cdef vec_f64 w
    cdef int i, m, v
    for m in range(n_models):
        weights[m] = get_model_weights(matrix, min(first_model + m, matrix.n_models - 1))
        sums[m][0] = sums[m][1] = broadcast_f64(0.0)
    for j in range(matrix.n_features):
        for m in range(n_models):
            w = broadcast_f64(weights[m][j * matrix.feature_stride])
            for v in range(2):
                sums[m][v] = sums[m][v] + load_f64(columns + j * BATCH_ROWS + v * NLANES_F64) * w
    for m in range(n_models):
        store_f64(dots, sums[m][0])
        store_f64(dots + NLANES_F64, sums[m][1])
        for i in range(BATCH_ROWS):
            out[i * matrix.n_models + min(first_model + m, matrix.n_models - 1)] = dots[i]
