import numpy as np
import pytest

from tests.tables import codes
from votebound_core.errors import InputError

ROWS = "q1,ann,yes\nq1,bob,no\nq2,bob,no\nq3,ann,yes\nq3,bob,\nq2,ann,no\n"
LONG = "task,worker,label\n" + ROWS
RIGHT = (("ann", "bob"), ("no", "yes"), [[1, 0], [0, 0], [1, -1]], [-1] * 3, ("q1", "q2", "q3"))


@pytest.mark.parametrize(
    "header",
    ["task,worker,label", "question,annotator,answer", "Item,Performer,Label", "id,worker_id,vote"],
)
def test_usual_headers_need_no_options(read, facts, header):
    assert facts(read(f"{header}\n{ROWS},,\n")) == RIGHT


def test_other_headers_by_option(read, refusal, facts):
    content = "doc,who,says\n" + ROWS
    assert "`--item`, `--labeler` and `--vote`" in refusal(content)
    assert facts(read(content, item="doc", labeler="who", vote="says")) == RIGHT
    assert "needs `--labeler` and `--vote`" in refusal(content, item="doc")
    assert "three different" in refusal(content, item="doc", labeler="doc", vote="says")


@pytest.mark.parametrize("header", ["doc,who,says", "doc,who,label", "id,who,says"])
def test_a_long_table_of_numbers_is_not_read_as_wide(refusal, header):
    rows = [f"{item},{who},{(item + who) % 3 % 2}" for item in range(8) for who in range(3)]
    assert "--labeler" in refusal("\n".join([header, *rows]))


def test_a_wide_table_with_two_columns_of_names_is_not_long(read):
    rows = [f"p{p},m{m},{p % 2},{m % 2},{(p + m) % 2}" for p in range(6) for m in range(3)]
    assert read("\n".join(["prompt,model,label,a,b", *rows])).labelers == ("a", "b")


def test_a_labeler_called_judge_leaves_a_table_wide(read):
    assert read("id,label,judge\nx,1,1\ny,0,1\n").labelers == ("judge",)


def test_a_repeat_counts_once(read, facts):
    task = read(LONG + "q1,ann,YES\nq1,bob,\n")
    assert facts(task) == RIGHT
    assert codes(task)["repeats_counted_once"] == {"count": 1}


def test_names_typed_in_another_letter_case_are_the_same_names(read, facts):
    task = read(LONG.replace("q3,ann", "q3,Ann").replace("q2,ann", "Q2,ann"))
    assert facts(task) == RIGHT
    assert "case_merged" in codes(task)


def test_letter_case_tells_names_apart_where_they_meet(read):
    task = read(LONG + "q1,Ann,no\nQ1,bob,yes\n")
    assert (task.labelers, task.ids) == (("ann", "bob", "Ann"), ("q1", "q2", "q3", "Q1"))
    assert codes(task)["case_kept_apart"]["column"] == "task"


def test_items_of_a_sparse_table_stay_as_typed(read):
    task = read("task,worker,label\nApple,a,1\napple,b,0\npear,c,0\npear,d,1\n")
    assert task.ids == ("Apple", "apple", "pear")


def test_conflicting_repeats(read, refusal):
    content = LONG + "q1,ann,no\n"
    message = refusal(content)
    assert "'ann' gives item 'q1' both 'yes' on line 2 and 'no' on line 8" in message
    assert "--repeats" in message
    for repeats, vote in {"first": 1, "last": 0, "drop": -1}.items():
        assert read(content, repeats=repeats).votes.tolist() == [[vote, 0], [0, 0], [1, -1]]
    assert "must be one of" in refusal(content, repeats="mean")


def test_gold_in_a_column(read, refusal):
    content = "task,worker,label,truth\nx,a,1,\nx,b,0,1\ny,a,0,0\ny,b,0,0.0\nz,a,1,\n"
    assert read(content).gold.tolist() == [1, 0, -1]
    assert "line 7, column 'truth' gives the gold label '1'" in refusal(content + "y,c,1,1\n")


def test_label_is_the_gold_beside_an_answer(read):
    task = read("task,worker,answer,label\nx,a,1,0\nx,b,0,0\ny,a,1,1\n")
    assert (task.votes.tolist(), task.gold.tolist()) == ([[1, 0], [1, -1]], [0, 1])


def test_a_vote_by_nobody(refusal):
    assert "line 8, column 'worker' is empty" in refusal(LONG + "q4,,yes\n")


