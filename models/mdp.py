"""A finite MDP, or a batch of them with one size and one γ.

    transitions[s, a, s']  the chance of moving to s' with the episode going on
    ends[s, a]             the chance that the episode ends; with its row of transitions it sums to 1
    rewards[s, a]          the mean reward

An action that a state does not offer has zeros in all three.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, cached_property
from typing import Any

import numpy as np
from flint import fmpq_mat

from . import validation
from .arrays import Array, Number, approximate, frozen, is_exact, row_sums, scatter_sum, simplest, to_flint
from .discounts import exact_discount, float_discount
from .display import Displayed
from .errors import InputError
from .linear import flint_matrix
from .outcomes import Outcomes, cancelled, dense_mean_rewards, from_dense
from .rational import permit_rounding

DENSE_STATES = 150

_NUMBERS = ("rewards", "ends", "start", "transitions")
_SHARED = ("gamma", "states", "actions", "terminals", "is_exact")


@cache
def default_names(prefix: str, count: int) -> tuple[str, ...]:
    return tuple(f"{prefix}{i}" for i in range(count))


class MDP(Displayed):
    """An immutable, validated MDP. It is exact if γ or any array holds fractions, and float64 otherwise.

    transitions  [..., S, A, S]
    rewards      [..., S, A], or [..., S, A, S] for each successor
    start        [..., S], or one state by name or index; the first state by default
    ends         [..., S, A, S]: whether that transition ends the episode. Or [..., S, A]: the chance of
                 ending, which is either what its row lacks of 1, or a share of a row that is whole
    available    [..., S, A]: which actions each state offers

    >>> MDP([[[1]]], [[1]], gamma="1/2", ends=[["1/4"]]).transitions
    array([[[3/4]]], dtype=object)
    """

    gamma: Number
    rewards: Array
    ends: Array
    start: Array
    available: Array
    states: tuple[str, ...]
    actions: tuple[str, ...]
    terminals: tuple[str, ...]  # Names for where an episode ends. They are not among the S states.
    is_exact: bool
    is_sparse = False  # Whether `outcomes` is the stored form, and `transitions` is made on demand.
    _by_successor: tuple[Array, ...] = ()  # The ending mass and rewards, where they were given in detail.

    def __init__(
        self,
        transitions: Any,
        rewards: Any,
        gamma: Any,
        start: Any = 0,
        *,
        ends: Any = None,
        available: Any = None,
        states: Sequence[object] | None = None,
        actions: Sequence[object] | None = None,
    ) -> None:
        given = [transitions, rewards, gamma, ends, None if isinstance(start, str) else start]
        as_exact = any(map(validation.holds_fractions, given))
        rows = validation.transition_array(transitions, as_exact)
        n_states, n_actions = rows.shape[-3:-1]
        names = validation.Names(
            validation.labels("states", states, default_names("s", n_states)),
            validation.labels("actions", actions, default_names("a", n_actions)),
        )
        offered = validation.availability(available, rows.shape[:-1], names)
        going_on, ending = validation.dynamics(rows, ends, offered, names)
        paid = validation.reward_array(rewards, going_on, offered, names)
        detailed = paid.shape[-1] > 1
        if detailed and ending.shape[-1] == 1 and ending.any():
            raise InputError("with a reward for each successor, each row of transitions must sum to 1 by itself")
        whole = MDP.unchecked(
            gamma=validation.discount(gamma, as_exact),
            transitions=going_on,
            ends=row_sums(ending),
            rewards=dense_mean_rewards(going_on + ending, paid) if detailed else paid[..., 0].copy(),
            start=validation.start_array(start, rows.shape[:-2], names.states, as_exact),
            available=offered,
            **names._asdict(),
            _by_successor=(ending, paid) if detailed or ending.shape[-1] > 1 else (),
        )
        vars(self).update(vars(whole))

    @staticmethod
    def unchecked(**fields: Any) -> "MDP":
        """An MDP from fields that are valid by construction. The arrays become read-only."""
        mdp = object.__new__(MDP)
        rewards = fields["rewards"]
        if "available" not in fields:
            fields["available"] = np.ones(rewards.shape, bool)
        vars(mdp).update(
            states=default_names("s", rewards.shape[-2]),
            actions=default_names("a", rewards.shape[-1]),
            terminals=(),
            is_exact=is_exact(rewards),
        )
        for name, value in fields.items():
            vars(mdp)[name] = frozen(np.ascontiguousarray(value)) if isinstance(value, np.ndarray) else value
        if not mdp.terminals:
            vars(mdp)["terminals"] = (_unused("end", mdp.states),)
        return mdp

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"an MDP is immutable: use mdp.replace({name}=...)")

    @property
    def n_states(self) -> int:
        return len(self.states)

    @property
    def n_actions(self) -> int:
        return len(self.actions)

    @property
    def batch_shape(self) -> tuple[int, ...]:
        return self.start.shape[:-1]

    @cached_property
    def transitions(self) -> Array:
        o, size = self.outcomes, self.n_states
        index = (o.pair * size + o.successor)[~o.ends]
        dense = scatter_sum(index, o.probability[~o.ends], self.rewards.size * size)
        return frozen(dense.reshape(*self.rewards.shape, size))

    @cached_property
    def going_on(self) -> tuple[Array, Array, Array]:
        """The pair, successor and probability of each outcome that does not end. Exact numbers are FLINT's own."""
        o = self.outcomes
        probability = o.probability[~o.ends]
        return o.pair[~o.ends], o.successor[~o.ends], to_flint(probability) if self.is_exact else probability

    @cached_property
    def matrix(self) -> Any:
        """The transitions as [..., S·A, S]. For a large float table it is a scipy.sparse array."""
        if self.is_exact or not self.is_sparse or self.n_states <= DENSE_STATES:
            return self.transitions.reshape(*self.batch_shape, -1, self.n_states)
        from scipy.sparse import csr_array

        pair, successor, probability = self.going_on
        return csr_array((probability, (pair, successor)), shape=(self.rewards.size, self.n_states))

    @cached_property
    def flint_matrix(self) -> fmpq_mat | None:
        """`matrix` for one exact MDP, unless it is nearly all zeros."""
        pair, successor, probability = self.going_on
        shape = self.rewards.size, self.n_states
        return flint_matrix(shape, pair, successor, probability) if 50 * len(pair) > shape[0] * shape[1] else None

    @cached_property
    def outcomes(self) -> Outcomes:
        if self.batch_shape:
            raise InputError("this needs one MDP, not a batch: index the batch first, as in mdps[0]")
        detail = self._by_successor or (self.ends[..., None], self.rewards[..., None])
        return from_dense(self.transitions, *detail)

    @cached_property
    def reward_sizes(self) -> Array:
        """[..., S, A]: the mean of |reward|, which the rounding of a float mean reward is relative to."""
        if self.is_sparse:
            o = self.outcomes
            sizes = scatter_sum(o.pair, o.probability * abs(o.reward), self.rewards.size).reshape(self.rewards.shape)
        elif self._by_successor and self._by_successor[1].shape[-1] > 1:
            ending, paid = self._by_successor
            sizes = row_sums((self.transitions + ending) * abs(paid))
        else:
            return frozen(abs(self.rewards))
        return frozen(np.where(cancelled(self.rewards, sizes), abs(self.rewards), sizes))

    @cached_property
    def largest_reward(self) -> float:
        """Of `reward_sizes`, over the whole batch."""
        return float(self.reward_sizes.max())

    def _fields(self) -> dict[str, Any]:
        stored = ("outcomes", "is_sparse") if self.is_sparse else ("transitions", "_by_successor")
        return {name: getattr(self, name) for name in (*_SHARED, "rewards", "ends", "start", "available", *stored)}

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (self._fields(),)

    def __getitem__(self, index: Any) -> "MDP":
        """Part of a batch."""
        if self.start.ndim == 1:
            raise TypeError("one MDP cannot be indexed; only a batch can")
        mdp, whole = object.__new__(MDP), vars(self)
        part = vars(mdp)
        for name in _SHARED:
            part[name] = whole[name]
        for name in (*_NUMBERS, "available"):
            part[name] = whole[name][index]
        if self._by_successor:
            part["_by_successor"] = tuple(x[index] for x in self._by_successor)
        return mdp

    def __len__(self) -> int:
        if not self.batch_shape:
            raise TypeError("one MDP has no length; only a batch has")
        return self.batch_shape[0]

    def __bool__(self) -> bool:
        return True

    def __iter__(self) -> Iterator["MDP"]:
        return map(self.__getitem__, range(len(self)))

    def replace(self, *, gamma: Any = None, rewards: Any = None, start: Any = None, transitions: Any = None) -> "MDP":
        """The same MDP with other parts. New `rewards` are [..., S, A]. New `transitions` keep `ends`."""
        fields = self._fields()
        names = validation.Names(self.states, self.actions)
        if transitions is not None:
            if rewards is None and self._pays_by_successor():
                raise InputError("the rewards depend on the successor, so new transitions need new rewards too")
            rows = validation.transition_array(transitions, self.is_exact, (*self.rewards.shape, self.n_states))
            going_on, ending = validation.dynamics(rows, self.ends, self.available, names)
            fields.pop("outcomes", None)
            fields.update(transitions=going_on, ends=row_sums(ending), is_sparse=False, _by_successor=())
        if gamma is not None:
            fields["gamma"] = validation.discount(gamma, self.is_exact)
        if start is not None:
            fields["start"] = validation.start_array(start, self.start.shape, self.states, self.is_exact)
        if rewards is not None:
            paid = validation.reward_array(rewards, self.rewards[..., None], self.available, names, False)
            fields["rewards"] = paid[..., 0].copy()
            if "outcomes" in fields:
                fields["outcomes"] = self.outcomes._replace(reward=paid.ravel()[self.outcomes.pair])
            elif fields["_by_successor"]:
                fields["_by_successor"] = (self._by_successor[0], paid)
        return MDP.unchecked(**fields)

    def _pays_by_successor(self) -> bool:
        if not self.is_sparse:
            return any((paid != paid[..., :1]).any() for paid in self._by_successor[1:])
        o = self.outcomes
        return bool((o.reward != o.reward[o.first[o.pair]]).any())

    def negated(self) -> "MDP":
        """The MDP in which every outcome pays the opposite."""
        fields = self._fields() | {"rewards": -self.rewards}
        if self.is_sparse:
            fields["outcomes"] = self.outcomes._replace(reward=-self.outcomes.reward)
        elif self._by_successor:
            fields["_by_successor"] = self._by_successor[0], -self._by_successor[1]
        return MDP.unchecked(**fields)

    def _converted(self, convert: Callable[[Any], Array], gamma: Number) -> dict[str, Any]:
        fields = self._fields()
        del fields["is_exact"]
        fields.update({name: convert(fields[name]) for name in _NUMBERS if name in fields}, gamma=gamma)
        if self.is_sparse:
            o = self.outcomes
            fields["outcomes"] = o._replace(probability=convert(o.probability), reward=convert(o.reward))
        else:
            fields["_by_successor"] = tuple(map(convert, self._by_successor))
        return fields

    @cached_property
    def rounded(self) -> "MDP":
        """The nearest float MDP, for a guess that is then checked exactly. Others call `to_float`."""
        return MDP.unchecked(**self._converted(approximate, float_discount(self.gamma))) if self.is_exact else self

    @cached_property
    def rounded_moves(self) -> "MDP":
        """`rounded` without the rewards, which may be too large for floats."""
        return self.replace(rewards=np.zeros(self.rewards.shape)).rounded if self.is_exact else self

    def to_float(self) -> "MDP":
        permit_rounding()
        return self.rounded

    def to_exact(self) -> "MDP":
        """Each float becomes the simple fraction that it rounds, or else its decimal. Rows then sum to 1."""
        if self.is_exact:
            return self
        if not (self.is_sparse or self.batch_shape):  # As a table, so that its zeros cost nothing.
            table = {name: x for name, x in self._fields().items() if name not in ("transitions", "_by_successor")}
            return MDP.unchecked(**table, outcomes=self.outcomes, is_sparse=True).to_exact()
        fields = self._converted(simplest, exact_discount(self.gamma))
        fields["start"] = validation.start_array(fields["start"], self.start.shape, self.states, True)
        names = validation.Names(self.states, self.actions)
        if self.is_sparse:
            return MDP.unchecked(**fields | validation.summarise(fields["outcomes"], self.available, names))
        rows, ends, paid = fields["transitions"], fields["ends"], fields["rewards"]
        if self._by_successor:
            ending, paid = fields["_by_successor"]
            rows = rows + ending if ending.shape == rows.shape else rows
            ends = ending / np.where(rows > 0, rows, 1) if ending.shape == rows.shape else ends
            paid = paid if paid.shape[-1] > 1 else paid[..., 0]
        return MDP(rows, paid, fields["gamma"], fields["start"], ends=ends, available=self.available, **names._asdict())

    def __repr__(self) -> str:
        batch = f"batch={self.batch_shape}, " if self.batch_shape else ""
        kind = "exact" if self.is_exact else "float"
        return f"MDP({batch}states={self.n_states}, actions={self.n_actions}, gamma={self.gamma}, {kind})"


def require_mdp(given: MDP) -> MDP:
    if not isinstance(given, MDP):
        raise InputError(f"expected an MDP, got {given!r:.60}. Build one with MDP(...), or read one with load(...)")
    return given


def _restore(fields: dict[str, Any]) -> MDP:
    return MDP.unchecked(**fields)


def _unused(name: str, taken: Sequence[str]) -> str:
    return _unused(name + "_", taken) if name in taken else name
