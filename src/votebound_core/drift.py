"""Noticing, without labels, that a saved rule's members vote differently on new items.

A saved rule keeps a reference distribution of its members' votes, and the `usual_ranges` of what
else it reads. Each rate in it is compared with the same rate on new items by a likelihood-ratio
test (G-test) with Yates's continuity correction and a Bonferroni correction. Counts of grouped rows
are divided by Kish's design effect.

The result is a warning and no guarantee; docs/method.md says what it can see. `Watch` applies
this to members that are asked in turn, and also says when their missing votes are an outage.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import combinations
from math import inf, log
from statistics import NormalDist

import numpy as np
from msgspec import Struct, structs

from votebound_core.certificates.binomial import lower_limit, upper_limit
from votebound_core.certificates.groups import shared_groups
from votebound_core.data.evidence import Evidence
from votebound_core.data.task import Task
from votebound_core.data.votes import (
    NONE,
    Codes,
    Floats,
    Ints,
    Mask,
    Votes,
    cast_votes,
    dense,
    held_cells,
    take_columns,
    tally,
    votes_per_labeler,
)
from votebound_core.errors import InputError
from votebound_core.limits import MAX_COMMITTEE, MAX_ITEMS
from votebound_core.notes import Note, note
from votebound_core.rules.cascade import CascadeRule
from votebound_core.rules.committee import CommitteeRule
from votebound_core.rules.labels import member_evidence
from votebound_core.rules.rule import Rule, with_classes_of
from votebound_core.usual_ranges import Subject, UsualRange, counted_again, range_note, usual_ranges

MOST_CELLS, LEAST_ROWS = 4_000_000, 2000  # a larger table is described by random rows
CONTENT_ROWS = 5000  # the most that describe a table to a rule that reads text or embeddings
MOST_PAIRED = 15  # a rule of up to this many members remembers the disagreement of every pair
PLURALITY_FROM = 10  # from this many, it remembers each member's with the others' plurality
PLURALITY_MOVED = 0.25  # the share of a member's change that may show in the others' rates
CLUSTER_MEMBERS, CLUSTER_CLASSES = 12, 3  # the commonest show how alike the rows of a group are
LEVEL = 0.002  # the probability of a false alarm, shared by the rates of one kind
LEAST_CHANGE = 0.02  # a rate must move by this much,
LEAST_EFFECT = 0.07  # and by this many standard deviations of one row
LEAST_SHIFT = 0.1  # the share of the rows that must have moved into or out of a usual range
HINT = 2.0  # a change of this many standard errors raises no alarm, but can explain one
MIX_UNDERSTATED = 2.0  # a rule that errs shows less of a shift in the classes than there is
MIX_SUPPORT = 1 / 8  # the share of a shift's chi-square that the other members must show
ALWAYS, SILENT = 0.9, 0.01  # the coverage of a member that always votes, and of a silent one
SILENCE_LEVEL = 1e-4  # a few empty rows are silence only if they are this unlikely
OUTAGE_LEVEL = 0.001  # the probability of a false outage in one call, on independent items
MOST_MISSING = 0.9  # the share of missing votes that is allowed where nothing is known


class Clustering(Struct, frozen=True, kw_only=True):
    """How much the rows of one group have in common."""

    group_size: float = 1.0  # that of a random row's group, on average
    votes: float = 0.0  # the highest correlation within groups of a member's votes
    disagreements: float = 0.0  # the same, of two members' disagreeing


class VoteReference(Struct, frozen=True, kw_only=True):
    """How a rule's members vote, in counts of rows. Members and classes are in the rule's order."""

    asked: tuple[int, ...]  # for each member, the rows that reach it
    votes: tuple[tuple[int, ...], ...]  # for each member, its votes for each class
    answers: tuple[int, ...]  # the rule's answers of each class
    # Two members, the rows on which both vote, and those on which they disagree.
    pairs: tuple[tuple[int, int, int, int], ...] = ()
    # For each member, its votes on rows where the others have a plurality, and those against it.
    against_rest: tuple[tuple[int, int], ...] = ()
    ranges: tuple[UsualRange, ...] = ()
    clustering: Clustering | None = None
    # A committee's counts once more, for when its members are asked only until a row is settled.
    in_turn: "VoteReference | None" = None

    def check(self, rule: Rule) -> None:
        """Check the counts, which may come from a file that someone has edited."""
        members, classes = len(rule.members), len(rule.classes)
        disagreements = [pair[2:] for pair in self.pairs] + list(self.against_rest)
        if not (
            len(self.asked) == len(self.votes) == members
            and len(self.against_rest) == (members if members >= PLURALITY_FROM else 0)
            and (disagreements or members <= 1)
            and all(len(each) == classes and min(each) >= 0 for each in (self.answers, *self.votes))
            and all(sum(each) <= rows for each, rows in zip(self.votes, self.asked, strict=True))
            and all(0 <= first < second < members for first, second, _, _ in self.pairs)
            and all(0 <= differ <= both <= MAX_ITEMS for both, differ in disagreements)
            and max(self.asked + self.answers) <= MAX_ITEMS
            and all(each.fits(members) for each in self.ranges)
        ):
            raise InputError("the saved rule is damaged: its vote counts do not fit its members")
        if self.in_turn:
            self.in_turn.check(rule)


def record_reference(rule: Rule, task: Task) -> VoteReference:
    """Count what a saved rule remembers."""
    members = len(rule.members)
    pairs = list(combinations(range(members), 2)) if members <= MOST_PAIRED else []
    reference = _count(rule, task, pairs, in_turn=False)
    if isinstance(rule, CommitteeRule) and members <= MAX_COMMITTEE:
        return structs.replace(reference, in_turn=_count(rule, task, pairs, in_turn=True))
    return reference


def reached_evidence(rule: Rule, task: Task, in_turn: bool = False) -> tuple[Evidence, Ints]:
    """Return the members' evidence, with votes only where a row reaches them, and how many do.

    No row reaches a member that has no column, nor the members after it in a cascade. With
    `in_turn`, a committee's row reaches no more members once its answer is settled.
    """
    task = with_classes_of(rule, task)
    present = np.isin(rule.members, task.labelers)
    evidence = member_evidence(rule, task)
    if len(task.classes) > len(rule.classes):
        evidence = evidence.recoded(tuple(range(len(rule.classes))))
    if isinstance(rule, CascadeRule):
        asked = rule.members_asked(evidence.recoded(rule.order))
    elif in_turn:
        needs = [rule.needs_next(evidence.of_labelers(range(at))) for at in range(len(present))]
        asked = np.sum(needs, axis=0)
    else:
        return evidence, len(evidence) * present
    reached = (np.arange(len(present)) < asked[:, None]) & np.logical_and.accumulate(present)
    votes = np.where(reached, dense(evidence.votes), np.int8(NONE))
    return replace(evidence, votes=votes), np.count_nonzero(reached, axis=0)


def _count(
    rule: Rule,
    task: Task,
    pairs: list[tuple[int, int]],
    in_turn: bool,
    ranges: tuple[UsualRange, ...] | None = None,
) -> VoteReference:
    """`ranges` are those of an earlier count, with which this one will be compared."""
    task, n_classes = _random_rows(task, rule), len(rule.classes)
    evidence, asked = reached_evidence(rule, task, in_turn)
    votes = evidence.votes
    _, members, codes = cast_votes(votes)
    by_class = np.bincount(members * n_classes + codes, minlength=len(asked) * n_classes)
    complete = set(rule.members) <= set(task.labelers)
    answers = rule.predict(evidence)[0] if complete else np.zeros(0, dtype=int)
    columns = dense(votes).T.copy() if pairs else np.zeros((0, 0), dtype=np.int8)
    pair_counts = []
    for first, second in pairs:
        differ, both = _disagreements(columns[first], columns[second])
        pair_counts.append((first, second, int(both.sum()), int(differ.sum())))
    against_rest: tuple[tuple[int, int], ...] = ()
    if len(asked) >= PLURALITY_FROM:  # with a member missing, the plurality is another one
        against_rest = _against_rest(votes, n_classes) if complete else ((0, 0),) * len(asked)
    groups = shared_groups(task)
    ranges = (
        usual_ranges(rule, evidence) if ranges is None else counted_again(ranges, rule, evidence)
    )
    return VoteReference(
        asked=tuple(asked.tolist()),
        votes=tuple(map(tuple, by_class.reshape(-1, n_classes).tolist())),
        answers=tuple(np.bincount(answers, minlength=n_classes).tolist()),
        pairs=tuple(pair_counts),
        against_rest=against_rest,
        ranges=ranges,
        clustering=None if groups is None else _clustering(votes, groups),
    )


def _random_rows(task: Task, rule: Rule) -> Task:
    """Cut a large task down to as many rows as can show any change that matters."""
    rows = len(task.gold)
    width = min(len(rule.members), held_cells(task.votes) / max(1, rows))
    most = max(LEAST_ROWS, int(MOST_CELLS / (width + len(rule.classes))))
    if rule.uses_content:
        most = min(most, CONTENT_ROWS)
    if rows <= most:
        return task
    kept = np.sort(np.random.default_rng(0).choice(rows, most, replace=False))
    groups = None if task.groups is None else task.groups[kept]
    gold = task.gold[kept]
    return task.with_evidence(task.evidence[kept], gold=gold, corrections=None, groups=groups)


def _disagreements(first: Codes, second: Codes) -> tuple[Mask, Mask]:
    """Return the rows on which two members disagree, and those on which both vote."""
    both = (first != NONE) & (second != NONE)
    return both & (first != second), both


def _against_rest(votes: Votes, n_classes: int) -> tuple[tuple[int, int], ...]:
    """Count each member's votes on rows where the others have a plurality, and those against it."""
    items, members, codes = cast_votes(votes)
    # Taking one vote away can change the lead only among a row's three commonest classes.
    counts = np.pad(tally(votes, n_classes), ((0, 0), (0, 2)))
    ranked = np.argsort(-counts, axis=1, kind="stable")[:, :3].astype(np.int8)
    top = np.take_along_axis(counts, ranked, axis=1)
    top, ranked = top.T.take(items, axis=1), ranked.T.take(items, axis=1)
    first, second, third = top - (ranked == codes)
    leads = [first > np.maximum(second, third), second > np.maximum(first, third)]
    plurality = np.select(leads, [ranked[0], ranked[1]], NONE)
    differ, both = (
        np.bincount(members[each], minlength=votes.shape[1]).tolist()
        for each in _disagreements(codes, plurality)
    )
    return tuple(zip(both, differ, strict=True))


