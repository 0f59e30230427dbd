"""The largest input that votebound takes."""

from votebound_core.errors import InputError

MAX_ITEMS = 20_000_000  # and rows of a file
MAX_LABELERS = 20_000
MAX_CELLS = 1_000_000_000  # a wide table is held as one byte for each item and labeler
MAX_CLASSES = 100
MAX_EMBEDDING_NUMBERS = 500_000_000  # items times dimensions, of four bytes each
# A run stores a task as one value, which a database limits to 1 GB. A character takes up to 16
# bytes once it is hashed, and a number of an embedding 4.
MAX_STORED_CHARACTERS = 60_000_000
MAX_STORED_NUMBERS = 200_000_000
MAX_COMMITTEE = 13  # the programs have 2 ** size columns
MAX_SEARCHED = 500  # a search weighs about labelers ** 3 / 2 candidates in each iteration
MAX_SLICES = 1000
MAX_SHARES = 20_000  # slices times classes
MAX_COMPARISONS = 5000  # pairs of slices times classes; 100 slices have 4,950 pairs

MB = 1 << 20
MAX_LINE_BYTES = 16 * MB  # of a line, a cell or one object of a JSON array
MAX_UNPACKED_BYTES = 4096 * MB  # of what a compressed file holds
MAX_PACKING = 500  # times its own size, once that is above 256 MB
MAX_SHEET_ROWS = 1_048_576  # Excel's own limit


def check_limit(count: int, limit: int, what: str) -> None:
    """Refuse a count past its limit. Readers call this as they go, before they allocate."""
    if count > limit:
        raise InputError(f"found {count:,} {what}; the limit is {limit:,}")


def check_shape(items: int, labelers: int, classes: int = 0) -> None:
    """Refuse a wide table that is past the limits."""
    check_limit(items, MAX_ITEMS, "items")
    check_limit(labelers, MAX_LABELERS, "labelers")
    check_limit(items * labelers, MAX_CELLS, "cells (items times labelers)")
    check_limit(classes, MAX_CLASSES, "classes")


def check_columns(count: int) -> None:
    """Refuse a row that is too wide, whichever of its columns turn out to be labelers."""
    if count > MAX_LABELERS + 100:
        raise InputError(f"found {count:,} columns; the limit is {MAX_LABELERS:,} labelers")


def check_unpacked(size: int, packed: int) -> None:
    """Refuse a compressed file of `packed` bytes that holds far more than any real table does."""
    limit = min(max(MAX_PACKING * packed, 256 * MB), MAX_UNPACKED_BYTES)
    if size > limit:
        raise InputError(
            f"unpacks to more than {limit // MB:,} MB, the limit for a compressed file of its size"
        )


def too_long(what: str) -> InputError:
    return InputError(f"{what} is longer than the limit of {MAX_LINE_BYTES // MB} MB")
