"""Every fact and weight that the linear programme may use for one goal.

A fact's level is the last of its free indices: "z" if it is about each next state, "a" each pair of a state and an
action, "s" each state, and "" if it has no index. A weight averages one index away, as a policy does the action.
A function's ceiling is its maximum over the states. The usual proof bounds a Bellman equation's next value by that.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, permutations

from ..kernel import Theorem
from ..lemmas.sums import count_terms
from ..terms import le
from . import rules
from .facts import TRIVIAL, Fact, Weight, by_the_solver, defining, level_of, multiplied, scaled, spans, through_nesting
from .limits import MAX_COLUMNS, TooLarge, seconds_left
from .parameters import Parameters
from .polynomials import (
    BINDERS,
    ONE,
    ZERO,
    Atom,
    Polynomial,
    bind,
    is_action,
    larger_of,
    limit_of,
    product,
    total,
    within_it,
)
from .visitations import Visitation
from .weights import Chance, Chosen, ChosenOrEnd, First, cases_of, with_totals


def distinct(facts: Iterable[Fact]) -> list[Fact]:
    """The first of those that say the same, less any that say nothing."""
    first: dict[tuple[Polynomial, bool], Fact] = {}
    for fact in facts:
        seconds_left()
        if fact.quantity:
            first.setdefault((fact.quantity, fact.is_equation), fact)
    return list(first.values())


class Chances:
    """The functions that are probabilities: those whose sum a hypothesis bounds, and the visitations."""

    def __init__(self, facts: Sequence[Fact], visitations: Sequence[Visitation]) -> None:
        sums = (atom for fact in facts for atom in fact.quantity.atoms if atom.kind == "sum")
        summed_over = {atom.parts[0].atoms[0].head for atom in sums if _is_one_call(atom.parts[0])}
        signed = {fact.quantity.atoms[0].head for fact in facts if _is_one_call(fact.quantity) and not fact.is_equation}
        self.functions = (summed_over & signed) | {each.visits for each in visitations}

    def suffice_for(self, polynomial: Polynomial) -> bool:
        """Whether it is made of probabilities and numbers alone, with no reward or value."""
        return all(atom.head in self.functions for atom in within_it(polynomial) if atom.kind == "call")


def _is_one_call(polynomial: Polynomial) -> bool:
    """Whether it is just one function's value, such as π(s, a)."""
    atoms = polynomial.atoms
    return len(atoms) == 1 and atoms[0].kind == "call" and polynomial == product(*atoms)


def _sides(ceiling: Atom) -> list[Fact]:
    """That max(0, max f) is at least 0, and at least max f."""
    return sorted(defining(ceiling), key=lambda fact: len(fact.quantity.terms))


def known_totals(facts: Iterable[Fact], chances: Chances) -> dict[Atom, Fact]:
    """Each sum of probabilities whose value is known, with the equation that gives it, such as Σ_a π(s, a) − 1 = 0."""
    totals = {}
    for fact in facts:
        sums = [atom for atom in fact.quantity.atoms if atom.kind != "symbol"]
        if fact.is_equation and len(sums) == 1 and sums[0].kind == "sum" and chances.suffice_for(fact.quantity):
            body = sums[0].parts[0]
            if (body == ONE or _is_one_call(body)) and (parts := fact.quantity.linear_in(sums[0])) and parts[0] == ONE:
                totals[sums[0]] = fact
    return totals


