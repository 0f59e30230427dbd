"""Drift: noticing, without labels, that a saved rule's members vote differently on new items.

`habits` counts how the members vote, `changes` tests such counts for a change, and `comparison`
decides which members to name. `watch` does so for members that are asked in turn, and sees outages.
"""

from votebound_core.certificates.drift.comparison import Drift, find_drift
from votebound_core.certificates.drift.habits import VotingHabits, record_habits
from votebound_core.certificates.drift.watch import Watch

__all__ = ["Drift", "VotingHabits", "Watch", "find_drift", "record_habits"]
