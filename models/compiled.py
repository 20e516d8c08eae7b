"""Loops that are written once, and run compiled on floats and interpreted on rationals.

Importing numba takes longer than a small job does, so the command line lets a kernel start out interpreted on
floats too, and so does a Hypothesis test that has a deadline. Compiled code is cached on disk.
"""

import hashlib
import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, cached_property, partial, update_wrapper
from pathlib import Path
from types import FunctionType
from typing import Any

import numpy as np

THREADED_ENTRIES = 100_000  # A batch whose first array is this large is split between the cores.
HURRIED_ENTRIES = 20_000  # Up to this size of its first array, a kernel is interpreted in less time than it is loaded.

_PACKAGE = __name__.partition(".")[0]
_compiling = threading.Lock()


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def _threads(process: int) -> ThreadPoolExecutor:
    """One pool for each process, since threads do not survive a fork."""
    return ThreadPoolExecutor(cores())


@cache
def make_callable(helper: FunctionType) -> None:
    from numba.extending import register_jitable

    register_jitable(**Kernel.options, forceinline=True)(helper)


def is_own(function: Callable[..., Any]) -> bool:
    return (function.__module__ or "").partition(".")[0] == _PACKAGE


def call_tree(function: Any, seen: dict[FunctionType, None]) -> list[FunctionType]:
    """`function`, then the plain functions of this package that it calls, at any depth."""
    seen[function] = None
    enclosed = [cell.cell_contents for cell in function.__closure__ or ()]
    for callee in [*map(function.__globals__.get, function.__code__.co_names), *enclosed]:
        if isinstance(callee, FunctionType) and is_own(callee) and callee not in seen:
            call_tree(callee, seen)
    return list(seen)


class Kernel:
    """A function of arrays and numbers in numba's subset of Python. It may call plain functions.

    The first argument is an array, and its number type decides how the function runs.
    """

    patience = 0  # How many floats a kernel takes in before it is compiled.
    hurried: Callable[[], bool] = staticmethod(lambda: False)  # Whether the caller cannot wait for the compiler.
    options: Any = {"fastmath": {"contract", "reassoc"}, "error_model": "numpy"}  # noqa: RUF012

    def __init__(self, source: Callable[..., Any]) -> None:
        self.source = source
        self._entries = 0
        update_wrapper(self, source)

    @cached_property
    def compiled(self) -> Callable[..., Any]:
        import numba

        tree = call_tree(self.source, {})
        with _compiling:
            for helper in tree[1:]:
                make_callable(helper)
        # numba's cache overlooks edits to a callee in another file, so every file is part of the name.
        source = tree[0]
        digest = hashlib.sha256()
        for function in tree:
            digest.update(function.__qualname__.encode() + Path(function.__code__.co_filename).read_bytes())
        copy = FunctionType(source.__code__, source.__globals__, None, source.__defaults__, source.__closure__)
        copy.__qualname__ = f"{source.__name__}_{digest.hexdigest()[:12]}"
        jit = partial(numba.njit, nogil=True, **self.options)
        try:
            return jit(cache=True)(copy)
        except RuntimeError:  # No cache folder can be written.
            return jit()(copy)

    def _runner(self, first: Any) -> Callable[..., Any]:
        if first.dtype.hasobject or (first.size <= HURRIED_ENTRIES and Kernel.hurried()):
            return self.source
        self._entries += first.size
        return self.compiled if self._entries >= self.patience else self.source

    def __call__(self, *arguments: Any) -> Any:
        return self._runner(arguments[0])(*arguments)

    def over_batch(self, *arguments: Any) -> None:
        """Call a kernel that fills its outputs case by case. Every array has the batch as its first axis."""
        first = arguments[0]
        run = self._runner(first)
        if first.size < THREADED_ENTRIES or run is self.source:
            return run(*arguments)
        cuts = np.linspace(0, len(first), min(cores(), len(first)) + 1).astype(int)
        own, *others = (
            [x[start:stop] if isinstance(x, np.ndarray) else x for x in arguments]
            for start, stop in zip(cuts[:-1], cuts[1:])  # noqa: RUF007
        )
        jobs = [_threads(os.getpid()).submit(run, *part) for part in others]
        run(*own)
        for job in jobs:
            job.result()


kernel = Kernel


def span(start: int, stop: int) -> range:
    """range(start, stop), known not to be negative, so that compiled loops over it can use vector instructions."""
    return range(max(start, 0), stop)
