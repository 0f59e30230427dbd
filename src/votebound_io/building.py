"""From a table's parts to a task. The audit rows are drawn before any label is looked at."""

from collections import Counter
from collections.abc import Iterator, Sequence, Set
from dataclasses import replace

import numpy as np

from votebound_core.data.split import draw_audit
from votebound_core.data.task import LabelSource, Roles, Task
from votebound_core.data.votes import NONE, Codes, Ints, Mask
from votebound_core.errors import InputError
from votebound_core.limits import check_shape
from votebound_core.notes import Note, note
from votebound_core.settings import Settings
from votebound_io.cells import MARKERS, blank_keys, fold, listing
from votebound_io.coding import Coding, find_coding, known_coding, spell_classes, strays_note
from votebound_io.columns import MANY_VALUES
from votebound_io.items import Items, in_order_met, with_labelers
from votebound_io.names import positions
from votebound_io.options import ReadOptions
from votebound_io.rates import read_prices, read_stated_errors
from votebound_io.roles import missing
from votebound_io.roles.classes import NoVotesError, check_against_gold
from votebound_io.roles.contents import describes_item, sums_up_votes
from votebound_io.roles.labelers import LabelerFinder
from votebound_io.samples import row_order
from votebound_io.side_tables import merge, only_rows, without_keys
from votebound_io.table import Column, VoteCells


def build_task(
    items: Items, options: ReadOptions, settings: Settings | None, item_columns: bool = False
) -> Task:
    """Return the task of these items, which has no name yet."""
    everyone = [c.name for c in items.columns] + list(items.votes.labelers if items.votes else ())
    if options.labelers is not None:
        items = _with_stated_labelers(items, options.labelers)
    if items.classes is not None and options.classes is None and options.threshold is None:
        options = replace(options, classes=items.classes)
    items, audit = _without_marks(items, options, settings)
    training = np.ones(items.count, dtype=bool) if audit is None else ~audit
    known = [only_rows(c, training) for c in (items.gold, items.control) if c is not None]
    labels = merge(known[0], known[-1], options) if len(known) > 1 else next(iter(known), None)
    cells, coding = _votes_and_coding(items, labels, training, options)
    task = coded_task(replace(items, votes=cells), coding)
    task = _with_rates(task, [*everyone, *items.left_out], options)
    voting = set(cells.columns)
    others = [c for c in items.columns if c not in voting and c is not items.key]
    left_out = [column.name for column in others if column.name or any(column.values)]
    notes = [note("left_out", columns=left_out)] if left_out and items.votes is None else []
    return replace(
        task,
        audit=audit,
        roles=_roles(items, left_out),
        notes=(*task.notes, *notes),
        item_columns=_item_columns(items, others, task) if item_columns else {},
        row_order=row_order(items.columns, items.count) if item_columns and not items.key else "",
    )


def known_task(items: Items, classes: Sequence[str], options: ReadOptions) -> Task:
    """Return the task of items whose labelers and classes are those of a saved rule."""
    assert items.votes is not None
    coding = known_coding(items.votes, classes, options)
    items, _ = _without_marks(items, replace(options, classes=None), None, classes)
    return replace(coded_task(items, coding), roles=_roles(items, ()))


def _with_stated_labelers(items: Items, labelers: Sequence[str]) -> Items:
    if not labelers or len(set(labelers)) < len(labelers):
        raise InputError("`--labelers` must name one or more labelers, and each only once")
    present = items.votes.labelers if items.votes else [column.name for column in items.columns]
    chosen = [present[at] for at in match_labelers(labelers, present)]
    return with_labelers(items, chosen)


def match_labelers(wanted: Sequence[str], labelers: Sequence[str]) -> list[int]:
    """Find each wanted name, regardless of case and spaces where that is unambiguous."""
    found = positions(wanted, labelers)
    if unknown := [name for name, at in zip(wanted, found, strict=True) if at is None]:
        raise InputError(
            f"no labeler is called {listing(unknown)}; the choice is {listing(labelers, 40)}"
        )
    return [at for at in found if at is not None]


