"""`--where`, `--counts` and `--repeats all`, and the advice that leads to them."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import votebound
from tests.advice import advice_in
from tests.tables import codes
from votebound_core.data.votes import tally
from votebound_core.errors import InputError
from votebound_io import tasks
from votebound_io.options import ReadOptions
from votebound_io.tasks import read_task, read_votes

PETS = ("cat", "dog", "eel")


def advice(source, **options):
    with pytest.raises(InputError) as caught:
        read_task(source, ReadOptions(**options))
    return advice_in(caught.value)


def melted(frame):
    return frame.melt(["id"], list("abc"), "judge", "verdict")


def counted(frame, classes=PETS):
    counts = {name: (frame[list("abc")] == name).sum(axis=1) for name in classes}
    return frame.drop(columns=list("abc")).assign(**counts)


def by_id(task):
    return dict(zip(task.item_ids(), task.votes.tolist(), strict=True))


@pytest.fixture
def parted(judged):
    return judged()[0].assign(part=np.resize(["old", "new", "odd"], 300))


def test_where_reads_what_a_filtered_file_would(parted, read_frame, facts):
    task = read_frame(parted, where=("part=NEW",))
    assert facts(task) == facts(read_frame(parted[parted["part"] == "new"].drop(columns="part")))
    assert codes(task)["rows_chosen"] == {"count": 100, "total": 300, "conditions": ["part=NEW"]}
    assert len(read_frame(parted, where=("part=new", "Part=odd")).gold) == 200
    both = read_frame(parted, where=("part=new", "label="))
    assert both.ids == tuple(parted["id"][(parted["part"] == "new") & parted["label"].isna()])


@pytest.mark.parametrize(
    ("cell", "typed"), [(False, "false"), (False, "0"), (1.0, "1"), (1, "1.0")]
)
def test_where_compares_as_cells_are_compared_and_its_column_is_no_labeler(
    judged, read_frame, cell, typed
):
    frame = judged(("0", "1"))[0].assign(flag=np.resize([cell, type(cell)(not cell)], 300))
    task = read_frame(frame, where=(f"flag={typed}",))
    assert (len(task.gold), task.labelers) == (150, ("a", "b", "c"))


@pytest.mark.parametrize(
    ("where", "message"),
    [
        (("part",), "takes COLUMN=VALUE"),
        (("prat=new",), "names no column 'prat'; the headers are"),
        (("part=nwe",), "leaves no row; 'part' holds 'old', 'new', 'odd'"),
        (("part=new", "id=q0"), "leaves no row; 'id' holds 'q1', .* the other conditions"),
    ],
)
def test_where_that_cannot_be_met(parted, read_frame, where, message):
    with pytest.raises(InputError, match=message):
        read_frame(parted, where=where)


def test_messages_name_the_files_own_lines(refusal):
    content = "id,part,a\nx,old,1\ny,new,1\nz,old,0\ny,new,0\n"
    assert "line 5, column 'id' repeats the id 'y' of line 3" in refusal(
        content, where=("part=new",)
    )


@pytest.mark.parametrize("shape", ["ids", "row numbers", "position", "text", "long", "joined"])
def test_gold_may_list_items_that_are_left_out(judged, shape):
    frame, truth = judged()
    frame = frame.drop(columns="label").assign(part=np.resize(["old", "new", "odd"], 300))
    gold, options = pd.DataFrame({"id": frame["id"], "label": truth}), {}
    ids = tuple(frame["id"][1::3])
    if shape in ("row numbers", "position"):
        frame, ids = frame.drop(columns="id"), tuple(map(str, range(2, 301, 3)))
        gold = gold.assign(id=range(1, 301))[::-1] if shape == "row numbers" else gold[["label"]]
    elif shape == "text":
        frame, gold = (each.rename(columns={"id": "url"}) for each in (frame, gold[::-1]))
    elif shape == "long":
        frame = frame.melt(["id", "part"], list("abc"), "judge", "verdict")
    elif shape == "joined":
        frame, options = {name: frame[["id", "part", name]] for name in "abc"}, {"join": True}
    gold = gold.reset_index(drop=True)
    task = read_task(frame, ReadOptions(gold=gold, where=("part=new",), **options))
    assert (task.ids, task.labelers) == (ids, ("a", "b", "c"))
    assert np.array(task.classes)[task.gold].tolist() == truth[1::3].tolist()


def test_an_id_that_no_row_has_is_still_an_error(parted):
    gold = pd.DataFrame({"id": ["q0", "q999"], "label": "no"})
    with pytest.raises(InputError, match="'q999', which is not an id"):
        read_task(parted.drop(columns="label"), ReadOptions(gold=gold, where=("part=new",)))


def test_a_sample_of_all_rows_serves_a_part_and_none_of_it_counts_as_skipped(judged):
    frame, truth = judged()
    frame = frame.drop(columns=["id", "label"]).assign(part=np.resize(["old", "new"], 300))
    sample = votebound.sample(frame, 100)
    sample["label"] = truth[sample.index]
    task = read_task(frame, ReadOptions(gold=sample, where=("part=new",)))
    assert (task.gold >= 0).sum() == (sample.index % 2).to_numpy().sum()
    assert task.skipped is None


def test_joined_files_without_ids_keep_their_row_numbers(judged):
    frame = judged()[0]
    files = {n: frame[[n]].assign(ok=np.arange(300) % 7 != at) for at, n in enumerate("abc")}
    task = read_task(files, ReadOptions(join=True, where=("ok=True",)))
    wanted = np.where(np.arange(300)[:, None] % 7 == np.arange(3), -1, frame[list("abc")] == "yes")
    assert by_id(task) == {str(row + 1): votes for row, votes in enumerate(wanted.tolist())}


def test_a_rule_labels_the_chosen_rows_of_a_frame_under_their_own_index(parted):
    rule = votebound.CommitteeClassifier()
    rule.fit(parted[list("abc")], parted["label"])
    new = parted.drop(columns=["id", "label"]).set_axis(range(1000, 1300))
    labels = votebound.predict(rule, new, where={"part": ["new", "odd"]})
    whole = votebound.predict(rule, new)
    pd.testing.assert_frame_equal(labels, whole[new["part"] != "old"])
    checked = votebound.check(rule, pl.from_pandas(new), where="part=new")
    assert "Read only the 100 of 300 rows" in " ".join(checked["notes"])
    drawn = votebound.sample(new, 20, where="part=new")
    assert (drawn.index == drawn["id"] + 999).all() and set(new["part"][drawn.index]) == {"new"}


def test_a_review_of_some_rows_asks_by_the_frames_index(judged, tmp_path):
    frame, truth = judged(right=0.97)
    frame = frame[list("abc")].assign(part=np.resize(["old", "new"], 300))
    result = votebound.review(
        frame, target_error=0.2, where="part=new", out=tmp_path / "r", ask=lambda ids: truth[ids]
    )
    assert result.labels.index.tolist() == result.labels["id"].tolist() == list(range(1, 300, 2))


@pytest.fixture
def two_questions(judged):
    (first, one), (second, other) = judged(), judged(seed=1)
    frame = pd.concat([first.assign(topic="tone"), second.assign(topic="facts")], ignore_index=True)
    return frame.drop(columns="label"), frame[["id", "topic"]].assign(label=[*one, *other])


def test_a_row_for_each_item_and_question(two_questions):
    frame, gold = two_questions
    either = [{"where": ("topic=tone",)}, {"where": ("topic=facts",)}]
    long = frame.melt(["id", "topic"], list("abc"), "judge", "verdict")
    for table in (frame, long):
        assert advice(table) == either
        task = read_task(table, ReadOptions(gold=gold, **either[1]))
        assert np.array(task.classes)[task.gold].tolist() == gold["label"][300:].tolist()


def test_advice_on_the_shape_does_not_read_the_file_again(two_questions, monkeypatch):
    readings, read_table = [], tasks.read_table
    monkeypatch.setattr(tasks, "read_table", lambda *a: readings.append(a) or read_table(*a))
    assert (len(advice(two_questions[0])), len(readings)) == (2, 1)


def test_a_long_table_under_other_headers_is_pointed_to_its_columns(judged):
    long = melted(judged()[0]).set_axis(["doc", "who", "says"], axis=1)
    assert advice(long) == [{"item": "doc", "labeler": "who", "vote": "says"}]


def test_failed_calls_are_pointed_to_where_and_a_flag_on_real_votes_is_not(judged):
    long = melted(judged()[0])
    chosen = np.random.default_rng(0).random(900) < 0.2
    failed = long.assign(verdict=long["verdict"].mask(chosen, "no"), broke=chosen)
    assert advice(failed) == [{"where": ("broke=False",)}]
    with pytest.raises(InputError, match="`--where broke=False`"):
        read_votes(failed, ReadOptions(), list("abc"), ["no", "yes"])  # as for a saved rule
    flagged = long.assign(severe=chosen & (long["verdict"] == "yes"))
    assert (read_task(flagged, ReadOptions()).votes >= 0).all()


def test_counts_keep_every_vote_and_item(judged, read_frame):
    frame = judged(PETS)[0]
    frame.loc[:49, "c"] = frame.loc[7, ["a", "b"]] = None
    table = counted(frame)
    assert advice(table) == [{"counts": PETS}]
    task = read_frame(table.replace({"eel": {0: None}}), counts=("Eel", "cat", "dog"))
    assert (task.labelers, task.classes) == (("vote_1", "vote_2", "vote_3"), PETS)
    assert np.array_equal(tally(task.votes, 3), table[list(PETS)])
    assert np.array_equal(task.gold, read_frame(frame).gold)


def test_counts_are_seen_though_items_have_unequal_numbers_of_votes():
    rng = np.random.default_rng(0)
    votes = rng.integers(2, 12, 400)
    up = rng.binomial(votes, rng.choice([0.15, 0.85], 400))
    assert advice(pd.DataFrame({"up": up, "down": votes - up})) == [{"counts": ("up", "down")}]


def test_no_seat_leans_to_a_class_and_an_item_keeps_its_seats(judged):
    table = counted(judged(PETS, rows=3000, right=0.6)[0])
    task = read_task(table, ReadOptions(counts=PETS))
    shares = np.array([np.bincount(seat) / 3000 for seat in task.votes.T])
    assert np.abs(shares - shares.mean(axis=0)).max() < 0.03
    part = read_task(table.sample(500, random_state=0), ReadOptions(counts=PETS[::-1]))
    assert by_id(part).items() <= by_id(task).items()


def test_a_rule_from_counts_labels_new_counts(judged, tmp_path):
    (old, _), (new, truth) = judged(PETS, rows=900), judged(PETS, rows=900, seed=1)
    votebound.select(counted(old), counts=PETS, out=tmp_path)
    [rule] = tmp_path.glob("*.json")
    labels = votebound.predict(rule, counted(new), counts="eel,dog,cat")
    assert np.mean(labels["prediction"] == truth) > 0.93  # one seat alone gets 0.85
    assert labels.equals(votebound.predict(rule, counted(new)))


@pytest.mark.parametrize(
    ("content", "counts", "message"),
    [
        ("id,x,y\n1,2,0.5\n", ("x", "y"), "line 2, column 'y' holds '0.5', but `--counts` needs"),
        ("id,x,y\n1,2,-1\n", ("x", "y"), "needs whole numbers"),
        ("id,x,y\n1,2,99999999999\n", ("x", "y"), "needs whole numbers"),
        ("id,x,y\n1,2,1\n", ("x", "z"), "`--counts z` names no column"),
        ("id,x,y\n1,2,1\n", ("x", "X"), "two or more columns"),
        ("id,x,y\n1,0,0\n", ("x", "y"), "no votes"),
        ("id,label,n_x,n_y\n1,x,2,1\n", ("n_x", "n_y"), "'x', which no column of `--counts` names"),
    ],
)
def test_counts_that_cannot_be_read(refusal, content, counts, message):
    assert message in refusal(content, counts=counts)


def test_a_class_that_only_the_gold_has_is_never_dropped_in_silence(judged):
    table = counted(judged(PETS)[0])
    table.loc[:4, "label"] = "fox"
    assert advice(table, counts=PETS) == [{"classes": (*PETS, "fox")}]


def test_one_hot_columns_of_a_long_table(judged, facts):
    long = melted(judged(PETS)[0])
    table = long[["id", "judge"]].join(pd.get_dummies(long["verdict"]))
    assert advice(table) == advice(table, item="id", labeler="judge") == [{"counts": PETS}]
    assert facts(read_task(table, ReadOptions(counts=PETS))) == facts(
        read_task(long, ReadOptions())
    )
    unusual = table.rename(columns={"judge": "who"})
    assert advice(unusual, counts=PETS) == [{"item": "id", "labeler": "who"}]
    table.loc[3, list(PETS)] = True
    assert advice(table, counts=PETS, repeats="last") == [{"repeats": "all"}, {"repeats": "drop"}]


def test_a_shared_login(judged):
    frame = judged(PETS)[0]
    long = melted(frame).assign(judge="team")
    assert advice(long) == [{"repeats": "all"}]
    task = read_task(long, ReadOptions(repeats="all"))
    assert task.labelers == ("team", "team #2", "team #3")
    assert np.array_equal(tally(task.votes, 3), counted(frame)[list(PETS)])
    by_class = long.sort_values("verdict", ignore_index=True)
    assert by_id(read_task(by_class, ReadOptions(repeats="all"))) == by_id(task)


def test_a_stated_labeler_keeps_its_repeats(judged):
    long = melted(judged()[0]).replace({"judge": {"b": "a"}})
    assert read_task(long, ReadOptions(repeats="all")).labelers == ("a", "a #2", "c")
    assert read_task(long, ReadOptions(repeats="all", labelers=("a",))).labelers == ("a", "a #2")


def test_a_few_revised_votes_are_offered_every_way_to_settle_them(judged):
    long = melted(judged()[0]).assign(sure=np.resize(["very"] * 19 + ["hardly"], 900))
    again = long[:5].replace({"verdict": {"no": "yes", "yes": "no"}, "sure": {"very": "hardly"}})
    with pytest.raises(InputError, match="`--repeats last` would keep 900 of 905 rows") as caught:
        read_task(pd.concat([long, again], ignore_index=True), ReadOptions())
    assert advice_in(caught.value) == [{"repeats": how} for how in ("first", "last", "drop", "all")]


@pytest.fixture
def graded(judged):
    """Each grader's table, in which only the question and the reply together name an item."""
    frame, rows = judged()[0], np.arange(300)
    items = pd.DataFrame({"question": rows // 20, "reply": rows % 20}).map("text {}".format)
    return {name: items.assign(grade=frame[name]) for name in "abc"}, frame[list("abc")] == "yes"


@pytest.mark.parametrize("change", ["none", "shuffled", "twins", "fewer"])
def test_joining_on_columns_that_together_are_a_key(graded, change):
    files, votes = graded
    votes = votes.astype(int)
    if change == "shuffled":
        files["b"] = files["b"].sample(frac=1, random_state=0, ignore_index=True)
    elif change == "twins":
        for table in files.values():
            table.loc[1, "reply"] = table.loc[0, "reply"]
    elif change == "fewer":
        files["c"], votes.loc[280:, "c"] = files["c"][:280], -1
    task = read_task(files, ReadOptions(join=True))
    assert np.array_equal(task.votes, votes) and task.ids is None
    assert codes(task)["joined_by"] == {"columns": ["question", "reply"]}


def test_joining_with_no_key_says_so(graded):
    files = {name: table.drop(columns="reply") for name, table in graded[0].items()}
    with pytest.raises(InputError, match="no columns together tell its rows apart") as caught:
        read_task(files, ReadOptions(join=True))
    assert advice_in(caught.value) == [{"join": True}]  # it names only the option that was given


def test_joining_files_that_each_number_their_own_items(judged):
    frame = judged()[0].assign(text=[f"note {row}" for row in range(300)], id=range(300))
    files = {name: frame[["id", "text", name]] for name in "abc"}
    assert read_task(files, ReadOptions(join=True)).roles.id == "id"
    files["c"] = files["c"].drop(index=290).assign(id=range(299))  # too few for the test to see
    assert advice(files, join=True) == [{"id": "text"}]


def test_seats_beside_the_names_of_those_who_sat_in_them(judged, read_frame):
    frame = judged()[0]
    who = {f"rater_{seat}_id": np.resize(np.roll(list("uvwxyz"), seat), 300) for seat in (1, 2, 3)}
    assert codes(read_frame(frame.assign(**who)))["seats_named"]["columns"] == list(who)
    assert "seats_named" not in codes(read_frame(frame))


def test_the_manuals_ways_to_reshape(judged, tmp_path, monkeypatch):
    manual = (Path(__file__).parents[2] / "docs/input.md").read_text()
    monkeypatch.chdir(tmp_path)
    frame = judged()[0].drop(columns="label")
    wanted = by_id(read_task(frame, ReadOptions()))
    seats = frame[["id"]].assign(vote_1=frame["a"], rater_1="a", vote_2=frame["b"], rater_2="b")
    seats.assign(vote_3=frame["c"], rater_3="c").to_csv("seats.csv", index=False)
    exec(re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1], {"pd": pd})
    assert by_id(read_task(Path("votes.csv"), ReadOptions())) == wanted
    frame.set_index("id").T.to_csv("raters.csv", index_label="rater")
    turned = eval(re.search(r"`(pd\.read_csv.*?)`", manual)[1], {"pd": pd})
    assert by_id(read_task(turned, ReadOptions())) == wanted
