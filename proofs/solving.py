"""The call to z3, which Ctrl-C can stop. Part of the trusted base.

Left to itself, z3 takes Ctrl-C and answers "unknown", as if it had given up. So it is told to leave the signal alone,
and runs in a thread, because Python acts on a signal only while its main thread is outside compiled code.
"""

import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from threading import Thread
from typing import Any

import z3

POLL_SECONDS = 0.05  # On Windows, Ctrl-C does not end a wait that has no timeout.
STOP_SECONDS = 2  # How long an interrupted z3 is given to stop.


def answer(script: str, make_solver: Callable[[Any], Any], **options: int) -> str:
    """The word sat or unsat, or in brackets why z3 gave up. A context of its own keeps earlier scripts out of it."""
    outcome: Future[str] = Future()
    contexts = []

    def solve() -> None:
        try:
            contexts.append(z3.Context())
            solver = make_solver(contexts[0])
            solver.set(ctrl_c=False, **options)
            solver.from_string(script)
            result = solver.check()
            outcome.set_result(f"({solver.reason_unknown()})" if result == z3.unknown else str(result))
        except BaseException as error:
            outcome.set_exception(error)
        finally:
            contexts.clear()

    thread = Thread(target=solve, daemon=True)
    try:
        thread.start()
        while not wait([outcome], POLL_SECONDS).done:
            pass
        thread.join()
    except BaseException:
        deadline = time.monotonic() + STOP_SECONDS
        while thread.is_alive() and time.monotonic() < deadline:  # z3 forgets an interrupt that comes too early.
            for context in list(contexts):
                context.interrupt()
            thread.join(POLL_SECONDS)
        raise
    return outcome.result()
