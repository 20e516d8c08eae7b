"""The variance of a rule's update, beside that of REINFORCE on the same rollouts. Both are summed over parameters."""

import numpy as np

from ...models import Array
from .diagnosing.estimators import Estimator
from .diagnosing.timeline import Timeline
from .measuring.rules import Updates
from .vectors import norm


def _variance(chances: Array, each: Array) -> float:
    return float(chances @ norm(each - chances @ each) ** 2)


def variances(measured: Updates, discounted: bool, scale: float) -> tuple[float, float] | None:
    """REINFORCE is Σ γ^t · G_t · score_t with no baseline, times `scale`, and off-policy times the episode's ratio.

    None for a critic's target, for a sampled mean, and beyond the range of floats.
    """
    rollouts, s = measured.rollouts, measured.rollouts.steps
    if rollouts.probe.goal.is_target or rollouts.is_sampled:
        return None
    line = Timeline(rollouts)
    with np.errstate(all="ignore"):
        returns = Estimator().returns(line, np.array([[s.gamma]]), np.ones((1, 1)))[0]
        weights = scale * s.gamma ** (s.t * discounted) * returns * np.exp(line.episode.total(np.log(line.ratios)))
        steps = map(rollouts.steps_of, range(len(rollouts)))
        plain = np.array([weights[each] @ rollouts.at("scores", each) for each in steps])
        found = _variance(rollouts.probabilities, measured.each), _variance(rollouts.probabilities, plain)
    return found if np.isfinite(found).all() else None
