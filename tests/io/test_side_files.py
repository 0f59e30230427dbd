import numpy as np
import pandas as pd
import pytest

from tests.tables import codes
from votebound_core.errors import InputError
from votebound_core.selection import require_gold
from votebound_io.options import ReadOptions
from votebound_io.tasks import read_task
from votebound_io.writing import write_table

WITH_IDS = "id,a,b\n7,1,0\n8,0,0\n9,1,1\n"
NO_IDS = "a,b\n1,0\n0,0\n1,1\n"


@pytest.mark.parametrize(
    "gold",
    ["id,label\n9,1\n8,0\n", "truth;question\n1;9.0\n0;8\n;6\n", "key,gold\n9,1\n8,0\n9,1\n,\n"],
)
def test_gold_by_id(read, save, gold):
    assert read(WITH_IDS, gold=save(gold, "gold.csv")).gold.tolist() == [-1, 0, 1]


def test_gold_ids_in_another_letter_case(read, refusal, save):
    gold = save("id,label\nqb,0\nQC,1\n", "gold.csv")
    assert read("id,a\nQa,1\nQb,0\nQc,1\n", gold=gold).gold.tolist() == [-1, 0, 1]
    assert "'qb', which is not an id" in refusal("id,a\nQB,1\nQb,0\nQc,1\n", gold=gold)


def test_gold_by_position(read, save, tmp_path):
    np.save(tmp_path / "gold.npy", [-1, 0, 1])
    assert read(NO_IDS, gold=tmp_path / "gold.npy").gold.tolist() == [-1, 0, 1]
    assert read(NO_IDS, gold=save('label\n""\n0\n1\n', "gold.csv")).gold.tolist() == [-1, 0, 1]


def test_gold_by_row_number(read, save):
    assert read(NO_IDS, gold=save("id,label\n3,1\n2,0\n", "gold.csv")).gold.tolist() == [-1, 0, 1]


def test_gold_by_a_column_that_both_files_have(read, save):
    task = read(WITH_IDS.replace("id", "doc"), gold=save("doc,label\n9,1\n8,0\n", "gold.csv"))
    assert (task.ids, task.gold.tolist()) == (("7", "8", "9"), [-1, 0, 1])


def test_label_names_the_column_of_the_gold_file(read, refusal, save):
    gold = save("id,mine,yours\n9,1,0\n8,0,0\n", "gold.csv")
    assert "--label" in refusal(WITH_IDS, gold=gold)
    assert "--label ours" in refusal(WITH_IDS, gold=gold, label="ours")
    assert read(WITH_IDS, gold=gold, label="mine").gold.tolist() == [-1, 0, 1]


def test_gold_from_both_files(read, save):
    task = read("id,label,a\nx,1,1\ny,,0\nz,,0\n", gold=save("id,label\ny,0\nx,1\n", "gold.csv"))
    assert task.gold.tolist() == [1, 0, -1]


@pytest.mark.parametrize(
    ("votes", "gold", "cause"),
    [
        (WITH_IDS, "id,label\n7,1\n5,0\n", "line 3, column 'id' holds '5', which is not an id"),
        (WITH_IDS, "id,label\n7,1\n7,0\n", "line 3, column 'label' gives the gold label '0'"),
        (WITH_IDS, "label\n1\n0\n1\n", "has no column 'id'"),
        (NO_IDS, "label\n1\n0\n", "has 2 labels for 3 items"),
        (NO_IDS, "id,label\n0,\n1,0\n", "line 2, column 'id' holds '0'"),
        ("id,label,a\nx,1,1\ny,,0\n", "id,label\nx,0\n", "line 2, column 'label' holds '0', but"),
    ],
)
def test_gold_that_does_not_fit(refusal, save, votes, gold, cause):
    assert f"gold.csv: {cause}" in refusal(votes, gold=save(gold, "gold.csv"))


def test_quotes(read, save):
    rates = save("Labeler;Error\nB;10%\nc;0,2\n", "rates.csv")
    task = read(NO_IDS, error_rates=rates)
    assert task.stated_errors == (None, 0.1)
    assert codes(task)["quotes_left_out"] == {"labelers": ["c"]}


