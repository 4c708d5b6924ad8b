"""State changes that are atomic with respect to KeyboardInterrupt."""

from collections.abc import Callable, Iterable
from operator import call

# A callable that runs no bytecode, such as a `partial` of a built-in method.
Mutation = Callable[[], object]


def run_uninterrupted(mutations: Iterable[Mutation]) -> None:
    """Call all `mutations`, with no signal handler running between them."""
    # Python handles signals only between bytecode instructions, and `map` runs none.
    list(map(call, mutations))
