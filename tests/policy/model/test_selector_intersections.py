"""What two selectors have in common."""

from fnmatch import fnmatchcase

from hypothesis import given
from hypothesis import strategies as st

from appalens.policy.model.releases import FROM_0_29, FROM_0_44
from appalens.policy.model.selectors import Selector, are_covered, perhaps_matching

PATTERNS = st.text("ab*", min_size=1, max_size=4)


def on(pattern, argument="command"):
    return Selector(((argument, pattern),))


@given(PATTERNS, PATTERNS, st.lists(st.text("abc", max_size=6), min_size=20))
def test_the_intersections_match_what_both_match(first, second, texts):
    parts = on(first).intersections(on(second), FROM_0_29)
    for text in texts if parts is not None else ():
        expected = fnmatchcase(text, first) and fnmatchcase(text, second)
        assert any(fnmatchcase(text, part.clauses[0][1]) for part in parts) == expected


def test_both_orders_take_every_call_that_two_selectors_share():
    def covered(first, second, by, argument="command"):
        selectors = [on(first, argument), on(second, argument)]
        return are_covered(selectors, [on(each, argument) for each in by], FROM_0_29)

    assert covered("*.env*", "*push*", ["*.env*push*", "*push*.env*"])
    assert not covered("*.env*", "*push*", ["*.env*push*", "*push*x*"])
    assert not covered("*.netrc*", "*curl*", ["*.netrc*curl*", "*curl*.netrc*"])  # .netrcurl
    # The list ["a b", "b a"] matches both selectors, and neither order.
    assert not covered("*a*", "*b*", ["*a*b*", "*b*a*"], "recipients")


@given(st.text("ab*|", max_size=5), st.text("ab|", max_size=5))
def test_no_selector_that_matches_is_left_untried(pattern, text):
    for value in (text, [text]):
        if any(on(pattern).matches({"command": value}, release) for release in (FROM_0_29, FROM_0_44)):
            assert perhaps_matching(frozenset({on(pattern)}), {"command": value}) == {on(pattern)}
