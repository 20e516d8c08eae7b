"""Every rollout of a probe, with its probability."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import islice
from math import prod
from typing import Any

import numpy as np

from ...models import Array, Undefined, approximate
from ...models.arithmetic import like, one_hot, zeros
from ...models.solvers.bellman import truncated_action_values
from .probes import Probe
from .scenarios import refuse_large
from .vectors import as_floats


@dataclass
class Rollout:
    """What a rule is given. Each array has one entry for each step, and the rule may change them freely."""

    gamma: float
    states: Array
    actions: Array
    rewards: Array
    next_states: Array
    terminated: Array
    truncated: Array
    episode: Array  # 0 for the first episode, 1 for the next, and so on.
    t: Array  # Steps since the episode began.
    log_probs: Array
    values: Array
    next_values: Array  # 0 where the episode terminated.
    scores: Array  # [steps, parameters]: the gradient of each log-probability.

    def __len__(self) -> int:
        return len(self.rewards)


_PER_STEP = [field.name for field in fields(Rollout)][1:-1]


@dataclass(frozen=True, eq=False)
class Rollouts:
    """All rollouts end to end in `steps`. There, `scores` holds only the distinct rows, and `rows` picks from them."""

    steps: Rollout
    rows: Array
    lengths: Array
    probabilities: Array

    def __len__(self) -> int:
        return len(self.lengths)

    @cached_property
    def starts(self) -> Array:
        return np.cumsum(self.lengths) - self.lengths

    @cached_property
    def position(self) -> Array:
        """For each step, the steps since its rollout began."""
        return np.arange(len(self.rows)) - np.repeat(self.starts, self.lengths)

    def __getitem__(self, index: int) -> Rollout:
        """A fresh copy of one rollout."""
        part, whole = slice(self.starts[index], self.starts[index] + self.lengths[index]), vars(self.steps)
        copies = {name: whole[name][part].copy() for name in _PER_STEP}
        return Rollout(self.steps.gamma, scores=self.steps.scores[self.rows[part]], **copies)

    def changed(self, rows: Array | None = None, **arrays: Array) -> "Rollouts":
        return replace(self, steps=replace(self.steps, **arrays), rows=self.rows if rows is None else rows)  # type: ignore[arg-type]


def count_rollouts(probe: Probe) -> int:
    """Counts without enumerating, and refuses a probe that has too many."""
    try:
        count = probe.collector.count(probe.mdp, probe.policy, probe.episodes, probe.horizon)
    except Undefined:
        raise Undefined("this MDP has cycles, so its episodes cannot all be listed. Give --horizon.") from None
    parameters = probe.policy.size if probe.features is None else probe.features.shape[-1]
    refuse_large(count, probe.episodes * (probe.horizon or 1), parameters)
    return count


def _true_values(probe: Probe, t: Array, states: Array) -> Array:
    """V^π at each step. Where every episode ends at the horizon, it depends on the steps that are left."""
    if probe.last_step is None:
        return (probe.policy * probe.q).sum(-1)[states]
    to_go = islice(truncated_action_values(probe.task, probe.policy, probe.task.rewards), probe.last_step)
    table = np.array([zeros(probe.mdp.n_states, probe.policy), *((probe.policy * q).sum(-1) for q in to_go)])
    return table[probe.last_step - t, states]


def _scores(probe: Probe, pairs: Array, numbers: Any) -> Array:
    if probe.features is not None:
        return numbers(probe.softmax.scores(probe.mdp).reshape(probe.policy.size, -1)[pairs])
    # A table's scores are built only for the pairs that occur, since all of them take (S·A)² numbers.
    policy = numbers(probe.policy)
    states, actions = np.divmod(pairs, probe.mdp.n_actions)
    table = zeros((len(pairs), *policy.shape), policy)
    taken = one_hot(actions, probe.mdp.n_actions, policy)
    others = (1 - taken) * policy[states]  # Their sum is 1 − π(a | s), which would cancel where a is nearly certain.
    table[np.arange(len(pairs)), states] = taken * others.sum(-1, keepdims=True) - others
    return table.reshape(len(pairs), -1)


def enumerate_rollouts(probe: Probe, exact: bool = False) -> Rollouts:
    """In floats, or if `exact` in the probe's own number type. The critic is the true V^π."""
    count_rollouts(probe)
    numbers: Any = (lambda x: like(x, probe.policy)) if exact else as_floats
    chances, sequences = zip(*probe.collector.rollouts(probe.mdp, probe.policy, probe.episodes, probe.horizon))
    episodes = [path for sequence in sequences for path in sequence]
    durations = np.array([len(path.outcomes) for path in episodes])
    refuse_large(len(sequences), int(durations.sum()) // len(sequences))
    taken = np.concatenate([path.outcomes for path in episodes])
    t = np.arange(len(taken)) - np.repeat(np.cumsum(durations) - durations, durations)

    o = probe.task.outcomes
    states, actions = np.divmod(o.pair[taken], probe.mdp.n_actions)
    terminated = o.ends[taken] | (t + 1 == (probe.last_step or 0))
    values, next_values = numbers(
        _true_values(probe, np.array([t, t + 1]), np.array([states, o.successor[taken] * ~terminated]))
    )
    pairs, rows = np.unique(o.pair[taken], return_inverse=True)
    steps = Rollout(
        gamma=probe.mdp.gamma if exact else float(probe.mdp.gamma),
        states=states,
        actions=actions,
        rewards=numbers(o.reward)[taken],
        next_states=o.successor[taken],
        terminated=terminated,
        truncated=~terminated & (t + 1 == probe.horizon) & probe.collector.truncates,
        episode=np.repeat([k for sequence in sequences for k in range(len(sequence))], durations),
        t=t,
        log_probs=np.log(approximate(probe.policy)[states, actions]),
        values=values,
        next_values=np.where(terminated, numbers(0), next_values),
        scores=_scores(probe, pairs, numbers),
    )
    lengths = np.array([sum(len(path.outcomes) for path in sequence) for sequence in sequences])
    weights = [prod((path.probability for path in sequence), start=c) for c, sequence in zip(chances, sequences)]
    return Rollouts(steps, rows, lengths, numbers(weights))
