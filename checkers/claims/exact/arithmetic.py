"""Division, powers and library calls as an exact run does them. None of them lets a rounded number through."""

import math
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction
from functools import cache, lru_cache
from typing import Any, NoReturn

import numpy as np

from ....models import MDP, Array, Ball, Rational, Regulariser, Softmax, TimeVarying, linear_solve, measures
from ....models.arithmetic.rational import enclosing, noted
from .by_zero import ByZero
from .constants import WHOLE_ARRAYS, ExactValueOf
from .irrational import in_balls
from .obstacles import Advice, FloatFound, FloatMessage
from .sources import is_users_method
from .truths import countable

# They hold no rounded number.
FLOAT_FREE = frozenset({Rational, Ball, int, bool, str, type(None), np.bool_, np.int64, range, slice})
# These give a truth value, a count or their own argument, so their results do not show that floats were needed.
_NEED_FLOATS = {"isclose", "allclose", "matrix_rank", "nan_to_num"}
_AVERAGES = {"mean", "average", "median", "var", "divide", "linear_solve"}  # Given whole numbers, they turn to floats.
# So do these, for any of their arguments.
_OF_NUMBERS = Softmax, Softmax.at, measures.total_variation, measures.kl_divergence, measures.entropy, measures.span
# On objects these give objects, such as an operand, as `and` does, and not NumPy's truth values.
_LOGICAL = np.logical_and, np.logical_or, np.logical_xor, np.logical_not
_COUNTS = {"ndim", "size", "count", "count_nonzero", "__len__"}  # Of floats too, they give Python's whole numbers.
_ADVICE = {"isclose": Advice.CLOSE, "allclose": Advice.CLOSE}
# Special methods that are harmless: the exact run copies the first two, and the rest decide nothing.
_HARMLESS = {"__init__", "__call__", "__repr__", "__str__", "__format__", "__annotate_func__"}
COMPUTED = FloatMessage("it computes with {}")


def refuse(x: object, message: FloatMessage) -> NoReturn:
    shown = f"the float {x}" if isinstance(x, float | np.floating) else "floats"
    raise noted(FloatFound(message.words.replace("{}", shown), message.advice))


@lru_cache(maxsize=1024)
def _hidden_method(kind: type) -> str | None:
    """A special method of the user's, such as __lt__. Python calls it by itself, so no exact copy can stand in."""
    for name in dir(kind):
        if name.startswith("__") and name not in _HARMLESS and is_users_method(getattr(kind, name, None)):
            return f"{kind.__name__}.{name}"
    return None


def without_floats(x: Any, message: FloatMessage = COMPUTED, typed: ExactValueOf = lambda x: None) -> Any:
    """x, with each float replaced by the number that was typed for it. ∞ and NaN stay, as they are not rounded."""
    if type(x) in FLOAT_FREE:
        return x
    if isinstance(x, float | np.floating):
        if not math.isfinite(x):
            return x
        return refuse(x, message) if (number := typed(float(x))) is None else number
    if method := _hidden_method(x if isinstance(x, type) else type(x)):
        raise noted(FloatFound(f"{method} may compute in floats, and cannot be checked", Advice.METHOD))
    if isinstance(x, np.ndarray):
        if x.dtype.kind in "fc" or (x.dtype == object and not FLOAT_FREE.issuperset(map(type, np.asarray(x).flat))):
            entries = np.asarray(x).ravel().tolist()
            if (exact := without_floats(entries, message, typed)) is not entries:
                x = x.astype(object)
                np.asarray(x).flat[:] = exact
    elif isinstance(x, list | tuple | set | frozenset):
        parts = [without_floats(part, message, typed) for part in x]
        if any(new is not old for new, old in zip(parts, x)):
            return getattr(x, "_make", type(x))(parts)
    elif isinstance(x, dict):
        items = list(x.items())
        return x if (exact := without_floats(items, message, typed)) is items else dict(exact)
    elif isinstance(x, Softmax):
        return _exact_softmax(x, message, typed)
    elif isinstance(x, Regulariser | TimeVarying):
        return x if (exact := without_floats(vars(x), message, typed)) is vars(x) else type(x)(**exact)
    elif x.arithmetic.rounds if isinstance(x, MDP) else isinstance(x, complex | np.inexact | Decimal) or _is_foreign(x):
        refuse(x, message)
    return x


def _exact_softmax(x: Softmax, message: FloatMessage, typed: ExactValueOf) -> Softmax:
    """Whole numbers in θ or the features are stored in floats. They may stay so if the logits are equal, since the
    policy is then its prior."""
    parts = [x.theta, x.features, x.prior]
    checked = [None if _is_whole(part) and x.is_rational else part for part in (x.theta, x.features)] + [x.prior]
    if (exact := without_floats(checked, message, typed)) is checked:
        return x
    return Softmax(*(old if new is None else new for new, old in zip(exact, parts)))


def _is_whole(x: Array | None) -> bool:
    return x is not None and x.dtype.kind == "f" and not (x % 1).any()


def _is_foreign(x: object) -> bool:
    """An array of another library, such as a torch tensor."""
    return hasattr(type(x), "__array__") and not isinstance(x, np.generic)


