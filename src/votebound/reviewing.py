"""`votebound.review`: one step of a review, or all of it with a function in the person's place."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from votebound.ongoing_review import OngoingReview, ReviewOptions
from votebound.options import as_path, as_source, options_among
from votebound.review_result import ReviewResult, label_columns
from votebound.values import data_frame, labels_frame, python_values, with_index_of
from votebound_core.data.task import LabelSource, Task
from votebound_core.data.votes import NONE, Ints
from votebound_core.errors import InputError, worded_for_python
from votebound_core.limits import check_shape
from votebound_core.wording import in_python
from votebound_io.cells import MARKERS, blank_keys, fold, listing, telling_apart
from votebound_io.formats import is_frame
from votebound_io.formats.arrays import as_array, cell_text
from votebound_io.options import ReadOptions
from votebound_io.review.folder import STATE, Folder, is_review, read_with_old_reviews
from votebound_io.review.sources import remembered_labels
from votebound_io.review.state import LABEL_OPTIONS
from votebound_io.tasks import read_task

Ask = Callable[[list[Any]], Any]


class ReviewStep(NamedTuple):
    """What a call did: the result that the command prints, and what the labels are made from."""

    result: ReviewResult
    ongoing: OngoingReview
    source: Any


def _for_python(step: ReviewStep) -> ReviewResult:
    """Add the labels, with the caller's own ids and the index of their frame."""
    result = replace(step.result, notes=list(map(in_python, step.result.notes)))
    if result.status != "done":
        return result
    state, items = step.ongoing.state, step.ongoing.items
    frame = labels_frame(label_columns(state, items), state.classes)
    frame["id"] = data_frame({"id": _own_ids(step.source, items.task)})["id"]
    return replace(result, labels=with_index_of(step.source, frame, len(frame)))


@worded_for_python()
def review(
    votes: Any,
    target_error: float | str | None = None,
    ask: Ask | None = None,
    **options: Any,
) -> ReviewResult:
    """Label a table of votes to within `target_error`, asking for as few true labels as it can."""
    return _for_python(review_step(votes, target_error, ask, **options))


def review_step(
    votes: Any,
    target_error: float | str | None = None,
    ask: Ask | None = None,
    *,
    confidence: float | None = None,
    seed: int | None = None,
    out: str | Path | None = None,
    format: str | None = None,
    new_class: Any = (),
    forget: Any = (),
    resume: ReviewResult | None = None,
    **keywords: Any,
) -> ReviewStep:
    new_classes = tuple(map(cell_text, _several(new_class)))
    forgotten = tuple(str(as_path(name)) for name in _several(forget))
    options = ReviewOptions(target_error, confidence, seed, format, new_classes, forgotten)
    source = as_source(votes)
    if out is None and is_review(source):
        out, source = source, None
    folder = None if out is None else Folder(as_path(out))
    if resume is not None and (folder or not isinstance(resume, ReviewResult)):
        raise InputError("`resume` takes an earlier result, and is not needed with `out`")
    keywords = {name: value for name, value in keywords.items() if value is not None}
    if folder and is_review(folder.path):
        if source is None or target_error is None:
            source, keywords = _with_remembered(folder, source, keywords, forgotten)
    elif target_error is None and resume is None:
        raise InputError(
            "to begin a review, pass the votes with `--target-error` and `--out`; to go on with "
            "one, pass its folder, which holds the file review.state"
        )
    if not (callable(ask) or (ask is None and folder)):
        raise InputError("name a folder with `--out`, or in Python pass a function as `ask`")

    task, reading = _read(source, keywords, item_columns=folder is not None)
    with folder.locked() if folder else nullcontext():
        ongoing = OngoingReview(task, options, folder, resume._state if resume else None)
        ongoing.read_answers(reading, _files(source))
        if ask:
            _ask_until_done(ongoing, ask, source)
        else:
            ongoing.advance()
        return ReviewStep(ongoing.publish(), ongoing, source)


