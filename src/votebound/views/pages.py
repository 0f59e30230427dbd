"""Writing a page: the templates' filters, and the overview with which runs and studies begin."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from votebound.status import run_state
from votebound.stored import StoredRun, compare_runs
from votebound_core.wording import at_least, at_most, counted, level, listed, percent
from votebound_io.guard import write_text
from votebound_models.values import RunRecord, TaskRecord

_URL = re.compile(r"\b[\w+]+://\S+")


@dataclass(frozen=True)
class RunOverview:
    state: str
    counts: Counter[str]  # of a run's tasks, or a study's trials, by status
    failures: list[tuple[str, str]]  # task, cause
    unfinished: list[str]  # names of tasks
    can_retry: bool


def outcome(run: RunRecord, records: Sequence[TaskRecord]) -> RunOverview:
    counts = Counter(record.status for record in records)
    failures = {(r.task, _without_urls(r.error)): None for r in records if r.error}
    unfinished = {r.task: None for r in records if r.status not in ("done", "failed")}
    can_retry = any(record.error and not record.bad_input for record in records)
    return RunOverview(run_state(run, counts), counts, list(failures), list(unfinished), can_retry)


def _without_urls(error: str) -> str:
    """Pages get passed around, and a job's error can name the database."""
    return _URL.sub("(address left out)", error)


def write_page(run: StoredRun, path: Path, earlier: StoredRun | None = None) -> None:
    records = run.tasks()
    changes = compare_runs(run, earlier) if earlier else []
    if run.is_study:
        from votebound.views.study import study_content

        template, content = "study.html", study_content(run)
    else:
        from votebound.views.run_page import run_content

        template, content = "run.html", run_content(run, records, changes)
    write_text(
        path,
        render(template, {"run": run.record, "outcome": outcome(run.record, records), **content}),
    )


def render(template: str, content: dict[str, Any]) -> str:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        at_least=at_least,
        at_most=at_most,
        counted=counted,
        level=level,
        listed=listed,
        percent=percent,
        score="{:.3f}".format,
        worded=lambda note: note.text(),
        number="{:,}".format,
        points=lambda share: f"{100 * share:.1f}",
    )
    return environment.get_template(template).render(content)
