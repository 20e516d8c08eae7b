import atexit
import gc
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Annotated

from typer import Argument, Exit, Option

from ..exits import INTERRUPTED
from ..options import Json, Seed
from ..output import emit_json, progress, say

TARGETS_HELP = (
    "Ids such as ecoach.theorem2, prefixes such as coach, whole theorems such as theorem3, FILE.py or FILE.py:NAME. "
    "By default, both papers."
)


@contextmanager
def _collecting_seldom() -> Iterator[None]:
    """Proofs build millions of terms that stay in use. Python would look for garbage among them for most of a second
    as they are made, and as long again when it exits."""
    atexit.register(gc.freeze)
    usual = gc.get_threshold()
    gc.set_threshold(100_000)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


def verify(
    targets: Annotated[list[str] | None, Argument(help=TARGETS_HELP, show_default=False)] = None,
    seed: Seed = 0,
    jobs: Annotated[int, Option(min=0, help="The most processes to use; 0 is one for each core.")] = 0,
    as_json: Json = False,
    markdown: Annotated[bool, Option("--markdown", help="Print the claims and verdicts as Markdown tables.")] = False,
) -> None:
    """Compute the verdict on each claim of the papers, or of your own.

    Exits 0 if every verdict is the expected one, and 1 if some is not. Your own claims pass if they are `proved` or
    `tested`, unless @claim(expect=...) says otherwise. Ctrl-C prints the verdicts so far, and exits 130.
    """
    from ...checkers.ledger.running import check_each
    from ...checkers.targets import find_entries
    from ...models import InputError
    from .. import findings_text
    from ..findings_data import findings_to_json, markdown_tables

    if as_json and markdown:
        raise InputError("give --json or --markdown, not both")
    chosen, found, interrupted = [], {}, False
    try:
        with progress("verifying") as advance, _collecting_seldom():
            chosen = find_entries(targets or ())
            advance(0, len(chosen))
            with closing(check_each(chosen, seed, jobs)) as arriving:
                for index, finding in arriving:
                    found[index] = finding
                    advance(len(found), len(chosen))
    except KeyboardInterrupt:
        interrupted = True
    findings = [found[index] for index in sorted(found)]
    passed = not interrupted and all(finding.as_expected for finding in findings)
    if as_json:
        emit_json({"passed": passed, "interrupted": interrupted, "seed": seed} | findings_to_json(findings))
    elif findings and markdown:
        print(markdown_tables(findings))
    elif findings:
        findings_text.print_verdicts(findings, seed)
    if interrupted and chosen and not as_json:
        say(f"\nInterrupted after {len(findings)} of {len(chosen)} claims. The rest have no verdict.", style="bold red")
    raise Exit(INTERRUPTED if interrupted else 0 if passed else 1)
