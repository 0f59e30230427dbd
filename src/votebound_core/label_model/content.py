"""Class scores from an item's own content: its text, or its embedding.

There is a set of weights for each of a few folds, and an item's fold follows from its content. The
weights of a fold never saw the votes of the items in it. So they treat an item that they were
fitted beside just as they treat a new one, and a certificate for new items describes both.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from msgspec import Struct

from votebound_core.data.evidence import Evidence
from votebound_core.data.texts import FEATURES, WORD_FEATURES, HashedTexts, Sparse
from votebound_core.data.votes import Floats, Ints

FOLDS = 3
LEAST_ROWS = 2  # a feature is kept only if so many texts have it
WORD_SHARE = 0.6  # of a text's squared length; the runs of characters have the rest
BLOCK_FEATURES = 1 << 17  # weighed at once, so that the arrays stay in the processor's cache
FEW_COLUMNS = 9
_DAMPED = (1 + np.log(np.arange(256).clip(1))).astype(np.float32)  # by how often a feature occurs


def product(matrix: Sparse | Floats, columns: Floats) -> Floats:
    """Return `matrix @ columns`. SciPy is twice as quick with a few columns taken singly."""
    if isinstance(matrix, np.ndarray) or columns.shape[1] > FEW_COLUMNS:
        return matrix @ columns
    return np.column_stack([matrix @ column for column in columns.T])


@dataclass(frozen=True, eq=False)
class Design:
    """The features of some rows, each row of about unit length, and the rows' folds."""

    matrix: Sparse | Floats
    folds: Ints

    def __getitem__(self, rows: Ints) -> "Design":
        return Design(self.matrix[rows], self.folds[rows])

    def scores(self, weights: Floats) -> Floats:
        """Return rows by classes, given features by folds by classes."""
        every_fold = product(self.matrix, weights.reshape(len(weights), -1))
        rows = np.arange(len(self.folds))
        return every_fold.reshape(len(rows), *weights.shape[1:])[rows, self.folds]


