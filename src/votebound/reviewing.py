"""`votebound.review`: the whole loop, with a function in the person's place.

Between a Python caller's own ids and labels, and the text that a task holds.
"""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from votebound.ongoing_review import OngoingReview
from votebound.options import NOT_FOR_REVIEW, as_path, as_source, split_keywords
from votebound.review_status import ReviewStatus, label_columns
from votebound.values import data_frame, labels_frame, python_values, with_index_of
from votebound_core.data.task import LabelSource, Task
from votebound_core.data.votes import NONE, Ints
from votebound_core.errors import InputError, worded_for_python
from votebound_core.limits import check_shape
from votebound_io.cells import MARKERS, blank_keys, fold, listing, telling_apart
from votebound_io.formats import is_frame
from votebound_io.formats.arrays import as_array, cell_text
from votebound_io.options import ReadOptions
from votebound_io.review.folder import STATE, Folder
from votebound_io.review.old_reviews import read_with_old_reviews
from votebound_io.review.state import ReviewOptions, ReviewState
from votebound_io.tasks import read_task

Ask = Callable[[list[Any]], Any]


class ReviewResult:
    """Where a review stands. Each field of `review --json` is an attribute.

    `labels` is a data frame once `status` is "done", and None until then.
    """

    def __init__(self, status: ReviewStatus, state: ReviewState, labels: Any = None) -> None:
        vars(self).update(status.fields(), notes=[each.python_text() for each in status.notes])
        self.labels, self._status, self._state = labels, status, state

    def __repr__(self) -> str:
        now = self._status
        state = now.guarantee or f"Batch {now.batches} awaits {now.missing_rows:,} more."
        return f"<Review of {now.items:,} items, {now.human_labels:,} with true labels. {state}>"


@worded_for_python()
def review(
    votes: Any,
    target_error: float | str,
    ask: Ask | None = None,
    *,
    gold: Any = None,
    confidence: float | None = None,
    seed: int | None = None,
    out: str | Path | None = None,
    format: str | None = None,
    new_class: Any = (),
    forget: Any = (),
    resume: ReviewResult | None = None,
    **options: Any,
) -> ReviewResult:
    """Label a table of votes to within `target_error`, asking for as few true labels as it can.

    `votes` is a path, a data frame or an array. `ask` gets a list of ids and returns their labels,
    as a sequence, a generator, a dict or a Series; "?" marks an undecidable item. With `out`, the
    review is kept in that folder, as the command keeps it, and without `ask` it takes one step.

    Gold and corrections stay until `forget` names their file, or, for those that were given as
    values, the keyword: `forget="gold"`.

    If `ask` raises, the error gains an attribute `review`. To go on, call again with the same
    `out`, or with `resume=error.review`.
    """
    if not (callable(ask) or (ask is None and out is not None)):
        raise InputError("pass a function as `ask`, or a folder for the batches as `out`")
    if resume is not None and (out is not None or not isinstance(resume, ReviewResult)):
        raise InputError("`resume` takes an earlier result, and is not needed with `out`")
    new_classes = tuple(map(cell_text, _several(new_class)))
    forgotten = tuple(str(as_path(name)) for name in _several(forget))
    request = ReviewOptions(target_error, confidence, seed, format, new_classes, forgotten)
    options["gold"] = gold if is_table(gold) else None
    [reading] = split_keywords(options, ReadOptions, without=NOT_FOR_REVIEW)
    source = as_source(votes)
    task, ids = read_with_ids(source, reading, None if is_table(gold) else gold, out is not None)
    folder, saved = None if out is None else Folder(as_path(out)), resume._state if resume else None
    with folder.locked() if folder else nullcontext():
        ongoing = OngoingReview(task, request, folder, saved)
        ongoing.read_answers(reading, source)
        try:
            while len(rows := ongoing.advance()) and ask and _ask(ongoing, ask, rows, ids):
                pass
        except BaseException as error:
            _offer_to_resume(error, ongoing)
            raise
        status = ongoing.publish()
    done = status.status == "done"
    return ReviewResult(status, ongoing.state, _frame(ongoing, ids, source) if done else None)


def _several(given: Any) -> Iterable[Any]:
    if given is None:
        return ()
    return given if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def _ask(ongoing: OngoingReview, ask: Ask, rows: Ints, ids: Sequence[Any]) -> bool:
    """Ask for these rows, keep every label that comes back, and return whether any did."""
    items = ongoing.items
    rows = items.in_file_order(rows)
    asked = [ids[place] for place in items.file_rows[rows].tolist()]
    given: list[Any] = []
    try:
        for label in _in_order(ask(list(asked)), asked):
            given.append(label)  # one at a time, since a generator may raise halfway
        if (count := len(given)) != len(asked):
            given.clear()  # it is not known which label belongs to which id
            raise InputError(f"`ask` returned {count:,} labels for {len(asked):,} ids")
    finally:
        texts = list(map(cell_text, given[: len(asked)]))
        found = list(map(items.code, texts))
        codes = np.array([NONE if code is None else code for code in found], dtype=np.int8)
        ongoing.record(rows[: len(codes)][codes != NONE], codes[codes != NONE])
    if None in found:
        at = found.index(None)
        raise InputError(
            f"`ask` gave the id {asked[at]!r} the label {listing([texts[at]])}, "
            + items.not_a_class(texts[at])
        )
    return bool((codes != NONE).any())


