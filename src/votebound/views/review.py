"""The wording of a review's result, for the terminal and for its page."""

import shlex
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from votebound.review_result import ReviewResult
from votebound.views.charts import BLUE, CIRCLE, GREEN, GREY, RED, Axis, Chart, Style, share_text
from votebound_core.data.votes import Floats, Ints
from votebound_core.review.audit import UNDECIDABLE, Audit
from votebound_core.review.rounds import LAST_STAGES
from votebound_core.version import __version__
from votebound_core.wording import at_most, counted, level, listed
from votebound_io.guard import write_text
from votebound_io.review.sources import describe
from votebound_io.review.state import ReviewState

PURPOSES = {
    "learn": "to learn what to trust",
    "audit": "the audit, a random sample that decides where the cut falls",
    "withdrawn": "rows that the audit does not cover, since their labels were withdrawn after it",
    "rest": "the rows past the cut, too unsure to keep the labels from their votes",
    "offset": "the least sure of the kept rows, to make up for undecidable ones",
}
ESTIMATES_INTRO = "The labels needed in all. You can change the target until the audit is drawn."
_SUPERSEDED = "drawn before labels were withdrawn and the review began afresh"
_AFTERWARDS = {
    "learn": "Up to five batches are for learning. Then come the audit and a last batch.",
    "audit": "After it comes a last batch, of the rows that are too unsure, if there are any.",
    "withdrawn": "After it come the rows that are too unsure, if any are left.",
    **dict.fromkeys(LAST_STAGES, "It should be the last batch."),
}
_NAMED_IDS = 8
_MISTAKES = 6  # the commonest pairs of a voted and a true class
_POINTS = 300  # on a curve, however many rows there are
_HEADROOM = 1.15  # above a chart's highest value
_LIMIT = Style(RED, line=1.5, dashed=True)

Fields = list[tuple[str, str]]  # labeled paragraphs


def headline(result: ReviewResult) -> str:
    goal = f"at most {level(result.target_error)} wrong, at {level(result.confidence)} confidence"
    return f"{result.task}: {counted(result.items, 'item')}; the target is {goal}"


def guarantee(result: ReviewResult) -> str | None:
    if result.certified_error is None:
        return None
    limit = round(result.certified_error * result.items)
    claim = (
        f"With {level(result.confidence)} confidence, at most {limit:,} of the "
        f"{counted(result.items, 'label')} ({at_most(result.certified_error)}) are wrong"
    )
    if result.undecidable:
        claim += f", counting {counted(result.undecidable, 'undecidable row')} as wrong"
    return f"{claim}, given that a person's labels are right."


def summary(result: ReviewResult) -> Fields:
    """Say where the review stands, what to do next, and what else the user should know."""
    notes = [("Note", each) for each in result.notes]
    if result.guarantee is None:
        return [*_work_so_far(result), *_next_step(result), *notes]
    files = {"Labels": result.labels_file, "Report": result.report}
    written = [(name, path) for name, path in files.items() if path]
    return [("Done", result.guarantee), *_work_so_far(result), *written, *notes]


def estimate_rows(result: ReviewResult) -> list[tuple[str, str, str]]:
    """Return each target with the labels that it needs, and a mark on the user's own."""
    rows = []
    for each in result.estimates:
        is_own = each["target_error"] == result.target_error
        count = each["human_labels"]
        if is_own and result.status == "waiting":  # the awaited batch may be larger than that
            count = result.expected_human_labels or count
        rows.append((level(each["target_error"]), _share(count, result), "yours" if is_own else ""))
    return rows


def _work_so_far(result: ReviewResult) -> Fields:
    fields = [("Learns from", "; ".join(result.learns_from)), ("Labeled", _labeled(result))]
    if result.label_sources:
        given = "; ".join(
            f"{each['labels']:,} from {describe(each['kind'], each['name'])}"
            for each in result.label_sources
        )
        fields.append(("Given", f"{given}. These count as a person's labels."))
    if result.audit_rows:
        rows = counted(result.audit_rows, "row")
        fields.append(("Audit", f"The votes had {result.audit_errors:,} of its {rows} wrong."))
    return fields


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
    rows = counted(result.batch_rows, "row")
    fields = [(f"Batch {result.batches}", f"{result.batch}, {rows}: {PURPOSES[result.stage]}")]
    if result.missing_rows != result.batch_rows:
        ids = ", ".join(result.missing_ids[:_NAMED_IDS])
        if result.missing_rows > _NAMED_IDS:
            ids += f" and {result.missing_rows - _NAMED_IDS:,} more"
        fields.append(("Missing", f"{counted(result.missing_rows, 'label')}, for the ids {ids}"))
    folder = shlex.quote(str(Path(result.batch).parent))
    how = (
        f"Fill in its column `label` with one of {listed(result.classes)}, or with ? where you "
        f"cannot decide, and run `votebound review {folder}`."
    )
    return [*fields, ("Next", f"{how} {_AFTERWARDS[result.stage]}")]


