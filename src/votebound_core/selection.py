"""Choosing a task's rule and certifying it, in three steps: prepare, search and finish.

`select` takes them in one process, with no database. A cluster runs the same steps as jobs.
"""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from threadpoolctl import threadpool_limits

from votebound_core.cascade.frontier import Costs, fit_cascade
from votebound_core.certificates.audit import certify
from votebound_core.certificates.classes import likely_classes
from votebound_core.certificates.learned import learned_rows
from votebound_core.committee.greedy import Found
from votebound_core.committee.rates import RatesAlone, measured_labelers, rates_alone
from votebound_core.committee.search import search
from votebound_core.committee.space import SearchPlan, plan_search
from votebound_core.committee.winner import tie_notes, winning_committee
from votebound_core.data.profiles import best_single, profiles, vote_notes
from votebound_core.data.split import Training, training_rows, with_audit
from votebound_core.data.task import Task
from votebound_core.data.votes import NONE, Ints, tally, votes_per_labeler
from votebound_core.drift import record_reference
from votebound_core.errors import InputError, NotApplicableError
from votebound_core.label_model import LabelModel, fit_label_model, fit_stack, likeliest
from votebound_core.limits import MAX_COMMITTEE
from votebound_core.notes import Note, note
from votebound_core.result import BestCommittee, Result
from votebound_core.rules.committee import CommitteeRule, committee_rule
from votebound_core.rules.rule import Rule, reading_for
from votebound_core.rules.weighted import WeightedRule, weighted_rule
from votebound_core.saved_rule import AnyRule
from votebound_core.settings import COMMITTEE_METHODS, Settings

DENSE = 0.75  # the share of cells with a vote from which a few labelers cover enough
# The estimated accuracy that `auto` gives up to the weighted vote, to keep a simpler rule.
COMMITTEE_SHORTFALL = 0.008
CASCADE_SHORTFALL = 0.05
ERROR_WORTH_TEXT = 0.15  # the estimated error from which the text is suggested


def select(task: Task, settings: Settings) -> Result:
    """Choose a rule for a task and certify it."""
    with threadpool_limits(1):  # as in the workers, so that sums come out the same to the last bit
        task = with_audit(task, settings)
        training = training_rows(task)
        plan = prepare(task, training, settings)
        found = search(plan.search.problem, plan.search.space) if plan.search else Found()
        return finish(task, training, settings, plan, found)


def bound(
    task: Task, settings: Settings, committee: tuple[int, ...]
) -> tuple[Result, RatesAlone | None]:
    """Bound and certify the given columns as a committee. Also say what their rates alone prove."""
    _check_committee(committee, settings.method)
    task = with_audit(task, settings)
    training = training_rows(task)
    size = len(committee)
    with threadpool_limits(1):  # as in `select`
        plan = prepare(task, training, settings, committee)
        result = finish(task, training, settings, plan, Found(tuple(range(size)), lps_solved=1))
    if plan.search and plan.search.problem.has_paper_form and size % 2 == 1:
        return result, rates_alone(plan.search.problem.errors.tolist())
    return result, None


def _check_committee(committee: tuple[int, ...], method: str) -> None:
    size = len(committee)
    if len(set(committee)) < size:
        raise InputError("the committee names a labeler twice")
    if not 1 <= size <= MAX_COMMITTEE:
        raise InputError(f"a committee has 1 to {MAX_COMMITTEE} members, not {size}")
    has_committee = method in ("auto", *COMMITTEE_METHODS)
    if not has_committee or (method == "triple" and size != 3):
        raise InputError(f"`--method {method}` does not bound a committee of {size}; use joint")
    if method == "pairwise" and size % 2 == 0:
        raise InputError("`--method pairwise` needs a committee of odd size; use joint")


@dataclass(frozen=True, eq=False)
class Plan:
    """What is learned before the search. Only the committee methods have a search."""

    method: str
    reason: Note
    model: LabelModel | None  # of the votes alone, which is all that the search goes by
    notes: tuple[Note, ...]
    search: SearchPlan | None = None


def prepare(
    task: Task, training: Training, settings: Settings, committee: tuple[int, ...] | None = None
) -> Plan:
    """Plan a task. With `committee` (the task's columns), plan the bound of just those labelers."""
    require_gold(task)
    method, reason = _choose_method(task, training, settings, committee is not None)
    measured, notes = measured_labelers(task, training)
    model = None
    if _needs_label_model(task, training, settings):
        model = fit_label_model(
            training.evidence, training.gold, training.n_classes, training.corrections
        )
    if method not in COMMITTEE_METHODS:
        return Plan(method, reason, model, notes)
    if committee is None and not measured.any():
        raise InputError(" ".join(["no labeler can be measured.", *map(Note.text, notes)]))
    chosen = replace(settings, method=method)
    search = plan_search(task, training, model, chosen, measured, committee)
    return Plan(method, reason, model, (*notes, *search.notes), search)


