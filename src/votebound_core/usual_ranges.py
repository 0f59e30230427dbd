"""What a saved rule remembers of the confidences, text and embeddings that it reads.

Each gives one number for a row: a member's confidence, the share of a text's words that the rule
knows well, or an embedding's distance from the mean. The rule keeps that number's usual range, and
counts the rows by where they lie. `drift` compares those counts with the ones on new items.
"""

from collections.abc import Iterator
from math import log
from typing import Literal

import numpy as np
from msgspec import Struct

from votebound_core.data.evidence import Evidence
from votebound_core.data.texts import WORD_FEATURES
from votebound_core.data.votes import Floats, votes_per_labeler
from votebound_core.label_model.confidences import confident_votes
from votebound_core.label_model.content import EmbeddingFeatures, TextFeatures
from votebound_core.limits import MAX_ITEMS
from votebound_core.notes import Note, note
from votebound_core.rules.rule import Rule
from votebound_core.rules.weighted import WeightedRule

Subject = int | Literal["the text", "the embeddings"]  # a number is a member's position

ROUNDING = 1e-6  # a confidence that is saved with fewer digits must stay on its side of an end
# The rows that a rule was fitted beside look a little more usual to it than new rows of the same
# kind do. These three keep that from counting as a change.
WELL_KNOWN = 2  # such a word is in this many times as many texts as the rarest that the rule keeps
UNFAMILIAR = 0.5  # such a text has less than this times the median share of well-known words
DISTANCE_MARGIN = 0.05


class UsualRange(Struct, frozen=True, array_like=True):
    subject: Subject
    low: float
    high: float
    rows: tuple[int, int, int, int]  # below it, within it, above it, and with no such number

    def fits(self, members: int) -> bool:
        is_known = isinstance(self.subject, str) or 0 <= self.subject < members
        return is_known and min(self.rows) >= 0 and max(self.rows) <= MAX_ITEMS


def usual_ranges(rule: Rule, evidence: Evidence) -> tuple[UsualRange, ...]:
    """Find the ranges, and count the rows. `evidence` is that of the rule's members."""
    return tuple(
        _counted(subject, *_ends(subject, values), values, rows)
        for subject, values, rows in _measures(rule, evidence)
    )


def counted_again(
    ranges: tuple[UsualRange, ...], rule: Rule, evidence: Evidence
) -> tuple[UsualRange, ...]:
    """Count other rows by the same ranges."""
    found = {subject: (values, rows) for subject, values, rows in _measures(rule, evidence)}
    unseen = np.zeros(0), 0
    return tuple(
        _counted(each.subject, each.low, each.high, *found.get(each.subject, unseen))
        for each in ranges
    )


def range_note(rule: Rule, usual: UsualRange, place: int, rates: dict[str, float]) -> Note:
    """Say that more rows are now in this `place` of `usual.rows`."""
    if isinstance(usual.subject, int):
        low, high = f"{usual.low:.3g}", f"{usual.high:.3g}"
        within = f"of {low}" if low == high else f"from {low} to {high}"
        places = [f"a confidence {each}" for each in (f"below {low}", within, f"above {high}")]
        kind = [*places, "no confidence"][place]
        return note("member_confidence", member=rule.members[usual.subject], kind=kind, **rates)
    if usual.subject == "the text":
        known = [f"have {each} words that the rule knows" for each in ("few", "many", "many")]
        return note("text_unlike", kind=[*known, "are empty"][place], **rates)
    kind = ["unusually near to", "at a usual distance from", "unusually far from"][min(place, 2)]
    return note("embeddings_moved", kind=kind, **rates)


def _counted(subject: Subject, low: float, high: float, values: Floats, rows: int) -> UsualRange:
    below, above = int((values < low).sum()), int((values > high).sum())
    counts = below, len(values) - below - above, above, rows - len(values)
    return UsualRange(subject, low, high, counts)


def _ends(subject: Subject, values: Floats) -> tuple[float, float]:
    low, middle, high = np.quantile(values if len(values) else [0], [0.25, 0.5, 0.75]).tolist()
    if subject == "the text":
        return UNFAMILIAR * middle, 1.0
    margin = DISTANCE_MARGIN if subject == "the embeddings" else ROUNDING
    return low - margin * abs(low), high + margin * abs(high)


def _measures(rule: Rule, evidence: Evidence) -> Iterator[tuple[Subject, Floats, int]]:
    """Yield each subject, its numbers, and how many rows could have had one."""
    if confident := set(rule.members_with_confidence):
        given = {member: values for member, _, _, values in confident_votes(evidence)}
        for at, cast in enumerate(votes_per_labeler(evidence.votes).tolist()):
            if rule.members[at] in confident:
                yield at, given.get(at, np.zeros(0)), cast
    for each in rule.weights.content if isinstance(rule, WeightedRule) else ():
        if isinstance(each.features, TextFeatures):
            yield "the text", _familiarity(each.features, evidence), len(evidence)
        else:
            yield "the embeddings", _distances(each.features, evidence), len(evidence)


def _familiarity(features: TextFeatures, evidence: Evidence) -> Floats:
    """Return the share of well-known words and pairs of words, for each text that has a word."""
    assert evidence.texts is not None
    hashes, rarities = (
        np.frombuffer(features.hashes, "<i4"),
        np.frombuffer(features.rarities, "<f2"),
    )
    well_known = hashes[rarities <= rarities.max() - log(WELL_KNOWN)]
    texts = evidence.texts.hashed()
    is_word = texts.features < WORD_FEATURES
    rows = np.repeat(np.arange(len(texts)), np.diff(texts.starts))[is_word]
    words, known = (
        np.bincount(rows),
        np.bincount(rows, np.isin(texts.features[is_word], well_known)),
    )
    shares: Floats = known[words > 0] / words[words > 0]
    return shares


def _distances(features: EmbeddingFeatures, evidence: Evidence) -> Floats:
    distances: Floats = np.linalg.norm(features.design(evidence).matrix, axis=1)
    return distances
