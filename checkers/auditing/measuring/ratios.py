"""How a rule treats the importance ratio ρ = π/μ, whatever its advantages are.

A rule moves θ by Σ_t c_t · score_t, and giving each step a parameter of its own reads off the c_t. With μ set to π they
are the rule's own advantages, which an on-policy audit grades. Off-policy they should be

    c_t(ρ) = c_t(1) · ρ_t,   or 0 where PPO's clip holds: c_t(1) > 0 and ρ_t > 1 + high, or c_t(1) < 0 and ρ_t < 1 − low

This is needed beside the references, since a clip acts on the sign of the estimated advantage, and not of the true one.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from math import inf

import numpy as np

from ....models import Array
from ..probing.rollouts import SIGNALS, Rollouts
from .references import Clip
from .rules import Subject, call_each, unless_refused

WIDEST = 2.9  # The largest ratio tried. It is beyond the probes' own, and short of the usual dual clip.
BISECTIONS = 22  # They place the edge of a clip to six decimals.
UP, DOWN = 1, -1  # The sign of an advantage, or the side of 1 on which a ratio lies.
LEVELS = ("step", "episode", "episode mean")  # A step's own ratio, the episode's product, or its geometric mean.

Edges = Mapping[tuple[int, int], float]  # By sign and side, the ratio beyond which a step gets no weight.
Reading = Callable[[Rollouts, Sequence[int]], Array]  # The c_t of these rollouts, as [rollouts, steps].


@dataclass(frozen=True)
class Treatment:
    """A step's weight is ρ^power, held within `bounds`, or 0 beyond an edge."""

    power: int
    bounds: tuple[float, float]
    edges: Edges
    level: str = "step"

    def weight(self, ratio: Array, sign: Array) -> Array:
        weight = np.clip(ratio**self.power, *self.bounds)
        for (of_sign, side), edge in self.edges.items():
            weight = weight * ~((sign == of_sign) & (side * (ratio - edge) > 0))
        return weight

    @property
    def clip(self) -> Clip | None:
        """The range that it clips to, rightly or not."""
        lows = [1 - edge for (_, side), edge in self.edges.items() if side == DOWN]
        highs = [edge - 1 for (_, side), edge in self.edges.items() if side == UP]
        return Clip(*(round(min(each, default=inf), 5) for each in (lows, highs))) if self.edges else None


def _readings(subject: Subject, is_regularised: bool) -> Iterator[Reading]:
    """A regulariser adds to c_t, in the reward or beside the clip. These are the ways to read c_t without it."""
    yield (read := partial(call_each, subject))
    if not is_regularised:
        return

    def less_its_loss_terms(rollouts: Rollouts, indices: Sequence[int]) -> Array:
        paid = rollouts.changed(reference_log_probs=rollouts.steps.behaviour_log_probs)
        return read(paid, indices) - read(paid.scaled(dict.fromkeys(SIGNALS, 0)), indices)

    yield less_its_loss_terms
    yield lambda rollouts, indices: read(rollouts.scaled(dict.fromkeys(SIGNALS, 2**20)), indices)


def _by_step(rollouts: Rollouts) -> Rollouts:
    """A parameter for each position in the rollout, which only the action taken there depends on."""
    steps, actions = rollouts.lengths.max(), rollouts.probe.mdp.n_actions
    table = np.einsum("pq,ab->pabq", np.eye(steps), np.eye(actions)).reshape(-1, actions, steps)
    return rollouts.with_scores(table, rollouts.position * actions + rollouts.steps.actions)


