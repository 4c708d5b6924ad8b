# A queue of updates that have reached the float32 copy of the weights, but not yet the weights.
#
# A solver that reads only a quantized row defers the update. The updates are applied later, in
# order, when their rows have been prefetched.

from sgd.update_rule cimport Update
from simd.arena cimport Arena, allocate_aligned
from tuning cimport MAX_PENDING


cdef struct PendingUpdates:
    Update* updates
    int count
    bint has_flushed  # whether any were applied since the last `take_flush_flag`


cdef inline int allocate_pending_updates(PendingUpdates* pending, Arena* arena) except -1 nogil:
    pending.updates = <Update*>allocate_aligned(arena, MAX_PENDING * sizeof(Update))
    return 0


cdef inline bint push_pending_update(PendingUpdates* pending, Update update) noexcept nogil:
    """Append an update, and return whether the queue is now full."""
    pending.updates[pending.count] = update
    pending.count += 1
    return pending.count == MAX_PENDING


cdef inline void clear_pending_updates(PendingUpdates* pending) noexcept nogil:
    pending.has_flushed |= pending.count > 0
    pending.count = 0


cdef inline bint take_flush_flag(PendingUpdates* pending) noexcept nogil:
    """Return whether the weights have changed since the last call."""
    cdef bint has_flushed = pending.has_flushed
    pending.has_flushed = False
    return has_flushed
