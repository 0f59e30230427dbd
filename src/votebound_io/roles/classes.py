"""Which values of the votes are classes, and which are strays that count as no vote.

Nothing here that decides how a vote is coded is given an audit label.
"""

import re
from collections import Counter
from collections.abc import Sequence, Set
from typing import NamedTuple

import numpy as np

from votebound_core.data.votes import Mask
from votebound_core.errors import InputError
from votebound_core.limits import MAX_CLASSES
from votebound_io.advice import DoubtError, Suggestion
from votebound_io.cells import MARKERS, NULLS, first_word, fold, is_number, listing
from votebound_io.roles.layout import FEW_ITEMS
from votebound_io.roles.missing import class_or_nothing
from votebound_io.roles.scores import as_scores
from votebound_io.table import Column, VoteCells

_FEW_CELLS = 5  # a labeler that gives a value less often than this has no habit of it
_USUAL, _COMMON = 1 / 20, 1 / 3  # shares of the votes that the commonest value has
_WINNING, _MOSTLY_WINNING = 1 / 4, 3 / 5  # shares of a value's votes, on items where it wins
_MISSES = 3  # a value is no class if it wins on so many gold rows
_ENOUGH_LABELS = 10  # outside the audit; a word such as `error` that they lack is no class
_MANY_LABELS = 40  # fewer may well lack a class that a tenth of the items have
_SELDOM = 1 / 20  # a class with less of the votes on its own gold rows is hardly voted for
_STRAY_WORDS, _STRAY_NUMBERS = 1 / 3, 1 / 10  # a labeler with more strays uses other classes
_SEPARATOR = re.compile(r"""['"]? ?[#|;,] ?['"]?""")  # between several choices in one cell
_FAILURE = re.compile(
    r"\b(sorry|apologi[sz]e|cannot|can['\u2019]?t|won['\u2019]t|unable|as an ai|refus\w+|failed"
    r"|timed? ?out|rate limit\w*|abstain\w*|blocked|filter(ed)?|invalid|skip(ped)?"
    r"|unknown|unsure|not sure|uncertain|unclear|undecided|\w*(error|exception))\b"
)


class NoVotesError(InputError):
    """A table has no column that could be a labeler's."""


class OtherTermsError(DoubtError, NoVotesError):
    """The votes are not in the gold's classes."""


def is_refusal(key: str, classes: Set[str]) -> bool:
    """Say whether a value reads as a labeler's refusal or failure rather than as a class."""
    spaces = key.count(" ")
    wordy = bool(classes) and spaces > 2 and all(spaces > k.count(" ") + 2 for k in classes)
    is_failure = wordy or key in NULLS or _FAILURE.search(key.replace("_", " ")) is not None
    return is_failure and key not in classes


def _count_keys(votes: VoteCells, blank: Set[str]) -> dict[str, int]:
    """Count the cells of each value, the commonest first."""
    held: Counter[str] = Counter()
    for column in votes.columns:
        for key, count in zip(column.keys, column.counts, strict=True):
            held[key] += 0 if key in blank else count
    return dict((+held).most_common())


class _Use(NamedTuple):
    """How the labelers use a value that no true label has."""

    size: float  # its votes, as a share of the commonest value's
    winning: float  # the share of its votes that are in their item's majority, if several are
    is_shared: bool  # by several labelers


def find_classes(votes: VoteCells, gold: Column | None, rows: Mask, blank: Set[str]) -> set[str]:
    """Return the gold's keys, and those other values that the labelers bear out in these rows."""
    known = set() if gold is None else set(gold.keys) - {""}
    labeled = np.zeros(votes.n_items, dtype=bool) if gold is None else ~gold.empty()
    held = _count_keys(votes, blank | known)
    # Without gold, the two commonest values show what a class looks like.
    commonest = [key for key in held if key not in NULLS][:2]
    usual = known or {key for key in commonest if not is_refusal(key, set())}
    numeric = bool(usual) and all(map(is_number, usual))
    failures = {key for key in held if is_refusal(key, usual) or (numeric and key in MARKERS)}
    classes, is_little = set(known), labeled.sum() < _MANY_LABELS
    for key, use in _uses(held.keys() - failures, known, votes, labeled, rows).items():
        if use.winning >= _WINNING or (is_little and use.is_shared and use.size >= _USUAL):
            classes.add(key)
    alike = [k for k in held if k not in failures and (is_number(k) == numeric or not usual)]
    classes.update([key for key in alike if key not in classes][: max(0, 2 - len(classes))])
    # A rare value is no stray in a small table, nor is a rare number among numbered classes.
    classes.update(key for key in alike if votes.n_items < FEW_ITEMS and held[key] < _FEW_CELLS)
    if len(scale := [int(key) for key in classes if _is_small_number(key)]) > 2:
        numbers = filter(_is_small_number, alike)
        classes.update(key for key in numbers if int(key) <= max(scale) + (held[key] > 2))
    if not numeric and (len(known) < 2 or labeled.sum() < _ENOUGH_LABELS):
        for key, use in _uses(failures, classes, votes, labeled, rows).items():
            is_short, is_common = key.count(" ") < 3, use.size >= _COMMON
            if is_short and is_common and use.winning >= _MOSTLY_WINNING and key not in NULLS:
                classes.add(key)
            elif use.winning >= _WINNING and (is_common or (is_short and use.is_shared)):
                raise class_or_nothing(votes.columns, key, classes)
        if len(classes) == 1 and (words := sorted(k for k in failures - classes if " " not in k)):
            raise class_or_nothing(votes.columns, words[0], classes)
    return classes


