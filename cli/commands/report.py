"""`mdpcheck report`: claims, audits, an MDP and the experiments, as one page."""

import sys
from collections.abc import Mapping
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Context, Option

from ..options import MDP_HELP, Gamma, Horizon, Layout, Seed, Start
from ..output import progress, say

if TYPE_CHECKING:
    from ...checkers import Finding
    from ...checkers.experiments import Result

TARGETS_HELP = "Ids such as ecoach.theorem2, prefixes such as coach, FILE.py or FILE.py:NAME."
AUDIT_HELP = "An update rule to audit. It may be repeated."
EXPERIMENTS_HELP = "Whether to run the four experiments. By default, only for the page on both papers."
PAPERS_AUDITS = ["coach", "e-coach"]


def _for_audits(metavar: str, flag: str, name: str = "", least: int | None = None) -> Any:
    return Option(name or flag, metavar=metavar, min=least, help=f"For each audit, as audit {flag}.")


def report(
    context: Context,
    targets: Annotated[list[str] | None, Argument(help=TARGETS_HELP, show_default=False)] = None,
    out: Annotated[Path, Option("--out", "-o", metavar="FILE.html", help="The page.")] = Path("report.html"),
    seed: Seed = 0,
    rules: Annotated[list[str] | None, Option("--audit", metavar="AGENT|FILE.py:NAME", help=AUDIT_HELP)] = None,
    scenario: Annotated[list[str] | None, _for_audits("NAME", "--scenario")] = None,
    kind: Annotated[str | None, _for_audits("KIND", "--kind")] = None,
    expect: Annotated[list[str] | None, _for_audits("NAME[=VALUE]", "--expect")] = None,
    allow: Annotated[list[str] | None, _for_audits("CAUSE", "--allow")] = None,
    kl: Annotated[str | None, _for_audits("NUMBER", "--kl")] = None,
    entropy: Annotated[str | None, _for_audits("NUMBER", "--entropy")] = None,
    episodes: Annotated[int | None, _for_audits("N", "--episodes", least=1)] = None,
    feedback: Annotated[str | None, _for_audits("KIND", "--feedback")] = None,
    lam: Annotated[str | None, _for_audits("NUMBER", "--lambda")] = None,
    audit_gamma: Annotated[str | None, _for_audits("NUMBER", "--gamma", "--audit-gamma")] = None,
    mdp: Annotated[str | None, Option("--mdp", metavar="MDP", help=f"An MDP to draw and solve. {MDP_HELP}")] = None,
    gamma: Gamma = None,
    start: Start = None,
    horizon: Horizon = None,
    exact: Annotated[bool, Option("--exact", help="Solve the MDP in exact fractions.")] = False,
    layout: Layout = None,
    experiments: Annotated[bool | None, Option(help=EXPERIMENTS_HELP, show_default=False)] = None,
    quick: Annotated[bool, Option("--quick", help="Run small versions of the experiments.")] = False,
) -> None:
    """Write one self-contained HTML page.

    With no claim, --audit or --mdp, it covers both papers, the audits of COACH and E-COACH, and the experiments.
    Otherwise it covers what is named. Exits 0 once the page is written, whatever the verdicts.
    """
    from ... import checkers
    from ...models import InputError
    from ...models.files.writing import write_atomically
    from ..destinations import check_file, never_read
    from ..report import page

    whole = not (targets or rules) and mdp is None
    audited = rules or PAPERS_AUDITS * whole
    auditing = _given({"scenario": scenario, "allow": allow, "feedback": feedback, "lambda": lam, "gamma": audit_gamma})
    auditing |= _given({"kind": kind, "expect": expect, "kl": kl, "entropy": entropy, "episodes": episodes})
    solving = _given({"gamma": gamma, "start": start, "horizon": horizon, "exact": exact, "layout": layout})
    own_auditing = {"audit-gamma" if name == "gamma" else name: value for name, value in auditing.items()}
    if solving and mdp is None:
        hint = ". The audits' γ is --audit-gamma" * ("gamma" in solving and bool(audited))
        raise InputError(f"--{next(iter(solving))} describes an MDP: give --mdp too{hint}")
    if auditing and not audited:
        raise InputError(f"--{next(iter(own_auditing))} is for an audit: give --audit too")
    if quick and experiments is False:
        raise InputError("give --quick or --no-experiments, not both")
    check_file(out, "the page", (".html", ".htm"))
    context.with_resource(never_read(out))

    with redirect_stdout(sys.stderr):  # What a user's code prints is no part of the result.
        _load_user_files(targets or [], audited)
        model = None if mdp is None else _model(mdp, solving)
        options = {"lam" if name == "lambda" else name: value for name, value in auditing.items()}
        audits = [checkers.audit(rule, seed=seed, **options) for rule in dict.fromkeys(audited)]
        findings = _findings(targets or [], seed) if targets or whole else ()
    results = _experiments(seed, quick) if experiments or quick or (whole and experiments is None) else []

    chosen = {"audit": rules, **own_auditing, "mdp": mdp, **solving, "experiments": experiments, "quick": quick}
    chosen |= {"no-experiments": experiments is False, "seed": seed}
    command = ["report", *(targets or ()), *_flags(_given(chosen)), "-o", out.name]
    shown: dict[str, Any] = {"seed": seed, "command": command, "audit_flags": _flags(auditing), "quick": quick}
    write_atomically(out, page(findings, audits, results, model=model, **shown))
    if failed := [finding.entry.id for finding in findings if not finding.as_expected]:
        say(f"{len(failed)} of {len(findings)} did not get the expected verdict: {', '.join(failed)}", style="bold red")
    say(f"Wrote {out}")


