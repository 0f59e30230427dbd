"""A task's rows for the views `labelers` and `labels`, packed for storing in bulk.

The process that does a job packs them. The one that stores them unpacks a block at a time, so it
needs little time and memory.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import islice
from typing import Any

import numpy as np
from msgspec import msgpack

from votebound_core.certificates.binomial import LABELER_CONFIDENCE, error_interval
from votebound_core.data.task import Task
from votebound_core.result import Result
from votebound_core.rules.labels import label_task
from votebound_core.rules.rule import Rule
from votebound_core.rules.weighted import WeightedRule
from votebound_models.values import Blocks, storable

Row = tuple[Any, ...]  # a value for each of its table's columns, in their order
BLOCK_ROWS = 20_000


def pack_labelers(task_id: int, result: Result) -> Blocks:
    rule, members = result.rule, set(result.rule.members)
    weights = None
    if isinstance(rule, WeightedRule):
        weights = dict(zip(rule.members, rule.weights.influence().tolist(), strict=True))
    interval = cache(error_interval)  # most of a crowd's workers have the same few counts
    return _packed(
        (
            task_id,
            position,
            storable(each.labeler),
            each.coverage,
            each.conflict,
            each.gold_votes,
            each.gold_errors,
            *interval(each.gold_errors, each.gold_votes, LABELER_CONFIDENCE),
            None if weights is None else weights.get(each.labeler, 0.0),
            each.labeler in members,
        )
        for position, each in enumerate(result.profiles)
    )


def pack_labels(task_id: int, rule: Rule, task: Task) -> Blocks:
    labels = label_task(rule, task)
    ids = _escaped(labels["id"])
    classes = {name: storable(name) for name in rule.classes}
    predictions = list(map(classes.__getitem__, labels["prediction"]))
    # In the order of the ids, the database only has to append to its index.
    order = np.array(sorted(range(len(ids)), key=ids.__getitem__))
    columns = (ids, predictions, labels["source"], labels["probability"])
    in_order = (np.array(column, dtype=object)[order].tolist() for column in columns)
    return _packed(zip([task_id] * len(ids), (order + 1).tolist(), *in_order, strict=True))


def unpacked(blocks: Blocks) -> Iterator[list[Row]]:
    return (msgpack.decode(block, type=list[Row]) for block in blocks)


def _packed(rows: Iterable[Row]) -> Blocks:
    rest, blocks = iter(rows), []
    while block := list(islice(rest, BLOCK_ROWS)):
        blocks.append(msgpack.encode(block))
    return blocks


def _escaped(ids: Sequence[str]) -> Sequence[str]:
    """Write as an escape what no database holds. A question mark would make ids equal."""
    if storable(together := "".join(ids)) == together:
        return ids
    return [each.encode(errors="backslashreplace").decode().replace("\0", r"\x00") for each in ids]
