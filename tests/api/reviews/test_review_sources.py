"""A review knows where each label came from, and what follows when one is withdrawn."""

import shutil
import time

import numpy as np
import pandas as pd
import pytest

import votebound
from votebound import InputError
from votebound_core.notes import note
from votebound_io.review.folder import Folder

OTHER = {"ham": "spam", "spam": "ham"}


def first(team, count):
    return dict(list(team.truth.items())[:count])


def with_column(team, labels, name="label"):
    team.votes.assign(**{name: team.votes["id"].map(labels)}).to_csv(team.file, index=False)


def machine_labels(team, count):
    """Labels that are all wrong, so that any one which is delivered shows."""
    return {name: OTHER[label] for name, label in first(team, count).items()}


def own_notes(status):
    """The notes, without the reader's one on the column of text."""
    return [each for each in status["notes"] if "`--labelers`" not in each]


def delivered(team):
    return team.read("labels.csv").set_index("id")


def assert_every_gold_label_is_true(team):
    labels = delivered(team)
    gold = labels["prediction"][labels["source"] == "gold"]
    assert gold.to_dict() == {name: team.truth[name] for name in gold.index}
    assert set(labels["source"]) <= {"gold", "vote"} and "" not in set(labels["prediction"])


@pytest.mark.parametrize("count", [500, 450])
def test_a_column_that_leaves_nothing_to_ask_stops_the_first_call(team, count):
    with_column(team, machine_labels(team, count))
    with pytest.raises(InputError, match=rf"{count} labels from the column 'label'.*ignore label"):
        team.run()
    with pytest.raises(InputError, match="ignore='label'"):
        votebound.review(team.file, 0.1, out=team.out)
    assert [path.name for path in team.out.iterdir()] == [".lock"]
    assert team.run("--ignore", "label")["human_labels"] == 0


def test_a_column_that_leaves_something_to_ask_is_named(team):
    with_column(team, first(team, 449))
    assert "449 from the column 'label'" in team.text()
    assert team.until()["label_sources"] == [{"kind": "column", "name": "label", "labels": 449}]
    assert "the column &#39;label&#39;" in (team.out / "report.html").read_text()


def test_the_other_advice_on_a_full_column_works(team):
    with_column(team, dict(zip(team.truth, team.votes["a"], strict=True)), "old_model")
    assert team.run()["human_labels"] == 0
    assert "old_model" in Folder(team.out).load().labelers
    team.out = team.out.with_name("again")
    with_column(team, team.truth)
    assert team.run("--gold", team.file)["certified_error"] == 0


def test_a_column_may_finish_a_review_that_has_begun(team):
    team.run()
    with_column(team, team.truth)
    assert team.run()["status"] == "done"


@pytest.mark.parametrize("how", ["removed", "ignored", "emptied"])
@pytest.mark.parametrize("stage", ["learn", "audit", "rest", None])
def test_a_columns_labels_go_with_it(team, how, stage):
    with_column(team, first(team, 60) | machine_labels(team, 5))
    before, options = team.until(stage), ("--ignore", "label") * (how == "ignored")
    if how == "removed":
        team.votes.to_csv(team.file, index=False)
    elif how == "emptied":
        with_column(team, {})
    status = team.run(*options)
    assert (status["status"], status["human_labels"]) == ("waiting", before["human_labels"] - 60)
    assert note("labels_withdrawn", count=60, source="the column 'label'").text() in status["notes"]
    assert not (team.out / "labels.csv").exists()
    if stage == "learn":
        assert status["estimates"] != before["estimates"]
        assert note("review_afresh").text() not in status["notes"]
    team.until(None, *options)
    assert_every_gold_label_is_true(team)
    assert team.wrong() < 70


def test_a_columns_labels_change_with_it_and_its_name_does_not_matter(team):
    with_column(team, machine_labels(team, 30))
    done = team.until()
    with_column(team, first(team, 30), "checked")
    assert team.run("--label", "checked")["batches"] == done["batches"]
    assert_every_gold_label_is_true(team)


