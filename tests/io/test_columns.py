import numpy as np
import pytest

from tests.tables import codes
from votebound_core.errors import InputError

VOTES = ["1,1,0", "0,0,0", ",1,1", ",0,1"]


def beside(name, cells, votes=VOTES):
    rows = [f"{cell},{row}" for cell, row in zip(cells, votes, strict=True)]
    return "\n".join([f"{name},label,a,b", *rows])


@pytest.mark.parametrize("words", [False, True])
@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("review", ["It was very good", "I hated all of it", "So so", "Would buy it again"]),
        ("notes", ["", "check", "", ""]),
        ("comment", ["", "", "", ""]),
        ("when", ["2024-03-01 10:00", "2024-03-01 10:00", "2024-03-02 11:30", ""]),
        ("day", ["01/02/2024"] * 4),
        ("at", ["1709280000", "1709280000", "1709280060", "1709280090"]),
        ("latency_ms", ["1.5", "0.2", "0.25", "3"]),
        ("n", ["1", "2", "3", "4"]),
        ("", ["0", "1", "2", "3"]),
        ("Unnamed: 0", ["0", "1", "2", "3"]),
        ("key", ["17", "4", "99", "23"]),
        ("file", ["a.png", "b.png", "c.png", "d.png"]),
        ("part", ["train", "train", "test", "test"]),
    ],
)
def test_a_column_beside_the_votes_is_left_out_and_named(read, name, cells, words):
    votes = [row.replace("1", "spam").replace("0", "ham") for row in VOTES] if words else VOTES
    task = read(beside(name, cells, votes))
    assert (task.labelers, len(task.classes)) == (("a", "b"), 2)
    assert name in task.roles.left_out


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("constant", ["1"] * 4),
        ("silent", [""] * 4),
        ("abstains", ["-1"] * 4),
        ("broken", ["error"] * 4),
        ("rule_length", ["0", "1", "1", "-1"]),
        ("text", ["0", "1", "1", "0"]),
        ("rare", ["", "", "2", ""]),
        ("judge", ["1", "0", "0", "1"]),
    ],
)
def test_a_labeler_is_never_left_out(read, name, cells):
    assert read(beside(name, cells)).labelers == (name, "a", "b")


def test_rules_that_each_vote_for_one_class(read):
    task = read("label,a,b,c\nham,ham,,\n,,spam,\n,,,eggs\n,ham,spam,\n")
    assert (task.labelers, task.classes) == (("a", "b", "c"), ("eggs", "ham", "spam"))


def test_a_rule_that_seldom_fires_may_name_several_classes_of_its_own(read):
    task = read("a,b,c\n" + "1,1,-1\n-1,1,-1\n" * 12 + "-1,-1,0\n-1,-1,2\n" * 3)
    assert (task.labelers, task.classes) == (("a", "b", "c"), ("0", "1", "2"))


def test_a_class_in_each_row_is_not_a_row_number(read):
    assert read("label,a,b\n0,0,0\n1,1,2\n2,2,1\n").labelers == ("a", "b")
    assert read("a,b\ncat,cat\ndog,dog\nowl,owl\n").labelers == ("a", "b")


@pytest.mark.parametrize("prefix", ["", "class "])
@pytest.mark.parametrize(("rows", "width", "classes"), [(12, 3, 10), (60, 2, 40), (300, 4, 80)])
def test_labelers_of_many_classes(read, rows, width, classes, prefix):
    for seed in range(5):
        rng = np.random.default_rng(seed)
        truth = rng.integers(classes, size=(rows, 1))
        noise = rng.integers(classes, size=(rows, width))
        votes = np.where(rng.random((rows, width)) < 0.7, truth, noise)
        lines = ["label," + ",".join("abcd"[:width])]
        for at, row in enumerate(votes):
            gold = f"{prefix}{truth[at, 0]}" if at < 5 else ""
            lines.append(",".join([gold, *(f"{prefix}{vote}" for vote in row)]))
        assert read("\n".join(lines)).labelers == tuple("abcd"[:width])


def test_classes_may_be_sentences(read):
    rows = "A is better than B,A is better than B\nB is better than A,B is better than A\n"
    assert (
        read("a,b\n" + rows * 2).labelers
        == read("label,a,b\n" + rows.replace("\n", ",\n")).labelers
    )


def test_a_labeler_in_other_terms_is_an_error(refusal):
    assert "spell the classes alike" in refusal(beside("c", ["yes", "no", "no", "yes"]))
    assert "--ignore c" in refusal(beside("c", ["5", "3", "5", "4"]))


def test_votes_under_no_header(refusal):
    assert "name that column" in refusal(beside("", ["0", "1", "1", "0"]))


@pytest.mark.parametrize("name", ["gold", "Truth", "Label ", "ground_truth", "y_true"])
def test_gold_under_another_name(read, name):
    task = read("\n".join([f"{name},a,b", *VOTES]))
    assert (task.labelers, task.gold.tolist()) == (("a", "b"), [1, 0, -1, -1])


