"""Times mdpcheck beside its peers, in one process and on the same inputs."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np


def close(ours: Any, theirs: Any) -> bool:
    return bool(np.allclose(ours, theirs, rtol=1e-8, atol=1e-8))


@dataclass(frozen=True)
class Entrant:
    """`run` does `units` of the job (MDPs, cases or steps) and returns its answer."""

    run: Callable[..., Any]
    units: int = 1
    prepare: Callable[[], Any] | None = None  # Untimed. If given, `run` takes what it returns.


@dataclass(frozen=True)
class Job:
    name: str
    unit: str
    ours: Entrant
    peers: Mapping[str, Entrant]
    target: float  # How many times faster than the fastest of the peers.
    agree: Callable[[Any, Any], bool] = close


def _once(entrant: Entrant) -> tuple[float, Any]:
    arguments = () if entrant.prepare is None else (entrant.prepare(),)
    started = time.perf_counter()
    answer = entrant.run(*arguments)
    return (time.perf_counter() - started) / entrant.units, answer


def measure(job: Job, turns: int = 4, seconds: float = 0.15) -> dict[str, float]:
    """Median seconds a unit. A first run compiles and checks the answers; then the entrants take turns."""
    entrants = {"mdpcheck": job.ours, **job.peers}
    answers = {name: _once(entrant)[1] for name, entrant in entrants.items()}
    for name in job.peers:
        if not job.agree(answers["mdpcheck"], answers[name]):
            raise AssertionError(f"{job.name}: {name} gives another answer")
    times: dict[str, list[float]] = {name: [] for name in entrants}
    for _ in range(turns):
        for name, entrant in entrants.items():
            if len(times[name]) >= 2 and sum(times[name]) * entrant.units > 5:
                continue  # Slow enough that two runs tell.
            time.sleep(0.1)  # Lets the last entrant's threads stop spinning.
            deadline = time.perf_counter() + seconds
            times[name].append(_once(entrant)[0])
            while time.perf_counter() < deadline:
                times[name].append(_once(entrant)[0])
    return {name: float(np.median(samples)) for name, samples in times.items()}