def _without_marks(
    items: Items, options: ReadOptions, settings: Settings | None, known: Sequence[str] = ()
) -> tuple[Items, Mask | None]:
    """Empty the cells of gold and corrections that hold no label, and draw the audit rows."""
    classes, stated = set(map(fold, options.classes or known)), options.classes is not None
    votes, everywhere = items.votes or _likely_votes(items), np.ones(items.count, dtype=bool)
    blank, dropped = blank_keys(options.abstain) - classes, Counter[str]()

    def marks(labels: Column, rows: Mask, ask: bool = False) -> set[str]:
        if stated:
            return set(only_rows(labels, rows).keys) - classes - {""}
        return missing.marks_for_no_label(labels, rows, votes, classes, ask)

    def emptied(labels: Column, keys: Set[str]) -> Column:
        cells = zip(labels.values, labels.keys, labels.counts, strict=True)
        dropped.update({value: count for value, key, count in cells if key in keys})
        return without_keys(labels, keys)

    def without_marks(labels: Column) -> Column:
        while found := marks(labels, everywhere):
            labels = emptied(labels, found)
        return labels

    asked = ~everywhere if items.asked is None else items.asked

    def draw(has_gold: Mask) -> Mask | None:
        if settings is None:
            return None
        quoted = options.error_rates is not None
        return draw_audit(has_gold | asked, _groups(items), settings, quoted)

    gold, control, ask = items.gold, items.control, not classes and options.abstain is None
    if gold is None:
        audit = draw(~everywhere)
    else:
        if ask:
            missing.check_minus_one_in_gold(gold, votes)
        gold = without_keys(gold, blank)
        # A mark outside the audit changes which rows have gold, so the audit is drawn again.
        while True:
            audit = draw(~gold.empty())
            rows = everywhere if audit is None else ~audit
            if not (found := marks(gold, rows, ask)):
                break
            gold = emptied(gold, found)
        gold = without_marks(gold)  # a mark that only audit rows hold leaves the draw as it is
    if control is not None:
        control = without_marks(without_keys(control, blank))
        if gold is not None:
            merge(gold, control, options)  # a conflict is an error
            if (answered_later := asked & gold.empty() & ~control.empty()).any():
                gold = merge(gold, only_rows(control, answered_later), options)
            control = only_rows(control, gold.empty())
    notes = [
        *items.notes,
        *strays_note("gold_outside_classes" if stated else "not_labels", dropped),
    ]
    return replace(items, gold=gold, control=control, notes=notes), audit


def _likely_votes(items: Items) -> VoteCells:
    """Return the columns of a wide table that share a value with its true labels."""
    labels = {key for c in (items.gold, items.control) if c is not None for key in c.keys} - {""}
    few = [column for column in items.columns if labels and len(column.values) <= MANY_VALUES]
    return VoteCells.wide([c for c in few if not labels.isdisjoint(c.keys)], items.count)


def _votes_and_coding(
    items: Items, labels: Column | None, training: Mask, options: ReadOptions
) -> tuple[VoteCells, Coding]:
    cells = items.votes
    if cells is None:
        columns = [column for column in items.columns if column is not items.key]
        cells = VoteCells.wide(LabelerFinder(columns, labels, options).labelers(), items.count)
    candidates = [column.name for column in cells.columns or items.columns]
    if not cells.columns:
        among = f" among {listing(candidates, 40)}; name them with `--labelers`"
        raise NoVotesError("found no column of votes" + (among if candidates else ""))
    if items.gold is not None and options.classes is None and options.threshold is None:
        check_against_gold(cells, items.gold, options)
    coding = find_coding(cells, labels, training, options)
    labeled = set() if items.gold is None else set(items.gold.keys) - {""}
    if coding.scored and labeled and labeled.isdisjoint(map(fold, coding.classes)):
        raise InputError(
            "no gold label outside the audit says what a high score stands for; name the two "
            "classes with `--classes`, lowest first"
        )
    if items.votes is None:  # a column whose only value is no class was not a labeler after all
        cells = VoteCells.wide(
            [c for c in cells.columns if not _only_strays(c, coding)], items.count
        )
    if all((coding.value_codes(column) == NONE).all() for column in cells.columns):
        raise NoVotesError(f"there are no votes in {listing(candidates, 40)}")
    if options.abstain is None and options.classes is None:
        missing.check_minus_one_in_votes(cells, coding.classes)
    return cells, coding


