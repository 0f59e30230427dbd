"""Moving a task to its next step, from what its jobs stored.

The first step prepares the task and solves the starts. Each iteration of the search then takes one
step, or several if it has very many jobs. The last step builds and certifies the rule. A task
whose whole search would fit in one job does all of that in its first step.
"""

import math
import time
from dataclasses import replace
from itertools import islice

from votebound_core.committee import greedy
from votebound_core.committee.greedy import Candidate, Committee, Step
from votebound_core.committee.search import base_seconds
from votebound_models.database import Database
from votebound_models.jobs import ATTEMPTS
from votebound_models.steps import LockedTask, locked_step, ready_tasks
from votebound_models.values import JOB_SECONDS, Findings, Iteration, Payload, Report, SearchState

WANTED_JOBS = 4  # in an iteration, to use several cores, if none is under half of JOB_SECONDS
LONGEST_BASE = 3.0  # seconds; a base that would take longer is cut into several jobs
JOBS_IN_A_STEP = 2000  # so that a huge iteration neither stalls the scheduler nor fills the disk
# After so many tasks or seconds, the workers are looked after again. Each task takes about ten
# round trips, so far from the database they would otherwise run out of messages.
AT_ONCE, SECONDS_AT_ONCE = 50, 1.0


def advance_ready(db: Database, run_id: int | None) -> int:
    """Advance some of the tasks whose jobs have ended, and return how many were found."""
    ready = ready_tasks(db, run_id, AT_ONCE)
    end = time.monotonic() + SECONDS_AT_ONCE
    for task_id in ready:
        with locked_step(db, task_id) as step:
            if step:
                _advance(step)
        if time.monotonic() > end:
            break
    return len(ready)


def _advance(step: LockedTask) -> None:
    if step.failures:
        job = max(step.failures, key=lambda each: each.attempts)
        repeated = job.attempts >= ATTEMPTS and not job.bad_input
        cause = f"a job failed {job.attempts} times: {job.error}" if repeated else job.error
        step.fail(cause, job.bad_input)
    elif step.complete and (answer := step.reports[0].answer):
        step.finish(answer)
    elif step.complete:
        _continue_search(step, step.search())


def _continue_search(step: LockedTask, search: SearchState) -> None:
    space, size = search.space, search.size
    search = replace(search, so_far=_with_reports(search.so_far, step.reports))
    candidates = space.labelers
    if size > 1:
        bases = greedy.growing(space, search.kept, size - 2)
        candidates = len(bases) * greedy.pair_count(space, size - 2)
        if search.queued < candidates:
            _queue_jobs(step, search, bases)
            return
    kept = (*search.kept, *_pick_winners(step, search, candidates))
    search = replace(search, size=size + 2, queued=0, so_far=Findings(), kept=kept)
    if bases := greedy.growing(space, kept, size):
        _queue_jobs(step, search, bases)
    else:
        step.go_on(search, "finish", [Payload(found=greedy.outcome(space, kept, *step.totals()))])


def _with_reports(earlier: Findings, reports: list[Report]) -> Findings:
    parts: list[Findings | Report] = [earlier, *reports]
    return Findings(
        tuple(greedy.contenders(each for part in parts for each in part.contenders)),
        sum(part.lps_solved for part in parts),
        sum(part.infeasible for part in parts),
    )


def _queue_jobs(
    step: LockedTask, search: SearchState, bases: dict[Committee, float | None]
) -> None:
    """Put the next of this iteration's candidates into jobs."""
    job_size = step.job_size or _job_size(search, len(bases))
    split = greedy.split(search.space, bases, job_size, skip=search.queued)
    payloads = [Payload(tuple(blocks)) for blocks in islice(split, JOBS_IN_A_STEP)]
    step.go_on(replace(search, queued=search.queued + job_size * len(payloads)), "search", payloads)


def _pick_winners(step: LockedTask, search: SearchState, candidates: int) -> list[Candidate]:
    """Choose this iteration's winners, and record them."""
    found = search.so_far
    winners = greedy.to_keep(search.space, search.kept, search.size, found.contenders)
    taken = Step(search.size, candidates, found.lps_solved, found.infeasible, winners)
    step.record(Iteration.of(taken, search.names), winners)
    return winners


def _job_size(search: SearchState, bases: int) -> int:
    """Return how many candidates fill a job.

    Bases stay whole if they can, as their pairs rule each other out. The size rests on an estimate
    and not on the clock, so that a run can be repeated.
    """
    pairs = greedy.pair_count(search.space, search.size - 2)
    seconds = base_seconds(search.space, search.size, search.pair_seconds)
    if seconds > LONGEST_BASE:
        return math.ceil(pairs / math.ceil(seconds / (2 * JOB_SECONDS)))
    job_seconds = min(max(bases * seconds / WANTED_JOBS, JOB_SECONDS / 2), JOB_SECONDS)
    jobs = math.ceil(bases / max(1, round(job_seconds / seconds)))
    return pairs * math.ceil(bases / jobs)  # evenly, so that no job is left with a remnant
