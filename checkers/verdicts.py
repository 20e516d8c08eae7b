"""What a check can conclude."""

from enum import StrEnum


class Verdict(StrEnum):
    PROVED = "proved"  # The kernel checked it for every number of states, actions and steps.
    REFUTED = "refuted"  # An exact counterexample exists and replays.
    WITNESSED = "witnessed"  # Something can happen, as an exact example shows.
    TESTED = "tested"  # No counterexample in a stated number of cases, or a stated test passed. Not a proof.
    SUSPECTED = "suspected"  # It fails in floats by a clear margin, but cannot run exactly.
    UNDECIDED = "undecided"  # A solver gave up, or no case met the hypotheses. Always a failure.
