"""Ask cvc5 about every obligation that z3 discharged: `python -m mdpcheck.proofs.second_opinion [--export DIR]`.

Exits 1 if cvc5 finds one satisfiable, 2 if it confirms none or cannot run, 130 at Ctrl-C and 141 at a closed pipe.
"""

import argparse
import os
import signal
import sys
import traceback
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib.util import find_spec
from multiprocessing import TimeoutError, get_context
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .lazy import LazyTheorem

SECONDS = 10.0  # For one obligation.
START_SECONDS = 120  # For cvc5 to load. Only a process that has died takes so long.


def obligations(theorems: Iterable["LazyTheorem"]) -> dict[str, str]:
    """Each script once, named after the first theorem that needs it."""
    names: dict[str, str] = {}
    for theorem in theorems:
        for number, script in enumerate(theorem.prove().obligations):
            names.setdefault(script, f"{theorem.name}-{number:03}")
    return {name: script for script, name in names.items()}


def _ask_cvc5(script: str) -> str:
    import cvc5

    terms = cvc5.TermManager()
    solver = cvc5.Solver(terms)
    solver.setOption("nl-cov", "true")  # Its complete method for polynomials, and little guessing before it.
    solver.setOption("nl-ext", "light")
    parser = cvc5.InputParser(solver)
    parser.setStringInput(cvc5.InputLanguage.SMT_LIB_2_6, script, "obligation")
    printed = ""
    while not (command := parser.nextCommand()).isNull():
        printed += command.invoke(solver, parser.getSymbolManager())
    return printed.strip()


def opinions(scripts: Iterable[str], seconds: float = SECONDS) -> Iterator[str]:
    """For each script unsat, sat, unknown or timeout. cvc5 can overrun its own limit, so it has its own process."""
    waiting = list(scripts)
    while waiting:
        with get_context("spawn").Pool(1, signal.signal, (signal.SIGINT, signal.SIG_IGN)) as pool:
            pool.apply_async(_ask_cvc5, [""]).get(START_SECONDS)  # Starting up does not count against an obligation.
            while waiting:
                try:
                    yield pool.apply_async(_ask_cvc5, [waiting.pop(0)]).get(seconds)
                except TimeoutError:
                    yield "timeout"
                    break


def report(scripts: dict[str, str]) -> int:
    """Print what cvc5 says, and return the exit code."""
    answers = dict(zip(scripts, opinions(scripts.values()), strict=True))
    for name, answer in answers.items():
        if answer != "unsat":
            print(f"{name}: {answer}")
    confirmed, disputed = (list(answers.values()).count(answer) for answer in ("unsat", "sat"))
    print(f"cvc5 confirmed {confirmed} of {len(answers)} obligations, and disputed {disputed}.")
    return 1 if disputed else 0 if confirmed else 2


def main(arguments: list[str] | None = None) -> int:
    from .papers import THEOREMS

    parser = argparse.ArgumentParser(prog="python -m mdpcheck.proofs.second_opinion", description=__doc__)
    parser.add_argument("--export", type=Path, metavar="DIR", help="also write each obligation to DIR/NAME.smt2")
    folder = parser.parse_args(arguments).export
    scripts = obligations(THEOREMS.values())
    if folder:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            for name, script in scripts.items():
                partial = folder / f"{name}.partial"
                partial.write_text(script, encoding="utf-8")
                partial.replace(folder / f"{name}.smt2")
        except OSError as error:
            parser.error(f"cannot write to {folder}: {error.strerror}")
        print(f"Wrote {len(scripts)} obligations to {folder}.")
    if not find_spec("cvc5"):
        parser.error("cvc5 is not installed: pip install cvc5")
    return report(scripts)


def exit_code() -> int:
    """That of `main`. Python would exit 1 at any error, which would say that cvc5 disputes a proof."""
    try:
        try:
            return main()
        finally:
            sys.stdout.flush()
            sys.stderr.flush()
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        for stream in (sys.stdout, sys.stderr):  # Or Python would fail again, when it flushes them at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        return 141
    except Exception:
        with suppress(OSError):
            traceback.print_exc()
        return 2


if __name__ == "__main__":
    sys.exit(exit_code())