@pytest.mark.parametrize(
    ("rates", "cause"),
    [
        ("labeler,error\na,10\n", "line 2, column 'error' holds '10'"),
        ("labeler,error\na,low\n", "not a rate"),
        ("labeler,error\na,0.1\na,0.2\n", "line 3, column 'error' gives 'a' a second rate"),
        ("labeler,accuracy\na,0.9\n", "needs the columns labeler and error"),
        ("labeler,error\nc,0.1\n", "none of the labelers"),
    ],
)
def test_quotes_that_cannot_be_used(refusal, save, rates, cause):
    message = refusal(NO_IDS, error_rates=save(rates, "rates.csv"))
    assert "rates.csv" in message and cause in message


def labels_of(task):
    return np.array([*task.classes, None], dtype=object)[task.gold].tolist()


@pytest.fixture
def keyed(judged):
    """Votes without ids or gold, the rows of a shuffled gold file, and the labels to expect."""
    frame, truth = judged(rows=1200)
    rows = np.random.default_rng(1).permutation(1199)[:200] + 1
    right = np.where(np.isin(np.arange(1200), rows), truth, None).tolist()
    return frame[list("abc")], pd.DataFrame({"id": rows, "label": truth[rows]}), right


@pytest.mark.parametrize("header", ["url", "id", "link"])
def test_gold_is_matched_by_a_long_key(keyed, read_frame, header):
    votes, gold, right = keyed
    urls = np.array([f"https://example.org/{'folder/' * 9}{row}.png" for row in range(1200)])
    gold = pd.DataFrame({header: urls[gold["id"]], "label": gold["label"]})
    task = read_frame(votes.assign(url=urls), gold=gold)
    assert (labels_of(task), task.ids) == (right, tuple(urls))


@pytest.mark.parametrize("name", ["id", None])
@pytest.mark.parametrize("form", ["frame", "parquet", "csv"])
def test_a_pandas_index_from_zero_is_not_taken_for_row_numbers(keyed, tmp_path, name, form):
    votes, gold, right = keyed
    source = votes = votes.rename_axis(name)
    if form != "frame":
        getattr(votes, f"to_{form}")(source := tmp_path / f"votes.{form}")
    assert labels_of(read_task(source, ReadOptions(gold=gold))) == right
    if name is None:  # then `sample` writes row numbers from 1
        numbered = gold.assign(id=gold["id"] + 1)
        assert labels_of(read_task(source, ReadOptions(gold=numbered))) == right


def test_ids_that_may_not_be_row_numbers_are_refused(keyed, read_frame):
    votes, gold, _ = keyed
    with pytest.raises(InputError, match="if it counts from 0"):
        read_frame(votes, gold=gold)
    with pytest.raises(InputError, match="`--id doc`"):
        read_frame(votes.assign(doc=range(1200)), gold=gold)


def test_position_is_no_fallback_for_a_key(judged, read_frame):
    frame, truth = judged()
    votes, keys = frame[list("abc")], frame["id"] + ".png"
    labels = pd.DataFrame({"label": truth})
    with pytest.raises(InputError, match="identifies no item"):
        read_frame(votes, gold=labels.assign(file=keys, remark=""))
    with pytest.raises(InputError, match="no column 'file'"):
        read_frame(votes.assign(file=keys), gold=labels)
    twice = keys.replace("q1.png", "q2.png")
    with pytest.raises(InputError, match="identifies no item"):
        read_frame(votes.assign(file=twice), gold=labels.assign(file=twice)[::-1])


@pytest.mark.parametrize("key", ["id", "doc", None])
@pytest.mark.parametrize("extension", ["csv", "xlsx"])
def test_a_filled_sample_comes_back_as_gold(judged, read_frame, tmp_path, key, extension):
    frame, truth = judged()
    votes = frame[list("abc")].assign(question="=" + frame["id"], serial=range(300, 0, -1))
    if key:
        votes[key] = [f"{'=+-@'[row % 4]}x {row}" for row in range(300)]
    task, rows = read_frame(votes, item_columns=True, id=key), [250, 3, 17, 64]
    cells = {"id": task.item_ids(), **task.item_columns, "label": truth}
    path = tmp_path / f"sample.{extension}"
    write_table(path, {name: [column[row] for row in rows] for name, column in cells.items()})
    back = read_frame(votes, gold=path, id=key)
    assert labels_of(back) == [truth[row] if row in rows else None for row in range(300)]
    assert back.ids == task.ids


