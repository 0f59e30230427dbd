"""The command, as a team uses it for a week."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from msgspec.structs import replace
from openpyxl import load_workbook

from tests.services import votebound
from votebound import InputError
from votebound.cli.demo import show_review_demo
from votebound_core.notes import note
from votebound_core.review import planning
from votebound_io.review import folder as store
from votebound_io.review.folder import Folder

NEAR_TARGET = 70  # one run may miss 50 by a little, and labels on the wrong rows by a lot


def test_from_no_gold_to_a_result(team, real_model):
    first = team.run()
    assert (first["status"], first["human_labels"], first["batch_rows"]) == ("waiting", 0, 30)
    assert (first["estimates"], first["expected_human_labels"]) == ([], None)
    batch = team.read("batch-1.csv")
    assert list(batch) == ["id", "ref", "text", "choices", "label"]
    assert set(batch["label"]) == {""} and "ham / spam" in batch["choices"][0]
    assert list(batch["text"]) == list(team.votes.set_index("id")["text"][batch["id"]])

    team.write("batch-1.csv", team.filled("batch-1.csv"))
    needed = [each["human_labels"] for each in team.run()["estimates"]]
    assert len(needed) == 5 and needed == sorted(needed, reverse=True)

    done, labels = team.until(), team.read("labels.csv")
    asked = pd.concat([team.read(path.name) for path in team.out.glob("batch-*")])["id"]
    assert list(labels) == ["id", "prediction", "source", "probability", "reviewer"]
    assert list(labels["id"]) == list(team.votes["id"])
    assert sorted(labels["id"][labels["source"] == "gold"]) == sorted(asked)
    assert done["human_labels"] == len(asked) < 350
    assert (done["certified_error"], done["confidence"]) == (0.1, 0.95)
    assert team.wrong() < NEAR_TARGET and done["batches"] <= 6
    assert done["guarantee"].replace("'", "&#39;") in (team.out / "report.html").read_text()
    assert team.run() == done


def test_each_call_says_what_comes_next(team):
    assert f"`votebound review {team.out}`" in (text := team.text()) and "batch-1.csv" in text
    assert "in all" not in text and "estimated" not in text
    team.relabel("batch-1.csv", dict(list(team.truth.items())[:250]))
    assert "Missing" in team.text()
    team.write("batch-1.csv", team.filled("batch-1.csv"))
    assert "estimated labels" in team.text()
    team.until("rest")
    assert "last batch" in team.text()
    assert team.until()["guarantee"] in team.text()


def test_gold_is_never_asked_for_and_outlives_its_file(team):
    gold = dict(list(team.truth.items())[:120])
    assert team.run(*team.gold(gold))["human_labels"] == 120
    team.until()
    assert not any(set(team.read(path.name)["id"]) & set(gold) for path in team.out.glob("batch*"))
    assert set(team.read("labels.csv")["source"][:120]) == {"gold"}


@pytest.mark.parametrize("stage", ["learn", "audit", "rest"])
def test_running_again_draws_nothing_anew_even_with_no_model(team, stage, monkeypatch, tmp_path):
    status, files = team.until(stage) | {"notes": []}, team.files()
    monkeypatch.setattr(planning, "assess", None)
    assert (team.run(), team.files()) == (status, files)
    if stage != "learn":
        team.out = shutil.copytree(team.out, tmp_path / "elsewhere")
        team.until()


def test_a_crash_before_the_batch_is_written_does_not_change_it(team, monkeypatch):
    def crash(*_):
        raise KeyboardInterrupt

    status, files = team.until("audit"), team.files()
    shutil.rmtree(team.out)
    write = store.write_batch
    with monkeypatch.context() as patch, pytest.raises(AssertionError):
        patch.setattr(
            store,
            "write_batch",
            lambda to, *rest: (crash if str(to.path) == status["batch"] else write)(to, *rest),
        )
        team.until("audit")
    monkeypatch.setattr(planning, "assess", None)
    assert (team.run()["stage"], team.files()) == ("audit", files)


def test_a_half_filled_batch_waits_and_says_what_is_missing(team):
    team.run()
    batch = team.filled("batch-1.csv")
    batch.loc[[3, 7], "label"] = ""
    team.write("batch-1.csv", batch)
    files, status = team.files(), team.run()
    assert (status["batches"], status["human_labels"], status["missing_rows"]) == (1, 28, 2)
    assert status["missing_ids"] == list(batch["id"][[3, 7]])
    assert team.files() == files


def test_a_batch_survives_a_spreadsheet(team):
    team.run()
    batch = team.filled("batch-1.csv")[::-1]
    batch = batch.assign(label=" " + batch["label"].str.upper(), by="me").rename(columns=str.title)
    team.write("batch-1.csv", batch.iloc[:, ::-1], sep=";", encoding="utf-8-sig")
    assert team.run()["batches"] == 2
    given = team.until() and team.read("labels.csv").set_index("id").loc[batch["Id"]]
    assert list(given["prediction"]) == [team.truth[name] for name in batch["Id"]]


def test_a_batch_may_be_split_and_saved_in_other_formats(team):
    team.run()
    batch = team.filled("batch-1.csv")
    batch[:10].to_excel(team.out / "batch-1 (ana).xlsx", index=False)
    (team.out / "batch-1.ods").write_bytes(b"PK")
    status = team.run()
    assert status["missing_rows"] == 20
    assert note("batch_unread", names=["batch-1.ods"]).text() in status["notes"]
    team.write("Batch-1-bo.tsv", batch[9:], sep="\t")
    assert team.run()["batches"] == 2


def test_a_workbook_has_a_drop_down_and_the_format_is_remembered(team):
    book = load_workbook(team.run("--format", "xlsx")["batch"])
    [rule] = book.active.data_validations.dataValidation
    sheet, cells = rule.formula1.split("!")
    assert [cell.value for [cell] in book[sheet][cells.replace("$", "")]] == ["ham", "spam", "?"]
    assert str(rule.sqref) == "E2:E31"
    for row in book.active.iter_rows(min_row=2):
        row[4].value = team.truth[row[0].value]
    book.save(team.out / "batch-1.xlsx")
    assert team.run()["batch"].endswith("batch-2.xlsx")


@pytest.mark.parametrize(
    ("name", "mangled"),
    [
        ("{:05}".format, lambda name: name.lstrip("0")),
        ("1234567890123456{:03}".format, lambda name: "1.23457E+18"),
        ("MAR{}".format, lambda name: "1-Mar"),
        (str, "{}.0".format),
        ("=HYPERLINK({})".format, lambda name: "#NAME?"),
    ],
)
def test_mangled_ids_still_find_their_rows(team, name, mangled):
    team.name([name(n) for n in range(500)])
    batch = team.read(team.run()["batch"])
    assert not batch["id"].str.startswith("=").any()
    ids = batch["id"].str.lstrip("'")
    team.write("batch-1.csv", batch.assign(id=ids.map(mangled), label=ids.map(team.truth))[::-1])
    assert team.run()["human_labels"] == 30
    answers = dict(zip(sorted(team.truth), Folder(team.out).load().log.answers, strict=True))
    assert [("ham", "spam")[answers[each]] for each in ids] == [team.truth[each] for each in ids]


def test_labels_are_never_given_to_the_wrong_rows(team):
    team.name([f"{n:05}" for n in range(500)])
    batch = team.filled(team.run()["batch"])
    team.write("batch-1.csv", batch.assign(id=list(batch["id"][::-1])))
    with pytest.raises(InputError, match="sorted without the others"):
        team.run()
    team.write("batch-1.csv", batch.drop(columns="ref").assign(id="99999"))
    with pytest.raises(InputError, match="not an id of this batch"):
        team.run()


def test_deleted_rows_come_back_and_deleted_labels_are_remembered(team):
    team.run()
    batch = team.filled("batch-1.csv")
    team.write("batch-1.csv", batch[5:])
    assert team.run()["batch"].endswith("batch-1-missing.csv")
    assert list(team.read("batch-1-missing.csv")["id"]) == list(batch["id"][:5])
    status = team.until("audit")
    drawn = team.read(status["batch"])
    for path in team.out.glob("batch-*"):
        path.unlink()
    assert team.run()["human_labels"] == status["human_labels"]
    assert team.read(status["batch"]).equals(drawn)


def test_a_typo_is_caught_and_a_new_class_is_taken_once_confirmed(team):
    first = team.filled(team.run()["batch"])["id"][0]
    team.relabel("batch-1.csv", {first: "spma"})
    with pytest.raises(InputError, match=r"line 2.*'spma'.*did you mean 'spam'"):
        team.run()
    team.truth[first] = "Eggs"
    team.write("batch-1.csv", team.filled("batch-1.csv"))
    with pytest.raises(InputError, match="--new-class 'Eggs'"):
        team.run()
    assert team.run("--new-class", "Eggs")["classes"] == ["ham", "spam", "Eggs"]
    team.until()
    assert team.read("labels.csv").set_index("id")["prediction"][first] == "Eggs"


def test_a_class_named_during_the_audit_changes_no_frozen_label(team):
    status = team.until("audit")
    team.truth[status["missing_ids"][0]] = "bacon"  # which sorts before the other classes
    team.until(None, "--classes", "bacon,ham,spam")
    assert team.wrong() < NEAR_TARGET


@pytest.mark.parametrize("stage", ["learn", "audit", "rest"])
def test_an_undecidable_row_is_flagged_and_counted(team, stage):
    name = team.until(stage)["missing_ids"][0]
    team.truth[name] = "?"
    done = team.until()
    row = team.read("labels.csv").set_index("id").loc[name]
    assert list(row) == ["", "undecidable", "", ""]
    assert done["undecidable"] == 1 and "1 undecidable row" in done["guarantee"]
    assert done["certified_error"] == 0.1
    audit, _ = team.audit()
    state = Folder(team.out).load()
    answers = state.log.answers
    found = (answers[audit.rows] != -1) & (answers[audit.rows] != audit.labels) & ~audit.drawn
    # Room was left for it before the audit, or an error before the cut was found to pay for it.
    assert audit.budget < 50 if stage == "learn" else found[: audit.cut(answers)].any()


def test_too_many_undecidable_rows_give_a_limit_above_the_target(team):
    team.until("audit")
    team.truth |= dict.fromkeys(list(team.truth)[::3], "Undecidable")
    done = team.until()
    assert done["certified_error"] > 0.1
    excess = round(500 * done["certified_error"]) - 50
    assert note("target_exceeded", count=done["undecidable"], excess=excess).text() in done["notes"]


def test_a_correction_in_an_early_batch_is_delivered_and_moves_nothing(team):
    done, before = team.until(), team.read("labels.csv")
    name = team.read("batch-1.csv")["id"][0]
    team.relabel("batch-1.csv", {name: "ham" if team.truth[name] == "spam" else "spam"})
    estimates = {"by_class": [], "reviewers": []}
    assert team.run() | estimates == done | estimates
    assert list(before["id"][(team.read("labels.csv") != before).any(axis=1)]) == [name]


def test_a_correction_in_the_audit_moves_the_cut_both_ways(team):
    name = team.until("audit")["batch"]
    done, (audit, ids) = team.until(), team.audit()
    surest = ids[audit.drawn][: audit.allowance + 1]
    others = np.array(["spam", "ham"])[audit.labels[audit.drawn]]
    team.relabel(name, dict(zip(surest, others, strict=False)))
    reopened = team.run()
    assert (reopened["stage"], reopened["batches"]) == ("rest", done["batches"] + 1)
    assert not (team.out / "labels.csv").exists() and not (team.out / "report.html").exists()
    team.relabel(name, team.truth)
    assert team.run()["human_labels"] == done["human_labels"]
    assert (team.out / "labels.csv").exists()


def test_gold_added_during_the_audit_answers_its_rows_and_overrules_a_batch(team):
    status = team.until("audit")
    audit, ids = team.audit()
    early = team.read("batch-1.csv")["id"][0]
    gold = {name: team.truth[name] for name in [*ids[audit.drawn][:4], *ids[~audit.drawn][:9]]}
    gold[early] = "ham" if team.truth[early] == "spam" else "spam"
    now = team.run(*team.gold(gold))
    assert now["missing_rows"] == status["missing_rows"] - 4
    assert now["human_labels"] == status["human_labels"] + 13
    assert note("gold_overrules", count=1, ids=[early]).text() in now["notes"]
    assert (team.audit()[0].drawn == audit.drawn).all()


def test_the_same_votes_saved_another_way_are_fine_and_changed_ones_are_refused(team):
    status = team.until("audit")
    shuffled = team.votes.sample(frac=1, random_state=0)[["e", "id", "b", "text", "a", "d", "c"]]
    shuffled.replace("spam", "Spam").to_csv(team.file, index=False, sep=";")
    assert team.run()["missing_rows"] == status["missing_rows"]
    team.until()
    assert list(team.read("labels.csv")["id"]) == list(shuffled["id"])
    assert team.wrong() < NEAR_TARGET
    changed = team.votes.copy()
    changed.loc[0, "a"] = "ham" if changed["a"][0] == "spam" else "spam"
    for votes, words in (
        (changed, "a vote has changed"),
        (team.votes[1:], "there were 500 items"),
        (team.votes.drop(columns="e"), "labelers differ in 'e'"),
    ):
        votes.to_csv(team.file, index=False)
        with pytest.raises(InputError, match=words):
            team.run()


def test_the_goal_may_change_until_the_audit_is_drawn(team):
    team.write("batch-1.csv", team.filled(team.run("--seed", 3)["batch"]))
    strict, files = team.run(target="0.013"), team.files()
    loose = team.run("--confidence", 0.9)
    assert loose["expected_human_labels"] < strict["expected_human_labels"]
    assert team.files() == files
    with pytest.raises(InputError, match="--seed 3"):
        team.run("--seed", 4)
    assert team.until("audit")["confidence"] == 0.9
    assert team.run(target="0.1")["stage"] == "audit"
    for options, target in (((), "11%"), (("--confidence", 0.8), "10%")):
        with pytest.raises(InputError, match="can no longer change"):
            team.run(*options, target=target)


@pytest.mark.parametrize("target", ["5", "1", "100%", "-1%", "nan", "five", ""])
def test_an_ambiguous_or_impossible_target_is_refused(team, target):
    with pytest.raises(InputError, match="--target-error"):
        team.run(target=target)
    assert not team.out.exists()


def test_a_target_under_one_row_has_every_row_labeled(team):
    while (status := team.run(target="0.1%"))["batch"]:
        team.write(status["batch"], team.filled(status["batch"]))
    assert (status["human_labels"], status["certified_error"], team.wrong()) == (500, 0, 0)
    assert status["batches"] <= 3


def test_a_second_call_at_once_is_refused(team):
    with Folder(team.out).locked(), pytest.raises(InputError, match="another call"):
        team.run()
    assert team.run()["batches"] == 1


def test_edits_to_the_result_are_never_lost(team):
    team.until()
    team.write("labels.csv", team.read("labels.csv").assign(prediction="spam"))
    edited = team.files()["labels.csv"]
    assert note("labels_edited").text() in team.run()["notes"]
    assert team.files()["labels.csv"] == edited
    name = team.read("batch-1.csv")["id"][0]
    team.relabel("batch-1.csv", {name: "ham" if team.truth[name] == "spam" else "spam"})
    team.run()
    assert team.files()["labels-edited.csv"] == edited != team.files()["labels.csv"]


def test_no_other_command_replaces_the_result_or_a_batch(team):
    team.until()
    files, rule = team.files(), Path(__file__).parents[2] / "fixtures/release-0.1.0/weighted.json"
    for name, words in (("labels.csv", "result of a review"), ("batch-1.csv", "no checksum")):
        arguments = ["predict", rule, rule.with_name("new.csv"), "--out", team.out / name]
        assert words in votebound(*arguments, status=2).stderr
    assert team.files() == files


def test_an_edited_page_is_kept(team):
    team.until()
    (page := team.out / "report.html").write_text(edited := page.read_text() + "my remark")
    status = team.run()
    assert note("review_page_kept").text() in status["notes"] and status["report"] is None
    assert page.read_text() == edited


def test_a_lost_damaged_or_newer_state_is_refused_and_the_batches_stay(team):
    team.until("audit")
    folder, files, path = Folder(team.out), team.files(), team.out / "review.state"
    saved = path.read_bytes()
    for spoil, words in (
        (lambda: folder.save(replace(folder.load(), version=3)), "later votebound"),
        (lambda: path.write_bytes(saved[:-20]), "is damaged"),
        (path.unlink, "has batch-1.csv but no review.state"),
    ):
        spoil()
        with pytest.raises(InputError, match=words):
            team.run()
    assert team.files() == files


def test_names_stay_text_in_the_page(team):
    status = team.until("audit")
    team.truth[status["missing_ids"][0]] = "<script>"
    team.until(None, "--new-class", "<script>")
    page = (team.out / "report.html").read_text()
    assert "&lt;script&gt;" in page and "<script>" not in page


def test_the_demo_checks_the_result_against_the_truth(tmp_path, capsys, real_model):
    show_review_demo(0, tmp_path, as_json=True)
    found = json.loads(capsys.readouterr().out)
    assert found["true_error"] <= found["certified_error"] < found["majority_error"]
    assert (tmp_path / "report.html").exists()


def test_the_batches_of_one_review_can_start_another(team):
    team.name([f"{n:05}" for n in range(500)])
    team.truth[team.run()["missing_ids"][0]] = "?"
    status = team.until("audit")
    gold = [word for path in team.out.glob("batch-*") for word in ("--gold", path)]
    team.out = team.out.with_name("again")
    assert team.run(*gold, target="5%")["human_labels"] == status["human_labels"] - 1
