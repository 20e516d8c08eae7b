"""The call to z3, which Ctrl-C can stop. Part of the trusted base.

Left to itself, z3 takes Ctrl-C and answers "unknown", as if it had given up. So it is told to leave the signal alone,
and runs in a thread, because Python acts on a signal only while its main thread is outside compiled code.
"""

import os
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from functools import cache
from queue import SimpleQueue
from threading import Thread

import z3

POLL_SECONDS = 0.05  # On Windows, Ctrl-C does not end a wait that has no timeout.
STOP_SECONDS = 2  # How long an interrupted z3 is given to stop.


def answer(script: str, make_solver: Callable[[z3.Context], z3.Solver], **options: int) -> str:
    """The word sat or unsat, or in brackets why z3 gave up. A context of its own keeps earlier scripts out of it."""
    outcome: Future[str] = Future()
    contexts = []

    def check() -> str:
        contexts.append(z3.Context())
        try:
            solver = make_solver(contexts[0])
            solver.set(ctrl_c=False, **options)
            solver.from_string(script)
            result = solver.check()
            return f"({solver.reason_unknown()})" if result == z3.unknown else str(result)
        finally:
            contexts.clear()

    def solve() -> None:
        if outcome.set_running_or_notify_cancel():
            try:
                outcome.set_result(check())
            except BaseException as error:
                outcome.set_exception(error)

    try:
        _inbox(os.getpid()).put(solve)
        while not wait([outcome], POLL_SECONDS).done:
            pass
    except BaseException:
        outcome.cancel()
        _inbox.cache_clear()  # If z3 does not stop, later scripts must not queue behind it.
        deadline = time.monotonic() + STOP_SECONDS
        while not outcome.done() and time.monotonic() < deadline:  # z3 forgets an interrupt that comes too early.
            for context in list(contexts):
                context.interrupt()
            wait([outcome], POLL_SECONDS)
        raise
    return outcome.result()


@cache
def _inbox(process: int) -> SimpleQueue[Callable[[], None]]:
    """The jobs of this process's z3 thread. A new thread for each script would make proofs a fifth slower.

    It is no ThreadPoolExecutor, because Python waits for one of those at exit, and z3 may refuse to stop.
    """
    jobs: SimpleQueue[Callable[[], None]] = SimpleQueue()

    def serve() -> None:
        while True:
            jobs.get()()

    Thread(target=serve, name="z3", daemon=True).start()
    return jobs
