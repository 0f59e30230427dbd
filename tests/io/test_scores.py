"""Scores, and the threshold that turns them into votes."""

import numpy as np
import pytest

from tests.tables import codes, scored
from votebound_io.options import ReadOptions
from votebound_io.tasks import read_votes


@pytest.mark.parametrize("point", [".", ","])
def test_scores_need_a_threshold(read, refusal, point):
    content = "label;a;b\n1;1;0.8\n0;0;0.49\n;1;0.5\n;0;-1\n".replace(".", point)
    assert f"line 2, column 'b' holds '0{point}8'" in refusal(content)
    assert "--threshold" in refusal(content)
    task = read(content, threshold=0.5)
    assert (task.votes.tolist(), task.reading.threshold) == ([[1, 1], [0, 0], [1, 1], [0, -1]], 0.5)


def test_scores_vote_for_the_classes_of_the_gold(read):
    task = read("label,a,b\nspam,80,spam\nham,12,ham\n,50,NA\n", threshold=50)
    assert (task.classes, task.votes.tolist()) == (("ham", "spam"), [[1, 1], [0, 0], [1, -1]])


def test_votes_beside_scores_stay_votes(read):
    task = read("label,a,b\n1,80,1\n0,1,0\n,50,1\n", threshold=50)
    assert task.votes.tolist() == [[1, 1], [0, 0], [1, 1]]


def test_ratings_are_not_more_classes(refusal):
    assert "--threshold" in refusal("label,a,b\n" + "1,5,4\n0,1,2\n1,4,5\n0,2,1\n" * 5)


def test_a_threshold_needs_two_classes(refusal):
    assert "two classes" in refusal("label,a\n0,0.1\n1,0.5\n2,0.9\n", threshold=0.5)
    assert "finite" in refusal("label,a\n0,0.1\n1,0.5\n", threshold=float("nan"))


def test_many_distinct_scores_each_fall_on_their_side(read):
    scores = np.random.default_rng(0).random((8000, 10))
    scores[[2000, 7000, 7001, 7002], 0] = -1, 0.5, -1, 1
    rows = [list("abcdefghij"), *scores.astype(str)]
    task = read("\n".join(map(",".join, rows)), threshold=0.5, labelers=tuple(rows[0]))
    assert np.array_equal(task.votes, np.where(scores < 0, -1, scores >= 0.5))


def test_a_word_among_scores_is_no_vote(read):
    task = read("label,a,b\n1,0.9,0.8\n0,0.1,about 0.2\n1,0.7,0.6\n0,0.3,0.4\n", threshold=0.5)
    assert task.votes.tolist() == [[1, 1], [0, -1], [1, 1], [0, 0]]
    assert codes(task)["strays"]["values"] == ["about 0.2"]


@pytest.mark.parametrize("high", ["correct", "incorrect"])
def test_the_gold_settles_what_a_high_score_means(judged, read_frame, save, high):
    frame, _ = judged(("correct", "incorrect"))
    task = read_frame(scored(frame, high), threshold=0.5)
    assert task.reading.high_class == high
    assert np.array_equal(task.votes, read_frame(frame).votes)
    new = read_votes(save("a\n0.9\n"), ReadOptions().like(task.reading), ["a"], task.classes)
    assert task.classes[new.votes[0, 0]] == high


def test_stated_classes_settle_what_a_high_score_means(judged, read_frame):
    frame = scored(judged(("bad", "good"))[0], "good")
    task = read_frame(frame, threshold=0.5, classes=("good", "bad"))
    assert np.array_equal(task.votes, frame[list("abc")] >= 0.5)
    assert task.reading.high_class == "bad"
