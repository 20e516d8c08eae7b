"""What `tighten` found, as text, as JSON and as a plot."""

from math import inf
from typing import Any

from ..checkers.tightening import Ratio, Tightening
from ..models import MDP, mdp_to_json
from .findings_text import print_inputs
from .output import counted, decimal, say, table


def _formula(result: Tightening) -> str:
    assert result.factor
    return str(result.factor.formula).replace("gamma", "γ").replace("**", "^").replace("*", "·").replace("-", "−")


def _ratio_text(x: Any) -> str:
    return "" if x is None else "∞" if x == inf else decimal(x, 5)


def print_tightening(result: Tightening) -> None:
    if result.factor:
        say(f"{result.claim.name}: lhs ≤ c·rhs is proved for every size, with c = {_formula(result)}", style="bold")
    else:
        say(f"{result.claim.name}: no proved factor", style="bold")
        say(result.unproved)
    say("\nThe largest lhs/rhs found in exact cases, by the number of states:")
    sizes = sorted({each.states for each in result.ratios})
    found = {(each.gamma, each.states): each.ratio for each in result.ratios}
    rows = [
        [best.gamma, *(_ratio_text(found.get((best.gamma, n))) for n in sizes), _ratio_text(best.proved)]
        for best in result.by_gamma
    ]
    headers = ["γ", *map(str, sizes), "proved" if result.factor else ""]
    say(table(headers, rows))
    if any(each.ratio == inf for each in result.ratios):
        say("No positive factor is enough: a case has lhs > 0 ≥ rhs.")
    if result.growth is not None:
        say(f"Between the last two γ, the ratios found grow like 1/(1 − γ)^{round(result.growth, 1) + 0:.1f}.")
    if result.meets:
        say("The two meet: at each γ a case comes within 1% of the proved factor.")
    elif result.factor:
        say("The two do not meet. The least factor lies between them.")
    best = max(result.by_gamma, key=lambda each: (each.ratio == inf, -each.gamma))
    say(f"\nThis case has lhs/rhs = {'∞' if best.ratio == inf else best.ratio}:")
    print_inputs(best.case)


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
