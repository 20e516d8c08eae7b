"""A finding's statement and its cases. Its prose goes in comments, for an author to put in other words."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from ...checkers import Witness
from ...checkers.ledger import Finding
from ..findings_text import conclusions, heading_text, paragraphs
from ..mdp_text import heading, mdp_rows
from ..notations import Latex
from ..report.diagram import diagram
from ..witness_text import shown
from .diagram import tikz
from .words import comment, fitted, text, with_scripts

WIDTH = 56  # The characters of a formula that fit the line of a plain article.
LONGEST_CELL = 36  # Characters. A column with longer cells is wrapped.
TABLE_LINES = 36  # A table cannot run over a page, so a longer one is cut into several.


def _formulas(title: str, named: Iterable[tuple[str, Any]]) -> Iterator[str]:
    from ..formulas import lines

    yield f"\n\\noindent {title}:\n{{\\allowdisplaybreaks\\begin{{align*}}"
    rows = []
    for name, term in named:
        broken = ["& " + r"\quad " * depth + "{}" * bool(depth) + x.strip() for depth, x in lines(term, Latex(), WIDTH)]
        rows.append((name and comment(name) + "\n") + " \\\\*\n".join(broken))
    yield " \\\\\n".join(rows)
    yield r"\end{align*}}"


def _tables(header: list[str], rows: list[list[str]], spell_header: Callable[[str], str]) -> Iterator[str]:
    is_long = [max(map(len, column)) > LONGEST_CELL for column in zip(header, *rows)]
    columns = "".join("p{16em}" if wraps else "l" for wraps in is_long)
    pages: list[list[list[str]]] = [[]]
    for row in rows:
        if pages[-1] and sum(1 + max(map(len, each)) // LONGEST_CELL for each in [*pages[-1], row]) > TABLE_LINES:
            pages.append([])
        pages[-1].append(row)
    for page in pages:
        first, *rest = (
            " & ".join(
                r"\raggedright " * wraps + (spell_header if row is header else text)(cell)
                for cell, wraps in zip(row, is_long)
            )
            + r" \tabularnewline"
            for row in (header, *page)
        )
        yield fitted("\n".join([f"\\begin{{tabular}}{{{columns}}}", first + r" \hline", *rest, r"\end{tabular}"]))


def _paragraphs(lines: Iterable[str]) -> str:
    return "\\begin{flushleft}\n" + " \\par\n".join(lines) + "\n\\end{flushleft}"


def _case(title: str, witness: Witness) -> Iterator[str]:
    case, spell = shown(witness), text if witness.claim.is_users_function else with_scripts
    yield "\n" + _paragraphs([text(f"{title} has {heading(witness.mdp)}." if witness.claim.has_mdp else f"{title}:")])
    if witness.claim.has_mdp:
        if drawing := diagram(witness.mdp, case.inputs):
            yield fitted(tikz(drawing))
        header, *rows = mdp_rows(witness.mdp, case.columns)
        yield from _tables(header, rows, spell)
    yield _paragraphs(map(spell, [*case.lines, case.sides]))


def finding_to_latex(finding: Finding) -> str:
    lines = [r"% This needs \usepackage{amsmath,tikz}."]
    lines += [comment(f"{label}: {words}") for label, words in paragraphs(finding).items()]
    lines.append(f"\\begin{{flushleft}}\\textbf{{{text(heading_text(finding))}}}\\end{{flushleft}}")
    if finding.formal and finding.formal.hypotheses:
        lines += _formulas("Hypotheses", finding.formal.hypotheses.items())
    if finding.formal:
        lines += _formulas("Conclusion", conclusions(finding.formal))
    if finding.attained:
        lines += _case("A case that attains the bound", finding.attained)
    if finding.witness:
        lines += _case("The example", finding.witness)
    return "\n".join(lines)
