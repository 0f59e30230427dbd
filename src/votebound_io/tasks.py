"""Files, folders and data frames as tasks.

A table becomes a task in three steps. `items` finds its layout and parts, `true_labels` adds the
labels of other tables, and `building` draws the audit rows, finds the labelers and codes the cells.
"""

import codecs
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from pathlib import Path

import numpy as np
from msgspec import structs

from votebound_core.data.task import Task
from votebound_core.errors import InputError, naming
from votebound_core.limits import MAX_LINE_BYTES
from votebound_core.notes import note
from votebound_core.settings import Settings
from votebound_core.wording import listed
from votebound_io import remembered
from votebound_io.advice import (
    DoubtError,
    Read,
    RepeatsError,
    Suggestion,
    advice_on,
    first_cause,
    with_advice,
)
from votebound_io.building import build_task, known_task, match_labelers
from votebound_io.cells import telling_apart
from votebound_io.embeddings import with_embeddings
from votebound_io.exports import saying_whose_ids
from votebound_io.formats import FORMATS, PLAIN_TEXT, extension, is_table, is_text_table, read_table
from votebound_io.formats.wrench import is_wrench
from votebound_io.items import Items, arrange, voting_rows, with_labelers
from votebound_io.joining import joined_items
from votebound_io.names import positions
from votebound_io.options import Input, ReadOptions
from votebound_io.roles import soundness
from votebound_io.roles.classes import NoVotesError
from votebound_io.roles.confidences import without_companions
from votebound_io.samples import check_drawn_from, row_order
from votebound_io.seats import owners, with_their_seats
from votebound_io.shapes import for_repeated_votes
from votebound_io.side_tables import ConflictError
from votebound_io.table import Table
from votebound_io.true_labels import read_label_tables, with_true_labels

__all__ = ["Source", "find_sources", "match_labelers", "read_task", "read_votes", "task_name"]

_AFTER_READING = ("where", "counts", "repeats", "labelers")  # no reader of a format looks at these


@dataclass(frozen=True, eq=False)
class Source:
    """The input of one task, not yet read."""

    name: str
    paths: tuple[Path, ...]  # the files or folders that hold its votes
    table: Input  # with `--join`, a table for each labeler's name
    options: ReadOptions
    others: "_SeveralFiles | None" = None  # all the run's inputs, if it has more than this one

    def read(self, settings: Settings | None = None, item_columns: bool = False) -> Task:
        try:
            task = read_task(self.table, self.options, settings, item_columns)
        except InputError as error:
            # In a labeler's own file, a column of votes called `label` is taken for the gold.
            if self.others and isinstance(first_cause(error), NoVotesError | ConflictError):
                raise InputError(error.message + self.others.advice) from None
            raise
        if self.others and self.options.labelers is None and _is_one_labelers_file(task):
            raise InputError(
                f"{self.paths[0] if self.paths else self.name}: has only one labeler, "
                f"{task.labelers[0]!r}; if that is meant, name it with `--labelers`"
                + self.others.advice
            )
        return replace(task, name=self.name)


@dataclass(frozen=True, eq=False)
class _SeveralFiles:
    """The inputs of a run, which may be one task's after all."""

    tables: Mapping[str, Input]
    options: ReadOptions

    @cached_property
    def advice(self) -> str:
        """Say what joining them would do. It is tried once, however many of them fail."""
        join = Suggestion("if each file holds one labeler's votes on the same items", join=True)
        sentence = advice_on(join, _task_reader(self.tables, None, False), self.options)
        return sentence and f". {sentence}"


def _is_one_labelers_file(task: Task) -> bool:
    has_own_gold = any(source.kind == "column" for source in task.label_sources)
    return len(task.labelers) == 1 and not has_own_gold


def find_sources(
    inputs: Sequence[Path] | Mapping[str, Input], options: ReadOptions
) -> list[Source]:
    """Return a source for each task. A folder stands for the tables in it."""
    tables = _named_tables(inputs, options)
    if options.join:
        return [Source(_joined_name(tables), _paths(tables.values()), tables, options)]
    others = _SeveralFiles(tables, options) if len(tables) > 1 else None
    return [Source(name, _paths([table]), table, options, others) for name, table in tables.items()]