@pytest.mark.parametrize("name", ["gold", "truth", "LABEL", "target"])
def test_a_second_gold_column_is_no_labeler(read, name):
    task = read(beside(name, ["1", "0", "1", "0"]))
    assert (task.labelers, task.gold.tolist()) == (("a", "b"), [1, 0, -1, -1])
    assert codes(task)["named_like_gold"] == {"columns": [name]}


def test_two_candidates_for_gold(refusal):
    assert "--label" in refusal("gold,truth,a\n1,1,1\n0,0,0\n")


def test_columns_by_option(read, refusal):
    content = "Key,Human,a,b\n7,1,1,0\n8,0,0,0\n"
    task = read(content, id="key", label="human", ignore=("B",))
    assert (task.ids, task.labelers, task.gold.tolist()) == (("7", "8"), ("a",), [1, 0])
    assert "the headers are 'Key', 'Human', 'a', 'b'" in refusal(content, label="y")
    assert "`--id id` names no column" in refusal(content, id="id")
    assert "nothing_to_ignore" in codes(read(content, ignore=("c",), id="Key"))


def test_no_labelers(refusal):
    assert "no column of votes" in refusal("id,label\nx,1\ny,0\n")
    assert "no column of votes" in refusal("a\n1\n0\n", ignore=("a",))


@pytest.mark.parametrize("words", [("FAIL", "PASS"), ("bad", "good"), ("0", "1"), ("1", "5")])
@pytest.mark.parametrize("gold", [True, False])
def test_a_column_in_other_terms_is_refused_only_if_it_follows_the_votes(
    judged, read_frame, words, gold
):
    frame, truth = judged()
    frame = frame if gold else frame.drop(columns="label")
    frame["d"] = np.where(truth == "yes", words[1], words[0])
    with pytest.raises(InputError, match="`--ignore d`"):
        read_frame(frame)
    assert read_frame(frame, labelers=("C", "a")).labelers == ("c", "a")
    frame["d"] = np.random.default_rng(1).permutation(frame["d"])
    assert read_frame(frame).roles.left_out == ("d",)


@pytest.mark.parametrize("classes", [("ham", "spam"), ("0", "1"), ("0", "1", "2")])
def test_counts_of_the_votes_are_no_labelers(judged, read_frame, classes):
    frame, _ = judged(classes)
    counts = {name: (frame[list("abc")] == name).sum(axis=1) for name in classes}
    task = read_frame(frame.assign(**{f"n_{name}": count for name, count in counts.items()}))
    assert (task.labelers, task.classes) == (("a", "b", "c"), classes)
    if len(classes) == 2:
        with pytest.raises(InputError, match="column 'tally'"):
            read_frame(frame.assign(tally=counts[classes[1]]))


def test_a_constant_word_is_no_labeler(judged, read_frame):
    frame, _ = judged()
    frame = frame.assign(template="strict", flag=["check", *[None] * 299])
    assert read_frame(frame).roles.left_out == ("template", "flag")
    with pytest.raises(InputError, match=r"no (column of )?votes"):
        read_frame(frame.drop(columns=list("abc")))


@pytest.mark.parametrize("name", ["clip_text", "answer_length", "judge_confidence"])
def test_scores_count_for_more_than_their_header(judged, read_frame, name):
    frame, _ = judged(("0", "1"))
    rng = np.random.default_rng(1)
    for judge in "abc":
        frame[judge] = frame[judge].astype(int) / 2 + rng.uniform(0.01, 0.49, 300)
    frame = frame.rename(columns={"c": name}).assign(latency=rng.random(300), tokens=700)
    assert read_frame(frame, threshold=0.5).labelers == ("a", "b", name)


def test_stated_labelers_are_not_second_guessed(read, refusal):
    content = "gold,target,notes,b\n1,1,,0\n0,0,1,0\n"
    task = read(content, labelers=("notes", "target"))
    assert (task.labelers, task.votes.tolist()) == (("notes", "target"), [[-1, 1], [1, 0]])
    assert "no labeler is called 'c'" in refusal(content, labelers=("b", "c"))


def test_a_first_row_of_votes_is_no_header(refusal):
    assert "no header" in refusal("cat,dog,owl\n" + "cat,cat,cat\ndog,dog,owl\nowl,owl,dog\n" * 3)


