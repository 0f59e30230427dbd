"""Opening a text file, gzipped or not, after a quick check that it is within the limits."""

import codecs
import gzip
import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np

from votebound_core import limits
from votebound_core.errors import InputError

_OTHER_ROWS = 100  # room for a title, the header and a footer
SAVE_AS_UTF8 = "save it as UTF-8 (in Excel, choose CSV UTF-8)"
_ADVICE = (
    f"if it is text, {SAVE_AS_UTF8}. Or, if all your files share "
    "another encoding, name that, as in `--encoding cp1252` or `--encoding utf-16`"
)


class EncodingError(InputError):
    """A file's bytes are no text in the encoding with which it was opened."""


@contextmanager
def open_text(path: Path, encoding: str) -> Iterator[IO[str]]:
    """Open a file whose lines keep their ends, which may be LF, CRLF or CR.

    A file with UTF-8's byte-order mark, such as a sample, is UTF-8 whatever the other files are.
    """
    try:
        "".encode(encoding)
    except (LookupError, ValueError) as error:
        raise InputError(f"`--encoding {encoding}` is not a text encoding") from error
    try:
        with _open(path) as data:
            if data.peek(len(codecs.BOM_UTF8)).startswith(codecs.BOM_UTF8):
                encoding = "utf-8-sig"
            with io.TextIOWrapper(data, encoding, newline="") as file:
                yield file
    except UnicodeError as error:
        raise EncodingError(f"is not {encoding.removesuffix('-sig')} text; {_ADVICE}") from error


def first_text(text: str) -> str:
    """Return the start of a file without its byte-order mark. NULs mean another encoding."""
    if "\0" in text:
        raise UnicodeError
    return text.removeprefix("\ufeff")


def _open(path: Path) -> Any:
    return (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb")


def chunks(path: Path) -> Iterator[bytes]:
    """Yield the unpacked bytes of a file for a check. A pipe, which reads only once, gives none."""
    if path.is_file():
        with _open(path) as file:
            while chunk := file.read(limits.MB):
                if path.suffix.lower() == ".gz":
                    limits.check_unpacked(file.tell(), path.stat().st_size)
                yield chunk


def check_lines(path: Path, quoted: bool) -> None:
    """Refuse too many rows or too long a line, in a pass far quicker than parsing the file.

    With `quoted`, a line break between quotes does not end a row.
    """
    lines = rows = length = quotes = 0
    for chunk in chunks(path):
        end = b"\n" if b"\n" in chunk else b"\r"
        if length + len(chunk.partition(end)[0]) > limits.MAX_LINE_BYTES:
            raise limits.too_long(f"line {lines + 1}")
        length = len(chunk) - chunk.rindex(end) - 1 if end in chunk else length + len(chunk)
        data = np.frombuffer(chunk, np.uint8)
        ends = data == end[0]
        count = int(np.count_nonzero(ends))
        lines += count
        if quoted and (quotes % 2 or b'"' in chunk):
            marks = np.flatnonzero(data == ord('"'))
            quotes_before = quotes + marks.searchsorted(np.flatnonzero(ends))
            count = int(np.count_nonzero(quotes_before % 2 == 0))
            quotes += len(marks)
        rows += count
        if rows > limits.MAX_ITEMS + _OTHER_ROWS:
            raise too_many_rows()


def too_many_rows() -> InputError:
    return InputError(f"has more rows than the limit of {limits.MAX_ITEMS:,}")
