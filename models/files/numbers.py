"""Numbers as people write them, read exactly and within limits."""

import math
import re
import sys
from collections.abc import Mapping
from decimal import Decimal
from functools import lru_cache
from numbers import Real
from typing import Any

from ..arithmetic import Rational
from ..errors import InputError
from .reading import excerpt

MAX_DIGITS = 1_000  # In a decimal, and on each side of a fraction.

_DECIMAL = re.compile(r"([+-]?(?:\d+(?:\.\d*)?|\.\d+))(?:[eE][+-]?\d+)?", re.ASCII)
_SMALLEST, _LARGEST = Rational(math.ulp(0)), Rational(sys.float_info.max)
_OUT_OF_RANGE = "is out of range: the limit is that of floats, sizes from about 1e-323 to 1e308"


def parse_number(value: object, place: str) -> Rational:
    """A number, or text such as 0.1, -1/3, 2e-3 or 25%. A float is the decimal that it prints as.

    >>> parse_number("0.1", "--gamma"), parse_number("12.5%", "--gamma")
    (1/10, 1/8)
    """
    if isinstance(value, bool) or not isinstance(value, (str, int, Decimal, Real)):
        raise InputError(f"{place}: expected a number, got {'null' if value is None else type(value).__name__}")
    too_long_to_print = isinstance(value, int) and value.bit_length() > 64
    text = str(Rational(value) if too_long_to_print else value)
    try:
        return _parse(text)
    except ValueError as fault:
        raise InputError(f"{place}: {excerpt(text)} {fault}") from None


def parse_start(chances: Mapping[Any, object]) -> dict[str, Rational]:
    return {str(name): parse_number(chance, f"start, state {name!r}") for name, chance in chances.items()}


@lru_cache(maxsize=4096)  # A table repeats a few numbers many times.
def _parse(text: str) -> Rational:
    text = text.strip().replace("−", "-")
    if text.endswith("%"):
        text = text[:-1] + "/100"
    top, slash, bottom = text.partition("/")
    if not slash:
        return _decimal(top)
    numerator, denominator = _decimal(top.strip(), any_integer=True), _decimal(bottom.strip(), any_integer=True)
    if not denominator:
        raise ValueError("divides by zero")
    value = numerator / denominator
    if value and not _SMALLEST <= abs(value) <= _LARGEST:
        raise ValueError(_OUT_OF_RANGE)
    return value


def _decimal(text: str, any_integer: bool = False) -> Rational:
    if len(text) > 2 * MAX_DIGITS or (len(text) > MAX_DIGITS and sum(map(str.isdigit, text)) > MAX_DIGITS):
        raise ValueError(f"is over the limit of {MAX_DIGITS:,} digits")
    if not (match := _DECIMAL.fullmatch(text)):
        raise ValueError("is not a number such as 0.25, 1/4 or 2.5e-1")
    if not match[1].strip("+-0."):
        return Rational(0)
    # float() is quick at any exponent, where the exact value of 1e999999999 would fill the memory.
    if not 0 < abs(float(text)) < math.inf and not (any_integer and text.lstrip("+-").isdigit()):
        raise ValueError(_OUT_OF_RANGE)
    return Rational(*Decimal(text).as_integer_ratio())
