"""A task's answer."""

from typing import Any

from msgspec import Struct, field, structs

from votebound_core.cascade.frontier import Costs, Point
from votebound_core.certificates.audit import Certificate
from votebound_core.data.profiles import Profile
from votebound_core.data.task import Roles, VoteReading
from votebound_core.drift import VoteReference
from votebound_core.notes import Note
from votebound_core.records import from_json, to_json
from votebound_core.saved_rule import AnyRule, Findings, SavedRule
from votebound_core.settings import Settings


class BestCommittee(Struct, frozen=True, kw_only=True):
    """The search's winner, whether or not it became the rule."""

    members: tuple[str, ...]
    worst_case_error: float | None
    shortfall: float | None = None  # the estimated accuracy that it gives up to the weighted vote


class Result(Struct, frozen=True, kw_only=True):
    rule: AnyRule
    reason: Note  # why this method
    certificate: Certificate
    worst_case_error: float | None  # holds only if the estimated or stated rates are right
    worst_case_asked_for: bool = True  # otherwise it is only the score that the search minimised
    quoted: bool  # whether the user stated the error rates
    best_committee: BestCommittee | None = None
    costs: Costs | None = None  # of a cascade
    lps_solved: int
    notes: tuple[Note, ...]
    items: int
    gold_rows: int
    corrected_rows: int = 0
    reading: VoteReading
    roles: Roles = Roles()
    profiles: tuple[Profile, ...]
    settings: Settings | None = None
    reference: VoteReference | None = field(default=None, name="habits")
    learned_rows: dict[str, str] = {}


def summary(result: Result) -> dict[str, Any]:
    """Return the public fields of a result, as in `select --json` and the `results` view."""
    rule, certificate, best = result.rule, result.certificate, result.best_committee
    return {
        "method": rule.method,
        "committee": list(rule.members),
        "flipped": list(rule.read_backwards),
        "worst_case_error": result.worst_case_error,
        "certified_error": certificate.certified_error,
        "confidence": certificate.confidence,
        "audit_rows": certificate.audit_rows,
        "audit_errors": certificate.audit_errors,
        "lps_solved": result.lps_solved,
        "notes": [each.text() for each in result.notes],
        "best_committee": list(best.members) if best else None,
        "by_class": to_json(list(certificate.by_class)) or None,
        "cost": result.costs.chosen.cost if result.costs else None,
        "frontier": [_public(point) for point in result.costs.frontier] if result.costs else None,
    }


def _public(point: Point) -> dict[str, Any]:
    return structs.asdict(point) | {"labelers": list(point.labelers)}


def saved_rule(result: Result) -> SavedRule:
    """Return the rule as it is saved, with what is known of its error."""
    findings = structs.replace(
        from_json(summary(result), Findings),
        labelers=tuple(profile.labeler for profile in result.profiles),
        options=to_json(result.settings) or {},
        group=result.roles.group,
        reference=result.reference,
        learned_rows=result.learned_rows,
    )
    return SavedRule(result.rule, result.reading, findings)
