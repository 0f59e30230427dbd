"""From a table's parts to a task.

The audit rows are drawn first. Which columns are labelers, which values are classes and how the
votes are coded is then decided from the other true labels alone. An audit label may have the table
refused, or add a class that nobody votes for.
"""

from collections.abc import Iterator, Sequence, Set
from contextlib import suppress
from dataclasses import replace

import numpy as np
from msgspec import structs

from votebound_core.data.task import LabelSource, Roles, Task
from votebound_core.data.texts import PlainTexts
from votebound_core.data.votes import NONE, Mask
from votebound_core.errors import InputError
from votebound_core.limits import check_shape
from votebound_core.notes import Note, note
from votebound_core.settings import Settings
from votebound_io.audit_rows import draw_audit_rows
from votebound_io.cells import MARKERS, blank_keys, fold, fold_name, listing, option
from votebound_io.coding import (
    Coding,
    NotTwoClassesError,
    find_coding,
    known_coding,
    spell_classes,
    without_labelers,
)
from votebound_io.confidences import with_confidences
from votebound_io.items import Items, with_labelers
from votebound_io.names import positions
from votebound_io.options import ReadOptions
from votebound_io.rates import read_prices, read_stated_errors
from votebound_io.roles import missing, scores
from votebound_io.roles.classes import NoVotesError, check_against_gold
from votebound_io.roles.confidences import possible_confidences, without_companions
from votebound_io.roles.contents import describes_item, holds_classes, sums_up_votes
from votebound_io.roles.labelers import find_labelers
from votebound_io.roles.text import find_text, may_be_the_item, stated_text
from votebound_io.samples import row_order
from votebound_io.side_tables import merge, only_rows
from votebound_io.slices import slices_of
from votebound_io.table import Column, Table, VoteCells


def build_task(
    items: Items, options: ReadOptions, settings: Settings | None, item_columns: bool = False
) -> Task:
    """Return the task of these items, which has no name yet."""
    headers = [column.name for column in items.columns]
    labelers = items.votes.labelers if items.votes else ()
    if options.labelers is not None:
        items = _with_stated_labelers(items, options.labelers, labelers or headers)
    if options.classes is None and options.threshold is None:
        options = replace(options, classes=items.classes)
    items, audit = draw_audit_rows(items, options, settings)
    training = np.ones(items.count, dtype=bool) if audit is None else ~audit
    text = stated_text(items, options)
    cells, coding = _votes_and_coding(items, text, training, options)
    found = [] if text else find_text(items, cells.labelers)
    if options.finds_text:
        text, found = text or found, []
    task = _coded_task(items, cells, coding, text, training)

    confidences = tuple(dict.fromkeys(task.reading.confidence_columns.values()))
    taken = {*cells.columns, items.key}
    others = [c for c in items.columns if c not in taken and c.name not in confidences]
    roles = structs.replace(
        task.roles,
        left_out=_left_out(items, others, {*confidences, *task.reading.text_columns}),
        confidences=confidences,
        text=task.reading.text_columns,
        unused_text=tuple(column.name for column in found),
    )
    task = replace(task, roles=roles)
    task = _with_rates(task, [*headers, *labelers, *items.left_out], options)
    if items.votes is None:
        task = replace(task, notes=(*task.notes, *_left_out_note(others, text, task.classes)))
    if item_columns:
        order = "" if items.key else row_order(items.columns, items.count)
        task = replace(
            task, item_columns=_item_columns(items, others, task, options), row_order=order
        )
    return replace(task, audit=audit)


def known_task(items: Items, classes: Sequence[str], options: ReadOptions) -> Task:
    """Return the task of items whose labelers and classes are those of a saved rule."""
    cells = items.votes
    assert cells is not None
    coding = known_coding(cells, classes, options)
    items, _ = draw_audit_rows(items, replace(options, classes=None), None, classes)
    everyone = np.ones(items.count, dtype=bool)
    return _coded_task(items, cells, coding, stated_text(items, options), everyone)


def _with_stated_labelers(items: Items, stated: Sequence[str], present: Sequence[str]) -> Items:
    if not stated or len(set(stated)) < len(stated):
        raise InputError("`--labelers` must name one or more labelers, and each only once")
    return with_labelers(items, [present[at] for at in match_labelers(stated, present)])


def match_labelers(wanted: Sequence[str], labelers: Sequence[str]) -> list[int]:
    """Find each wanted name, regardless of case and spaces where that is unambiguous."""
    found = positions(wanted, labelers)
    if unknown := [name for name, at in zip(wanted, found, strict=True) if at is None]:
        raise InputError(
            f"no labeler is called {listing(unknown)}; the choice is {listing(labelers, 40)}"
        )
    return [at for at in found if at is not None]


