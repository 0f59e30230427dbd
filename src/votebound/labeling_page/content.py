"""What the page shows of the user's own content: an item's fields, its images, and the guide."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from markdown_it import MarkdownIt
from markupsafe import Markup

from votebound_core.errors import InputError, naming
from votebound_io.review.items import ReviewItems

IMAGE_TYPES = {
    ".avif": "image/avif",
    ".bmp": "image/bmp",
    ".gif": "image/gif",
    ".jpeg": "image/jpeg",
    ".jpg": "image/jpeg",
    ".png": "image/png",
    ".svg": "image/svg+xml",
    ".webp": "image/webp",
}
_WEB_ADDRESS = re.compile(r"https?://[^\s/?#\[\]]+([/?#]\S*)?", re.IGNORECASE)
_IMAGE_HEADER = re.compile(r"image|img|photo|picture|thumbnail", re.IGNORECASE)


def cells_of(items: ReviewItems, row: int) -> list[tuple[str, str]]:
    """Return the headers and cells that a person may see. The id comes first."""
    place = int(items.file_rows[row])
    shown = [(name, cells[place]) for name, cells in items.task.item_columns.items()]
    return [("id", items.file_ids[place]), *shown]


def fields_of(items: ReviewItems, row: int, folders: Sequence[Path]) -> list[dict[str, Any]]:
    """Say how to show each cell: as text, as a link, or as an image with its address."""
    fields = []
    for column, (name, text) in enumerate(cells_of(items, row)):
        field = {"name": name, "text": text, "kind": "text"}
        if _WEB_ADDRESS.fullmatch(text):
            path = "/" + text.partition("//")[2].partition("/")[2]
            is_image = _image_type(urlsplit(f"//host{path}").path) or _IMAGE_HEADER.search(name)
            field |= {"kind": "image" if is_image else "link", "address": text}
        elif local_image(text, folders):
            field |= {"kind": "image", "address": f"images/{row}/{column}"}
        elif _image_type(text) and len(text.split()) == 1:
            field["kind"] = "missing"
        fields.append(field)
    return fields


def local_image(text: str, folders: Sequence[Path]) -> tuple[Path, str] | None:
    """Return the image that a cell names and its type, if it really is under one of the folders."""
    if media_type := _image_type(text):
        for folder in folders:
            try:
                path = (folder / text).resolve(strict=True)
            except (OSError, ValueError, RuntimeError):  # no path, or links that go in a circle
                continue
            if path.is_relative_to(folder) and path.is_file():
                return path, media_type
    return None


def _image_type(name: str) -> str | None:
    return IMAGE_TYPES.get("." + name.rpartition(".")[2].lower()) if "." in name else None


def guide_as_html(path: Path) -> Markup:
    """Render a Markdown file without its raw HTML. Any other file is shown as it is typed."""
    with naming(path):
        try:
            text = path.read_text(encoding="utf-8-sig")
        except UnicodeError:
            raise InputError("the guide must be plain text or Markdown, saved as UTF-8") from None
    if path.suffix.lower() not in (".md", ".markdown"):
        return Markup('<p class="as-typed" dir="auto">{}</p>').format(text)
    markdown = MarkdownIt("js-default", {"html": False})
    markdown.validateLink = lambda url: bool(_WEB_ADDRESS.fullmatch(url))  # type: ignore[method-assign]
    tokens = markdown.parse(text)
    for token in tokens:
        token.attrs.pop("style", None)  # of a table's column; the page allows no inline style
        if token.type in ("heading_open", "heading_close"):  # these come below the page's own
            token.tag = f"h{min(int(token.tag[1]) + 2, 6)}"
        if token.nesting == 1 and token.level == 0:
            token.attrSet("dir", "auto")
        for link in (child for child in token.children or () if child.type == "link_open"):
            link.attrs |= {"target": "_blank", "rel": "noopener noreferrer"}
    return Markup(markdown.renderer.render(tokens, markdown.options, {}))