@dataclass
class Listing:
    given: Sequence[Fact]
    visitations: Sequence[Visitation]
    chances: Chances
    parameters: Parameters
    goal: Polynomial
    wanted: Polynomial | None = None  # What the facts must add up to, if that is only part of the goal.

    def __post_init__(self) -> None:
        self.defined: dict[Atom, list[Fact]] = {}
        self._define([self.goal, *(fact.quantity for fact in self.given)])
        counted = [self._count(index) for index in "sa" if bind("sum", index, ONE) in self.defined]
        self.given = [*self.given, *counted]
        self.totals = known_totals(self.given, self.chances)
        self.weights = self._chance_weights()
        self.may_end = any(
            w.index == "z" and _is_one_call(w.nonnegative.quantity) and not w.sums_to_one for w in self.weights
        )
        functions = self._state_functions()
        flows = [fact for each in self.visitations for h in (ONE, *functions) for fact in each.flow(h)]
        self._define(fact.quantity for fact in flows)
        self.ceilings = {f: self._ceiling(f) for f in self._bounded_functions(self._propagated())}
        self._define(self.ceilings if self.may_end else map(product, self.ceilings.values()))
        self.basic = self._basic_facts([*self.given, *flows])

    def _define(self, polynomials: Iterable[Polynomial]) -> None:
        """List what each sum, maximum and size in them obeys."""
        for atom in [atom for polynomial in polynomials for atom in within_it(polynomial)]:
            if atom not in self.defined:
                self.defined[atom] = defining(atom)
                self._define(fact.quantity for fact in self.defined[atom])

    @staticmethod
    def _count(index: str) -> Fact:
        """Σ_s 1 = n, or Σ_a 1 = m."""
        size = limit_of(index)
        proof = lambda: rules.given(count_terms(n=size), rules.from_sizes(le(0, size)))  # noqa: E731
        return Fact(product(bind("sum", index, ONE)) - product(Atom("symbol", size)), True, proof)

    def _is_pointwise_chance(self, polynomial: Polynomial) -> bool:
        atoms = list(within_it(polynomial))
        return (
            bool(polynomial.free)
            and self.chances.suffice_for(polynomial)
            and not any(x.kind in BINDERS and x.free for x in atoms)
        )

    def _chance_weights(self) -> list[Chance]:
        """Each probability, and for two that are compared |p − q| ± (p − q) and p + q − |p − q|."""
        facts = [*self.given, *(fact for facts in self.defined.values() for fact in facts)]
        signs = [fact for fact in facts if not fact.is_equation and self._is_pointwise_chance(fact.quantity)]
        for atom in self.defined:
            if atom.kind == "abs" and self._is_pointwise_chance(product(atom)):
                (difference,) = atom.parts
                overlap = Polynomial((m, abs(c)) for m, c in difference.terms.items()) - product(atom)
                parts = [x for x in signs if _is_one_call(x.quantity) and x.quantity.atoms[0] in difference.atoms]
                if all(len(monomial) == 1 for monomial in difference.terms) and len(parts) == len(difference.atoms):
                    signs.append(by_the_solver(overlap, *parts))
        weights = [Chance(fact.level, fact, self.totals) for fact in distinct(signs)]
        plain = {atom.opened()[0] for atom in self._opened("sum") if not self._is_weighted(atom)}
        return weights + [Chance(index, TRIVIAL, self.totals) for index in sorted(plain)]

    def _opened(self, *kinds: str) -> Iterator[Atom]:
        """The binders of these kinds that sit at one of the levels."""
        for atom in self.defined:
            is_over_successors = atom.kind == "sum" and not atom.head.startswith("A") and atom.free == {"s", "a"}
            if atom.kind in kinds and (is_over_successors or atom.free <= {"s"}):
                yield atom

    def _is_weighted(self, atom: Atom) -> bool:
        factors = (x for monomial in atom.parts[0].terms for x in monomial if atom.head in x.free)
        return any(self.chances.suffice_for(product(x)) for x in factors)

    def _functions_under(self, index: str) -> list[Polynomial]:
        """The functions of one state that are averaged over this index."""
        found = []
        for atom in self._opened("sum"):
            name, body = atom.opened()
            if name == index and len(body.terms) == 1:
                (monomial,) = body.terms
                own = [x for x in monomial if x.free == {index} and not self.chances.suffice_for(product(x))]
                found += [product(*own).renamed({index: "s"})] * bool(own)
        return list(dict.fromkeys(found))

    def _propagated(self) -> list[Polynomial]:
        """The functions that a step of the MDP averages, as V is in Σ_z P(s, a, z)·V(z)."""
        return self._functions_under("z")

    def _state_functions(self) -> list[Polynomial]:
        starts = [h for h in self._functions_under("s") if _is_one_call(h)]
        return list(dict.fromkeys(self._propagated() + starts))

    def _bounded_functions(self, propagated: list[Polynomial]) -> list[Polynomial]:
        """What a step of the MDP averages needs a bound: each such function, their differences, and the goal's."""
        ahead = [f for f in (*self._backed_up(), *self._larger_values(propagated)) if f and f not in propagated]
        signed = [
            *propagated,
            *self._combinations_in_goal(propagated),
            *(f - g for f in ahead for g in propagated if g.atoms[0] not in within_it(f)),
        ]
        differences = [f - g for f, g in permutations(propagated, 2)]
        return list(dict.fromkeys([*signed, *(-f for f in signed), *differences]))

    def _backed_up(self) -> Iterator[Polynomial]:
        """Where a reward looks ahead too, as a shaped one does, a backup averages a sum of functions: V + Φ."""
        for equation in (fact.quantity for fact in self.given if fact.is_equation):
            means = [x for x in equation.atoms if x.kind == "sum" and x.free == {"s", "a"} and not is_action(x.head)]
            summand = total(linear[0] * x.opened()[1] for x in means if (linear := equation.linear_in(x)))
            weights = summand.grouped(lambda x: x.free == {"z"})  # Such as γ·P, for each function of the next state.
            first, *others = weights.values() or [ZERO]
            if others and all(weight in (first, -first) for weight in others):
                yield Polynomial((f, 1 if weight == first else -1) for f, weight in weights.items()).renamed({"z": "s"})

    def _larger_values(self, propagated: list[Polynomial]) -> Iterator[Polynomial]:
        """For the larger of two backups, max(Q₁, Q₂), the larger of what they back up."""
        stands_for = self._stand_ins(propagated)
        for atom in self._choices("a"):
            if all(_is_one_call(part) and part.atoms[0] in stands_for for part in atom.parts):
                yield product(larger_of(*(stands_for[part.atoms[0]] for part in atom.parts)))

    def _stand_ins(self, propagated: list[Polynomial]) -> dict[Atom, Polynomial]:
        """Each of those functions, by the atoms that speak of it: itself, its backup, and its mean."""
        stands_for: dict[Atom, Polynomial] = {h.atoms[0]: h for h in propagated if h == product(*h.atoms[:1])}
        for atom in self._opened("sum"):
            if self._is_weighted(atom) and len((body := atom.opened()[1]).terms) == 1 and atom.opened()[0] != "a":
                inner = [x for x in body.renamed({"z": "s"} if "a" in body.free else {}).atoms if x in stands_for]
                stands_for |= {atom: stands_for[inner[0]]} if len(inner) == 1 and len(body.atoms) == 2 else {}
        for fact in self.given:
            ahead = [x for x in fact.quantity.atoms if x.kind == "sum" and x.free == {"s", "a"} and x in stands_for]
            tables = [x for x in fact.quantity.atoms if x.kind == "call" and fact.quantity.terms.get((x,)) == 1]
            if fact.is_equation and len(ahead) == len(tables) == 1:
                stands_for[tables[0]] = stands_for[ahead[0]]
        return stands_for

    def _combinations_in_goal(self, propagated: list[Polynomial]) -> Iterator[Polynomial]:
        """The sum of those functions that the goal speaks of."""
        stands_for = self._stand_ins(propagated)
        bodies = [
            self.goal,
            *(x.opened()[1] for x in within_it(self.goal) if x.kind in ("max", "min") and len(x.free) < 2),
        ]
        for body in bodies:
            parts = self.parameters.split(body)
            if combination := total(
                k * stands_for[m[0]] for m, k in parts.items() if len(m) == 1 and m[0] in stands_for
            ):
                yield combination

    def _ceiling(self, function: Polynomial) -> Atom:
        """Its maximum. Where episodes end, the end counts as a state at which every function is 0."""
        highest = bind("max", "s", function)
        return larger_of(ZERO, product(highest)) if self.may_end else highest

    def _below(self, function: Polynomial) -> Fact:
        """A function is at most its ceiling."""
        (below,) = defining(bind("max", "s", function))
        if not self.may_end:
            return below
        ceiling = self.ceilings[function]
        return Fact(product(ceiling) - function, False, lambda: rules.both(below.theorem, _sides(ceiling)[1].theorem))

    def _about_ceilings(self) -> Iterator[Fact]:
        for function, ceiling in self.ceilings.items():
            yield from [self._below(function), *(_sides(ceiling)[:1] if self.may_end else ())]
        for f, g in permutations(self._propagated(), 2):
            yield self._triangle(f, -g)

    def _triangle(self, f: Polynomial, g: Polynomial) -> Fact:
        """max(f + g) ≤ max f + max g. The tight simulation lemma multiplies this by 2ε − Σ |p − q|."""
        bound, ceiling = product(self.ceilings[f]) + product(self.ceilings[g]), self.ceilings[f + g]

        def proof() -> Theorem:
            everywhere = rules.both(self._below(f).theorem, self._below(g).theorem)
            shown = rules.attained(bind("max", "s", f + g), ONE, bound, [everywhere])
            if not self.may_end:
                return shown
            at_the_end = rules.both(*(_sides(self.ceilings[h])[0].theorem for h in (f, g)))
            return rules.attained(ceiling, ONE, bound, [shown, at_the_end])

        return Fact(bound - product(ceiling), False, proof)

    def _basic_facts(self, given: list[Fact]) -> list[Fact]:
        """The facts that are not averages."""
        facts = [*given, *(fact for own in self.defined.values() for fact in own), *self._about_ceilings()]
        facts += [deeper for fact in facts if not fact.is_equation for deeper in through_nesting(fact, self.defined)]
        facts = [self._simplified(fact) for fact in facts if fact.level != "z" and not self._is_constant(fact)]
        facts += [*spans(facts, "sa"), *spans(facts, "a")]
        facts = distinct(fact for fact in facts if not self._is_constant(fact))
        return [TRIVIAL, *facts, *self._products(facts)]

    def _is_constant(self, fact: Fact) -> bool:
        return all(map(self.parameters.includes, fact.quantity.atoms))

    def _simplified(self, fact: Fact) -> Fact:
        quantity = fact.quantity if fact in self.totals.values() else with_totals(fact.quantity, self.totals)
        return Fact(quantity, fact.is_equation, lambda: fact.theorem, fact.source)

    def _products(self, facts: list[Fact]) -> Iterator[Fact]:
        """What a sum of probabilities lacks of its bound, such as 1 − Σ P or 2ε − Σ |p − q|, is one more weight."""
        of_values = [fact for fact in facts if not self.chances.suffice_for(fact.quantity)]
        numbers = [
            x
            for fact in of_values
            for x in fact.quantity.atoms
            if not x.free and not self.chances.suffice_for(product(x))
        ]
        for fact in facts:
            if self.chances.suffice_for(fact.quantity) and any(x.kind == "sum" for x in fact.quantity.atoms):
                if not fact.is_equation:
                    levels = ("", "s") if fact.level == "s" else ("",)
                    others = (
                        x for x in of_values if x.level in levels and not x.is_equation and (not x.level or x.is_span)
                    )
                    yield from (multiplied(fact, other) for other in others)
                elif self.visitations or all(fact.quantity != known.quantity for known in self.totals.values()):
                    yield from (scaled(fact, number) for number in dict.fromkeys(numbers) if number.kind != "sum")

    def _chosen(self, index: str) -> tuple[list[Weight], list[Fact]]:
        """A weight for each maximum over this index, with the fact that it attains it. Sizes are split beforehand."""
        weights: list[Weight] = []
        attaining = []
        for atom in self._opened("max", "min"):
            name, body = atom.opened()
            is_plain = all(x.kind != "abs" or not x.free or self.chances.suffice_for(product(x)) for x in body.atoms)
            if name == index and is_plain and not self.parameters.includes(atom):
                weights.append(weight := Chosen(index, atom))
                attaining.append(weight.attains(body))
        for function, ceiling in self.ceilings.items() if index == "s" and self.may_end else ():
            weights += [weight := ChosenOrEnd(index, ceiling), ChosenOrEnd(index, ceiling, is_end=True)]
            attaining.append(weight.attains(function))
        return weights, attaining

    def _at(self, *levels: str) -> list[Fact]:
        return [fact for fact in self.basic if fact.level in levels]

    @cached_property
    def at_goal(self) -> list[Chosen]:
        """The action and the state that the goal speaks of, if it does."""
        return [Chosen(index) for index in {"a": "as", "s": "s", "": ""}[level_of(self.goal)]]

    def _weights(self, index: str) -> tuple[list[Weight], list[Fact]]:
        chosen, attaining = self._chosen(index)
        fixed = [First(index)] * (index == "s" and any("0" in atom.indices for atom in self.defined))
        return [*(w for w in (*self.weights, *self.at_goal) if w.index == index), *fixed, *chosen], attaining

    @cached_property
    def _on_states(self) -> tuple[list[Weight], list[Fact]]:
        return self._weights("s")

    def _choices(self, level: str) -> list[Atom]:
        """Each max(f, g) that is taken entry by entry at this level."""
        return [x for x in self.defined if x.kind == "larger" and len(x.parts) == 2 and level_of(product(x)) == level]

    def _by_cases(self, level: str, facts: list[Fact], fewer_indices: list[Fact]) -> list[Fact]:
        """To bound max(f, g) from above, each fact is also taken where f is the larger, and where g is."""
        choices = [cases_of(atom) for atom in self._choices(level)]
        facts = [*facts, *(equation for equation, _ in choices)]
        for _, cases in choices:
            self._must_fit(3 * len(facts))
            facts += [case.average(x) for case in cases for x in facts + fewer_indices]
        return facts

    def _must_fit(self, count: int) -> None:
        """Each weight on states makes a column of each fact. Asked before the facts are made, to spare the memory."""
        if count * len(self._on_states[0]) > MAX_COLUMNS:
            raise TooLarge("the statement holds too many functions for the prover")

    @cached_property
    def about_states(self) -> list[Fact]:
        """Apply each weight once: the models, and then the weights on actions."""
        of_states, numbers = self._at("s"), self._at("")
        of_pairs, models, (weights, attaining) = self._at("a"), self._weights("z")[0], self._weights("a")
        self._must_fit(len(models) * len(of_states) * len(weights))
        for weight in models:
            of_pairs += map(weight.average, of_states + numbers * (not weight.sums_to_one))
        of_pairs = self._by_cases("a", of_pairs, of_states + numbers)
        self._must_fit(len(of_states) + len(of_pairs) * len(weights))
        averages = (w.average(x) for w in weights for x in of_pairs + (of_states + numbers) * (not w.sums_to_one))
        return self._by_cases("s", distinct(chain(of_states, attaining, averages)), numbers)

    @cached_property
    def about_numbers(self) -> tuple[list[Fact], list[Weight]]:
        """The facts that have no index, and the weights that make more of them from `about_states`."""
        (weights, attaining), numbers = self._on_states, self._at("")
        self._must_fit(len(numbers))
        return [*numbers, *attaining, *(w.average(x) for w in weights if not w.sums_to_one for x in numbers)], weights

    def without_indices(self, polynomial: Polynomial) -> Polynomial:
        polynomial = with_totals(polynomial, self.totals)
        for weight in self.at_goal:
            polynomial = weight.mean(polynomial)
        return polynomial

    @property
    def target(self) -> Polynomial:
        return self.without_indices(self.goal if self.wanted is None else self.wanted)
