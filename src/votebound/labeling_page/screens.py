"""What the browser is told. Nothing here may draw on a vote, or on which rows come again."""

import time
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from votebound.labeling_page.assignments import Look, Person
from votebound.labeling_page.content import cells_of, fields_of
from votebound.labeling_page.served import ServedReview
from votebound.review_result import ReviewResult
from votebound.views import review as wording

LISTED_ANSWERS = 50  # at a time
_SUMMARY_LENGTH = 160


def screen_for(served: ServedReview, person: Person, folders: Sequence[Path]) -> dict[str, Any]:
    """Give this person a row to hold if there is one, and return all that their page shows."""
    assignments, items, now = served.assignments, served.standing.ongoing.items, time.monotonic()
    look = assignments.next_for(person, now)
    screen = {
        "name": person.name,
        "classes": items.classes,
        "undecidable": items.undecidable_mark,
        "progress": _progress(served),
        "answered": len(person.answers),
        "others": [other.name for other in assignments.present(now) if other is not person],
        "last": next(reversed(person.answers), None),
        "problem": None if served.is_working else served.problem,
    }
    if look:
        following = next((each for each in assignments.choices(person, now) if each != look), look)
        fields = fields_of(items, following.row, folders)
        preload = [field["address"] for field in fields if field["kind"] == "image"]
        return screen | {"show": "item", "item": item_of(served, look, folders), "preload": preload}
    if result := served.final_result:
        return screen | {"show": "done", "result": _result(result)}
    if assignments.open_rows:
        return screen | {"show": "waiting"}
    if screen["problem"]:
        own = [] if served.standing.result else person.answers_in(assignments.batch)
        return screen | {"show": "problem", "can_redo": bool(own)}
    return screen | {"show": "working"}


def item_of(served: ServedReview, look: Look, folders: Sequence[Path]) -> dict[str, Any]:
    served.require_drawn(look)
    return {"look": look, "fields": fields_of(served.standing.ongoing.items, look.row, folders)}


def earlier_answers(served: ServedReview, person: Person, start: int) -> dict[str, Any]:
    """List some of a person's own answers, the latest first.

    While a batch is open, only its answers are listed. An older one could be copied when its row
    comes again, and to leave out just those would tell which they are.
    """
    assignments, items = served.assignments, served.standing.ongoing.items
    looks = list(reversed(person.answers))
    if assignments.open_rows or served.is_working:
        looks = person.answers_in(assignments.batch)
    answers = []
    for look in islice(looks, start, start + LISTED_ANSWERS):
        (_, item), *cells = cells_of(items, look.row)
        summary = " · ".join(text[:_SUMMARY_LENGTH] for _, text in cells if text) or item
        answers.append({"look": look, "summary": summary, "label": person.answers[look]})
    return {"answers": answers, "total": len(looks), "hidden": len(person.answers) - len(looks)}


def _progress(served: ServedReview) -> dict[str, Any]:
    result, left = served.standing.result, served.assignments.open_rows
    batches = served.standing.ongoing.state.progress.batches
    later = None
    if result and result.expected_human_labels is not None:
        later = max(0, result.expected_human_labels - result.human_labels - result.missing_rows)
    size = len(batches[-1].rows) if batches else 0
    return {"batch": len(batches), "size": size, "left": left, "later": later}


def _result(result: ReviewResult) -> dict[str, Any]:
    tables = [
        (
            "Figures by class",
            wording.CLASS_HEADERS,
            wording.class_rows(result),
            wording.CLASS_FOOTNOTE,
        ),
        ("Figures by reviewer", wording.REVIEWER_HEADERS, wording.reviewer_rows(result), ""),
    ]
    return {
        "guarantee": result.guarantee,
        "facts": wording.work_so_far(result),
        "notes": result.notes,
        "tables": [table for table in tables if table[2]],
        "has_report": result.report is not None,
    }
