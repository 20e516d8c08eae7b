"""Generated probes. Their shapes are fixed, so that every seed covers the same ground, and their numbers are random.

Probabilities, discounts and reward sizes are binary fractions. Short sums of them do not round, so a rule that
divides by the spread of equal returns meets an exact 0.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from math import log2
from typing import Any

import numpy as np

from ...models import Rational, Row, exact, from_rows
from .probes import SCENARIOS, SEVERAL, STOPPED_EARLY, Probe
from .rollouts import refuse_large

END = "end"
HALF, MIDDLE, FAR = Rational(1, 2), Rational(3, 4), Rational(31, 32)  # The discounts.
SCALES = [Rational(2) ** power for power in (-10, 4, 8, 14, 24)]
PARAMETERS = 5
DEEPEST = 32

Pair = tuple[str, str]


@dataclass(frozen=True)
class Draft:
    """A probe by its names, which is the form in which it is easy to edit. Weights need not sum to 1."""

    rows: tuple[Row, ...]
    start: Mapping[str, Any]
    policy: Mapping[Pair, Any]  # A pair that is left out has weight 1,
    features: Mapping[Pair, tuple[int, ...]]  # and features of 0.
    gamma: Rational
    episodes: int = 1
    horizon: int | None = None

    @property
    def parameters(self) -> int:
        return len(next(iter(self.features.values())))

    def probe(self, scenario: str, feedback: str) -> Probe:
        start = {state: Rational(weight) / sum(self.start.values()) for state, weight in self.start.items()}
        mdp = from_rows(self.rows, self.gamma, start, actions=sorted({row.action for row in self.rows}))
        pairs = [[(state, action) for action in mdp.actions] for state in mdp.states]
        weights = exact([[self.policy.get(pair, 1) for pair in row] for row in pairs]) * mdp.available
        features = exact([[self.features.get(pair, (0,) * self.parameters) for pair in row] for row in pairs])
        policy = weights / weights.sum(-1, keepdims=True)
        return Probe(mdp, policy, features, scenario, self.episodes, self.horizon, feedback)


@dataclass(frozen=True)
class Drafter:
    """Draws the probes of one scenario. `gamma` and `horizon` are the user's, if any."""

    scenario: str
    rng: np.random.Generator
    gamma: Rational | None = None
    horizon: int | None = None

    def _depth(self, depth: int) -> int:
        """No rollout has an episode longer than the horizon."""
        return depth if self.horizon is None or self.scenario in STOPPED_EARLY else min(depth, self.horizon)

    def _filled(self, moves: list[tuple[str, list[Any]]], start: dict[str, int], gamma: Rational, steps: int) -> Draft:
        """Each move is a state and, for each action, (its weight, one or two successors)."""
        rows, policy, features = [], {}, {}
        for state, options in moves:
            rewards = iter((self.rng.permutation(19) - 9).tolist())  # No two of a state's are equal.
            for action, (weight, *successors) in zip(self.rng.permutation(list("abcd")[: len(options)]), options):
                pair = state, str(action)
                policy[pair], features[pair] = weight, tuple(self.rng.integers(-2, 3, PARAMETERS).tolist())
                for successor, chance in zip(successors, [1] if len(successors) == 1 else [MIDDLE, 1 - MIDDLE]):
                    rows.append(Row(*pair, successor, chance, Rational(next(rewards))))
        limit = min(steps, self.horizon or steps) if self.scenario in STOPPED_EARLY else None
        return Draft(tuple(rows), start, policy, features, gamma if self.gamma is None else self.gamma, 1, limit)

    def _uneven(self, actions: int) -> list[int]:
        weights = {2: [[3, 1], [5, 3], [11, 5]], 3: [[5, 2, 1], [4, 3, 1]], 4: [[7, 5, 3, 1]]}[actions]
        return self.rng.permutation(self.rng.choice(weights)).tolist()

    def ladder(self, depth: int, gamma: Rational, steps: int = 0, slips: bool = False) -> Draft:
        """At each step one action goes on and the other ends, so that there are few paths however deep it is."""
        depth = self._depth(depth)
        onward = 2 ** max(2, int(log2(depth))) - 1
        moves = []
        for t in range(depth):
            successors = [f"s{t + 1}" if t + 1 < depth else END] + [END] * (slips and t == min(1, depth - 2))
            moves.append((f"s{t}", [(onward, *successors), (1, END)]))
        return self._filled(moves, {"s0": 1}, gamma, steps or max(1, depth - 1))

    def tree(self, depth: int, gamma: Rational, steps: int = 0, starts: int = 1, actions: int = 2) -> Draft:
        """Two states at each step. Paths part and meet, by choice and by chance."""
        depth = self._depth(depth)
        moves = []
        for t in range(depth):
            upper, lower = (f"s{2 * t + 2}", f"s{2 * t + 3}") if t + 1 < depth else (END, END)
            wiring = [[[upper, lower], [lower], [END], [upper]], [[lower], [END], [upper], [lower]]]
            for lane, options in enumerate(wiring[: 2 if t else starts]):
                moves.append((f"s{2 * t + lane}", [(w, *to) for w, to in zip(self._uneven(actions), options)]))
        return self._filled(moves, dict(zip(("s0", "s1")[:starts], (3, 1))), gamma, steps or max(1, depth - 1))

    def loop(self, steps: int, gamma: Rational) -> Draft:
        """States recur within an episode."""
        moves = [("s0", [(5, "s1"), (3, "s0")]), ("s1", [(3, "s0"), (1, END)])]
        return replace(self._filled(moves, {"s0": 1}, gamma, steps), horizon=min(steps, self.horizon or steps))

    def drafts(self) -> Iterator[Draft]:
        """The first is small enough to print. Those with rewards of ordinary size come before the others."""
        deepest = self.horizon or DEEPEST
        refuse_large(deepest + 1, deepest)
        if self.scenario in SEVERAL:
            yield from self._several_episodes()
        elif self.scenario == "cut":
            yield from self._cuts()
        else:
            yield self._example()
            yield self.tree(3, MIDDLE, starts=2, actions=3)
            yield self.tree(6, FAR)
            yield self.loop(5, MIDDLE)
            yield self.tree(1, HALF, actions=4)
            yield nearly_certain(self.tree(3, FAR, starts=2))
            yield from (rewarded(self.tree(4, HALF), lambda _, r, s=sign: s * abs(r)) for sign in (1, -1))
            yield levelled(self.ladder(10, FAR, slips=True))
            yield levelled(self.ladder(deepest + (self.scenario == "time-limit"), FAR))
            yield from self._every_size(lambda gamma: self.ladder(6, gamma, slips=True))
            yield from self._every_size(lambda gamma: self.tree(3, gamma, starts=2))

    def _example(self, steps: int = 0) -> Draft:
        return replace(with_parameters(self.ladder(2, HALF, steps), 2), policy={})

    def _several_episodes(self) -> Iterator[Draft]:
        two, three = min(SCENARIOS[self.scenario]), max(SCENARIOS[self.scenario])
        yield replace(self._example(), episodes=two)
        yield replace(self.ladder(3, MIDDLE), episodes=three)
        yield replace(self.tree(2, FAR, starts=2), episodes=two)
        yield replace(levelled(self.ladder(7, FAR)), episodes=two)
        yield replace(self.tree(3, MIDDLE), episodes=two)
        yield replace(self.loop(3, HALF), episodes=two)
        yield replace(self.tree(1, HALF, starts=2), episodes=three)
        yield replace(levelled(self.ladder(5, FAR)), episodes=three)
        if self.horizon:
            yield replace(levelled(self.ladder(self.horizon, FAR)), episodes=two)
        yield from (replace(draft, episodes=two) for draft in self._every_size(lambda gamma: self.ladder(5, gamma)))
        yield replace(scaled(self.ladder(2, FAR, slips=True), SCALES[-1]), episodes=three)

    def _cuts(self) -> Iterator[Draft]:
        yield self._example(steps=3)
        yield self.tree(3, MIDDLE, steps=3, starts=2)
        yield self.ladder(3, FAR, steps=5, slips=True)
        yield self.loop(5, MIDDLE)
        yield levelled(self.ladder(8, FAR, steps=self.horizon or 7))
        yield from self._every_size(lambda gamma: self.ladder(6, gamma, steps=5))

    def _every_size(self, draw: Any) -> Iterator[Draft]:
        for k, scale in enumerate(SCALES):
            yield scaled(levelled(draw(FAR if k % 2 == 0 else MIDDLE)), scale)
        yield rewarded(draw(FAR), lambda _, reward: reward * SCALES[self.rng.integers(3)])

    def screen(self) -> Draft:
        """One probe with a few dozen rollouts, on which every known fault shows."""
        if self.scenario == "cut":
            return self.ladder(4, MIDDLE, steps=5, slips=True)
        if self.scenario in SEVERAL:
            return replace(self.ladder(6, MIDDLE, slips=True), episodes=2)
        return self.tree(5, MIDDLE)


