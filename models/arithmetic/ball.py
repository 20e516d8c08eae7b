"""A real number that need not be rational, held as an interval that surely contains it (Johansson's Arb, 2017).

>>> with ball_arithmetic():
...     Rational(2).log().decimal(25), Rational(9, 4).sqrt()
('0.6931471805599453094172321', 3/2)

A ball stays an exact fraction for as long as it can, so the zeros of a table and most ties are still exact. It may also
be ±∞ or NaN, as log 0 and log −1 are. A comparison is answered only if every number in the balls gives the same answer,
and otherwise raises `Undecided`. Where an operation may be undefined, as a division by a ball around 0 is, its result
is unknown: it can be masked, but it decides nothing.
"""

import math
import numbers
import operator
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from decimal import Decimal
from fractions import Fraction
from typing import Any, TypeAlias

from flint import arb, ctx, fmpq

from ..errors import InputError, Undecided
from .rational import Rational, current_run, enclosing, noted, permit_rounding, to_fmpq, wrap

Value: TypeAlias = Any  # What a ball holds: an fmpq, an arb, or a float that is not finite.

MIN_BITS, MAX_BITS = 16, 2**20
FUNCTION_WORK = 10  # exp or log costs about as much as this many products.
UNKNOWN = arb.nan()


@contextmanager
def ball_arithmetic(bits: int = 128) -> Iterator[None]:
    """Within this block, what exact numbers cannot give as a `Rational` they give as a `Ball` of that precision."""
    if not isinstance(bits, int) or not MIN_BITS <= bits <= MAX_BITS:
        raise InputError(f"bits must be a whole number from {MIN_BITS} to {MAX_BITS:,}; got {bits!r}")
    token = enclosing.set(Ball)
    try:
        with ctx.workprec(bits):
            yield
    finally:
        enclosing.reset(token)


def undecided(question: str) -> Exception:
    return noted(Undecided(f"balls of {ctx.prec:,} bits cannot decide {question}"))


def _value_of(x: Any) -> Value:
    """NotImplemented if x is not a real scalar."""
    if type(x) is Ball:
        return x.value
    if isinstance(x, float) and not math.isfinite(x):
        return float(x)
    return q if (q := to_fmpq(x)) is NotImplemented or type(q) is fmpq else fmpq(q)


def enclose(value: Value, operations: int = 1) -> "Ball":
    """The ball that holds a result of FLINT's. Any exact run is charged for it."""
    if (run := current_run()) and type(value) is not float:
        run.spend_on(ctx.prec if type(value) is arb else value.height_bits(), operations)
    if type(value) is arb:
        if not value.is_finite():
            value = UNKNOWN
        elif value.is_exact() and abs(value.man_exp()[1]) < 64:  # With a larger exponent the fraction could be huge.
            value = value.fmpq()
    ball = object.__new__(Ball)
    ball.value = value
    return ball


def _is_nan(x: Value) -> bool:
    return type(x) is float and math.isnan(x)


def is_nan(x: Any) -> bool:
    """Whether x is a float or a ball that is known to be NaN."""
    return _is_nan(x.value) if type(x) is Ball else isinstance(x, float) and math.isnan(x)


def _order(x: Value, y: Value) -> int | None:
    """The sign of x − y, or None if it is not certain. Neither is NaN."""
    if x is UNKNOWN or y is UNKNOWN:
        return None
    if x is y:
        return 0
    if float in (type(x), type(y)):
        x, y = (side if type(side) is float else 0.0 for side in (x, y))
    elif type(x) is not type(y):
        # The fraction is rounded more finely than the ball was, whatever the precision is now.
        with ctx.workprec(max(ctx.prec, (x if type(x) is arb else y).bits()) + 32):
            x, y = arb(x), arb(y)
    return 1 if x > y else -1 if x < y else 0 if x == y else None


def _with_infinity(op: Callable[[Any, Any], Any], x: Value, y: Value) -> Value:
    """As in floats. Only the sign of a finite operand matters, and in a sum not even that."""
    if _is_nan(x) or _is_nan(y):  # Even beside an unknown number.
        return math.nan
    is_sum = op in (operator.add, operator.sub) and x is not UNKNOWN and y is not UNKNOWN
    x, y = (side if type(side) is float else 0 if is_sum else _order(side, fmpq(0)) for side in (x, y))
    if x is None or y is None:
        return UNKNOWN
    return fmpq(0) if math.isfinite(result := op(x, y)) else result


def _combined(op: Callable[[Any, Any], Any], x: Value, y: Value) -> "Ball":
    if op is operator.truediv and type(y) is fmpq and not y:
        raise ZeroDivisionError("a division by zero")
    if type(x) is float or type(y) is float:
        return enclose(_with_infinity(op, x, y))
    if x is y and x is not UNKNOWN and (op is operator.sub or (op is operator.truediv and _order(x, fmpq(0)))):
        return Ball(op is operator.truediv)  # It is one number on both sides, which Arb would take for two.
    return enclose(op(x, y))


