"""Small made-up vote tables."""

from dataclasses import replace

import numpy as np

from votebound.demo import message_task
from votebound_core.data.split import training_rows, with_audit
from votebound_core.data.task import Task
from votebound_core.selection import prepare


def make_task(errors, items=600, gold=120, classes=2, missing=0.0, shared=0.3, seed=0):
    """A task with one labeler for each error rate, and its truth. Hard items fool many at once."""
    rng = np.random.default_rng(seed)
    shape = (items, len(errors))
    truth = rng.integers(classes, size=items)
    luck = np.where(rng.random(shape) < shared, rng.random((items, 1)), rng.random(shape))
    other = (truth[:, None] + rng.integers(1, classes, size=shape)) % classes
    votes = np.where(luck < np.array(errors), other, truth[:, None])
    votes[rng.random(shape) < missing] = -1
    labels = np.where(np.arange(items) < gold, truth, -1)
    return task_of(votes, labels, classes), truth


def task_of(votes, gold, classes=2):
    votes = np.array(votes, dtype=np.int8)
    names = tuple(f"l{at}" for at in range(votes.shape[1]))
    return Task(
        "made",
        names,
        tuple(map(str, range(classes))),
        votes,
        np.array(gold, np.int8),
        gold_moved=True,
    )


def with_scattered_gold(task, truth, seed=0):
    """The task with as many gold labels as it has, on rows drawn at random."""
    chosen = np.random.default_rng([seed, 9]).permutation(task.gold >= 0)
    return replace(task, gold=np.where(chosen, truth, -1).astype(np.int8), gold_moved=False)


def make_frame(*shape, seed=0, **options):
    """A two-class task as users have it, with ids and random gold, and its truth."""
    import pandas as pd

    task, truth = make_task(*shape, seed=seed, **options)
    task, words = with_scattered_gold(task, truth, seed), np.array(["ham", "spam", None])
    columns = {"id": [f"item-{seed}-{at}" for at in range(len(truth))], "label": words[task.gold]}
    columns |= dict(zip(task.labelers, words[task.votes.T], strict=True))
    return pd.DataFrame(columns), pd.Series(words[truth])


def message_frame(items=800, gold=200, seed=0):
    """Messages as users have them, with an LLM's confidences and keyword rules, and their truth."""
    import pandas as pd

    task, truth = message_task(items, gold, seed)
    words = np.array([*task.classes, None])
    columns = {"id": range(items), **task.item_columns, "label": words[task.gold]}
    columns |= dict(zip(task.labelers, words[task.votes.T], strict=True))
    columns["llm_confidence"] = task.evidence.confidence_table()[:, 0]
    return pd.DataFrame(columns), pd.Series(words[truth])


def scored(frame, high):
    """The frame with the votes in a, b and c as scores, which are above 0.5 for `high`."""
    rng = np.random.default_rng(2)
    sides = frame[list("abc")] == high
    return frame.assign(**(0.5 * sides + rng.uniform(0.01, 0.49, sides.shape)).round(3))


def search_plan(task, settings):
    task = with_audit(task, settings)
    return prepare(task, training_rows(task), settings).search


def codes(noted):
    """The values of each note of a task or a result, by its code."""
    return {note.code: note.values for note in noted.notes}


def write_csv(path, task):
    """Write a task with its rows shuffled, so that its gold is a random sample of the file."""
    table = np.random.default_rng(0).permutation(np.column_stack([task.gold, task.votes]))
    np.savetxt(path, table, "%d", ",", header=",".join(["label", *task.labelers]), comments="")
    return path


def write_tasks(folder, count, labelers=7, **options):
    """Write `count` different tasks as folder/task0.csv and so on."""
    folder.mkdir(exist_ok=True)
    errors = np.linspace(0.15, 0.3, labelers)
    return [
        write_csv(folder / f"task{seed}.csv", make_task(errors, seed=seed, **options)[0])
        for seed in range(count)
    ]


def screening(share=0.04, size=4000, seed=0):
    """One labeler with a confidence screens for a class of this share."""
    import pandas as pd

    rng = np.random.default_rng(seed)
    truth = pd.Series(np.where(rng.random(size) < share, "include", "exclude"))
    views = rng.normal(np.where(truth == "include", 2.0, -2.5))
    votes = {"llm": np.where(views > 0, "include", "exclude"), "llm_confidence": np.abs(views)}
    return pd.DataFrame(votes).round(3), truth