def _only_strays(column: Column, coding: Coding) -> bool:
    if (coding.value_codes(column) != NONE).any():
        return False
    return len(set(map(fold, coding.strays([column]))) - MARKERS) == 1


def coded_task(items: Items, coding: Coding) -> Task:
    assert items.votes is not None
    votes, notes = coding.votes(items.votes, items.key)
    classes = coding.classes
    for labels in filter(None, (items.gold, items.control)):
        classes += spell_classes(set(labels.keys) - {"", *map(fold, classes)}, (), labels)[0]
    check_shape(0, 0, len(classes))

    def code(labels: Column) -> Codes:
        return Coding(classes, coding.options).code(labels)

    corrections = None if items.control is None else code(items.control)
    key = items.key
    gold = np.full(items.count, NONE, np.int8) if items.gold is None else code(items.gold)
    skipped = None if items.asked is None else items.asked & (gold == NONE)
    task = Task(
        name="",
        labelers=items.votes.labelers,
        classes=classes,
        votes=votes,
        gold=gold,
        skipped=skipped if skipped is not None and skipped.any() else None,
        ids=None if key is None else tuple(_cells(key)),
        corrections=corrections if corrections is None or (corrections != NONE).any() else None,
        groups=_groups(items),
        reading=coding.reading(items.votes),
        notes=(*items.notes, *coding.notes, *notes),
    )
    return replace(task, label_sources=tuple(_label_sources(items, task)))


def _label_sources(items: Items, task: Task) -> Iterator[LabelSource]:
    classes, labels = set(map(fold, task.classes)), task.true_labels()
    for lines in items.label_lines:
        labeled = np.zeros(items.count, dtype=bool)
        labeled[lines.items[lines.labels.holds(classes) & (lines.items >= 0)]] = True
        rows = np.flatnonzero(labeled & (labels != NONE))
        yield LabelSource(lines.kind, lines.name, rows, labels[rows])


def _groups(items: Items) -> Ints | None:
    return None if items.group is None else in_order_met(items.group)[1]


def _cells(column: Column) -> list[str]:
    return list(map(column.values.__getitem__, column.index.tolist()))


def _roles(items: Items, left_out: Sequence[str]) -> Roles:
    return Roles(
        layout=items.layout,
        id=None if items.key is None else items.key.name or "index",
        gold=tuple(items.gold_sources),
        group=None if items.group is None else items.group.name,
        left_out=(*left_out, *items.left_out),
    )


def _with_rates(task: Task, names: Sequence[str], options: ReadOptions) -> Task:
    notes: list[Note] = []
    if options.error_rates is not None:
        stated_errors, notes = read_stated_errors(options.error_rates, task.labelers, options)
        task = replace(task, stated_errors=stated_errors, notes=(*task.notes, *notes))
    if options.prices is not None:
        task = replace(task, prices=read_prices(options.prices, task.labelers, names, options))
    return task


def _item_columns(items: Items, others: Sequence[Column], task: Task) -> dict[str, list[str]]:
    # In a long table, a column that holds one value for each item cannot be a labeler's.
    wide = items.votes is None or items.votes.item_of is None
    classes = set(map(fold, task.classes))
    labelers, said = (task.labelers, classes) if wide else ((), set[str]())
    own = [c for c in others if describes_item(c, labelers, said)]
    own = [c for c in own if not sums_up_votes(c, task.votes, classes)]
    if items.group is not None and items.group.name != task.roles.id:
        own.insert(0, items.group)
    return {column.name: _cells(column) for column in own if column.name not in ("id", "label")}
