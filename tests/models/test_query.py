"""`query`, the views, and what docs/storage.md says of them, on both databases."""

import csv
import json
import re
from collections import Counter
from itertools import pairwise
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

from tests.services import json_lines, votebound
from tests.stored import findings, rows
from tests.work import finish_jobs
from votebound import open_run
from votebound.cli.main import app
from votebound_core.errors import InputError
from votebound_models.database import open_database
from votebound_models.results import read_only

PAGE = (Path(__file__).parents[2] / "docs" / "storage.md").read_text()
QUESTIONS = re.findall(r"```sql\n(.*?)```", PAGE, re.DOTALL)
WORST, DOUBTFUL, CHANGED, LARGEST, WEEKLY, WEAKEST, CHOSEN, RUNNERS_UP, FALL = QUESTIONS


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def db(request, usual):
    """The usual run, finished."""
    if request.param == "sqlite":
        return str(usual.db)
    db = request.getfixturevalue("postgresql").new_database()
    votebound("select", *usual.arguments, "--db", db)
    return db


@pytest.fixture(scope="module")
def answers(usual):
    lines = json_lines(votebound("results", "--json", "--db", usual.db).stdout)
    return {line["task"]: line for line in lines}


def test_the_views_hold_the_same_rows_with_labelers_names(db, usual):
    found = findings(db)
    assert found == usual.findings
    assert all(found.values())
    names = {name for row in found["candidates"] for name in json.loads(row["committee"])}
    assert names == {f"l{at}" for at in range(6)}


def test_the_views_have_the_documented_columns(db):
    documented = re.findall(r"^\| `(\w+)` \|.*\| (`run`.*) \|$", PAGE, re.MULTILINE)
    assert len(documented) == 11
    database = open_database(db)
    for view, columns in documented:
        with read_only(database, f"SELECT * FROM {view}") as (header, _):
            assert header == re.findall(r"\w+", columns)
    database.close()


def test_results_has_the_fields_of_the_json(db, answers):
    for row in rows(db, "SELECT * FROM results"):
        lists = ("committee", "flipped", "notes", "best_committee", "by_class")
        row |= {key: json.loads(row[key]) for key in lists}
        wanted = {key: field for key, field in answers[row["task"]].items() if key != "notes"}
        assert {key: row[key] for key in wanted} == wanted


def test_by_class_has_the_rows_of_the_json(db, answers):
    wanted = [{"task": task, **row} for task, line in answers.items() for row in line["by_class"]]
    found = rows(db, "SELECT * FROM by_class ORDER BY task, class")
    assert len(found) == 6
    assert [{key: row[key] for key in wanted[0]} for row in found] == wanted


def test_the_worst_judges(db, usual):
    found = rows(db, WORST)
    assert len(found) == 10
    assert found == sorted(found, key=lambda row: -row["error_low"])
    errors = {}
    for file in usual.files:
        gold = pd.read_csv(file).query("label >= 0")
        errors |= {
            (file.stem, f"l{at}"): (gold[f"l{at}"] != gold["label"]).mean() for at in range(6)
        }
    assert (
        found[0]["error"] == errors[found[0]["task"], found[0]["labeler"]] == max(errors.values())
    )


def test_a_committees_labelers_have_no_weight(db, answers):
    for row in rows(db, "SELECT * FROM labelers"):
        assert row["member"] == (row["labeler"] in answers[row["task"]]["committee"])
        assert row["weight"] is None


def test_how_large_the_tasks_were(db):
    found = rows(db, LARGEST)
    assert all(0 < row.pop("seconds") < 600 for row in found)
    size = {"status": "done", "items": 300, "labelers": 6, "gold_rows": 120}
    assert found == [{"task": f"task{at}", **size} for at in range(3)]


