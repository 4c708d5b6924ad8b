"""Partitioning of samples into blocks, which bounds the size of a Gram matrix."""

from perceptron._utils.arrays import IndexArray

BLOCK_SIZE = 512  # Samples per block: enough for BLAS to reach its peak throughput.


def split_indices(indices: IndexArray) -> list[IndexArray]:
    """Split `indices` into consecutive blocks of at most `BLOCK_SIZE` elements."""
    starts = range(0, len(indices), BLOCK_SIZE)
    return [indices[start : start + BLOCK_SIZE] for start in starts]
