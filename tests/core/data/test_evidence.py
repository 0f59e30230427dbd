import numpy as np
import pytest

from votebound_core.data.evidence import Evidence
from votebound_core.data.votes import cast_votes, dense, sparse_votes

VOTES = np.array([[0, 1, -1], [2, -1, 1], [-1, -1, -1], [1, 0, 2]], dtype=np.int8)


@pytest.mark.parametrize("votes", [VOTES, sparse_votes(*cast_votes(VOTES), VOTES.shape)])
def test_evidence_is_sliced_by_row_and_by_labeler_and_recoded(votes):
    part = Evidence(votes)[np.array([3, 1, 0])].of_labelers([2, 0])
    assert (len(part), part.n_labelers) == (3, 2)
    assert dense(part.votes).tolist() == [[2, 1], [1, 2], [-1, 0]]
    assert dense(part.recoded((2, 1)).votes).tolist() == [[0, 1], [1, 0], [-1, -1]]
