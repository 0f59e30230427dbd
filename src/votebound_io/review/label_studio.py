"""A review in Label Studio: the labeling configuration, batches as tasks, and reading exports."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import count
from typing import NamedTuple
from xml.etree.ElementTree import Comment, Element, SubElement, indent, tostring

import numpy as np

from votebound_core.errors import InputError
from votebound_io.cells import fold_name, listing
from votebound_io.exports import label_studio
from votebound_io.exports.adapters import first_of
from votebound_io.review.items import ReviewItems
from votebound_io.table import Column, Table

CONTROL = "answer"  # not `label`, since some versions' CSV lets a task's empty column replace that
HOTKEYS = "123456789qwertyuiopasdfghjkl"
MOST_LISTED = 20  # more classes are offered in a drop-down list, which can be searched
# The fields of a batch, those that make a JSON object a whole task, and those that exports add.
_TAKEN = (
    *("id", "ref", "choices", "label", CONTROL, "data", "annotations", "predictions"),
    *("annotator", "annotation_id", "created_at", "updated_at", "lead_time"),
)
_IMAGE = re.compile(r"data:image/.*|[^\n]+\.(avif|bmp|gif|jpe?g|png|svg|webp)([?#].*)?", re.I)
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_SAMPLE = 200  # so many cells show whether a column holds images


class Annotations(NamedTuple):
    """An export, with a line for each annotation that answers its task."""

    ids: Column | None  # the items' own, which only the full JSON export is sure to keep
    refs: Column | None
    labels: Column
    annotators: Column
    numbers: list[str]
    times: list[str]  # of the last change


def field_names(headers: Iterable[str]) -> dict[str, str]:
    """Return for each header a name that a configuration can refer to: ASCII, with no spaces."""
    names: dict[str, str] = {}
    for header in headers:
        plain = re.sub(r"\W+", "_", header, flags=re.ASCII)
        plain = plain if plain.strip("_") else "field"
        others = (f"{plain}_{number}" for number in count(2))
        while plain in names.values() or plain.lower() in _TAKEN:
            plain = next(others)
        names[header] = plain
    return names


def tasks_text(columns: Mapping[str, Sequence[str]], shown: Iterable[str]) -> str:
    """Write a batch as a JSON list of tasks, with the shown columns under their field names."""
    names = field_names(shown)
    keys = [names.get(header, header) for header in columns]
    tasks = (dict(zip(keys, row, strict=True)) for row in zip(*columns.values(), strict=True))
    return "[\n" + ",\n".join(json.dumps(task, ensure_ascii=False) for task in tasks) + "\n]\n"


def configuration(shown: Mapping[str, Sequence[str]], items: ReviewItems) -> str:
    """Write the XML that shows these columns, and asks for one of the classes."""
    view = Element("View")
    SubElement(view, "Style").text = ".lsf-richtext, .htx-text { white-space: pre-wrap; }"
    names = field_names(shown) or {"id": "id"}
    if list(names) != list(names.values()):
        view.append(Comment(" These fields have the names that only JSON batches give them. "))
    for header, name in names.items():
        cells = list(filter(None, shown.get(header, ())[:_SAMPLE]))
        is_image = 2 * sum(bool(_IMAGE.fullmatch(cell)) for cell in cells) > len(cells)
        SubElement(view, "Header", value=_literal(header), size="5")
        SubElement(view, "Image" if is_image else "Text", name=f"item_{name}", value=f"${name}")
    choices = SubElement(
        view,
        "Choices",
        name=CONTROL,
        toName=f"item_{next(iter(names.values()))}",
        choice="single-radio",
        required="true",
        layout="select" if len(items.classes) > MOST_LISTED else "vertical",
    )
    keys = iter(HOTKEYS)
    offered = [(_literal(name), name, next(keys, "")) for name in items.classes]
    is_a_class = items.code("cannot decide") is not None
    offered.append(("cannot decide" + " at all" * is_a_class, items.undecidable_mark, "0"))
    for text, answer, key in offered:
        choice = SubElement(choices, "Choice", value=text)
        if text != answer:  # an export holds the alias
            choice.set("alias", answer)
        if key:
            choice.set("hotkey", key)
    indent(view)
    return _NOT_IN_XML.sub("", tostring(view, "unicode")) + "\n"


def _literal(text: str) -> str:
    """Put a word joiner after each `$`, or Label Studio takes what follows for a field's name."""
    return re.sub(r"\$(?=.)", "$\u2060", text)


def annotations_in(table: Table, items: ReviewItems) -> Annotations | None:
    """Read a table as an export, if its columns show that it is one."""
    layout = label_studio.layout(table, None)
    if layout is None:
        return None
    assert layout.labeler is not None and layout.numbers is not None
    ids, times = layout.table.find("data.id"), layout.times
    refs = first_of(layout.table, "data.ref", "_data_ref", "ref")
    question = _question([each for each in layout.questions if each is not refs], items)
    is_answer = ~question.empty()
    if "skipped" in layout.unusable:
        is_answer &= ~layout.unusable["skipped"]
    rows = np.flatnonzero(is_answer)
    places = question.places.take(rows)
    return Annotations(
        None if ids is None else ids.take(rows, places),
        None if refs is None else refs.take(rows, places),
        question.take(rows, places),
        layout.labeler.take(rows, places),
        layout.numbers.take(rows, places).cells(),
        [""] * len(rows) if times is None else times.take(rows, places).cells(),
    )


def _question(columns: Sequence[Column], items: ReviewItems) -> Column:
    """Tell the control's column by its values, since it may have any name."""
    filled = [column for column in columns if column.filled_values]
    headers = items.task.item_columns
    shown = set(map(fold_name, (*headers, *field_names(headers).values())))
    added = [c for c in filled if fold_name(c.name) not in (*shown, "choices")]
    for among in (added, filled):  # a control replaces a column of its own name
        answers = [column for column in among if _holds_answers(column, items)]
        answers = [column for column in answers if column.name == CONTROL] or answers
        if len(answers) > 1:
            raise InputError(
                f"the controls {listing(c.name for c in answers)} all hold classes; name the one "
                f"that counts {CONTROL!r}, or remove the others"
            )
        if answers:
            return answers[0]
    if len(added) == 1:  # the caller will say that its values are no classes
        return added[0]
    raise InputError(
        f"no control in this export holds the classes {listing(items.classes)}. If the project has "
        "annotations, export them as JSON, since CSV may lose a control that is named as a column"
    )


def _holds_answers(column: Column, items: ReviewItems) -> bool:
    pairs = zip(column.values, column.counts, strict=True)
    answers = sum(count for value, count in pairs if value and items.code(value) is not None)
    return 2 * answers > column.filled_cells
