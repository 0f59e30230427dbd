"""Writing a file whole or not at all."""

import os
import shutil
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

Write = Callable[[IO[bytes]], object]


@contextmanager
def draft_for(target: Path, write: Write) -> Iterator[Path]:
    """Have `write` fill a file beside the target. It is deleted unless the caller renames it."""
    draft = target.parent / f".{uuid.uuid4().hex}.tmp"
    try:
        with draft.open("xb") as file:
            with suppress(OSError):
                shutil.copymode(target, draft)
            write(file)
            file.flush()
            os.fsync(file.fileno())  # some file systems tell of a full disk only now
        yield draft
    finally:
        with suppress(OSError):
            draft.unlink()
