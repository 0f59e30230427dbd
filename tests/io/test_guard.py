import os
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import openpyxl
import pytest

from votebound_core.errors import InputError
from votebound_io import guard as checksums
from votebound_io.guard import CHECKSUMS, check_replaceable, write_text
from votebound_io.options import ReadOptions
from votebound_io.tasks import find_sources
from votebound_io.writing import write_table

EXTENSIONS = ["csv", "tsv.gz", "jsonl", "parquet", "xlsx"]
LABELS = {
    "id": ["a", "b", "c"],
    "prediction": ["=cat", "dog", None],
    "source": ["gold", "vote", "pending"],
    "ask": [None, None, "judge"],
    "probability": [1.0, 0.75, None],
    "probability_=cat": [1.0, 0.25, None],
    "probability_dog": [0.0, 0.75, None],
}
OTHER = {"id": ["z"], "prediction": ["dog"], "source": ["vote"], "probability": [0.5]}
RELEASED = "id,prediction,source\na,cat,gold\nb,dog,vote\n"


def save_as_editors_do(path, text):
    """Write a new file and rename it, as `sed -i` and most editors do."""
    (new := path.with_name("new")).write_text(text)
    new.replace(path)


def outputs(folder):
    return {path for path in folder.iterdir() if not path.name.startswith(CHECKSUMS)}


def assert_kept(path, inputs=()):
    before, files = path.read_bytes(), outputs(path.parent)
    for attempt in (
        lambda: check_replaceable(path, inputs),
        lambda: write_table(path, OTHER, inputs),
        lambda: write_text(path, "text", inputs),
    ):
        with pytest.raises(InputError, match=path.name):
            attempt()
    assert (path.read_bytes(), outputs(path.parent)) == (before, files)


def assert_replaced(path):
    before = path.read_bytes()
    write_text(path, "new")
    assert (before != b"new", path.read_text()) == (True, "new")


@pytest.mark.parametrize("extension", EXTENSIONS)
def test_untouched_labels_are_replaced_also_in_a_copied_folder(tmp_path, extension):
    write_table(path := tmp_path / "a" / f"out.{extension}", LABELS)
    shutil.copytree(path.parent, tmp_path / "b", copy_function=shutil.copyfile)
    assert_replaced(path)
    assert_replaced(tmp_path / "b" / path.name)


@pytest.mark.parametrize("how", [Path.write_text, save_as_editors_do])
def test_one_changed_label_is_kept_also_in_a_copied_folder(tmp_path, how):
    write_table(path := tmp_path / "a" / "out.csv", OTHER)
    how(path, path.read_text().replace("dog", "cat"))
    shutil.copytree(path.parent, tmp_path / "b", copy_function=shutil.copyfile)
    assert_kept(path)
    assert_kept(tmp_path / "b" / path.name)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", RELEASED),
        ("a.csv", "id,label\na,cat\n"),
        ("a.xlsx", "no workbook"),
        ("a.jsonl", '{"format": "votebound-rule", "version": 2}'),
    ],
)
def test_a_file_with_no_checksum_is_kept_whatever_it_holds(tmp_path, name, content):
    write_text(tmp_path / f"{name}.old", content)
    (tmp_path / name).write_text(content)
    assert_kept(tmp_path / name)
    with pytest.raises(InputError, match=r"no checksum.*earlier version.*move it"):
        check_replaceable(tmp_path / name)


def test_an_empty_file_is_replaced(tmp_path):
    (tmp_path / "a.csv").touch()
    assert_replaced(tmp_path / "a.csv")


def test_an_edit_that_brings_back_an_earlier_output_is_kept(tmp_path):
    for text in ("cat", "dog"):
        write_text(path := tmp_path / "out.csv", text)
    path.write_text("cat")
    assert_kept(path)


@pytest.mark.parametrize("extension", EXTENSIONS)
@pytest.mark.parametrize("recorded", [False, True])
def test_writing_the_same_again_works_with_no_checksum_and_records_one(
    tmp_path, extension, recorded
):
    write_table(tmp_path / "a" / f"out.{extension}", LABELS)
    path = tmp_path / f"out.{extension}"
    if recorded:
        write_table(path, OTHER)
    shutil.copyfile(tmp_path / "a" / path.name, path)
    write_table(path, LABELS)
    assert_replaced(path)


@pytest.mark.parametrize("extension", EXTENSIONS)
@pytest.mark.parametrize("over_an_output", [False, True])
def test_a_sample_is_kept_unless_it_would_stay_the_same(tmp_path, extension, over_an_output):
    path, sample = tmp_path / f"sample.{extension}", {"id": ["a", "b"], "label": ["cat", None]}
    if over_an_output:
        write_table(path, LABELS)
    for _ in range(2):
        write_table(path, sample, owner="user")
        assert_kept(path)
    with pytest.raises(InputError, match="not replaced"):
        write_table(path, OTHER, owner="user")


def test_a_result_of_a_review_is_replaced_only_by_a_review(tmp_path):
    write_table(path := tmp_path / "labels.csv", LABELS, owner="review")
    write_table(path, LABELS)
    assert_kept(path)
    with pytest.raises(InputError, match="result of a review"):
        write_table(path, OTHER, owner="user")
    write_table(path, OTHER, owner="review")
    write_table(other := tmp_path / "other.csv", LABELS)
    with pytest.raises(InputError, match="result of another command"):
        write_table(other, OTHER, owner="review")


