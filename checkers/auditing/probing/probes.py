"""A probe is one MDP, policy and scenario, with its true values. A generated one is built from a `ProbeSpec`."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any, Literal, TypeVar, cast

import numpy as np

from ....models import (
    MDP,
    Array,
    Rational,
    Regulariser,
    Softmax,
    evaluate,
    exact,
    from_rows,
    solve,
    uniform,
)
from ....models.agents.feedback import feedback_mdp
from ....models.arithmetic import like, zeros
from ....models.solvers import backup
from ....models.storage import frozen
from ..vectors import as_floats
from .generators import BEHAVIOUR_TILTS, ProbeGenerator, ProbeSpec
from .scenarios import EPISODE, Scenario, refuse_large

KINDS = ("update", "advantage", "value", "q")
KEPT_PROBES = 2048  # Those of a few dozen audits, with the ones that their witnesses were shrunk through.

Critic = Literal["policy", "behaviour", "optimal"]  # Whose values the true critic holds.
T = TypeVar("T")


@dataclass(frozen=True)
class Goal:
    """What a rule is meant to estimate."""

    kind: str = "update"
    feedback: str = "reward"
    kl: float = 0
    entropy: float = 0
    critic: Critic = "policy"

    @property
    def is_target(self) -> bool:
        """Whether the rule gives a target for the critic, and not a direction for the policy."""
        return self.kind in ("value", "q")

    @property
    def is_regularised(self) -> bool:
        return bool(self.kl or self.entropy)


@dataclass(frozen=True, eq=False)
class Probe:
    """Tables of values have a row for each place. That is a state or, where every episode ends at the horizon, a step
    and a state, since values then depend on the steps that are left.
    """

    mdp: MDP
    policy: Array
    features: Array | None  # [S, A, D], or None for one parameter to each state and action.
    collector: Scenario = EPISODE  # The scenario. `scenario` is its name.
    episodes: int = 1  # The units in a rollout, over all its prompts.
    horizon: int | None = None  # The time limit, the length of a cut, or else the step at which every episode ends.
    goal: Goal = Goal()
    behaviour: Array | None = None  # μ, for an off-policy scenario. By default a tilt of π.
    reference_policy: Array | None = None  # π_ref. By default uniform or, if π is that, a tilt of it.
    _kept: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False)

    def kept(self, key: Hashable, make: Callable[[], T]) -> T:
        """What `make` gave the first time that this key was asked for."""
        if key not in self._kept:
            self._kept[key] = make()
        return cast("T", self._kept[key])

    @property
    def scenario(self) -> str:
        return self.collector.name

    @property
    def feedback(self) -> str:
        return self.goal.feedback

    def in_scenario(self, scenario: Scenario) -> list["Probe"]:
        """The same MDP and policy, once for each size of batch that the scenario asks for."""
        return [replace(self, collector=scenario, episodes=n * scenario.prompts) for n in scenario.episodes]

    @cached_property
    def softmax(self) -> Softmax:
        return Softmax.at(self.policy, self.features)

    @cached_property
    def acting(self) -> Array:
        """The policy that draws the rollouts."""
        if not self.collector.is_off_policy:
            return self.policy
        return self._tilted(BEHAVIOUR_TILTS) if self.behaviour is None else like(self.behaviour, self.policy)

    @cached_property
    def anchor(self) -> Array:
        """π_ref, to which a KL term holds the policy."""
        if self.reference_policy is not None:
            return like(self.reference_policy, self.policy)
        return self._tilted((1, 3)) if np.array_equal(self.policy, even := uniform(self.mdp)) else even

    def _tilted(self, tilts: tuple[int, ...]) -> Array:
        states, actions = np.indices(self.policy.shape)
        return _normalised(self.policy * like(np.take(tilts, 2 * states + actions, mode="wrap"), self.policy))

    @cached_property
    def paid(self) -> MDP:
        """The MDP that pays what the rule is told."""
        return feedback_mdp(self.mdp, self.feedback, self.policy)

    @cached_property
    def task(self) -> MDP:
        """The MDP whose return is the objective. A regulariser's bonus has mean gradient 0, so it may be held fixed."""
        if not self.goal.is_regularised:
            return self.paid
        regulariser = Regulariser(entropy=self.goal.entropy, kl=self.goal.kl, reference=as_floats(self.anchor))
        bonus = regulariser.bonus(self.mdp.rounded, as_floats(self.policy))
        return self.paid.replace(rewards=self.paid.rewards + like(bonus, self.policy))

    @property
    def last_step(self) -> int | None:
        """The horizon, where it is part of the task."""
        return None if self.collector.stops_early else self.horizon

    @property
    def size(self) -> int:
        """What a rule may divide by: the number of episodes, or of rows in its cuts."""
        return self.episodes * (self.horizon if self.collector.has_fixed_length and self.horizon else 1)

    def places(self, t: Array, states: Array) -> Array:
        return states if self.last_step is None else t * self.mdp.n_states + states

    def by_place(self, table: Array) -> Array:
        """A table of states, repeated for each step if need be."""
        return np.concatenate([table] * (1 + (self.last_step or 0)))

    def _values(self, mdp: MDP, policy: Array | None) -> tuple[Array, Array]:
        """v and q by place, of a policy or else of the optimum."""

        def over_actions(q: Array) -> Array:
            return np.where(mdp.available, q, q.min()).max(-1) if policy is None else (policy * q).sum(-1)

        if self.last_step is None:
            q = (solve(mdp) if policy is None else evaluate(mdp, policy)).q
            return over_actions(q), q
        to_go = [zeros(self.policy.shape, self.policy)]
        for _ in range(self.last_step):
            to_go.append(backup(mdp, over_actions(to_go[-1])))
        return np.concatenate([over_actions(q) for q in to_go[::-1]]), np.concatenate(to_go[::-1])

    @cached_property
    def critic(self) -> tuple[Array, Array]:
        """The true V and Q. As in soft actor-critic, Q leaves out the regulariser's bonus for its own action."""
        policy = {"policy": self.policy, "behaviour": self.acting, "optimal": None}[self.goal.critic]
        v, q = self._values(self.task, policy)
        return v, q - self.by_place(self.task.rewards - self.paid.rewards) if self.goal.is_regularised else q

    @cached_property
    def advantages(self) -> Array:
        """Of the acting policy, for the rewards alone."""
        v, q = self._values(self.paid, self.acting)
        return q - v[:, None]

    def visits(self, discounted: bool) -> Array:
        """To each place, in one unit."""
        parts = self.collector.visits(self.mdp if discounted else self.mdp.replace(gamma=1), self.acting, self.horizon)
        return np.concatenate(parts + [0 * parts[0]] * bool(self.last_step))

    @cached_property
    def cells(self) -> tuple[Array, Array]:
        """The entries of the flattened critic that a target can train, and the mean number of visits to each."""
        visits = self.visits(discounted=False)
        visits = (visits[:, None] * self.by_place(self.acting)).ravel() if self.goal.kind == "q" else visits
        cells = np.flatnonzero(visits > 0)
        return cells, self.episodes * as_floats(visits[cells])

    @property
    def parameters(self) -> int:
        """Of what the rule trains."""
        if self.goal.is_target:
            return len(self.cells[0])
        return self.policy.size if self.features is None else self.features.shape[-1]

    @cached_property
    def gradient(self) -> Array:
        """∇ρ, as a flat vector."""
        return EPISODE.reference(self.task, self.softmax, self.last_step, discounted=True).ravel()

    def tabular_reference(self, discounted: bool) -> Array:
        """For one unit, with a parameter for each state and action."""
        return self.kept(
            ("reference", discounted),
            lambda: self.collector.reference(self.task, Softmax.at(self.policy), self.horizon, discounted),
        )

    def reference(self, discounted: bool = True) -> Array:
        """The gradient's terms, summed over the units and shaped like θ. Unless `discounted`, it leaves out γ^t."""
        return self.episodes * self.softmax.by_parameter(self.tabular_reference(discounted))


