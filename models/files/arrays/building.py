"""The MDP of arrays that are in the layout SAS. It is stored densely only if they are dense floats."""

import numpy as np

from ...arithmetic import FLOATS, Arithmetic, Array, approximate, arithmetic_of, scatter_sum
from ...errors import InputError
from ...mdp import MDP
from ...storage import collect
from ...tables import from_outcomes
from ...validation import Names, fills_the_row, refuse
from ..reading import refuse_many_rows
from .entries import Entries, converted, dense, entries, is_finite

SPARSE_SHARE = 0.1  # With fewer nonzero transitions than this, the MDP is stored as a table, which takes less memory.


def build(
    transitions: Array | Entries,
    rewards: Array | Entries,
    ends: Array | Entries | None,
    offered: Array,
    names: Names,
    arithmetic: Arithmetic,
) -> MDP:
    """With γ = 1 and the first state as the start. `rewards` and `ends` are [S, A] or [S, A, S]."""
    if arithmetic.rounds and not _is_mostly_zeros(transitions):
        rows, paid = converted(FLOATS, dense(transitions), dense(rewards))
        ending = None if ends is None else converted(FLOATS, dense(ends))[0]
        return MDP(rows, paid, 1, ends=ending, available=offered, states=names.states, actions=names.actions)

    listed = entries(transitions)
    possible = (listed.values != 0) & offered[listed.index[:2]]
    index = tuple(axis[possible].astype(np.int64) for axis in listed.index)
    if not arithmetic.rounds:
        refuse_many_rows(len(index[0]), "transitions in exact arithmetic")
    pair = index[0] * offered.shape[1] + index[1]
    chance, paid = converted(arithmetic, listed.values[possible], rewards[index[: rewards.ndim]])
    parts: list[tuple[Array, ...]] = [(pair, index[2], chance, paid, np.zeros(len(pair), bool))]  # For `collect`.

    if ends is not None:  # Each transition is split into a part that goes on and a part that ends.
        _refuse_bad_ends(entries(ends), offered, names)
        (share,) = converted(arithmetic_of(chance), ends[index[: ends.ndim]])
        if ends.ndim == 2:  # A pair's chance of ending may instead be what its row lacks: an outcome of its own.
            totals = scatter_sum(pair, approximate(chance), offered.size).reshape(offered.shape)
            lacking = offered & fills_the_row(totals, approximate(dense(ends)))
            share = np.where(lacking.ravel()[pair], 0, share)
            if lacking.any():
                parts.append(_endings(lacking, dense(ends), rewards, arithmetic_of(chance)))
        with np.errstate(invalid="ignore"):  # `from_outcomes` refuses an infinite probability.
            parts[0] = (pair, index[2], chance * (1 - share), paid, np.zeros(len(pair), bool))
            parts.append((pair, index[2], chance * share, paid, np.ones(len(pair), bool)))
    return from_outcomes(collect(offered.size, *map(np.concatenate, zip(*parts))), offered, names, 1, 0)


def _endings(lacking: Array, ends: Array, rewards: Array | Entries, arithmetic: Arithmetic) -> tuple[Array, ...]:
    """For each pair whose row is `lacking`, the outcome that leads to the terminal state."""
    if rewards.ndim == 3:
        raise InputError("with a reward for each successor, each row of transitions must sum to 1 by itself")
    pair, (chance, paid) = np.flatnonzero(lacking), converted(arithmetic, ends[lacking], dense(rewards)[lacking])
    if not is_finite(paid):
        raise InputError("rewards: a pair that can end has a reward that is not finite")
    return pair, np.full(len(pair), len(lacking)), chance, paid, np.ones(len(pair), bool)


def _is_mostly_zeros(x: Array | Entries) -> bool:
    return isinstance(x, Entries) or bool(np.count_nonzero(x) <= SPARSE_SHARE * x.size)


def _refuse_bad_ends(ends: Entries, offered: Array, names: Names) -> None:
    def place(entry: tuple[int, ...]) -> str:
        return names.at_pair(tuple(int(axis[entry]) for axis in ends.index[:2]))

    chance = approximate(ends.values)
    refuse(~((chance >= 0) & (chance <= 1)) & offered[ends.index[:2]], place, "ends is {}, outside [0, 1]", chance)