def test_a_review_begins_afresh_if_nothing_of_its_audit_was_seen(team):
    with_column(team, machine_labels(team, 200))
    before = team.until("audit")
    status = team.run("--ignore", "label")
    assert note("review_afresh").text() in status["notes"]
    assert (status["stage"], status["batches"]) == ("learn", before["batches"] + 1)
    done = team.until(None, "--ignore", "label")
    assert len(team.audit()[0].rows) > 300 and done["human_labels"] < 300
    assert "began afresh" in (team.out / "report.html").read_text()


def test_labels_withdrawn_before_the_freeze_are_no_sight_of_the_audit(team):
    with_column(team, first(team, 300))
    team.run()
    with_column(team, first(team, 200))
    team.until("audit")
    assert note("review_afresh").text() in team.run("--ignore", "label")["notes"]


@pytest.mark.parametrize("seen", ["in the batch", "in a file that is now forgotten"])
def test_one_answer_to_the_audit_fixes_it_and_the_withdrawn_rows_are_asked_for(team, seen):
    with_column(team, machine_labels(team, 200))
    status = team.until("audit")
    drawn, one = team.audit()[0].drawn, {(name := status["missing_ids"][0]): team.truth[name]}
    if seen == "in the batch":
        team.relabel(status["batch"], one)
    else:
        team.run(*team.gold(one))
        team.run("--forget", "gold.csv")
    now = team.run("--ignore", "label")
    assert note("withdrawn_asked", count=200).text() in now["notes"]
    assert now["expected_human_labels"] >= now["human_labels"] + now["missing_rows"] + 200
    asked = team.until("withdrawn", "--ignore", "label")
    assert set(team.read(asked["batch"])["id"]) == set(first(team, 200))
    assert "withdrawn" in team.text("--ignore", "label")
    assert np.array_equal(team.audit()[0].drawn, drawn)
    assert team.run()["stage"] != "withdrawn"  # the column is read again


def test_a_correction_stays_until_it_is_forgotten(team):
    team.until()
    name = team.read("batch-1.csv")["id"][0]
    _, path = team.gold({name: OTHER[team.truth[name]]})
    for options in (("--corrections", path), ()):
        status = team.run(*options)
        assert delivered(team)["prediction"][name] == OTHER[team.truth[name]]
        assert own_notes(status) == [note("gold_overrules", count=1, ids=[name]).text()]
    with pytest.raises(InputError, match="also passed"):
        team.run("--corrections", path, "--forget", path)
    notes = [own_notes(team.run("--forget", path)) for _ in range(2)]
    assert notes == [[note("labels_withdrawn", count=1, source=str(path)).text()], []]
    assert_every_gold_label_is_true(team)


def test_the_later_of_two_files_counts_even_if_the_earlier_is_passed_again(team):
    gold, fixes = team.gold(machine_labels(team, 3)), team.file.with_name("fixes.csv")
    fixes.write_text(f"id,label\nx1,{team.truth['x1']}\n")
    team.run(*gold)
    team.run("--corrections", fixes)
    status = team.until(None, *gold)
    assert delivered(team)["prediction"]["x1"] == team.truth["x1"]
    assert note("gold_overrules", count=1, ids=["x1"]).text() in status["notes"]
    assert team.run("--forget", "gold.csv", "--forget", "fixes.csv")["missing_rows"] == 3


@pytest.mark.parametrize("moved", ["nothing", "the folder", "everything"])
def test_an_edited_file_updates_its_labels_however_it_is_named(team, moved, tmp_path, monkeypatch):
    team.run(*team.gold(machine_labels(team, 40)))
    if moved != "nothing":
        team.out = shutil.move(team.out, tmp_path / "new" / "review")
    if moved == "everything":
        team.file = shutil.move(team.file, tmp_path / "new" / "votes.csv")
    monkeypatch.chdir(team.gold(first(team, 25))[1].parent)
    status = team.run("--gold", "gold.csv")
    assert status["label_sources"] == [{"kind": "file", "name": "gold.csv", "labels": 25}]
    team.until()
    assert_every_gold_label_is_true(team)