def _paths(tables: Iterable[Input]) -> tuple[Path, ...]:
    return tuple(table for table in tables if isinstance(table, Path))


def _named_tables(
    inputs: Sequence[Path] | Mapping[str, Input], options: ReadOptions
) -> dict[str, Input]:
    if isinstance(inputs, Mapping):
        named = [(str(name), _as_input(table)) for name, table in inputs.items()]
    elif all(isinstance(each, str | PathLike) for each in inputs):
        files = {path.resolve(): path for path in _files(list(map(Path, inputs)), options)}
        named = [(task_name(path), path) for path in files.values()]
    else:
        raise InputError("give data frames as a dict, with a name for each")
    # Some file systems ignore case, and each task's output is named after it.
    uses = Counter(name.casefold() for name, _ in named)
    if clashing := [
        str(table) if isinstance(table, Path) else name
        for name, table in named
        if uses[name.casefold()] > 1
    ]:
        what = "labelers" if options.join else "tasks"
        raise InputError(f"{what} are named after their files, and these clash: {listed(clashing)}")
    return dict(named)


def _as_input(source: Input) -> Input:
    return Path(source) if isinstance(source, str) else source


def _files(paths: Sequence[Path], options: ReadOptions) -> Iterator[Path]:
    """Yield the files, and the tables in the folders. A pattern or a folder may hold the gold."""
    side_files = {side.resolve() for side in options.side_files()}
    for path in paths:
        with naming(path):
            if path.is_dir() and not is_table(path):
                shown = filter(_is_shown, sorted(path.iterdir()))
                files = [each for each in shown if each.resolve() not in side_files]
                found = [each for each in files if is_table(each) and not _is_one_object(each)]
                # Beside other tables, a `.txt` file is most likely about them.
                found = found or [each for each in files if is_text_table(each, options.encoding)]
                if not found:
                    raise InputError(f"the folder holds no table of votes: {FORMATS}")
                yield from found
            elif len(paths) == 1 or path.resolve() not in side_files:
                yield path  # reading it will tell if it is missing


def _is_shown(path: Path) -> bool:
    return not path.name.startswith((".", "~$"))  # the second is Excel's lock file


def _is_one_object(path: Path) -> bool:
    """Say whether this is a JSON file of one object, such as a saved rule or a tool's settings."""
    if extension(path) != ".json" or not path.is_file():
        return False
    with path.open("rb") as file:
        start = file.read(MAX_LINE_BYTES).removeprefix(codecs.BOM_UTF8).lstrip()
    return start.startswith(b"{") and re.search(rb"}\s*{", start) is None


def task_name(path: Path) -> str:
    """Return the file's name without the extensions that tell its format."""
    name = path.resolve().name if path.name in ("", "..") else path.name
    return name[: len(name) - len(extension(path) or extension(path, PLAIN_TEXT))] or name


def _joined_name(tables: Mapping[str, Input]) -> str:
    """Name a task of several files after their folder, if they share one."""
    folders = {path.resolve().parent.name for path in _paths(tables.values())}
    return folders.pop() if len(folders) == 1 and "" not in folders else "joined"


def read_task(
    source: Input,
    options: ReadOptions,
    settings: Settings | None = None,
    item_columns: bool = False,
) -> Task:
    """Read one task. With `settings`, draw its audit rows, whose labels then settle nothing."""
    return with_advice(_task_reader(source, settings, item_columns), options)


def _task_reader(source: Input, settings: Settings | None, item_columns: bool) -> Read:
    reader = _Reader(source)

    def read(tried: ReadOptions, on_trial: bool) -> Task:
        with telling_apart(tried.classes):
            name, items = reader.items(tried, tried.labelers or (), with_gold=True)
            if settings is not None:  # otherwise nothing is certified, and any gold will do
                reader.check_samples(items, tried)
            if tried.repeats == "all" and tried.labelers and items.votes:
                tried = replace(
                    tried, labelers=with_their_seats(tried.labelers, items.votes.labelers)
                )
            with _naming(source), _advising_on_repeats(items, tried):
                task = _tested_task(items, tried, settings, item_columns, on_trial)
        task = _as_in_the_file(with_embeddings(task, items, tried), items, tried)
        return replace(task, name=name, gold_moved=_has_moved_gold(source, tried))

    return read


