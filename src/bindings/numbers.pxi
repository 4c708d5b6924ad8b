# Reading built-in Python numbers, and lists, tuples and arrays of them. For any other input these
# functions return False, and `perceptron._validation.inputs` converts it or raises an error.

cimport cython
from cpython.buffer cimport PyBUF_STRIDES, PyBuffer_Release, PyObject_GetBuffer
from cpython.exc cimport PyErr_CheckSignals
from cpython.object cimport PyObject

from dataset.cast cimport ValueFormat, cast_to_float64

import numpy as np


cdef extern from "Python.h":
    PyObject** PySequence_Fast_ITEMS(object)
    bint PyFloat_Check(PyObject*)
    Py_ssize_t PyNumber_AsSsize_t(object, PyObject*) except -1
    bint PyLong_Check(PyObject*)
    long long PyLong_AsLongLongAndOverflow(PyObject*, int*)
    double PyFloat_AS_DOUBLE(PyObject*)

cdef object ndarray = np.ndarray, FLOAT64 = np.dtype(np.float64)
cdef frozenset NUMPY_SCALAR_TYPES = frozenset(np.dtype(code).type for code in "?bBhHiIlLqQf")


@cython.final
cdef class _DtypeInfo:
    cdef ValueFormat format
    cdef const double[::1] lookup_table


# A ValueFormat points into its entry's lookup table, so no entry is ever replaced or removed.
cdef dict DTYPE_INFOS = {}


cdef _DtypeInfo make_dtype_info(dtype):
    cdef _DtypeInfo info = _DtypeInfo()
    cdef ValueFormat* format = &info.format
    format.kind, format.item_size = ord(dtype.kind), dtype.itemsize
    if dtype.kind not in "biuf":
        format.kind = 0
    elif format.item_size > 2:
        format.is_byte_swapped = not dtype.isnative
    elif format.item_size == 2 or format.kind != c"u":
        bit_patterns = np.arange(256 ** dtype.itemsize, dtype=f"u{dtype.itemsize}")
        with np.errstate(invalid="ignore"):
            info.lookup_table = bit_patterns.view(dtype).astype(np.float64)
        format.lookup_table = &info.lookup_table[0]
    return info


cdef inline ValueFormat get_float64_format() noexcept:
    return ValueFormat(c"f", 8, False, NULL)


cdef inline ValueFormat get_value_format(array) except *:
    dtype = array.dtype
    if dtype is FLOAT64:
        return get_float64_format()
    info = DTYPE_INFOS.get(dtype)
    if info is None:  # If several threads get here, all use the first one's entry.
        info = DTYPE_INFOS.setdefault(dtype, make_dtype_info(dtype))
    return (<_DtypeInfo>info).format


cdef inline Py_ssize_t get_builtin_length(values) except -2:
    """Return the length of a list, tuple or array, and -1 for any other type."""
    if type(values) is list or type(values) is tuple:
        return len(values)
    return len(values) if type(values) is ndarray and values.ndim else -1


cdef inline bint read_number(PyObject* item, double* out) except -1:
    cdef int has_overflowed
    if PyLong_Check(item):  # This test comes first, because it fails faster.
        out[0] = <double>PyLong_AsLongLongAndOverflow(item, &has_overflowed)
        return not has_overflowed
    if PyFloat_Check(item):
        out[0] = PyFloat_AS_DOUBLE(item)
        return True
    if type(<object>item) not in NUMPY_SCALAR_TYPES:
        return False
    out[0] = <object>item
    return True


cdef bint read_array(array, double* out, Py_ssize_t length) except -1:
    cdef ValueFormat format = get_value_format(array)
    cdef Py_buffer view
    if not format.kind:
        return False
    PyObject_GetBuffer(array, &view, PyBUF_STRIDES)
    cdef bint has_expected_shape = view.ndim == 1 and view.shape[0] == length
    if has_expected_shape:
        cast_to_float64(format, <char*>view.buf, view.strides[0], length, out, 1)
    PyBuffer_Release(&view)
    return has_expected_shape


cdef inline bint read_vector(values, double* out, Py_ssize_t length) except -1:
    """Copy exactly `length` numbers, or return False."""
    cdef PyObject** items
    cdef Py_ssize_t j
    if type(values) is ndarray:
        return read_array(values, out, length)
    if get_builtin_length(values) != length:
        return False
    items = PySequence_Fast_ITEMS(values)
    for j in range(length):
        if not read_number(items[j], out + j):
            return False
    return True


cdef copy_list_to_array(list values):
    """Return a float64 array, or None if an element is not a built-in number."""
    cdef double[::1] array = np.empty(len(values))
    return array.base if read_vector(values, &array[0], array.shape[0]) else None


cdef bint is_nested_sequence(rows, Py_ssize_t n_features) except -1:
    """Check only types and lengths, so that a wrong length is found before any allocation."""
    if type(rows) is not list and type(rows) is not tuple:
        return False
    for row in rows:
        if get_builtin_length(row) != n_features:
            return False
    return True


cdef bint read_nested_sequence(
    rows, double* out, Py_ssize_t n_samples, Py_ssize_t n_features
) except -1:
    cdef Py_ssize_t i
    for i in range(n_samples):
        if i >= len(rows) or not read_vector(rows[i], out + i * n_features, n_features):
            return False
        if i % 1024 == 1023:
            PyErr_CheckSignals()
    return True


cdef inline Py_ssize_t clip_to_ssize_t(count) except -1:
    """Convert an upper limit. One that overflows is clipped, as it would never be reached."""
    return PyNumber_AsSsize_t(count, NULL)
