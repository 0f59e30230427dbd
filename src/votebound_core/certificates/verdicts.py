"""What a certificate says about an error limit that a user has set."""

from math import ceil, floor, log10
from typing import Literal

import numpy as np

from votebound_core.certificates.audit import Certificate

CheckVerdict = Literal["passed", "failed", "inconclusive", "no_drift"]

POWER = 0.8  # the chance with which the advised sample settles the question
LARGEST_SAMPLE = 100_000
GROWTH = 1.1  # each size that is tried is this many times the one before


def error_verdict(
    certificate: Certificate, allowed: float | None, must_prove: bool
) -> CheckVerdict:
    """Compare the error with the `allowed` one. It fails only where it is proven to be higher.

    With `must_prove`, it passes only where it is proven to be no higher.
    """
    low, high = certificate.error_low, certificate.certified_error
    if low is None or high is None:
        return "inconclusive"
    if allowed is None:
        return "passed"
    if low > allowed:
        return "failed"
    return "inconclusive" if must_prove and high > allowed else "passed"


def sample_size_to_decide(certificate: Certificate, allowed: float) -> int | None:
    """Return about how many rows, or groups, would probably show on which side the error lies.

    This is a power calculation for the exact binomial test, at the error that the audit found.
    It gives None where no sample of a useful size would tell.
    """
    from scipy.stats import binom  # slow to import

    if certificate.certified_error is None or certificate.audit_errors is None:
        return None
    now = certificate.audit_groups or certificate.audit_rows
    steps = np.arange(1, np.log(LARGEST_SAMPLE / now) / np.log(GROWTH))
    sizes = np.ceil(now * GROWTH**steps).astype(int)
    # A skipped row counts against passing, and does not count toward failing.
    most = certificate.audit_errors / certificate.audit_rows
    least = most - certificate.audit_skipped / certificate.audit_rows
    passes_up_to = binom.ppf(1 - certificate.confidence, sizes, allowed) - 1
    fails_above = binom.ppf(certificate.confidence, sizes, allowed)
    chances = np.maximum(binom.cdf(passes_up_to, sizes, most), binom.sf(fails_above, sizes, least))
    enough = sizes[chances >= POWER]
    return _two_digits(int(enough[0])) if len(enough) else None


def _two_digits(count: int) -> int:
    unit = 10 ** max(0, floor(log10(count)) - 1)
    return int(ceil(count / unit) * unit)
