"""The screened search finds what Algorithm 1 finds."""

import csv
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests import reference
from tests.tables import codes, make_task, search_plan
from votebound_core.committee import greedy
from votebound_core.committee.greedy import Candidate, Space
from votebound_core.committee.lower_bounds.all_pairs import first_bounds
from votebound_core.committee.lower_bounds.joint import WarmStart
from votebound_core.committee.lower_bounds.pairwise import swapped
from votebound_core.committee.programs import general
from votebound_core.committee.programs.two_class import pairwise_matrix
from votebound_core.committee.search import program_for, screen_for, search, solve_blocks
from votebound_core.selection import select
from votebound_core.settings import Settings
from votebound_io.options import ReadOptions
from votebound_io.tasks import read_task

KINDS = {
    "pairwise": ("pairwise", 2, 0.0),
    "pairwise with missing votes": ("pairwise", 2, 0.2),
    "joint": ("joint", 2, 0.0),
    "joint with missing votes": ("joint", 2, 0.2),
    "joint with three classes": ("joint", 3, 0.0),
    "joint with both": ("joint", 3, 0.2),
    "joint with more classes than are tried at first": ("joint", 6, 0.2),
    "joint with too many classes for shares": ("joint", 14, 0.2),
}
RATES = st.sampled_from(["all gold", "pooled", "plugin", "quoted"])


