"""The papers' figures, and two studies that they suggest. Every finding is computed from the runs."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, fields
from typing import Any

from ...models.agents.base import check_count, label
from ...models.errors import InputError, unknown
from . import coach_bias, figure1, figure2, reward_switch
from .common import Band, Progress, Result, ResultParts, Settings

__all__ = ["EXPERIMENTS", "Band", "Experiment", "Result", "find_experiment"]


@dataclass(frozen=True)
class Experiment:
    name: str
    title: str
    settings: type[Settings]
    quick: Mapping[str, Any]  # Settings that take about a second.
    perform: Callable[[Any, int, Progress], ResultParts]

    def run(self, seed: int = 0, progress: Progress | None = None, *, quick: bool = False, **settings: Any) -> Result:
        known = [setting.name for setting in fields(self.settings)]
        if strangers := [name for name in settings if name not in known]:
            raise InputError(f"{self.name} has no setting {label(strangers[0])}; it has {', '.join(map(label, known))}")
        check_count("the seed", seed, 0, 2**128)
        chosen = self.settings(**{**(self.quick if quick else {}), **settings})
        method, findings, summary, data = self.perform(chosen, seed, progress or (lambda done, total: None))
        shown = {"seed": seed} | {label(name): value for name, value in asdict(chosen).items()}
        return Result(self.name, self.title, shown, tuple(method), tuple(findings), tuple(summary), data)


EXPERIMENTS = {
    name: Experiment(name, module.TITLE, module.Options, module.QUICK, module.perform)
    for name, module in {
        "figure1": figure1,
        "figure2": figure2,
        "coach-bias": coach_bias,
        "reward-switch": reward_switch,
    }.items()
}


def find_experiment(name: str) -> Experiment:
    if name not in EXPERIMENTS:
        raise unknown("experiment", name, EXPERIMENTS)
    return EXPERIMENTS[name]
