"""The standard activators, and the classification of others by their bytecode."""

import dis
import math
import re
from collections.abc import Callable
from functools import lru_cache
from types import CodeType, FunctionType, MethodType
from typing import Any, Final, Literal, NamedTuple, NoReturn

Activator = Callable[[float], Any]


def step(x: float) -> int:
    """Apply the unit step function, which is the default activator.

    Parameters
    ----------
    x : float
        The score of a sample.

    Returns
    -------
    output : int
        1 if `x > 0`, else 0.

    Examples
    --------
    >>> from perceptron import step
    >>> step(0.5), step(0.0)
    (1, 0)
    """
    return 1 if x > 0 else 0


def identity(x: float) -> float:
    """Return the score unchanged. As an activator, it gives a linear unit.

    Parameters
    ----------
    x : float
        The score of a sample.

    Returns
    -------
    output : float
        `x`.

    Examples
    --------
    >>> from perceptron import identity
    >>> identity(-0.5)
    -0.5
    """
    return x


class Threshold(NamedTuple):
    """The activator `true_output if sign * x > limit else false_output`.

    The comparison is `>=` if `is_inclusive` is true.
    """

    sign: float
    limit: float
    is_inclusive: bool
    true_output: float
    false_output: float


IDENTITY: Final = "identity"
# The result of `classify_activator`. None means that the activator must be called.
ActivatorKind = Threshold | Literal["identity"] | None

# These opcodes only load, store, compare and branch forward. They exclude global names,
# calls, attributes, arithmetic and loops, so the code terminates without side effects.
_ALLOWED_OPCODES = re.compile(
    r"RESUME|NOP|NOT_TAKEN|POP_TOP|COPY|SWAP|TO_BOOL|UNARY_NOT|COMPARE_OP"
    r"|LOAD_(CONST|SMALL_INT|COMMON_CONSTANT)|(LOAD|STORE)_FAST\w*|RETURN_(VALUE|CONST)"
    r"|JUMP_FORWARD|POP_JUMP_(FORWARD_)?IF_(TRUE|FALSE)|JUMP_IF_(TRUE|FALSE)_OR_POP"
)


class _OpaqueValue:
    """A value that raises TypeError when it is compared or converted to bool."""

    def _raise_type_error(self, *_: object) -> NoReturn:
        raise TypeError

    __bool__ = __eq__ = __ne__ = __gt__ = __ge__ = __lt__ = __le__ = _raise_type_error


class _SymbolicScore(_OpaqueValue):
    """A symbolic float. It records each comparison and returns a fixed result."""

    def __init__(self, comparison_result: bool) -> None:
        self.comparison_result = comparison_result
        self.comparisons: list[tuple[float, float, bool]] = []

    def _record_comparison(
        self, sign: float, constant: object, is_inclusive: bool
    ) -> bool:
        self.comparisons.append(
            (sign, sign * _validate_constant(constant), is_inclusive)
        )
        return self.comparison_result

    def __gt__(self, constant: object) -> bool:  # type: ignore[override]
        return self._record_comparison(1.0, constant, is_inclusive=False)

    def __ge__(self, constant: object) -> bool:  # type: ignore[override]
        return self._record_comparison(1.0, constant, is_inclusive=True)

    def __lt__(self, constant: object) -> bool:  # type: ignore[override]
        return self._record_comparison(-1.0, constant, is_inclusive=False)

    def __le__(self, constant: object) -> bool:  # type: ignore[override]
        return self._record_comparison(-1.0, constant, is_inclusive=True)


def _validate_constant(constant: Any) -> float:
    """Return `constant`. Raise TypeError unless it equals a finite float64."""
    if type(constant) not in (bool, int, float):
        raise TypeError
    if not math.isfinite(constant) or float(constant) != constant:
        raise TypeError
    number: float = constant
    return number


@lru_cache(maxsize=256)
def _classify_code(code: CodeType, is_bound: bool) -> ActivatorKind:
    """Classify `code` by symbolic execution of both branches of its comparison.

    `is_bound` is true if the first parameter is `self`.
    """
    if code.co_exceptiontable or code.co_freevars or code.co_argcount != 1 + is_bound:
        return None
    if not all(
        _ALLOWED_OPCODES.fullmatch(instruction.opname)
        for instruction in dis.get_instructions(code)
    ):
        return None
    function, bound_args = FunctionType(code, {}), [_OpaqueValue()] * is_bound
    true_score, false_score = _SymbolicScore(True), _SymbolicScore(False)
    try:
        true_output, false_output = (
            function(*bound_args, true_score),
            function(*bound_args, false_score),
        )
        if true_output is true_score and not true_score.comparisons:
            return IDENTITY
        if len(true_score.comparisons) == len(
            false_score.comparisons
        ) == 1 and _validate_constant(true_output) != _validate_constant(false_output):
            return Threshold(*true_score.comparisons[0], true_output, false_output)
    except (TypeError, OverflowError, UnboundLocalError):
        pass
    return None


# `lru_cache` hashes the code object, which takes as long as a short epoch. This
# one-entry cache compares it by identity instead.
_last_classification: tuple[CodeType | None, ActivatorKind] = None, None


def classify_activator(activator: Activator) -> ActivatorKind:
    """Return a `Threshold`, `IDENTITY`, or None if `activator` must be called."""
    global _last_classification
    if type(activator) is FunctionType:
        code, activator_kind = _last_classification
        if code is not activator.__code__:
            code = activator.__code__
            _last_classification = code, activator_kind = (
                code,
                _classify_code(code, False),
            )
        return activator_kind
    if type(activator) is MethodType and type(activator.__func__) is FunctionType:
        return _classify_code(activator.__func__.__code__, True)
    if type(activator) is staticmethod:
        return classify_activator(activator.__func__)
    validate_activator(activator)
    return None


def validate_activator(activator: Activator) -> Activator:
    """Return `activator`. Raise TypeError unless it is callable."""
    if not callable(activator):
        raise TypeError(f"activator must be callable, got {activator!r}.")
    return activator
