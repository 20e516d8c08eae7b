"""The hypotheses of a claim's statement, as its author reads them.

Cases show only that a hypothesis is not too strong. These tests also show that it says all that a proof may need.
"""

import numpy as np

from mdpcheck.checkers import Distribution, Number, Perturbed, Policy, Table, assume, at_most, claim, less_than, step
from mdpcheck.checkers.tracing.statements import statement_of
from mdpcheck.cli.formulas import to_text
from mdpcheck.models import (
    MDP,
    Softmax,
    backup,
    evaluate,
    greedy,
    linear_solve,
    markov_chain,
    policy_gradient,
    solve,
    uniform,
    worst,
)

V = {"v": Table("s")}


def lines(hypotheses):
    return [f"{title}: {to_text(formula)}" for title, formula in hypotheses.items()]


def stated_by(function, **options):
    return statement_of(claim(function, **options))


def derived(stated):
    """Those that do not merely give the range of the MDP or of an input."""
    return lines({title: x for title, x in stated.statement.hypotheses.items() if title not in stated._symbols.given})


def owed(stated):
    return lines({title: x.conclusion for title, x in stated.obligations.items()})


def line_of(stated, offset=0):
    return stated.claim.function.__code__.co_firstlineno + offset


def test_the_range_of_the_mdp():
    def everything(mdp):
        return at_most(mdp.gamma * mdp.start @ mdp.rewards, mdp.ends)

    stated = stated_by(everything)
    assert lines(stated.statement.hypotheses) == [
        "there are states and actions: 0 < n ∧ 0 < m",
        "γ is a discount: 0 ≤ γ < 1",
        "γ is at most 999/1000: γ ≤ 999/1000",
        "μ is a distribution: (∀s<n: 0 ≤ μ(s)) ∧ Σ_{s<n} μ(s) = 1",
        "R is at least -1: ∀s<n, a<m: −1 ≤ R(s,a)",
        "R is at most 1: ∀s<n, a<m: R(s,a) ≤ 1",
        "P is not negative: ∀s<n, a<m, z<n: 0 ≤ P(s,a,z)",
        "rows of P sum to at most 1: ∀s<n, a<m: Σ_{z<n} P(s,a,z) ≤ 1",
    ]
    narrower = stated_by(everything, gamma=(0.5, 1), rewards=(0, 1), families="continuing", start="state")
    assert set(lines(narrower.statement.hypotheses)) - set(lines(stated.statement.hypotheses)) == {
        "γ lies in [0, 1]: 0 ≤ γ ≤ 1",
        "γ is at least 1/2: 1/2 ≤ γ",
        "μ is deterministic: ∀s<n: μ(s)^2 = μ(s)",
        "R is at least 0: ∀s<n, a<m: 0 ≤ R(s,a)",
        "rows of P sum to 1: ∀s<n, a<m: Σ_{z<n} P(s,a,z) = 1",
    }
    assert "rows of P sum to at most 1" not in narrower.statement.hypotheses
    assert narrower.optional == {"R is at least 0", "R is at most 1"}


def test_the_range_of_each_kind_of_input():
    inputs = {"phi": Table("s12", 0, 2), "w": Distribution("s2", positive=True), "p": Policy(deterministic=True)}
    inputs |= {"rows": Distribution("sas"), "nu": Distribution(), "near": Perturbed(0.1), "far": Perturbed()}

    def everything(mdp, phi, w, p, rows, nu, near, far):
        return [at_most(x, 0) for x in (phi, w, p, rows, nu, near.transitions, far.transitions)]

    assert {
        "φ is at least 0: (∀s<n: 0 ≤ φ₀(s)) ∧ (∀s<n: 0 ≤ φ₁(s))",
        "φ is at most 2: (∀s<n: φ₀(s) ≤ 2) ∧ (∀s<n: φ₁(s) ≤ 2)",
        "w is not negative: (∀s<n: 0 ≤ w₀(s)) ∧ (∀s<n: 0 ≤ w₁(s))",
        "w sums to 1: ∀s<n: w₀(s) + w₁(s) = 1",
        "w is positive: (∀s<n: 0 < w₀(s)) ∧ (∀s<n: 0 < w₁(s))",
        "p is not negative: ∀s<n, a<m: 0 ≤ p(s,a)",
        "p sums to 1: ∀s<n: Σ_{a<m} p(s,a) = 1",
        "p is deterministic: ∀s<n, a<m: p(s,a)^2 = p(s,a)",
        "rows sums to 1: ∀s<n, a<m: Σ_{z<n} rows(s,a,z) = 1",
        "ν is a distribution: (∀s<n: 0 ≤ ν(s)) ∧ Σ_{s<n} ν(s) = 1",
        "P′ is not negative: ∀s<n, a<m, z<n: 0 ≤ P′(s,a,z)",
        "rows of P′ sum to what those of P do: ∀s<n, a<m: Σ_{z<n} P′(s,a,z) = Σ_{z<n} P(s,a,z)",
        "P′ is within 1/10 of P: ∀s<n, a<m: Σ_{z<n} |P′(s,a,z) − P(s,a,z)| ≤ 1/5",
        "P′′ is within 1 of P: ∀s<n, a<m: Σ_{z<n} |P′′(s,a,z) − P(s,a,z)| ≤ 2",
    } <= set(lines((stated := stated_by(everything, inputs=inputs)).statement.hypotheses))
    assert derived(stated) == []


