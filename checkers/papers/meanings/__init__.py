"""What the symbols of each sympy statement mean on an MDP, so that the proofs and the numeric code meet.

Importing this builds the statements and proves nothing.
"""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np

from ....models import MDP
from ....proofs import FALSE_STATEMENTS, THEOREMS
from ...ledger import Meaning, Valuation


def means(
    name: str, *, conditions: tuple[str, ...] = (), **options: Any
) -> Callable[[Callable[..., Iterable[Valuation]]], Meaning]:
    """Decorate a function that yields valuations. Its docstring describes the claim, and `options` are `claim`'s."""
    options = {"unavailable": True, "cases": 10_000} | options  # Fewer cases than usual, as evaluating sympy is slow.
    return partial(Meaning, name, THEOREMS.get(name), FALSE_STATEMENTS.get(name), conditions, options)


def padded(mdp: MDP) -> MDP:
    """The statements give every state m actions. One that is not available becomes a copy of one that is."""
    if mdp.available.all():
        return mdp
    first = mdp.available.argmax(-1)[:, None]
    pairs = np.arange(mdp.n_states)[:, None], np.where(mdp.available, np.arange(mdp.n_actions), first)
    return MDP.from_storage(mdp.storage.map_arrays(lambda x: x[pairs]), mdp.gamma, mdp.start, names=mdp.names)


def symbols_of(mdp: MDP) -> dict[str, Any]:
    """For an MDP whose states offer every action."""
    sizes = {"n": mdp.n_states, "m": mdp.n_actions}
    return sizes | {"γ": mdp.gamma, "H": 1 / (1 - mdp.gamma), "P": mdp.transitions, "R": mdp.rewards, "μ": mdp.start}
