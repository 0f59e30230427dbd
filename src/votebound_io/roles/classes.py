"""Which values of the votes are classes, and which are strays that count as no vote.

Nothing here that decides how a vote is coded is given an audit label.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass

import numpy as np

from votebound_core.data.votes import Ints, Mask
from votebound_core.errors import InputError
from votebound_core.limits import MAX_CLASSES
from votebound_io.cells import (
    MARKERS,
    NULLS,
    blank_keys,
    first_word,
    fold,
    is_number,
    listing,
    number,
    option,
)
from votebound_io.options import ReadOptions
from votebound_io.roles.layout import FEW_ITEMS
from votebound_io.roles.missing import class_or_nothing
from votebound_io.table import Column, VoteCells

_FEW_CELLS = 5  # a labeler that gives a value less often than this has no habit of it
_COMMON = 1 / 3  # a common value has at least this share of the commonest value's votes
_WINNING, _MOSTLY_WINNING = 1 / 4, 3 / 5  # shares of a value's votes, on items where it wins
_WRONG_WINS = 3  # a value that wins on so many gold rows, and is right on none, is no class
_SELDOM = 1 / 20  # a class with less of the votes on its own gold rows is hardly voted for
_ENOUGH_LABELS = 10  # outside the audit; a word such as `error` that they lack is no class
_STRAY_WORDS, _STRAY_NUMBERS = 1 / 3, 1 / 10  # a labeler with more strays uses other classes
_FAILURE = re.compile(
    r"\b(sorry|apologi[sz]e|cannot|can['\u2019]?t|won['\u2019]t|unable|as an ai|refus\w+|failed"
    r"|timed? ?out|rate limit\w*|abstain\w*|blocked|filter(ed)?|invalid|skip(ped)?"
    r"|unknown|unsure|not sure|uncertain|unclear|undecided|\w*(error|exception))\b"
)


class NoVotesError(InputError):
    """A table has no column that could be a labeler's."""


def is_refusal(key: str, classes: Set[str]) -> bool:
    """Say whether a value reads as a labeler's refusal or failure rather than as a class."""
    if key in classes:
        return False
    spaces = key.count(" ")
    wordy = bool(classes) and spaces > 2 and all(spaces > k.count(" ") + 2 for k in classes)
    return wordy or key in NULLS or _FAILURE.search(key.replace("_", " ")) is not None


def _count_keys(columns: Iterable[Column], blank: Set[str]) -> Counter[str]:
    held: Counter[str] = Counter()
    for column in columns:
        for key, count in zip(column.keys, column.counts, strict=True):
            if key not in blank:
                held[key] += count
    return held


@dataclass(frozen=True)
class _Use:
    """How the labelers use a value that no true label has."""

    votes: int
    winning: int  # its votes on the items where it has more of them than any other value
    labelers: int
    is_common: bool
    is_refuted: bool  # it keeps winning on gold rows, where it is always wrong

    def wins(self, share: float = _WINNING) -> bool:
        return self.winning >= max(2, share * self.votes) and not self.is_refuted

    def is_borne_out(self) -> bool:
        """Weak labelers seldom agree, so it is also enough that several often give the value."""
        return self.wins() or (self.is_common and self.labelers > 1 and not self.is_refuted)


