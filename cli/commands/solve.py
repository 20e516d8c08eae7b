"""`mdpcheck solve`: the optimal values of one MDP, and every optimal action."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from ..options import MDP_HELP, Gamma, Horizon, Json, Start
from ..output import emit_json, number, printable

if TYPE_CHECKING:
    from ...models.files import Loaded

LISTED = 20  # Names in a sentence. The table and the JSON have them all.
WIDEST = 40  # A longer cell does not widen its column.


def solve(
    mdp: Annotated[str, Argument(metavar="MDP", help=MDP_HELP)],
    gamma: Gamma = None,
    start: Start = None,
    horizon: Horizon = None,
    exact: Annotated[bool, Option("--exact", help="Compute in exact fractions.")] = False,
    layout: Annotated[
        str | None, Option(metavar="SAS|ASS|SSA", help="The axes of the transitions in an .npz file, where S = A.")
    ] = None,
    json: Json = False,
) -> None:
    """Print an MDP's optimal values, and every optimal action."""
    import numpy as np

    from ... import models
    from ...models.files import load_with_notes

    loaded = load_with_notes(
        mdp, gamma=gamma, start=start, exact=exact, layout=layout, default_gamma=1 if horizon else None
    )
    model = loaded.mdp
    with np.errstate(all="ignore"):
        solution = models.solve(model, horizon)
    if not exact and not np.isfinite(solution.v).all():
        raise models.InputError("the values are too large for floats: use --exact, or scale the rewards down")
    places = (*model.states, *model.terminals)
    ended_at = np.unique(model.outcomes.successor[model.outcomes.ends]).tolist() if model.ends.any() else []
    terminal = [places[i] for i in ended_at if i >= model.n_states]
    result = {
        "objective": solution.objective,
        "values": dict(zip(model.states, solution.v.tolist())) | dict.fromkeys(terminal, model.gamma * 0),
        "optimal_actions": solution.optimal_actions | dict.fromkeys(terminal, ()),
        "gamma": model.gamma,
        "horizon": horizon,
        "start": {state: chance for state, chance in zip(model.states, model.start.tolist()) if chance},
        "start_defaulted": loaded.start_defaulted,
        "terminal": terminal,
        "ends_in": [places[i] for i in ended_at if i < model.n_states],
        "ignored_columns": loaded.ignored_columns,
        "blank_cells": loaded.blank_cells,
    }
    if json:
        emit_json(result)
    else:  # The summary comes last, where it stays on the screen below a long table.
        print("\n".join([*_table(result, exact), "", *map(_one_line, _summary(result, loaded, exact))]))


def _one_line(text: str) -> str:
    return text if text.isprintable() else printable(text).replace("\n", r"\n")


def _decimal(x: Any) -> str:
    with suppress(OverflowError):
        if (rounded := float(x)) or not x:
            return number(rounded)
    return "beyond floats"


def _table(result: dict[str, Any], exact: bool) -> Iterator[str]:
    """Plain padded text, since rich takes seconds over thousands of rows."""
    rows = [["state", "value", "optimal actions", *["exact value"] * exact]]
    for state, value in result["values"].items():
        actions = ", ".join(result["optimal_actions"][state]) or "(terminal)"
        rows.append([_one_line(state), _decimal(value), _one_line(actions), *([number(value)] if exact else [])])
    widths = [max(len(cell) for cell in column if len(cell) <= WIDEST) for column in zip(*rows)]
    return ("   ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:LISTED]) + (f" and {len(names) - LISTED:,} more" if len(names) > LISTED else "")


def _summary(result: dict[str, Any], loaded: "Loaded", exact: bool) -> Iterator[str]:
    mdp, horizon, starts = loaded.mdp, result["horizon"], list(result["start"])
    gamma = number(mdp.gamma, 15) + " (the default with a horizon)" * loaded.gamma_defaulted
    yield f"{_count(mdp.n_states, 'state')}, {_count(mdp.n_actions, 'action')}, gamma = {gamma}"
    if horizon:
        yield f"Horizon: {_count(horizon, 'step')}. The actions are those for the first step."
    elif loaded.time_limit:
        yield f"The environment's time limit is not applied. To apply it, give --horizon {loaded.time_limit}."
    if result["terminal"]:
        yield f"Terminal{', as they have no rows' * loaded.terminals_inferred}: {_some(result['terminal'])}"
    if result["ends_in"]:
        yield f"An episode can end on reaching {_some(result['ends_in'])}. The value there is for starting anew."
    if loaded.ignored_columns:
        yield f"Ignored columns: {_some(loaded.ignored_columns)}"
    if loaded.blank_cells:
        yield f"{_count(loaded.blank_cells, 'empty cell')}: an empty probability is 1, and an empty reward is 0."
    if not horizon and mdp.gamma == 1 and any(len(tied) > 1 for tied in result["optimal_actions"].values()):
        yield "At gamma = 1 some choices among tied actions may loop for ever, and then need not earn these values."
    where = starts[0] if len(starts) == 1 else f"a distribution over {_count(len(starts), 'state')}"
    yield f"Start: {where}" + " (the first state, by default; --start sets another)" * loaded.start_defaulted
    objective = result["objective"]
    rounded = f" ({_decimal(objective)})" if exact and objective.denominator != 1 else ""
    yield f"Optimal value from the start: {number(objective)}{rounded}"
