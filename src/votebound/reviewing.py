"""`votebound.review`: one step of a review, or all of it with a function in the person's place."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from votebound.calling import call
from votebound.ongoing_review import OngoingReview, ReviewOptions
from votebound.options import (
    Embeddings,
    Names,
    Pairs,
    PathName,
    TablesLike,
    VotesLike,
    as_names,
    as_path,
    as_source,
    one_table,
    options_among,
)
from votebound.public import public
from votebound.review_result import ReviewResult, label_columns
from votebound.values import (
    data_frame,
    gold_by_row,
    labels_frame,
    own_ids,
    rows_read,
    with_index_of,
)
from votebound_core.data.task import Task
from votebound_core.data.votes import NONE, Ints
from votebound_core.errors import InputError
from votebound_core.wording import in_python
from votebound_io.cells import listing
from votebound_io.formats import is_frame
from votebound_io.formats.arrays import as_array, cell_text
from votebound_io.options import ReadOptions
from votebound_io.review.folder import STATE, Folder, is_review, read_with_old_reviews
from votebound_io.review.sources import remembered_labels, with_gold_values
from votebound_io.review.state import LABEL_OPTIONS, RememberedInput, ReviewState
from votebound_io.tasks import read_task

Ask = Callable[[list[Any]], Any]

_TEXT_OPTIONS = ("text", "no_text")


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
    frame["id"] = data_frame({"id": own_ids(step.source, items.task)})["id"]
    source = rows_read(step.source, items.task)
    return replace(result, labels=with_index_of(source, frame, len(frame)))


@public(_for_python)
def review(
    votes: VotesLike | ArrayLike,
    target_error: float | str | None = None,
    ask: Ask | None = None,
    *,
    class_: object = None,
    min_recall: float | str | None = None,
    min_precision: float | str | None = None,
    no_second_look: bool | None = None,
    out: PathName | None = None,
    resume: ReviewResult | None = None,
    confidence: float | None = None,
    seed: int | None = None,
    format: str | None = None,
    reviewers: Names | None = None,
    show: Names | None = None,
    new_class: Names | int | None = None,
    forget: PathName | Sequence[PathName] | None = None,
    serve: bool | Callable[[str], object] = False,
    port: int | None = None,
    host: str | None = None,
    guide: PathName | None = None,
    label: str | None = None,
    id: str | None = None,
    labelers: Names | None = None,
    classes: Names | None = None,
    join: bool | None = None,
    gold: TablesLike | Mapping[Any, Any] | ArrayLike | None = None,
    corrections: TablesLike | None = None,
    abstain: Names | int | None = None,
    threshold: float | None = None,
    ignore: Names | None = None,
    item: str | None = None,
    labeler: str | None = None,
    vote: str | None = None,
    repeats: str | None = None,
    where: Names | Mapping[str, object] | None = None,
    counts: Names | None = None,
    scores: Names | None = None,
    confidences: Pairs | None = None,
    text: Names | None = None,
    no_text: bool | None = None,
    embeddings: Embeddings | None = None,
    trust_labels: bool | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> ReviewStep:
    """Label a table of votes to a target, asking for as few true labels as it can.

    A folder remembers the file of votes and the options, so `review(folder)` goes on with them, and
    any option that is given overrules the remembered one. A call that has both the votes and
    a target reads the votes with its own options alone.

    If `ask` raises, the error gains an attribute `review`. To go on, call again with the same
    `out`, or with `resume=error.review`.

    Args:
        votes: A path, a data frame or an array, or the folder of a review to go on with.
        target_error: The share of the labels that may be wrong, as 0.05 or "5%".
        ask: A function that gets a list of ids and returns their labels, as a sequence, a
            generator, a dict or a Series. "?" marks an undecidable item, and None leaves one
            open. Without it, the call writes the next batch or the result in the folder.
        class_: The class that `min_recall` and `min_precision` are for.
        min_recall: The share of that class's rows that must be found. 0 waives the class.
        min_precision: The share of the rows given that class that must have it. Without it, a
            person confirms every one.
        no_second_look: Take every first label as final. By default a label that goes against sure
            votes is asked for again, so `ask` may get an id up to three times.
        out: The folder that keeps the review, which the command can share.
        resume: An earlier result to go on from, for a review that has no folder.
        confidence: How sure the guarantee is; 0.95 by default.
        seed: Draws other rows; 0 by default.
        format: The format of new batches: csv, by default, xlsx, or json for Label Studio.
        reviewers: The people among whom each batch is shared out, a file for each. An empty list
            goes back to one file.
        new_class: One or more classes that no vote has.
        forget: One or more files whose labels are withdrawn, or "gold" or "corrections" for
            labels that were not given in a file.
        serve: Serve a page to label in, and print its link. A function gets the link instead. The
            call returns when it is interrupted, or is stopped from the finished review's page.
        port: The page's port; by default the first free one from 8765, and with 0 any free one.
        host: The address to listen at; by default 127.0.0.1, which only this machine can reach.
        guide: A text or Markdown file of instructions, which the page shows beside each item.
        text: One or more columns of the items' text, in place of those that are found.
        gold: True labels, however their rows were chosen: one or more tables, an earlier review's
            folder, a dict or Series by id, or a label or None for each row.
    """
    keywords = {name: value for name, value in locals().items() if value is not None}
    new_classes = tuple(map(cell_text, _several(new_class)))
    forgotten = tuple(str(as_path(name)) for name in _several(forget))
    options = ReviewOptions(
        target_error,
        confidence,
        seed,
        format,
        new_classes,
        forgotten,
        None if class_ is None else cell_text(class_),
        min_recall,
        min_precision,
        no_second_look,
        None if reviewers is None else as_names(reviewers),
    )
    source = as_source(votes)
    if out is None and is_review(source):
        out, source = source, None
    folder = None if out is None else Folder(as_path(out))
    if resume is not None and (folder or not isinstance(resume, ReviewResult)):
        raise InputError("`resume` takes an earlier result, and is not needed with `out`")
    if folder and is_review(folder.path):
        if source is None or not options.has_target:
            source, keywords = _with_remembered(folder, source, keywords, forgotten)
    elif not options.has_target and resume is None:
        raise InputError(
            "to begin a review, pass the votes with `--out` and a target: `--target-error`, or "
            "`--class` with `--min-recall`. To go on with one, pass its folder, which holds the "
            f"file {STATE}"
        )
    if serve and (ask or not folder):
        raise InputError("`--serve` needs a folder, named by `--out`, and takes the place of `ask`")
    if not serve and (port, host, guide) != (None, None, None):
        raise InputError("`--port`, `--host` and `--guide` are for the page, so add `--serve`")
    if not (callable(ask) or (ask is None and folder)):
        raise InputError("name a folder with `--out`, or in Python pass a function as `ask`")

    resumed = resume._state if resume else None
    begun = folder.load() if folder and is_review(folder.path) else resumed
    source, task, reading = _read(source, keywords, begun, item_columns=folder is not None)
    if serve and folder:
        from votebound.labeling_page.server import serve_review  # Flask is slow to import

        steps = _Steps(folder.path, options, source, task, reading)
        tables = [Path(each) for each in _listed(source) if isinstance(each, str | Path)]
        guide_file = None if guide is None else as_path(guide)
        announce = serve if callable(serve) else _print_link
        ongoing, result = serve_review(
            folder.path, steps.opened, tables, announce, host, port, guide_file
        )
        return ReviewStep(result, ongoing, steps.source)
    with folder.locked() if folder else nullcontext():
        ongoing = OngoingReview(task, options, folder, resumed)
        ongoing.read_answers(reading, source)
        if ask:
            _ask_until_done(ongoing, ask, source)
        else:
            ongoing.advance()
        return ReviewStep(ongoing.publish(), ongoing, source)


@dataclass
class _Steps:
    """Opens a review for each step of its page: as this call asks, then as `review DIR` would."""

    path: Path
    options: ReviewOptions
    source: Any
    task: Task
    reading: ReadOptions
    has_begun: bool = False  # the folder has taken up this call's options

    @contextmanager
    def opened(self) -> Iterator[OngoingReview]:
        folder = Folder(self.path)
        with folder.locked():
            # Another call may have changed the options, or a person the gold.
            if self.has_begun and RememberedInput.of(self.source, self.reading, self.path):
                source, keywords = _with_remembered(folder, None, {}, ())
                keywords.setdefault("embeddings", self.reading.embeddings)
                read = _read(source, keywords, folder.load(), item_columns=True)
                self.source, self.task, self.reading = read
            options = ReviewOptions() if self.has_begun else self.options
            ongoing = OngoingReview(self.task, options, folder)
            ongoing.read_answers(self.reading, self.source)
            yield ongoing
            self.has_begun |= ongoing.is_saved


def _print_link(link: str) -> None:
    print(f"Open {link} to label. Interrupt this call to stop.", flush=True)


def _listed(source: Any) -> Iterable[Any]:
    return source if isinstance(source, list | tuple) else [source]


def _several(given: Any) -> Iterable[Any]:
    if given is None:
        return ()
    return given if isinstance(given, Iterable) and not isinstance(given, str) else [given]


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
    options = dict(remembered.options)
    if "text" in keywords or "no_text" in keywords:  # either one overrules both
        options = {name: value for name, value in options.items() if name not in _TEXT_OPTIONS}
    for path in remembered.paths("embeddings", folder.path):
        options["embeddings"] = path
    return source, options | keywords


def _ask_until_done(ongoing: OngoingReview, ask: Ask, source: Any) -> None:
    """Go on until the review is done, or until `ask` answers nothing."""
    ids = own_ids(source, ongoing.items.task)
    try:
        while len(rows := ongoing.advance()):
            if not _ask(ongoing, ask, rows, ids):
                return
    except BaseException as error:
        with suppress(Exception):  # nothing here may hide the error itself
            with suppress(InputError):  # the error may be that the review cannot go on as it is
                ongoing.advance()  # a full last batch must not pass for a finished review
            error.review = _for_python(ReviewStep(ongoing.publish(), ongoing, source))  # type: ignore[attr-defined]
            how = "the same `out`" if ongoing.folder else "`resume=error.review`"
            error.add_note(f"The labels so far are kept. Call `votebound.review` again with {how}.")
        raise


def _ask(ongoing: OngoingReview, ask: Ask, rows: Ints, ids: Sequence[Any]) -> bool:
    """Ask for these rows, keep every label that comes back, and return whether any did."""
    items = ongoing.items
    rows = items.in_file_order(rows)
    asked = [ids[place] for place in items.file_rows[rows].tolist()]
    given: list[Any] = []
    try:
        call(lambda _: ask(asked.copy()), asked, "`ask`", "label", given, are_ids=True)
    finally:  # a generator may raise halfway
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


def _read(
    source: Any, keywords: dict[str, Any], begun: ReviewState | None, item_columns: bool
) -> tuple[Any, Task, ReadOptions]:
    """Return the votes as files or a data frame, their task, and how it was read."""
    if begun:
        keywords = {"show": begun.show} | keywords | {"accepted": begun.labelers}
    gold = keywords.get("gold")
    gold_values = None if gold is None or _is_table(gold) else gold
    if gold_values is not None:
        keywords = keywords | {"gold": None}
    reading = options_among(keywords | {"finds_text": not keywords.get("no_text")}, ReadOptions)
    if _is_table(source) or reading.join:
        source = one_table(source, reading.join)
    else:
        if (matrix := as_array(source)).ndim != 2:
            raise InputError(f"the votes must be items by labelers, not of shape {matrix.shape}")
        source = data_frame(matrix).rename(columns=str)
        reading = replace(reading, labelers=reading.labelers or tuple(source.columns))

    def read(options: ReadOptions) -> Task:
        task = read_task(source, options, item_columns=item_columns)
        if not is_frame(source):
            return task
        ids = own_ids(source, task)
        if len(set(ids)) < len(ids):
            raise InputError("the frame's index repeats, so it cannot name the items; reset it")
        # A batch must not count from 1 where the caller counts from 0.
        return task if task.roles.id else replace(task, ids=tuple(map(cell_text, ids)))

    task = read_with_old_reviews(read, reading)
    if gold_values is not None:
        labels = gold_by_row(gold_values, source, own_ids(source, task))
        task = with_gold_values(task, labels, reading)
    return source, task, reading


def _is_table(given: Any) -> bool:
    """Tell a path or a data frame, or a list of them, from an array or from labels."""
    if isinstance(given, list | tuple):
        return bool(given) and all(_is_listed_table(each) for each in given)
    return isinstance(given, str | os.PathLike) or is_frame(given)


def _is_listed_table(given: Any) -> bool:
    if isinstance(given, str):  # it may be a label, so long that `Path.is_file` would raise
        return os.path.isfile(given) or os.path.isfile(f"{given}/{STATE}")  # noqa: PTH113
    return isinstance(given, os.PathLike) or (hasattr(given, "columns") and is_frame(given))
