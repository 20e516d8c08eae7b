"""QuantEcon's state-action-pair form, in which row i is for state s_indices[i] and action a_indices[i].

    Q[i, s']  the chance of moving to s'
    R[i]      the reward

A pair that has no row is not offered.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ...arithmetic import Array, approximate
from ...errors import InputError
from ...tables import MAX_PAIRS, refuse_many_pairs
from .entries import Entries, dense, entries, read_array

INDICES = ("s_indices", "a_indices")


def by_state_and_action(given: Mapping[str, Any], first: int) -> dict[str, Any]:
    """The same arrays in the layout SAS. The indices count from `first`."""
    if missing := [name for name in INDICES if name not in given]:
        raise InputError(f"the form with a row for each state-action pair needs {missing[0]!r} too")
    rows = read_array(given["transitions"], "transitions")
    if rows.ndim != 2 or 0 in rows.shape:
        raise InputError(f"transitions has shape {rows.shape}, but with s_indices it must be (pairs, states)")
    n_rows, n_states = rows.shape

    def column(name: str) -> Array:
        x = dense(read_array(given[name], name))
        if x.shape not in ((n_rows,), (n_rows, 1), (1, n_rows)):
            raise InputError(f"{name} has shape {x.shape}, but needs one entry for each of the {n_rows:,} pairs")
        return x.ravel()

    state = _indices(column("s_indices"), "s_indices", first, n_states)
    action = _indices(column("a_indices"), "a_indices", first, MAX_PAIRS)
    shape = n_states, int(action.max()) + 1
    refuse_many_pairs(*shape)
    pairs, counts = np.unique(state * shape[1] + action, return_counts=True)
    if counts.max() > 1:
        s, a = divmod(pairs[counts > 1][0], shape[1])
        raise InputError(f"the pair of state {s + first} and action {a + first} is listed more than once")

    def table(values: Array) -> Array:
        out = np.zeros(shape, values.dtype)
        out[state, action] = values
        return out

    chances = entries(rows)
    row, successor = chances.index
    return {name: x for name, x in given.items() if name not in INDICES} | {
        "transitions": Entries((*shape, n_states), (state[row], action[row], successor), chances.values),
        "available": table(column("available") if "available" in given else np.ones(n_rows, bool)),
        **{name: table(column(name)) for name in ("rewards", "ends") if name in given},
    }


def _indices(given: Array, name: str, first: int, count: int) -> Array:
    x = approximate(given)
    if len(bad := np.flatnonzero(~((first <= x) & (x < first + count) & (x == np.floor(x))))):
        span = f"from {first} to {first + count - 1:,}"
        raise InputError(f"{name} must hold whole numbers {span}, but entry {bad[0] + first} is {given[bad[0]]}")
    return x.astype(np.int64) - first