def _clustering(votes: Votes, groups: Ints) -> Clustering:
    busiest = np.argsort(-votes_per_labeler(votes), kind="stable")[:CLUSTER_MEMBERS]
    columns = dense(take_columns(votes, busiest)).T.copy()
    commonest = np.argsort(-np.bincount(columns[columns != NONE]), kind="stable")[:CLUSTER_CLASSES]
    events = [(column != NONE, np.ones(len(groups), dtype=bool)) for column in columns]
    events += [(column == code, column != NONE) for column in columns for code in commonest]
    disagreements = (_disagreements(*pair) for pair in combinations(columns, 2))
    return Clustering(
        group_size=round(float(np.bincount(groups)[groups].mean()), 2),
        votes=_highest_correlation(events, groups),
        disagreements=_highest_correlation(disagreements, groups),
    )


def _highest_correlation(events: Iterable[tuple[Mask, Mask]], groups: Ints) -> float:
    """Each event is given as the rows where it happens, and those where it could."""
    highest = 0.0
    for happens, could in events:
        if 0 < happens.sum() < could.sum():
            rate = happens.sum() / could.sum()
            rows, excess = np.bincount(groups, could), np.bincount(groups, happens - rate * could)
            products = excess @ excess / (rate * (1 - rate)) - rows.sum()
            highest = max(highest, products / max(1, rows @ (rows - 1)))
    return round(min(1.0, float(highest)), 4)


