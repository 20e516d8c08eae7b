"""The templates, and what they may call. Every value is escaped as it is written, unless it is `Markup`."""

import shlex
from base64 import b64encode
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from importlib.metadata import version
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from ...checkers import Audit, Finding
from ...checkers.ledger import Kind, Searched
from ...checkers.searching.wording import outcome, remarks
from ...models import MDP, Solution
from ...models.arithmetic.conversions import decimal
from .. import audit_text, findings_text, findings_theorems, mdp_text, witness_text
from ..digits import digits_for
from ..output import counted, number, printable
from . import diagram, related, typesetting

if TYPE_CHECKING:
    from ...checkers.experiments import Result

MOST_OUTCOMES = 1_000  # In a table of transitions.
MOST_VALUES = 1_000  # States in a table of values.


def page(
    findings: Sequence[Finding] = (),
    audits: Sequence[Audit] = (),
    experiments: Sequence["Result"] = (),
    *,
    model: Mapping[str, Any] | None = None,
    seed: int = 0,
    command: Sequence[str] = (),
    audit_flags: Sequence[str] = (),
    quick: bool = False,
) -> str:
    """The whole page. `model` has an MDP's name, solution and notes. The rest is for the commands that it shows."""
    return _environment().get_template("page.html").render(locals(), version=version("mdpcheck"))


def fragment(template: str, macro: str, result: object) -> str:
    """One result, by that macro of that template, with the styles that it needs."""
    return _environment().get_template("notebook.html").render(locals())


def _rows_that_fit(mdp: MDP, rows: Iterable[list[str]]) -> list[list[str]]:
    """The header and the first rows of a table that has a row for each available action."""
    sizes = np.diff(mdp.outcomes.first)[mdp.available.ravel()]
    return list(islice(rows, 1 + int(np.count_nonzero(sizes.cumsum() <= MOST_OUTCOMES))))


def _first_solution(solution: Solution) -> Solution:
    """Of a batch."""
    first = (0,) * len(solution.mdp.batch_shape)
    return solution[first] if first else solution


def _grouped(findings: Sequence[Finding]) -> dict[str, list[Finding]]:
    """By the title of their topic, in the order of first appearance."""
    groups: dict[str, list[Finding]] = {}
    for finding in findings:
        groups.setdefault(finding.entry.topic_title or finding.entry.topic or "Your claims", []).append(finding)
    return groups


def _anchor(claim_id: str) -> str:
    """The id itself for a claim of the papers. Any other character is spelt by its code."""
    return "".join(c if c.isascii() and (c.isalnum() or c in ".-") else f"_{ord(c):x}_" for c in claim_id)


def _picture(result: "Result", narrow: bool = False) -> str:
    from ..plots import picture

    return "data:image/png;base64," + b64encode(picture(result, narrow=narrow)).decode()


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        extensions=["jinja2.ext.do"],
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: value if isinstance(value, Markup) else printable(value),
    )
    environment.globals.update(
        audit_text=audit_text,
        findings_text=findings_text,
        findings_theorems=findings_theorems,
        mdp_text=mdp_text,
        witness_text=witness_text,
        outcome=outcome,
        remarks=remarks,
        diagram=diagram,
        rows_that_fit=_rows_that_fit,
        Kind=Kind,
        digits_for=digits_for,
        missing_discount=related.missing_discount,
        zip=zip,
        MOST_VALUES=MOST_VALUES,
    )
    environment.tests.update(searched=lambda evidence: isinstance(evidence, Searched))
    environment.filters.update(
        anchor=_anchor,
        decimal=decimal,
        first_solution=_first_solution,
        formula_lines=typesetting.formula_lines,
        grouped=_grouped,
        number=number,
        picture=_picture,
        prose=typesetting.prose,
        shell=lambda words: shlex.join(map(str, words)),
        counted=counted,
        px=lambda x: f"{x:.1f}",
        point=lambda point: "{:.1f},{:.1f}".format(*point),
    )
    return environment
