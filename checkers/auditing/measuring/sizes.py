"""What the size of a batch does to a rule."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ....models import Array
from ..probing.probes import Probe
from ..probing.rollouts import enumerate_rollouts
from ..probing.sampling import Effort
from ..vectors import angle, as_floats, norm
from .critics import with_wrong_critic
from .references import Reference
from .rules import Subject, run_rule, unless_refused

SIZES = {2: 150, 4: 150, 16: 100, 64: 40, 256: 30}  # Each with its calls of the rule. A larger batch varies less.
MANY = 96  # More episodes than any usual micro-batch holds.
SHUFFLES = 4  # The batches that are shuffled, to see whether their order matters.
USUAL_GROUP = 4  # The episodes of each prompt, where a batch grows by more prompts.
SLIGHT = 0.1  # In degrees. Sampling would hide such a bias at the larger sizes.
FADED = 8  # A bias of order 1/n falls over a hundredfold across the sizes, and one that stays hardly at all.


@dataclass(frozen=True)
class BiasAt:
    """The angle between the mean update and the reference, with this many episodes. Both angles are in degrees."""

    episodes: int
    angle: float
    interval: float  # 0 where the mean is exact.


def order_matters(subject: Subject, probe: Probe, tolerance: float) -> bool:
    """Whether the update changes when each prompt's episodes are shuffled."""
    effort, rng = Effort(listed=0, samples=0), np.random.default_rng(0)

    def shuffled(choices: Array) -> Array:
        groups = choices[:SHUFFLES].reshape(SHUFFLES, probe.collector.prompts, -1)
        return rng.permuted(groups, axis=-1).reshape(SHUFFLES, -1)

    def updates() -> Array:
        return run_rule(subject, with_wrong_critic(enumerate_rollouts(probe, effort, choices=shuffled))).each

    one, other = updates(), updates()
    return bool(norm(one - other).max() > 10 * tolerance * norm(one).max())


def _sizes(probe: Probe) -> list[Probe]:
    """A batch of prompts grows by more prompts, as in training, and any other by more episodes."""
    scenario, chosen = probe.collector, probe.collector.episodes * probe.collector.is_resized
    if scenario.prompts == 1:
        return [replace(probe, episodes=n) for n in sorted({*SIZES, *chosen})]
    group = max(chosen, default=USUAL_GROUP)
    counts = [k for k in (1, 4, 16, 64) if k == 1 or k * group <= 2 * max(SIZES)]
    return [replace(probe, collector=scenario.varied(prompts=k), episodes=k * group) for k in counts]


def bias_by_size(subject: Subject, probe: Probe, reference: Reference, tolerance: float) -> tuple[BiasAt, ...]:
    """On one probe. Any size that the rule cannot take is left out, and so is a bias too slight to follow."""
    target, matters, found = as_floats(reference.of(probe)).ravel(), True, []
    with unless_refused():
        matters = order_matters(subject, replace(probe, episodes=MANY), tolerance)
    for sized in _sizes(probe):
        with unless_refused():
            n = sized.episodes
            calls = min(calls for size, calls in SIZES.items() if size <= max(2, n))
            measured = run_rule(subject, enumerate_rollouts(sized, Effort(calls, calls, matters)))
            if (degrees := angle(measured.mean, target)) is not None:
                interval = np.degrees(np.arcsin(min(1, measured.interval / norm(measured.mean))))
                found.append(BiasAt(n, degrees, float(interval)))
        if len(found) == 2 and max(each.angle + each.interval for each in found) < SLIGHT:
            return ()
    return tuple(found)


def fades(biases: Sequence[BiasAt]) -> bool | None:
    """Whether the angle falls towards 0. None if these sizes cannot tell, as when there is no angle to begin with."""
    if len(biases) < 2 or biases[-1].episodes < 16 * biases[0].episodes:
        return None
    widest, last = max(bias.angle - bias.interval for bias in biases), biases[-1]
    if widest < SLIGHT:
        return None
    if last.angle - last.interval > widest / FADED:
        return False
    return True if last.angle < widest / 2 else None
