"""The claims of the E-COACH paper (Shah, Halpern, Asadi and Littman, 2021) and of the T-Learning paper.

Each topic's module declares its `ENTRIES`. They hold expected verdicts only: `verify` computes the real ones.
"""

from . import coach, ecoach, qlearning, tamer, tlearning

LEDGER = {entry.id: entry for topic in (ecoach, coach, tamer, qlearning, tlearning) for entry in topic.ENTRIES}
