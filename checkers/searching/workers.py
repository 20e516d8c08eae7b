"""Running rounds in this process, on local cores or on a Dask cluster. Tallies come back in order."""

import signal
import sys
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

from ...models import InputError, UserCodeError
from ...models.compiled import cores
from ..claims.claim import Claim
from .climbing import Round, Tally, run_round

MAX_JOBS = 256
CONNECT_SECONDS = 10
IDLE_SECONDS = 300  # A worker whose search was killed outright leaves after this long.


def tallies(claim: Claim, rounds: Iterable[Round], jobs: int, cluster: str | None) -> Generator[Tally, None, None]:
    if not 0 <= jobs <= MAX_JOBS:
        raise InputError(f"jobs must be from 1 to {MAX_JOBS}, or 0 for every core; got {jobs}")
    if cluster is None and (jobs or cores()) == 1:
        yield from (run_round(claim, plan) for plan in rounds)
        return
    parcel, plans = _pack(claim), iter(rounds)
    with _local(jobs or cores()) if cluster is None else _remote(cluster) as (submit, workers):
        # Only a few rounds are out at once, so that memory does not grow with the number of cases.
        pending = deque((plan, submit(_run_packed, parcel, plan)) for plan in islice(plans, 4 * workers))
        try:
            while pending:
                plan, job = pending[0]
                if isinstance(job.exception(), UserCodeError):
                    run_round(claim, plan)  # Raises it again here, where the traceback can show the user's source.
                tally = job.result()
                pending.popleft()
                pending.extend((plan, submit(_run_packed, parcel, plan)) for plan in islice(plans, 1))
                yield tally
        except KeyboardInterrupt:
            yield from (job.result() for _, job in pending if job.done() and not (job.cancelled() or job.exception()))
            raise


@contextmanager
def _local(workers: int) -> Iterator[tuple[Callable[..., Any], int]]:
    from loky import ProcessPoolExecutor

    ignoring_ctrl_c = signal.SIGINT, signal.SIG_IGN
    pool = ProcessPoolExecutor(workers, timeout=IDLE_SECONDS, initializer=signal.signal, initargs=ignoring_ctrl_c)
    try:
        yield pool.submit, workers
    finally:
        pool.shutdown(kill_workers=True)


@contextmanager
def _remote(address: str) -> Iterator[tuple[Callable[..., Any], int]]:
    try:
        from distributed import Client
    except ImportError:
        raise InputError("a cluster needs Dask: install mdpcheck with its 'cluster' extra") from None
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=3 * CONNECT_SECONDS)
        except TimeoutError:
            raise InputError(f"the Dask scheduler at {address} has no worker: start one with `dask worker`") from None
        yield lambda *call: client.submit(*call, pure=False), sum(client.nthreads().values())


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
