"""Small pieces of the sentences that users read."""

import re
from collections.abc import Sequence
from keyword import iskeyword
from math import ceil, floor

_OPTION = re.compile(r"--([a-z][a-z-]*)(?:[ =](?!--)((?:(?! --).)+))?")
_FUNCTIONS = {
    **{name: f"votebound.{name}" for name in ("check", "estimate", "inspect", "review")},
    **{name: f"votebound.{name}" for name in ("sample", "select")},
    **{name: f"Run.{name}" for name in ("cancel", "resume", "retry", "status")},
    "results": "Run.export",
    "runs": "votebound.list_runs",
}
_LISTS = ("labelers", "classes", "counts", "scores")


def listed(names: Sequence[str], most: int = 8) -> str:
    """Join names with commas, cutting a long list short."""
    if len(names) <= most + 1:  # naming the last is no longer than "and 1 more"
        return ", ".join(names)
    return f"{', '.join(names[:most])} and {len(names) - most:,} more"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def slice_name(name: str) -> str:
    return name or "(blank)"


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def at_most(share: float) -> str:
    """An upper limit as a percentage, rounded up so that the printed figure still holds."""
    return f"{ceil(share * 1000 - 1e-6) / 10:.1f}%"


def at_least(share: float) -> str:
    """A lower limit as a percentage, rounded down so that the printed figure still holds."""
    return f"{floor(share * 1000 + 1e-6) / 10:.1f}%"


def level(confidence: float) -> str:
    return f"{confidence * 100:.10g}%"


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def in_python(text: str) -> str:
    """Reword the options and commands between backticks as Python's keywords and functions."""
    text = re.sub(r"`votebound (\w+)[^`]*`", _as_function, text)
    return re.sub(r"`(--[^`]+)`", _as_keywords, text)


def _as_function(command: re.Match[str]) -> str:
    """The commands that start a service have no function, and stay as they are."""
    name = _FUNCTIONS.get(command[1])
    return f"`{name}`" if name else command[0]


def _as_keywords(options: re.Match[str]) -> str:
    found = (_as_keyword(name, value.strip()) for name, value in _OPTION.findall(options[1]))
    return f"`{', '.join(found)}`"


def _as_keyword(option: str, value: str) -> str:
    keyword = option.replace("-", "_") + "_" * iskeyword(option)
    if not value or value in ("FILE", "COLUMN", "VALUE", "NAME"):
        return keyword
    if option in _LISTS:
        return f"{keyword}={value.strip(chr(39)).split(',')!r}"
    literal = re.fullmatch(r"-?[\d.]+|'.*'|\".*\"", value)
    return f"{keyword}={value if literal else repr(value)}"
