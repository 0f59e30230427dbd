"""Exact (Clopper-Pearson) confidence limits on an error rate."""

LABELER_CONFIDENCE = 0.95  # of the interval on each labeler's error


def upper_limit(errors: int, rows: int, confidence: float) -> float:
    """The one-sided limit."""
    from scipy.special import betaincinv  # slow to import, and not needed with no audit

    return 1.0 if errors == rows else float(betaincinv(errors + 1, rows - errors, confidence))


def lower_limit(hits: int, rows: int, confidence: float) -> float:
    """The one-sided limit from below."""
    return 1 - upper_limit(rows - hits, rows, confidence)


def interval(errors: int, rows: int, confidence: float) -> tuple[float, float]:
    """The two-sided interval."""
    side = (1 + confidence) / 2
    return lower_limit(errors, rows, side), upper_limit(errors, rows, side)


def error_interval(errors: int, rows: int, confidence: float) -> tuple[float | None, float, float]:
    """The share of errors, which is None if there are no rows, and its two-sided interval."""
    return errors / rows if rows else None, *interval(errors, rows, confidence)
