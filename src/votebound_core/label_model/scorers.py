"""Four simple ways to score the votes, each of which suits some kinds of labelers.

They are the plain vote, one accuracy for each labeler, a confusion matrix for each labeler, and the
labelers that did best on the gold. The middle two are fitted by EM, after Dawid and Skene, "Maximum
Likelihood Estimation of Observer Error-Rates Using the EM Algorithm" (1979). All four start from
`Observed`, which holds the class shares and says which labelers are rules or near copies.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from votebound_core.data.votes import NONE, Codes, Floats, Ints, Mask
from votebound_core.label_model.copies import independence
from votebound_core.label_model.model import (
    SMALL,
    Sparse,
    for_named_class,
    softmax,
    summed,
    tallied,
)

VOTED_SHARES_WORTH = 10.0  # gold rows that the plain vote is worth, as to the class shares
SHARES_WORTH = 8.0  # gold rows that those shares are worth, as to the rows that no rule covers
SAMPLING_NOISE = 2.5  # shares count as even up to this times the chi-square of sampling alone
EM_ROUNDS = 15  # of EM; a fixed number, so that rounding cannot change where it stops

# Each of these says how many votes a belief is worth.
ACCURACY_PRIOR = 4.0  # that a labeler is as accurate as the others
CONFUSION_PRIOR = 10.0  # for each true class, that a labeler's errors fall evenly
RULE_PRIOR = 8.0  # that a rule is as skilled as the other rules for its class
RULE_EM_WORTH = 5.0  # that a rule is as precise as EM finds it to be

MOST_RULE_VOTES = 40.0  # one rule counts for at most so many votes in the skill of all rules
RULE_SKILL = 0.7  # expected of a rule, from 0 for firing at random to 1 for never being wrong
LEAST_SKILL = 0.25  # labelers as a whole are taken to be this far from chance toward perfect
TYPICAL_LOG_ODDS = 4.0  # the typical log-odds that EM gives are scaled to stay below this
SHARPNESS = 0.3  # the power of the gold's likelihood by which the best labelers are picked


@dataclass(frozen=True, eq=False)
class Observed:
    """The votes and the gold in the form that the fit works on. Votes are one-hot.

    A rule here is a labeler that by design names one class only, and is otherwise silent.
    """

    n_classes: int
    known: Sparse  # the votes on the gold rows
    gold: Codes  # the labels of those rows
    gold_counts: Floats  # labelers by vote by gold label
    unknown: Sparse  # the distinct rows of votes among the other rows
    repeats: Ints  # how often each of those occurs
    independence: Floats  # what each labeler counts for: about 1/n among n near copies
    votes_per_row: float  # so counted, on the rows that have any vote
    rule_class: Ints  # the class that each rule names, and NONE for other labelers
    by_rules: float  # the share of the votes that rules cast
    shares: Floats  # of the classes
    uncovered_shares: Floats  # of the classes, on the rows where every rule is silent
    bias: Floats  # the scores of a row before any vote is counted

    @property
    def rules(self) -> Mask:
        return np.not_equal(self.rule_class, NONE)


def observe(votes: Sparse, gold: Codes, n_classes: int) -> Observed:
    has_gold = gold != NONE
    known, unknown = votes[has_gold], votes[~has_gold]
    labels = gold[has_gold]
    keys = unknown @ np.random.default_rng(0).random(votes.shape[1])  # equal only for equal rows
    _, distinct, repeats = np.unique(keys, return_index=True, return_counts=True)
    weights = independence(votes, gold, n_classes)
    tallies = summed(votes, for_named_class(weights, n_classes))
    tallies = tallies[tallies.any(axis=1)]
    shares = _class_shares(tallies, labels, len(gold))
    totals = votes.sum(axis=0).reshape(-1, n_classes)
    rule_class = _rule_classes(totals, shares)
    covered = known @ np.repeat(rule_class != NONE, n_classes).astype(float) > 0
    uncovered = np.bincount(labels[~covered], minlength=n_classes) + SHARES_WORTH * shares
    uncovered /= uncovered.sum()
    by_rules = totals[rule_class != NONE].sum() / max(1, totals.sum())
    # A rule's score is measured from these shares, so rules need them in full. For other labelers
    # EM would magnify any error in them, so they count as far as both gold and votes are uneven.
    n_rows = len(labels) + VOTED_SHARES_WORTH
    voted = totals.sum(axis=0) / max(1, totals.sum())
    strength = max(by_rules, min(_unevenness(each, n_rows) for each in (shares, voted)))
    return Observed(
        n_classes=n_classes,
        known=known,
        gold=labels,
        gold_counts=tallied(known, np.eye(n_classes)[labels]),
        unknown=unknown[distinct],
        repeats=repeats,
        independence=weights,
        votes_per_row=max(1.0, tallies.sum() / max(1, len(tallies))),
        rule_class=rule_class,
        shares=shares,
        by_rules=by_rules,
        uncovered_shares=uncovered,
        bias=strength * np.log(uncovered),
    )


def _class_shares(tallies: Floats, labels: Codes, n_items: int) -> Floats:
    """Estimate the class shares from the gold and the tallies of the rows that have votes."""
    counts = np.bincount(labels, minlength=tallies.shape[1]) + 0.5
    voted = (tallies / tallies.sum(axis=1, keepdims=True)).sum(axis=0)
    voted += (n_items - len(tallies)) * counts / counts.sum()
    shares: Floats = counts + VOTED_SHARES_WORTH * voted / n_items
    return shares / float(shares.sum())


def _unevenness(shares: Floats, n_rows: float) -> float:
    """Return the part of the shares' departure from even that sampling does not explain."""
    chi_square = n_rows * len(shares) * float(((shares - 1 / len(shares)) ** 2).sum())
    return 1 - 1 / max(1, chi_square / (len(shares) - 1) / SAMPLING_NOISE)


