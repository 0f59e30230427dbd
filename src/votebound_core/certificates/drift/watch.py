"""Watching members that are asked in turn: for an outage at once, and for drift at the end."""

from dataclasses import dataclass, replace
from math import inf, log

import numpy as np
from msgspec import structs

from votebound_core.certificates.binomial import lower_limit, upper_limit
from votebound_core.certificates.drift.changes import LEAST_CHANGE
from votebound_core.certificates.drift.comparison import ALWAYS, Drift, find_drift
from votebound_core.certificates.drift.habits import VotingHabits
from votebound_core.data.arrays import NONE, Codes, Mask
from votebound_core.data.task import Task
from votebound_core.notes import Note, note
from votebound_core.rules.rule import Rule

FALSE_ALARMS = 0.001  # for a whole call, if the members vote as they did on independent items
WITHOUT_HABITS = 0.9  # the share of missing votes that is allowed where nothing is known


@dataclass(frozen=True)
class Watch:
    """What is expected of a rule's members, in one call about `items` items."""

    rule: Rule
    habits: VotingHabits | None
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
