"""Clearing the true labels of marks such as `NA`, and drawing the audit among those left."""

from collections import Counter
from collections.abc import Callable, Sequence, Set
from dataclasses import replace

import numpy as np

from votebound_core.data.split import draw_audit
from votebound_core.data.votes import Mask
from votebound_core.notes import Note
from votebound_core.settings import Settings
from votebound_io.cells import blank_keys, fold
from votebound_io.coding import strays_note
from votebound_io.columns import MANY_VALUES
from votebound_io.items import Items
from votebound_io.options import ReadOptions
from votebound_io.roles import missing
from votebound_io.side_tables import (
    merge,
    only_rows,
    without_keys,
)
from votebound_io.table import Column, VoteCells


def draw_audit_rows(
    items: Items, options: ReadOptions, settings: Settings | None, classes: Sequence[str] = ()
) -> tuple[Items, Mask | None]:
    """Empty the cells of true labels that hold no label, and with `settings` draw the audit.

    The two go together, since the audit is drawn among the rows that have a label. `classes` are
    those of a saved rule.
    """
    marks = _Marks(items, options, classes)
    nowhere = np.zeros(items.count, dtype=bool)
    asked = nowhere if items.asked is None else items.asked

    def draw(has_gold: Mask) -> Mask | None:
        if settings is None:
            return None
        has_rates = options.error_rates is not None
        return draw_audit(has_gold | asked, items.group_numbers(), settings, has_rates)

    gold, corrections = items.gold, items.corrections
    if gold is None:
        audit = draw(nowhere)
    else:
        gold, audit = marks.clear_gold(gold, draw)
    if corrections is not None:
        corrections = marks.clear(corrections)
    if gold is not None and corrections is not None:
        merge(gold, corrections, options)  # only to refuse a conflict
        if (answered_later := asked & gold.empty() & ~corrections.empty()).any():
            gold = merge(gold, only_rows(corrections, answered_later), options)
        corrections = only_rows(corrections, gold.empty())
    notes = [*items.notes, *marks.notes()]
    return replace(items, gold=gold, corrections=corrections, notes=notes), audit


class _Marks:
    """Empties the cells of true labels that hold a mark such as `NA`, and counts them.

    If the user has stated the classes, every other value is such a mark.
    """

    def __init__(self, items: Items, options: ReadOptions, classes: Sequence[str]) -> None:
        self._classes = set(map(fold, options.classes or classes))
        self._are_stated = options.classes is not None
        self._may_ask = not self._classes and options.abstain is None
        self._blank = blank_keys(options.abstain) - self._classes
        self._items = items
        self._everywhere = np.ones(items.count, dtype=bool)
        self._emptied = Counter[str]()

    def clear_gold(
        self, gold: Column, draw: Callable[[Mask], Mask | None]
    ) -> tuple[Column, Mask | None]:
        """Return the gold without its marks, and the audit rows that were drawn among it."""
        if self._may_ask:
            missing.check_minus_one_in_gold(gold, _likely_votes(self._items, gold))
        gold = without_keys(gold, self._blank)
        # A mark outside the audit changes which rows have gold, so the audit is drawn again.
        while True:
            audit = draw(~gold.empty())
            training = self._everywhere if audit is None else ~audit
            if not (keys := self._find(gold, training, self._may_ask)):
                # A mark that only audit rows hold leaves the draw as it is.
                return self.clear(gold, set(only_rows(gold, training).keys)), audit
            gold = self._without(gold, keys)

    def clear(self, labels: Column, settled: Set[str] = frozenset()) -> Column:
        """Empty the marks. The `settled` keys were found to be classes without the audit."""
        labels = without_keys(labels, self._blank)
        while keys := self._find(labels, self._everywhere, ask=False, settled=settled):
            labels = self._without(labels, keys)
        return labels

    def notes(self) -> list[Note]:
        code = "gold_outside_classes" if self._are_stated else "not_labels"
        return strays_note(code, self._emptied)

    def _find(
        self, labels: Column, rows: Mask, ask: bool, settled: Set[str] = frozenset()
    ) -> set[str]:
        if self._are_stated:
            return set(only_rows(labels, rows).keys) - self._classes - {""}
        votes = _likely_votes(self._items, only_rows(labels, rows))
        key = missing.mark_for_no_label(labels, rows, votes, settled | self._classes, ask)
        return set() if key is None else {key}

    def _without(self, labels: Column, keys: Set[str]) -> Column:
        cells = zip(labels.values, labels.keys, labels.counts, strict=True)
        self._emptied.update({value: count for value, key, count in cells if key in keys})
        return without_keys(labels, keys)


def _likely_votes(items: Items, labels: Column) -> VoteCells:
    """Return the votes, or the columns of a wide table that share a value with these labels."""
    keys = set(labels.keys) - {""}
    few = [column for column in items.columns if len(column.values) <= MANY_VALUES]
    return items.votes or VoteCells.wide(
        [c for c in few if not keys.isdisjoint(c.keys)], items.count
    )
