"""The label model of all the evidence: votes, confidences, text and embeddings.

This is stacked generalization (Wolpert, 1992). Each kind of evidence gives terms, which are class
scores on gold rows that it has not learned. Softmax regression on the gold weighs the terms.
No guarantee depends on this model.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from votebound_core.data.evidence import Evidence
from votebound_core.data.votes import NONE, Codes, Floats, Ints, votes_per_row
from votebound_core.label_model.blend import log_narrowing_of_weights, regress
from votebound_core.label_model.confidences import (
    Curves,
    confidence_scores,
    confident_votes,
    fit_curves,
    scaled,
)
from votebound_core.label_model.content import (
    FOLDS,
    ContentWeights,
    Design,
    EmbeddingFeatures,
    Features,
    TextFeatures,
)
from votebound_core.label_model.fit import cross_validated
from votebound_core.label_model.model import LabelModel, softmax
from votebound_core.label_model.ridge import fit_by_fold, fit_leaving_one_out


class Prior(NamedTuple):
    """A normal prior on a term's weight."""

    mean: float
    spread: float


VOTES = Prior(1.0, 0.2)
VOTES_BESIDE_CONTENT = Prior(0.85, 0.3)  # the content's terms repeat part of what the votes say
ALL_CONFIDENCES = Prior(0.5, 0.5)  # on their sum over the root of their number
ONE_CONFIDENCE = Prior(0.0, 0.2)  # on how one labeler's differs, over the fourth root of that
FROM_VOTES = Prior(2.5, 3.5)
FROM_GOLD = Prior(1.5, 2.5)
BIAS_SPREAD = 0.3
VOTE_FOLDS = 5  # for the votes' own term

VOTES_PENALTY, GOLD_PENALTY = 2.0, 0.4  # of the ridge regressions
CONTENT_LEAD = 1.0  # the log of the Bayes factor by which the content must explain the gold better
UNVOTED_WEIGHT = 0.5  # of a row with no vote, when the content learns the stack's own answers

MOST_GOLD = 3000  # rows that weigh the terms; further gold is learned along with the votes
MOST_CELLS = 20_000_000  # those rows times classes times terms
MOST_ROWS = 30_000  # that the content is learned from
MOST_WORK = 35_000_000  # those rows' features times classes
WIDTH_ROWS = 500  # on which a row's number of features is measured
MOST_WEIGHTS = 200_000  # features times classes, in each fold


@dataclass(frozen=True, eq=False)
class Stack:
    model: LabelModel
    rows: Ints  # the gold rows that weighed the terms
    held_out: list[Floats]  # `model.parts` on those rows, with their own labels left out


@dataclass(frozen=True, eq=False)
class _Term:
    """Class scores on the gold rows, and what gives them: one of the three last fields."""

    held_out: Floats
    prior: Prior
    votes: LabelModel | None = None
    labelers: Floats | None = None  # the weight of each labeler's normal scores
    content: tuple[Features, Floats] | None = None  # the weights by features, folds and classes


def fit_stack(
    model: LabelModel, evidence: Evidence, gold: Codes, corrections: Codes | None = None
) -> Stack:
    """`model` is that of the votes alone, fitted on the same labels."""
    n_classes = len(model.bias)
    shuffled = np.random.default_rng(0).permutation(len(gold))
    known = shuffled[gold[shuffled] != NONE][:MOST_GOLD]
    labels = np.eye(n_classes)[gold[known]]
    by_votes = np.log(
        cross_validated(model, evidence, gold, known, VOTE_FOLDS, corrections) + 1e-12
    )
    curves, trust = fit_curves(evidence, n_classes)
    others = list(_confidence_terms(curves, trust, evidence[known], n_classes))
    best = _weigh([_Term(by_votes, VOTES, votes=model), *others], labels, curves)
    if not curves:  # to weigh the votes a second time on the same gold would only add noise
        best = best._replace(model=model, held_out=[by_votes])
    if not evidence.has_content:
        return Stack(best.model, known, best.held_out)

    true = gold if corrections is None else np.where(gold == NONE, corrections, gold)
    sample = _ContentSample.draw(evidence, true, known, shuffled, n_classes)
    terms = [_Term(by_votes, VOTES_BESIDE_CONTENT, votes=model), *others]
    # The content first learns the votes' probabilities, which carries keyword rules to the rows on
    # which none fires. Then it learns its own answers, on those rows too. The terms from the gold
    # come last, or each gold row's label would find its way back to it through those answers.
    has_vote = votes_per_row(sample.evidence.votes) > 0
    taught = list(sample.terms_from(best.model.probabilities(sample.evidence), has_vote * 1.0))
    if taught and not has_vote.all():
        targets = _weigh(terms + taught, labels, curves).model.probabilities(sample.evidence)
        taught = list(sample.terms_from(targets, np.where(has_vote, 1, UNVOTED_WEIGHT)))
    terms += [*taught, *sample.terms_from_gold(labels, softmax(by_votes))]
    found = _weigh(terms, labels, curves)
    # Content that says nothing would only add noise, and the rule would need it for nothing.
    if found.log_likelihood > best.log_likelihood + CONTENT_LEAD:
        best = found
    return Stack(best.model, known, best.held_out)


