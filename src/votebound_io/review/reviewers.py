"""The people among whom a review shares out its batches."""

import re
from collections.abc import Iterable, Mapping, Sequence, Set
from pathlib import Path

import numpy as np

from votebound_core.data.votes import Ints
from votebound_core.errors import InputError
from votebound_io.cells import fold, listing
from votebound_io.formats import extension
from votebound_io.true_labels import BATCH_NAME

LONGEST_NAME = 50  # characters, which even at four bytes each fit in a file's name
OWN_SUFFIXES = ("missing", "answers")  # of the files that are no reviewer's


def in_file_name(name: str) -> str:
    """Return a name as its words alone, which every file system takes, with `_` between them."""
    return "_".join(re.findall(r"[^\W_]+", fold(name)))


def with_new_names(known: Sequence[str], names: Sequence[str]) -> tuple[str, ...]:
    """Add the names that are new, and refuse any whose files could not be told from others."""
    by_key = {in_file_name(name): name for name in known}
    for name in names:
        key = in_file_name(name)
        if not key or key.isdigit() or key in OWN_SUFFIXES or len(name) > LONGEST_NAME:
            raise InputError(
                f"`--reviewers` names {listing([name])}, which cannot mark a file. A name has a "
                f"letter and at most {LONGEST_NAME} characters, and is none of "
                f"{listing(OWN_SUFFIXES)}"
            )
        if fold(other := by_key.setdefault(key, name)) != fold(name):
            raise InputError(
                f"the reviewers {listing([other, name])} would have files of the same name; "
                "spell one of them in another way"
            )
    return tuple(by_key.values())


def as_known(name: str, known: Iterable[str]) -> str:
    """Spell a name as `--reviewers` first did, if it is one of those."""
    return next((each for each in known if fold(each) == fold(name)), name)


def named_in(path: Path, known: Iterable[str]) -> str:
    """Return the one reviewer whom a file's name holds, or the empty name.

    Only known names count, since `batch-1 final.csv` would pass for a second person's looks.
    """
    stem = BATCH_NAME.sub("", path.name[: -len(extension(path))], count=1)
    words = f"_{in_file_name(stem)}_"
    found = {f"_{in_file_name(name)}_": name for name in known}
    found = {key: name for key, name in found.items() if key in words}
    longest = max(found, key=len, default="")  # `ann lee` is not `ann`
    return found[longest] if found and all(key in longest for key in found) else ""


def share_out(rows: Ints, seen_by: Sequence[Set[str]], held: Mapping[str, int]) -> dict[str, Ints]:
    """Deal rows to the people who hold so many, each to the least busy who has not seen it."""
    loads = dict(held)
    shares: dict[str, list[int]] = {name: [] for name in held}
    # Those with the fewest people to go to come first, so that the others can even them out.
    for at in sorted(range(len(rows)), key=lambda at: -len(seen_by[at])):
        seen = {as_known(name, held) for name in seen_by[at]}
        name = min([each for each in held if each not in seen] or held, key=loads.__getitem__)
        shares[name].append(rows[at])
        loads[name] += 1
    return {name: np.array(share) for name, share in shares.items() if share}
