"""Short ways to write terms. They only build: the kernel checks whatever it is handed."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import sympy

from .terms import And, BigMax, BigMin, BigSum, Binder, ForAll, Indicator, Power, Term, le, substitute


def integers(names: str) -> list[Term]:
    return [sympy.Symbol(name, integer=True) for name in names.split()]


def reals(names: str) -> list[Term]:
    return [sympy.Symbol(name, real=True) for name in names.split()]


def functions(names: str, *, integer: bool = False) -> list[Term]:
    """Function symbols, with real values unless told otherwise."""
    return [sympy.Function(name, **{"integer" if integer else "real": True}) for name in names.split()]


@dataclass(frozen=True)
class Range:
    """Indices with their limits, outermost first. `over(s, n) * over(a, m)` ranges over pairs."""

    indices: tuple[tuple[Term, Term], ...]

    def __mul__(self, inner: "Range") -> "Range":
        return Range(self.indices + inner.indices)

    def sum(self, body: Term) -> Term:
        return self._bind(BigSum, body)

    def max(self, body: Term) -> Term:
        return self._bind(BigMax, body)

    def min(self, body: Term) -> Term:
        return self._bind(BigMin, body)

    def all(self, *formulas: Term) -> Term:
        return self._bind(ForAll, both(*formulas))

    def _bind(self, kind: Term, body: Term) -> Term:
        for index, limit in reversed(self.indices):
            body = kind(index, sympy.sympify(body, strict=True), limit)
        return body


def over(index: Term, limit: Term) -> Range:
    """0 ≤ index < limit."""
    return Range(((index, sympy.sympify(limit, strict=True)),))


def for_any(symbols: list[Term], formula: Term) -> Term:
    """The formula at every value of the symbols."""
    for symbol in reversed(symbols):
        formula = ForAll(symbol, formula)
    return formula


def both(*formulas: Term) -> Term:
    return And(*formulas) if len(formulas) > 1 else formulas[0]


def between(low: Term, value: Term, high: Term) -> Term:
    return And(le(low, value), le(value, high))


def power(base: Term, exponent: Term) -> Term:
    return Power(sympy.sympify(base, strict=True), sympy.sympify(exponent, strict=True))


def indicator(formula: Term) -> Term:
    return Indicator(formula)


def absolute(value: Term) -> Term:
    return sympy.Abs(value, evaluate=False)


def larger(left: Term, right: Term) -> Term:
    return sympy.Max(left, right, evaluate=False)


def as_function(body: Term, *parameters: Term) -> Callable[..., Term]:
    """parameters ↦ body."""
    body = sympy.sympify(body, strict=True)
    return lambda *values: substitute(body, dict(zip(parameters, sympy.Tuple(*values), strict=True)))


def visible(term: Term) -> Iterator[Term]:
    """The subterms that the solver sees: those in no binder's body."""
    yield term
    for argument in term.args[2:] if isinstance(term, Binder) else term.args:
        yield from visible(argument)