def _share(count: int, result: ReviewResult) -> str:
    return f"{count:,} ({count / result.items:.0%})"


def write_review_page(path: Path, result: ReviewResult, state: ReviewState) -> None:
    from votebound.views.pages import render  # slow to import, and needed only at the end

    progress = state.progress
    assert progress.audit is not None
    content = {
        "result": result,
        "version": __version__,
        "seed": progress.goal.seed,
        "work": _work_so_far(result),
        "notes": dict.fromkeys([*state.shown_notes, *result.notes]),  # the page stands alone
        "batches": [
            (len(batch.rows), _SUPERSEDED if at < progress.superseded else PURPOSES[batch.stage])
            for at, batch in enumerate(progress.batches)
        ],
        "estimates": estimate_rows(result),
        "spending": _spending_chart(progress.audit, result),
        "audit": _findings(progress.audit, state) if result.audit_rows else None,
    }
    write_text(path, render("review.html", content), owner="review")


def _expected_errors(audit: Audit) -> tuple[Ints, Floats]:
    """Return evenly spread numbers of the surest rows, and the errors expected among so many."""
    counts = np.linspace(0, len(audit.rows), _POINTS).astype(int)
    return counts, np.r_[0, np.cumsum(audit.risks, dtype=float)][counts]


def _spending_chart(audit: Audit, result: ReviewResult) -> Chart:
    """Chart the estimated error left as a person labels the open rows, the riskiest first."""
    assert result.certified_error is not None
    kept, errors = _expected_errors(audit)
    shares = errors / result.items
    highest = max(shares[-1], result.target_error, result.certified_error, 0.01)
    chart = Chart(
        "The estimated error falls as a person labels more rows.",
        Axis("rows labeled by a person", 0, result.items),
        Axis("error in the file", 0, _HEADROOM * highest, share_text),
    )
    chart.draw([(0, result.target_error), (result.items, result.target_error)], _LIMIT, "target")
    chart.draw(zip(result.items - kept, shares, strict=True), Style(BLUE, line=2), "estimate")
    reached = (result.human_labels, result.certified_error)
    chart.draw([reached], Style(GREEN, marker=CIRCLE), "this review's guarantee")
    return chart


def _findings(audit: Audit, state: ReviewState) -> dict[str, Any]:
    """Count the errors that the audit found, on each side of the cut and by class."""
    target, answers = state.progress.goal.target, state.log.answers
    cut = audit.cut(target, answers)
    caught = audit.caught(target, answers)
    names = {UNDECIDABLE: "undecidable", **dict(enumerate(state.classes))}
    pairs = Counter((names[audit.labels[at]], names[answers[audit.rows[at]]]) for at in caught)
    return {
        "chart": _audit_chart(audit, caught, cut),
        "open": len(audit.rows),
        "cut": cut,
        "rate": audit.rate,
        "allowance": audit.allowance,
        "sides": [
            ("Before the cut", cut, audit.drawn[:cut].sum(), np.sum(caught < cut)),
            ("Past the cut", len(audit.rows) - cut, audit.drawn[cut:].sum(), np.sum(caught >= cut)),
        ],
        "mistakes": pairs.most_common(_MISTAKES),
    }


def _audit_chart(audit: Audit, caught: Ints, cut: int) -> Chart:
    rows = len(audit.rows)
    counts, errors = _expected_errors(audit)
    expected = audit.rate * errors
    top = _HEADROOM * max(len(caught), expected[-1], audit.allowance + 1)
    chart = Chart(
        "The errors that the audit found, counted from the surest row, and the cut.",
        Axis("rows, from the surest to the least sure", 0, rows),
        Axis("errors found so far", 0, top),
    )
    chart.shade([(0, 0), (0, top), (cut, top), (cut, 0)], GREEN)
    chart.draw([(0, audit.allowance), (rows, audit.allowance)], _LIMIT, "allowance")
    chart.draw(zip(counts, expected, strict=True), Style(GREY, line=1.2), "expected")
    shown = caught[:: 1 + len(caught) // _POINTS]
    steps = np.unique(np.r_[0, shown, shown + 1, rows])
    found = np.searchsorted(caught, steps)
    chart.draw(zip(steps, found, strict=True), Style(BLUE, line=2), "found")
    if cut < rows:
        chart.draw([(cut, 0), (cut, top)], Style(GREEN, line=1.5), "cut")
    return chart
