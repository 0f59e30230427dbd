"""Advice that is safe to follow: an option is tried on the table before a message suggests it."""

import shlex
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from votebound_core.data.task import Task
from votebound_core.data.votes import votes_per_labeler
from votebound_core.errors import InputError
from votebound_core.wording import counted, listed
from votebound_io.options import ReadOptions
from votebound_io.table import Column

MOST_TRIED = 6  # each trial reads the table again
_REPEATABLE = ("ignore", "where", "abstain")  # these add to what the user gave


class Suggestion:
    """Options that may settle a doubt, and when they are the right ones: "if these are scores"."""

    def __init__(self, when: str = "", **options: Any) -> None:
        self.when, self.options = when, options

    def applied_to(self, given: ReadOptions) -> ReadOptions:
        changes = dict(self.options)
        for name in changes.keys() & _REPEATABLE:
            changes[name] = (*(getattr(given, name) or ()), *changes[name])
        return replace(given, **changes)

    def __str__(self) -> str:
        """Spell out the options, so that the user can paste them."""
        words = []
        for name, value in self.options.items():
            flag = f"--{name.replace('_', '-')}"
            if value is None:  # the suggestion takes this option away, and `when` says so
                continue
            if value is True:
                words.append(flag)
                continue
            for text in value if name in _REPEATABLE else [_as_typed(value)]:
                words.append(f"{flag}{'=' if text.startswith('-') else ' '}{shlex.quote(text)}")
        return f"`{' '.join(words)}`"


def each_as(option: str, columns: Sequence[Column]) -> list[Suggestion]:
    """Suggest an option once for each column that it could name."""
    return [Suggestion(**{option: column.name}) for column in columns]


def _as_typed(value: object) -> str:
    if not isinstance(value, tuple):
        return str(value)
    return ",".join('"' + v.replace('"', '""') + '"' if "," in v else v for v in value)


class DoubtError(InputError):
    """A table can be read in several ways, or in none that makes sense.

    Its message gives only the cause. `with_advice` adds the suggestions that work, and `otherwise`.
    """

    def __init__(self, cause: str, *suggestions: Suggestion, otherwise: str = "") -> None:
        super().__init__(cause)
        self.suggestions, self.otherwise = suggestions, otherwise


class UnsoundError(DoubtError):
    """The table was read, but the result does not behave as labelers' votes do."""


class RepeatsError(InputError):
    """A labeler votes twice on an item, and differently."""


def with_advice(read: Callable[[ReadOptions, bool], Task], options: ReadOptions) -> Task:
    """Read a task. If that ends in doubt, say what each option that could help would do.

    `read` takes the options, and whether they are only on trial. The user's own word is obeyed, but
    a reading on trial must pass every test.
    """
    try:
        return read(options, False)
    except InputError as error:
        doubt = first_cause(error)
        if not isinstance(doubt, DoubtError):
            raise
        sentences = [error.message]
        for suggestion in doubt.suggestions[:MOST_TRIED]:
            if effect := _effect(read, suggestion.applied_to(options), doubt):
                when = f"{suggestion.when}, " if suggestion.when else ""
                sentences.append(f"{when[:1].upper()}{when[1:]}{suggestion} {effect}")
        raise InputError(". ".join(filter(None, [*sentences, doubt.otherwise]))) from error


def first_cause(error: BaseException) -> BaseException:
    """Return the error as it was raised, before the names of files were put in front of it."""
    while isinstance(error.__cause__, InputError):
        error = error.__cause__
    return error


def _effect(
    read: Callable[[ReadOptions, bool], Task], options: ReadOptions, doubt: DoubtError
) -> str:
    """Say what these options would do, or nothing if they would not help."""
    try:
        task = read(options, True)
    except InputError as error:
        other = first_cause(error)
        is_next = isinstance(other, DoubtError) and not isinstance(other, UnsoundError)
        return "would lead to one more question" if is_next and other.args != doubt.args else ""
    kept, rows = int(votes_per_labeler(task.votes).sum()), task.roles.vote_rows
    votes = f"{kept:,} of {rows:,} rows" if rows else counted(kept, "vote")
    labelers = f"{counted(len(task.labelers), 'labeler')} ({listed(task.labelers, 4)})"
    return (
        f"would keep {votes}: {counted(len(task.gold), 'item')}, {labelers} and the classes "
        f"{listed(task.classes, 5)}"
    )
