"""What a column of a wide table holds, and whether it goes with the gold or the votes."""

from collections import Counter
from collections.abc import Callable, Sequence, Set
from itertools import islice
from typing import Any

import numpy as np

from votebound_core.data.agreement import CHANCE, agreement
from votebound_core.data.votes import Floats, Ints, Votes, cast_votes
from votebound_core.limits import MAX_CLASSES
from votebound_io import names
from votebound_io.cells import MARKERS, first_word, fold, is_fraction, number
from votebound_io.columns import MANY_VALUES
from votebound_io.roles.layout import FEW_ITEMS, is_key
from votebound_io.table import Column, spread

RARE = 1 / 50  # a value in a smaller share of the cells says nothing about them
VERDICTS = {"yes", "no", "y", "n", "t", "f", "pass", "fail", "correct", "incorrect", "good", "bad"}
_FAILURES = {"error", "failed", "timeout"}  # beside one other word, these make a status
_TEXTS = ("answer", "response", "text")  # an item's own text may well be "yes" or "no"
_SPLITS = {"train", "training", "dev", "val", "valid", "validation", "test"}
_ENOUGH_ROWS = 3 * FEW_ITEMS  # to show that a column follows no opinion
_FOLLOWS = 0.25  # the least Cramer's V at which a column follows an opinion


class Contents:
    """Counts a column's values, other than blanks. Of many values, the first ones tell enough."""

    def __init__(self, column: Column, blank: Set[str]) -> None:
        self.column, held = column, Counter[str]()
        for value, count in islice(zip(column.values, column.counts, strict=True), MANY_VALUES):
            held[fold(value)] += count
        self.held = Counter({key: count for key, count in held.items() if key not in blank})
        self.cells = self.held.total() + sum(column.counts[MANY_VALUES:])
        self.numbers = {key: read for key in self.held if (read := number(key)) is not None}
        self.is_numeric = 2 * self.count(self.numbers.keys()) > self.held.total()
        self.low, self.high = (end(self.numbers.values(), default=0) for end in (min, max))
        # A rule abstains or else names its one class, or it mostly abstains by -1.
        self.is_rule = len(self.held) == 1 and bool(held.keys() & blank - _FAILURES)
        self.is_rule |= "-1" in blank and 2 * held["-1"] > len(column)
        self.is_free_text = FEW_ITEMS <= self.cells <= 2 * len(self.held)
        are_ratings = len(self.held) < self.cells and 0 <= self.low <= self.high <= 100
        self.may_be_scores = are_ratings or any(map(is_fraction, self.numbers))
        counts_up = len(self.numbers) == min(len(column), MANY_VALUES) > 2
        counts_up = counts_up and bool((np.diff(list(self.numbers.values())) == 1).all())
        # Row numbers, ids, measurements and remarks are votes only if they behave as votes do.
        self.is_bookkeeping = counts_up or names.is_bookkeeping_name(column.name)
        self.is_bookkeeping |= bool(self.held) and self.held.keys() <= _SPLITS

    def count(self, keys: Set[str]) -> int:
        return sum(count for key, count in self.held.items() if key in keys)

    def explains_verdicts(self, classes: Set[str]) -> bool:
        """Say whether most cells begin with a class, as "Yes, because it is" does."""
        heads = {key: first_word(key) for key in self.held if first_word(key) in classes}
        return 2 * self.count(heads.keys()) > self.held.total() and len(set(heads.values())) > 1


class Comparison:
    """Compares columns with the gold and the commonest vote, on some rows of a large table."""

    def __init__(self, count: int, gold: Column | None, blank: Set[str]) -> None:
        parts = [np.arange(min(count, MANY_VALUES)), spread(np.ones(count, bool), MANY_VALUES)]
        parts += [] if gold is None else [spread(~gold.empty(), MANY_VALUES)]
        self._rows, self._blank = np.unique(np.concatenate(parts)), blank
        self._codes = {"0": 0, "1": 1}  # so that low and high scores meet votes of 0 and 1
        self._gold = self._opinions = [] if gold is None else [self.coded(gold)]

    def coded(self, column: Column, key_of: Callable[[str], str] = fold) -> Ints:
        """Code the values of all columns alike, with -1 for a blank."""
        used, index = np.unique(column.index[self._rows], return_inverse=True)
        keys, codes = [key_of(column.values[at]) for at in used.tolist()], self._codes
        found = [-1 if key in self._blank else codes.setdefault(key, len(codes)) for key in keys]
        return np.array(found, dtype=int)[index]

    def sides(self, column: Column, threshold: float | None) -> Ints:
        """Code numbers as low or high, by the threshold or else by their median."""
        scores = column.take(self._rows, column.places).numbers(self._blank)
        known = ~np.isnan(scores)
        if threshold is None and known.any():
            known &= column.exact | (self._rows < MANY_VALUES)  # later scores may not be kept
            above_least = np.nextafter(np.nanmin(scores), np.inf)
            threshold = max(np.nanmedian(np.where(known, scores, np.nan)), above_least)
        return np.where(known, scores >= (threshold or 0), -1)

    def listen_to(self, votes: Sequence[Ints]) -> None:
        """From now on, compare columns with the commonest of these coded votes too."""
        self._opinions = self._gold
        if votes:
            table = np.array(votes)
            codes = np.argsort(-np.bincount(table[table >= 0], minlength=1))[:MAX_CLASSES]
            counts = np.array([(table == code).sum(axis=0) for code in codes])
            commonest = np.where(counts.any(axis=0), codes[counts.argmax(axis=0)], -1)
            self._opinions = [*self._gold, commonest]

    def association(self, own: Ints) -> float | None:
        """Return how closely codes follow an opinion: 0 if they do not, None if few rows tell."""
        found = [(cramers_v(*pair.T), len(pair)) for pair in self._pairs(own, FEW_ITEMS)]
        return max((v for v, rows in found if v or rows >= _ENOUGH_ROWS), default=None)

    def agrees(self, column: Column) -> bool:
        """Say whether it equals an opinion more often than by chance, or too few rows tell."""
        pairs: list[Any] = self._pairs(self.coded(column), _ENOUGH_ROWS)
        return not pairs or any(agreement(pair).z[0, 1] > CHANCE for pair in pairs)

    def _pairs(self, own: Ints, least: int) -> list[Ints]:
        pairs = [np.column_stack([own, said])[(own >= 0) & (said >= 0)] for said in self._opinions]
        return [pair for pair in pairs if len(pair) >= least and np.ptp(pair[:, 1])]

    def excess_agreement(self, columns: Sequence[Column]) -> Floats:
        """Count by how much each column's best agreement beats chance, per root of the rows."""
        table = np.array([self.coded(column) for column in columns])
        seen, by_chance = (
            np.array([((each == own) & (own >= 0)).sum(axis=1) for own in each])
            for each in (table, np.random.default_rng(0).permuted(table, axis=1))
        )
        return np.asarray((seen - by_chance).max(axis=1) / np.sqrt(len(self._rows)))


