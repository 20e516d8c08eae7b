"""A certificate as a proof in the kernel.

The facts under one weight add up to something that holds at every index. Under a probability that can be summed, and
under a weight that attains a maximum it bounds that maximum. Each such sum is one named step. The kernel has no
division, so every step is multiplied through by its denominators.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from math import prod
from typing import TypeAlias

import sympy

from ..kernel import Theorem, label, specialise
from ..terms import Term, eq, le
from . import rules
from .facts import Fact, Weight
from .limits import seconds_left
from .parameters import Ratio, Region, value
from .polynomials import FREE, Monomial, Polynomial, parse, product, to_term, total
from .weights import Case, Chance, Chosen, ChosenOrEnd, Totals

Terms: TypeAlias = Sequence[tuple[Ratio, Fact]]
Shown: TypeAlias = tuple[Ratio, Theorem]  # A multiple of what a theorem says is not negative, or is 0.


@dataclass(frozen=True)
class Replay:
    region: Region
    totals: Totals
    steps: dict[tuple[object, ...], Theorem]  # Those shown so far, by their quantity and their region's conditions.
    quietly: bool = False  # Whether its steps go unnamed.

    def show(self, goal: Polynomial, terms: Terms) -> Theorem:
        """0 ≤ goal, where the goal is the sum of the terms."""
        return self._added(goal, self._shown(terms))

    def _shown(self, terms: Terms) -> list[Shown]:
        groups: dict[object, list[tuple[Ratio, Fact]]] = {}
        shown: list[Shown] = []
        for multiplier, fact in _at_the_goal(terms):
            if fact.weight is None:
                shown.append((multiplier, fact.theorem))
            else:
                groups.setdefault(fact.weight.step, []).append((multiplier, fact))
        return shown + [self._step(group) for group in groups.values()]

    def _step(self, group: Terms) -> Shown:
        """A factor that its multipliers share is taken out, so that a step is proved once however it is scaled."""
        weight = group[0][1].weight
        assert weight
        shared = self._common_factor([multiplier for multiplier, _ in group], strict=False)
        group = _over(group, shared)
        attaining = sum((x for x, fact in group if fact.averaged is None), self.region.parameters.field.zero)
        scale, result = self._cleared(group, attaining)
        key = result, *self.region.conditions
        if key not in self.steps:
            if isinstance(weight, Chosen):
                theorem = self._bound(weight, group, scale, result, self._polynomial(attaining / scale))
            else:
                inner_scale, inner = self._cleared(_averaged(group))
                averaged = _average(weight, self.show(inner, _over(_averaged(group), inner_scale)))
                if weight.index == "z" or isinstance(weight, Case):
                    return shared * inner_scale, averaged
                theorem = self._added(result, [(inner_scale / scale, averaged)])
            self.steps[key] = self._named(theorem, result, _words(weight, group))
        return shared * scale, self.steps[key]

    def _bound(self, weight: Chosen, group: Terms, scale: Ratio, result: Polynomial, k: Polynomial) -> Theorem:
        """The group is scale·(c − k·extreme), where the facts that it averages are scale·(c − k·f) at every index."""
        extreme = weight.extreme
        assert extreme
        bound = result + k * product(extreme)

        def everywhere(quantity: Polynomial, is_end: bool = False) -> Theorem:
            own = [term for term in group if getattr(term[1].weight, "is_end", False) == is_end]
            return self.show(quantity, _over(_averaged(own), scale))

        highest = next(x for part in extreme.parts for x in part.atoms) if isinstance(weight, ChosenOrEnd) else extreme
        theorem = rules.attained(highest, k, bound, [everywhere(bound - k * highest.opened()[1])])
        if isinstance(weight, ChosenOrEnd):
            theorem = rules.attained(extreme, k, bound, [theorem, rules.at_the_first(everywhere(bound, True), "s")])
        return theorem

    def _cleared(self, terms: Terms, *also: Ratio) -> tuple[Ratio, Polynomial]:
        """Their sum as a positive scale times a polynomial. Each of `also` is a polynomial multiple of the scale."""
        parameters = self.region.parameters
        sums: dict[Monomial, Ratio] = {}
        for multiplier, fact in terms:
            for monomial, coefficient in parameters.split(fact.quantity).items():
                sums[monomial] = sums.get(monomial, 0) + multiplier * self.region.ratio(coefficient)
        ratios = [ratio for ratio in (*sums.values(), *also) if ratio] or [parameters.field.one]
        scale = self._common_factor(ratios, strict=True) / self._denominator(ratios)
        return scale, total(
            product(*monomial) * self._polynomial(ratio / scale) for monomial, ratio in sums.items() if ratio
        )

    def _common_factor(self, ratios: Sequence[Ratio], strict: bool) -> Ratio:
        """Of their numerators, as far as it is positive, or not negative, whatever the parameters are."""
        parameters = self.region.parameters
        common = self.region.factored(reduce(lambda x, y: x.gcd(y), (ratio.numer for ratio in ratios)))[1]
        safe = (f**k for f, k in common if self.region.holds_everywhere(parameters.polynomial(f), strict))
        return prod(safe, start=parameters.field.one)

    def _denominator(self, ratios: Iterable[Ratio]) -> Ratio:
        """The least common one, which is positive in the region."""
        one = self.region.parameters.field.one
        common = reduce(lambda x, y: x.lcm(y), (ratio.denom for ratio in ratios), one.numer)
        return prod((factor**power for factor, power in self.region.factored(common)[1]), start=one)

    def _polynomial(self, ratio: Ratio) -> Polynomial:
        return self.region.parameters.polynomial(_whole(ratio))

    def _added(self, goal: Polynomial, shown: Sequence[Shown]) -> Theorem:
        """0 ≤ goal, where the goal is that sum once the known totals and the parameters' definitions are put in."""
        denominator = self._denominator(multiplier for multiplier, _ in shown)
        theorem, left = rules.evident(le(0, 0)), self._polynomial(denominator) * goal
        for multiplier, fact in shown:
            seconds_left()
            k = self._polynomial(multiplier * denominator)
            sign = [] if rules.is_equation(fact) else [self.region.show_sign(_whole(multiplier * denominator))]
            theorem, left = rules.plus(theorem, to_term(k), fact, *sign), left - k * parse(rules.quantity(fact))
        for atom, equation in self.totals.items():
            if atom in left.atoms and (parts := left.linear_in(atom)):
                theorem = rules.plus(theorem, to_term(parts[0]), equation.theorem)
                left -= parts[0] * equation.quantity
        for monomial, coefficient in self.region.parameters.split(left).items():
            theorem = rules.plus(theorem, to_term(product(*monomial)), self.region.show(eq(to_term(coefficient), 0)))
        if denominator != 1:
            theorem = rules.divided(theorem, self.region.show_sign(_whole(denominator), strict=True), to_term(goal))
        return rules.spelt(le(0, to_term(goal)), theorem)

    def _named(self, theorem: Theorem, quantity: Polynomial, name: str) -> Theorem:
        """As a step for the reader: what is subtracted stands on the left, and each coefficient is factored."""
        if self.quietly:
            return theorem
        sides: dict[bool, list[Term]] = {True: [], False: []}
        for monomial, coefficient in self.region.parameters.split(quantity).items():
            subtracted = value(coefficient, self.region.point) < 0
            size = self.region.expression(self.region.ratio(-coefficient if subtracted else coefficient))
            sides[subtracted].append(size * to_term(product(*monomial)))
        theorem = rules.spelt(le(sympy.Add(*sides[True]), sympy.Add(*sides[False])), theorem)
        if "s" not in quantity.free:
            return label(theorem, name)
        return specialise(label(rules.for_all(theorem, "s"), name), FREE["s"])


