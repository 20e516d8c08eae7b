"""The language of statements: its terms, their sorts, and substitution. Part of the trusted base.

From sympy it takes rationals, symbols, undefined functions, +, ×, whole positive powers, Abs, Max and the
six comparisons. The classes below add the rest, and never simplify themselves. Every term has a value under
every interpretation: there is no division, and an empty range or a negative exponent has a stated meaning.
"""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, Literal, NamedTuple

import sympy
from sympy.core.function import AppliedUndef, UndefinedFunction
from sympy.logic.boolalg import Boolean

from .errors import IllFormed

Term = Any  # sympy has no type annotations
Sort = Literal["Int", "Real", "Bool"]
memoised = lru_cache(maxsize=1 << 16, typed=True)


class NumericTerm(sympy.Expr):  # type: ignore[misc]
    is_commutative = is_real = True
    is_number = False


class Formula(Boolean):  # type: ignore[misc]
    pass


class Binder:
    """Has the arguments (index, body, limit). The index runs over 0 ≤ index < limit, in the body alone."""

    args: tuple[Term, ...]


class BigSum(Binder, NumericTerm):
    """0 if limit ≤ 0."""


class BigMax(Binder, NumericTerm):
    """The body at index 0 if limit ≤ 1."""


class BigMin(Binder, NumericTerm):
    """The body at index 0 if limit ≤ 1."""


class ForAll(Binder, Formula):
    """True if limit ≤ 0. With no limit, the index runs over its whole sort."""


class Power(NumericTerm):
    """(base, exponent): 1 if the exponent, an integer, is ≤ 0."""


class Indicator(NumericTerm):
    """(formula): 1 where it holds, 0 elsewhere."""


class And(Formula):
    """Two or more formulas."""


class Implies(Formula):
    """(premise, consequence)"""


class Iff(Formula):
    """(formula, formula)"""


class Not(Formula):
    """(formula)"""


class Abstraction(NamedTuple):
    """What a function symbol is replaced by: parameters ↦ body."""

    parameters: tuple[Term, ...]
    body: Term


COMPARISONS = (sympy.Eq, sympy.Ne, sympy.Le, sympy.Lt, sympy.Ge, sympy.Gt)

# For each constructor, a pattern for the initials of its arguments' sorts, and its own sort.
_SIGNATURES: dict[type, tuple[str, Sort]] = {
    **dict.fromkeys((sympy.Add, sympy.Mul, sympy.Max), ("[IR]+", "Real")),
    **dict.fromkeys((sympy.Pow, Power), ("[IR]I", "Real")),
    **dict.fromkeys((BigSum, BigMax, BigMin), ("I[IR]I", "Real")),
    **dict.fromkeys(COMPARISONS, ("[IR][IR]", "Bool")),
    **dict.fromkeys((Implies, Iff), ("BB", "Bool")),
    sympy.Abs: ("[IR]", "Real"),
    Indicator: ("B", "Real"),
    ForAll: ("IBI|[IR]B", "Bool"),
    And: ("BB+", "Bool"),
    Not: ("B", "Bool"),
}
_DECLARED: dict[Sort, dict[str, bool]] = {"Int": {"integer": True}, "Real": {"real": True}}


@memoised
def sort_of(term: Term) -> Sort:
    """The sort of a term. Raises IllFormed unless all of it is in the language."""
    kind = type(term)
    if isinstance(term, sympy.Rational):
        return "Int" if term.q == 1 else "Real"
    if kind is sympy.Symbol:
        return _declared_sort(term, sympy.Symbol)
    if type(kind) is UndefinedFunction:
        pattern, sort = "[IR]+", _declared_sort(kind, sympy.Function)
    elif kind in _SIGNATURES:
        pattern, sort = _SIGNATURES[kind]
    else:
        raise IllFormed(f"{term} is a {kind.__module__}.{kind.__name__}, which is not in the kernel's language")
    initials = "".join(sort_of(argument)[0] for argument in term.args)
    if not re.fullmatch(pattern, initials):
        raise IllFormed(f"the arguments of {term} have the wrong number or sorts")
    if kind is sympy.Pow and not (term.exp.is_Integer and term.exp.p > 0):
        raise IllFormed(f"{term} divides or has a symbolic exponent: multiply out, or use power()")
    if isinstance(term, Binder) and type(term.args[0]) is not sympy.Symbol:
        raise IllFormed(f"the index of {term} is not a symbol")
    return "Int" if kind in (sympy.Add, sympy.Mul, sympy.Pow) and "R" not in initials else sort


