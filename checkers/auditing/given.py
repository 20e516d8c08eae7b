"""A user's own MDP and policy as a probe: in fractions if that is quick, and else in floats with fractions to spare."""

from dataclasses import dataclass, replace
from typing import Any

from ...models import MDP, Array, InputError, Softmax, load, uniform
from ...models.arithmetic import like
from ...models.policies import checked_policy, in_common_type
from .probes import Probe
from .rollouts import as_floats

EXACT_STATES, EXACT_STEPS = 32, 100  # Up to this size, an audit is in fractions from the start.
# Up to this size it is done again in fractions if floats leave it unclear, which then takes seconds.
REDO_STATES, REDO_STEPS, REDO_OUTCOMES = 128, 1000, 5000
REDO_TRACE_PRODUCTS = 20_000_000  # A mean trace takes S³·A products for each step of a horizon.


@dataclass(frozen=True, eq=False)
class Given:
    probe: Probe
    mdp: MDP  # As it was loaded, which may be exact where the probe's is not.
    policy: Array  # In the number type of `mdp`.

    def suits_fractions(self, follows_traces: bool) -> bool:
        """Whether the probe is in floats, and small enough to be done again in fractions."""
        products = follows_traces * self.mdp.n_states**3 * self.mdp.n_actions * (self.probe.horizon or 0)
        return self.mdp.is_exact and not self.probe.mdp.is_exact and products <= REDO_TRACE_PRODUCTS

    @property
    def in_fractions(self) -> Probe:
        return replace(self.probe, mdp=self.mdp, policy=self.policy)


def _is_small(mdp: MDP, horizon: int | None) -> bool:
    return mdp.n_states <= EXACT_STATES and (horizon or 0) <= EXACT_STEPS


def load_for_audit(source: Any, horizon: int | None, **options: Any) -> MDP:
    """Exact if the audit may need it to be. `options` are those of `load`."""
    if isinstance(source, MDP) and source.batch_shape:
        raise InputError("an audit takes one MDP, not a batch")
    mdp = load(source, exact=isinstance(source, MDP) and source.is_exact, **options)
    redoable = mdp.n_states <= REDO_STATES and (horizon or 0) <= REDO_STEPS and len(mdp.outcomes.pair) <= REDO_OUTCOMES
    return load(source, exact=True, **options) if redoable or _is_small(mdp, horizon) else _in_floats(mdp)


def _in_floats(mdp: MDP) -> MDP:
    as_floats(mdp.outcomes.reward)  # Refuses a reward that is beyond them.
    return mdp.to_float()


def given_case(source: Any, policy: Any, gamma: Any, horizon: int | None, feedback: str) -> Given:
    loaded = load_for_audit(source, horizon, gamma=gamma)
    common = in_common_type(loaded, policy)
    table = uniform(common) if policy is None else checked_policy(common, policy).copy()
    if table.ndim > 2:
        raise InputError("an audit takes one policy, not a batch")
    if not ((table > 0).sum(-1) > 1).any():
        raise InputError("the policy never has a choice of action, so there is nothing to check")
    features = policy.features.copy() if isinstance(policy, Softmax) and policy.features is not None else None
    mdp = common if _is_small(loaded, horizon) else _in_floats(loaded)
    probe = Probe(mdp, like(table, mdp.rewards), features, horizon=horizon, feedback=feedback)
    return Given(probe, loaded, checked_policy(loaded, table))