def _needs_label_model(task: Task, training: Training, settings: Settings) -> bool:
    if task.stated_errors:
        return False
    if settings.method in COMMITTEE_METHODS and (training.gold != NONE).all():
        return settings.audit > 0  # the rates are counted, so the model is only a rival to audit
    return True


def require_gold(task: Task) -> None:
    if task.stated_errors is not None or (task.gold != NONE).any():
        return
    if task.corrections is not None and not task.roles.gold:
        raise InputError(
            "there are no gold labels, only true labels that were not drawn at random, such as "
            "corrections or a review's batches; `votebound sample FILE -n 100` draws rows to label"
        )
    if task.roles.gold:
        raise InputError(
            f"there are no gold labels in {' or '.join(task.roles.gold)}. Fill in the true class "
            "of some random rows there; `votebound sample FILE -n 100` draws such rows"
        )
    raise InputError(
        "there are no gold labels. Put the true class of some random rows in a column named "
        "`label`, or use `--label` or `--gold`; `votebound sample FILE -n 100` draws the rows "
        "to label. Or quote each labeler's error with `--error-rates`"
    )


def _choose_method(
    task: Task, training: Training, settings: Settings, given: bool
) -> tuple[str, Note]:
    """Return the method to use, and why. `given` says that the user has named the committee."""
    method, reason = settings.method, note("asked_for")
    if not task.labelers:
        if method not in ("auto", "weighted") or settings.max_cost is not None:
            raise NotApplicableError("a committee or a cascade needs labelers, and there are none")
        return "weighted", note("no_labelers")
    if method == "auto":
        method, reason = _automatic_method(task, training, settings, given)
    if task.stated_errors and method not in COMMITTEE_METHODS:
        raise InputError(f"`--method {method}` learns from gold labels, not from `--error-rates`")
    if method in ("triple", "pairwise") and training.n_classes > 2:
        raise NotApplicableError(
            f"`--method {method}` is for two classes, but there are {training.n_classes}; "
            "use joint or weighted"
        )
    return method, reason


def _automatic_method(
    task: Task, training: Training, settings: Settings, given: bool
) -> tuple[str, Note]:
    if given:
        return "joint", note("tightest_bound")
    if task.prices or settings.max_cost is not None:
        return "cascade", note("priced" if task.prices else "cost_limited")
    if task.stated_errors:
        return "joint", note("tightest_from_quotes")
    if task.owners is not None:
        return "weighted", note("anonymous_seats")
    cast = votes_per_labeler(training.votes)
    filled = float(cast.sum() / max(1, len(training.votes) * np.count_nonzero(cast)))
    if filled < DENSE:
        return "weighted", note("sparse_votes", filled=filled)
    return "joint", note("dense_votes", filled=filled)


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
    model, stack = plan.model, None
    if model and not training.evidence.is_only_votes:
        stack = fit_stack(model, training.evidence, training.gold, training.corrections)
        model = stack.model
    choice = _choose(task, training, settings, plan, found, model)
    rule = choice.rule
    counts = tally(task.votes, len(task.classes))
    rivals = _rivals(task, training, model, rule) if settings.audit else {}
    likely = counts
    # Content that the rule does not read is not tested, so it may differ on the gold rows.
    if stack and (rule.uses_content if stack.model.content else stack.model.curves):
        likely = likely_classes(task, weighted_rule(task, training.order, stack.model), stack)
    certificate = certify(task, settings, rule, rivals, likely)
    described = profiles(task, counts)
    is_given = plan.reason.code == "tightest_bound"  # the user has named the committee
    notes = (
        *certificate.notes,
        *_rule_notes(task, rule, counts, likely),
        *(() if is_given else _advice_on_text(task, training, settings, model)),
        *choice.notes,
        *plan.notes,
    )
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
        reading=reading_for(rule, task.reading),
        roles=task.roles,
        profiles=described,
        settings=settings,
        reference=record_reference(rule, task),
        learned_rows=learned_rows(rule, task),
    )


def _choose(
    task: Task,
    training: Training,
    settings: Settings,
    plan: Plan,
    found: Found,
    model: LabelModel | None,
) -> _Choice:
    """Take the plan's kind of rule, or the weighted vote where `auto` finds that kind too poor.

    `model` is the label model of all the evidence.
    """
    if plan.search:
        return _committee_or_weighted(task, training, settings, plan, found, model)
    assert model is not None
    if plan.method == "weighted":
        return _Choice(weighted_rule(task, training.order, model), plan.reason)
    cascade = fit_cascade(task, training, model, settings)
    asked_for = settings.method == "cascade" or settings.max_cost is not None
    costs = cascade.costs
    if asked_for or costs.shortfall < _allowed_shortfall(costs, model):
        return _Choice(cascade.rule, plan.reason, cascade.notes, costs=costs)
    reason = note("content_leads" if model.content else "no_cascade_near")
    return _Choice(weighted_rule(task, training.order, model), reason)


