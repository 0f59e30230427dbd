"""Turning keywords, from Python or from the command line, into the core's typed options."""

import csv
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar

from votebound_core.errors import InputError

T = TypeVar("T")
DEFAULT_DB = "votebound.db"

# Options that some commands, and their functions, have no use for.
RATES = ("error_rates", "prices")
NOT_FOR_CHECK = (*RATES, "corrections")
NOT_FOR_PREDICT = (*NOT_FOR_CHECK, "label", "gold")
NOT_FOR_BOUND = ("min_size", "max_size", "shortlist", "max_cost", "prices")
NOT_FOR_REVIEW = (*RATES, "group")
_FROM_A_RULE = ("scored", "high_class", "rule_group", "classes_stated")  # no options at all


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
        self._require("jobs", isinstance(self.jobs, int) and 1 <= self.jobs <= 512, "from 1 to 512")
        size, seconds = self.job_size, self.job_timeout
        self._require("job_size", isinstance(size, int) and 1 <= size <= 10**12, "from 1 to 10^12")
        in_range = isinstance(seconds, int | float) and 1 <= seconds <= 10**9
        self._require("job_timeout", in_range, "from 1 to 10^9 seconds")

    def _require(self, name: str, holds: bool, what: str) -> None:
        if (value := getattr(self, name)) is not None and not holds:
            raise InputError(f"`--{name.replace('_', '-')}` must be {what}, not {value!r}")


def split_keywords(
    keywords: dict[str, Any], *kinds: type, without: Iterable[str] = ()
) -> list[Any]:
    """Share the keywords out among these groups of options, and refuse any that none has."""
    names = [{field.name for field in fields(kind)} - {*without, *_FROM_A_RULE} for kind in kinds]
    for unknown in keywords.keys() - set().union(*names):
        close = get_close_matches(unknown, sorted(set().union(*names)), 1, 0.7)
        close = {"random_state": ["seed"], "groups": ["group"]}.get(unknown, close)
        raise InputError(
            f"this call has no option {unknown!r}" + (f"; try {close[0]!r}" if close else "")
        )
    return [
        from_keywords(kind, {name: keywords[name] for name in own & keywords.keys()})
        for kind, own in zip(kinds, names, strict=True)
    ]


def from_keywords(kind: Callable[..., T], keywords: dict[str, Any]) -> T:
    """Fill one group of options. A keyword that is None keeps its default."""
    given = {name: value for name, value in keywords.items() if value is not None}
    return kind(**{name: _FORMS.get(name, _plain)(value) for name, value in given.items()})


def as_source(table: Any) -> Any:
    """Return a path as a Path, and a data frame as it is."""
    return Path(table) if isinstance(table, str | os.PathLike) else table


def as_path(path: Any) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"expected a path, not {type(path).__name__}")
    return Path(path)


def as_names(names: Any) -> tuple[str, ...]:
    """Read names from a list, or from text with commas between them, quoted as in CSV."""
    if isinstance(names, str):
        row = next(csv.reader([" ".join(names.splitlines())], skipinitialspace=True), [])
        return tuple(name.strip() for name in row if name.strip())
    return _texts(names)


def _texts(values: Any) -> tuple[str, ...]:
    several = isinstance(values, Iterable) and not isinstance(values, str)
    return tuple(map(str, values if several else [values]))


def _sources(tables: Any) -> tuple[Any, ...]:
    return tuple(map(as_source, tables if isinstance(tables, list | tuple) else [tables]))


def _plain(value: Any) -> Any:
    """Return a NumPy scalar as Python's own, which can be stored."""
    return value.item() if getattr(value, "ndim", None) == 0 else value


_FORMS: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(("labelers", "classes"), as_names),
    **dict.fromkeys(("abstain", "ignore"), _texts),
    **dict.fromkeys(("gold", "corrections"), _sources),
    **dict.fromkeys(("prices", "error_rates"), as_source),
    **dict.fromkeys(("label", "id", "group", "item", "labeler", "vote"), str),
    **dict.fromkeys(("sheet", "encoding"), str),
}
