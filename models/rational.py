"""The exact scalar: a FLINT rational that takes a float as the decimal it prints as.

>>> 0.1 * Rational(1, 3) + 1
31/30
"""

import math
import numbers
import operator
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np
from flint import fmpq, fmpz

from .errors import Inexact

TYPED_DIGITS = 12  # A float that prints longer than this was computed, as 1/3 or √2 are, and not typed.


_strict = ContextVar("strict", default=False)


class Infinite(ZeroDivisionError):
    """x/0, where x is not 0. Floats give ±∞ for it, and only 0/0 is undefined."""


@contextmanager
def strictly_exact() -> Iterator[None]:
    """Refuse whatever would round. Otherwise `math.log(x) * x` would pass for an exact result."""
    token = _strict.set(True)
    try:
        yield
    finally:
        _strict.reset(token)


def permit_rounding() -> None:
    if _strict.get():
        raise Inexact("an exact number was turned into a float")


def _unrounded(x: float) -> fmpq:
    """The simple fraction that a computed float stands for, as 1 - 0.7 does for 3/10."""
    near = Fraction(x).limit_denominator(100_000)
    if abs(near - x) > 1e-14 * abs(x):
        raise Inexact(f"the constant {x} has been rounded")
    return fmpq(near.numerator, near.denominator)


def _to_fmpq(x: Any) -> Any:
    """x as FLINT takes it, or NotImplemented if x is not a real scalar."""
    if type(x) is Rational:
        return x.q
    if isinstance(x, int | fmpq | fmpz):
        return x
    if isinstance(x, float | np.floating):
        if not math.isfinite(x):
            raise Inexact(f"{x} is not a rational number")
        decimal = Decimal(str(x))
        if _strict.get() and len(decimal.normalize().as_tuple().digits) > TYPED_DIGITS:
            return _unrounded(float(x))
        return fmpq(*decimal.as_integer_ratio())
    if isinstance(x, numbers.Rational):
        return fmpq(int(x.numerator), int(x.denominator))
    if isinstance(x, Decimal):
        return fmpq(*x.as_integer_ratio())
    return int(x) if isinstance(x, np.bool_) else NotImplemented


def wrap(q: fmpq) -> "Rational":
    result = object.__new__(Rational)
    result.q = q
    return result


def _arithmetic(op: Callable[[Any, Any], Any]) -> tuple[Callable[..., Any], Callable[..., Any]]:
    def forward(self: "Rational", other: Any) -> Any:
        q = other.q if type(other) is Rational else _to_fmpq(other)
        return q if q is NotImplemented else wrap(op(self.q, q))

    def reflected(self: "Rational", other: Any) -> Any:
        q = _to_fmpq(other)
        return q if q is NotImplemented else wrap(op(q, self.q))

    return forward, reflected


def _comparison(op: Callable[[Any, Any], bool]) -> Callable[..., Any]:
    def compare(self: "Rational", other: Any) -> Any:
        if type(other) is Rational:
            return op(self.q, other.q)
        if isinstance(other, float) and not math.isfinite(other):
            return op(0.0, other)
        q = _to_fmpq(other)
        return q if q is NotImplemented else op(self.q, q)

    return compare


def _divide(x: Any, y: Any) -> fmpq:
    if x and not y:
        raise Infinite("a division by zero")
    return x / y


def _power(base: Any, exponent: Any) -> fmpq:
    if exponent.denominator != 1:
        raise Inexact("a fractional power is not rational")
    return fmpq(base) ** int(exponent.numerator)


class Rational:
    """An exact number. It mixes with int, Fraction, float and NumPy arrays, and the result stays exact."""

    __slots__ = ("q",)
    q: fmpq

    def __init__(self, value: Any = 0, denominator: int = 1) -> None:
        q = _to_fmpq(Fraction(value) if isinstance(value, str) else value)
        if q is NotImplemented:
            raise TypeError(f"{value!r} is not a number")
        self.q = fmpq(q) if denominator == 1 else fmpq(q) / int(denominator)

    __add__, __radd__ = _arithmetic(operator.add)
    __sub__, __rsub__ = _arithmetic(operator.sub)
    __mul__, __rmul__ = _arithmetic(operator.mul)
    __truediv__, __rtruediv__ = _arithmetic(_divide)
    __floordiv__, __rfloordiv__ = _arithmetic(lambda x, y: fmpq((x / y).floor()))
    __mod__, __rmod__ = _arithmetic(lambda x, y: x - y * (x / y).floor())
    __pow__, __rpow__ = _arithmetic(_power)
    __eq__ = _comparison(operator.eq)
    __lt__ = _comparison(operator.lt)
    __le__ = _comparison(operator.le)
    __gt__ = _comparison(operator.gt)
    __ge__ = _comparison(operator.ge)

    @property
    def numerator(self) -> int:
        return int(self.q.p)

    @property
    def denominator(self) -> int:
        return int(self.q.q)

    @property
    def real(self) -> "Rational":
        return self

    @property
    def imag(self) -> int:
        return 0

    def conjugate(self) -> "Rational":
        return self

    def __neg__(self) -> "Rational":
        return wrap(-self.q)

    def __pos__(self) -> "Rational":
        return self

    def __abs__(self) -> "Rational":
        return wrap(abs(self.q))

    def __bool__(self) -> bool:
        return bool(self.q)

    def __floor__(self) -> int:
        return int(self.q.floor())

    def __ceil__(self) -> int:
        return int(self.q.ceil())

    def __int__(self) -> int:
        return int(Fraction(self.numerator, self.denominator))

    def __round__(self, digits: int = 0) -> "Rational":
        return Rational(round(Fraction(self.numerator, self.denominator), digits))

    def __float__(self) -> float:
        permit_rounding()
        return float(self.q)

    def __hash__(self) -> int:
        return hash(Fraction(self.numerator, self.denominator))

    def __repr__(self) -> str:
        return str(self.q)

    def __format__(self, spec: str) -> str:
        return format(float(self.q) if spec.endswith(tuple("eEfFgG%")) else str(self), spec)

    def __reduce__(self) -> tuple[Any, ...]:
        return Rational, (self.numerator, self.denominator)


numbers.Rational.register(Rational)
