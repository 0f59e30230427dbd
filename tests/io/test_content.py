"""The items' text and embeddings."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from votebound_core.data.texts import PlainTexts
from votebound_core.errors import InputError
from votebound_io import embeddings
from votebound_io.options import ReadOptions
from votebound_io.tasks import read_task

ROWS = range(300)
BODY = [f"The parcel came {row} days late" for row in ROWS]
VECTORS = np.random.default_rng(0).normal(size=(300, 3)).astype(np.float32)


def long_of(frame):
    return frame.melt([c for c in frame if c not in "abc"], list("abc"), "judge", "vote")


def test_only_the_items_own_text_is_found(judged, read_frame):
    frame = judged()[0]
    frame = frame.assign(
        link=[f"https://example.org/a/{row}" for row in ROWS],
        picture=[f"C:\\My Photos\\day {row}.jpg" for row in ROWS],
        sent=pd.date_range("2020-01-01", periods=300).strftime("%A, %B %d, %Y at %I:%M %p"),
        source=["Daily Post", "Evening News"] * 150,
        body=BODY,
        title=[f"送餐太慢了{row}" for row in ROWS],
        a_answer=BODY,
        explanation=BODY,
        comment=BODY,
        found=np.where(frame["label"].isna(), "", BODY),
    )
    assert read_frame(frame, finds_text=True).roles.text == ("body", "title")
    unasked = read_frame(frame)
    assert (unasked.texts, unasked.roles.unused_text) == (None, ("body", "title"))


def test_a_comment_is_the_text_if_nothing_else_is(judged, read_frame):
    frame = judged()[0].assign(comment_text=BODY, reason=BODY)
    task = read_frame(frame, item_columns=True, finds_text=True)
    assert (task.roles.text, task.item_columns) == (("comment_text",), {})  # it may be a judge's
    for sure in (
        read_frame(frame, item_columns=True, text=("comment_text", "reason")),
        read_frame(frame.drop(columns=list("abc")), item_columns=True, finds_text=True),
    ):
        assert list(sure.item_columns) == ["comment_text"]


def test_texts_that_are_numbers_stay_as_typed(judged, read_frame):
    texts = [f"word number {row}" for row in range(1200)] + ["1.5", "2.5", "3.5"]
    task = read_frame(judged(rows=1203)[0].assign(body=texts), item_columns=True, finds_text=True)
    assert task.texts.strings.tolist() == task.item_columns["body"] == texts


def test_a_long_table_has_an_items_text_in_any_of_its_rows(judged, read_frame):
    long = long_of(judged()[0].assign(body=BODY))
    long.loc[long["judge"] != "b", "body"] = None
    assert read_frame(long, text=("Body",)).texts.strings.tolist() == BODY
    with pytest.raises(InputError, match="'why', which differs between the rows of one item"):
        read_frame(long.assign(why=long["judge"]), text=("why",))
    by_text = long_of(judged()[0].drop(columns="id").assign(question=BODY))
    assert read_frame(by_text, finds_text=True).texts.strings.tolist() == BODY


@pytest.mark.parametrize(
    ("name", "message"),
    [("label", "no column of the items"), ("blank", "is empty"), ("found", "have a true label")],
)
def test_a_column_that_cannot_be_the_text_is_refused(judged, read_frame, name, message):
    frame = judged()[0].assign(blank="")
    with pytest.raises(InputError, match=message):
        read_frame(frame.assign(found=np.where(frame["label"].isna(), "", BODY)), text=(name,))


def test_a_text_needs_no_labeler(judged, read_frame):
    frame = judged()[0][["id", "label"]].assign(body=BODY)
    task = read_frame(frame, finds_text=True)
    assert (task.votes.shape, task.classes) == ((300, 0), ("no", "yes"))
    with pytest.raises(InputError, match="text alone, pass `--text body`"):
        read_frame(frame)
    with pytest.raises(InputError, match="`--ignore shop` would keep"):
        read_frame(frame.assign(shop=["north", "south"] * 150), finds_text=True)


def test_an_accent_is_one_however_it_is_written():
    whole, apart = (PlainTexts.of([text]).hashed() for text in ("caf\u00e9 au", "cafe\u0301 au"))
    assert whole.features.tolist() == apart.features.tolist()


def by_id(frame):
    """The vectors as a table in another order, with an item that the votes lack."""
    table = pd.DataFrame(VECTORS, columns=["x", "y", "z"]).assign(id=frame["id"])[::-1]
    return pd.concat([table, table[:1].assign(id="other")], ignore_index=True)


def as_lists(table):
    return table[["id"]].assign(text="a b", vector=table[["x", "y", "z"]].to_numpy().tolist())


FORMS = {
    "array": lambda table, path: VECTORS,
    "lists": lambda table, path: VECTORS.tolist(),
    "series": lambda table, path: pd.Series(list(VECTORS)),
    "by position": lambda table, path: pd.DataFrame(VECTORS),
    "index": lambda table, path: table.set_index("id").rename_axis(None),
    "polars": lambda table, path: pl.from_pandas(as_lists(table)),
    "e.npy": lambda table, path: np.save(path, VECTORS),
    "e.csv": lambda table, path: table.to_csv(path),
    "european.csv": lambda table, path: table.to_csv(path, sep=";", decimal=",", index=False),
    "lists.tsv.gz": lambda table, path: as_lists(table).to_csv(path, sep="\t", index=False),
    "e.jsonl": lambda table, path: as_lists(table).to_json(path, orient="records", lines=True),
    "e.parquet": lambda table, path: as_lists(table).set_index("id").to_parquet(path),
}


@pytest.mark.parametrize("form", FORMS)
def test_embeddings_in_every_form(judged, tmp_path, form):
    frame = judged()[0].assign(part=["old", "new"] * 150)
    given = FORMS[form](by_id(frame), tmp_path / form)
    given = tmp_path / form if given is None else given
    for votes in (frame, long_of(frame)):
        for where, rows in (((), slice(None)), (("part=new",), slice(1, None, 2))):
            task = read_task(votes, ReadOptions(embeddings=given, where=where))
            np.testing.assert_allclose(task.embeddings, VECTORS[rows], atol=1e-6)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda table: VECTORS[1:], "299 embeddings for 300 items"),
        (lambda table: VECTORS[:, 0], r"of shape \(300,\)"),
        (lambda table: [[1.0], *VECTORS[1:].tolist()], "of one length"),
        (lambda table: np.where(VECTORS[4, 1] == VECTORS, np.inf, VECTORS), "in row 5 has a value"),
        (lambda table: table.assign(x=table["x"].where(table["id"] != "q7")), "id 'q7' has a"),
        (lambda table: table.replace("q7", "q77x"), "for the id 'q7'.*'q77x', 'other' name no"),
        (lambda table: table.replace("q7", "q8"), "repeat the id 'q8'"),
        (lambda table: table.rename(columns={"id": "name"}), "'name' .* does not hold numbers"),
        (lambda table: table[["id"]].assign(v=[[1], *[[1, 2]] * 300]), "row 2 of 'v' has 2"),
    ],
)
def test_bad_embeddings_are_refused(judged, spoil, message):
    frame = judged()[0]
    with pytest.raises(InputError, match=message):
        read_task(frame, ReadOptions(embeddings=spoil(by_id(frame))))


def test_embeddings_are_never_unpickled_and_have_a_limit(judged, tmp_path, monkeypatch):
    np.save(path := tmp_path / "e.npy", VECTORS.astype(object), allow_pickle=True)
    with pytest.raises(InputError, match=r"e\.npy: is not a \.npy array of numbers"):
        read_task(judged()[0], ReadOptions(embeddings=path))
    monkeypatch.setattr(embeddings, "MAX_EMBEDDING_NUMBERS", 899)
    with pytest.raises(InputError, match="found 900 numbers in the embeddings"):
        read_task(judged()[0], ReadOptions(embeddings=VECTORS))
