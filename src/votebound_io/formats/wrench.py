"""A data set of the WRENCH benchmark: a folder of train.json, valid.json and test.json."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from votebound_core.errors import InputError
from votebound_io.cells import class_order, fold, spell
from votebound_io.columns import Collector
from votebound_io.formats.text import first_text, open_text
from votebound_io.options import ReadOptions
from votebound_io.table import Places, Table

SPLITS = ("train", "valid", "test")


def is_wrench(path: Path) -> bool:
    return (path / "train.json").is_file() or (path / "valid.json").is_file()


def read(path: Path, options: ReadOptions) -> Table:
    classes = {code: spell(name) for code, name in _load(path / "label.json", options).items()}
    if len(set(map(fold, classes.values())) - {""}) < len(classes):
        raise InputError("label.json must give each class a name of its own")
    collector = Collector(options)
    block: list[str] = []
    for place, cells in _rows(path, classes, options):
        if not collector.names:
            for name in ("id", "label", *map(str, range(len(cells) - 2))):
                collector.add_column(name)
        if len(cells) != len(collector.names):
            width = len(collector.names) - 2
            raise InputError(f"{place} has {len(cells) - 2} weak_labels; the first has {width}")
        block += cells
        if len(block) >= collector.block_cells:
            collector.add_rows(block)
            block = []
    if block:
        collector.add_rows(block)
    listed = tuple(sorted(map(str.strip, classes.values()), key=class_order))
    return Table(collector.finish(Places("item")), matrix=True, classes=listed or None)


def _rows(
    path: Path, classes: dict[str, str], options: ReadOptions
) -> Iterator[tuple[str, list[str]]]:
    """Yield each item's place, and its id, gold label and votes. Only valid.json gives gold."""
    names = {"-1": "", "": ""} | classes
    for split in SPLITS:
        file = path / f"{split}.json"
        for key, item in _load(file, options).items():
            place = f"{file.name}, item {key!r}"
            if not isinstance(item, dict) or not isinstance(item.get("weak_labels"), list):
                raise InputError(f"{place} has no list of weak_labels")
            gold = item.get("label") if split == "valid" else None
            codes = list(map(spell, (gold, *item["weak_labels"])))
            if classes and (unknown := [code for code in codes if code not in names]):
                raise InputError(f"{place} holds {unknown[0]!r}, which label.json does not name")
            yield place, [f"{split}/{key}", *(names.get(code, code) for code in codes)]


def _load(file: Path, options: ReadOptions) -> dict[str, Any]:
    if not file.exists():
        return {}
    try:
        with open_text(file, options.encoding) as stream:
            content = json.loads(first_text(stream.read()))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{file.name}: {error}") from error
    if not isinstance(content, dict):
        raise InputError(f"{file.name} is not a JSON object")
    return content
