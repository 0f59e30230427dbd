"""The forms in which a user's function may return a confidence with each vote."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from votebound.calling import UnmatchedError, plain_values
from votebound_core.data.votes import Codes, Floats, dense
from votebound_core.errors import InputError
from votebound_io.formats import is_frame
from votebound_io.memory import known_task_from_arrays
from votebound_io.options import ReadOptions

VOTE_KEYS = ("vote", "label", "prediction", "class", "answer")
CONFIDENCE_KEYS = ("confidence", "score", "probability", "prob", "logprob", "certainty", "conf")
WANTED = "return a list with a pair (vote, confidence) for each item"


def read_answers(
    reading: ReadOptions, classes: Sequence[str], member: str, answers: list[Any]
) -> tuple[Codes, Floats]:
    """Read a member's answers as its columns in a table would be: its votes and confidences."""
    pairs = list(map(as_pair, answers))
    if member in reading.scored and (pair := next(filter(None, pairs), None)):
        raise InputError(
            f"the rule reads a score from {member}, so its function must return one number for "
            f"each item, not a pair such as {repr(pair)[:80]}"
        )
    cells = (pair or (answer, None) for pair, answer in zip(pairs, answers, strict=True))
    columns = [np.fromiter(column, dtype=object) for column in zip(*cells, strict=True)]
    beside = (reading.rule_confidences or {}).get(member)
    headers = [member] if beside is None else [member, beside]
    table, reading = np.column_stack(columns[: len(headers)]), replace(reading, rule_text=())
    evidence = known_task_from_arrays(table, reading, [member], classes, headers).evidence
    return dense(evidence.votes)[:, 0], evidence.confidence_table()[:, 0]


def as_pair(answer: Any) -> tuple[Any, Any] | None:
    """Return the vote and the confidence in one item's answer, or None if it is only a vote."""
    if isinstance(answer, list) and len(answer) == 1 and isinstance(answer[0], Mapping):
        answer = answer[0]
    if isinstance(answer, Mapping):
        keys = _named(answer)
        return keys and (answer[keys[0]], answer[keys[1]])
    if isinstance(answer, tuple | list) and len(answer) == 2:
        keys = _named(getattr(answer, "_fields", ()))
        return (getattr(answer, keys[0]), getattr(answer, keys[1])) if keys else tuple(answer)
    return None


def by_item(returned: Any, count: int, name: str) -> Any:
    """Turn a column of votes and one of confidences into pairs. Leave anything else as it is."""
    columns = _two_columns(returned, count, name)
    if columns is None:
        return returned
    votes, confidences = columns
    has_index = [hasattr(column, "iloc") for column in columns]
    if len(votes) != len(confidences) or (
        all(has_index) and not votes.index.equals(confidences.index)
    ):
        message = f"{name} returned votes and confidences that are not for the same items; {WANTED}"
        raise UnmatchedError(message, returned)
    pairs = list(zip(plain_values(votes), plain_values(confidences), strict=True))
    return type(votes)(pairs, index=votes.index) if has_index[0] else pairs


def _two_columns(returned: Any, count: int, name: str) -> tuple[Any, Any] | None:
    if is_frame(returned):
        headers = list(getattr(returned, "column_names", returned.columns))
        keys = _named(headers) or (len(headers) == len(set(headers)) == 2 and headers)
        if keys and any(word in str(keys[0]).lower() for word in ("conf", "prob", "score")):
            keys = keys[::-1]
        return (returned[keys[0]], returned[keys[1]]) if keys else None
    if isinstance(returned, Mapping) and (named := _named(returned)):
        columns = returned[named[0]], returned[named[1]]
        return columns if all(map(_is_column, columns)) else None
    if isinstance(returned, np.ndarray) and returned.shape[1:] == (2,):
        return None if _are_probabilities(returned) else (returned[:, 0], returned[:, 1])
    if isinstance(returned, tuple) and len(returned) == 2 and all(map(_is_column, returned)):
        if count == 2 and any(isinstance(part, tuple) for part in returned):
            raise UnmatchedError(f"{name} returned two pairs or two columns; {WANTED}", returned)
        return returned
    return None


def _named(keys: Iterable[Any]) -> tuple[Any, Any] | None:
    """Return the key of the vote and that of the confidence, if both have a usual name."""
    spelled = {str(key).lower().removesuffix("s"): key for key in keys}
    found = [
        [spelled[word] for usual in names if (word := usual.removesuffix("s")) in spelled]
        for names in (VOTE_KEYS, CONFIDENCE_KEYS)
    ]
    return (found[0][0], found[1][0]) if all(found) else None


def _is_column(values: Any) -> bool:
    is_array = hasattr(values, "__array__") and hasattr(values, "__len__") and np.ndim(values) == 1
    return is_array or isinstance(values, list | tuple)


def _are_probabilities(table: Any) -> bool:
    """Say whether an array looks like what `predict_proba` gives for two classes."""
    return table.dtype.kind in "biuf" and table[:, 0].any() and np.allclose(table.sum(axis=1), 1)
