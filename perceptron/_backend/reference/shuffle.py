"""scikit-learn's shuffle of the training samples."""

_UINT32_MASK = 0xFFFFFFFF


def generate_permutation(n_samples: int, seed: int) -> list[int]:
    """Return the permutation that `SequentialDataset.shuffle(seed)` applies.

    It is a Fisher-Yates shuffle, driven by Marsaglia's 32-bit xorshift generator.
    """
    permutation = list(range(n_samples))
    state = seed or 1  # Zero is a fixed point of xorshift.
    for i in range(n_samples - 1):
        state ^= (state << 13) & _UINT32_MASK
        state ^= state >> 17
        state ^= (state << 5) & _UINT32_MASK
        j = i + (state % 2**31) % (n_samples - i)
        permutation[i], permutation[j] = permutation[j], permutation[i]
    return permutation
