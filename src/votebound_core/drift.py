"""Testing many rates at once for a change between two sets of items.

What a saved rule remembers of how its members vote. New votes are compared with it.

Finding the members of a saved rule that vote differently on new items. No labels are needed.

A change counts only if it is both significant and large enough to matter. This is a warning, and
no guarantee; docs/certificates.md says what it can and cannot see.

Watching members that are asked in turn: for an outage at once, and for drift at the end.

Drift: noticing, without labels, that a saved rule's members vote differently on new items.

`habits` counts how the members vote, `changes` tests such counts for a change, and `comparison`
decides which members to name. `watch` does so for members that are asked in turn, and sees outages.
"""

from collections.abc import Iterable, Iterator, Sequence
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
    SparseVotes,
    Votes,
    cast_votes,
    dense,
    from_cast,
    plurality,
    recode,
    take_columns,
    tally,
    votes_per_labeler,
)
from votebound_core.errors import InputError
from votebound_core.limits import MAX_COMMITTEE, MAX_ITEMS
from votebound_core.notes import Note, note
from votebound_core.rules.cascade import CascadeRule
from votebound_core.rules.committee import CommitteeRule
from votebound_core.rules.rule import Rule, with_classes_of

LEVEL = 0.002  # of false alarms, shared by the rates that are tested together
LEAST_CHANGE = 0.02  # a rate must move by this much,
LEAST_EFFECT = 0.07  # and by this many standard deviations of one row
DAMPING = 0.03  # keeps a stratum with almost no variance from taking all the weight


@dataclass(frozen=True, eq=False)
class Changes:
    """Rates of one kind, before and now."""

    before: Floats
    now: Floats
    z: Floats  # the change in standard errors
    size: Floats  # the change that must be large enough to matter
    tested: int

    def alarms(self, allowed: Floats | float = 0.0) -> Mask:
        """Say which changes are significant, and large even after what is `allowed`."""
        mean = (self.before + self.now) / 2
        least = np.maximum(LEAST_CHANGE, LEAST_EFFECT * np.sqrt(mean * (1 - mean)))
        significant = np.abs(self.z) >= -NormalDist().inv_cdf(LEVEL / 2 / max(1, self.tested))
        return significant & (self.size >= least + allowed)

    def values(self, at: int | tuple[int, int]) -> dict[str, float]:
        return {"before": float(self.before[at]), "now": float(self.now[at])}


def compare_rates(hits: Sequence[Ints], trials: Sequence[Ints], effects: list[float]) -> Changes:
    """Test each rate by the likelihood ratio, with a continuity correction.

    Each argument has two entries, before and now. `effects` says how many trials are worth one
    independent trial.
    """
    before, now, first, second, pooled = _rates(hits, trials, effects)
    excess = np.maximum(np.abs(now - pooled) * second - 0.5, 0) * np.sign(now - before)
    ratio = _divergence(pooled - excess / first, pooled) * first
    ratio += _divergence(pooled + excess / second, pooled) * second
    z = np.sqrt(2 * np.maximum(ratio, 0)) * np.sign(excess)
    tested = int(np.count_nonzero((pooled > 0) & (pooled < 1)))
    return Changes(before, now, z, np.abs(now - before), tested)


def compare_strata(
    hits: Sequence[Ints], trials: Sequence[Ints], effects: list[float], chance: float
) -> Changes:
    """Test whether the rates in each row of strata have together moved toward or from `chance`.

    This is a Mantel-Haenszel test, weighted toward the strata where noise would show most. The
    weights come from both sets of items together, so they favour neither.
    """
    before, now, first, second, pooled = _rates(hits, trials, effects)
    variance, worth = pooled * (1 - pooled), first * second / (first + second)
    weights = (chance - pooled) / (variance + DAMPING)
    moved = (weights * worth * (now - before)).sum(axis=1)
    spread = weights**2 * worth * variance * (first + second) / np.maximum(first + second - 1, 1)
    # A sum of few large terms is far from normal, so its largest possible term is taken off.
    step = (np.abs(weights) * (variance * worth > 1e-6)).max(axis=1, initial=0)
    z = np.sign(moved) * np.maximum(np.abs(moved) - step, 0) / np.sqrt(spread.sum(axis=1) + 1e-9)
    mass = np.abs(weights) * worth
    total = mass.sum(axis=1) + 1e-12
    before, now = ((mass * each).sum(axis=1) / total for each in (before, now))
    return Changes(before, now, z, np.abs(moved) / total, len(z))


