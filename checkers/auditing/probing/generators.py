"""What probes are generated from. Shapes are fixed, so that every seed covers the same ground, and numbers are random.

Probabilities, discounts and reward sizes are binary fractions. Short sums of them do not round, so a rule that
divides by the spread of equal returns meets an exact 0.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from math import ceil, inf, log2
from typing import Any

import numpy as np

from ....models import Rational, Row

END = "end"
HALF, MIDDLE, FAR = Rational(1, 2), Rational(3, 4), Rational(31, 32)  # The discounts.
SCALES = [Rational(2) ** power for power in (-10, 4, 8, 14, 24)]  # Of the rewards.
PARAMETERS = 5  # The length of θ, which every state shares.
# μ and π_ref are π times these, renormalised. The primes put π/μ inside and outside any usual clip, never on its edge,
# and between 37/97 and 97/37, short of the 3 at which a dual clip begins.
BEHAVIOUR_TILTS, REFERENCE_TILTS = (37, 97, 53, 59, 71, 41, 61, 89, 67, 43), (1, 3, 5, 2, 4)

Pair = tuple[str, str]


@dataclass(frozen=True)
class ProbeSpec:
    """A probe as rows with names, the form in which it is easy to edit. Weights need not sum to 1."""

    rows: tuple[Row, ...]
    start: Mapping[str, Any]
    policy: Mapping[Pair, Any]  # A pair that is left out has weight 1,
    features: Mapping[Pair, tuple[int, ...]]  # and features of 0.
    gamma: Rational
    episodes: int = 1  # Of each prompt.
    horizon: int | None = None
    tilts: Mapping[Pair, tuple[int, int]] = field(default_factory=dict)  # For μ, and for π_ref.

    def __hash__(self) -> int:
        return hash((self.rows, self.gamma, self.episodes, self.horizon))

    def tilt(self, pair: Pair) -> tuple[int, int]:
        return self.tilts.get(pair, (3, 1) if pair[1] == "a" else (1, 3))

    @property
    def largest_reward(self) -> Rational:
        return max(abs(row.reward) for row in self.rows)

    @property
    def parameters(self) -> int:
        return len(next(iter(self.features.values())))

    @property
    def states(self) -> list[str]:
        return list(dict.fromkeys(row.state for row in self.rows))


@dataclass(frozen=True)
class ProbeGenerator:
    """Draws the probes of one scenario. `gamma`, `horizon` and `max_reward` are the user's, if any.

    In each shape of MDP, `depth` is the length of the longest episode, and `steps` is where a rollout stops early.
    """

    rng: np.random.Generator
    stops_early: bool  # As the scenario does.
    gamma: Rational | None = None
    horizon: int | None = None
    max_reward: float = inf

    def restarted(self, stops_early: bool, seed: int = 0) -> "ProbeGenerator":
        """For another scenario, so that its probes do not depend on what was drawn before."""
        return replace(self, rng=np.random.default_rng(seed), stops_early=stops_early)

    def bounded(self, spec: ProbeSpec) -> ProbeSpec:
        """With its rewards halved until they are within the bound."""
        excess = float(spec.largest_reward) / self.max_reward
        return scaled(spec, HALF ** ceil(log2(excess))) if excess > 1 else spec

    def _depth(self, depth: int) -> int:
        """No rollout has an episode longer than the horizon."""
        return depth if self.horizon is None or self.stops_early else min(depth, self.horizon)

    def _filled(
        self, moves: list[tuple[str, list[Any]]], start: dict[str, int], gamma: Rational, steps: int
    ) -> ProbeSpec:
        """Each move is a state and, for each action, (its weight, one or two successors)."""
        rows, policy, features, tilts = [], {}, {}, {}
        for state, options in moves:
            rewards = iter((self.rng.permutation(19) - 9).tolist())  # No two of a state's are equal.
            for action, (weight, *successors) in zip(self.rng.permutation(list("abcd")[: len(options)]), options):
                pair = state, str(action)
                policy[pair], features[pair] = weight, tuple(self.rng.integers(-2, 3, PARAMETERS).tolist())
                k = len(policy) + len(moves)
                tilts[pair] = BEHAVIOUR_TILTS[k % len(BEHAVIOUR_TILTS)], REFERENCE_TILTS[k % len(REFERENCE_TILTS)]
                for successor, chance in zip(successors, [1] if len(successors) == 1 else [MIDDLE, 1 - MIDDLE]):
                    rows.append(Row(*pair, successor, chance, Rational(next(rewards))))
        limit = min(steps, self.horizon or steps) if self.stops_early else None
        gamma = gamma if self.gamma is None else self.gamma
        return ProbeSpec(tuple(rows), start, policy, features, gamma, 1, limit, tilts)

    def _uneven(self, actions: int) -> list[int]:
        weights = {2: [[3, 1], [5, 3], [11, 5]], 3: [[5, 2, 1], [4, 3, 1]], 4: [[7, 5, 3, 1]]}[actions]
        return self.rng.permutation(self.rng.choice(weights)).tolist()

    def ladder(self, depth: int, gamma: Rational, steps: int = 0, slips: bool = False, starts: int = 1) -> ProbeSpec:
        """At each step one action goes on and the other ends, so that there are few paths however deep it is."""
        depth = self._depth(depth)
        onward = 2 ** max(2, int(log2(depth))) - 1
        moves = []
        for t in range(depth):
            successors = [f"s{t + 1}" if t + 1 < depth else END] + [END] * (slips and t == min(1, depth - 2))
            moves.append((f"s{t}", [(onward, *successors), (1, END)]))
        start = {f"s{t}": 1 for t in range(min(starts, depth))}
        return self._filled(moves, start, gamma, steps or max(1, depth - 1))

    def fork(self, depth: int, gamma: Rational) -> ProbeSpec:
        """Only two paths, one long and one short, so that every batch of hundreds can be listed."""
        depth = self._depth(depth)
        onward = [f"s{t}" for t in range(1, depth)] + [END]
        forced = [(f"s{t}", [(1, onward[t])]) for t in range(1, depth)]
        return self._filled([("s0", [(5, onward[0]), (3, END)]), *forced], {"s0": 1}, gamma, max(1, depth - 1))

    def tree(self, depth: int, gamma: Rational, steps: int = 0, starts: int = 1, actions: int = 2) -> ProbeSpec:
        """Two states at each step. Paths part and meet, by choice and by chance."""
        depth = self._depth(depth)
        moves = []
        for t in range(depth):
            upper, lower = (f"s{2 * t + 2}", f"s{2 * t + 3}") if t + 1 < depth else (END, END)
            wiring = [[[upper, lower], [lower], [END], [upper]], [[lower], [END], [upper], [lower]]]
            for lane, options in enumerate(wiring[: 2 if t else starts]):
                moves.append((f"s{2 * t + lane}", [(w, *to) for w, to in zip(self._uneven(actions), options)]))
        return self._filled(moves, dict(zip(("s0", "s1")[:starts], (3, 1))), gamma, steps or max(1, depth - 1))

    def loop(self, steps: int, gamma: Rational) -> ProbeSpec:
        """States recur within an episode."""
        moves = [("s0", [(5, "s1"), (3, "s0")]), ("s1", [(3, "s0"), (1, END)])]
        spec = replace(self._filled(moves, {"s0": 1}, gamma, steps), horizon=min(steps, self.horizon or steps))
        if spec.gamma == 1:  # Going round must cost something, or Q* would be infinite.
            return rewarded(spec, lambda row, reward: reward if row.successor == END else reward - 10)
        return spec

    def example(self, steps: int = 0) -> ProbeSpec:
        """Small enough to print."""
        return replace(with_parameters(self.ladder(2, HALF, steps), 2), policy={}, tilts={})

    def every_size(self, draw: Callable[[Rational], ProbeSpec]) -> Iterator[ProbeSpec]:
        """With rewards of each size in turn, and then of mixed sizes."""
        for k, scale in enumerate(SCALES):
            yield scaled(levelled(draw(FAR if k % 2 == 0 else MIDDLE)), scale)
        yield rewarded(draw(FAR), lambda _, reward: reward * SCALES[self.rng.integers(3)])


def rewarded(spec: ProbeSpec, reward: Callable[[Row, Rational], Rational]) -> ProbeSpec:
    """With `reward(row, old reward)` on each row."""
    return replace(spec, rows=tuple(row._replace(reward=reward(row, row.reward)) for row in spec.rows))


def scaled(spec: ProbeSpec, scale: Rational) -> ProbeSpec:
    return rewarded(spec, lambda _, reward: reward * scale)


def levelled(spec: ProbeSpec) -> ProbeSpec:
    """Rewards grow about as γ^−t, so that a fault at a late step is not discounted out of sight."""
    depth = dict.fromkeys(spec.start, 0)
    for row in spec.rows:
        depth.setdefault(row.successor, depth[row.state] + 1)
    growth = -log2(spec.gamma) if spec.gamma else 0
    return rewarded(spec, lambda row, reward: reward * 2 ** min(int(growth * depth[row.state]), 24))


def nearly_certain(spec: ProbeSpec) -> ProbeSpec:
    """Rare actions and large scores."""
    policy = {pair: 1023 if pair[1] == "a" else 1 for pair in spec.policy}
    return replace(spec, policy=policy, features={p: tuple(64 * x for x in f) for p, f in spec.features.items()})


def with_parameters(spec: ProbeSpec, count: int) -> ProbeSpec:
    """Action a takes one parameter after another, from state to state."""
    states = dict.fromkeys(row.state for row in spec.rows if row.action == "b")
    unit = np.eye(count, dtype=int).tolist()
    return replace(spec, features={(state, "a"): tuple(unit[k % count]) for k, state in enumerate(states)})
