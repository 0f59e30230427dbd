"""What a certificate's two limits say of an error that is allowed."""

import pytest

from votebound_core.certificates.audit import Certificate, error_verdict


@pytest.mark.parametrize(
    ("allowed", "must_prove", "verdict"),
    [
        (0.09, False, "failed"),
        (0.09, True, "failed"),
        (0.1, False, "passed"),
        (0.1, True, "inconclusive"),
        (0.19, True, "inconclusive"),
        (0.2, True, "passed"),
        (None, False, "passed"),
    ],
)
def test_the_verdict_turns_at_each_limit_and_needs_both(allowed, must_prove, verdict):
    limits = {"error_low": 0.1, "certified_error": 0.2}
    assert error_verdict(Certificate(confidence=0.9, **limits), allowed, must_prove) == verdict
    for missing in limits:
        partial = Certificate(confidence=0.9, **limits | {missing: None})
        assert error_verdict(partial, allowed, must_prove) == "inconclusive"
