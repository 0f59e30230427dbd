"""Bringing the log up to date with what each source of labels says at this call."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from votebound_core.data.task import LabelSource, Task
from votebound_core.data.votes import NONE, Codes
from votebound_core.errors import InputError
from votebound_core.limits import check_shape
from votebound_core.notes import Note, note
from votebound_core.review.log import AnswerLog, AnswerSource, Kind
from votebound_core.review.review import Review
from votebound_core.wording import counted, listed
from votebound_io.cells import MARKERS, blank_keys, fold, listing, option, telling_apart
from votebound_io.formats.arrays import cell_text
from votebound_io.options import ReadOptions
from votebound_io.review.batches import Filled
from votebound_io.review.items import ReviewItems
from votebound_io.review.state import LABEL_OPTIONS, UNKNOWN, RememberedInput, file_source

IN_VOTES: tuple[Kind, ...] = ("column", "control")
_CERTAIN: tuple[Kind, ...] = ("batch", "file", "values")  # the user gave these as true labels
_FORGETTABLE: tuple[Kind, ...] = ("file", "values", "unknown")


def describe(kind: Kind, name: str) -> str:
    """Name a source within a sentence."""
    return {
        "column": f"the column {name!r}",
        "control": f"the control questions in {name!r}",
        "values": f"the {name} given in Python",
        "unknown": f"a source that an earlier version did not record ({name})",
    }.get(kind, name)


def with_gold_values(task: Task, labels: Sequence[object], reading: ReadOptions) -> Task:
    """Add these true labels, which overrule any that the table itself holds."""
    texts = [cell_text(label).strip() for label in labels]
    blank = blank_keys(reading.abstain) | MARKERS
    with telling_apart(task.classes):
        classes = {fold(name): name for name in task.classes}
        for text in sorted(set(texts)):
            if fold(text) not in blank:
                classes.setdefault(fold(text), text)
        check_shape(0, 0, len(classes))
        by_key = {key: code for code, key in enumerate(classes)}
        codes = {text: by_key.get(fold(text), NONE) for text in set(texts)}
    given = np.array([codes[text] for text in texts], dtype=np.int8)
    rows = np.flatnonzero(given != NONE)
    sources = (*task.label_sources, LabelSource("gold", "", rows, given[rows]))
    return replace(task, classes=tuple(classes.values()), label_sources=sources)


def given_labels(
    items: ReviewItems, files: Sequence[Path], folder: Path | None
) -> dict[AnswerSource, Codes]:
    """Return what each source of this call says of every row. `files` were passed as gold."""
    by_name = {str(path): file_source(path, folder) for path in files}
    given: dict[AnswerSource, Codes] = {}
    for each in items.task.label_sources:
        if each.kind in ("column", "control"):
            source = AnswerSource(each.kind, each.name)
        else:  # a batch of an old review goes by the name of its folder
            file = by_name.get(each.name) or by_name.get(str(Path(each.name).parent))
            source = file or AnswerSource("values", each.kind)
        labels = items.labels_of(each)
        given[source] = np.where(labels == NONE, given.get(source, labels), labels)
    return given


def with_given(log: AnswerLog, given: dict[AnswerSource, Codes], time: int) -> AnswerLog:
    """Have each source say what it says now. A column that is not there says nothing."""
    for source in log.sources:
        if source.kind in IN_VOTES and source not in given:
            log = log.withdraw(source, time)
    for source, labels in given.items():
        # Values have no name to tell an edited dict from a second one, so they only add or change.
        before = log.said_by(source) if source.kind == "values" else labels
        log = log.restate(source, np.where(labels == NONE, before, labels), time)
    return log


def with_batches(log: AnswerLog, files: Sequence[Filled], time: int) -> AnswerLog:
    """Log each answer that is new in the batches. An empty cell takes nothing back.

    A file also takes the place of what the same person said in that batch in a file that is gone,
    and a name takes the place of another on the same rows of a file.
    """
    present = [AnswerSource("batch", f.path.name, (), f.batch, f.reviewer) for f in files]
    answered = {s: f.rows[f.answers != NONE] for s, f in zip(present, files, strict=True)}
    for source, file in zip(present, files, strict=True):
        rows, labels = file.rows[file.answers != NONE], file.answers[file.answers != NONE]
        if (is_new := labels != log.said_by(source)[rows]).any():
            log = log.add(source, rows[is_new], labels[is_new], time)
        for other in log.sources:
            is_gone = other not in present and other.reviewer == source.reviewer
            if other.batch == source.batch and (is_gone or other.name == source.name):
                replaced = np.setdiff1d(rows, answered.get(other, ()))
                if len(replaced := replaced[log.said_by(other)[replaced] != NONE]):
                    log = log.add(other, replaced, np.full(len(replaced), NONE), time)
    return log


def with_sources_found(log: AnswerLog, time: int) -> AnswerLog:
    """Drop a label of unknown source once a known one answers its row, and so can withdraw it."""
    for source in log.sources:
        if source.kind == "unknown":
            found = log.answers_of(*IN_VOTES, *_CERTAIN) != NONE
            log = log.restate(source, np.where(found, NONE, log.said_by(source)), time)
    return log


def notes_on_change(old: Review, new: Review, items: ReviewItems) -> Iterator[Note]:
    """Say which labels this call has withdrawn, what follows, and which labels are in doubt."""
    before, log = old.log, new.log
    for source in before.sources:
        if source.kind not in (*IN_VOTES, *_FORGETTABLE):
            continue
        # A label of unknown source that leaves its row answered has only found its source.
        after = log.answers if source.kind == "unknown" else log.said_by(source)
        if count := int(np.count_nonzero((before.said_by(source) != NONE) & (after == NONE))):
            yield note("labels_withdrawn", count=count, source=describe(source.kind, source.name))
    if len(rows := log.overruled()):
        yield note("gold_overrules", count=len(rows), ids=items.ids(rows))
    unknown = before.answers_of("unknown")
    typed = log.answers_of("batch")
    replaced = (unknown >= 0) & (typed != NONE) & (typed != unknown) & (typed == log.answers)
    if len(rows := np.flatnonzero(replaced)):
        yield note("unknown_replaced", count=len(rows), ids=items.ids(rows))
    if count := log.counts().get(UNKNOWN, 0):
        yield note("unknown_source", count=count, name=UNKNOWN.name)
    audit = new.progress.audit
    if old.progress.audit and not audit:
        yield note("review_afresh")
    elif audit and log.has_withdrawn(before) and len(rows := audit.left_out(log.answers)):
        yield note("withdrawn_asked", count=len(rows))


def with_forgotten(
    log: AnswerLog,
    names: Iterable[str],
    given: Collection[AnswerSource],
    folder: Path | None,
    time: int,
) -> AnswerLog:
    for source in [_to_forget(log, name, folder) for name in names]:
        if source.kind == "file" and any(map(source.is_same, given)):
            raise InputError(
                f"{source.name} is named by `--forget`, and is also passed as gold or corrections; "
                "leave out one of the two"
            )
        log = log.withdraw(source, time)
    return log


def remembered_labels(
    remembered: RememberedInput, log: AnswerLog, forget: Iterable[str], folder: Path
) -> dict[str, list[Path]]:
    """Return, by option, the files of true labels to read again, so that their edits count."""
    forgotten = [_to_forget(log, name, folder) for name in forget]
    files: dict[str, list[Path]] = {}
    for role in LABEL_OPTIONS:
        for path in remembered.paths(role, folder):
            if path.exists() and not any(map(file_source(path, folder).is_same, forgotten)):
                files.setdefault(role, []).append(path)
    return files


def _to_forget(log: AnswerLog, name: str, folder: Path | None) -> AnswerSource:
    """Find a source by where it is, by the name that it was given under, or by its file's name."""
    known = [source for source in log.sources if source.kind in _FORGETTABLE]
    wanted = file_source(Path(name), folder)
    for matches in (
        [source for source in known if source.is_same(wanted)],
        [source for source in known if source.name == wanted.name],
        [source for source in known if Path(source.name).name == wanted.name],
    ):
        if len(matches) > 1:
            paths = listed([each.places[0] if each.places else each.name for each in matches])
            raise InputError(f"`--forget` could mean any of {paths}; give its full path")
        if matches:
            return matches[0]
    names = [source.name for source in known if (log.said_by(source) != NONE).any()]
    others = f"labels from {listed(names, 40)}" if names else "none from any file"
    raise InputError(
        f"this review has no labels from {listing([name])} to forget; it has {others}. "
        "A column's labels go when the column is removed or ignored"
    )


def require_rows_to_ask(log: AnswerLog, budget: int) -> None:
    """Refuse to end a review unasked on labels that nobody has said are a person's."""
    open_rows = np.count_nonzero(log.answers == NONE)
    not_vouched_for = np.count_nonzero(log.answers_of(*_CERTAIN) == NONE)
    if not open_rows <= budget < not_vouched_for:
        return
    counts = {source: n for source, n in log.counts().items() if source.kind not in _CERTAIN}
    source = max(counts, key=counts.__getitem__)
    raise InputError(
        f"nothing is left to ask, since {counted(counts[source], 'label')} from "
        f"{describe(source.kind, source.name)} would be taken for a person's. {_advice(source)}"
    )


def _advice(source: AnswerSource) -> str:
    if source == UNKNOWN:
        return (
            "If a person gave them, pass their file again with `--gold FILE`. If not, withdraw "
            f"them with `--forget {source.name}`"
        )
    if source.kind == "control":
        return "If a model or a labeler gave them, export the votes without that mark"
    return (
        f"If a model gave them, leave them out with {option('ignore', source.name)}, or rename the "
        "column after the model, so that it is one more labeler. Only if a person gave them, say "
        "so by passing the table again with `--gold FILE`"
    )
