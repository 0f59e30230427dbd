"""Label Studio's exports: JSON has a row for each task, JSON-MIN and CSV one for each vote."""

import json
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from votebound_core.data.votes import Mask
from votebound_core.errors import InputError
from votebound_core.notes import note
from votebound_io.cells import fold, listing, spell
from votebound_io.exports.adapters import OTHER_JSON, ExportLayout, first_of, rows_with, starting
from votebound_io.names import positions
from votebound_io.table import Column, Table, text_column

TOOL = "Label Studio"
EXPORT_NAME = re.compile(r"(export_[0-9]+_)?project-[0-9]+-at-")  # as it names a download
_BOOKKEEPING = (
    *("id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time", "agreement"),
    *("was_cancelled", "ground_truth"),
)
_TRUTH = "ground truth"
_MOST = 3 / 4  # this share of the tasks counts as nearly all of them
_FEW = 1 / 10  # an expert settles at most this share of the tasks,
_HANDFUL = 5  # or, of a small project, up to this many


class _Annotation(NamedTuple):
    who: str
    number: str
    status: str  # why it is no vote, if it is none
    answers: dict[str, str]
    is_imported: bool = False
    changed: str = ""  # when, in ISO 8601


def layout(table: Table, labelers: Sequence[str] | None) -> ExportLayout | None:
    """With None for `labelers`, it is not asked whether a mark of ground truth is meant."""
    annotations = first_of(table, "annotations", "completions")
    if annotations is not None and starting(table, "data.") and table.find("id") is not None:
        return _full_layout(table, annotations, labelers)
    item = table.find("id")
    labeler = first_of(table, "annotator", "annotator.email")
    numbers = table.find("annotation_id")
    if item is None or labeler is None or numbers is None:
        return None
    free = [
        _with_choices_opened(column)
        for column in table.columns
        if column.name and column.name.lower().partition(".")[0] not in _BOOKKEEPING
        if not column.name.endswith(".choices")
    ]
    free = _with_several_choices(free, table)
    names = {column.name for column in free}
    table = replace(table, columns=[*(c for c in table.columns if c.name not in names), *free])
    unusable = rows_with(table.find("was_cancelled"), skipped=["true"])
    unusable["not annotated"] = labeler.empty()
    return ExportLayout(
        TOOL,
        table,
        item,
        labeler,
        free,
        free,
        unusable,
        mixed=True,
        numbers=numbers,
        times=table.find("updated_at"),
    )


def _with_choices_opened(column: Column) -> Column:
    """Unwrap the cells `{"choices": ["cat", "dog"]}` and `[{"rating": 4}]`."""
    if not any(value.startswith(('{"choices"', '[{"rating"')) for value in column.values):
        return column
    values = []
    for value in column.values:
        try:
            parsed = json.loads(value)
            values.append(_answer(parsed[0] if isinstance(parsed, list) else parsed))
        except OTHER_JSON:
            values.append(value)
    return column.with_values(values)


def _with_several_choices(free: list[Column], table: Table) -> list[Column]:
    """Put back the answers of several choices, which JSON-MIN nests and so gave a column apart."""
    for nested in (column for column in table.columns if ".choices" in column.name):
        name = nested.name.partition(".choices")[0]
        single = next((column for column in free if column.name == name), nested)
        cells = [nested[row] or single[row] for row in range(table.rows)]
        free = [*(c for c in free if c is not single), text_column(name, cells, nested.places)]
    return free


def _answer(value: dict[str, Any]) -> str:
    chosen = value["choices"] if "choices" in value else [value["rating"]]
    return json.dumps(chosen) if len(chosen) > 1 else "".join(map(spell, chosen))


