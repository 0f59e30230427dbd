"""What labeling tools export. Each tool has a small adapter onto a table with one vote a row."""

from collections.abc import Sequence
from functools import partial

from votebound_io.exports import crowds, label_studio, prodigy
from votebound_io.exports.export import Export, finished
from votebound_io.options import ReadOptions
from votebound_io.table import Table

__all__ = ["Export", "find_export"]


def find_export(table: Table, options: ReadOptions, labelers: Sequence[str] = ()) -> Export | None:
    """Read a table as the export of a labeling tool, if its columns show that it is one."""
    if table.matrix:
        return None
    studio = partial(label_studio.layout, labelers=labelers)
    crowd_tools = crowds.mturk_layout, crowds.toloka_layout, crowds.appen_layout
    for layout_of in (*crowd_tools, studio, prodigy.layout):
        if (layout := layout_of(table)) is not None:
            return finished(layout, options)
    return None
