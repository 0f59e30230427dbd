"""What an adapter finds in a tool's export, and the adapters of MTurk, Toloka, Appen and Prodigy.

Each adapter returns None for a table that is not its tool's.
"""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from votebound_core.data.votes import Mask
from votebound_io.cells import fold
from votebound_io.formats.json_rows import flat_cells
from votebound_io.names import GOLD
from votebound_io.table import Column, Table, text_column, tidy_column

TRUE = {fold("true")}
# What reading a cell as a tool's JSON raises if it holds something else.
OTHER_JSON = (ValueError, LookupError, TypeError, AttributeError, RecursionError)


@dataclass(frozen=True)
class ExportLayout:
    """What a tool's adapter finds in a table."""

    tool: str
    table: Table
    item: Column | None
    labeler: Column | None
    questions: Sequence[Column]
    own: Sequence[Column]  # the columns that describe the item
    unusable: dict[str, Mask] = field(default_factory=dict)  # rows, by a word such as "rejected"
    controls: dict[str, Column] = field(default_factory=dict)  # right answers, by question
    mixed: bool = False  # only their values tell the questions from the item's own columns
    separator: str = ""  # the pattern that stands between the choices of one answer
    numbers: Column | None = None  # the answers' own, which rise with time where the rows do not
    times: Column | None = None  # when each answer was last changed


def starting(table: Table, prefix: str) -> list[Column]:
    return [column for column in table.columns if column.name.lower().startswith(prefix.lower())]


def first_of(table: Table, *names: str) -> Column | None:
    return next((column for name in names if (column := table.find(name)) is not None), None)


def rows_with(column: Column | None, **statuses: Sequence[str]) -> dict[str, Mask]:
    """Find the rows of each status, given the values that mean it."""
    if column is None:
        return {}
    return {word: column.holds(set(map(fold, values))) for word, values in statuses.items()}


def mturk_layout(table: Table) -> ExportLayout | None:
    """Amazon Mechanical Turk's batch results have a row for each assignment."""
    item = _column(table, "hitid")
    answers = starting(table, "Answer.")
    if item is None or not answers:
        return None
    questions = _with_buttons_joined([each for column in answers for each in _unpacked(column)])
    unusable = rows_with(_column(table, "assignmentstatus"), rejected=["rejected"])
    # To reject work by uploading the file, a requester types a reason under Reject.
    if (reasons := table.find("Reject")) is not None:
        unusable["rejected"] = unusable.get("rejected", False) | ~reasons.empty()
    added = [column for column in questions if table.find(column.name) is None]
    table = replace(table, columns=[*table.columns, *added])
    own = [*starting(table, "Input."), *table.called(GOLD)]
    labeler = _column(table, "workerid")
    return ExportLayout("MTurk", table, item, labeler, questions, own, unusable, separator=r"\|")


def _column(table: Table, name: str) -> Column | None:
    return next(iter(table.called([name])), None)


def _unpacked(column: Column) -> list[Column]:
    """Split `Answer.taskAnswers`, in which a crowd form puts all its fields as JSON."""
    if column.name.lower() != "answer.taskanswers":
        return [column]
    try:
        forms = [flat_cells(json.loads(value)[0]) if value else {} for value in column.values]
    except OTHER_JSON:
        return [column]
    return [
        replace(column.with_values([form.get(key, "") for form in forms]), name=f"Answer.{key}")
        for key in dict.fromkeys(key for form in forms for key in form)
    ]


def _with_buttons_joined(answers: list[Column]) -> list[Column]:
    """Join radio buttons such as `Answer.pet.cat` and `Answer.pet.dog` into `Answer.pet`."""
    groups = defaultdict(list)
    for column in answers:
        is_button = column.name.count(".") > 1 and set(column.keys) <= {*TRUE, fold("false"), ""}
        name = ".".join(column.name.split(".")[:2])
        groups[name if is_button else column.name].append(column)
    questions = []
    for name, buttons in groups.items():
        pressed = np.array([button.holds(TRUE) for button in buttons])
        if len(buttons) == 1 or pressed.sum(axis=0).max() > 1:  # check boxes are each a question
            questions += buttons
        else:
            values = ["", *(button.name[len(name) + 1 :] for button in buttons)]
            index = np.where(pressed.any(axis=0), pressed.argmax(axis=0) + 1, 0)
            questions.append(tidy_column(name, values, index, buttons[0].places))
    return questions


