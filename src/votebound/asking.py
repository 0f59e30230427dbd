"""Collecting votes from the user's own functions, on only the items that a rule needs them for."""

from collections.abc import Callable, Mapping, Sized
from dataclasses import dataclass
from itertools import islice
from numbers import Integral
from typing import Any

import numpy as np

from votebound.calling import NOT_LISTS, UnmatchedError, batches, call
from votebound.confident_votes import WANTED, as_pair, by_item
from votebound_core.data.evidence import Evidence, confidences_of_table
from votebound_core.data.votes import NONE, Codes, Floats, Ints, Mask
from votebound_core.errors import InputError
from votebound_core.limits import check_shape
from votebound_core.rules.rule import Rule
from votebound_core.wording import counted, listed

Labeler = Callable[[Any], Any]  # takes some items, and returns a vote for each
# Reads a member's answers as positions in the classes, and as confidences with NaN for none.
Coder = Callable[[str, list[Any]], tuple[Codes, Floats]]
# How many missing votes in a row are an outage. It takes the member's position, the rows that need
# it, and from before the run the rows that it was asked about and those on which it gave no vote.
RunLimit = Callable[[int, int, int, int], float]

LEAST_RUN = 20  # fewer missing votes in a row are no outage, unless the member gave no vote at all
BESIDE = 20  # a batch is read beside this many earlier votes
TRIAL_ITEMS = 10  # a first call is about no more, if it has yet to show that it gives confidences


@dataclass(eq=False)
class Asked:
    """The votes collected so far. Asking again with this record repeats no call that it holds."""

    members: tuple[str, ...]
    items: Any  # a copy, by which to tell that a later call is about the same ones
    votes: Codes  # items by members; -1 for no vote, and where the member was not asked
    confidences: Floats  # items by members; NaN for none, and where the rule uses none
    asked: Mask  # items by members
    raw: list[dict[int, Any]]  # for each member, what it returned, by the item's position
    calls: dict[str, int]  # how many items each member has been asked about
    batches: dict[str, int]  # in how many calls of its function
    finished: bool = False
    unmatched: Any = None  # what a function last returned that did not fit its batch

    def evidence(self, n_members: int | None = None) -> Evidence:
        """Return the votes and confidences of all the members, or of the first few."""
        confidences = confidences_of_table(self.confidences[:, :n_members])
        return Evidence(self.votes[:, :n_members], confidences)

    def is_for(self, rule: Rule, items: Any) -> bool:
        return self.members == rule.members and _same(self.items, _copied(items))


def start_asking(rule: Rule, items: Any, earlier: Asked | None = None) -> Asked:
    """Return a record to fill in: `earlier`, if it is unfinished and for these items."""
    if (
        isinstance(items, NOT_LISTS)
        or not isinstance(items, Sized)
        or not hasattr(items, "__getitem__")
    ):
        kind = type(items).__name__
        raise InputError(f"items must be a list, an array, a Series or a data frame, not a {kind}")
    if earlier and not earlier.finished and earlier.is_for(rule, items):
        return earlier
    shape = len(items), len(rule.members)
    check_shape(*shape)
    votes, asked = np.full(shape, NONE, dtype=np.int8), np.zeros(shape, dtype=bool)
    raw: list[dict[int, Any]] = [{} for _ in rule.members]
    none = dict.fromkeys(rule.members, 0)
    confidences = np.full(shape, np.nan)
    return Asked(rule.members, _copied(items), votes, confidences, asked, raw, none, dict(none))


def ask(
    rule: Rule,
    items: Any,
    labelers: Mapping[Any, Labeler],
    code: Coder,
    record: Asked,
    batch_size: int | None = 100,
    run_limit: RunLimit | None = None,
) -> Evidence:
    """Ask each member in turn about the items that need it, and return the members' evidence.

    Each batch goes into `record` as it arrives, so an error from a function or from `code` passes
    through with nothing lost. A `batch_size` of None makes one call for each member. With a
    `run_limit`, an outage is an error.
    """
    functions = _functions(rule, labelers)
    if batch_size is not None and not (isinstance(batch_size, Integral) and batch_size > 0):
        raise InputError(f"batch_size must be a whole number, 1 or more, not {batch_size!r}")
    confident = set(rule.members_with_confidence)
    for at, member in enumerate(rule.members):
        needs_confidence = member in confident
        _read_again(record, at, code, needs_confidence)
        needed = rule.needs_next(record.evidence(at))
        turn = _Turn(record, at, needed, code, run_limit, needs_confidence)
        turn.ask(items, functions[member], batch_size or max(1, len(items)))
    return record.evidence()