def _given(options: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value or value == ""}


def _flags(options: Mapping[str, object]) -> list[str]:
    """The options as a command line spells them."""
    pairs = [(name, x) for name, value in options.items() for x in (value if isinstance(value, list) else [value])]
    return [word for name, x in pairs for word in ([f"--{name}"] if x is True else [f"--{name}", str(x)])]


def _load_user_files(targets: list[str], rules: list[str]) -> None:
    """Before the work, which may take minutes, so that a wrong name or a clash with --out is found at once."""
    from ...checkers.files.user_modules import is_user_target, load_function
    from ...checkers.targets import find_entries

    for target in filter(is_user_target, targets):
        find_entries(target)
    for rule in filter(is_user_target, rules):
        load_function(rule)


def _model(name: str, options: Mapping[str, Any]) -> dict[str, Any]:
    from ... import models
    from ...models.files import load_with_notes
    from ..solution_text import solution_to_json, summary_lines

    horizon, reading = options.get("horizon"), {key: value for key, value in options.items() if key != "horizon"}
    loaded = load_with_notes(name, default_gamma=1 if horizon else None, **reading)
    solution = models.solve(loaded.mdp, horizon)
    notes = list(summary_lines(solution_to_json(solution, loaded, horizon), loaded))
    return {"name": name, "solution": solution, "notes": notes, "command": ["solve", name, *_flags(options)]}


def _findings(targets: list[str], seed: int) -> tuple["Finding", ...]:
    """Of the targets and of their repairs, so that a repair is never offered unchecked."""
    from ...checkers import verify
    from ...checkers.targets import find_entries

    repairs = [entry.repair for entry in find_entries(targets) if entry.repair] if targets else []
    with progress("verifying") as advance:
        findings = verify([*targets, *repairs], seed, jobs=0, progress=advance)
    return tuple({finding.entry.id: finding for finding in findings}.values())  # FILE.py and FILE.py:NAME overlap.


def _experiments(seed: int, quick: bool) -> list["Result"]:
    from ...checkers.experiments import EXPERIMENTS

    results = []
    for name, experiment in EXPERIMENTS.items():
        with progress(name) as advance:
            results.append(experiment.run(seed, advance, quick=quick))
    return results
