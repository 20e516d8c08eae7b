"""`mdpcheck audit`: does an update rule follow the policy gradient?"""

import sys
from json import dumps
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from ..options import MDP_HELP, Gamma, Json, Layout, Seed, Start, WitnessOut
from ..output import emit_json, progress, say

SCENARIO_HELP = (
    "episode, batch, group, prompts, time-limit, time-limit-batch, cut, vector, off-policy or all. It may be repeated. "
    "By default, every one that the rule could tell apart."
)
KIND_HELP = "What the rule returns: an update, or for each step an advantage, a value target or a q target."
EXPECT_HELP = (
    "What the rule must be: gae=0.95, td=0.95, nstep=3, vtrace, retrace=0.9 or q-learning; "
    "and off-policy gradient, surrogate, clipped=0.2 or clipped=0.2:0.28."
)
ALLOW_HELP = "A cause to accept, such as missing-discount. It may be repeated. Any other fault still fails."
HORIZON_HELP = "The most steps in an episode, the time limit, or the length of a cut."


def audit(
    rule: Annotated[str, Argument(metavar="AGENT|FILE.py:NAME", help="coach, e-coach, reinforce, or your own rule.")],
    scenario: Annotated[list[str] | None, Option(metavar="NAME", help=SCENARIO_HELP)] = None,
    kind: Annotated[str, Option("--kind", metavar="KIND", help=KIND_HELP)] = "update",
    expect: Annotated[list[str] | None, Option(metavar="NAME[=VALUE]", help=EXPECT_HELP)] = None,
    allow: Annotated[list[str] | None, Option(metavar="CAUSE", help=ALLOW_HELP)] = None,
    kl: Annotated[str, Option(metavar="NUMBER", help="β: the objective's reward has −β·log(π/π_ref).")] = "0",
    entropy: Annotated[str, Option(metavar="NUMBER", help="τ: the objective's reward has −τ·log π.")] = "0",
    episodes: Annotated[int | None, Option(min=1, help="The size of every batch or group.")] = None,
    gamma: Gamma = None,
    horizon: Annotated[int | None, Option(min=1, help=HORIZON_HELP)] = None,
    max_reward: Annotated[float | None, Option(help="A bound on the size of the probes' rewards.")] = None,
    tolerance: Annotated[float, Option(help="As a share of the gradient's length.")] = 1e-5,
    feedback: Annotated[str, Option(metavar="KIND", help="reward, policy, policy-shifted or advantage.")] = "reward",
    lam: Annotated[str | None, Option("--lambda", metavar="NUMBER", help="COACH's λ. [default: 0.9]")] = None,
    mdp: Annotated[str | None, Option("--mdp", metavar="MDP", help=f"In place of generated probes. {MDP_HELP}")] = None,
    policy: Annotated[
        Path | None, Option(metavar="FILE", help="The policy and features on --mdp, as in a saved witness.")
    ] = None,
    start: Start = None,
    layout: Layout = None,
    seed: Seed = 0,
    out: WitnessOut = None,
    json: Json = False,
) -> None:
    """Compare an update rule's exact mean with the policy gradient. Exits 1 if it is biased."""
    from ...checkers import auditing
    from ...checkers.auditing.documents import read_policies, witness_to_json
    from ...checkers.auditing.probing.users_mdp import load_for_audit
    from ...models import InputError
    from ...models.files.writing import write_atomically
    from ..audit_text import print_audit

    if mdp is None and (policy or start or layout):
        raise InputError("--policy, --start and --layout describe your own MDP: give --mdp too")
    model = None if mdp is None else load_for_audit(mdp, horizon, gamma=gamma, start=start, layout=layout)
    with progress("Auditing") as advance:
        result = auditing.audit(
            rule,
            scenario or None,
            kind=kind,
            expect=expect or (),
            allow=allow or (),
            kl=kl,
            entropy=entropy,
            episodes=episodes,
            gamma=gamma,
            horizon=horizon,
            max_reward=max_reward,
            tolerance=tolerance,
            mdp=model,
            feedback=feedback,
            lam=lam,
            seed=seed,
            progress=advance,
            **(read_policies(policy, model) if policy and model else {}),
        )
    if lam is not None and result.lam is None:
        print(f"note: {rule} has no λ, so --lambda changes nothing", file=sys.stderr)
    if out and result.witness:
        write_atomically(out, dumps(witness_to_json(result.witness, rule), indent=1) + "\n")
    if json:
        emit_json(auditing.audit_to_json(result))
    else:
        print_audit(result)
        if out:
            say(f"Saved the witness to {out}." if result.witness else f"There is no witness to save to {out}.")
    raise Exit(0 if result.unbiased else 1)
