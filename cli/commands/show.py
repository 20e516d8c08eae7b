import shlex
import sys
from contextlib import redirect_stdout
from typing import Annotated, Any

from typer import Argument, Exit, Option

from ..options import Json, Seed, WitnessOut
from ..output import emit_json, say


def show(
    claim: Annotated[str, Argument(help="A claim's id, such as ecoach.theorem2, or FILE.py:NAME.")],
    latex: Annotated[bool, Option("--latex", help="Print LaTeX. With --json, the formulas are in LaTeX.")] = False,
    out: WitnessOut = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Check one claim, and print it with its proof, its example or its test.

    Exits 0 if the verdict is the expected one, and 1 if it is not.
    """
    from ...checkers import ledger, save_witness
    from ...checkers.targets import find_entries
    from ...models import InputError
    from ..findings_data import details_to_json
    from ..findings_text import print_finding

    def spell(term: Any) -> str:
        from ..formulas import to_latex, to_text

        return (to_latex if latex else to_text)(term)

    with redirect_stdout(sys.stderr):  # What a user's code prints is no part of the result.
        entry, *others = named = find_entries(claim)
        if others:
            choices = ", ".join(each.id for each in named)
            raise InputError(f"{claim!r} names {len(named)} claims. Choose from {choices}.")
        finding = ledger.check(entry, seed)
    if out:
        if not finding.witness:
            raise InputError(f"--out {out}: {entry.id} is {finding.verdict}, and has no example to save")
        save_witness(finding.witness, out)
    if as_json:
        emit_json(details_to_json(finding, spell))
    elif latex:
        from ..findings_latex import finding_to_latex

        print(finding_to_latex(finding))
    else:
        print_finding(finding)
        if out:
            say(f"Saved. Check it with: mdpcheck replay {shlex.quote(str(out))}")
    raise Exit(0 if finding.as_expected else 1)