class _Rates:
    """Rates of one kind, before and now, with the test of each for a change."""

    def __init__(self, hits: Ints, trials: Ints, design_effects: list[float]) -> None:
        """Each argument has two entries, before and now."""
        self.before, self.now = hits / np.maximum(trials, 1)
        self.size = np.abs(self.now - self.before)
        old, new = (np.maximum(trials[at] / design_effects[at], 1e-9) for at in range(2))
        pooled = (self.before * old + self.now * new) / (old + new)
        excess = np.maximum(self.size * old * new / (old + new) - 0.5, 0)
        excess *= np.sign(self.now - self.before)
        log_ratio = _divergence(pooled - excess / old, pooled) * old
        log_ratio += _divergence(pooled + excess / new, pooled) * new
        self.z = np.sqrt(2 * np.maximum(log_ratio, 0)) * np.sign(excess)  # in standard errors
        self.tested = max(1, int(np.sum((pooled > 0) & (pooled < 1))))

    def alarms(self, allowed: float = 0.0) -> Mask:
        """Say which changes are significant, and large even after what is `allowed`."""
        mean = (self.before + self.now) / 2
        least = np.maximum(LEAST_CHANGE, LEAST_EFFECT * np.sqrt(mean * (1 - mean)))
        significant = np.abs(self.z) >= -NormalDist().inv_cdf(LEVEL / 2 / self.tested)
        return significant & (self.size >= least + allowed)

    def values(self, at: int | tuple[int, int]) -> dict[str, float]:
        return {"before": float(self.before[at]), "now": float(self.now[at])}