def _with_remembered(
    folder: Folder, source: Any, keywords: dict[str, Any], forget: Sequence[str]
) -> tuple[Any, dict[str, Any]]:
    """Return the votes and the options for reading them: those given, or else those remembered."""
    state = folder.load()
    assert state is not None
    remembered = state.remembered
    again = f"Pass the votes once more, with `--out {folder.path}`"
    if remembered is None:
        if source is not None:
            return source, keywords
        raise InputError(
            f"{folder.path} remembers no file of votes, since it was begun by an earlier version, "
            f"or not from a file. {again} and the options that you began with; a file is then "
            "remembered"
        )
    if source is None:
        files = remembered.paths("votes", folder.path)
        if lost := [path for path in files if not path.exists()]:
            raise InputError(f"the votes of this review are no longer at {lost[0]}. {again}")
        source = files[0] if len(files) == 1 else files
    # Files that differ within one call are refused. So a new one is read without the earlier
    # ones, whose labels stay in the log, and it can correct them.
    if keywords.keys().isdisjoint(LABEL_OPTIONS):
        keywords = remembered_labels(remembered, state.log, forget, folder.path) | keywords
    return source, remembered.options | keywords


def _files(source: Any) -> list[Path]:
    """Return the files of the votes, or none unless all the votes are in files."""
    tables = list(map(as_source, source)) if isinstance(source, list | tuple) else [source]
    return tables if all(isinstance(each, Path) for each in tables) else []


def _ask_until_done(ongoing: OngoingReview, ask: Ask, source: Any) -> None:
    """Go on until the review is done, or until `ask` answers nothing."""
    ids = _own_ids(source, ongoing.items.task)
    try:
        while len(rows := ongoing.advance()):
            if not _ask(ongoing, ask, rows, ids):
                return
    except BaseException as error:
        with suppress(Exception):  # nothing here may hide the error itself
            ongoing.advance()  # a review whose last batch is full must not pass for a finished one
            error.review = _for_python(ReviewStep(ongoing.publish(), ongoing, source))  # type: ignore[attr-defined]
            how = "the same `out`" if ongoing.folder else "`resume=error.review`"
            error.add_note(f"The labels so far are kept. Call `votebound.review` again with {how}.")
        raise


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


def is_table(given: Any) -> bool:
    """Tell a path or a data frame, or a list of them, from an array or from labels."""
    if isinstance(given, list | tuple):
        return bool(given) and all(_is_listed_table(each) for each in given)
    return isinstance(given, str | os.PathLike) or is_frame(given)


def _is_listed_table(given: Any) -> bool:
    if isinstance(given, str):  # it may be a label, so long that `Path.is_file` would raise
        return os.path.isfile(given) or os.path.isfile(f"{given}/{STATE}")  # noqa: PTH113
    return isinstance(given, os.PathLike) or (hasattr(given, "columns") and is_frame(given))


def _read(source: Any, keywords: dict[str, Any], item_columns: bool) -> tuple[Task, ReadOptions]:
    """Read files, a data frame or an array. The gold may also be a dict, a Series or a sequence."""
    gold = keywords.get("gold")
    is_values = gold is not None and not is_table(gold)
    if is_values:
        keywords = keywords | {"gold": None}
    reading = options_among(keywords, ReadOptions)
    table = source
    if not is_table(source):
        import pandas as pd

        if (matrix := as_array(source)).ndim != 2:
            raise InputError(f"the votes must be items by labelers, not of shape {matrix.shape}")
        table = pd.DataFrame(matrix).rename(columns=str)
        reading = replace(reading, labelers=reading.labelers or tuple(table.columns))
    elif isinstance(source, list | tuple) and not reading.join:
        raise InputError("a review takes one table; `--join` reads several as a labeler each")

    def read(options: ReadOptions) -> Task:
        task = read_task(table, options, item_columns=item_columns)
        if _files(source):
            return task
        ids = _own_ids(source, task)
        if len(set(ids)) < len(ids):
            raise InputError("the frame's index repeats, so it cannot name the items; reset it")
        # A batch must not count from 1 where the caller counts from 0.
        return task if task.ids else replace(task, ids=tuple(map(cell_text, ids)))

    task = read_with_old_reviews(read, reading)
    if is_values:
        task = _with_gold(task, _gold_by_row(gold, source, _own_ids(source, task)), reading)
    return task, reading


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
