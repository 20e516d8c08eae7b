"""Choosing facts that add up to the goal: with HiGHS at one point, and then exactly for all parameters near it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from math import prod

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.optimize import linprog
from sympy.polys.matrices import DomainMatrix

from .facts import TRIVIAL, Fact, Weight
from .limits import seconds_left
from .listing import Listing
from .parameters import Point, Ratio, Region
from .polynomials import Monomial, Polynomial

SHUNNED = 100  # The cost of a fact from a hypothesis that the proof had better do without. Any other costs 1.
REPETITION = 10  # Reasoning at the goal's own state mostly repeats what was done where a maximum is attained.
FACTOR_COST = 1e5  # So that a shorter proof never wins over a smaller factor.
UNUSED = 1e-11  # A multiplier this small is 0 but for rounding.

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Certificate:
    """Within the region, Σ multiplier·fact is the goal, and each multiplier of an inequality is not negative."""

    region: Region
    terms: list[tuple[Ratio, Fact]]
    factor: Ratio = None  # Where one was asked for, the multiple of the right side that the goal also needs.


class _Rows:
    """Numbers the products of unknowns, and writes polynomials as columns over them."""

    def __init__(self, listing: Listing, point: Point) -> None:
        self.index: dict[Monomial, int] = {}

        @cache
        def place(monomial: Monomial) -> tuple[int, float]:
            unknown = tuple(atom for atom in monomial if not listing.parameters.includes(atom))
            known = prod(float(point[atom]) for atom in monomial if listing.parameters.includes(atom))
            return self.index.setdefault(unknown, len(self.index)), known

        self._place = place

    def entries(self, polynomials: Iterable[Polynomial]) -> tuple[list[float], list[int], list[int], int]:
        values, rows, columns, count = [], [], [], 0
        for count, polynomial in enumerate(polynomials, 1):
            seconds_left()
            for monomial, coefficient in polynomial.terms.items():
                row, known = self._place(monomial)
                values.append(float(coefficient) * known)
                rows.append(row)
                columns.append(count - 1)
        return values, rows, columns, count

    def matrices(self, *blocks: Iterable[Polynomial]) -> list[sparse.csc_array]:
        listed = list(map(self.entries, blocks))
        return [sparse.csc_array((v, (r, c)), shape=(len(self.index), count)) for v, r, c, count in listed]


def certificate(
    listing: Listing, point: Point, shunned: Sequence[str], rhs: Polynomial | None = None
) -> Certificate | None:
    """With `rhs`, the goal may add any multiple of it, and the least is found.

    Otherwise a proof with fewer steps is preferred, unless only the longer one holds for all the parameters.
    """
    extra = [] if rhs is None else [Fact(-listing.without_indices(rhs), False, None)]
    programme = _Programme(listing, point, shunned, extra)
    if (used := programme.cheapest()) is None:
        return None
    found = None
    for facts in [used] if extra else programme.alternatives(used):
        new = _for_all_parameters(listing, point, list(map(programme.fact_at, facts)), extra)
        if new and all(map(new.region.contains, listing.parameters.points)):
            return new
        found = found or new
    return found


def _for_all_parameters(listing: Listing, point: Point, used: list[Fact], extra: list[Fact]) -> Certificate | None:
    parameters = listing.parameters
    # At the end of a range some terms vanish, so those facts may add up to the goal only there.
    for fixed in [{}, *([edge] if (edge := parameters.on_the_edge(point)) else [])]:
        region = Region(parameters, point, fixed)
        if (multipliers := _solve_exactly(region, used, listing.target)) is not None:
            terms = [(multiplier, fact) for multiplier, fact in zip(multipliers, used) if multiplier]
            for multiplier, fact in terms:
                region.require(multiplier, signed=not fact.is_equation)
            factor = sum((multiplier for multiplier, fact in terms if fact in extra), parameters.field.zero)
            return Certificate(region, [term for term in terms if term[1] not in extra], factor)
    return None


class _Programme:
    """A column for each fact with no index, and then for each weight on states applied to each fact about states."""

    def __init__(self, listing: Listing, point: Point, shunned: Sequence[str], extra: list[Fact]) -> None:
        self.of_states, (numbers, self.weights) = listing.about_states, listing.about_numbers
        self.numbers = extra + numbers
        inner, outer = _Rows(listing, point), _Rows(listing, point)
        (state_matrix,) = inner.matrices(fact.quantity for fact in self.of_states)
        images = (map(weight.image, inner.index) for weight in self.weights)
        self.target, direct, *averaging = outer.matrices([listing.target], (x.quantity for x in self.numbers), *images)
        self.matrix = sparse.hstack([direct, *(each @ state_matrix for each in averaging)], format="csc")
        self.is_equation = self._by_column(lambda fact: fact.is_equation, lambda weight: True)
        self.is_shunned = self._by_column(lambda fact: fact.source in shunned, lambda weight: True)
        self.costs = np.where(self.is_shunned, SHUNNED, 1.0)
        self.costs[: len(extra)] = FACTOR_COST
        at_goal = self._by_column(lambda fact: True, listing.at_goal.__contains__)
        self.costs[len(self.numbers) :][at_goal[len(self.numbers) :]] *= REPETITION

    def _by_column(self, of_fact: Callable[[Fact], bool], of_weight: Callable[[Weight], bool]) -> Mask:
        """Whether a column's fact passes the first test, and its weight, if it has one, the second."""
        numbers, states = (np.fromiter(map(of_fact, facts), bool) for facts in (self.numbers, self.of_states))
        return np.concatenate([numbers, np.outer(np.fromiter(map(of_weight, self.weights), bool), states).ravel()])

    def fact_at(self, column: int) -> Fact:
        if column < len(self.numbers):
            return self.numbers[column]
        weight, own = divmod(column - len(self.numbers), len(self.of_states))
        return self.weights[weight].average(self.of_states[own])

    def _allowed_after(self, used: tuple[int, ...]) -> Mask:
        """If one sum did without the shunned hypotheses, any other must too."""
        return ~self.is_shunned | self.is_shunned[list(used)].any()

    def alternatives(self, used: tuple[int, ...]) -> Iterator[tuple[int, ...]]:
        """The shortest sum, the cheapest, and the one that leaves most to spare.

        A cheap sum may spend the goal's slack on rough steps, which fail for parameters where there is less of it.
        """
        yield from dict.fromkeys([self.shortened(used), used])
        self.costs[self.numbers.index(TRIVIAL)] = -FACTOR_COST
        if tightest := self.cheapest(self._allowed_after(used)):
            yield tightest

    def cheapest(self, allowed: Mask | bool = True) -> tuple[int, ...] | None:
        """The columns that a cheapest sum uses. An equation may be subtracted too."""
        added = np.flatnonzero(np.broadcast_to(allowed, self.costs.shape))
        subtracted = np.flatnonzero(allowed & self.is_equation)
        columns = np.concatenate([added, subtracted])
        signed = sparse.hstack([self.matrix[:, added], -self.matrix[:, subtracted]])
        solved = linprog(  # type: ignore[call-overload]  # Its stubs omit sparse matrices.
            self.costs[columns],
            A_eq=signed,
            b_eq=self.target.toarray()[:, 0],
            method="highs-ds",
            options={"time_limit": seconds_left()},
        )
        seconds_left()
        return None if solved.status else tuple(sorted(set(columns[solved.x > UNUSED].tolist())))

    def shortened(self, used: tuple[int, ...]) -> tuple[int, ...]:
        """Each weight becomes a step of the proof. So try to do without each in turn, and bring in no new one."""

        def weights_in(columns: tuple[int, ...]) -> list[object]:
            return list(dict.fromkeys(x for column in columns for x in self.fact_at(column).averaged_under))

        fair = self._allowed_after(used)
        for dropped in reversed(kept := weights_in(used)):
            if dropped in kept:
                rest = set(kept) - {dropped}
                allowed = self._by_column(lambda x: rest.issuperset(x.averaged_under), lambda x: x.step in rest)  # noqa: B023
                if fewer := self.cheapest(allowed & fair):
                    used, kept = fewer, weights_in(fewer)
        return used


def _solve_exactly(region: Region, facts: list[Fact], target: Polynomial) -> list[Ratio] | None:
    """The multipliers, as rational functions of the parameters."""
    rows: dict[Monomial, dict[int, Ratio]] = {}
    for column, polynomial in enumerate([*(fact.quantity for fact in facts), target]):
        for monomial, coefficient in region.parameters.split(polynomial).items():
            if ratio := region.ratio(coefficient):
                rows.setdefault(monomial, {})[column] = ratio
    field, last = region.parameters.field, len(facts)
    reduced, pivots = DomainMatrix(dict(enumerate(rows.values())), (len(rows), last + 1), field).rref(method="GJ")
    if last in pivots:
        return None
    solution = dict(zip(pivots, (row.get(last, field.zero) for _, row in sorted(reduced.to_dod().items()))))
    return [solution.get(column, field.zero) for column in range(last)]