def _divergence(rate: Floats, other: Floats) -> Floats:
    """Return the Kullback-Leibler divergence between two Bernoulli distributions."""
    rate, other = np.clip(rate, 1e-12, 1 - 1e-12), np.clip(other, 1e-12, 1 - 1e-12)
    return rate * np.log(rate / other) + (1 - rate) * np.log((1 - rate) / (1 - other))


class Drift(Struct, frozen=True, kw_only=True):
    # The members that have changed, and how, in the rule's order; then the text and the embeddings.
    changed: dict[str, Note] = {}
    silent: tuple[str, ...] = ()  # those of them that always voted and now do not
    class_mix: Note | None = None  # a shift in the items, for which no member is blamed

    @property
    def notes(self) -> tuple[Note, ...]:
        changes = tuple(self.changed.values())
        return (*changes, self.class_mix) if self.class_mix else changes


def find_drift(reference: VoteReference, rule: Rule, task: Task, in_turn: bool = False) -> Drift:
    """Compare a task's votes with the reference. Members with no column are passed over.

    `in_turn` says that the reference is a `VoteReference.in_turn`, and that the votes are like it.
    """
    reference.check(rule)
    in_turn = in_turn or isinstance(rule, CascadeRule)
    new = _count(rule, task, [pair[:2] for pair in reference.pairs], in_turn, reference.ranges)
    comparison = _Comparison(rule, reference, new, in_turn)
    found = comparison.changed_members()
    content = {name: each for name, each in comparison.shifted.items() if isinstance(name, str)}
    # Asked in turn, a changed member sends other rows onward, which explains the other answers.
    return Drift(
        changed={rule.members[at]: found[at] for at in sorted(found)} | content,
        silent=tuple(rule.members[at] for at in found if found[at].code == "member_silent"),
        class_mix=None if in_turn and found else comparison.class_mix,
    )


