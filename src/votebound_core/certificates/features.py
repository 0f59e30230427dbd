"""The numbers by which `randomness` compares the gold rows with the others.

None may depend on which of the rows that are compared are gold, or the test would not be exact.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from votebound_core.data.evidence import Evidence
from votebound_core.data.task import Task
from votebound_core.data.votes import Floats, Ints, cast_votes, tally
from votebound_core.label_model.confidences import confident_votes
from votebound_core.label_model.content import EmbeddingFeatures, TextFeatures
from votebound_core.label_model.ridge import fit_leaving_one_out

LABELER_FEATURES = 60  # the most rates of single labelers' votes that are compared
CONFIDENT_LABELERS = 20  # the most whose confidences are compared one by one
RARE_BEYOND = 0.4  # a rate of voting further than this from a half would only add noise
MOST_FEATURES, PENALTY = 50_000, 3.0  # of the ridge regression that tells gold rows by content

Features = dict[str, Floats]  # by name, a number for each row
Describe = Callable[[Task, Ints], Features]


def labeler_features(task: Task, rows: Ints) -> Features:
    """Return shares that describe the votes and confidences of each of these rows."""
    return _vote_features(task, rows) | _confidence_features(task, rows)


def _vote_features(task: Task, rows: Ints) -> Features:
    votes, n_classes = task.votes[rows], len(task.classes)
    counts = tally(votes, n_classes)
    cast, most = counts.sum(axis=1), counts.max(axis=1)
    features = {
        "the share of labelers that vote": cast / max(1, votes.shape[1]),
        "the share of rows with no vote": cast == 0,
        "the share of rows with conflicting votes": most < cast,
        "the share of votes against the plurality": (cast - most) / np.maximum(cast, 1),
    }
    for code, name in enumerate(task.classes):
        features[f"the share of votes for {name!r}"] = counts[:, code] / np.maximum(cast, 1)
    # Labelers that lean opposite ways cancel in the totals, so look at single ones too.
    items, labelers, codes = cast_votes(votes)
    kinds = labelers * n_classes + codes
    off_half = np.abs(np.bincount(kinds) / len(rows) - 0.5)
    common = np.flatnonzero(off_half <= RARE_BEYOND)
    common = common[np.argsort(off_half[common], kind="stable")[:LABELER_FEATURES]]
    kept = np.isin(kinds, common)
    items, kinds = items[kept], kinds[kept]
    for kind in common.tolist():
        labeler, code = divmod(kind, n_classes)
        name = f"{task.labelers[labeler]}'s rate of voting {task.classes[code]!r}"
        features[name] = np.bincount(items[kinds == kind], minlength=len(rows))
    return {name: values.astype(float) for name, values in features.items()}


def _confidence_features(task: Task, rows: Ints) -> Features:
    """A confidence counts by its percentile among that labeler's, and a missing one as the 50th."""
    if task.confidences is None:
        return {}
    features: dict[str, np.ndarray] = {}
    given, excess = np.zeros((2, len(rows)))
    labelers = confident_votes(Evidence(task.votes, task.confidences)[rows])
    busiest = sorted(labelers, key=lambda each: -len(each[1]))
    for place, (labeler, items, _, values) in enumerate(busiest):
        percentiles = _percentiles(values)
        given[items] += 1
        excess[items] += percentiles - 0.5
        if place < CONFIDENT_LABELERS:
            own, name = np.full(len(rows), np.nan), task.labelers[labeler]
            own[items] = percentiles
            features |= {
                f"{name}'s rate of giving a confidence": ~np.isnan(own),
                f"the mean percentile of {name}'s confidence": np.nan_to_num(own, nan=0.5),
                f"{name}'s rate of confidences in its lowest tenth": own < 0.1,
                f"{name}'s rate of confidences in its middle half": np.abs(own - 0.5) < 0.25,
                f"{name}'s rate of confidences in its highest tenth": own > 0.9,
            }
    features["the share of rows with a confidence"] = given > 0
    features["the mean percentile of the confidences"] = 0.5 + excess / np.maximum(given, 1)
    return {name: values.astype(float) for name, values in features.items()}


def _percentiles(values: Floats) -> Floats:
    """Equal values share the mean of their ranks."""
    ordered = np.sort(values)
    ranks = np.searchsorted(ordered, values) + np.searchsorted(ordered, values, "right")
    return ranks / (2 * len(values))


def likeness_to_gold(task: Task, learned: Ints) -> Describe:
    """Learn to tell gold by the content of these rows, which must then be left out of the test.

    This is a classifier two-sample test (Lopez-Paz and Oquab, 2017).
    """
    is_gold, evidence = task.drawn()[learned], _hashed(task.evidence[learned])
    targets = (is_gold - is_gold.mean())[:, None]
    fitted: list[TextFeatures | EmbeddingFeatures] = []
    if evidence.texts is not None:
        fitted.append(TextFeatures.fit(evidence, MOST_FEATURES))
    if evidence.embeddings is not None:
        fitted.append(EmbeddingFeatures.fit(evidence, MOST_FEATURES))
    models = [
        (each, fit_leaving_one_out(each.design(evidence).matrix, targets, PENALTY)[0][:, 0])
        for each in fitted
        if len(each)
    ]

    def describe(task: Task, rows: Ints) -> Features:
        evidence, features = _hashed(task.evidence[rows]), {}
        if evidence.texts is not None:
            sizes = np.diff(evidence.texts.hashed().starts)
            features = {"has text": (sizes > 0) * 1.0, "length": _percentiles(sizes * 1.0)}
        for at, (each, weights) in enumerate(models):
            features[f"likeness {at}"] = (each.design(evidence).matrix @ weights).astype(float)
        return features

    return describe


def _hashed(evidence: Evidence) -> Evidence:
    return evidence if evidence.texts is None else replace(evidence, texts=evidence.texts.hashed())
