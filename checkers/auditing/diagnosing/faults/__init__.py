"""The known faults, each as a change to the textbook estimator. A new one is one class in one of these modules."""

from collections.abc import Iterable, Iterator
from itertools import product

from ...probing.probes import Goal
from ...probing.scenarios import Scenario
from ..estimators import Estimator
from . import batches, ratios, regularisers, returns
from .registry import KNOWN, KnownFault, choices

__all__ = ["CAUSES", "KNOWN", "KnownFault", "beyond_missing_discount", "candidates", "choices", "in_order", "variants"]

_MODULES = [module.__name__ for module in (returns, batches, regularisers, ratios)]
# In the order in which they are reported.
CAUSES = {kind.cause: kind.sentence for kind in sorted(KNOWN, key=lambda kind: _MODULES.index(kind.__module__))}
_NOT_SCREENED = ("", "weight", "leak", "recursion", "kl", "entropy")  # Slots that are filled by other means.


def in_order(causes: Iterable[str]) -> tuple[str, ...]:
    """Each once, in the order in which they are reported."""
    found = set(causes)
    return tuple(cause for cause in CAUSES if cause in found)


def beyond_missing_discount(causes: Iterable[str]) -> set[str]:
    """A missing γ^t is the one bias with a reference of its own, so only the others keep a mean from its reference."""
    return set(causes) - {returns.MissingDiscount.cause}


def candidates(base: Estimator, scenario: Scenario, goal: Goal, leaks: bool, standardised: bool) -> Iterator[Estimator]:
    """Every estimator that could have these symptoms, apart from its weight, discount, λ and `variants`."""
    slots = dict.fromkeys(kind.slot for kind in KNOWN if kind.slot not in _NOT_SCREENED)
    every = [choices("leak", scenario, goal) if leaks else [()], *(choices(slot, scenario, goal) for slot in slots)]
    for leak, *rest in product(*every):
        estimator = base.having(*sum(rest, ()), *leak)
        if not standardised:
            yield estimator
        elif centring := estimator.find(batches.EpisodeCentring):
            yield from map(estimator.having, batches.StdNormalisation.after(centring))


def variants(estimator: Estimator, scenario: Scenario, goal: Goal) -> Iterator[Estimator]:
    """The estimator, and those that a screen of two episodes with no regulariser cannot tell from it."""
    own = [dict.fromkeys([fault, *fault.lookalikes(scenario)]) for fault in estimator.faults]
    terms = [choices(slot, scenario, goal) for slot in ("kl", "entropy")]
    for faults, (kl, entropy) in product(product(*own), product(*terms)):
        yield Estimator(faults, estimator.lam, estimator.recursion).having(*kl, *entropy)
