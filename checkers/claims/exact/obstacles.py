"""What can stop an exact run, and what the claim's author can do about each."""

from enum import StrEnum
from traceback import walk_tb
from typing import NamedTuple

from ....models import Inexact, Undecided, Undefined
from ....models.arithmetic.rational import OverBudget
from ..places import Place
from .sources import is_library


class Advice(StrEnum):
    FLOATS = "That step works only in floats. Write it with arithmetic, powers, exp, log or linear_solve."
    CLOSE = "Compare with == or equal, or use solve(mdp).optimal."
    CONSTANT = 'Compute that number inside the claim, as in math.sqrt(2) or math.pi, or write Rational("1/3").'
    SOURCE = 'Put the claim in a file, or write the number as in Rational("1/3").'
    METHOD = "Move that code to a function or an ordinary method, and call it by name."
    DIVISION = "Leave out the entries whose divisor is 0, with assume or np.where."
    UNDEFINED = "Floats give a number there only because they round. Rule such cases out with assume."
    BUDGET = "A loop that waits for a value to stop changing may end only in floats: give it a number of steps."
    TIE = "No precision can show that two irrational numbers are equal. Leave a margin, or avoid that comparison."
    TRUTHS = "Write int(a) + int(b) to count them, or a | b for either."
    OTHER = "In that run the claim's numbers are Rational or Ball, and its arrays have the dtype object."


class FloatFound(Inexact):
    """A float turned up in the user's code."""

    def __init__(self, message: str, advice: Advice = Advice.FLOATS) -> None:
        super().__init__(message)
        self.advice = advice


class FloatMessage(NamedTuple):
    """What to tell the user if a value turns out to hold a float."""

    words: str  # With {} for the float.
    advice: Advice = Advice.FLOATS


_ADVICE = (
    (OverBudget, Advice.BUDGET),
    (ZeroDivisionError, Advice.DIVISION),
    (Undefined, Advice.UNDEFINED),
    (Undecided, Advice.TIE),
    (Inexact, Advice.FLOATS),
)


def advice_on(cause: BaseException) -> Advice:
    if isinstance(cause, FloatFound):
        return cause.advice
    return next((advice for kind, advice in _ADVICE if isinstance(cause, kind)), Advice.OTHER)


def with_line(own_file: str, cause: BaseException) -> str:
    """The cause, after the last line of the user's code that led to it. `own_file` counts even if it is installed."""
    place = ""
    for frame, line in walk_tb(cause.__traceback__):
        file = frame.f_code.co_filename
        is_installed = "site-packages" in file or is_library(frame.f_globals.get("__name__"))
        if file == own_file or not is_installed:
            place = f"{Place(file, line)}: "
    return f"{place}{cause}"
