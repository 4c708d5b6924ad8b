"""Chunked execution, for threading and for a timely KeyboardInterrupt."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import pairwise

import numpy as np

from perceptron._utils.arrays import CsrMatrix, Matrix, is_memory_mapped

# The maximum number of multiplications between two checks for signals.
MAX_CHUNK_WORK = 2**26
# The minimum number of multiplications that amortizes the start of a thread.
MIN_THREAD_WORK = 2**20
# The number of elements per NumPy operation, chosen to fit the L2 cache.
BLOCK_SIZE = 2**15
# Column-major data up to this size is copied to row-major order for shuffled access.
MAX_COPIED_BYTES = 2**31


def limit_thread_count(n_threads: int, work: int) -> int:
    """Limit `n_threads` so that each gets `MIN_THREAD_WORK` multiplications."""
    return max(1, min(n_threads, work // MIN_THREAD_WORK))


def run_chunks_parallel(
    task: Callable[[int, int], None], n_rows: int, work: int, n_threads: int
) -> None:
    """Call `task(start, stop)` on chunks that partition `range(n_rows)`.

    `work` is the total number of multiplications.
    """
    n_threads = limit_thread_count(n_threads, work)
    n_chunks = n_threads * (1 + work // (n_threads * MAX_CHUNK_WORK))
    # Each chunk copies the weights, so it needs enough rows to amortize the copy.
    n_chunks = min(n_chunks, 1 + n_rows // 16)
    boundaries = [
        n_rows * chunk_index // n_chunks for chunk_index in range(n_chunks + 1)
    ]
    if n_threads == 1:
        for start, stop in pairwise(boundaries):
            task(start, stop)
    else:
        with ThreadPoolExecutor(n_threads) as pool:
            # Submit one chunk per thread at a time, so that a KeyboardInterrupt
            # does not wait for queued chunks.
            for first_chunk in range(0, n_chunks, n_threads):
                batch_boundaries = boundaries[first_chunk : first_chunk + n_threads + 1]
                list(pool.map(task, batch_boundaries, batch_boundaries[1:]))


def iter_blocks(n_rows: int, row_size: int) -> Iterator[slice]:
    """Partition `n_rows` rows of `row_size` elements into cache-sized slices."""
    block_length = max(16, BLOCK_SIZE // max(row_size, 1))
    return (
        slice(start, start + block_length) for start in range(0, n_rows, block_length)
    )


def ensure_row_major(matrix: Matrix) -> Matrix:
    """Return a row-major copy of a column-major `matrix`, to avoid cache misses.

    Return `matrix` itself if it is sparse, memory-mapped or too large to copy.
    """
    if (
        isinstance(matrix, CsrMatrix)
        or not 0 < abs(matrix.strides[0]) < abs(matrix.strides[1])
        or matrix.nbytes > MAX_COPIED_BYTES
        or is_memory_mapped(matrix)
    ):
        return matrix
    with suppress(MemoryError):
        row_major = np.empty(matrix.shape, matrix.dtype)
        for block in iter_blocks(*matrix.shape):
            row_major[block] = matrix[block]
        return row_major
    return matrix
