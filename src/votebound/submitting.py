"""Starting a run: `select` and `study`."""

import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import fields
from numbers import Integral
from pathlib import Path
from typing import Any

from votebound.options import Work, as_names, as_path, as_source, split_keywords
from votebound.runs import PathName, Run, check_outputs, database_location, output_names, work_from
from votebound_core.errors import InputError, worded_for_python
from votebound_core.settings import Settings
from votebound_core.study.design import Design, parse_gold_sizes
from votebound_core.wording import in_python
from votebound_io.options import ReadOptions
from votebound_io.tasks import Source, find_sources
from votebound_models.database import open_database
from votebound_scheduler.drive import check_broker
from votebound_scheduler.submit import Submission, submit


@worded_for_python()
def select(
    tasks: Any,
    db: PathName | None = None,
    *,
    out: PathName | None = None,
    probabilities: bool = False,
    **options: Any,
) -> Run:
    """Choose and certify a rule for each task, store the run, and return it once it has ended.

    `tasks` is a path, a list of paths, a data frame, or a dict of named frames or paths. The
    keywords are the options of `votebound select`, such as `broker`, `gold` and `max_size`. A task
    whose input is unusable fails alone, with a warning. If every task's is, that is an error.
    """
    return _run(tasks, db, out, options, None, probabilities)


@worded_for_python()
def study(
    tasks: Any,
    db: PathName | None = None,
    *,
    out: PathName | None = None,
    gold_sizes: str | Sequence[int | str] | None = None,
    seeds: int | None = None,
    paper: bool = False,
    **options: Any,
) -> Run:
    """Compare the methods and the baselines on fully labeled tasks, as `votebound study` does."""
    if not isinstance(gold_sizes, str | None):
        gold_sizes = ",".join(as_names(gold_sizes))
    if not isinstance(seeds, Integral | None):
        raise InputError(f"`--seeds` must be a whole number, not {seeds!r}")
    seeds = None if seeds is None else int(seeds)
    return _run(tasks, db, out, options, Design(parse_gold_sizes(gold_sizes, paper), seeds, paper))


def submit_run(
    sources: Sequence[Source],
    location: str,
    settings: Settings,
    reading: ReadOptions,
    work: Work,
    out: Path | None = None,
    design: Design | None = None,
    counting: Callable[[Sequence[Source]], Iterable[Source]] = iter,
) -> Run:
    """Check what can be checked at once, so that a mistake leaves no run behind, then store one."""
    if design and design.paper and settings != Settings(seed=settings.seed):
        raise InputError("`--paper` fixes the estimator, the sizes and the shortlist")
    check_work(work, out)
    if out:
        from votebound.studies import PAGE, RESULTS

        names = (RESULTS, PAGE) if design else output_names(source.name for source in sources)
        inputs = [path for source in sources for path in source.paths] + reading.side_files()
        check_outputs(out, names, inputs)
    database = open_database(location, create=True)
    request = Submission(settings, reading, work.job_size, design, work.job_timeout)
    return Run(database, submit(database, counting(sources), request))


def check_work(work: Work, out: Path | None) -> None:
    if work.detach and out:
        raise InputError(
            "`--detach` returns before there is anything to write; "
            "run `votebound results --out DIR` afterwards"
        )
    if work.broker and not work.detach:
        check_broker(work.broker)


def _run(
    tasks: Any,
    db: PathName | None,
    out: PathName | None,
    options: dict[str, Any],
    design: Design | None,
    probabilities: bool = False,
) -> Run:
    work = work_from({field.name: options.pop(field.name, None) for field in fields(Work)})
    settings, reading = split_keywords(options, Settings, ReadOptions)
    sources, folder = find_sources(_inputs(tasks), reading), None if out is None else as_path(out)
    run = submit_run(sources, database_location(db), settings, reading, work, folder, design)
    records = run.wait(work).tasks()
    if folder:
        run.export(folder, probabilities=probabilities)
    errors = list(dict.fromkeys(f"{each.task}: {each.error}" for each in records if each.error))
    if all(record.bad_input for record in records):
        raise InputError("; ".join(errors[:5]))
    for error in errors:
        warnings.warn(f"A task failed. {in_python(error)}", stacklevel=4)
    return run


def _inputs(tasks: Any) -> Any:
    """Return the tasks as a list of paths, or as a dict by name."""
    if isinstance(tasks, Mapping):
        inputs: Any = {str(name): as_source(table) for name, table in tasks.items()}
    elif isinstance(tasks, list | tuple):
        inputs = list(map(as_source, tasks))
    else:
        inputs = [source] if isinstance(source := as_source(tasks), Path) else {"votes": source}
    for name in inputs if isinstance(inputs, dict) else ():
        if name in ("", ".", "..") or set(name) & set("/\\\0"):
            raise InputError(f"a task's name also names its files, so it cannot be {name!r}")
    if not inputs:
        raise InputError("there are no tasks")
    return inputs
