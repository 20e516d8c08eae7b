"""How many cases a search tries, and how it divides them into rounds. None of this depends on the workers."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import cycle, product
from math import prod

from ..claims import Claim
from .batching import Batching, batching_of
from .climbing import Round, entries_per_case
from .evolution import POPULATION_CASES, SAMPLES

DEFAULT_CASES = {False: 40_000, True: 2_000_000}  # By whether they run in batches. Each takes a few seconds.
USUAL_ENTRIES = 300  # A case of the default sizes has fewer numbers. A traced claim about larger ones gets fewer cases.
ROUND_CASES = {False: 512, True: 32_768}  # By whether they run in batches. Either takes some tens of milliseconds.
ROUND_ENTRIES = 4_000_000  # Numbers held in one round: 32 MB of floats.
LEAST_ROUNDS = 32  # So that a short search still meets many sizes and γs.
DEPTHS = (1, 1, 1, 1, 1, 4, 1)  # Short rounds meet many sizes; a long one can climb to a narrow peak.
GROWTH = 4  # Of a traced claim's rounds, after each cycle of depths.
TRACED_ROUND = 16_384  # Where they stop growing: in a larger round a case costs no less.
EVOLVING_SHARE = 1 / 3  # Of the cases, that go to the evolution strategy.
MOST_POPULATIONS = 24  # In one of its rounds. As with TRACED_ROUND, more would save nothing.
EVOLVED_SIZES = 4  # The smallest, which it takes in turn. It finds less in a larger MDP, and needs two states.


def usual_cases(claim: Claim) -> int:
    """If the claim is not traced."""
    return DEFAULT_CASES[claim.batched] if claim.cases is None else claim.cases


def round_cases(claim: Claim, most: int, in_batches: bool) -> int:
    """At least 32, since a smaller round has no room to climb."""
    return max(min(most, ROUND_CASES[in_batches], ROUND_ENTRIES // entries_per_case(claim)), 32)


@dataclass
class Schedule:
    """The first round calls the claim's own function, and most false claims fail in it. Only then is the claim traced.

    A traced claim's rounds start as small as any other's and then grow, so that an easy failure still comes soon.
    """

    claim: Claim
    seed: int
    cases: int | None  # If the caller or the claim gave their number.

    @cached_property
    def batching(self) -> Batching:
        is_needless = self.claim.batched or self._first.cases == self.cases
        return Batching() if is_needless else batching_of(self.claim)

    @cached_property
    def total(self) -> int:
        if self.cases or not self.batching.graphs:
            return self.cases or usual_cases(self.claim)
        affordable = round(DEFAULT_CASES[True] * USUAL_ENTRIES // entries_per_case(self.claim), -4)
        return max(min(affordable, DEFAULT_CASES[True]), DEFAULT_CASES[False])

    @property
    def _first(self) -> Round:
        total = self.cases or usual_cases(self.claim)
        return Round((self.seed, 0), min(round_cases(self.claim, total // LEAST_ROUNDS, self.claim.batched), total))

    @property
    def _evolved_sizes(self) -> list[tuple[int, int]]:
        (fewest, most), (low, high) = self.claim.domain.states, self.claim.domain.actions
        sizes = product(range(min(max(fewest, 2), most), most + 1), range(min(max(low, 2), high), high + 1))
        return sorted(sizes, key=lambda size: (prod(size), size[1]))[:EVOLVED_SIZES]

    def _evolving_cases(self, done: int) -> int:
        """For one round of evolution: whole populations, and no more cases than have been tried or are left."""
        fitting = max(ROUND_ENTRIES // (SAMPLES * entries_per_case(self.claim)), 1)
        most = MOST_POPULATIONS if self.batching.graphs or self.claim.batched else 1
        return POPULATION_CASES * min(min(done, self.total - done) // POPULATION_CASES, fitting, most)

    def __iter__(self) -> Iterator[Round]:
        yield (first := self._first)
        each = done = first.cases
        batching = self.batching if self.batching.graphs else None
        evolved, sizes = 0, cycle(self._evolved_sizes)
        for depth in cycle((1,) if self.claim.batched else DEPTHS):
            if done == self.total:
                return
            count = min(depth * each, self.total - done)
            yield Round((self.seed, done), count, depth=depth, batching=batching)
            done += count
            is_due = (depth > 1 or self.claim.batched) and evolved < EVOLVING_SHARE * done
            if is_due and (count := self._evolving_cases(done)):
                yield Round((self.seed, done), count, next(sizes), batching=batching, evolves=True)
                done, evolved = done + count, evolved + count
            if batching and depth > 1:
                each = round_cases(self.claim, min(GROWTH * each, self.total // LEAST_ROUNDS, TRACED_ROUND), True)
