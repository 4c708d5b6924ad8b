# scikit-learn's order of the samples.
#
# It shuffles the previous epoch's order, and starts from the same seed in every epoch. Each epoch
# therefore applies the same permutation, which is computed once and then looked up.

from libc.stdint cimport int32_t, uint8_t, uint32_t

from simd.arena cimport Arena, allocate_aligned


cdef struct PermutationEntry:
    int32_t sample_index
    int32_t class_index  # -1 for a validation sample

cdef struct SampleOrder:
    # For each sample, the one that takes its position in the next epoch.
    PermutationEntry* permutation
    uint32_t random_state
    int32_t* all_indices  # this epoch's order, validation samples included
    int32_t* train_indices  # the same without them
    int32_t* y_encoded  # at each position of `train_indices`
    Py_ssize_t n_train_samples  # the positions of `train_indices` that have been written


cdef inline int allocate_order(
    SampleOrder* order, Py_ssize_t n_samples, bint has_validation_mask, Arena* arena
) except -1 nogil:
    cdef Py_ssize_t n_bytes = n_samples * sizeof(int32_t)
    order.permutation = <PermutationEntry*>allocate_aligned(
        arena, n_samples * sizeof(PermutationEntry)
    )
    order.train_indices = order.all_indices = <int32_t*>allocate_aligned(arena, n_bytes)
    order.y_encoded = <int32_t*>allocate_aligned(arena, n_bytes)
    if has_validation_mask:
        order.train_indices = <int32_t*>allocate_aligned(arena, n_bytes)
    return 0


cdef inline void init_permutation(
    SampleOrder* order, const int32_t* y_encoded, const uint8_t* validation_mask,
    Py_ssize_t start, Py_ssize_t stop,
) noexcept nogil:
    """Write a range of the identity permutation. `validation_mask` may be NULL."""
    cdef Py_ssize_t i
    cdef bint is_validation
    for i in range(start, stop):
        is_validation = validation_mask != NULL and validation_mask[i]
        order.all_indices[i] = i
        order.permutation[i] = PermutationEntry(i, -1 if is_validation else y_encoded[i])


cdef inline void shuffle_permutation(
    SampleOrder* order, uint32_t n_samples, uint32_t start, uint32_t stop
) noexcept nogil:
    """Run a range of the Fisher-Yates shuffle, with Marsaglia's xorshift generator."""
    cdef uint32_t i, j, random_state = order.random_state
    cdef PermutationEntry* entries = order.permutation
    for i in range(start, stop):
        random_state ^= random_state << 13
        random_state ^= random_state >> 17
        random_state ^= random_state << 5
        j = i + (random_state & 0x7FFFFFFFu) % (n_samples - i)
        entries[i], entries[j] = entries[j], entries[i]
    order.random_state = random_state


cdef inline void apply_permutation(
    SampleOrder* order, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    """Advance a range of positions to the next epoch. Ranges must be passed in order."""
    cdef int32_t* indices = order.all_indices
    cdef int32_t* y_encoded = order.y_encoded
    cdef const PermutationEntry* permutation = order.permutation
    cdef Py_ssize_t position, n_train_samples = order.n_train_samples if start else 0
    cdef PermutationEntry entry
    for position in range(start, stop):
        entry = permutation[indices[position]]
        indices[position], y_encoded[position] = entry.sample_index, entry.class_index
    if order.train_indices == indices:
        order.n_train_samples = stop
        return
    for position in range(start, stop):
        order.train_indices[n_train_samples] = indices[position]
        y_encoded[n_train_samples] = y_encoded[position]
        n_train_samples += y_encoded[n_train_samples] >= 0
    order.n_train_samples = n_train_samples
