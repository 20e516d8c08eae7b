"""What every reader shares: the limits, the bytes of a file, the place of an error, and the result."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from ..errors import InputError
from ..mdp import MDP

# A damaged or endless file is refused at these sizes, before it fills the memory.
MAX_TEXT_BYTES = 100_000_000
MAX_ARRAY_BYTES = 2_000_000_000  # Of all the arrays in a file together, unpacked.
MAX_ROWS = 1_000_000  # Each state has a row, so this limits the states too.


@dataclass(frozen=True)
class Loaded:
    """An MDP, with what its source left unsaid."""

    mdp: MDP
    gamma_defaulted: bool = False
    start_defaulted: bool = False
    terminals_inferred: bool = False  # Whether `mdp.terminals` are simply the states that have no rows.
    ignored_columns: tuple[str, ...] = ()
    ignored_variables: tuple[str, ...] = ()  # Of a MATLAB file.
    commented_rows: tuple[int, ...] = ()  # The lines of comments that would do as rows.
    blank_cells: int = 0  # Empty probabilities and rewards, which were read as 1 and 0.
    time_limit: int | None = None  # An environment's own. It is no part of the MDP.


@contextmanager
def located(place: object) -> Iterator[None]:
    """Put the place before the message of any `InputError`."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{place}: {error}") from None


def read_bytes(path: str | Path, limit: int = MAX_TEXT_BYTES) -> bytes:
    """The bytes of a file. A pipe has no size to ask for, so the read itself stops at the limit."""
    try:
        with open(path, "rb") as file:
            size = os.fstat(file.fileno()).st_size
            data = b"" if size > limit else file.read(size or limit + 1)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read it: {getattr(error, 'strerror', error)}") from None
    if max(size, len(data)) > limit:
        raise InputError(f"the file is over the limit of {limit // 10**6:,} MB")
    if not data or data.isspace():
        raise InputError("the file is empty")
    return data


def refuse_many_rows(count: int, what: str = "rows") -> None:
    if count > MAX_ROWS:
        raise InputError(f"{count:,} {what} are over the limit of {MAX_ROWS:,}")


def excerpt(value: object) -> str:
    """A user's text, quoted and short enough for a message."""
    text = str(value)
    return repr(text if len(text) <= 60 else text[:57] + "...")
