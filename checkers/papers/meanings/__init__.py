"""What the symbols of each sympy statement mean on an MDP, so that the proofs and the numeric code meet.

Importing this builds the statements and proves nothing.
"""

from . import learning, planning, policies
from .meaning import Meaning

MEANINGS: dict[str, Meaning] = {
    meaning.name: meaning
    for module in (learning, policies, planning)
    for meaning in vars(module).values()
    if isinstance(meaning, Meaning)
}

__all__ = ["MEANINGS", "Meaning"]
