"""The vector operations whose order of rounding defines every result."""

Row = list[tuple[int, float]]  # (feature index, value), in summation order


def compute_sequential_dot(row: Row, weights: list[float]) -> float:
    """Return the dot product, summed from left to right.

    The built-in `sum` is not bit-identical: it is compensated from Python 3.12 on.
    """
    total = 0.0
    for j, value in row:
        total += value * weights[j]
    return total


def compute_sq_norm(row: Row) -> float:
    """Return the squared norm: the last `len(row) % 8` squares plus 8 partial sums."""
    squares = [value * value for _, value in row]
    remainder_start = len(row) - len(row) % 8
    partial_sums = [0.0] * 8
    for k in range(remainder_start):
        partial_sums[k % 8] += squares[k]
    total = 0.0
    for term in squares[remainder_start:] + partial_sums:
        total += term
    return total


def add_scaled_row(row: Row, weights: list[float], factor: float) -> None:
    """Add `factor * row` to `weights` in place."""
    for j, value in row:
        weights[j] += factor * value
