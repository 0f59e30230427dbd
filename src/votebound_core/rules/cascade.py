"""The cascade: ask the members in a fixed order, and stop once the votes so far settle the item.

The votes so far are called a prefix. A common prefix has a line in the rule's table, which gives
its class probabilities and says whether to go on. Any other prefix takes the probabilities from
before its last vote and weighs that vote in. It goes on while its likeliest class is in doubt.
Where a member's confidence matters, its vote enters the prefix together with a band of confidence.
"""

from collections.abc import Sequence
from itertools import chain, pairwise
from math import fsum, inf
from typing import ClassVar

import numpy as np
from msgspec import Struct

from votebound_core.data.evidence import Evidence
from votebound_core.data.votes import (
    NONE,
    TIE,
    Codes,
    Floats,
    Ints,
    Mask,
    dense,
    leading,
)
from votebound_core.rules.rule import Rule, require

MAX_MEMBERS = 64
MAX_EDGES = 30
LEAST_PROBABILITY = 1e-4  # a vote never takes its class's probability nearer than this to 0 or 1
MAX_ODDS = 1e12


class Bands(Struct, frozen=True, kw_only=True):
    """The bands of a member's confidence, numbered from the lowest."""

    edges: tuple[float, ...]  # rising; a confidence at an edge is in the higher band
    unstated: int  # the band of a vote with no confidence, which may be one of its own

    @property
    def count(self) -> int:
        return max(len(self.edges), self.unstated) + 1

    def of(self, votes: Codes, confidences: Floats) -> Ints:
        """Return each vote's band, given NaN for no confidence. No vote is in band 0."""
        bands = np.searchsorted(self.edges, confidences, side="right")
        return np.where(np.isnan(confidences), self.unstated, bands) * (votes != NONE)

    def is_sound(self) -> bool:
        is_rising = all(low < high for low, high in pairwise((-inf, *self.edges, inf)))
        size = len(self.edges)
        return is_rising and 0 < size <= MAX_EDGES and 0 <= self.unstated <= size + 1


class Prefix(Struct, frozen=True, array_like=True):
    """A line of the table. Classes are numbered by their place in the rule's `answers`."""

    # The first members' votes, with -1 for none. A member with bands has a vote and its band.
    heard: tuple[int | tuple[int, int], ...]
    go_on: bool
    likely: tuple[tuple[int, float], ...]  # classes and probabilities; the others share the rest

    @property
    def path(self) -> tuple[tuple[int, int], ...]:
        """Each vote with its band, which is 0 for a member that has no bands."""
        return tuple(each if isinstance(each, tuple) else (each, 0) for each in self.heard)

    @property
    def votes(self) -> tuple[int, ...]:
        return tuple(vote for vote, _ in self.path)


