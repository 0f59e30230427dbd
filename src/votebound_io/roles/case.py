"""Whether spellings that differ only in letter case, as `m` and `M` do, are different classes.

If they are, the labelers of one item agree on the spelling, and so does its gold. A slip of the
shift key, or one labeler's own style, says nothing about how the others spell that item's class.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from votebound_core.data.votes import Floats, Ints, Mask
from votebound_io.advice import DoubtError, Suggestion
from votebound_io.cells import cased_key, fold, is_number, listing, telling_apart
from votebound_io.roles.contents import cramers_v
from votebound_io.table import Column, VoteCells

_STANDARD_ERRORS = 3.5  # by which the agreement on a spelling must differ from chance
_LEAST_CORRELATION = 0.05  # a very large table shows even the slightest


def check_case(votes: VoteCells, labels: Column | None, classes: Sequence[str]) -> None:
    """Ask about the classes whose spellings behave like classes. `labels` has no audit label."""
    spellings: dict[str, set[str]] = {fold(name): set() for name in classes}
    for column in votes.columns:
        for value, key in zip(column.values, column.keys, strict=True):
            if key in spellings and not is_number(key):
                spellings[key].add(cased_key(value))
    several = {key: sorted(seen) for key, seen in spellings.items() if len(seen) > 1}
    if not several:
        return
    with telling_apart(*several.values()):  # on new columns, since a column remembers its keys
        anew = replace(votes, columns=[replace(column) for column in votes.columns])
        sample = anew.sample(np.ones(votes.n_items, dtype=bool))
        labels = None if labels is None else replace(labels)

        def is_followed(spelling: str, among: list[str]) -> bool:
            cells = np.flatnonzero(sample.holds(among))
            places = sample.items[cells] * len(votes.labelers) + sample.labelers[cells]
            cells = cells[np.unique(places, return_index=True)[1]]  # a repeat agrees with itself
            items, spelled = sample.items[cells], sample.holds({spelling})[cells]
            if labels is not None:  # the gold also tells of labelers that each vote for one class
                rows, first = np.unique(items, return_index=True)
                pairs = np.array([labels.holds({spelling})[rows], spelled[first]], dtype=int)
                if cramers_v(*pairs[:, labels.holds(among)[rows]]):
                    return True
            return _labelers_agree(items, sample.labelers[cells], spelled)

        found = {key: [s for s in each if is_followed(s, each)] for key, each in several.items()}
    twins = {key: each if each[1:] else several[key] for key, each in found.items() if each}
    if twins:
        apart = [spelling for name in classes for spelling in twins.get(fold(name), [name])]
        raise DoubtError(
            f"the votes {listing(next(iter(twins.values())))} differ only in letter case, but the "
            "spelling goes with the item, as it would for different classes",
            Suggestion("if they are", classes=tuple(apart)),
            otherwise="If they are one class all the same, give `--classes` only one spelling",
        )


def _labelers_agree(items: Ints, labelers: Ints, spelled: Mask) -> bool:
    """Correlate the pairs of votes on one item, each taken against its labeler's own habit."""
    shares = np.bincount(labelers, spelled) / np.maximum(np.bincount(labelers), 1)
    usual = shares[labelers]
    excess, variance = spelled - usual, usual * (1 - usual)

    def over_pairs(values: Floats) -> float:
        return float((np.bincount(items, values) ** 2).sum() - values @ values) / 2

    # Where a spelling is rare, either estimate of the variance alone may be far too low.
    chance = max(over_pairs(excess**2), over_pairs(variance))
    total = abs(over_pairs(excess))
    least = _LEAST_CORRELATION * over_pairs(np.sqrt(variance))
    return total**2 > _STANDARD_ERRORS**2 * chance + 1e-9 and total > least
