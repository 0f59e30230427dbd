"""Confidences, text and embeddings, from a user's table to a rule, a run and a review."""

import base64
import json
import sqlite3
import zlib
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import votebound
from tests.tables import message_frame
from votebound import InputError
from votebound.cli.main import app
from votebound_core.result import saved_rule
from votebound_core.selection import select
from votebound_core.settings import Settings
from votebound_io.options import ReadOptions
from votebound_io.tasks import read_task
from votebound_scheduler import submit

FRAME, TRUTH = message_frame()
VECTORS = np.random.default_rng(0).normal(size=(len(FRAME), 3)) + 2 * pd.get_dummies(TRUTH).values
KEYWORDS = FRAME.drop(columns=["llm", "llm_confidence"])


def command(*arguments):
    done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return " ".join(done.output.split())


def rule_file(folder, frame, **options):
    task = read_task(frame, ReadOptions(**options), Settings())
    path = folder / "rule.json"
    path.write_text(saved_rule(select(task, Settings(method="weighted"))).text())
    return path


@pytest.fixture(scope="module")
def chosen(tmp_path_factory):
    """A folder with a run of `select --text`, its labels, its rule and its page."""
    folder = tmp_path_factory.mktemp("chosen")
    run = votebound.select(FRAME, folder / "runs.db", text="text", out=folder, jobs=2)
    run.report(folder / "report.html")
    return folder


def test_a_run_gives_the_rule_and_labels_of_one_process(chosen, tmp_path):
    task = read_task(FRAME, ReadOptions(text=("text",)), Settings())
    alone = saved_rule(select(task, Settings()))
    assert (alone.rule.uses_text, alone.rule.members_with_confidence) == (True, ("llm",))
    assert json.loads((chosen / "votes.json").read_text()) == json.loads(alone.text())
    shown = command("results", "--db", chosen / "runs.db", "--out", tmp_path)
    assert "Confidences: llm_confidence. Text: text." in shown
    stored, new = (
        pd.read_csv(tmp_path / "votes.csv"),
        votebound.predict(chosen / "votes.json", FRAME),
    )
    columns, unlabeled = ["prediction", "probability"], FRAME["label"].isna()
    assert stored[columns][unlabeled].to_numpy().tolist() == new[columns][unlabeled].values.tolist()


def test_nothing_that_is_kept_holds_the_text(chosen):
    with closing(sqlite3.connect(chosen / "runs.db")) as db:
        [(packed,)] = db.execute("SELECT data FROM vb_input")
    [content] = json.loads((chosen / "votes.json").read_text())["weights"]["content"]
    kept = [zlib.decompress(packed), base64.b64decode(content["features"]["hashes"])]
    kept += [path.read_bytes() for path in chosen.iterdir() if path.is_file()]
    assert b"llm_confidence" in kept[0]
    for word in ("verification", "voucher", "envelope", "crushed"):
        assert FRAME["text"].str.contains(word).any()
        assert not any(word.encode(e) in each for each in kept for e in ("utf-8", "utf-32-le"))


@pytest.mark.parametrize("call", [votebound.predict, votebound.check])
@pytest.mark.parametrize(
    ("table", "message"),
    [
        (FRAME.drop(columns="text"), "needs the text in 'text', which is no column"),
        (FRAME.assign(text=""), "needs the text in 'text', which is empty"),
        (FRAME.drop(columns="llm_confidence"), "but there is no column 'llm_confidence'"),
        (FRAME.assign(llm_confidence="n/a"), "the column 'llm_confidence' holds none"),
    ],
)
def test_a_rule_refuses_a_table_without_its_columns(chosen, call, table, message):
    with pytest.raises(InputError, match=message):
        call(chosen / "votes.json", table)


def test_a_rule_finds_its_columns_renamed_or_in_a_long_table(chosen):
    rule = chosen / "votes.json"
    wanted = votebound.predict(rule, FRAME)
    renamed = FRAME.rename(columns={"text": "body", "llm_confidence": "p"})
    assert votebound.predict(rule, renamed, text="body", confidences={"llm": "p"}).equals(wanted)
    long = FRAME.rename(columns={"llm_confidence": "confidence"}).drop(columns="label")
    long = long.melt(["id", "text", "confidence"], var_name="judge", value_name="vote")
    assert votebound.predict(rule, long).equals(wanted)


def test_a_rule_needs_embeddings_of_its_size_or_ignores_them(tmp_path):
    rule = rule_file(tmp_path, KEYWORDS, embeddings=VECTORS)
    labels = votebound.predict(rule, KEYWORDS, embeddings=VECTORS, text="absent")
    assert np.mean(labels["prediction"] == TRUTH) > 0.8
    for given, message in ((None, "pass them with `embeddings`"), (VECTORS[:, :2], "these have 2")):
        with pytest.raises(InputError, match=f"needs embeddings of size 3, .*{message}"):
            votebound.predict(rule, KEYWORDS, embeddings=given)
    plain = rule_file(tmp_path, KEYWORDS)
    ignoring = votebound.predict(plain, KEYWORDS, embeddings="absent.npy", confidences="llm=absent")
    assert ignoring.equals(votebound.predict(plain, KEYWORDS))


