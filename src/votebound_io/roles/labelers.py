"""Which columns of a wide table are labelers."""

from collections import Counter
from collections.abc import Sequence, Set

import numpy as np

from votebound_core.data.votes import Ints
from votebound_core.errors import InputError
from votebound_core.limits import MAX_CLASSES
from votebound_io import names
from votebound_io.cells import (
    MARKERS,
    blank_keys,
    first_word,
    fold,
    is_fraction,
    is_number,
    listing,
    option,
)
from votebound_io.options import ReadOptions
from votebound_io.roles.classes import is_refusal
from votebound_io.roles.contents import (
    VERDICTS,
    Comparison,
    Contents,
    agreement_beyond_chance,
    agrees_by_chance,
    association,
)
from votebound_io.roles.layout import FEW_ITEMS
from votebound_io.table import Column

# Other words, such as an item's source, may go with its class and yet be nobody's verdict.
_FOLLOWS_CLOSELY = 0.35
_LEAST_WORDS, _LEAST_NUMBERS = 1 / 5, 1 / 2  # the share of a labeler's cells that hold a class
_MOST_COMPARED = 100  # columns, in the search for the one that best agrees with another
_RARE = 1 / 50  # a value in a smaller share of a column's cells says nothing about the column


class LabelerFinder:
    """Judges each column by its values. `gold` holds no audit label."""

    def __init__(self, columns: Sequence[Column], gold: Column | None, options: ReadOptions):
        self.gold, self.threshold, self.stated = gold, options.threshold, bool(options.classes)
        self.classes = {*map(fold, options.classes or ()), *(gold.keys if gold else ())} - {""}
        blank = (blank_keys(options.abstain) | MARKERS) - self.classes
        self.all = [Contents(column, blank) for column in columns]
        self.likely = [each for each in self.all if each.held and not each.is_bookkeeping]
        self.rows = Comparison(len(columns[0]) if columns else 0, gold, blank)

    def labelers(self) -> list[Column]:
        """Return the labelers, and refuse a column that may be one in other terms."""
        scores = self._scores()
        values = self.classes if self.stated else self._values_of_votes(bool(scores))
        chosen = {*scores, *(each for each in self.all if self._is_labeler(each, values))}
        if measured := {each for each in chosen.difference(scores) if each.is_bookkeeping}:
            opinions = self._opinions([each for each in self.likely if each in chosen])
            chosen -= {each for each in measured if self._is_unrelated(each, opinions)}
        labelers = [each for each in self.all if each in chosen]
        if others := [each for each in self.all if each not in chosen and each.held]:
            opinions = self._opinions(labelers)
            for each in others:
                self._check_not_votes(each, opinions, self.classes or values)
        for each in labelers:
            if names.is_unnamed(each.column.name):
                where = each.column.first(each.held)
                raise InputError(f"{where} under no header; name that column")
        return [each.column for each in labelers]

    def _values_of_votes(self, beside_scores: bool) -> set[str]:
        """Return the gold's classes and the labelers' other values, which may be classes too."""
        values = self._widened(self.classes)
        if not any(self._is_labeler(each, values) for each in self.likely):
            values = self._widened(values | self._agreed_values(beside_scores))
        return self._widened(values.union(*(e.held for e in self.likely if _is_rule(e, values))))

    def _widened(self, classes: Set[str]) -> set[str]:
        """Add the other values of each column that mostly holds these, until none is left."""
        values, size = set(classes), -1
        while size < len(values):
            size, opinions = len(values), None
            for each in self.likely:
                new = {key for key in each.held.keys() - values if not is_refusal(key, classes)}
                if not new or not (self._holds(each, values) or self._matches_gold(each)):
                    continue
                if each.is_numeric:  # a count of links is mostly 0 or 1 as well
                    if opinions is None:
                        opinions = self._opinions(
                            [c for c in self.likely if c.held.keys() <= values]
                        )
                    if agrees_by_chance(self.rows.coded(each.column), opinions):
                        continue
                values |= new
        return values

    def _is_labeler(self, each: Contents, values: Set[str]) -> bool:
        if not each.held:  # a silent labeler, unless it is a blank margin or a place for remarks
            name = each.column.name
            return not (
                names.is_unnamed(name) or names.is_remark_name(name) or fold(name) == "text"
            )
        allowed = each.cells if self.stated else max(2, _RARE * each.cells)
        other_numbers = each.count(each.numbers.keys() - values)
        return self._holds(each, values) and other_numbers <= allowed * (not each.is_bookkeeping)

    def _holds(self, each: Contents, values: Set[str]) -> bool:
        """Say whether enough cells hold these values. Small numbers are in many other columns."""
        least = _LEAST_NUMBERS if each.is_numeric and not self.stated else _LEAST_WORDS
        return each.count(values) > least * each.cells

    def _is_unrelated(self, each: Contents, opinions: Sequence[Ints]) -> bool:
        """Say whether enough rows show that a column has nothing to do with the opinions."""
        # No remark is just a class, and a rule for one class never varies.
        if names.is_remark_name(each.column.name) or (len(each.held) < 2 and each.has_gaps):
            return False
        own = self.rows.coded(each.column)
        return association(own, opinions) == 0 and agrees_by_chance(own, opinions)

    def _matches_gold(self, each: Contents) -> bool:
        """Say whether it equals the gold on most gold rows, which may show only a few classes."""
        if self.gold is None or len(each.held) > MAX_CLASSES or self.classes.isdisjoint(each.held):
            return False
        votes, labels = self.rows.coded(each.column), self.rows.coded(self.gold)
        both = (votes >= 0) & (labels >= 0)
        return bool(2 * np.sum(votes[both] == labels[both]) > both.sum())

    def _agreed_values(self, beside_scores: bool) -> set[str]:
        """Without gold to go by, return the values of the column that others most agree with."""
        able = [
            each
            for each in self.likely
            if not any(map(is_fraction, each.numbers)) and not (beside_scores and each.is_numeric)
            if each.cells < FEW_ITEMS or 2 * len(each.held) < each.cells  # not free text
        ]
        holders = Counter(key for each in able for key in each.held)
        if sharing := [each for each in able if any(holders[key] > 1 for key in each.held)]:
            return self._best_agreed(sharing)
        # No two columns share a value, so there is one labeler, or a rule for each class.
        able = [each for each in able if len(each.column.values) > 1 or each.is_numeric]
        able = [each for each in able if len(each.held) < each.cells] or able
        if beside_scores or not able:
            return set()
        if len(able) > 1 and any(len(each.held) > 1 for each in able):
            raise _which_of(able)
        return set(able[0].held)

    def _best_agreed(self, columns: Sequence[Contents]) -> set[str]:
        """Take the values on which two columns best agree, unless others agree on other values."""
        columns = sorted(columns, key=lambda each: -each.cells)[:_MOST_COMPARED]
        table = np.array([self.rows.coded(each.column) for each in columns])
        agreement = dict(zip(columns, agreement_beyond_chance(table).tolist(), strict=True))
        best = max(columns, key=lambda each: (agreement[each], len(each.held)))
        values = self._widened(set(best.held))
        enough = 3 * np.sqrt(table.shape[1])  # about four standard errors
        for each in columns:  # the table may hold the votes on two questions
            if len(each.held) > 1 and values.isdisjoint(each.held) and agreement[each] > enough:
                raise _which_of([best, each])
        return values

    def _scores(self) -> list[Contents]:
        """Return the columns of numbers on the scale of the threshold."""
        if (cut := self.threshold) is None:
            return []
        found = [
            each
            for each in self.likely
            if each.is_numeric
            if each.low < cut <= each.high or 0 <= each.low <= each.high <= max(1, 2 * cut)
        ]
        # Under the header of a measurement, the numbers must also behave as the other scores do.
        top, opinions = max([1.0, *(1.5 * each.high for each in found)]), self._opinions(found)
        return found + [
            each
            for each in self.all
            if each.is_numeric and each.is_bookkeeping and each.low < cut <= each.high <= top
            if not found or association(self.rows.sides(each.column, cut), opinions)
        ]

    def _check_not_votes(self, each: Contents, opinions: Sequence[Ints], classes: Set[str]) -> None:
        """Refuse a column of other values that may be a labeler's scores or verdicts."""
        column, held = each.column, each.held
        verdicts = held.keys() <= VERDICTS
        if (each.is_bookkeeping and not verdicts) or len(held) < 2:
            return
        common = {key for key, count in held.items() if count > _RARE * each.cells}
        common = {key for key in common if not is_refusal(key, classes)}
        if each.is_numeric:
            rating = len(held) < each.cells and 0 <= each.low <= each.high <= 100
            if self.threshold is not None or not (rating or any(map(is_fraction, held))):
                return
            own, likely = self.rows.sides(column, None), True
        elif 1 < len(common) <= max(3, len(classes) + 1) and 2 * each.count(common) > each.cells:
            own, likely = self.rows.coded(column), verdicts
        elif each.explains_verdicts(classes):
            own = self.rows.coded(column.with_values(list(map(first_word, column.values))))
            likely = True
        else:
            return
        strength = association(own, opinions)
        if likely if strength is None else strength > (0 if likely else _FOLLOWS_CLOSELY):
            raise InputError(
                f"{column.first(held.keys() - classes or held)}, which is not a class"
                + (f" (they are {listing(sorted(classes))})" if classes else "")
                + ", yet the column looks like a labeler's; "
                + ("pass `--threshold` if these are scores, " if each.is_numeric else "")
                + "spell the classes alike if these are votes, or pass "
                f"{option('ignore', column.name)} to leave it out"
            )

    def _opinions(self, labelers: Sequence[Contents]) -> list[Ints]:
        def votes(each: Contents) -> Ints:
            if self.threshold is not None and each.is_numeric:
                return self.rows.sides(each.column, self.threshold)
            return self.rows.coded(each.column)

        return self.rows.opinions(list(map(votes, labelers[:500])))


def _is_rule(each: Contents, values: Set[str]) -> bool:
    """Say whether a column is like a rule that abstains or else names a class of its own."""
    if len(each.held) != 1 or not each.has_gaps or not values:
        return False
    [key] = each.held
    return not is_refusal(key, values) and each.is_numeric == all(map(is_number, values))


def _which_of(columns: Sequence[Contents]) -> InputError:
    return InputError(
        f"cannot tell which of {listing(each.column.name for each in columns)} hold votes, as they "
        "share no value; name the labelers with `--labelers`, or the classes with `--classes`"
    )
