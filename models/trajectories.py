"""Every path of an MDP with its probability, so that an expectation over episodes is a finite sum."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from .arithmetic import Array, Scalar
from .errors import InputError, Undefined
from .mdp import MDP
from .policies import checked_policy, in_common_type
from .solvers.bellman import checked_horizon

MAX_PATHS = 200_000
COUNTLESS = 10**15  # Counting stops here, while floats still hold whole numbers.


class Path(NamedTuple):
    """One episode. Each array has an entry for each step."""

    probability: Scalar
    states: Array
    actions: Array
    rewards: Array  # Each outcome's own, not the mean.
    next_states: Array  # A state, or S + k for `mdp.terminals[k]`.
    terminated: bool  # False if the horizon stopped it.
    outcomes: Array  # Positions in `mdp.outcomes`.


def _weights(mdp: MDP, policy: Any) -> Array:
    """For each outcome, its chance from its state."""
    o = mdp.outcomes
    return o.probability if policy is None else o.probability * checked_policy(mdp, policy).ravel()[o.pair]


def count_paths(mdp: MDP, policy: Any = None, horizon: int | None = None) -> int:
    """How many paths `paths` would give, up to COUNTLESS. With no horizon, a cycle is `Undefined`."""
    mdp = in_common_type(mdp, policy)
    o, possible = mdp.outcomes, _weights(mdp, policy) > 0
    source, successor, ends = o.pair[possible] // mdp.n_actions, o.successor[possible], o.ends[possible]
    running, ended = (mdp.start > 0).astype(float), 0.0
    for _ in range(mdp.n_states if horizon is None else checked_horizon(horizon)):
        ended += running[source[ends]].sum()
        running = np.minimum(np.bincount(successor[~ends], running[source[~ends]], mdp.n_states), COUNTLESS)
        if not running.any() or (horizon and ended + running.sum() >= COUNTLESS):
            break
    if horizon is None and running.any():
        raise Undefined("an episode can return to a state, so there are infinitely many paths. Give a horizon.")
    return int(min(ended + running.sum(), COUNTLESS))


def paths(mdp: MDP, policy: Any = None, horizon: int | None = None, limit: int = MAX_PATHS) -> Iterator[Path]:
    """Every path with a positive probability, to its end or for `horizon` steps. Refuses at once beyond `limit`.

    With no policy every available action is taken, and `probability` leaves out the chances of the actions.

    >>> from mdpcheck.models import figure2, uniform
    >>> [(path.probability, path.rewards.tolist()) for path in paths(figure2(), uniform(figure2()))]
    [(1/2, [4, 10]), (1/2, [10, 0])]
    """
    mdp = in_common_type(mdp, policy)
    if (count := count_paths(mdp, policy, horizon)) > limit:
        size = f"{count:,}" if count < COUNTLESS else f"over {COUNTLESS:.0e}"
        raise InputError(f"there are {size} paths, and at most {limit:,} can be enumerated. Give a shorter horizon.")
    return _depth_first(mdp, _weights(mdp, policy), horizon)


def _depth_first(mdp: MDP, weights: Array, horizon: int | None) -> Iterator[Path]:
    o = mdp.outcomes
    leaving: list[list[int]] = [[] for _ in mdp.states]
    for i in np.flatnonzero(weights > 0)[::-1].tolist():
        leaving[o.pair[i] // mdp.n_actions].append(i)
    stack = [(0, i, mdp.start[s]) for s in np.flatnonzero(mdp.start > 0)[::-1] for i in leaving[s]]
    trail: list[int] = []
    while stack:
        t, i, chance = stack.pop()
        trail[t:] = [i]
        chance = chance * weights[i]
        if o.ends[i] or t + 1 == horizon:
            taken = np.array(trail)
            states, actions = np.divmod(o.pair[taken], mdp.n_actions)
            yield Path(chance, states, actions, o.reward[taken], o.successor[taken], bool(o.ends[i]), taken)
        else:
            stack.extend((t + 1, j, chance) for j in leaving[o.successor[i]])
