"""The test of a reading: labelers of one question agree beyond chance, and with the gold.

A reading fails only where there are enough rows to have shown agreement. So rules that seldom
overlap pass, and so do labelers that are reversed. `benchmarks/reading.py` measures how often a
sound table fails.
"""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from votebound_core.data import agreement as stats
from votebound_core.data.agreement import Agreement, agreement
from votebound_core.data.task import Task
from votebound_core.data.votes import NONE, Ints, Mask, dense, take_columns, votes_per_labeler
from votebound_core.limits import MAX_CLASSES
from votebound_core.notes import Note, note
from votebound_core.wording import counted
from votebound_io import names
from votebound_io.advice import Suggestion, UnsoundError
from votebound_io.cells import listing
from votebound_io.columns import MANY_VALUES
from votebound_io.options import ReadOptions
from votebound_io.table import Column, spread

MOST_ROWS, MOST_LABELERS = 2000, 48  # the test looks at an even spread of rows, and the busiest
# A few weak labelers can be unrelated in a sound table too, so their pairs times rows must be many.
LEAST_COMPARISONS = 1500
LEAST_ROWS, LEAST_GOLD = 100, 50
MOSTLY = 0.75  # the share of the pairs that must have been measured
CLOSE = 0.35  # the correlation from which two labelers plainly answer the same question
FAR_LESS = 5  # columns on different questions agree this many times less than those on one
TRANSPOSED = 0.2  # the correlation from which rows behave like labelers
_PEOPLE = (*names.LABELER, "respondent", "participant", "coder", "reviewer", "email")
_COUNT = re.compile("[0-9]{1,5}")
_NAMES_A_SEAT = re.compile(rf"({'|'.join(_PEOPLE)})[a-z]?[0-9]+(id|name)?")  # as `rater_2_id` does
_AS_THEY_ARE = "If they are labelers all the same, name them with `--labelers`"
RESHAPE = "docs/input.md shows how to reshape such a table"


class ComparedVotes:
    """Some rows and labelers of a task, and how those labelers agree."""

    def __init__(self, task: Task, rows: Mask) -> None:
        some = task.votes[spread(rows, MOST_ROWS)]
        self.columns = np.sort(np.argsort(-votes_per_labeler(some), kind="stable")[:MOST_LABELERS])
        self.names = [task.labelers[at] for at in self.columns]
        self.table = dense(take_columns(some, self.columns))
        self.agreement = agreement(self.table)
        self.pairs = np.triu(np.ones((len(self.names),) * 2, dtype=bool), 1)


def computed_labeler(task: Task, votes: ComparedVotes) -> str | None:
    """Return the labeler whose votes are computed from the others', as their majority is."""
    is_whole = 2 < len(votes.names) == len(task.labelers)
    found = stats.computed_column(votes.table, len(task.classes)) if is_whole else None
    if found is None:
        return None
    name, goes_against = votes.names[found[0]], found[1]
    if goes_against:
        raise UnsoundError(
            f"these columns do not answer one question: {name!r} only says whether the others are "
            f"marked, so each of {listing(votes.names)} looks like a finding of its own",
            otherwise=_AS_THEY_ARE,
        )
    return name


def check_not_counts(columns: Sequence[Column]) -> None:
    """Refuse columns that count votes, unless they stand beside the labelers who cast them."""
    few = [c for c in columns if 1 < len(c.values) <= MANY_VALUES]
    whole = [c for c in few if "0" in c.keys and all(map(_COUNT.fullmatch, c.keys))]
    if not 1 < len(whole) <= MAX_CLASSES:
        return
    rows = spread(np.ones(len(whole[0]), dtype=bool), MOST_ROWS)
    numbers = np.array([np.array(c.keys, dtype=int)[c.index[rows]] for c in whole])
    counts = whole[stats.counting_columns(numbers)]
    others = [frozenset(c.keys) - {"", "-1"} for c in few if c not in counts]
    if counts and len(set(others)) == len(others):
        raise UnsoundError(
            f"{listing(c.name for c in counts)} go against each other, as counts of votes do "
            "and labelers do not",
            Suggestion(counts=tuple(column.name for column in counts)),
            otherwise=_AS_THEY_ARE,
        )


def check_flags(vote: Column, item_of: Ints, columns: Sequence[Column], voting: Mask) -> None:
    """Refuse rows of a long table that a column flags, if they hold a placeholder for the vote."""
    for column in (column for column in columns if len(column.values) <= MAX_CLASSES):
        usual = int(np.argmax(column.counts))
        flagged = voting & (column.index != usual)
        if not flagged.any() or np.ptp(vote.index[flagged]):
            continue
        row = int(flagged.argmax())
        if stats.is_placeholder(item_of, vote.index == vote.index[row], flagged, voting):
            raise UnsoundError(
                f"all {flagged.sum():,} rows whose {column.name!r} is not {column.values[usual]!r} "
                f"hold {vote[row]!r}, whatever the other votes on the item are, so they look like "
                "failed calls or like answers to another question",
                Suggestion(where=(f"{column.name}={column.values[usual]}",)),
                otherwise="If they are votes all the same, remove that column",
            )


