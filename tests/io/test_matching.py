import pytest

from votebound_io.matching import match_ids, spreadsheet_key


@pytest.mark.parametrize(
    ("typed", "known", "positions"),
    [
        (["b", "a", "c", ""], ["a", "b"], [1, 0, -1, -1]),
        (["Q1", "7.0", "two  words"], ["7", "q1", "Two words"], [1, 0, 2]),
        (["aB", "AB", "ab"], ["ab", "AB"], [-1, 1, 0]),
        (["7", "1.1", "100000"], ["007", "1.10", "1e5"], [-1, -1, -1]),
        ([], ["a"], []),
    ],
)
def test_an_id_matches_as_typed_or_else_the_only_one_like_it(typed, known, positions):
    assert match_ids(typed, known).tolist() == positions


def test_ids_that_a_spreadsheet_took_for_numbers_match_where_only_one_fits():
    known = ["007", "1.10", "08", "008"]
    assert match_ids(["7", "1.1", "8", "08"], known, spreadsheet_key).tolist() == [0, 1, -1, 2]
