"""How a command ends. Exit 1 is a verdict, so every failure for which Python, typer or rich would use 1 is caught."""

import errno
import io
import os
import sys
import traceback
from collections.abc import Callable
from typing import Any, Literal, NoReturn

ERROR = 2
INTERRUPTED = 130  # 128 + SIGINT, as shells report it.
PIPE_CLOSED = 141  # 128 + SIGPIPE.

_CLOSED = (errno.EPIPE, errno.EINVAL) if sys.platform == "win32" else (errno.EPIPE,)


def run_and_exit(program: Callable[[], None]) -> NoReturn:
    """A closed pipe does not stop the program, which still saves its files. It only changes the exit code."""
    out, err = _reopen("stdout"), _reopen("stderr")
    if isinstance(sys.stdout, io.TextIOWrapper):  # Where the encoding has no γ, print an escape rather than stop.
        sys.stdout.reconfigure(errors="backslashreplace")
    code: object = 0
    try:
        try:
            program()
        except SystemExit as stop:
            code = stop.code or 0
        sys.stdout.flush()
        sys.stderr.flush()
    except BaseException as error:
        code = code_of(error)
    if code != INTERRUPTED and err and err.failure and err.failure.errno in _CLOSED:
        code = PIPE_CLOSED
    elif code in (0, 1) and out and out.failure:  # The verdict was not delivered.
        if out.failure.errno in _CLOSED:
            code = PIPE_CLOSED
        else:
            print(f"error: cannot write to standard output: {out.failure.strerror}", file=sys.stderr)
            code = ERROR
    sys.exit(code)  # type: ignore[arg-type]


def code_of(error: BaseException) -> int:
    """Say on standard error what went wrong, and give the exit code."""
    if any(isinstance(each, KeyboardInterrupt) for each in (error, error.__cause__, error.__context__)):
        return INTERRUPTED  # During an import it can come out as another error.
    try:
        message = _explained(error)
    except Exception:  # The installation is broken, or there is no memory left.
        message = "".join(traceback.format_exception_only(error)).strip()
    print(message, file=sys.stderr)
    return ERROR


def _explained(error: BaseException) -> str:
    from ..models import InputError, UserCodeError
    from .output import printable

    if isinstance(error, MemoryError):
        return "error: out of memory"
    if isinstance(error, InputError | UserCodeError | OSError):
        return printable(f"{error.trace if isinstance(error, UserCodeError) else ''}error: {error}")
    trace = "".join(traceback.format_exception(error))
    return printable(f"{trace}error: an unexpected {type(error).__name__} stopped the command, so there is no verdict")


class _TolerantStream(io.FileIO):
    """A stream that outlives its reader. Once a write fails, it keeps the error as `failure` and discards the rest."""

    failure: OSError | None = None

    def write(self, data: Any, /) -> int:
        if not self.failure:
            try:
                return super().write(data)
            except OSError as error:
                self.failure = error
        return len(data)


def _reopen(name: Literal["stdout", "stderr"]) -> _TolerantStream | None:
    """Put that stream of `sys` on a _TolerantStream, unless it is a terminal or the program has replaced it."""
    stream = getattr(sys, name)
    if stream is None:  # It was closed before Python started.
        raw, encoding = _TolerantStream(os.devnull, "w"), "utf-8"
    elif stream is getattr(sys, f"__{name}__") and not stream.isatty():
        raw, encoding = _TolerantStream(stream.fileno(), "w", closefd=False), stream.encoding
    else:
        return None
    setattr(sys, name, io.TextIOWrapper(io.BufferedWriter(raw), encoding, "backslashreplace", line_buffering=True))
    return raw
