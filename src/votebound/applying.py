"""Using a saved rule on new items: labeling them, and checking that the rule still fits."""

import warnings
from collections.abc import Mapping, ValuesView
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from votebound.options import (
    Embeddings,
    Names,
    Pairs,
    PathName,
    TablesLike,
    VotesLike,
    as_path,
    as_source,
    database_location,
    one_table,
    options_among,
)
from votebound.public import public
from votebound.results import Check, CheckResult, Predictions
from votebound.values import labels_frame, rows_read, with_index_of
from votebound_core.certificates.audit import (
    Certificate,
    certify_unchanged,
)
from votebound_core.certificates.learned import reuses_gold
from votebound_core.data.task import Task
from votebound_core.data.votes import NONE, votes_per_row
from votebound_core.drift import Drift, find_drift
from votebound_core.errors import DriftWarning, InputError
from votebound_core.notes import Note, note
from votebound_core.rules.labels import Labels, label_task
from votebound_core.saved_rule import SavedRule, read_rule
from votebound_core.settings import Settings, as_share
from votebound_core.wording import in_python, listed
from votebound_io.options import ReadOptions
from votebound_io.tasks import read_votes
from votebound_io.writing import write_table

if TYPE_CHECKING:
    import pandas as pd

    from votebound.classifier import CommitteeClassifier


def _predictions_frame(found: Predictions) -> "pd.DataFrame":
    warn_of_drift(found.drift)
    fitted = found.saved.findings.python
    own_classes = None if fitted is None else fitted.classes
    frame = labels_frame(found.columns, found.saved.rule.classes, found.notes, own_classes)
    return with_index_of(found.source, frame, len(frame))


@public(_predictions_frame)
def predict(
    rule: "PathName | CommitteeClassifier",
    table: VotesLike,
    probabilities: bool = False,
    *,
    out: PathName | None = None,
    id: str | None = None,
    labelers: Names | None = None,
    classes: Names | None = None,
    group: str | None = None,
    join: bool = False,
    abstain: Names | int | None = None,
    threshold: float | None = None,
    ignore: Names | None = None,
    item: str | None = None,
    labeler: str | None = None,
    vote: str | None = None,
    repeats: str = ReadOptions.repeats,
    where: Names | Mapping[str, object] | None = None,
    counts: Names | None = None,
    confidences: Pairs | None = None,
    text: Names | None = None,
    embeddings: Embeddings | None = None,
    encoding: str = ReadOptions.encoding,
    sheet: str | None = None,
) -> Predictions:
    """Label a table with a saved rule, and return a data frame of labels.

    With a cascade, a row that needs a member whose column is absent is left `pending`.

    Args:
        rule: The path of a saved rule, or a fitted classifier.
        table: The votes, as a path or a data frame. It needs only the members' columns.
        out: A file to which the labels are also written.
    """
    reading = options_among(locals(), ReadOptions)
    saved, source = _saved(rule), one_table(table, join)
    task = _read_for(saved, source, reading, may_be_absent=saved.rule.method == "cascade")
    drift = watch(saved, task)
    labels = label_task(saved.rule.with_seats_of(task), task, probabilities)
    if out is not None:
        write_table(as_path(out), labels, reading.files_read(source, as_source(rule)))
    notes = _notes_on_labels(saved, task, labels)
    return Predictions(labels, notes, rows_read(source, task), saved, drift)


def _read_for(saved: SavedRule, source: object, reading: ReadOptions, **how: bool) -> Task:
    """Read what a rule needs of a new table, and nothing else."""
    reading = reading.like(saved.reading)
    if not saved.rule.embedding_size:
        reading = replace(reading, embeddings=None)
    how["all_seats"] = saved.rule.method == "weighted"
    task = read_votes(source, reading, saved.rule.members, saved.rule.classes, **how)
    saved.require_evidence(task)
    return task


def _notes_on_labels(saved: SavedRule, task: Task, labels: Labels) -> list[Note]:
    notes = list(task.notes)
    if saved.findings.from_review:
        notes.append(note("review_rule"))
    if not saved.rule.has_probabilities:
        notes.append(note("no_probabilities"))
    fallbacks = np.flatnonzero(np.array(labels["source"], dtype=object) == "fallback")
    if unvoted := int(np.sum(votes_per_row(task.votes[fallbacks]) == 0)):
        notes.append(note("no_member_votes", count=unvoted))
    return notes


def watch(saved: SavedRule, task: Task) -> Drift:
    """Compare new votes with the rule's memory of its members. Refuse if one has fallen silent."""
    drift = (
        find_drift(saved.findings.reference, saved.rule, task)
        if saved.findings.reference
        else Drift()
    )
    if drift.silent and (saved.reading.counts or saved.reading.repeats == "all"):
        raise InputError(
            "the items have fewer votes than those on which the rule was chosen: hardly any is "
            f"left for {listed(drift.silent, 4)}. Add votes, or choose a new rule on this table"
        )
    if drift.silent:
        causes = " ".join(drift.changed[member].text() for member in drift.silent)
        unasked = " If a member has not been asked yet, leave its column out of the table."
        raise InputError(
            f"{causes} The labels would not be those of the whole rule. Fill in those votes, or "
            "choose a new rule, leaving that labeler out with `--ignore NAME`."
            + (unasked if saved.rule.method == "cascade" else "")
        )
    return drift


