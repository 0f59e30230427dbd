"""Between a Python caller's own values and frames, and the text that a task holds."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from votebound_core.data.task import Task
from votebound_core.data.votes import dense, take_columns
from votebound_core.errors import InputError
from votebound_core.notes import Note
from votebound_io.cells import fold, number
from votebound_io.formats import is_frame
from votebound_io.formats.arrays import as_array, cell_text, plain_value
from votebound_io.names import positions

if TYPE_CHECKING:
    import pandas as pd

_WHOLE = re.compile(r"0|-?[1-9][0-9]{0,17}")


def data_frame(data: Any, notes: Iterable[Note] = ()) -> "pd.DataFrame":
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
) -> "pd.DataFrame":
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


def rows_read(source: Any, task: Task) -> Any:
    """Return the rows of a pandas frame that `where` has left, and any other source as it is."""
    is_cut = task.rows_read is not None and hasattr(source, "iloc")
    return source.iloc[task.rows_read] if is_cut else source


def python_values(texts: Sequence[str]) -> list[Any]:
    """Give whole numbers and booleans back as such, where that keeps every spelling."""
    if all(map(_WHOLE.fullmatch, texts)):
        return list(map(int, texts))
    if set(texts) <= {"False", "True"}:
        return [text == "True" for text in texts]
    return list(texts)


def own_ids(source: Any, task: Task) -> Sequence[Any]:
    """Return each row's id as the caller knows it: a value of their frame, or of its index."""
    texts = task.item_ids()
    if not is_frame(source):
        return python_values(texts)
    import narwhals as nw

    frame = nw.from_native(source)
    frame = frame.collect() if isinstance(frame, nw.LazyFrame) else frame
    index = nw.maybe_get_index(frame)
    named = [name for name in frame.columns if str(name).strip() == task.roles.id]
    if named and task.ids:
        values = frame.get_column(named[0]).to_list()
    elif task.rows_read is not None:
        return (task.rows_read if index is None else index[task.rows_read]).tolist()
    elif len(frame) == len(texts):
        return range(len(texts)) if index is None else index.tolist()
    else:
        values = [] if index is None else index.tolist()
    by_text = {cell_text(value).strip(): value for value in values}
    return [by_text.get(text, text) for text in texts]


def gold_by_row(gold: Any, source: Any, ids: Sequence[Any]) -> Sequence[Any]:
    """Return a label or None for each row, from a dict, a Series or a sequence."""
    import pandas as pd

    if isinstance(gold, pd.Series):
        aligned = isinstance(source, pd.DataFrame) and gold.index.equals(source.index)
        gold = gold.tolist() if aligned and len(gold) == len(ids) else gold.to_dict()
    if isinstance(gold, Mapping):
        if unknown := gold.keys() - set(ids):
            raise InputError(f"`gold` has a label for {unknown.pop()!r}, which is not an id")
        return [gold.get(name) for name in ids]
    if (labels := as_array(gold)).shape != (len(ids),):
        raise InputError(
            f"`gold` must be a table, a dict from ids to labels, or {len(ids):,} labels with None "
            "for those that are not known"
        )
    return labels.tolist()


def own_classes(task: Task, votes: Any, gold: Any, corrections: Any) -> list[object]:
    """Return each class as the caller gave it, which may be as a number or a boolean."""
    classes: list[object] = []
    for code, name in enumerate(task.classes):
        value: object = number(fold(name))  # it stands if no cell has the class, as with scores
        if value is not None:
            value = next(_cells_of_class(task, code, votes, gold, corrections), value)
        classes.append(name if isinstance(value, str | None) else plain_value(value))
    return classes


def _cells_of_class(
    task: Task, code: int, votes: Any, gold: Any, corrections: Any
) -> Iterator[object]:
    """Yield the first cell that holds a class in the true labels, then in each labeler's votes."""
    for given, codes in ((gold, task.gold), (corrections, task.corrections)):
        if given is not None and codes is not None and code in codes:
            yield as_array(given).ravel()[np.argmax(codes == code)]
    for at, labeler in enumerate(task.labelers):
        column = dense(take_columns(task.votes, [at]))[:, 0]
        if labeler not in task.reading.scored and code in column:
            cell = _cell(votes, int(np.argmax(column == code)), labeler)
            if not isinstance(cell, list | np.ndarray | None):
                yield cell


def _cell(votes: Any, row: int, labeler: str) -> object:
    if not is_frame(votes):
        return as_array(votes)[row, int(labeler)]
    import narwhals as nw

    from votebound_io.formats.frames import header_text

    is_pandas = hasattr(votes, "iloc")
    frame = votes if is_pandas else nw.from_native(votes).lazy().collect()
    [at] = positions([labeler], list(map(header_text, frame.columns)))
    if at is None:  # the labeler came from a column of lists or of objects
        return None
    return frame.iloc[row, at] if is_pandas else frame.item(row, at)


def storable(values: Any) -> Any:
    """Return options or column labels as plain JSON values."""
    if isinstance(values, Mapping):
        return {str(key): storable(value) for key, value in values.items()}
    if isinstance(values, Iterable) and not isinstance(values, str):
        return list(map(storable, values))
    value = values.item() if isinstance(values, np.generic) else values
    return value if isinstance(value, str | int | float | None) else str(value)
