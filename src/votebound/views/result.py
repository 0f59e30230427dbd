"""A task's result in plain words: what was read, the rule, its certificate and its notes."""

from collections.abc import Sequence

from votebound.views import Paragraphs, Section, TextTable, cascade
from votebound_core.certificates.audit import Certificate
from votebound_core.data.task import Roles
from votebound_core.result import Result
from votebound_core.rules.cascade import CascadeRule
from votebound_core.rules.committee import CommitteeRule
from votebound_core.rules.rule import Rule
from votebound_core.rules.weighted import WeightedRule
from votebound_core.settings import Settings
from votebound_core.wording import at_least, at_most, counted, level, listed

# The codes of notes that a summary can do without. The JSON and SQL keep them all.
ON_THE_WORST_CASE = {"no_worst_case", "rates_contradict"}
ON_THE_SEARCH = {"tied", "shortlisted", "sampled", "infeasible"}
UNDER_READ = {"left_out"}
CLOSE = 0.02  # a committee that gives up less estimated accuracy than this is worth naming
CROWD_COVERAGE = 0.5  # in a crowd, no labeler votes on this share of the items


def result_section(name: str, result: Result) -> Section:
    """Give what was read, the rule, the guarantee, and then what is not guaranteed."""
    labelers = [profile.labeler for profile in result.profiles]
    hidden = set(UNDER_READ)
    if not result.worst_case_asked_for:
        hidden |= ON_THE_WORST_CASE
    if not committees_matter(result):
        hidden |= ON_THE_SEARCH
    paragraphs = [
        ("Read", what_was_read(result.roles, result.rule.classes, labelers)),
        *_rule(result),
        ("Method", _method(result)),
        ("Committee", _committee_passed_over(result)),
        ("Certificate", certificate_sentence(result.certificate, "set aside for this audit")),
        ("Worst case", _worst_case(result)),
        ("Not certified", _rivals(result)),
        ("By class", _class_errors(result.certificate)),
        *(("Note", note.text()) for note in result.notes if note.code not in hidden),
    ]
    tables = class_table(result.certificate)
    if result.costs and len(labelers) > 1:
        tables.append(cascade.frontier_table(result))
    heading = f"{name}: {sizes(result.items, len(labelers), result.gold_rows)}"
    if result.corrected_rows:
        heading += f", {counted(result.corrected_rows, 'correction')}"
    return Section(heading, [(label, text) for label, text in paragraphs if text], tables)


def committees_matter(result: Result) -> bool:
    """Say whether the reader has a use for the search: a committee won, or could be wanted."""
    if len(result.profiles) == 1:
        return False
    if isinstance(result.rule, CommitteeRule):
        return True
    best = result.best_committee
    if best is None or best.shortfall is None or result.reason.code == "confidences_count":
        return False
    size_given = result.settings is not None and result.settings.max_size != Settings().max_size
    return size_given or best.shortfall < CLOSE


def sizes(items: int, labelers: int, gold: int) -> str:
    counts = counted(items, "item"), counted(labelers, "labeler"), counted(gold, "gold label")
    return ", ".join(counts)


