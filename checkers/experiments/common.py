"""What the experiments share: settings with ranges, confidence bands, threads, and the form of a result."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from multiprocessing.pool import ThreadPool
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from ...models import Array
from ...models.agents.base import as_float, check_settings
from ...models.compiled import cores

CONFIDENCE = 0.95

Progress: TypeAlias = Callable[[int, int], None]  # (done, total)
Item = TypeVar("Item")
T = TypeVar("T")


@dataclass(frozen=True)
class Settings:
    def __post_init__(self) -> None:
        check_settings(self)
        for name in (setting.name for setting in fields(self) if setting.type is float):  # It may be text, as "9/10".
            object.__setattr__(self, name, as_float(getattr(self, name)))


@dataclass(frozen=True, eq=False)
class Band:
    """A mean over independent samples, and Student's interval for it at each point."""

    mean: Array
    low: Array
    high: Array

    def __getitem__(self, index: Any) -> "Band":
        return Band(self.mean[index], self.low[index], self.high[index])

    def __format__(self, spec: str) -> str:
        return f"{self.mean:z{spec}} ± {self.high - self.mean:{spec}}"


def band(samples: ArrayLike, axis: int = 0) -> Band:
    """mean ± t_{n−1}((1 + CONFIDENCE)/2) · s/√n, for n samples with the standard deviation s."""
    from scipy.special import stdtrit

    samples = np.asarray(samples, float)
    n, mean = samples.shape[axis], samples.mean(axis)
    margin = stdtrit(n - 1, (1 + CONFIDENCE) / 2) * samples.std(axis, ddof=1) / n**0.5
    return Band(mean, mean - margin, mean + margin)


@dataclass(frozen=True, eq=False)
class Result:
    name: str
    title: str
    settings: Mapping[str, Any]  # The seed too.
    method: tuple[str, ...]  # What was done, with every choice that is not a setting.
    findings: tuple[str, ...]
    summary: tuple[Mapping[str, str], ...]  # The rows of a table, by heading.
    data: Mapping[str, Any]  # Arrays and bands: everything that the picture shows.


# What an experiment returns: the method, findings, summary and data of its Result.
ResultParts: TypeAlias = tuple[Sequence[str], Sequence[str], Sequence[Mapping[str, str]], Mapping[str, Any]]


def in_parallel(job: Callable[[Item], T], items: Sequence[Item], progress: Progress) -> list[T]:
    results: list[T] = []
    progress(0, len(items))
    with ThreadPool(cores()) as pool:  # Unlike an executor, it does not wait for its jobs after an interrupt.
        for result in pool.imap(job, items):
            results.append(result)
            progress(len(results), len(items))
    return results
