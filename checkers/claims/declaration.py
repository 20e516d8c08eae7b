"""A claim: a function of an MDP and further inputs, with the cases that it ranges over."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from types import FunctionType
from typing import TYPE_CHECKING, Any, overload

from ...models import InputError
from ...models.errors import unknown
from ...models.generators import ENDINGS
from ..verdicts import Verdict
from .domain import GAMMA, REWARDS, STARTS, Domain
from .exact.sources import UserFunction, plain_function, texts_of
from .inputs import Input, Policy, Range, bounds
from .places import Place

if TYPE_CHECKING:
    from ...proofs import LazyTheorem

MAX_STATES, MAX_ACTIONS = 200, 50  # Of the MDPs that a search draws. One that large has 2,000,000 probabilities.
EXPECTABLE = ("tested", "proved", "refuted")


@dataclass(frozen=True, eq=False)
class Claim(UserFunction):
    name: str
    function: Callable[..., Any]
    domain: Domain
    batched: bool
    cases: int | None  # How many a search tries, unless it is told. None leaves that to the search.
    expected: Verdict = Verdict.TESTED  # What `verify` must find, if it is to pass.
    opposite: bool = False  # Whether it denies that something can happen, so that a counterexample is a witness to it.
    has_id: bool = False  # Whether `name` alone finds it again, as for a paper's claim. A user's is found by its file.
    theorem: "LazyTheorem | None" = None  # The user's theorem, if the function only evaluates its statement.
    has_mdp: bool = True  # A theorem may be about numbers alone. Its cases then have an MDP that means nothing.

    @property
    def is_users_function(self) -> bool:
        """Whether advice on how to write it would be of use."""
        return not (self.has_id or self.theorem)

    @property
    def continuing(self) -> "Claim | None":
        """The same claim for tasks that never end. None if it is about endings, or already rules them out."""
        if self.has_id or self.domain.gamma[0] == 1 or {"acyclic", *ENDINGS}.intersection(self.domain.families):
            return None
        return replace(self, domain=replace(self.domain, families=(*self.domain.families, "continuing")))

    @property
    def description(self) -> str:
        if self.written.__name__ == "__call__":  # `getdoc` would take Python's own words on that method.
            return inspect.cleandoc(self.written.__doc__ or "")
        return inspect.getdoc(self.written) or ""

    @property
    def written(self) -> Any:
        """The plain function as it stands in a file. `function` may be a method, a partial or a wrapper around it."""
        return _written(self.function)

    @property
    def place(self) -> Place:
        return Place(self.written.__code__.co_filename, self.written.__code__.co_firstlineno)


def _written(function: Any) -> FunctionType:
    if isinstance(function := inspect.unwrap(function), partial):  # Its own function may be wrapped too.
        return _written(function.func)
    if isinstance(plain := plain_function(function), FunctionType):
        return plain
    raise InputError(f"@claim takes a function that is written in Python; got {function!r:.60}")


def _name(function: Any) -> str:
    """An object that is called has the name of its class."""
    written = _written(function)
    return written.__qualname__.split(".")[-2] if written.__qualname__.endswith(".__call__") else written.__name__


@overload
def claim(function: Callable[..., Any], /, **options: Any) -> Claim: ...
@overload
def claim(**options: Any) -> Callable[[Callable[..., Any]], Claim]: ...
def claim(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """Declare a claim. Each range is closed, and may be one number.

    states=(1, 4), actions=(2, 3)   the sizes that a search tries
    gamma=(0, 0.999), rewards=(-1, 1)
    families=()         words from `models.generators`, such as "continuing" or ("deterministic", "terminating")
    start="any"         or "state" for one start state, or "full" for a chance of every state
    unavailable=False   whether states may offer different actions
    inputs={}           an `Input` for each further parameter that is not a plain policy
    batched=False       whether the function takes arrays with one leading batch axis. A batch shares its γ
    cases=              how many a search tries by default: 40,000, or 2,000,000 in batches
    expect="tested"     what `verify` must find: "tested" (or better), "proved" or "refuted"
    name=               in place of the function's
    """
    known = list(inspect.signature(_declare).parameters)[1:]
    if strangers := [option for option in options if option not in known]:
        raise unknown("option of @claim", strangers[0], known)
    return (lambda function: _declare(function, **options)) if function is None else _declare(function, **options)


def _declare(
    function: Callable[..., Any],
    *,
    states: Range = (1, 4),
    actions: Range = (2, 3),
    gamma: Range | None = None,
    rewards: Range | None = None,
    families: str | Iterable[str] = (),
    start: str = "any",
    unavailable: bool = False,
    inputs: Mapping[str, Input] | None = None,
    batched: bool = False,
    cases: int | None = None,
    expect: str = "tested",
    name: str | None = None,
) -> Claim:
    written = _written(function)
    if expect not in EXPECTABLE:
        raise unknown("expected verdict", expect, EXPECTABLE)
    discounts = bounds("gamma", (0, 0.999) if gamma is None else gamma)
    if not 0 <= discounts[0] <= discounts[1] <= 1:
        raise InputError(f"gamma must lie in [0, 1]; got {gamma!r}")
    if start not in STARTS:
        raise unknown("start", start, STARTS)
    domain = Domain(
        _sizes("states", states, MAX_STATES),
        _sizes("actions", actions, MAX_ACTIONS),
        discounts,
        bounds("rewards", (-1, 1) if rewards is None else rewards),
        (families,) if isinstance(families, str) else tuple(families),
        start,
        unavailable,
        _inputs(function, {} if inputs is None else inputs),
        frozenset(part for part, given in ((GAMMA, gamma), (REWARDS, rewards)) if given is not None),
    )
    _ = domain.kinds  # Refuses an unknown family now, not in the middle of a search.
    texts_of(written.__code__.co_filename)  # Now, in case the file is edited later.
    return Claim(name or _name(function), function, domain, batched, cases, Verdict(expect))


def _sizes(name: str, given: Range, most: int) -> tuple[int, int]:
    low, high = bounds(name, given)
    if not 1 <= low <= high <= most or max(low.denominator, high.denominator) > 1:
        raise InputError(f"{name} must be whole numbers from 1 to {most}; got {given!r}")
    return int(low), int(high)


def _inputs(function: Callable[..., Any], declared: Mapping[str, Input]) -> dict[str, Input]:
    """A parameter that has a default keeps it, unless it is declared. **named takes every other declared input."""
    if not isinstance(declared, Mapping):
        raise InputError(f'inputs must be a dict such as {{"other": Rewards()}}; got {declared!r:.60}')
    parameters = list(inspect.signature(function).parameters.values())
    if not parameters:
        raise InputError(f"the claim {_name(function)} needs a first parameter, for the MDP")
    plain = [p for p in parameters[1:] if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)]
    takes_any = parameters[-1].kind is inspect.Parameter.VAR_KEYWORD
    for name, kind in declared.items():
        if not takes_any and name not in [p.name for p in plain]:
            raise unknown(f"parameter of {_name(function)}", name, [p.name for p in plain])
        if not isinstance(kind, Input):
            raise InputError(f"the input {name!r} must be a kind such as Rewards() or Number(0, 1); got {kind!r}")
    return {p.name: Policy() for p in plain if p.default is p.empty} | dict(declared)