def _power(x: Value, y: Value) -> "Ball":
    is_whole = type(y) is fmpq and y.denominator == 1
    if is_whole and type(x) is fmpq:
        return Ball(wrap(x) ** wrap(y))
    if is_whole and type(x) is arb:
        if y > 0 and x.mid().is_zero():  # Arb gives NaN for a ball centred on 0, such as the gap between equal numbers.
            return enclose(arb(0, x.rad() ** y.numerator), FUNCTION_WORK)
        return enclose(x if x is UNKNOWN else x**y.numerator, FUNCTION_WORK)
    if is_whole:  # ±∞ or NaN, so only the sign of the exponent and its parity matter.
        return Ball(x ** (_order(y, fmpq(0)) * (2 - int(y.numerator) % 2)))  # type: ignore[operator]
    if type(x) is type(y) is fmpq and x > 0 and y.denominator < x.height_bits():
        root = fmpq(x.numerator.root(int(y.denominator)), x.denominator.root(int(y.denominator)))
        if root ** int(y.denominator) == x:
            return _power(root, fmpq(y.numerator))
    if type(y) is not fmpq and not (_is_nan(x) or _is_nan(y)) and (_order(x, fmpq(0)) == -1 or _order(x, fmpq(1)) == 0):
        return enclose(x if x == 1 else UNKNOWN)  # A negative base has a real power if y happens to be whole.
    return (enclose(y) * enclose(x).log()).exp()


def _arithmetic(apply: Callable[[Value, Value], "Ball"]) -> tuple[Callable[..., Any], Callable[..., Any]]:
    def forward(self: "Ball", other: Any) -> Any:
        return y if (y := _value_of(other)) is NotImplemented else apply(self.value, y)

    def reflected(self: "Ball", other: Any) -> Any:
        return x if (x := _value_of(other)) is NotImplemented else apply(x, self.value)

    return forward, reflected


def _comparison(op: Callable[[Any, Any], bool]) -> Callable[..., Any]:
    def compare(self: "Ball", other: Any) -> Any:
        if (y := _value_of(other)) is NotImplemented:
            return y
        if _is_nan(self.value) or _is_nan(y):
            return op is operator.ne
        if (sign := _order(self.value, y)) is None:
            raise undecided(f"how {self:.6g} compares with {enclose(y):.6g}")
        return op(sign, 0)

    return compare


