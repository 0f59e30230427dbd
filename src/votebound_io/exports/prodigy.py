"""Prodigy's annotations, with a JSON object for each answer."""

from dataclasses import replace

from votebound_io.exports.export import ExportLayout, first_of, rows_with
from votebound_io.table import Table, text_column


def layout(table: Table) -> ExportLayout | None:
    answer, labeler = table.find("answer"), first_of(table, "_annotator_id", "_session_id")
    if answer is None or (labeler is None and table.find("_task_hash") is None):
        return None
    if not set(answer.keys) <= {"accept", "reject", "ignore", ""}:
        return None
    if labeler is None:  # without named sessions, one person gave all the answers
        labeler = text_column("_annotator_id", ["annotator"] * table.rows, answer.places)
    choice, label = table.find("accept"), table.find("label")
    unusable = rows_with(answer, skipped=["ignore"])
    if choice is not None:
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
    # Accepting a task of marked spans only submits it, so there the answer is no vote.
    is_manual = table.find("spans") is not None and table.find("tokens") is not None
    questions = [choice] if choice is not None else [] if is_manual else [answer]
    return ExportLayout("Prodigy", table, item, labeler, questions, own, unusable)
