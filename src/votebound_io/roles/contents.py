"""What a column of a wide table holds, and whether it goes with the gold or the votes."""

from collections import Counter
from collections.abc import Sequence, Set
from itertools import islice

import numpy as np

from votebound_core.data.votes import Ints, Votes, cast_votes
from votebound_core.limits import MAX_CLASSES
from votebound_io import names
from votebound_io.cells import MARKERS, first_word, fold, is_fraction, number
from votebound_io.columns import MANY_VALUES
from votebound_io.roles.layout import FEW_ITEMS, is_key
from votebound_io.table import Column, spread

VERDICTS = {"yes", "no", "y", "n", "t", "f", "pass", "fail", "correct", "incorrect", "good", "bad"}
_FAILURES = {"error", "failed", "timeout"}  # beside one other word, these make a status
_TEXTS = ("answer", "response", "text")  # an item's own text may well be "yes" or "no"
_SPLITS = {"train", "training", "dev", "val", "valid", "validation", "test"}
_FOLLOWS = 0.25  # the least Cramer's V at which a column follows an opinion


class Comparison:
    """Codes all columns alike, with -1 for a blank, in the rows on which they are compared.

    These are the first rows, an even spread of rows, and some gold rows.
    """

    def __init__(self, count: int, gold: Column | None, blank: Set[str]) -> None:
        parts = [np.arange(min(count, MANY_VALUES)), spread(np.ones(count, bool), MANY_VALUES)]
        parts += [] if gold is None else [spread(~gold.empty(), MANY_VALUES)]
        self._rows, self._gold, self._blank = np.unique(np.concatenate(parts)), gold, blank
        self._codes = {"0": 0, "1": 1}  # so that low and high scores meet votes of 0 and 1

    def coded(self, column: Column) -> Ints:
        used, index = np.unique(column.index[self._rows], return_inverse=True)
        keys, codes = [fold(column.values[at]) for at in used.tolist()], self._codes
        found = [-1 if key in self._blank else codes.setdefault(key, len(codes)) for key in keys]
        return np.array(found, dtype=int)[index]

    def sides(self, column: Column, threshold: float | None) -> Ints:
        """Code numbers as low or high, by the threshold or else by their median."""
        keys = [fold(column[row]) for row in self._rows.tolist()]
        scores = np.array([None if key in self._blank else number(key) for key in keys], float)
        known = ~np.isnan(scores)
        if threshold is not None:
            return np.where(known, scores >= threshold, -1)
        known &= column.exact | (self._rows < MANY_VALUES)  # later scores were not kept
        median = np.median(scores[known]) if known.any() else 0
        return np.where(
            known, (scores >= median) & (scores > scores[known].min(initial=median)), -1
        )

    def opinions(self, votes: Sequence[Ints]) -> list[Ints]:
        """Return the gold and the commonest of these coded votes, as far as there are any."""
        found = [] if self._gold is None else [self.coded(self._gold)]
        if votes:
            table = np.array(votes)
            codes = np.argsort(-np.bincount(table[table >= 0], minlength=1))[:MAX_CLASSES]
            counts = np.array([(table == code).sum(axis=0) for code in codes])
            found.append(np.where(counts.any(axis=0), codes[counts.argmax(axis=0)], -1))
        return found


def agreement_beyond_chance(table: Ints) -> Ints:
    """Count how much more often than by chance each coded column agrees with its closest other.

    The table has a row for each column. Shuffling each of them shows what chance would give.
    """

    def agreement(table: Ints) -> Ints:
        return np.array([((table == own) & (own >= 0)).sum(axis=1) for own in table])

    excess = agreement(table) - agreement(np.random.default_rng(0).permuted(table, axis=1))
    return np.max(excess, axis=1)


def association(own: Ints, opinions: Sequence[Ints]) -> float | None:
    """Return how closely codes follow an opinion: 0 if they do not, None if few rows tell."""
    found = []
    for said in opinions:
        both = (own >= 0) & (said >= 0)
        if both.sum() >= FEW_ITEMS and np.ptp(said[both]):
            strength = _cramers_v(own[both], said[both])
            if strength > _FOLLOWS or both.sum() >= 3 * FEW_ITEMS:
                found.append(strength * (strength > _FOLLOWS))
    return max(found, default=None)


