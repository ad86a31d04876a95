"""Finds the selector that hides another among thousands, without comparing every pair in full."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from functools import cache

from appalens.policy.model.releases import Release
from appalens.policy.model.selectors import ONLY_A_STAR_MATCHES, Selector, are_covered, globs_of


class SelectorIndex:
    """The selectors of one tool, in order.

    A selector can only cover another that spells out its literal pieces. So each is filed under a clue, its
    rarest piece, and is compared in full only where the clue occurs.
    """

    def __init__(self, selectors: Sequence[Selector], release: Release) -> None:
        self.selectors, self.release = selectors, release
        self._uses = Counter(piece for selector in selectors for piece in self._pieces(selector))
        self._clues = [
            (position, clue)
            for position, selector in enumerate(selectors)
            for clue in self._clues_of(selector)
        ]
        self._clues_of_several_pieces = [
            (position, clue)
            for position, clue in self._clues
            if len(selectors[position].clauses) > 1 or sum(map(bool, self._pieces(selectors[position]))) > 1
        ]
        self.first_covering = cache(self._first_covering)

    def takes_all(self, first: Selector, second: Selector, *, before: int) -> bool:
        """Whether the selectors ahead of `before` match every call that matches both."""
        if min(self.first_covering(first), self.first_covering(second)) < before:
            return True
        text = self._text_of(first, second)
        joint = [
            self.selectors[position]
            for position, clue in self._clues_of_several_pieces
            if position < before and clue in text
        ]
        return are_covered([first, second], joint, self.release)

    def _first_covering(self, selector: Selector) -> int:
        """The position of the first that matches every call of `selector`; past the end if none does."""
        text = self._text_of(selector)
        for position, clue in self._clues:
            if clue in text and self.selectors[position].covers(selector, release=self.release):
                return position
        return len(self.selectors)

    def _text_of(self, *selectors: Selector) -> str:
        return ONLY_A_STAR_MATCHES.join(piece for selector in selectors for piece in self._pieces(selector))

    def _pieces(self, selector: Selector) -> list[str]:
        globs = (glob for _, pattern in selector.clauses for glob in globs_of(pattern, self.release))
        return [piece for glob in globs for piece in glob]

    def _clues_of(self, selector: Selector) -> set[str]:
        """Pieces, one of which occurs in whatever `selector` covers: one per alternative of a clause."""
        by_clause = [
            {min(glob, key=self._commonness) for glob in globs_of(pattern, self.release)}
            for _, pattern in selector.clauses
        ]
        return min(by_clause, key=lambda clues: sum(map(self._commonness, clues)), default={""})

    def _commonness(self, piece: str) -> float:
        return self._uses[piece] if piece else float("inf")  # the empty piece occurs everywhere
