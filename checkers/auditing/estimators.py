"""The textbook policy-gradient estimator, and the places where a fault can change it.

With λ-returns (Sutton and Barto, 2018, chapter 12), which are the values plus GAE (Schulman et al., 2016):

    update = Σ_t w_t · G_t · score_t        G_t = V_t + Σ_k (dλ)^k δ_{t+k}        δ_t = r_t + d·V_{t+1} − V_t

It is unbiased when w_t = γ^t, d = γ, V = V^π, and the sum over k stops at the end of the episode.

Arrays hold the N steps of all of a probe's rollouts, end to end. A leading axis holds K settings of w, d and λ at once.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, NamedTuple, TypeVar

import numpy as np

from ...models import Array
from .rollouts import Rollouts

Terms = dict[str, Array]  # The return and the baselines, by name.


class Segments:
    """Runs of steps: episodes or rollouts."""

    def __init__(self, begins: Array) -> None:
        self.begins, self.starts, self.of_step = begins, np.flatnonzero(begins), np.cumsum(begins) - 1
        self.length = np.bincount(self.of_step)[self.of_step]

    def total(self, x: Array) -> Array:
        """For each step, the sum of x over its run."""
        return np.add.reduceat(x, self.starts, axis=-1)[..., self.of_step]

    def mean(self, x: Array) -> Array:
        return self.total(x) / self.length


class Timeline:
    """The steps of a probe's rollouts, with the sums over them that an estimator needs."""

    def __init__(self, rollouts: Rollouts) -> None:
        self.rollouts, self.steps = rollouts, rollouts.steps
        self.episode, self.rollout = Segments(self.steps.t == 0), Segments(rollouts.position == 0)
        self.episode_count = self.rollout.total(self.episode.begins.astype(int))
        self.has_next = np.roll(rollouts.position > 0, -1)  # In its rollout, though perhaps in another episode.

    @cached_property
    def _by_position(self) -> list[Array]:
        """The steps that have a successor in their rollout: all the first steps, all the second, and so on."""
        steps = np.flatnonzero(self.has_next)
        position = self.rollouts.position[steps]
        return np.split(steps[np.argsort(position, kind="stable")], np.cumsum(np.bincount(position))[:-1])

    @cached_property
    def _by_row(self) -> tuple[Array, Array, Array]:
        order = np.argsort(self.rollouts.rows)
        rows, starts = np.unique(self.rollouts.rows[order], return_index=True)
        return order, starts, self.steps.scores[rows]

    def expected(self, x: Array) -> Array:
        """E[Σ_t x_t · score_t]"""
        order, starts, scores = self._by_row
        chances = self.rollouts.probabilities[self.rollout.of_step]
        return np.add.reduceat((x * chances)[..., order], starts, axis=-1) @ scores

    def to_go(self, x: Array, decay: Array) -> Array:
        """y_t = x_t + decay_t · y_{t+1}, backwards through each rollout."""
        y = x.copy()
        for i in reversed(self._by_position):
            y[:, i] += decay[:, i] * y[:, i + 1]
        return y

    def group_mean(self, x: Array) -> Array:
        """The mean over a rollout's episodes, of an x that is constant within each."""
        return self.rollout.total(x * self.episode.begins) / self.episode_count


class Transitions(NamedTuple):
    """What the λ-return is made from."""

    rewards: Array
    next_values: Array
    continues: Array  # Whether the next step's TD error is carried back to this one.


@dataclass(frozen=True)
class Fault:
    """A change to the estimator. Each method passes on one quantity, and a fault overrides those that it gets wrong."""

    cause: ClassVar[str]
    sentence: ClassVar[str]
    feels_baselines: ClassVar[bool] = False  # Whether a baseline moves the mean of an estimator with this fault.

    def discount(self, d: float) -> float:
        return d

    def weight(self, w: Array, line: Timeline, d: Array) -> Array:
        return w

    def transitions(self, x: Transitions, line: Timeline) -> Transitions:
        return x

    def returns(self, g: Array, line: Timeline, d: Array) -> Array:
        return g

    def terms(self, terms: Terms, line: Timeline, totals: Array, weighted: bool) -> Terms:
        """Called before the terms are `weighted` by w, and again after. `totals` is the whole episode's return."""
        return terms

    def coefficients(self, x: Array, line: Timeline) -> Array:
        """What finally multiplies each score."""
        return x