def _allowed_shortfall(costs: Costs, model: LabelModel) -> float:
    """Content is free, so a cascade, which cannot read it, must save to be allowed to lose."""
    if not model.content:
        return CASCADE_SHORTFALL
    return CASCADE_SHORTFALL * (
        1 - costs.chosen.cost / costs.ask_all.cost if costs.ask_all.cost else 0
    )


def _committee_or_weighted(
    task: Task,
    training: Training,
    settings: Settings,
    plan: Plan,
    found: Found,
    model: LabelModel | None,
) -> _Choice:
    assert plan.search is not None
    winner = winning_committee(
        task, training, settings, plan.method, plan.model, plan.search, found, model
    )
    worst_case = winner.worst_case_error
    best = BestCommittee(
        members=winner.rule.members, worst_case_error=worst_case, shortfall=winner.shortfall
    )
    ties = tie_notes(training, plan.search, found) if model else ()
    kept = _Choice(
        winner.rule, plan.reason, (*winner.notes, *ties), worst_case, best_committee=best
    )
    # A method, a committee and stated error rates each ask for a committee, and give other reasons.
    automatic = plan.reason.code == "dense_votes"
    if not automatic or settings.min_size > 1 or settings.estimator == "plugin":
        return replace(kept, worst_case_asked_for=True)
    assert model is not None
    weighted, reason = weighted_rule(task, training.order, model), note("weights_lead")
    if winner.about_as_good(COMMITTEE_SHORTFALL):
        # A committee's probabilities know nothing of the confidences, so it has to save some votes.
        if not model.curves or len(winner.rule.members) < len(weighted.members):
            return replace(kept, reason=note("committee_as_good"))
        reason = note("confidences_count")
    return _Choice(weighted, reason, kept.notes, best_committee=best)


def _rule_notes(task: Task, rule: Rule, counts: Ints, likely: Ints) -> Iterator[Note]:
    if task.evidence.has_content and not rule.uses_content:
        code = "content_useless" if isinstance(rule, WeightedRule) else "content_unread"
        yield note(code, rule=rule.noun, content="text" if task.texts else "embeddings")
    if not isinstance(rule, CommitteeRule):
        yield note("no_worst_case", rule=rule.noun)
    if isinstance(rule, WeightedRule):
        # A label that goes against every vote is a surprise, so say when the weights do that.
        unanimous = (np.count_nonzero(counts, axis=1) == 1) & (task.true_labels() == NONE)
        if rule.reads_more_than_votes:
            code, answers = "votes_outweighed", likely[unanimous].argmax(axis=1)
        else:
            code, answers = "against_every_vote", rule.predict(rule.evidence_in(task, unanimous))[0]
        if against := int((answers != counts[unanimous].argmax(axis=1)).sum()):
            yield note(code, count=against)


def _advice_on_text(
    task: Task, training: Training, settings: Settings, model: LabelModel | None
) -> Iterator[Note]:
    """Suggest the text where the votes leave much in doubt.

    The audit has no say, or following the advice would be a choice made on its rows.
    """
    may_read_text = settings.method in ("auto", "weighted") and settings.max_cost is None
    if model and may_read_text and task.roles.unused_text and not task.evidence.has_content:
        sure = likeliest(model.probabilities, training.evidence, training.n_classes)[1]
        if (error := float(1 - sure.mean())) >= ERROR_WORTH_TEXT:
            options = " ".join(f"--text {shlex.quote(name)}" for name in task.roles.unused_text)
            yield note("text_may_help", error=error, options=options)


def _rivals(
    task: Task, training: Training, model: LabelModel | None, chosen: Rule
) -> dict[str, Rule]:
    """Return the obvious other rules by name, learned from the same rows as the chosen rule."""
    if not (everyone := range(len(task.labelers))):
        return {}
    rivals: dict[str, Rule] = {"plain majority": committee_rule(task, training.order, everyone)}
    if (training.gold != NONE).any():
        best, flipped = best_single(training.votes, training.gold, len(training.order), 0)
        single = committee_rule(task, training.order, [best], [best] if flipped else [])
        rivals[f"best single labeler ({task.labelers[best]})"] = single
    if model and not isinstance(chosen, WeightedRule):
        rivals["weighted vote"] = weighted_rule(task, training.order, model)
    return rivals
