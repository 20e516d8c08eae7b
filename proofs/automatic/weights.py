"""Ways to average a fact over one index. Each takes it down a level: from next states to pairs, states and numbers."""

from collections.abc import Mapping
from dataclasses import dataclass

from ..kernel import smt
from ..terms import eq
from .facts import Fact, Weight, by_the_solver
from .polynomials import ONE, Atom, Monomial, Polynomial, product, summed, to_term, total

Totals = Mapping[Atom, Fact]  # For each sum whose value is known, such as Σ_a π = 1, the equation that gives it.


def with_totals(polynomial: Polynomial, totals: Totals) -> Polynomial:
    """With each such sum replaced by its value."""
    for atom in filter(totals.__contains__, polynomial.atoms):
        if parts := polynomial.linear_in(atom):
            polynomial -= parts[0] * totals[atom].quantity
    return polynomial


@dataclass(eq=False)
class Chance(Weight):
    """A sum weighted by a quantity that is not negative: a model, a policy, a start, a visitation, or |p − q|."""

    nonnegative: Fact
    totals: Totals

    def _image(self, monomial: Monomial) -> Polynomial:
        term = product(*monomial).renamed({"s": "z"}) if self.index == "z" else product(*monomial)
        return with_totals(summed(self.index, self.nonnegative.quantity * term), self.totals)


@dataclass(eq=False)
class Case(Weight):
    """A fact times 1 where some condition holds, and times 0 elsewhere. It keeps its indices."""

    nonnegative: Fact

    def _image(self, monomial: Monomial) -> Polynomial:
        return self.nonnegative.quantity * product(*monomial)


def cases_of(larger: Atom) -> tuple[Fact, list[Case]]:
    """max(f, g) = [g ≤ f]·f + (1 − [g ≤ f])·g, with those two weights."""
    f, g = larger.parts
    holds = product(Atom("holds", "", parts=(f - g,)))
    gap = product(larger) - holds * f - (ONE - holds) * g
    signs = map(by_the_solver, (holds, ONE - holds))
    return Fact(gap, True, lambda: smt(eq(to_term(gap), 0))), [Case("", sign) for sign in signs]


@dataclass(eq=False)
class First(Weight):
    """The value at state 0."""

    def _image(self, monomial: Monomial) -> Polynomial:
        return product(*monomial).renamed({self.index: "0"})


@dataclass(eq=False)
class Chosen(Weight):
    """The value at one index: where `extreme` is attained or, if there is none, any that the goal speaks of.

    The kernel has no name for that index, so the facts under this weight must add up to a bound on the extreme.
    """

    extreme: Atom | None = None

    @property
    def step(self) -> object:
        return self.extreme or self

    def _at(self, monomial: Monomial, mark: str = "") -> Polynomial:
        varying = "*".join(atom for atom in monomial if self.index in atom.free)
        unknown = Atom("chosen", f"{mark}{self.index}|{self.extreme}|{varying}", ("s",) * (self.index == "a"))
        return product(unknown, *(atom for atom in monomial if self.index not in atom.free))

    def _image(self, monomial: Monomial) -> Polynomial:
        return self._at(monomial) if any(self.index in atom.free for atom in monomial) else product(*monomial)

    def attains(self, body: Polynomial) -> Fact:
        """The body, at the chosen index, is the extreme."""
        assert self.extreme
        return Fact(self.mean(body) - product(self.extreme), True, None, weight=self)


@dataclass(eq=False)
class ChosenOrEnd(Chosen):
    """For max(0, max f), which is attained at a state or at the end of the episode, where every value is 0.

    One such weight is for each case. The unknown that `_at` gives for a number is its share in the second.
    """

    is_end: bool = False

    def _image(self, monomial: Monomial) -> Polynomial:
        if any(self.index in atom.free for atom in monomial):
            return self._at(monomial, "end" * self.is_end)
        return self._at(monomial) if self.is_end else product(*monomial) - self._at(monomial)

    def attains(self, body: Polynomial) -> Fact:
        assert self.extreme
        chosen = total(self._at(m) * product(times=c) for m, c in body.terms.items())
        return Fact(chosen - product(self.extreme), True, None, weight=self)
