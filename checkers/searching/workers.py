"""Running rounds in this process, on local cores or on a Dask cluster. Tallies come back in order."""

import sys
from collections import deque
from collections.abc import Generator, Iterable
from contextlib import closing
from functools import lru_cache, partial
from itertools import islice
from pathlib import Path

from ...models import InputError, UserCodeError
from ...models.compiled import cores
from ..claims.claim import Claim
from .climbing import Round, Tally, run_round
from .pools import DaskPool, LocalPool, WorkersLost

MAX_JOBS = 256


def tallies(claim: Claim, rounds: Iterable[Round], jobs: int, cluster: str | None) -> Generator[Tally, None, None]:
    """At Ctrl-C or `WorkersLost`, the tallies that came back ahead of their turn are given before it is raised."""
    if not 0 <= jobs <= MAX_JOBS:
        raise InputError(f"jobs must be from 1 to {MAX_JOBS}, or 0 for every core; got {jobs}")
    if cluster is None and (jobs or cores()) == 1:
        yield from (run_round(claim, plan) for plan in rounds)
        return
    task, plans = partial(_run_packed, _pack(claim)), iter(rounds)
    pending: deque[Round] = deque()
    with closing(LocalPool(task, jobs or cores()) if cluster is None else DaskPool(task, cluster)) as pool:
        try:
            while True:
                # Only a few rounds are out at once, so that memory does not grow with the number of cases.
                for plan in islice(plans, 4 * pool.size - len(pending)):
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


def _pack(claim: Claim) -> bytes | str:
    """A claim of the papers travels by its id. A user's takes its code along, and that of the files beside it."""
    import cloudpickle

    if claim.is_from_the_papers:
        return claim.name
    folder = Path(claim.function.__code__.co_filename).resolve().parent
    beside = [
        module
        for name, module in list(sys.modules.items())
        if (file := getattr(module, "__file__", None)) and module.__name__ == name and not name.startswith("mdpcheck")
        if folder in Path(file).parents[: name.count(".") + 1 + file.endswith("__init__.py")]
    ]
    for module in beside:
        cloudpickle.register_pickle_by_value(module)
    try:
        return cloudpickle.dumps(claim)
    except Exception as error:
        raise InputError(f"the claim {claim.name} cannot be sent to workers: {error}") from None
    finally:
        for module in beside:
            cloudpickle.unregister_pickle_by_value(module)


@lru_cache(maxsize=4)
def _unpack(parcel: bytes | str) -> Claim:
    import cloudpickle

    from ..targets import find_claim

    return find_claim(parcel) if isinstance(parcel, str) else cloudpickle.loads(parcel)


def _run_packed(parcel: bytes | str, plan: Round) -> Tally:
    return run_round(_unpack(parcel), plan)
