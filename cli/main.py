"""The `mdpcheck` command. Each command gives exit codes 0 and 1 their meaning, and `exits.py` has the others."""

from collections.abc import Callable
from functools import wraps
from importlib import import_module
from typing import Any

from .exits import code_of, run_and_exit

COMMANDS = ("verify", "show", "search", "tighten", "replay", "audit", "solve", "experiment", "report")
PATIENCE = 300_000  # Interpreting a loop over this many floats takes as long as importing its compiler.


def main() -> None:
    run_and_exit(_dispatch)


def _dispatch() -> None:
    """Even typer is imported only here, so that a broken installation does not exit 1."""
    import typer

    app = typer.Typer(
        help="Is this claim true, what is the smallest MDP that breaks it, and does this agent follow the gradient?",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for name in COMMANDS:
        app.command()(_guarded(getattr(import_module(f".commands.{name}", __package__), name)))
    app(prog_name="mdpcheck")


def _guarded(command: Callable[..., None]) -> Callable[..., None]:
    """The command, raising nothing but `Exit`. Typer would turn an EOFError, an Abort or a SystemExit into exit 1."""
    from typer import Exit

    @wraps(command)
    def run(**arguments: Any) -> None:
        try:
            from ..models.compiled import compiling_after
            from ..models.interrupts import heeding_ctrl_c

            with heeding_ctrl_c(), compiling_after(PATIENCE):
                command(**arguments)
        except Exit:
            raise
        except BaseException as error:
            raise Exit(code_of(error)) from None

    return run
