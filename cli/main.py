"""The `mdpcheck` command. Exit 2 is bad input; each command gives 0 and 1 their meaning."""

import io
import sys
from importlib import import_module

import typer

from .output import printable

COMMANDS = ("verify", "show", "search", "replay", "audit", "solve", "experiment", "report")
PATIENCE = 300_000  # Interpreting a loop over this many floats takes as long as importing its compiler.

app = typer.Typer(
    help="Is this claim true, what is the smallest MDP that breaks it, and does this agent follow the gradient?",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


@app.callback()
def _before_any_command() -> None:
    from ..models.compiled import Kernel

    Kernel.patience = PATIENCE


for _name in COMMANDS:
    app.command()(getattr(import_module(f".commands.{_name}", __package__), _name))


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # Where the encoding has no γ, print an escape rather than stop.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="mdpcheck")
    except Exception as error:
        from ..models import InputError, UserCodeError

        if isinstance(error, UserCodeError):
            print(printable(error.trace), end="", file=sys.stderr)
        elif not isinstance(error, InputError | OSError):
            raise
        print(f"error: {printable(error)}", file=sys.stderr)
        sys.exit(2)
