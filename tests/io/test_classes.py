import numpy as np
import pandas as pd
import pytest

from tests.tables import codes, scored
from votebound_core.data.split import training_rows
from votebound_core.errors import InputError


def test_spellings_are_one_class_named_by_the_commonest(read):
    task = read("label,a,b\nSpam,spam, SPAM\nnot  spam,Not spam,spam.\n,spam,Not spam\n")
    assert task.classes == ("Not spam", "spam")
    assert task.votes.tolist() == [[1, 1], [0, 1], [1, 0]]
    assert task.gold.tolist() == [1, 0, -1]
    assert codes(task)["spellings"]["merged"] == ["'spam.' as 'spam'"]


@pytest.mark.parametrize(
    "rows",
    [
        "1.0,1,TRUE\n0.0,0.,false\n",
        "Yes,yes,YES\nnot  so,Not so,not so\n",
        "U.S.,u.s.,U.S.\nx,x,x\n",
    ],
)
def test_another_way_to_write_a_number_or_a_word_needs_no_note(read, rows):
    task = read("label,a,b\n" + rows)
    assert len(task.classes) == 2
    assert task.notes == ()


def test_the_spelling_does_not_depend_on_order(read):
    assert read("a,b\nYes,yes\nno,No\n").classes == read("a,b\nNo,no\nyes,Yes\n").classes


def test_numbers_and_booleans(read):
    task = read("label,a,b,c\n1.0,1,TRUE,1\n0.0,0,False,-1.0\n,1,true,0\n")
    assert task.classes == ("0", "1")
    assert task.votes.tolist() == [[1, 1, 1], [0, 0, -1], [1, 1, 0]]
    assert read("label,a\nTrue,True\nFalse,False\n").classes == ("False", "True")


def test_classes_sort_by_value_and_then_by_word(read):
    names = ["10", "b", "2", "A", "-3"]
    task = read("label,a\n" + "".join(f"{name},{name}\n" for name in names))
    assert task.classes == ("-3", "2", "10", "A", "b")


@pytest.mark.parametrize(
    "names",
    [
        ("NA", "None", "null"),
        ("007", "7", "1e5", "100000"),
        ("EU", "NA", "APAC"),
        ("007", "1e5", "NA"),
    ],
)
def test_classes_and_ids_are_kept_as_typed(read, names):
    task = read("id,label,a,b\n" + "".join(",".join([name] * 4) + "\n" for name in names))
    assert task.ids == names
    assert tuple(task.classes[code] for code in task.votes[:, 0]) == names
    assert task.gold.tolist() == task.votes[:, 1].tolist()


def test_a_class_that_the_gold_lacks(read):
    task = read("label,a,b\ncat,cat,cat\n,dog,cat\n,cat,cat\n,dog,dog\n")
    assert (task.classes, task.gold.tolist()) == (("cat", "dog"), [0, -1, -1, -1])


def test_no_gold(read):
    assert read("a,b\n0,1\n1,1\n").gold.tolist() == [-1, -1]


@pytest.mark.parametrize("error", ["#DIV/0!", "#REF!", "#VALUE!", "#NAME?", "#SPILL!", "#ERROR!"])
def test_a_spreadsheets_error_in_the_gold_is_no_class(judged, read_frame, error):
    frame, _ = judged(("ham", "spam"))
    row = frame["label"].first_valid_index()
    frame.loc[row, "label"] = error
    task = read_frame(frame)
    assert (task.classes, task.gold[row]) == (("ham", "spam"), -1)


@pytest.mark.parametrize("marker", ["NA", "NaN", "N/A", "error", "None", "#N/A"])
def test_a_marker_among_numeric_votes_is_no_vote(read, marker):
    task = read(f"label,a,b\n1,1,{marker}\n0,0,0\n,{marker},1\n")
    assert (task.classes, task.votes.tolist()) == (("0", "1"), [[1, -1], [0, 0], [-1, 1]])
    assert codes(task)["strays"]["values"] == [marker]


def test_a_file_from_r(read, refusal):
    content = '"","label","a","b"\n"1",1,1,NA\n"2",0,0,0\n"3",NA,1,1\n"4",NA,0,NA\n"5",NA,1,0\n'
    task = read(content)
    assert (task.labelers, task.gold.tolist()) == (("a", "b"), [1, 0, -1, -1, -1])
    words = content.replace(",1", ",yes").replace(",0", ",no")
    assert read(words).gold.tolist() == task.gold.tolist()
    assert "`--abstain None --abstain=-1`" in refusal(words.replace("NA", "None"))
    assert read(words, abstain=("NA",)).votes.tolist() == task.votes.tolist()


