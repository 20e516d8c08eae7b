"""The functions of math, NumPy and SciPy that an exact run computes in balls, and the constants π and e.

Each is written here from exp, log and powers, so its result is enclosed, and is a `Rational` where it is known to be.
Maxima are here too: NumPy's own compare their operands, which fails where two balls overlap.
NumPy's linear solves, which take only floats, go to `linear_solve`.
"""

import builtins
import math
import operator
from collections.abc import Callable, Sequence
from functools import partial, reduce
from types import ModuleType
from typing import Any

import numpy as np
from flint import arb

from ....models import Ball, Inexact, Rational, linear_solve
from ....models.arithmetic import BALLS, holds_balls
from ....models.arithmetic.ball import enclose, is_nan
from ....models.arithmetic.rational import noted
from .by_zero import ByZero

CONSTANTS: dict[str, Callable[[], arb]] = {"pi": arb.pi, "e": arb.const_e, "tau": lambda: 2 * arb.pi()}


def constant(module: object, name: str) -> Ball | None:
    return enclose(CONSTANTS[name]()) if name in CONSTANTS and (module is math or module is np) else None


def _entrywise(function: Callable[..., Any], operands: int = 1) -> np.ufunc:
    """A function of balls, for arrays of any exact numbers. An x/0 passes through, so that it can still be masked."""

    def apply(*given: Any) -> Any:
        if by_zero := [x for x in given if type(x) is ByZero]:
            return by_zero[0]
        result = function(*map(Ball, given))
        return simple if type(result) is Ball and type(simple := result.simplified()) is Rational else result

    return np.frompyfunc(apply, operands, 1, identity=None)


def _log(x: Ball, base: Any = None) -> Ball:
    """Exact where x is a whole power of the base, so that a number of halvings can be rounded up."""
    if base is None:
        return x.log()
    power = x.log() / Ball(base).log()
    whole = round(near) if abs(near := power.nearest_float()) < 10_000 else 0
    return Ball(whole) if (Ball(base) ** whole).order(x) == 0 else power


def _is_nan(x: Ball) -> bool:
    """Unlike `is_nan`, it raises `Undecided` if x may be NaN."""
    return x != x


def _x_log_y(x: Ball, y: Ball) -> Ball:
    return x if x.order(0) == 0 and not _is_nan(y) else x * y.log()


def _relative_entropy(x: Ball, y: Ball) -> Ball:
    if _is_nan(x) or _is_nan(y):
        return Ball(math.nan)
    return x * (x / y).log() if x > 0 and y > 0 else Ball(0 if x == 0 and y >= 0 else math.inf)


def _tested(test: Callable[[Ball], bool]) -> Callable[[Any], Any]:
    return lambda x: np.asarray(np.frompyfunc(lambda y: test(_decisive(y)), 1, 1)(x), bool)[()]


def _decisive(x: Any) -> Ball:
    return x.fail() if type(x) is ByZero and not x.is_nan else Ball(math.nan if type(x) is ByZero else x)


def _nan_to_zero(x: Any) -> Ball:
    if abs(ball := _decisive(x)) == math.inf:
        raise noted(Inexact("nan_to_num turns ∞ into a float"))
    return Ball(0) if _is_nan(ball) else ball


_exp, _sqrt, _ln = _entrywise(Ball.exp), _entrywise(Ball.sqrt), _entrywise(Ball.log)
_power, _known = _entrywise(operator.pow, 2), _entrywise(operator.pos)

_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "exp": _exp,
    "exp2": _entrywise(lambda x: 2**x),
    "expm1": _entrywise(lambda x: x.exp() - 1),
    "log": _ln,
    "log1p": _entrywise(lambda x: (1 + x).log()),
    "log2": _entrywise(partial(_log, base=2)),
    "log10": _entrywise(partial(_log, base=10)),
    "logaddexp": _entrywise(lambda x, y: (x.exp() + y.exp()).log(), 2),
    "sqrt": _sqrt,
    "cbrt": _entrywise(lambda x: x ** Rational(1, 3) if x >= 0 else -((-x) ** Rational(1, 3))),
    "hypot": _entrywise(lambda x, y: _length([x, y], 2), 2),
    "pow": _power,
    "float_power": _power,
    "fabs": _entrywise(abs),
    "sinh": _entrywise(lambda x: (x.exp() - (-x).exp()) / 2),
    "cosh": _entrywise(lambda x: (x.exp() + (-x).exp()) / 2),
    "tanh": _entrywise(lambda x: 1 - 2 / ((2 * x).exp() + 1)),
    **{name: _entrywise(partial(Ball.through, function=getattr(arb, name))) for name in ("sin", "cos", "tan", "atan")},
    "arctan": _entrywise(partial(Ball.through, function=arb.atan)),
    "isnan": _tested(_is_nan),
    "isinf": _tested(lambda x: abs(x) == math.inf),
    "isfinite": _tested(lambda x: abs(x) < math.inf),
    "expit": _entrywise(lambda x: 1 / (1 + (-x).exp())),
    "log_expit": _entrywise(lambda x: -(1 + (-x).exp()).log()),
    "logit": _entrywise(lambda x: x.log() - (1 - x).log()),
    "xlogy": _entrywise(_x_log_y, 2),
    "entr": _entrywise(lambda x: -_relative_entropy(x, Ball(1))),
    "rel_entr": _entrywise(_relative_entropy, 2),
    "kl_div": _entrywise(lambda x, y: _relative_entropy(x, y) - x + y, 2),
}


