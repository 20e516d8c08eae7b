"""A prover that needs no hints, for bounds that are linear in values and rewards. Nothing here is trusted.

Such a bound is proved by averaging facts that hold at every point, under weights that are not negative:

1. `facts` lists what the hypotheses say of each pair, each state and the whole MDP, and `weights` the averages.
2. `programme` lets a linear programme add some of those averages up to the goal, at one numeric γ. It then solves for
   their multipliers again, as functions of γ and the other `parameters`.
3. `replay` builds that sum in the kernel, and `prover` covers the whole range of the parameters with such sums.
"""

from .limits import TooLarge, time_limit
from .prover import Factor, NoProof, best_factor, prove

__all__ = ["Factor", "NoProof", "TooLarge", "best_factor", "prove", "time_limit"]
