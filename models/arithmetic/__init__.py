"""Kinds of number. `protocol` says what one must provide, and `floats` and `rationals` are the two that exist."""

from .arrays import arithmetic_of, is_exact, like, linear_solve, numeric, one_hot, row_sums, scatter_sum, zeros
from .conversions import approximate, exact, simplest
from .floats import FLOATS
from .protocol import Arithmetic, Array, Scalar
from .rational import Rational
from .rationals import RATIONALS

__all__ = [
    "FLOATS", "RATIONALS", "Arithmetic", "Array", "Rational", "Scalar", "approximate", "arithmetic_of", "exact",
    "is_exact", "like", "linear_solve", "numeric", "one_hot", "row_sums", "scatter_sum", "simplest", "zeros",
]  # fmt: skip
