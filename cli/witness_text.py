"""A witness, and what a claim ranges over, in words."""

import numbers
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ..checkers import Claim, Witness
from ..checkers.claims import Case
from ..checkers.claims.axes import axes_of
from ..models import MDP, Ball, Rational
from .digits import digits_for
from .mdp_text import heading, mdp_table
from .output import number, say

GREEK = {"alpha": "α", "beta": "β", "lam": "λ"}  # The inputs of the papers' claims that spell out a letter.
LONGEST_NAME = 20  # A side whose name is longer, or has a space, is not named again beside its value.


def value_text(x: object, digits: int | None = None) -> str:
    if isinstance(x, np.ndarray) and x.dtype.kind == "f" and not digits:
        digits = digits_for(x, least=6)
    if isinstance(x, list | tuple) or (isinstance(x, np.ndarray) and x.ndim):
        return f"({', '.join(value_text(part, digits) for part in x)})"
    x = x[()] if isinstance(x, np.ndarray) else x
    x = x.simplified() if isinstance(x, Ball) else x
    if isinstance(x, Ball):
        return x.decimal(6)
    return (
        number(x, digits or (digits_for(x, least=6) if isinstance(x, float) else 6))
        if isinstance(x, numbers.Real)
        else str(x)
    )


class Shown(NamedTuple):
    """A witness's inputs and working, under the claim's own names, and what it says of the two sides."""

    inputs: dict[str, Any]  # Those with an entry for each state and action. They label the diagram too.
    columns: dict[str, Any]  # Those, and such working.
    lines: list[str]  # All the rest.
    sides: str
    caveat: str  # How the sides were compared, unless that was in fractions.


def _by_pair(claim: Claim, inputs: Mapping[str, Any]) -> dict[str, Any]:
    """The inputs that have an entry for each state and action."""
    return {name: x for name, x in inputs.items() if isinstance(x, MDP) or claim.domain.inputs[name].space.axes == "sa"}


def shown(witness: Witness) -> Shown:
    mdp, axes = witness.mdp, axes_of(witness)
    symbols = (GREEK if witness.claim.has_id else {}) | dict(witness.written.symbols)
    # A theorem's equations may have moved an input from the value that was drawn.
    drawn = {name: x for name, x in witness.inputs.items() if not (witness.claim.theorem and name in witness.working)}
    paired = _by_pair(witness.claim, drawn)
    inputs = {symbols.get(name, name): x for name, x in paired.items()}
    rest = {symbols.get(name, name): x for name, x in drawn.items() if name not in paired} | dict(witness.working)
    tables = {
        name: x
        for name, x in rest.items()
        if axes.working.get(name) == "sa" and np.shape(x) == mdp.rewards.shape and name not in inputs
    }
    in_the_sentence = () if witness.index else [x for x in witness.written[:2] if x not in drawn]
    lines = [f"{name} = {value_text(x)}" for name, x in rest.items() if name not in (*tables, *in_the_sentence)]
    return Shown(inputs, inputs | tables, lines, _sides_text(witness, axes.sides), _caveat(witness))


def _entry_text(witness: Witness, axes: str) -> str:
    names = {"s": ("state", witness.mdp.states), "a": ("action", witness.mdp.actions)}
    if witness.written.indices:
        return "at " + ", ".join(f"{index} = {at}" for index, at in witness.written.indices)
    if len(axes) != len(witness.index) or not names.keys() & set(axes):
        return f"at entry {list(witness.index)}" if witness.index else ""
    places = (f"{names[x][0]} {names[x][1][k]}" if x in names else f"entry {k}" for x, k in zip(axes, witness.index))
    return "at " + ", ".join(places)


def _name_text(name: Any, otherwise: str) -> str:
    if name is None or isinstance(name, str):
        return name or otherwise
    from .formulas import to_text

    return to_text(name)


def _is_a_number(name: str) -> bool:
    return bool(re.fullmatch(r"[-−]?[\d./]+(e-?\d+)?", name))


def _sides_text(witness: Witness, axes: str) -> str:
    subject = f"The step on line {witness.step.line}" if witness.step else "The claim"
    entry = _entry_text(witness, axes)
    if witness.is_truth_value:
        return f"{subject} {'gives' if witness.step else 'returns'} {not witness.lhs} here{entry and ' '}{entry}."
    relation = witness.actual_relation
    if witness.is_enclosed and Ball(witness.lhs).order(witness.rhs) is None:
        relation = "≈"
    elif not witness.mdp.is_exact or (witness.inexact and not witness.breaks):  # In floats, and no failure.
        relation = witness.relation if witness.lhs < witness.rhs and witness.relation != "=" else "≈"
    lhs, rhs = (x if isinstance(x, str) else number(x) for x in witness.decimals())
    first, found, second = witness.as_written(lhs, relation, rhs)
    left, needed, right = witness.as_written(witness.written.lhs, witness.relation, witness.written.rhs)
    left, right = _name_text(left, "lhs"), _name_text(right, "rhs")
    here = f"{subject} needs {left} {needed} {right}. Here{entry and ', '}{entry}{entry and ','}"
    if max(len(left), len(right)) > LONGEST_NAME or " " in left + right:
        return f"{here} its sides are {first} {found} {second}."
    first, second = (
        value if _is_a_number(name) else f"{name} = {value}" for name, value in ((left, first), (right, second))
    )
    return f"{here} {first} {found} {second}."


def case_title(witness: Witness, opposite: bool) -> str:
    """`opposite` says that it was sought as an example of something that can happen."""
    if not witness.breaks:
        return "The stored case"
    if opposite:
        return "The example, which breaks the opposite claim"
    return "The case that fails in floats" if witness.inexact else "The counterexample"


def _caveat(witness: Witness) -> str:
    if not witness.inexact:
        is_apart = witness.is_enclosed and witness.breaks
        return "The sides were enclosed in ball arithmetic, and the enclosures are apart." if is_apart else ""
    if not witness.breaks:
        return f"This case cannot be judged exactly ({witness.inexact}). {witness.advice}"
    margin = "It does so" if witness.is_truth_value else f"The margin is {abs(witness.lhs - witness.rhs):.3g},"
    return (
        f"{margin} in floats. The claim cannot run exactly ({witness.inexact}), so this is not a refutation. "
        f"{witness.advice}"
    )


def print_witness(witness: Witness) -> None:
    case = shown(witness)
    if witness.claim.has_mdp:
        say(heading(witness.mdp))
        say(mdp_table(witness.mdp, case.columns))
        say("")
    for line in case.lines:
        say(line)
    say(case.sides, style="bold")
    if case.caveat:
        say(case.caveat)


def print_inputs(claim: Claim, case: Case) -> None:
    """A case that has no sides to show."""
    columns = _by_pair(claim, case.inputs)
    say("")
    if claim.has_mdp:
        say(heading(case.mdp))
        say(mdp_table(case.mdp, columns))
    for name, x in case.inputs.items():
        if name not in columns:
            say(f"{name} = {value_text(x)}")


def scope_text(claim: Claim) -> str:
    def span(low: Rational | int, high: Rational | int) -> str:
        return f"{float(low):g}" if low == high else f"{float(low):g} to {float(high):g}"

    domain = claim.domain
    if not claim.has_mdp:
        return f"values of {', '.join(domain.inputs)}"
    return (
        f"states {span(*domain.states)}, actions {span(*domain.actions)}, γ {span(*domain.gamma)}, "
        f"rewards {span(*domain.rewards)}, {', '.join(domain.families) or 'every family'}"
    )
