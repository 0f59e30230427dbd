"""A reader for each file format, and the choice among them. None knows anything of classes."""

from collections.abc import Iterable
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import Any

from votebound_core.errors import InputError
from votebound_io.formats.lists import with_lists_opened
from votebound_io.formats.wrench import is_wrench
from votebound_io.options import ReadOptions
from votebound_io.table import Table

# Modules of `formats`, imported on use: pyarrow loads slower than most files are read.
_TEXT = dict.fromkeys((".csv", ".tsv"), "delimited")
_TEXT |= dict.fromkeys((".json", ".jsonl", ".ndjson"), "json_rows")
READERS = {
    **_TEXT,
    **{f"{extension}.gz": reader for extension, reader in _TEXT.items()},
    **{".parquet": "parquet", ".xlsx": "xlsx", ".npy": "arrays"},
}
# Read as delimited text. Such a name does not say that the file is a table, so none is written.
PLAIN_TEXT = (".txt", ".txt.gz")
FORMATS = (
    ".csv, .tsv, .txt, .json, .jsonl (each also as .gz), .parquet, .xlsx, .npy or a WRENCH folder"
)


def extension(path: Path, among: Iterable[str] = READERS) -> str:
    """Return the end of the name that tells the format, in lower case, or nothing."""
    return next((end for end in among if path.name.lower().endswith(end)), "")


def is_table(path: Path) -> bool:
    """Tell whether a path is one table, as WRENCH's folders and those of Parquet parts are too."""
    if path.is_dir():
        return extension(path) == ".parquet" or is_wrench(path)
    return bool(extension(path))


def is_text_table(path: Path, encoding: str) -> bool:
    """Tell a table that is called `.txt` from a README or notes."""
    from votebound_io.formats.delimited import has_even_rows

    return bool(extension(path, PLAIN_TEXT)) and path.is_file() and has_even_rows(path, encoding)


def is_frame(source: Any) -> bool:
    """Tell a data frame of pandas, Polars, pyarrow or the like from an array or a path."""
    if isinstance(source, str | PathLike | list | tuple) or getattr(source, "ndim", 2) != 2:
        return False
    import narwhals as nw

    return nw.dependencies.is_pandas_like_dataframe(source) or isinstance(
        nw.from_native(source, pass_through=True), nw.DataFrame | nw.LazyFrame
    )


def read_table(source: Any, options: ReadOptions) -> Table:
    """Read a path or a data frame."""
    if isinstance(source, str | PathLike):
        table = _read_file(Path(source), options)
    elif is_frame(source):
        from votebound_io.formats.frames import frame_table

        table = frame_table(source, options)
    else:
        raise InputError(f"expected a path or a data frame, not {type(source).__name__}")
    if table.empty_rows().all() and not (table.matrix and table.rows):
        raise InputError("the table has no rows" + (f"; {table.headers}" if table.columns else ""))
    return table if table.matrix else with_lists_opened(table, options)


def _read_file(path: Path, options: ReadOptions) -> Table:
    path.stat()  # that a file is missing matters more than what it is called
    if path.is_dir() and not is_table(path):
        raise InputError("is a folder without the train.json or valid.json of WRENCH")
    reader = "wrench" if is_wrench(path) else READERS.get(extension(path))
    if extension(path, PLAIN_TEXT):
        reader = reader or "delimited"
    if reader is None:
        raise InputError(f"the name does not end in a known format: {FORMATS}")
    return import_module(f"votebound_io.formats.{reader}").read(path, options)
