"""How soon the labeling page gives the next item, when ten people share a large review.

Each person is a thread that speaks to the real server as the page does, and gives the true label.
They take the review to its end. The time runs from sending an answer until the next item is there,
so it includes the write to disk, and any wait for the next batch.
"""

import json
import time
from argparse import ArgumentParser
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from tests.page import Reviewer, serving
from tests.tables import make_task
from votebound_io.review.folder import Folder
from votebound_io.writing import write_table

CLASSES = np.array(["ham", "spam"])
POLL_SECONDS = 0.25  # as the page waits for a batch
LIMIT_SECONDS = 0.1


def write_votes(path, items):
    task, truth = make_task([0.1, 0.15, 0.2, 0.2, 0.25], items=items, gold=0)
    votes = dict(zip(task.labelers, CLASSES[task.votes.T].tolist(), strict=True))
    texts = [f"This is message number {row}, which a person must read." for row in range(items)]
    write_table(path, {"id": list(range(items)), "text": texts, **votes})
    return CLASSES[truth].tolist()


def work(link, name, truth, pause):
    """Return each look that this person was given, and the seconds until each next item."""
    person, looks, waits, sent = Reviewer(link, name), [], [], None
    while (show := person.screen["show"]) != "done":
        assert show != "problem", person.screen["problem"]
        if show != "item":
            time.sleep(POLL_SECONDS)
            person.send("next")
            continue
        if sent:
            waits.append(time.perf_counter() - sent)
        time.sleep(pause)
        looks.append((name, *person.look))
        sent = time.perf_counter()
        person.answer(truth[int(person.id)])
    return looks, waits


def main():
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=1_000_000)
    parser.add_argument("--people", type=int, default=10)
    parser.add_argument("--target-error", default="5%")
    parser.add_argument("--pause", type=float, default=0.1, help="seconds to read each item")
    options = parser.parse_args()
    with TemporaryDirectory() as scratch:
        votes, out = Path(scratch, "votes.csv"), Path(scratch, "review")
        truth = write_votes(votes, options.items)
        command = ["review", votes, "--target-error", options.target_error, "--out", out]
        with serving(scratch, *command, "--no-text", "--port", 0) as (process, link):
            names = [f"person {number}" for number in range(options.people)]
            with ThreadPoolExecutor(len(names)) as pool:
                done = list(pool.map(lambda name: work(link, name, truth, options.pause), names))
            process.terminate()
            result = json.loads(process.communicate()[0])
        log = Folder(out).load().log
    given = [look for looks, _ in done for look in looks]
    sources = [log.sources[code] for code in log.source_codes]
    kept = {(s.reviewer, s.batch, row) for s, row in zip(sources, log.rows.tolist(), strict=True)}
    twice = sum(count > 1 for count in Counter(look[1:] for look in given).values())
    waits = np.concatenate([each for _, each in done])
    median, high, highest = 1000 * np.quantile(waits, [0.5, 0.95, 0.99])
    print(f"{len(given):,} answers in {result['batches']} batches")
    print(f"lost: {len(set(given) - kept)}; given twice: {twice}")
    print(f"next item: median {median:.0f} ms, 95% within {high:.0f}, 99% within {highest:.0f}")
    print(f"within {LIMIT_SECONDS} s: {np.mean(waits <= LIMIT_SECONDS):.1%}")
    print(f"the longest wait for a batch: {waits.max():.0f} s")


if __name__ == "__main__":
    main()