def _tested_task(
    items: Items,
    options: ReadOptions,
    settings: Settings | None,
    item_columns: bool,
    on_trial: bool,
) -> Task:
    """Build the task, and refuse it if it does not behave as labelers' votes do.

    Labelers that the user or the format has named are taken as they are, and so are those that a
    review has begun with.
    """
    are_guessed = items.votes is None and options.labelers is None
    if are_guessed and not options.accepted:
        soundness.check_not_counts(without_companions(items.columns, options))
    task = build_task(items, options, settings, item_columns)
    if set(task.labelers) == set(options.accepted) or not task.labelers:
        return task
    # Which column is left out bears on the rule, so the audit rows have no part in that.
    training = np.ones(items.count, dtype=bool) if task.audit is None else ~task.audit
    votes = soundness.ComparedVotes(task, training)
    if are_guessed and (name := soundness.computed_labeler(task, votes)):
        kept = [column for column in items.columns if column.name != name]
        notes = [*items.notes, note("computed_column", column=name)]
        items = replace(items, columns=kept, left_out=[*items.left_out, name], notes=notes)
        return _tested_task(items, options, settings, item_columns, on_trial)
    are_stated = options.labelers or options.counts or (items.votes and items.votes.item_of is None)
    if on_trial or not are_stated:
        if not soundness.fits_gold(task, votes):
            soundness.check_labelers(votes, options.join)
        notes = [*soundness.notes_on_transposed(task), *soundness.notes_on_seats(task, options)]
        task = replace(task, notes=(*task.notes, *notes))
    if not options.trust_labels:
        with saying_whose_ids(task.notes):
            soundness.check_gold(task, votes)
    return task


def read_votes(
    source: Input,
    options: ReadOptions,
    labelers: Sequence[str],
    classes: Sequence[str],
    may_be_absent: bool = False,
    with_gold: bool = False,
    all_seats: bool = False,
) -> Task:
    """Read the votes of just these labelers, coded by these classes, for a saved rule.

    `all_seats` adds any further seats to which this table's anonymous votes are dealt.
    """
    stated = labelers if options.labelers is None else options.labelers
    found = dict(zip(labelers, positions(labelers, stated), strict=True))
    if not may_be_absent and (absent := [name for name, at in found.items() if at is None]):
        raise InputError(f"`--labelers` leaves out {listed(absent)}, which the rule needs")
    labelers = [name for name, at in found.items() if at is not None]
    reader = _Reader(source)

    def read(tried: ReadOptions, on_trial: bool) -> Task:
        with telling_apart(classes, tried.classes):
            tables, given = reader.tables(tried), tried
            with _naming(source):
                tried = remembered.as_the_rule_read(tables, given)
            name, items = reader.items(tried, labelers, with_gold)
            with _naming(source), _advising_on_repeats(items, tried):
                remembered.check_no_item_dropped(items, given)
                _check_counts_named(items, labelers, classes)
                members, notes = remembered.members_with_seats(items, labelers, all_seats)
                task = known_task(with_labelers(items, members, may_be_absent), classes, tried)
                notes += remembered.notes_on_other_rows(tables, tried)
            reader.check_samples(items, tried)
        task = with_embeddings(replace(task, notes=(*task.notes, *notes)), items, tried)
        task = _as_in_the_file(task, items, tried)
        return replace(task, name=name, gold_moved=with_gold and _has_moved_gold(source, tried))

    return with_advice(read, options)