def test_files_of_one_name_in_two_folders_are_two_sources(team, tmp_path, monkeypatch):
    for folder, name in (("ana", "x1"), ("bo", "x2")):
        (tmp_path / folder).mkdir()
        monkeypatch.chdir(tmp_path / folder)
        (tmp_path / folder / "gold.csv").write_text(f"id,label\n{name},ham\n")
        status = team.run("--gold", "gold.csv")
    assert status["human_labels"] == 2
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=r"could mean.*ana.*bo"):
        team.run("--forget", "gold.csv")
    assert team.run("--forget", "ana/gold.csv")["human_labels"] == 1


def test_a_file_can_be_forgotten_when_it_is_gone_and_the_folder_has_moved(team, tmp_path):
    _, path = team.gold(first(team, 40))
    team.run("--gold", path)
    path.unlink()
    team.out = shutil.move(team.out, tmp_path / "far" / "away")
    with pytest.raises(InputError, match=r"no labels from 'glod.csv'.*gold.csv"):
        team.run("--forget", "gold.csv", "--forget", "glod.csv")
    assert team.run()["human_labels"] == 40
    assert votebound.review(team.file, 0.1, out=team.out, forget=path).human_labels == 0


def test_a_file_can_be_forgotten_by_the_name_it_was_given_under(team, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    team.gold(first(team, 40))
    team.run("--gold", name := f"../{tmp_path.name}/gold.csv")
    monkeypatch.chdir(team.out)
    assert team.run("--forget", name)["human_labels"] == 0


def test_neither_a_batch_nor_a_column_can_be_forgotten(team):
    with_column(team, first(team, 5))
    team.until("audit")
    for name in ("batch-1.csv", "label"):
        with pytest.raises(InputError, match="none from any file"):
            team.run("--forget", name)


@pytest.mark.parametrize(
    "form", [dict, pd.Series, lambda labels: pd.DataFrame(labels.items(), columns=["id", "label"])]
)
def test_gold_from_python_stays_changes_and_can_be_forgotten(team, form):
    def review(**options):
        return votebound.review(team.votes, 0.1, out=team.out, **options)

    team.until()
    one, two = team.read("batch-1.csv")["id"][:2]
    review(gold=form({one: OTHER[team.truth[one]]}))
    review(gold=form({two: OTHER[team.truth[two]]}))
    assert review().label_sources == [{"kind": "values", "name": "gold", "labels": 2}]
    assert delivered(team)["prediction"][one] == OTHER[team.truth[one]]
    review(gold=form({one: team.truth[one]}))
    assert delivered(team)["prediction"][one] == team.truth[one]
    assert review(gold=form({one: team.truth[one]}), forget="gold").label_sources[0]["labels"] == 1
    assert_every_gold_label_is_true(team)


def test_with_no_folder_a_files_labels_stay_in_the_result_to_resume(team):
    def review(**options):
        return votebound.review(team.file, 0.1, lambda ids: [None] * len(ids), **options)

    later = review(resume=review(gold=team.gold(first(team, 7))[1]))
    assert later.human_labels == 7
    forgotten = review(resume=later, forget=["gold.csv"])
    assert forgotten.human_labels == 0
    with pytest.raises(InputError, match="none from any file"):
        review(resume=forgotten, forget="other.csv")


def test_the_log_has_each_answer_once_with_its_file_and_time(team):
    with_column(team, first(team, 2))
    start, gold = int(time.time()), team.gold(first(team, 5))
    batch = team.filled(team.run(*gold)["batch"])
    team.write("batch-1 ana.csv", batch[:10])
    team.write("batch-1 bo.csv", batch[8:])
    team.run(*gold)
    team.run(*gold)
    log = Folder(team.out).load().log
    names = [log.sources[code].name for code in log.source_codes]
    given = ["label"] * 2 + [str(gold[1])] * 5
    assert names == given + ["batch-1 ana.csv"] * 10 + ["batch-1 bo.csv"] * 17
    assert log.times.min() >= start


def test_a_filled_batch_under_another_name_is_read(team):
    team.name([f"{n:05}" for n in range(500)])
    status = team.until("audit")
    batch = team.filled(status["batch"])
    team.write("blank copy.csv", team.read(status["batch"]))
    batch.loc[0, "label"] = ""
    team.write("Copy of batch.csv", batch.assign(id="1.2E+5"))
    now = team.run()
    assert now["human_labels"] == status["human_labels"] + len(batch) - 1
    read = note("batch_renamed", name="Copy of batch.csv", batch=status["batches"])
    assert own_notes(now) == [read.text()]


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("ana.ods", lambda batch: batch, "known format"),
        ("ana.csv", lambda batch: batch.rename(columns={"label": "answer"}), "needs the columns"),
        ("ana.csv", lambda batch: batch.assign(label="spma"), "did you mean 'spam'"),
        ("ana.csv", lambda batch: batch.replace(batch["id"][9], "y"), "not those of one batch"),
        ("ana.csv", lambda batch: batch.replace(batch["id"][9], ""), "not those of one batch"),
        ("ana.csv", lambda batch: pd.concat([batch, batch[["id"]][:1] + "y"]), "of one batch"),
        (
            "ana.csv",
            lambda batch: batch.assign(label=batch["label"].map(OTHER)),
            "differ from those in",
        ),
    ],
)
def test_another_table_that_cannot_be_used_is_named(team, name, change, cause):
    batch = team.filled(team.run()["batch"])
    team.relabel("batch-1.csv", {batch["id"][0]: batch["label"][0]})
    team.write(name, change(batch.drop(columns="ref")))
    status = team.run()
    assert status["human_labels"] == 1
    [said] = own_notes(status)
    assert name in said and cause in said


