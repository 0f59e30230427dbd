"""The items' text as hashed n-grams: of one and two words, and of two to four characters.

This is the hashing trick (Weinberger, Dasgupta, Langford, Smola and Attenberg, 2009). It needs no
vocabulary, so what a rule or a database keeps holds none of the text. Saved rules depend on these
very hashes, so they must never change.
"""

import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from votebound_core.data.votes import Ints, Mask

Sparse: TypeAlias = Any  # a SciPy sparse array, which has no type stubs
Hashes = NDArray[np.uint32]

BITS = 18
WORD_FEATURES = 1 << BITS  # the columns below this count words, and as many above it characters
FEATURES = 2 * WORD_FEATURES
LONGEST = 4000  # characters; of a longer text, the beginning and the end are used
BLOCK_CHARACTERS = 1 << 16  # hashed at once, so that the arrays stay in the processor's cache
BLOCK_ROWS = 1 << (31 - BITS)  # a row and a column must fit in 32 bits together
_MULTIPLIER = np.uint32(0x9E3779B1)  # odd, and near 2 ** 32 over the golden ratio
# Scripts that put no spaces between words: Thai to Myanmar, and Japanese and Chinese.
_UNSPACED = (range(0x0E00, 0x10A0), range(0x3040, 0xA000))
_OTHER, _LETTER, _WORD_BY_ITSELF = range(3)


@dataclass(frozen=True, eq=False)
class HashedTexts:
    """How often each row has each feature. Within a row, the features are sorted."""

    starts: Ints  # where each row's features begin, and last, where they all end
    features: Ints
    repeats: Ints

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, rows: slice | Ints | Mask) -> "HashedTexts":
        taken = self._matrix(self.repeats)[rows]
        return HashedTexts(taken.indptr, taken.indices, taken.data)

    def size(self) -> int:
        """Return about how many features the rows have in all."""
        return len(self.features)

    def filled(self) -> Mask:
        return np.diff(self.starts) > 0

    def hashed(self) -> "HashedTexts":
        return self

    def counts(self) -> Sparse:
        """Return rows by `FEATURES`."""
        return self._matrix(self.repeats.astype(np.float32))

    def _matrix(self, values: NDArray[Any]) -> Sparse:
        from scipy.sparse import csr_array  # slow to import

        return csr_array((values, self.features, self.starts), shape=(len(self), FEATURES))