def test_thousands_of_labelers(read):
    rows = [f"i{who // 10},w{who},{who % 2}" for who in range(3000)]
    task = read("\n".join(["task,worker,label", *rows]))
    who = np.arange(3000)
    assert np.array_equal(task.votes[who // 10, who], who % 2)
    assert (task.votes >= 0).sum() == 3000


@pytest.fixture
def graded(judged):
    """Judges' verdicts on answers that are themselves yes or no."""
    wide, _ = judged()
    given = np.random.default_rng(1).choice(["Yes", "No"], 300)
    wide = wide.assign(question=[f"Is {row} odd?" for row in range(300)], answer=given)
    return wide, wide.melt(["id", "question", "answer", "label"], list("abc"), "judge", "verdict")


def test_the_vote_is_what_differs_between_an_items_labelers(graded, read_frame, facts):
    wide, long = graded
    task = read_frame(long.assign(reason=long["verdict"] + ", I think"), item_columns=True)
    assert facts(task) == facts(read_frame(wide, labelers=("a", "b", "c")))
    assert task.item_columns == wide[["question", "answer"]].to_dict("list")
    with pytest.raises(InputError, match="`--vote says` would keep 900 of 900 rows"):
        read_frame(long.rename(columns={"verdict": "says"}))
    with pytest.raises(InputError, match="'vote', 'verdict' could be the vote"):
        read_frame(long.assign(vote=long["verdict"].to_numpy()[::-1]))


def test_a_typo_in_an_items_text_does_not_split_the_item(graded, read_frame, facts):
    long = graded[1].reset_index(drop=True)
    typo = long.assign(question=long["question"].where(long.index != 5, "What was that?"))
    with pytest.raises(InputError, match=r"`--item id` .* 300 items.*`--item question` .* 301"):
        read_frame(typo)
    assert facts(read_frame(typo, item="id")) == facts(read_frame(long))
    spaced = long.assign(question=long["question"].where(long.index != 5, "is\xa05 odd?"))
    assert facts(read_frame(spaced)) == facts(read_frame(long))


def test_the_id_of_a_batch_that_a_labeler_works_through_is_not_the_item(read):
    rows = [f"t{at // 2},q{at},{worker},{at % 2}" for at in range(4) for worker in "ab"]
    assert read("\n".join(["task_id,item,worker,vote", *rows])).ids == ("q0", "q1", "q2", "q3")


def test_stated_labelers_and_groups(graded, read_frame):
    wide, long = graded
    task = read_frame(long, labelers=("c", "a"), group="answer")
    assert np.array_equal(task.votes, wide[["c", "a"]] == "yes")
    assert np.array_equal(task.groups, wide["answer"] != wide["answer"][0])
    with pytest.raises(InputError, match="more than one group"):
        read_frame(long.assign(part=long["judge"]), group="part")


def test_a_large_crowd_is_held_as_the_votes_cast(read):
    rows = [f"i{at // 2},w{at % 15_000},{at // 2 % 2}" for at in range(150_000)]
    task = read("\n".join(["task,worker,label", *rows]))  # past the limit on a wide table's cells
    assert (task.votes.shape, len(task.votes.codes)) == ((75_000, 15_000), 150_000)


def test_control_questions_are_corrections(read, save):
    header = "INPUT:text\tOUTPUT:pet\tGOLDEN:pet\tASSIGNMENT:task_id\tASSIGNMENT:worker_id\n"
    content = header + "x\tcat\tdog\tt1\tw1\ny\tdog\tdog\tt2\tw1\nz\tcat\t\tt3\tw1\n"
    task = read(content, "votes.tsv", gold=save("id,label\nt2,dog\n", "gold.csv"))
    assert (task.gold.tolist(), task.corrections.tolist()) == ([-1, 1, -1], [1, -1, -1])


def test_an_id_that_became_a_decimal_is_the_same_id(read, save):
    gold = save("id,label\n8,0\n", "gold.csv")
    task = read("task,worker,label\n7,a,1\n8.0,a,0\n7.0,b,1\n8.0,b,0\n", gold=gold)
    assert (task.votes.tolist(), task.gold.tolist()) == ([[1, 1], [0, 0]], [-1, 0])


def test_a_judges_column_beside_repeated_questions_leaves_a_table_wide(judged, read_frame):
    frame = judged()[0].rename(columns={"a": "judge"})
    frame = frame.assign(question=[f"Why {row // 5}?" for row in range(300)], answer=frame["id"])
    assert read_frame(frame).labelers == ("judge", "b", "c")
