"""The saved rule: a versioned JSON file, described in docs/storage.md."""

import json
from pathlib import Path
from typing import Any, TypeAlias

import msgspec
import numpy as np
from msgspec import Struct, field

from votebound_core.data.task import Task, VoteReading
from votebound_core.data.votes import votes_per_labeler
from votebound_core.drift import VoteReference
from votebound_core.errors import InputError, naming
from votebound_core.records import from_json, to_json
from votebound_core.rules.cascade import CascadeRule
from votebound_core.rules.committee import CommitteeRule
from votebound_core.rules.weighted import WeightedRule

FORMAT, VERSION = "votebound-rule", 3

AnyRule: TypeAlias = CommitteeRule | WeightedRule | CascadeRule


class PythonFit(Struct, frozen=True, kw_only=True):
    """What the scikit-learn estimator needs to come back as it was."""

    named: bool  # whether it was fitted on a data frame
    classes: list[Any]  # as the caller's own values
    columns: list[Any] | None = None  # the caller's own label for each column


class Findings(Struct, frozen=True, kw_only=True):
    """What was known of the rule when it was saved. None of it affects a label."""

    labelers: tuple[str, ...] | None = None  # all the columns that it was chosen from
    worst_case_error: float | None = None
    certified_error: float | None = None
    confidence: float | None = None
    audit_rows: int | None = None
    audit_errors: int | None = None
    lps_solved: int | None = None
    notes: tuple[str, ...] = ()
    best_committee: tuple[str, ...] | None = None
    by_class: list[dict[str, Any]] | None = None
    cost: float | None = None
    frontier: list[dict[str, Any]] | None = None
    options: dict[str, Any] = {}  # those with which it was chosen
    group: str | None = None  # the column of groups, where its certificate is for new groups
    from_review: bool = False
    python: PythonFit | None = None
    reference: VoteReference | None = field(default=None, name="habits")  # how its members vote
    learned_rows: dict[str, str] = {}  # digests of gold rows that cannot certify it again

    @property
    def is_for_groups(self) -> bool:
        """Format 2 did not name the column of groups, but it recorded how alike their rows are."""
        return self.group is not None or bool(self.reference and self.reference.clustering)


class SavedRule(Struct, frozen=True):
    rule: AnyRule
    reading: VoteReading
    findings: Findings

    def require_evidence(self, task: Task) -> None:
        """Refuse new items that lack what the rule was certified with."""
        size = 0 if task.embeddings is None else task.embeddings.shape[1]
        if self.rule.embedding_size not in (0, size):
            found = f"these have {size:,}" if size else "pass them with `--embeddings`"
            raise InputError(
                f"the rule needs embeddings of size {self.rule.embedding_size:,}, from the model "
                f"that made those it learned from; {found}"
            )
        if self.rule.uses_text and task.texts is None:
            raise InputError("the rule needs the items' text, and there is none")
        lacking = votes_per_labeler(task.votes) > 0
        if task.confidences is not None:
            lacking[task.confidences.indices] = False
        needed = set(self.rule.members_with_confidence)
        for name in (task.labelers[at] for at in np.flatnonzero(lacking)):
            if name in needed:
                raise InputError(self._lacks_confidences(name, task.reading))

    def _lacks_confidences(self, member: str, now: VoteReading) -> str:
        needs = f"the rule needs the confidences of {member!r}"
        if column := now.confidence_columns.get(member):
            return f"{needs}, but the column {column!r} holds none"
        if column := self.reading.confidence_columns.get(member):
            return f"{needs}, but there is no column {column!r}; `--confidences` names another"
        return f"{needs}, which come from its scores; pass those, and no `--threshold`"

    def text(self) -> str:
        """The file's content, with one field a line so that the weights do not bury the rest."""
        fields = {"format": FORMAT, "version": VERSION}
        fields |= to_json(self.rule) | {"flipped": self.rule.read_backwards}
        fields |= to_json(self.reading) | to_json(self.findings)
        lines = [f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in fields.items()]
        return "{\n" + ",\n".join(lines) + "\n}\n"


def read_rule(path: Path) -> SavedRule:
    with naming(path):
        try:
            fields = json.loads(path.read_bytes())
        except (ValueError, RecursionError):
            raise InputError("not a saved rule, which is a JSON file") from None
        return rule_from_fields(fields)


def rule_from_fields(fields: Any) -> SavedRule:
    """Read a saved rule of any version up to the present one."""
    if not isinstance(fields, dict) or fields.get("format") != FORMAT:
        raise InputError("not a saved rule; `votebound select --out DIR` writes one")
    if fields.get("version") not in range(1, VERSION + 1):
        raise InputError(
            f"the rule has format version {fields.get('version')}, and this votebound reads "
            f"versions up to {VERSION}; upgrade votebound"
        )
    if fields["version"] == 1:
        kind = "weighted" if fields.get("method") == "weighted" else "committee"
        fields = fields | {"kind": kind}
    try:
        return SavedRule(*(from_json(fields, part) for part in (AnyRule, VoteReading, Findings)))
    except msgspec.ValidationError as error:
        raise InputError(f"the saved rule is damaged: {error}") from None