@dataclass(frozen=True, eq=False)
class PlainTexts:
    """Texts that are hashed only when asked, since their features take ten times their room."""

    strings: NDArray[np.object_]

    @classmethod
    def of(cls, *columns: Sequence[str]) -> "PlainTexts":
        """Join each item's cells of these columns into one text."""
        joined = columns[0] if len(columns) == 1 else map("\n".join, zip(*columns, strict=True))
        return cls(np.fromiter(joined, dtype=object))

    def __len__(self) -> int:
        return len(self.strings)

    def __getitem__(self, rows: slice | Ints | Mask) -> "PlainTexts":
        return PlainTexts(self.strings[rows])

    def size(self) -> int:
        """Return about how many features the rows have in all."""
        return 2 * self.characters()

    def characters(self) -> int:
        """Count the characters that are used."""
        return int(self._lengths().sum())

    def filled(self) -> Mask:
        return np.fromiter((bool(text.strip()) for text in self.strings), dtype=bool)

    def hashed(self) -> HashedTexts:
        blocks = [_hash_block(self.strings[rows]) for rows in self._blocks()]
        sizes, features, repeats = map(np.concatenate, zip(*blocks, strict=True))
        starts = np.concatenate([[0], np.cumsum(sizes)])
        return HashedTexts(
            starts.astype(np.int32 if starts[-1] < 2**31 else int), features, repeats
        )

    def counts(self) -> Sparse:
        """Return rows by `FEATURES`. Take a block of rows first."""
        return self.hashed().counts()

    def _lengths(self) -> Ints:
        return np.minimum(np.fromiter(map(len, self.strings), dtype=int), LONGEST)

    def _blocks(self) -> Iterator[slice]:
        # Counting each row as some characters too keeps the rows of a block few enough.
        ends = np.cumsum(self._lengths() + 2 * BLOCK_CHARACTERS // BLOCK_ROWS)
        cuts = np.flatnonzero(np.diff(ends // BLOCK_CHARACTERS)) + 1
        edges = [0, *cuts.tolist(), len(self)]
        return map(slice, edges[:-1], edges[1:])


Texts: TypeAlias = PlainTexts | HashedTexts


def _hash_block(strings: NDArray[np.object_]) -> tuple[Ints, Ints, Ints]:
    """Return each row's number of distinct features, those features, and how often each occurs."""
    texts = list(map(_normalised, strings))
    codes = np.frombuffer("".join(texts).encode("utf-32-le", "surrogatepass"), dtype="<u4")
    lengths = np.fromiter(map(len, texts), dtype=int)
    rows = np.repeat(np.arange(len(texts), dtype=np.uint32) << np.uint32(BITS + 1), lengths)
    keys = np.sort(np.concatenate([*_word_keys(codes, rows), *_character_keys(codes, rows)]))
    is_first = np.ones(len(keys) + 1, dtype=bool)
    np.not_equal(keys[1:], keys[:-1], out=is_first[1:-1])
    firsts = np.flatnonzero(is_first)
    distinct = keys[firsts[:-1]]
    row_keys = np.arange(len(texts) + 1, dtype=np.uint32) << np.uint32(BITS + 1)
    sizes = np.diff(np.searchsorted(distinct, row_keys))
    features = (distinct & np.uint32(FEATURES - 1)).view(np.int32)
    return sizes, features, np.minimum(np.diff(firsts), 255).astype(np.uint8)


def _normalised(text: str) -> str:
    """Lower the case, and put one space between the words and around them all."""
    text = unicodedata.normalize("NFC", text)  # some systems write an accent apart from its letter
    if len(text) > LONGEST:
        text = f"{text[: LONGEST // 2]} {text[-LONGEST // 2 :]}"
    text = text.lower().strip()
    if "  " in text or not text.isprintable():  # the space is the only printable white space
        text = " ".join(text.split())
    return f" {text} " if text else ""


def _mixed(hashes: Hashes) -> Hashes:
    product = hashes * _MULTIPLIER
    return product ^ (product >> np.uint32(15))


def _feature(hashes: Hashes) -> Hashes:
    return (hashes * _MULTIPLIER) >> np.uint32(32 - BITS)


def _character_keys(codes: Hashes, rows: Hashes) -> Iterator[Hashes]:
    hashes = codes
    for extra in (1, 2, 3):
        hashes = _mixed(hashes[:-1]) + codes[extra:]
        keys = _feature(hashes) | np.uint32(WORD_FEATURES) | rows[extra:]
        yield keys[rows[extra:] == rows[:-extra]]


def _word_keys(codes: Hashes, rows: Hashes) -> Iterator[Hashes]:
    kinds = _kinds_of_character()[np.minimum(codes, 0xFFFF)]
    goes_on = np.zeros(len(codes), dtype=bool)
    goes_on[1:] = (kinds[1:] == _LETTER) & (kinds[:-1] == _LETTER)
    inside = np.flatnonzero(kinds != _OTHER)
    if not len(inside):
        return
    starts = np.flatnonzero(~goes_on[inside])
    places = np.arange(len(inside)) - np.repeat(starts, np.diff(starts, append=len(inside)))
    placed = codes[inside] + (places.astype(np.uint32) << np.uint32(21))  # code points have 21 bits
    words = np.add.reduceat(_mixed(_mixed(placed)), starts, dtype=np.uint32)
    word_rows = rows[inside[starts]]
    yield _feature(words) | word_rows
    pairs = _feature(_mixed(words[:-1]) + words[1:]) | word_rows[1:]
    yield pairs[word_rows[1:] == word_rows[:-1]]


@cache
def _kinds_of_character() -> NDArray[np.uint8]:
    """Go by ranges, since what Python takes for a letter changes with its version of Unicode."""
    kinds = np.full(0x10000, _LETTER, dtype=np.uint8)
    kinds[:0xC0] = [_LETTER if chr(c).isalnum() and c < 0x80 else _OTHER for c in range(0xC0)]
    for punctuation in (range(0x2000, 0x2070), range(0x3000, 0x3040), range(0xFF00, 0xFF21)):
        kinds[punctuation] = _OTHER
    for script in _UNSPACED:
        kinds[script] = _WORD_BY_ITSELF
    kinds[0xFFFF] = _WORD_BY_ITSELF  # it stands for all later characters, such as emoji
    return kinds
