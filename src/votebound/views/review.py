"""The wording of a review's result, for the terminal and for the page."""

import shlex
from pathlib import Path

from votebound.review_result import BatchFile, ReviewResult
from votebound_core.review.log import AnswerSource
from votebound_core.review.rounds import LAST_STAGES, EmptyPromiseError
from votebound_core.wording import at_least, at_most, counted, level, listed, percent
from votebound_io.review.folder import CONFIGURATION
from votebound_io.review.journal import JOURNAL
from votebound_io.review.sources import describe
from votebound_io.review.state import ReviewState

PURPOSES = {
    "learn": "to learn what to trust",
    "audit": "the audit, a random sample that decides where the cut falls",
    "withdrawn": "rows that the audit does not cover, since their labels were withdrawn after it",
    "rest": "the rows past the cut, too unsure to keep the labels from their votes",
    "offset": "the least sure of the kept rows, to make up for undecidable ones",
    "second_look": "a last check of some labels, among rows that are new",
}
ESTIMATES_INTRO = "The labels needed in all. You can change the target until the audit is drawn."
REVIEWER_HEADERS = ("reviewer", "labels", "undecidable", "looked at again", "overturned", "slips")
CLASS_HEADERS = ("class", "labeled so", "true size", "recall", "precision")
CLASS_FOOTNOTE = (
    'Each "at least" is part of the guarantee. The sizes and other shares are estimates.'
)
_AFTERWARDS = {
    "learn": "Up to five batches are for learning. Then come the audit and a last batch or two.",
    "audit": "After it comes a last batch, of the rows that are too unsure, if there are any.",
    "withdrawn": "After it come the rows that are too unsure, if any are left.",
    **dict.fromkeys(LAST_STAGES, "It should be the last batch, or nearly."),
}
_NAMED_IDS = 8

Fields = list[tuple[str, str]]  # labeled paragraphs


def headline(result: ReviewResult) -> str:
    targets = []
    if result.target_error is not None:
        targets.append(f"at most {level(result.target_error)} wrong")
    if result.min_recall:
        targets.append(f"{level(result.min_recall)} recall")
    if result.min_precision:
        targets.append(f"{level(result.min_precision)} precision")
    of_class = f" for {result.target_class}" if result.min_recall or result.min_precision else ""
    goal = f"{' and '.join(targets)}{of_class}, at {level(result.confidence)} confidence"
    return f"{result.task}: {counted(result.items, 'item')}; the target is {goal}"


def guarantee(result: ReviewResult) -> str | None:
    if result.status != "done":
        return None
    claims = []
    if result.certified_error is not None:
        limit = round(result.certified_error * result.items)
        claims.append(
            f"at most {limit:,} of the {counted(result.items, 'label')} "
            f"({at_most(result.certified_error)}) are wrong"
        )
    if result.certified_recall is not None and result.certified_precision is not None:
        claims.append(
            f"the class {result.target_class} has a recall of at least "
            f"{at_least(result.certified_recall)} and a precision of at least "
            f"{at_least(result.certified_precision)}"
        )
    claim = f"With {level(result.confidence)} confidence, {', and '.join(claims)}"
    if result.undecidable:
        claim += f", counting {counted(result.undecidable, 'undecidable row')} as wrong"
    if not result.slip_allowance:
        return f"{claim}, given that a person's labels are right."
    return (
        f"{claim}, given that people's settled labels are right. The audit allows for random "
        f"slips on up to {percent(result.slip_allowance)} of its rows."
    )


def unrelated_labels(source: AnswerSource, count: int) -> str:
    """Say why the review stops at one person's labels in a batch, and how to go on."""
    whose = f"{source.reviewer}'s" if source.reviewer else "the"
    where = {"ask": "that `ask` gave", JOURNAL: "on the page"}.get(source.name, f"in {source.name}")
    return (
        f"{whose} {counted(count, 'label')} {where} bear no relation to the votes, as when one "
        "class is filled down or a column is pasted in another order. Nothing has been learned "
        "from them. Label those rows again, or if the labels are right, pass `--trust-labels`"
    )


def reviewer_rows(result: ReviewResult) -> list[tuple[str, ...]]:
    """Return each reviewer's figures, once a review is done in which people gave their names."""
    if result.status != "done" or not any(each["name"] for each in result.reviewers):
        return []
    counts = ("labels", "undecidable", "checked", "overturned")
    return [
        (
            each["name"] or "(no name)",
            *(f"{each[name]:,}" for name in counts),
            "-" if result.slip_rate is None else f"about {percent(each['slip_rate'])}",
        )
        for each in result.reviewers
    ]


def empty_promise(error: EmptyPromiseError, state: ReviewState) -> str:
    """Say why the review stops before its audit, and how to go on."""
    commonest = state.classes[error.commonest]
    others = [name for name in state.classes if name != commonest]
    name = shlex.quote(others[0]) if len(others) == 1 else "NAME"
    return (
        f"only about {percent(error.share)} of the rows are of another class than {commonest}, so "
        "to give that class to every row would meet the target, and find none of the others. Go "
        f"on with `--class {name} --min-recall 90%` to find most of a class, or with a lower "
        f"`--target-error`. If only the error matters, pass `--class {name} --min-recall 0`. The "
        "labels so far are kept"
    )