def _normalised(weights: Array) -> Array:
    return weights / weights.sum(-1, keepdims=True)


@lru_cache(KEPT_PROBES)
def build_probe(spec: ProbeSpec, scenario: Scenario, goal: Goal) -> Probe:
    """The audits of a test suite draw the same probes, so they share their values, references and rollouts."""
    start = {state: Rational(weight) / sum(spec.start.values()) for state, weight in spec.start.items()}
    mdp = from_rows(spec.rows, spec.gamma, start, actions=sorted({row.action for row in spec.rows}))
    pairs = [[(state, action) for action in mdp.actions] for state in mdp.states]
    weights = exact([[spec.policy.get(pair, 1) for pair in row] for row in pairs]) * mdp.available
    features = exact([[spec.features.get(pair, (0,) * spec.parameters) for pair in row] for row in pairs])
    tilts = exact([[spec.tilt(pair) for pair in row] for row in pairs])
    policy, behaviour, reference = (frozen(_normalised(weights * tilt)) for tilt in (1, tilts[..., 0], tilts[..., 1]))
    episodes = spec.episodes * scenario.prompts
    return Probe(mdp, policy, frozen(features), scenario, episodes, spec.horizon, goal, behaviour, reference)


def draw_specs(scenario: Scenario, generator: ProbeGenerator) -> list[ProbeSpec]:
    if generator.horizon:  # The deepest probe has a rollout of each length, and is refused before it is built.
        refuse_large(generator.horizon + 1, generator.horizon)
    return list(map(generator.bounded, scenario.probes(generator)))