def _rates(
    hits: Sequence[Ints], trials: Sequence[Ints], effects: list[float]
) -> tuple[Floats, Floats, Floats, Floats, Floats]:
    """Return the two rates, the independent trials that each is worth, and the pooled rate."""
    before, now = (h / np.maximum(n, 1) for h, n in zip(hits, trials, strict=True))
    first, second = (np.maximum(n / e, 1e-9) for n, e in zip(trials, effects, strict=True))
    return before, now, first, second, (before * first + now * second) / (first + second)


def _divergence(rate: Floats, other: Floats) -> Floats:
    rate, other = np.clip(rate, 1e-12, 1 - 1e-12), np.clip(other, 1e-12, 1 - 1e-12)
    return rate * np.log(rate / other) + (1 - rate) * np.log((1 - rate) / (1 - other))


MOST_CELLS, LEAST_ROWS = 4_000_000, 2000  # a larger table is described by random rows
ALL_PAIRS = 9  # a rule of up to this many members remembers every pair
PEERS = 3  # each member is set against those whose votes say most about its own,
MOST_PAIRED = 200  # unless the rule has more members than this
PATTERNS = 24  # the commonest patterns of the peers' votes are remembered
CHOOSING = 5  # one row in this many serves only to choose the peers
CLUSTER_MEMBERS = 12  # the busiest members show how alike the rows of a group are


class Clustering(Struct, frozen=True, kw_only=True):
    """How much the rows of one group have in common."""

    group_size: float = 1.0  # that of a random row's group, on average
    votes: float = 0.0  # the highest correlation within groups of a member's votes
    disagreements: float = 0.0  # the same, of two members' disagreeing


class AgainstPeers(Struct, frozen=True, array_like=True):
    """How often a member dissents from a few peers, for each way in which they vote."""

    peers: tuple[int, ...]
    # The peers' votes as one number, the rows with those on which the member votes, its dissents.
    patterns: tuple[tuple[int, int, int], ...]


class VoteReference(Struct, frozen=True, kw_only=True):
    """Counts of rows. Members and classes are in the rule's order."""

    asked: tuple[int, ...]  # for each member, the rows that reach it
    votes: tuple[tuple[int, ...], ...]  # for each member, its votes for each class
    answers: tuple[int, ...]  # the rule's answers of each class
    # Two members, the rows on which both vote, and those on which they disagree.
    pairs: tuple[tuple[int, int, int, int], ...] = ()
    # For each member, its votes on rows where the others have a plurality, and those against it.
    against_rest: tuple[tuple[int, int], ...] = ()
    against_peers: tuple[AgainstPeers, ...] = ()
    clustering: Clustering | None = None
    # A committee's counts once more, for when its members are asked only until a row is settled.
    in_turn: "VoteReference | None" = None

    def check(self, rule: Rule) -> None:
        if not self.fits(rule):
            raise InputError("the saved rule is damaged: its voting habits do not fit its members")

    def fits(self, rule: Rule) -> bool:
        """Check the counts, which may come from a file that someone has edited."""
        members, classes = len(rule.members), len(rule.classes)
        paired = {pair[:2] for pair in self.pairs}
        shared = [pair[2:] for pair in self.pairs] + list(self.against_rest)
        shared += [counts[1:] for each in self.against_peers for counts in each.patterns]
        return (
            len(self.asked) == len(self.votes) == members
            and {len(self.against_rest), len(self.against_peers)} <= {0, members}
            and all(len(each) == classes and min(each) >= 0 for each in (self.answers, *self.votes))
            and all(sum(each) <= rows for each, rows in zip(self.votes, self.asked, strict=True))
            and all(0 <= first < second < members for first, second in paired)
            and paired.issuperset(_pairs_of([each.peers for each in self.against_peers]))
            and all(
                len(e.peers) <= PEERS and len(e.patterns) <= PATTERNS for e in self.against_peers
            )
            and all(0 <= differ <= both <= MAX_ITEMS for both, differ in shared)
            and max(self.asked + self.answers) <= MAX_ITEMS
            and (self.in_turn is None or self.in_turn.fits(rule))
        )


def record_reference(rule: Rule, task: Task) -> VoteReference:
    """Count what a saved rule remembers."""
    habits = count_habits(rule, task)
    if not isinstance(rule, CommitteeRule) or len(rule.members) > MAX_COMMITTEE:
        return habits
    return structs.replace(habits, in_turn=count_habits(rule, task, in_turn=True))


