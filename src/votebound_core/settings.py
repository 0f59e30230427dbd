"""The method's options."""

from dataclasses import dataclass, fields
from math import inf
from numbers import Integral, Real

from votebound_core.errors import InputError
from votebound_core.limits import MAX_COMMITTEE, MAX_SEARCHED

COMMITTEE_METHODS = ("triple", "pairwise", "joint")
METHODS = ("auto", *COMMITTEE_METHODS, "weighted", "cascade")
ESTIMATORS = ("pooled", "plugin")


@dataclass(frozen=True)
class Settings:
    """Everything besides the input that decides a task's answer."""

    method: str = "auto"
    estimator: str = "pooled"
    min_size: int = 1
    max_size: int = 9
    shortlist: int = 64
    audit: float = 0.5
    confidence: float = 0.95
    seed: int = 0
    random_gold: bool = False
    max_cost: float | None = None

    def __post_init__(self) -> None:
        for field in fields(self):  # NumPy's scalars become Python's, which can be stored
            value = getattr(self, field.name)
            if hasattr(value, "item") and getattr(value, "ndim", None) == 0:
                object.__setattr__(self, field.name, value.item())
        self._check_search()
        self._check_certificate()
        cost = self.max_cost
        self._require("max_cost", cost is None or (_real(cost) and 0 <= cost < inf), "0 or more")
        if cost is not None and self.method not in ("auto", "cascade"):
            raise InputError(f"`--max-cost` is for a cascade, not for `--method {self.method}`")

    def _check_search(self) -> None:
        sizes = range(1, MAX_COMMITTEE + 1, 2)
        odd = f"an odd number from 1 to {MAX_COMMITTEE}"
        self._require("method", self.method in METHODS, "one of " + ", ".join(METHODS))
        self._require("estimator", self.estimator in ESTIMATORS, " or ".join(ESTIMATORS))
        self._require("min_size", _whole(self.min_size) and self.min_size in sizes, odd)
        self._require("max_size", _whole(self.max_size) and self.max_size in sizes, odd)
        self._require(
            "min_size", self.min_size <= self.max_size, f"at most `--max-size {self.max_size}`"
        )
        self._require(
            "shortlist",
            _whole(self.shortlist) and 0 <= self.shortlist <= MAX_SEARCHED,
            f"from 1 to {MAX_SEARCHED}, or 0 for all labelers",
        )

    def _check_certificate(self) -> None:
        self._require(
            "audit", _real(self.audit) and 0 <= self.audit < 1, "a share from 0 to below 1"
        )
        self._require(
            "confidence",
            _real(self.confidence) and 0 < self.confidence < 1,
            "a share between 0 and 1, such as 0.95",
        )
        self._require("seed", _whole(self.seed) and self.seed >= 0, "a whole number, 0 or more")
        self._require("random_gold", isinstance(self.random_gold, bool), "True or False")

    def _require(self, name: str, holds: bool, what: str) -> None:
        if not holds:
            option = name.replace("_", "-")
            raise InputError(f"`--{option}` must be {what}, not {getattr(self, name)!r}")


def as_share(option: str, given: object, may_be_all: bool = False) -> float | None:
    """Read a share that is typed as 0.05 or as 5%."""
    if given is None:
        return None
    text = str(given)
    try:
        share = float(text.strip().removesuffix("%")) / (100 if "%" in text else 1)
    except ValueError:
        share = -1
    if may_be_all and not 0 <= share <= 1:
        raise InputError(f"`--{option}` must be a share, such as 0.9 or 90%, not {given!r}")
    if not may_be_all and not 0 <= share < 1:
        raise InputError(f"`--{option}` must be a share below 1, such as 0.05 or 5%, not {given!r}")
    return share


def _whole(value: object) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


def _real(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)
