"""What the text of one cell means."""

import math
import re
import shlex
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache

# What R, pandas and spreadsheets write where there is no value. These are keys, as `fold` gives
# them, so `#REF!` stands here without its last mark.
NULLS = frozenset(
    {"na", "n/a", "nan", "<na>", "null", "\\n", "-", "--", "\u2013", "\u2014", "?", "."}
    | {"#n/a", "#value", "#ref", "#div/0", "#name?", "#num", "#null", "#spill", "#calc", "#error"}
)
# These words often stand for a missing value too, but each is also a class in some tasks.
MARKERS = NULLS | {"none", "missing", "error", "failed", "timeout", "abstain"}
UNDECIDABLE_MARKS = frozenset({"?", "undecidable"})  # what a person types who cannot tell

_NUMBER = re.compile(r"[+-]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)(e[+-]?[0-9]{1,3})?( ?%)?")
# Narrower than a number, since 007, 1e5 and 1,000 may be names. Programs write the last form.
_PLAIN = re.compile(r"[+-]?(0|[1-9][0-9]{0,14})(\.[0-9]*|,[0-9]{1,2}|(\.[0-9]+)?e[+-][0-9]{2})?")
_WHOLE = re.compile(r"[0-9]{1,15}\.0+|[1-9]\.[0-9]+e\+(0[0-9]|1[0-4])")
_BOOLEANS = {"true": "1", "false": "0"}
_WRAPPERS = ("**", "__", "``", '""', "''", "[]", "()", "\u201c\u201d", "\u2018\u2019")
# The keys that stand for several classes, which only letter case tells apart.
_CASE_COUNTS: ContextVar[frozenset[str]] = ContextVar("case_counts", default=frozenset())


def fold_name(text: str) -> str:
    """Return the text without its letter case and extra spaces."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def name_key(text: str) -> str:
    """Return what the spellings of one id share. A spreadsheet may have turned 7 into 7.0."""
    key = unicodedata.normalize("NFKC", text).casefold()
    return spell(float(key)) if "." in key and _WHOLE.fullmatch(key) else key


def have_shared_keys(names: Sequence[str]) -> bool:
    """Tell whether any two of these distinct names have the same `name_key`."""
    text = "".join(names)
    if text.isascii() and "." not in text and text in (text.lower(), text.upper()):
        return False  # as with most ids, whose keys are slow to make
    return len(set(map(name_key, names))) < len(names)


def undecorated(text: str) -> str:
    """Return a verdict without the marks around it, as in `**Yes**`, `[[A]]` or `yes!`."""
    inner = text
    for _ in range(12):  # no verdict has more layers, and a long run of marks would be slow
        if inner.endswith((".", "!")):
            inner = inner.rstrip(".!").rstrip()
        elif len(inner) > 2 and inner[0] + inner[-1] in _WRAPPERS:
            inner = inner[1:-1].strip()
        else:
            break
    return inner if any(map(str.isalnum, inner)) else text  # `***` may be a rating


def fold(text: str) -> str:
    """Return the key that all spellings of one class share, such as `1`, `1.0` and `True`.

    Letter case counts only for the classes that `telling_apart` has been given.
    """
    key = _caseless_key(text)
    return cased_key(text) if key in _CASE_COUNTS.get() else key


@contextmanager
def telling_apart(*class_lists: Iterable[str] | None) -> Iterator[None]:
    """Make `fold` keep apart the classes of one list that differ only in case, as `m` and `M` do.

    Whatever reads a table does all of it within this, so that every step has the same keys.
    """
    twins = set[str]()
    for classes in class_lists:
        first: dict[str, str] = {}
        for name in classes or ():
            if first.setdefault(fold_name(name), cased_key(name)) != cased_key(name):
                twins.add(_caseless_key(name))
    token = _CASE_COUNTS.set(frozenset(twins))
    try:
        yield
    finally:
        _CASE_COUNTS.reset(token)


def cased_key(text: str) -> str:
    """Return the text without its decoration and extra spaces, but in its own letter case."""
    return undecorated(" ".join(unicodedata.normalize("NFKC", text).split()))


@lru_cache(maxsize=4096)
def _caseless_key(text: str) -> str:
    key = undecorated(fold_name(text)).replace("\u2212", "-")
    if _PLAIN.fullmatch(key):
        return spell(float(key.replace(",", ".")))
    return _BOOLEANS.get(key, key)


def first_word(text: str) -> str:
    """Return the key of the word with which a text begins, as `yes` in "Yes, because it is"."""
    return fold(re.split(r"[\s,:;]", text, maxsplit=1)[0])


def number(key: str) -> float | None:
    """Return the value of a key, with a decimal point or comma, or None for a word."""
    if not _NUMBER.fullmatch(key):
        return None
    value = float(key.rstrip(" %").replace(",", "."))
    return value / 100 if key.endswith("%") else value


def is_number(key: str) -> bool:
    return _NUMBER.fullmatch(key) is not None


def is_fraction(key: str) -> bool:
    value = number(key)
    return value is not None and not value.is_integer()


def spell(value: object) -> str:
    """Return a typed value as the text that a person would have typed."""
    if value is None:
        return ""
    if isinstance(value, float):
        if math.isnan(value):
            return ""
        return str(int(value)) if value.is_integer() else str(value)
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)


def blank_keys(abstain: Iterable[str] | None) -> frozenset[str]:
    """Return the keys that mean no vote and no gold label."""
    return frozenset(map(fold, ("", "-1") if abstain is None else ("", *abstain)))


def class_order(spelling: str) -> tuple[bool, float, str]:
    """Sort numbers by value, then words regardless of case."""
    name = fold_name(spelling)
    value = number(name.replace("\u2212", "-"))
    return value is None, value or 0.0, name


def listing(texts: Iterable[str], most: int = 12) -> str:
    """Quote names or values for a message, and cut a long list short."""
    texts = list(texts)
    shown = ", ".join(repr(t if len(t) <= 60 else t[:57] + "...") for t in texts[:most])
    return shown + (f" and {len(texts) - most:,} more" if len(texts) > most else "")


def option(name: str, *values: str) -> str:
    """Spell out an option for a message, so that the user can paste it."""
    value = shlex.quote(",".join(values))
    return f"`--{name}={value}`" if value.startswith("-") else f"`--{name} {value}`"
