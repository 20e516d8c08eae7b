"""The audit's grades, on updates and references that are written down directly."""

from types import SimpleNamespace

import numpy as np
import pytest

from mdpcheck.checkers.auditing.grading import (
    Fault,
    Match,
    Reading,
    Unclear,
    compare,
    refuse_empty_checks,
    refuse_unclear,
)
from mdpcheck.models import InputError

TOLERANCE = 1e-6


def reading(
    update, reference=(3, 4), *, size=10, episodes=1, scenario="episode", gradient=(3, 4), noise=1e-5, **options
):
    probe = SimpleNamespace(episodes=episodes, size=episodes, scenario=scenario, gradient=np.array(gradient))
    return Reading(
        probe, np.array(update, float), size, np.array(reference, float), is_rounding=lambda x: x <= noise, **options
    )


def batches(share):
    """Two and three episodes, whose update is share(n) times the summed reference."""
    return [reading(share(n) * np.array([3, 4]), episodes=n) for n in (3, 2)]


def test_the_error_is_relative_to_the_longer_vector_whatever_the_size_of_an_update():
    assert reading([0, 4]).error() == reading([0, 4], size=1e9).error() == pytest.approx(3 / 5)
    assert reading([6, 6]).error(2) == pytest.approx(2 / 10)
    assert reading([6, 8]).error() == pytest.approx(5 / 10)
    assert (reading([0, 3], [0, 0]).error(), reading([0, 1e-6], [0, 0]).error()) == (1, 0)


@pytest.mark.parametrize(
    ("seen", "match"),
    [
        (reading([3, 4 + 4e-6], noise=0), Match.AGREES),
        (reading([3, 4 + 4e-4], noise=0), Match.DIFFERS),
        (reading([3, 4 + 4e-4], noise=1e-3), Match.AGREES),
        (reading([3, 4 + 6e-4], noise=1e-3), Match.UNCLEAR),
        (reading([3, 4 + 2e-3], noise=1e-3), Match.DIFFERS),
        (reading([3, 5], noise=0, reference_error=1), Match.UNCLEAR),
        (reading([0, 0], [0, 0], reference_error=1e-9), Match.UNCLEAR),
        (reading([0, 1e-6], terms=10), Match.DIFFERS),
        (reading([0, 1e-6], terms=1e6), Match.UNCLEAR),  # A small multiple of the reference would look the same.
    ],
)
def test_rounding_excuses_only_a_gap_that_is_too_small_to_see(seen, match):
    assert seen.match(1, TOLERANCE) is match


def test_the_nearest_multiple_is_the_projection():
    assert reading([6 + 4, 8 - 3]).multiple == pytest.approx(2)
    assert reading([1, 1], [0, 0]).multiple == 0


@pytest.mark.parametrize(
    ("seen", "fault"),
    [
        (reading([3, 4 + 5e-6]), Fault.NONE),
        (reading([3, 4 + 5e-5]), Fault.DIRECTION),
        (reading([1.5, 2], episodes=2), Fault.NONE),
        (reading([3, 4], episodes=2), Fault.NONE),
        (reading([6, 8]), Fault.LENGTH),
        (reading([3e-5, 4e-5]), Fault.LENGTH),
        (reading([3e-7, 4e-7]), Fault.DIRECTION),  # Lost in rounding, so not shown to point anywhere.
        (reading([-15e-7, -20e-7]), Fault.DIRECTION),
        (reading([-3e-5, -4e-5]), Fault.DOWNHILL),
        (reading([4, -3]), Fault.DIRECTION),
        (reading([1, 1], [0, 0]), Fault.DIRECTION),
        (reading([-3, -4], gradient=(-1, 0)), Fault.DOWNHILL),
    ],
)
@pytest.mark.filterwarnings("error")
def test_what_one_probe_shows(seen, fault):
    assert seen.fault(TOLERANCE) is fault


@pytest.mark.parametrize("options", [{"discounted": False}, {"scenario": "cut"}, {"scenario": "time-limit"}])
def test_downhill_means_against_the_true_gradient_too(options):
    assert reading([-3, -4], **options).fault(TOLERANCE) is Fault.DOWNHILL
    assert reading([-3, -4], gradient=(-1, 0), **options).fault(TOLERANCE) is Fault.DIRECTION