def test_no_input_takes_the_symbol_of_something_else():
    names = [*"nmszabγPRμH", "eps", "epsilon", "lam", "Phi", "omega", "other"]
    stated = stated_by(lambda mdp, **inputs: True, inputs=dict.fromkeys(names, Number()))
    symbols = [stated.parameters[name].name for name in names]
    assert symbols == [*(f"{name}2" for name in "nmszabγPRμH"), "ε", "ε2", "λ", "Φ", "ω", "other"]


def test_values_obey_their_bellman_equations():
    stated = stated_by(
        lambda mdp, p: at_most(evaluate(mdp, p).v + worst(mdp).v, solve(mdp).v @ solve(mdp).policy[:, 0])
    )
    assert derived(stated) == [
        "Q^p backs up V^p: ∀s<n, a<m: Q^p(s,a) = R(s,a) + γ·Σ_{z<n} P(s,a,z)·V^p(z)",
        "V^p averages Q^p under p: ∀s<n: V^p(s) = Σ_{a<m} p(s,a)·Q^p(s,a)",
        "Q^min backs up V^min: ∀s<n, a<m: Q^min(s,a) = R(s,a) + γ·Σ_{z<n} P(s,a,z)·V^min(z)",
        "V^min is the worst of Q^min: ∀s<n: V^min(s) = min_{a<m} Q^min(s,a)",
        "Q* backs up V*: ∀s<n, a<m: Q*(s,a) = R(s,a) + γ·Σ_{z<n} P(s,a,z)·V*(z)",
        "V* is the best of Q*: ∀s<n: V*(s) = max_{a<m} Q*(s,a)",
        "π* is not negative: ∀s<n, a<m: 0 ≤ π*(s,a)",
        "π* sums to 1: ∀s<n: Σ_{a<m} π*(s,a) = 1",
        "π* attains V*: ∀s<n: Σ_{a<m} π*(s,a)·Q*(s,a) = V*(s)",
    ]
    assert owed(stated) == []


def test_a_horizon_has_an_equation_for_each_step():
    stated = stated_by(lambda mdp, p: at_most(worst(mdp, 2).policy[:, 0], evaluate(mdp, p, 3).visitation))
    assert derived(stated) == [
        "V₁^min is the worst of R: ∀s<n: V₁^min(s) = min_{a<m} R(s,a)",
        "Q₂^min backs up V₁^min: ∀s<n, a<m: Q₂^min(s,a) = R(s,a) + γ·Σ_{z<n} P(s,a,z)·V₁^min(z)",
        "V₂^min is the worst of Q₂^min: ∀s<n: V₂^min(s) = min_{a<m} Q₂^min(s,a)",
        "π₂^min is not negative: ∀s<n, a<m: 0 ≤ π₂^min(s,a)",
        "π₂^min sums to 1: ∀s<n: Σ_{a<m} π₂^min(s,a) = 1",
        "π₂^min attains V₂^min: ∀s<n: Σ_{a<m} π₂^min(s,a)·Q₂^min(s,a) = V₂^min(s)",
        "d₂^p counts visits under p: ∀z<n: d₂^p(z) = μ(z) + γ·Σ_{s<n} μ(s)·Σ_{a<m} p(s,a)·P(s,a,z)",
        "d₃^p counts visits under p: ∀z<n: d₃^p(z) = μ(z) + γ·Σ_{s<n} d₂^p(s)·Σ_{a<m} p(s,a)·P(s,a,z)",
    ]