def _in_order(reply: Any, asked: list[Any]) -> Iterable[Any]:
    """Return the labels that `ask` gave, in the order of the ids, with None for any left out."""
    import pandas as pd

    if isinstance(reply, pd.Series):
        numbered = reply.index.equals(pd.RangeIndex(len(asked)))
        reply = reply.to_dict() if set(reply.index) == set(asked) or not numbered else list(reply)
    if isinstance(reply, Mapping):
        if unasked := reply.keys() - set(asked):
            raise InputError(f"`ask` returned a label for {unasked.pop()!r}, which was not asked")
        return map(reply.get, asked)
    if not isinstance(reply, Iterable) or isinstance(reply, str | set) or is_table(reply):
        raise InputError(f"`ask` must return a label for each id, not a {type(reply).__name__}")
    return reply


def _offer_to_resume(error: BaseException, ongoing: OngoingReview) -> None:
    with suppress(Exception):  # nothing here may hide the error itself
        ongoing.advance()  # a review whose last batch is full must not pass for a finished one
        error.review = ReviewResult(ongoing.publish(), ongoing.state)  # type: ignore[attr-defined]
        how = "the same `out`" if ongoing.folder else "`resume=error.review`"
        error.add_note(f"The labels so far are kept. Call `votebound.review` again with {how}.")


def _frame(ongoing: OngoingReview, ids: Sequence[Any], source: Any) -> Any:
    """Return the labels with the caller's own ids, and with the index of their frame."""
    frame = labels_frame(label_columns(ongoing.state, ongoing.items), ongoing.state.classes)
    frame["id"] = data_frame({"id": ids})["id"]
    return with_index_of(source, frame, len(frame))


def is_table(given: Any) -> bool:
    """Tell a path or a data frame, or a list of them, from an array or from labels."""
    if isinstance(given, list | tuple):
        return bool(given) and all(_is_listed_table(each) for each in given)
    return isinstance(given, str | os.PathLike) or is_frame(given)


def _is_listed_table(given: Any) -> bool:
    if isinstance(given, str):  # it may be a label, so long that `Path.is_file` would raise
        return os.path.isfile(given) or os.path.isfile(f"{given}/{STATE}")  # noqa: PTH113
    return isinstance(given, os.PathLike) or (hasattr(given, "columns") and is_frame(given))


def read_with_ids(
    source: Any, reading: ReadOptions, gold: Any, item_columns: bool
) -> tuple[Task, Sequence[Any]]:
    """Return the task of a table or an array, and the caller's own id for each row.

    `gold` is a dict, a Series or a sequence of labels, or None.
    """
    table = source
    if not is_table(source):
        import pandas as pd

        if (matrix := as_array(source)).ndim != 2:
            raise InputError(f"the votes must be items by labelers, not of shape {matrix.shape}")
        table = pd.DataFrame(matrix).rename(columns=str)
        reading = replace(reading, labelers=reading.labelers or tuple(table.columns))
    ids: Sequence[Any] = ()

    def read(options: ReadOptions) -> Task:
        nonlocal ids
        task = read_task(table, options, item_columns=item_columns)
        ids = _own_ids(source, task)
        if len(set(ids)) < len(ids):
            raise InputError("the frame's index repeats, so it cannot name the items; reset it")
        # A batch must not count from 1 where the caller counts from 0.
        return task if task.ids else replace(task, ids=tuple(map(cell_text, ids)))

    task = read_with_old_reviews(read, reading)
    if gold is not None:
        task = _with_gold(task, _gold_by_row(gold, source, ids), reading)
    return task, ids


def _own_ids(source: Any, task: Task) -> Sequence[Any]:
    """Return each row's id as the caller knows it: a value of their frame, or a position."""
    texts = task.item_ids()
    if not is_frame(source):
        return python_values(texts) if is_table(source) else range(len(texts))
    import narwhals as nw

    frame = nw.from_native(source)
    frame = frame.collect() if isinstance(frame, nw.LazyFrame) else frame
    index = nw.maybe_get_index(frame)
    named = [name for name in frame.columns if str(name).strip() == task.roles.id]
    if named and task.ids:
        values = frame.get_column(named[0]).to_list()
    elif len(frame) == len(texts):
        return range(len(texts)) if index is None else index.tolist()
    else:
        values = [] if index is None else index.tolist()
    by_text = {cell_text(value).strip(): value for value in values}
    return [by_text.get(text, text) for text in texts]


def _gold_by_row(gold: Any, source: Any, ids: Sequence[Any]) -> Sequence[Any]:
    import pandas as pd

    if isinstance(gold, pd.Series):
        aligned = isinstance(source, pd.DataFrame) and gold.index.equals(source.index)
        gold = gold.tolist() if aligned and len(gold) == len(ids) else gold.to_dict()
    if isinstance(gold, Mapping):
        if unknown := gold.keys() - set(ids):
            raise InputError(f"`gold` has a label for {unknown.pop()!r}, which is not an id")
        return [gold.get(name) for name in ids]
    if (labels := as_array(gold)).shape != (len(ids),):
        raise InputError(
            f"`gold` must be a table, a dict from ids to labels, or {len(ids):,} labels with None "
            "for those that are not known"
        )
    return labels.tolist()


def _with_gold(task: Task, labels: Sequence[Any], reading: ReadOptions) -> Task:
    """Add these true labels, which overrule any that the table itself holds."""
    texts, blank = [cell_text(label).strip() for label in labels], blank_keys(reading.abstain)
    blank |= MARKERS
    with telling_apart(task.classes):
        classes = {fold(name): name for name in task.classes}
        for text in sorted(set(texts)):
            if fold(text) not in blank:
                classes.setdefault(fold(text), text)
        check_shape(0, 0, len(classes))
        keys = list(classes)
        codes = {
            text: keys.index(fold(text)) if fold(text) in keys else NONE for text in set(texts)
        }
    given = np.array([codes[text] for text in texts], dtype=np.int8)
    rows = np.flatnonzero(given != NONE)
    sources = (*task.label_sources, LabelSource("gold", "", rows, given[rows]))
    return replace(task, classes=tuple(classes.values()), label_sources=sources)
