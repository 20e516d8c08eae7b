"""The list of known faults, which a class joins by being defined."""

from typing import ClassVar, Self

from ...probing.probes import Goal
from ...probing.scenarios import Scenario
from ..estimators import Fault

KNOWN: list[type["KnownFault"]] = []


class KnownFault(Fault):
    """Its fields are the forms that it takes in real code. One with no slot is found by some other means."""

    is_common: ClassVar[bool] = False  # Then it is tried before the others in its slot.
    is_often_chosen: ClassVar[bool] = False  # Then a failure says how to allow it.
    kinds: ClassVar[tuple[str, ...]] = ("update", "advantage", "value", "q")  # Of rule that can have it.

    def __init_subclass__(cls) -> None:
        if "cause" in vars(cls):
            KNOWN.append(cls)

    @classmethod
    def forms(cls, scenario: Scenario, goal: Goal) -> list[Self]:
        """Those that can show in this scenario."""
        return [cls()]


def choices(slot: str, scenario: Scenario, goal: Goal) -> list[tuple[Fault, ...]]:
    """No fault, and then each one that can fill the slot."""
    kinds = sorted((k for k in KNOWN if k.slot == slot and goal.kind in k.kinds), key=lambda kind: not kind.is_common)
    return [(), *((fault,) for kind in kinds for fault in kind.forms(scenario, goal))]
