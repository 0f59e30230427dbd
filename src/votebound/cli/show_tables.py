"""Printing what the commands find in one table of votes."""

from collections import Counter
from pathlib import Path

from votebound.cli.printing import complain, print_fields, print_json, print_table, say
from votebound.results import INSPECT_CONFIDENCE, Check, Inspection
from votebound.views import result as sentences
from votebound_core.data.votes import NONE
from votebound_core.drift import Drift
from votebound_core.notes import Note
from votebound_core.result import Result
from votebound_core.rules.labels import Labels
from votebound_core.wording import at_least, at_most, counted, level, percent

GROUPS_MISLEAD = (
    "If the rows come in groups, such as queries, name their column with `--group`. Otherwise new "
    "groups can look like changed members."
)


def print_result(name: str, result: Result, *more: tuple[str, str]) -> None:
    say(f"{name}: {sentences.sizes(result)}")
    print_fields([*sentences.paragraphs(result), *more])
    say()
    _print_tables(sentences.tables(result))


def show_labelers(found: Inspection, as_json: bool) -> None:
    task, rows = found.task, found.labeler_rows()
    if as_json:
        for row in rows:
            print_json(row)
        for note in task.notes:
            complain(note.text())
        return
    gold = counted(int((task.gold != NONE).sum()), "gold label")
    say(f"{task.name}: {counted(len(task.gold), 'item')}, {counted(len(rows), 'labeler')}, {gold}")
    read = sentences.what_was_read(task.roles, task.classes, task.labelers)
    notes = (note.text() for note in task.notes if note.code not in sentences.UNDER_READ)
    print_fields([("Read", read), *(("Note", text) for text in notes)])
    say()
    shares = ("coverage", "overlap", "conflict")
    print_table(
        [
            "labeler",
            *shares,
            "gold votes",
            "error",
            f"{level(INSPECT_CONFIDENCE)} interval",
            "copy of",
        ],
        [
            (
                row["labeler"],
                *(percent(row[share]) for share in shares),
                row["gold_votes"],
                "unmeasured" if row["error"] is None else percent(row["error"]),
                f"{at_least(row['error_low'])} to {at_most(row['error_high'])}",
                row["copy_of"],
            )
            for row in rows
        ],
    )
    say()
    say(
        "Coverage is the share of the items on which a labeler votes. Overlap is the share on which"
    )
    say("another votes too, and conflict the share on which another votes otherwise.")


def show_labeling(labels: Labels, notes: list[Note], drift: Drift, out: Path | None) -> None:
    """Say on standard error how `predict` went, and whom to ask next."""
    for note in notes:
        complain(note.text())
    for note in drift.notes:
        complain(f"warning: {note.text()}")
    if drift.changed:
        complain("The rule's certificate may no longer hold; `votebound check` can renew it.")
    sources = Counter(labels["source"])
    if out:
        settled = counted(sources.total() - sources["pending"], "label")
        guessed = f"; {sources['fallback']:,} by fallback, for a tie or no votes"
        complain(f"Wrote {settled} to {out}{guessed if sources['fallback'] else ''}.")
    for member, count in Counter(filter(None, labels.get("ask", ()))).items():
        complain(f"{counted(count, 'row')} pending: add the votes of {member}, and predict again.")


def show_check(found: Check) -> None:
    say(f"{found.task}: {counted(found.items, 'item')}")
    fields = []
    if found.drift is not None:
        changes = [("Changed", note.text()) for note in found.drift.changed.values()]
        fields += changes or [("Members", "No member votes differently than it did.")]
        fields += [("Items", found.drift.class_mix.text())] if found.drift.class_mix else []
    fields.append(
        ("Certificate", sentences.certificate_sentence(found.certificate, "of the new file"))
    )
    fields += [("Note", note.text()) for note in found.notes]
    if found.drift and found.drift.changed and not found.grouped:
        fields.append(("Note", GROUPS_MISLEAD))
    print_fields([*fields, ("Result", _verdict(found))])
    say()
    _print_tables(sentences.class_table(found.certificate))


def _verdict(found: Check) -> str:
    if found.drift and found.drift.changed:
        return "Failed: a member has changed."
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


def _print_tables(tables: list[sentences.TextTable]) -> None:
    for table in tables:
        print_table(table.header, table.rows, indent=2)
        print_fields([("", table.caption)])
        say()