def _votes_and_coding(
    items: Items, text: Sequence[Column], training: Mask, options: ReadOptions
) -> tuple[VoteCells, Coding]:
    """Find the labelers, unless they are known, and their classes, by the training labels."""
    labels = None
    for column in items.true_labels():
        labels = merge(labels, only_rows(column, training), options)
    classes = set(map(fold, options.classes or (labels.keys if labels else ()))) - {""}
    if items.votes is None:
        free = [c for c in items.columns if c is not items.key and c not in text]
        columns = without_companions(free, options)
        items = replace(items, columns=columns)
        present: Sequence[str] = [column.name for column in columns]
    else:
        columns, present = list(items.votes.columns), items.votes.labelers
    stated = tuple(present[at] for at in match_labelers(options.scores or (), present))
    is_wide = items.votes is None or items.votes.item_of is None
    if is_wide and options.threshold is None and (named := scores.named_scores(columns, classes)):
        with suppress(NotTwoClassesError):  # then the header alone makes no labeler
            with_named = replace(options, scores=tuple(dict.fromkeys([*stated, *named])))
            return _coded_cells(items, labels, classes, training, with_named)
    return _coded_cells(items, labels, classes, training, replace(options, scores=stated))


def _coded_cells(
    items: Items, labels: Column | None, classes: Set[str], training: Mask, options: ReadOptions
) -> tuple[VoteCells, Coding]:
    """Find the labelers and their coding, once `options` names all that are said to give scores."""
    cells = items.votes
    if cells is None:
        cells = VoteCells.wide(find_labelers(items.columns, labels, classes, options), items.count)
    if not cells.columns:
        _check_needs_no_labeler(items, options)
    scored = scores.scored_labelers(cells, classes, options)
    if items.gold is not None and options.classes is None:
        check_against_gold(without_labelers(cells, scored), items.gold, blank_keys(options.abstain))
    coding = find_coding(cells, scored, labels, training, options)
    if scored and items.gold is not None:
        _check_scored_classes(items.gold, coding.classes)
    if cells.columns and not scored and not any(map(coding.has_votes, cells.columns)):
        raise NoVotesError(f"there are no votes in {listing((c.name for c in cells.columns), 40)}")
    if items.votes is None:
        voting = [column for column in cells.columns if not _is_constant_stray(column, coding)]
        cells = VoteCells.wide(voting, items.count)
    if options.abstain is None and options.classes is None:
        missing.check_minus_one_in_votes(without_labelers(cells, scored), coding.classes)
    return cells, coding


def _check_needs_no_labeler(items: Items, options: ReadOptions) -> None:
    """Refuse a table without votes, unless there is a text or an embedding to learn from."""
    text = [column.name for column in find_text(items, ())]
    if options.text or options.embeddings is not None or (text and options.finds_text):
        return
    headers = listing((column.name for column in items.columns), 40)
    among = f" among {headers}; name them with `--labelers`" if headers else ""
    alone = f". To learn from the text alone, pass {option('text', text[0])}" if text else ""
    raise NoVotesError(f"found no column of votes{among}{alone}")


def _check_scored_classes(gold: Column, classes: Sequence[str]) -> None:
    labeled = set(gold.keys) - {""}
    if labeled and labeled.isdisjoint(map(fold, classes)):
        raise InputError(
            "no gold label outside the audit says what a high score stands for; name the two "
            "classes with `--classes`, lowest first"
        )


def _is_constant_stray(column: Column, coding: Coding) -> bool:
    """Say whether a column's only value is no class, so that it was not a labeler after all."""
    if column.name in coding.cuts or coding.has_votes(column):
        return False
    return len(set(map(fold, coding.strays([column]))) - MARKERS) == 1


def _coded_task(
    items: Items, cells: VoteCells, coding: Coding, text: Sequence[Column], training: Mask
) -> Task:
    """Code the votes with their confidences, the text and the true labels."""
    if cells.item_of is None:
        voting = set(cells.columns)
        others = [column for column in items.columns if column not in voting]
        cells = replace(cells, beside=possible_confidences(others, coding.options))
    coded = coding.votes(cells, items.key)
    classes = coding.classes
    for labels in items.true_labels():  # a class that only audit labels have comes last
        new = set(labels.keys) - {"", *map(fold, classes)}
        classes += spell_classes(new, (), labels)[0]
    check_shape(0, 0, len(classes))
    code = Coding(classes, coding.options).code
    gold = np.full(items.count, NONE, np.int8) if items.gold is None else code(items.gold)
    task = Task(
        name="",
        labelers=cells.labelers,
        classes=classes,
        votes=coded.votes,
        gold=gold,
        ids=None if items.key is None else tuple(items.key.cells()),
        groups=items.group_numbers(),
        slices=None if items.by is None else slices_of(items.by),
        texts=PlainTexts.of(*map(Column.cells, text)) if text else None,
        reading=structs.replace(coding.reading(), text_columns=tuple(c.name for c in text)),
        roles=_roles(items),
        notes=(*items.notes, *coding.notes, *coded.notes),
    )
    task = with_confidences(task, cells, coding, coded, training)
    if items.asked is not None and (skipped := items.asked & (gold == NONE)).any():
        task = replace(task, skipped=skipped)
    if items.corrections is not None and not items.corrections.empty().all():
        task = replace(task, corrections=code(items.corrections))
    return replace(task, label_sources=tuple(_label_sources(items, task)))


