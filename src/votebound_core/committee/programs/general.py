"""Building `joint` programs for any number of classes, with missing votes and ties."""

from functools import cached_property

import numpy as np

from votebound_core.committee.programs import Problem
from votebound_core.committee.programs.joint import JointBatch, Patterns, as_share, solve_joint
from votebound_core.data.votes import NONE, Codes, Floats, Ints

FEW_PATTERNS = 6000  # up to so many, all the extensions of a base share one program's matrix
VOTE = np.int16(128)  # a class's score is this for each vote, less its number, which breaks ties
NO_VOTE = -3 * VOTE  # the score of no vote, which stays negative when two votes are added


class General:
    """The `joint` programs of a problem."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.votes = np.ascontiguousarray(problem.votes.T)  # labelers by rows
        self.weight = problem.mass.sum(axis=1)

    @property
    def is_small(self) -> bool:
        """Whether all the extensions of a base have few patterns between them."""
        rows, n_classes = self.problem.mass.shape
        return rows * (n_classes + 1) ** 2 <= FEW_PATTERNS

    def value(self, members: tuple[int, ...], duals: Floats | None = None) -> float | None:
        """Solve a committee's program. A good guess at its `duals` saves time."""
        votes = self.votes[list(members)]
        errors = self.problem.errors[None, members]
        answers = _plurality(votes)
        if self.problem.shares is None:
            names = _renamed(np.vstack([votes, answers]), len(members))[0]
            votes, answers = names[:-1], names[-1]
        first, position = _distinct(np.vstack([votes, answers]))
        masses = np.bincount(position, self.weight)[None].astype(float)
        batch = self.batch(votes[:, first], answers[first], masses, errors, self.problem.shares)
        return as_share(solve_joint(batch, self.problem.fits, duals))

    def batch(
        self, votes: Codes, answers: Codes, masses: Floats, errors: Floats, shares: Floats | None
    ) -> JointBatch:
        """Make programs from the patterns' votes, and each committee's masses and errors."""
        if shares is None:
            # A true class that nobody votes for uses up more of the members' errors than one that
            # has a vote. So it is needed only where the answer has every vote, and one is enough.
            last = np.maximum(votes.max(axis=0), 1)
        else:
            last = np.full(len(answers), len(shares) - 1, dtype=np.int8)
            errors = np.hstack([errors, np.tile(shares[1:], (len(errors), 1))])
        others = np.arange(last.max(), dtype=np.int8)[:, None]
        choices = np.where(others < last, others + (others >= answers), answers)
        patterns = Patterns(votes, answers, choices, errors.shape[1] - len(votes))
        totals = patterns.totals(answers).astype(float)
        return JointBatch(patterns, masses, errors - masses @ totals.T)


class Extensions:
    """The programs of one base committee with a pair of labelers added.

    The rows are held in order of the base's margin, the closest votes first.
    """

    def __init__(self, program: General, base: Ints, weights: Floats) -> None:
        """`weights` says how much each member's vote counts toward a margin."""
        self._program = program
        self.base = base
        self._shares = program.problem.shares
        votes = program.votes[base]
        if self._shares is None:
            votes = _renamed(votes, len(base))[0]
        first, position = _distinct(votes)
        patterns = votes[:, first]
        backing = support(patterns, weights, patterns)  # of the class that each member votes for
        wins = patterns == _plurality(patterns)
        margins = (backing * wins).max(axis=0) - (backing * ~wins).max(axis=0)
        order = np.argsort(margins)
        position = np.argsort(order)[position]
        rows = np.argsort(position, kind="stable")
        self._patterns, self._position = patterns[:, order], position[rows]
        self._votes, self._weight = program.votes.take(rows, axis=1), program.weight[rows]
        self._answers = _plurality(self._votes[base])
        self._left: dict[int, tuple[Floats, Floats | None]] = {}

    def rows_within(self, mass: float) -> int:
        """How many of the first rows it takes to hold this much mass."""
        return min(len(self._weight), int(np.searchsorted(self._weight.cumsum(), mass)) + 1)

    def batch(self, first: Ints, second: Ints, rows: int) -> JointBatch:
        """Make the programs of the base with each pair, over the first `rows` rows.

        On all later rows the base's answer is taken to be true, and the committee to be right. So
        unless those are none, the programs' values are only lower bounds.
        """
        n_names = self._program.problem.mass.shape[1]
        if self._shares is None:  # the classes are renamed, so there is at most one for each member
            n_names = min(n_names, len(self.base) + 2)
        # A pattern is the base's pattern and the added votes, as the digits of one number.
        span = n_names + 1
        added = self._added(first, second, rows)
        position = self._position[:rows]
        kinds = span ** len(added)
        keys = np.zeros(added[0].shape, dtype=np.min_scalar_type(-kinds - 1))
        for names in added:
            keys *= span
            keys += names
            keys += 1
        used, masses = _masses(position * kinds, keys, self._weight[:rows], kinds)
        pattern, *digits = np.unravel_index(used, (position[-1] + 1, *[span] * len(added)))
        names = (np.array(digits) - 1).astype(np.int8)
        votes = np.vstack([self._patterns.take(pattern, axis=1), names[:2]])
        answers = names[2] if self._shares is None else _plurality(votes)
        if rows not in self._left:
            self._left[rows] = self._left_for(rows)
        errors, shares = self._left[rows]
        members = np.column_stack([np.tile(self.base, (len(first), 1)), first, second])
        return self._program.batch(votes, answers, masses, errors[members], shares)

    def _added(self, first: Ints, second: Ints, rows: int) -> list[Codes]:
        """Each pair's two votes on each row. Where classes are renamed, also the answer, which
        the new names no longer show."""
        one, other = self._votes[first, :rows], self._votes[second, :rows]
        if self._shares is not None:
            return [one, other]
        names, count, best, scores = (each[..., :rows] for each in self._as_base_names)
        same = one == other
        name_one, name_other = names[first], names[second]
        # Two different classes that the base does not vote for need different names.
        name_other += (name_one == count) & (name_other == count) & ~same
        score_one, score_other = scores[first] + VOTE * same, scores[second]
        answers = np.where(score_other > best, name_other, names[-1])
        answers = np.where(score_one > np.maximum(score_other, best), name_one, answers)
        return [name_one, name_other, answers]

    @cached_property
    def _as_base_names(self) -> tuple[Ints, ...]:
        """Every labeler's votes and last the base's answer, as the base names them; the number of
        names that the base uses; and its scores."""
        base = self._votes[self.base]
        names, count = _renamed(np.vstack([base, self._votes, self._answers]), len(base))
        return names[len(base) :], count, *class_scores(base, self._votes)

    def _left_for(self, rows: int) -> tuple[Floats, Floats | None]:
        """The errors and shares that the first rows may have, after what the later ones use."""
        votes, truth, weight = self._votes[:, rows:], self._answers[rows:], self._weight[rows:]
        errors = self._program.problem.errors - ((votes != truth) & (votes != NONE)) @ weight
        if self._shares is None:
            return errors, None
        return errors, self._shares - np.bincount(truth, weight, len(self._shares))