def rewarded(draft: Draft, reward: Any) -> Draft:
    """With `reward(row, old reward)` on each row."""
    return replace(draft, rows=tuple(row._replace(reward=reward(row, row.reward)) for row in draft.rows))


def scaled(draft: Draft, scale: Rational) -> Draft:
    return rewarded(draft, lambda _, reward: reward * scale)


def levelled(draft: Draft) -> Draft:
    """Rewards grow about as γ^−t, so that a fault at a late step is not discounted out of sight."""
    depth = dict.fromkeys(draft.start, 0)
    for row in draft.rows:
        depth.setdefault(row.successor, depth[row.state] + 1)
    growth = -log2(draft.gamma) if draft.gamma else 0
    return rewarded(draft, lambda row, reward: reward * 2 ** min(int(growth * depth[row.state]), 24))


def nearly_certain(draft: Draft) -> Draft:
    """Rare actions and large scores."""
    policy = {pair: 1023 if pair[1] == "a" else 1 for pair in draft.policy}
    return replace(draft, policy=policy, features={p: tuple(64 * x for x in f) for p, f in draft.features.items()})


def with_parameters(draft: Draft, count: int) -> Draft:
    """Action a takes one parameter after another, from state to state."""
    states = dict.fromkeys(row.state for row in draft.rows if row.action == "b")
    unit = np.eye(count, dtype=int).tolist()
    return replace(draft, features={(state, "a"): tuple(unit[k % count]) for k, state in enumerate(states)})
