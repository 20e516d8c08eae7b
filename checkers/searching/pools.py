"""Workers on local cores or on a Dask cluster, and what happens when they die."""

import io
import logging
import os
import signal
import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError, Future, wait
from contextlib import contextmanager, suppress
from functools import partial
from multiprocessing import resource_tracker
from typing import Any, Generic, TypeVar

from ...models import InputError

Plan = TypeVar("Plan")  # Of one round of work: a search's `Round`, or the index of an entry to verify.
Result = TypeVar("Result")  # What comes of it.

CONNECT_SECONDS = 10  # For a scheduler to answer. Dask's own 30 is long to wait on a mistyped address.
WORKER_SECONDS = 30  # How long a cluster may have no worker. Dask restarts a dead one in a few seconds.
POLL_SECONDS = 1  # How often a cluster that sends nothing is asked whether it is still there.
IDLE_SECONDS = 300  # A worker whose search was killed outright leaves after this long.
ATTEMPTS = 3  # A round that kills this many workers, with nothing else running, is the cause of their deaths.

_DEADLY = (
    "every worker that ran one round of the claim died. "
    "The claim may crash the interpreter, end its process or run out of memory"
)


class WorkersLost(Exception):
    """No worker is left that can run the next round. The message says why."""


class Pool(ABC, Generic[Plan, Result]):
    """Runs `task` on each round that is started. Its outcome, a result or an error, then appears in `finished`."""

    size: int

    def __init__(self, task: Callable[[Plan], Result]) -> None:
        self.task = task
        self.running: dict[Plan, Any] = {}  # The future of each round, oldest first. Dask has a class of its own.
        self.finished: dict[Plan, Result | BaseException] = {}

    @abstractmethod
    def start(self, plan: Plan) -> None: ...

    @abstractmethod
    def collect(self) -> None:
        """Wait a while for the oldest running round, and move every round that has ended to `finished`."""

    @abstractmethod
    def close(self) -> None: ...


class LocalPool(Pool[Plan, Result]):
    """When one worker dies, loky fails every running round with `BrokenExecutor`, and takes no more."""

    def __init__(self, task: Callable[[Plan], Result], size: int) -> None:
        from loky import ProcessPoolExecutor

        super().__init__(task)
        self.size = size
        self._new_executor = partial(ProcessPoolExecutor, size, timeout=IDLE_SECONDS, initializer=_prepare_worker)
        self._executor = self._new_executor()

    def start(self, plan: Plan) -> None:
        try:
            with _ctrl_c_blocked():
                self.running[plan] = self._executor.submit(self.task, plan)
        except BrokenExecutor as error:  # `collect` will find it, as it does for the rounds that were running.
            self.running[plan] = Future()
            self.running[plan].set_exception(error)

    def collect(self) -> None:
        oldest = next(iter(self.running))
        wait([self.running[oldest]], POLL_SECONDS)
        self.gather()
        if oldest in self.running and _is_broken(self.running[oldest]):
            self._restart(*self.running)

    def gather(self) -> None:
        """Move every round that has ended to `finished`, without waiting."""
        for plan, future in list(self.running.items()):
            if future.done() and not _is_broken(future):
                self.finished[plan] = future.exception() or future.result()
                del self.running[plan]

    def _restart(self, oldest: Plan, *others: Plan) -> None:
        """Run the oldest round alone on new workers, so that it is not blamed for a death that another caused."""
        for _ in range(ATTEMPTS):
            self.close()
            self._executor = self._new_executor()
            self.start(oldest)
            wait([self.running[oldest]])
            if not _is_broken(self.running[oldest]):
                break
        else:
            raise WorkersLost(_DEADLY)
        for plan in others:
            self.start(plan)

    def close(self) -> None:
        self._executor.shutdown(kill_workers=True)


def _is_broken(future: Future[Result]) -> bool:
    return future.done() and isinstance(future.exception(), BrokenExecutor)


class _WorkerOutput(io.RawIOBase):
    """A worker's standard error. If nobody reads it any more, that is no fault in the claim that prints."""

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return 2

    def write(self, data: Any, /) -> int:
        with suppress(OSError):
            os.write(self.fileno(), data)
        return len(data)


def _prepare_worker() -> None:
    """Ctrl-C is for the search to handle, and what a claim prints is no part of the result."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    sys.stdout = sys.stderr = io.TextIOWrapper(_WorkerOutput(), errors="backslashreplace", line_buffering=True)


@contextmanager
def _ctrl_c_blocked() -> Iterator[None]:
    """Block SIGINT. A worker that starts meanwhile inherits that, and so is not interrupted while it is importing."""
    if sys.platform == "win32":
        yield
        return
    resource_tracker.ensure_running()  # It would start with the first worker, and unblock the signal.
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


class DaskPool(Pool[Plan, Result]):
    """Dask itself runs a lost worker's rounds again, but it would wait for ever for a worker to run them on."""

    def __init__(self, task: Callable[[Plan], Result], address: str) -> None:
        super().__init__(task)
        try:
            from distributed import Client
        except ImportError:
            raise InputError("a cluster needs Dask: install mdpcheck with its 'cluster' extra") from None
        self._address = address
        try:
            self._client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, RuntimeError) as error:
            raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from None
        try:
            self.size = self._threads()
            if not self.size:
                raise InputError(f"the Dask scheduler at {address} has no worker: start one with `dask worker`")
        except BaseException:
            self.close()
            raise

    @contextmanager
    def _connected(self) -> Iterator[None]:
        """A client that has lost its scheduler raises errors of many types, and then has another status."""
        try:
            yield
        except Exception as error:
            if self._client.status == "running" and not isinstance(error, OSError | CancelledError):
                raise
            raise WorkersLost(f"the Dask scheduler at {self._address} was lost") from error

    def _threads(self) -> int:
        """How many the workers have. If there is none, it waits for one to join."""
        deadline = time.monotonic() + WORKER_SECONDS
        while True:
            with self._connected():
                threads = sum(self._client.nthreads(callback_timeout=WORKER_SECONDS).values())
            if threads or time.monotonic() > deadline:
                return threads
            time.sleep(POLL_SECONDS / 10)

    def start(self, plan: Plan) -> None:
        with self._connected():
            self.running[plan] = self._client.submit(self.task, plan, pure=False)

    def collect(self) -> None:
        from distributed import KilledWorker

        oldest = next(iter(self.running))
        with self._connected(), suppress(TimeoutError):
            self.running[oldest].exception(POLL_SECONDS)  # Dask's way to wait for one future.
            if self.running[oldest].cancelled():
                raise CancelledError
        # A result is fetched at once, since it would be lost with the scheduler. If its worker has just died, the
        # fetch waits for the round to run again. It may then fail, and the next `collect` tries once more.
        with self._connected(), suppress(TimeoutError, KilledWorker):
            for plan, future in list(self.running.items()):
                if future.status in ("finished", "error"):
                    error = future.exception(CONNECT_SECONDS) if future.status == "error" else None
                    outcome = error or future.result(CONNECT_SECONDS)
                    self.finished[plan] = WorkersLost(_DEADLY) if isinstance(error, KilledWorker) else outcome
                    del self.running[plan]
        if oldest in self.running and not self._threads():
            raise WorkersLost(f"the Dask scheduler at {self._address} lost its last worker")

    def close(self) -> None:
        """If the scheduler is gone, it does not answer, and Dask logs a traceback of its attempts to reconnect."""
        log = logging.getLogger("distributed.client")
        was_disabled, log.disabled = log.disabled, True
        try:
            with suppress(OSError):
                self._client.close(CONNECT_SECONDS)
        finally:
            log.disabled = was_disabled