def test_a_marker_that_gold_and_votes_agree_on_is_a_class(read):
    task = read("label,a\n" + "0,0\n1,1\nNA,NA\n" * 3)
    assert task.classes == ("0", "1", "NA")
    assert codes(task)["marker_as_class"] == {"classes": ["NA"]}


def test_a_failed_judge_among_words(read):
    rows = "yes,yes,yes\nno,no,no\n"
    assert read("label,a,b\n" + rows * 10 + ",error,no\n").classes == ("no", "yes")
    assert read("label,a,b\n" + rows + ",error,no\n").classes == ("no", "yes")


def test_a_word_among_numbers_is_no_vote_unless_it_is_stated(read):
    content = "label,a,b\n1,1,1\n0,0,unsure\n1,0,0\n"
    assert read(content).votes[1].tolist() == [0, -1]
    assert not read(content, abstain=("Unsure",)).notes
    assert read(content, classes=("0", "1", "unsure")).votes[1].tolist() == [0, 2]


def test_only_minus_one_and_one(read, refusal):
    content = "label,a,b\n+1,1,-1\n-1,-1,\n"
    assert "--abstain" in refusal(content)
    task = read(content, abstain=("",))
    assert (task.classes, task.votes.tolist()) == (("-1", "1"), [[1, 0], [0, -1]])
    assert read(content, abstain=("-1",)).classes == ("1",)


def test_abstain_replaces_minus_one(read):
    task = read("label,a,b\n1,1,0\n-1,-1,0\n0,0,1\n", abstain=("0",))
    assert (task.classes, task.gold.tolist(), task.reading.abstain) == (
        ("-1", "1"),
        [1, 0, -1],
        ("0",),
    )


@pytest.mark.parametrize("labels", [10, 20, 40])
@pytest.mark.parametrize(("low", "high"), [("1123", "345"), ("1", "2"), (["nope"], "1")])
def test_votes_in_other_terms_are_refused_with_little_and_skewed_gold(
    read_frame, labels, low, high
):
    rng, truth = np.random.default_rng(0), np.arange(300) % 7 == 0
    frame = pd.DataFrame({"label": np.where(np.arange(300) < labels, truth.astype(int), None)})
    for judge in "abc":
        frame[judge] = np.where(truth, rng.choice(list(high), 300), rng.choice(list(low), 300))
    with pytest.raises(InputError, match="spell the classes alike"):
        read_frame(frame)


def test_votes_in_other_terms_than_the_gold(refusal):
    assert "spell the classes alike" in refusal("label,a,b\n" + "pos,yes,yes\nneg,no,no\n" * 2)


def test_too_many_classes(refusal):
    rows = "".join(f"c{at},c{at},c{at}\n" for at in range(150))
    assert "150 classes; the limit is 100" in refusal("label,a,b\n" + rows * 2)


@pytest.mark.parametrize(
    "form", ["**{}**", "[[{}]]", "{}!", '"{}"', "`{}`", "*{}.*", "({})", "\u201c{}\u201d"]
)
@pytest.mark.parametrize("classes", [("no", "yes"), ("0", "1")])
def test_decoration_is_no_part_of_a_class(judged, read_frame, facts, form, classes):
    frame, _ = judged(classes)
    clean = facts(read_frame(frame))
    frame["a"] = frame["a"].str.upper().map(form.format)
    frame.loc[::3, "b"] = frame["b"].map(form.format)
    assert facts(read_frame(frame)) == clean


@pytest.mark.parametrize("classes", [("*", "**", "***"), ("A", "A*", "C++"), ("<5", "U.S.")])
def test_marks_that_make_a_class_are_kept(judged, read_frame, classes):
    assert read_frame(judged(classes)[0]).classes == classes


@pytest.mark.parametrize("stray", ["I'm sorry, I can't grade this.", "REFUSED", "hmm", "7"])
@pytest.mark.parametrize("share", [0.002, 0.06])
@pytest.mark.parametrize("gold", [True, False])
def test_a_stray_is_no_vote(judged, read_frame, facts, stray, share, gold):
    frame, _ = judged()
    frame = frame if gold else frame.drop(columns="label")
    cells = np.random.default_rng(1).random((300, 3)) < share
    cells[7, 1] = True
    if stray in ("hmm", "7"):  # a value that all the labelers give may be a class
        cells[:, [0, 2]] = False
    strayed, emptied = (frame.assign(**frame[list("abc")].mask(cells, v)) for v in (stray, None))
    task = read_frame(strayed)
    assert facts(task) == facts(read_frame(emptied))
    assert codes(task)["strays"]["count"] == cells.sum()