class _Comparison:
    """Every rate of a reference, set beside the same rate on new items."""

    def __init__(self, rule: Rule, old: VoteReference, new: VoteReference, in_turn: bool) -> None:
        asked, votes = np.array([old.asked, new.asked]), np.array([old.votes, new.votes])
        votes = votes.reshape(2, -1, len(rule.classes))  # a rule may have no members
        cast, answers = votes.sum(axis=2), np.array([old.answers, new.answers])
        pairs = np.array([old.pairs, new.pairs], dtype=int).reshape(2, -1, 4)
        rest = np.array([old.against_rest, new.against_rest], dtype=int).reshape(2, -1, 2)
        by_votes, by_disagreements, by_groups = _design_effects(old, new)
        self.rule, self.in_turn = rule, in_turn
        self.present = asked[1] > 0
        self.ends = pairs[0, :, :2].T  # the first and the second member of each pair
        self.coverage = _Rates(cast, asked, by_votes)
        self.shares = _Rates(votes, cast[..., None], by_votes)
        self.answers = _Rates(answers, answers.sum(axis=1, keepdims=True), by_votes)
        self.pairs = _Rates(pairs[..., 3], pairs[..., 2], by_disagreements)
        self.rest = _Rates(rest[..., 1], rest[..., 0], by_disagreements)
        self.class_mix = self._class_mix()
        # No rate moves by more than the share of the items that have moved to other classes.
        self.allowed = MIX_UNDERSTATED * self.answers.size.sum() / 2 if self.class_mix else 0.0
        self.shifted = self._shifted(old.ranges, new.ranges, by_groups)
        missing = (asked[0] - cast[0] + 1) / (asked[0] + 2)  # by Laplace's rule of succession
        unlikely = missing ** (asked[1] - cast[1]) < SILENCE_LEVEL
        self.silent = unlikely & (missing <= 1 - ALWAYS) & (self.coverage.now <= SILENT)

    def changed_members(self) -> dict[int, Note]:
        """Name the member with the most evidence, set aside all that it explains, and repeat."""
        found = {}
        for at in np.flatnonzero(self.silent).tolist():
            found[at] = self._note("member_silent", at, **self.coverage.values(at))
            if self.in_turn:  # rows that the later members were never given now reach them
                break
        own_z, own_notes = self._own_changes()
        unsure = [(at, each) for at, each in self.shifted.items() if isinstance(at, int)]
        for at, each in unsure[:1] if self.in_turn else unsure:
            found.setdefault(at, own_notes.get(at, each))
        while True:
            unexplained = self.present.copy()
            unexplained[list(found)] = False
            if self.in_turn and found:
                unexplained[min(found) :] = False
            pairs = unexplained[self.ends].all(axis=0)
            pair_alarms = pairs & self.pairs.alarms(self.allowed)
            suspects = own_z > 0
            suspects[self.ends[:, pair_alarms]] = True
            evidence = own_z + self._pair_evidence(pairs)
            if len(self.rest.z):
                moved = np.maximum(self.rest.size, self.coverage.size)[list(found)].sum()
                suspects |= self.rest.alarms(self.allowed + PLURALITY_MOVED * moved)
                evidence += np.abs(self.rest.z)
            evidence *= suspects & unexplained
            if not evidence.any():
                return found
            if self.in_turn:  # an earlier member's change explains those found after it
                found = {at: each for at, each in found.items() if self.silent[at]}
            worst = np.flatnonzero(np.isclose(evidence, evidence.max())).tolist()
            for at in worst:
                found[at] = own_notes.get(at) or self._disagreement_note(at, pair_alarms, worst)

    def _shifted(
        self, old: tuple[UsualRange, ...], new: tuple[UsualRange, ...], design_effects: list[float]
    ) -> dict[Subject, Note]:
        """Find what has left its usual range, or crowded into it, and say where it went."""
        rows = np.array([[each.rows for each in side] for side in (old, new)]).reshape(2, -1, 4)
        rates = _Rates(rows, rows.sum(axis=2, keepdims=True), design_effects)
        alarms = rates.alarms(self.allowed) & (rates.size >= LEAST_SHIFT)
        notes = {}
        for at in np.flatnonzero(alarms.any(axis=1)).tolist():
            place = int((rates.now - rates.before)[at].argmax())
            notes[old[at].subject] = range_note(
                self.rule, old[at], place, rates.values((at, place))
            )
        return notes

    def _own_changes(self) -> tuple[Floats, dict[int, Note]]:
        """Find the changes that a member's votes show by themselves, as z-scores and notes."""
        notes = {}
        shares = np.abs(self.shares.z) * self.shares.alarms(self.allowed)
        coverage = np.abs(self.coverage.z) * self.coverage.alarms(self.allowed)
        # Only members that are asked about the same items can show that those have not shifted.
        alone = self.present.sum() == 1 or self.in_turn
        code = "member_share_or_mix" if alone else "member_share"
        for at in np.flatnonzero(shares.any(axis=1)).tolist():
            top = int((shares[at] + 1e-6 * np.sign(self.shares.z[at])).argmax())  # prefer a rise
            values = self.shares.values((at, top))
            notes[at] = self._note(code, at, answer=self.rule.classes[top], **values)
        for at in np.flatnonzero(coverage).tolist():
            notes[at] = self._note("member_coverage", at, **self.coverage.values(at))
        return np.maximum(shares.max(axis=1), coverage), notes

    def _pair_evidence(self, pairs: Mask) -> Floats:
        """Combine the z-scores of each member's pairs, among these, by Stouffer's method."""
        z = self.pairs.z
        if len(self.rule.answers) == 2 and not isinstance(self.rule, CascadeRule):
            z = np.where(self.pairs.before > 0.5, -z, z)  # noise moves each rate toward a half
        ends, members = self.ends[:, pairs].ravel(), len(self.present)
        total = np.bincount(ends, np.tile(z[pairs], 2), members)
        return np.abs(total) / np.sqrt(np.maximum(np.bincount(ends, minlength=members), 1))

    def _disagreement_note(self, at: int, pair_alarms: Mask, equals: list[int]) -> Note:
        its_alarms = pair_alarms & (self.ends == at).any(axis=0)
        if not its_alarms.any():
            return self._note("member_disagrees_with_rest", at, **self.rest.values(at))
        pair = int((np.abs(self.pairs.z) * its_alarms).argmax())
        other = int(self.ends[:, pair].sum()) - at
        code = "one_of_two_changed" if other in equals else "member_disagrees"
        return self._note(code, at, other=self.rule.members[other], **self.pairs.values(pair))

    def _note(self, code: str, at: int, **values: str | float) -> Note:
        return note(code, member=self.rule.members[at], **values)

    def _class_mix(self) -> Note | None:
        """The mix has shifted if the answers have, and the most changed member is not the cause."""
        shift = np.abs(self.answers.z).max()
        # A member that stops voting or starts is no sign of a shift, unless it votes for one class.
        one_class = self.shares.before.max(axis=1) > ALWAYS
        moved = np.maximum(np.abs(self.shares.z).max(axis=1), np.abs(self.coverage.z) * one_class)
        moved = np.sort(moved[self.present])
        if not self.answers.alarms().any():
            if shift < HINT or not (self.shares.alarms().any() or self.coverage.alarms().any()):
                return None
            shift = moved[-1]
        if (moved[:-1] ** 2 - 1).sum() < MIX_SUPPORT * shift**2:
            return None
        code = int(self.answers.z.argmax())
        return note("class_mix", answer=self.rule.classes[code], **self.answers.values(code))


