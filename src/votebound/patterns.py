"""Repeated rows and repeated columns of a vote table."""

import hashlib

import numpy as np

from votebound.arrays import Codes, Ints


def distinct_rows(votes: Codes) -> tuple[Codes, Ints, Ints]:
    """Return the distinct rows, each item's position among them, and how often each occurs."""
    table = np.ascontiguousarray(votes)
    # One opaque value for each row sorts many times faster than np.unique(axis=0).
    keys = table.view(f"V{table.shape[1]}").ravel()
    _, first, inverse, counts = np.unique(
        keys, return_index=True, return_inverse=True, return_counts=True
    )
    return table[first], inverse, counts


def originals(votes: Codes) -> Ints:
    """For each labeler, the first labeler that casts exactly the same votes (often itself)."""
    seen: dict[bytes, int] = {}
    digests = (hashlib.blake2b(column.tobytes()).digest() for column in votes.T)
    return np.array([seen.setdefault(digest, at) for at, digest in enumerate(digests)], dtype=int)
