"""Everything that comes after the search: choosing the rule, certifying it and adding the notes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from msgspec import structs

from votebound_core.cascade.frontier import Costs, fit_cascade
from votebound_core.certificates.audit import certify
from votebound_core.certificates.learned import learned_rows
from votebound_core.committee.greedy import Found
from votebound_core.committee.winner import tie_notes, winning_committee
from votebound_core.data.profiles import profiles, vote_notes
from votebound_core.data.split import Training
from votebound_core.data.task import Task
from votebound_core.data.votes import NONE, Ints, tally
from votebound_core.drift import record_reference
from votebound_core.notes import Note, note
from votebound_core.plan import Plan
from votebound_core.result import BestCommittee, Result
from votebound_core.rules.committee import CommitteeRule
from votebound_core.rules.rivals import rival_rules
from votebound_core.rules.rule import Rule
from votebound_core.rules.weighted import WeightedRule, weighted_rule
from votebound_core.saved_rule import AnyRule
from votebound_core.settings import Settings

ABOUT_AS_GOOD = 0.008  # the estimated accuracy that `auto` gives up to keep a committee
FAR_WORSE = 0.05  # and what it will not give up to keep a cascade


@dataclass(frozen=True, eq=False)
class _Choice:
    """The final rule, and what was found while choosing it. No audit row has a part in this."""

    rule: AnyRule
    reason: Note  # why the rule is of its kind
    notes: tuple[Note, ...] = ()
    worst_case_error: float | None = None
    worst_case_asked_for: bool = False
    best_committee: BestCommittee | None = None
    costs: Costs | None = None


def finish(task: Task, training: Training, settings: Settings, plan: Plan, found: Found) -> Result:
    """Choose the rule from the training rows, and then certify and describe it on the task."""
    choice = _choose(task, training, settings, plan, found)
    rule, counts = choice.rule, tally(task.votes, len(task.classes))
    rivals = rival_rules(task, training, plan.model, rule) if settings.audit else {}
    certificate = certify(task, settings, rule, rivals, counts)
    described = profiles(task, counts)
    scored = tuple(name for name in task.reading.scored if name in rule.members)
    notes = (*certificate.notes, *_rule_notes(task, rule, counts), *choice.notes, *plan.notes)
    return Result(
        rule=rule,
        reason=choice.reason,
        certificate=certificate,
        worst_case_error=choice.worst_case_error,
        worst_case_asked_for=choice.worst_case_asked_for,
        quoted=task.stated_errors is not None,
        best_committee=choice.best_committee,
        costs=choice.costs,
        lps_solved=found.lps_solved,
        notes=(*notes, *vote_notes(task, described, counts), *task.notes),
        items=len(task.gold),
        gold_rows=int((task.gold != NONE).sum()),
        corrected_rows=int((task.true_labels() != task.gold).sum()),
        reading=structs.replace(task.reading, scored=scored),
        roles=task.roles,
        profiles=described,
        settings=settings,
        reference=record_reference(rule, task),
        learned_rows=learned_rows(rule, task),
    )


def _choose(
    task: Task, training: Training, settings: Settings, plan: Plan, found: Found
) -> _Choice:
    """Take the plan's kind of rule, or the weighted vote where `auto` finds that kind too poor."""
    if plan.search:
        return _committee_or_weighted(task, training, settings, plan, found)
    assert plan.model is not None
    if plan.method == "weighted":
        return _Choice(weighted_rule(task, training.order, plan.model), plan.reason)
    cascade = fit_cascade(task, training, plan.model, settings)
    asked_for = settings.method == "cascade" or settings.max_cost is not None
    if asked_for or cascade.costs.shortfall < FAR_WORSE:
        return _Choice(cascade.rule, plan.reason, cascade.notes, costs=cascade.costs)
    return _Choice(weighted_rule(task, training.order, plan.model), note("no_cascade_near"))


def _committee_or_weighted(
    task: Task, training: Training, settings: Settings, plan: Plan, found: Found
) -> _Choice:
    assert plan.search is not None
    winner = winning_committee(
        task, training, settings, plan.method, plan.model, plan.search, found
    )
    worst_case = winner.worst_case_error
    best = BestCommittee(
        members=winner.rule.members, worst_case_error=worst_case, shortfall=winner.shortfall
    )
    ties = tie_notes(training, plan.search, found) if plan.model else ()
    kept = _Choice(winner.rule, plan.reason, (*winner.notes, *ties), worst_case, False, best)
    # A method, a committee, quoted rates, a least size and `plugin` all ask for a committee.
    if plan.reason.code != "dense_votes" or settings.min_size > 1 or settings.estimator == "plugin":
        return replace(kept, worst_case_asked_for=True)
    if winner.about_as_good(ABOUT_AS_GOOD):
        return replace(kept, reason=note("committee_as_good"))
    assert plan.model is not None
    weighted = weighted_rule(task, training.order, plan.model)
    return _Choice(weighted, note("weights_lead"), kept.notes, best_committee=best)


def _rule_notes(task: Task, rule: Rule, counts: Ints) -> Iterator[Note]:
    if not isinstance(rule, CommitteeRule):
        yield note("no_worst_case", rule=rule.noun)
    if isinstance(rule, WeightedRule):
        # A label that goes against every vote is a surprise, so say when the weights do that.
        unanimous = (np.count_nonzero(counts, axis=1) == 1) & (task.true_labels() == NONE)
        answers = rule.predict(rule.evidence_in(task, unanimous))[0]
        if against := int((answers != counts[unanimous].argmax(axis=1)).sum()):
            yield note("against_every_vote", count=against)
