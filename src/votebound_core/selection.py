"""The whole method in one process, with no database."""

from threadpoolctl import threadpool_limits

from votebound_core.committee.greedy import Found
from votebound_core.committee.programs.program import has_paper_form
from votebound_core.committee.rates import RatesAlone, rates_alone
from votebound_core.committee.search import search
from votebound_core.data.split import training_rows, with_audit
from votebound_core.data.task import Task
from votebound_core.errors import InputError
from votebound_core.finish import finish
from votebound_core.limits import MAX_COMMITTEE
from votebound_core.plan import prepare
from votebound_core.result import Result
from votebound_core.settings import COMMITTEE_METHODS, Settings


def select(task: Task, settings: Settings) -> Result:
    """Choose a rule for a task and certify it."""
    with threadpool_limits(1):  # as in the workers, so that sums come out the same to the last bit
        task = with_audit(task, settings)
        training = training_rows(task)
        plan = prepare(task, training, settings)
        found = search(plan.search.problem, plan.search.space) if plan.search else Found()
        return finish(task, training, settings, plan, found)


def bound(
    task: Task, settings: Settings, committee: tuple[int, ...]
) -> tuple[Result, RatesAlone | None]:
    """Bound and certify the given columns as a committee. Also say what their rates alone prove."""
    _check_committee(committee, settings.method)
    task = with_audit(task, settings)
    training, size = training_rows(task), len(committee)
    with threadpool_limits(1):  # as in `select`
        plan = prepare(task, training, settings, committee)
        result = finish(task, training, settings, plan, Found(tuple(range(size)), lps_solved=1))
    if plan.search and has_paper_form(plan.search.problem) and size % 2:
        return result, rates_alone(plan.search.problem.errors.tolist())
    return result, None


def _check_committee(committee: tuple[int, ...], method: str) -> None:
    size = len(committee)
    if len(set(committee)) < size:
        raise InputError("the committee names a labeler twice")
    if not 1 <= size <= MAX_COMMITTEE:
        raise InputError(f"a committee has 1 to {MAX_COMMITTEE} members, not {size}")
    if method not in ("auto", *COMMITTEE_METHODS) or (method == "triple" and size != 3):
        raise InputError(f"`--method {method}` does not bound a committee of {size}; use joint")
    if method == "pairwise" and size % 2 == 0:
        raise InputError("`--method pairwise` needs a committee of odd size; use joint")
