"""People who slip, differ, or fill a column down."""

import numpy as np
import pytest

from benchmarks.slips import play
from tests.tables import make_task
from votebound import InputError
from votebound_core.data.evidence import Evidence
from votebound_core.review.audit import UNDECIDABLE
from votebound_core.review.class_audit import ClassTarget
from votebound_core.review.goal import Goal
from votebound_core.review.log import AnswerLog, AnswerSource
from votebound_core.review.planning import Forecast, Pace
from votebound_core.review.review import Review
from votebound_core.review.rounds import Batch, ReviewProgress
from votebound_core.review.trust import are_unrelated
from votebound_io.review.folder import Folder

OTHER = {"ham": "spam", "spam": "ham"}


def looked_at(*looks):
    """A log of one row, from a batch, a reviewer, a file and a label for each look."""
    log = AnswerLog(1)
    for batch, reviewer, name, label in looks:
        source = AnswerSource("batch", name, (), batch, reviewer)
        log = log.add(source, np.array([0]), np.array([label]), 0)
    return log


@pytest.mark.parametrize(
    ("looks", "answer", "count", "is_tied"),
    [
        ([(1, "", "a", 1), (2, "", "b", 0)], 1, 2, True),
        ([(1, "", "a", 1), (2, "", "b", 0), (3, "", "c", 0)], 0, 3, False),
        ([(1, "", "a", 1), (2, "", "b", 0), (3, "", "c", 2)], UNDECIDABLE, 3, True),
        ([(1, "", "a", 1), (1, "", "a copy", 1)], 1, 1, False),
        ([(1, "ann", "a", 1), (1, "bo", "b", 1)], 1, 2, False),
        ([(1, "", "a", 1), (1, "", "b", 0)], 1, 2, True),
        ([(1, "", "a", 1), (1, "", "a", 0)], 0, 1, False),
        ([(1, "", "a", UNDECIDABLE), (2, "", "b", 0), (3, "", "c", UNDECIDABLE)], 0, 3, False),
    ],
)
def test_the_best_of_a_rows_looks_settles_it(looks, answer, count, is_tied):
    log = looked_at(*looks)
    assert (log.answers[0], log.looks.counts[0], log.looks.is_tied[0]) == (answer, count, is_tied)


def unanimous(team, ids):
    votes = team.votes.set_index("id").loc[ids, list("abcde")]
    return [name for name, row in votes.iterrows() if set(row) == {team.truth[name]}]


def test_a_slip_on_a_sure_row_is_looked_at_again_blind_and_overturned(team):
    team.second_looks = True
    batch = team.filled(team.run()["batch"])
    slipped = unanimous(team, batch["id"])[0]
    batch.loc[batch["id"] == slipped, "label"] = OTHER[team.truth[slipped]]
    team.write("batch-1.csv", batch)
    second = team.read(team.run()["batch"])
    assert slipped in set(second["id"]) and len(second) > 10 and set(second["label"]) == {""}
    done = team.until()
    assert sum(slipped in set(team.read(p.name)["id"]) for p in team.out.glob("batch-*")) == 3
    assert team.read("labels.csv").set_index("id")["prediction"][slipped] == team.truth[slipped]
    assert done["reviewers"][0]["overturned"] == 1 and done["looks"] > done["human_labels"]
    assert "allows for random slips" in done["guarantee"] and "Slips" in team.text()


def test_two_files_that_differ_lead_to_a_third_look_even_with_no_second_looks(team):
    batch = team.filled(team.run()["batch"])
    name = batch["id"][0]
    team.write("batch-1.csv", batch.assign(label=[OTHER[team.truth[name]], *batch["label"][1:]]))
    team.write("batch-1 more.csv", batch[:1])
    assert name in set(team.read(team.run()["batch"])["id"])
    team.until()
    assert team.read("labels.csv").set_index("id")["prediction"][name] == team.truth[name]


@pytest.mark.parametrize("stage", ["learn", "audit"])
@pytest.mark.parametrize("habit", ["filled down", "pasted in another order"])
def test_labels_with_no_relation_to_the_votes_stop_the_review_unused(team, stage, habit):
    batch = team.filled(name := team.until(stage)["batch"])
    wrong = "ham" if habit == "filled down" else np.roll(batch["label"], 1)
    team.write(name, batch.assign(label=wrong))
    before = len(Folder(team.out).load().log.rows)
    with pytest.raises(InputError, match=r"bear no relation to the votes.*--trust-labels"):
        team.run()
    assert len(Folder(team.out).load().log.rows) == before
    assert team.run("--trust-labels")["human_labels"] >= len(batch)


