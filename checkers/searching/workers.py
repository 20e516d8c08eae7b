"""Running rounds in this process, on local cores or on a Dask cluster. Tallies come back in order."""

import pickle
import sys
from collections import deque
from collections.abc import Callable, Generator, Iterable
from contextlib import closing
from dataclasses import replace
from functools import lru_cache, partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from ...models import InputError, UserCodeError
from ...models.compiled import cores
from ..claims.declaration import Claim
from .climbing import Round, Tally, run_round
from .pools import DaskPool, LocalPool, WorkersLost

MAX_JOBS = 256  # Each is a process with its own NumPy, so a mistyped number could use up the memory.
ROUNDS_A_WORKER = 4  # That are out at once: enough to keep it busy, while memory does not grow with the cases.


class Workers(NamedTuple):
    jobs: int = 1  # Processes, or 0 for one on each core.
    cluster: str | None = None  # The address of a Dask scheduler, to use in their place.
    load: Callable[[], Claim] | None = None  # Gives a worker the claim. By default the claim's code is sent to it.


THIS_PROCESS = Workers()


def tallies(claim: Claim, rounds: Iterable[Round], workers: Workers) -> Generator[Tally, None, None]:
    """At Ctrl-C or `WorkersLost`, the tallies that came back ahead of their turn are given before it is raised."""
    jobs, cluster, load = workers
    if not 0 <= jobs <= MAX_JOBS:
        raise InputError(f"jobs must be from 1 to {MAX_JOBS}, or 0 for every core; got {jobs}")
    if cluster is None and (jobs or cores()) == 1:
        yield from (run_round(claim, plan) for plan in rounds)
        return
    task, plans = partial(_load_and_run, load or partial(_unpickled, _pickled(claim))), iter(rounds)
    pending: deque[Round] = deque()
    with closing(LocalPool(task, jobs or cores()) if cluster is None else DaskPool(task, cluster)) as pool:
        try:
            while True:
                for plan in islice(plans, ROUNDS_A_WORKER * pool.size - len(pending)):
                    pool.start(plan)
                    pending.append(plan)
                if not pending:
                    return
                plan = pending.popleft()
                while plan not in pool.finished:
                    pool.collect()
                outcome = pool.finished.pop(plan)
                if isinstance(outcome, UserCodeError):
                    run_round(claim, plan)  # Raises it again here, where the traceback can show the user's source.
                if isinstance(outcome, BaseException):
                    raise outcome
                yield outcome
        except (KeyboardInterrupt, WorkersLost):
            yield from (outcome for outcome in pool.finished.values() if isinstance(outcome, Tally))
            raise


def _pickled(claim: Claim) -> bytes:
    """The claim with its code, and that of the modules in its folder."""
    import cloudpickle

    folder = Path(claim.place.file).resolve().parent
    beside = [
        module
        for name, module in list(sys.modules.items())
        if (file := getattr(module, "__file__", None)) and module.__name__ == name and not name.startswith("mdpcheck")
        if folder in Path(file).parents[: name.count(".") + 1 + file.endswith("__init__.py")]
    ]
    for module in beside:
        cloudpickle.register_pickle_by_value(module)
    try:
        return cloudpickle.dumps(replace(claim, theorem=None))  # What the kernel made cannot be copied.
    except Exception as error:
        raise InputError(f"the claim {claim.name} cannot be sent to workers: {error}") from None
    finally:
        for module in beside:
            cloudpickle.unregister_pickle_by_value(module)


@lru_cache(maxsize=4)  # A worker keeps the claim from round to round, and may serve a few searches at once.
def _unpickled(code: bytes) -> Claim:
    return pickle.loads(code)


def _load_and_run(load: Callable[[], Claim], plan: Round) -> Tally:
    return run_round(load(), plan)
