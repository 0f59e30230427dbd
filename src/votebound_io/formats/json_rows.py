"""JSON with an object for each row, either one on each line or all in an array or object."""

import io
import json
import re
from array import array
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

import numpy as np

from votebound_core import limits
from votebound_core.errors import InputError
from votebound_io.columns import Collector
from votebound_io.formats import text
from votebound_io.formats.keyed import keyed_rows
from votebound_io.options import ReadOptions
from votebound_io.table import Places, Table

Records = Iterator[tuple[int, dict[str, Any]]]  # each object, with its number for messages

_BLOCK_ROWS = 512
_START = 4096  # the characters in which an array's opening bracket is looked for
_LONGEST_TOKEN = 20  # characters of a word such as -Infinity, or of an escape
_SHAPES = "votebound reads an array of objects, or one object on each line"
_NOT_SPACE = re.compile(r"\S")
_NOT_MARKS = bytes(set(range(256)) - set(b'{}"'))


def read(path: Path, options: ReadOptions) -> Table:
    """Read any of these layouts, whatever the name says: many `.json` files hold JSON Lines."""
    with text.open_text(path, options.encoding) as file:
        start = text.first_text(file.read(_START))
        if start.lstrip().startswith("["):
            _check_array(path)
            return _table(_Array(file, start).records(), "object", options)
        text.check_lines(path, quoted=False)
        start += file.readline()
        if _goes_on(start):
            whole = _whole_object(start + file.read(limits.MAX_LINE_BYTES))
        else:
            records = _lines(file, start)
            first = list(islice(records, 2))
            is_json = path.name.lower().removesuffix(".gz").endswith(".json")
            if len(first) != 1 or not is_json or not _is_nested(whole := first[0][1]):
                return _table(chain(first, records), "line", options)
    rows, said = keyed_rows(whole, options)
    return _table(enumerate(rows, 1), "item", options).noting(said)


def _goes_on(start: str) -> bool:
    """Tell whether the first line opens an object that is sound so far, but does not close it."""
    line = io.StringIO(start.lstrip(), newline="").readline().rstrip()
    try:
        _DECODER.decode(line)
    except (ValueError, RecursionError) as error:
        is_at_end = isinstance(error, json.JSONDecodeError) and error.pos == len(line)
        return is_at_end and line.startswith("{")
    return False


def _is_nested(record: dict[str, Any]) -> bool:
    return any(isinstance(value, dict | list) for value in record.values())


def _whole_object(content: str) -> dict[str, Any]:
    """Parse a file that is one object over several lines."""
    if len(content) > limits.MAX_LINE_BYTES:
        raise limits.too_long("the JSON object that starts the file")
    try:
        whole: dict[str, Any] = _DECODER.decode(content)
    except json.JSONDecodeError as error:
        raise _not_json(f"the text up to line {error.lineno}", error) from error
    except (ValueError, RecursionError) as error:
        raise _not_json("the file", error) from error
    return whole


def _table(records: Records, unit: str, options: ReadOptions) -> Table:
    collector = Collector(options)
    numbers = array("I")
    fields: dict[str, str] = {}  # each key so far, with the empty cell that its absence means
    rows: list[dict[str, str]] = []

    def add_rows() -> None:
        for key in list(fields)[len(collector.names) :]:
            collector.add_column(key)
        collector.add_rows([cell for row in rows for cell in (fields | row).values()])
        rows.clear()

    for number, record in records:
        try:
            row = flat_cells(record)
        except RecursionError:
            raise InputError(f"{unit} {number} is nested too deeply") from None
        rows.append(row)
        numbers.append(number)
        if not row.keys() <= fields.keys():
            fields.update(dict.fromkeys(row, ""))
            limits.check_columns(len(fields))
        if len(rows) >= _BLOCK_ROWS and fields:
            add_rows()
    if not fields:
        raise InputError("the file is empty")
    add_rows()
    return Table(collector.finish(Places(unit, np.array(numbers, dtype=np.uint32))))


