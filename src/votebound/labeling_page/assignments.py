"""Who gets which row next. This knows no file, thread or request."""

from collections import OrderedDict
from collections.abc import Iterable, Iterator, Mapping, Set
from dataclasses import dataclass, field
from typing import NamedTuple

from votebound_core.errors import InputError
from votebound_io.cells import fold_name
from votebound_io.review.reviewers import LONGEST_NAME

# After so long with no word from their page, a person has left, and their row is free again. A
# browser lets a page in the background speak only once a minute.
HOLD_SECONDS = 90


class Look(NamedTuple):
    batch: int  # counted from 1
    row: int


@dataclass(eq=False)
class Person:
    name: str  # as it was first spelled
    answers: dict[Look, str] = field(default_factory=dict)  # the latest comes last
    undone: dict[Look, None] = field(default_factory=dict)  # and not yet answered again
    holding: Look | None = None
    last_seen: float = float("-inf")

    def is_present(self, now: float) -> bool:
        return now - self.last_seen < HOLD_SECONDS

    def answers_in(self, batch: int) -> list[Look]:
        """Return the looks that this person has answered in one batch, the latest first."""
        return [look for look in reversed(self.answers) if look.batch == batch]


class Assignments:
    """The people of a review, their answers on the page, and the rows that await a look."""

    def __init__(self) -> None:
        self.batch = 0
        self._people: dict[str, Person] = {}
        self._awaited: Set[int] = frozenset()
        # A plain dict would be slow to find its first row after many were taken from its front.
        self._open: OrderedDict[int, None] = OrderedDict()
        self._seen_by: dict[int, set[Person]] = {}

    @property
    def open_rows(self) -> int:
        return len(self._open)

    def person(self, name: str) -> Person:
        """Return the person of this name, whatever its letter case and spaces."""
        key = fold_name(name).replace(" ", "")
        return self._people.setdefault(key, Person(" ".join(name.split())))

    def present(self, now: float) -> list[Person]:
        return [person for person in self._people.values() if person.is_present(now)]

    def begin(self, batch: int, rows: Iterable[int], seen_by: Mapping[int, Set[str]]) -> None:
        """Give out these rows, in this order. `seen_by` names who had an earlier look at one."""
        self.batch = batch
        self._open = OrderedDict.fromkeys(rows)
        self._awaited = frozenset(self._open)
        people = {name: self.person(name) for name in set().union(*seen_by.values())}
        self._seen_by = {row: {people[name] for name in names} for row, names in seen_by.items()}
        for person in self._people.values():
            for look in person.answers_in(batch):
                self._open.pop(look.row, None)

    def record(self, person: Person, look: Look, label: str | None) -> None:
        """Take an answer, or with None an undo, which leaves the row with the same person."""
        person.answers.pop(look, None)
        person.undone.pop(look, None)
        is_awaited = look.batch == self.batch and look.row in self._awaited
        if label is not None:
            person.answers[look] = label
            if is_awaited:
                self._open.pop(look.row, None)
            return
        person.undone[look] = None
        if is_awaited and not self._is_answered(look):
            self._open[look.row] = None

    def next_for(self, person: Person, now: float) -> Look | None:
        """Have this person hold a row, and return it."""
        person.last_seen = now
        person.holding = next(self.choices(person, now), None)
        return person.holding

    def choices(self, person: Person, now: float) -> Iterator[Look]:
        """Yield the rows that this person may have, the first choice first."""
        others = [other for other in self.present(now) if other is not person]
        held = {look for other in others for look in (other.holding, *other.undone)}
        taken = {other.holding for other in others}
        for look in reversed(person.undone):
            if look not in taken and not self._is_answered(look):
                yield look
        own = person.holding
        if own and own not in taken and own.batch == self.batch and own.row in self._open:
            yield own
        for row in self._open:
            look, seen_by = Look(self.batch, row), self._seen_by.get(row, ())
            is_for_another = person in seen_by and any(other not in seen_by for other in others)
            if look not in held and look != own and not is_for_another:
                yield look

    def _is_answered(self, look: Look) -> bool:
        return any(look in person.answers for person in self._people.values())


def checked_name(name: str) -> str:
    shown = "".join(name.split())
    if not any(map(str.isalnum, shown)):
        raise InputError("Type a name with at least one letter or digit.")
    if len(name) > LONGEST_NAME:
        raise InputError(f"A name may have at most {LONGEST_NAME} characters.")
    if not shown.replace("\N{ZERO WIDTH NON-JOINER}", "").isprintable():  # Persian needs that one
        raise InputError("This name holds an invisible character. Type it again without pasting.")
    return name