def _rule_classes(totals: Floats, shares: Floats) -> Ints:
    """Tell rules from labelers whose few votes happen to be for one class.

    `totals` counts each labeler's votes for each class. EM finds how common the two kinds are.
    """
    named = totals.argmax(axis=1)
    one_sided = np.count_nonzero(totals, axis=1) == 1
    usual = (totals.sum(axis=0) / max(1, totals.sum()) + shares) / 2
    by_chance = usual[named] ** totals.sum(axis=1)
    common = 0.5  # the share of the labelers that are rules
    for _ in range(EM_ROUNDS):
        by_design = common / len(shares)
        is_rule = one_sided * by_design / (by_design + (1 - common) * by_chance)
        common = (is_rule.sum() + 0.1) / (len(is_rule) + 1)
    return np.where(is_rule > 0.5, named, NONE)


@dataclass(frozen=True, eq=False)
class Scorer:
    """Class scores for each vote, and what they give on gold rows that they have not learned."""

    bias: Floats
    scores: Floats  # labelers by vote by class
    held_out: Floats  # gold rows by classes: each row's total scores, with its own label left out


def fit_scorers(data: Observed) -> list[Scorer]:
    """Fit every scorer. Each EM starts where a simpler model ended."""
    accuracy_counts = _em(data, data.gold_counts, _accuracy_scores)
    confusion_counts = _em(data, accuracy_counts, _confusion_scores)
    return [
        _plain_vote(data),
        _tempered(data, _by_accuracy(data, accuracy_counts)),
        _tempered(data, _by_confusion(data, confusion_counts)),
        _best_on_gold(data),
    ]


def _plain_vote(data: Observed) -> Scorer:
    scores = for_named_class(2 * data.independence / np.sqrt(data.votes_per_row), data.n_classes)
    return _from_class_shares(data, scores, summed(data.known, scores))


def _from_class_shares(data: Observed, scores: Floats, held_out: Floats) -> Scorer:
    """Make a scorer of scores that know nothing of the class shares, which rules need."""
    bias = data.by_rules * np.log(data.uncovered_shares)
    lift = for_named_class(-data.independence * _starting_odds(data), data.n_classes)
    return Scorer(bias, scores + lift, held_out + bias + summed(data.known, lift))


def _by_accuracy(data: Observed, counts: Floats) -> Scorer:
    held_out = data.bias + _accuracy_held_out(data, counts, data.independence)
    return Scorer(data.bias, _accuracy_scores(data, counts), held_out)


