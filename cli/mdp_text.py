"""A small MDP as a table that a reader can calculate from."""

from collections.abc import Iterator, Mapping

import numpy as np
from rich.table import Table

from ..models import MDP, Array
from .digits import digits_for
from .output import number, table

LISTED_STARTS = 8


def digits_of(mdp: MDP) -> int:
    """For its rewards and probabilities, where they are floats."""
    return digits_for(mdp.rewards, mdp.outcomes.reward, mdp.outcomes.probability)


def _start_text(mdp: MDP) -> str:
    chances, digits = {state: chance for state, chance in zip(mdp.states, mdp.start) if chance}, digits_for(mdp.start)
    return ", ".join(f"{state}: {number(p, digits)}" if len(chances) > 1 else state for state, p in chances.items())


def heading(mdp: MDP, start: str = "") -> str:
    return f"γ = {number(mdp.gamma, digits_for(mdp.gamma, least=6))}, start {start or _start_text(mdp)}"


def short_heading(mdp: MDP) -> str:
    """For an MDP of any size. It only counts the states that can be the first, if they are many."""
    starts = np.count_nonzero(mdp.start)
    return heading(mdp, f"in one of {starts:,} states" if starts > LISTED_STARTS else "")


def successors_text(mdp: MDP, pair: int, digits: int) -> str:
    """Where a state and action lead. An outcome shows its own reward where those differ."""
    o, places = mdp.outcomes, (*mdp.states, *mdp.terminals)
    own = range(o.first[pair], o.first[pair + 1])
    return ", ".join(
        places[o.successor[i]]
        + (" (ends)" if o.ends[i] and o.successor[i] < mdp.n_states else "")
        + (f": {number(o.probability[i], digits)}" if len(own) > 1 else "")
        + (f" paying {number(o.reward[i], digits)}" if len(set(o.reward[own])) > 1 else "")
        for i in own
    )


def mdp_rows(mdp: MDP, columns: Mapping[str, Array | MDP]) -> Iterator[list[str]]:
    """The header, then a row for each available action. A further column is an array [S, A], or another model."""

    def cell(column: Array | MDP, digits: int, s: int, a: int) -> str:
        if isinstance(column, MDP):
            return successors_text(column, s * mdp.n_actions + a, digits)
        return number(column[s, a], digits)

    own = digits_of(mdp)
    shown: list[tuple[Array | MDP, int]] = [(mdp.rewards, own), (mdp, own)]
    shown += [(x, max(own, digits_of(x)) if isinstance(x, MDP) else digits_for(x)) for x in columns.values()]
    yield ["state", "action", "reward", "next", *columns]
    for s, state in enumerate(mdp.states):
        for k, a in enumerate(mdp.available[s].nonzero()[0]):
            yield ["" if k else state, mdp.actions[a], *(cell(column, digits, s, a) for column, digits in shown)]


def mdp_table(mdp: MDP, policies: Mapping[str, Array | MDP]) -> Table:
    header, *rows = mdp_rows(mdp, policies)
    return table(header, rows)
