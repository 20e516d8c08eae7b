"""The audit's grades, on updates and references that are written down directly."""

from types import SimpleNamespace

import numpy as np
import pytest

from mdpcheck.checkers.auditing.measuring.grading import (
    GRADES,
    PASSES,
    Grade,
    Match,
    MeanUpdate,
    Severity,
    Unclear,
    grade_of,
    refuse_empty_checks,
    refuse_unclear,
)
from mdpcheck.checkers.auditing.probing.probes import Goal
from mdpcheck.checkers.auditing.probing.scenarios import SCENARIOS
from mdpcheck.models import InputError

TOLERANCE = 1e-6


def mean(
    update,
    reference=(3, 4),
    *,
    size=10,
    episodes=1,
    scenario="episode",
    kind="update",
    gradient=(3, 4),
    noise=1e-5,
    **options,
):
    probe = SimpleNamespace(episodes=episodes, size=episodes, scenario=scenario, collector=SCENARIOS[scenario])
    probe.goal, probe.gradient = Goal(kind), np.array(gradient)
    return MeanUpdate(
        probe, np.array(update, float), size, np.array(reference, float), is_rounding=lambda x: x <= noise, **options
    )


def batches(share):
    """Two and three episodes, whose update is share(n) times the summed reference."""
    return [mean(share(n) * np.array([3, 4]), episodes=n) for n in (3, 2)]


def test_the_error_is_relative_to_the_longer_vector_whatever_the_size_of_an_update():
    assert mean([0, 4]).error() == mean([0, 4], size=1e9).error() == pytest.approx(3 / 5)
    assert mean([6, 6]).error(2) == pytest.approx(2 / 10)
    assert mean([6, 8]).error() == pytest.approx(5 / 10)
    assert (mean([0, 3], [0, 0]).error(), mean([0, 1e-6], [0, 0]).error()) == (1, 0)


@pytest.mark.parametrize(
    ("seen", "match"),
    [
        (mean([3, 4 + 4e-6], noise=0), Match.AGREES),
        (mean([3, 4 + 4e-4], noise=0), Match.DIFFERS),
        (mean([3, 4 + 4e-4], noise=1e-3), Match.AGREES),
        (mean([3, 4 + 6e-4], noise=1e-3), Match.UNCLEAR),
        (mean([3, 4 + 2e-3], noise=1e-3), Match.DIFFERS),
        (mean([3, 5], noise=0, reference_error=1), Match.UNCLEAR),
        (mean([0, 0], [0, 0], reference_error=1e-9), Match.UNCLEAR),
        (mean([0, 1e-6], terms=10), Match.DIFFERS),
        (mean([0, 1e-6], terms=1e6), Match.UNCLEAR),  # A small multiple of the reference would look the same.
    ],
)
def test_rounding_excuses_only_a_gap_that_is_too_small_to_see(seen, match):
    assert seen.match(1, TOLERANCE) is match


def test_the_nearest_multiple_is_the_projection():
    assert mean([6 + 4, 8 - 3]).multiple == pytest.approx(2)
    assert mean([1, 1], [0, 0]).multiple == 0


@pytest.mark.parametrize(
    ("seen", "severity"),
    [
        (mean([3, 4 + 5e-6]), Severity.NONE),
        (mean([3, 4 + 5e-5]), Severity.DIRECTION),
        (mean([1.5, 2], episodes=2), Severity.NONE),
        (mean([3, 4], episodes=2), Severity.NONE),
        (mean([6, 8]), Severity.LENGTH),
        (mean([3e-5, 4e-5]), Severity.LENGTH),
        (mean([3e-7, 4e-7]), Severity.DIRECTION),  # Lost in rounding, so not shown to point anywhere.
        (mean([-15e-7, -20e-7]), Severity.DIRECTION),
        (mean([-3e-5, -4e-5]), Severity.DOWNHILL),
        (mean([4, -3]), Severity.DIRECTION),
        (mean([1, 1], [0, 0]), Severity.DIRECTION),
        (mean([-3, -4], gradient=(-1, 0)), Severity.DOWNHILL),
    ],
)
@pytest.mark.filterwarnings("error")
def test_what_one_probe_shows(seen, severity):
    assert seen.severity(TOLERANCE) is severity


def test_downhill_means_against_the_true_gradient_too():
    assert mean([-3, -4], is_gradient=False).severity(TOLERANCE) is Severity.DOWNHILL
    assert mean([-3, -4], gradient=(-1, 0), is_gradient=False).severity(TOLERANCE) is Severity.DIRECTION


@pytest.mark.parametrize(("update", "grade"), [([3, 4], "exact"), ([1.5, 2], "biased"), ([-3, -4], "biased")])
def test_a_target_must_have_the_right_size_and_has_no_hill(update, grade):
    seen = mean(update, kind="value", episodes=2)
    assert grade_of([seen], TOLERANCE).name == grade
    assert seen.severity(TOLERANCE) is (Severity.NONE if grade == "exact" else Severity.DIRECTION)


