"""The cases that a claim ranges over.

A `Case` is what a claim is called with: an MDP and the further inputs. A search holds it as `CaseArrays`, a dictionary
with one array for each `Space`: the parts of the MDP, then the inputs. Drawing, climbing and shrinking see only that
dictionary, with or without a leading batch axis, and `Domain.build` turns it into a `Case`.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from types import MappingProxyType
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ...models import MDP, Rational
from ...models.arithmetic import Array, approximate, exact, row_sums
from ...models.generators import ENDINGS, SHAPES, family_kinds, may_end, random_flow, random_rewards
from ...models.storage import Dense
from .inputs import Input
from .spaces import Box, Conversion, Simplex, Space, shape_of

CaseArrays: TypeAlias = dict[str, Array]

# The keys of the MDP's parts. The flow is the transitions, with the chance of ending as a last column if it may end.
FLOW, REWARDS, START, GAMMA, AVAILABLE = "mdp.flow", "mdp.rewards", "mdp.start", "mdp.gamma", "mdp.available"
STARTS = ("any", "state", "full")
USUAL_GAMMAS = (0.5, 0.5, 0.9, 0.9, 0.99, 0.999, 0.75, 0.25, 0.1, 0.01)  # Simple values, and both extremes.


class Case(NamedTuple):
    mdp: MDP
    inputs: Mapping[str, Any] = MappingProxyType({})


def size_of(case: CaseArrays) -> tuple[int, int]:
    states, actions = case[REWARDS].shape[-2:]
    return states, actions


def take(cases: CaseArrays, index: Any) -> CaseArrays:
    return {name: array[index, ...] for name, array in cases.items()}


def approximated(case: CaseArrays) -> CaseArrays:
    return {name: approximate(array) for name, array in case.items()}


def join(*batches: CaseArrays) -> CaseArrays:
    return {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}


@dataclass(frozen=True, eq=False)
class Domain:
    states: tuple[int, int]
    actions: tuple[int, int]
    gamma: tuple[Rational, Rational]
    rewards: tuple[Rational, Rational]
    families: tuple[str, ...]
    start: str
    unavailable: bool
    inputs: Mapping[str, Input]
    stated: frozenset[str]  # Which of GAMMA and REWARDS have a range that the claim itself gave.

    @cached_property
    def kinds(self) -> list[tuple[str, str]]:
        return family_kinds(self.families)

    @cached_property
    def may_end(self) -> bool:
        return any(may_end(ending) for _, ending in self.kinds)

    @cached_property
    def spaces(self) -> dict[str, Space]:
        deterministic = all(shape == "deterministic" for shape, _ in self.kinds)
        spaces: dict[str, Space] = {
            FLOW: Simplex("sae" if self.may_end else "sas", deterministic),
            REWARDS: Box("sa", *self.rewards),
            START: Simplex("s", self.start == "state", self.start == "full"),
            GAMMA: Box("", *self.gamma),
        }
        if self.unavailable:
            spaces[AVAILABLE] = Box("sa", Rational(0), Rational(1), integer=True)
        return spaces | {name: kind.space for name, kind in self.inputs.items()}

    def draw_size(self, rng: np.random.Generator) -> tuple[int, ...]:
        return tuple(int(rng.integers(low, high + 1)) for low, high in (self.states, self.actions))

    def _draw_gammas(self, rng: np.random.Generator, count: int) -> Array:
        low, high = map(float, self.gamma)
        usual = [gamma for gamma in USUAL_GAMMAS if low <= gamma <= high] + [low, high]
        return np.where(rng.random(count) < 0.6, rng.choice(usual, count), rng.uniform(low, high, count))

    def draw(self, rng: np.random.Generator, count: int, states: int, actions: int) -> CaseArrays:
        """Cases in floats, from one family. The chances here only keep plain and unusual cases both common."""
        shape, ending = self.kinds[rng.integers(len(self.kinds))]
        size, coarse = (count, states, actions), rng.random() < 0.4
        low, high = map(float, self.rewards)
        cases = {
            FLOW: random_flow(rng, size, shape, ending, coarse)[..., : states + self.may_end].copy(),
            REWARDS: random_rewards(rng, size, shape, low, high, coarse),
            GAMMA: self._draw_gammas(rng, count),
        }
        for name, space in self.spaces.items():
            if name not in cases:
                drawn = space.draw(rng, (count, *shape_of(space.axes, states, actions)))
                alike = [other for other in cases if other in self.inputs and self.spaces[other] == space]
                if alike and rng.random() < 0.3:  # Many claims are about two inputs that are nearly the same.
                    drawn = space.nudge(rng, cases[alike[-1]].copy())
                cases[name] = drawn
        if self.start != "full" and rng.random() < 0.6:
            cases[START][:] = np.arange(states) == 0
        if self.unavailable:
            cases[AVAILABLE] = np.maximum(cases[AVAILABLE], rng.random() < 0.5)
        return cases

    def rounded(self, case: CaseArrays, grid: int, numbers: Conversion = exact) -> CaseArrays:
        """The case in multiples of 1/grid."""
        return {name: space.rounded(case[name], grid, numbers) for name, space in self.spaces.items()}

    def build(self, cases: CaseArrays) -> Case:
        """The batch of MDPs, which has the first case's γ, and each input over that batch."""
        flow, rewards = cases[FLOW], cases[REWARDS]
        available = np.ones(rewards.shape, bool)
        if self.unavailable:
            available = cases[AVAILABLE] > 0
            available[..., 0] |= ~available.any(-1)
            flow, rewards = flow * available[..., None], rewards * available
        ends = flow[..., -1].copy() if self.may_end else 0 * abs(rewards)
        storage = Dense(flow[..., : rewards.shape[-2]].copy(), ends, rewards.copy())
        mdp = MDP.from_storage(storage, cases[GAMMA][0], cases[START].copy(), available)
        return Case(mdp, {name: kind.build(cases[name], mdp) for name, kind in self.inputs.items()})

    @cached_property
    def _required(self) -> list[set[str]]:
        """The shapes of which an MDP must have one, and likewise the endings.

        A group is left out if it rules nothing out: if all its words are allowed, or sparse, chain or tied is.
        """
        chosen = zip(map(set, zip(*self.kinds)), (SHAPES, ENDINGS))
        return [words for words, group in chosen if words <= _FAMILY_TESTS.keys() and words != set(group)]

    def in_family(self, mdp: MDP) -> Array:
        """For each MDP of a batch."""
        member = np.ones(mdp.batch_shape, bool)
        for words in self._required:
            member &= np.any([_FAMILY_TESTS[word](mdp) for word in words], 0)
        return member

    def contains(self, case: CaseArrays) -> bool:
        """Whether the claim may be called on one case in floats."""
        batch = take(case, None)
        inside = all(space.holds(batch[name])[0] for name, space in self.spaces.items() if isinstance(space, Simplex))
        return inside and (not self.families or bool(self.in_family(self.build(batch).mdp)[0]))

    def objection(self, mdp: MDP, inputs: Mapping[str, Any]) -> str | None:
        """Why the claim does not speak of this exact case, if it does not.

        Sizes only bound the search. So do the default ranges of γ and the rewards, except that γ < 1.
        """
        gamma, rewards = (
            name not in self.stated or self.spaces[name].holds(np.asarray(values)[None])[0]
            for name, values in ((GAMMA, mdp.gamma), (REWARDS, mdp.rewards[mdp.available]))
        )
        checks = {
            "γ is outside [{}, {}]".format(*self.gamma): gamma and (GAMMA in self.stated or mdp.gamma < 1),
            "a reward is outside [{}, {}]".format(*self.rewards): rewards,
            f"the start is not of the kind {self.start!r}": self.spaces[START].holds(mdp.start[None])[0],
            "a state does not offer every action": self.unavailable or mdp.available.all(),
            f"the MDP is not {' and '.join(self.families)}": self.in_family(mdp),
        }
        for name, kind in self.inputs.items():
            checks[f"the input {name!r} is outside its range"] = kind.admits(inputs[name], mdp)
        return next((objection for objection, passed in checks.items() if not passed), None)


