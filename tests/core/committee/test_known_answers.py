"""The paper's search on small made-up tables, against answers that were worked out without it.

The answers come from the programs in tests/reference.py, solved by SciPy's HiGHS. `triple` tries
every triple. `pairwise` and `joint` follow Algorithm 1 as printed, except that the best error so
far starts at infinity: from the printed 0, no committee could ever win.

A table's first line is the gold, with a dot for none. Each further line is one labeler's votes.
"""

import numpy as np
import pytest

from tests.tables import task_of
from votebound_core.selection import select
from votebound_core.settings import Settings

TABLES = {
    # Most items fool one or two labelers, so it takes five to outvote them.
    "scattered errors": """
        1110010011001001101101000100101001011101
        1110000011101001000111100000111001011001
        1110011011011001111110010101100001010100
        1111010100010001100101001101101011011101
        0010110010001011111111000110101100011001
        1111010111000100101001001100000011011111
        1011010010001001101100100100001001000101
        1100000001101010001101000110101101100101
    """,
    # Under `pairwise`, no pair improves on the best labeler. Under `joint`, all seven do.
    "some items fool all": """
        1110000001111111111101100110111001010000
        1101000001001110111101100000111001000000
        1111000101101010110101001011111001011000
        0011000101101011111110100010010000110001
        1011101000101111101100100010111101010011
        0111010001000111111001100010110001110000
        1111101011101101111101101010111000010100
        1111010001100110000101110000101111010110
    """,
    # The rates on the gold rows contradict the disagreements of 9 of the 35 triples.
    "partly labeled": """
        111111100001100101001000101001..........
        1011010000110001111010001010111011111101
        0101110000011001010100011010010101110001
        1101111000101101010011001000110111111001
        0111101101011001010010001000011111001101
        1111100000011101001010001010011110111101
        1011111110010011000110010010011111111111
        1101101001010001000010000010001110011111
    """,
}


@pytest.mark.parametrize(
    ("table", "method", "committee", "value"),
    [
        ("scattered errors", "triple", (0, 1, 4), 1 / 20),
        ("scattered errors", "pairwise", (0, 1, 3, 4, 6), 1 / 40),
        ("scattered errors", "joint", (0, 1, 2, 4, 6), 0),
        ("some items fool all", "triple", (1, 3, 4), 9 / 40),
        ("some items fool all", "pairwise", (0,), 1 / 5),
        ("some items fool all", "joint", (0, 1, 2, 3, 4, 5, 6), 23 / 120),
        ("partly labeled", "triple", (2, 3, 4), 11 / 120),
        ("partly labeled", "pairwise", (2, 3, 4), 11 / 120),
        ("partly labeled", "joint", (0, 2, 3, 4, 6), 1 / 15),
    ],
)
def test_the_search_finds_the_known_committee_and_value(table, method, committee, value):
    lines = np.array([[".01".index(cell) - 1 for cell in line] for line in TABLES[table].split()])
    task = task_of(votes=lines[1:].T, gold=lines[0])
    result = select(task, Settings(method, "plugin", audit=0))
    assert result.rule.members == tuple(task.labelers[at] for at in committee)
    assert result.worst_case_error == pytest.approx(value, abs=1e-9)
