"""Standard output and error that outlive their reader, so that a closed pipe stops no work and loses no file."""

import io
import os
import sys
from typing import Any, Literal


class Outlet(io.FileIO):
    """Once a write fails, it keeps the error as `failure`, and discards the rest."""

    failure: OSError | None = None

    def write(self, data: Any, /) -> int:
        if not self.failure:
            try:
                return super().write(data)
            except OSError as error:
                self.failure = error
        return len(data)


def reopen(name: Literal["stdout", "stderr"]) -> Outlet | None:
    """Put that stream of `sys` on an Outlet, unless it is a terminal or the program has replaced it."""
    stream = getattr(sys, name)
    if stream is None:  # It was closed before Python started.
        outlet, encoding = Outlet(os.devnull, "w"), "utf-8"
    elif stream is getattr(sys, f"__{name}__") and not stream.isatty():
        outlet, encoding = Outlet(stream.fileno(), "w", closefd=False), stream.encoding
    else:
        return None
    setattr(sys, name, io.TextIOWrapper(io.BufferedWriter(outlet), encoding, "backslashreplace", line_buffering=True))
    return outlet
