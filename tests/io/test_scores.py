"""Scores, and the cuts that turn them into votes."""

import warnings

import numpy as np
import pandas as pd
import pytest

from tests.tables import codes, scored
from votebound import CommitteeClassifier, InputError
from votebound_io.formats import read_table
from votebound_io.options import ReadOptions
from votebound_io.roles.scores import scores_of
from votebound_io.tasks import read_task, read_votes


@pytest.mark.parametrize("point", [".", ","])
def test_scores_under_other_headers_need_an_option(read, refusal, point):
    content = "label;a;b\n1;1;0.8\n0;0;0.49\n;1;0.5\n;0;-1\n".replace(".", point)
    assert f"line 2, column 'b' holds '0{point}8'" in refusal(content)
    assert "`--scores b` would keep 7 votes" in refusal(content)
    task = read(content, threshold=0.5)
    assert (task.votes.tolist(), task.reading.threshold) == ([[1, 1], [0, 0], [1, 1], [0, -1]], 0.5)


def test_scores_vote_for_the_classes_of_the_gold(read):
    task = read("label,a,b\nspam,80,spam\nham,12,ham\n,50,NA\n", threshold=50)
    assert (task.classes, task.votes.tolist()) == (("ham", "spam"), [[1, 1], [0, 0], [1, -1]])


def test_votes_beside_scores_stay_votes(read):
    task = read("label,a,b\n1,80,1\n0,1,0\n,50,1\n", threshold=50)
    assert task.votes.tolist() == [[1, 1], [0, 0], [1, 1]]


def test_ratings_are_not_more_classes(refusal):
    assert "`--scores a,b`" in refusal("label,a,b\n" + "1,5,4\n0,1,2\n1,4,5\n0,2,1\n" * 5)


def test_a_threshold_needs_two_classes(refusal):
    assert "two classes" in refusal("label,a\n0,0.1\n1,0.5\n2,0.9\n", threshold=0.5)
    with pytest.raises(InputError, match="must be a number, not nan"):
        ReadOptions(threshold=float("nan"))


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


SCALES = {
    "probability": (lambda p: p, 0.5),
    "percent": (lambda p: np.round(100 * p), 50),
    "rating": (lambda p: np.ceil(10 * p), 5.5),
    "grade": (lambda p: np.floor(4 * p), 1.5),
    "logit": (lambda p: np.log(p / (1 - p)), 0),
    "signed": (lambda p: np.floor(5 * p) - 2, 0),
    "logprob": (np.log, np.log(0.5)),
}


def on_scales(rows=1500, share=0.5, suffix="_score"):
    """A frame with a judge on each scale, and gold on every third row."""
    rng = np.random.default_rng(0)
    truth = rng.random(rows) < share
    frame = pd.DataFrame(
        {"id": range(rows), "label": np.where(np.arange(rows) % 3, None, truth * 1)}
    )
    for name, (scale, _) in SCALES.items():
        frame[name + suffix] = scale(1 / (1 + np.exp(rng.normal(2 - 4 * truth, 1.5))))
    return frame


@pytest.mark.parametrize("share", [0.5, 0.02])
@pytest.mark.parametrize("form", ["named", "no gold", "stated", "long", "frame"])
def test_each_labeler_is_cut_at_the_middle_of_its_own_scale(read_frame, form, share):
    frame = on_scales(share=share, suffix="" if form in ("stated", "long") else "_score")
    names = tuple(frame.columns[2:])
    if form == "frame":
        task = read_task(frame, ReadOptions())
    elif form == "long":
        long = frame.melt(["id", "label"], var_name="judge", value_name="score")
        task = read_frame(long, scores=names, vote="score")
    else:
        table = frame.drop(columns="label") if form == "no gold" else frame
        task = read_frame(table, scores=names if form == "stated" else None)
    cuts = [task.reading.cuts[name] for name in names]
    assert (task.labelers, task.classes) == (names, ("0", "1"))
    assert cuts == pytest.approx([middle for _, middle in SCALES.values()], rel=0.02)
    assert np.array_equal(task.votes, frame[list(names)] >= cuts)