def test_roles_groups_and_the_items_own_columns(judged, read_frame):
    frame, _ = judged()
    frame = frame.assign(
        text=[f"Item {row}: {'a long text ' * 9}".strip() for row in range(300)],
        query=[f"topic {9 - row // 30}" for row in range(300)],
        a_output="It seems right to me",
        explanation="I thought so",
        b_confidence=0.25,
        n_agree=3,
        yes=2,
        target=frame["a"],
    )
    task = read_frame(frame, item_columns=True, group="query", labelers=("a", "b"))
    assert task.item_columns == frame[["query", "text"]].to_dict("list")
    assert (task.roles.id, task.roles.gold, task.roles.group) == ("id", ("column label",), "query")
    assert task.groups.tolist() == [row // 30 for row in range(300)]
    assert set(task.audit.reshape(10, 30).sum(axis=1)) == {0, 30}
    assert not read_frame(frame).item_columns


@pytest.mark.parametrize("classes", [("ham", "spam"), ("0", "1")])
@pytest.mark.parametrize("gold", [True, False])
def test_an_items_features_do_not_stop_the_reading(judged, read_frame, classes, gold):
    (frame, truth), rng = judged(classes), np.random.default_rng(1)
    spam = truth == classes[1]
    features = {
        "retries": rng.poisson(0.5, 300),
        "stars": rng.integers(1, 6, 300),
        "weight": rng.random(300),
        "temperature": 0.7,
        "characters": rng.integers(50, 500, 300) + 200 * spam,
        "channel": np.where(spam ^ (rng.random(300) < 0.42), "sms", "mail"),
    }
    task = read_frame(frame.assign(**features).drop(columns=[] if gold else "label"))
    assert (task.labelers, task.classes) == (("a", "b", "c"), classes)


def test_a_judge_who_explains_each_verdict_is_not_left_out_in_silence(judged, read_frame):
    frame, _ = judged()
    frame["c"] = frame["c"].str.title() + ", since that is so for " + frame["id"]
    with pytest.raises(InputError, match="`--ignore c`"):
        read_frame(frame)
    assert not read_frame(frame, item_columns=True, labelers=("a", "b")).item_columns


@pytest.mark.parametrize("classes", [("0", "1"), tuple("12345")])
@pytest.mark.parametrize("gold", [True, False])
def test_a_measurement_that_holds_classes_must_follow_the_votes(judged, read_frame, classes, gold):
    (frame, truth), rng = judged(classes), np.random.default_rng(1)
    frame = frame.drop(columns=[] if gold else "label").assign(
        retries=rng.choice(classes[:2], 300, p=[0.9, 0.1]),
        a_confidence=rng.choice(classes, 300),
        temperature=classes[0],
        by_length=frame["a"],
        reverse_order=np.array(classes[::-1])[np.searchsorted(classes, truth)],
        rule_count=np.where(truth == classes[1], truth, "-1"),
        weak_cot=rng.choice(classes, 300),
    )
    assert read_frame(frame).roles.left_out == ("retries", "temperature")


def test_without_gold_the_labelers_are_the_columns_that_agree_beyond_chance(judged, read_frame):
    frame, rng = judged()[0][["a", "b"]], np.random.default_rng(1)
    flags = {f"flag_{at}": rng.integers(2, size=300) for at in range(5)}
    calls = {f"call_{at}": rng.choice(["ok", "error"], 300, p=[0.97, 0.03]) for at in range(2)}
    first = rng.integers(2, size=300)  # two systems in random order are as far from chance
    systems = {"left": np.where(first, "old", "new"), "right": np.where(first, "new", "old")}
    task = read_frame(frame.assign(**flags, **calls, **systems))
    assert (task.labelers, task.classes) == (("a", "b"), ("no", "yes"))


def test_the_gold_in_words_is_no_labeler(judged, read_frame):
    frame, _ = judged(("0", "1"))
    frame["label_text"] = frame["label"].map({"0": "ham", "1": "spam"})
    assert read_frame(frame).roles.left_out == ("label_text",)


def test_an_item_called_total_is_no_footer_if_it_has_no_figure(read):
    assert read("id,a,b\nx,yes,no\ntotal,no,no\n").ids == ("x", "total")


def test_without_gold_the_votes_on_two_questions_need_a_choice(judged, read_frame):
    pets = judged(("cat", "dog"), seed=1)[0][list("abc")].add_prefix("pet_")
    frame = judged()[0].join(pets)
    assert read_frame(frame).labelers == ("a", "b", "c")
    with pytest.raises(InputError, match="`--labelers`"):
        read_frame(frame := frame.drop(columns="label"))
    assert read_frame(frame, classes=("cat", "dog")).labelers == tuple(pets)


def test_only_a_left_out_column_that_holds_classes_has_a_note(judged, read_frame):
    frame, _ = judged(("0", "1"))
    frame["text"] = [f"some words on item {row}" for row in range(300)]
    frame["a_confidence"] = [1, 1, 0.7] * 100
    assert read_frame(frame).notes == ()
    frame["retries"] = np.random.default_rng(1).choice(2, 300, p=[0.9, 0.1])
    task = read_frame(frame)
    assert task.roles.left_out == ("text", "retries")
    assert codes(task) == {"left_out": {"columns": ["retries"]}}


def test_one_error_names_every_doubtful_column_and_one_suggestion_settles_them(judged, read_frame):
    frame, truth = judged()
    frame = frame.assign(desk=np.where(truth == "yes", "blog", "news"), heat=(truth == "yes") / 2)
    with pytest.raises(InputError, match="'desk', 'heat' may hold") as caught:
        read_frame(frame)
    assert "`--ignore desk --ignore heat` would keep 900 votes" in str(caught.value)
    assert "`--scores heat --ignore desk` would keep 1,200 votes" in str(caught.value)