@pytest.mark.parametrize(
    "spoil",
    [
        lambda weights: weights["curves"].append(None),
        lambda weights: weights["curves"][0]["confidences"].reverse(),
        lambda weights: weights["curves"][0].update(amounts="many"),
        lambda weights: weights["content"][0].update(weights="AAAA"),
        lambda weights: weights["content"][0].update(weights="not base 64"),
        lambda weights: weights["content"][0]["features"].update(kind="sound"),
        lambda weights: weights["content"][0]["features"].update(rarities=""),
    ],
)
def test_damaged_curves_and_content_are_refused(chosen, tmp_path, spoil):
    fields = json.loads((chosen / "votes.json").read_text())
    spoil(fields["weights"])
    (path := tmp_path / "rule.json").write_text(json.dumps(fields))
    with pytest.raises(InputError, match="the saved rule is damaged"):
        votebound.predict(path, FRAME)


def test_the_text_is_suggested_only_where_it_may_help():
    def suggests(frame, method="auto", **options):
        task = read_task(frame, ReadOptions(**options), Settings())
        notes = select(task, Settings(method=method)).notes
        return [note.values["options"] for note in notes if note.code == "text_may_help"]

    assert suggests(KEYWORDS) == ["--text text"]
    assert not suggests(KEYWORDS, text=("text",))
    assert not suggests(KEYWORDS, method="cascade")
    assert not suggests(KEYWORDS.drop(columns="text"))
    assert not suggests(KEYWORDS.assign(expert=TRUTH))


def test_other_evidence_is_another_task_and_has_a_limit(tmp_path, monkeypatch):
    def fingerprint(frame=FRAME, text=("text",), embeddings=VECTORS):
        return submit._fingerprint(read_task(frame, ReadOptions(text=text, embeddings=embeddings)))

    changed = [FRAME.assign(text=FRAME["text"] + " x"), FRAME.assign(llm_confidence=0.5)]
    prints = [fingerprint(), fingerprint(embeddings=-VECTORS), *map(fingerprint, changed)]
    assert len(set(prints)) == 4
    assert fingerprint(FRAME.copy(), embeddings=VECTORS.tolist()) == prints[0]
    monkeypatch.setattr(submit, "MAX_STORED_CHARACTERS", 1000)
    monkeypatch.setattr(submit, "MAX_STORED_NUMBERS", 1000)
    for options in ({"text": "text"}, {"embeddings": VECTORS}):
        with pytest.raises(InputError, match="a run stores at most 1,000"):
            votebound.select(FRAME, tmp_path / "runs.db", **options)


def answer(ids):
    return TRUTH[ids].tolist()


def test_a_review_learns_from_the_text_unasked():
    found, plain = (votebound.review(KEYWORDS, 0.1, answer, no_text=no) for no in (False, True))
    assert found.learns_from == [*plain.learns_from, "the text in the column text"]
    assert found.human_labels < 0.8 * plain.human_labels
    assert set(found.labels["source"]) == {"gold", "vote"}


@pytest.mark.parametrize("embeddings", [None, VECTORS])
def test_a_review_needs_no_labeler_and_no_gold(embeddings):
    table = FRAME[["id", "text"] if embeddings is None else ["id"]]
    done = votebound.review(table, 0.15, answer, classes=set(TRUTH), embeddings=embeddings)
    assert done.human_labels < len(table) / 2
    assert np.mean(done.labels["prediction"] != TRUTH) <= 0.15


def test_without_labelers_the_classes_may_come_from_gold_given_apart():
    table, gold = FRAME[["text"]], TRUTH[:30].to_dict()
    assert votebound.review(table, 0.1, lambda ids: {}, gold=gold).classes == sorted(set(TRUTH))
    assert votebound.inspect(table, text="text").attrs["text"] == ("text",)
    with pytest.raises(InputError, match="name the classes with `classes`"):
        votebound.review(table, 0.1, answer)


def test_a_rule_needs_no_labeler(tmp_path):
    rule = rule_file(tmp_path, FRAME[["id", "text", "label"]], text=("text",))
    labels = votebound.predict(rule, FRAME[["text"]])
    assert np.mean(labels["prediction"] == TRUTH) > 0.7
    with pytest.raises(InputError, match="there is no labeler"):
        votebound.study(FRAME[["text"]].assign(label=TRUTH), tmp_path / "runs.db", text="text")


def test_a_folder_remembers_what_to_learn_from(tmp_path):
    FRAME.rename(columns={"llm_confidence": "sure"}).to_csv(
        votes := tmp_path / "v.csv", index=False
    )
    np.save(vectors := tmp_path / "e.npy", VECTORS)
    out = tmp_path / "review"
    options = ["--no-text", "--confidences", "llm=sure", "--embeddings", vectors]
    first = command("review", votes, "--target-error", "5%", "--out", out, *options)
    assert "the confidences in the column sure; the embeddings" in first
    assert command("review", out) == first
    assert list(pd.read_csv(out / "batch-1.csv")) == ["id", "ref", "text", "choices", "label"]
    FRAME.assign(sure=0.5, text=FRAME["text"].str.upper()).to_csv(votes, index=False)
    for later in (["--text", "text"], []):
        assert "the text in the column text; the embeddings" in command("review", out, *later)
