"""The textbook estimator, and the places where a fault can change it.

    update = Σ_t w_t · (G_t − V_t) · score_t

G_t comes from a recursion with discount d. It is unbiased when w_t = γ^t, d = γ and V = V^π. A critic's target is the
case in which w_t = 1, nothing is subtracted, and the scores are the critic's.
"""

from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple, Self, TypeVar

import numpy as np

from ....models import Array
from ..probing.scenarios import Scenario
from .recursions import GAE, Recursion
from .timeline import Segments, Timeline, Transitions

Terms = dict[str, Array]  # The return and the baselines, by name.
DOUBT = "doubt"  # One more entry there: how far off each step's term may be, as a share of itself.
MOST_DOUBT = 0.2  # A rollout with more is left out, on both sides of a comparison.


@dataclass(frozen=True)
class Fault:
    """A change to the estimator. Each method passes on one quantity, and a fault overrides those that it gets wrong."""

    cause: ClassVar[str]
    sentence: ClassVar[str]
    slot: ClassVar[str] = ""  # The part of the estimator that it changes. A search tries one fault at a time in each.
    feels_baselines: ClassVar[bool] = False  # Whether a baseline moves the mean of an estimator with this fault.
    is_general: ClassVar[bool] = False  # Whether it looks the same in every scenario.

    def names(self, scenario: Scenario) -> set[str]:
        """Any one of these, if allowed, accepts it."""
        return {self.cause}

    def lookalikes(self, scenario: Scenario) -> list["Fault"]:
        """Other forms that differ from it only in a rollout with over two episodes, or with a regulariser."""
        return []

    def over_the_batch(self) -> "Fault":
        """What it may turn out to be, if it has been seen only in rollouts of one episode."""
        return self

    def discount(self, d: float) -> float:
        return d

    def weight(self, w: Array, line: Timeline, d: Array) -> Array:
        return w

    def transitions(self, x: Transitions, line: Timeline) -> Transitions:
        return x

    def decay(self, decay: Array, d: Array, lam: Array) -> Array:
        return decay

    def carried(self, y: Array, errors: Array, decay: Array, line: Timeline) -> Array:
        """The sum of the errors."""
        return y

    def returns(self, g: Array, line: Timeline, d: Array) -> Array:
        return g

    def terms(self, terms: Terms, line: Timeline, totals: Array, weighted: bool) -> Terms:
        """Called before the terms are `weighted` by w, and again after. `totals` is the whole episode's return."""
        return terms

    def loss_term(self, line: Timeline) -> Array | None:
        """What is then added to each step's advantage. With an axis of actions, it is averaged over them under π."""
        return None

    def coefficients(self, x: Array, line: Timeline) -> Array:
        """What finally multiplies each score."""
        return x


Kind = TypeVar("Kind", bound=Fault)


class Mean(NamedTuple):
    """The mean update from the return, and then from each baseline: [..., terms, parameters]."""

    columns: Array
    doubts: Array  # For each rollout. Those above MOST_DOUBT are left out of the mean.


