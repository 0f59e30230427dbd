"""What `inspect`, `bound`, `predict` and `check` say of one table of votes."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from votebound.results import Bound, Check, Inspection, Predictions
from votebound.views import Paragraphs, Section, TextTable
from votebound.views.result import (
    UNDER_READ,
    certificate_sentence,
    class_table,
    result_section,
    sizes,
    what_was_read,
)
from votebound_core.certificates.binomial import LABELER_CONFIDENCE
from votebound_core.data.votes import NONE
from votebound_core.drift import Drift
from votebound_core.wording import at_least, at_most, counted, level, percent

GROUPS_MISLEAD = (
    "If the rows come in groups, such as queries, name their column with `--group`. Otherwise new "
    "groups can look like changed members."
)


def inspect_section(found: Inspection) -> Section:
    task = found.task
    rows = found.labeler_rows()
    heading = f"{task.name}: {sizes(len(task.gold), len(rows), int((task.gold != NONE).sum()))}"
    paragraphs = [("Read", what_was_read(task.roles, task.classes, task.labelers))]
    paragraphs += [("Note", note.text()) for note in task.notes if note.code not in UNDER_READ]
    return Section(heading, paragraphs, [_labeler_table(rows)] if rows else [])


def _labeler_table(rows: Sequence[dict[str, Any]]) -> TextTable:
    """List the labelers, without the columns that would say nothing of any of them."""
    columns: dict[str, Sequence[object]] = {
        "labeler": [row["labeler"] for row in rows],
        "coverage": [percent(row["coverage"]) for row in rows],
    }
    caption = "Coverage is the share of the items on which a labeler votes."
    if len(rows) > 1:
        columns["overlap"] = [percent(row["overlap"]) for row in rows]
        columns["conflict"] = [percent(row["conflict"]) for row in rows]
        caption += (
            " Overlap is the share on which another votes too, and conflict the share on which "
            "another votes otherwise."
        )
    if any(row["gold_votes"] for row in rows):
        columns["gold votes"] = [row["gold_votes"] for row in rows]
        columns["error"] = [percent(row["error"]) for row in rows]
        columns[f"{level(LABELER_CONFIDENCE)} interval"] = [_interval(row) for row in rows]
    if any(row["copy_of"] for row in rows):
        columns["copy of"] = [row["copy_of"] for row in rows]
    return TextTable.of_columns("Labelers", columns, caption)


def _interval(row: dict[str, Any]) -> str:
    if not row["gold_votes"]:
        return "unmeasured"
    return f"{at_least(row['error_low'])} to {at_most(row['error_high'])}"


def bound_section(found: Bound) -> Section:
    """Give the result of a committee that the user named, and what its error rates alone prove."""
    section = result_section(found.task, found.result)
    section.paragraphs.append(("Rates alone", _rates_alone(found)))
    return section


def _rates_alone(found: Bound) -> str:
    alone = found.rates_alone
    if alone is None:
        return "Worked out only for two classes, no missing votes and a committee of odd size."
    return (
        f"From the error rates alone, this majority could err at up to {at_most(alone.majority)} "
        f"(at the median member's {alone.median:.1%} if the mistakes are nested), and no rule "
        f"could promise less than the best member's {alone.best_single:.1%}. Only the members' "
        "disagreement proves more."
    )


def predict_messages(found: Predictions, out: Path | None) -> Iterator[str]:
    """Say how `predict` went, and whom to ask next."""
    for note in found.notes:
        yield note.text()
    for note in found.drift.notes:
        yield f"warning: {note.text()}"
    if found.drift.changed and not found.saved.findings.from_review:
        yield "The rule's certificate may no longer hold; `votebound check` can renew it."
    sources = Counter(found.columns["source"])
    if out:
        settled = counted(sources.total() - sources["pending"], "label")
        guessed = f"; {sources['fallback']:,} by fallback, for a tie or no votes"
        yield f"Wrote {settled} to {out}{guessed if sources['fallback'] else ''}."
    for member, count in Counter(filter(None, found.columns.get("ask", ()))).items():
        yield f"{counted(count, 'row')} pending: add the votes of {member}, and predict again."


def check_section(found: Check) -> Section:
    paragraphs = _drift(found.drift) if found.drift else []
    paragraphs.append(("Certificate", certificate_sentence(found.certificate, "of the new file")))
    paragraphs += [("Note", note.text()) for note in found.notes]
    if found.member_changed and not found.grouped:
        paragraphs.append(("Note", GROUPS_MISLEAD))
    paragraphs.append(("Result", _verdict(found)))
    heading = f"{found.task}: {counted(found.items, 'item')}"
    return Section(heading, paragraphs, class_table(found.certificate))


def _drift(drift: Drift) -> Paragraphs:
    paragraphs = [("Changed", note.text()) for note in drift.changed.values()]
    if not paragraphs:
        paragraphs.append(("Members", "No member votes differently than it did."))
    if drift.class_mix:
        paragraphs.append(("Items", drift.class_mix.text()))
    return paragraphs


def _verdict(found: Check) -> str:
    if found.member_changed:
        return "Failed: what the rule reads has changed."
    if found.verdict == "no_drift":
        return "No drift. The error was not measured, since that needs gold labels."
    low, high = found.certificate.error_low, found.certificate.certified_error
    if low is None or high is None:
        return "Inconclusive: the error has no certificate; see the note above."
    if found.max_error is None:
        if found.verdict == "passed":
            return f"Passed: the error is at most {at_most(high)}. `--max-error` sets a limit."
        return (
            f"Failed: the error is at least {at_least(low)}, and the rule was certified for at "
            f"most {at_most(found.earlier_limit or 0)}. Only `--max-error` makes this exit with 1."
        )
    allowed = level(found.max_error)
    if found.verdict == "passed":
        return f"Passed: the error is at most {at_most(high)}, within {allowed}."
    if found.verdict == "failed":
        return f"Failed: the error is at least {at_least(low)}, above {allowed}."
    return (
        f"Inconclusive: the error may be anywhere from {at_least(low)} to {at_most(high)}, so it "
        f"may or may not be within {allowed}. {_next_sample(found)}"
    )


def _next_sample(found: Check) -> str:
    certificate, needed = found.certificate, found.labels_needed
    if needed is None:
        if certificate.audit_skipped:
            return "Answer the rows that were skipped."
        return "It is too close to that for any sample of a useful size to tell."
    unit, now = "labels", certificate.audit_rows
    if certificate.audit_groups:
        unit, now = "groups", certificate.audit_groups
    return (
        f"A fresh sample of about {needed:,} {unit}, {needed - now:,} more than this one, would "
        "probably tell. Adding to this one until it passes would void the certificate."
    )