def cramers_v(first: Ints, second: Ints) -> float:
    """Return the association of two columns up to 1, or 0 if it is slight or may be chance."""
    rows, columns = (np.unique(codes, return_inverse=True)[1] for codes in (first, second))
    seen = np.zeros((rows.max(initial=0) + 1, columns.max(initial=0) + 1))
    np.add.at(seen, (rows, columns), 1)
    # Rare values are left out, since a chance meeting of two would swamp the statistic.
    seen = seen[seen.sum(axis=1) >= 5][:, seen.sum(axis=0) >= 5]
    seen = seen[seen.any(axis=1)][:, seen.any(axis=0)]
    if min(seen.shape) < 2:
        return 0.0
    expected = np.outer(seen.sum(axis=1), seen.sum(axis=0)) / seen.sum()
    statistic = ((seen - expected) ** 2 / expected).sum()
    freedom = (seen.shape[0] - 1) * (seen.shape[1] - 1)
    strength = float(np.sqrt(statistic / seen.sum() / (min(seen.shape) - 1)))
    return strength if strength > _FOLLOWS and statistic > freedom + 8 * np.sqrt(2 * freedom) else 0


def holds_classes(column: Column, classes: Set[str]) -> bool:
    """Say whether most of a column's filled cells hold a class, and none holds a score."""
    each = Contents(column, (MARKERS | {"", "-1"}) - classes)
    return each.count(classes) > each.cells / 2 and each.numbers.keys() <= classes


def describes_item(column: Column, labelers: Sequence[str], classes: Set[str]) -> bool:
    """Say whether a person who labels the item may see this column, which is no labeler.

    What a labeler or the gold said of the item would sway that person.
    """
    name = names.words(column.name)
    if names.is_unnamed(column.name) or names.is_opinion_name(column.name) or not column.exact:
        return False
    if is_named_after(column.name, labelers):
        return False
    each = Contents(column, MARKERS | {"", "-1"})
    if each.is_numeric and not is_key(column) and (each.is_bookkeeping or classes & set(name)):
        return False  # such as a judge's time, or the count of the votes for a class
    if each.explains_verdicts(classes) and name[-1] not in _TEXTS:
        return False
    opinions = {key for key in each.held if key in classes or is_fraction(key)}
    return 2 * each.count(opinions | VERDICTS if classes else opinions) < each.cells


def is_named_after(header: str, labelers: Sequence[str]) -> bool:
    """Beside a labeler called `a`, the column `a_answer` is its own, but not `response_a`."""
    name = names.words(header)
    return any(
        name[: len(words)] == words or (name[-len(words) :] == words and len("".join(words)) > 1)
        for words in map(names.words, labelers)
    )


def sums_up_votes(column: Column, votes: Votes, classes: Set[str]) -> bool:
    """Say whether a column is a list, a count or a majority of the votes, whatever its header.

    Items with the same number of votes for each class nearly always share a count or a majority.
    """
    each = Contents(column, {""})
    lists = {key for key in each.held if len(w := names.words(key)) > 1 and set(w) <= classes}
    if 2 * each.count(lists) > each.cells:
        return True
    rng = np.random.default_rng(0)
    rows = rng.permutation(len(column))[:MANY_VALUES]
    items, _, codes = cast_votes(votes[rows])
    tallies = np.bincount(items, rng.integers(2**32, size=MAX_CLASSES)[codes], len(rows))
    values, order = column.index[rows], tallies.argsort(kind="stable")
    same_tally = np.diff(tallies[order]) == 0
    differ, by_chance = ((np.diff(v) != 0)[same_tally].sum() for v in (values[order], values))
    # A column of classes, such as another aggregator's answer, need not follow them as closely.
    like_votes = 2 * each.count(classes) > each.cells and names.words(column.name)[-1] not in _TEXTS
    most = 3 / 4 if like_votes else 1 / 5
    return bool(by_chance >= FEW_ITEMS and differ < most * by_chance)
