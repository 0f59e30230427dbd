"""The method as a scikit-learn estimator."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from msgspec import structs
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from votebound.applying import warn_of_drift, watch
from votebound.asking import Asked, Labeler, ask, outage, start_asking
from votebound.calling import NOT_LISTS, plain_values
from votebound.confident_votes import read_answers
from votebound.options import (
    Embeddings,
    Names,
    Pairs,
    PerLabeler,
    as_path,
    as_source,
    options_among,
)
from votebound.public import with_shared_options
from votebound.values import own_classes, python_values, storable
from votebound_core.data.evidence import Evidence
from votebound_core.data.task import Task
from votebound_core.data.votes import NONE
from votebound_core.drift import Watch
from votebound_core.errors import InputError, worded_for_python
from votebound_core.notes import note
from votebound_core.result import saved_rule
from votebound_core.saved_rule import PythonFit, SavedRule, read_rule
from votebound_core.settings import Settings
from votebound_core.wording import in_python, listed
from votebound_io.formats import is_frame
from votebound_io.formats.arrays import as_array
from votebound_io.formats.frames import header_text
from votebound_io.guard import write_text
from votebound_io.memory import (
    gold_from_array,
    known_task_from_arrays,
    task_from_arrays,
    with_row_embeddings,
)
from votebound_io.options import ReadOptions

# The fields of a saved rule that become attributes, each with a trailing underscore.
_FIGURES = (
    "certified_error",
    "audit_rows",
    "audit_errors",
    "worst_case_error",
    "by_class",
    "cost",
    "frontier",
)


class CommitteeClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Labels items from weak labelers' votes, and certifies its error rate.

    `X` holds the votes, items by labelers, as an array or a data frame. `y` holds the gold labels.
    In both, -1, None, NaN and "" mean that there is none. `X` may also hold columns such as
    `NAME_confidence` and `NAME_score`, and the items' text. Embeddings are passed to each method.

    After `fit`:

    - `committee_`, `flipped_`: the rule's members, and those that are read the other way round; as
      a data frame's own column labels, or as column numbers of an array.
    - `certified_error_`: the guarantee, or None. `notes_` says why a figure is missing.
    - `by_class_`: each class's share, precision and recall, with their limits.
    - `method_`, `classes_`, `best_committee_`, `audit_rows_`, `audit_errors_`, `worst_case_error_`,
      and for a cascade `cost_` and `frontier_`.

    >>> import numpy as np
    >>> from votebound import CommitteeClassifier
    >>> rng = np.random.default_rng(0)
    >>> truth = rng.integers(2, size=3000)
    >>> votes = truth[:, None] ^ (rng.random((3000, 5)) < [0.1, 0.1, 0.4, 0.4, 0.9])
    >>> gold = np.where(rng.permutation(3000) < 400, truth, -1)
    >>> model = CommitteeClassifier().fit(votes, gold)
    >>> model.committee_, model.flipped_
    ([0, 1, 4], [4])
    >>> 1 - model.score(votes, truth) < model.certified_error_ < 0.1
    True
    >>> model.predict([[1, 1, 0, 0, 0], [0, -1, 1, 1, 1]]).tolist()
    [1, 0]

    Args:
        random_state: The seed, or a NumPy random state to draw it from. None is 0.
    """

    def __init__(
        self,
        *,
        method: str = Settings.method,
        estimator: str = Settings.estimator,
        min_size: int = Settings.min_size,
        max_size: int = Settings.max_size,
        shortlist: int = Settings.shortlist,
        prices: PerLabeler | None = None,
        max_cost: float | None = None,
        audit: float = Settings.audit,
        confidence: float = Settings.confidence,
        random_gold: bool = False,
        random_state: int | np.random.RandomState | np.random.Generator | None = Settings.seed,
        labelers: Names | None = None,
        classes: Names | None = None,
        ignore: Names | None = None,
        abstain: Names | int | None = None,
        threshold: float | None = None,
        scores: Names | None = None,
        confidences: Pairs | None = None,
        text: Names | None = None,
    ) -> None:
        self.method = method
        self.estimator = estimator
        self.min_size = min_size
        self.max_size = max_size
        self.shortlist = shortlist
        self.prices = prices
        self.max_cost = max_cost
        self.audit = audit
        self.confidence = confidence
        self.random_gold = random_gold
        self.random_state = random_state
        self.labelers = labelers
        self.classes = classes
        self.ignore = ignore
        self.abstain = abstain
        self.threshold = threshold
        self.scores = scores
        self.confidences = confidences
        self.text = text

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        return tags

    @worded_for_python()
    def fit(
        self,
        X: Any,
        y: Any,
        groups: Any = None,
        corrections: Any = None,
        embeddings: Embeddings | None = None,
    ) -> Self:
        """Choose and certify a rule. The gold labels must be a random sample of the items.

        `groups` has a value for each item, equal where items belong together. `corrections` is like
        `y`, for true labels that were not drawn at random. `embeddings` has a vector for each item.
        """
        from votebound_core.selection import select  # OR-Tools is not needed to apply a rule

        if y is None:
            raise InputError("fit requires y to be passed, but the target y is None")
        options = self.get_params(deep=False)
        options["seed"] = _seed(options.pop("random_state"))
        settings, reading = options_among(options, Settings), options_among(options, ReadOptions)
        reading = replace(reading, embeddings=as_source(embeddings))
        task = task_from_arrays(X, y, reading, settings, groups, corrections)
        if (task.gold == NONE).all():
            raise InputError(
                "there are no gold labels: `y` must hold the true class of some random items, "
                "which `votebound.sample` can draw"
            )
        saved, columns = saved_rule(select(task, settings)), _column_labels(X)
        if task.prices:
            options["prices"] = dict(zip(task.labelers, task.prices, strict=True))
        python = PythonFit(
            named=columns is not None,
            classes=own_classes(task, X, y, corrections),
            columns=storable(columns) if columns else list(range(_width(X))),
        )
        findings = structs.replace(saved.findings, python=python, options=storable(options))
        return self._adopt(structs.replace(saved, findings=findings))

    @worded_for_python()
    def predict(self, X: Any, embeddings: Embeddings | None = None) -> NDArray[Any]:
        """Label items. A data frame needs only the columns that the rule uses, and an array all."""
        evidence = self._member_evidence(X, embeddings)
        return self.classes_[self.saved_rule_.rule.predict(evidence)[0]]

    @worded_for_python()
    def predict_proba(self, X: Any, embeddings: Embeddings | None = None) -> NDArray[Any]:
        """Return items by `classes_`. The class that `predict` gives is the likeliest."""
        evidence, rule = self._member_evidence(X, embeddings), self.saved_rule_.rule
        if not rule.has_probabilities:
            raise InputError(note("no_probabilities").text())
        return rule.probabilities(evidence)

    @worded_for_python()
    def ask(
        self,
        items: Any,
        labelers: Mapping[Any, Labeler],
        batch_size: int | None = 100,
        stop_at_outage: bool = True,
        text: Any = None,
        embeddings: Embeddings | None = None,
    ) -> NDArray[Any]:
        """Label items by calling `labelers[name](some_items)`, only as far as the rule needs.

        Each function takes a batch of the items and returns a vote for each: in order, or as a
        Series or dict that is matched by its keys. `asked_` then holds the votes and counts the
        calls. A member that stops voting is an error, and one that votes differently a warning.
        After any error, call this again with the same items: it goes on from where it stopped.

        A vote may be a pair `(vote, confidence)`, and must be if the rule uses that confidence. A
        member that gives only a score returns its score. A rule that uses the items' `text` or
        `embeddings` needs those too, though it finds its text in a frame of items by itself.
        """
        check_is_fitted(self)
        rule, habits = self.saved_rule_.rule, self.saved_rule_.findings.reference
        code = partial(read_answers, self._reading(), rule.classes)
        self.asked_: Asked = start_asking(rule, items, getattr(self, "asked_", None))
        record, watching = self.asked_, Watch(rule, habits, len(items))
        run_limit = watching.run_limit if stop_at_outage else None
        content = self._content(items, text, embeddings)
        evidence = ask(rule, items, labelers, code, record, batch_size, run_limit)
        evidence = replace(evidence, texts=content.texts, embeddings=content.embeddings)
        drift = watching.drift(evidence, record.asked)
        if drift.silent and stop_at_outage:  # a stray vote now and then has hidden the outage
            at = rule.members.index(drift.silent[0])
            missed = record.asked[:, at] & (record.votes[:, at] == NONE)
            raise outage(record, at, np.flatnonzero(missed).tolist())
        record.finished = True
        warn_of_drift(drift)
        return self.classes_[rule.predict(evidence)[0]]

    @worded_for_python()
    def score(
        self, X: Any, y: Any, sample_weight: Any = None, embeddings: Embeddings | None = None
    ) -> float:
        """Return the accuracy on the items that have a gold label."""
        evidence, saved = self._member_evidence(X, embeddings), self.saved_rule_
        answers = saved.rule.predict(evidence)[0]
        reading = ReadOptions(abstain=saved.reading.abstain)
        truth = gold_from_array(y, reading, saved.rule.classes, len(answers))
        weights = (truth != NONE) * (1.0 if sample_weight is None else np.asarray(sample_weight))
        if not weights.any():
            raise InputError("there is no gold label to score against")
        return float(np.average(answers == truth, weights=weights))

    @worded_for_python()
    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the rule as JSON, for `load` or `votebound predict`."""
        check_is_fitted(self)
        write_text(as_path(path), self.saved_rule_.text())

    @classmethod
    @worded_for_python()
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read a rule that `save` or `votebound select --out` wrote, with its options."""
        saved = read_rule(as_path(path))
        try:
            return cls.from_saved(saved)
        except (KeyError, ValueError):
            raise InputError(f"{path}: the saved rule is damaged") from None

    @classmethod
    def from_saved(cls, saved: SavedRule) -> Self:
        reading, abstain = saved.reading, saved.reading.abstain
        options: dict[str, Any] = {"method": saved.rule.method, "threshold": reading.threshold}
        options["classes"] = list(saved.rule.classes) if reading.classes_stated else None
        options |= {"abstain": abstain and list(abstain), **saved.findings.options}
        options["random_state"] = options.get("seed", Settings.seed)
        model = cls()
        return model.set_params(
            **{k: options[k] for k in model.get_params() if k in options}
        )._adopt(saved)

    def _adopt(self, saved: SavedRule) -> Self:
        """Set the fitted attributes."""
        rule, findings = saved.rule, saved.findings
        python = findings.python or PythonFit(named=True, classes=python_values(rule.classes))
        columns = python.columns or findings.labelers or rule.members
        labels = columns if python.named else range(len(columns))
        own = dict(zip(map(header_text, columns), labels, strict=True))
        classes = [value for value, _ in zip(python.classes, rule.classes, strict=True)]
        self.classes_ = np.array(
            classes, dtype=object if len(set(map(type, classes))) > 1 else None
        )
        self.committee_ = [own[name] for name in rule.members]
        self.flipped_ = [own[name] for name in rule.read_backwards]
        self.best_committee_ = findings.best_committee and [own[n] for n in findings.best_committee]
        self.method_ = rule.method
        self.notes_ = [in_python(text).replace("`group`", "`groups`") for text in findings.notes]
        for name in _FIGURES:
            setattr(self, f"{name}_", getattr(findings, name))
        self.n_features_in_ = len(columns)
        for earlier in {"feature_names_in_", "asked_"} & set(vars(self)):
            delattr(self, earlier)
        if python.named and all(isinstance(label, str) for label in columns):
            self.feature_names_in_ = np.array(columns, dtype=object)
        self.saved_rule_, self._columns = saved, list(own)
        return self

    def _reading(self) -> ReadOptions:
        """Read new votes as the rule's own were. `classes` may have been set since `fit`."""
        saved = self.saved_rule_.reading
        stated = saved.classes_stated or self.classes is not None
        return ReadOptions().like(structs.replace(saved, classes_stated=stated))

    def _member_evidence(self, X: Any, embeddings: Embeddings | None) -> Evidence:
        """Read the members' votes, and warn if they have changed since the rule was certified."""
        check_is_fitted(self)
        saved, rule, headers = self.saved_rule_, self.saved_rule_.rule, self._columns
        if not is_frame(X):
            if (width := _width(X)) != self.n_features_in_:
                raise InputError(
                    f"X has {width} features, but {type(self).__name__} is expecting "
                    f"{self.n_features_in_} features as input: an array needs every column of `fit`"
                )
            beside = (*saved.reading.confidence_columns.values(), *saved.reading.text_columns)
            used = {*rule.members, *beside}
            kept = [at for at, header in enumerate(headers) if header in used] or [0]
            X, headers = as_array(X)[:, kept], [headers[at] for at in kept]
        task = known_task_from_arrays(X, self._reading(), rule.members, rule.classes, headers)
        if rule.embedding_size:
            task = with_row_embeddings(task, as_source(embeddings), X)
        saved.require_evidence(task)
        warn_of_drift(watch(saved, task))
        return task.evidence

    def _content(self, items: Any, text: Any, embeddings: Embeddings | None) -> Evidence:
        """Read the text and the embeddings that the rule uses, before any labeler is paid."""
        saved, rule = self.saved_rule_, self.saved_rule_.rule
        no_gold = np.full(len(items), NONE, dtype=np.int8)
        task = Task("", (), rule.classes, no_gold[:, None][:, :0], no_gold)
        if not len(items):
            return task.evidence
        if headers := saved.reading.text_columns:
            texts = _text_table(items if text is None and is_frame(items) else text, headers)
            if len(texts) != len(items):
                raise InputError(f"there are {len(texts):,} texts for {len(items):,} items")
            task = known_task_from_arrays(texts, self._reading(), (), rule.classes, headers)
        if rule.embedding_size:
            task = with_row_embeddings(task, as_source(embeddings), items)
        saved.require_evidence(task)
        return task.evidence