def test_a_person_who_reverses_the_labelers_is_not_stopped(team):
    team.truth = {name: OTHER[label] for name, label in team.truth.items()}
    team.write("batch-1.csv", team.filled(team.run()["batch"]))
    assert team.run()["batches"] == 2


def test_second_looks_save_most_of_what_slips_cost_and_the_audit_allows_for_them(real_model):
    task, truth = make_task([0.12] * 5, items=4000, gold=0, shared=0.5)

    def runs(*person):
        return [play(task.evidence, truth, Goal(0.03, seed=seed), *person) for seed in range(2)]

    unaided, aided = runs(0.04, False), runs(0.04, True)
    assert sum(run.looks for run in aided) < 0.8 * sum(run.looks for run in unaided)
    assert all(run.batches <= 10 and 0.02 < run.slip_rate < 0.07 for run in aided)
    assert sum(run.slips_left for run in aided) < sum(run.slips_left for run in unaided) / 2


def frozen_audit(size, risk, target, slips):
    rows, none = np.arange(size), np.full(size, -1, np.int8)
    risks, pace = np.full(size, risk), Pace(0, 0, 1, 0)
    forecast = Forecast(Goal(target), none, rows, none + 1, risks, None, pace, slips)
    return forecast.freeze(np.random.default_rng(0))[0]


def test_the_audit_draws_more_rows_by_the_slips_that_it_allows_for():
    audit = frozen_audit(200_000, 0.01, 0.095, slips=0.2)
    assert audit.rate > 0.02 and audit.drawn.mean() == pytest.approx(audit.rate / 0.76, rel=0.03)


def test_one_row_with_two_slips_does_not_end_an_audit_of_sure_rows():
    assert frozen_audit(800, 1e-5, 0.02, slips=0).allowance == 0
    assert frozen_audit(800, 1e-5, 0.02, slips=0.03).allowance > 0


@pytest.mark.parametrize(("size", "is_stopped"), [(20, False), (100, True)])
def test_a_few_unsure_rows_may_well_all_have_one_class(size, is_stopped):
    labels, expected = np.ones(size, np.int8), (np.arange(size) % 5 > 0).astype(np.int8)
    risks = np.full(size, 0.35)
    assert are_unrelated(labels, expected, risks, expected[:, None], rough=False) == is_stopped


@pytest.mark.parametrize(("size", "is_stopped"), [(40, False), (400, True)])
def test_a_model_may_be_wrong_about_a_few_rows_that_are_alike(size, is_stopped):
    labels, expected = np.arange(size, dtype=np.int8) % 2, np.ones(size, np.int8)
    risks = np.full(size, 0.02)
    assert are_unrelated(labels, expected, risks, expected[:, None], rough=False) == is_stopped


@pytest.mark.parametrize(("slips", "looks_again"), [(1, False), (30, True)])
def test_slips_that_swamp_a_rare_class_are_looked_at_again_however_late(slips, looks_again):
    rows = np.arange(1000)
    expected = (rows < 50).astype(np.int8)
    last = Batch("learn", rows, None, expected, np.full(len(rows), 0.001))
    goal = Goal(None, for_class=ClassTarget(1, 0.9))
    progress = ReviewProgress(goal, (*[Batch("learn", rows[:0])] * 9, last))
    labels = (rows < 50 + slips).astype(np.int8)
    log = AnswerLog(len(rows)).add(AnswerSource("batch", "b", batch=10), rows, labels, 0)
    review = Review(classes=("a", "b"), log=log, progress=progress, second_looks=True)
    asked = review.advanced(Evidence(expected[:, None])).awaited()
    assert asked.tolist() == (list(range(50, 50 + slips)) if looks_again else [])


@pytest.mark.parametrize("is_rare", [False, True])
def test_a_first_batch_of_one_class_is_stopped_though_no_row_is_sure(is_rare):
    labels, expected = np.zeros(30, np.int8), np.arange(30, dtype=np.int8) % 3
    risks = np.full(30, 0.3)
    assert are_unrelated(labels, expected, risks, expected[:, None], True, is_rare) != is_rare