def _every_action(mdp: MDP, condition: Any) -> Array:
    return (condition | ~mdp.available).all(-1)


def _layered(mdp: MDP, surely: bool) -> Array:
    """Whether the states have an order in which every action ends or moves earlier: surely, or with some chance."""
    possible = mdp.transitions > 0
    done = np.zeros(mdp.start.shape, bool)
    for _ in range(mdp.n_states):
        earlier = done[..., None, None, :]
        onward = ~(possible & ~earlier).any(-1) if surely else (mdp.ends > 0) | (possible & earlier).any(-1)
        done = _every_action(mdp, onward)
    return np.asarray(done.all(-1))


def _mixes(mdp: MDP) -> Array:
    """Whether for some k ≤ 3S, however actions are chosen, each state can lead to each in exactly k steps.

    Then every policy's chain is irreducible and aperiodic. To try each policy in turn would take A^S tests.
    """
    states, actions = mdp.rewards.shape[-2:]
    rows = (mdp.transitions > 0).reshape(-1, states * actions, states)
    offered = mdp.available.reshape(-1, states, actions)
    mixes, cases = np.zeros(len(rows), bool), np.arange(len(rows))  # `cases` are those that are not yet settled.
    # leads[s, s'] says that after this many steps s may be at s', whatever actions are taken.
    leads: Any = np.broadcast_to(np.eye(states, dtype=bool), (len(rows), states, states))
    for _ in range(3 * states):
        may_enter = (rows[cases].astype(np.float32) @ leads.astype(np.float32)).reshape(-1, states, actions, states) > 0
        before, leads = leads, (may_enter | ~offered[cases, ..., None]).all(2)
        mixes[cases] = leads.all((1, 2))
        is_open = ~mixes[cases] & (leads != before).any((1, 2))
        if not is_open.any():
            break
        cases, leads = cases[is_open], leads[is_open]
    return mixes.reshape(mdp.batch_shape)


_FAMILY_TESTS: dict[str, Callable[[MDP], Any]] = {
    "dense": lambda mdp: _every_action(mdp, (mdp.transitions > 0).all(-1)).all(-1),
    "deterministic": lambda mdp: _every_action(mdp, row_sums((mdp.transitions > 0) * 1) + (mdp.ends > 0) == 1).all(-1),
    "acyclic": lambda mdp: _layered(mdp, surely=True),
    "continuing": lambda mdp: _every_action(mdp, mdp.ends == 0).all(-1),
    "ergodic": lambda mdp: _FAMILY_TESTS["continuing"](mdp) & _mixes(mdp),
    "terminating": lambda mdp: _layered(mdp, surely=False),
}