def test_a_judge_who_mostly_refuses_in_new_words_is_still_a_labeler(judged, read_frame):
    frame, _ = judged()
    frame.loc[100:, "a"] = [f"As for item {row}, it is hard to say" for row in range(200)]
    task = read_frame(frame)
    assert (task.classes, (task.votes[:, 0] >= 0).sum()) == (("no", "yes"), 100)


@pytest.mark.parametrize("classes", [tuple("0123456789"), tuple("abcdefghij")])
@pytest.mark.parametrize("right", [0.45, 0.9])
def test_gold_may_hold_only_some_of_the_classes(judged, read_frame, classes, right):
    frame, truth = judged(classes, rows=600, right=right)
    frame["label"] = frame["label"].where(np.isin(truth, classes[:2]))
    task = read_frame(frame)
    assert (task.labelers, task.classes) == (("a", "b", "c"), classes)
    assert not task.notes


def test_a_labeler_with_another_word_for_one_class_is_refused(judged, read_frame):
    frame, _ = judged()
    frame["b"] = frame["b"].replace("no", "nope")
    with pytest.raises(InputError, match="column 'b' holds 'nope'"):
        read_frame(frame)
    assert "strays" in codes(read_frame(frame, classes=("no", "yes")))


def test_stated_classes_are_exact_and_keep_their_order(read):
    task = read("label,a,b\nlow,low,mid\nodd,high,-1\nhigh,high,high\n", classes=("low", "high"))
    assert (task.classes, task.gold.tolist()) == (("low", "high"), [0, -1, 1])
    assert task.votes.tolist() == [[0, -1], [1, -1], [1, 1]]
    assert codes(task)["strays"]["count"] == codes(task)["gold_outside_classes"]["count"] == 1


@pytest.mark.parametrize("unlabeled", [None, "full"])
def test_minus_one_that_may_be_a_class_asks_for_abstain(judged, read_frame, unlabeled):
    frame, truth = judged(("-1", "0", "1"))
    frame["label"] = truth if unlabeled else frame["label"]
    with pytest.raises(InputError, match="`--abstain ''` would keep 900 votes"):
        read_frame(frame)
    assert read_frame(frame, abstain=("",)).classes == ("-1", "0", "1")
    assert read_frame(frame, classes=("-1", "0", "1")).votes.min() == 0
    assert read_frame(frame, abstain=("-1",)).classes == ("0", "1")


@pytest.mark.parametrize("changed", ["error", "NA", "hmm", "aardvark", "7", "YES!"])
@pytest.mark.parametrize("kind", ["plain", "all gold", "from R", "scores", "stated", "long"])
def test_an_audit_label_changes_nothing_outside_the_audit(judged, read_frame, changed, kind):
    frame, truth = judged()
    frame.loc[::9, "a"], frame.loc[::11, "b"] = "error", "hmm"
    options = {"scores": {"threshold": 0.5}, "stated": {"classes": ("yes", "no")}}.get(kind, {})
    frame = scored(frame, "no") if kind == "scores" else frame
    if kind in ("all gold", "from R"):
        frame["label"] = truth if kind == "all gold" else frame["label"].fillna("NaN")

    def read():
        long = frame.melt(["id", "label"], var_name="judge", value_name="vote")
        return read_frame(long if kind == "long" else frame, **options)

    before = read()
    frame.loc[np.argmax(before.audit), "label"] = changed
    after = read()
    assert np.array_equal(after.audit, before.audit) and np.array_equal(after.votes, before.votes)
    assert np.array_equal(after.gold[~after.audit], before.gold[~before.audit])
    assert (after.classes[:2], after.reading) == (before.classes, before.reading)
    assert training_rows(after).order == training_rows(before).order


@pytest.mark.parametrize("classes", [("compliance", "refusal"), ("error", "ok", "warn")])
def test_without_gold_a_failure_that_labelers_agree_on_is_a_class(judged, read_frame, classes):
    assert read_frame(judged(classes)[0].drop(columns="label")).classes == classes


@pytest.mark.parametrize("gaps", ["", "-1"])
def test_na_may_be_a_class_though_a_labeler_is_inverted(judged, read_frame, gaps):
    frame, _ = judged(("NA", "spam"))
    frame["label"] = frame["label"].fillna(gaps)
    frame["b"] = frame["b"].map({"NA": "spam", "spam": "NA"})
    assert read_frame(frame).classes == ("NA", "spam")
    assert read_frame(frame.drop(columns="c")).classes == ("NA", "spam")
    frame.loc[:1, "a"] = "ham"  # now there would be two classes without it
    with pytest.raises(InputError, match="`--classes NA,spam` would keep"):
        read_frame(frame.drop(columns="c"))
    with pytest.raises(InputError, match="`--abstain NA --abstain=-1`"):
        read_frame(frame.drop(columns="label"))