def warn_of_drift(drift: Drift) -> None:
    if drift.notes:
        warnings.warn(" ".join(map(Note.python_text, drift.notes)), DriftWarning, stacklevel=4)


def _check_fields(found: Check) -> CheckResult:
    fields = found.fields()
    fields["notes"] = list(map(in_python, fields["notes"]))
    return fields


@public(_check_fields)
def check(
    rule: "PathName | CommitteeClassifier",
    table: VotesLike,
    max_error: float | str | None = None,
    *,
    db: PathName | None = None,
    confidence: float = Settings.confidence,
    random_gold: bool = False,
    seed: int = 0,
    label: str | None = None,
    id: str | None = None,
    labelers: Names | None = None,
    classes: Names | None = None,
    group: str | None = None,
    join: bool = False,
    gold: TablesLike | None = None,
    abstain: Names | int | None = None,
    threshold: float | None = None,
    ignore: Names | None = None,
    item: str | None = None,
    labeler: str | None = None,
    vote: str | None = None,
    repeats: str = ReadOptions.repeats,
    where: Names | Mapping[str, object] | None = None,
    counts: Names | None = None,
    confidences: Pairs | None = None,
    text: Names | None = None,
    embeddings: Embeddings | None = None,
    encoding: str = ReadOptions.encoding,
    sheet: str | None = None,
) -> Check:
    """Test a saved rule on new items: name the members that changed, and certify it on new gold.

    Args:
        rule: The path of a saved rule, or a fitted classifier.
        table: The votes, as a path or a data frame.
        max_error: The highest error that passes, such as 0.1 or "10%". It needs gold labels.
        db: A SQLite path or a PostgreSQL URL. What is found is kept there, for the view `checks`.
    """
    settings, reading = options_among(locals(), Settings), options_among(locals(), ReadOptions)
    saved, allowed = _saved(rule), as_share("max-error", max_error)
    reading = replace(reading, rule_group=saved.findings.group)
    task = _read_for(saved, one_table(table, join), reading, with_gold=True)
    has_gold = bool((task.gold != NONE).any())
    if allowed is not None and not has_gold:
        raise InputError("`--max-error` needs gold labels, in a column `label` or from `--gold`")
    certificate = _certificate(saved, task, settings)
    notes = (*certificate.notes, *task.notes)
    if saved.findings.reference is None:
        drift, notes = None, (note("no_habits"), *notes)
    else:
        drift = find_drift(saved.findings.reference, saved.rule, task)
    found = Check(
        task=task.name,
        items=len(task.gold),
        grouped=task.groups is not None,
        drift=drift,
        certificate=certificate,
        max_error=allowed,
        earlier_limit=saved.findings.certified_error,
        has_gold=has_gold,
        notes=notes,
    )
    if db is not None:
        _store_check(db, saved, found, {"rule": _paths(rule), "file": _paths(table)})
    return found


def _store_check(
    db: PathName, saved: SavedRule, found: Check, paths: dict[str, str | None]
) -> None:
    from votebound_models.checks import add_check  # SQLAlchemy is slow to import
    from votebound_models.database import open_database

    columns = {**found.fields(), **paths, "items": found.items, "max_error": found.max_error}
    with closing(open_database(database_location(db), create=True)) as database:
        add_check(database, saved, columns)


def _paths(given: object) -> str | None:
    """Name the files that were given. A data frame or a classifier has none."""
    several = given.values() if isinstance(given, Mapping) else given
    sources = several if isinstance(several, list | tuple | ValuesView) else [given]
    paths = [str(each) for each in map(as_source, sources) if isinstance(each, Path)]
    return ", ".join(paths) or None


def _certificate(saved: SavedRule, task: Task, settings: Settings) -> Certificate:
    # The estimator knows the rows that it learned from by position, even if they have ids.
    forms = (task, replace(task, ids=None))
    if (task.gold == NONE).all():
        why = note("check_without_gold" if task.corrections is None else "check_without_sample")
    elif saved.findings.is_for_groups and task.groups is None:
        why = note("groups_not_named", column=saved.findings.group or "that is known to hold them")
    elif any(reuses_gold(saved.findings.learned_rows, saved.rule, form) for form in forms):
        why = note("gold_reused")
    else:
        return certify_unchanged(task, settings, saved.rule.with_seats_of(task))
    return Certificate(confidence=settings.confidence, notes=(why,))


def _saved(rule: object) -> SavedRule:
    source = as_source(rule)
    if isinstance(source, Path):
        return read_rule(source)
    if not hasattr(source, "saved_rule_"):
        raise InputError("the rule must be the path of a saved rule, or a fitted classifier")
    return source.saved_rule_
