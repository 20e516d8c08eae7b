import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from ..options import Json
from ..output import emit_json, say


def replay(
    witness: Annotated[Path, Argument(help="A file from search --out.")],
    claim: Annotated[str | None, Option(help="An id or FILE.py:NAME, in place of the claim that it names.")] = None,
    as_json: Json = False,
) -> None:
    """Recompute a saved counterexample exactly.

    Exits 0 if it still breaks the claim, and 1 if it does not. A user's claim is run from its Python file.
    """
    from ... import checkers
    from ...checkers.files.witnesses import witness_to_json
    from ..witness_text import print_witness

    with redirect_stdout(sys.stderr):  # What a user's code prints is no part of the result.
        result = checkers.replay(witness, claim)
    if isinstance(result, str):
        if as_json:
            emit_json({"breaks": False, "reason": result, "witness": None})
        else:
            say(f"This case does not break the claim: {result}.")
        raise Exit(1)
    if as_json:
        emit_json({"breaks": result.breaks, "reason": None, "witness": witness_to_json(result)})
    else:
        subject = "the opposite of " * result.claim.opposite + result.claim.name
        say(f"This case {'still breaks' if result.breaks else 'does not break'} {subject}.\n", style="bold")
        print_witness(result)
    raise Exit(0 if result.breaks else 1)
