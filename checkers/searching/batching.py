"""Whether a claim that was written for one MDP can be searched in batches, by running its graph."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import product

import numpy as np

from ...models import UserCodeError
from ...models.compiled import compiling_after
from ..claims import Claim
from ..claims.domain import GAMMA, CaseArrays, join, take
from ..claims.spaces import Box
from ..tracing import Graph, Untraceable, trace
from .screening import GRAPH_FAULTS, Sides, screen

MAX_SIZES = 24  # For a claim that needs its sizes as numbers, and so is traced once for each.
TRIAL_FAMILIES, TRIAL_CASES = 4, 16  # A graph is tried on this many cases from each of this many families.
COMPARED = 2  # From each family, the cases on which the claim's own function is run too.
JITTERS = 8  # Nearby cases that show whether a result hangs on rounding.


@dataclass(frozen=True, eq=False)
class Batching:
    graphs: Mapping[tuple[int, ...] | None, Graph] = field(default_factory=dict)  # By size. None stands for every size.
    obstacle: str = ""  # Why there is none: a line of the claim's, and the cause.

    def graph_at(self, size: tuple[int, ...]) -> Graph | None:
        return self.graphs.get(size) or self.graphs.get(None)


@compiling_after(0)  # As in a round, so that the answer does not depend on what this process has run.
def batching_of(claim: Claim) -> Batching:
    """It traces afresh each time, since a global that the claim reads may have changed."""
    states, actions = (range(low, high + 1) for low, high in (claim.domain.states, claim.domain.actions))
    sizes = list(product(states, actions))
    try:
        try:
            batching, sizes = Batching({None: trace(claim, exact=False)}), sorted({sizes[0], sizes[-1]})
        except Untraceable:
            if len(sizes) > MAX_SIZES:
                raise
            batching = Batching({size: trace(claim, exact=False, size=size) for size in reversed(sizes)})
    except Untraceable as error:
        return Batching(obstacle=str(error))
    for size in sizes:
        try:
            fault = _fault(claim, batching.graph_at(size), size)
        except (UserCodeError, *GRAPH_FAULTS):  # The rounds report a real fault, so that they do in the same order.
            fault = "on some cases a value is undefined or an error is raised, which would stop their whole batch"
        if fault:
            return Batching(obstacle=f"{claim.place}: {fault}")
    return batching


def _fault(claim: Claim, graph: Graph | None, size: tuple[int, ...]) -> str:
    """Try the graph on a batch, and compare some cases with the claim's own function."""
    rng = np.random.default_rng(size)
    cases = join(*(claim.domain.draw(rng, TRIAL_CASES, *size) for _ in range(TRIAL_FAMILIES)))
    batch = screen(claim, cases, graph, recover=False)
    for k in range(0, len(cases[GAMMA]), TRIAL_CASES // COMPARED):
        one = take(cases, [k])
        own = screen(claim, one)
        nearby = (screen(claim, _jittered(claim, rng, one)) for _ in range(JITTERS))
        # Where the last digits decide, as they may between tied actions, a batch can fairly go the other way.
        if not _agree(own, Sides(*(x[..., [k]] for x in batch))) and all(_agree(own, other) for other in nearby):
            return "its trace gave other numbers than it does itself"
    return ""


def _agree(own: Sides, other: Sides) -> bool:
    """On one case. In a batch, a case that compares fewer entries than another repeats them."""
    if own.shortfall[0] or other.shortfall[0]:
        return bool(own.shortfall[0] and other.shortfall[0])
    pairs = ((np.resize(x, y.shape), y) for x, y in ((own.lhs, other.lhs), (own.rhs, other.rhs)))
    return len(own.lhs) <= len(other.lhs) and all(np.allclose(*pair, 1e-6, 1e-8, equal_nan=True) for pair in pairs)


def _jittered(claim: Claim, rng: np.random.Generator, case: CaseArrays) -> CaseArrays:
    """With its tables and γ moved in their last digits."""
    boxes = [name for name, space in claim.domain.spaces.items() if isinstance(space, Box) and not space.integer]
    return case | {name: case[name] * (1 - 1e-14 * rng.random(case[name].shape)) for name in boxes}