def what_was_read(roles: Roles, classes: Sequence[str], labelers: Sequence[str]) -> str:
    if not roles.layout:  # a result of schema 0001, or made-up data
        return ""
    parts = {
        "Ids": "row numbers" if roles.id is None else f"column {roles.id}",
        "Gold": listed(roles.gold) or "none",
        "Groups": roles.group and f"column {roles.group}",
        "Classes": listed(classes, 12),
        "Labelers": listed(labelers, 12) or "none",
        "Confidences": listed(roles.confidences, 12),
        "Text": listed(roles.text),
        "Embeddings": roles.embeddings,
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


def _rule(result: Result) -> Paragraphs:
    rule, backwards = result.rule, listed(result.rule.read_backwards, 13)
    if isinstance(rule, CascadeRule):
        return cascade.paragraphs(result)
    if isinstance(rule, WeightedRule):
        weights = sorted(zip(rule.weights.influence(), rule.members, strict=True), reverse=True)
        heaviest = listed([f"{name} {weight:+.2f}" for weight, name in weights], 5)
        text = f"Weighted vote of {what_it_reads(rule)}. Weights: {heaviest}."
        if not rule.members and rule.uses_content:
            text = f"Label from {what_it_reads(rule)} alone, as learned from the gold."
        elif not rule.members:
            cause = "no labeler's votes vary" if result.profiles else "nothing better was learned"
            text = f"Always answer {rule.answers[0]}, since {cause}."
        why = "negative weight: often wrong, or offsetting another labeler that votes alike"
    else:
        text, why = _committee(rule), "more often wrong than right, so read the other way round"
    return [("Rule", text), ("Flipped", backwards and f"{backwards} ({why}).")]


def what_it_reads(rule: Rule) -> str:
    """Name the evidence, as in "3 labelers, their confidences and the text"."""
    members, confident = len(rule.members), len(rule.members_with_confidence)
    confidences = "its confidence" if members == 1 else "their confidences"
    parts = {
        counted(members, "labeler"): members or not rule.uses_content,
        confidences if confident == members else f"the confidences of {confident:,}": confident,
        "the text": rule.uses_text,
        "the embeddings": rule.embedding_size,
    }
    *others, last = (name for name, is_read in parts.items() if is_read)
    return f"{', '.join(others)} and {last}" if others else last


def _committee(rule: CommitteeRule) -> str:
    if len(rule.members) == 1:
        return f"Follow one labeler: {rule.members[0]}."
    kind = "Majority" if len(rule.answers) <= 2 else "Plurality"
    return f"{kind} vote of a committee of {len(rule.members)}: {', '.join(rule.members)}."


def _method(result: Result) -> str:
    """Say why the rule is of its kind, where another kind was a real choice."""
    won_by_far = result.reason.code == "weights_lead" and not committees_matter(result)
    too_sparse = result.reason.code == "sparse_votes" and _is_crowd(result)
    if len(result.profiles) <= 1 or won_by_far or too_sparse:
        return ""
    return f"{result.rule.method}, because {result.reason.text()}."


def _is_crowd(result: Result) -> bool:
    return all(profile.coverage < CROWD_COVERAGE for profile in result.profiles)


def _committee_passed_over(result: Result) -> str:
    if isinstance(result.rule, CommitteeRule) or not committees_matter(result):
        return ""
    best = result.best_committee
    assert best is not None and best.shortfall is not None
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


def _rivals(result: Result) -> str:
    certificate = result.certificate
    skipped = certificate.audit_skipped
    answered = certificate.audit_rows - skipped
    if certificate.audit_errors is None or not answered:
        return ""
    rivals = [rival for rival in certificate.rivals if _worth_comparing(result, *rival)]
    scores = [("this rule", certificate.audit_errors), *rivals]
    shown = "; ".join(f"{name}: {(errors - skipped) / answered:.1%}" for name, errors in scores)
    return f"Error on the {'answered ' if skipped else ''}audit rows of {shown}."


def _worth_comparing(result: Result, rival: str, errors: int) -> bool:
    """Leave out a rival that is the rule under another name, and one voter out of a crowd."""
    rule = result.rule
    if rival.startswith("best single") and len(rule.members) > 1 and _is_crowd(result):
        return False
    if errors != result.certificate.audit_errors or rival.startswith("always answering"):
        return True
    if rule.reads_more_than_votes:
        return len(result.profiles) > 1 or rival != "plain majority"
    if len(result.profiles) == 1:
        return False
    if len(rule.members) == 1:
        return rival != f"best single labeler ({rule.members[0]})"
    if rival == "plain majority" and isinstance(rule, CommitteeRule):
        return len(rule.members) < len(result.profiles) or bool(rule.read_backwards)
    return True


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
