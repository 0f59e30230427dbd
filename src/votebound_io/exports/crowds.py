"""Amazon Mechanical Turk's batch results, with a row for each assignment.

Toloka's assignments, with a row for each task that a worker answered.

The full report of Appen, once CrowdFlower and Figure Eight, with a row for each judgment.
"""

import json
from collections import defaultdict
from dataclasses import replace

import numpy as np

from votebound_io.cells import fold
from votebound_io.exports.export import TRUE, ExportLayout, first_of, recoded, rows_with, starting
from votebound_io.formats.json_rows import flat_cells
from votebound_io.names import GOLD
from votebound_io.table import Column, Table, text_column, tidy_column


def mturk_layout(table: Table) -> ExportLayout | None:
    item, labeler = _column(table, "hitid"), _column(table, "workerid")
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
    return ExportLayout("MTurk", table, item, labeler, questions, own, unusable)


def _column(table: Table, name: str) -> Column | None:
    return next(iter(table.called([name])), None)


def _unpacked(column: Column) -> list[Column]:
    """Split `Answer.taskAnswers`, in which a crowd form puts all its fields as JSON."""
    if column.name.lower() != "answer.taskanswers":
        return [column]
    try:
        forms = [flat_cells(json.loads(value)[0]) if value else {} for value in column.values]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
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
        pressed = np.array([button.holds(TRUE) for button in buttons]) if buttons[1:] else None
        if pressed is None or pressed.sum(axis=0).max() > 1:
            questions += buttons
        else:
            values = ["", *(button.name[len(name) + 1 :] for button in buttons)]
            index = (pressed.argmax(axis=0) + 1) * pressed.any(axis=0)
            questions.append(tidy_column(name, values, index, buttons[0].places))
    return questions


def toloka_layout(table: Table) -> ExportLayout | None:
    inputs, questions = starting(table, "INPUT:"), starting(table, "OUTPUT:")
    if not inputs or not questions:
        return None
    item = table.find("ASSIGNMENT:task_id")
    if item is None and len(inputs) == 1:
        item = inputs[0]
    elif item is None and all(column.exact for column in inputs):
        cells = [[column[row] for column in inputs] for row in range(table.rows)]
        item = text_column(
            "INPUT", [" | ".join(c) if any(c) else "" for c in cells], inputs[0].places
        )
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
    return ExportLayout("Toloka", table, item, labeler, questions, own, unusable, controls)


def appen_layout(table: Table) -> ExportLayout | None:
    item, labeler = table.find("_unit_id"), table.find("_worker_id")
    if item is None or (labeler is None and table.find("_trusted_judgments") is None):
        return None
    free = [
        column
        for column in table.columns
        if column.name and not column.name.lower().startswith("_")
        if not column.name.lower().endswith(("_gold", "_gold_reason"))
    ]
    controls = {
        column.name: _right_answers(answers, table.find("_golden"))
        for column in free
        if (answers := table.find(f"{column.name}_gold")) is not None
    }
    unusable = rows_with(table.find("_tainted"), tainted=["true"])
    return ExportLayout("Appen", table, item, labeler, free, free, unusable, controls, mixed=True)


def _right_answers(answers: Column, golden: Column | None) -> Column:
    """Keep the answers of test questions. One that accepts several, a line each, has no label."""
    answers = answers.with_values(["" if "\n" in value else value for value in answers.values])
    if golden is None:
        return answers
    return recoded(answers, np.where(golden.holds(TRUE), answers.index.astype(int), -1))
