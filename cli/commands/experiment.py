"""`mdpcheck experiment`"""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Context, Option

from ..options import Json, Seed
from ..output import emit_json, progress, say, table


def _setting(words: str, *flag: str) -> Any:
    return Option(*flag, help=words, show_default=False)


def experiment(
    context: Context,
    name: Annotated[str, Argument(help="figure1, figure2, coach-bias or reward-switch.")],
    out: Annotated[
        Path | None,
        Option("--out", "-o", help="The picture: .png, .svg or .pdf. NAME.png by default, beside NAME-data.json."),
    ] = None,
    seed: Seed = 0,
    as_json: Json = False,
    quick: Annotated[bool, Option("--quick", help="A small version, which takes about a second.")] = False,
    runs: Annotated[int | None, _setting("Runs behind each curve or cell.")] = None,
    tuning_runs: Annotated[int | None, _setting("Runs for each setting tried (figure1, reward-switch).")] = None,
    episodes: Annotated[int | None, _setting("Episodes in a run (figure1, figure2).")] = None,
    steps: Annotated[int | None, _setting("Steps in an episode (figure1), or to a switch (reward-switch).")] = None,
    size: Annotated[int | None, _setting("The side of the grid (figure1, reward-switch).")] = None,
    gamma: Annotated[str | None, _setting("The discount, such as 0.9 or 9/10 (figure1, reward-switch).")] = None,
    slip: Annotated[str | None, _setting("The chance of stepping sideways (figure1, reward-switch).")] = None,
    lam: Annotated[str | None, _setting("COACH's trace decay (figure1).", "--lambda")] = None,
    refresh: Annotated[int | None, _setting("Steps between advantage evaluations; 0 is an episode (figure1).")] = None,
    frozen: Annotated[bool | None, _setting("Move θ only between episodes (figure1).", "--frozen")] = None,
    undiscounted: Annotated[
        bool | None, _setting("Leave out the discounted return (figure1).", "--undiscounted")
    ] = None,
    points: Annotated[int | None, _setting("Values of γ and of λ (figure2).")] = None,
    alpha: Annotated[str | None, _setting("The step size (figure2).")] = None,
    mdps: Annotated[int | None, _setting("Random MDPs (coach-bias).")] = None,
    states: Annotated[int | None, _setting("States in each (coach-bias).")] = None,
    actions: Annotated[int | None, _setting("Actions in each (coach-bias).")] = None,
    features: Annotated[int | None, _setting("Parameters of a shared policy (coach-bias).")] = None,
    iterations: Annotated[int | None, _setting("Steps towards the limit (coach-bias).")] = None,
    switches: Annotated[int | None, _setting("Changes of reward (reward-switch).")] = None,
    sweeps: Annotated[int | None, _setting("Sweeps in a partial plan (reward-switch).")] = None,
) -> None:
    """Run an experiment, say what it shows, and write its picture and data."""
    from ...checkers.experiments import find_experiment
    from ...models.files.writing import plain, write_atomically
    from ..destinations import PICTURES, check_experiment_data, check_file

    chosen = find_experiment(name)
    out = out or Path(f"{name}.png")
    data_file = out.parent / f"{out.stem}-data.json"
    check_file(out, "the picture", PICTURES)
    check_experiment_data(data_file)
    common = ("name", "out", "seed", "as_json", "quick")
    settings = {key: value for key, value in context.params.items() if key not in common and value is not None}
    with progress(name) as advance:
        result = chosen.run(seed, advance, quick=quick, **settings)

    from ..plots import picture

    document = asdict(result)
    write_atomically(data_file, json.dumps(plain(document)) + "\n")
    write_atomically(out, picture(result, out.suffix[1:].lower()))
    if as_json:
        return emit_json(document | {"files": {"picture": out, "data": data_file}})
    say(result.title, style="bold")
    say(", ".join(f"{key} {value}" for key, value in result.settings.items()))
    for heading, lines in (("Method", result.method), ("Findings", result.findings)):
        say(f"\n{heading}", style="bold")
        say("\n".join(f"- {line}" for line in lines))
    say()
    say(table(list(result.summary[0]), (list(row.values()) for row in result.summary)))
    say(f"\nWrote {out} and {data_file}")
