"""What a statement's hypotheses say, as linear facts about each pair, each state and the whole MDP.

A fact is listed without its proof. Only the few that the linear programme uses are ever put to the kernel.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, partial

import sympy

from ..kernel import Theorem, smt, specialise
from ..lemmas.sums import exchange
from ..notation import as_function
from ..terms import And, ForAll, Term, le, substitute
from ..vocabulary import m, n
from . import rules
from .limits import seconds_left
from .polynomials import (
    BINDERS,
    FREE,
    ONE,
    Atom,
    Monomial,
    Polynomial,
    Unsupported,
    bind,
    parse,
    product,
    summed,
    to_term,
    total,
)


@dataclass(eq=False)
class Fact:
    """0 ≤ quantity, or quantity = 0, wherever its free indices are in range.

    It is proved by `proof`, or else it is the average of the fact `averaged` under `weight`.
    """

    quantity: Polynomial
    is_equation: bool
    proof: Callable[[], Theorem] | None
    source: str = ""  # The hypothesis or step that it comes from, if any.
    weight: "Weight | None" = None
    averaged: "Fact | None" = None
    is_span: bool = False  # Whether it says that an upper bound is at least a lower one.

    @cached_property
    def theorem(self) -> Theorem:
        assert self.proof
        return self.proof()

    @cached_property
    def averaged_under(self) -> tuple[object, ...]:
        """The `step` of each weight that it was averaged under, the last first."""
        return (self.weight.step, *(self.averaged.averaged_under if self.averaged else ())) if self.weight else ()

    @property
    def level(self) -> str:
        """The last of its indices: "", "s", "a" or "z"."""
        return level_of(self.quantity)


@dataclass(eq=False)
class Weight:
    """A way to average a fact over one index. `weights` has each kind."""

    index: str
    _images: dict[Monomial, Polynomial] = field(default_factory=dict, init=False)

    def image(self, monomial: Monomial) -> Polynomial:
        """The average of one product."""
        if monomial not in self._images:
            self._images[monomial] = self._image(monomial)
        return self._images[monomial]

    def _image(self, monomial: Monomial) -> Polynomial:
        raise NotImplementedError

    def mean(self, polynomial: Polynomial) -> Polynomial:
        return total(self.image(monomial) * product(times=c) for monomial, c in polynomial.terms.items())

    def average(self, fact: Fact) -> Fact:
        seconds_left()
        return Fact(self.mean(fact.quantity), fact.is_equation, None, fact.source, self, fact)

    @property
    def step(self) -> object:
        """Facts under weights that agree in this make one step of a proof."""
        return self

    @property
    def sums_to_one(self) -> bool:
        """Then averaging a fact that lacks the index gives nothing new."""
        return self.image(()) == ONE


def level_of(polynomial: Polynomial) -> str:
    return next((index for index in "zas" if index in polynomial.free), "")


def clauses(
    formula: Term, shown: Callable[[], Theorem], taken: str = ""
) -> Iterator[tuple[Term, Callable[[], Theorem]]]:
    """The formula taken apart through ∧ and ∀, with its indices named s, a and z. `shown` proves the whole."""
    if type(formula) is And:
        for part in formula.args:
            yield from clauses(part, lambda part=part: smt(part, shown()), taken)  # type: ignore[misc]
    elif type(formula) is ForAll:
        with suppress(Unsupported):
            index = next_index(formula, taken)
            body = substitute(formula.args[1], {formula.args[0]: FREE[index]})
            yield from clauses(body, lambda: specialise(shown(), FREE[index]), taken + index)
    else:
        yield formula, shown


def next_index(formula: Term, taken: str) -> str:
    """The name for the index of a ∀."""
    for index in {(n,): "sz", (m,): "a"}.get(formula.args[2:], ""):
        if index not in taken:
            return index
    raise Unsupported("it ranges over more than two states and an action")


def stated(name: str, formula: Term, shown: Callable[[], Theorem]) -> Iterator[Fact]:
    """The facts in a formula. What is not a comparison of polynomials is left out."""
    for clause, proof in clauses(formula, shown):
        if type(clause) in (sympy.Eq, sympy.Le, sympy.Lt):
            with suppress(Unsupported):
                difference = parse(clause.rhs) - parse(clause.lhs)
                if type(clause) is sympy.Lt:
                    proof = partial(lambda clause, proof: smt(le(*clause.args), proof()), clause, proof)
                is_equation = type(clause) is sympy.Eq
                yield Fact(-difference if is_equation else difference, is_equation, proof, name)


def defining(atom: Atom) -> list[Fact]:
    """What an atom obeys by its own form: a sum is linear, and a maximum or a size is at least each of its terms."""
    itself = product(atom)
    with suppress(Unsupported):
        if atom.kind == "sum":
            index, body = atom.opened()
            if (split := summed(index, body)) != itself:
                return [Fact(itself - split, True, partial(rules.linearity, index, body))]
            return list(_exchanged(atom))
        if atom.kind in BINDERS:
            gap = itself - atom.opened()[1]
            return [Fact(gap if atom.kind == "max" else -gap, False, partial(rules.beyond_its_terms, atom))]
    gaps = [itself - option for option in options_of(atom)] if atom.kind in ("abs", "larger") else []
    return list(map(by_the_solver, gaps))


def by_the_solver(quantity: Polynomial, *premises: Fact) -> Fact:
    """That the quantity is not negative, where z3 needs no more than these facts to see it."""
    return Fact(quantity, False, lambda: smt(le(0, to_term(quantity)), *(fact.theorem for fact in premises)))


def options_of(atom: Atom) -> list[Polynomial]:
    """A size, or the larger of some terms, is equal to one of these."""
    return [atom.parts[0], -atom.parts[0]] if atom.kind == "abs" else list(atom.parts)


def _exchanged(atom: Atom) -> Iterator[Fact]:
    """Σ_z (Σ_a π·P)·h = Σ_a π·Σ_z P·h, for a claim that forms a policy's Markov chain."""
    index, body = atom.opened()
    ((factors, _),) = body.terms.items() if body else (((), 0),)
    for inner in factors if index == "z" and "a" not in atom.free else ():
        if inner.kind == "sum" and inner.free == {"s", "z"} and (opened := inner.opened())[0] == "a":
            groups = opened[1].grouped(lambda x: "z" in x.free)
            if len(groups) == 1:
                ((moving, chance),) = groups.items()
                rest = product(*(x for x in factors if x is not inner))
                by_actions = bind("sum", "a", chance * product(bind("sum", "z", product(*moving) * rest)))
                yield Fact(
                    product(by_actions) - product(atom), True, partial(_exchange, chance, product(*moving), rest)
                )


