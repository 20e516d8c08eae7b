"""The numbers that a proof's multipliers may depend on: γ, an ε, a claim's other number inputs, and the sizes.

A linear programme needs them as numbers, so it is solved at sample points. The multipliers are then rational functions
of them, and a `Region` is where those have the signs that a proof needs.
"""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cache, cached_property, reduce
from math import prod
from typing import Any, TypeAlias

import sympy

from ..kernel import Theorem, assume, smt
from ..terms import Term, eq, le, lt
from . import rules
from .limits import seconds_left
from .polynomials import Atom, Polynomial, parse, product, to_term, total

Point: TypeAlias = Mapping[Atom, Fraction]
Ratio: TypeAlias = Any  # A rational function of the parameters, in sympy's fastest form.
Factor: TypeAlias = Any  # A polynomial in them.

# Where in its range a parameter is sampled. The first few have no simple relation, so that nothing cancels by chance.
GENERIC = [Fraction(k, 10_007) for k in (7_313, 1_379, 4_171, 5_903, 2_741, 8_419)]
OTHERS = [Fraction(x) for x in ("0.3119", "0.5237", "0.9103", "0.0301", "0.9907", "0.9999", "0", "1")]
SIZES = (7, 2, 1, 1_000)
WIDTH = 10  # Of the range that is sampled where a hypothesis gives none.
MAX_POINTS = 2_000


