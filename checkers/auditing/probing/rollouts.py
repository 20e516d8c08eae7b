"""The rollouts of a probe, with their probabilities."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from math import prod
from typing import Any

import numpy as np

from ....models import Array, Undefined, approximate
from ....models.arithmetic import like, one_hot, zeros
from ....models.trajectories import COUNTLESS
from ..vectors import as_floats
from .fields import Rollout, on_demand
from .probes import Probe
from .sampling import ALWAYS_LISTED, USUAL_EFFORT, Design, Effort, Start, count_orders, design
from .scenarios import Unit, refuse_large

IMPOSSIBLE = -1e4  # The log-probability of an action that is never taken. Unlike −∞, it gives 0 in π·log π.
SIGNALS = ("rewards", "values", "next_values", "advantages", "q_values", "next_q_values")  # In the rewards' units.
KEPT_SIZE = 4000  # A probe keeps its rollouts if their number, times its states and actions, is within this.

Column = Array | Callable[[], Array]  # A field of every step, or how to make it if a rule ever reads it.


def _column(columns: Mapping[str, Column], name: str) -> Array:
    return found() if callable(found := columns[name]) else found


@dataclass(frozen=True, eq=False)
class Rollouts:
    """All rollouts end to end. `scores` holds only distinct rows, in blocks of one for each action."""

    probe: Probe
    gamma: Any
    columns: Mapping[str, Column]  # The fields, and each step's `unit`, `place` and `next_place`.
    rows: Array  # Each step's row of `scores`.
    lengths: Array
    design: Design
    has_junk: bool = False  # Whether a layout fills the cells that hold no step with junk, and not with zeros.
    gap_rewards: Array | None = None  # For each step, the reward in such a cell after it, if that is not 0.

    def __len__(self) -> int:
        return len(self.lengths)

    def column(self, name: str) -> Array:
        return _column(self.columns, name)

    @cached_property
    def steps(self) -> Rollout:
        return on_demand(self.gamma, partial(_column, self.columns))  # With no cycle, so that it is freed at once.

    @property
    def probabilities(self) -> Array:
        return self.design.weights

    @property
    def is_sampled(self) -> bool:
        return self.design.basis is not None

    @cached_property
    def starts(self) -> Array:
        return np.cumsum(self.lengths) - self.lengths

    @cached_property
    def position(self) -> Array:
        """For each step, the steps since its rollout began."""
        return _runs(self.lengths)

    @cached_property
    def reward_unit(self) -> float:
        """The power of two at or below the largest reward."""
        return float(2 ** np.floor(np.log2(abs(self.steps.rewards).max() or 1)))

    def at(self, name: str, steps: Array) -> Array:
        """A fresh copy of one field, at these steps."""
        if name == "scores":
            return self.column(name)[self.rows[steps]]
        if name == "all_scores":
            scores, actions = self.column("scores"), self.probe.mdp.n_actions
            return scores.reshape(-1, actions, scores.shape[-1])[self.rows[steps] // actions]
        return self.column(name)[steps]

    def steps_of(self, index: int) -> Array:
        start = self.starts.item(index)
        return np.arange(start, start + self.lengths.item(index))

    def __getitem__(self, index: int) -> Rollout:
        """A fresh copy of one rollout."""
        steps = self.steps_of(index)
        return on_demand(self.gamma, lambda name: self.at(name, steps))

    def changed(self, **columns: Column) -> "Rollouts":
        once = {name: cache(x) if callable(x) else x for name, x in columns.items()}
        return replace(self, columns={**self.columns, **once})

    def scaled(self, factors: Mapping[str, float]) -> "Rollouts":
        def times(name: str) -> Column:
            return lambda: factors[name] * self.column(name)

        moved = self.changed(**{name: times(name) for name in factors if name != "gamma"})
        return replace(moved, gamma=self.gamma * factors.get("gamma", 1))

    def with_scores(self, table: Array, blocks: Array) -> "Rollouts":
        """Each step takes its scores from that block of `table`, which is [blocks, actions or 1, parameters]."""
        actions = self.probe.mdp.n_actions
        scores = np.broadcast_to(table, (len(table), actions, table.shape[-1])).reshape(-1, table.shape[-1])
        return replace(self.changed(scores=scores), rows=blocks * actions + self.steps.actions)

    def with_critic(self, v: Array, q: Array) -> "Rollouts":
        """From tables by place. An action that is not offered gets its state's least Q, so that it wins no maximum."""
        place, after, ended = (self.column(name) for name in ("place", "next_place", "terminated"))
        offered = self.probe.by_place(self.probe.mdp.available)

        def filled() -> Array:
            return np.where(offered, q, np.where(offered, q, q.max()).min(-1, keepdims=True))

        return self.changed(
            values=v[place],
            next_values=np.where(ended, 0, v[after]),
            q_values=lambda: filled()[place],
            next_q_values=lambda: np.where(ended[:, None], 0, filled()[after]),
        )


def count_rollouts(probe: Probe) -> int:
    """Counts without enumerating, and refuses a probe that has too many. Of a large batch, it counts the units."""
    return probe.kept("count", partial(_counted, probe))


def _counted(probe: Probe) -> int:
    scenario, steps = probe.collector, probe.horizon or 1
    try:
        counts = [scenario.count_units(mdp, probe.acting, probe.horizon) for _, mdp in scenario.starts(probe.mdp)]
    except Undefined:
        raise Undefined("this MDP has cycles, so its episodes cannot all be listed. Give --horizon.") from None
    units = probe.episodes if probe.episodes <= ALWAYS_LISTED else 1
    count = min(count_orders(counts, units, 1), COUNTLESS)
    refuse_large(count, units * steps)
    refuse_large(count, parameters=probe.parameters)
    return count


