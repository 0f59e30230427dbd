"""Made-up tasks for the simulations: votes, with confidences, text and embeddings."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from votebound_core.data.evidence import confidences_of_table
from votebound_core.data.task import Task
from votebound_core.data.texts import PlainTexts
from votebound_core.data.votes import NONE, Codes, Floats, Ints

WORDS, VOCABULARY = 12, 2000  # of a text, and of its language
TELLING, TELLING_WORDS = 0.15, 10  # the share of words that tell a class, and how many each has
DIMENSIONS = 16


def made_up(rng: Generator, items: int, mix: list[float], errors: list[float]) -> Task:
    """Return a task of independent labelers, in which every row is gold."""
    truth, shape = rng.choice(len(mix), items, p=mix), (items, len(errors))
    moved = (rng.random(shape) < errors) * rng.integers(1, len(mix), shape)
    votes = ((truth[:, None] + moved) % len(mix)).astype(np.int8)
    labelers, classes = (tuple(map(str, range(len(each)))) for each in (errors, mix))
    return Task("made up", labelers, classes, votes, truth.astype(np.int8))


def confidences_for(rng: Generator, votes: Codes, labels: Codes, lead: float = 1.5) -> Floats:
    """Return probabilities whose logits are `lead` higher where a vote agrees with the label."""
    logits = rng.normal(size=votes.shape) + lead * (votes == labels[:, None])
    return np.where(votes == NONE, np.nan, 1 / (1 + np.exp(-logits)))


def texts_for(rng: Generator, labels: Codes, telling: float = TELLING) -> PlainTexts:
    """Return texts in which some words tell the label, and the others follow Zipf's law."""
    shape, frequencies = (len(labels), WORDS), 1 / np.arange(1, VOCABULARY + 1)
    plain = rng.choice(VOCABULARY, shape, p=frequencies / frequencies.sum())
    own = VOCABULARY + TELLING_WORDS * labels[:, None].astype(int)
    words = np.where(
        rng.random(shape) < telling, own + rng.integers(TELLING_WORDS, size=shape), plain
    )
    return PlainTexts.of([" ".join(f"{word * 7919:x}" for word in row) for row in words.tolist()])


def embeddings_for(rng: Generator, labels: Codes) -> Floats:
    centres = 1 + 1.5 * np.eye(DIMENSIONS)[labels]
    return (centres + rng.normal(size=centres.shape)).astype(np.float32)


def with_kinds(rng: Generator, task: Task, truth: Codes, kinds: str) -> Task:
    """Give a task the evidence that `kinds` names, as in "confidences and text"."""
    if "confidences" in kinds:
        table = confidences_for(rng, task.votes, truth)
        task = replace(task, confidences=confidences_of_table(table))
    if "text" in kinds:
        task = replace(task, texts=texts_for(rng, truth))
    if "embeddings" in kinds:
        task = replace(task, embeddings=embeddings_for(rng, truth))
    return task


def with_gold(task: Task, rows: Ints | list[int]) -> Task:
    gold = np.full_like(task.gold, NONE)
    gold[rows] = task.gold[rows]
    return replace(task, gold=gold)


def rows_of(task: Task, rows: Ints) -> Task:
    groups = None if task.groups is None else np.unique(task.groups[rows], return_inverse=True)[1]
    return task.with_evidence(task.evidence[rows], gold=task.gold[rows], ids=None, groups=groups)
