"""Starting a run: `select` and `study`."""

import warnings
from collections.abc import Mapping, Sequence
from numbers import Integral
from pathlib import Path
from typing import Any, TypeAlias

from votebound.options import (
    Embeddings,
    Names,
    Pairs,
    PathName,
    PerLabeler,
    TableLike,
    TablesLike,
    as_names,
    as_source,
    database_location,
    options_among,
)
from votebound.public import public
from votebound.runs import (
    Run,
    check_outputs,
    checked_folder,
    observer,
    see_through,
    work_among,
)
from votebound.stored import STUDY_PAGE, STUDY_RESULTS, output_names
from votebound_core.errors import InputError
from votebound_core.settings import Settings
from votebound_core.study.design import Design, parse_gold_sizes
from votebound_core.wording import in_python
from votebound_io.options import ReadOptions
from votebound_io.tasks import find_sources
from votebound_models.database import open_database
from votebound_scheduler.submit import Submission, submit
from votebound_worker.process import cores

Tasks: TypeAlias = TableLike | Sequence[PathName] | Mapping[str, TableLike]

MOST_ERRORS = 5  # in one message


def _with_failures_told(run: Run) -> Run:
    records = run.tasks()
    errors = list(dict.fromkeys(f"{each.task}: {each.error}" for each in records if each.error))
    if all(record.bad_input for record in records):
        raise InputError("; ".join(errors[:MOST_ERRORS]))
    for error in errors:
        warnings.warn(f"A task failed. {in_python(error)}", stacklevel=3)
    return run


@public(_with_failures_told)
def select(
    tasks: Tasks,
    db: PathName | None = None,
    *,
    out: PathName | None = None,
    probabilities: bool = False,
    store_labels: bool = False,
    method: str = Settings.method,
    estimator: str = Settings.estimator,
    min_size: int = Settings.min_size,
    max_size: int = Settings.max_size,
    shortlist: int = Settings.shortlist,
    max_cost: float | None = None,
    audit: float = Settings.audit,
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
    corrections: TablesLike | None = None,
    prices: PerLabeler | None = None,
    error_rates: PerLabeler | None = None,
    abstain: Names | int | None = None,
    threshold: float | None = None,
    ignore: Names | None = None,
    item: str | None = None,
    labeler: str | None = None,
    vote: str | None = None,
    repeats: str = ReadOptions.repeats,
    where: Names | Mapping[str, object] | None = None,
    counts: Names | None = None,
    scores: Names | None = None,
    confidences: Pairs | None = None,
    text: Names | None = None,
    embeddings: Embeddings | None = None,
    trust_labels: bool = False,
    encoding: str = ReadOptions.encoding,
    sheet: str | None = None,
    broker: str | None = None,
    jobs: int | None = None,
    job_size: int | None = None,
    job_timeout: float | None = None,
    detach: bool = False,
) -> Run:
    """Choose and certify a rule for each task, store the run, and return it once it has ended.

    A task whose input is unusable fails alone, with a warning. If every task's is, that is an
    error. The committee search is that of Mazzetto, Sam, Park, Upfal and Bach (AISTATS 2021).

    Args:
        tasks: A path, a list of paths, a data frame, or a dict of named frames or paths.
        out: A folder for each task's labels and saved rule.
    """
    return _run(locals())


@public(_with_failures_told)
def study(
    tasks: Tasks,
    db: PathName | None = None,
    *,
    out: PathName | None = None,
    gold_sizes: str | Sequence[int | str] | None = None,
    seeds: int | None = None,
    paper: bool = False,
    estimator: str = Settings.estimator,
    min_size: int = Settings.min_size,
    max_size: int = Settings.max_size,
    shortlist: int = Settings.shortlist,
    seed: int = 0,
    label: str | None = None,
    id: str | None = None,
    labelers: Names | None = None,
    classes: Names | None = None,
    join: bool = False,
    gold: TablesLike | None = None,
    prices: PerLabeler | None = None,
    abstain: Names | int | None = None,
    threshold: float | None = None,
    ignore: Names | None = None,
    item: str | None = None,
    labeler: str | None = None,
    vote: str | None = None,
    repeats: str = ReadOptions.repeats,
    where: Names | Mapping[str, object] | None = None,
    counts: Names | None = None,
    scores: Names | None = None,
    confidences: Pairs | None = None,
    text: Names | None = None,
    embeddings: Embeddings | None = None,
    trust_labels: bool = False,
    encoding: str = ReadOptions.encoding,
    sheet: str | None = None,
    broker: str | None = None,
    jobs: int | None = None,
    job_size: int | None = None,
    job_timeout: float | None = None,
    detach: bool = False,
) -> Run:
    """Compare the methods and the usual baselines on fully labeled tasks, by hiding labels.

    Args:
        tasks: A path, a list of paths, a data frame, or a dict of named frames or paths.
        out: A folder for results.csv and report.html.
        gold_sizes: The amounts of gold: counts, or shares such as "5%". By default 25, 50 and 100.
        seeds: The number of splits for each amount; by default 3.
        paper: Follow the paper's protocol.
    """
    if not isinstance(gold_sizes, str | None):
        gold_sizes = ",".join(as_names(gold_sizes))
    if not isinstance(seeds, Integral | None):
        raise InputError(f"`--seeds` must be a whole number, not {seeds!r}")
    splits = None if seeds is None else int(seeds)
    return _run(locals(), Design(parse_gold_sizes(gold_sizes, paper), splits, paper))


def _run(given: dict[str, Any], design: Design | None = None) -> Run:
    """Check what can be checked at once, so that a mistake leaves no run behind, then store one."""
    settings, reading = options_among(given, Settings), options_among(given, ReadOptions)
    work = work_among(given)
    sources = find_sources(_inputs(given["tasks"]), reading)
    if design and design.paper and settings != Settings(seed=settings.seed):
        raise InputError("`--paper` fixes the estimator, the sizes and the shortlist")
    if out := checked_folder(given["out"], work):
        names = [STUDY_RESULTS, STUDY_PAGE] if design else output_names(s.name for s in sources)
        check_outputs(out, names, reading.files_read(*(source.paths for source in sources)))
    database = open_database(database_location(given["db"]), create=True)
    store_labels = bool(given.get("store_labels"))
    submission = Submission(
        settings, reading, work.job_size, design, work.job_timeout, store_labels
    )
    readers = (work.jobs or cores()) if observer.get().may_fork else 1
    run = Run(database, submit(database, sources, submission, observer.get().reading, readers))
    see_through(run, work, out, given.get("probabilities", False))
    return run


def _inputs(tasks: Any) -> list[Any] | dict[str, Any]:
    """Return the tasks as a list of paths, or as a dict by name."""
    if isinstance(tasks, Mapping | list | tuple) and not tasks:
        raise InputError("there are no tasks")
    if isinstance(tasks, Mapping):
        return {_task_name(name): as_source(table) for name, table in tasks.items()}
    if isinstance(tasks, list | tuple):
        return list(map(as_source, tasks))
    source = as_source(tasks)
    return [source] if isinstance(source, Path) else {"votes": source}


def _task_name(key: object) -> str:
    name = str(key)
    if name in ("", ".", "..") or set(name) & set("/\\\0"):
        raise InputError(f"a task's name also names its files, so it cannot be {name!r}")
    return name