def _length(entries: Any, order: Any) -> Ball:
    """(Σ |x|^p)^(1/p). The root of a ball around 0 is unknown, so there the largest entry bounds it on both sides."""
    sizes = [abs(Ball(x)) for x in entries]
    largest = reduce(Ball.maximum, sizes, Ball(0))
    if order == math.inf or is_nan(largest):
        return largest
    if order == 1 or largest.order(0) is not None:
        return sum((x**order for x in sizes), Ball(0)) ** (1 / Rational(order))
    return largest.union(largest * len(sizes))


def _norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    x = BALLS.array(x)
    axes = tuple(range(x.ndim)) if axis is None else axis if isinstance(axis, tuple) else (axis,)
    if len(axes) == 2 and ord in (1, math.inf):  # The largest sum of a column, or of a row.
        return BALLS.maximum.reduce(abs(x).sum(axes[ord != 1], keepdims=True), axes, keepdims=keepdims)
    if not (ord in (None, "fro") or (len(axes) == 1 and ord >= 1)):
        return np.linalg.norm(x, ord, axis, keepdims)  # A singular value needs floats, and NumPy says so.
    rows = np.moveaxis(x, axes, range(-len(axes), 0))
    lengths = np.empty(rows.shape[: -len(axes)], object)
    for index in np.ndindex(lengths.shape):
        lengths[index] = _length(rows[index].flat, 2 if ord in (None, "fro") else ord)
    return np.expand_dims(lengths, axes) if keepdims else lengths[()]


def _log_sum_exp(a: Any, axis: Any = None, b: Any = 1, keepdims: bool = False) -> Any:
    return _ln(np.sum(np.multiply(b, _exp(np.asarray(a))), axis, keepdims=keepdims))


def _softmax(x: Any, axis: Any = None) -> Any:
    x = BALLS.array(x)
    weights = np.exp(x - BALLS.maximum.reduce(x, axis, keepdims=True))
    return weights / weights.sum(axis, keepdims=True)


def _scipys_entropy(pk: Any, qk: Any = None, base: Any = None, axis: int = 0) -> Any:
    given = np.broadcast_arrays(*(BALLS.array(x) for x in (pk, qk) if x is not None))
    terms = _FUNCTIONS["entr" if qk is None else "rel_entr"](*(x / x.sum(axis, keepdims=True) for x in given))
    return terms.sum(axis) / (1 if base is None else Ball(base).log())


def _solve(a: Any, b: Any) -> Any:
    """NumPy takes b for a vector only if it has one axis."""
    a, b = BALLS.array(a), BALLS.array(b)
    return _known(linear_solve(a, b if b.ndim == 1 else np.array(b, ndmin=a.ndim)))


_OF_ARRAYS: dict[tuple[str, str], Callable[..., Any]] = {
    ("math", "log"): lambda x, *base: _entrywise(_log, 1 + len(base))(x, *base),
    ("numpy", "norm"): _norm,
    ("scipy", "norm"): _norm,
    ("numpy", "solve"): _solve,
    ("numpy", "inv"): lambda a: _solve(a, np.eye(np.shape(a)[-1])),
    ("numpy", "std"): lambda a, *given, **named: _sqrt(np.var(BALLS.array(a), *given, **named)),
    ("numpy", "nan_to_num"): np.frompyfunc(_nan_to_zero, 1, 1),
    ("scipy", "logsumexp"): _log_sum_exp,
    ("scipy", "softmax"): _softmax,
    ("scipy", "log_softmax"): lambda x, axis=None: x - _log_sum_exp(x, axis, keepdims=True),
    ("scipy", "entropy"): _scipys_entropy,
}


def _extreme(ufunc: np.ufunc, a: Any, axis: Any = None, **named: Any) -> Any:
    return ufunc.reduce(BALLS.array(a), axis, **named)


