# An arena allocator: aligned scratch memory that is freed all at once.

from cpython.exc cimport PyErr_NoMemory
from cpython.mem cimport PyMem_RawFree, PyMem_RawMalloc
from libc.stdint cimport uintptr_t
from libc.string cimport memset

from tuning cimport ARENA_BLOCK_BYTES


cdef struct Arena:  # zero-initialized
    char* next_free  # the unused end of the last block
    Py_ssize_t n_free_bytes
    void** last_block  # Each block starts with the address of the previous one.


cdef inline void* allocate_aligned(Arena* arena, Py_ssize_t n_bytes) except NULL nogil:
    """Return `n_bytes` of memory that are aligned to a cache line."""
    cdef void** block
    cdef Py_ssize_t capacity
    n_bytes = (n_bytes + 63) & -64
    if n_bytes >= arena.n_free_bytes:
        capacity = max(n_bytes, ARENA_BLOCK_BYTES)
        block = <void**>PyMem_RawMalloc(capacity + sizeof(void*) + 64)
        if block == NULL:
            with gil:
                PyErr_NoMemory()
        block[0], arena.last_block = arena.last_block, block
        arena.next_free = <char*>(block + 1) + (-<uintptr_t>(block + 1) & 63)
        arena.n_free_bytes = capacity
    arena.next_free += n_bytes
    arena.n_free_bytes -= n_bytes
    return arena.next_free - n_bytes


cdef inline void* allocate_zeros(Arena* arena, Py_ssize_t n_bytes) except NULL nogil:
    return memset(allocate_aligned(arena, n_bytes), 0, n_bytes)


cdef inline void free_arena(Arena* arena) noexcept nogil:
    cdef void** block
    while arena.last_block != NULL:
        block, arena.last_block = arena.last_block, <void**>arena.last_block[0]
        PyMem_RawFree(block)