def _declared_sort(symbol: Term, declare: Term) -> Sort:
    """The solver knows a symbol by its name and sort, so there must be no second symbol that shares both."""
    name = symbol.name
    if not re.fullmatch(r"[^\s()|#:]+", name):
        raise IllFormed(f"the name {name!r} is reserved: it may hold no space and none of ( ) | # :")
    for sort, declared in _DECLARED.items():
        if symbol == declare(name, **declared):
            return sort
    raise IllFormed(f"declare {name} with integer=True or real=True alone, and state its sign as a hypothesis")


@memoised
def free(term: Term) -> frozenset[Term]:
    """The free symbols and the function symbols of a term."""
    if term.is_Symbol:
        return frozenset([term])
    if isinstance(term, Binder):
        index, body, *limit = term.args
        return (free(body) - {index}).union(*map(free, limit))
    return frozenset([term.func] if isinstance(term, AppliedUndef) else []).union(*map(free, term.args))


def fresh(symbol: Term, taken: frozenset[Term]) -> Term:
    """The symbol, with as many primes as set it apart from those taken."""
    while symbol in taken:
        symbol = sympy.Symbol(symbol.name + "′", **_DECLARED[sort_of(symbol)])
    return symbol


def substitute(term: Term, values: Mapping[Term, Term]) -> Term:
    """Replace symbols by terms and function symbols by abstractions: all at once, and with no capture."""
    present = free(term)
    values = {name: value for name, value in values.items() if name in present and name != value}
    if not values:
        return term
    if term.is_Symbol:
        return _fitted(values[term], term)
    if isinstance(term, Binder):
        index, body, *limit = term.args
        inner = {name: value for name, value in values.items() if name != index}
        incoming = frozenset().union(*map(_free_in_value, inner.values()))
        renamed = fresh(index, incoming | (free(body) - {index}))
        body = substitute(body, {**inner, index: renamed})
        return type(term)(renamed, body, *(substitute(part, values) for part in limit))  # type: ignore[call-arg]
    arguments = [substitute(argument, values) for argument in term.args]
    if term.func in values:
        parameters, body = values[term.func]
        if len(parameters) != len(arguments):
            raise IllFormed(f"{term} has {len(arguments)} arguments, its replacement {len(parameters)}")
        return _fitted(substitute(body, dict(zip(parameters, arguments))), term)
    if term.func in (sympy.Abs, sympy.Max, *COMPARISONS):
        return term.func(*arguments, evaluate=False)
    return term.func(*arguments)


def _free_in_value(value: Term) -> frozenset[Term]:
    return free(value.body) - set(value.parameters) if isinstance(value, Abstraction) else free(value)


def _fitted(value: Term, place: Term) -> Term:
    if sort_of(value) not in ("Int", sort_of(place)):
        raise IllFormed(f"{value} is {sort_of(value)}, and cannot replace {place}, which is {sort_of(place)}")
    return value


def eq(left: Term, right: Term) -> Term:
    """left = right. This and the next two never fold to True or False, as sympy's operators do."""
    return sympy.Eq(left, right, evaluate=False)


def le(left: Term, right: Term) -> Term:
    return sympy.Le(left, right, evaluate=False)


def lt(left: Term, right: Term) -> Term:
    return sympy.Lt(left, right, evaluate=False)


@memoised
def within(index: Term, limit: Term) -> Term:
    """0 ≤ index < limit."""
    return And(le(0, index), lt(index, limit))