class _Reader:
    """Reads the items of one source, and keeps its tables to try options that only reshape them."""

    def __init__(self, source: Input) -> None:
        self._source = _as_input(source)
        self._options: ReadOptions | None = None
        self._tables: list[Table] = []

    def items(
        self, options: ReadOptions, labelers: Sequence[str], with_gold: bool
    ) -> tuple[str, Items]:
        """Return the task's name and its items, with the labels of every side table added."""
        source = self._source
        with _naming(source):
            tables_of_labels = read_label_tables(options) if with_gold else []
        if options.join:
            sources = self._sources(options)
            name = _joined_name(sources)
            items = joined_items(sources, self.tables(options), options, with_gold)
        else:
            name = task_name(source) if isinstance(source, Path) else "votes"
            [table] = self.tables(options)
            with _naming(source):
                items = arrange(table, options, labelers, with_gold)
        if not with_gold:
            return name, replace(items, corrections=None)
        with _naming(source), saying_whose_ids(items.notes):
            return name, with_true_labels(items, tables_of_labels, options)

    def check_samples(self, items: Items, options: ReadOptions) -> None:
        with _naming(self._source):
            check_drawn_from(items.label_lines, self._tables, options.where, items.by)

    def _sources(self, options: ReadOptions) -> dict[str, Input]:
        source = self._source
        if not options.join:
            return {"": source}
        several = source if isinstance(source, Mapping | list | tuple) else [source]
        return _named_tables(several, options)

    def tables(self, options: ReadOptions) -> list[Table]:
        before = vars(self._options) if self._options else {}
        changed = {name for name, now in vars(options).items() if before.get(name, self) is not now}
        if not changed.issubset(_AFTER_READING):
            self._options, self._tables = None, []
            for name, source in self._sources(options).items():
                with _naming(source if isinstance(source, Path) else name or None):
                    self._tables.append(read_table(source, options))
            self._options = options
        return self._tables


@contextmanager
def _advising_on_repeats(items: Items, options: ReadOptions) -> Iterator[None]:
    try:
        yield
    except RepeatsError as error:
        votes = items.votes
        assert votes is not None and votes.item_of is not None and votes.labeler_of is not None
        pairs = votes.item_of.astype(np.int64) * len(votes.labelers) + votes.labeler_of
        suggestions = for_repeated_votes(pairs, voting_rows(votes, options), items.varying)
        otherwise = "`--repeats` says what counts of such votes"
        raise DoubtError(error.message, *suggestions, otherwise=otherwise) from None


def _check_counts_named(items: Items, labelers: Sequence[str], classes: Sequence[str]) -> None:
    """Refuse a table that has a column for each of a rule's classes, and none for its members."""
    headers = [column.name for column in items.columns]
    has_members = any(at is not None for at in positions(labelers, headers))
    if items.votes is None and not has_members and None not in positions(classes, headers):
        raise DoubtError(
            f"there is no column for {listed(labelers, 4)}, but there is one for each class",
            Suggestion(counts=tuple(classes)),
        )


def _as_in_the_file(task: Task, items: Items, options: ReadOptions) -> Task:
    """Count and number the rows as the user's table has them, before `--where` and `--counts`."""
    shape = {name: getattr(options, name) for name in ("counts", "repeats", "where")}
    task = replace(task, reading=structs.replace(task.reading, **shape))
    if options.counts is not None:
        task = replace(task, roles=structs.replace(task.roles, vote_rows=0))
    if items.has_seats:
        task = replace(task, owners=owners(task.labelers))
    if (whole := items.unfiltered) is None:
        return task
    if task.roles.vote_rows and whole.rows is None:
        task = replace(task, roles=structs.replace(task.roles, vote_rows=whole.table.rows))
    if task.ids is None and whole.rows is not None:
        order = task.row_order and row_order(whole.table.columns, whole.table.rows)
        task = replace(task, ids=tuple(map(str, (whole.rows + 1).tolist())), row_order=order)
    notes = (*task.notes, *whole.notes_on_lost_items(items.key))
    return replace(
        task, rows_read=whole.rows, chosen_by=whole.choosing_items(items.key), notes=notes
    )


def _has_moved_gold(source: Input, options: ReadOptions) -> bool:
    """Say whether the gold is WRENCH's, which was drawn at random and then put in its own file."""
    return isinstance(source, Path) and not options.gold and is_wrench(source)


def _naming(source: Input) -> AbstractContextManager[None]:
    return naming(source) if isinstance(source, Path | str) else nullcontext()
