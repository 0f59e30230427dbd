"""What a saved rule remembers of how its members vote. New votes are compared with it."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import combinations

import numpy as np
from msgspec import Struct, structs

from votebound_core.certificates.groups import shared_groups
from votebound_core.data.arrays import NONE, Codes, Ints, Mask
from votebound_core.data.task import Task
from votebound_core.data.votes import (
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
from votebound_core.rules.cascade import CascadeRule
from votebound_core.rules.committee import CommitteeRule
from votebound_core.rules.rule import Rule, with_classes_of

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


class VotingHabits(Struct, frozen=True, kw_only=True):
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
    in_turn: "VotingHabits | None" = None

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


def record_habits(rule: Rule, task: Task) -> VotingHabits:
    """Count what a saved rule remembers."""
    habits = count_habits(rule, task)
    if not isinstance(rule, CommitteeRule) or len(rule.members) > MAX_COMMITTEE:
        return habits
    return structs.replace(habits, in_turn=count_habits(rule, task, in_turn=True))


def count_habits(
    rule: Rule, task: Task, like: VotingHabits | None = None, in_turn: bool = False
) -> VotingHabits:
    """Count how the rule's members vote on a task. `like` gives the pairs and peers to count."""
    task, n_classes = _random_rows(task, rule), len(rule.classes)
    votes, asked = member_votes(rule, task, in_turn)
    _, members, codes = cast_votes(votes)
    by_class = np.bincount(members * n_classes + codes, minlength=len(asked) * n_classes)
    complete = set(rule.members) <= set(task.labelers)
    answers = rule.predict(votes)[0] if complete else np.zeros(0, dtype=int)
    against_rest = np.zeros((len(asked) if len(asked) > ALL_PAIRS else 0, 2), dtype=int)
    if len(against_rest) and complete:
        against_rest = _against_rest(votes, n_classes)
    pairs, against_peers = _against_others(votes, n_classes, like)
    groups = shared_groups(task)
    return VotingHabits(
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
        asked = rule.members_asked(recode(votes, rule.order))
    elif in_turn:
        votes = dense(votes)
        asked = np.sum([rule.needs_next(votes[:, :at]) for at in range(len(present))], axis=0)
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
    votes: Votes, n_classes: int, like: VotingHabits | None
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
