"""The CPU time and memory of each step of a review, on made-up texts of 500 characters.

python -m benchmarks.texts [--rows 100000] [--steps 3]
"""

import argparse
import csv
import json
import os
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from tests.services import PROGRAM

WORDS, LENGTH, BLOCK = 20_000, 500, 10_000
LABELERS = "abc"


def write_votes(path: Path, rows: int) -> np.ndarray:
    """Write a table with a text and three labelers with confidences, and return the truth.

    It is made in blocks, since a child process is charged with its parent's peak memory.
    """
    random = np.random.default_rng(0)
    letters = list("abcdefghijklmnopqrstuvwxyz")
    words = np.array(
        ["".join(random.choice(letters, random.integers(2, 10))) for _ in range(WORDS)]
    )
    truth = random.integers(2, size=rows)
    with path.open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["id", "text", *LABELERS, *(f"{name}_confidence" for name in LABELERS)])
        for start in range(0, rows, BLOCK):
            true = truth[start : start + BLOCK, None]
            chosen = (WORDS ** random.random((len(true), LENGTH // 4))).astype(int) - 1  # Zipf
            chosen[:, :4] = 1000 + 50 * true + random.integers(100, size=(len(true), 4))
            texts = [", ".join(some)[:LENGTH] for some in words[chosen].tolist()]
            leaning = 1.2 * true - 0.6 + random.normal(size=(len(true), len(LABELERS)))
            votes, sure = (leaning > 0).astype(int), 1 / (1 + np.exp(-abs(leaning)))
            ids = range(start, start + len(true))
            table.writerows(zip(ids, texts, *votes.T.tolist(), *sure.T.tolist(), strict=True))
    return truth


def fill_in(batch: Path, truth: np.ndarray) -> None:
    with batch.open(newline="", encoding="utf-8-sig") as file:
        ids = [line["id"] for line in csv.DictReader(file)]
    batch.write_text("id,label\n" + "".join(f"{each},{truth[int(each)]}\n" for each in ids))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--steps", type=int, default=10, help="at most")
    options = parser.parse_args()
    with TemporaryDirectory() as folder:
        truth = write_votes(file := Path(folder, "votes.csv"), options.rows)
        command = [*PROGRAM, "review", file, "--target-error=5%", "--json"]
        command += ["--out", Path(folder, "review")]
        print("| labels so far | writes | rows | CPU seconds | peak MB |")
        for _ in range(options.steps):
            with subprocess.Popen(command, stdout=subprocess.PIPE) as call:
                status, usage = json.loads(call.stdout.read()), os.wait4(call.pid, 0)[2]
            print(
                f"| {status['human_labels']:,} | {status['stage'] or 'result'} "
                f"| {status['batch_rows']:,} | {usage.ru_utime + usage.ru_stime:.0f} "
                f"| {usage.ru_maxrss // 1024:,} |",
                flush=True,
            )
            if status["status"] == "done":
                return
            fill_in(Path(status["batch"]), truth)


if __name__ == "__main__":
    main()