def _label_sources(items: Items, task: Task) -> Iterator[LabelSource]:
    classes = set(map(fold, task.classes))
    labels = task.true_labels()
    for lines in items.label_lines:
        labeled = np.zeros(items.count, dtype=bool)
        labeled[lines.items[lines.labels.holds(classes) & (lines.items >= 0)]] = True
        rows = np.flatnonzero(labeled & (labels != NONE))
        yield LabelSource(lines.kind, lines.name, rows, labels[rows])


def _roles(items: Items) -> Roles:
    return Roles(
        layout=items.layout,
        vote_rows=0
        if items.votes is None or items.votes.item_of is None
        else len(items.votes.item_of),
        id=None if items.key is None else items.key.name or "index",
        gold=tuple(items.gold_sources),
        group=None if items.group is None else items.group.name,
    )


def _left_out(items: Items, others: Sequence[Column], used: Set[str]) -> tuple[str, ...]:
    headers = [column.name for column in others if column.name or any(column.values)]
    return tuple(name for name in (*headers, *items.left_out) if name not in used)


def _left_out_note(
    others: Sequence[Column], text: Sequence[Column], classes: Sequence[str]
) -> list[Note]:
    """Name the columns that were left out though they hold classes, as a labeler's would."""
    keys = set(map(fold, classes))
    doubtful = [c.name for c in others if c not in text and holds_classes(c, keys)]
    return [note("left_out", columns=doubtful)] if doubtful else []


def _with_rates(task: Task, names: Sequence[str], options: ReadOptions) -> Task:
    if options.error_rates is not None:
        stated_errors, notes = read_stated_errors(options.error_rates, task.labelers, options)
        task = replace(task, stated_errors=stated_errors, notes=(*task.notes, *notes))
    if options.prices is not None:
        task = replace(task, prices=read_prices(options.prices, task.labelers, names, options))
    return task


def _item_columns(
    items: Items, others: Sequence[Column], task: Task, options: ReadOptions
) -> dict[str, list[str]]:
    """Return the columns that a person who labels the items may see."""
    classes = set(map(fold, task.classes))
    if options.show:
        named = (_named_to_show(name, items, others, task) for name in options.show)
        return {column.name: column.cells() for column in named if column is not items.key}
    if items.votes and items.votes.item_of is not None:
        # In a long table, a column that holds one value for each item cannot be a labeler's.
        own = [column for column in others if describes_item(column, (), set())]
    else:
        own = [column for column in others if describes_item(column, task.labelers, classes)]
    own = [column for column in own if not sums_up_votes(column, task.votes, classes)]
    if options.text or not task.labelers:  # then a `comment` is known to be the item itself
        text = [column for column in others if column.name in task.roles.text]
        own += [c for c in text if c not in own and may_be_the_item(c, task.labelers)]
    own = [*filter(None, [items.group, items.by]), *own]
    return {column.name: column.cells() for column in own if column.name not in ("id", "label")}


def _named_to_show(name: str, items: Items, others: Sequence[Column], task: Task) -> Column:
    """Return the column that `--show` names, unless it tells what a labeler said."""
    own = {c.name: c for c in (*filter(None, [items.key, items.group]), *others)}
    classes = set(map(fold, task.classes))
    column = Table(list(own.values())).find(name)
    if column is None:
        said = [*task.labelers, *(c.name for c in (*items.columns, *items.varying))]
        if fold_name(name) not in map(fold_name, (*said, *task.roles.confidences)):
            raise InputError(
                f"`--show` names {name!r}, which is no column of the items; those are "
                f"{listing(own, 40) or 'none'}"
            )
    elif (
        column is items.key
        or column.name in task.roles.text
        or (
            column.exact
            and not (holds_classes(column, classes) or sums_up_votes(column, task.votes, classes))
        )
    ):
        return column
    raise InputError(
        f"`--show` names {name!r}, which holds votes or confidences. A person who saw them would "
        "lean toward them, and the audit would miss their errors; leave that column out"
    )
