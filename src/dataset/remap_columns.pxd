# Numbering the columns that occur in a CSR matrix, in the order of their first occurrence.

from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int32_t, uint32_t
from libc.string cimport memset

from dataset.dataset cimport Dataset, get_csr_index
from simd.arena cimport Arena, allocate_aligned
from tuning cimport CHUNK_WORK


cdef inline Py_ssize_t remap_csr_columns(
    const Dataset* X, Py_ssize_t* columns, int32_t* new_indices, Arena* arena
) except -1:
    """Write the distinct columns and each entry's index into them. Return their number."""
    cdef Py_ssize_t entry, column, n_columns = 0
    cdef uint32_t slot
    cdef int n_bits = 1
    while 1 << n_bits < 2 * min(X.nnz, X.n_features):
        n_bits += 1
    # An open-addressing hash table of indices into `columns`. -1 marks a free slot.
    cdef Py_ssize_t n_bytes = 4LL << n_bits
    cdef int32_t* table = <int32_t*>memset(allocate_aligned(arena, n_bytes), 255, n_bytes)
    for entry in range(X.nnz):
        column = get_csr_index(X, entry)
        slot = <uint32_t>column * 2654435769u >> (32 - n_bits)
        while table[slot] >= 0 and columns[table[slot]] != column:
            slot = (slot + 1) & ((1u << n_bits) - 1)
        if table[slot] < 0:
            table[slot], columns[n_columns] = n_columns, column
            n_columns += 1
        new_indices[entry] = table[slot]
        if entry % (CHUNK_WORK // 8) == 0:
            PyErr_CheckSignals()
    return n_columns
