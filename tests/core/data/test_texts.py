import numpy as np
import pytest

from votebound_core.data import texts
from votebound_core.data.texts import WORD_FEATURES, PlainTexts


def features(text):
    hashed = PlainTexts.of([text]).hashed()
    return dict(zip(hashed.features.tolist(), hashed.repeats.tolist(), strict=True))


def words(text):
    return {key: count for key, count in features(text).items() if key < WORD_FEATURES}


def test_the_hashes_never_change_since_saved_rules_hold_them():
    assert list(features("Ab")) == [200434, 274224, 329342, 351941, 381655, 389640, 438506]


def test_each_n_gram_is_counted():
    assert sorted(words("to be, or to be").values()) == [1, 1, 1, 2, 2, 2]
    characters = [count for key, count in features("abc").items() if key >= WORD_FEATURES]
    assert sum(characters) == 4 + 3 + 2  # with a space on each side


def test_case_and_spacing_do_not_count():
    assert features("  Free\tPRIZE\n") == features("free prize")
    assert words("ab") != words("ba")


def test_each_chinese_character_is_a_word():
    assert words("好吃").keys() <= words("很好吃的菜").keys()
    assert len(words("好吃")) == 3


@pytest.mark.parametrize("block", [8, 1 << 16])
def test_a_row_does_not_depend_on_its_neighbours(block, monkeypatch):
    monkeypatch.setattr(texts, "BLOCK_CHARACTERS", block)
    strings = ["one two", "", "!", "\ud800 😀", "x" * 9000, "two one"]
    together = PlainTexts.of(strings).hashed()
    for at, text in enumerate(strings):
        assert together[np.array([at])].features.tolist() == list(features(text))


def test_many_empty_rows_fit_in_a_block():
    counts = PlainTexts.of([""] * 20_000 + ["a"]).counts()
    assert np.flatnonzero(counts.sum(axis=1)).tolist() == [20_000]