def test_the_votes_the_gold_and_the_results_in_the_folder_are_no_batches(team):
    team.out = team.file.parent
    with_column(team, first(team, 5))
    batch = team.filled(team.run()["batch"])
    for name in (".hidden.csv", "~$open.xlsx", "labels-edited-2.csv", "guide.pdf"):
        (team.out / name).write_text("something")
    assert own_notes(team.run(*team.gold({batch["id"][0]: "ham"}))) == []
    assert team.run("--forget", "gold.csv")["human_labels"] == 5
    team.until()
    assert own_notes(team.run()) == []


def test_an_old_reviews_folder_gives_its_batches_and_nothing_else(team):
    team.name([f"1234567890123456{n:03}" for n in range(500)])
    ids = team.read(team.run("--classes", "spam,ham")["batch"])["id"]
    team.truth |= {ids[0]: "?", ids[1]: "eggs"}
    done, old = team.until(None, "--new-class", "eggs"), team.out
    team.run(*team.gold({ids[2]: OTHER[team.truth[ids[2]]]}))  # which makes that answer doubtful
    batch = team.read("batch-1.csv").assign(id="1.23457E+18")
    batch.loc[3, "label"] = ""
    team.write("batch-1.csv", batch)
    team.votes.sample(frac=1, random_state=0).to_csv(team.file, index=False)
    team.out = old.with_name("again")
    status = team.run("--gold", old, target="5%")
    assert status["label_sources"] == [
        {"kind": "file", "name": str(old), "labels": done["human_labels"] - 2}
    ]
    assert status["classes"] == ["ham", "spam", "eggs"]
    team.truth[ids[0]] = "ham"
    team.until()
    assert_every_gold_label_is_true(team)


def test_an_old_reviews_folder_serves_for_changed_votes_and_can_be_forgotten(team):
    team.truth[team.run()["missing_ids"][0]] = "?"
    status, old = team.until("audit"), team.out
    more = team.votes[:1].assign(id="a new item", text="It sorts before all the others")
    team.votes, team.out = pd.concat([more, team.votes]), old.with_name("again")
    team.votes.to_csv(team.file, index=False)
    result = votebound.review(team.file, 0.1, out=team.out, gold=[str(old)])
    assert result.label_sources[0]["labels"] == status["human_labels"] - 1
    assert team.run("--forget", old)["human_labels"] == 0
