# Detects the modification of a dict. After `track_dict_version(mapping)`, every modification of
# `mapping` changes the result of `get_dict_version`.

from cpython.object cimport PyObject
from libc.stdint cimport uint64_t


cdef extern from "tagger/dict_version.h":
    int track_dict_version(object mapping) except -1
    uint64_t get_dict_version(PyObject* mapping)