def class_rows(result: ReviewResult) -> list[tuple[str, ...]]:
    return [
        (
            each["class"],
            f"{each['delivered']:,}",
            f"{each['size']:,}",
            _with_limit(each["recall"], each["recall_low"]),
            _with_limit(each["precision"], each["precision_low"]),
        )
        for each in result.by_class
    ]


def _with_limit(share: float | None, low: float | None) -> str:
    return percent(share) if low is None else f"{percent(share)} (at least {at_least(low)})"


def summary(result: ReviewResult) -> Fields:
    """Say where the review stands, what to do next, and what else the user should know."""
    notes = [("Note", each) for each in result.notes]
    if result.guarantee is None:
        return [*work_so_far(result), *_next_step(result), *notes]
    rule = result.rule and f"{result.rule}, for `votebound predict` on new items"
    files = {"Labels": result.labels_file, "Report": result.report, "Rule": rule}
    written = [(name, path) for name, path in files.items() if path]
    return [("Done", result.guarantee), *work_so_far(result), *written, *notes]


def estimate_rows(result: ReviewResult) -> list[tuple[str, str, str]]:
    """Return each target with the labels that it needs, and a mark on the user's own."""
    rows = []
    for each in result.estimates:
        recall = each["min_recall"]
        is_own = (each["target_error"] == result.target_error) and recall in (
            None,
            result.min_recall,
        )
        target = level(each["target_error"] or 0) if recall is None else f"{level(recall)} recall"
        count = each["human_labels"]
        if is_own and result.status == "waiting":  # the awaited batch may be larger than that
            count = result.expected_human_labels or count
        rows.append((target, _share(count, result), "yours" if is_own else ""))
    return rows


def work_so_far(result: ReviewResult) -> Fields:
    fields = [("Labeled", _labeled(result))]
    if result.batches <= 1 or result.status == "done":  # between those it would only be noise
        fields.insert(0, ("Learns from", "; ".join(result.learns_from)))
    if result.label_sources:
        given = "; ".join(
            f"{each['labels']:,} from {describe(each['kind'], each['name'])}"
            for each in result.label_sources
        )
        fields.append(("Given", f"{given}. These count as a person's labels."))
    if result.audit_rows:
        rows = counted(result.audit_rows, "row")
        fields.append(("Audit", f"The votes had {result.audit_errors:,} of its {rows} wrong."))
    if result.status == "done" and result.slip_rate is not None:
        fields.append(("Slips", _slips(result)))
    return fields


def _slips(result: ReviewResult) -> str:
    checked, overturned = (
        sum(r[name] for r in result.reviewers) for name in ("checked", "overturned")
    )
    errors = result.slip_errors or 0
    return (
        f"People slipped on about {percent(result.slip_rate)} of {counted(result.looks, 'look')}. "
        f"Later looks overturned {overturned:,} of the {checked:,} that were checked. Slips that "
        f"remain probably add about {counted(round(errors), 'wrong label')} "
        f"({percent(errors / result.items)}), which the guarantee does not cover."
    )


def _labeled(result: ReviewResult) -> str:
    if result.status == "done":
        batches = "1 batch" if result.batches == 1 else f"{result.batches} batches"
        return f"{_share(result.human_labels, result)} by a person, in {batches}"
    so_far = f"{result.human_labels:,} so far"
    if result.expected_human_labels is None:
        return so_far
    about = "" if result.stage in LAST_STAGES else "about "
    return f"{so_far}, of {about}{_share(result.expected_human_labels, result)} in all"


def _next_step(result: ReviewResult) -> Fields:
    assert result.stage is not None and result.batch is not None
    files, purpose = result.batch_files, PURPOSES[result.stage]
    is_shared = len(files) > 1 or files[0]["reviewer"] is not None
    if is_shared:
        fields = [
            (f"Batch {result.batches}", f"{counted(result.missing_rows, 'open row')}: {purpose}")
        ]
        fields += [("To do", _to_do(each)) for each in files]
    else:
        rows = counted(result.batch_rows, "row")
        fields = [(f"Batch {result.batches}", f"{result.batch}, {rows}: {purpose}")]
    if result.missing_rows != result.batch_rows and not is_shared:
        ids = ", ".join(result.missing_ids[:_NAMED_IDS])
        if result.missing_rows > _NAMED_IDS:
            ids += f" and {result.missing_rows - _NAMED_IDS:,} more"
        fields.append(("Missing", f"{counted(result.missing_rows, 'label')}, for the ids {ids}"))
    folder = Path(result.batch).parent
    if result.batch.endswith(".json"):
        how = (
            f"Import {'each' if is_shared else 'it'} into a Label Studio project that has the "
            f"configuration in {folder / CONFIGURATION}. Put its export in the same folder"
        )
    else:
        whose = "each file's" if is_shared else "its"
        how = (
            f"Fill in {whose} column `label` with one of {listed(result.classes)}, or with ? where "
            "you cannot decide"
        )
    run = f"and run `votebound review {shlex.quote(str(folder))}`"
    return [*fields, ("Next", f"{how}, {run}. {_AFTERWARDS[result.stage]}")]


def _to_do(file: BatchFile) -> str:
    rows = counted(file["rows"], "row")
    left = rows if file["missing_rows"] == file["rows"] else f"{file['missing_rows']:,} of {rows}"
    return f"{file['reviewer']}: " * bool(file["reviewer"]) + f"{left} in {file['file']}"


def _share(count: int, result: ReviewResult) -> str:
    return f"{count:,} ({count / result.items:.0%})"