def toloka_layout(table: Table) -> ExportLayout | None:
    """Toloka's assignments have a row for each task that a worker answered."""
    inputs = starting(table, "INPUT:")
    questions = starting(table, "OUTPUT:")
    if not inputs or not questions:
        return None
    item = table.find("ASSIGNMENT:task_id")
    if item is None and len(inputs) == 1:
        item = inputs[0]
    elif item is None and all(column.exact for column in inputs):
        rows = ([column[row] for column in inputs] for row in range(table.rows))
        ids = [" | ".join(cells) if any(cells) else "" for cells in rows]
        item = text_column("INPUT", ids, inputs[0].places)
        table = replace(table, columns=[*table.columns, item])
    unusable = rows_with(
        table.find("ASSIGNMENT:status"),
        rejected=["rejected"],
        expired=["expired"],
        skipped=["skipped"],
        unfinished=["active"],
    )
    controls = {
        question.name: answers
        for question in questions
        if (answers := table.find("GOLDEN:" + question.name.partition(":")[2])) is not None
    }
    labeler = first_of(table, "ASSIGNMENT:worker_id", "ASSIGNMENT:user_id")
    own = [*inputs, *table.called(GOLD)]
    comma = r"(?<!\\),(?! )"  # an array has no space after its commas, as a phrase does
    return ExportLayout(
        "Toloka", table, item, labeler, questions, own, unusable, controls, separator=comma
    )


def appen_layout(table: Table) -> ExportLayout | None:
    """The full report of Appen, once CrowdFlower and Figure Eight, has a row for each judgment."""
    item = table.find("_unit_id")
    if item is None or first_of(table, "_worker_id", "_trusted_judgments") is None:
        return None
    free = [
        column
        for column in table.columns
        if column.name and not column.name.startswith("_")
        if not column.name.lower().endswith(("_gold", "_gold_reason"))
    ]
    controls = {
        column.name: _right_answers(answers, table.find("_golden"))
        for column in free
        if (answers := table.find(f"{column.name}_gold")) is not None
    }
    unusable = rows_with(table.find("_tainted"), tainted=["true"])
    labeler = table.find("_worker_id")
    return ExportLayout(
        "Appen",
        table,
        item,
        labeler,
        free,
        free,
        unusable,
        controls,
        mixed=True,
        separator=r"\r?\n",
    )


def _right_answers(answers: Column, golden: Column | None) -> Column:
    """Keep the answers of test questions. One that accepts several, a line each, has no label."""
    answers = answers.with_values(["" if "\n" in value else value for value in answers.values])
    return answers if golden is None else answers.only(golden.holds(TRUE))


def prodigy_layout(table: Table) -> ExportLayout | None:
    """Prodigy's annotations have a JSON object for each answer."""
    answer = table.find("answer")
    if answer is None or first_of(table, "_annotator_id", "_session_id", "_task_hash") is None:
        return None
    if not set(answer.keys) <= {"accept", "reject", "ignore", ""}:
        return None
    labeler = _prodigy_annotators(table)
    label = table.find("label")
    unusable = rows_with(answer, skipped=["ignore"])
    # Accepting a task of marked spans only submits it, so there the answer is no vote.
    is_manual = table.find("spans") is not None and table.find("tokens") is not None
    questions = [] if is_manual else [answer]
    if (choice := table.find("accept")) is not None:
        questions = [choice]
        unusable |= rows_with(answer, rejected=["reject"])
        item = first_of(table, "id", "meta.id", "_input_hash", "_task_hash", "text")
    elif label is None or len(label.values) == 1:
        item = first_of(table, "id", "meta.id", "_task_hash", "_input_hash", "text")
    else:  # an input may be asked about once for each label
        item = table.find("_task_hash")
    own = [
        # `label` is what the annotator was asked about, and must not pass for the gold.
        replace(column, name="proposed_label") if column is label else column
        for column in table.columns
        if not column.name.startswith(("_", "config."))
        and column.name not in ("answer", "accept", "options", "spans", "tokens")
    ]
    return ExportLayout("Prodigy", table, item, labeler, questions, own, unusable)


def _prodigy_annotators(table: Table) -> Column:
    """Say who gave each answer. Those outside any named session are all one person's."""
    ids = list(filter(None, map(table.find, ("_annotator_id", "_session_id"))))
    if ids and not ids[0].empty().any():
        return ids[0]
    who = [next((c[row] for c in ids if c[row]), "annotator") for row in range(table.rows)]
    return text_column(ids[0].name if ids else "_annotator_id", who, table.columns[0].places)
