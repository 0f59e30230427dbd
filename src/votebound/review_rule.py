"""The saved rule of a finished review."""

import hashlib

import msgspec
import numpy as np

from votebound_core.certificates.learned import row_digests
from votebound_core.data.task import Task
from votebound_core.data.texts import PlainTexts
from votebound_core.data.votes import NONE, Ints
from votebound_core.drift import record_reference
from votebound_core.notes import note
from votebound_core.review.rule import fit_rule
from votebound_core.rules.rule import reading_for
from votebound_core.saved_rule import Findings, SavedRule
from votebound_io.review.items import ReviewItems
from votebound_io.review.state import ReviewState

REMEMBERED = 400  # rows of each batch, and of the labels that were given beside the batches


def saved_rule_of(state: ReviewState, items: ReviewItems) -> SavedRule:
    """Fit the rule, and record what `predict` and `check` need to know of it."""
    gold = np.maximum(state.log.answers, NONE)
    task = Task(
        name=items.task.name,
        labelers=items.labelers,
        classes=items.classes,
        gold=gold,
        ids=tuple(items.ids(np.arange(len(gold)))),
        audit=np.zeros(len(gold), dtype=bool),
        **vars(items.evidence),
    )
    rule = fit_rule(task, state)
    findings = Findings(
        labelers=items.task.labelers,
        notes=(note("review_rule").text(),),
        from_review=True,
        reference=record_reference(rule, task),
        learned_rows=row_digests(rule, task, _rows_to_remember(state)),
    )
    return SavedRule(rule, reading_for(rule, items.task.reading), findings)


def rule_checksum(state: ReviewState, items: ReviewItems) -> str:
    """Return a digest of all that the rule is fitted on, apart from the votes, which are fixed."""
    evidence = items.evidence
    digest = hashlib.sha256(msgspec.json.encode([items.classes, items.task.reading]))
    digest.update(state.log.answers.tobytes())
    if evidence.confidences is not None:
        digest.update(evidence.confidences.sorted_indices().data.tobytes())
    if isinstance(evidence.texts, PlainTexts):
        for text in evidence.texts.strings:
            digest.update(text.encode(errors="surrogatepass") + b"\0")
    if evidence.embeddings is not None:
        digest.update(np.ascontiguousarray(evidence.embeddings).data)
    return digest.hexdigest()


def _rows_to_remember(state: ReviewState) -> Ints:
    """Take rows of every batch, so that `check` knows even a single batch as learned."""
    labeled = np.flatnonzero(state.log.answers >= 0)
    parts = [np.intersect1d(batch.rows, labeled) for batch in state.progress.batches]
    parts.append(np.setdiff1d(labeled, np.concatenate([labeled[:0], *parts])))
    random = np.random.default_rng(0)
    return np.unique(np.concatenate([random.permutation(rows)[:REMEMBERED] for rows in parts]))
