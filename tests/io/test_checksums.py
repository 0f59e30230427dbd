"""Writing beside inputs, to what is no regular file, and over what only looks the same."""

import hashlib
import os
import stat
from pathlib import Path

import pytest
from filelock import FileLock, Timeout

from votebound_core.errors import InputError
from votebound_io.guard import (
    CHECKSUMS,
    KeptError,
    check_replaceable,
    locked,
    record_earlier_output,
    write_file,
    write_text,
)


def test_an_output_may_lie_beside_its_inputs_or_in_a_folder_of_them(tmp_path):
    inputs = [tmp_path, tmp_path / "votes.csv", tmp_path / "votes.parquet"]
    for each in inputs[1:]:
        each.write_text("votes")
    for text in ("old", "new"):
        write_text(tmp_path / "out.csv", text, inputs)
    assert (tmp_path / "out.csv").read_text() == "new"


@pytest.mark.parametrize(
    ("make", "cause"),
    [(Path.mkdir, "is a folder"), (lambda path: os.mknod(path, stat.S_IFSOCK), "not a regular")],
)
def test_what_is_no_regular_file_is_kept(tmp_path, make, cause):
    make(path := tmp_path / "out")
    with pytest.raises(InputError, match=cause):
        write_text(path, "new")
    assert not path.is_file()


def test_a_pipe_is_written_to_and_stays_a_pipe(tmp_path):
    os.mkfifo(path := tmp_path / "pipe")
    with os.fdopen(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        check_replaceable(path)
        write_text(path, "labels")
        assert (reader.read(), path.is_fifo()) == (b"labels", True)


def test_a_file_of_the_same_size_and_time_is_not_taken_for_the_same(tmp_path):
    def write(file):
        file.write(b"ours")
        file.flush()
        os.utime(file.name, (1, 1))

    (path := tmp_path / "out.csv").write_text("mine")
    os.utime(path, (1, 1))
    with pytest.raises(KeptError):
        write_file(path, write, (), "any")


@pytest.mark.parametrize(("text", "same"), [("old", True), ("new", False)])
def test_a_refusal_says_whether_the_output_is_what_was_written_before(tmp_path, text, same):
    write_text(path := tmp_path / "out.csv", "old")
    path.write_text("edited")
    with pytest.raises(KeptError) as refusal:
        write_text(path, text)
    assert (refusal.value.same_output, path.read_text()) == (same, "edited")
    assert str(refusal.value).startswith(f"{path} has been changed")


def test_an_output_whose_checksum_was_kept_elsewhere_is_replaced_only_by_its_owner(tmp_path):
    (path := tmp_path / "labels.csv").write_text("old")
    record_earlier_output(path, hashlib.sha256(b"old").hexdigest(), "review")
    with pytest.raises(KeptError, match="result of a review"):
        write_text(path, "new")
    write_text(path, "new", owner="review")
    assert path.read_text() == "new"


def test_a_second_writer_waits_for_the_first(tmp_path):
    with locked(tmp_path), pytest.raises(Timeout):
        FileLock(tmp_path / f"{CHECKSUMS}.lock").acquire(blocking=False)