def _exchange(chance: Polynomial, moving: Polynomial, rest: Polynomial) -> Theorem:
    a, z = FREE["a"], FREE["z"]
    w, f, g = as_function(to_term(chance), a), as_function(to_term(moving), a, z), as_function(to_term(rest), z)
    instance = exchange(n=m, m=n, w=w, f=f, g=g)
    return rules.given(instance, rules.from_sizes(le(0, m)))


def through_nesting(fact: Fact, defined: Mapping[Atom, list[Fact]]) -> Iterator[Fact]:
    """Where a bound holds of a nested maximum or size, it holds of each of that one's terms: f(s, a) ≤ ‖f‖."""
    for (atom, *others), coefficient in ((k, c) for k, c in fact.quantity.terms.items() if k):
        direction = -1 if atom.kind == "min" else 1
        if not others and atom.free and atom.kind != "sum" and coefficient * direction < 0:
            for inner in defined.get(atom, ()):
                scale = abs(coefficient)
                proof = partial(
                    lambda inner, k: rules.both(fact.theorem, inner.theorem, sympy.Rational(k)), inner, scale
                )
                yield (deeper := Fact(fact.quantity + inner.quantity * product(times=scale), False, proof, fact.source))
                yield from through_nesting(deeper, defined)


def spans(facts: Iterable[Fact], indices: str) -> Iterator[Fact]:
    """From f ≤ b and c ≤ f at each of these indices, c ≤ b. So a span and a norm are not negative."""

    def proof(first: Fact, second: Fact) -> Theorem:
        return rules.at_the_first(rules.both(first.theorem, second.theorem), indices)

    by_part: dict[Polynomial, list[Fact]] = {}
    for fact in facts:
        varying = Polynomial(term for term in fact.quantity.terms.items() if any(x.free & {*indices} for x in term[0]))
        if varying and not fact.is_equation:
            for other in by_part.get(-varying, ()):
                source = fact.source or other.source
                yield Fact(fact.quantity + other.quantity, False, partial(proof, fact, other), source, is_span=True)
            by_part.setdefault(varying, []).append(fact)


def multiplied(fact: Fact, other: Fact) -> Fact:
    """The product of two quantities that are not negative."""
    proof = lambda: rules.times(fact.theorem, other.theorem)  # noqa: E731
    return Fact(fact.quantity * other.quantity, False, proof, other.source or fact.source)


def scaled(equation: Fact, atom: Atom) -> Fact:
    proof = lambda: rules.scaled(to_term(product(atom)), equation.theorem)  # noqa: E731
    return Fact(equation.quantity * product(atom), True, proof, equation.source)


TRIVIAL = Fact(ONE, False, partial(rules.evident, le(0, 1)))