def test_a_symbol_is_named_by_the_claims_variable_or_else_by_what_it_is():
    def helper(mdp, v):
        inner = backup(mdp, 2 * v)
        return inner

    def named(mdp, v):
        ahead = helper(mdp, v)
        chosen = same = greedy(mdp, ahead)
        _hidden = backup(mdp, v)
        return at_most(chosen + same + _hidden + backup(mdp, -v) + backup(mdp.negated(), v) + greedy(mdp, -ahead), 0)

    for batched in False, True:
        stated = stated_by(named, inputs=V, batched=batched)
        assert [line.partition(":")[0] for line in derived(stated) if "backs up" in line or "greedy" in line] == [
            f"ahead backs up the value on line {line_of(stated, -3)}",
            "chosen is greedy for ahead",
            "Q^v backs up v",
            f"Q backs up the value on line {line_of(stated, 4)}",
            "Q′^v backs up v",
            f"π is greedy for the value on line {line_of(stated, 4)}",
        ]


def test_each_other_mdp_has_primes_of_its_own():
    def three(mdp, p, q):
        others = mdp.negated(), mdp.replace(gamma=0.5), mdp.replace(start=0)
        mixed = evaluate(mdp, (p + q) / 2).v + evaluate(mdp, (p + 3 * q) / 4).v
        return at_most(sum(solve(x).v for x in others) + mixed, evaluate(others[2], p).visitation)

    assert to_text(stated_by(three).statement.conclusion) == (
        "∀s<n: V*(s) + V^ν(s) + V^ν₂(s) + V′*(s) + V′′*(s) ≤ d′′′^p(s)"
    )


def test_policies_and_visits_that_the_solvers_make():
    def policies(mdp, q):
        best, least = np.eye(mdp.n_actions)[q.argmax(1)], np.eye(mdp.n_actions)[q.argmin(1)]
        return at_most(best - least + greedy(mdp, q), evaluate(mdp, uniform(mdp)).visitation[:, None])

    stated = stated_by(policies, inputs={"q": Table("sa")})
    assert [line for line in derived(stated) if "sums to" not in line and "negative" not in line] == [
        "π is greedy for q: ∀s<n: Σ_{a<m} π(s,a)·q(s,a) = max_{a<m} q(s,a)",
        "π2 is greedy for −q: ∀s<n: Σ_{a<m} −π₂(s,a)·q(s,a) = max_{a<m} −q(s,a)",
        "u is uniform: ∀s<n, a<m: m·u(s,a) = 1",
        "d^u counts visits under u: ∀z<n: d^u(z) = μ(z) + γ·Σ_{s<n} d^u(s)·Σ_{a<m} P(s,a,z)·u(s,a)",
    ]
    assert to_text(stated.statement.conclusion) == "∀s<n, a<m: 2·π(s,a) − π₂(s,a) ≤ d^u(s)"


def test_what_is_used_as_a_part_of_an_mdp_must_be_shown_to_be_one():
    def building(mdp, v, x, t):
        other = mdp.replace(transitions=t, start=v, gamma=x)
        return at_most(other.transitions, other.gamma * other.start)

    stated = stated_by(building, inputs=V | {"x": Number(), "t": Table("sas")})
    assert owed(stated) == derived(stated)
    assert owed(stated) == [
        "t is not negative: ∀s<n, a<m, z<n: 0 ≤ t(s,a,z)",
        "rows of t sum to at most 1: ∀s<n, a<m: Σ_{z<n} t(s,a,z) ≤ 1",
        "rows of t leave the chance of ending: ∀s<n, a<m: Σ_{z<n} t(s,a,z) = Σ_{z<n} P(s,a,z)",
        "x is a discount: 0 ≤ x < 1",
        "v is a distribution: (∀s<n: 0 ≤ v(s)) ∧ Σ_{s<n} v(s) = 1",
    ]
    assert "rows of t sum to at most 1" in stated.obligations["x is a discount"].hypotheses