def outage(record: Asked, at: int, rows: list[int]) -> InputError:
    """Forget that a member was asked about these rows, and return the error that says so."""
    last = record.raw[at][rows[-1]]
    record.asked[rows, at] = False
    for row in rows:
        del record.raw[at][row]
    return InputError(
        f"{record.members[at]} seems to be out of service: it gave no vote on "
        f"{counted(len(rows), 'item')} and returned {repr(last)[:80]} for the last of them. All "
        "the other votes are kept. Once it works, call ask again with the same items, and it goes "
        "on from the first of those. If it really has no vote on them, pass stop_at_outage=False"
    )


class _Turn:
    """Asking one member about the rows that need it, while watching for an outage."""

    def __init__(
        self,
        record: Asked,
        at: int,
        needed: Mask,
        code: Coder,
        run_limit: RunLimit | None,
        needs_confidence: bool,
    ) -> None:
        self.record, self.at, self.code, self.run_limit = record, at, code, run_limit
        done = needed & record.asked[:, at]
        self.rows, self.waiting = int(needed.sum()), np.flatnonzero(needed & ~done)
        self.run: list[int] = []  # the rows since its last vote
        # The rows before those, and how many of them got no vote.
        self.asked, self.missed = int(done.sum()), int(np.sum(record.votes[done, at] == NONE))
        self.needs_confidence = needs_confidence
        self.has_confidence = not np.isnan(record.confidences[:, at]).all()
        self.unstated: list[int] = []  # the rows on which it has voted since its last confidence
        self.classes: dict[str | int, int] = {}  # of the votes that it has given so far

    def ask(self, items: Any, function: Labeler, size: int) -> None:
        """Go through the rows in order, and after a run of missing votes in a random order.

        Neighbouring items are often alike, so only a run among random ones shows an outage.
        """
        if self.needs_confidence and not self.has_confidence:
            for rows, batch in batches(items, self.waiting[:TRIAL_ITEMS], size):
                self._take(rows, batch, function)
        for rows, batch in batches(items, self.waiting, size):
            self._take(rows, batch, function)
            if self.run_limit and len(self.run) >= LEAST_RUN:
                break
        in_order = len(self.run)
        shuffled = np.random.default_rng(0).permutation(self.waiting)
        for count, (rows, batch) in enumerate(batches(items, shuffled, size), 1):
            self._take(rows, batch, function)
            in_order = in_order if len(self.run) > count * size else 0
            self._stop_if_long(len(self.run) - in_order)
        self._stop_if_long(len(self.run))

    def _take(self, rows: Ints, batch: Any, function: Labeler) -> None:
        record, at = self.record, self.at
        _keep(record, at, rows, batch, function)
        try:
            codes, confidences = self._read([record.raw[at][row] for row in rows.tolist()])
        except InputError:  # the strays may have begun in an earlier batch
            record.asked[self.run, at] = False
            raise
        record.votes[rows, at], record.asked[rows, at] = codes, True
        if self.needs_confidence:
            record.confidences[rows, at] = confidences
            self._require_confidences(rows[codes != NONE])
        self.waiting = self.waiting[len(rows) :]
        cast = np.flatnonzero(codes != NONE)
        if through := int(cast[-1]) + 1 if len(cast) else 0:
            self.asked += len(self.run) + through
            self.missed += len(self.run) + through - len(cast)
            self.run = []
        self.run += rows[through:].tolist()

    def _read(self, votes: list[Any]) -> tuple[Codes, Floats]:
        record, at = self.record, self.at
        are_plain = set(map(type, votes)) <= {str, int}
        if are_plain and self.classes.keys() >= set(votes):  # this spares most of the time
            codes = np.array([self.classes[vote] for vote in votes], dtype=np.int8)
            return codes, np.full(len(votes), np.nan)
        # Beside some earlier votes, one stray in a small batch does not look like a habit.
        earlier = (vote for row, vote in record.raw[at].items() if record.asked[row, at])
        codes, confidences = self.code(record.members[at], [*votes, *islice(earlier, BESIDE)])
        codes, confidences = codes[: len(votes)], confidences[: len(votes)]
        if are_plain and np.isnan(confidences).all():
            named = zip(votes, codes.tolist(), strict=True)
            self.classes |= {vote: code for vote, code in named if code != NONE}
        return codes, confidences

    def _require_confidences(self, voted: Ints) -> None:
        """Stop at a function that gives only votes, or whose confidences have ceased."""
        record, at = self.record, self.at
        if len(stated := np.flatnonzero(~np.isnan(record.confidences[voted, at]))):
            self.has_confidence, self.unstated, voted = True, [], voted[stated[-1] + 1 :]
        self.unstated += voted.tolist()
        if not self.unstated:
            return
        last = record.raw[at][self.unstated[-1]]
        gives_only_votes = not self.has_confidence and as_pair(last) is None
        if gives_only_votes or (self.run_limit and len(self.unstated) >= LEAST_RUN):
            record.asked[self.unstated, at] = False
            allowed = ". If it really has none on them, pass stop_at_outage=False"
            raise InputError(
                f"the rule needs the confidences of {record.members[at]}, but its function gave "
                f"none with {counted(len(self.unstated), 'vote')}, the last of which was "
                f"{repr(last)[:80]}; {WANTED}, or the scores of a member that gives only those. "
                "All the votes are kept. Call ask again with the "
                "same items, and it goes on from the first of those"
                + ("" if gives_only_votes else allowed)
            )

    def _stop_if_long(self, length: int) -> None:
        if not self.run_limit or not self.run or length < min(LEAST_RUN, self.rows):
            return
        if length >= self.run_limit(self.at, self.rows, self.asked, self.missed):
            raise outage(self.record, self.at, self.run)


