"""The value of a term when its symbols are given numbers and its function symbols Python functions.

Any number type will do that mixes with int and Fraction. Indices are ints. Each term is compiled to closures
once. Nothing here is shared with the solver's translation, so each is a check on the other.
"""

import operator
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from fractions import Fraction
from functools import reduce
from typing import Any, NamedTuple

import sympy

from .errors import IllFormed
from .terms import (
    And,
    BigMax,
    BigMin,
    BigSum,
    ForAll,
    Iff,
    Implies,
    Indicator,
    Not,
    Power,
    Term,
    free,
    memoised,
    sort_of,
)

Slots = dict[str, Any]  # The value of each symbol, by name. A function's name ends in ().
Evaluator = Callable[[Slots], Any]

_TOLERANCE, _SAMPLES = "#tolerance", "#samples"


class Relation(NamedTuple):
    """One comparison that a formula asserts, at these values of its indices."""

    formula: Term
    indices: dict[str, Any]
    lhs: Any
    relation: str  # "≤", "<" or "=". Any other formula is its truth value, 0 or 1, = 1.
    rhs: Any
    holds: bool


class Interpretation:
    """Values for symbols, by name. A ∀ with no limit is tried only at the `samples` of its symbol.

    Two numbers count as equal within `tolerance` × (1 + their sizes).
    """

    def __init__(
        self, values: Mapping[str, Any], *, tolerance: float = 0, samples: Mapping[str, Sequence[Any]] | None = None
    ) -> None:
        self._slots = {name + "()" * callable(value): value for name, value in values.items()}
        self._slots |= {_TOLERANCE: tolerance, _SAMPLES: samples or {}}

    def value(self, term: Term) -> Any:
        """A number, or for a formula a truth value."""
        return _compiled(term)(self._covering(term))

    def relations(self, formula: Term) -> Iterator[Relation]:
        """What the formula asserts here: through ∀ and ∧, and through → where its premise holds."""
        return _relations(formula, self._covering(formula), {})

    def _covering(self, term: Term) -> Slots:
        if missing := _needs(term).difference(self._slots):
            raise IllFormed(f"the interpretation gives no value to {', '.join(sorted(missing))}")
        return self._slots


def _slot(symbol: Term) -> str:
    return symbol.name if symbol.is_Symbol is True else f"{symbol.name}()"


@memoised
def _needs(term: Term) -> frozenset[str]:
    sort_of(term)
    named = free(term) | term.atoms(sympy.Symbol)
    if len(set(map(_slot, named))) < len(named):
        raise IllFormed(f"an integer and a real share a name in {term}")
    return frozenset(map(_slot, free(term)))


def _relations(formula: Term, slots: Slots, indices: dict[str, Any]) -> Iterator[Relation]:
    kind = type(formula)
    if kind is And:
        for part in formula.args:
            yield from _relations(part, slots, indices)
    elif kind is Implies:
        if _compiled(formula.args[0])(slots):
            yield from _relations(formula.args[1], slots, indices)
    elif kind is ForAll:
        index, body = formula.args[:2]
        for value in _domain(formula)(slots):
            yield from _relations(body, slots | {_slot(index): value}, indices | {index.name: value})
    elif kind in (sympy.Eq, sympy.Le, sympy.Lt):
        lhs, rhs = (_compiled(side)(slots) for side in formula.args)
        sign = {"==": "=", "<=": "≤", "<": "<"}[formula.rel_op]
        yield Relation(formula, indices, lhs, sign, rhs, _compare(_TESTS[formula.rel_op], lhs, rhs, slots))
    else:
        holds = _compiled(formula)(slots)
        yield Relation(formula, indices, int(holds), "=", 1, holds)


_TESTS = {
    "==": operator.eq,
    "!=": operator.ne,
    "<=": operator.le,
    "<": operator.lt,
    ">=": operator.ge,
    ">": operator.gt,
}

_OPERATIONS: dict[type, Callable[..., Any]] = {
    sympy.Abs: abs,
    sympy.Max: lambda *values: max(values),
    sympy.Pow: operator.pow,
    Power: lambda base, exponent: base**exponent if exponent > 0 else 1,
    Indicator: int,
    Not: operator.not_,
    Iff: operator.eq,
}
_FOLDS: dict[type, Callable[[Iterable[Any]], Any]] = {BigSum: sum, BigMax: max, BigMin: min, ForAll: all}


def _compare(test: Callable[[Any, Any], Any], lhs: Any, rhs: Any, slots: Slots) -> bool:
    tolerance = slots[_TOLERANCE]
    near = tolerance and abs(lhs - rhs) <= tolerance * (1 + abs(lhs) + abs(rhs))
    return bool(test(0, 0) if near else test(lhs, rhs))


@memoised
def _compiled(term: Term) -> Evaluator:
    kind = type(term)
    if term.is_Symbol:
        return operator.itemgetter(_slot(term))
    if isinstance(term, sympy.Rational):
        constant = term.p if term.q == 1 else Fraction(term.p, term.q)
        return lambda slots: constant
    if kind in _FOLDS:
        return _fold(_FOLDS[kind], _slot(term.args[0]), _compiled(term.args[1]), _domain(term))
    parts = [_compiled(argument) for argument in term.args]
    if kind is sympy.Add:
        return reduce(lambda x, y: lambda slots: x(slots) + y(slots), parts)
    if kind is sympy.Mul:
        return reduce(lambda x, y: lambda slots: x(slots) * y(slots), parts)
    if kind is And:
        return reduce(lambda x, y: lambda slots: x(slots) and y(slots), parts)
    if kind is Implies:
        premise, consequence = parts
        return lambda slots: not premise(slots) or consequence(slots)
    if term.is_Relational:
        test, (lhs, rhs) = _TESTS[term.rel_op], parts
        return lambda slots: _compare(test, lhs(slots), rhs(slots), slots)
    if kind in _OPERATIONS:
        operation = _OPERATIONS[kind]
        return lambda slots: operation(*[part(slots) for part in parts])
    function = _slot(term.func)
    if len(parts) == 1:
        (argument,) = parts
        return lambda slots: slots[function](argument(slots))
    if all(x.is_Symbol for x in term.args):
        arguments = operator.itemgetter(*map(_slot, term.args))
        return lambda slots: slots[function](*arguments(slots))
    return lambda slots: slots[function](*[part(slots) for part in parts])


@memoised
def _domain(binder: Term) -> Evaluator:
    index, _, *limit = binder.args
    if limit:
        end, least = _compiled(limit[0]), int(type(binder) in (BigMax, BigMin))
        return lambda slots: range(max(end(slots), least))

    def samples(slots: Slots) -> Sequence[Any]:
        if not slots[_SAMPLES].get(index.name):
            raise IllFormed(f"the interpretation gives no samples of {index}, which has no limit")
        return slots[_SAMPLES][index.name]

    return samples


def _fold(combine: Callable[[Iterable[Any]], Any], index: str, body: Evaluator, domain: Evaluator) -> Evaluator:
    def value(slots: Slots) -> Any:
        inner, terms = slots.copy(), []
        for inner[index] in domain(slots):
            terms.append(body(inner))
        return combine(terms)

    return value