def test_what_is_plainly_a_part_of_an_mdp_needs_no_proof():
    def rebuilt(gamma):
        def own_parts(mdp, p):
            other = MDP(mdp.transitions, mdp.rewards, gamma(mdp), mdp.start, ends=mdp.ends)
            return at_most(policy_gradient(other, Softmax.at(p)), 0)

        return [line.partition(": ")[2] for line in owed(stated_by(own_parts))]

    assert rebuilt(lambda mdp: mdp.gamma) == rebuilt(lambda mdp: 0) == rebuilt(lambda mdp: 0.99) == []
    assert (rebuilt(lambda mdp: 1), rebuilt(lambda mdp: -1)) == (["0 ≤ 1 < 1"], ["0 ≤ −1 < 1"])


def test_a_divisor_must_be_shown_not_to_be_zero():
    def dividing(mdp, v, x):
        if mdp.gamma > 0.5:
            return at_most(1 / v + 1 / (v + x), 1 / (1 - mdp.gamma) + 1 / mdp.gamma)
        return at_most(1 / v, 0)

    stated = stated_by(dividing, inputs=V | {"x": Number()})
    divisor = f"the divisor on line {line_of(stated, 2)}"
    assert derived(stated) == [
        "H2 is 1 over v: ∀s<n: v(s)·H₂(s) = 1",
        f"H3 is 1 over {divisor}: ∀s<n: H₃(s)·(x + v(s)) = 1",
        "H is 1/(1−γ): H·(1 − γ) = 1",
        "H4 is 1 over γ: 1/2 < γ ⇒ H₄·γ = 1",
    ]
    assert owed(stated) == [
        "v is not 0: ∀s<n: ¬(v(s) = 0)",
        f"{divisor} is not 0: ∀s<n: ¬(x + v(s) = 0)",
        "1−γ is not 0: ¬(1 − γ = 0)",
        "γ is not 0: ¬(γ = 0)",
    ]
    assert ["the branch is taken" in x.hypotheses for x in stated.obligations.values()] == [False, False, False, True]
    assert "H is 1/(1−γ)" in stated.obligations["γ is not 0"].hypotheses
    at_one = stated_by(lambda mdp: at_most(1 / (1 - mdp.gamma), 0), gamma=(0, 1))
    assert derived(at_one) == [f"H2 is 1 over the divisor on line {line_of(at_one)}: H₂·(1 − γ) = 1"]


def test_a_linear_system_is_its_equation():
    def solving(mdp, p, v):
        u = linear_solve(np.eye(mdp.n_states) - mdp.gamma * markov_chain(mdp, p), v)
        return at_most(u, linear_solve(2 * np.eye(mdp.n_states), u))

    stated = stated_by(solving, inputs=V)
    assert derived(stated) == [
        f"u solves the system on line {line_of(stated, 1)}: "
        "∀s<n: u(s) + Σ_{z<n} −γ·u(z)·Σ_{a<m} p(s,a)·P(s,a,z) = v(s)",
        f"x solves the system on line {line_of(stated, 2)}: ∀s<n: 2·x(s) = u(s)",
    ]


def test_an_assumption_holds_only_on_its_own_branch_and_is_stated_once():
    def assuming(mdp, x):
        assume(less_than(x, mdp.start))
        if x > 0.5:
            for bound in 0.75, 0.875:
                assume(mdp.gamma < bound)
        return x >= 0

    stated = stated_by(assuming, inputs={"x": Number()})
    assert derived(stated) == [
        f"assumed on line {line_of(stated, 1)}: ∀s<n: x < μ(s)",
        f"assumed on line {line_of(stated, 4)}: 1/2 < x ⇒ γ < 3/4",
        f"assumed on line {line_of(stated, 4)} (2): 1/2 < x ⇒ γ < 7/8",
    ]
    assert list(map(to_text, stated.parts)) == ["1/2 < x ⇒ 0 ≤ x", "x ≤ 1/2 ⇒ 0 ≤ x"]


def test_the_steps_of_every_path_come_before_what_any_path_returns():
    def stepping(mdp):
        step(at_most(0, mdp.gamma))
        if mdp.gamma > 0.5:
            return at_most(mdp.gamma, 1)
        step(less_than(mdp.gamma, 2))
        return ~(mdp.start != 0)

    stated = stated_by(stepping)
    assert list(map(to_text, stated.parts)) == [
        "0 ≤ γ",
        "γ ≤ 1/2 ⇒ γ < 2",
        "1/2 < γ ⇒ γ ≤ 1",
        "γ ≤ 1/2 ⇒ (∀s<n: μ(s) = 0)",
    ]
    assert [place.line for place in stated.steps] == [line_of(stated, 1), line_of(stated, 4)]