def _by_confusion(data: Observed, counts: Floats) -> Scorer:
    smoothed = _smoothed_confusion(data, counts)
    totals = smoothed.sum(axis=1, keepdims=True)
    weights = data.independence * ~_one_sided(counts)
    held_out = summed(data.known, weights[:, None, None] * np.log(smoothed / totals))
    # Leaving a row out changes only the counts of its own class.
    without = np.log((smoothed - (data.gold_counts > 0)) / (totals - 1))
    own = np.arange(len(data.gold)), data.gold
    held_out[own] = summed(data.known, weights[:, None, None] * without)[own]
    held_out += data.bias + _accuracy_held_out(data, counts, data.independence - weights)
    return Scorer(data.bias, _confusion_scores(data, counts), held_out)


def _best_on_gold(data: Observed) -> Scorer:
    """Average the labelers' log-odds, each weighted by a power of its likelihood on the gold."""
    right, cast = _right_and_cast(data.gold_counts)
    # A gold row finds each labeler silent, right or wrong; these are its records without that row.
    right = np.maximum([right, right - 1, right], 0)
    cast = np.maximum([cast, cast - 1, cast - 1], right)
    n_classes = data.n_classes
    accuracy = (right + 1) / (cast + n_classes)
    log_odds = _log_odds(accuracy, n_classes)
    log_likelihood = right * log_odds + cast * np.log((1 - accuracy) * n_classes / (n_classes - 1))
    share = data.independence * np.exp(SHARPNESS * (log_likelihood - log_likelihood.max()))
    change = _on_gold_rows(data, *(share[1:] - share[0])).sum(axis=1, keepdims=True)
    held_out = _on_gold_rows(data, *(share * log_odds)[1:]) / (share[0].sum() + change)
    scores = for_named_class(share[0] * log_odds[0] / share[0].sum(), n_classes)
    return _from_class_shares(data, scores, held_out)


def _em(data: Observed, counts: Floats, score: Callable[[Observed, Floats], Floats]) -> Floats:
    """Return the expected counts of labelers by vote by true class."""
    # Left alone, EM would explain every conflict by calling one class's rules always wrong. So what
    # it finds of a rule is limited, and so is what it finds of a labeler that mostly meets rules.
    limit = np.where(data.rules, 1, data.by_rules**2) / RULE_EM_WORTH
    # SciPy takes longer to set up a small product than NumPy takes to work it out.
    unknown = data.unknown.toarray() if math.prod(data.unknown.shape) <= SMALL else data.unknown
    for _ in range(EM_ROUNDS if len(data.repeats) else 0):
        probabilities = softmax(summed(unknown, score(data, counts)) + data.bias)
        counts = tallied(unknown, probabilities * data.repeats[:, None])
        counts /= (1 + limit * _right_and_cast(counts)[1])[:, None, None]
        counts += data.gold_counts
    return counts


def _accuracy_scores(data: Observed, counts: Floats) -> Floats:
    """Score each labeler by one accuracy."""
    right, cast = _smoothed_record(data, counts)
    return for_named_class(data.independence * _weight_of_vote(data, right / cast), data.n_classes)


def _accuracy_held_out(data: Observed, counts: Floats, weights: Floats) -> Floats:
    right, cast = _smoothed_record(data, counts)
    held_out = _weight_of_vote(data, np.array([right - 1, right]) / (cast - 1))
    return _on_gold_rows(data, *(weights * held_out))


def _weight_of_vote(data: Observed, accuracy: Floats) -> Floats:
    """Return how far each labeler's vote moves the log-odds toward the class that it names."""
    return _log_odds(accuracy, data.n_classes) - _starting_odds(data)


def _starting_odds(data: Observed) -> Floats:
    """Return the log-odds of each rule's class before it fires, and 0 for other labelers.

    A rule's accuracy is already the probability of its class once it has fired, with the rarity of
    that class counted in. So its vote must carry the odds all the way there from where they stood.
    """
    return data.rules * _log_odds(data.uncovered_shares[data.rule_class], data.n_classes)


