import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..options import Json, Seed
from ..output import emit_json


def tighten(
    claim: Annotated[str, Argument(help="FILE.py:NAME or a claim's id. It must return lhs ≤ rhs.")],
    plot: Annotated[Path | None, Option(dir_okay=False, help="Save a plot, as .png, .svg or .pdf.")] = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Find the least factor c with lhs ≤ c·rhs.

    It prints a proved formula, if one is found, beside the largest ratios lhs/rhs that exact cases attain.
    """
    from ... import checkers
    from ...models.files.writing import write_atomically
    from ..destinations import PICTURES, check_file
    from ..tightening_text import print_tightening, ratio_plot, tightening_to_json

    if plot:
        check_file(plot, "--plot", PICTURES)
    with redirect_stdout(sys.stderr):  # What a user's code prints is no part of the result.
        result = checkers.tighten(claim, seed=seed)
    if plot:
        write_atomically(plot, ratio_plot(result, plot.suffix[1:].lower()))
    if as_json:
        emit_json(tightening_to_json(result))
    else:
        print_tightening(result)