def _clip(a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    for ufunc, bound in (BALLS.maximum, a_min), (BALLS.maximum, min), (BALLS.minimum, a_max), (BALLS.minimum, max):
        a = a if bound is None else ufunc(a, bound)
    return a


_max, _min = partial(_extreme, BALLS.maximum), partial(_extreme, BALLS.minimum)
_EXTREMES: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("max", "amax"), _max),
    **dict.fromkeys(("min", "amin"), _min),
    "maximum": BALLS.maximum,
    "minimum": BALLS.minimum,
    "ptp": lambda *given, **named: _max(*given, **named) - _min(*given, **named),
    "clip": _clip,
}

# Among floats these have a rule for NaN. Among objects their result depends on where it stands.
_ORDERING = {"sort", "argsort", "argmax", "argmin", "partition", "argpartition", "unique", "fmax", "fmin"}
_ORDERING |= {"median", "quantile", "percentile"}
_NAMES = {*_FUNCTIONS, *_EXTREMES, *_ORDERING, *(name for _, name in _OF_ARRAYS), "reduce", "accumulate", "outer"}


def _pythons_extreme(choose: Any, *given: Any, **named: Any) -> Any:
    """With a NaN, Python's max depends on the order of its operands, so then it runs as it stands."""
    values = list(given[0] if len(given) == 1 else given)
    if holds_balls(values) and not named and all(type(x) in (Ball, Rational, int) and x == x for x in values):
        return (_max if choose is max else _min)(values)
    return choose(values, **named)


def _divides_by_zero(x: Any) -> bool:
    return ByZero in map(type, np.asarray(x, object).flat)


def _holds_nan(x: Any) -> bool:
    return any(map(is_nan, np.asarray(x, object).flat))


def _as_math_does(function: Callable[..., Any], *given: Any) -> Any:
    """Where NumPy gives NaN or ±∞ for finite numbers, `math` raises, and the claim may be written to catch that."""
    result = function(*given)
    if _is_not_finite(result) and not any(map(_is_not_finite, given)):
        raise ValueError("math domain error")
    return result


def _is_not_finite(x: Any) -> bool:
    return isinstance(x.simplified() if type(x) is Ball else x, float)


def _method_of_ufunc(ufunc: np.ufunc, name: str, arguments: Sequence[Any]) -> Callable[..., Any] | None:
    """As in np.logaddexp.reduce. Among objects NumPy would not start from the identity, unless it is told to."""
    method = getattr(in_balls(ufunc, arguments), name, None)
    if method and name == "reduce" and ufunc.identity is not None:
        return partial(method, initial=ufunc.identity)
    return method


def of_numbers(module: ModuleType, name: str) -> Callable[..., Any] | None:
    """The function of that name in `math` or NumPy, in balls, if it acts on each number by itself."""
    return _OF_ARRAYS.get((module.__name__, name), _FUNCTIONS[name]) if name in _FUNCTIONS else None


def in_balls(function: Any, arguments: Sequence[Any]) -> Callable[..., Any] | None:
    """What to call in place of a library's function, or None if it may run as it stands."""
    name, owner = getattr(function, "__name__", ""), getattr(function, "__self__", None)
    if name not in _NAMES:
        return None
    if any(isinstance(x, np.ma.MaskedArray) for x in arguments):  # Only NumPy's own functions heed the mask.
        return None
    if function is builtins.max or function is builtins.min:
        return partial(_pythons_extreme, function)
    if isinstance(owner, np.ufunc):
        return _method_of_ufunc(owner, name, arguments)
    if name in _ORDERING and any(map(_holds_nan, [owner, *arguments])):
        raise noted(Inexact(f"{name} can place a NaN only among floats"))
    if isinstance(owner, np.ndarray):
        found = in_balls(getattr(np, name), [owner, *arguments]) if name in ("max", "min", "clip", "std") else None
        return partial(found, owner) if found else None
    if owner is not None and not isinstance(owner, ModuleType):  # stats.bernoulli.entropy is not stats.entropy.
        return None
    is_ufunc = isinstance(function, np.ufunc)
    library = "numpy" if is_ufunc else (getattr(function, "__module__", "") or "").partition(".")[0]
    if library == "numpy" and name in _EXTREMES:
        needs_balls = holds_balls(arguments) or any(map(_holds_nan, arguments))
        return _EXTREMES[name] if needs_balls and not any(map(_divides_by_zero, arguments)) else None
    found = _OF_ARRAYS.get((library, name), _FUNCTIONS.get(name) if is_ufunc or library == "math" else None)
    return partial(_as_math_does, found) if found and library == "math" else found
