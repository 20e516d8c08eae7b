"""Where something is in the user's code."""

from pathlib import Path
from typing import NamedTuple


class Place(NamedTuple):
    file: str
    line: int

    def __str__(self) -> str:
        return f"line {self.line}" if self.file.startswith("<") else f"{Path(self.file).name}, line {self.line}"
