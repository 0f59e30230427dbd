"""`votebound review DIR` goes on with the file and options that the folder remembers."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

import votebound
from votebound import InputError
from votebound.cli.main import app

RELEASED = Path(__file__).parents[2] / "fixtures" / "reviews-0.2.0"


def go_on(*arguments):
    words = ["review", *map(str, arguments), "--json"]
    return json.loads(CliRunner().invoke(app, words, catch_exceptions=False).output)


def with_model_column(team):
    team.votes.assign(label=team.votes["a"][:100]).to_csv(team.file, index=False)


def test_the_folder_alone_gives_the_batches_and_labels_of_the_full_command(team):
    with_model_column(team)
    options = ("--ignore", "label", "--labelers", "a,b,c,d", "--confidence", 0.9, "--seed", 2)
    done, files = team.until(None, *options), team.files()
    shutil.rmtree(team.out)
    status = team.run(*options)
    while status["batch"]:
        team.write(status["batch"], team.filled(status["batch"]))
        status = go_on(team.out)
    assert (status, team.files()) == (done, files)
    assert team.run(*options) == done


@pytest.mark.parametrize("moved", ["nothing", "the folder", "everything", "a copy"])
def test_the_files_are_found_from_elsewhere_and_after_a_move(team, moved, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    team.gold({"x1": "ham"})
    go_on("votes.csv", "--target-error", "10%", "--out", "review", "--gold", "gold.csv")
    (new := tmp_path / "new").mkdir()
    if moved == "a copy":
        shutil.copytree(team.out, new / "review")
        team.file = Path(shutil.copy(team.file, new))
    elif moved != "nothing":
        shutil.move(team.out, new)
    if moved == "everything":
        team.file = Path(shutil.move(team.file, new))
    (new / "gold.csv").write_text("id,label\nx7,ham\n")  # the review's own only if the votes moved
    (tmp_path / "gold.csv").write_text("id,label\nx1,ham\nx2,ham\n")
    monkeypatch.chdir(tmp_path.parent)
    folder = team.out if moved == "nothing" else new / "review"
    expected = 2 if moved in ("nothing", "the folder") else 1
    assert go_on(folder.relative_to(tmp_path.parent))["human_labels"] == expected


def test_votes_that_are_gone_are_named_and_their_new_place_keeps_the_options(team):
    with_model_column(team)
    team.run("--ignore", "label")
    moved = team.file.rename(team.file.with_name("other.csv"))
    with pytest.raises(InputError, match=r"no longer at .*votes\.csv.*--out"):
        go_on(team.out)
    assert go_on(moved, "--out", team.out)["human_labels"] == 0
    assert go_on(team.out)["task"] == "other"


def test_a_link_to_the_votes_is_remembered_by_its_own_name(team):
    team.file.symlink_to(team.file.rename(team.file.with_name("blob")))
    team.run()
    assert go_on(team.out)["task"] == "votes"


def test_joined_files_are_remembered(team, tmp_path):
    files = [tmp_path / f"{name}.csv" for name in "abc"]
    for path in files:
        team.votes[["id", path.stem]].to_csv(path, index=False)
    first = go_on(*files, "--join", "--target-error", "10%", "--out", team.out)
    assert go_on(team.out) == first | {"notes": []}
    with pytest.raises(InputError, match="--join"):
        go_on(*files, "--target-error", "10%", "--out", team.out)


def test_an_option_given_again_overrules_and_is_then_remembered(team):
    with_model_column(team)
    assert team.run()["human_labels"] == 100
    for options in (("--ignore", "label", "--target-error", "20%"), ()):
        status = go_on(team.out, *options)
        assert (status["human_labels"], status["target_error"]) == (0, 0.2)
    assert team.run()["human_labels"] == 100  # a full command is read as it is typed


def test_an_option_is_remembered_over_its_default_until_that_is_typed(team):
    team.votes.assign(text=team.votes["text"] + " é").to_csv(
        team.file, index=False, encoding="cp850"
    )
    team.run("--encoding", "cp850")
    (team.out / "batch-1.csv").unlink()
    assert team.read(go_on(team.out)["batch"])["text"][0].endswith(" é")
    team.votes.assign(text=team.votes["text"] + " é").to_csv(team.file, index=False)
    (team.out / "batch-1.csv").unlink()
    assert team.read(go_on(team.out, "--encoding", "utf-8-sig")["batch"])["text"][0].endswith(" é")


def test_gold_can_be_corrected_forgotten_or_lost(team, tmp_path):
    _, gold = team.gold({"x1": "ham", "x2": "ham"})
    team.run("--gold", gold)
    assert [go_on(team.out, *o)["human_labels"] for o in (("--forget", "gold.csv"), ())] == [0, 0]
    assert go_on(team.out, "--gold", gold)["human_labels"] == 2
    (fixes := tmp_path / "fixes.csv").write_text("id,label\nx1,spam\n")
    sources = go_on(team.out, "--corrections", fixes)["label_sources"]
    assert [each["labels"] for each in sources] == [1, 1]
    fixes.unlink()
    assert go_on(team.out)["label_sources"] == sources


@pytest.mark.parametrize("begun", ["by the release", "from a frame"])
def test_a_folder_with_no_file_says_so_and_remembers_the_next(team, begun):
    if begun == "from a frame":
        votebound.review(team.votes, 0.1, out=team.out)
    else:
        shutil.copyfile(RELEASED / "votes.csv", team.file)
        shutil.copytree(RELEASED / "audit", team.out)
    with pytest.raises(InputError, match="remembers no file"):
        go_on(team.out)
    assert team.run()["batch"] == go_on(team.out)["batch"]


def test_the_function_goes_on_too_and_a_frame_does_not_make_it_forget(team):
    team.run()
    votebound.review(team.votes, out=team.out)
    result = votebound.review(str(team.out), ask=lambda ids: map(team.truth.get, ids))
    assert list(result.labels["id"]) == list(team.votes["id"])
    assert result.fields() == go_on(team.out)


def test_what_is_missing_from_a_first_call_is_named(team, tmp_path):
    for arguments in ([team.file], [tmp_path], [team.file, "--out", team.out], [team.out]):
        with pytest.raises(InputError, match="to begin a review"):
            go_on(*arguments)
    with pytest.raises(InputError, match="name a folder"):
        go_on(team.file, "--target-error", "5%")
    assert not team.out.exists()


def test_a_note_on_reading_is_shown_when_it_is_new_and_stays_on_the_page(team):
    assert team.run()["notes"] == []
    team.file.write_text("Votes of March\n\n" + team.file.read_text())
    [new] = go_on(team.out)["notes"]
    assert "the title" in new and team.until()["notes"] == []
    assert "the title" in (team.out / "report.html").read_text()


def test_the_command_does_not_import_pandas(team):
    code = "import sys; from votebound.cli.main import app\n"
    code += "app(sys.argv[1:], standalone_mode=False); assert 'pandas' not in sys.modules"
    team.run()
    subprocess.run([sys.executable, "-c", code, "review", team.out], check=True)
