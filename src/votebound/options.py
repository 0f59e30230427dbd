"""The options that several calls share: what each means, and turning keywords into typed options.

The commands take their help from here, and the Python functions their documentation.
"""

import csv
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Protocol, TypeAlias, TypeVar

from votebound_core.errors import InputError

DEFAULT_DB = "votebound.db"
MOST_JOBS = 512

Options = TypeVar("Options")


class Array(Protocol):
    """An array of NumPy or the like."""

    def __array__(self) -> Any: ...


class Frame(Protocol):
    """A data frame of pandas, Polars or pyarrow."""

    @property
    def columns(self) -> Any: ...


PathName: TypeAlias = str | os.PathLike[str]
TableLike: TypeAlias = PathName | Frame
TablesLike: TypeAlias = TableLike | Sequence[TableLike]
# With `join`, the votes are a table for each labeler: a list of paths, or a dict by name.
VotesLike: TypeAlias = TableLike | Sequence[PathName] | Mapping[str, TableLike]
Names: TypeAlias = str | Iterable[object]  # one text has commas between the names
Pairs: TypeAlias = Names | Mapping[str, str]  # each is NAME=COLUMN
Embeddings: TypeAlias = TableLike | Array | Sequence[Sequence[float]]
PerLabeler: TypeAlias = TableLike | Mapping[str, float]

MEANINGS = {
    # The method.
    "method": "auto, weighted, cascade, or a committee by joint, pairwise or triple.",
    "estimator": "How error rates are estimated: pooled, or the paper's plugin.",
    "min_size": "The smallest committee; an odd number.",
    "max_size": "The largest committee; an odd number.",
    "shortlist": "Search only this many of the most promising labelers; 0 searches all.",
    "max_cost": "Take the most accurate cascade within this mean cost for an item.",
    "audit": "The share of the gold that is set aside for the certificate; 0 gives none.",
    "confidence": "How sure the certificate, or each interval, is.",
    "random_gold": "The gold was drawn at random, though its rows lie together.",
    "seed": "The same input, options and seed give the same answer.",
    # The input.
    "label": "The column of gold labels, if it is not `label`.",
    "id": "The column of item ids, if it is not `id`.",
    "labelers": "Exactly these columns are the labelers.",
    "classes": "Exactly these are the classes, lowest first.",
    "group": "The column whose equal values mark rows that belong together.",
    "join": "The tables are one task, with a labeler in each.",
    "gold": "One or more tables of true labels for rows that were drawn at random.",
    "corrections": "One or more tables of true labels that were not drawn at random.",
    "prices": "What each labeler's vote costs, in the columns labeler and price.",
    "error_rates": "Stated error limits in place of gold, in the columns labeler and error.",
    "abstain": "One or more values that mean no vote, in place of -1.",
    "threshold": "Read scores at or above this as votes for the higher class.",
    "ignore": "One or more columns that are not labelers.",
    "item": "In a long table, the column of items.",
    "labeler": "In a long table, the column of labelers.",
    "vote": "In a long table, the column of votes.",
    "repeats": "What counts of a labeler's repeated votes: error, first, last, drop or all.",
    "where": "One or more conditions COLUMN=VALUE. Only the rows that meet them are read.",
    "counts": "Each of these columns counts the votes for the class that it names.",
    "scores": "These labelers give only a score for the higher of two classes, on any scale.",
    "confidences": "One or more pairs NAME=COLUMN: the column of that labeler's confidences.",
    "text": "One or more columns of the items' text, to learn from.",
    "no_text": "Do not learn from the items' text.",
    "show": "The columns that a person sees, in place of all the items' own.",
    "embeddings": "A vector for each item, to learn from: .npy in row order, or a table with ids.",
    "trust_labels": "Go on although the true labels bear no relation to the votes.",
    "encoding": "The encoding of text files.",
    "sheet": "The sheet of a workbook.",
    # Runs and their output.
    "db": "A SQLite path or a PostgreSQL URL.",
    "broker": "A Redis URL. With none, local processes do the jobs.",
    "jobs": "The number of local processes; by default, one for each core.",
    "job_size": "The candidate pairs in one job; automatic if left out.",
    "job_timeout": "The seconds after which a job fails its task.",
    "detach": "Store the run, and leave it to `votebound scheduler`.",
    "probabilities": "Add a column of probabilities for each class.",
    "store_labels": "Keep every item's label in the database, for the view `labels`.",
}