def find_classes(
    votes: VoteCells, labels: Column | None, rows: Mask, options: ReadOptions
) -> set[str]:
    """Return the labels' keys, and those other values that the labelers bear out in these rows."""
    known = set() if labels is None else set(labels.keys) - {""}
    held = _count_keys(votes.columns, blank_keys(options.abstain) | known)
    others = [key for key, _ in held.most_common()]
    # Without gold, the two commonest values show what a class looks like.
    commonest = [key for key in others if key not in NULLS][:2]
    usual = known or {key for key in commonest if not is_refusal(key, set())}
    numeric = bool(usual) and all(map(is_number, usual))
    plain, failures = list[str](), list[str]()
    for key in others:
        (failures if is_refusal(key, usual) or (numeric and key in MARKERS) else plain).append(key)
    if numeric or (labels and len(known) > 1 and np.sum(~labels.empty()) >= _ENOUGH_LABELS):
        failures = []  # none of them can be a class

    uses = _uses(plain, votes, labels, rows, known)
    classes = known | {key for key, use in uses.items() if use.is_borne_out()}
    classes |= _on_the_scale(uses, classes)
    alike = [key for key in plain if is_number(key) == numeric or not usual]
    if votes.n_items < FEW_ITEMS:  # too few to call a rare value a stray
        classes.update(key for key in alike if held[key] < _FEW_CELLS)
    classes = _at_least_two(
        classes, [*alike, *(k for k in failures if " " not in k)], votes, options
    )
    failures = [key for key in failures if key not in classes]
    return classes | _agreed_failures(_uses(failures, votes, labels, rows, classes), votes)


def _at_least_two(
    classes: set[str], candidates: Sequence[str], votes: VoteCells, options: ReadOptions
) -> set[str]:
    """Add the first candidates until there are two classes, however rare the second is."""
    words = [key for key in candidates if key not in classes and key not in NULLS]
    classes = classes.union(words[: max(0, 2 - len(classes))])
    if len(classes) == 1 and (nulls := NULLS.intersection(candidates) - classes):
        if options.abstain is None:
            raise class_or_nothing(votes.columns, nulls)
        return classes | nulls
    return classes


def _agreed_failures(uses: dict[str, _Use], votes: VoteCells) -> set[str]:
    """Return the words such as `unknown` that are plainly classes, and refuse a doubtful one."""
    found = set()
    for key, use in uses.items():
        is_short = key.count(" ") < 3
        if use.is_common and use.wins(_MOSTLY_WINNING) and is_short and key not in NULLS:
            found.add(key)
        elif use.wins() and (use.is_common or (is_short and use.labelers > 1)):
            raise class_or_nothing(votes.columns, {key})
    return found


def _uses(
    keys: Sequence[str], votes: VoteCells, labels: Column | None, rows: Mask, classes: Set[str]
) -> dict[str, _Use]:
    """Find how each of these values fares in these rows, against each other and the classes."""
    if not keys:
        return {}
    sample = votes.sample(rows)
    cast, size = sample.holds({*classes, *keys}), len(sample.keys)
    items, codes = sample.items[cast], sample.codes[cast]
    wins = _for_the_winner(items, codes, size)
    on_gold = np.zeros(len(items), dtype=bool) if labels is None else ~labels.empty()[items]
    given, winning = (np.bincount(codes, weights, size) for weights in (None, wins))

    def distinct(owners: Ints, among: Mask) -> Ints:
        """Count, for each value, the items or labelers that have it among these cells."""
        return np.bincount(np.unique(owners[among] * size + codes[among]) % size, minlength=size)

    labelers = distinct(sample.labelers[cast].astype(np.int64), codes >= 0)
    common = given >= _COMMON * given.max()
    refuted = distinct(items, wins & on_gold) >= _WRONG_WINS
    facts = (given, winning, labelers, common, refuted)
    wanted = set(keys)
    return {
        key: _Use(*(fact[at].item() for fact in facts))
        for at, key in enumerate(sample.keys)
        if key in wanted and given[at]
    }


