"""Choosing facts that add up to the goal: with HiGHS at one point, and then exactly for all parameters near it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from math import prod

import numpy as np
from scipy import sparse
from scipy.optimize import linprog
from sympy.polys.matrices import DomainMatrix

from .facts import Fact
from .limits import MAX_COLUMNS, TooLarge, seconds_left
from .listing import Listing
from .parameters import Point, Ratio, Region
from .polynomials import Monomial, Polynomial

SHUNNED = 100  # The cost of a fact from a hypothesis that the proof had better do without. Any other costs 1.
REPETITION = 10  # Reasoning at the goal's own state mostly repeats what was done where a maximum is attained.
FACTOR_COST = 1e5  # So that a shorter proof never wins over a smaller factor.
UNUSED = 1e-11  # A multiplier this small is 0 but for rounding.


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
    """With `rhs`, the goal may add any multiple of it, and the least is found."""
    extra = [] if rhs is None else [Fact(-listing.without_indices(rhs), False, None)]
    if (used := _solve_numerically(listing, point, shunned, extra)) is None:
        return None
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


def _solve_numerically(listing: Listing, point: Point, shunned: Sequence[str], extra: list[Fact]) -> list[Fact] | None:
    """The facts that a cheapest sum uses. Each weight on states is one matrix, applied to all state facts at once."""
    (numbers, weights), of_states = listing.about_numbers, listing.about_states
    if len(of_states) * len(weights) > MAX_COLUMNS:
        raise TooLarge("the statement holds too many functions for the prover")
    inner, outer, numbers = _Rows(listing, point), _Rows(listing, point), extra + numbers
    (state_matrix,) = inner.matrices(fact.quantity for fact in of_states)
    images = (map(weight.image, inner.index) for weight in weights)
    target, direct, *averaging = outer.matrices([listing.target], (fact.quantity for fact in numbers), *images)
    matrix = sparse.hstack([direct, *(each @ state_matrix for each in averaging)], format="csc")

    facts = numbers + of_states * len(weights)
    costs = np.array([SHUNNED if fact.source in shunned else 1.0 for fact in facts])
    costs[: len(extra)] = FACTOR_COST
    at_goal = np.repeat([weight in listing.at_goal for weight in weights], len(of_states)).astype(bool)
    costs[len(numbers) :][at_goal] *= REPETITION
    free = np.flatnonzero([fact.is_equation for fact in facts])  # Each of these may be subtracted too.
    columns = np.concatenate([np.arange(len(facts)), free])
    signed = sparse.hstack([matrix, -matrix[:, free]])
    solved = linprog(  # type: ignore[call-overload]  # Its stubs omit sparse matrices.
        costs[columns],
        A_eq=signed,
        b_eq=target.toarray()[:, 0],
        method="highs-ds",
        options={"time_limit": seconds_left()},
    )
    seconds_left()
    if solved.status:
        return None

    def fact_at(column: int) -> Fact:
        if column < len(numbers):
            return numbers[column]
        weight, own = divmod(column - len(numbers), len(of_states))
        return weights[weight].average(of_states[own])

    return list(map(fact_at, sorted(set(columns[solved.x > UNUSED].tolist()))))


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
