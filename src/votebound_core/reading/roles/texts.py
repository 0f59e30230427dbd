"""Making sure that a true label is about its item, by the texts that both tables hold."""

from collections.abc import Sequence

import numpy as np

from votebound_core.data.arrays import Ints, Mask
from votebound_core.errors import InputError
from votebound_core.limits import MAX_CLASSES
from votebound_core.reading import names
from votebound_core.reading.cells import fold_name, is_fraction, listing, name_key
from votebound_core.reading.table import Column

Pair = tuple[Column, Column]  # a column of the table of labels, and its namesake in the votes


def value_positions(own: Column, column: Column) -> Ints:
    """Return the position of each cell of `own` among the values of `column`, or -1."""
    exact = {value: at for at, value in enumerate(column.values)}
    found = [exact.get(value, -1) for value in own.values]
    if any(at < 0 and value for at, value in zip(found, own.values, strict=True)):
        loose: dict[str, int] = {}  # built only now, as it is slow
        for value, at in exact.items():
            key = name_key(fold_name(value))
            loose[key] = -1 if key in loose else at
        found = [exact.get(v, loose.get(name_key(fold_name(v)), -1)) for v in own.values]
    return np.array(found, dtype=int)[own.index]


class SharedTexts:
    """The columns of both tables that tell items apart, such as a text or a link."""

    def __init__(self, namesakes: Sequence[Pair], labeled: Mask) -> None:
        self._labeled = labeled
        self.pairs: list[Pair] = []
        positions = []
        for own, column in namesakes:
            if not labeled.any() or not _tells_items_apart(column):
                continue
            found = value_positions(own, column)
            # A spreadsheet rewrites dates and long numbers, and a person may empty a column.
            is_rewritten = all(value[:1] in "0123456789" for value in own.values[:20])
            if not is_rewritten or 2 * np.sum(found[labeled] >= 0) > labeled.sum():
                self.pairs.append((own, column))
                positions.append(found)
        self._lines = np.array(positions).T  # lines by pairs

    def check_items(self, items: Ints) -> None:
        """Refuse a line whose id is one item's, and whose text is another's."""
        if not self.pairs or not (differs := self._differs(items) & self._labeled).any():
            return
        if (moved := differs & (self._search()[1] > 0)).any():
            raise InputError(
                f"{self._shown(moved)}, which the votes have under another id (lines like it: "
                f"{moved.sum():,}). The two tables number their items differently; give them the "
                "same ids, or match by this column with `--id COLUMN`"
            )

    def find_items(self, numbers: Ints) -> Ints:
        """Return each line's item, where row numbers hold only until a row is deleted or moved."""
        differs = self._differs(numbers) & (self._labeled | (numbers >= 0))
        if not differs.any():
            return numbers
        items, matches = self._search()
        # A text that was edited since is still the same item, if the rows after it are in place.
        is_edited = (matches == 0) & (numbers >= 0) & (numbers < numbers[~differs].max(initial=0))
        if is_edited[differs].all():
            return numbers
        if (lost := self._labeled & (matches != 1)).any():
            how_many = "several rows of the votes have" if matches[lost][0] else "no row has"
            raise InputError(
                f"{self._shown(lost)}, which {how_many} (lines like it: {lost.sum():,}), and the "
                "row numbers no longer fit the votes. Put the votes back as they were, and give "
                "them a column `id` before you change them, or delete those lines"
            )
        return np.where(matches == 1, items, -1)

    def _differs(self, items: Ints) -> Mask:
        """Say which lines hold other texts than these items do."""
        exists = (items >= 0) & (items < len(self.pairs[0][1]))
        theirs = np.array([column.index[items * exists] for _, column in self.pairs]).T
        return ~exists | (theirs != self._lines).any(axis=1)

    def _search(self) -> tuple[Ints, Ints]:
        """Return, for each line, an item that has its texts, and how many items have them."""
        theirs = np.array([column.index for _, column in self.pairs], dtype=int).T
        _, kinds = np.unique(np.concatenate([theirs, self._lines]), axis=0, return_inverse=True)
        of_items, of_lines = np.split(kinds.ravel(), [len(theirs)])
        item = np.full(len(kinds), -1)
        item[of_items] = np.arange(len(theirs))
        return item[of_lines], np.bincount(of_items, minlength=len(kinds))[of_lines]

    def _shown(self, lines: Mask) -> str:
        own, line = self.pairs[0][0], int(lines.argmax())
        return f"{own.place(line)} holds {listing([own[line]])}"


def _tells_items_apart(column: Column) -> bool:
    """Say whether a column has too many values to be votes, and is no measurement or index."""
    if not column.exact or names.is_unnamed(column.name) or names.is_opinion_name(column.name):
        return False
    is_varied = len(column.values) > min(MAX_CLASSES, max(3, len(column) / 2))
    return is_varied and not any(map(is_fraction, column.values[:20]))
