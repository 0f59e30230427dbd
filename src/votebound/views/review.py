"""The page of a finished review. Its charts are SVG in the page, drawn by the template."""

from collections import Counter
from dataclasses import dataclass
from math import floor, log10
from pathlib import Path
from typing import Any

import numpy as np

from votebound.review_status import PURPOSES, ReviewStatus
from votebound.views.pages import render
from votebound_core.data.votes import Codes
from votebound_core.review.audit import UNDECIDABLE, Audit
from votebound_core.version import __version__
from votebound_io.guard import write_text
from votebound_io.review.sources import describe
from votebound_io.review.state import ReviewState

POINTS = 300  # on a curve, however many rows there are
LEFT, RIGHT, TOP, BOTTOM = 52, 530, 16, 250  # of a chart's plotting area
_SUPERSEDED = "drawn before labels were withdrawn and the review began afresh"


@dataclass(frozen=True)
class Axes:
    """Turns values into a chart's coordinates. Both axes start at 0."""

    width: float
    height: float

    def x(self, value: float) -> float:
        return round(LEFT + (RIGHT - LEFT) * float(value) / self.width, 1)

    def y(self, value: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * float(value) / self.height, 1)

    def line(self, xs: Any, ys: Any) -> str:
        return " ".join(f"{self.x(x)},{self.y(y)}" for x, y in zip(xs, ys, strict=True))

    @staticmethod
    def ticks(end: float, least: float) -> list[float]:
        """Return up to six round values from 0 to `end`, at least `least` apart."""
        unit = 10.0 ** floor(log10(end / 5))
        step = max(least, next(unit * n for n in (1, 2, 5, 10) if unit * n * 6 > end))
        return [at * step for at in range(int(end / step + 1e-9) + 1)]


def write_review_page(path: Path, status: ReviewStatus, state: ReviewState) -> None:
    audit, answers = state.progress.audit, state.log.answers
    assert audit is not None
    batches = [
        (len(batch.rows), _SUPERSEDED if at < state.progress.superseded else PURPOSES[batch.stage])
        for at, batch in enumerate(state.progress.batches)
    ]
    content = {
        "status": status,
        "version": __version__,
        "seed": state.progress.goal.seed,
        "batches": batches,
        "given": [(each.labels, describe(each.kind, each.name)) for each in status.label_sources],
        "spending": _spending(audit, status),
        "audit": _findings(audit, answers, state.classes) if status.audit_rows else None,
    }
    write_text(path, render("review.html", content), owner="review")


def _spending(audit: Audit, status: ReviewStatus) -> dict[str, Any]:
    """Chart the estimated error left as a person labels the open rows, the riskiest first."""
    kept = np.linspace(len(audit.rows), 0, POINTS).astype(int)
    errors = np.r_[0, np.cumsum(audit.risks, dtype=float)][kept] / status.items
    highest = max(errors[0], status.target_error, status.certified_error or 0, 0.01)
    axes = Axes(status.items, 1.15 * highest)
    return {"axes": axes, "curve": axes.line(status.items - kept, errors)}


def _findings(audit: Audit, answers: Codes, classes: tuple[str, ...]) -> dict[str, Any]:
    """Chart and count the errors that the audit found, along the rows from the surest."""
    cut, caught = audit.cut(answers), np.flatnonzero(audit.wrong(answers) & audit.drawn)
    shown = caught[:: 1 + len(caught) // POINTS]
    steps = np.unique(np.r_[0, shown, shown + 1, len(audit.rows)])
    places = np.linspace(0, len(audit.rows), POINTS).astype(int)
    expected = audit.rate * np.r_[0, np.cumsum(audit.risks, dtype=float)][places]
    axes = Axes(len(audit.rows), 1.1 * max(len(caught), expected[-1], audit.allowance + 1))
    pairs = Counter(
        zip(audit.labels[caught].tolist(), answers[audit.rows[caught]].tolist(), strict=True)
    )
    return {
        "axes": axes,
        "found": axes.line(steps, np.searchsorted(caught, steps)),
        "expected": axes.line(places, expected),
        "open": len(audit.rows),
        "cut": cut,
        "rate": audit.rate,
        "allowance": audit.allowance,
        "sides": [
            (name, len(drawn), int(drawn.sum()), int(errors))
            for name, drawn, errors in (
                ("Before the cut", audit.drawn[:cut], np.sum(caught < cut)),
                ("Past the cut", audit.drawn[cut:], np.sum(caught >= cut)),
            )
        ],
        "mistakes": [
            (classes[voted], "undecidable" if given == UNDECIDABLE else classes[given], count)
            for (voted, given), count in pairs.most_common(6)
        ],
    }