@dataclass(frozen=True)
class Work:
    """Where and how a run's jobs are done. None of this changes an answer."""

    broker: str | None = None
    jobs: int | None = None
    job_size: int | None = None
    job_timeout: float | None = None
    detach: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.broker, str | None):  # not quoted, as it may hold a password
            raise InputError("`--broker` must be a URL such as redis://host:6379/0")
        _require_range("jobs", self.jobs, (int,), MOST_JOBS)
        _require_range("job-size", self.job_size, (int,), 10**12)
        _require_range("job-timeout", self.job_timeout, (int, float), 10**9)


def _require_range(option: str, value: Any, kinds: Any, most: int) -> None:
    if value is not None and not (isinstance(value, kinds) and 1 <= value <= most):
        raise InputError(f"`--{option}` must be from 1 to {most:,}, not {value!r}")


def options_among(keywords: Mapping[str, Any], kind: type[Options]) -> Options:
    """Fill one group of options from a function's keywords. One that is None keeps its default."""
    names = [field.name for field in fields(kind)]  # type: ignore[arg-type]
    given = {name: keywords[name] for name in names if keywords.get(name) is not None}
    return kind(**{name: _FORMS.get(name, _scalar)(value) for name, value in given.items()})


def as_source(table: Any) -> Any:
    """Return a path as a Path, and a data frame as it is."""
    return Path(table) if isinstance(table, str | os.PathLike) else table


def one_table(votes: Any, join: bool) -> Any:
    """Return what a call that works on one task should read. Its command gives it a list."""
    if join or not isinstance(votes, list | tuple):
        return as_source(votes)
    if len(votes) != 1:
        raise InputError("this takes one table; `--join` reads several as a labeler each")
    return as_source(votes[0])


def as_path(path: Any) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"expected a path, not {type(path).__name__}")
    return Path(path)


def database_location(db: PathName | None) -> str:
    if not isinstance(db, str | os.PathLike | None):
        raise InputError(f"`--db` must be a path or a URL, not {type(db).__name__}")
    return os.fspath(db or os.environ.get("VOTEBOUND_DB") or DEFAULT_DB)


def as_names(names: Any) -> tuple[str, ...]:
    """Read names from a list, or from text with commas between them, quoted as in CSV."""
    if isinstance(names, str):
        row = next(csv.reader([" ".join(names.splitlines())], skipinitialspace=True), [])
        return tuple(name.strip() for name in row if name.strip())
    return _texts(names)


def _texts(values: Any) -> tuple[str, ...]:
    if isinstance(values, Iterable) and not isinstance(values, str):
        return tuple(map(str, values))
    return (str(values),)


def _conditions(given: Any) -> tuple[str, ...]:
    if isinstance(given, Mapping):
        pairs = ((column, _texts("" if each is None else each)) for column, each in given.items())
        return tuple(f"{column}={value}" for column, values in pairs for value in values)
    return _texts(given)


def _sources(tables: Any) -> tuple[Any, ...]:
    return tuple(map(as_source, tables if isinstance(tables, list | tuple) else [tables]))


def _scalar(value: Any) -> Any:
    """Return a NumPy scalar as Python's own, which can be stored."""
    return value.item() if getattr(value, "ndim", None) == 0 else value


_FORMS: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(("labelers", "classes", "counts", "scores", "show"), as_names),
    **dict.fromkeys(("where", "confidences"), _conditions),
    **dict.fromkeys(("abstain", "ignore", "text"), _texts),
    **dict.fromkeys(("gold", "corrections"), _sources),
    **dict.fromkeys(("prices", "error_rates", "embeddings"), as_source),
    **dict.fromkeys(("label", "id", "group", "item", "labeler", "vote", "sheet", "encoding"), str),
    "by": str,
}