def test_exact_scores_outlast_the_first_thousand_values(save):
    frame = on_scales(rows=20_000)[["logit_score", "percent_score", "logprob_score", "id"]]
    frame.loc[[5, 19_000], "logit_score"] = np.nan
    for source in (frame, save(frame.to_csv(index=False))):
        column = read_table(source, ReadOptions()).columns[0]
        assert len(column.values) < 1100
        found = scores_of(column, ReadOptions(), cut=0)
        assert np.array_equal(found, frame["logit_score"], equal_nan=True)


@pytest.mark.parametrize(
    ("scores", "cut", "votes"),
    [
        ("1 2 3 4 5 -1", 3, [0, 0, 1, 1, 1, -1]),
        ("1 2 3 4 5 99", 3, [0, 0, 1, 1, 1, 1]),
        ("0.71 0.75 0.8 0.86 0.89 NA", 0.8, [0, 0, 1, 1, 1, -1]),
        ("10% 20% 45% 55% 60% 65%", 0.5, [0, 0, 0, 1, 1, 1]),
    ],
)
def test_odd_cells_and_narrow_scales(read, scores, cut, votes):
    task = read("\n".join(["a_score", *scores.split()]))
    assert (task.reading.cuts["a_score"], task.votes[:, 0].tolist()) == (pytest.approx(cut), votes)


def test_the_audit_rows_have_no_part_in_a_cut(read_frame):
    before = read_frame(frame := on_scales(300))
    frame.loc[before.audit, "rating_score"] += 7
    assert read_frame(frame).reading == before.reading


def test_a_saved_rule_cuts_new_scores_where_it_did(tmp_path):
    frame = on_scales(600, suffix="")
    votes, high = frame[["percent", "rating", "signed"]], frame["rating"] > 5
    model = CommitteeClassifier(scores=list(votes), method="weighted").fit(votes, frame["label"])
    model.save(tmp_path / "rule.json")
    labels = model.predict(votes)
    assert np.mean(labels == high) > 0.85
    with warnings.catch_warnings(action="ignore"):  # these rows are unlike the rule's own
        again = CommitteeClassifier.load(tmp_path / "rule.json").predict(votes[high])
        asked = model.ask(votes[high], {n: lambda rows, n=n: rows[n] for n in votes})
    assert again.tolist() == asked.tolist() == labels[high].tolist()


def test_scores_on_several_scales_are_not_cut_by_one_threshold(read_frame):
    frame = on_scales(300, suffix="")[["label", "probability", "percent", "rating"]]
    advice = "`--scores probability,percent,rating` would keep 900 votes"
    with pytest.raises(InputError, match=advice):
        read_frame(frame)
    with pytest.raises(InputError, match=rf"outside the range of .*'rating' \(1 to 10\).*{advice}"):
        read_frame(frame, threshold=0.5)


@pytest.mark.parametrize("classes", [("no", "yes"), ("0", "1"), tuple("12345")])
def test_a_score_or_confidence_beside_a_vote_is_no_labeler(judged, read_frame, facts, classes):
    frame, truth = judged(classes)
    frame = frame.rename(columns={"c": "c_label"})
    sure = np.where(truth == classes[1], 0.9, 0.6)
    beside = frame.assign(a_score=sure, b_confidence=frame["b"], c_score=sure)
    assert facts(read_frame(beside)) == facts(read_frame(frame))


def test_with_more_than_two_classes_a_header_makes_no_scores(judged, read_frame):
    frame, _ = judged(tuple("12345"))
    frame = frame.rename(columns={"b": "b_score"}).assign(x_score=np.linspace(0, 1, 300) ** 2)
    for table in (frame, frame.drop(columns="label")):
        task = read_frame(table)
        assert (task.labelers, task.classes) == (("a", "b_score", "c"), tuple("12345"))
    with pytest.raises(InputError, match="two classes"):
        read_frame(frame, scores=("x_score",))


def test_a_score_beside_other_labelers_votes_follows_their_classes(judged, read_frame):
    frame = judged()[0].drop(columns="label")
    task = read_frame(frame.assign(d_score=scored(frame, "no")["a"]))
    assert task.reading.high_class == "no"
    assert np.array_equal(task.votes[:, 3], task.votes[:, 0])


def test_without_gold_a_header_does_not_displace_a_lone_labeler(judged, read_frame):
    frame = judged(("cat", "dog"))[0][["a"]].assign(blur_score=np.linspace(0, 1, 300))
    with pytest.raises(InputError, match=r"`--labelers a` would .* `--labelers blur_score` would"):
        read_frame(frame)
