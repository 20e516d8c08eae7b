"""An MDP as a table of named transitions, which is how files and people write one."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from . import validation
from .arithmetic import FLOATS, RATIONALS, Array, arithmetic_of, numeric
from .errors import InputError, unknown
from .mdp import MDP
from .storage import Outcomes, collect

MAX_PAIRS = 20_000_000  # States times distinct action names: the size of a Q table.


class Row(NamedTuple):
    state: str
    action: str
    successor: str
    probability: Any = 1
    reward: Any = 0
    ends: bool = False  # Needed only where the episode ends at a state that is not terminal.


def from_rows(
    rows: Iterable[Sequence[Any]],
    gamma: Any,
    start: Any = 0,
    *,
    terminal: Sequence[str] = ("end",),
    states: Sequence[str] = (),
    actions: Sequence[str] = (),
    exact: bool = True,
) -> MDP:
    """The MDP with these `Row`s. Repeated rows add up.

    States and actions are numbered as `states` and `actions` list them, then as they first have a row.
    A successor must have rows or be `terminal`.

    >>> from_rows([("s0", "stay", "s0", 1, 1), ("s0", "exit", "end", 1, "5/4")], gamma="1/2").rewards
    array([[1, 5/4]], dtype=object)
    """
    table = [row if type(row) is Row else Row(*row) for row in rows]
    if not table:
        raise InputError("there are no transitions")
    source, action, successor, probability, reward, ends = zip(*table)
    names = validation.Names(tuple(dict.fromkeys([*states, *source])), tuple(dict.fromkeys([*actions, *action])))
    n_states, n_actions, arithmetic = len(names.states), len(names.actions), RATIONALS if exact else FLOATS
    refuse_many_pairs(n_states, n_actions)
    terminals = tuple(name for name in dict.fromkeys(terminal) if name not in names.states)
    state_index = {name: i for i, name in enumerate([*names.states, *terminals])}
    action_index = {name: i for i, name in enumerate(names.actions)}
    if strays := set(successor) - state_index.keys():
        row = next(row for row in table if row.successor in strays)
        cause = unknown("successor", row.successor, state_index)
        raise InputError(
            f"state {row.state!r}, action {row.action!r}: {cause} A successor needs rows, or to be listed as terminal."
        )
    named = map(str, start) if isinstance(start, Mapping) else [start] if isinstance(start, str) else []
    if stuck := [name for name in named if name in terminals]:
        raise InputError(f"the start state {stuck[0]!r} is terminal")

    pair = np.array([state_index[s] * n_actions + action_index[a] for s, a in zip(source, action)])
    target = np.array([state_index[name] for name in successor])
    offered = np.bincount(pair, minlength=n_states * n_actions).reshape(n_states, n_actions)
    outcomes = collect(
        offered.size,
        pair,
        target,
        numeric(np.array(probability, object), "probabilities", arithmetic),
        numeric(np.array(reward, object), "rewards", arithmetic),
        np.array(ends, bool) | (target >= n_states),
    )
    return from_outcomes(outcomes, offered, names._replace(terminals=terminals), gamma, start)


def from_outcomes(outcomes: Outcomes, offered: Array, names: validation.Names, gamma: Any, start: Any) -> MDP:
    """The MDP that is stored as these outcomes, and has their arithmetic."""
    arithmetic, offered = arithmetic_of(outcomes.probability), validation.availability(offered, offered.shape, names)
    storage = validation.sparse_storage(outcomes, offered, names)
    gamma = validation.discount(gamma, arithmetic)
    start = validation.start_array(start, offered.shape[:1], names.states, arithmetic)
    return MDP.from_storage(storage, gamma, start, offered, names)


def refuse_many_pairs(n_states: int, n_actions: int) -> None:
    if n_states * n_actions > MAX_PAIRS:
        raise InputError(f"{n_states:,} states times {n_actions:,} action names is over the limit of {MAX_PAIRS:,}")


def to_rows(mdp: MDP) -> Iterator[Row]:
    places = (*mdp.states, *mdp.terminals)
    for pair, successor, probability, reward, ends in zip(*(x.tolist() for x in mdp.outcomes[1:])):
        state, action = divmod(pair, mdp.n_actions)
        flagged = ends and successor < mdp.n_states
        yield Row(mdp.states[state], mdp.actions[action], places[successor], probability, reward, flagged)
