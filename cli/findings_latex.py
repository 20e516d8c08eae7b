"""One finding as a LaTeX fragment that needs only amsmath. Its prose is Unicode, so that goes in comments."""

from collections.abc import Iterable, Iterator
from typing import Any

from ..checkers import Witness
from ..checkers.ledger import Finding
from .findings_text import conclusions, heading_text, paragraphs
from .formulas import to_latex
from .mdp_text import mdp_rows, start_text
from .output import number, printable
from .witness_text import columns_of, working_lines

_TEXT = str.maketrans(
    {character: f"\\{character}" for character in "#$%&_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "\n": " "}
    | {"[": "{[}", "*": "{*}"}  # Either would be taken as an option of the \\ before it.
)
_RELATIONS = {"≤": r"\le", "≥": r"\ge", "≠": r"\ne"}


def _text(words: str) -> str:
    return printable(words).translate(_TEXT)


def _comment(words: str) -> str:
    return "% " + " ".join(printable(words).split())


def _display(title: str, named: Iterable[tuple[str, Any]]) -> Iterator[str]:
    yield f"\n\\noindent {title}:\n\\begin{{gather*}}"
    yield " \\\\\n".join((name and _comment(name) + "\n") + to_latex(term) for name, term in named)
    yield r"\end{gather*}"


def _case(title: str, witness: Witness) -> Iterator[str]:
    header, *rows = (" & ".join(map(_text, row)) + r" \\" for row in mdp_rows(witness.mdp, columns_of(witness)))
    relation = witness.actual_relation if witness.breaks else "="
    sides = f"{number(witness.lhs)} {_RELATIONS.get(relation, relation)} {number(witness.rhs)}"
    setting = f"$\\gamma = {number(witness.mdp.gamma)}$ and start {_text(start_text(witness.mdp))}"
    yield f"\n\\noindent {title}, with {setting}, gives ${sides}$:"
    yield from map(_comment, working_lines(witness))
    yield f"\\begin{{center}}\n\\begin{{tabular}}{{{'l' * (4 + len(columns_of(witness)))}}}"
    yield from (header + r" \hline", *rows, "\\end{tabular}\n\\end{center}")


def finding_to_latex(finding: Finding) -> str:
    lines = [_comment(f"{label}: {text}") for label, text in paragraphs(finding).items()]
    lines.append(f"\\noindent\\textbf{{{_text(heading_text(finding))}}}")
    if finding.formal:
        lines += _display("Hypotheses", finding.formal.hypotheses.items())
        lines += _display("Conclusion", conclusions(finding.formal))
    if finding.attained:
        lines += _case("A case that attains the bound", finding.attained)
    if finding.witness:
        lines += _case("This case", finding.witness)
    return "\n".join(lines)
