"""A solved MDP as JSON and in words."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ..models import Array, AverageSolution, Solution
from ..models.arithmetic.conversions import decimal
from ..models.files import Loaded
from .output import counted, number, printable

WIDEST = 40  # A longer cell does not widen its column.
LISTED = 20  # Names in a sentence. The table and the JSON have them all.


def solution_to_json(solution: Solution, loaded: Loaded, horizon: int | None) -> dict[str, Any]:
    return _document(solution, loaded, horizon, values=solution.v)


def average_to_json(solution: AverageSolution, loaded: Loaded) -> dict[str, Any]:
    """`values` are the gains, so that `objective` is still their mean over the start."""
    document = _document(solution, loaded, None, values=solution.gain, gain=solution.gain, bias=solution.bias)
    return document | {"gamma": None, "stationary": dict(zip(loaded.mdp.states, solution.stationary.tolist()))}


def steps_to_json(solution: Solution) -> list[dict[str, Any]]:
    """For each step, the values from there on and one best action in each state."""
    states, actions, steps = solution.mdp.states, solution.mdp.actions, solution.by_step
    return [
        {"values": dict(zip(states, v.tolist())), "policy": {s: actions[a] for s, a in zip(states, policy.argmax(-1))}}
        for v, policy in zip(steps.v, steps.policy)
    ]


def _document(
    solution: Solution | AverageSolution, loaded: Loaded, horizon: int | None, **by_state: Array
) -> dict[str, Any]:
    model = loaded.mdp
    places = (*model.states, *model.terminals)
    ended_at = np.unique(model.outcomes.successor[model.outcomes.ends]).tolist() if model.ends.any() else []
    terminal = [places[i] for i in ended_at if i >= model.n_states]
    at_the_end = dict.fromkeys(terminal, model.gamma * 0)
    return {
        "objective": solution.objective,
        **{name: dict(zip(model.states, x.tolist())) | at_the_end for name, x in by_state.items()},
        "optimal_actions": solution.optimal_actions | dict.fromkeys(terminal, ()),
        "gamma": model.gamma,
        "horizon": horizon,
        "time_limit": loaded.time_limit,
        "start": {state: chance for state, chance in zip(model.states, model.start.tolist()) if chance},
        "start_defaulted": loaded.start_defaulted,
        "terminal": terminal,
        "ends_in": [places[i] for i in ended_at if i < model.n_states],
        "ignored_columns": loaded.ignored_columns,
        "ignored_variables": loaded.ignored_variables,
        "commented_rows": loaded.commented_rows,
        "blank_cells": loaded.blank_cells,
    }


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:LISTED]) + (f" and {len(names) - LISTED:,} more" if len(names) > LISTED else "")


def summary_lines(result: dict[str, Any], loaded: Loaded) -> Iterator[str]:
    """Of what `solution_to_json` or `average_to_json` returns."""
    mdp, horizon, starts = loaded.mdp, result["horizon"], list(result["start"])
    gamma = number(mdp.gamma, 15) + " (the default with a horizon)" * loaded.gamma_defaulted
    average = "gain" in result
    setting = "average reward, with no discount" if average else f"gamma = {gamma}"
    yield f"{counted(mdp.n_states, 'state')}, {counted(mdp.n_actions, 'action')}, {setting}"
    if "steps" in result:
        yield f"Horizon: {counted(horizon, 'step')}. Where actions tie, one is shown."
    elif horizon:
        yield f"Horizon: {counted(horizon, 'step')}. The actions are those for the first step; --steps gives them all."
    elif loaded.time_limit and not average:
        yield f"The environment's time limit is not applied. To apply it, give --horizon {loaded.time_limit}."
    if result["terminal"]:
        yield f"Terminal{', as they have no rows' * loaded.terminals_inferred}: {_some(result['terminal'])}"
    if result["ends_in"]:
        yield f"An episode can end on reaching {_some(result['ends_in'])}. The value there is for starting anew."
    if loaded.ignored_columns:
        yield f"Ignored columns: {_some(loaded.ignored_columns)}"
    if loaded.ignored_variables:
        yield f"Ignored variables: {_some(loaded.ignored_variables)}"
    if lines := list(map(str, loaded.commented_rows)):
        yield f"Rows that are commented out: line{'s' * (len(lines) > 1)} {_some(lines)}"
    if loaded.blank_cells:
        yield f"{counted(loaded.blank_cells, 'empty cell')}: an empty probability is 1, and an empty reward is 0."
    if average and mdp.ends.any():
        yield "An episode that ends earns 0 from then on, so its gain is 0 and its total reward is the bias."
    if (
        not (horizon or average)
        and mdp.gamma == 1
        and any(len(tied) > 1 for tied in result["optimal_actions"].values())
    ):
        yield "At gamma = 1 some choices among tied actions may loop for ever, and then need not earn these values."
    where = starts[0] if len(starts) == 1 else f"a distribution over {counted(len(starts), 'state')}"
    yield f"Start: {where}" + " (the first state, by default; --start sets another)" * loaded.start_defaulted
    objective = result["objective"]
    rounded = f" ({decimal(objective)})" if mdp.is_exact and objective.denominator != 1 else ""
    yield f"Optimal {'gain' if average else 'value'} from the start: {number(objective)}{rounded}"


def solution_to_text(result: dict[str, Any], loaded: Loaded) -> str:
    """The summary comes last, where it stays on the screen below a long table."""
    rows = (_step_rows if "steps" in result else _state_rows)(result, loaded.mdp.is_exact)
    return "\n".join([*_table(list(rows)), "", *map(_one_line, summary_lines(result, loaded))])


def _one_line(text: str) -> str:
    return text if text.isprintable() else printable(text).replace("\n", r"\n")


def _state_rows(result: dict[str, Any], exact: bool) -> Iterator[list[str]]:
    columns = {name: result[name] for name in ("gain", "bias")} if "gain" in result else {"value": result["values"]}
    yield ["state", *columns, "optimal actions", *(f"exact {name}" for name in columns if exact)]
    for state, tied in result["optimal_actions"].items():
        values, actions = [column[state] for column in columns.values()], ", ".join(tied) or "(terminal)"
        yield [_one_line(state), *map(decimal, values), _one_line(actions), *map(number, values * exact)]


def _step_rows(result: dict[str, Any], exact: bool) -> Iterator[list[str]]:
    yield ["step", "state", "value", "action", *["exact value"] * exact]
    for t, step in enumerate(result["steps"]):
        for state, value in step["values"].items():
            yield [
                str(t),
                _one_line(state),
                decimal(value),
                _one_line(step["policy"][state]),
                *map(number, [value] * exact),
            ]


def _table(rows: list[list[str]]) -> Iterator[str]:
    """Plain padded text, since rich takes seconds over thousands of rows."""
    widths = [max(len(cell) for cell in column if len(cell) <= WIDEST) for column in zip(*rows)]
    return ("   ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
