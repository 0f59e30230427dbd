"""The public vote tables in $VOTEBOUND_DATA, and their standard split."""

import csv
import os
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from votebound_core.data.task import Task
from votebound_core.data.votes import Codes, Ints
from votebound_io.options import ReadOptions
from votebound_io.tasks import read_task

GOLD = 100


def data_folder() -> Path:
    if not os.environ.get("VOTEBOUND_DATA"):
        sys.exit("set VOTEBOUND_DATA to the folder of public vote tables")
    return Path(os.environ["VOTEBOUND_DATA"]).resolve()


def vote_files(pattern: str = "*") -> list[Path]:
    return sorted((data_folder() / "votes").glob(f"{pattern}.csv"))


def table(name: str) -> list[dict[str, str]]:
    with (data_folder() / name).open() as file:
        return list(csv.DictReader(file))


def standard_split(file: Path, seed: int, count: int = GOLD) -> tuple[Task, Ints, Codes]:
    """The task with `count` random gold labels, the other rows, and their truth."""
    task = read_task(file, ReadOptions())
    rows = np.random.default_rng(seed).permutation(len(task.gold))
    gold = task.gold.copy()
    gold[rows[count:]] = -1
    return replace(task, gold=gold), rows[count:], task.gold[rows[count:]]
