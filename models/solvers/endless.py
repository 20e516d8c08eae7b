"""Episodes that never end, and so where the total reward is defined at γ = 1.

It is defined when every path either ends, or settles among states where the mean reward is 0 for ever.
These questions concern only which transitions are possible, so they are answered on Boolean arrays.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..arithmetic import Array
from ..arithmetic.exact_chains import strong_components
from ..errors import Undefined
from ..mdp import MDP


def may_enter(mdp: MDP, states: Array) -> Array:
    """[..., S, A]: whether the action can lead into `states`."""
    return mdp.storage.rounded_moves.matrix.expect(states.astype(float)) > 0


def _fixed_point(step: Callable[[Array], Array], states: Array) -> Array:
    while not np.array_equal(following := step(states), states):
        states = following
    return states


def _reaching(mdp: MDP, taken: Array, goal: Any) -> Array:
    """The states from which the `taken` actions can lead to `goal`."""
    return _fixed_point(lambda states: states | (taken & may_enter(mdp, states)).any(-1), goal)


def name_on_loop(mdp: MDP, taken: Array, trapped: Array) -> str:
    """Names a state that recurs for ever among the `trapped` ones, from which `taken` never leads out."""
    case = tuple(np.argwhere(trapped)[0][:-1])
    o = (mdp[case[len(case) - len(mdp.batch_shape) :]] if mdp.batch_shape else mdp).outcomes
    edges = np.broadcast_to(taken, (*trapped.shape, mdp.n_actions))[case].ravel()[o.pair] & ~o.ends
    source, target = o.pair[edges] // mdp.n_actions, o.successor[edges]
    block = strong_components(mdp.n_states, source, target)
    leaves = np.isin(block, block[source[block[source] != block[target]]])
    state = np.flatnonzero(trapped[case] & ~leaves)[0]
    return mdp.names.at_state((*map(int, case), state))


def endless_states(mdp: MDP, policy: Array) -> Array:
    """[..., S]: the states from which the episode cannot end under the policy."""
    taken = policy > 0
    return ~_reaching(mdp, taken, (taken & (mdp.ends > 0)).any(-1))


def settled_states(mdp: MDP, policy: Array, rewards: Array) -> Array:
    """[..., S]: the endless states that never pay again. Raises if some path neither ends nor settles."""
    endless = endless_states(mdp, policy)
    if not endless.any():
        return endless
    taken = policy > 0
    settled = endless & ~_reaching(mdp, taken, (taken & (rewards != 0)).any(-1))
    trapped = endless & ~_reaching(mdp, taken, settled)
    if trapped.any():
        raise Undefined(
            f"at γ = 1 the total reward is undefined: {name_on_loop(mdp, taken, trapped)} lies on a loop "
            "that never ends and keeps paying. Use γ < 1 or a horizon."
        )
    return settled


def end_component_actions(mdp: MDP, allowed: Array) -> Array:
    """[S, A]: the allowed actions that a policy of allowed actions can take again and again, for ever."""
    pair, successor, _ = mdp.storage.edges

    def staying(actions: Array) -> Array:
        taken = actions.flat[pair]
        block = strong_components(mdp.n_states, pair[taken] // mdp.n_actions, successor[taken])
        result = actions.copy()
        result.flat[pair[block[pair // mdp.n_actions] != block[successor]]] = False
        return result

    return _fixed_point(staying, allowed & (mdp.ends == 0))


def safe_actions(mdp: MDP) -> Array:
    """[..., S]: a deterministic policy whose total is defined, and which pays 0 for ever wherever one can.

    Policy iteration from it stays defined, unless a loop gains for ever, and ends at the optimum. Each state takes
    the action most likely to bring the end nearer, since a policy that rarely ends has values too large for floats.
    """
    free = mdp.available & (mdp.rewards == 0)
    idle = _fixed_point(lambda states: (free & ~may_enter(mdp, ~states)).any(-1), free.any(-1))
    choice, done = (free & ~may_enter(mdp, ~idle)).argmax(-1), idle
    while not done.all():
        nearer = mdp.storage.rounded_moves.ends + mdp.storage.rounded_moves.matrix.expect(done.astype(float))
        joining = (nearer > 0).any(-1) & ~done
        if not joining.any():
            raise Undefined(
                f"at γ = 1 the total reward is undefined: {name_on_loop(mdp, mdp.available, ~done)} lies on "
                "a loop that no policy leaves and that keeps paying. Use γ < 1 or a horizon."
            )
        choice, done = np.where(joining, nearer.argmax(-1), choice), done | joining
    return choice
