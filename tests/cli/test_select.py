"""`votebound select`, as a user or a script calls it."""

import csv
import json
import os
import pty
import re
import subprocess
from contextlib import suppress

import pandas as pd
import pytest

from tests.services import PROGRAM, clean_environment, json_lines, votebound
from tests.tables import make_task, write_csv, write_tasks
from votebound import CommitteeClassifier

FIELDS = (
    "run task status error method committee flipped worst_case_error certified_error confidence "
    "audit_rows audit_errors lps_solved notes best_committee by_class cost frontier"
)


def rows_of(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def reviews(tmp_path):
    """Words for classes, ids that look like numbers, and a last row with no votes."""
    task, _ = make_task([0.12, 0.88, 0.15, 0.4], gold=200, shared=0)
    task.votes[-1] = -1
    words = ["NA", "Spam", ""]
    lines = ["id,label,[bold]a,b,c,d"] + [
        ",".join([f"{at:04}", words[gold], *(words[vote] for vote in votes)])
        for at, (gold, votes) in enumerate(zip(task.gold, task.votes, strict=True))
    ]
    path = tmp_path / "reviews.csv"
    path.write_text("\n".join(lines) + "\n")
    return path


def test_json_labels_and_rule(reviews, tmp_path):
    done = votebound("select", reviews, "--random-gold", "--json", "--out", "out", cwd=tmp_path)
    [result] = json_lines(done.stdout)
    assert " ".join(result) == FIELDS
    assert (result["task"], result["status"], result["method"]) == ("reviews", "done", "joint")
    assert (result["committee"], result["flipped"]) == (["[bold]a", "b", "c"], ["b"])
    given, labels = rows_of(reviews), rows_of(tmp_path / "out/reviews.csv")
    assert [row["id"] for row in labels] == [row["id"] for row in given]
    assert [row["prediction"] for row in labels[:200]] == [row["label"] for row in given[:200]]
    assert [row["source"] for row in labels] == ["gold"] * 200 + ["vote"] * 399 + ["fallback"]

    table = pd.read_csv(reviews, dtype=str, keep_default_na=False, index_col="id")
    model = CommitteeClassifier(random_gold=True).fit(table.drop(columns="label"), table["label"])
    assert model.committee_ == result["committee"]
    assert model.worst_case_error_ == result["worst_case_error"]
    assert model.certified_error_ == result["certified_error"]

    table[["c", "b", "[bold]a"]].assign(note="x").to_csv(tmp_path / "new.csv")
    votebound("predict", "out/reviews.json", "new.csv", "--out", "new-labels.csv", cwd=tmp_path)
    assert rows_of(tmp_path / "new-labels.csv")[200:] == labels[200:]
    loaded = CommitteeClassifier.load(tmp_path / "out/reviews.json")
    assert loaded.predict(table).tolist()[200:] == [row["prediction"] for row in labels[200:]]

    again = votebound("results", "--json", "--out", "again", cwd=tmp_path)
    assert again.stdout == done.stdout
    assert rows_of(tmp_path / "again/reviews.csv") == labels


def test_the_summary_keeps_the_guarantee_apart(reviews, tmp_path):
    lines = votebound("select", reviews, "--random-gold", cwd=tmp_path).stdout.splitlines()

    def line(label):
        return next(each for each in lines if each.strip().startswith(label))

    assert "[bold]a, b, c" in line("Rule")
    assert "b (more often wrong" in line("Flipped")
    assert "With 95% confidence at most" in line("Certificate")
    assert all(part in line("Read") for part in ("column id", "column label", "NA, Spam", "c, d"))
    assert not any("worst" in each.lower() for each in lines)
    for rival in ("plain majority", "best single labeler", "weighted vote", "always answering"):
        assert rival in line("Not certified")
    assert line("Spam").count("at least") == 2
    lines = votebound("select", reviews, "--method", "joint", cwd=tmp_path).stdout.splitlines()
    assert "not a guarantee" in line("Worst case")
    assert "None; see the note" in line("Certificate")
    assert "wrong of 100 gold rows" in line("Certificate")
    assert "`--random-gold`" in line("Note")
    assert not any("true share" in each for each in lines)


def test_the_summary_names_the_committee_that_the_weights_beat(tmp_path):
    write_csv(tmp_path / "t.csv", make_task([0.3] * 15, 2000, 300, shared=0)[0])
    text = votebound("select", "t.csv", "--max-size", 3, cwd=tmp_path).stdout
    assert re.search(r"best committee is l\d+, l\d+, l\d+\..*points.*`--method joint`", text)


def test_output_that_the_user_has_added_to_is_kept(tmp_path):
    [file] = write_tasks(tmp_path / "in", 1, labelers=3)
    for method in ("joint", "weighted"):
        votebound("select", file, "--method", method, "--out", "out", cwd=tmp_path)
    labels = tmp_path / "out/task0.csv"
    edited = "".join(f"{line},checked\n" for line in labels.read_text().splitlines())
    labels.write_text(edited)
    for arguments in (["select", file], ["results"]):
        refused = votebound(*arguments, "--out", "out", cwd=tmp_path, status=2)
        assert "not replaced" in refused.stderr
    assert labels.read_text() == edited


def test_a_bad_file_fails_only_its_own_task(tmp_path):
    files = write_tasks(tmp_path / "in", 4)
    files[1].write_text("label,a,b\n1,1,1\n0,0.7,0\n")
    done = votebound("select", "in", "--json", "--out", "out", cwd=tmp_path, status=1)
    results = json_lines(done.stdout)
    assert [each["status"] for each in results] == ["done", "failed", "done", "done"]
    assert all(part in results[1]["error"] for part in ("task1.csv", "line 3", "'a'"))
    assert results[1]["certified_error"] is None
    assert len(list((tmp_path / "out").glob("task*"))) == 6
    table = votebound("results", cwd=tmp_path, status=1)
    assert "failed" in table.stdout.splitlines()[2]
    assert "task1.csv" in table.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.csv"], "missing.csv"),
        (["bare.csv"], "votebound sample"),
        (["three.csv", "--method", "pairwise"], "two classes"),
        (["three.csv", "--max-size", 4], "`--max-size` must be"),
        (["three.csv", "--detach", "--out", "out"], "--detach"),
        (["three.csv", "other/three.csv"], "clash"),
        (["three.csv", "--out", "."], "is an input"),
    ],
)
def test_an_unusable_call_exits_with_2(tmp_path, arguments, message):
    (tmp_path / "bare.csv").write_text("a,b\n1,0\n0,0\n")
    three = "label,a,b\n" + "0,0,1\n1,1,1\n2,2,0\n" * 3
    (tmp_path / "three.csv").write_text(three)
    assert message in votebound("select", *arguments, cwd=tmp_path, status=2).stderr
    assert (tmp_path / "three.csv").read_text() == three