def _design_effects(old: VoteReference, new: VoteReference) -> list[list[float]]:
    """Return how many rows are worth one independent row, before and now.

    The lists are for votes, for disagreements, and for what a group's rows may wholly share, such
    as their text. Items that come without their groups are taken to be grouped as the others are.
    """
    known = [each.clustering for each in (old, new) if each.clustering] or [Clustering()]
    sizes = [
        min((each.clustering or known[0]).group_size, max((*each.asked, sum(each.answers))))
        for each in (old, new)
    ]
    correlations = max(each.votes for each in known), max(each.disagreements for each in known), 1
    return [[1 + max(0, size - 1) * c for size in sizes] for c in correlations]


@dataclass(frozen=True)
class Watch:
    """What is expected of a rule's members, in one call about `items` items."""

    rule: Rule
    reference: VoteReference | None
    items: int

    def __post_init__(self) -> None:
        if self.reference is not None:
            self.reference.check(self.rule)

    def run_limit(self, at: int, rows: int, asked: int, missed: int) -> float:
        """Return how many missing votes in a row are too many for chance.

        The member is needed on `rows` items. Before the run, it was asked about `asked` of them
        and gave no vote on `missed`.
        """
        so_far = missed / max(1, asked)
        if self.reference is None:
            rate = min(self._upper(missed, asked), max(so_far, MOST_MISSING))
        else:
            usual, most = self._usual_missing(at, rows)
            rate = max(so_far, most)
            if usual > 1 - ALWAYS:  # sorted items may have left all its abstentions for the end
                rate = max(rate, (most * rows - missed) / (rows - asked))
        # A run may start at any of the rows.
        return log(self._level / rows) / log(rate) if rate < 1 else inf

    def drift(self, evidence: Evidence, asked: Mask) -> Drift:
        """Compare the evidence with the reference, on the rows that each member was asked about."""
        rule, reference, votes = self.rule, self.reference, dense(evidence.votes)
        if reference is None or not len(votes):
            return Drift()
        no_gold = np.full(len(votes), NONE, np.int8)
        task = Task("", rule.members, rule.classes, votes, no_gold).with_evidence(evidence)
        if reference.in_turn or rule.method == "cascade":
            return find_drift(reference.in_turn or reference, rule, task, in_turn=True)
        # This reference is of all the items, so it describes only the members asked about all.
        whole = int(asked.all(axis=0).sum())
        task = task.with_evidence(
            task.evidence.of_labelers(range(whole)), labelers=rule.members[:whole]
        )
        drift = find_drift(reference, rule, task)
        if drift.changed:  # the later members got other rows than usual
            return drift
        later = range(whole, len(rule.members))
        lost = {rule.members[at]: self._lost_votes(at, votes[asked[:, at], at]) for at in later}
        return structs.replace(drift, changed={name: each for name, each in lost.items() if each})

    def _lost_votes(self, at: int, votes: Codes) -> Note | None:
        """Say if a member missed more votes on some of the items than it used to on all."""
        missed, (usual, most) = int(np.sum(votes == NONE)), self._usual_missing(at, self.items)
        if lower_limit(missed, self.items, 1 - self._level) <= most:
            return None
        rates = {"before": 1 - usual, "now": 1 - missed / len(votes)}
        if rates["before"] - rates["now"] < LEAST_CHANGE:
            return None
        return note("member_coverage", member=self.rule.members[at], **rates)

    @property
    def _level(self) -> float:
        """Each member can raise a false alarm in two ways: by its estimated rate, or by a run."""
        return OUTAGE_LEVEL / 2 / len(self.rule.members)

    def _upper(self, missed: int, asked: int) -> float:
        return upper_limit(missed, asked, 1 - self._level)

    def _usual_missing(self, at: int, rows: int) -> tuple[float, float]:
        """Return the share of votes that a member used to miss, and the most it may on its rows."""
        assert self.reference is not None
        reference = self.reference.in_turn or self.reference
        asked = reference.asked[at]
        missed = asked - sum(reference.votes[at])
        most = self._upper(missed, asked)
        if not self.reference.in_turn and self.rule.method != "cascade":
            # Counted on all the items, its missing votes may be on just those that need it.
            most = max(most, min(most * self.items / rows, MOST_MISSING))
        return missed / max(1, asked), most
