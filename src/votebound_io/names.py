"""Headers that give a column a role, and the matching of names."""

import re
from collections.abc import Container, Sequence
from functools import lru_cache
from typing import NamedTuple

from votebound_io.cells import fold_name
from votebound_io.options import ReadOptions


def _with_ids(*names: str) -> tuple[str, ...]:
    return tuple(name + suffix for name in names for suffix in ("id", ""))


# In order of preference, and spelled as `bare` spells them.
ITEM = (*_with_ids("task", "item", "question", "example", "instance"), "id")
LABELER = _with_ids("worker", "labeler", "labeller", "annotator", "performer", "rater", "judge")
VOTE = ("vote", "verdict", "answer", "response", "annotation", "label")
MAYBE_VOTE = ("judgment", "judgement", "prediction", "decision", "choice", "rating", "score")
GOLD = (
    *("label", "gold", "truth", "goldlabel", "truelabel", "groundtruth", "groundtruthlabel"),
    *("goldstandard", "goldanswer", "correctlabel", "trueclass", "ytrue", "gt", "labels"),
)
# Too often something else to be taken as the gold, and too often the gold to be a labeler.
MAYBE_GOLD = (
    *("target", "class", "actual", "expected", "correctanswer", "expectedlabel"),
    *("labeltext", "labelname"),
)

_KEY_WORDS = {"id", "uid", "uuid", "idx", "index", "key", "url", "link", "path", "file", "filename"}
_BOOKKEEPING_WORDS = {
    *("row", "line", "no", "nr", "number", "time", "timestamp", "date", "year", "ms", "sec"),
    *("secs", "seconds", "latency", "duration", "elapsed", "cost", "tokens", "words", "length"),
    *("len", "count", "confidence", "conf", "split", "fold", "batch", "version", "seed"),
    *("retry", "retries", "attempt", "attempts", "turn", "round", "step", "epoch", "position"),
    *("order", "temperature", "cached", "status", "difficulty"),
}
_COMMENT_WORDS = {"note", "notes", "comment", "comments", "remark", "remarks", "feedback"}
_REMARK_WORDS = {
    *_COMMENT_WORDS,
    *("reason", "reasons"),
    *("reasoning", "rationale", "explanation", "justification", "critique", "thought"),
    *("thoughts", "thinking", "cot", "why"),
}
_OPINION_WORDS = {
    *("judge", "judgment", "judgement", "grader", "verdict", "vote", "votes", "score", "scores"),
    *("confidence", "prob", "probability", "pred", "prediction", "predicted", "majority"),
    *("consensus", "aggregated", "agreement", "gold", "label", "truth"),
    *("conf", "certainty", "proba", "logprob"),
}
# The endings of a header of confidences, the likeliest first. `--threshold` cuts the later ones.
_CONFIDENCES = ("confidence", "confidencescore", "confidencelevel", "conf", "certainty")
_SCORES = ("logprob", "probability", "proba", "prob", "score")


@lru_cache(maxsize=4096)
def bare(name: str) -> str:
    """Return a header without case, spaces, hyphens and underscores."""
    return re.sub(r"[\s_-]", "", fold_name(name))


def role_names(options: ReadOptions) -> frozenset[str]:
    """Return the bare headers of columns that may hold something other than one labeler's votes."""
    given = (options.label, options.id, options.item, options.labeler, options.vote)
    stated = (bare(name) for name in (*given, options.group, options.by) if name)
    return frozenset((*ITEM, *LABELER, *VOTE, *GOLD, *stated))


def is_unnamed(name: str) -> bool:
    """Say whether a header is empty, or is what pandas puts in place of an empty one."""
    return re.fullmatch(r"|Unnamed: [0-9.]+|__index_level_\d+__", name) is not None


def words(name: str) -> list[str]:
    """Split a header such as `latency_ms` or `WorkTime` into words. There is at least one."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return re.findall(r"[^\W_]+", spaced.casefold()) or [""]


def is_key_name(name: str) -> bool:
    return words(name)[-1] in _KEY_WORDS or bare(name) in ITEM


def is_remark_name(name: str) -> bool:
    return words(name)[-1] in _REMARK_WORDS


def is_comment_name(name: str) -> bool:
    """Say whether a header is that of a remark that nothing ties to a vote."""
    parts = set(words(name))
    others = (_OPINION_WORDS | _REMARK_WORDS | set(LABELER)) - _COMMENT_WORDS
    return bool(parts & _COMMENT_WORDS) and not parts & others


def is_bookkeeping_name(name: str) -> bool:
    """Say whether a header is that of an id, a measurement or a remark, or is missing."""
    parts = words(name)
    counting = len(parts) > 1 and parts[0] in ("n", "num", "count", "total", "sum", "votes")
    usual = (_KEY_WORDS, _BOOKKEEPING_WORDS, _REMARK_WORDS)
    return counting or is_unnamed(name) or any(parts[-1] in endings for endings in usual)


def is_opinion_name(name: str) -> bool:
    """Say whether a header is that of what somebody thought of an item."""
    return not (_OPINION_WORDS | _REMARK_WORDS).isdisjoint(words(name))


def score_of(name: str, kinds: Container[str] = ("score", "confidence")) -> str:
    """Return the bare NAME of a header such as `NAME_score`, or nothing for any other header."""
    *stem, last = words(name)
    return bare(name).removesuffix(last).rstrip(".") if stem and last in kinds else ""


class ConfidenceHeader(NamedTuple):
    stem: str  # the letters and digits of NAME, or nothing for a plain `confidence`
    rank: int  # lower for a likelier ending


def confidence_header(name: str, options: ReadOptions) -> ConfidenceHeader | None:
    """Take apart a header such as `NAME_confidence`, `NAME.prob` or `confidence_NAME`."""
    parts = words(name)
    key = "".join(parts)
    endings = _CONFIDENCES + (_SCORES if options.threshold is None else ())
    for rank, ending in enumerate(endings):
        if key.endswith(ending) and key != "score":  # that alone may be a score of anything
            return ConfidenceHeader(key.removesuffix(ending), rank)
    return ConfidenceHeader("".join(parts[1:]), 0) if parts[0] == "confidence" else None


def may_hold_confidences(name: str, options: ReadOptions) -> bool:
    stated = [*options.stated_confidences().values(), *(options.rule_confidences or {}).values()]
    return confidence_header(name, options) is not None or bare(name) in map(bare, stated)


def stems_of_votes(name: str) -> list[str]:
    """Return each NAME that the confidences beside these votes may have, as `a` for `a_label`."""
    key = "".join(words(name))
    endings = ("", *VOTE, "prediction", "pred", "class")
    return [stem for end in endings if key.endswith(end) and (stem := key.removesuffix(end))]


def positions(wanted: Sequence[str], names: Sequence[str]) -> list[int | None]:
    """Find each name as typed, or else regardless of case and spaces if only one fits."""
    exact = {name: at for at, name in enumerate(names)}
    loose: dict[str, int | None] = {}
    taken = set(wanted)
    for at, name in enumerate(names):
        if name not in taken:
            key = fold_name(name)
            loose[key] = None if key in loose else at
    return [exact.get(name, loose.get(fold_name(name))) for name in wanted]
