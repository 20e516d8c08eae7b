"""Flags that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Context, Option


def _witness_path(context: Context, path: Path | None) -> Path | None:
    if path:
        from .destinations import check_witness, never_read

        check_witness(path)
        context.with_resource(never_read(path))
    return path


WitnessOut = Annotated[
    Path | None, Option("--out", "-o", dir_okay=False, callback=_witness_path, help="Save the witness, as JSON.")
]
Json = Annotated[bool, Option("--json", help='Print JSON. An exact number is a string such as "-1/8".')]
Seed = Annotated[int, Option(min=0, help="The same seed gives the same output.")]
Gamma = Annotated[str | None, Option(metavar="NUMBER", help="The discount, such as 0.9 or 9/10.")]
Start = Annotated[str | None, Option(metavar="STATE", help="The start state, in place of the MDP's own.")]
Horizon = Annotated[int | None, Option(min=1, help="Stop after this many steps.")]
MDP_HELP = "A .json, .csv, .npz or .mat file, gym:FrozenLake-v1, or a built-in name such as figure2."
Layout = Annotated[
    str | None, Option(metavar="SAS|ASS|SSA", help="The axes of the transitions in an .npz or .mat file, where S = A.")
]
