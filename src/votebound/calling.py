"""Calling a user's function on a batch of items, and matching its answers with those items."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from votebound_core.data.votes import Ints
from votebound_core.errors import InputError
from votebound_core.wording import counted

NOT_LISTS = (str, bytes, Mapping, set, frozenset)


class UnmatchedError(InputError):
    """What a function returned does not give one answer for each item."""

    def __init__(self, message: str, returned: Any) -> None:
        super().__init__(message)
        self.returned = returned  # it has been paid for, and the user may be able to use it


def call(
    function: Callable[[Any], Any],
    batch: Any,
    name: str,
    noun: str,
    answers: list[Any],
    are_ids: bool = False,
) -> None:
    """Call the function, and fill `answers` with what it says of each item, in the batch's order.

    If the function is a generator that fails part of the way, `answers` holds all that it gave.
    `name` and `noun` are what the function and one of its answers are called in a message.
    With `are_ids`, the keys of a dict or a Series are the items, and one that is left out has None.
    """
    count, returned = len(batch), function(batch)
    wanted = f"it must return a list of {counted(count, noun)}, one for each item in order"
    given = returned
    if _has_keys(returned):
        given = (_by_id if are_ids else _in_order_of)(batch, returned, name, noun)
    given = given.to_pylist() if hasattr(given, "to_pylist") else given
    shape = getattr(given, "shape", (count,))
    if isinstance(given, NOT_LISTS) or len(shape) != 1 or not isinstance(given, Iterable):
        what = type(given).__name__ + (f" of shape {shape}" if len(shape) > 1 else "")
        raise UnmatchedError(f"{name} returned a value of type {what}; {wanted}", returned)
    answers.extend(given)
    if len(answers) != count:
        unmatched = answers.copy()
        answers.clear()  # it is not known which answer belongs to which item
        found = counted(len(unmatched), noun)
        raise UnmatchedError(f"{name} returned {found}; {wanted}", unmatched)


def batches(items: Any, rows: Ints, size: int) -> Iterator[tuple[Ints, Any]]:
    """Yield these rows a batch at a time, each with its items in the user's kind of container."""
    cuts = [slice(start, start + size) for start in range(0, len(rows), size)]
    # Arrow, which also holds pandas' text, copies a whole column of several chunks to take any
    # rows from it. So the rows are taken once, and the batches are slices.
    if hasattr(items, "iloc"):
        taken = items.iloc[rows]
        return ((rows[cut], taken.iloc[cut].copy()) for cut in cuts)
    if hasattr(items, "to_pylist"):
        taken = items.take(rows)
        return ((rows[cut], taken[cut]) for cut in cuts)
    if hasattr(items, "__array__"):  # NumPy, Polars and tensors
        return ((rows[cut], items[rows[cut]]) for cut in cuts)
    kind = tuple if isinstance(items, tuple) else list
    return ((rows[cut], kind(items[row] for row in rows[cut].tolist())) for cut in cuts)


def _has_keys(returned: Any) -> bool:
    """Say whether this is a dict or a pandas Series, whose keys say which item a vote is for."""
    return isinstance(returned, Mapping) or (hasattr(returned, "iloc") and returned.ndim == 1)


def _by_id(ids: Any, returned: Any, name: str, noun: str) -> list[Any]:
    if not isinstance(returned, Mapping):
        keys = returned.index.tolist()
        if keys == list(range(len(ids))) and set(keys) != set(ids):  # a Series made from a list
            return list(returned)
        returned = returned.to_dict()
    if unasked := returned.keys() - set(ids):
        message = f"{name} returned a {noun} for {unasked.pop()!r}, which was not asked"
        raise UnmatchedError(message, returned)
    return list(map(returned.get, ids))


def _in_order_of(batch: Any, returned: Any, name: str, noun: str) -> list[Any]:
    """Return the votes of a dict or a Series in the order of the batch.

    The keys may be the batch's index, the positions in it, the items or one column of them.
    """
    is_dict, indexed = isinstance(returned, Mapping), hasattr(batch, "iloc")
    votes = list(returned.values()) if is_dict else returned.tolist()
    if indexed and not is_dict and returned.index.equals(batch.index):
        return votes
    keys = list(returned) if is_dict else returned.index.tolist()
    own, positions = plain_values(batch.index if indexed else batch), list(range(len(batch)))
    orders = [_order(keys, own, may_repeat=not indexed)]
    # A Series that was made from a list counts from 0. Any other order may be another table's.
    if is_dict or keys == positions:
        orders.append(_order(keys, positions))
    if not any(orders) and hasattr(batch, "columns"):
        orders = [_order(keys, column) for column in _columns(batch)]
    elif not any(orders) and indexed:
        orders = [_order(keys, batch.tolist(), may_repeat=True)]
    found = set(filter(None, orders))
    if len(found) == 1:
        return [votes[at] for at in found.pop()]
    what = "dict whose keys" if is_dict else "Series whose index labels"
    fault = "fit the batch in more than one order" if found else "do not name each item just once"
    raise UnmatchedError(
        f"{name} returned a {what} {fault}, so its {noun}s cannot be matched with the items; "
        f"return a list with a {noun} for each item, in the order of the batch",
        returned,
    )


def _order(keys: list[Any], names: Sequence[Any], may_repeat: bool = False) -> tuple[int, ...]:
    """Return the position of each name among the keys, or nothing unless the two are the same."""
    try:
        place, distinct = {key: at for at, key in enumerate(keys)}, set(names)
    except TypeError:  # items such as lists are no keys
        return ()
    if place.keys() != distinct:
        return ()
    if keys == names:
        return tuple(range(len(keys)))
    if len(place) < len(keys) or (len(distinct) < len(names) and not may_repeat):
        return ()
    return tuple(place[name] for name in names)


def _columns(frame: Any) -> list[list[Any]]:
    columns = (column for _, column in frame.items()) if hasattr(frame, "iloc") else frame.columns
    return [plain_values(frame[each] if isinstance(each, str) else each) for each in columns]


def plain_values(values: Any) -> list[Any]:
    """Return plain Python values, or none for a frame, whose rows are no keys."""
    if hasattr(values, "columns"):
        return []
    if hasattr(values, "to_pylist"):
        return list(values.to_pylist())
    return list(values.tolist() if hasattr(values, "tolist") else values)
