import pytest

from mdpcheck.models import InputError, UserCodeError, figure2
from mdpcheck.models.errors import unknown


@pytest.mark.parametrize(
    ("name", "known", "advice"),
    [
        ("LEFT", ["left", "lefty", "up"], " Did you mean 'left'? Choose from left, lefty, up."),
        ("zzz", ["left"], " Choose from left."),
        ("zzz", "abcdefghijkl", " Choose from a, b, c, d, e, f, g, h, i, j, k, l."),
        ("zzz", "abcdefghijklm", ""),
        ("zzz", [], ""),
    ],
)
def test_an_unknown_name_gets_the_nearest_and_a_short_list(name, known, advice):
    assert str(unknown("action", name, iter(known))) == f"unknown action {name!r}.{advice}"


def test_a_users_traceback_has_only_their_own_frames():
    with pytest.raises(InputError) as caught:
        figure2(2)
    error = UserCodeError("it raised", caught.value)
    frames = [line for line in error.trace.splitlines() if line.startswith("  File")]
    assert [__file__ in frame for frame in frames] == [True]
    assert error.trace.endswith("\nmdpcheck.models.errors.InputError: gamma must lie in [0, 1]; got 2\n")
    assert (str(error), UserCodeError("no cause").trace) == ("it raised", "")
