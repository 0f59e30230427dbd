"""A result in plain words, for the terminal and the pages."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from votebound.views import cascade
from votebound_core.certificates.audit import Certificate
from votebound_core.committee.rates import RatesAlone
from votebound_core.data.task import Roles
from votebound_core.result import Result
from votebound_core.rules.cascade import CascadeRule
from votebound_core.rules.committee import CommitteeRule
from votebound_core.rules.weighted import WeightedRule
from votebound_core.wording import at_least, at_most, counted, level, listed

if TYPE_CHECKING:
    from votebound.stored import Change

Paragraphs = list[tuple[str, str]]  # each with its label
# The codes of notes that a summary can do without.
ON_THE_WORST_CASE: tuple[str, ...] = ("no_worst_case", "rates_contradict")
UNDER_READ: tuple[str, ...] = ("left_out",)


class TextTable(NamedTuple):
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    caption: str


def sizes(result: Result) -> str:
    parts = [
        counted(result.items, "item"),
        counted(len(result.profiles), "labeler"),
        counted(result.gold_rows, "gold label"),
    ]
    return ", ".join(
        parts + [counted(result.corrected_rows, "correction")] * bool(result.corrected_rows)
    )


def paragraphs(result: Result) -> Paragraphs:
    """Return what was read, the rule, the guarantee, and then what is not guaranteed."""
    labelers = [profile.labeler for profile in result.profiles]
    hidden = UNDER_READ + (() if result.worst_case_asked_for else ON_THE_WORST_CASE)
    found = [
        ("Read", what_was_read(result.roles, result.rule.classes, labelers)),
        *_rule(result),
        ("Method", f"{result.rule.method}, because {result.reason.text()}."),
        ("Committee", _committee_passed_over(result)),
        ("Certificate", certificate_sentence(result.certificate, "set aside for this audit")),
        ("Worst case", _worst_case(result)),
        ("Not certified", _rivals(result.certificate)),
        ("By class", _class_errors(result.certificate)),
        *(("Note", note.text()) for note in result.notes if note.code not in hidden),
    ]
    return [(label, text) for label, text in found if text]


def tables(result: Result) -> list[TextTable]:
    frontier = (
        [TextTable("Cost and error", *cascade.frontier_table(result))] if result.costs else []
    )
    return class_table(result.certificate) + frontier


def what_was_read(roles: Roles, classes: Sequence[str], labelers: Sequence[str]) -> str:
    if not roles.layout:  # a result of schema 0001, or made-up data
        return ""
    parts = {
        "Ids": "row numbers" if roles.id is None else f"column {roles.id}",
        "Gold": listed(roles.gold) or "none",
        "Groups": roles.group and f"column {roles.group}",
        "Classes": listed(classes, 12),
        "Labelers": listed(labelers, 12),
        "Left out": listed(roles.left_out, 12),
    }
    named = (f"{role}: {names}." for role, names in parts.items() if names)
    return " ".join([f"{roles.layout[0].upper()}{roles.layout[1:]}.", *named])


def certificate_sentence(certificate: Certificate, which_gold: str) -> str:
    limit, sure = certificate.certified_error, f"With {level(certificate.confidence)} confidence"
    if limit is None:
        claim = "None; see the note below."
    elif certificate.audit_groups:
        claim = f"{sure} the mean error rate of new groups is at most {at_most(limit)}."
    else:
        claim = f"{sure} at most {at_most(limit)} of such items are mislabeled."
    if certificate.audit_errors is None:
        return claim
    skipped = certificate.audit_skipped
    errors = certificate.audit_errors - skipped
    rows = counted(certificate.audit_rows - skipped, "gold row")
    found = f"{claim} The rule got {errors:,} wrong of {rows} {which_gold}"
    if skipped:
        return f"{found}. Another {skipped:,} had no answer, which counts as wrong too."
    return f"{found}."


def class_table(certificate: Certificate) -> list[TextTable]:
    """Return the table of figures by class, or nothing where there are none."""

    def with_limit(value: float | None, low: float | None) -> str:
        return "-" if value is None or low is None else f"{value:.1%} (at least {at_least(low)})"

    def with_interval(value: float | None, low: float | None, high: float | None) -> str:
        if value is None or low is None or high is None:
            return "-"
        return f"{value:.1%}" + (f" ({at_least(low)} to {at_most(high)})" if low < high else "")

    rows = [
        (
            each.name,
            with_interval(each.share, each.share_low, each.share_high),
            with_limit(each.precision, each.precision_low),
            with_limit(each.recall, each.recall_low),
        )
        for each in certificate.by_class
    ]
    caption = (
        f"Each limit holds on its own with {level(certificate.confidence)} confidence. Those on "
        "precision and recall are exact; those on the shares are checked by simulation only."
    )
    header = ("class", "true share", "precision", "recall")
    return [TextTable("By class", header, rows, caption)] if rows else []


def rates_alone(alone: RatesAlone | None) -> str:
    if alone is None:
        return "Worked out only for two classes, no missing votes and a committee of odd size."
    return (
        f"From the error rates alone, this majority could err at up to {at_most(alone.majority)} "
        f"(at the median member's {alone.median:.1%} if the mistakes are nested), and no rule "
        f"could promise less than the best member's {alone.best_single:.1%}. Only the members' "
        "disagreement proves more."
    )


def change_paragraphs(change: "Change") -> Paragraphs:
    def rule(method: str | None, members: list[str] | None) -> str:
        return "no finished task" if members is None else f"{method} ({listed(members, 13)})"

    def limit(share: float | None) -> str:
        return "none" if share is None else f"at most {at_most(share)}"

    def then_and_now(before: str, now: str) -> str:
        return f"Unchanged: {now}." if before == now else f"Was {before}; now {now}."

    rules = (
        rule(change.earlier_method, change.earlier_committee),
        rule(change.method, change.committee),
    )
    labels = "The runs have no finished item in common."
    if change.items_compared and change.labels_changed is not None:
        share = change.labels_changed / change.items_compared
        labels = f"{change.labels_changed:,} of {change.items_compared:,} changed ({share:.1%})."
    limits = limit(change.earlier_certified_error), limit(change.certified_error)
    return [
        ("Rule", then_and_now(*rules)),
        ("Certificate", then_and_now(*limits)),
        ("Labels", labels),
    ]


def _rule(result: Result) -> Paragraphs:
    rule, backwards = result.rule, listed(result.rule.read_backwards, 13)
    if isinstance(rule, CascadeRule):
        return cascade.paragraphs(result)
    if isinstance(rule, WeightedRule):
        weights = sorted(zip(rule.weights.influence(), rule.members, strict=True), reverse=True)
        heaviest = listed([f"{name} {weight:+.2f}" for weight, name in weights], 5)
        text = f"Weighted vote of {counted(len(rule.members), 'labeler')}. Weights: {heaviest}."
        if not rule.members:
            text = f"Always answer {rule.answers[0]}, since no labeler's votes vary."
        why = "negative weight: often wrong, or offsetting another labeler that votes alike"
    else:
        text, why = _committee(rule), "more often wrong than right, so read the other way round"
    return [("Rule", text), ("Flipped", backwards and f"{backwards} ({why}).")]


def _committee(rule: CommitteeRule) -> str:
    if len(rule.members) == 1:
        return f"Follow one labeler: {rule.members[0]}."
    kind = "Majority" if len(rule.answers) <= 2 else "Plurality"
    return f"{kind} vote of a committee of {len(rule.members)}: {', '.join(rule.members)}."


def _committee_passed_over(result: Result) -> str:
    best = result.best_committee
    if isinstance(result.rule, CommitteeRule) or best is None or best.shortfall is None:
        return ""
    return (
        f"The best committee is {', '.join(best.members)}. It would give up about "
        f"{100 * best.shortfall:.1f} points of accuracy, and need only "
        f"{counted(len(best.members), 'vote')} for each item; `--method joint` uses it."
    )


def _worst_case(result: Result) -> str:
    if result.worst_case_error is None or not result.worst_case_asked_for:
        return ""
    figure = (
        f"{at_most(result.worst_case_error)}, however the labelers' errors depend on each other"
    )
    if result.quoted:
        return f"{figure}, for as long as the quoted error rates hold."
    return f"{figure}, if the estimated error rates are right. This is not a guarantee."


def _rivals(certificate: Certificate) -> str:
    skipped = certificate.audit_skipped
    answered = certificate.audit_rows - skipped
    if certificate.audit_errors is None or not answered:
        return ""
    scores = [("this rule", certificate.audit_errors), *certificate.rivals]
    shown = "; ".join(f"{name}: {(errors - skipped) / answered:.1%}" for name, errors in scores)
    return f"Error on the {'answered ' if skipped else ''}audit rows of {shown}."


def _class_errors(certificate: Certificate) -> str:
    """Give plain counts where there is a certificate but no table by class, as with groups."""
    if certificate.by_class or certificate.certified_error is None:
        return ""
    shown = [
        f"{errors} of {rows} ({errors / rows:.0%}) in class {name}"
        if rows
        else f"no rows of class {name}"
        for name, rows, errors in certificate.class_errors
    ]
    return f"Audit rows wrong: {listed(shown, 12)}."