@dataclass(frozen=True, eq=False)
class _Steps:
    """The steps of one probe, with their c_t at any ratios."""

    read: Reading
    rollouts: Rollouts

    def at(self, log_ratios: Array, index: int | None = None) -> Array:
        r = self.rollouts.changed(behaviour_log_probs=self.rollouts.steps.log_probs - log_ratios)
        if index is not None:
            return self.read(r, [index])[0]
        return self.read(r, range(len(r)))[np.repeat(np.arange(len(r)), r.lengths), r.position]

    def weight(self, step: int, ratio: float, own: float) -> float:
        """Of one step, when its ratio alone is not 1."""
        r = self.rollouts
        index = int(r.starts.searchsorted(step, "right")) - 1
        return float(self.at(np.log(ratio) * (np.arange(len(r.rows)) == step), index)[r.position[step]] / own)

    def ratios(self, level: str) -> Array:
        s = self.rollouts.steps
        logs, episode = s.log_probs - s.behaviour_log_probs, np.cumsum(s.t == 0) - 1
        if level == "step":
            return np.exp(logs)
        return np.exp(np.bincount(episode, logs) / np.bincount(episode) ** (level == "episode mean"))[episode]


def _edge(weight: Callable[[float], float], side: int) -> float | None:
    inside, outside = 1.0, WIDEST**side
    if abs(weight(outside)) > 1e-3:
        return None
    for _ in range(BISECTIONS):
        middle = (inside + outside) / 2
        inside, outside = (middle, outside) if abs(weight(middle)) > 1e-3 else (inside, middle)
    return round(outside, 5)


def _weighings(probes: Sequence[_Steps], own: Sequence[Array]) -> dict[int, Callable[[float], float]]:
    """For each sign of advantage, the weight of one such step. It is a whole episode if possible, so levels agree."""

    def of_sign(sign: int) -> Callable[[float], float] | None:
        merits = [
            (sign * c > abs(c).max() / 100) * (2 + (p.rollouts.steps.t == 0) * p.rollouts.steps.terminated)
            for p, c in zip(probes, own)
        ]
        k = max(range(len(probes)), key=lambda k: merits[k].max())
        step = int(merits[k].argmax())
        return (lambda ratio: probes[k].weight(step, ratio, own[k][step])) if merits[k].any() else None

    return {sign: weight for sign in (UP, DOWN) if (weight := of_sign(sign))}


def _treatment(probes: Sequence[_Steps], tolerance: float) -> Treatment | None:
    own = [probe.at(np.zeros(1)) for probe in probes]
    seen = [probe.at(np.log(probe.ratios("step"))) for probe in probes]
    if not (weighings := _weighings(probes, own)):
        return None
    found = {(sign, side): _edge(weight, side) for sign, weight in weighings.items() for side in (UP, DOWN)}
    edges = {key: edge for key, edge in found.items() if edge}
    least, most = (max(weight(WIDEST**side) for weight in weighings.values()) for side in (DOWN, UP))
    shapes = [*((power, (0, inf)) for power in (1, 0, 2, -1)), (1, (0, most)), (1, (least, most))]

    def fits(treatment: Treatment, probe: _Steps, c: Array, weighted: Array) -> bool:
        ratio = probe.ratios(treatment.level)
        is_clear = np.all([abs(ratio - edge) > 1e-4 for edge in edges.values()], 0)
        gaps = abs(weighted - treatment.weight(ratio, np.sign(c)) * c) * is_clear
        return bool(gaps.max() <= 20 * tolerance * max(abs(c).max(), abs(weighted).max()))

    candidates = (Treatment(power, bounds, edges, level) for (power, bounds), level in product(shapes, LEVELS))
    return next((each for each in candidates if all(fits(each, *x) for x in zip(probes, own, seen))), None)


def treatment_of(subject: Subject, rollouts: Sequence[Rollouts], tolerance: float) -> Treatment | None:
    """How the rule weighs each step of these off-policy rollouts, if that is by the step's ratio and sign alone."""
    apart = [_by_step(each) for each in rollouts]
    for read in _readings(subject, rollouts[0].probe.goal.is_regularised):
        with unless_refused():
            if found := _treatment([_Steps(read, each) for each in apart], tolerance):
                return found
    return None
