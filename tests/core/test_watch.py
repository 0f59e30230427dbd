"""The false alarms of the test for an outage."""

import numpy as np
import pytest

from tests.tables import make_task
from votebound_core.drift import VoteReference, Watch
from votebound_core.rules.committee import committee_rule

RULE = committee_rule(make_task([0.1])[0], (0, 1), [0])


@pytest.mark.parametrize(("missing", "pilot"), [(0.02, 100), (0.5, 100), (0.5, 5000), (0.95, 5000)])
def test_chance_makes_a_run_too_long_in_under_one_call_in_a_thousand(missing, pilot):
    """Average, over the pilots that could have been, a limit on the chance of such a run."""
    rows, probabilities = 10_000, []
    for missed in np.random.default_rng(0).binomial(pilot, missing, 1000).tolist():
        reference = VoteReference(asked=(pilot,), votes=((pilot - missed, 0),), answers=(pilot, 0))
        limit = Watch(RULE, reference, rows).run_limit(0, rows, 0, 0)
        assert limit * (1 - missing) < 60  # an outage is seen before this many votes are lost
        probabilities.append(min(1, rows * missing**limit))
    assert np.mean(probabilities) < 0.001
