"""A made-up task with correlated labelers and known truth."""

import numpy as np

from votebound_core.data.task import Task
from votebound_core.data.votes import NONE, Codes

# Labelers of one family share most of their mistakes: (family, how many, error rate).
FAMILIES = (
    ("llm", 7, 0.27),
    ("rule", 4, 0.30),
    ("classifier", 2, 0.14),
    ("crowd", 1, 0.13),
    ("neighbours", 1, 0.15),
)
SHARED = 0.85  # how often a labeler errs or not together with its family


def synthetic_task(items: int = 4000, gold: int = 400, seed: int = 0) -> tuple[Task, Codes]:
    """Return a two-class task with `gold` random items labeled, and every item's truth."""
    rng = np.random.default_rng(seed)
    truth = (rng.random(items) < 0.45).astype(np.int8)
    columns = {}
    for family, count, error in FAMILIES:
        together = rng.random(items) < error
        for number in range(1, count + 1):
            wrong = np.where(rng.random(items) < SHARED, together, rng.random(items) < error)
            columns[f"{family}_{number}" if count > 1 else family] = truth ^ wrong
    columns["backwards"] = truth ^ (rng.random(items) < 0.84)  # has its classes the wrong way round
    labels = np.where(rng.permutation(items) < gold, truth, NONE).astype(np.int8)
    votes = np.column_stack(list(columns.values()))
    return Task("demo", tuple(columns), ("ham", "spam"), votes, labels), truth
