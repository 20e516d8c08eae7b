"""The MDP of arrays that are in the layout SAS. It is stored densely only if they are dense floats."""

import numpy as np

from .. import validation
from ..arithmetic import Array, approximate, scatter_sum
from ..errors import InputError
from ..mdp import MDP
from ..storage import collect
from ..tables import from_outcomes
from ..validation import refuse
from .entries import Entries, dense, entries, is_finite, typed
from .reading import refuse_many_rows

SPARSE_SHARE = 0.1  # With fewer nonzero transitions than this, the MDP is stored as a table.


def build(
    transitions: Array | Entries,
    rewards: Array | Entries,
    ends: Array | Entries | None,
    offered: Array,
    names: validation.Names,
    as_exact: bool,
) -> MDP:
    """With γ = 1 and the first state as the start. `rewards` and `ends` are [S, A] or [S, A, S]."""
    if as_exact or isinstance(transitions, Entries) or np.count_nonzero(transitions) <= SPARSE_SHARE * transitions.size:
        return _as_table(entries(transitions), rewards, ends, offered, names, as_exact)
    rows, paid, ending = (None if x is None else typed(dense(x), False) for x in (transitions, rewards, ends))
    return MDP(rows, paid, 1, ends=ending, available=offered, states=names.states, actions=names.actions)


def _as_table(
    transitions: Entries,
    rewards: Array | Entries,
    ends: Array | Entries | None,
    offered: Array,
    names: validation.Names,
    as_exact: bool,
) -> MDP:
    possible = (transitions.values != 0) & offered[transitions.index[:2]]
    index = tuple(axis[possible].astype(np.int64) for axis in transitions.index)
    if as_exact:
        refuse_many_rows(len(index[0]), "transitions in exact arithmetic")
    n_states, n_actions = offered.shape
    pair, successor = index[0] * n_actions + index[1], index[2]
    chance, paid = transitions.values[possible], rewards[index[: rewards.ndim]]
    as_exact = as_exact and is_finite(chance) and is_finite(paid)  # If not, floats refuse it and name the place.
    chance, paid = typed(chance, as_exact), typed(paid, as_exact)
    columns = [(pair, successor, chance, paid, np.zeros(len(pair), bool))]

    if ends is not None:
        _refuse_bad_ends(entries(ends), offered, names)
        share = typed(ends[index[: ends.ndim]], as_exact)
        if ends.ndim == 2:
            totals = scatter_sum(pair, approximate(chance), offered.size).reshape(offered.shape)
            lacking = offered & validation.fills_the_row(totals, approximate(dense(ends)))
            if rewards.ndim == 3 and lacking.any():
                raise InputError("with a reward for each successor, each row of transitions must sum to 1 by itself")
            share = np.where(lacking.ravel()[pair], chance * 0, share)
            if len(at := np.flatnonzero(lacking)):
                rest, earned = (typed(dense(x)[lacking], as_exact) for x in (ends, rewards))
                refuse(
                    not is_finite(earned), lambda _: "rewards", "a pair that can end has a reward that is not finite"
                )
                columns.append((at, np.full(len(at), n_states), rest, earned, np.ones(len(at), bool)))
        with np.errstate(invalid="ignore"):  # An infinite probability is refused below.
            columns[0] = (pair, successor, chance * (1 - share), paid, np.zeros(len(pair), bool))
            columns.append((pair, successor, chance * share, paid, np.ones(len(pair), bool)))
    return from_outcomes(collect(offered.size, *map(np.concatenate, zip(*columns))), offered, names, 1, 0)


def _refuse_bad_ends(ends: Entries, offered: Array, names: validation.Names) -> None:
    def place(entry: tuple[int, ...]) -> str:
        return names.at_pair(tuple(int(axis[entry]) for axis in ends.index[:2]))

    chance = approximate(ends.values)
    refuse(~((chance >= 0) & (chance <= 1)) & offered[ends.index[:2]], place, "ends is {}, outside [0, 1]", chance)