Kind = TypeVar("Kind", bound=Fault)


@dataclass(frozen=True)
class Estimator:
    faults: tuple[Fault, ...] = ()  # They act in this order.
    lam: float = 1

    def find(self, kind: type[Kind]) -> Kind | None:
        return next((fault for fault in self.faults if isinstance(fault, kind)), None)

    def having(self, *faults: Fault) -> "Estimator":
        """With these too. One of a kind that it has already takes that one's place."""
        return replace(self, faults=tuple({fault.cause: fault for fault in (*self.faults, *faults)}.values()))

    def without(self, cause: str) -> "Estimator":
        return replace(self, faults=tuple(fault for fault in self.faults if fault.cause != cause))

    @property
    def feels_baselines(self) -> bool:
        return any(fault.feels_baselines for fault in self.faults)

    def weight(self, line: Timeline, d: Array) -> Array:
        w = line.steps.gamma**line.steps.t
        for fault in self.faults:
            w = fault.weight(w, line, d)
        return w

    def lambda_returns(self, line: Timeline, d: Array, lam: Array) -> Array:
        s = line.steps
        x = Transitions(s.rewards, s.next_values, line.has_next & ~(s.terminated | s.truncated))
        for fault in self.faults:
            x = fault.transitions(x, line)
        g = s.values + line.to_go(x.rewards + d * x.next_values - s.values, d * lam * x.continues)
        for fault in self.faults:
            g = fault.returns(g, line, d)
        return g

    def means(self, line: Timeline, w: Array, d: Array, lam: Array) -> Array:
        """[K, terms, parameters], for w [K, N] and d and λ [K, 1]: the mean update from the return, then each baseline.

        A baseline has no effect on the mean until the update is centred or divided by a length. Which one a rule uses
        is unknown, so the usual ones are kept apart. A rule matches the estimator if it is a weighted sum of these.
        """
        g = self.lambda_returns(line, d, lam)
        x = self._with_baselines(line, g, w, d) if self.feels_baselines else (w * g)[:, None]
        for fault in self.faults:
            x = fault.coefficients(x, line)
        return line.expected(x)

    def _with_baselines(self, line: Timeline, g: Array, w: Array, d: Array) -> Array:
        s, count = line.steps, line.episode_count
        totals = g[:, line.episode.starts][:, line.episode.of_step]
        others = (line.group_mean(totals) * count - totals) / np.maximum(count - 1, 1)
        past = totals / np.maximum(d**s.t, 1e-100) - g  # Added to the return, it makes the whole episode's.
        baselines = {"critic": s.values, "constant": np.ones(len(s.t)), "other episodes": others}
        unweighted = {f"unweighted {name}": x for name, x in baselines.items()}  # A rule may leave w off its baseline.
        terms = {"return": g, "past": past, **baselines, **unweighted}
        for fault in self.faults:
            terms = fault.terms(terms, line, totals, weighted=False)
        terms = {name: x if name in unweighted else w * x for name, x in terms.items()}
        for fault in self.faults:
            terms = fault.terms(terms, line, totals, weighted=True)
        return np.stack(np.broadcast_arrays(*terms.values()), 1)

    def mean(self, line: Timeline) -> Array:
        """[terms, parameters], with its own w, d and λ."""
        discount = line.steps.gamma
        for fault in self.faults:
            discount = fault.discount(discount)
        d = np.array([[discount]])
        return self.means(line, self.weight(line, d), d, np.array([[self.lam]]))[0]
