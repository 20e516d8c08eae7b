"""`tighten` proves a factor from above, and attains ratios from below."""

from math import inf

import numpy as np
import pytest
import sympy

from mdpcheck.checkers import Number, Policy, at_most, claim, equal, step, tighten
from mdpcheck.checkers.claims.enclosures import least_ratio
from mdpcheck.checkers.searching import ratios
from mdpcheck.cli.tightening_text import print_tightening, ratio_plot, tightening_to_json
from mdpcheck.models import Ball, InputError, Rational, ball_arithmetic, entropy, evaluate, solve

gamma, scale = sympy.symbols("gamma scale")


@pytest.fixture
def few_climbs(monkeypatch):
    """With no factor to stop at, the search makes all its climbs at every size. The first few are enough here."""
    monkeypatch.setattr(ratios, "CLIMBS", 3)
    monkeypatch.setattr(ratios, "POPULATIONS", 1)


@pytest.fixture(scope="module")
def horizon():
    @claim(states=2)
    def value_by_reward(mdp):
        return at_most(solve(mdp).v, abs(mdp.rewards).max())

    return tighten(value_by_reward)


def test_the_horizon_is_proved_and_attained(horizon):
    assert sympy.simplify(horizon.factor.formula - 1 / (1 - gamma)) == 0
    assert [each.ratio for each in horizon.by_gamma] == [each.proved for each in horizon.by_gamma] == [2, 10, 100]
    assert horizon.meets
    assert horizon.growth == pytest.approx(1)


def test_each_ratio_is_that_of_its_exact_case(horizon):
    for each in horizon.ratios:
        mdp = each.case.mdp
        assert mdp.is_exact
        assert each.ratio == solve(mdp).v.max() / abs(mdp.rewards).max()


def test_the_json_has_a_formula_that_sympy_reads_and_the_plot_is_drawn(horizon):
    assert sympy.parse_expr(tightening_to_json(horizon)["factor"], {"gamma": gamma}) == horizon.factor.formula
    assert b"<svg" in ratio_plot(horizon, "svg")


def test_a_factor_is_evaluated_at_the_cases_own_inputs():
    @claim(states=1, rewards=(0, 1), gamma=0.5, inputs={"scale": Number(0, 3)})
    def scaled_value(mdp, scale):
        return at_most(scale * solve(mdp).v, 1)

    result = tighten(scaled_value)
    assert [(each.ratio, each.proved) for each in result.ratios] == [(6, 6)]
    assert result.growth is None


def test_a_factor_that_holds_only_at_small_sizes_is_not_proved(few_climbs):
    @claim(states=(1, 2), gamma=0.5)
    def total_value(mdp, policy):
        return at_most(evaluate(mdp, policy).v.sum(), 1)

    result = tighten(total_value)
    assert [each.ratio for each in result.ratios] == [2, 4]
    assert result.factor is None
    assert not result.meets


def test_no_factor_mends_a_right_side_of_zero(capsys):
    @claim(states=1, gamma=0.5)
    def value_by_own_value(mdp, policy):
        return at_most(solve(mdp).v, abs(evaluate(mdp, policy).v))

    result = tighten(value_by_own_value)
    assert (result.factor, result.ratios[0].ratio) == (None, inf)
    print_tightening(result)
    assert "No positive factor is enough" in capsys.readouterr().out


def test_an_equation_has_no_factor():
    @claim(states=1, gamma=0.5)
    def same(mdp):
        return equal(solve(mdp).v, solve(mdp).q.max(axis=1))

    with pytest.raises(InputError, match="must return an inequality"):
        tighten(same)


def test_a_best_case_at_the_edge_of_its_family_is_kept():
    """The longer an episode the better, but a chance of ending that is rounded to 0 leaves the family."""

    @claim(states=1, gamma=0.5, rewards=(0, 1), families="terminating")
    def value(mdp):
        return at_most(solve(mdp).v, 1)

    (found,) = tighten(value).ratios
    assert 1.98 < found.ratio < 2


def test_a_proof_says_when_it_rests_on_a_default_range(horizon, capsys):
    @claim(states=1, gamma=0.5)
    def value(mdp):
        return at_most(solve(mdp).v, 1)

    assert horizon.defaults == ()
    print_tightening(tighten(value))
    assert "The proof rests on default ranges: R is at most 1." in capsys.readouterr().out


def test_the_example_is_small_and_nearly_the_best(horizon):
    example = horizon.example
    assert (example.gamma, example.ratio) == (0.5, 2)
    assert set(example.case.mdp.rewards.flat) <= {0, 1}


def test_a_step_does_not_lead_the_climb():
    @claim(states=1, gamma=0.5, rewards=(0, 1))
    def with_a_step(mdp):
        step(at_most(1 - solve(mdp).v, 1e-3 + mdp.rewards.max()))
        return at_most(solve(mdp).v, 1)

    assert [each.ratio for each in tighten(with_a_step).ratios] == [2]


def test_a_ratio_with_no_bound_is_shown_to_grow_with_depth(few_climbs, capsys):
    """The loss at a later state, against that at the start: a choice k steps away is discounted by γ^k."""

    @claim(states=(1, 3), actions=2, gamma=0.5, start="state", inputs={"policy": Policy(deterministic=True)})
    def later_loss(mdp, policy):
        values = evaluate(mdp, policy)
        loss = solve(mdp).v - values.v
        return at_most(np.where(values.visitation > 0, loss, 0), mdp.start @ loss)

    result = tighten(later_loss)
    assert [each.ratio for each in result.deterministic] == [1, 2, 4]
    assert (result.seems_unbounded or result.example.ratio == inf, result.growth) == (True, None)
    print_tightening(result)
    assert "grows with the depth" in capsys.readouterr().out


def test_a_ratio_with_a_logarithm_is_bounded_from_below(capsys):
    result = tighten(claim(lambda mdp, p: at_most(entropy(p), 1), states=1, actions=2, gamma=0.5))
    log_two = Rational("0.69314718055994530942")
    assert result.ratios
    assert all(log_two - Rational("1e-11") < each.ratio < log_two for each in result.ratios)
    print_tightening(result)
    assert "This case has lhs/rhs ≥ 0.69314:" in capsys.readouterr().out


def test_a_ratio_counts_only_as_far_as_the_balls_decide_it():
    with ball_arithmetic():
        root = Ball(2).sqrt()
        about_zero = root * root - 2
        sides = (1, about_zero), (about_zero, 0), (about_zero.log(), 1), (inf, inf), (-inf, 1)
        assert [least_ratio(*pair) for pair in sides] == [None] * 5
        assert [least_ratio(*pair) for pair in ((root, 0), (inf, root), (root, inf), (1, 3))] == [
            inf,
            inf,
            0,
            Rational(1, 3),
        ]
        assert least_ratio(-root, 1) < -root


def test_a_ratio_that_rises_as_the_right_side_vanishes_seems_unbounded(few_climbs):
    def by_its_square(mdp, x):
        return at_most(x, x**2)

    def merely_large(mdp, x):
        return at_most(5_000 * x * np.sign(x), x)

    options = {"states": 1, "actions": 1, "gamma": 0.5, "inputs": {"x": Number(0, 1)}}
    assert tighten(claim(by_its_square, **options)).seems_unbounded
    assert not tighten(claim(merely_large, **options)).seems_unbounded
