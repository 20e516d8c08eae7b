"""The files that a command may write. They are checked before the work is done, so that none of it is lost.

A command never replaces a file that it reads, under any name. And where it writes JSON, whose suffix says nothing of
what a file holds, it replaces only an earlier result of the same kind.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.util import source_from_cache
from pathlib import Path
from typing import Any

from ..models.errors import InputError
from ..models.files import read_json

PICTURES = (".png", ".svg", ".pdf")
_SOURCES = {".py": "a Python"} | dict.fromkeys((".csv", ".tsv", ".npz", ".mat"), "an MDP")


def check_file(path: Path, what: str, suffixes: tuple[str, ...]) -> None:
    """Its suffix is what keeps `-o claims.py` from replacing a user's file, so a link must lead to one like it."""
    if path.suffix.lower() not in suffixes:
        raise InputError(f"{what} {path} must end in one of {', '.join(suffixes)}")
    if path.is_file() and path.resolve().suffix.lower() not in suffixes:
        raise InputError(f"{what} {path} would replace {path.resolve()}, to which it is a link")
    _check_writable(path)


def check_witness(path: Path) -> None:
    if kind := _SOURCES.get(path.suffix.lower()):
        raise InputError(f"--out {path}: a witness is JSON, and would replace {kind} file")
    _check_writable(path)
    # The second kind is the output of `search --json`, which `replay` also takes.
    if (keys := _keys(path)) is not None and not (keys >= {"claim", "mdp"} or keys >= {"found", "witness"}):
        held = "an MDP file" if "transitions" in keys else "a file that is not a witness"
        raise InputError(f"--out {path}: the witness would replace {held}. Choose another name")


def check_experiment_data(path: Path) -> None:
    _check_writable(path)
    if (keys := _keys(path)) is not None and not keys >= {"settings", "findings"}:
        raise InputError(f"the data would replace {path}, which no experiment wrote. Choose another name with --out")


def _check_writable(path: Path) -> None:
    if path.is_char_device() or path.is_fifo():
        return
    folder = Path(os.path.realpath(path) if path.is_symlink() else path).parent
    if not folder.is_dir():
        raise InputError(f"cannot write {path}: there is no folder {folder}")
    if path.is_dir() or not os.access(folder, os.W_OK):
        raise InputError(f"cannot write {path}: it must be a file in a folder that can be written")


def _keys(path: Path) -> set[str] | None:
    """Those of the JSON object in the file, if it holds one. None if there is nothing in it to lose."""
    if not path.is_file() or not path.stat().st_size:
        return None
    with suppress(InputError):
        if isinstance(document := read_json(path), dict):
            return set(document)
    return set()


@contextmanager
def never_read(path: Path) -> Iterator[None]:
    """Refuse to read, in this block, the file that is to be replaced.

    Python reports each file that it opens (PEP 578), so this also covers what a user's own code imports or loads.
    """
    if not path.is_file():
        yield
        return
    output, watching, was_read = path.stat(), True, False

    def is_output(name: Any) -> bool:
        with suppress(OSError, ValueError, TypeError):
            compiled = isinstance(name, str) and name.endswith(".pyc")  # It is opened in place of its source.
            return os.path.samestat(output, os.stat(source_from_cache(name) if compiled else name))
        return False

    def watch(event: str, arguments: tuple[Any, ...]) -> None:
        nonlocal was_read
        if watching and event == "open" and not arguments[2] & os.O_WRONLY and is_output(arguments[0]):
            was_read = True
        elif not (watching and was_read and event == "os.rename" and is_output(arguments[1])):
            return  # The rename is refused too, in case the user's code caught the first refusal.
        raise InputError(f"--out {path} would replace an input of this command. Choose another name")

    sys.addaudithook(watch)
    try:
        yield
    finally:
        watching = False  # A hook cannot be removed.
