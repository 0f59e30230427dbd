"""Notes: what a user should know about a result, as a code with its values.

Code and tests go by a note's code. Its sentence is in one of this package's tables, where options
stand between backticks, so that each face can word them in its own way.
"""

from string import Formatter
from typing import Any

from msgspec import Struct

from votebound_core.notes import guarantees, method, reading
from votebound_core.wording import at_most, counted, in_python, listed

SENTENCES = reading.SENTENCES | method.SENTENCES | guarantees.SENTENCES


class Note(Struct, frozen=True):
    code: str
    values: dict[str, Any] = {}  # plain JSON values

    def text(self) -> str:
        """Word the note for the command line, the pages and SQL."""
        return _Wording().vformat(SENTENCES[self.code], (), self.values)

    def python_text(self) -> str:
        return in_python(self.text())


def note(code: str, /, **values: Any) -> Note:
    made = Note(code, values)
    made.text()  # a missing sentence or value should fail here, not when the note is shown
    return made


class _Wording(Formatter):
    """Adds `{names:list}` or `{names:list5}`, `{count:#item}` and `{share:at_most}`."""

    def format_field(self, value: Any, format_spec: str) -> str:
        if format_spec.startswith("list"):
            return listed(value, int(format_spec.removeprefix("list") or 8))
        if format_spec.startswith("#"):
            return counted(value, format_spec[1:])
        return at_most(value) if format_spec == "at_most" else format(value, format_spec)
