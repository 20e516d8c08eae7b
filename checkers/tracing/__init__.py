"""Running a claim once on symbolic arrays. That gives a graph of operations, to run over a batch or to state in sympy.

graph        the nodes, the paths through the claim's branches, and the tape that records them
operations   the few operations that make nodes, with their shapes
functions    NumPy's functions, in terms of those operations
arrays       the array that the claim's code sees
mdps         the MDP that it sees, and the solvers
calls        what it may call, and why no size can get out as a number
state        notices a claim that keeps state
tracer       `trace`. Start here
batches      runs a graph over a batch of floats
symbols, definitions, formulas, statements, agreement
             the kernel's statement of a claim, and its check against the claim's own exact run. These load sympy
proving      hands that statement to the prover
"""

from .graph import Graph, Untraceable
from .tracer import trace

__all__ = ["Graph", "Untraceable", "trace"]
