"""The one job function, for local processes and Celery alike."""

import logging
import time
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import cast

from votebound_core.committee.greedy import Found
from votebound_core.committee.search import (
    Program,
    longest_seconds,
    outcome_of,
    pair_seconds,
    program_for,
    solve_blocks,
    solve_starts,
    steps,
)
from votebound_core.committee.space import SearchPlan
from votebound_core.data.split import Training, training_rows, with_audit
from votebound_core.data.task import Task
from votebound_core.errors import InputError, VoteboundError
from votebound_core.records import from_bytes, from_json, to_bytes
from votebound_core.result import summary
from votebound_core.selection import Plan, finish, prepare
from votebound_core.settings import Settings
from votebound_core.stored import result_to_json, unpack_task
from votebound_core.study import trials
from votebound_core.study.design import BASELINES, Score, Trial
from votebound_models.rows import pack_labelers, pack_labels
from votebound_models.values import (
    JOB_SECONDS,
    Answer,
    Failure,
    Iteration,
    Job,
    JobOutput,
    Payload,
    Report,
    SearchState,
    sizes,
)

Fetch = Callable[[Job, str], bytes]  # gives the stored "input" or "plan" of a job's task
CACHED_TASKS = 4  # a slot goes back and forth between two tasks of each run
log = logging.getLogger("votebound")


class JobRunner:
    """Does one job at a time. It keeps the latest tasks' plans, as later jobs often share them."""

    def __init__(self, fetch: Fetch) -> None:
        self._fetch = fetch
        self._tasks: dict[str, _TaskJobs] = {}  # the one that was used last comes last

    def run(self, job: Job) -> JobOutput | Failure:
        began = time.perf_counter()
        try:
            task = self._tasks.pop(job.token, None) or _TaskJobs(job, self._fetch)
            for other in self._tasks.values():
                other.forget_input()
            outcome = task.do(job)
        except VoteboundError as error:
            return Failure(error.message, bad_input=isinstance(error, InputError))
        except Exception as error:  # whatever it is, it must fail one task and not the worker
            log.debug("Job %d failed", job.id, exc_info=True)
            return Failure(f"{type(error).__name__}: {error}".partition("\n")[0])
        if not outcome.report.answer:
            self._tasks[job.token] = task
            if len(self._tasks) > CACHED_TASKS:
                del self._tasks[next(iter(self._tasks))]
        return replace(outcome, seconds=time.perf_counter() - began)


class _TaskJobs:
    """Does the jobs of one task. Its data is fetched when a job first needs it."""

    def __init__(self, job: Job, fetch: Fetch) -> None:
        self.job, self._fetch = job, fetch
        self._settings: Settings = from_json(job.settings, Settings)
        self._trial: Trial | None = from_json(job.trial, Trial | None)

    def do(self, job: Job) -> JobOutput:
        payload = job.payload or Payload()
        try:
            if job.stage == "prepare":
                return self._prepare()
            if job.stage == "finish":
                return self._finish(self._plan, payload.found)
            solved = solve_blocks(self._program, payload.blocks)
            return JobOutput(Report(solved.infeasible), solved.candidates, self._search.names)
        except InputError as error:
            if not self._trial:
                raise
            # That a method gives no answer is one of a study's findings.
            return _scores(trials.unanswered(self._trial, self._settings, error))

    def forget_input(self) -> None:
        """Free the votes, which may be large, and which no search job needs."""
        for name in ("_input", "_split", "_task", "_training"):
            vars(self).pop(name, None)

    @cached_property
    def _input(self) -> Task:
        return unpack_task(self._fetch(self.job, "input"))

    @cached_property
    def _split(self) -> trials.Split | None:
        return trials.split(self._input, self._trial) if self._trial else None

    @cached_property
    def _task(self) -> Task:
        return with_audit(self._split.task if self._split else self._input, self._settings)

    @cached_property
    def _training(self) -> Training:
        return training_rows(self._task)

    @cached_property
    def _plan(self) -> Plan:
        return from_bytes(self._fetch(self.job, "plan"), Plan)

    @property
    def _search(self) -> SearchPlan:
        return cast(SearchPlan, self._plan.search)  # only such plans are stored

    @cached_property
    def _program(self) -> Program:
        return program_for(self._search.problem)

    def _prepare(self) -> JobOutput:
        if self._trial and self._split and self._trial.method == BASELINES:
            return _scores(trials.score_baselines(self._split, self._trial, self._settings))
        plan = prepare(self._task, self._training, self._settings)
        if not plan.search:
            return self._finish(plan, Found())
        is_short = longest_seconds(plan.search.problem, plan.search.space) <= JOB_SECONDS
        if is_short and self.job.job_size is None:
            return self._search_and_finish(plan, plan.search)
        starts = solve_starts(program_for(plan.search.problem))
        search = SearchState(
            plan.search.space, plan.search.names, pair_seconds(plan.search.problem)
        )
        report = Report(starts.infeasible, search)
        return JobOutput(report, starts.candidates, search.names, to_bytes(plan))

    def _search_and_finish(self, plan: Plan, search: SearchPlan) -> JobOutput:
        """Do a short search at once, since its jobs would cost more to queue than to do."""
        taken, solved = zip(*steps(search.problem, search.space), strict=True)
        candidates = [each for of_step in solved for each in of_step]
        winners = {each for step in taken for each in step.winners}
        kept = tuple(at for at, each in enumerate(candidates) if each in winners)
        output = self._finish(plan, outcome_of(search.space, taken))
        iterations = tuple(Iteration.of(step, search.names) for step in taken)
        report = replace(output.report, iterations=iterations)
        return replace(output, report=report, candidates=candidates, names=search.names, kept=kept)

    def _finish(self, plan: Plan, found: Found) -> JobOutput:
        result = finish(self._task, self._training, self._settings, plan, found)
        columns = summary(result) | {"verdict": result.certificate.verdict}
        if self._trial and self._split:
            score = trials.score_result(self._split, self._trial, self._settings, result)
            return JobOutput(Report(answer=Answer(columns, (score,))))
        columns |= sizes(self._task) | {"result": result_to_json(result)}
        task_id, wants_labels = self.job.task_id, self.job.settings.get("store_labels")
        return JobOutput(
            Report(answer=Answer(columns)),
            labelers=pack_labelers(task_id, result),
            labels=pack_labels(task_id, result.rule, self._task) if wants_labels else [],
        )


def _scores(scores: list[Score]) -> JobOutput:
    return JobOutput(Report(answer=Answer({}, tuple(scores))))
