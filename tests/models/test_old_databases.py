"""What an earlier release stored can still be read, exported and finished."""

import csv
import json
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from typer.testing import CliRunner

from tests.fixtures.make_release import observe
from tests.services import execute, json_lines
from tests.stored import rows, value
from votebound import check, open_run
from votebound.cli.main import app
from votebound_models.rows import pack_labelers, unpacked
from votebound_models.tables import VERSION

FIXTURES = Path(__file__).parents[1] / "fixtures"
DUMPS = sorted(FIXTURES.glob("schema_*.sql"))
RELEASES = sorted(FIXTURES.glob("release-*"))
RULES = [
    rule for each in RELEASES for rule in sorted(each.glob("*.json")) if "sql" not in rule.stem
]

for_each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run a command in this process and in the test's folder, and return what it prints."""
    monkeypatch.chdir(tmp_path)
    for name in ("VOTEBOUND_DB", "VOTEBOUND_BROKER"):
        monkeypatch.delenv(name, raising=False)

    def run(*arguments, status=(0, 1)):
        done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
        assert done.exit_code in status, done.output
        return done.stdout

    return run


def restore(dump, db):
    if str(db).startswith("postgresql"):
        execute(db, dump.read_text(encoding="utf-8"))
        return
    with closing(sqlite3.connect(db)) as connection:
        connection.executescript(dump.read_text(encoding="utf-8"))


def assert_rows_kept(old, new):
    """The rows may have gained fields, and nothing else. A query's rows come in any order."""
    narrowed = [{key: row[key] for key in old[0]} for row in new]
    assert sorted(map(repr, narrowed)) == sorted(map(repr, old))


def assert_table_kept(old, new, added):
    # Since 0.2.0, text that a spreadsheet would take for a formula is marked.
    old, new = (list(csv.reader(text.replace("'--", "--").splitlines())) for text in (old, new))
    assert [row[: len(old[0])] for row in new] == old
    assert added is None or new[0] == list(dict.fromkeys(old[0] + added))


def test_this_version_has_a_dump():
    assert f"schema_{VERSION}" in [dump.stem for dump in DUMPS]


@pytest.mark.parametrize("dump", DUMPS, ids=lambda dump: dump.stem)
def test_a_dump_is_read_exported_and_finished(dump, run, tmp_path):
    restore(dump, db := tmp_path / "votebound.db")

    def tasks(command, status):
        return json_lines(run(command, "--json", "--out", command, status=[status]))

    stored = tasks("results", 1)
    assert [task["status"] for task in stored] == ["done", "failed", "running"]
    assert "made to fail" in stored[1]["error"]
    labels = (tmp_path / "results" / "task0.csv").read_text()
    assert len(labels.splitlines()) == 1 + 120
    assert [task["status"] for task in tasks("resume", 1)] == ["done", "failed", "done"]
    finished = tasks("retry", 0)
    assert finished[0] == stored[0]
    assert all(len(task["committee"]) >= 3 for task in finished)
    assert (tmp_path / "retry" / "task0.csv").read_text() == labels
    assert value(db, "SELECT version_num FROM vb_version") == VERSION


@for_each_release
def test_the_commands_give_what_the_release_gave(release, db, run, tmp_path, monkeypatch):
    kind = "postgresql" if db.startswith("postgresql") else "sqlite"
    restore(release / f"{kind}.sql", db)
    monkeypatch.setenv("VOTEBOUND_DB", db)
    # A clean result no longer has a note that says so.
    then = (release / f"{kind}.json").read_text().replace('["The task is done."]', "[]")
    old, new = json.loads(then), observe(run, tmp_path)
    for part in ("results", "query"):
        for key, kept in old[part].items():
            assert_rows_kept(kept, new[part][key])
    for number, shown in old["report"].items():
        # The search's scores were percentages rounded up, and are now plain numbers.
        scores = re.findall(r"> *(0\.\d{3}) *<", (tmp_path / f"{number}.html").read_text())
        for lost in set(shown) - set(new["report"][number]):
            assert any(0 <= round(float(lost[:-1]) - 100 * float(s), 1) <= 0.1 for s in scores), (
                lost
            )
    assert new["files"].keys() == old["files"].keys()
    for name, text in old["files"].items():
        is_labels = name != "results.csv"
        assert_table_kept(text, new["files"][name], ["probability"] if is_labels else None)
    for name in ("committee", "weighted"):  # the rules as this release saves them
        labels = run("predict", f"1/{name}.json", release / "new.csv")
        assert_table_kept((release / f"{name}.csv").read_text(), labels, ["probability"])
    assert value(db, "SELECT COUNT(*) FROM scores WHERE applies = 0 AND method = 'triple'") == 1

    [waiting] = json_lines(run("status", 3, "--json"))
    assert waiting["waiting_for"] == "release"
    [resumed] = json_lines(run("resume", 3, "--json", "--jobs", 1, status=[0]))
    assert len(resumed["committee"]) == 5
    assert resumed["certified_error"] < 1
    assert value(db, "SELECT COUNT(*) FROM iterations WHERE run = 3") == 3


@for_each_release
def test_old_tasks_fill_the_new_views_as_new_ones_would(release, db):
    restore(release / ("postgresql.sql" if db.startswith("postgresql") else "sqlite.sql"), db)
    run = open_run(1, db)
    run.store_labels()
    done = [record for record in run.tasks() if record.status == "done"]
    assert len(done) >= 2
    for record in done:
        result, its = run.result(record), f"WHERE task_id = {record.id}"
        [wanted] = unpacked(pack_labelers(record.id, result))
        found = rows(db, f"SELECT * FROM vb_labeler {its} ORDER BY position")
        found = [tuple((row | {"member": bool(row["member"])}).values()) for row in found]
        assert found == list(map(pytest.approx, wanted))
        [row] = rows(db, f"SELECT * FROM results {its}")
        figures = result.items, len(wanted), result.gold_rows, result.certificate.verdict
        assert (row["items"], row["labelers"], row["gold_rows"], row["verdict"]) == figures
        assert (row["seconds"] is None) == (release.name == "release-0.1.0")
        assert value(db, f"SELECT COUNT(*) FROM labels {its}") == result.items
    check(release / "weighted.json", release / "new.csv", db=db)
    assert rows(db, "SELECT run, task FROM checks") == [{"run": 1, "task": "weighted"}]


@pytest.mark.parametrize("rule", RULES, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_the_releases_saved_rules_predict_as_they_did(rule, run):
    labels = run("predict", rule, rule.with_name("new.csv"), status=[0])
    assert_table_kept(rule.with_suffix(".csv").read_text(), labels, ["probability"])
    [checked] = json_lines(run("check", rule, rule.with_name("new.csv"), "--json"))
    assert (checked["drifted"] is None) == (json.loads(rule.read_text())["version"] == 1)


@for_each_release
def test_an_upgrade_keeps_users_own_views_and_grants(release, postgresql, run):
    restore(release / "postgresql.sql", db := postgresql.new_database())
    execute(db, "CREATE VIEW mine AS SELECT task FROM results; GRANT SELECT ON results TO PUBLIC")
    run("migrate", "--db", db, status=[0])
    assert execute(db, "SELECT COUNT(*) FROM mine") == execute(db, "SELECT COUNT(*) FROM results")
    assert execute(db, "SELECT has_table_privilege('public', 'results', 'SELECT')") == (True,)