def _is_small_number(key: str) -> bool:
    return key.isdecimal() and len(key) < 4


def _uses(
    keys: Set[str], classes: Set[str], votes: VoteCells, labeled: Mask, rows: Mask
) -> dict[str, _Use]:
    """Find how each of these values fares in these rows, against each other and the classes."""
    if not keys:
        return {}
    sample = votes.sample(rows)
    cast, size = sample.holds(keys | classes), len(sample.keys)
    items, codes = sample.items[cast], sample.codes[cast]
    _, pair, counts = np.unique(items * size + codes, return_inverse=True, return_counts=True)
    wins = 2 * counts[pair] > np.bincount(items)[items]
    given, winning = (np.bincount(codes, weights, size) for weights in (None, wins))
    wrong_wins = np.bincount(codes, (wins & labeled[items]) / counts[pair], size).round()
    winning = np.where((winning < 2) | (wrong_wins >= _MISSES), 0, winning)
    pairs = np.unique(sample.labelers[cast].astype(np.int64) * size + codes)
    is_shared = np.bincount(pairs % size, minlength=size) > 1
    most = given.max()
    return {
        key: _Use(given[at] / most, winning[at] / given[at], is_shared[at])
        for at, key in enumerate(sample.keys)
        if key in keys and given[at]
    }


def check_one_choice(votes: VoteCells, classes: Set[str]) -> None:
    """Refuse a class such as `price#speed` whose parts are votes too, or come in another order."""
    held = {key for column in votes.columns for key in column.keys}
    parts = {key: frozenset(map(fold, _SEPARATOR.split(key))) for key in sorted(classes & held)}
    orders = Counter(parts.values())
    for key, choices in parts.items():
        if len(choices) > 1 and (choices <= held or orders[choices] > 1):
            column = next(column for column in votes.columns if key in column.keys)
            raise InputError(
                f"{column.first({key})}, which is several choices, but a vote is for one class; "
                "if that is the name of one class, list all of them with `--classes`"
            )


def check_strays(votes: VoteCells, classes: Sequence[str], strays: Set[str]) -> None:
    """Refuse a labeler with so many strays, refusals aside, that it plainly uses other classes."""
    known = set(map(fold, classes))
    other = {k for k in strays - MARKERS if first_word(k) in known or not is_refusal(k, known)}
    if not other:
        return
    sample = votes.sample(everyone := np.ones(votes.n_items, dtype=bool))
    counts, numbers, totals = (
        np.bincount(sample.labelers, sample.holds(keys), len(votes.labelers))
        for keys in (other, set(filter(is_number, other)), known | other)
    )
    excess = numbers / _STRAY_NUMBERS + (counts - numbers) / _STRAY_WORDS - totals
    habit = np.clip(votes.n_items, 1 + (totals > counts).any(), _FEW_CELLS)
    # One odd worker in a crowd is no reason to stop.
    many = (excess > 0) & (counts >= habit) & (totals >= len(np.unique(sample.items)) / 5)
    if many.any() or (excess.sum() > 0 and counts.sum() >= habit):
        at = int(np.argmax(many if many.any() else counts))
        column = votes.column_of(at)
        raise DoubtError(
            f"{column.only(votes.rows_of(at, everyone)).first(other)}, and {votes.labelers[at]!r} "
            f"often gives such values, which are not the classes {listing(classes)}",
            *as_scores(votes, other),
            Suggestion("if any other value is no vote", classes=tuple(classes)),
            otherwise="If they are votes, spell the classes alike",
        )


def check_against_gold(votes: VoteCells, gold: Column, blank: Set[str]) -> None:
    """Refuse votes that are in other terms than the gold, as ratings are beside 0 and 1.

    The sign is a gold class that its items hardly get, while they mostly get values that the gold
    lacks. A class that the gold lacks is fine otherwise.
    """
    labels, held = set(gold.keys) - MARKERS - {""}, _count_keys(votes, blank | MARKERS)
    other = {key for key in held if key not in labels and not is_refusal(key, labels)}
    if not other or (len(labels) < 2 and gold.holds(labels).sum() < _FEW_CELLS):
        return
    sample = votes.sample(~gold.empty())
    foreign, cast = sample.holds(other), sample.holds(labels | other)

    def is_replaced(label: str) -> bool:
        here = gold.holds({label})[sample.items] & cast
        enough = len(np.unique(sample.items[here])) >= _FEW_CELLS
        seldom = enough and np.sum(here & sample.holds({label})) < _SELDOM * here.sum()
        # Of two classes, either one's absence tells: the votes may be 1 and 2 for 0 and 1.
        absent = not held.keys() >= (labels if len(labels) == 2 else {label})
        return bool((seldom or absent) and 2 * np.sum(here & foreign) > here.sum())

    if (disjoint := labels.isdisjoint(held)) or any(map(is_replaced, sorted(labels)[:MAX_CLASSES])):
        example = next(column for column in votes.columns if not other.isdisjoint(column.keys))
        raise OtherTermsError(
            ("there are no votes for a gold class: " if disjoint else "")
            + f"{example.first(other)}, but the gold labels are {listing(sorted(labels))}",
            *as_scores(votes, other),
            Suggestion("if that only describes the items", ignore=(example.name,)),
            otherwise="If they are votes, spell the classes alike, or list all with `--classes`",
        )