def count_habits(
    rule: Rule, task: Task, like: VoteReference | None = None, in_turn: bool = False
) -> VoteReference:
    """Count how the rule's members vote on a task. `like` gives the pairs and peers to count."""
    task, n_classes = _random_rows(task, rule), len(rule.classes)
    votes, asked = member_votes(rule, task, in_turn)
    _, members, codes = cast_votes(votes)
    by_class = np.bincount(members * n_classes + codes, minlength=len(asked) * n_classes)
    complete = set(rule.members) <= set(task.labelers)
    answers = rule.predict(Evidence(votes))[0] if complete else np.zeros(0, dtype=int)
    against_rest = np.zeros((len(asked) if len(asked) > ALL_PAIRS else 0, 2), dtype=int)
    if len(against_rest) and complete:
        against_rest = _against_rest(votes, n_classes)
    pairs, against_peers = _against_others(votes, n_classes, like)
    groups = shared_groups(task)
    return VoteReference(
        asked=tuple(asked.tolist()),
        votes=tuple(map(tuple, by_class.reshape(-1, n_classes).tolist())),
        answers=tuple(np.bincount(answers, minlength=n_classes).tolist()),
        pairs=pairs,
        against_rest=tuple(map(tuple, against_rest.tolist())),
        against_peers=against_peers,
        clustering=None if groups is None else _clustering(votes, groups),
    )


def member_votes(rule: Rule, task: Task, in_turn: bool = False) -> tuple[Votes, Ints]:
    """Return the members' votes on the rows that reach them, and how many rows reach each.

    No row reaches a member that has no column, nor the members after it in a cascade. With
    `in_turn`, a committee's row reaches no more members once its answer is settled.
    """
    task = with_classes_of(rule, task)
    column = {name: at for at, name in enumerate(task.labelers)}
    present = np.array([name in column for name in rule.members], dtype=bool)
    votes = take_columns(task.votes, [column[name] for name in rule.members if name in column])
    if len(task.classes) > len(rule.classes):
        votes = recode(votes, tuple(range(len(rule.classes))))
    if not present.all():
        items, members, codes = cast_votes(votes)
        shape = len(votes), len(present)
        votes = from_cast(items, np.flatnonzero(present)[members], codes, shape)
    if isinstance(rule, CascadeRule):
        asked = rule.members_asked(Evidence(votes).recoded(rule.order))
    elif in_turn:
        votes = dense(votes)
        needs = [rule.needs_next(Evidence(votes[:, :at])) for at in range(len(present))]
        asked = np.sum(needs, axis=0)
    else:
        return votes, len(votes) * present
    reached = (np.arange(len(present)) < asked[:, None]) & np.logical_and.accumulate(present)
    return np.where(reached, dense(votes), np.int8(NONE)), np.count_nonzero(reached, axis=0)


def _random_rows(task: Task, rule: Rule) -> Task:
    """Cut a large task down to as many rows as can show any change that matters."""
    votes, rows = task.votes, len(task.gold)
    width = len(votes.codes) / max(1, rows) if isinstance(votes, SparseVotes) else len(rule.members)
    most = max(LEAST_ROWS, int(MOST_CELLS / (width + len(rule.classes))))
    if rows <= most:
        return task
    kept = np.sort(np.random.default_rng(0).choice(rows, most, replace=False))
    groups = None if task.groups is None else task.groups[kept]
    return replace(task, votes=votes[kept], gold=task.gold[kept], corrections=None, groups=groups)


