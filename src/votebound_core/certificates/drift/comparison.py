"""Finding the members of a saved rule that vote differently on new items. No labels are needed.

A change counts only if it is both significant and large enough to matter. This is a warning, and
no guarantee; docs/certificates.md says what it can and cannot see.
"""

from collections.abc import Iterator

import numpy as np
from msgspec import Struct

from votebound_core.certificates.drift.changes import Changes, compare_rates, compare_strata
from votebound_core.certificates.drift.habits import (
    PATTERNS,
    Clustering,
    VotingHabits,
    count_habits,
    member_votes,
)
from votebound_core.data.arrays import Floats, Ints, Mask
from votebound_core.data.task import Task
from votebound_core.data.votes import votes_per_labeler
from votebound_core.notes import Note, note
from votebound_core.rules.rule import Rule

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


def find_drift(habits: VotingHabits, rule: Rule, task: Task, in_turn: bool = False) -> Drift:
    """Compare a task's votes with the rule's habits. Members with no column are passed over.

    `in_turn` says that the habits are `VotingHabits.in_turn`, and that the votes are like those.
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
    habits: VotingHabits, rule: Rule, task: Task, in_turn: bool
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

    def __init__(self, rule: Rule, old: VotingHabits, new: VotingHabits, in_turn: bool) -> None:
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


def _by_pattern(habits: VotingHabits) -> Ints:
    """Return the counts of `against_peers` as members by patterns by three, padded with 0."""
    counts = np.zeros((len(habits.against_peers), PATTERNS, 3), dtype=int)
    for row, each in zip(counts, habits.against_peers, strict=True):
        row[: len(each.patterns)] = np.reshape(each.patterns, (-1, 3))
    return counts


def _design_effects(old: VotingHabits, new: VotingHabits) -> tuple[list[float], list[float]]:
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
