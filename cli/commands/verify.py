from typing import Annotated

from typer import Argument, Exit, Option

from ..options import Json, Seed
from ..output import emit_json, progress

TARGETS_HELP = "Ids such as ecoach.theorem2, prefixes such as coach, FILE.py or FILE.py:NAME. By default, both papers."


def verify(
    targets: Annotated[list[str] | None, Argument(help=TARGETS_HELP, show_default=False)] = None,
    seed: Seed = 0,
    as_json: Json = False,
    markdown: Annotated[bool, Option("--markdown", help="Print the claims and verdicts as Markdown tables.")] = False,
) -> None:
    """Compute the verdict on each claim of the papers, or of your own.

    Exits 0 if every verdict is the expected one, and 1 if some is not. Your own claims are expected to be `tested`.
    """
    from ...checkers import ledger
    from ...models import InputError
    from .. import findings_text
    from ..findings_data import finding_to_json, markdown_tables

    if as_json and markdown:
        raise InputError("give --json or --markdown, not both")
    with progress("verifying") as advance:
        findings = ledger.verify(targets or (), seed, progress=advance)
    passed = all(finding.as_expected for finding in findings)
    if as_json:
        emit_json({"passed": passed, "seed": seed, "claims": [finding_to_json(finding) for finding in findings]})
    elif markdown:
        print(markdown_tables(findings))
    else:
        findings_text.print_verdicts(findings, seed)
    raise Exit(0 if passed else 1)
