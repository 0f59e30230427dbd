"""The exact limits on an error rate, against SciPy's."""

import pytest
from scipy.stats import binomtest

from votebound_core.certificates.binomial import error_interval, lower_limit, upper_limit


@pytest.mark.parametrize("confidence", [0.6, 0.99])
@pytest.mark.parametrize(("errors", "rows"), [(0, 1), (1, 1), (0, 50), (3, 50), (49, 50), (50, 50)])
def test_each_limit_is_the_exact_one_at_its_confidence(errors, rows, confidence):
    below, above, both = (
        binomtest(errors, rows, alternative=side).proportion_ci(confidence)
        for side in ("greater", "less", "two-sided")
    )
    assert lower_limit(errors, rows, confidence) == pytest.approx(below.low)
    assert upper_limit(errors, rows, confidence) == pytest.approx(above.high)
    assert error_interval(errors, rows, confidence) == pytest.approx((errors / rows, *both))


def test_no_rows_give_no_share_and_rule_nothing_out():
    assert error_interval(0, 0, 0.9) == (None, 0, 1)