@pytest.mark.parametrize("kind", ["sqlite", "postgresql"])
def test_doubtful_and_changed_labels(kind, usual, request, tmp_path):
    db = tmp_path / "db" if kind == "sqlite" else request.getfixturevalue(kind).new_database()
    first = ["select", usual.files[0], "--method", "weighted", "--detach", "--store-labels"]
    second = ["select", usual.files[0], "--method", "joint", "--max-size", 1, "--detach"]
    for command in (first, second, ["results", "--store-labels"]):
        done = CliRunner().invoke(app, list(map(str, [*command, "--db", db])))
        assert done.exit_code == 0, done.output
        finish_jobs(db)
    assert "in the view `labels`" in " ".join(done.stdout.split())
    was, now = (open_run(run, db).labels().astype({"id": str, "prediction": str}) for run in (1, 2))
    doubtful = was.query("probability < 0.9").nsmallest(20, "probability")
    assert rows(db, DOUBTFUL) == doubtful.to_dict("records") != []
    changed = was["id"][was["prediction"] != now["prediction"]]
    assert [row["id"] for row in rows(db, CHANGED)] == list(changed) != []


def test_weakest_certificates(db, answers):
    wanted = sorted((-line["certified_error"], task) for task, line in answers.items())
    assert [(-row["certified_error"], row["task"]) for row in rows(db, WEAKEST)] == wanted


def test_labelers_chosen_most(db, answers):
    chosen = Counter(name for line in answers.values() for name in line["committee"])
    wanted = sorted(chosen.items(), key=lambda pair: (-pair[1], pair[0]))
    assert [(row["labeler"], row["tasks"]) for row in rows(db, CHOSEN)] == wanted


def test_runners_up(db, answers):
    winner, found = answers["task0"], rows(db, RUNNERS_UP)
    values = [row["worst_case_error"] for row in found]
    assert values == sorted(values)
    assert values[0] >= winner["worst_case_error"] - 1e-9
    for committee in (json.loads(row["committee"]) for row in found):
        assert committee != winner["committee"]
        assert len(committee) == len(winner["committee"])


def test_how_the_bound_fell(db, answers):
    found = rows(db, FALL)
    assert [row["size"] for row in found[:2]] == [1, 3]
    for before, row in pairwise(found):
        assert row["fall"] == pytest.approx(before["worst_case_error"] - row["worst_case_error"])
    lowest = min(row["worst_case_error"] for row in found[1:])
    assert lowest == pytest.approx(answers["task0"]["worst_case_error"])


def test_a_table_csv_and_json(db):
    sql = "SELECT SUM(audit_rows) AS n, AVG(1.5) AS mean FROM results WHERE task LIKE 'task%';"
    assert votebound("query", sql, "--json", "--db", db).stdout == '{"n": 180, "mean": 1.5}\n'
    table = [["n", "mean"], ["180", "1.5"]]
    assert list(csv.reader(votebound("query", sql, "--csv", "--db", db).stdout.split())) == table
    lines = votebound("query", sql, "--db", db).stdout.splitlines()
    assert [line.split() for line in lines] == table


def test_query_cannot_write(db, usual, tmp_path):
    for sql in (
        "DELETE FROM vb_candidate",
        "UPDATE vb_task SET name = 'x' RETURNING id",
        "DROP VIEW results",
        "CREATE TABLE copied AS SELECT * FROM results",
        "SELECT * INTO copied FROM results",
        "SELECT 1; DELETE FROM vb_candidate",
        "SELECT 1; COMMIT; DELETE FROM vb_candidate",
        "WITH gone AS (DELETE FROM vb_candidate RETURNING 1) SELECT * FROM gone",
        "SELECT nextval('vb_run_id_seq')",
        "PRAGMA user_version = 5",
        f"VACUUM INTO '{tmp_path}/copy.db'",
        f"ATTACH '{tmp_path}/other.db' AS other",
        "",
    ):
        with pytest.raises(InputError, match="one SELECT"):
            rows(db, sql)
    assert "refused" in votebound("query", "DELETE FROM vb_run", "--db", db, status=2).stderr
    assert findings(db) == usual.findings
    assert not list(tmp_path.iterdir())
