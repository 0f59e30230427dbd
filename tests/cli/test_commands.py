"""The commands that work on one file, and the demo."""

import json
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

from tests.services import PROGRAM, json_lines, votebound
from tests.tables import make_task, task_of, write_csv


def test_the_demo_beats_the_majority_and_leaves_nothing_behind(tmp_path):
    result = json.loads(votebound("demo", "--json", cwd=tmp_path).stdout)
    assert result["true_error"] < result["certified_error"] < result["majority_error"]
    assert not list(tmp_path.iterdir())


def test_the_demo_s_votes_give_the_demo_s_answer(tmp_path):
    demo = json.loads(votebound("demo", "--json", "--out", "demo", cwd=tmp_path).stdout)
    again = json.loads(votebound("select", "demo/votes.csv", "--json", cwd=tmp_path).stdout)
    assert again["committee"] == demo["committee"]
    assert again["certified_error"] == demo["certified_error"]


def test_bound_shows_what_rates_alone_say(tmp_path):
    # Each member errs on a tenth of the rows, and no two together.
    votes = [[1, 0, 0], [0, 1, 0], [0, 0, 1]] + [[0, 0, 0]] * 2 + [[1, 1, 1]] * 5
    file = write_csv(tmp_path / "t.csv", task_of(votes * 10, ([0] * 5 + [1] * 5) * 10))
    arguments = ["bound", file, "--committee", "l2, L0,l1"]
    result = json.loads(votebound(*arguments, "--audit", 0, "--json").stdout)
    assert (result["committee"], result["worst_case_error"]) == (["l0", "l1", "l2"], 0)
    expected = {"majority": 0.15, "median": 0.1, "best_single": 0.1}
    assert result["rates_alone"] == pytest.approx(expected)
    text = votebound(*arguments).stdout
    assert "at most 5.9% of such items" in text
    assert "From the error rates alone" in text
    assert "asked for" not in text
    assert "'nobody'" in votebound("bound", file, "--committee", "l0,nobody", status=2).stderr


def test_inspect(tmp_path):
    file = tmp_path / "t.csv"
    file.write_text("label,a,b,c,d\x1b[2J\n1,1,1,,\n0,1,1,0,\n,0,0,0,\n,,,1,\n")
    a, b, c, d = json_lines(votebound("inspect", file, "--json").stdout)
    assert (a["coverage"], a["overlap"], a["conflict"], a["error"]) == (0.75, 0.75, 0.25, 0.5)
    assert (a["error_low"], a["error_high"]) == pytest.approx((1 - 0.975**0.5, 0.975**0.5))
    assert (b["copy_of"], c["copy_of"], c["overlap"], d["error"]) == ("a", None, 0.5, None)
    text = votebound("inspect", file).stdout
    assert "unmeasured" in text
    assert "\x1b" not in text


def test_inspect_leaves_out_the_columns_that_say_nothing(tmp_path):
    (file := tmp_path / "t.csv").write_text("id,a\nx,1\ny,0\n")
    assert "  labeler  coverage\n" in votebound("inspect", file).stdout
    [row] = json_lines(votebound("inspect", file, "--json").stdout)
    assert {"overlap", "conflict", "gold_votes", "error", "copy_of"} < set(row)


def test_a_sample_once_filled_in_is_the_gold(tmp_path):
    task, truth = make_task([0.1] * 3, gold=0)
    file, gold = tmp_path / "t.csv", tmp_path / "gold.csv"
    np.savetxt(file, task.votes, "%d", ",", header="a,b,c", comments="")
    votebound("sample", file, "-n", 80, "--out", gold)
    header, *lines = gold.read_text().splitlines()
    rows = [int(line.partition(",")[0]) for line in lines]
    assert len(set(rows)) == 80
    gold.write_text("\n".join([header, *map("{}{}".format, lines, truth[np.array(rows) - 1])]))
    result = json.loads(votebound("select", file, "--gold", gold, "--json", cwd=tmp_path).stdout)
    assert result["audit_rows"] == 40
    assert result["certified_error"] < 0.3
    more = json_lines(votebound("sample", file, "--gold", gold, "-n", 999, "--json").stdout)
    assert {int(each["id"]) for each in more} == set(range(1, 601)) - set(rows)
    assert "not replaced" in votebound("sample", file, "--out", gold, status=2).stderr


def test_predict_refuses_what_it_cannot_use(tmp_path):
    write_csv(tmp_path / "t.csv", make_task([0.05, 0.4])[0])
    votebound("select", "t.csv", "--out", "out", cwd=tmp_path)
    (tmp_path / "new.csv").write_text("l1\n1\n")
    (tmp_path / "gold.csv").write_text("id,label\n7,1\n9,\n")
    for arguments, message in [
        (["out/t.json", "new.csv"], "'l0'"),
        (["out/t.json", "t.csv", "--out", "gold.csv"], "not replaced"),
        (["out/t.json", "t.csv", "new.csv"], "`--join`"),
        (["t.csv", "t.csv"], "not a saved rule"),
        (["out/t.json", "t.csv", "--out", "t.csv"], "is an input"),
    ]:
        assert message in votebound("predict", *arguments, cwd=tmp_path, status=2).stderr
    with Path("/dev/full").open("w") as full:
        arguments = [*PROGRAM, "predict", "out/t.json", "t.csv"]
        done = subprocess.run(
            arguments, cwd=tmp_path, stdout=full, stderr=subprocess.PIPE, text=True
        )
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "No space left" in done.stderr


def test_the_demos_show_what_confidences_and_text_add(capsys, tmp_path):
    from votebound.cli.demo import show_demo, show_review_demo

    show_demo(tmp_path, None, 1, None, as_json=False)
    errors = re.findall(r"([0-9.]+)% wrong", capsys.readouterr().out)
    assert len(errors) == 3 and float(errors[2]) < float(errors[0]) - 2
    show_review_demo(1, None, as_json=False)
    said = " ".join(capsys.readouterr().out.replace(",", "").split())
    labeled, without = (
        int(re.search(each, said)[1]) for each in (r"Labeled (\d+)", r"label (\d+)\.")
    )
    assert "the text" in said and labeled < without / 2
