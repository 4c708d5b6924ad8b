# Viewing Python's arrays as the structs that the solvers read.

cimport cython
from cpython.buffer cimport PyBUF_STRIDES, PyBuffer_Release, PyObject_GetBuffer
from libc.stdint cimport uint8_t, uintptr_t

from dataset.cast cimport ValueFormat
from dataset.dataset cimport BUFFERED, F32, F64, F64_COLUMN_MAJOR, U8, Dataset, compute_max_row_nnz
from dataset.scaling cimport ScalingView
from linalg.weight_matrix cimport WeightMatrix
from simd.arena cimport Arena, allocate_aligned, free_arena
from tuning cimport MAX_ARENA_NUMBERS

import numpy as np

from perceptron._utils import errors
from perceptron._utils.arrays import CsrMatrix


ctypedef fused in_place_type:  # the dtypes that solvers read without a cast
    double
    float
    uint8_t


cdef inline void view_typed_array(Dataset* X, const in_place_type[:, :] array) noexcept:
    X.data = <const char*>&array[0, 0]
    X.n_samples, X.n_features = array.shape[0], array.shape[1]
    X.row_stride, X.column_stride = array.strides[0], array.strides[1]
    if (<uintptr_t>X.data | X.row_stride | X.column_stride) % sizeof(in_place_type):
        X.layout = BUFFERED
    elif X.column_stride == sizeof(in_place_type) or X.n_features == 1:
        X.layout = F64 if in_place_type is double else F32 if in_place_type is float else U8
    elif in_place_type is double and X.row_stride == sizeof(double):
        X.layout = F64_COLUMN_MAJOR


cdef int view_untyped_array(Dataset* X, array) except -1:
    """View an array whose values must be cast."""
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_STRIDES)
    X.data, X.n_samples, X.n_features = <const char*>view.buf, view.shape[0], view.shape[1]
    X.row_stride, X.column_stride = view.strides[0], view.strides[1]
    PyBuffer_Release(&view)
    return 0


@cython.no_gc
cdef class _Workspace:
    """Owns a Dataset, an arena, and references to all that their pointers refer to."""
    cdef Dataset X
    cdef Arena arena
    cdef object references  # nested pairs

    def __dealloc__(self):
        free_arena(&self.arena)

    @cython.final
    cdef inline int keep_alive(self, value) except -1:
        self.references = value if self.references is None else (value, self.references)
        return 0

    @cython.final
    cdef int view_matrix(self, X) except -1:
        """View a result of `validate_matrix`."""
        self.X.nonfinite_row_index = -1
        return self.view_csr(X) if type(X) is CsrMatrix else self.view_dense(X)

    @cython.final
    cdef int view_dense(self, array) except -1:
        cdef Dataset* X = &self.X
        cdef ValueFormat format = get_value_format(array)
        self.keep_alive(array)
        # A long double may also have 8 bytes, but a memoryview of double would reject it.
        if array.dtype is FLOAT64 or not format.is_byte_swapped and array.dtype.char == "d":
            view_typed_array[double](X, array)
        elif format.kind == c"f" and format.item_size == 4 and not format.is_byte_swapped:
            view_typed_array[float](X, array)
        elif format.kind == c"u" and format.item_size == 1:
            view_typed_array[uint8_t](X, array)
        else:
            view_untyped_array(X, array)
        X.format, X.nnz, X.max_row_nnz = format, X.n_samples * X.n_features, X.n_features
        return 0

    @cython.final
    cdef int view_csr(self, csr) except -1:
        cdef Dataset* X = &self.X
        cdef const Py_ssize_t[::1] indptr = csr.indptr
        cdef const uint8_t[::1] index_bytes = csr.indices.view(np.uint8)
        self.keep_alive((indptr.base, index_bytes.base))
        self.view_dense(csr.data.reshape(1, -1))
        X.n_samples, X.n_features = csr.shape
        X.indptr, X.indices = &indptr[0], <const char*>&index_bytes[0]
        X.index_size, X.max_row_nnz = csr.indices.itemsize, compute_max_row_nnz(X)
        return 0

    @cython.final
    cdef ScalingView view_scaling(self, scaling) except *:
        """View a ColumnScaling for the columns of X, or None."""
        cdef ScalingView view = ScalingView(NULL, NULL)
        if scaling is None:
            return view
        cdef const double[::1] offset = scaling.offset, scale = scaling.scale
        if scale.shape[0] != self.X.n_features or (
            self.X.indptr == NULL and (offset is None or offset.shape[0] != scale.shape[0])
        ):
            raise ValueError(f"scaling must have {self.X.n_features} columns, as X does.")
        self.keep_alive(scaling)
        view.scale = &scale[0]
        if offset is not None:
            view.offset = &offset[0]
        return view

    @cython.final
    cdef bint copy_small_matrix(self, rows, Py_ssize_t n_features) except -1:
        """Copy a small nested sequence to the arena, which is faster than making an array."""
        if not is_nested_sequence(rows, n_features) or len(rows) * n_features > MAX_ARENA_NUMBERS:
            return False
        cdef Dataset* X = &self.X
        cdef Py_ssize_t n_samples = len(rows), row_bytes = n_features * sizeof(double)
        cdef double* data = <double*>allocate_aligned(&self.arena, n_samples * row_bytes)
        if not read_nested_sequence(rows, data, n_samples, n_features):
            return False
        X.n_samples, X.nnz, X.nonfinite_row_index = n_samples, n_samples * n_features, -1
        X.n_features = X.max_row_nnz = n_features
        X.data, X.row_stride, X.column_stride = <char*>data, row_bytes, sizeof(double)
        X.format, X.layout = get_float64_format(), F64
        return True


cdef _Workspace make_workspace(X):
    cdef _Workspace workspace = _Workspace.__new__(_Workspace)
    workspace.view_matrix(X)
    return workspace


cdef inline int check_finite_rows(const Dataset* X) except -1 nogil:
    if X.nonfinite_row_index >= 0:
        with gil:
            raise errors.make_nonfinite_row_error(X.nonfinite_row_index)
    return 0


cdef WeightMatrix view_weight_matrix(
    const double[:, :] weights, const double[::1] intercept, Py_ssize_t n_features
) except *:
    """The caller must keep both arrays alive."""
    cdef Py_ssize_t n_models = intercept.shape[0]
    if n_models == 0 or (weights.shape[0], weights.shape[1]) != (n_models, n_features):
        raise ValueError(
            f"coef_ has shape ({weights.shape[0]}, {weights.shape[1]}), but intercept_ has "
            f"length {n_models} and X has {n_features} features."
        )
    return WeightMatrix(
        weights=<double*>&weights[0, 0],
        intercept=<double*>&intercept[0],
        n_models=n_models,
        n_features=n_features,
        model_stride=weights.strides[0] // <Py_ssize_t>sizeof(double),
        feature_stride=weights.strides[1] // <Py_ssize_t>sizeof(double),
    )