def _confidence_terms(
    curves: Curves, trust: Floats, evidence: Evidence, n_classes: int
) -> Iterator[_Term]:
    """Yield a term for all the confidences together, and one for each labeler if there is room."""
    if not (count := sum(curve is not None for curve in curves)):
        return
    shares = trust / np.sqrt(count)
    together = confidence_scores(scaled(curves, shares), evidence, n_classes)
    yield _Term(together, ALL_CONFIDENCES, labelers=shares)
    if count * max(together.size, len(curves)) > MOST_CELLS:
        return
    for labeler, rows, codes, values in confident_votes(evidence):
        if curve := curves[labeler]:
            own = (np.arange(len(curves)) == labeler) / count**0.25
            scores = np.zeros(together.shape)
            scores[rows, codes] = own[labeler] * curve(values)
            yield _Term(scores, ONE_CONFIDENCE, labelers=own)


@dataclass(frozen=True, eq=False)
class _ContentSample:
    """The rows from which the content is learned. The gold rows that weigh the terms come first."""

    evidence: Evidence
    n_known: int
    labels: Codes  # those of the later rows, and NONE for the first ones
    designs: list[tuple[Features, Design]]

    @classmethod
    def draw(
        cls, evidence: Evidence, true: Codes, known: Ints, shuffled: Ints, n_classes: int
    ) -> "_ContentSample":
        # A stored task has only hashed texts, and must draw the same rows as a plain one.
        width = _hashed(evidence[shuffled[:WIDTH_ROWS]]).content_width()
        size = max(min(MOST_ROWS, MOST_WORK // (n_classes * max(1, width))), len(known))
        later = shuffled[~np.isin(shuffled, known)]
        later = later[np.argsort(true[later] == NONE, kind="stable")][: size - len(known)]
        some = _hashed(evidence[np.concatenate([known, later])])
        kinds: list[type[Features]] = []
        if some.texts is not None:
            kinds.append(TextFeatures)
        if some.embeddings is not None:
            kinds.append(EmbeddingFeatures)
        fitted = (kind.fit(some, MOST_WEIGHTS // n_classes) for kind in kinds)
        designs = [(features, features.design(some)) for features in fitted if len(features)]
        return cls(
            some, len(known), np.r_[np.full(len(known), NONE, np.int8), true[later]], designs
        )

    def terms_from_gold(self, labels: Floats, by_votes: Floats) -> Iterator[_Term]:
        """Learn the gold, and what the votes' probabilities miss of it."""
        targets = np.hstack([labels - by_votes.mean(axis=0), labels - by_votes])
        for features, design in self.designs:
            matrix = design.matrix[: self.n_known]
            weights, held_out = fit_leaving_one_out(matrix, targets, GOLD_PENALTY)
            for own, scores in zip(np.hsplit(weights, 2), np.hsplit(held_out, 2), strict=True):
                yield _Term(scores, FROM_GOLD, content=(features, np.stack([own] * FOLDS, axis=1)))

    def terms_from(self, probabilities: Floats, row_weights: Floats) -> Iterator[_Term]:
        """Learn these probabilities, or a true label where the row has one to spare."""
        has_label = self.labels != NONE
        one_hot = np.eye(probabilities.shape[1])[self.labels]
        targets = np.where(has_label[:, None], one_hot, probabilities)
        row_weights = np.maximum(row_weights, has_label)
        rows = np.flatnonzero(row_weights)
        for features, design in self.designs if len(rows) else ():
            taught = design if row_weights.all() else design[rows]  # a copy would be large
            weights = fit_by_fold(taught, targets[rows], row_weights[rows], VOTES_PENALTY)
            held_out = design[np.arange(self.n_known)].scores(weights)
            yield _Term(held_out, FROM_VOTES, content=(features, weights))


def _hashed(evidence: Evidence) -> Evidence:
    return evidence if evidence.texts is None else replace(evidence, texts=evidence.texts.hashed())


class _Weighed(NamedTuple):
    model: LabelModel
    held_out: list[Floats]
    log_likelihood: float  # marginal, by Laplace's method


def _weigh(terms: list[_Term], labels: Floats, curves: Curves) -> _Weighed:
    """Fit the terms' weights, and add the terms up to one model."""
    scores = np.stack([term.held_out for term in terms], axis=2)
    means, spreads = np.array([term.prior for term in terms]).T
    shared = (scores * spreads).reshape(labels.size, -1)
    fit = regress(np.full((len(labels), 1), BIAS_SPREAD), shared, scores @ means, labels)
    weights, bias = means + spreads * fit.weights, BIAS_SPREAD * fit.table[0]

    by_labeler = np.zeros(len(curves))
    content: dict[Features, Floats] = {}
    parts: dict[object, Floats] = {}  # in the order of `LabelModel.parts`
    for weight, term in zip(weights, terms, strict=True):
        part: object = "confidences"
        if term.votes:
            part, parts["votes"] = "votes", bias
            votes = LabelModel(bias + weight * term.votes.bias, weight * term.votes.scores)
        elif term.content:
            part, table = term.content
            content[part] = content.get(part, 0) + weight * table
        else:
            by_labeler += weight * term.labelers
        parts[part] = parts.get(part, 0) + weight * term.held_out
    model = replace(
        votes.rounded(),
        curves=scaled(curves, by_labeler),
        content=tuple(ContentWeights.of(*each) for each in content.items()),
    )
    narrowing = log_narrowing_of_weights(scores * spreads, fit.probabilities)
    return _Weighed(model, list(parts.values()), -fit.loss - narrowing)
