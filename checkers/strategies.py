"""Hypothesis strategies, for property tests of your own code. They need the `hypothesis` package.

Examples shrink towards few states, little branching and small fractions.

Hypothesis gives each example 200 ms, and loading numba or SciPy takes longer. So this module imports SciPy ahead of
any test, and within a test that has a deadline, small MDPs are solved by the interpreter.
"""

from typing import Any

import numpy as np
import scipy.linalg
import scipy.sparse.csgraph
import scipy.sparse.linalg  # noqa: F401
from hypothesis import currently_in_test_context, settings
from hypothesis import strategies as st

from ..models import MDP, Array, exact
from ..models.arithmetic import like
from ..models.compiled import deadline_checks
from ..models.generators import normalised
from .claims.inputs import Range, bounds

GRAIN = 12  # Probabilities are ratios of whole numbers up to this, and rewards are on this many steps.


def _has_deadline() -> bool:
    """While a test runs, Hypothesis makes that test's settings the default ones."""
    return currently_in_test_context() and settings.default is not None and settings.default.deadline is not None


deadline_checks.append(_has_deadline)


def _table(draw: st.DrawFn, elements: st.SearchStrategy[Any], *shape: int) -> Array:
    size = int(np.prod(shape))
    return np.array(draw(st.lists(elements, min_size=size, max_size=size))).reshape(shape)


def _distributions(draw: st.DrawFn, allowed: Array) -> Array:
    """Each row is on one allowed entry, plus any weights on the others."""
    weights = _table(draw, st.just(0) | st.integers(0, GRAIN), *allowed.shape) * allowed
    for row in np.ndindex(allowed.shape[:-1]):
        weights[(*row, draw(st.sampled_from(np.flatnonzero(allowed[row]).tolist())))] += 1
    return normalised(exact(weights))


@st.composite
def mdps(
    draw: st.DrawFn,
    states: Range = (1, 4),
    actions: Range = (1, 3),
    gamma: Range = (0, 0.99),
    rewards: Range = (-1, 1),
    *,
    ends: bool = True,
    unavailable: bool = False,
    exact: bool = False,
) -> MDP:
    """One MDP. Each range is closed, and may be one number. `ends` lets transitions end the episode."""
    n_states, n_actions = (
        draw(st.integers(*map(int, bounds(*size)))) for size in (("states", states), ("actions", actions))
    )
    flow = _distributions(draw, np.ones((n_states, n_actions, n_states + ends), bool))
    available = np.ones((n_states, n_actions), bool)
    if unavailable:
        available = ~_table(draw, st.booleans(), n_states, n_actions)
        available[:, 0] |= ~available.any(-1)
    mdp = MDP(
        flow[..., :n_states],
        _table(draw, _steps("rewards", rewards), n_states, n_actions),
        draw(_steps("gamma", gamma)),
        _distributions(draw, np.ones(n_states, bool)),
        ends=flow[..., -1] if ends else None,
        available=available,
    )
    return mdp if exact else mdp.to_float()


def _steps(name: str, given: Range) -> st.SearchStrategy[Any]:
    low, high = bounds(name, given)
    values = {low + (high - low) * step / GRAIN for step in range(GRAIN + 1)}
    return st.sampled_from(sorted(values, key=lambda x: (x.denominator, abs(x), -x)))


@st.composite
def policies(draw: st.DrawFn, mdp: MDP) -> Array:
    """A policy over the available actions, in the MDP's number type."""
    return like(_distributions(draw, mdp.available), mdp.rewards)


@st.composite
def mdps_with_policies(draw: st.DrawFn, /, **options: Any) -> tuple[MDP, Array]:
    """(mdp, policy), with the options of `mdps`."""
    mdp = draw(mdps(**options))
    return mdp, draw(policies(mdp))