class TextFeatures(Struct, frozen=True, eq=False, dict=True, tag="text", tag_field="kind"):
    """TF-IDF of hashed n-grams. The arrays are kept as little-endian bytes, to be small in JSON."""

    hashes: bytes  # 32-bit integers
    rarities: bytes  # the inverse document frequency of each, as 16-bit floats

    @classmethod
    def fit(cls, evidence: Evidence, most: int) -> Self:
        """Keep up to `most` of the features, those that the most texts have."""
        assert evidence.texts is not None
        rows_with = np.zeros(FEATURES, int)
        np.add.at(rows_with, evidence.texts.hashed().features, 1)  # `bincount` would copy them
        commonest = np.argsort(-rows_with, kind="stable")[:most]
        kept = np.sort(commonest[rows_with[commonest] >= LEAST_ROWS])
        rarities = 1 + np.log((1 + len(evidence)) / (1 + rows_with[kept]))
        return cls(kept.astype("<i4").tobytes(), rarities.astype("<f2").tobytes())

    def __len__(self) -> int:
        return len(self.hashes) // 4

    def is_sound(self) -> bool:
        if len(self.hashes) != 2 * len(self.rarities) or len(self.hashes) % 4:
            return False
        hashes, rarities = np.frombuffer(self.hashes, "<i4"), np.frombuffer(self.rarities, "<f2")
        return bool(((hashes >= 0) & (hashes < FEATURES) & np.isfinite(rarities)).all())

    @cached_property
    def _by_hash(self) -> np.ndarray:
        """Each hash's column and rarity. One that was not kept has the rarity 0."""
        table = np.zeros(FEATURES, [("column", np.int32), ("rarity", np.float32)])
        hashes = np.frombuffer(self.hashes, "<i4")
        table["column"][hashes] = np.arange(len(hashes))
        table["rarity"][hashes] = np.frombuffer(self.rarities, "<f2")
        return table

    def design(self, evidence: Evidence) -> Design:
        from scipy.sparse import vstack  # slow to import

        texts = evidence.texts
        assert texts is not None
        step = max(1, BLOCK_FEATURES // max(1, evidence.content_width()))
        starts = range(0, max(1, len(texts)), step)
        blocks = [self._design(texts[start : start + step].hashed()) for start in starts]
        matrix = vstack([block.matrix for block in blocks], format="csr")
        return Design(matrix, np.concatenate([block.folds for block in blocks]))

    def _design(self, texts: HashedTexts) -> Design:
        from scipy.sparse import csr_array  # slow to import

        # One look-up gives both the column and the rarity, since each may miss the cache.
        found = self._by_hash.take(texts.features)
        values = _DAMPED.take(texts.repeats) * found["rarity"]
        # Each row is a run of words' features, and then a run of characters' features.
        words = _sums(texts.features < WORD_FEATURES, texts.starts)
        runs = np.append(
            np.column_stack([texts.starts[:-1], texts.starts[:-1] + words]), len(values)
        )
        squares = _sums(values * values, runs).reshape(-1, 2)
        scales = np.sqrt([WORD_SHARE, 1 - WORD_SHARE] / np.maximum(squares, 1), dtype=np.float32)
        values *= np.repeat(scales.ravel(), np.diff(runs))
        parts = values, found["column"].copy(), texts.starts.copy()
        matrix = csr_array(parts, shape=(len(texts), len(self)))
        matrix.eliminate_zeros()
        return Design(matrix, _sums(texts.features, texts.starts) % FOLDS)


def _sums(values: np.ndarray, starts: Ints) -> np.ndarray:
    """Add up each run of values. `starts` ends with their number, and a run may be empty."""
    kind = np.float32 if values.dtype.kind == "f" else np.int64
    sums = np.zeros(len(starts) - 1, kind)
    filled = np.diff(starts) > 0
    sums[filled] = np.add.reduceat(values, starts[:-1][filled], dtype=kind)
    return sums


class EmbeddingFeatures(Struct, frozen=True, eq=False, tag="embedding", tag_field="kind"):
    """An embedding less the mean of all, in units of their typical distance from it."""

    mean: Floats
    spread: float

    @classmethod
    def fit(cls, evidence: Evidence, most: int) -> Self:
        assert evidence.embeddings is not None
        squares = evidence.embeddings.var(axis=0, dtype=float).sum()
        return cls(evidence.embeddings.mean(axis=0, dtype=float), float(np.sqrt(squares)) or 1.0)

    def __len__(self) -> int:
        return self.mean.size

    def is_sound(self) -> bool:
        return self.mean.ndim == 1 and bool(np.isfinite(self.mean).all()) and self.spread > 0

    def design(self, evidence: Evidence) -> Design:
        assert evidence.embeddings is not None
        matrix = ((evidence.embeddings - self.mean) / self.spread).astype(np.float32)
        # An embedding that is computed again differs in its last digits, which seldom moves this.
        return Design(matrix, (matrix > 0) @ np.arange(1, len(self) + 1) % FOLDS)


Features = TextFeatures | EmbeddingFeatures


class ContentWeights(Struct, frozen=True, dict=True):
    features: Features
    weights: bytes  # features by folds by classes, as little-endian 16-bit floats

    @classmethod
    def of(cls, features: Features, weights: Floats) -> Self:
        return cls(features, weights.astype("<f2").tobytes())

    def times(self, factor: float) -> Self:
        return self.of(self.features, factor * self._table)

    @cached_property
    def _table(self) -> Floats:
        return np.frombuffer(self.weights, "<f2").astype(np.float32)

    def scores(self, evidence: Evidence) -> Floats:
        """Return rows by classes. Take a block of rows first."""
        table = self._table.reshape(len(self.features), FOLDS, -1)
        return self.features.design(evidence).scores(table)

    def fits(self, n_classes: int) -> bool:
        has_size = len(self.weights) == 2 * len(self.features) * FOLDS * n_classes > 0
        return has_size and self.features.is_sound() and bool(np.isfinite(self._table).all())
