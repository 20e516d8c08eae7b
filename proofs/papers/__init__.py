"""The claims of the E-COACH and T-Learning papers: theorems, and the false statements that they repair."""

from ..kernel import Statement
from ..lazy import LazyTheorem
from . import feedback, gradients, model_learning, planning, simulation, suboptimality, traces

THEOREMS: dict[str, LazyTheorem] = {
    theorem.name: theorem
    for module in (traces, gradients, suboptimality, feedback, planning, simulation, model_learning)
    for theorem in vars(module).values()
    if isinstance(theorem, LazyTheorem) and theorem.assumed
}

FALSE_STATEMENTS: dict[str, Statement] = {
    "ecoach.expansion": gradients.EXPANSION,
    "ecoach.theorem2": suboptimality.THEOREM2,
    "ecoach.theorem2-normalised": suboptimality.THEOREM2_NORMALISED,
    "ecoach.theorem3-terminating": feedback.THEOREM3_TERMINATING,
    "tlearning.model-update": model_learning.MODEL_UPDATE,
}