def _confusion_scores(data: Observed, counts: Floats) -> Floats:
    """Score each labeler by its confusion matrix, as in Dawid and Skene's model."""
    smoothed = _smoothed_confusion(data, counts)
    scores: Floats = np.log(smoothed / smoothed.sum(axis=1, keepdims=True))
    scores *= data.independence[:, None, None]
    if (one_sided := _one_sided(counts)).any():
        scores[one_sided] = _accuracy_scores(data, counts)[one_sided]
    return scores


def _one_sided(counts: Floats) -> Mask:
    """Say which labelers name one class only. Their confusion matrices say nothing."""
    sided: Mask = np.count_nonzero(counts.any(axis=2), axis=1) == 1
    return sided


def _smoothed_confusion(data: Observed, counts: Floats) -> Floats:
    right, cast = _smoothed_record(data, counts)
    accuracy = right / cast
    each_error = (1 - accuracy) / (data.n_classes - 1)
    even = each_error[:, None, None] + for_named_class(accuracy - each_error, data.n_classes)
    smoothed: Floats = counts + CONFUSION_PRIOR * even
    return smoothed


def _smoothed_record(data: Observed, counts: Floats) -> tuple[Floats, Floats]:
    """Return right votes and votes cast, plus a few at the accuracy of similar labelers."""
    right, cast = _right_and_cast(counts)
    chance = 1 / data.n_classes
    all_right = data.independence @ right + ACCURACY_PRIOR * (1 + chance) / 2
    pooled = all_right / (data.independence @ cast + ACCURACY_PRIOR)
    expected = np.full(len(cast), max(pooled, chance + (1 - chance) * LEAST_SKILL))
    if data.rules.any():
        expected[data.rules] = _expected_precision(data)
    worth = np.where(data.rules, RULE_PRIOR, ACCURACY_PRIOR)
    return right + worth * expected, cast + worth


def _expected_precision(data: Observed) -> Floats:
    """Return the precision to expect of each rule, given how all the rules did on the gold.

    A rule that fired at random would have its class's share as its precision. Its skill is how much
    of the way from there to 1 it goes. Skill is pooled over all rules, and then within each class.
    """
    right, cast = _right_and_cast(data.gold_counts[data.rules])
    named = data.rule_class[data.rules]
    chance = data.shares[named]
    weights = data.independence[data.rules] / (1 + cast / MOST_RULE_VOTES)
    gained = np.bincount(named, weights * (right - chance * cast))
    possible = np.bincount(named, weights * (1 - chance) * cast)
    overall = (gained.sum() + ACCURACY_PRIOR * RULE_SKILL) / (possible.sum() + ACCURACY_PRIOR)
    skill = (gained + RULE_PRIOR * overall) / (possible + RULE_PRIOR)
    expected: Floats = chance + (1 - chance) * np.maximum(skill[named], LEAST_SKILL)
    return expected


def _tempered(data: Observed, scorer: Scorer) -> Scorer:
    """Scale down the log-odds that come of taking many labelers to be independent."""
    sums = np.vstack([summed(data.known, scorer.scores), summed(data.unknown, scorer.scores)])
    repeats = np.concatenate([np.ones(len(data.gold)), data.repeats])
    # This is the squared lead of one class, where the others are level.
    squares = sums.var(axis=1) * data.n_classes**2 / (data.n_classes - 1)
    scale = 1 / np.sqrt(1 + np.average(squares, weights=repeats) / TYPICAL_LOG_ODDS**2)
    return Scorer(scale * scorer.bias, scale * scorer.scores, scale * scorer.held_out)


def _on_gold_rows(data: Observed, if_right: Floats, if_wrong: Floats) -> Floats:
    """On each gold row, give each vote's class the labeler's amount for being right or wrong."""
    sums = summed(data.known, for_named_class(if_wrong, data.n_classes))
    own = np.arange(len(data.gold)), data.gold
    sums[own] = summed(data.known, for_named_class(if_right, data.n_classes))[own]
    return sums


def _right_and_cast(counts: Floats) -> tuple[Floats, Floats]:
    return np.einsum("jkk->j", counts), np.einsum("jvk->j", counts)


def _log_odds(accuracy: Floats, n_classes: int) -> Floats:
    """Return the log-odds of the named class against any one other."""
    bounded = np.clip(accuracy, 1e-6, 1 - 1e-6)
    return np.log(bounded * (n_classes - 1) / (1 - bounded))
