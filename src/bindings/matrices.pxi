# Validating, remapping and quantizing the user's data.

from libc.stdint cimport int16_t, int32_t, uint8_t

from dataset.dataset cimport allocate_row_buffers
from dataset.quantize cimport quantize_int16, quantize_uint8
from dataset.remap_columns cimport remap_csr_columns
from dataset.rows_f32 cimport MAX_F32_MAGNITUDE, MIN_F32_MAGNITUDE, get_padded_length
from dispatch cimport is_quantization_profitable
from simd.arena cimport allocate_aligned
from tuning cimport MIN_F32_FEATURES, MIN_QUANTIZE_PASSES

from contextlib import suppress
from functools import partial

import numpy as np

from perceptron._utils import parallel
from perceptron._utils.arrays import QuantizedMatrix, is_memory_mapped
from perceptron._validation import inputs

# An assignment would refer to the C constant of the same name.
globals().update(MIN_F32_FEATURES=MIN_F32_FEATURES)


def validate_matrix(X, Py_ssize_t n_features, /):
    cdef double[:, ::1] view
    if type(X) is ndarray and len(shape := X.shape) == 2 and shape[1] == n_features:
        if get_value_format(X).kind:
            return X
        if X.dtype == object:
            X = X.tolist()
    if is_nested_sequence(X, n_features):
        view = array = np.empty((len(X), n_features))
        if read_nested_sequence(X, &view[0, 0], view.shape[0], n_features):
            return array
    return inputs.as_matrix(X, n_features)


def validate_weights(weights, /):
    array = copy_list_to_array(weights) if type(weights) is list else None
    return inputs.as_weights(weights if array is None else array)


def remap_columns(X, /):
    cdef _Workspace workspace = make_workspace(X)
    cdef Py_ssize_t[::1] columns = np.empty(min(workspace.X.nnz, workspace.X.n_features), np.intp)
    cdef int32_t[::1] new_indices = np.empty(workspace.X.nnz, np.int32)
    n_columns = remap_csr_columns(&workspace.X, &columns[0], &new_indices[0], &workspace.arena)
    return columns.base[:n_columns], new_indices.base


def should_quantize(X, params, n_groups, bint shuffle, /):
    has_l1 = params.penalty is not None and params.penalty.l1_step != 0
    return not has_l1 and is_quantizable(X, params.max_epochs * n_groups, shuffle)


cdef bint is_quantizable(X, n_passes, bint shuffle) except -1:
    if n_passes < MIN_QUANTIZE_PASSES or type(X) is not ndarray:
        return False
    cdef _Workspace workspace = make_workspace(X)
    return (
        is_quantization_profitable(&workspace.X, clip_to_ssize_t(n_passes), shuffle)
        and not is_memory_mapped(X)
    )


def quantize_matrix(X, n_threads, /):
    # If X holds multiples of one scale, the least positive value in its first rows is likely it.
    head = X[:1 + parallel.BLOCK_SIZE // 4 // X.shape[1]]
    scale = float(head[head > 0].min()) if head.min() >= 0 < head.max() else 0.0
    with suppress(MemoryError):
        if MIN_F32_MAGNITUDE < scale < MAX_F32_MAGNITUDE / 256:
            with suppress(_NotUint8Error):
                data = quantize_rows(X, X.shape[1], scale, n_threads)
                return QuantizedMatrix(data, scale, scale * int(data.max()))
        return QuantizedMatrix(quantize_rows(X, 2 * X.shape[1] + 2, 0.0, n_threads))


class _NotUint8Error(Exception):
    """A value of X is not a uint8 times the assumed scale."""


cdef quantize_rows(X, row_bytes, scale, n_threads):
    """Return rows of uint8 multiples of `scale`, or of int16 if `scale` is zero."""
    out = np.empty((len(X), row_bytes), np.uint8)
    parallel.run_chunks_parallel(partial(_quantize_chunk, X, out, scale), len(X), X.size, n_threads)
    return out


def _quantize_chunk(X, uint8_t[:, ::1] out, double scale, Py_ssize_t start, Py_ssize_t stop):
    cdef _Workspace workspace = make_workspace(X)
    cdef void* scratch = allocate_aligned(
        &workspace.arena, get_padded_length(workspace.X.n_features) * sizeof(float)
    )
    allocate_row_buffers(&workspace.X, False, &workspace.arena)
    with nogil:
        if scale == 0:
            quantize_int16(&workspace.X, start, stop, <float*>scratch, <int16_t*>&out[start, 0])
        elif not quantize_uint8(
            &workspace.X, start, stop, scale, <int16_t*>scratch, &out[start, 0]
        ):
            raise _NotUint8Error
