"""Terminal and JSON output. Results go to standard output, and progress to standard error on a terminal.

Markup is off, and control characters are escaped, so that a name from a user's file stays text.
"""

import json
import numbers
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from typing import Any

from rich import box
from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text


def printable(text: object) -> str:
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in str(text))


def say(*parts: RenderableType, style: str | None = None) -> None:
    """Print to standard output. Only a terminal's lines are wrapped."""
    terminal = sys.stdout.isatty()
    console = Console(markup=False, highlight=False, emoji=False, width=None if terminal else 10_000)
    console.print(*(printable(part) if isinstance(part, str) else part for part in parts), style=style)


def number(x: Any, digits: int = 10) -> str:
    """An exact number in full, or a float to that many significant digits."""
    return str(x) if isinstance(x, numbers.Rational) else f"{x + 0.0:.{digits}g}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> Table:
    """Cells are text, numbers, or rich `Text` for colour."""
    result = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for header in headers:
        result.add_column(Text(printable(header)), overflow="fold")
    for row in rows:
        cells = (number(cell) if isinstance(cell, numbers.Real) else cell for cell in row)
        result.add_row(*(cell if isinstance(cell, Text) else Text(printable(cell)) for cell in cells))
    return result


def emit_json(document: object) -> None:
    from ..models.files.writing import plain

    print(json.dumps(plain(document), indent=2))


@contextmanager
def progress(description: str) -> Iterator[Callable[[int, int], None]]:
    """Yields a function of (done, total), which moves a bar if standard error is a terminal.

    Meanwhile what a user's code prints goes to standard error, as it is no part of the result.
    """
    if not sys.stderr.isatty():
        with redirect_stdout(sys.stderr):
            yield lambda done, total: None
        return
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(escape(printable(description)), total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
