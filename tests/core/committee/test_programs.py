"""The closed form and the programs, against SciPy and the paper's constructions."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog

from tests import reference
from tests.tables import make_task, search_plan, task_of
from votebound_core.committee.lower_bounds.all_pairs import joint_triple_error, triple_error
from votebound_core.committee.programs import joint
from votebound_core.committee.programs.general import General
from votebound_core.committee.programs.solver import Solver
from votebound_core.committee.programs.two_class import Joint
from votebound_core.committee.rates import rates_alone
from votebound_core.errors import SolverError
from votebound_core.selection import bound
from votebound_core.settings import Settings

seeds = st.integers(0, 10**6)


def random_task(seed, size, **options):
    """Few gold rows, so that some rates contradict the votes; few errors, so that none flips."""
    rng = np.random.default_rng(seed)
    gold = int(rng.choice([25, 60, 120]))
    task, _ = make_task(rng.uniform(0.02, 0.25, size), 120, gold, seed=seed, **options)
    return task


def gold_rates(task):
    known = task.gold >= 0
    votes = task.votes[known]
    return ((votes >= 0) & (votes != task.gold[known, None])).mean(axis=0)


def ours(task, method):
    settings = Settings(method=method, estimator="plugin", audit=0)
    result, _ = bound(task, settings, tuple(range(len(task.labelers))))
    assert not result.rule.flipped
    return result


def same(value, expected):
    return value is None if expected is None else value == pytest.approx(expected, abs=1e-9)


@given(seeds, st.sampled_from([1, 3, 5, 7]))
def test_pairwise(seed, size):
    task = random_task(seed, size)
    expected = reference.pairwise(task.votes, gold_rates(task))
    assert same(ours(task, "pairwise").worst_case_error, expected)


@given(seeds, st.sampled_from([1, 3, 5, 7]))
def test_joint_in_both_forms(seed, size):
    task = random_task(seed, size)
    expected = reference.joint(task.votes, gold_rates(task), (0, 1))
    problem = search_plan(task, Settings(method="joint", estimator="plugin", audit=0)).problem
    for form in (Joint, General):
        assert same(form(problem).value(tuple(range(size))), expected)


@given(seeds, st.integers(1, 5), st.integers(2, 4), st.sampled_from([0, 0.3]))
def test_general_joint(seed, size, classes, missing):
    task = random_task(seed, size, classes=classes, missing=missing)
    result, gold = ours(task, "joint"), task.gold[task.gold >= 0]
    shares = {name: (gold == name).mean() for name in range(classes)} if missing else None
    expected = reference.joint(task.votes, gold_rates(task), result.rule.order, shares)
    assert same(result.worst_case_error, expected)


@given(seeds, st.integers(1, 6), st.integers(2, 4), st.sampled_from([0, 0.3]))
def test_column_generation_gives_the_whole_program_s_value(seed, size, classes, missing):
    task, values = random_task(seed, size, classes=classes, missing=missing), []
    for few in (0, 10**6):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(joint, "FEW_COLUMNS", few)
            patch.setattr(joint, "MANY_COLUMNS", few)
            # A first round of one class for each pattern needs the later rounds.
            patch.setattr(joint, "NEAR_THE_BEST", (0.0, 0.01, joint.NEAR_THE_BEST)[seed % 3])
            values.append(ours(task, "joint").worst_case_error)
    assert same(*values)


@pytest.mark.parametrize(
    ("size", "classes", "missing"), [(7, 3, 0.2), (9, 6, 0), (5, 8, 0.1), (4, 12, 0.2)]
)
def test_large_general_programs(size, classes, missing):
    task, _ = make_task(np.linspace(0.25, 0.4, size), 1500, 1500, classes, missing)
    result = ours(task, "joint")
    shares = {name: (task.gold == name).mean() for name in range(classes)}
    shares = shares if missing and classes <= 10 else None
    expected = reference.joint(task.votes, gold_rates(task), result.rule.order, shares)
    assert same(result.worst_case_error, expected)


@given(seeds, st.sampled_from(["pairwise", "joint"]), st.sampled_from([3, 5]))
def test_quotes_enter_as_upper_limits(seed, method, size):
    task, truth = make_task([0.2] * size, 150, 0, seed=seed)
    slack = np.random.default_rng(seed).uniform(0, 0.1, size)
    stated_errors = (task.votes != truth[:, None]).mean(axis=0) + slack
    result = ours(replace(task, stated_errors=tuple(stated_errors)), method)
    if method == "joint":
        assert same(result.worst_case_error, reference.joint(task.votes, stated_errors, (0, 1)))
    else:
        assert same(
            result.worst_case_error, reference.pairwise(task.votes, stated_errors, limits=True)
        )
    assert (result.rule.predict(task.evidence)[0] != truth).mean() <= result.worst_case_error + 1e-9


@pytest.mark.parametrize("form", [triple_error, joint_triple_error])
def test_the_closed_forms_are_the_programs_at_size_three(form):
    verdicts = []
    for seed in range(150):
        task = random_task(seed, 3)
        errors = gold_rates(task) if seed % 3 else np.random.default_rng(seed).random(3) ** 2
        differ = (task.votes[:, :, None] != task.votes[:, None, :]).mean(axis=0)
        [value] = form(errors, differ, 0, np.array([1]), np.array([2]))
        if form is triple_error:
            expected = reference.pairwise(task.votes, errors)
        else:
            expected = reference.joint(task.votes, errors, (0, 1))
        assert same(None if np.isinf(value) else value, expected)
        verdicts.append(expected is None)
    assert 10 < sum(verdicts) < 140


@given(seeds, st.integers(2, 3), st.sampled_from([0, 0.4]), st.sampled_from([2, 3, 4]))
def test_with_true_rates_the_worst_case_covers_ties_and_empty_rows(seed, classes, missing, size):
    task, truth = make_task([0.25] * size, 100, 100, classes, missing, seed=seed)
    result, _ = bound(task, Settings(audit=0), tuple(range(size)))
    assert (result.rule.predict(task.evidence)[0] != truth).mean() <= result.worst_case_error + 1e-9


def test_a_known_feasible_program_never_comes_back_as_a_number():
    solver = Solver(np.ones((1, 1)), np.ones(1))
    assert solver.maximise(np.array([-2.0]), np.array([-1.0])) is None
    with pytest.raises(SolverError):
        solver.maximise(np.array([-2.0]), np.array([-1.0]), feasible=True)
    assert solver.maximise(np.array([0.0]), np.array([0.5])) == 0.5


def majority_error(task):
    return ((2 * task.votes.sum(axis=1) > len(task.labelers)) != task.gold).mean()


@pytest.mark.parametrize("size", [3, 5, 7])
@pytest.mark.parametrize("method", ["pairwise", "joint"])
def test_proposition_1_a_majority_can_err_at_almost_twice_the_rate(size, method):
    bare_majority = np.arange(size) <= size // 2
    votes = [np.roll(bare_majority, shift) for shift in range(size)] + [[0] * size] * (40 - size)
    task, rate = task_of(votes, [0] * 40), (size + 1) / 2 / 40
    worst = pytest.approx(2 * rate * size / (size + 1))
    assert majority_error(task) == worst
    assert rates_alone([rate] * size).majority == worst
    assert ours(task, method).worst_case_error == worst


@pytest.mark.parametrize("method", ["pairwise", "joint"])
def test_proposition_2_nested_mistakes_cost_the_median_rate(method):
    mistakes = np.array([2, 5, 9, 14, 20])
    task = task_of(np.arange(50)[:, None] < mistakes, [0] * 50)
    assert majority_error(task) == rates_alone(mistakes / 50).median == 9 / 50
    assert ours(task, method).worst_case_error == pytest.approx(9 / 50)


def test_proposition_3_no_rule_beats_the_best_labeler():
    mistakes = np.array([4, 8, 13])
    truth = (np.arange(40) >= mistakes[0]).astype(int)
    votes = truth[:, None] ^ (np.arange(40)[:, None] < mistakes)
    patterns = votes @ [1, 2, 4]
    errors = [(np.array(rule)[patterns] != truth).mean() for rule in product([0, 1], repeat=8)]
    assert min(errors) == rates_alone(mistakes / 40).best_single == 4 / 40


@given(st.sampled_from([1, 3, 5, 7]).flatmap(lambda n: st.tuples(*[st.integers(0, 50)] * n)))
def test_the_limit_from_rates_alone_is_attained(percents):
    errors, wrong = np.array(percents) / 100, np.array(list(product([0, 1], repeat=len(percents))))
    gain = wrong.sum(axis=1) > len(errors) / 2
    most = -linprog(-1.0 * gain, A_eq=[*wrong.T, np.ones(len(wrong))], b_eq=[*errors, 1]).fun
    assert rates_alone(errors).majority == pytest.approx(most, abs=1e-9)