def _policy_scores(probe: Probe, states: Array, numbers: Any) -> Array:
    """[states, actions, parameters]"""
    offered = probe.mdp.available[states][..., None]
    if probe.features is not None:
        return numbers(probe.softmax.scores(probe.mdp)[states] * offered)
    # A table's scores are built only for the states that occur, since all of them take (S·A)² numbers.
    policy, actions = numbers(probe.policy), probe.mdp.n_actions
    table = zeros((len(states), actions, *policy.shape), policy)
    taken = one_hot(np.arange(actions), actions, policy)
    others = (1 - taken) * policy[states, None]  # Their sum is 1 − π(a | s), which cancels where a is nearly certain.
    table[np.arange(len(states)), :, states] = (taken * others.sum(-1, keepdims=True) - others) * offered
    return table.reshape(len(states), actions, -1)


def _critic_scores(probe: Probe, places: Array) -> Array:
    """A tabular critic's gradient over the visits to each cell. Then E[Σ target · score] is each cell's mean target."""
    (cells, visits), actions = probe.cells, probe.mdp.n_actions
    trained = places[:, None] * actions + np.arange(actions) if probe.goal.kind == "q" else places[:, None]
    return (trained[..., None] == cells) / visits


def _logs(policy: Array) -> Array:
    chances = approximate(policy)
    return np.where(chances > 0, np.log(np.where(chances > 0, chances, 1)), IMPOSSIBLE)


def _runs(lengths: Array) -> Array:
    """0, 1, …, n − 1 for each length n, end to end."""
    return np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)


def enumerate_rollouts(
    probe: Probe, effort: Effort = USUAL_EFFORT, exact: bool = False, choices: Callable[[Array], Array] | None = None
) -> Rollouts:
    """In floats, or if `exact` in the probe's own number type, with the true critic.

    `choices` may pick some of the rollouts and reorder their units. Those then count alike.
    """
    listed = partial(_listed, probe, effort, exact, choices)
    is_small = count_rollouts(probe) * probe.policy.size <= KEPT_SIZE and probe.episodes <= ALWAYS_LISTED
    return probe.kept((effort, exact), listed) if is_small and choices is None else listed()


def _listed(probe: Probe, effort: Effort, exact: bool, choices: Callable[[Array], Array] | None) -> Rollouts:
    numbers: Any = (lambda x: like(x, probe.policy)) if exact else as_floats
    scenario, units, starts = probe.collector, list[Unit](), list[Start]()
    for chance, started in scenario.starts(probe.mdp):
        more = scenario.units(started, probe.acting, probe.horizon)
        chances = numbers([prod(path.probability for path in unit) for unit in more])
        starts.append(Start(numbers(chance)[()], len(units) + np.arange(len(more)), chances))
        units += more
    size = probe.episodes // scenario.prompts
    plan = design(starts, size, scenario.prompts, effort)
    if choices:
        plan = Design(kept := choices(plan.choices), np.full(len(kept), 1 / len(kept)))
    chosen = plan.choices.ravel()

    # Every unit's steps are listed once, and the rollouts pick from them.
    paths = [path for unit in units for path in unit]
    of_units = np.array([sum(len(path.outcomes) for path in unit) for unit in units])
    durations = of_units[chosen]
    refuse_large(len(plan.weights), int(durations.sum()) // len(plan.weights))
    picked = np.repeat((np.cumsum(of_units) - of_units)[chosen], durations) + _runs(durations)
    taken = np.concatenate([path.outcomes for path in paths])[picked]
    t = _runs(np.array([len(path.outcomes) for path in paths]))[picked]
    lengths = durations.reshape(len(plan.weights), -1).sum(-1)
    unit = np.repeat(np.arange(len(chosen)) % probe.episodes, durations)
    begun = np.cumsum(t == 0)

    o = probe.paid.outcomes
    states, actions = np.divmod(o.pair[taken], probe.mdp.n_actions)
    terminated = o.ends[taken] | (t + 1 == (probe.last_step or 0))
    following = o.successor[taken] * ~terminated
    place, logs = probe.places(t, states), _logs(probe.policy)
    rollouts = Rollouts(
        probe, probe.mdp.gamma if exact else float(probe.mdp.gamma), {}, actions, lengths, plan
    ).changed(
        states=states,
        actions=actions,
        rewards=numbers(o.reward)[taken],
        next_states=o.successor[taken],
        terminated=terminated,
        truncated=t + 1 == (scenario.time_limit(probe.horizon) or 0),
        episode=begun - np.repeat(begun[np.cumsum(lengths) - lengths], lengths),
        t=t,
        prompt=unit // size,
        mask=np.ones(len(t), bool),
        log_probs=logs[states, actions],
        behaviour_log_probs=lambda: _logs(probe.acting)[states, actions],
        reference_log_probs=lambda: _logs(probe.anchor)[states, actions],
        advantages=lambda: numbers(probe.advantages)[place, actions],
        all_log_probs=lambda: logs[states],
        all_reference_log_probs=lambda: _logs(probe.anchor)[states],
        next_all_log_probs=lambda: logs[following],
        unit=unit,
        place=place,
        next_place=probe.places(t + 1, following),
    )
    distinct, blocks = np.unique(place if probe.goal.is_target else states, return_inverse=True)
    table = _critic_scores(probe, distinct) if probe.goal.is_target else _policy_scores(probe, distinct, numbers)
    return rollouts.with_scores(table, blocks).with_critic(*map(numbers, probe.critic))
