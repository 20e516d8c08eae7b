"""A probe is one MDP, policy and scenario. It is generated from a `ProbeSpec`, or made of the user's own MDP."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from ...models import MDP, Array, InputError, Rational, Softmax, evaluate, exact, from_rows, load, uniform
from ...models.agents.feedback import feedback_mdp
from ...models.arithmetic import like
from ...models.policies import checked_policy, in_common_type
from .generators import ProbeGenerator, ProbeSpec
from .scenarios import EPISODE, SCENARIOS, Scenario, refuse_large
from .vectors import as_floats

EXACT_STATES, EXACT_STEPS = 32, 100  # Up to this size, the user's MDP is audited in fractions from the start.
# Up to this size it is done again in fractions if floats leave it unclear, which then takes seconds.
REDO_STATES, REDO_STEPS, REDO_OUTCOMES = 128, 1000, 5000


@dataclass(frozen=True, eq=False)
class Probe:
    mdp: MDP
    policy: Array
    features: Array | None  # [S, A, D], or None for one parameter to each state and action.
    scenario: str = EPISODE.name
    episodes: int = 1
    horizon: int | None = None  # The time limit, the length of a cut, or else the step at which every episode ends.
    feedback: str = "reward"
    _references: dict[bool, Array] = field(default_factory=dict, init=False, repr=False)

    @property
    def collector(self) -> Scenario:
        """The scenario as an object. `scenario` is its name."""
        return SCENARIOS[self.scenario]

    @cached_property
    def softmax(self) -> Softmax:
        return Softmax.at(self.policy, self.features)

    @cached_property
    def task(self) -> MDP:
        """The MDP that pays what the rule is told."""
        return feedback_mdp(self.mdp, self.feedback, self.policy)

    @property
    def last_step(self) -> int | None:
        """The horizon, where it is part of the task."""
        return None if self.collector.stops_early else self.horizon

    @property
    def size(self) -> int:
        """What a rule may divide by: the number of episodes, or of steps in a cut."""
        return self.horizon if self.collector.has_fixed_length and self.horizon else self.episodes

    @cached_property
    def q(self) -> Array:
        return evaluate(self.task, self.policy).q

    @cached_property
    def gradient(self) -> Array:
        """∇ρ, as a flat vector."""
        return EPISODE.reference(self.task, self.softmax, self.last_step, discounted=True).ravel()

    def tabular_reference(self, discounted: bool) -> Array:
        """For one episode, with a parameter for each state and action."""
        if discounted not in self._references:
            tabular = Softmax.at(self.policy)
            self._references[discounted] = self.collector.reference(self.task, tabular, self.horizon, discounted)
        return self._references[discounted]

    def reference(self, discounted: bool = True) -> Array:
        """Summed over the episodes, and shaped like θ. Unless `discounted`, it leaves out γ^t."""
        return self.episodes * self.softmax.by_parameter(self.tabular_reference(discounted))


def build_probe(spec: ProbeSpec, scenario: Scenario, feedback: str) -> Probe:
    start = {state: Rational(weight) / sum(spec.start.values()) for state, weight in spec.start.items()}
    mdp = from_rows(spec.rows, spec.gamma, start, actions=sorted({row.action for row in spec.rows}))
    pairs = [[(state, action) for action in mdp.actions] for state in mdp.states]
    weights = exact([[spec.policy.get(pair, 1) for pair in row] for row in pairs]) * mdp.available
    features = exact([[spec.features.get(pair, (0,) * spec.parameters) for pair in row] for row in pairs])
    policy = weights / weights.sum(-1, keepdims=True)
    return Probe(mdp, policy, features, scenario.name, spec.episodes, spec.horizon, feedback)


def draw_specs(scenario: Scenario, generator: ProbeGenerator) -> list[ProbeSpec]:
    if generator.horizon:  # The deepest probe has a rollout of each length, and is refused before it is built.
        refuse_large(generator.horizon + 1, generator.horizon)
    return list(scenario.probes(generator))


def _is_small(mdp: MDP, horizon: int | None) -> bool:
    return mdp.n_states <= EXACT_STATES and (horizon or 0) <= EXACT_STEPS


def _in_floats(mdp: MDP) -> MDP:
    as_floats(mdp.outcomes.reward)  # Refuses a reward that is beyond them.
    return mdp.to_float()


def load_for_audit(source: Any, horizon: int | None, **options: Any) -> MDP:
    """Exact if the audit may need it to be. `options` are those of `load`."""
    if isinstance(source, MDP) and source.batch_shape:
        raise InputError("an audit takes one MDP, not a batch")
    mdp = load(source, exact=isinstance(source, MDP) and source.is_exact, **options)
    redoable = mdp.n_states <= REDO_STATES and (horizon or 0) <= REDO_STEPS and len(mdp.outcomes.pair) <= REDO_OUTCOMES
    return load(source, exact=True, **options) if redoable or _is_small(mdp, horizon) else _in_floats(mdp)


def users_probe(loaded: MDP, policy: Any, horizon: int | None, feedback: str) -> tuple[Probe, Probe | None]:
    """The probe, in fractions if that is quick. If not, also the same in fractions, where it could be done again."""
    common = in_common_type(loaded, policy)
    table = uniform(common) if policy is None else checked_policy(common, policy).copy()
    if table.ndim > 2:
        raise InputError("an audit takes one policy, not a batch")
    if not ((table > 0).sum(-1) > 1).any():
        raise InputError("the policy never has a choice of action, so there is nothing to check")
    features = policy.features.copy() if isinstance(policy, Softmax) and policy.features is not None else None
    mdp = common if _is_small(loaded, horizon) else _in_floats(loaded)
    probe = Probe(mdp, like(table, mdp.rewards), features, horizon=horizon, feedback=feedback)
    can_redo = loaded.is_exact and not mdp.is_exact
    return probe, replace(probe, mdp=loaded, policy=checked_policy(loaded, table)) if can_redo else None
