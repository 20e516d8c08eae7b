"""Stating a claim: what it compares, what it ranges over, and whether one case breaks it."""

from .comparisons import Comparison, assume, at_least, at_most, equal, less_than, step
from .declaration import Claim, claim
from .domain import Case
from .inputs import Distribution, Integer, Number, Perturbed, Policy, Rewards, Table
from .judging import Witness, judge

__all__ = [
    "Case", "Claim", "Comparison", "Distribution", "Integer", "Number", "Perturbed", "Policy", "Rewards", "Table",
    "Witness", "assume", "at_least", "at_most", "claim", "equal", "judge", "less_than", "step",
]  # fmt: skip
