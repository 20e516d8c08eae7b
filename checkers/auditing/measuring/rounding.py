"""How much of a rule's mean update may be rounding.

The size of an update does not tell: a return less its baseline may be small and still carry the rounding errors of
both. So the noise is measured, as in Moré and Wild's "Estimating computational noise". The rule's inputs move a
little way along a line. Its true result then follows a polynomial, and what is left over is rounding.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ....models import Array
from ..probing.rollouts import SIGNALS
from ..vectors import norm
from .rules import Subject, Updates, call_each, unless_refused

# Relative moves of the inputs. They span dozens of float32's steps, unevenly, so that each rounds in its own way.
MOVES = 2e-6 * np.sqrt([2, 3, 5, 7, 11, 13, 17, 19, 23])
# Each input moves at its own rate, so that a difference of two that are nearly equal moves too. γ must not pass 1.
RATES = {"rewards": 1.0, "values": 0.71, "next_values": 0.43, "scores": 0.83, "log_probs": 0.59, "gamma": -0.67}
RATES |= {"advantages": 0.91, "q_values": 0.77, "next_q_values": 0.47}
RATES |= {"behaviour_log_probs": 0.59, "reference_log_probs": 0.37}
DEGREE = 3  # The next term of γ^t is below 1e-12 for a thousand steps.
SAMPLE = 32  # The most rollouts on which noise is measured.
MARGIN = 4  # The largest residual is only a sample of the noise, and the fit absorbs some of it.
NUDGE = 1 + 2.0**-40  # A factor that float64 keeps and float32 loses.
SINGLE, DOUBLE = 1e-5, 1e-14  # About a hundred rounding errors in float32, and in float64.
SMALLEST_SINGLE = float(np.finfo(np.float32).tiny)  # JAX flushes anything smaller to 0.
SMALLEST_DOUBLE = float(np.finfo(float).smallest_subnormal)


@dataclass(frozen=True, eq=False)
class Rounding:
    """The noise in `measured.mean`. It costs calls of the rule, so it is measured only where it could decide."""

    subject: Subject
    measured: Updates
    tolerance: float
    gain: float  # The largest factor by which the rule may scale its inputs, and so their errors.

    def explains(self, length: float) -> bool:
        """Whether an error this long may be rounding alone."""
        return length <= self._least or (length <= self._most and length <= self._least + self._noise)

    def _underflow(self, smallest: float) -> float:
        """What is lost if a factor such as γ^t, or a product, is below the smallest float."""
        rollouts, s = self.measured.rollouts, self.measured.rollouts.steps
        signal = max(1, abs(s.rewards).max(), abs(s.values).max())
        return float(smallest * signal * max(1, abs(s.scores).max()) * rollouts.lengths.max() ** 2)

    @cached_property
    def _least(self) -> float:
        """The audit's own rounding, in the rollouts' probabilities and their sum."""
        lost = (SMALLEST_DOUBLE * np.maximum(1, norm(self.measured.each))).sum()
        return float(DOUBLE * self.measured.size + lost + self._underflow(SMALLEST_DOUBLE))

    @cached_property
    def _most(self) -> float:
        share = max(self.tolerance, SINGLE)
        return share * self.measured.size + share * self.measured.terms * self.gain + self._underflow(SMALLEST_SINGLE)

    @cached_property
    def _noise(self) -> float:
        chosen, weights = self._sample()
        with unless_refused():  # A rule may insist on its inputs, as by a table that is keyed by the reward.
            noise = MARGIN * float(weights @ self._residuals(chosen))
            if self._is_coarse(chosen):  # It may also hold rounded numbers of its own, which no input moves.
                noise += self.tolerance * self.measured.size + self._underflow(SMALLEST_SINGLE)
            return noise
        return self._most

    def _sample(self) -> tuple[Array, Array]:
        """Rollouts at even steps through the total size of updates and terms, with weights that estimate a mean."""
        m, chances = self.measured, abs(self.measured.rollouts.probabilities)
        shares = chances * norm(m.each) / (m.size or 1) + m.weighted_terms / (m.terms or 1)
        shares = shares / shares.sum() if shares.any() else chances
        chosen, counts = np.unique(
            np.cumsum(shares).searchsorted((np.arange(SAMPLE) + 0.5) / SAMPLE), return_counts=True
        )
        return chosen, chances[chosen] / shares[chosen] * counts / SAMPLE

    def _updates(self, chosen: Array, factors: dict[str, float]) -> Array:
        return call_each(self.subject, self.measured.rollouts.scaled(factors), chosen)

    def _residuals(self, chosen: Array) -> Array:
        """For each chosen rollout, the farthest that the update strays from the polynomial of best fit."""
        seen = np.array(
            [self._updates(chosen, {name: 1 + float(x) * rate for name, rate in RATES.items()}) for x in MOVES]
        )
        basis = np.linalg.qr(np.vander((MOVES - MOVES.mean()) / MOVES.std(), DEGREE + 1))[0]
        return norm(np.tensordot(np.eye(len(MOVES)) - basis @ basis.T, seen - seen[0], 1)).max(0)

    def _is_coarse(self, chosen: Array) -> bool:
        """Whether its result mostly ignores a change, in the rewards or the scores, that only float64 can hold."""
        updates = self.measured.each[chosen]
        groups = [("scores",), SIGNALS]
        swamped = self.measured.size > 100 * self.measured.terms  # Beside a large baseline, float64 loses it too.
        for names in groups[: 1 if swamped else 2]:
            moved = (self._updates(chosen, dict.fromkeys(names, NUDGE)) != updates).any(-1)
            if 2 * moved.sum() <= updates.any(-1).sum():
                return True
        return False