def _keep(record: Asked, at: int, rows: Ints, batch: Any, function: Labeler) -> None:
    """Call a member's function, and record its votes and what they cost, even if it fails."""
    member, votes = record.members[at], list[Any]()
    name, paid = f"the function for {member}", 0
    try:
        call(lambda some: by_item(function(some), len(rows), name), batch, name, "vote", votes)
        record.unmatched = None
    except UnmatchedError as error:
        record.unmatched, paid = error.returned, len(rows)
        raise
    finally:
        record.raw[at].update(zip(rows.tolist(), votes, strict=False))
        if paid := max(paid, min(len(votes), len(rows))):
            record.calls[member] += paid
            record.batches[member] += 1


def _read_again(record: Asked, at: int, code: Coder, needs_confidence: bool) -> None:
    """Take in the votes of a batch that failed. Only those that cannot be read are asked again."""
    alike: dict[str, list[int]] = {}
    for row, vote in record.raw[at].items():
        if not record.asked[row, at]:
            alike.setdefault(repr(vote), []).append(row)
    for rows in alike.values():
        try:  # with no other votes beside it, a stray is an error
            (vote,), (confidence,) = code(record.members[at], [record.raw[at][rows[0]]])
        except InputError:
            continue
        if needs_confidence:
            if vote != NONE and np.isnan(confidence):
                continue
            record.confidences[rows, at] = confidence
        record.votes[rows, at], record.asked[rows, at] = vote, True


def _functions(rule: Rule, labelers: Mapping[Any, Labeler]) -> dict[str, Labeler]:
    """Check every member's function before the first is paid for."""
    if not isinstance(labelers, Mapping):
        raise InputError("labelers must be a dict from each labeler's name to its function")
    functions = {str(name): function for name, function in labelers.items()}
    if missing := [name for name in rule.members if not callable(functions.get(name))]:
        raise InputError(f"the {rule.noun} needs a function for {listed(missing)} in labelers")
    return functions


def _copied(items: Any) -> Any:
    """Return the items as they are now, in a form that `_same` compares.

    Lists, dicts and arrays are copied, since a caller may fill the same ones with other items.
    """
    if isinstance(items, dict):
        return {key: _copied(value) for key, value in items.items()}
    if isinstance(items, list | tuple):
        return [_copied(item) for item in items]
    return np.array(items) if hasattr(items, "__array__") and hasattr(items, "__len__") else items


def _same(first: Any, second: Any) -> bool:
    """Say whether two values are equal, looking inside containers. NaN equals NaN."""
    if first is second:
        return True
    if type(first) is not type(second):
        return False
    if isinstance(first, np.ndarray):
        if (first.shape, first.dtype) != (second.shape, second.dtype):
            return False
        if first.dtype != object:
            return bool(((first == second) | ((first != first) & (second != second))).all())
        return all(map(_same, first.flat, second.flat))
    if isinstance(first, list):
        return len(first) == len(second) and all(map(_same, first, second))
    if isinstance(first, dict):
        return _same(list(first.items()), list(second.items()))
    equal = first == second
    if not isinstance(equal, bool | np.bool_):  # there is no telling
        return False
    return bool(equal or (first != first and second != second))