CommitteeClassifier.__doc__ = with_shared_options(
    CommitteeClassifier.__doc__, CommitteeClassifier().get_params()
)


def gold_accuracy(estimator: Any, X: Any, y: Any) -> float:
    """Score a classifier, or a pipeline that ends in one, on the rows that have a gold label.

    Pass it as `scoring`. scikit-learn's own "accuracy" takes -1 for a class.

    Args:
        estimator: The fitted classifier or pipeline.
        X: The votes.
        y: The gold labels.
    """
    return float(estimator.score(X, y))


def _seed(random_state: Any) -> Any:
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31))
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**31))
    if not (
        random_state is None or (isinstance(random_state, int | np.integer) and random_state >= 0)
    ):
        raise InputError(f"`random_state` must be a whole number, 0 or more, not {random_state!r}")
    return Settings.seed if random_state is None else random_state


def _text_table(text: Any, headers: Sequence[str]) -> NDArray[Any]:
    """Return items by these columns of text, from a frame or from the one column itself."""
    if is_frame(text):
        own = {header_text(label): label for label in _column_labels(text) or ()}
        columns = [text[own[header]] for header in headers if header in own]
    else:
        columns = [] if text is None or isinstance(text, NOT_LISTS) else [text]
    if len(columns) != len(headers):
        alone = ", or a list of the texts" if len(headers) == 1 else ""
        raise InputError(
            f"the rule needs the items' text: pass as `text` a frame with {listed(headers)} "
            f"among its columns{alone}"
        )
    return np.column_stack([np.fromiter(plain_values(each), dtype=object) for each in columns])


def _column_labels(X: Any) -> list[Any] | None:
    return list(getattr(X, "column_names", X.columns)) if is_frame(X) else None


def _width(X: Any) -> int:
    shape = as_array(X).shape
    if len(shape) != 2:
        raise InputError(
            f"Reshape your data to items by labelers: the votes have the shape {shape}"
        )
    return int(shape[1])