def test_a_sampled_mean_agrees_within_its_interval_and_no_further():
    assert mean([3, 4.5], interval=0.5).match(1, TOLERANCE) is Match.AGREES
    assert mean([3, 4.5], interval=0.4).match(1, TOLERANCE) is Match.DIFFERS


def test_a_multiple_is_read_from_a_listed_probe_before_a_sampled_one():
    found = grade_of([mean([6.6, 8.8], interval=2), mean([6, 8], size=1000)], TOLERANCE)
    assert (found.name, found.multiples) == ("rescaled", {1: pytest.approx(2)})


@pytest.mark.parametrize(
    ("means", "grade", "error", "averaged", "multiples", "parallel"),
    [
        ([mean([3, 4])], "exact", 0, False, {1: 1}, True),
        (batches(lambda n: 1), "exact", 0, False, {2: 1, 3: 1}, True),
        (batches(lambda n: 1 / n), "exact", 0, True, {2: 1, 3: 1}, True),
        (batches(lambda n: 2), "rescaled", 0, False, {2: 2, 3: 2}, True),
        (batches(lambda n: 0.01), "rescaled", 0, False, {2: 0.01, 3: 0.01}, True),
        (batches(lambda n: 5 / n), "rescaled", 0, True, {2: 5, 3: 5}, True),
        ([mean([6, 8]), mean([9, 12])], "biased", 1 / 3, False, {1: 3}, True),
        ([mean([3, 4]), mean([7, 1], size=5)], "biased", 0.5**0.5, False, {1: 1}, False),
        ([mean([3, 4]), mean([-6, -8])], "downhill", 1.5, False, {1: -2}, False),
        ([mean([-3, -4])], "downhill", 2, False, {1: -1}, False),
        ([mean([3e-7, 4e-7])], "biased", 1 - 1e-7, False, {1: 1e-7}, False),
        ([mean([0, 0], [0, 0], size=0), mean([0.6, 0.8], size=100)], "rescaled", 0, False, {1: 0.2}, True),
    ],
)
def test_the_grade_of_several_probes(means, grade, error, averaged, multiples, parallel):
    result = grade_of(means, TOLERANCE)
    assert (result.name, result.averaged, result.parallel) == (grade, averaged, parallel)
    assert result.error == pytest.approx(error, abs=1e-6)
    assert result.multiples == pytest.approx(multiples)


def test_a_rule_that_fits_a_sum_as_well_as_a_mean_is_taken_to_sum():
    assert not grade_of([mean([0, 0], [0, 0], episodes=2)], TOLERANCE).averaged


def test_means_and_grades_are_immutable():
    seen = mean([3, 4])
    assert len({seen, mean([3, 4])}) == 2
    for result, part in (seen, "size"), (grade_of([seen], TOLERANCE), "name"):
        with pytest.raises(AttributeError, match="cannot assign"):
            setattr(result, part, None)


def test_an_error_of_just_the_tolerance_passes():
    assert grade_of([seen := mean([6, 8], noise=0)], 0.5).name == "exact"
    assert seen.severity(0.5) is Severity.NONE


@pytest.mark.parametrize(
    ("means", "message"),
    [
        ([mean([0, 0], size=0)], r"always zero in scenario 'episode', .* check\. A rule that .* group\.$"),
        ([mean([0, 0], size=0, episodes=2)], r"always zero .* nothing to check\.$"),
        ([mean([0, 0], [0, 0], size=0)], r"check\. So is the gradient: no action is .* the horizon\.$"),
        ([mean([0, 0], [0, 1e-9], size=0)], r"the rule's floats may have lost it"),
    ],
)
def test_a_check_that_could_not_fail_is_refused(means, message):
    with pytest.raises(InputError, match=message):
        refuse_empty_checks(means)


@pytest.mark.parametrize(
    "means",
    [
        [mean([0, 0], size=0), mean([3, 4])],
        [mean([0, 1], size=1e7), mean([0, 0])],
        [mean([0, 20], size=1e7)],
        [mean([0, 1e-9], [0, 0])],
    ],
)
def test_a_check_that_could_fail_goes_ahead(means):
    assert refuse_empty_checks(means) is None


def test_a_pass_must_rest_on_most_of_the_probes():
    clear, blurred = mean([3, 4]), mean([3, 5], noise=2)
    means = [blurred, clear, clear]
    assert grade_of(means, TOLERANCE).unclear == (0,)
    refuse_unclear(means, grade_of(means, TOLERANCE))
    with pytest.raises(Unclear, match="rounding hides the answer.* length 5 and the mean update is 1 away"):
        refuse_unclear(means[:2], grade_of(means[:2], TOLERANCE))
    refuse_unclear(means := [blurred, mean([4, 3])], found := grade_of(means, TOLERANCE))
    assert found.name == "biased"


