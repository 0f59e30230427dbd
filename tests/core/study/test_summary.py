"""A study's tables, against values worked out by hand."""

from dataclasses import astuple

import pytest

from votebound.views.study import accuracy_charts, bound_chart
from votebound_core.study.design import Score
from votebound_core.study.summary import (
    Arm,
    accuracy_table,
    all_tasks,
    arms,
    bound_checks,
    gold_amounts,
    margins,
    ranked_groups,
    reasons,
)

JOINT, MAJORITY = Arm("joint", "pooled"), Arm("majority")
NOT_APPLICABLE = "not applicable"


def lines_of(arm, gold="25", **tasks):
    """Each task's accuracies by seed. Text stands for a trial with no answer, and is its note."""
    return [
        (task, ord(task), Score(*astuple(arm), gold, seed, **fields(value)))
        for task, values in tasks.items()
        for seed, value in enumerate(values)
    ]


def fields(value):
    if isinstance(value, str):
        return {"note": value, "applies": value != NOT_APPLICABLE}
    return {"accuracy": value}


def mean_of(lines, arm=JOINT):
    return accuracy_table(lines, all_tasks(lines))[arm]["25"]


def test_the_standard_error_is_over_task_means():
    mean = mean_of(lines_of(JOINT, a=[0.5, 0.7], b=[0.7, 0.7], c=[0.6, 1.0]))
    assert (mean.value, mean.standard_error) == pytest.approx((0.7, 0.1 / 3**0.5))
    assert mean.complete


def test_with_one_task_it_is_over_seeds():
    assert mean_of(lines_of(JOINT, a=[0.5, 0.7])).standard_error == pytest.approx(0.1)
    assert mean_of(lines_of(JOINT, a=[0.5])).standard_error is None


def test_tasks_weigh_the_same_and_missing_answers_are_counted():
    lines = lines_of(JOINT, a=[0.5, 0.7], b=[0.9, "infeasible"], c=["infeasible"] * 2)
    mean = mean_of(lines)
    assert (mean.value, mean.standard_error) == pytest.approx((0.75, 0.15))
    assert (mean.tasks, mean.answered, mean.trials, mean.complete) == (2, 3, 6, False)
    assert reasons(lines) == [(JOINT, "infeasible", {"b": 1, "c": 2})]


def test_unfinished_trials_count_as_missing():
    lines = lines_of(JOINT, a=[0.5]) + lines_of(MAJORITY, a=[0.5, 0.5], b=[0.5, 0.5])
    mean = mean_of(lines)
    assert (mean.answered, mean.trials, mean.standard_error) == (1, 4, None)


def test_not_applying_differs_from_finding_nothing():
    assert not mean_of(lines_of(JOINT, a=[NOT_APPLICABLE])).applies
    assert mean_of(lines_of(JOINT, a=["found nothing for these two classes"])).applies
    assert not mean_of(lines_of(JOINT, a=[NOT_APPLICABLE], b=[0.9])).complete


def test_margins_pair_the_splits_that_both_methods_answered():
    lines = lines_of(JOINT, a=[0.8, 0.9], b=[0.7, "infeasible"])
    lines += lines_of(MAJORITY, a=[0.7, 0.6], b=[0.8, 0.1])
    margin = margins(lines, all_tasks(lines), JOINT, MAJORITY)["25"]
    assert (margin.value, margin.standard_error) == pytest.approx((0.05, 0.15))  # of 0.2 and -0.1
    assert (margin.answered, margin.trials) == (3, 4)
    with pytest.raises(ValueError, match="no scores for joint"):
        margins(lines, all_tasks(lines), Arm("joint"), MAJORITY)


@pytest.mark.parametrize(
    ("tasks", "paper", "sizes"),
    [
        (45, True, [9] * 5),
        (12, False, [3, 3, 2, 2, 2]),
        (7, True, [2, 2, 1, 1, 1]),
        (7, False, [1] * 7),
        (3, True, [1] * 3),
        (1, False, [1]),
        (0, True, []),
    ],
)
def test_groups_are_equal_and_ranked(tasks, paper, sizes):
    lines = [(f"t{at}", -at, Score("majority", None, "25", 0)) for at in range(tasks)]
    groups = ranked_groups(lines, paper)
    assert [len(group.tasks) for group in groups] == sizes
    assert [task for group in groups for task in group.tasks] == [t for t, *_ in lines[::-1]]


def test_a_groups_table_holds_only_its_tasks():
    lines = lines_of(JOINT, b=[0.9], a=[0.6])
    values = [accuracy_table(lines, group)[JOINT]["25"].value for group in ranked_groups(lines)]
    assert values == [0.6, 0.9]


def test_order_of_methods_and_amounts():
    lines = [
        line
        for arm in (MAJORITY, Arm("default"), Arm("adversarial"), JOINT)
        for gold in ("10%", "100", "5%", "25")
        for line in lines_of(arm, gold, a=[0.5])
    ]
    assert [arm.method for arm in arms(lines)] == ["joint", "default", "adversarial", "majority"]
    assert gold_amounts(lines) == ["25", "100", "5%", "10%"]


def test_bounds_against_true_errors():
    trials = [(0.9, 0.25), (0.8, 0.1), (0.7, 0.3), (0.9, None), (None, None)]
    lines = [
        ("a", 1, Score("default", None, "25", seed, accuracy=accuracy, certified_error=bound))
        for seed, (accuracy, bound) in enumerate(trials)
    ]
    certified, worst_case = bound_checks(lines)
    assert (certified.below, certified.absent) == (1, 1)  # 0.3 is not below 1 - 0.7
    assert (certified.share_below, certified.excess) == pytest.approx((1 / 3, 0.05 / 3))
    assert (worst_case.absent, worst_case.excess, worst_case.share_below) == (4, None, None)
    assert bound_checks(lines, "50")[0].bounds == ()
    *_, held, too_low = bound_chart(certified).shapes
    assert (held.fill.count("M"), too_low.fill.count("M")) == (2, 1)


def test_the_figure_plots_each_groups_means():
    lines = lines_of(JOINT, "25", a=[0.5, 0.7], b=[0.8, 0.8])
    lines += lines_of(JOINT, "50", a=[0.7, 0.7], b=[0.9, 1.0])
    lines += lines_of(MAJORITY, "25", a=[0.5, 0.5], b=[NOT_APPLICABLE] * 2)
    expected = [["60.0%", "70.0%"], ["80.0%", "95.0%"]]
    for group, means in zip(ranked_groups(lines), expected, strict=True):
        (_, ours), _ = accuracy_charts(group, accuracy_table(lines, group))
        markers = [shape for shape in ours.shapes if shape.tooltip]
        for at, (marker, mean) in enumerate(zip(markers, means, strict=True)):
            x, y = ours.place((at, float(mean[:-1]) / 100))
            assert marker.tooltip == f"joint (pooled): {mean}"
            assert marker.fill.startswith(f"M{x:g} {y:g}m")