class CascadeStep(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What a member costs, and what its vote does to a prefix that the table lacks."""

    price: float
    odds: float  # multiplies the odds of the class that it votes for
    stop_at: float  # such a prefix stops once a class has at least this probability
    bands: Bands | None = None
    band_odds: tuple[tuple[float, ...], ...] = ()  # by class and band, in place of `odds`

    @property
    def n_bands(self) -> int:
        return self.bands.count if self.bands else 1


class CascadeRule(Rule, frozen=True, kw_only=True, tag="cascade"):
    """Its members are in the order of asking. The first is asked about every item."""

    noun: ClassVar[str] = "cascade"

    steps: tuple[CascadeStep, ...]  # one for each member
    table: tuple[Prefix, ...]

    def __post_init__(self) -> None:
        Rule.__post_init__(self)
        require(self.method == "cascade", "method")
        require(1 <= len(self.members) <= MAX_MEMBERS, "committee")
        require(len(self.steps) == len(self.members), "steps")
        require(all(_is_sound(step, len(self.answers)) for step in self.steps), "steps")
        require(all(map(self._fits, self.table)), "table")
        go_on = {(), *(line.path for line in self.table if line.go_on)}
        paths = {line.path for line in self.table}
        require(len(paths) == len(self.table) and all(p[:-1] in go_on for p in paths), "table")

    @property
    def members_with_confidence(self) -> tuple[str, ...]:
        return tuple(
            name for name, step in zip(self.members, self.steps, strict=True) if step.bands
        )

    def decide(self, evidence: Evidence) -> tuple[Codes, Mask]:
        probabilities, asked, _ = self._follow(evidence)
        answers, tied = leading(probabilities, TIE)
        heard = (dense(evidence.votes) != NONE) & (np.arange(evidence.n_labelers) < asked[:, None])
        return answers, tied | ~heard.any(axis=1)

    def answer_probabilities(self, evidence: Evidence) -> Floats:
        return self._follow(evidence)[0]

    def undecided(self, evidence: Evidence) -> Mask:
        needed = np.zeros(len(evidence), dtype=bool)
        for rows in evidence.row_blocks(len(self.answers)):
            needed[rows] = self._follow(evidence[rows])[2]
        return needed

    def members_asked(self, evidence: Evidence) -> Ints:
        """Count the members that each row asks, for votes coded as in `decide`."""
        asked = np.empty(len(evidence), dtype=np.int8)
        for rows in evidence.row_blocks(len(self.answers)):
            asked[rows] = self._follow(evidence[rows])[1]
        return asked

    def reached(self, evidence: Evidence) -> tuple[float, ...]:
        """Return the share of the rows on which each member is asked, for votes as in `decide`."""
        asked = self.members_asked(evidence)
        return tuple(float((asked > at).mean()) for at in range(len(self.members)))

    def mean_cost(self, reached: Sequence[float]) -> float:
        """Return the mean cost for an item, given the share of the items that reach each member."""
        return fsum(step.price * share for step, share in zip(self.steps, reached, strict=True))

    def _follow(self, evidence: Evidence) -> tuple[Floats, Ints, Mask]:
        """Return each row's probabilities, the members it asked, and whether it needs one more."""
        votes = dense(evidence.votes)
        n_classes = len(self.answers)
        following, listed, go_on = self._arrays()
        probabilities = np.full((len(votes), n_classes), 1 / n_classes)
        asked = np.zeros(len(votes), dtype=np.int8)
        rows = np.arange(len(votes))  # those that are still going
        lines = np.zeros(len(votes), dtype=int)
        confidences = evidence.confidence_table() if self.members_with_confidence else votes
        for at, step in enumerate(self.steps[: votes.shape[1]]):
            cast, before = votes[rows, at], probabilities[rows]
            bands = step.bands.of(cast, confidences[rows, at]) if step.bands else 0
            lines = following[lines, cast, bands]
            after, going = listed[lines], go_on[lines]
            unlisted = lines == NONE
            odds = np.array(step.band_odds)[cast, bands][unlisted] if step.bands else step.odds
            after[unlisted] = after_vote(before[unlisted], cast[unlisted], odds)
            going[unlisted] = after[unlisted].max(axis=1) < step.stop_at - TIE
            probabilities[rows] = after
            asked[rows] += 1
            rows, lines = rows[going], lines[going]
        needed = np.zeros(len(votes), dtype=bool)
        needed[rows] = votes.shape[1] < len(self.members)
        return probabilities, asked, needed

    def _arrays(self) -> tuple[Ints, Floats, Mask]:
        """Return the line that follows each line, vote and band, and the lines' own contents.

        Line 0 is the empty prefix. The last, which -1 finds, stands for those not in the table.
        """
        number = {(): 0} | {line.path: at for at, line in enumerate(self.table, 1)}
        n_bands = max(step.n_bands for step in self.steps)
        following = np.full((len(number) + 1, len(self.answers) + 1, n_bands), NONE, np.int32)
        named = np.zeros((len(number) + 1, len(self.answers)))
        for at, line in enumerate(self.table, 1):
            *before, (vote, band) = line.path
            following[number[tuple(before)], vote, band] = at
            for code, share in line.likely:
                named[at, code] = share
        go_on = np.array([True, *(line.go_on for line in self.table), False])
        return following, with_the_rest(named), go_on

    def _fits(self, line: Prefix) -> bool:
        codes = range(len(self.answers))
        longest = len(self.members) - 1 if line.go_on else len(self.members)
        return (
            0 < len(line.heard) <= longest
            and all(
                (vote == NONE or vote in codes) and 0 <= band < step.n_bands
                for (vote, band), step in zip(line.path, self.steps, strict=False)
            )
            and all(code in codes and LEAST_PROBABILITY <= share < 1 for code, share in line.likely)
            and sum(share for _, share in line.likely) <= 1 + TIE
        )


def _is_sound(step: CascadeStep, n_classes: int) -> bool:
    widths = [step.n_bands] * n_classes if step.bands else []
    return (
        0 <= step.price < inf
        and 0 <= step.stop_at <= 1
        and all(0 < odds < MAX_ODDS for odds in chain([step.odds], *step.band_odds))
        and list(map(len, step.band_odds)) == widths
        and (not step.bands or step.bands.is_sound())
    )


def with_the_rest(named: Floats) -> Floats:
    """Give the classes with no probability, in each row, an even share of what the others leave."""
    unnamed = named == 0
    rest = np.maximum(1 - named.sum(axis=1), LEAST_PROBABILITY) / np.maximum(unnamed.sum(axis=1), 1)
    filled: Floats = named + unnamed * rest[:, None]
    return filled / filled.sum(axis=1, keepdims=True)


def before_vote(probabilities: Floats, votes: Codes | Ints) -> Floats:
    """Return the probability from which each vote's class starts.

    That is at least an even share of the doubt, so that a vote for a rare class is heard.
    """
    even = (1 - probabilities.max(axis=1)) / max(1, probabilities.shape[1] - 1)
    return np.maximum(probabilities[np.arange(len(votes)), votes], even)


def after_vote(probabilities: Floats, votes: Codes | Ints, odds: float | Floats) -> Floats:
    """Multiply the odds of each vote's class by `odds`. No vote changes nothing."""
    if probabilities.shape[1] == 1:
        return probabilities
    named = np.arange(len(votes)), votes
    was = probabilities[named]
    start = before_vote(probabilities, votes)
    end = np.clip(start * odds / (1 + start * (odds - 1)), LEAST_PROBABILITY, 1 - LEAST_PROBABILITY)
    end = np.where(votes == NONE, was, end)
    after: Floats = probabilities * ((1 - end) / (1 - was))[:, None]
    after[named] = end
    return after