def test_the_grades_are_listed_from_best_to_worst_and_two_of_them_pass():
    grades = tuple(grade_of([mean(update)], TOLERANCE).name for update in ([3, 4], [6, 8], [4, 3], [-3, -4]))
    assert (grades, grades[:2]) == (GRADES, PASSES)


def test_a_target_is_neither_averaged_nor_a_multiple_and_keeps_its_doubts():
    grade = grade_of([mean([3, 4], kind="value"), mean([3, 5], kind="value", noise=2)], TOLERANCE)
    assert vars(grade) == vars(Grade("exact", 0, False, {}, False, (1,)))
    assert grade.divisor(mean([3, 4], episodes=3).probe) == 1


def test_an_update_at_right_angles_within_the_tolerance_is_not_downhill():
    across, back = np.array([4, -3]), np.array([-0.6, -0.8])
    severities = [mean(across + lean * back, noise=0).severity(0.01) for lean in (0.04, 0.06)]
    assert severities == [Severity.DIRECTION, Severity.DOWNHILL]
    assert mean(across + 0.06 * back, noise=0, reference_error=0.02).severity(0.01) == Severity.DIRECTION


def test_the_error_of_a_biased_target_is_its_widest_gap():
    means = [mean(update, kind="value") for update in ([3, 4.5], [-4, 3], [3, 5])]
    assert grade_of(means, TOLERANCE).error == pytest.approx(2**0.5)


@pytest.mark.parametrize(
    ("refuse", "message"),
    [
        (
            lambda: refuse_empty_checks([mean([0, 0], [3e-9, 4e-9], size=0)]),
            "the update is always zero in scenario 'episode', so there is nothing to check. The gradient is so small "
            "that the rule's floats may have lost it.",
        ),
        (
            lambda: refuse_unclear([mean([0, 0], [1e-310, 0])], Grade("exact", 0, False, {}, True, (0,))),
            "in scenario 'episode' the gradient is too small for floats, so nothing is checked. Scale the rewards up.",
        ),
        (
            lambda: refuse_unclear(means := [mean([3, 5], noise=2, terms=123)], grade_of(means, TOLERANCE)),
            "in scenario 'episode' rounding hides the answer, so nothing is checked. The gradient has length 5 and the "
            "mean update is 1 away, but rounding in terms of size 1.2e+02 could cause that. Compute the rule in "
            "float64, or take any large constant out of the rewards and the baseline.",
        ),
    ],
)
def test_where_rounding_hides_the_answer_the_refusal_says_why(refuse, message):
    with pytest.raises(Unclear) as refusal:
        refuse()
    assert str(refusal.value) == message


def test_with_no_word_on_rounding_only_an_update_of_zero_vanishes():
    updates = [MeanUpdate(mean([0, 0]).probe, np.array(x), 1, np.array([3.0, 4])) for x in ([0.0, 0], [6e-99, 8e-99])]
    assert [(each.vanishes, each.length) for each in updates] == [(True, 5), (False, pytest.approx(1e-98))]


def test_a_reference_no_longer_than_its_own_rounding_is_lost_and_contradicts_nothing():
    lost, seen = (mean([40, -30], reference_error=error) for error in (5, 4.9))
    assert (lost.is_lost, lost.match(1, TOLERANCE)) == (True, Match.UNCLEAR)
    assert (seen.is_lost, seen.match(1, TOLERANCE)) == (False, Match.DIFFERS)


def test_an_update_that_opposes_its_reference_but_not_the_gradient_is_biased_and_not_downhill():
    assert grade_of([mean([-3, -4], gradient=(-3, -4), is_gradient=False)], TOLERANCE).name == "biased"


def test_a_wide_gap_that_may_be_rounding_does_not_hide_a_narrower_one_that_is_not():
    grade = grade_of([mean([3, 9], kind="value", noise=9), mean([3, 4.5], kind="value")], TOLERANCE)
    assert (grade.name, grade.unclear) == ("biased", ())


def test_a_multiple_that_was_sampled_is_held_to_the_others_only_within_its_interval():
    def grade(other):
        return grade_of([mean([6, 8], size=1, interval=0.1), mean(other * np.array([3, 4]), size=1e9)], TOLERANCE).name

    assert (grade(2.01), grade(2.03)) == ("rescaled", "biased")


def test_updates_that_are_only_rounding_check_nothing_where_there_is_no_gradient_either():
    with pytest.raises(InputError, match="So is the gradient"):
        refuse_empty_checks([mean([0, 0], [0, 0], size=1e-9)])
    refuse_empty_checks([mean([0, 0], size=1e-9)])
