"""What `tighten` found, as text, as JSON and as a plot."""

from collections.abc import Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from math import inf
from typing import Any

from ..checkers.searching.wording import on_defaults
from ..checkers.tightening import Ratio, Tightening
from ..models import MDP, mdp_to_json
from .output import counted, say, table
from .witness_text import print_inputs


def _formula(result: Tightening) -> str:
    assert result.factor
    return str(result.factor.formula).replace("gamma", "γ").replace("**", "^").replace("*", "·").replace("-", "−")


def _ratio_text(x: Any, rounding: str = ROUND_FLOOR) -> str:
    """To five digits. What is attained is rounded down, and what is proved up, so that each stays true."""
    if x is None or x == inf:
        return "" if x is None else "∞"
    return f"{float(Context(5, rounding).divide(int(x.numerator), int(x.denominator))):.10g}"


def _print_ratios(ratios: Sequence[Ratio], proved: Sequence[Ratio] = ()) -> None:
    sizes, gammas = sorted({each.states for each in ratios}), dict.fromkeys(each.gamma for each in ratios)
    found = {(each.gamma, each.states): each.ratio for each in ratios}
    last = {each.gamma: [_ratio_text(each.proved, ROUND_CEILING)] for each in proved}
    rows = [[gamma, *(_ratio_text(found.get((gamma, n))) for n in sizes), *last.get(gamma, ())] for gamma in gammas]
    say(table(["γ", *(counted(n, "state") for n in sizes), *["proved"] * bool(proved)], rows))


def print_tightening(result: Tightening) -> None:
    if result.factor:
        say(f"{result.claim.name}: lhs ≤ c·rhs is proved for every size, with c = {_formula(result)}", style="bold")
        for remark in on_defaults(result.defaults):
            say(remark)
    else:
        say(f"{result.claim.name}: no proved factor", style="bold")
        say(result.unproved)
    say("\nThe largest lhs/rhs found in exact cases:")
    _print_ratios(result.ratios, result.by_gamma if result.factor else ())
    if result.seems_unbounded:
        say("The ratio keeps rising as the right side tends to 0, so probably no factor is enough.")
    if any(each.ratio == inf for each in result.ratios):
        say("No positive factor is enough: a case has lhs > 0 ≥ rhs.")
    if result.growth is not None:
        say(f"Between the last two γ, the ratios found grow like 1/(1 − γ)^{round(result.growth, 1) + 0:.1f}.")
    if result.meets:
        say("The two meet: at each γ a case comes within 1% of the proved factor.")
    elif result.factor:
        say("The two do not meet. The least factor lies between them.")
    if result.deterministic:
        say("\nIn deterministic MDPs, where each further state can add one step of depth:")
        _print_ratios(result.deterministic)
        if result.grows_with_depth:
            say(f"At γ = {result.deterministic[0].gamma} the ratio grows with the depth.")
    best = result.example
    ratio = "= ∞" if best.ratio == inf else f"≥ {_ratio_text(best.ratio)}" if best.is_lower_bound else f"= {best.ratio}"
    say(f"\nThis case has lhs/rhs {ratio}:")
    print_inputs(result.claim, best.case)


def _ratio_to_json(found: Ratio) -> dict[str, Any]:
    inputs = {name: mdp_to_json(x) if isinstance(x, MDP) else x for name, x in found.case.inputs.items()}
    return {
        "gamma": found.gamma,
        "states": found.states,
        "ratio": "inf" if found.ratio == inf else found.ratio,
        "proved": found.proved,
        "mdp": mdp_to_json(found.case.mdp),
        "inputs": inputs,
    }


def tightening_to_json(result: Tightening) -> dict[str, Any]:
    return {
        "factor": str(result.factor.formula) if result.factor else None,
        "unproved": result.unproved or None,
        "growth": result.growth,
        "meets": result.meets,
        "seems_unbounded": result.seems_unbounded,
        "deterministic": list(map(_ratio_to_json, result.deterministic)),
        "ratios": list(map(_ratio_to_json, result.ratios)),
    }


def ratio_plot(result: Tightening, kind: str) -> bytes:
    """Against the horizon. Only finite, positive numbers have a place on its logarithmic axes."""
    from matplotlib.figure import Figure

    from .plots import COLOURS, file_of

    def points(ratios: list[Ratio], field: str) -> tuple[list[float], list[float]]:
        shown = [each for each in ratios if each.gamma < 1 and 0 < (getattr(each, field) or 0) < inf]
        return [float(1 / (1 - each.gamma)) for each in shown], [float(getattr(each, field)) for each in shown]

    figure = Figure(figsize=(6.4, 4.2), layout="constrained")
    axes = figure.subplots()
    if result.factor:
        axes.plot(*points(result.by_gamma, "proved"), "k--", zorder=3, label=f"proved: {_formula(result)}")
    for states, colour, marker in zip(sorted({each.states for each in result.ratios}), COLOURS, "os^x"):
        own = [each for each in result.ratios if each.states == states]
        label = f"attained with {counted(states, 'state')}"
        axes.plot(*points(own, "ratio"), marker, color=colour, markersize=9, fillstyle="none", label=label)
    axes.set(xscale="log", yscale="log", xlabel="1/(1 − γ)", ylabel="lhs / rhs")
    axes.set_title(result.claim.name, parse_math=False)
    axes.legend(frameon=False)
    return file_of(figure, kind)