def _for_the_winner(items: Ints, codes: Ints, size: int) -> Mask:
    """Say of each vote whether its value has more votes on its item than any other value."""
    pairs, pair_of, counts = np.unique(
        items * size + codes, return_inverse=True, return_counts=True
    )
    _, item_of = np.unique(pairs // size, return_inverse=True)
    most = np.zeros(len(pairs), dtype=counts.dtype)
    np.maximum.at(most, item_of, counts)
    leads = counts == most[item_of]
    return (leads & (np.bincount(item_of, leads)[item_of] == 1))[pair_of]


def _on_the_scale(uses: dict[str, _Use], classes: Set[str]) -> set[str]:
    """Return the numbers that lie among three or more numbered classes, or just past their ends.

    There a rare class is easily drowned by mistaken votes for it.
    """
    scale = [value for key in classes if (value := number(key)) is not None]
    found = set()
    for key, use in uses.items() if len(scale) > 2 else ():
        past = int(use.votes > 2)
        if (value := number(key)) is not None and min(scale) - past <= value <= max(scale) + past:
            found.add(key)
    return found


def check_strays(
    votes: VoteCells, columns: Sequence[Column], classes: Sequence[str], strays: Set[str]
) -> None:
    """Refuse a labeler with so many strays, refusals aside, that it plainly uses other classes."""
    known = set(map(fold, classes))
    other = {k for k in strays - MARKERS if first_word(k) in known or not is_refusal(k, known)}
    any_vote = any(not known.isdisjoint(column.keys) for column in votes.columns)
    habit = np.clip(votes.n_items, 1 + any_vote, _FEW_CELLS)
    for column in columns:
        if not (own := other.intersection(column.keys)):
            continue
        foreign, cast = column.holds(other), column.holds(known | other)
        who = np.zeros(len(column), dtype=int) if votes.labeler_of is None else votes.labeler_of
        counts, totals = (np.bincount(who, rows) for rows in (foreign, cast))
        # The last entry is for all of the column's labelers together.
        counts, totals = np.append(counts, counts.sum()), np.append(totals, totals.sum())
        numbers = all(map(is_number, own))
        many = (counts >= habit) & (counts > totals * (_STRAY_NUMBERS if numbers else _STRAY_WORDS))
        if any_vote:  # one odd worker in a crowd is no reason to stop
            many &= totals >= votes.n_items / 5
        if many.any():
            rows = foreign & (who == many.argmax()) if many[:-1].any() else foreign
            row = int(rows.argmax())
            labeler = column.name if votes.labeler_of is None else votes.labelers[who[row]]
            raise InputError(
                f"{column.place(row)} holds {listing([column[row]])}, and "
                f"{labeler!r} often gives such values, which are not the classes "
                f"{listing(classes)}; spell them alike, or pass "
                + ("`--threshold` if these are scores, or " if numbers else "")
                + f"{option('classes', *classes)} to count any other value as no vote"
            )


def check_against_gold(votes: VoteCells, gold: Column, options: ReadOptions) -> None:
    """Refuse votes that are in other terms than the gold, as ratings are beside 0 and 1.

    The sign is a gold class that its items hardly get, while they mostly get values that the gold
    lacks. A class that the gold lacks is fine otherwise.
    """
    labels = set(gold.keys) - MARKERS - {""}
    held = _count_keys(votes.columns, blank_keys(options.abstain) | MARKERS)
    other = {key for key in held if key not in labels and not is_refusal(key, labels)}
    if not other or (len(labels) < 2 and gold.holds(labels).sum() < _FEW_CELLS):
        return
    sample = votes.sample(~gold.empty())
    keys, truth = np.array(gold.keys), gold.index[sample.items]
    foreign, cast = sample.holds(other), sample.holds(labels | other)

    def is_replaced(label: str) -> bool:
        here = (keys == label)[truth] & cast
        enough = len(np.unique(sample.items[here])) >= _FEW_CELLS
        seldom = enough and np.sum(here & sample.holds({label})) < _SELDOM * here.sum()
        # Of two classes, either one's absence tells: the votes may be 1 and 2 for 0 and 1.
        absent = not held.keys() >= (labels if len(labels) == 2 else {label})
        return bool((seldom or absent) and 2 * np.sum(here & foreign) > here.sum())

    if (disjoint := labels.isdisjoint(held)) or any(map(is_replaced, sorted(labels)[:MAX_CLASSES])):
        example = next(column for column in votes.columns if not other.isdisjoint(column.keys))
        scores = len(labels) <= 2 and all(map(is_number, other))
        raise NoVotesError(
            ("there are no votes for a gold class: " if disjoint else "")
            + f"{example.first(other)}, but the gold labels are {listing(sorted(labels))}; "
            + "spell the classes alike, or "
            + ("pass `--threshold` if the votes are scores, or " if scores else "")
            + "name them all with `--classes`"
        )