def test_several_gold_files_and_corrections(read, refusal, save):
    first, second = save("id,label\n7,1\n", "a.csv"), save("id,truth\n8,0\n7,1\n", "b.csv")
    fixes, wrong = save("id,label\n9,1\n8,0\n", "c.csv"), save("id,label\n7,0\n", "d.csv")
    task = read(WITH_IDS, gold=(first, second), corrections=(fixes,))
    assert (task.gold.tolist(), task.corrections.tolist()) == ([1, 0, -1], [-1, -1, 1])
    assert "d.csv: line 2" in refusal(WITH_IDS, gold=(first, wrong))
    assert "already has the label '1'" in refusal(WITH_IDS, gold=first, corrections=wrong)


@pytest.mark.parametrize("header", ["Price ($)", "cost_usd", "Price in EUR", "price [\u20ac]"])
def test_a_price_header_may_name_its_currency(read, save, header):
    prices = save(f"Model,{header}\nb,2\na,0.5\n", "prices.csv")
    assert read(NO_IDS, prices=prices).prices == (0.5, 2.0)


@pytest.mark.parametrize("header", ["price_usd,price_eur", "price per 1k tokens,note"])
def test_prices_in_two_currencies_or_another_unit_are_refused(refusal, save, header):
    prices = save(f"labeler,{header}\na,1,2\nb,3,4\n", "prices.csv")
    assert "needs the columns labeler and price" in refusal(NO_IDS, prices=prices)


def test_a_price_in_another_currency_than_its_header_is_refused(read, refusal, save):
    same = save("labeler,Price (USD)\na,$1\nb,2\n", "same.csv")
    assert read(NO_IDS, prices=same).prices == (1.0, 2.0)
    mixed = save("labeler,Price (USD)\na,\u20ac1\nb,2\n", "mixed.csv")
    assert "mixes currencies" in refusal(NO_IDS, prices=mixed)


def test_a_gold_file_that_was_not_filled_in_is_named(read, save):
    task = read(WITH_IDS, gold=save("id,label\n7,\n9,\n", "gold.csv"))
    with pytest.raises(InputError, match=r"no gold labels in .*gold\.csv"):
        require_gold(task)


def test_gold_in_another_encoding_than_the_votes_is_told_to_be_saved_as_utf8(refusal, save):
    gold = save("id,label\n7,n\u00e9gatif\n".encode("cp1252"), "gold.csv")
    message = refusal("id,a,b\n7,n\u00e9gatif,oui\n8,oui,oui\n", gold=gold)
    assert "gold.csv" in message and "save it as UTF-8" in message


def test_prices_as_people_type_them(read, save):
    typed = save("Labeler;Price\nB;$0.002\na;0,5 USD\n", "prices.csv")
    frame = pd.DataFrame({"labeler": ["a", "b"], "price": [0.5, 0.002]})
    for prices in (typed, frame, {"a": 0.5, "b": 0.002}):
        assert read(NO_IDS, prices=prices).prices == (0.5, 0.002)
    assert read(NO_IDS, prices=typed, labelers=("b",)).prices == (0.002,)
    assert read(NO_IDS, prices={"a": "Free", "b": 1}).prices == (0.0, 1.0)


@pytest.mark.parametrize(
    ("prices", "cause"),
    [
        ({"a": 1}, "no price for 'b'"),
        ({"a": 1, "b": -2}, "'-2', not a price"),
        ({"a": 1, "b": "cheap"}, "'cheap', not a price"),
        ({"a": 1, "b": 1, "z": 1}, "a price for 'z'"),
        ({"a": 1, "b": "1,500"}, "decimals or thousands"),
        ({"a": "$1", "b": "\u20ac1"}, "mixes currencies"),
    ],
)
def test_prices_that_cannot_be_used(refusal, prices, cause):
    assert cause in refusal(NO_IDS, prices=prices)


def batch(uploaded):
    rows = [f"{at + 1},{w},{cell},cat,ok" for at, cell in enumerate(uploaded) for w in "uv"]
    return "\n".join(["HITId,WorkerId,Input.id,Answer.pet,Answer.comments", *rows])


def test_gold_is_matched_by_a_column_that_was_uploaded_to_a_tool(read, refusal, save):
    task = read(batch("xyz"), gold=save("id,label\nz,dog\nx,cat\n", "gold.csv"))
    assert labels_of(task) == ["cat", None, "dog"]
    both = save("id,label\n1,dog\n2,cat\n", "gold.csv")
    assert "`--id Input.id`" in refusal(batch("012"), gold=both)
    assert labels_of(read(batch("012"), gold=both, id="Input.id")) == [None, "dog", "cat"]
    assert labels_of(read(batch("012"), gold=both, ignore=("Input.id",))) == ["dog", "cat", None]