class Parameters:
    """`known` are the theorems that speak only of them. `computed` are further atoms to treat as parameters."""

    def __init__(self, atoms: Iterable[Atom], known: Sequence[Theorem], computed: frozenset[Atom]) -> None:
        self.known, self.computed = known, computed
        self.atoms = list(atoms)
        self.conditions = [(type(fact.conclusion), parse(rules.quantity(fact))) for fact in known]
        self.defined: dict[Atom, tuple[Polynomial, Polynomial]] = {}  # As a quotient of the others, as H and 1/(1 − γ).
        for relation, equation in self.conditions:
            for atom in equation.atoms if relation is sympy.Eq else ():
                parts = equation.linear_in(atom)
                if parts and not parts[1].atoms and atom not in self.defined and self._is_new(atom):
                    self.defined[atom] = -parts[1], parts[0]
                    break
        self.variables = [atom for atom in self.atoms if atom not in self.defined]
        self.field = sympy.QQ.frac_field(*(sympy.Dummy() for _ in self.variables or range(1)))
        self._generators = dict(zip(self.variables, self.field.field.gens))
        self.polynomial, self.lowest_sign = cache(self._polynomial), cache(self._lowest_sign)

    def _is_new(self, atom: Atom) -> bool:
        """Whether no inequality bounds it alone, as one does every input."""
        return atom.kind == "symbol" and all(kind is sympy.Eq or p.atoms != [atom] for kind, p in self.conditions)

    def includes(self, atom: Atom) -> bool:
        return is_parameter(atom, self.computed)

    def split(self, polynomial: Polynomial) -> dict[tuple[Atom, ...], Polynomial]:
        """Each product of the other atoms, with its coefficient."""
        return polynomial.grouped(lambda atom: not self.includes(atom))

    @cached_property
    def points(self) -> list[Point]:
        """Those that meet the hypotheses. The first is generic."""
        free = [atom for atom in self.variables if atom.kind not in ("abs", "larger")]
        samples = [self._samples(atom, GENERIC[k % len(GENERIC)]) for k, atom in enumerate(free)]
        while prod(map(len, samples)) > MAX_POINTS:
            max(samples, key=len).pop(1)
        points = filter(None, (self._completed(dict(zip(free, values))) for values in itertools.product(*samples)))
        return sorted(points, key=lambda point: len(self.on_the_edge(point)))

    def _lowest_sign(self, polynomial: Polynomial) -> int:
        return min((sign(value(polynomial, point)) for point in self.points), default=1)

    def range_of(self, atom: Atom) -> tuple[Fraction, Fraction]:
        lines = [p.linear_in(atom) for kind, p in self.conditions if p.atoms == [atom]]
        slopes = [(value(line[0], {}), value(line[1], {})) for line in lines if line]
        lows, highs = ([-rest / k for k, rest in slopes if k * sign > 0] for sign in (1, -1))
        low = max(lows) if lows else min(highs, default=Fraction(WIDTH, 2)) - WIDTH
        return low, min(highs, default=low + WIDTH)

    def _samples(self, atom: Atom, first: Fraction) -> list[Fraction]:
        low, high = self.range_of(atom)
        if atom.kind == "symbol" and atom.head.is_integer:
            sizes = [*(k for k in SIZES if k > low), low // 1 + 1, low // 1, high // 1]
            return list(map(Fraction, dict.fromkeys(sizes)))
        return list(dict.fromkeys(low + (high - low) * share for share in (first, *OTHERS)))

    def _completed(self, point: dict[Atom, Fraction]) -> Point | None:
        def fill(atom: Atom) -> None:
            """Give it a value, after the atoms that it is made of."""
            if atom in point:
                return
            parts = self.defined.get(atom) or atom.parts
            for inner in (x for part in parts for x in part.atoms):
                fill(inner)
            values = [value(part, point) for part in parts]
            if atom in self.defined:
                point[atom] = values[0] / values[1]
            else:
                point[atom] = abs(values[0]) if atom.kind == "abs" else max(values)

        with suppress(ZeroDivisionError):
            for atom in self.atoms:
                fill(atom)
            tests = {sympy.Eq: (0,), sympy.Le: (0, 1), sympy.Lt: (1,)}
            if all(sign(value(p, point)) in tests[relation] for relation, p in self.conditions):
                return point
        return None

    def on_the_edge(self, point: Point) -> dict[Atom, Fraction]:
        """The variables that are at an end of their range."""
        return {atom: point[atom] for atom in self.variables if point[atom] in self._ranges[atom]}

    @cached_property
    def _ranges(self) -> dict[Atom, tuple[Fraction, Fraction]]:
        return {atom: self.range_of(atom) for atom in self.variables}

    def ratio(self, polynomial: Polynomial, fixed: Point) -> Ratio:
        """A polynomial in the parameters as a rational function of the variables, less those that are fixed."""

        def of_atom(atom: Atom) -> Ratio:
            if atom in self.defined:
                return self.ratio(self.defined[atom][0], fixed) / self.ratio(self.defined[atom][1], fixed)
            return self.constant(fixed[atom]) if atom in fixed else self._generators[atom]

        terms = (prod(map(of_atom, atoms), start=self.constant(c)) for atoms, c in polynomial.terms.items())
        return sum(terms, self.field.zero)

    def constant(self, number: Any) -> Ratio:
        return self.field.field(sympy.QQ(number.numerator, number.denominator))

    def _polynomial(self, factor: Factor) -> Polynomial:
        return total(
            product(
                *(x for x, k in zip(self.variables, powers) for _ in range(k)),
                times=Fraction(int(c.numerator), int(c.denominator)),
            )
            for powers, c in factor.terms()
        )


def is_parameter(atom: Atom, computed: frozenset[Atom]) -> bool:
    if atom.kind in ("abs", "larger"):
        return all(is_parameter(inner, computed) for part in atom.parts for inner in part.atoms)
    return atom.kind == "symbol" or atom in computed


def sign(number: Any) -> int:
    return (number > 0) - (number < 0)


def value(polynomial: Polynomial, point: Mapping[Atom, Any]) -> Any:
    return sum((prod((point[atom] for atom in atoms), start=c) for atoms, c in polynomial.terms.items()), Fraction(0))


@dataclass
class Region:
    """The parameters around a `point` at which some polynomials keep their signs. Some variables may be `fixed`."""

    parameters: Parameters
    point: Point
    fixed: Point = field(default_factory=dict)
    signs: dict[Polynomial, bool] = field(default_factory=dict)  # Each is not negative, or if True is positive.
    _shown: dict[Term, Theorem] = field(default_factory=dict)

    def ratio(self, polynomial: Polynomial) -> Ratio:
        return self.parameters.ratio(polynomial, self.fixed)

    def factored(self, polynomial: Factor) -> tuple[Factor, list[tuple[Factor, int]]]:
        """A constant, and powers of irreducible factors that are not negative at the point."""
        scale, factors = _factor_list(polynomial)
        signs = [-1 if value(self.parameters.polynomial(factor), self.point) < 0 else 1 for factor, _ in factors]
        scale = polynomial.ring(scale * prod(turn**power for turn, (_, power) in zip(signs, factors)))
        return scale, [(turn * factor, power) for turn, (factor, power) in zip(signs, factors)]

    def expression(self, ratio: Ratio) -> Term:
        """For a reader: factored, with each factor written so that it is positive."""

        def term(factor: Factor) -> Term:
            return to_term(self.parameters.polynomial(factor))

        (top, above), (bottom, below) = self.factored(ratio.numer), self.factored(ratio.denom)
        powers = [term(factor) ** power for factor, power in above]
        powers += [term(factor) ** -power for factor, power in below]
        return sympy.Mul(term(top) / term(bottom), *powers)

    def require(self, multiplier: Ratio, signed: bool) -> None:
        """Keep to where the multiplier is defined and, if `signed`, is not negative."""
        wanted = [(factor, True) for factor, _ in self.factored(multiplier.denom)[1]]
        wanted += [(factor, False) for factor, power in self.factored(multiplier.numer)[1] if signed and power % 2]
        for factor, strict in wanted:
            if not self.holds_everywhere(polynomial := self.parameters.polynomial(factor), strict):
                self.signs[polynomial] = strict or self.signs.get(polynomial, False)

    def holds_everywhere(self, polynomial: Polynomial, strict: bool) -> bool:
        """At every sample point. Only the kernel can tell whether it holds between them."""
        seconds_left()
        return self.parameters.lowest_sign(polynomial) >= strict

    def contains(self, point: Point) -> bool:
        in_signs = all(sign(value(polynomial, point)) >= strict for polynomial, strict in self.signs.items())
        return in_signs and all(point[atom] == number for atom, number in self.fixed.items())

    @property
    def conditions(self) -> list[Term]:
        fixed = [eq(to_term(product(atom)), sympy.Rational(number)) for atom, number in self.fixed.items()]
        return fixed + [(lt if strict else le)(0, to_term(polynomial)) for polynomial, strict in self.signs.items()]

    def show(self, formula: Term) -> Theorem:
        """A formula about the parameters alone."""
        if formula not in self._shown:
            facts = [*self.parameters.known, *map(assume, self.conditions)] if formula.free_symbols else None
            self._shown[formula] = rules.evident(formula) if facts is None else smt(formula, *facts)
        return self._shown[formula]

    def show_sign(self, polynomial: Factor, strict: bool = False) -> Theorem:
        """That it is not negative, or is positive: one factor at a time, since z3 is slow on high degrees."""
        scale, factors = self.factored(polynomial)
        pieces = [scale, *(piece for factor, power in factors for piece in _pieces(factor, power, strict))]
        relation = lt if strict else le
        return reduce(rules.times, (self.show(relation(0, to_term(self.parameters.polynomial(x)))) for x in pieces))


def _pieces(factor: Factor, power: int, strict: bool) -> Iterator[Factor]:
    yield from [factor] * power if strict else [factor**2] * (power // 2) + [factor] * (power % 2)


@cache
def _factor_list(polynomial: Factor) -> tuple[Any, list[tuple[Factor, int]]]:
    return (polynomial.LC, []) if polynomial.is_ground else polynomial.factor_list()
