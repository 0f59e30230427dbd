"""What every kind of rule offers: its members, its answers and its class probabilities."""

from dataclasses import replace
from typing import ClassVar

import numpy as np
from msgspec import Struct, structs

from votebound_core.data.evidence import Evidence
from votebound_core.data.task import Task, VoteReading
from votebound_core.data.votes import (
    Codes,
    Floats,
    Ints,
    Mask,
    recode,
)
from votebound_core.limits import check_shape


class Rule(Struct, frozen=True, kw_only=True, tag_field="kind", rename={"members": "committee"}):
    """Labels an item from its members' votes. A rule's fields are also its saved form.

    The public methods take the members' evidence, with votes coded as positions in `classes`. A
    kind of rule fills in `decide` and `answer_probabilities`, which see classes numbered by their
    place in `answers`.
    """

    noun: ClassVar[str]  # what the kind is called in a sentence

    method: str
    members: tuple[str, ...]
    classes: tuple[str, ...]  # every class that a vote may name
    answers: tuple[str, ...]  # those that it can answer, commonest first

    def __post_init__(self) -> None:
        check_shape(0, len(self.members), len(self.classes))
        require(len(set(self.members)) == len(self.members), "committee")
        require(len(set(self.classes)) == len(self.classes), "classes")
        require(0 < len(self.answers) == len(set(self.answers) & set(self.classes)), "answers")

    @property
    def order(self) -> tuple[int, ...]:
        """The position of each answer in `classes`."""
        return tuple(map(self.classes.index, self.answers))

    @property
    def read_backwards(self) -> tuple[str, ...]:
        """The members whose vote counts against the class that it names."""
        return ()

    @property
    def has_probabilities(self) -> bool:
        return True

    @property
    def members_with_confidence(self) -> tuple[str, ...]:
        """The members whose confidences it uses, and which a new table must therefore have."""
        return ()

    @property
    def uses_text(self) -> bool:
        return False

    @property
    def embedding_size(self) -> int:
        """The number of dimensions of the embeddings that it uses, or 0."""
        return 0

    def with_seats_of(self, task: Task) -> "Rule":
        """Extend the rule to a task that has more anonymous votes for an item, if it can be."""
        return self

    @property
    def uses_content(self) -> bool:
        return self.uses_text or self.embedding_size > 0

    @property
    def reads_more_than_votes(self) -> bool:
        return self.uses_content or bool(self.members_with_confidence)

    def decide(self, evidence: Evidence) -> tuple[Codes, Mask]:
        """Return each row's answer, and whether that came from a tie or from no votes."""
        raise NotImplementedError

    def answer_probabilities(self, evidence: Evidence) -> Floats:
        """Return rows by answers: the probabilities, of which the answer's is the highest."""
        raise NotImplementedError

    def undecided(self, evidence: Evidence) -> Mask:
        """Given the evidence of just the first members, say which rows need the next member."""
        return np.full(len(evidence), evidence.n_labelers < len(self.members))

    def needs_next(self, evidence: Evidence) -> Mask:
        """As `undecided`, for votes coded as positions in `classes`."""
        return self.undecided(evidence.recoded(self.order))

    def predict(self, evidence: Evidence) -> tuple[Codes, Mask]:
        """Label each row, and say which rows had a tie or no votes."""
        answers = np.empty(len(evidence), dtype=np.int8)
        fallback = np.empty(len(evidence), dtype=bool)
        for rows in evidence.row_blocks(len(self.answers)):
            answers[rows], fallback[rows] = self.decide(evidence[rows].recoded(self.order))
        return np.array(self.order, dtype=np.int8)[answers], fallback

    def probabilities(self, evidence: Evidence) -> Floats:
        """Return rows by `classes`. A class that the rule cannot answer has probability 0."""
        found = np.zeros((len(evidence), len(self.classes)))
        for rows in evidence.row_blocks(len(self.answers)):
            found[rows, self.order] = self.answer_probabilities(evidence[rows].recoded(self.order))
        return found

    def evidence_in(self, task: Task, rows: Ints | Mask | None = None) -> Evidence:
        """Return the members' evidence in a task, on all its rows or on just these."""
        column = {name: at for at, name in enumerate(task.labelers)}
        evidence = task.evidence if rows is None else task.evidence[rows]
        return evidence.of_labelers([column[name] for name in self.members])


def with_classes_of(rule: Rule, task: Task) -> Task:
    """Number a task's classes as the rule does. Those that the rule does not know come last."""
    classes = tuple(dict.fromkeys(rule.classes + task.classes))
    if classes == task.classes:
        return task
    unused = len(task.classes)  # no vote or label has this code
    order = tuple(task.classes.index(c) if c in task.classes else unused for c in classes)
    return replace(
        task,
        classes=classes,
        votes=recode(task.votes, order),
        gold=recode(task.gold, order),
        corrections=None if task.corrections is None else recode(task.corrections, order),
    )


def reading_for(rule: Rule, reading: VoteReading) -> VoteReading:
    """Keep only what concerns the rule, so that a new table needs no other column."""
    members, confident = set(rule.members), set(rule.members_with_confidence)
    return structs.replace(
        reading,
        scored=tuple(name for name in reading.scored if name in members),
        cuts={name: cut for name, cut in reading.cuts.items() if name in members},
        confidence_columns={n: c for n, c in reading.confidence_columns.items() if n in confident},
        confidence_cuts={n: c for n, c in reading.confidence_cuts.items() if n in confident},
        text_columns=reading.text_columns if rule.uses_text else (),
    )


def require(holds: bool, field: str) -> None:
    """Check a rule's field, which may come from a file that someone has edited."""
    if not holds:
        raise ValueError(f"its {field!r} is not valid")