def _as_rational(x: Any) -> Any:
    return Rational(x) if isinstance(x, int | np.integer | np.bool_ | Fraction) else x


_as_rationals = np.frompyfunc(_as_rational, 1, 1)


def rational(x: Any) -> Any:
    """Whole numbers as rationals, so that dividing by them is exact."""
    if type(x) is Rational:
        return x
    return _as_rationals(x) if isinstance(x, np.ndarray) else _as_rational(x)


def _quotient(x: Any, y: Any) -> Any:
    return x / y if ByZero in (type(x), type(y)) or y else ByZero(is_nan=not x)


def divide(x: Any, y: Any) -> Any:
    try:
        return x / rational(y)
    except ZeroDivisionError:
        if type(x) is type(y) is int:  # Python raises here in floats too.
            raise
        return np.frompyfunc(_quotient, 2, 1)(x, rational(y))


def power(x: Any, y: Any) -> Any:
    """A power of whole numbers stays whole where it is so in floats, since it may be an index or a size."""
    result = rational(x) ** y
    if any(np.asarray(side).dtype.kind not in "iu" for side in (x, y)) or np.any(y < 0):
        return result
    if not isinstance(result, np.ndarray):
        return result.numerator
    return result.astype(int) if (abs(result) < 2**63).all() else result


def _as_numbers(x: Any) -> Any:
    return x if x is None else rational(np.asarray(x))


def _rational_result(x: Any) -> Any:
    """An array with no axes stays an array, since the claim may change it in place."""
    return np.asarray(rational(x), object) if type(x) is np.ndarray else rational(x)


def _holds_exact(x: Any) -> bool:
    if isinstance(x, list | tuple):
        return any(map(_holds_exact, x))
    return x.dtype == object if isinstance(x, np.ndarray) else type(x) in (Rational, Ball)


def _is_float_type(x: object) -> bool:
    return x is float or x is np.float64


def call_library(function: Callable[..., Any], /, *arguments: Any, **named: Any) -> Any:
    """Call code that cannot be rewritten. A request for floats, such as dtype=float, becomes one for rationals."""
    name, owner = getattr(function, "__name__", "a call"), getattr(function, "__self__", None)
    if _is_float_type(function) and len(arguments) == 1 and not isinstance(arguments[0], str):
        return rational(np.asarray(arguments[0]).item())
    if function is isinstance and type(arguments[0]) in (Rational, Ball):  # It stands for a float.
        return isinstance(*arguments) or isinstance(np.float64(0), *arguments[1:])
    if function in _OF_NUMBERS:
        arguments, named = tuple(map(_as_numbers, arguments)), {key: _as_numbers(x) for key, x in named.items()}
    if function in _LOGICAL or (isinstance(owner, np.ufunc) and owner in _LOGICAL):
        operands = 1 if name in ("reduce", "accumulate", "logical_not") else 2
        arguments = *(np.asarray(x).astype(bool) for x in arguments[:operands]), *arguments[operands:]
    wants_floats = in_numpy = False
    if enclosing.get() and (enclosed := in_balls(function, (*arguments, *named.values()))):
        function = enclosed
    elif isinstance(owner, np.ndarray | np.generic | np.ufunc) or function is linear_solve or _is_numpys(function):
        in_numpy, arguments = True, countable(arguments)
        if name in _NEED_FLOATS:
            refuse(None, _message(name, "needs"))
        if name in _AVERAGES and isinstance(owner, np.ndarray):
            function = getattr(rational(owner), name)
        elif name in _AVERAGES and arguments:
            arguments = rational(np.asanyarray(arguments[0])), *arguments[1:]
        if name not in WHOLE_ARRAYS and (wants_floats := any(map(_is_float_type, (*arguments, *named.values())))):
            arguments = tuple(object if _is_float_type(x) else x for x in arguments)
            named = {key: object if _is_float_type(x) else x for key, x in named.items()}
    try:
        result = (np.zeros if function is np.empty else function)(*arguments, **named)
    except (TypeError, AttributeError, ZeroDivisionError) as error:  # How libraries turn a rational down.
        if isinstance(error, TypeError) and "ufunc" in str(error):  # NumPy has no loop for objects.
            refuse(None, _message(name, "needs"))
        noted(error)
        raise
    if name in WHOLE_ARRAYS and _is_numpys(function) and getattr(result, "dtype", None) == np.float64:
        return _rational_result(result.astype(int))
    if type(result) is int and in_numpy and name not in _COUNTS and _holds_exact((owner, *arguments)):
        return Rational(result)  # As the 0 of np.maximum(x, 0) is a float, and an array of those can hold any number.
    if type(result) in FLOAT_FREE:
        return result
    if wants_floats or (type(result) is np.ndarray and result.dtype == object and int in map(type, result.flat)):
        result = _rational_result(result)  # Where floats would be, as the zeros of np.zeros_like are.
    return without_floats(result, _message(name, "gives"))


@cache
def _message(name: str, verb: str) -> FloatMessage:
    return FloatMessage(f"{name} {verb} {{}}", _ADVICE.get(name, Advice.FLOATS))


def _is_numpys(function: Any) -> bool:
    return isinstance(function, np.ufunc) or (getattr(function, "__module__", None) or "").startswith("numpy")
