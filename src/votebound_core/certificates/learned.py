"""Recognising the gold rows that a saved rule learned from, which cannot certify it again."""

import hashlib
from collections import Counter
from functools import reduce

import numpy as np

from votebound_core.data.task import Task
from votebound_core.data.votes import NONE, Ints, dense
from votebound_core.rules.rule import Rule, with_classes_of

REMEMBERED = 100  # rows
BY_CHANCE = 1e-3  # the most often that new items should be taken for the old ones
EDITED = 0.1  # the share of the old rows whose votes or label may have been changed since


def learned_rows(rule: Rule, task: Task) -> dict[str, str]:
    """Return digests of some rows that the rule learned from."""
    assert task.audit is not None
    rows = np.flatnonzero((task.true_labels() != NONE) & ~task.audit)
    return row_digests(rule, task, np.sort(np.random.default_rng(0).permutation(rows)[:REMEMBERED]))


def row_digests(rule: Rule, task: Task, rows: Ints) -> dict[str, str]:
    """Return a digest of each row's id, with one of what the row holds."""
    return dict(zip(_id_digests(task, rows), _cell_digests(rule, task, rows), strict=True))


def reuses_gold(learned: dict[str, str], rule: Rule, task: Task) -> bool:
    """Whether the task's gold holds rows that the rule learned from.

    New items may have the old ones' ids, as row numbers do. So nearly all the rows with those ids
    must also have the same votes and labels, and be too many for that to be chance.
    """
    task = with_classes_of(rule, task)
    gold = np.flatnonzero(task.gold != NONE)
    ids = zip(gold.tolist(), _id_digests(task, gold), strict=True)
    before = {row: learned[key] for row, key in ids if key in learned}
    if not before:
        return False
    now = _cell_digests(rule, task, np.array(list(before)))
    changed = sum(old != new for old, new in zip(before.values(), now, strict=True))
    frequency = Counter(learned.values())
    matches = [frequency[digest] / len(learned) for digest in before.values()]
    # Each row would match by chance as often as its content occurs. This is the distribution of
    # the number of rows that would not.
    misses = reduce(np.convolve, ([match, 1 - match] for match in matches), np.ones(1))
    unlikely = changed <= EDITED * len(before) and misses[: changed + 1].sum() < BY_CHANCE
    identical = len(before) == len(learned) and not changed
    return bool(unlikely or identical)


def _id_digests(task: Task, rows: Ints) -> list[str]:
    ids = (task.ids[row] if task.ids else str(row + 1) for row in rows)
    return [_digest(each.encode(errors="replace")) for each in ids]


def _cell_digests(rule: Rule, task: Task, rows: Ints) -> list[str]:
    cells = np.column_stack([dense(rule.evidence_in(task, rows).votes), task.true_labels()[rows]])
    return [_digest(row.tobytes()) for row in cells]


def _digest(data: bytes) -> str:
    return hashlib.blake2b(data, digest_size=6).hexdigest()