def test_an_edited_workbook_is_kept(tmp_path):
    write_table(path := tmp_path / "out.xlsx", OTHER)
    book = openpyxl.load_workbook(path)
    book.active["B2"] = "cat"
    book.save(path)
    assert_kept(path)


@pytest.mark.parametrize("first", [False, True])
@pytest.mark.parametrize("renamed", [False, True])
def test_a_crash_beside_the_rename_leaves_a_file_that_can_be_replaced(
    tmp_path, monkeypatch, first, renamed
):
    def crash(draft, target):
        if renamed:
            draft.rename(target)
        raise KeyboardInterrupt

    path = tmp_path / "out.csv"
    if not first:
        write_text(path, "old")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", crash)
        write_text(path, "interrupted")
    write_text(path, "new")
    assert path.read_text() == "new"


@pytest.mark.parametrize("tidy_bytes", [1, 1 << 16])
def test_a_damaged_line_affects_only_its_own_file(tmp_path, monkeypatch, tidy_bytes):
    for name in ("a.csv", "b.csv"):
        write_text(tmp_path / name, "old")
    record = tmp_path / CHECKSUMS
    record.write_bytes(b"\xff[]" + record.read_bytes()[:-9].replace(b"\n", b"\r\n"))
    monkeypatch.setattr(checksums, "TIDY_BYTES", tidy_bytes)
    write_text(tmp_path / "c.csv", "old")
    assert_replaced(tmp_path / "c.csv")
    assert_replaced(tmp_path / "a.csv")
    assert_kept(tmp_path / "b.csv")


def test_writers_at_once_lose_no_checksum(tmp_path):
    script = """
import sys
from pathlib import Path
from votebound_io.guard import write_text
from votebound_io import guard as checksums
checksums.TIDY_BYTES, own = 1000, sys.argv[1]
sys.stdin.read()
for at in range(40):
    write_text(Path(f"{own}-{at}.csv"), "once")
    write_text(Path("shared.csv"), f"{own} {at}")
"""
    commands = ([sys.executable, "-c", script, name] for name in "abc")
    writers = [subprocess.Popen(each, cwd=tmp_path, stdin=subprocess.PIPE) for each in commands]
    for writer in writers:
        writer.stdin.close()
    assert [writer.wait() for writer in writers] == [0, 0, 0]
    assert len(outputs(tmp_path)) == 121
    for path in outputs(tmp_path):
        check_replaceable(path)


@pytest.mark.parametrize("name", ['a"b\n.csv', "\u00e9 \\.csv", "\udcff.csv"])
def test_any_name_can_be_recorded(tmp_path, name):
    write_text(tmp_path / name, "old")
    assert_replaced(tmp_path / name)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as a second user")
def test_another_users_record_does_not_stop_a_new_output():
    with TemporaryDirectory() as name:
        write_text((folder := Path(name)) / "first.csv", "old")
        folder.chmod(0o1777)
        (folder / CHECKSUMS).chmod(0o600)
        os.seteuid(65534)
        try:
            write_text(folder / "second.csv", "old")
            assert_kept(folder / "second.csv")
        finally:
            os.seteuid(0)


def test_the_record_is_not_taken_for_a_task(tmp_path):
    write_table(tmp_path / "votes.csv", {"a": ["x"]})
    assert [source.name for source in find_sources([tmp_path], ReadOptions())] == ["votes"]


def test_an_input_is_kept_under_any_name(tmp_path):
    write_table(path := tmp_path / "in.csv", LABELS)
    (tmp_path / "soft.csv").symlink_to(path)
    (tmp_path / "hard.csv").hardlink_to(path)
    for name in ("in.csv", "soft.csv", "hard.csv"):
        assert_kept(tmp_path / name, [None, tmp_path / "missing.csv", path])
    write_table(part := tmp_path / "x.parquet" / "part.parquet", LABELS)
    assert_kept(part, [part.parent])


def test_an_output_beside_the_inputs_is_written(tmp_path):
    write_table(votes := tmp_path / "votes.parquet", LABELS)
    write_table(path := tmp_path / "out.csv", LABELS)
    write_text(path, "new", [votes, tmp_path])
    assert path.read_text() == "new"


def test_a_folder_is_refused_before_anything_is_computed(tmp_path):
    with pytest.raises(InputError, match="is a folder"):
        check_replaceable(tmp_path)


def test_a_pipe_and_a_device_are_written_to_and_stay(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    for path in (pipe, Path(os.devnull)):
        check_replaceable(path)
    write_text(pipe, "text")
    assert (os.read(reader, 9), list(tmp_path.iterdir())) == (b"text", [pipe])
    os.close(reader)


def test_the_record_stays_short_but_is_seldom_rewritten(tmp_path, monkeypatch):
    monkeypatch.setattr(checksums, "TIDY_BYTES", 2000)
    lengths = []
    for at in range(30):
        write_text(tmp_path / "a" / "b" / "out.csv", str(at))
        lengths.append((tmp_path / "a" / "b" / CHECKSUMS).stat().st_size)
    assert 1500 < max(lengths) < 2000


def test_a_link_and_the_files_permissions_stay(tmp_path):
    write_table(path := tmp_path / "out.csv", LABELS)
    path.chmod(0o600)
    (link := tmp_path / "link.csv").symlink_to(path)
    write_table(link, OTHER)
    assert (link.is_symlink(), path.stat().st_mode & 0o777) == (True, 0o600)
    assert "z,dog" in path.read_text()
    check_replaceable(link)
