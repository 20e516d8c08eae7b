"""`mdpcheck solve`: the optimal values of one MDP, and every optimal action."""

from collections.abc import Iterator
from typing import Annotated, Any

from typer import Argument, Option

from ..options import MDP_HELP, Gamma, Horizon, Json, Layout, Start
from ..output import decimal, emit_json, number, printable

WIDEST = 40  # A longer cell does not widen its column.


def solve(
    mdp: Annotated[str, Argument(metavar="MDP", help=MDP_HELP)],
    gamma: Gamma = None,
    start: Start = None,
    horizon: Horizon = None,
    exact: Annotated[bool, Option("--exact", help="Compute in exact fractions.")] = False,
    layout: Layout = None,
    json: Json = False,
) -> None:
    """Print an MDP's optimal values, and every optimal action."""
    from ... import models
    from ...models.files import load_with_notes
    from ..solution_text import solution_to_json, summary_lines

    loaded = load_with_notes(
        mdp, gamma=gamma, start=start, exact=exact, layout=layout, default_gamma=1 if horizon else None
    )
    result = solution_to_json(models.solve(loaded.mdp, horizon), loaded, horizon)
    if json:
        emit_json(result)
    else:  # The summary comes last, where it stays on the screen below a long table.
        print("\n".join([*_table(result, exact), "", *map(_one_line, summary_lines(result, loaded))]))


def _one_line(text: str) -> str:
    return text if text.isprintable() else printable(text).replace("\n", r"\n")


def _table(result: dict[str, Any], exact: bool) -> Iterator[str]:
    """Plain padded text, since rich takes seconds over thousands of rows."""
    rows = [["state", "value", "optimal actions", *["exact value"] * exact]]
    for state, value in result["values"].items():
        actions = ", ".join(result["optimal_actions"][state]) or "(terminal)"
        rows.append([_one_line(state), decimal(value), _one_line(actions), *([number(value)] if exact else [])])
    widths = [max(len(cell) for cell in column if len(cell) <= WIDEST) for column in zip(*rows)]
    return ("   ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