@dataclass(frozen=True)
class Estimator:
    faults: tuple[Fault, ...] = ()  # They act in this order.
    lam: float = 1
    recursion: Recursion = GAE

    def find(self, kind: type[Kind]) -> Kind | None:
        return next((fault for fault in self.faults if isinstance(fault, kind)), None)

    def having(self, *faults: Fault) -> Self:
        """With these too. One of a kind that it has already takes that one's place."""
        return replace(self, faults=tuple({fault.cause: fault for fault in (*self.faults, *faults)}.values()))

    def without(self, cause: str) -> Self:
        return replace(self, faults=tuple(fault for fault in self.faults if fault.cause != cause))

    @property
    def feels_baselines(self) -> bool:
        return any(fault.feels_baselines for fault in self.faults)

    @property
    def words(self) -> str:
        return self.recursion.words(self.lam)

    def weight(self, line: Timeline, d: Array) -> Array:
        w = (1.0 if line.goal.is_target else line.steps.gamma) ** line.steps.t
        for fault in self.faults if line.goal.kind == "update" else ():  # Otherwise the weight is the audit's own.
            w = fault.weight(w, line, d)
        return w

    def returns(self, line: Timeline, d: Array, lam: Array) -> Array:
        """[K, N], for d and λ [K, 1]."""
        s, decay = line.steps, d * lam
        x = Transitions(
            s.rewards, self.recursion.next_values(line), line.continues, line.kl, line.goal.entropy * s.log_probs
        )
        for fault in self.faults:
            x, decay = fault.transitions(x, line), fault.decay(decay, d, lam)
        base, errors, trace = self.recursion.parts(line, x, d)
        y = line.to_go(errors, decay * trace)
        for fault in self.faults:
            y = fault.carried(y, errors, decay * trace, line)
        g = base + y
        for fault in self.faults:
            g = fault.returns(g, line, d)
        return g

    def means(self, line: Timeline, w: Array, d: Array, lam: Array) -> Mean:
        """For w [K, N], and d and λ [K, 1].

        A baseline has no effect on an exact mean until the update is centred or divided by a length. Which one a rule
        uses is unknown, so the usual ones are kept apart. A rule matches if it is a weighted sum of the columns.
        """
        g = self.returns(line, d, lam)
        if line.goal.is_target:
            terms = {"return": w * g}
        elif self.feels_baselines or line.rollouts.is_sampled:
            terms = self._with_baselines(line, g, w, d)
        else:
            terms = {"return": w * (g - line.steps.values)}
        doubts = np.maximum.reduceat(np.broadcast_to(terms.pop(DOUBT, 0), g.shape)[0], line.rollout.starts)
        # The doubts are of one setting. Where several are being fitted, the rollouts have been chosen to have none.
        kept = (doubts <= MOST_DOUBT)[line.rollout.of_step] if len(g) == 1 else 1
        added = [term for fault in self.faults if (term := fault.loss_term(line)) is not None]
        terms["return"] = terms["return"] + w * sum(term for term in added if term.ndim == 1)
        columns = line.expected(kept * self._coefficients(np.stack(np.broadcast_arrays(*terms.values()), 1), line))
        for term in (term for term in added if term.ndim == 2):
            columns[:, 0] += line.expected_over_actions(kept * self._coefficients(w, line), term)
        return Mean(columns, doubts)

    def _coefficients(self, x: Array, line: Timeline) -> Array:
        for fault in self.faults:
            x = fault.coefficients(x, line)
        return x

    def _with_baselines(self, line: Timeline, g: Array, w: Array, d: Array) -> Terms:
        s = line.steps
        totals = g[:, line.episode.starts][:, line.episode.of_step]

        def others(run: Segments) -> Array:
            count = line.episodes_in(run)
            return (line.group_mean(totals, run) * count - totals) / np.maximum(count - 1, 1)

        past = totals / np.maximum(d**s.t, 1e-100) - g  # Added to the return, it makes the whole episode's.
        baselines = {"critic": s.values, "constant": np.ones(len(s.t)), "other episodes": others(line.rollout)}
        if s.prompt.any():
            baselines["others of its prompt"] = others(line.prompt)
        unweighted = {f"unweighted {name}": x for name, x in baselines.items()}  # A rule may leave w off its baseline.
        terms = {"return": g, "past": past, **baselines, **unweighted}
        for fault in self.faults:
            terms = fault.terms(terms, line, totals, weighted=False)
        terms = {name: x if name in (*unweighted, DOUBT) else w * x for name, x in terms.items()}
        for fault in self.faults:
            terms = fault.terms(terms, line, totals, weighted=True)
        return terms

    def mean(self, line: Timeline) -> Mean:
        """With its own w, d and λ."""
        discount = line.steps.gamma
        for fault in self.faults:
            discount = fault.discount(discount)
        d = np.array([[discount]])
        columns, doubts = self.means(line, self.weight(line, d), d, np.array([[self.lam]]))
        return Mean(columns[0], doubts)
