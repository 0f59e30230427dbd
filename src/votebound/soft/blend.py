"""Softmax regression on the gold rows: how far to trust each expert, and what all of them miss."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.optimize import minimize

from votebound.arrays import Codes, Floats
from votebound.soft.experts import Expert
from votebound.soft.model import SoftModel
from votebound.soft.onehot import Sparse, log_softmax
from votebound.soft.panel import Panel

TRUST = 0.3  # the prior mean of each expert's weight
TRUST_SPREAD = 0.4  # and its standard deviation
FREEDOMS = (0.5, 1.5, 4.5)  # standard deviations to try for the sum of a row's corrections
EVIDENCE_ROWS = 300  # the evidence costs the cube of the rows that it is taken on


@dataclass(frozen=True, eq=False)
class _Rows:
    """Gold rows, scaled so that every coefficient has a standard normal prior."""

    trials: Floats  # experts by rows by classes
    votes: Sparse  # rows by the votes that may be corrected
    gold: Codes


@dataclass(frozen=True, eq=False)
class _Fit:
    trust: Floats
    bias: Floats
    corrections: Floats
    loss: float
    fitted: Floats


def blend(panel: Panel, experts: list[Expert]) -> SoftModel:
    """Weigh the experts and correct single votes, as far as the gold gives reason to."""
    seen = np.flatnonzero(panel.gold_counts.any(axis=2))  # the others have nothing to go on
    scale = np.sqrt(panel.voices / panel.turnout)[seen // panel.n_classes]
    trials = np.array([expert.trial for expert in experts])
    rows = _Rows(trials, panel.known[:, seen] @ sparse.diags_array(scale), panel.gold)
    freedom = _freedom(rows)
    fit = _regress(rows, freedom)
    scores = np.zeros_like(panel.gold_counts)
    scores.reshape(-1, panel.n_classes)[seen] = freedom * scale[:, None] * fit.corrections
    for trust, expert in zip(fit.trust, experts, strict=True):
        scores += trust * expert.scores
    return SoftModel(fit.bias, scores - scores.mean(axis=2, keepdims=True))


def _freedom(rows: _Rows) -> float:
    """The posterior mean, on a log scale, of how large the corrections are."""
    some = np.random.default_rng(0).permutation(len(rows.gold))[:EVIDENCE_ROWS]
    rows = _Rows(rows.trials[:, some], rows.votes[some], rows.gold[some])
    evidence = np.array([_log_evidence(rows, freedom) for freedom in FREEDOMS])
    return float(np.exp(np.average(np.log(FREEDOMS), weights=np.exp(evidence - evidence.max()))))


def _log_evidence(rows: _Rows, freedom: float) -> float:
    """Laplace's approximation, taking the classes one at a time."""
    fit = _regress(rows, freedom)
    n_rows, n_classes = fit.fitted.shape
    covariance = 1 + freedom**2 * (rows.votes @ rows.votes.T).toarray()
    free = (n_classes - 1) / n_classes  # a constant added to every class changes nothing
    roots = np.sqrt(fit.fitted * (1 - fit.fitted) / free)
    curvatures = (np.eye(n_rows) + np.outer(root, root) * covariance for root in roots.T)
    volume = sum(np.log(np.linalg.cholesky(matrix).diagonal()).sum() for matrix in curvatures)
    return float(-fit.loss - free * volume)


def _regress(rows: _Rows, freedom: float) -> _Fit:
    """The most probable coefficients."""
    n_experts, _, n_classes = rows.trials.shape
    votes = sparse.csr_array(freedom * rows.votes)
    by_vote = votes.T
    trials = rows.trials.reshape(n_experts, -1)
    truth = np.eye(n_classes)[rows.gold]

    def evaluate(point: Floats) -> _Fit:
        trust = TRUST + TRUST_SPREAD * point[:n_experts]
        table = point[n_experts:].reshape(-1, n_classes)
        logs = log_softmax((trust @ trials).reshape(truth.shape) + table[0] + votes @ table[1:])
        loss = float(point @ point / 2 - (logs * truth).sum())
        return _Fit(trust, table[0], table[1:], loss, np.exp(logs))

    def loss_and_slope(point: Floats) -> tuple[float, Floats]:
        fit = evaluate(point)
        miss = fit.fitted - truth
        slopes = TRUST_SPREAD * (trials @ miss.ravel()), miss.sum(axis=0), (by_vote @ miss).ravel()
        return fit.loss, point + np.concatenate(slopes)

    start = np.zeros(n_experts + (1 + votes.shape[1]) * n_classes)
    options = {"ftol": 1e-13, "gtol": 1e-6, "maxiter": 500}
    return evaluate(minimize(loss_and_slope, start, jac=True, method="L-BFGS-B", options=options).x)
