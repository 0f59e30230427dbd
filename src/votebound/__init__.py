"""Label data with many weak labelers, and certify the error rate."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from votebound_core.errors import DriftWarning, InputError, VoteboundError
from votebound_core.version import __version__

if TYPE_CHECKING:
    from votebound.applying import check, predict
    from votebound.classifier import CommitteeClassifier, gold_accuracy
    from votebound.estimating import EstimateResult, estimate
    from votebound.results import BoundResult, CheckResult
    from votebound.review_result import ReviewResult
    from votebound.reviewing import review
    from votebound.runs import Run, list_runs, open_run, query
    from votebound.status import RunStatus
    from votebound.submitting import select, study
    from votebound.tables import bound, inspect, sample

# Each name's module is imported on first use, since some load scikit-learn or SQLAlchemy.
_MODULES = {
    "applying": ("check", "predict"),
    "classifier": ("CommitteeClassifier", "gold_accuracy"),
    "estimating": ("EstimateResult", "estimate"),
    "review_result": ("ReviewResult",),
    "reviewing": ("review",),
    "results": ("BoundResult", "CheckResult"),
    "status": ("RunStatus",),
    "runs": ("Run", "list_runs", "open_run", "query"),
    "submitting": ("select", "study"),
    "tables": ("bound", "inspect", "sample"),
}

__all__ = [
    "BoundResult",
    "CheckResult",
    "CommitteeClassifier",
    "DriftWarning",
    "EstimateResult",
    "InputError",
    "ReviewResult",
    "Run",
    "RunStatus",
    "VoteboundError",
    "__version__",
    "bound",
    "check",
    "estimate",
    "gold_accuracy",
    "inspect",
    "list_runs",
    "open_run",
    "predict",
    "query",
    "review",
    "sample",
    "select",
    "study",
]


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f"votebound.{module}"), name)
    raise AttributeError(f"module 'votebound' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
