"""Returning tables to Python callers as pandas data frames."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from votebound_core.notes import Note

_WHOLE = re.compile(r"0|-?[1-9][0-9]{0,17}")


def data_frame(data: Any, notes: Iterable[Note] = ()) -> Any:
    """Make a frame of rows or of columns, with the notes in its `attrs`."""
    import pandas as pd  # slow to import, and the commands do not need it

    frame = pd.DataFrame(data)
    frame.attrs["notes"] = [note.python_text() for note in notes]
    return frame


def labels_frame(
    columns: Mapping[str, Sequence[Any]],
    classes: Sequence[str],
    notes: Iterable[Note] = (),
    own_classes: Sequence[Any] | None = None,
) -> Any:
    """Make a frame of labels, whose ids and classes are numbers if they were all written so."""
    typed = {**columns, "id": python_values(columns["id"])}
    if "prediction" in columns:
        values = dict(zip(classes, own_classes or python_values(classes), strict=True))
        typed["prediction"] = list(map(values.get, columns["prediction"]))
    return data_frame(typed, notes)


def with_index_of(source: Any, frame: Any, items: int, rows: Any = slice(None)) -> Any:
    """Give a frame the index of these `rows`, if `source` is a pandas frame with a row an item.

    pandas assigns by index, so with any other index the labels would land on the wrong rows.
    """
    if isinstance(source, type(frame)) and len(source) == items:
        index = source.index[rows]
        # pandas refuses to sort or merge by a name that both the index and a column have.
        frame.index = index.set_names([None if n in frame.columns else n for n in index.names])
    return frame


def python_values(texts: Sequence[str]) -> list[Any]:
    """Give whole numbers and booleans back as such, where that keeps every spelling."""
    if all(map(_WHOLE.fullmatch, texts)):
        return list(map(int, texts))
    if set(texts) <= {"False", "True"}:
        return [text == "True" for text in texts]
    return list(texts)
