"""The page of a finished review."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from votebound.review_result import ReviewResult
from votebound.views import review as wording
from votebound.views.charts import BLUE, CIRCLE, GREEN, GREY, RED, Axis, Chart, Style, share_text
from votebound_core.data.votes import Floats, Ints, Mask
from votebound_core.review.audit import UNDECIDABLE, Audit
from votebound_core.version import __version__
from votebound_io.guard import write_text
from votebound_io.review.state import ReviewState

_SUPERSEDED = "drawn before labels were withdrawn and the review began afresh"
_MISTAKES = 6  # the commonest pairs of a voted and a true class
_POINTS = 300  # on a curve, however many rows there are
_HEADROOM = 1.15  # above a chart's highest value
_LIMIT = Style(RED, line=1.5, dashed=True)


def write_review_page(path: Path, result: ReviewResult, state: ReviewState) -> None:
    from votebound.views.pages import render  # slow to import, and needed only at the end

    progress = state.progress
    assert progress.audit is not None
    content = {
        "result": result,
        "falls_short": (result.certified_error or 0) > (result.target_error or 0)
        or (
            result.certified_recall is not None
            and result.certified_recall < (result.min_recall or 0)
        ),
        "version": __version__,
        "seed": progress.goal.seed,
        "work": wording.work_so_far(result),
        "notes": dict.fromkeys([*state.shown_notes, *result.notes]),  # the page stands alone
        "batches": [
            (
                len(batch.rows),
                _SUPERSEDED if at < progress.superseded else wording.PURPOSES[batch.stage],
            )
            for at, batch in enumerate(progress.batches)
        ],
        "estimates": wording.estimate_rows(result),
        "spending": _spending_chart(progress.audit, result),
        "audits": [each for each in _audits(state) if each.drawn.any()],
        "mistakes": _mistakes(progress.audit, state),
        "reviewer_table": (wording.REVIEWER_HEADERS, wording.reviewer_rows(result)),
        "class_table": (wording.CLASS_HEADERS, wording.class_rows(result), wording.CLASS_FOOTNOTE),
    }
    write_text(path, render("review.html", content), owner="review")


def _expected_errors(risks: Floats) -> tuple[Ints, Floats]:
    """Return evenly spread numbers of the surest rows, and the errors expected among so many."""
    counts = np.linspace(0, len(risks), _POINTS).astype(int)
    return counts, np.r_[0, np.cumsum(risks, dtype=float)][counts]


def _spending_chart(audit: Audit, result: ReviewResult) -> Chart | None:
    """Chart the estimated error left as a person labels the open rows, the riskiest first."""
    if result.certified_error is None or result.target_error is None:
        return None
    kept, errors = _expected_errors(audit.risks)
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


def _mistakes(audit: Audit, state: ReviewState) -> list[tuple[tuple[str, str], int]]:
    """Count the audited rows by their frozen label and a person's other answer."""
    answers = state.log.answers[audit.rows]
    wrong = np.isin(audit.rows, state.progress.drawn_rows()) & (answers != audit.labels)
    names = {UNDECIDABLE: "undecidable", **dict(enumerate(state.classes))}
    pairs = zip(audit.labels[wrong].tolist(), answers[wrong].tolist(), strict=True)
    return Counter((names[voted], names[given]) for voted, given in pairs).most_common(_MISTAKES)


@dataclass(frozen=True)
class _Findings:
    """What one audit found. Its rows are in order from the surest."""

    target: str
    rows: str  # says which rows it covers
    risks: Floats
    drawn: Mask
    rate: float
    allowance: int
    caught: Ints
    cut: int

    def sides(self) -> list[tuple[str, int, int, int]]:
        """Count the rows, the audited ones and the errors on each side of the cut."""
        before, past = np.split(self.drawn, [self.cut])
        errors = int(np.sum(self.caught < self.cut))
        return [
            ("Before the cut", len(before), int(before.sum()), errors),
            ("Past the cut", len(past), int(past.sum()), len(self.caught) - errors),
        ]

    def chart(self) -> Chart:
        rows, caught, cut = len(self.risks), self.caught, self.cut
        counts, errors = _expected_errors(self.risks)
        expected = self.rate * errors
        top = _HEADROOM * max(len(caught), expected[-1], self.allowance + 1)
        chart = Chart(
            "The errors that the audit found, counted from the surest row, and the cut.",
            Axis("rows, from the surest to the least sure", 0, rows),
            Axis("errors found so far", 0, top),
        )
        chart.shade([(0, 0), (0, top), (cut, top), (cut, 0)], GREEN)
        chart.draw([(0, self.allowance), (rows, self.allowance)], _LIMIT, "allowance")
        chart.draw(zip(counts, expected, strict=True), Style(GREY, line=1.2), "expected")
        shown = caught[:: 1 + len(caught) // _POINTS]
        steps = np.unique(np.r_[0, shown, shown + 1, rows])
        found = np.searchsorted(caught, steps)
        chart.draw(zip(steps, found, strict=True), Style(BLUE, line=2), "found")
        if cut < rows:
            chart.draw([(cut, 0), (cut, top)], Style(GREEN, line=1.5), "cut")
        return chart


def _audits(state: ReviewState) -> Iterator[_Findings]:
    progress, answers = state.progress, state.log.answers

    def of_labels(target: str, rows: str, audit: Audit) -> _Findings:
        design = audit.risks, audit.drawn, audit.rate, audit.allowance
        return _Findings(target, rows, *design, audit.caught(answers), audit.cut(answers))

    assert progress.audit is not None
    yield of_labels("error", "with no label from a person", progress.audit)
    if both := progress.class_audit:
        name, target, found = state.classes[both.target.code], both.target, both.found(answers)
        recall = both.recall
        yield _Findings(
            "recall",
            f"that the votes did not take for {name}",
            recall.chances,
            recall.drawn,
            recall.rate,
            max(0, recall.allowance(target, found)),
            recall.caught(target, answers),
            recall.cut(target, answers, found),
        )
        yield of_labels("precision", f"that the votes took for {name}", both.precision)