@pytest.mark.parametrize(
    ("readings", "grade", "error", "averaged", "multiples", "parallel"),
    [
        ([reading([3, 4])], "exact", 0, False, {1: 1}, True),
        (batches(lambda n: 1), "exact", 0, False, {2: 1, 3: 1}, True),
        (batches(lambda n: 1 / n), "exact", 0, True, {2: 1, 3: 1}, True),
        (batches(lambda n: 2), "rescaled", 0, False, {2: 2, 3: 2}, True),
        (batches(lambda n: 0.01), "rescaled", 0, False, {2: 0.01, 3: 0.01}, True),
        (batches(lambda n: 5 / n), "rescaled", 0, True, {2: 5, 3: 5}, True),
        ([reading([6, 8]), reading([9, 12])], "biased", 1 / 3, False, {1: 3}, True),
        ([reading([3, 4]), reading([7, 1], size=5)], "biased", 0.5**0.5, False, {1: 1}, False),
        ([reading([3, 4]), reading([-6, -8])], "downhill", 1.5, False, {1: -2}, False),
        ([reading([-3, -4])], "downhill", 2, False, {1: -1}, False),
        ([reading([3e-7, 4e-7])], "biased", 1 - 1e-7, False, {1: 1e-7}, False),
        ([reading([0, 0], [0, 0], size=0), reading([0.6, 0.8], size=100)], "rescaled", 0, False, {1: 0.2}, True),
    ],
)
def test_the_grade_of_several_probes(readings, grade, error, averaged, multiples, parallel):
    result = compare(readings, TOLERANCE)
    assert (result.grade, result.averaged, result.parallel) == (grade, averaged, parallel)
    assert result.error == pytest.approx(error, abs=1e-6)
    assert result.multiples == pytest.approx(multiples)


def test_a_rule_that_fits_a_sum_as_well_as_a_mean_is_taken_to_sum():
    assert not compare([reading([0, 0], [0, 0], episodes=2)], TOLERANCE).averaged


def test_readings_and_grades_are_immutable():
    seen = reading([3, 4])
    assert len({seen, reading([3, 4])}) == 2
    for result, part in (seen, "size"), (compare([seen], TOLERANCE), "grade"):
        with pytest.raises(AttributeError, match="cannot assign"):
            setattr(result, part, None)


def test_an_error_of_just_the_tolerance_passes():
    assert compare([seen := reading([6, 8], noise=0)], 0.5).grade == "exact"
    assert seen.fault(0.5) is Fault.NONE


@pytest.mark.parametrize(
    ("readings", "message"),
    [
        ([reading([0, 0], size=0)], r"always zero in scenario 'episode', .* check\. A rule that .* group\.$"),
        ([reading([0, 0], size=0, episodes=2)], r"always zero .* nothing to check\.$"),
        ([reading([0, 0], [0, 0], size=0)], r"check\. So is the gradient: no action is .* the horizon\.$"),
        ([reading([0, 0], [0, 1e-9], size=0)], r"the rule's floats may have lost it"),
    ],
)
def test_a_check_that_could_not_fail_is_refused(readings, message):
    with pytest.raises(InputError, match=message):
        refuse_empty_checks(readings)


@pytest.mark.parametrize(
    "readings",
    [
        [reading([0, 0], size=0), reading([3, 4])],
        [reading([0, 1], size=1e7), reading([0, 0])],
        [reading([0, 20], size=1e7)],
        [reading([0, 1e-9], [0, 0])],
    ],
)
def test_a_check_that_could_fail_goes_ahead(readings):
    assert refuse_empty_checks(readings) is None


def test_a_pass_must_rest_on_most_of_the_probes():
    clear, blurred = reading([3, 4]), reading([3, 5], noise=2)
    readings = [blurred, clear, clear]
    assert compare(readings, TOLERANCE).unclear == (0,)
    refuse_unclear(readings, compare(readings, TOLERANCE))
    with pytest.raises(Unclear, match="rounding hides the answer.* length 5 and the mean update is 1 away"):
        refuse_unclear(readings[:2], compare(readings[:2], TOLERANCE))
    refuse_unclear(readings := [blurred, reading([4, 3])], found := compare(readings, TOLERANCE))
    assert found.grade == "biased"
