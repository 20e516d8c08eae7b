"""The user's own MDP and policies as a probe: in fractions if that is quick, and otherwise in floats."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ....models import MDP, InputError, Softmax, load, uniform
from ....models.arithmetic import like
from ....models.policies import checked_policy, in_common_type
from ..vectors import as_floats
from .probes import Goal, Probe
from .scenarios import EPISODE

EXACT_STATES, EXACT_STEPS = 32, 100  # Up to this size, the user's MDP is audited in fractions from the start.
# Up to this size it is done again in fractions if floats leave it unclear, which then takes seconds.
REDO_STATES, REDO_STEPS, REDO_OUTCOMES = 128, 1000, 5000


class UsersProbe(NamedTuple):
    probe: Probe
    in_fractions: Probe | None  # The same, if `probe` is in floats and is small enough to be done again.


def _is_small(mdp: MDP, horizon: int | None) -> bool:
    return mdp.n_states <= EXACT_STATES and (horizon or 0) <= EXACT_STEPS


def _in_floats(mdp: MDP) -> MDP:
    as_floats(mdp.outcomes.reward)  # Refuses a reward that is beyond them.
    return mdp.to_float()


def load_for_audit(source: Any, horizon: int | None, **options: Any) -> MDP:
    """Exact if the audit may need it to be. `options` are those of `load`."""
    if isinstance(source, MDP) and source.batch_shape:
        raise InputError("an audit takes one MDP, not a batch")
    mdp = load(source, exact=isinstance(source, MDP) and source.is_exact, **options)
    redoable = mdp.n_states <= REDO_STATES and (horizon or 0) <= REDO_STEPS and len(mdp.outcomes.pair) <= REDO_OUTCOMES
    return load(source, exact=True, **options) if redoable or _is_small(mdp, horizon) else _in_floats(mdp)


def users_probe(
    loaded: MDP, policy: Any, horizon: int | None, goal: Goal, behaviour: Any = None, reference: Any = None
) -> UsersProbe:
    """`loaded` is from `load_for_audit`. `behaviour` is μ, and `reference` is π_ref."""
    common = loaded
    for each in policy, behaviour, reference:
        common = in_common_type(common, each)
    table = uniform(common) if policy is None else checked_policy(common, policy).copy()
    others = [None if each is None else checked_policy(common, each).copy() for each in (behaviour, reference)]
    if any(each is not None and each.ndim > 2 for each in (table, *others)):
        raise InputError("an audit takes one policy, not a batch")
    if not goal.is_target and not ((table > 0).sum(-1) > 1).any():
        raise InputError("the policy never has a choice of action, so there is nothing to check")
    if others[0] is not None and not np.array_equal(others[0] > 0, table > 0):
        raise InputError("the behaviour policy must take the same actions as the policy, if with other probabilities")
    if others[1] is not None and ((others[1] == 0) & (table > 0)).any():
        raise InputError("the reference policy must be able to take every action that the policy takes")
    features = policy.features.copy() if isinstance(policy, Softmax) and policy.features is not None else None
    mdp = common if _is_small(loaded, horizon) else _in_floats(loaded)
    probe = Probe(mdp, like(table, mdp.rewards), features, EPISODE, 1, horizon, goal, *others)
    can_redo = loaded.is_exact and not mdp.is_exact
    return UsersProbe(probe, replace(probe, mdp=loaded, policy=checked_policy(loaded, table)) if can_redo else None)
