"""Fitting the label model, on the gold and on any corrections.

Corrections are true labels on rows that were not drawn at random. Rows picked for their votes, such
as the contested ones, could simply join the gold. Rows picked because the rule got them wrong could
not: they would teach that the labelers are nearly always wrong. Nobody says which kind they are. So
they are balanced as in a case-control study: among rows of which the model is about equally sure,
it must be right about as often as it expects to be. The corrections then show where it errs, and
the random gold still says how often.
"""

import numpy as np

from votebound_core.data.evidence import Evidence
from votebound_core.data.votes import (
    NONE,
    Codes,
    Floats,
    Ints,
    Votes,
    places_in_groups,
    plurality,
    votes_per_labeler,
)
from votebound_core.errors import InputError
from votebound_core.label_model.blend import blend
from votebound_core.label_model.copies import exact_copies
from votebound_core.label_model.model import LabelModel, likeliest, one_hot
from votebound_core.label_model.scorers import fit_scorers, observe

MAX_SCORES = 20_000_000  # the model holds labelers * classes ** 2 numbers

# The gold rows, and the others, are each sampled down to fit within both of these.
SAMPLE_VOTES = 2_000_000
SAMPLE_WORK = 10_000_000  # votes times classes

BANDS = 4  # the corrections are cut into this many equal bands by the model's confidence
SURPLUS = 1.5  # of the corrections that agree with the model, keep up to this times those expected
REPEATS = 10  # of the rows with the same votes, keep this many, or their fair share if that is more


def fit_label_model(
    evidence: Evidence, gold: Codes, n_classes: int, corrections: Codes | None = None
) -> LabelModel:
    """Learn class probabilities from the votes and at least one gold label.

    `corrections` are further true labels, on rows that were not drawn at random.
    """
    votes = evidence.votes
    _check(votes, gold, n_classes)
    model = _fit(evidence, gold, n_classes)
    if corrections is None or (corrections[gold == NONE] == NONE).all():
        return model
    return _fit(evidence, balanced_labels(model, Evidence(votes), gold, corrections), n_classes)


def cross_validated(
    model: LabelModel,
    evidence: Evidence,
    gold: Codes,
    known: Ints,
    folds: int,
    corrections: Codes | None = None,
) -> Floats:
    """Return these gold rows' probabilities, each from a model that did not see its label.

    `model`, which saw them all, stands in where there is too little gold to leave any out.
    """
    votes = Evidence(evidence.votes, owners=evidence.owners)
    probabilities = np.empty((len(known), len(model.bias)))
    for fold in range(folds):
        rows = known[fold::folds]
        others = gold.copy()
        others[rows] = NONE
        if 0 < len(rows) < len(known):
            model = fit_label_model(votes, others, len(model.bias), corrections)
        probabilities[fold::folds] = model.probabilities(votes[rows])
    return probabilities


def _fit(evidence: Evidence, gold: Codes, n_classes: int) -> LabelModel:
    votes = evidence.votes
    cast = votes_per_labeler(votes)
    rows = _sample(gold, int(cast.sum()), n_classes)
    sample = one_hot(votes[rows], n_classes)
    gold = gold[rows]
    copies = exact_copies(sample, gold, cast, len(votes)) if cast.any() else None
    if copies is None or not len(copies.members):
        counts = np.bincount(gold[gold != NONE], minlength=n_classes)
        return LabelModel(np.log(counts + 1.0), np.zeros((len(cast), n_classes, n_classes)))
    data = observe(copies.merged(sample, n_classes), gold, n_classes)
    model = blend(data, fit_scorers(data))
    scores = copies.share_out(model.scores)
    if evidence.owners is not None:
        scores = _tied(scores, evidence.owners, cast)
    return LabelModel(model.bias, scores).rounded()


def _tied(scores: Floats, owners: Ints, cast: Ints) -> Floats:
    """Give the seats of one owner their mean scores, since they differ only by chance."""
    shares = cast / np.maximum(np.bincount(owners, cast), 1)[owners]
    means = np.zeros((owners.max() + 1, *scores.shape[1:]))
    np.add.at(means, owners, shares[:, None, None] * scores)
    return means[owners]


def _check(votes: Votes, gold: Codes, n_classes: int) -> None:
    if not (gold != NONE).any():
        raise InputError("weighing the labelers needs at least one gold label")
    if votes.shape[1] * n_classes**2 > MAX_SCORES:
        raise InputError(
            f"found {votes.shape[1]:,} labelers; with {n_classes} classes "
            f"the limit is {MAX_SCORES // n_classes**2:,}"
        )


def _sample(gold: Codes, n_votes: int, n_classes: int) -> Ints:
    """Choose the rows to fit on: all of them, unless there are more than the fit can gain from."""
    size = int(min(SAMPLE_VOTES, SAMPLE_WORK / n_classes) / max(1.0, n_votes / len(gold)))
    random = np.random.default_rng(0)
    kinds = np.flatnonzero(gold != NONE), np.flatnonzero(gold == NONE)
    return np.sort(np.concatenate([random.permutation(rows)[:size] for rows in kinds]))


def balanced_labels(
    model: LabelModel, evidence: Evidence, gold: Codes, corrections: Codes
) -> Codes:
    """Return the gold and the corrections, with the model's own answers on some further rows.

    `model` was fitted on the gold alone.
    """
    answers, confidence = likeliest(model.probabilities, evidence, len(model.bias))
    corrected = np.flatnonzero((corrections != NONE) & (gold == NONE))
    labels = np.where(gold == NONE, corrections, gold)
    cuts = np.quantile(confidence[corrected], np.arange(1, BANDS) / BANDS)
    bands = np.searchsorted(cuts, confidence)
    majority = plurality(evidence.votes, len(model.bias))[0]
    if np.mean((labels == majority)[corrected]) < np.mean((labels == answers)[corrected]):
        # The rows may have been picked as the plain majority's errors, so split each band by
        # whether the model agrees with the majority.
        bands = 2 * bands + (majority == answers)
    shuffled = np.random.default_rng(0).permutation(len(gold))
    spare = shuffled[labels[shuffled] == NONE]
    for band in np.unique(bands[corrected]):
        rows = shuffled[np.isin(shuffled, corrected[bands[corrected] == band])]
        sure = confidence[rows]
        right = rows[labels[rows] == answers[rows]]
        wrong = len(rows) - len(right)
        odds = sure.mean() / max(1 - sure.mean(), 1e-6)  # right rows expected for each wrong one
        # Drop the right rows that are too many, or add unlabeled ones like them if too few.
        labels[right[int(SURPLUS * (wrong + 1) * odds) :]] = NONE
        alike = (bands == band) & (sure.min() <= confidence) & (confidence <= sure.max())
        controls = spare[alike[spare]][: max(0, round(wrong * odds) - len(right))]
        labels[controls] = answers[controls]
    added = (labels != NONE) & (gold == NONE)
    labels[_crowded(confidence, shuffled[added[shuffled]])] = NONE
    return labels


def _crowded(confidence: Floats, rows: Ints) -> Ints:
    """Return those of the rows that repeat the same votes too often.

    Many labels for one pattern of votes would pass for those labelers' record on every other
    pattern. Rows with the same votes are told by their having the same confidence.
    """
    _, pattern, counts = np.unique(confidence, return_inverse=True, return_counts=True)
    fair = len(rows) * counts[pattern[rows]] / len(confidence)
    return rows[places_in_groups(pattern[rows]) >= np.maximum(REPEATS, fair)]