def _full_layout(
    table: Table, annotations: Column, labelers: Sequence[str] | None
) -> ExportLayout | None:
    """Give each annotation a row of its own, with a column for each question."""
    if not any('"result"' in value for value in annotations.values):
        return None
    tasks = []
    records = []
    for row in range(table.rows):
        try:
            found = [_record(each) for each in json.loads(annotations[row] or "[]")]
        except OTHER_JSON as error:
            raise InputError(f"{annotations.place(row)} is not as {TOOL} writes it") from error
        for record in found or [_Annotation("", "", "not annotated", {})]:
            records.append(record)
            tasks.append(row)
    rows = np.array(tasks)
    places = annotations.places.take(rows)
    who, numbered, status, answers, _, changed = zip(*records, strict=True)
    questions = [
        text_column(name, [each.get(name, "") for each in answers], places)
        for name in dict.fromkeys(name for each in answers for name in each)
    ]
    item = table.require("id", "--item").take(rows, places)
    labeler = text_column("annotator", who, places)
    taken = {"id", "annotator", *(question.name for question in questions)}
    own = []
    for column in starting(table, "data."):
        short = column.name.partition(".")[2]
        own.append(
            replace(column.take(rows, places), name=column.name if short in taken else short)
        )
    unusable = {word: np.array(status) == word for word in ("skipped", "not annotated", _TRUTH)}
    table = replace(table, columns=[item, labeler, *questions, *own])
    if labelers is not None and (votes := _marked_by_default(records, item, labelers)).any():
        unusable[_TRUTH] &= ~votes
        names = sorted({who[row] for row in np.flatnonzero(votes).tolist()})
        table = table.noting(note("truth_as_votes", count=int(votes.sum()), labelers=names))
    controls = {
        q.name: replace(q.only(unusable[_TRUTH]), name=f"{q.name} ({_TRUTH})") for q in questions
    }
    numbers = text_column("annotation_id", numbered, places)
    times = text_column("updated_at", changed, places)
    return ExportLayout(
        TOOL, table, item, labeler, questions, own, unusable, controls, numbers=numbers, times=times
    )


def _marked_by_default(records: list[_Annotation], item: Column, labelers: Sequence[str]) -> Mask:
    """Find the annotations whose mark of ground truth says nothing about their quality.

    Label Studio marks whatever it imports. An annotator with the mark on nearly all its work may be
    such an import too, unless all such annotators together did only a few tasks, as experts do.
    """
    done, marked = defaultdict(set), defaultdict(set)
    for row, each in enumerate(records):
        if each.status != "skipped":
            done[each.who].add(item[row])
        if each.status == _TRUTH and not each.is_imported:
            marked[each.who].add(item[row])
    always = [who for who, own in marked.items() if len(own) >= _MOST * len(done[who])]
    total = len(item.values)
    covered = len({task for who in always for task in marked[who]})
    named = {always[at] for at in positions(labelers, always) if at is not None}
    is_few = covered <= max(_FEW * total, min(_HANDFUL, total / 2))
    if not is_few and covered < _MOST * total and not labelers:
        _refuse_rival_truths(records, item, always)
    voters = named if is_few else set(always)
    return np.array([e.status == _TRUTH and (e.is_imported or e.who in voters) for e in records])


def _refuse_rival_truths(records: list[_Annotation], item: Column, doubtful: list[str]) -> None:
    """Annotators of some of the tasks may be experts, whose conflicts someone has to settle."""
    truths: dict[tuple[str, str], str] = {}  # by task and question
    among = set(doubtful)
    for row, each in enumerate(records):
        if each.status != _TRUTH or each.who not in among:
            continue
        for question, answer in each.answers.items():
            if not answer:
                continue
            first = truths.setdefault((item[row], question), answer)
            if fold(first) != fold(answer):
                raise InputError(
                    f"the task {listing([item[row]])} has two right answers marked as ground "
                    f"truth, {listing([first, answer])}; keep only one of them, or if "
                    f"{listing(doubtful)} only vote, name every labeler with `--labelers`"
                )


def _record(annotation: dict[str, Any]) -> _Annotation:
    who = annotation.get("completed_by")
    if isinstance(who, dict):
        who = who.get("email") or who.get("id")
    number = spell(annotation.get("id"))
    answers: dict[str, str] = {}
    for result in annotation.get("result") or ():
        # A choice that is made for each marked region is not about the item as a whole.
        value = result.get("value", {})
        if value.keys() & {"choices", "rating"} and not value.keys() & {"start", "x"}:
            answers[fold(spell(result["from_name"]))] = _answer(value)
    if annotation.get("was_cancelled") or annotation.get("skipped"):
        return _Annotation(spell(who), number, "skipped", {})
    # The editor times every annotation, and only an import has an id from elsewhere.
    is_imported = annotation.get("lead_time", 0) is None or annotation.get("import_id") is not None
    status = _TRUTH if annotation.get("ground_truth") else ""
    changed = spell(annotation.get("updated_at"))
    return _Annotation(spell(who), number, status, answers, is_imported, changed)