def _against_others(
    votes: Votes, n_classes: int, like: VoteReference | None
) -> tuple[tuple[tuple[int, int, int, int], ...], tuple[AgainstPeers, ...]]:
    """Count the disagreements of pairs of members, and those of each member with its peers."""
    members = votes.shape[1]
    if not (like.pairs or like.against_peers if like else 1 < members <= MOST_PAIRED):
        return (), ()
    table = dense(votes)
    pairs = list(combinations(range(members), 2))
    peers = [tuple(at for at in range(members) if at != member) for member in range(members)]
    if like:
        pairs, peers = [p[:2] for p in like.pairs], [each.peers for each in like.against_peers]
    elif members > PEERS + 1:
        # Peers agree best, partly by luck, on the rows that chose them. So those are not counted.
        choosing = np.random.default_rng(0).permutation(len(table))[: len(table) // CHOOSING]
        peers = _choose_peers(table[choosing[:LEAST_ROWS]], n_classes)
        table = np.delete(table, choosing[:LEAST_ROWS], axis=0)
        pairs = pairs if members <= ALL_PAIRS else _pairs_of(peers)
    columns, counts = np.ascontiguousarray(table.T), []
    for first, second in pairs:
        differ, both = _disagreements(columns[first], columns[second])
        counts.append((first, second, int(np.count_nonzero(both)), int(np.count_nonzero(differ))))
    against = (
        _against_peers(columns, at, each, n_classes, like.against_peers[at] if like else None)
        for at, each in enumerate(peers)
    )
    return tuple(counts), tuple(against)


def _choose_peers(table: Codes, n_classes: int) -> list[tuple[int, ...]]:
    """Give each member the peers against which noise in its votes would show most clearly."""

    def together(marks: Mask) -> Ints:
        numbers = marks.astype(np.float32)
        return (numbers.T @ numbers).astype(int)

    both = together(table != NONE)
    agree = (sum(together(table == code) for code in range(n_classes)) + 1) / (both + 2)
    clarity = both * (agree - 1 / n_classes) ** 2 / (agree * (1 - agree) + 0.03)
    np.fill_diagonal(clarity, 0)
    best = np.argsort(-clarity, axis=1, kind="stable")[:, :PEERS].tolist()
    return [tuple(at for at in each if clarity[member, at]) for member, each in enumerate(best)]


def _pairs_of(peers: list[tuple[int, ...]]) -> list[tuple[int, int]]:
    return sorted({(min(a, b), max(a, b)) for a, each in enumerate(peers) for b in each})


def _against_peers(
    columns: Codes, member: int, peers: tuple[int, ...], n_classes: int, like: AgainstPeers | None
) -> AgainstPeers:
    own, theirs = columns[member], columns[list(peers)]
    theirs = theirs[:, voted := (own != NONE) & (theirs != NONE).any(axis=0)]
    numbers = (n_classes + 1) ** np.arange(len(peers)) @ (theirs + 1)
    found, first, pattern, rows = np.unique(
        numbers, return_index=True, return_inverse=True, return_counts=True
    )
    leads = plurality(theirs[:, first].T, n_classes)[0]
    dissents = np.bincount(pattern[own[voted] != leads[pattern]], minlength=len(found))
    counts = {int(n): (int(r), int(d)) for n, r, d in zip(found, rows, dissents, strict=True)}
    kept = found[np.argsort(-rows, kind="stable")[:PATTERNS]].tolist()
    kept = [each[0] for each in like.patterns] if like else kept
    return AgainstPeers(peers, tuple((number, *counts.get(number, (0, 0))) for number in kept))


def _disagreements(first: Codes, second: Codes) -> tuple[Mask, Mask]:
    """Return the rows on which two members disagree, and those on which both vote."""
    both = (first != NONE) & (second != NONE)
    return both & (first != second), both


def _against_rest(votes: Votes, n_classes: int) -> Ints:
    """Count each member's votes on rows where the others have a plurality, and those against it."""
    items, members, codes = cast_votes(votes)
    counts = np.pad(tally(votes, n_classes), ((0, 0), (0, 2)))
    ranked = np.argsort(-counts, axis=1, kind="stable")[:, :3].astype(np.int8)
    top = np.take_along_axis(counts, ranked, axis=1)
    first, second, third = (top[items, at] - (ranked[items, at] == codes) for at in range(3))
    leads = [first > np.maximum(second, third), second > np.maximum(first, third)]
    rest = np.select(leads, [ranked[items, 0], ranked[items, 1]], NONE)
    counted = rest != NONE, (rest != NONE) & (rest != codes)
    return np.column_stack([np.bincount(members[at], minlength=votes.shape[1]) for at in counted])


def _clustering(votes: Votes, groups: Ints) -> Clustering:
    busiest = np.argsort(-votes_per_labeler(votes), kind="stable")[:CLUSTER_MEMBERS]
    columns = np.ascontiguousarray(dense(take_columns(votes, busiest)).T)
    commonest = np.argsort(-np.bincount(columns[columns != NONE]), kind="stable")[:3]
    everywhere, sizes = np.ones(len(groups), dtype=bool), np.bincount(groups)
    own = [(column != NONE, everywhere) for column in columns]
    own += [(column == code, column != NONE) for column in columns for code in commonest]
    pairs = (
        _disagreements(columns[a], other) for a in range(len(columns)) for other in columns[:a]
    )
    return Clustering(
        group_size=round(float(sizes @ sizes / len(groups)), 2),
        votes=_highest_correlation(own, groups),
        disagreements=_highest_correlation(pairs, groups),
    )


def _highest_correlation(events: Iterable[tuple[Mask, Mask]], groups: Ints) -> float:
    """Each event is the rows where it happens, and those where it could."""
    highest = 0.0
    for happens, could in events:
        if 0 < happens.sum() < could.sum():
            rate = happens.sum() / could.sum()
            rows, excess = np.bincount(groups, could), np.bincount(groups, happens - rate * could)
            products = excess @ excess / (rate * (1 - rate)) - rows.sum()
            highest = max(highest, products / max(1, rows @ (rows - 1)))
    return round(min(1.0, float(highest)), 4)


ALWAYS, SILENT = 0.9, 0.01  # the coverage of a member that always votes, and of a silent one
BY_CHANCE = 1e-4  # a few empty rows are silence only if they are this unlikely
MIX_UNDERSTATED = 2.0  # a rule that errs shows less of a shift in the classes than there is
HINT = 2.0  # standard errors that raise no alarm, but can explain one
ONE_OF_TWO = "one_of_two_changed"


class Drift(Struct, frozen=True, kw_only=True):
    changed: dict[str, Note] = {}  # the members that vote differently, and how, in the rule's order
    silent: tuple[str, ...] = ()  # those of them that always voted and now do not
    class_mix: Note | None = None  # a shift in the items, for which no member is blamed

    @property
    def notes(self) -> tuple[Note, ...]:
        return *self.changed.values(), *([self.class_mix] if self.class_mix else [])


def find_drift(habits: VoteReference, rule: Rule, task: Task, in_turn: bool = False) -> Drift:
    """Compare a task's votes with the rule's habits. Members with no column are passed over.

    `in_turn` says that the habits are `VoteReference.in_turn`, and that the votes are like those.
    """
    habits.check(rule)
    in_turn = in_turn or rule.method == "cascade"
    silent = dict(_fallen_silent(habits, rule, task, in_turn))
    comparison = _Comparison(rule, habits, count_habits(rule, task, habits, in_turn), in_turn)
    found = comparison.changed_members(list(silent)) | silent
    class_mix = comparison.class_mix
    if in_turn and found:
        # Other rows now reach the later members, which explains their changes and the answers'.
        kept = {min(found), *silent, *(at for at in found if found[at].code == ONE_OF_TWO)}
        found, class_mix = {at: found[at] for at in kept}, None
    return Drift(
        changed={rule.members[at]: found[at] for at in sorted(found)},
        silent=tuple(rule.members[at] for at in silent),
        class_mix=class_mix,
    )


def _fallen_silent(
    habits: VoteReference, rule: Rule, task: Task, in_turn: bool
) -> Iterator[tuple[int, Note]]:
    votes, asked = member_votes(rule, task, in_turn)
    cast, before = votes_per_labeler(votes), np.array([sum(each) for each in habits.votes])
    missing = (np.array(habits.asked) - before + 1) / (np.array(habits.asked) + 2)
    quiet = (cast <= SILENT * asked) & ((asked - cast) * np.log(missing) < np.log(BY_CHANCE))
    for at in np.flatnonzero(quiet & (missing <= 1 - ALWAYS)).tolist():
        rates = {"before": float(before[at] / habits.asked[at]), "now": float(cast[at] / asked[at])}
        yield at, note("member_silent", member=rule.members[at], **rates)
        if in_turn:  # rows that the later members were never given now reach them
            return


class _Comparison:
    """Every rate that a rule remembers, set beside the same rate on new items.

    The rates are each member's `coverage` and class `shares`, the shares of the rule's `answers`,
    the disagreement of `pairs`, a member's disagreement with the plurality of the `rest` and its
    `dissent` from its peers, and in a cascade the share of the rows that `reach` each member.
    """

    def __init__(self, rule: Rule, old: VoteReference, new: VoteReference, in_turn: bool) -> None:
        both, shape = (old, new), (len(rule.members), len(rule.classes))
        by_votes, by_dissent = _design_effects(old, new)
        votes = [np.array(each.votes, dtype=int).reshape(shape) for each in both]
        cast, answers = [v.sum(axis=1) for v in votes], [np.array(each.answers) for each in both]
        pairs = np.array([each.pairs for each in both], dtype=int).reshape(2, -1, 4)
        rest = np.array([each.against_rest for each in both], dtype=int).reshape(2, -1, 2)
        peers = np.array([_by_pattern(each) for each in both])
        asked = [np.array(each.asked, dtype=int) for each in both]
        chance = 1 - 1 / max(2, len(rule.answers))
        self.rule, self.in_turn, self.present = rule, in_turn, np.array(new.asked) > 0
        self.coverage = compare_rates(cast, asked, by_votes)
        self.shares = compare_rates(votes, [each[:, None] for each in cast], by_votes)
        self.answers = compare_rates(answers, [each.sum() for each in answers], by_votes)
        self.pairs = compare_rates([*pairs[..., 3]], [*pairs[..., 2]], by_dissent)
        self.rest = compare_rates([*rest[..., 1]], [*rest[..., 0]], by_dissent)
        self.dissent = compare_strata([*peers[..., 2]], [*peers[..., 1]], by_dissent, chance)
        self.reach = compare_rates([a[1:] for a in asked], [a[:1] for a in asked], by_dissent)
        self.ends, self.peers = pairs[0, :, :2].T, [list(each.peers) for each in old.against_peers]
        self.votes_in_row = cast[1].sum() / max(1, max(new.asked, default=0))
        self.class_mix = self._class_mix()
        self.own = self._own_changes()

    def changed_members(self, silent: list[int]) -> dict[int, Note]:
        """Name the member with the most evidence, set aside all that it explains, and repeat."""
        found: dict[int, Note] = {}
        cleared, blamed = ~self.present, silent
        while True:
            cleared[blamed] = True
            if self.in_turn and blamed:
                cleared[min(blamed) :] = True
            open_pairs = ~cleared[self.ends].any(axis=0)
            alarms = open_pairs & self.pairs.alarms(self._allowed(self.pairs))
            if not (suspects := self._suspects(alarms, cleared, blamed)).any():
                return found
            evidence = np.where(suspects, self._evidence(open_pairs), -1)
            worst = np.flatnonzero(evidence >= evidence.max() - 1e-9).tolist()
            if self.in_turn and len(worst) == 1 and not self.class_mix:
                worst = [self._first_cause(worst[0])]
            found |= {at: self._how_changed(at, open_pairs, alarms, worst) for at in worst}
            blamed = blamed + worst

    def _suspects(self, pair_alarms: Mask, cleared: Mask, blamed: list[int]) -> Mask:
        suspects = np.zeros(len(cleared), dtype=bool)
        rest_alarms = self.rest.alarms(self._allowed(self.rest) + self._moved_plurality(blamed))
        suspects[[*self.own, *np.flatnonzero(rest_alarms)]] = True
        suspects[self.ends[:, pair_alarms]] = True
        strength = np.abs(self.dissent.z)
        for at in np.flatnonzero(self.dissent.alarms(self._allowed(self.dissent))).tolist():
            circle = np.array([at, *self.peers[at]])
            if not cleared[circle].any():  # the change may be a peer's, if that shows some too
                suspects[circle[(strength[circle] >= HINT) | (len(circle) == 2)]] = True
        return suspects & ~cleared

    def _evidence(self, open_pairs: Mask) -> Floats:
        """Add up each member's changes. Noise moves all its disagreements toward chance."""
        backwards = len(self.rule.answers) == 2 and self.rule.method != "cascade"
        pairs = np.where(backwards & (self.pairs.before > 0.5), -self.pairs.z, self.pairs.z)
        ends, members = self.ends[:, open_pairs].ravel(), len(self.present)
        total = np.abs(np.bincount(ends, np.tile(pairs[open_pairs], 2), members))
        total = total / np.sqrt(np.maximum(np.bincount(ends, minlength=members), 1))
        total[: len(self.rest.z)] += np.abs(self.rest.z)
        if self.present.sum() > 2 and not self.in_turn:
            total[: len(self.dissent.z)] += np.abs(self.dissent.z)
        for at, (strength, _) in self.own.items():
            total[at] += strength
        return total

    def _first_cause(self, blamed: int) -> int:
        """A cascade's member also looks changed when an earlier one sends it other rows."""
        if blamed not in self.own:
            return blamed
        signs = np.maximum(np.abs(self.shares.z[:-1]).max(axis=1), np.abs(self.reach.z))[:blamed]
        earlier = np.flatnonzero(signs >= max(HINT, self.own[blamed][0] / 3))
        return int(earlier[0]) if len(earlier) else blamed

    def _how_changed(self, at: int, open_pairs: Mask, alarms: Mask, equals: list[int]) -> Note:
        if at in self.own:
            return self.own[at][1]
        member, its = self.rule.members[at], open_pairs & (self.ends == at).any(axis=0)
        if not its.any() or (len(self.rest.z) and self.rest.alarms()[at] and not alarms[its].any()):
            return note("member_disagrees_with_rest", member=member, **self.rest.values(at))
        pair = int(np.where(its, np.abs(self.pairs.z), -1).argmax())
        other = int(self.ends[:, pair].sum()) - at
        code = ONE_OF_TWO if other in equals else "member_disagrees"
        return note(code, member=member, other=self.rule.members[other], **self.pairs.values(pair))

    def _own_changes(self) -> dict[int, tuple[float, Note]]:
        """Find the changes that a member's votes show by themselves, with the strength of each."""
        found = {}
        shares = np.abs(self.shares.z) * self.shares.alarms(self._mix_moved())
        # Only members that are asked about the same items can show that those have not shifted.
        alone = self.present.sum() == 1 or self.in_turn
        code = "member_share_or_mix" if alone else "member_share"
        for at in np.flatnonzero(shares.any(axis=1)).tolist():
            top = int((shares[at] + 1e-6 * np.sign(self.shares.z[at])).argmax())  # prefer a rise
            values = self.shares.values((at, top))
            made = note(code, member=self.rule.members[at], answer=self.rule.classes[top], **values)
            found[at] = shares[at, top], made
        for at in np.flatnonzero(self.coverage.alarms(self._allowed(self.coverage))).tolist():
            made = note("member_coverage", member=self.rule.members[at], **self.coverage.values(at))
            found[at] = abs(self.coverage.z[at]), made
        return found

    def _class_mix(self) -> Note | None:
        """The mix has shifted if the answers have, and the most changed member is not the cause."""
        shift = np.abs(self.answers.z).max()
        # A member that stops voting or starts is no sign of a shift, unless it votes for one class.
        one_class = self.shares.before.max(axis=1, initial=0) > ALWAYS
        moved = np.maximum(np.abs(self.shares.z).max(axis=1), np.abs(self.coverage.z) * one_class)
        moved = np.sort(moved[self.present])
        if not self.answers.alarms().any():
            if shift < HINT or not (self.shares.alarms().any() or self.coverage.alarms().any()):
                return None
            shift = moved[-1]
        if (moved[:-1] ** 2 - 1).sum() < shift**2 / 8:
            return None
        code = int(self.answers.z.argmax())
        return note("class_mix", answer=self.rule.classes[code], **self.answers.values(code))

    def _mix_moved(self) -> float:
        """Return the share of the items that a shift in the mix has moved to other classes."""
        return MIX_UNDERSTATED * float(self.answers.size.sum()) / 2 if self.class_mix else 0.0

    def _allowed(self, rates: Changes) -> Floats | float:
        """Return how far a shift in the class mix could move these rates by itself."""
        if self.class_mix is None:
            return 0.0
        # A rate grows or shrinks by no larger a factor than some class does.
        growth = MIX_UNDERSTATED * self.answers.size / np.maximum(self.answers.before, 0.01)
        most = growth[np.abs(self.answers.z) >= HINT].max()
        return np.minimum(self._mix_moved(), most * np.minimum(rates.before, 1 - rates.before))

    def _moved_plurality(self, blamed: list[int]) -> float:
        """Return how far the blamed members could have moved the plurality that others face."""
        if not len(self.rest.z):
            return 0.0
        moved = np.maximum(self.rest.size * (self.coverage.now > 0), self.coverage.size)
        return float(2 * moved[blamed].sum() / max(1, self.votes_in_row - 1))


def _by_pattern(habits: VoteReference) -> Ints:
    """Return the counts of `against_peers` as members by patterns by three, padded with 0."""
    counts = np.zeros((len(habits.against_peers), PATTERNS, 3), dtype=int)
    for row, each in zip(counts, habits.against_peers, strict=True):
        row[: len(each.patterns)] = np.reshape(each.patterns, (-1, 3))
    return counts


def _design_effects(old: VoteReference, new: VoteReference) -> tuple[list[float], list[float]]:
    """Return how many rows are worth one independent row, before and now.

    The first answer is for votes and the second for disagreements. Items that come without their
    groups are taken to be grouped as the other items are.
    """
    known = [each.clustering for each in (old, new) if each.clustering] or [Clustering()]
    sizes = [
        min((each.clustering or known[0]).group_size, max(each.asked, default=1))
        for each in (old, new)
    ]
    alike = max(c.votes for c in known), max(c.disagreements for c in known)
    by_votes, by_dissent = ([1 + max(0, size - 1) * each for size in sizes] for each in alike)
    return by_votes, by_dissent


FALSE_ALARMS = 0.001  # for a whole call, if the members vote as they did on independent items
WITHOUT_HABITS = 0.9  # the share of missing votes that is allowed where nothing is known


@dataclass(frozen=True)
class Watch:
    """What is expected of a rule's members, in one call about `items` items."""

    rule: Rule
    habits: VoteReference | None
    items: int

    def __post_init__(self) -> None:
        if self.habits is not None:
            self.habits.check(self.rule)

    def run_limit(self, at: int, rows: int, asked: int, missed: int) -> float:
        """Return how many missing votes in a row are too many for chance.

        The member is needed on `rows` items. Before the run, it was asked about `asked` of them
        and gave no vote on `missed`.
        """
        so_far = missed / max(1, asked)
        if self.habits is None:
            rate = min(self._upper(missed, asked), max(so_far, WITHOUT_HABITS))
        else:
            usual, most = self._habit(at, rows)
            rate = max(so_far, most)
            if usual > 1 - ALWAYS:  # sorted items may have left all its abstentions for the end
                rate = max(rate, (most * rows - missed) / (rows - asked))
        # A run may start at any of the rows.
        return log(self._level / rows) / log(rate) if rate < 1 else inf

    def drift(self, votes: Codes, asked: Mask) -> Drift:
        """Compare the members' votes with their habits, on the rows that each was asked about."""
        rule, habits = self.rule, self.habits
        if habits is None or not asked.any():
            return Drift()
        task = Task("", rule.members, rule.classes, votes, np.full(len(votes), NONE, np.int8))
        if habits.in_turn or rule.method == "cascade":
            return find_drift(habits.in_turn or habits, rule, task, in_turn=True)
        # These habits are of all the items, so they describe only the members asked about all.
        whole = int(asked.all(axis=0).sum())
        task = replace(task, labelers=rule.members[:whole], votes=votes[:, :whole])
        drift = find_drift(habits, rule, task)
        if drift.changed:  # the later members got other rows than usual
            return drift
        later = range(whole, len(rule.members))
        lost = {rule.members[at]: self._lost_votes(at, votes[asked[:, at], at]) for at in later}
        return structs.replace(drift, changed={name: each for name, each in lost.items() if each})

    def _lost_votes(self, at: int, votes: Codes) -> Note | None:
        """Say if a member missed more votes on some of the items than it used to on all."""
        missed, (usual, most) = int(np.sum(votes == NONE)), self._habit(at, self.items)
        if lower_limit(missed, self.items, 1 - self._level) <= most:
            return None
        rates = {"before": 1 - usual, "now": 1 - missed / len(votes)}
        if rates["before"] - rates["now"] < LEAST_CHANGE:
            return None
        return note("member_coverage", member=self.rule.members[at], **rates)

    @property
    def _level(self) -> float:
        """Each member has two chances of a false alarm: its estimated rate, and its runs."""
        return FALSE_ALARMS / 2 / len(self.rule.members)

    def _upper(self, missed: int, asked: int) -> float:
        return upper_limit(missed, asked, 1 - self._level)

    def _habit(self, at: int, rows: int) -> tuple[float, float]:
        """Return the share of votes that a member used to miss, and the most it may on its rows."""
        assert self.habits is not None
        habits = self.habits.in_turn or self.habits
        asked = habits.asked[at]
        missed = asked - sum(habits.votes[at])
        most = self._upper(missed, asked)
        if not self.habits.in_turn and self.rule.method != "cascade":
            # Counted on all the items, its missing votes may be on just those that need it.
            most = max(most, min(most * self.items / rows, WITHOUT_HABITS))
        return missed / max(1, asked), most


__all__ = ["Drift", "VoteReference", "Watch", "find_drift", "record_reference"]