def _whole(ratio: Ratio) -> Ratio:
    """A rational function that is a polynomial, as one."""
    return ratio.numer.quo_ground(ratio.denom.LC)


def _averaged(terms: Terms) -> list[tuple[Ratio, Fact]]:
    return [(multiplier, fact.averaged) for multiplier, fact in terms if fact.averaged]


def _over(terms: Terms, scale: Ratio) -> list[tuple[Ratio, Fact]]:
    return [(multiplier / scale, fact) for multiplier, fact in terms]


def _at_the_goal(terms: Terms) -> Iterable[tuple[Ratio, Fact]]:
    """The index that the goal speaks of is simply left free."""
    for multiplier, fact in terms:
        while isinstance(fact.weight, Chosen) and fact.weight.extreme is None and fact.averaged:
            fact = fact.averaged
        yield multiplier, fact


def _average(weight: Weight, theorem: Theorem) -> Theorem:
    if isinstance(weight, Case):
        return rules.times(weight.nonnegative.theorem, theorem)
    if not isinstance(weight, Chance):
        return rules.at_the_first(theorem, weight.index)
    theorem = rules.at_indices(theorem, s="z") if weight.index == "z" else theorem
    return rules.summed_up(weight.index, rules.times(weight.nonnegative.theorem, theorem))


def _words(weight: Weight, group: Terms) -> str:
    """It names the hypotheses that this step brings in, and not those behind an earlier step."""
    thing = "action" if weight.index == "a" else "state"
    if isinstance(weight, Chance):
        chances = [str(atom.head) for atom in weight.nonnegative.quantity.atoms if atom.kind == "call"]
        under = f" under {chances[0]}" if len(chances) == 1 else f", split by how {' and '.join(chances)} differ"
        how = f"average over {thing}s{under}" if chances else f"sum over {thing}s"
    elif isinstance(weight, Chosen) and weight.extreme:
        how = f"at the {thing} that attains the {'minimum' if weight.extreme.kind == 'min' else 'maximum'}"
    else:
        how = "at state 0"
    own = (fact for _, fact in _averaged(group) if not fact.weight or fact.weight.index == "z")
    sources = dict.fromkeys(fact.source for fact in own if fact.source)
    return how + (f", given that {'; '.join(sources)}" if sources else "")
