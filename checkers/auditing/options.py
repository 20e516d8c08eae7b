"""An audit's options, checked."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from math import inf
from numbers import Real
from typing import Any

from ...models import InputError
from ...models.agents import GRADIENT_AGENTS, Coach, GradientAgent
from ...models.agents.base import check_count
from ...models.agents.feedback import FEEDBACKS
from ...models.arithmetic import RATIONALS
from ...models.errors import unknown
from ...models.files import parse_number
from ...models.validation import discount
from ..files.user_modules import is_user_target, load_function
from .diagnosing.estimators import Estimator
from .diagnosing.faults import CAUSES
from .diagnosing.faults.batches import TOKEN_MEAN
from .diagnosing.recursions import GAE, NStep, QLearning, Recursion, Retrace, VTrace
from .measuring.agents import AgentRule
from .measuring.references import Clip
from .measuring.rules import name_of
from .probing.layouts import Rule
from .probing.probes import KINDS, Goal
from .probing.scenarios import SCENARIOS

MOST_EPISODES = 1024
WIDEST_WINDOW = 100  # The largest n of an n-step return that can be expected.
_TRACES: dict[str, Recursion] = {"gae": GAE, "td": GAE, "vtrace": VTrace(), "retrace": Retrace()}  # Those with a λ.
_OBJECTIVES = ("gradient", "surrogate", "clipped")

Words = str | Iterable[str]  # Names, which may be joined by commas.


@dataclass(frozen=True)
class Expectation:
    """What the rule must be, beyond being unbiased."""

    words: tuple[str, ...] = ()  # As the user wrote them.
    estimator: Estimator | None = None
    objective: str | None = None  # What it follows off-policy.
    clip: Clip | None = None  # None for any.

    @property
    def corrects_for_behaviour(self) -> bool:
        """Whether the estimator itself has ratios."""
        return self.estimator is not None and isinstance(self.estimator.recursion, VTrace | Retrace)

    @property
    def window(self) -> int:
        """The n of an n-step return, or else 0."""
        return self.estimator.recursion.n if self.estimator and isinstance(self.estimator.recursion, NStep) else 0

    @property
    def needs_off_policy(self) -> bool:
        return self.corrects_for_behaviour or self.objective in ("surrogate", "clipped")


def _words(words: Words) -> list[str]:
    return [
        str(word).strip() for text in ([words] if isinstance(words, str) else words) for word in str(text).split(",")
    ]


def _share(text: str, what: str, most: float = 1) -> float:
    if not 0 <= (number := float(parse_number(text, what))) <= most:
        raise InputError(f"{what} must lie in [0, {most:g}]; got {text}")
    return number


def _estimator(name: str, value: str, goal: Goal) -> Estimator:
    if name in ("retrace", "q-learning") and goal.kind != "q":
        raise InputError(f"{name} is a target for Q: give --kind q")
    if name == "q-learning":
        return Estimator(recursion=QLearning())
    if name != "nstep":
        if not value and _TRACES[name] is GAE:
            raise InputError(f"give the λ to expect, as in {name}=0.95")
        return Estimator(lam=_share(value or "1", f"the λ of {name}"), recursion=_TRACES[name])
    if not value.isdecimal() or not 1 <= int(value) <= WIDEST_WINDOW:
        raise InputError(f"give the number of steps to expect, up to {WIDEST_WINDOW}, as in nstep=3; got {value!r}")
    return Estimator(recursion=NStep(int(value)))


def checked_expectation(expect: Words, goal: Goal) -> Expectation:
    found = Expectation(tuple(_words(expect)))
    for name, _, value in (word.partition("=") for word in found.words):
        if name not in (names := (*_TRACES, "nstep", "q-learning", *_OBJECTIVES)):
            raise unknown("estimator to expect", name, names)
        if value and name in ("gradient", "surrogate", "q-learning"):
            raise InputError(f"{name} takes no value; got {name}={value}")
        if found.objective if name in _OBJECTIVES else found.estimator:
            raise InputError(f"expect one estimator and one objective at most; got {', '.join(found.words)}")
        if name not in _OBJECTIVES:
            found = replace(found, estimator=_estimator(name, value, goal))
        elif goal.is_target:
            raise InputError(f"{name} is what a policy follows, and --kind {goal.kind} is a critic's target")
        else:
            low, _, high = value.partition(":")
            clip = Clip(_share(low, "the clip", 0.65), _share(high or low, "the clip", 1.8)) if value else None
            found = replace(found, objective=name, clip=clip)
    return found


def checked_goal(kind: str, feedback: str, kl: Any, entropy: Any) -> Goal:
    if kind not in KINDS:
        raise unknown("kind", kind, KINDS)
    if feedback not in FEEDBACKS:
        raise unknown("feedback", feedback, FEEDBACKS)
    return Goal(kind, feedback, _share(kl, "kl", 1e6), _share(entropy, "entropy", 1e6))


def checked_scenarios(scenario: Words | None) -> list[str] | None:
    if scenario is None:
        return None
    for name in (names := _words(scenario)) or [""]:
        if name not in (*SCENARIOS, "all"):
            raise unknown("scenario", name, [*SCENARIOS, "all"])
    return names


def checked_allowances(allow: Words) -> tuple[str, ...]:
    for name in (names := _words(allow)):
        if name not in (*CAUSES, TOKEN_MEAN):
            raise unknown("cause to allow", name, [*CAUSES, TOKEN_MEAN])
    return tuple(dict.fromkeys(names))


def checked_episodes(episodes: Any) -> int | None:
    if episodes is None:
        return None
    check_count("the episodes", episodes, 1, MOST_EPISODES)
    return int(episodes)


def checked_bound(max_reward: Any) -> float:
    if max_reward is not None and not (isinstance(max_reward, Real) and 1e-6 <= float(max_reward) <= inf):
        raise InputError(f"the bound on the rewards must be at least 1e-6; got {max_reward}")
    return inf if max_reward is None else float(max_reward)


def checked_rule(rule: Any, lam: Any, goal: Goal) -> tuple[Rule, str]:
    """The function to call, and its name."""
    target = rule if isinstance(rule, str) else None
    if target is not None:
        if not is_user_target(target) and target not in GRADIENT_AGENTS:
            raise InputError(f"{unknown('agent', target, GRADIENT_AGENTS)} Or give your own rule, as FILE.py:NAME.")
        rule = load_function(target) if is_user_target(target) else GRADIENT_AGENTS[target]()  # type: ignore[call-arg]
    if lam is not None and not isinstance(rule, GradientAgent):
        raise InputError("lambda is the decay of COACH's trace. Your own rule sets its own.")
    if isinstance(rule, Coach):
        rule = replace(rule, lam=parse_number(rule.lam if lam is None else lam, "lambda"))
    elif lam is not None:  # The other agents have no λ, but one command line should serve for all.
        discount(parse_number(lam, "lambda"), RATIONALS, "lambda")
    if isinstance(rule, GradientAgent):
        if goal.kind != "update":
            raise InputError(f"a built-in agent gives an update, so it cannot be audited as --kind {goal.kind}")
        rule = AgentRule(rule)
    if not callable(rule):
        raise InputError(f"a rule is a function from a rollout to an update; got {type(rule).__name__}")
    return rule, target or name_of(rule)