def check_labelers(votes: ComparedVotes, joined: bool) -> None:
    """Refuse columns that do not answer one question."""
    found, pairs = votes.agreement, votes.pairs
    if len(votes.table) < LEAST_ROWS or not pairs.any() or found.measured[pairs].mean() < MOSTLY:
        return
    if groups := _questions(found):
        chosen = [tuple(votes.names[at] for at in group) for group in groups]
        raise UnsoundError(
            f"these columns do not answer one question: they fall into {len(groups)} groups that "
            "agree within and not between, as if each were about a question of its own. Say "
            "which question you mean",
            *(Suggestion(labelers=group) for group in chosen),
        )
    # Counts and one-hot columns go against each other, which three reversed labelers cannot.
    z = found.z[pairs]
    are_opposed = z.max() < 0 and np.sum(z < -3) >= 3
    enough = joined or found.shared_rows[pairs].sum() >= LEAST_COMPARISONS
    if are_opposed or (enough and not found.beats_chance(pairs)):
        shapes = "they may be counts, several questions or findings, or labelers laid out as rows"
        cause = "the files' rows may not be about the same items" if joined else shapes
        raise UnsoundError(
            f"{listing(votes.names, 6)} agree no more often than by chance, so they do not answer "
            f"one question about the same items; {cause}",
            otherwise=f"{_AS_THEY_ARE}; {RESHAPE}",
        )


def _questions(found: Agreement) -> list[Ints]:
    """Return the groups of columns, if there are several of one size and they are unrelated."""
    linked = (found.strength >= CLOSE) | ~found.measured
    for _ in range(len(linked).bit_length()):  # then it holds every path
        linked = linked @ linked
    groups: list[Ints] = [np.flatnonzero(row) for row in np.unique(linked, axis=0)[::-1]]
    within = found.correlation[linked & found.measured]
    if len(groups) < 2 or len(set(map(len, groups))) > 1 or not len(within):
        return []
    is_plain = within.min() > CLOSE and FAR_LESS * found.strength[~linked].mean() < within.mean()
    return groups if is_plain else []


def check_gold(task: Task, votes: ComparedVotes) -> None:
    """Refuse true labels that have nothing to do with the votes, as when they are a row off."""
    rows = spread(task.gold != NONE, MOST_ROWS)
    if len(rows) < LEAST_GOLD / 2:
        return
    found, with_gold = _against(task, votes, rows, shift=0)
    if found.measured[with_gold].mean() < MOSTLY:
        return
    # Labelers that agree share their luck, so even gold that is a row off may beat chance.
    is_related = found.beats_chance(with_gold)
    far_better = max(CLOSE, found.strength[with_gold].mean() + CLOSE / 2 if is_related else 0)
    where = " and ".join(task.roles.gold)
    trust = "If they are right all the same, pass `--trust-labels`"
    for shift, side in ((-1, "before"), (1, "after")):
        moved, _ = _against(task, votes, rows, shift)
        if moved.strength[with_gold].mean() >= far_better and moved.beats_chance(with_gold):
            raise UnsoundError(
                f"the gold labels of {where} bear no relation to the votes, but they fit the item "
                f"{side} each one. The two tables may number their items differently",
                otherwise=f"Match them by a text that both have, with `--id COLUMN`. {trust}",
            )
    # Labelers that agree with each other have some question in mind, and it is not the gold's.
    among = votes.agreement.strength[votes.pairs]
    if not is_related and len(rows) >= LEAST_GOLD and len(among) >= 3 and among.mean() >= CLOSE:
        raise UnsoundError(
            f"the {counted(len(rows), 'gold label')} of {where} agree with the votes no more often "
            "than by chance, though the labelers agree with each other. They may be about other "
            "items, or answer another question",
            otherwise=trust,
        )


def _against(task: Task, votes: ComparedVotes, rows: Ints, shift: int) -> tuple[Agreement, Mask]:
    """Compare these rows' gold with the votes `shift` rows on. Also return the gold's pairs."""
    cast = take_columns(task.votes[(rows + shift) % len(task.gold)], votes.columns)
    table = np.column_stack([dense(cast), task.gold[rows]])
    pairs = np.zeros((table.shape[1],) * 2, dtype=bool)
    pairs[-1, :-1] = True
    return agreement(table), pairs


def fits_gold(task: Task, votes: ComparedVotes) -> bool:
    """Say whether most labelers are related to the gold, which then shows the question."""
    rows = spread(task.gold != NONE, MOST_ROWS)
    if not len(rows):
        return False
    found, with_gold = _against(task, votes, rows, shift=0)
    typical = float(np.median(found.strength[with_gold]))
    return found.beats_chance(with_gold) and typical >= CLOSE / 2


def notes_on_transposed(task: Task) -> Iterator[Note]:
    """Tell of a table whose rows behave like labelers, and refuse one whose rows are so named."""
    items, labelers = task.votes.shape
    if not 2 < items <= min(MOST_LABELERS, labelers / 3) or (task.gold != NONE).any():
        return
    table = dense(task.votes)[:, :MOST_ROWS]
    rows, columns = agreement(table.T), agreement(table[:, :MOST_LABELERS])
    if not rows.measured.any() or rows.correlation[rows.measured].mean() < TRANSPOSED:
        return
    left_out = task.roles.left_out
    if named := [name for name in left_out if names.bare(name).removesuffix("address") in _PEOPLE]:
        raise UnsoundError(
            f"the table looks transposed: it has a row for each {named[0]!r}, and its "
            f"{items} rows agree as labelers do, but each item must be a row",
            otherwise=f"If its columns are the labelers, name them with `--labelers`; {RESHAPE}",
        )
    if not columns.beats_chance(np.triu(columns.variance > 0)):
        yield note("looks_transposed", items=items, labelers=labelers)


def notes_on_seats(task: Task, options: ReadOptions) -> Iterator[Note]:
    """Tell of columns that name who sat in each seat, where the seats were taken for labelers."""
    named = [name for name in task.roles.left_out if _NAMES_A_SEAT.fullmatch(names.bare(name))]
    if len(set(named) - set(options.ignore)) == len(task.labelers) > 1:
        yield note("seats_named", labelers=list(task.labelers), columns=named)
