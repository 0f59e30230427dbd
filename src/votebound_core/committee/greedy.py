"""The rules of the greedy search (the paper's Algorithm 1), as pure functions.

All starts advance together: an iteration tries to add a pair to each committee still growing.
`kept` lists the starts, then each iteration's winners, and is the whole state of a search.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from math import comb, inf

TIE = 1e-9  # values this close are tied, and a smaller gain is no gain

RUNNERS_UP = 40  # passed on with the winner, to tell whether it won clearly

Committee = tuple[int, ...]  # ascending positions among the searched labelers


@dataclass(frozen=True)
class Space:
    """What is searched."""

    labelers: int
    min_size: int
    max_size: int


@dataclass(frozen=True)
class Candidate:
    base: Committee  # empty for a start
    members: Committee
    value: float | None  # None where the rates contradict each other


@dataclass(frozen=True)
class Block:
    """The pairs numbered `start` to `stop`, in lexicographic order, that can join a base."""

    base: Committee
    ceiling: float | None  # the value that a candidate must beat, if any
    start: int
    stop: int


@dataclass(frozen=True)
class Step:
    """What one iteration did. The first one solves the starts."""

    size: int
    candidates: int
    lps_solved: int
    infeasible: int
    winners: Sequence[Candidate]


@dataclass(frozen=True)
class Found:
    """How a search ended."""

    members: Committee | None = None  # None if no large enough committee was feasible
    lps_solved: int = 0
    infeasible: int = 0
    # The next best committees that were kept, each with how far its value is above the winner's.
    runners_up: tuple[tuple[Committee, float], ...] = ()


def growing(space: Space, kept: Sequence[Candidate], size: int) -> dict[Committee, float | None]:
    """The committees of this size that go on, each with the value its successor must beat."""
    leader = answer(space, [candidate for candidate in kept if len(candidate.members) <= size])
    unbeatable = leader is not None and _value(leader) <= TIE
    if size + 2 > space.max_size or unbeatable:
        return {}
    # Starts that reach the same committee merge here.
    bases = {each.members: each.value for each in kept if len(each.members) == size}
    if leader is None:  # below the least size, the best pair joins even if it is no gain
        return dict.fromkeys(sorted(bases))
    if size + 2 == space.max_size:  # nothing follows, so only a new overall best matters
        return dict.fromkeys(sorted(bases), leader.value)
    return dict(sorted(bases.items()))


def pair_count(space: Space, size: int) -> int:
    """How many pairs can join a committee of this size."""
    return comb(space.labelers - size, 2)


def split(
    space: Space, bases: dict[Committee, float | None], job_size: int, skip: int = 0
) -> Iterator[list[Block]]:
    """Cut an iteration into independent jobs of at most `job_size` pairs, less the first `skip`."""
    job: list[Block] = []
    room = job_size
    for base, ceiling in bases.items():
        pairs = pair_count(space, len(base))
        start = skip
        skip = max(0, skip - pairs)
        while start < pairs:
            stop = min(pairs, start + room)
            job.append(Block(base, ceiling, start, stop))
            room -= stop - start
            start = stop
            if not room:
                yield job
                job, room = [], job_size
    if job:
        yield job


def winners(bases: dict[Committee, float | None], solved: Iterable[Candidate]) -> list[Candidate]:
    """The best candidate of each base, where it beats that base's ceiling."""
    gains = defaultdict(list)
    for candidate in solved:
        ceiling = bases[candidate.base]
        to_beat = inf if ceiling is None else ceiling - TIE
        if _value(candidate) < to_beat:
            gains[candidate.base].append(candidate)
    return [best(gains[base]) for base in bases if base in gains]


def contenders(solved: Iterable[Candidate]) -> list[Candidate]:
    """Leave out the candidates that cannot be kept, whatever else is solved.

    A candidate loses to any of its base that is clearly lower, or earlier and no higher.
    """
    by_base = defaultdict(list)
    for candidate in solved:
        by_base[candidate.base].append(candidate)
    found = by_base.pop((), [])  # the starts do not compete
    for rivals in by_base.values():
        limit = min(map(_value, rivals)) + 2 * TIE
        for candidate in sorted(rivals, key=lambda each: each.members):
            if _value(candidate) < limit:
                found.append(candidate)
                limit = _value(candidate)
    return found


def to_keep(
    space: Space, kept: Sequence[Candidate], size: int, solved: Iterable[Candidate]
) -> list[Candidate]:
    """Of the solved candidates of this size, those that join `kept`. Every feasible start does."""
    if size == 1:
        return [candidate for candidate in solved if candidate.value is not None]
    return winners(growing(space, kept, size - 2), solved)


def outcome(space: Space, kept: Sequence[Candidate], lps_solved: int, infeasible: int) -> Found:
    """Sum up a search in which no committee grows any more."""
    winner = answer(space, kept)
    if winner is None:
        return Found(None, lps_solved, infeasible)
    gaps = {
        each.members: round(_value(each) - _value(winner), 6)  # the last bits vary with the jobs
        for each in kept
        if len(each.members) >= space.min_size and each.members != winner.members
    }
    closest = sorted(gaps.items(), key=lambda item: (item[1], len(item[0]), item[0]))
    return Found(winner.members, lps_solved, infeasible, tuple(closest[:RUNNERS_UP]))


def answer(space: Space, kept: Iterable[Candidate]) -> Candidate | None:
    """The best end point. Any other large enough committee lost to its own successor."""
    eligible = [candidate for candidate in kept if len(candidate.members) >= space.min_size]
    return best(eligible) if eligible else None


def best(candidates: Sequence[Candidate]) -> Candidate:
    """The lowest value. Among ties the smaller committee wins, then the first in column order."""
    lowest = min(map(_value, candidates))
    tied = (candidate for candidate in candidates if _value(candidate) <= lowest + TIE)
    return min(tied, key=lambda candidate: (len(candidate.members), candidate.members))


def _value(candidate: Candidate) -> float:
    return inf if candidate.value is None else candidate.value
