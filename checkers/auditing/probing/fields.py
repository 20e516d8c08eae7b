"""`Rollout`, the one argument of every rule."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any

from ....models import Array


@dataclass
class Rollout:
    """Each array has one entry for each step, and the rule may change them freely."""

    gamma: float
    states: Array
    actions: Array
    rewards: Array  # Raw, with no regulariser's term.
    next_states: Array
    terminated: Array
    truncated: Array
    episode: Array  # 0 for the first episode, 1 for the next, and so on.
    t: Array  # Steps since the episode began.
    prompt: Array  # 0 unless the rollout holds several groups.
    mask: Array  # False in padding, at tool tokens and at filler steps.
    log_probs: Array  # log π(a | s)
    behaviour_log_probs: Array  # log μ(a | s), of the policy that acted.
    reference_log_probs: Array  # log π_ref(a | s)
    values: Array
    next_values: Array  # Mask it where the episode terminated: it is not always 0 there.
    advantages: Array  # The true ones of the policy that acted, for the raw rewards.
    # These have a further axis, of actions.
    all_log_probs: Array
    all_reference_log_probs: Array
    next_all_log_probs: Array
    q_values: Array
    next_q_values: Array
    # These end in an axis of parameters.
    scores: Array  # The gradient of `log_probs`.
    all_scores: Array  # The gradient of `all_log_probs`.

    def __len__(self) -> int:
        return len(self.rewards)


FIELDS = tuple(field.name for field in fields(Rollout))[1:]  # The arrays.
CRITIC = frozenset({"values", "next_values", "q_values", "next_q_values"})


class _OnDemand(Rollout):
    """It makes each array when that is first read. So a call costs only what it uses, and the audit can see what."""

    _source: Callable[[str], Any]

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"a rollout has no field {name!r}. It has gamma, {', '.join(FIELDS)}")

    @property
    def __dict__(self) -> dict[str, Any]:  # type: ignore[override]
        """`vars`, `copy` and `pickle` see every field, as they would in a plain rollout."""
        return {name: getattr(self, name) for name in ("gamma", *FIELDS)}

    def __reduce__(self) -> tuple[Any, ...]:
        return Rollout, tuple(vars(self).values())


@dataclass(frozen=True)
class _Field:
    """Makes an array, and leaves it on the rollout. A descriptor is several times as quick as `__getattr__`."""

    name: str

    def __get__(self, rollout: _OnDemand | None, owner: type) -> Any:
        if rollout is None:
            return self
        setattr(rollout, self.name, value := rollout._source(self.name))
        return value


for _name in FIELDS:
    setattr(_OnDemand, _name, _Field(_name))


def on_demand(gamma: Any, source: Callable[[str], Any]) -> Rollout:
    """The rollout whose field `name` is `source(name)`."""
    rollout = object.__new__(_OnDemand)
    rollout.gamma, rollout._source = gamma, source
    return rollout
