"""`mdpcheck solve`: the optimal values of one MDP, and every optimal action."""

from typing import Annotated

from typer import Argument, Option

from ..options import MDP_HELP, Gamma, Horizon, Json, Layout, Start
from ..output import emit_json


def solve(
    mdp: Annotated[str, Argument(metavar="MDP", help=MDP_HELP)],
    gamma: Gamma = None,
    start: Start = None,
    horizon: Horizon = None,
    steps: Annotated[bool, Option("--steps", help="With --horizon, give every step's values and actions.")] = False,
    average: Annotated[bool, Option("--average", help="Maximise the long-run average reward a step.")] = False,
    exact: Annotated[bool, Option("--exact", help="Compute in exact fractions.")] = False,
    layout: Layout = None,
    json: Json = False,
) -> None:
    """Print an MDP's optimal values, and every optimal action."""
    from ... import models
    from ...models.files import load_with_notes
    from ..solution_text import average_to_json, solution_to_json, solution_to_text, steps_to_json

    if average and (horizon or gamma is not None):
        raise models.InputError(
            f"--average looks at the undiscounted long run, so it takes no --{'horizon' if horizon else 'gamma'}"
        )
    if steps and not horizon:
        raise models.InputError("--steps needs --horizon")
    loaded = load_with_notes(
        mdp, gamma=gamma, start=start, exact=exact, layout=layout, default_gamma=1 if horizon or average else None
    )
    if average:
        result = average_to_json(models.solve_average(loaded.mdp), loaded)
    else:
        best = models.solve(loaded.mdp, horizon)
        result = solution_to_json(best, loaded, horizon) | ({"steps": steps_to_json(best)} if steps else {})
    if json:
        emit_json(result)
    else:
        print(solution_to_text(result, loaded))