class Ball:
    """It mixes with `Rational`, int, Fraction and NumPy arrays. NumPy's exp, log and sqrt call its methods."""

    __slots__ = ("value",)
    value: Value

    def __init__(self, number: Any = 0) -> None:
        self.value = _value_of(Rational(number) if isinstance(number, str) else number)
        if self.value is NotImplemented:
            raise TypeError(f"{number!r} is not a number")

    __add__, __radd__ = _arithmetic(lambda x, y: _combined(operator.add, x, y))
    __sub__, __rsub__ = _arithmetic(lambda x, y: _combined(operator.sub, x, y))
    __mul__, __rmul__ = _arithmetic(lambda x, y: _combined(operator.mul, x, y))
    __truediv__, __rtruediv__ = _arithmetic(lambda x, y: _combined(operator.truediv, x, y))
    __floordiv__, __rfloordiv__ = _arithmetic(lambda x, y: Ball(math.floor(enclose(x) / enclose(y))))
    __mod__, __rmod__ = _arithmetic(lambda x, y: enclose(x) - enclose(y) * (enclose(x) // enclose(y)))
    __pow__, __rpow__ = _arithmetic(_power)
    __eq__ = _comparison(operator.eq)
    __ne__ = _comparison(operator.ne)
    __lt__ = _comparison(operator.lt)
    __le__ = _comparison(operator.le)
    __gt__ = _comparison(operator.gt)
    __ge__ = _comparison(operator.ge)

    def order(self, other: Any) -> int | None:
        """The sign of self − other. None if the balls cannot tell, or either is NaN."""
        x, y = self.value, Ball(other).value
        return None if _is_nan(x) or _is_nan(y) else _order(x, y)

    def maximum(self, other: Any) -> "Ball":
        """The larger of the two, which is enclosed even if it is not known which that is."""
        x, y = self.value, (other := Ball(other)).value
        if _is_nan(x) or _is_nan(y):
            return Ball(math.nan)
        if (sign := _order(x, y)) is not None:
            return self if sign >= 0 else other
        return enclose(UNKNOWN if x is UNKNOWN or y is UNKNOWN else arb(x).max(arb(y)))

    def minimum(self, other: Any) -> "Ball":
        sign = self.order(other)
        return -(-self).maximum(-Ball(other)) if sign is None else self if sign <= 0 else Ball(other)

    def union(self, other: "Ball") -> "Ball":
        """A ball that holds both, and every number between them."""
        return enclose(arb(self.value).union(arb(other.value)))

    def through(self, function: Callable[[arb], arb]) -> "Ball":
        """One of Arb's functions. At ±∞ the result is unknown."""
        x = self.value
        if _is_nan(x):
            return self
        return enclose(UNKNOWN if type(x) is float or x is UNKNOWN else function(arb(x)), FUNCTION_WORK)

    def exp(self) -> "Ball":
        return Ball(math.exp(self.value)) if type(self.value) is float else self.through(arb.exp)

    def log(self) -> "Ball":
        if (sign := self.order(0)) in (0, -1):
            return Ball(math.nan if sign else -math.inf)
        return self if type(self.value) is float else self.through(arb.log)

    def sqrt(self) -> "Ball":
        return _power(self.value, fmpq(1, 2))

    def simplified(self) -> Any:
        """A `Rational` or a float that is not finite, if it is known to be one. Otherwise itself."""
        x = self.value
        return wrap(x) if type(x) is fmpq else x if type(x) is float else self

    def midpoint(self) -> "Ball":
        """A number near this one, with no width. It encloses nothing, and serves as a guess."""
        return enclose(self.value.mid()) if type(self.value) is arb else self

    def bounds(self, digits: int = 20) -> tuple[str, str]:
        """Two numbers between which this one surely lies, as text that `Fraction` reads."""
        if type(x := self.value) is not arb or x is UNKNOWN:
            return str(self), str(self)
        middle, radius, exponent = map(int, x.mid_rad_10exp(digits))
        low, high = (f"{end}e{exponent}" for end in (middle - radius, middle + radius))
        return (str(Decimal(low)), str(Decimal(high))) if abs(exponent) < 10**6 else (low, high)

    def decimal(self, digits: int = 10) -> str:
        """Rounded to that many digits, or to as many as are known."""
        if type(x := self.value) is not arb or x is UNKNOWN:
            return f"{self.nearest_float():.{digits}g}"
        return "0" if x.contains(0) else x.str(digits, radius=False)

    def nearest_float(self) -> float:
        """±∞ beyond the range of floats."""
        with ctx.workprec(128):
            return float(arb(self.value))

    @property
    def real(self) -> "Ball":
        return self

    imag = 0

    def conjugate(self) -> "Ball":
        return self

    def __neg__(self) -> "Ball":
        return enclose(self.value.neg(exact=True) if type(self.value) is arb else -self.value)

    def __pos__(self) -> "Ball":
        return self

    def __abs__(self) -> "Ball":
        return self.maximum(-self)

    def __bool__(self) -> bool:
        return self != 0

    def __floor__(self) -> int:
        if type(x := self.value) is not arb:
            return math.floor(self.simplified())
        if x is UNKNOWN or not abs(x) < 2**ctx.prec or (whole := x.floor().unique_fmpz()) is None:
            raise undecided(f"the whole part of {self:.6g}")
        return int(whole)

    def __ceil__(self) -> int:
        return -math.floor(-self)

    def __int__(self) -> int:
        return math.floor(self) if self >= 0 else math.ceil(self)

    def __round__(self, digits: int | None = None) -> Any:
        if type(self.value) is not arb:
            return round(self.simplified(), digits)
        scale = Rational(10) ** (digits or 0)
        if self * scale + Fraction(1, 2) == (whole := math.floor(self * scale + Fraction(1, 2))):
            whole -= whole % 2  # A tie goes to the even number.
        return whole if digits is None else whole / scale

    def __float__(self) -> float:
        permit_rounding()
        return self.nearest_float()

    def __hash__(self) -> int:
        if type(self.value) is arb:
            raise undecided("which numbers are equal, as a set or a dict must know")
        return hash(self.simplified())

    def __repr__(self) -> str:
        return self.value.str(20) if type(self.value) is arb else str(self.value)

    def __format__(self, spec: str) -> str:
        return format(self.nearest_float() if spec.endswith(tuple("eEfFgG%")) else str(self), spec)

    def __deepcopy__(self, memo: object) -> "Ball":
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        if type(x := self.value) is not arb:
            return Ball, (self.simplified(),)
        return _rebuilt, () if x is UNKNOWN else tuple(tuple(map(int, part.man_exp())) for part in (x.mid(), x.rad()))


def _rebuilt(*midpoint_and_radius: tuple[int, int]) -> Ball:
    return enclose(arb(*midpoint_and_radius) if midpoint_and_radius else UNKNOWN)


numbers.Real.register(Ball)