def flat_cells(record: dict[str, Any]) -> dict[str, str]:
    """Return an object as text cells. The keys of an inner object become `outer.inner`."""
    if set(map(type, record.values())) == {str}:
        return record
    cells = {}
    for key, value in record.items():
        if isinstance(value, str):
            cells[key] = value
        elif isinstance(value, dict):
            cells.update({f"{key}.{inner}": cell for inner, cell in flat_cells(value).items()})
        else:
            cells[key] = "" if value is None else _ENCODER.encode(value)
    return cells


def _lines(file: IO[str], start: str) -> Records:
    lines = chain(io.StringIO(start, newline=""), file)
    for number, line in enumerate(lines, 1):
        if line.strip():
            try:
                record = _DECODER.decode(line)
            except (ValueError, RecursionError) as error:
                raise _not_json(f"line {number}", error) from error
            yield number, _require_object(record, "line", number)


def _require_object(record: Any, unit: str, number: int) -> dict[str, Any]:
    if not isinstance(record, dict):
        raise InputError(f"{unit} {number} is not a JSON object of names and values; {_SHAPES}")
    return record


def _not_json(place: str, error: Exception) -> InputError:
    cause = error.msg if isinstance(error, json.JSONDecodeError) else error
    return InputError(f"{place} is not one JSON object ({cause}); {_SHAPES}")


def _check_array(path: Path) -> None:
    """Refuse an array of too many objects, in a pass far quicker than parsing it."""
    if sum(chunk.count(b"{") for chunk in text.chunks(path)) <= limits.MAX_ITEMS:
        return
    depth = quotes = rows = 0
    for chunk in text.chunks(path):
        marks = chunk.replace(b"\\\\", b"").replace(b'\\"', b"").translate(None, _NOT_MARKS)
        data = np.frombuffer(marks, np.uint8)
        quoted = (np.cumsum(data == ord('"'), dtype=np.uint8) + quotes) % 2
        braces = data[(quoted == 0) & (data != ord('"'))]
        depths = depth + np.cumsum(np.where(braces == ord("{"), 1, -1))
        quotes = (quotes + marks.count(b'"')) % 2
        depth = int(depths[-1]) if len(depths) else depth
        rows += int(np.count_nonzero(depths == 0))
        if rows > limits.MAX_ITEMS:
            raise text.too_many_rows()


class _Array:
    """Reads the objects of an array one at a time, so that the file is never all in memory."""

    def __init__(self, file: IO[str], start: str) -> None:
        self.file = file
        self.text = start
        self.at = start.index("[") + 1

    def records(self) -> Records:
        number = 0
        while (mark := self._peek()) != "]":
            if number and mark != ",":
                raise InputError(f"the array is cut short or lacks a comma after object {number}")
            if number:
                self.at += 1
                self._peek()
            number += 1
            yield number, _require_object(self._value(number), "entry", number)
        self.at += 1
        if self._peek():
            raise InputError(f"there is more after the end of the array; {_SHAPES}")

    def _peek(self) -> str:
        """Move past any spaces and return the next character, or nothing at the file's end."""
        while not (found := _NOT_SPACE.search(self.text, self.at)):
            self.text, self.at = self.file.read(limits.MB), 0
            if not self.text:
                return ""
        self.at = found.start()
        return found[0]

    def _value(self, number: int) -> Any:
        while True:
            try:
                value, self.at = _DECODER.raw_decode(self.text, self.at)
                return value
            except (ValueError, RecursionError) as error:
                # An object that runs past the text in hand fails at its very end, or in a string.
                cut = isinstance(error, json.JSONDecodeError) and (
                    error.pos > len(self.text) - _LONGEST_TOKEN
                    or error.msg.startswith("Unterminated")
                )
                if not cut or not (more := self.file.read(limits.MB)):
                    raise _not_json(f"entry {number}", error) from error
            if len(self.text) - self.at > limits.MAX_LINE_BYTES:
                raise limits.too_long(f"object {number}")
            self.text, self.at = self.text[self.at :] + more, 0


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"the key {key!r} is repeated")
    return record


_ENCODER = json.JSONEncoder(ensure_ascii=False)
# Numbers stay as typed, so that an id such as 1.10 does too.
_DECODER = json.JSONDecoder(
    object_pairs_hook=_without_repeats,
    parse_int=str,
    parse_float=str,
    parse_constant=lambda name: "" if name == "NaN" else name,
)