def class_scores(base: Codes, votes: Codes) -> tuple[Ints, Ints]:
    """Return the score of the base's answer on each row, and the score that each of `votes` would
    give its class if it joined the base. Both tables are labelers by rows."""
    return np.maximum(_scores(base, base).max(axis=0), 0), _scores(base, votes) + VOTE


def support(votes: Codes, weights: Floats, classes: Codes) -> Floats:
    """The weight of each pattern's votes for the class that each row of `classes` gives it."""
    total = np.zeros(classes.shape, dtype=np.float32)
    for weight, member in zip(weights.astype(np.float32), votes, strict=True):
        total += weight * (classes == member)
    return total * (classes != NONE)


def _scores(base: Codes, votes: Codes) -> Ints:
    agree = np.zeros(votes.shape, dtype=np.int8)
    for member in base:
        agree += votes == member
    return np.where(votes == NONE, NO_VOTE, agree * VOTE - votes)


def _plurality(votes: Codes) -> Codes:
    """Each row's answer, from members by rows, in a time that does not grow with the classes."""
    return (-np.maximum(_scores(votes, votes).max(axis=0), 0) % VOTE).astype(np.int8)


def _renamed(votes: Codes, size: int) -> tuple[Codes, Codes]:
    """Number each row's classes in the order in which the first `size` labelers vote for them.

    Any other class gets the next number, which is returned too. Without constraints on the classes'
    shares only who agrees with whom matters, so this makes many patterns the same.
    """
    names = np.full(votes.shape, NONE, dtype=np.int8)
    count = np.zeros(votes.shape[1], dtype=np.int8)
    for member in range(size):
        new = (names[member] == NONE) & (votes[member] != NONE)
        names += ((votes == votes[member]) & new) * (count + np.int8(1))
        count += new
    names += ((names == NONE) & (votes != NONE)) * (count + np.int8(1))
    return names, count


def _distinct(votes: Codes) -> tuple[Ints, Ints]:
    """Return a row that shows each distinct pattern, and each row's position among those."""
    keys = np.zeros(votes.shape[1], dtype=np.int64)
    for member in votes:  # at most 14 digits of 4 bits, as classes are few or renamed
        keys = 16 * keys + member + 1
    used, position = np.unique(keys, return_inverse=True)
    shown = np.empty(len(used), dtype=int)
    shown[position] = np.arange(len(position))
    return shown, position


def _masses(offsets: Ints, keys: Ints, weight: Floats, kinds: int) -> tuple[Ints, Floats]:
    """Return the keys in use, and each program's mass on each. `keys` is programs by rows, each
    below `kinds`, and the rows' ascending `offsets` are added to them."""
    span = int(offsets[-1]) + kinds
    if span <= 4 * len(offsets):  # so few keys are quicker to keep, used or not
        masses = np.empty((len(keys), span))
        for at, own in enumerate(keys):
            masses[at] = np.bincount(offsets + own, weight, span)
        return np.arange(span), masses
    keys = keys + offsets
    present = np.zeros(span, dtype=bool)
    present[keys] = True
    used = np.flatnonzero(present)
    position = np.empty(span, dtype=int)
    position[used] = np.arange(len(used))
    return used, np.array([np.bincount(position[own], weight, len(used)) for own in keys], float)
