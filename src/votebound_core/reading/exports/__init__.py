"""What labeling tools export. Each tool has a small adapter onto a table with one vote a row."""

from collections.abc import Sequence
from functools import partial

from votebound_core.reading.exports import appen, label_studio, mturk, prodigy, toloka
from votebound_core.reading.exports.export import Export, finished
from votebound_core.reading.options import ReadOptions
from votebound_core.reading.table import Table

__all__ = ["Export", "find_export"]


def find_export(table: Table, options: ReadOptions, labelers: Sequence[str] = ()) -> Export | None:
    """Read a table as the export of a labeling tool, if its columns show that it is one."""
    if table.matrix:
        return None
    studio = partial(label_studio.layout, labelers=labelers)
    for layout_of in (mturk.layout, toloka.layout, appen.layout, studio, prodigy.layout):
        if (layout := layout_of(table)) is not None:
            return finished(layout, options)
    return None