@pytest.mark.parametrize("word", ["NA", "?", "error", "unknown", "cannot_answer", "content_filter"])
def test_a_failure_that_labelers_agree_on_is_asked_about_until_gold_rules_it_out(
    judged, read_frame, word
):
    frame, _ = judged()
    frame.loc[frame["label"].isna() & (frame.index % 12 == 0), list("abc")] = word
    assert read_frame(frame).classes == ("no", "yes")
    frame = frame.drop(columns="label")
    with pytest.raises(InputError, match=r"`--abstain .*`--classes "):
        read_frame(frame)
    assert read_frame(frame, abstain=(word,)).classes == ("no", "yes")
    assert (read_frame(frame, classes=("no", "yes", word)).votes >= 0).all()


@pytest.mark.parametrize("classes", [("EU", "NA", "SA"), ("+", "-", "0"), ("-2", "-1", "0", "1")])
def test_without_gold_a_common_class_is_not_taken_for_no_vote(judged, read_frame, classes):
    with pytest.raises(InputError, match="`--abstain"):
        read_frame(judged(classes)[0].drop(columns="label"))


def test_frequent_failures_that_meet_by_chance_are_no_class(judged, read_frame):
    frame = judged()[0].drop(columns="label")
    cells = np.random.default_rng(1).random((300, 3)) < 0.28
    with pytest.raises(InputError, match="`--abstain error --abstain=-1`"):
        read_frame(frame.assign(**frame[list("abc")].mask(cells, "error")))


@pytest.mark.parametrize("long", [False, True])
def test_explained_verdicts_are_not_taken_for_refusals(judged, read_frame, long):
    frame, _ = judged()
    frame.loc[120:, "c"] = frame["c"].str.title() + ", since that is so for " + frame["id"]
    frame = frame.melt(["id", "label"], var_name="judge", value_name="vote") if long else frame
    with pytest.raises(InputError, match="'c' often gives such values"):
        read_frame(frame)


def test_na_that_only_one_labeler_shares_with_the_gold_is_asked_about(judged, read_frame):
    frame, _ = judged()
    frame["c"] = frame["c"].where(frame["label"].notna())
    with pytest.raises(InputError, match="`--abstain NA --abstain=-1`"):
        read_frame(frame.fillna("NA"))


def test_one_known_class_and_one_other_word_in_a_small_table(refusal):
    assert "'other'" in refusal(
        "label,a,b,c\n" + "cat,cat,cat,cat\n" * 5 + "dog,dog,dog,other\n" * 9
    )


@pytest.mark.parametrize("classes", [("A", "B"), ("1", "2")])
@pytest.mark.parametrize("labels", [0, 10, 300])
def test_a_value_that_several_labelers_give_is_a_class_until_gold_rules_it_out(
    judged, read_frame, classes, labels
):
    frame, truth = judged(classes)
    frame["label"] = np.where(frame.index < labels, truth, None)
    frame[list("abc")] = frame[list("abc")].mask(
        np.random.default_rng(1).random((300, 3)) < 0.08, "tie"
    )
    assert read_frame(frame).classes == (classes if labels == 300 else (*classes, "tie"))


@pytest.mark.parametrize("long", [False, True])
@pytest.mark.parametrize("both", ["x#y", "x|y", "x, y", "y;x", '["x", "y"]'])
def test_several_choices_in_a_cell_are_no_class(judged, read_frame, both, long):
    frame = judged(("x", "y", both))[0].drop(columns="label")
    frame = frame.melt("id", var_name="judge", value_name="vote") if long else frame
    with pytest.raises(InputError, match="a vote is for one class"):
        read_frame(frame)
    assert (read_frame(frame, classes=("x", "y", both)).votes >= 0).all()


def test_a_class_may_have_a_comma_in_its_name(judged, read_frame):
    classes = ("no", "yes", "yes, but late")
    assert read_frame(judged(classes)[0]).classes == classes


def test_an_audit_label_does_not_choose_the_columns_that_settle_a_mark(judged, read_frame):
    frame, _ = judged(("no", "none", "yes"))
    frame = frame.assign(**{f"kind_{at}": ["odd", "even"] * 150 for at in range(8)})
    frame = frame.replace("none", "-")
    before = read_frame(frame)
    frame.loc[np.argmax(before.audit), "label"] = "odd"
    after = read_frame(frame)
    assert np.array_equal(after.audit, before.audit) and np.array_equal(after.votes, before.votes)
    assert (after.labelers, after.classes[:3]) == (before.labelers, ("-", "no", "yes"))