def agrees_by_chance(own: Ints, opinions: Sequence[Ints]) -> bool:
    """Say whether enough rows show that codes equal the opinions no more often than by chance."""
    leads = []
    for said in opinions:
        both = (own >= 0) & (said >= 0)
        if both.sum() >= 3 * FEW_ITEMS and np.ptp(said[both]):
            size = max(own.max(), said.max()) + 1
            first, second = (np.bincount(codes[both], minlength=size) for codes in (own, said))
            expected = first @ second / both.sum()
            deviation = np.sqrt(expected * (1 - expected / both.sum()))
            leads.append(np.sum(own[both] == said[both]) > expected + 2.5 * deviation)
    return bool(leads) and not any(leads)


def _cramers_v(first: Ints, second: Ints) -> float:
    """Return the association of two columns from 0 to 1, or 0 if chance could explain it."""
    rows, columns = (np.unique(codes, return_inverse=True)[1] for codes in (first, second))
    seen = np.zeros((rows.max() + 1, columns.max() + 1))
    np.add.at(seen, (rows, columns), 1)
    # Rare values are left out, since a chance meeting of two would swamp the statistic.
    seen = seen[seen.sum(axis=1) >= 5][:, seen.sum(axis=0) >= 5]
    seen = seen[seen.any(axis=1)][:, seen.any(axis=0)]
    if min(seen.shape) < 2:
        return 0.0
    expected = np.outer(seen.sum(axis=1), seen.sum(axis=0)) / seen.sum()
    statistic = ((seen - expected) ** 2 / expected).sum()
    freedom = (seen.shape[0] - 1) * (seen.shape[1] - 1)
    if statistic < freedom + 8 * np.sqrt(2 * freedom):
        return 0.0
    return float(np.sqrt(statistic / seen.sum() / (min(seen.shape) - 1)))


class Contents:
    """Counts a column's values, other than blanks. Of many values, the first ones tell enough."""

    def __init__(self, column: Column, blank: Set[str]) -> None:
        self.column, self.held, self.has_gaps = column, Counter[str](), False
        for value, count in islice(zip(column.values, column.counts, strict=True), MANY_VALUES):
            if (key := fold(value)) not in blank:
                self.held[key] += count
            elif key not in _FAILURES:
                self.has_gaps = True
        self.cells = self.held.total() + sum(column.counts[MANY_VALUES:])
        self.numbers = {key: read for key in self.held if (read := number(key)) is not None}
        self.is_numeric = 2 * self.count(self.numbers.keys()) > self.held.total()
        self.low, self.high = (end(self.numbers.values(), default=0) for end in (min, max))
        counts_up = len(self.numbers) == min(len(column), MANY_VALUES) > 2
        counts_up = counts_up and bool((np.diff(list(self.numbers.values())) == 1).all())
        # Row numbers, ids, measurements and remarks are votes only if they behave as votes do.
        self.is_bookkeeping = counts_up or names.is_bookkeeping_name(column.name)
        self.is_bookkeeping |= bool(self.held) and self.held.keys() <= _SPLITS

    def count(self, keys: Set[str]) -> int:
        return sum(count for key, count in self.held.items() if key in keys)

    def explains_verdicts(self, classes: Set[str]) -> bool:
        """Say whether four cells in five begin with one of a few words, classes among them."""
        heads = Counter[str]()
        for key, count in self.held.items():
            heads[first_word(key)] += count
        usual = dict(heads.most_common(3))
        return 5 * sum(usual.values()) > 4 * self.held.total() and len(usual.keys() & classes) > 1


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
    for words in map(names.words, labelers):
        # Beside a labeler called `a`, the column `response_a` is still the item's.
        if name[: len(words)] == words or (
            name[-len(words) :] == words and len("".join(words)) > 1
        ):
            return False
    each = Contents(column, MARKERS | {"", "-1"})
    if each.is_numeric and not is_key(column) and (each.is_bookkeeping or classes & set(name)):
        return False  # such as a judge's time, or the count of the votes for a class
    if each.explains_verdicts(classes) and name[-1] not in _TEXTS:
        return False
    opinions = {key for key in each.held if key in classes or is_fraction(key)}
    return 2 * each.count(opinions | VERDICTS if classes else opinions) < each.cells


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
