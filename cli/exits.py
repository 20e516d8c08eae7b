"""How a command ends. Exit 1 is a verdict, so every failure for which Python, typer or rich would use 1 is caught."""

import errno
import io
import sys
import traceback
from collections.abc import Callable
from typing import NoReturn

from .streams import reopen

ERROR = 2
INTERRUPTED = 130  # 128 + SIGINT, as shells report it.
PIPE_CLOSED = 141  # 128 + SIGPIPE.

_CLOSED = (errno.EPIPE, errno.EINVAL) if sys.platform == "win32" else (errno.EPIPE,)


def run_and_exit(program: Callable[[], None]) -> NoReturn:
    """A closed pipe does not stop the program, which still saves its files. It only changes the exit code."""
    out, err = reopen("stdout"), reopen("stderr")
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
