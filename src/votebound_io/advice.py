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

MOST_TRIED = 6  # each trial builds the task again
_NOT_YET = "would lead to one more question"
_REPEATABLE = ("ignore", "where", "abstain")  # these add to what the user gave

Read = Callable[[ReadOptions, bool], Task]  # takes the options, and whether they are only on trial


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


def with_advice(read: Read, options: ReadOptions) -> Task:
    """Read a task. If that ends in doubt, say what each option that could help would do.

    The user's own word is obeyed, but a reading on trial must pass every test.
    """
    try:
        return read(options, False)
    except InputError as error:
        doubt = first_cause(error)
        if not isinstance(doubt, DoubtError):
            raise
        advice = {s: advice_on(s, read, options, doubt) for s in doubt.suggestions[:MOST_TRIED]}
        unsettled = {each for each, said in advice.items() if said.endswith(_NOT_YET)}
        if any(said for each, said in advice.items() if each not in unsettled):
            # Nothing shows that the columns which would be left are the labelers.
            advice |= {each: "" for each in unsettled if "ignore" in each.options}
        sentences = [error.message, *advice.values(), doubt.otherwise]
        raise InputError(". ".join(filter(None, sentences))) from error


def advice_on(
    suggestion: Suggestion, read: Read, options: ReadOptions, doubt: DoubtError | None = None
) -> str:
    """Return a sentence on what a suggestion would do, or nothing if it would not help."""
    effect = _effect(read, suggestion.applied_to(options), doubt)
    when = f"{suggestion.when}, " if suggestion.when else ""
    return effect and f"{when[:1].upper()}{when[1:]}{suggestion} {effect}"


def first_cause(error: BaseException) -> BaseException:
    """Return the error as it was raised, before the names of files were put in front of it."""
    while isinstance(error.__cause__, InputError):
        error = error.__cause__
    return error


def _effect(read: Read, options: ReadOptions, doubt: DoubtError | None) -> str:
    """Say what these options would do, or nothing if they would not help."""
    try:
        task = read(options, True)
    except InputError as error:
        other = first_cause(error)
        is_next = isinstance(other, DoubtError) and not isinstance(other, UnsoundError)
        is_new = doubt is None or other.args != doubt.args
        return _NOT_YET if is_next and is_new else ""
    kept, rows = int(votes_per_labeler(task.votes).sum()), task.roles.vote_rows
    votes = f"{kept:,} of {rows:,} rows" if rows else counted(kept, "vote")
    labelers = f"{counted(len(task.labelers), 'labeler')} ({listed(task.labelers, 4)})"
    return (
        f"would keep {votes}: {counted(len(task.gold), 'item')}, {labelers} and the classes "
        f"{listed(task.classes, 5)}"
    )
