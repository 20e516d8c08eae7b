"""The E-COACH paper, whose claims fill four modules."""

from types import ModuleType

from ..ledger import Paper


def _meanings() -> list[ModuleType]:
    from .meanings import learning, policies

    return [learning, policies]


TOPICS = {"ecoach": "E-COACH", "coach": "COACH", "tamer": "TAMER", "qlearning": "Q-learning"}
ECOACH = Paper("E-COACH", TOPICS, _meanings)