def test_quoted_rates_need_no_gold(tmp_path):
    write_tasks(tmp_path, 1, labelers=3, gold=0, shared=0)
    (tmp_path / "rates.csv").write_text("labeler,error\nl0,0.18\nl1,26%\nl2,0.33\n")
    done = votebound("select", "task0.csv", "--error-rates", "rates.csv", "--json", cwd=tmp_path)
    result = json.loads(done.stdout)
    assert (result["committee"], result["worst_case_error"]) == (["l0"], 0.18)
    assert result["certified_error"] is None


def test_progress_shows_on_a_terminal(reviews, tmp_path):
    ours, theirs = pty.openpty()
    process = subprocess.Popen(
        [*PROGRAM, "select", reviews, "--json"],
        cwd=tmp_path,
        env=clean_environment(TERM="xterm"),
        stdout=subprocess.PIPE,
        stderr=theirs,
    )
    os.close(theirs)
    shown = b""
    with suppress(OSError):  # how a terminal says that its other end has closed
        while chunk := os.read(ours, 4096):
            shown += chunk
    os.close(ours)
    assert json.loads(process.communicate()[0])["status"] == "done"
    assert b"jobs so far" in shown


def test_published_formats(data, tmp_path):
    formats = data / "formats"
    calls = {
        "bluebird_answers": ["bluebird_answers.csv", "--gold", "bluebird_truth.csv"],
        "zoo_rte_votes": ["zoo_rte_votes.npy", "--gold", "zoo_rte_gold.npy"],
        "wrench_youtube": ["wrench_youtube"],
    }
    for name, arguments in calls.items():
        where = ["--db", tmp_path / "runs.db", "--out", tmp_path, "--max-size", 3]
        result = json.loads(votebound("select", *arguments, *where, "--json", cwd=formats).stdout)
        assert result["task"] == name
        assert result["audit_errors"] < 0.3 * result["audit_rows"]
    assert {row["prediction"] for row in rows_of(tmp_path / "wrench_youtube.csv")} == {
        "HAM",
        "SPAM",
    }
