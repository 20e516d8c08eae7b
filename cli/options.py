"""Flags that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

_SOURCES = {".py": "a Python"} | dict.fromkeys((".csv", ".tsv", ".npz"), "an MDP")


def _witness_path(path: Path | None) -> Path | None:
    """Checked before the work is done, so that none of it is lost."""
    from ..models.errors import InputError

    if path and (kind := _SOURCES.get(path.suffix.lower())):
        raise InputError(f"--out {path}: a witness is JSON, and would replace {kind} file")
    if path and path.is_file() and b'"transitions"' in (text := path.read_bytes()) and b'"claim"' not in text:
        raise InputError(f"--out {path}: the witness would replace an MDP file")
    if path and not path.parent.is_dir():
        raise InputError(f"--out {path}: there is no folder {path.parent}")
    return path


WitnessOut = Annotated[
    Path | None, Option("--out", "-o", dir_okay=False, callback=_witness_path, help="Save the witness, as JSON.")
]
Json = Annotated[bool, Option("--json", help='Print JSON. An exact number is a string such as "-1/8".')]
Seed = Annotated[int, Option(min=0, help="The same seed gives the same output.")]
Gamma = Annotated[str | None, Option(metavar="NUMBER", help="The discount, such as 0.9 or 9/10.")]
Start = Annotated[str | None, Option(metavar="STATE", help="The start state, in place of the MDP's own.")]
Horizon = Annotated[int | None, Option(min=1, help="Stop after this many steps.")]
MDP_HELP = "A .json, .csv or .npz file, gym:FrozenLake-v1, or a built-in name such as figure2."