@contextmanager
def either_screen(seed):
    """Treat every other small problem as a large one."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(general, "FEW_PATTERNS", general.FEW_PATTERNS * (seed % 2))
        yield


def random_plan(kind, rates, seed, min_size=1):
    """Few rows and a copied labeler, so that ties are common."""
    method, classes, missing = KINDS[kind]
    rng = np.random.default_rng(seed)
    gold = {"all gold": 60, "quoted": 0}.get(rates, 30)
    task, truth = make_task(rng.uniform(0, 0.4, 8), 60, gold, classes, missing, 0.1, seed)
    task.votes[:, 5] = task.votes[:, 2]
    if rates == "quoted":
        wrong = ((task.votes >= 0) & (task.votes != truth[:, None])).mean(axis=0)
        task = replace(task, stated_errors=tuple(wrong + rng.choice([0, 0.05], 8)))
    estimator = "plugin" if rates == "plugin" else "pooled"
    return search_plan(task, Settings(method, estimator, min_size, 7, audit=0))


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=8)
@given(rates=RATES, seed=st.integers(0, 10**6), min_size=st.sampled_from([1, 3, 5]))
def test_screening_changes_no_answer(kind, rates, seed, min_size):
    plan = random_plan(kind, rates, seed, min_size)
    unscreened = reference.greedy(cache(program_for(plan.problem).value), 8, min_size, 7)
    with either_screen(seed):
        assert search(plan.problem, plan.space).members == unscreened


def with_pairs(base, labelers):
    others = sorted(set(range(labelers)) - set(base))
    return np.array([(*base, *pair) for pair in combinations(others, 2)])


def screen_of(program, members):
    return screen_for(program, members, WarmStart(program.problem))


def values_of(program, members):
    values = [program.value(tuple(sorted(each))) for each in members.tolist()]
    return np.array([np.inf if value is None else value for value in values])


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=15)
@given(
    rates=RATES,
    seed=st.integers(0, 10**6),
    base=st.sampled_from([(2,), (0,), (0, 2, 5), (1, 3, 4), (0, 1, 2, 3, 6)]),
    cutoff=st.sampled_from([0.05, 0.2, 1.0]),
)
def test_no_lower_bound_exceeds_the_value(kind, rates, seed, base, cutoff):
    program = program_for(random_plan(kind, rates, seed).problem)
    members = with_pairs(base, 8)
    with either_screen(seed):
        values, screen = values_of(program, members), screen_of(program, members)
    assert (first_bounds(program, base, *members[:, -2:].T) <= values + 1e-12).all()
    for stage in screen.bounds:
        assert (stage(np.arange(len(values)), np.full(len(values), cutoff)) <= values + 1e-12).all()
    solved = screen.solve(0)
    assert (np.inf if solved is None else solved) == pytest.approx(values[0], abs=1e-10)


@pytest.mark.parametrize(("classes", "missing"), [(2, 0), (2, 0.2), (4, 0.2), (14, 0.2)])
def test_the_first_bound_is_the_error_under_the_labeling(classes, missing):
    task, _ = make_task(np.linspace(0.2, 0.5, 7), 150, 60, classes, missing)
    problem = search_plan(task, Settings("joint", audit=0)).problem
    members = with_pairs((0, 3, 6), 7)
    bounds = first_bounds(program_for(problem), (0, 3, 6), *members[:, -2:].T)
    for committee, bound in zip(members, bounds, strict=True):
        order = range(problem.mass.shape[1])
        answers = [reference.answer(row, order) for row in problem.votes[:, committee]]
        assert bound == pytest.approx(1 - problem.mass[range(len(answers)), answers].sum())


@pytest.mark.parametrize(("classes", "missing"), [(2, 0), (2, 0.1), (3, 0.1), (10, 0.1), (30, 0)])
def test_the_smoothed_dual_comes_close_to_the_value_from_below(classes, missing):
    task, _ = make_task(np.linspace(0.15, 0.35, 9), 1000, 1000, classes, missing)
    program = program_for(search_plan(task, Settings("joint", audit=0)).problem)
    members = with_pairs((0, 1, 2, 3, 6), 9)
    values = values_of(program, members)
    for stage in screen_of(program, members).bounds:
        bounds = stage(np.arange(len(values)), values)
        assert (bounds <= values).all()
        assert np.median(bounds / values) > 0.95
    assert (bounds > 0.99 * values).all()


def test_infeasible_programs_are_refuted_without_a_solve():
    task, _ = make_task(np.linspace(0.1, 0.4, 12), 1000, 40, classes=3, missing=0.1)
    program = program_for(search_plan(task, Settings("joint", "plugin", audit=0)).problem)
    members = with_pairs((0, 1, 2), 12)
    infeasible = np.isinf(values_of(program, members))
    [stage] = screen_of(program, members).bounds
    refuted = np.isinf(stage(np.arange(len(members)), np.ones(len(members))))
    assert not refuted[~infeasible].any()
    assert refuted.sum() > 0.8 * infeasible.sum() > 0


@pytest.mark.parametrize("base", [(0, 1, 2), (0, 1, 2, 3, 6)])
def test_swaps_keep_every_rate_and_add_committee_error(base):
    task, _ = make_task(np.linspace(0.1, 0.35, 9), 400, 400)
    program = program_for(search_plan(task, Settings("pairwise", audit=0)).problem)
    members = with_pairs(base, 9)
    batch = program.batch(members, program.mistakes.histograms(members))
    end, (matrix, gain) = swapped(batch, np.ones(len(members))), pairwise_matrix(batch.size)
    assert end.min() >= 0
    assert end @ matrix.T == pytest.approx(batch.high, abs=1e-12)
    assert (end @ gain > batch.histograms @ gain + 0.01).all()


@pytest.mark.parametrize("method", ["pairwise", "joint"])
def test_the_screen_leaves_few_programs_to_solve(method):
    task, _ = make_task(np.linspace(0.1, 0.35, 16), 800)
    result = select(task, Settings(method, min_size=5, max_size=5))
    assert result.lps_solved < 0.1 * 16 * (105 + 78)


@pytest.mark.parametrize("rates", ["pooled", "plugin", "quoted"])
def test_a_task_of_many_items_is_searched_on_a_sample_and_bounded_on_all_rows(rates):
    errors = [0.1, 0.11, 0.12, *[0.45] * 9]
    task, truth = make_task(errors, 14_000, 2000, classes=3, missing=0.1, shared=0)
    if rates == "quoted":
        wrong = ((task.votes >= 0) & (task.votes != truth[:, None])).mean(axis=0)
        task = replace(task, stated_errors=tuple(wrong + 0.01))
    options = Settings("joint", "plugin" if rates == "plugin" else "pooled", max_size=3)
    result, whole = select(task, options), select(task, replace(options, shortlist=0))
    assert len(search_plan(task, options).problem.votes) < 10_000
    assert result.rule.members == whole.rule.members == ("l0", "l1", "l2")
    assert result.worst_case_error == pytest.approx(whole.worst_case_error, abs=1e-9)
    assert ["sampled" in codes(each) for each in (result, whole)] == [True, False]


def test_a_job_solves_the_same_candidates_whatever_came_before_it():
    task, _ = make_task(np.linspace(0.1, 0.4, 10), 300, 40, classes=3, missing=0.1)
    problem = search_plan(task, Settings("joint", "plugin", audit=0)).problem
    used, job = program_for(problem), [greedy.Block((0, 1, 2), None, 0, 21)]
    solve_blocks(used, [greedy.Block((0, 5, 9), None, 0, 21)])
    assert solve_blocks(used, job) == solve_blocks(program_for(problem), job)


def test_ties_go_to_the_smaller_committee_and_then_the_first_columns():
    later, first = Candidate((), (1, 2, 3), 0.1), Candidate((), (0, 4, 5), 0.1 + 5e-10)
    single, clear = Candidate((), (9,), 0.1 + 9e-10), Candidate((), (7, 8, 9), 0.1 - 2e-9)
    assert greedy.best([later, first]) == greedy.best([first, later]) == first
    assert greedy.best([later, first, single]) == single
    assert greedy.best([later, first, single, clear]) == clear


@given(st.integers(1, 40))
def test_jobs_cover_every_pair_once(job_size):
    bases = {(0,): None, (3,): 0.2, (5,): 0.1}
    jobs = list(greedy.split(Space(7, 1, 7), bases, job_size))
    pairs = [[(b.base, at) for b in job for at in range(b.start, b.stop)] for job in jobs]
    assert max(map(len, pairs)) <= job_size
    assert [pair for job in pairs for pair in job] == [(b, at) for b in bases for at in range(15)]


@pytest.mark.parametrize(
    ("method", "least", "most"), [("triple", 3, 3), ("pairwise", 5, 7), ("joint", 5, 7)]
)
@pytest.mark.parametrize("seed", [0, 1])
def test_made_up_committees(method, least, most, seed):
    """The setting of the published committees, with every program solved by SciPy instead."""
    task, truth = make_task([0.2, 0.12, 0.85, 0.25, 0.15, 0.3, 0.7, 0.18], 300, 300, seed=seed)
    flipped = (task.votes != truth[:, None]).mean(axis=0) > 0.5
    votes = task.votes ^ flipped
    errors = (votes != truth[:, None]).mean(axis=0)

    @cache
    def value(members):
        own = votes[:, members], errors[list(members)]
        return reference.joint(*own, (0, 1)) if method == "joint" else reference.pairwise(*own)

    expected = reference.greedy(value, 8, least, most)
    result = select(task, Settings(method, "plugin", least, most, audit=0))
    assert result.rule.members == tuple(task.labelers[at] for at in expected)
    assert result.worst_case_error == pytest.approx(value(expected), abs=1e-9)


@pytest.mark.parametrize("part", ["triples", "greedy"])
def test_published_committees(data, part):
    with (data / "expected.csv").open() as file:
        rows = [r for r in csv.DictReader(file) if (r["method"] == "triple") == (part == "triples")]
    assert len(rows) >= 45
    for row in rows if part == "triples" else rows[::13]:
        task = read_task(data / "votes" / f"{row['task']}.csv", ReadOptions())
        sizes = int(row["min_size"]), int(row["max_size"])
        result = select(task, Settings(row["method"], "plugin", *sizes, audit=0))
        assert " ".join(result.rule.members) == row["committee"], row
        assert result.worst_case_error == pytest.approx(float(row["worst_case_error"]), abs=1e-9)
