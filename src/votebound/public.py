"""One function serves both a command and a Python caller.

Its body returns all that was found, which the command prints. A Python caller gets that converted,
often to a data frame, so that no command has to wait for pandas to load.
"""

import inspect
import re
from collections.abc import Callable, Collection
from difflib import get_close_matches
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from votebound.options import MEANINGS
from votebound_core.errors import InputError, worded_for_python
from votebound_core.wording import in_python

Arguments = ParamSpec("Arguments")
Found = TypeVar("Found")
Returned = TypeVar("Returned")

_SCIKIT_LEARN_NAMES = {"random_state": "seed", "groups": "group"}


class UnknownOptionError(InputError, TypeError):
    """A function was given a keyword that it does not take."""


def public(
    for_python: Callable[[Found], Returned],
) -> Callable[[Callable[Arguments, Found]], Callable[Arguments, Returned]]:
    """Make a function public. Its callers get what `for_python` makes of its result.

    Its errors then name keywords in place of options. Its docstring must end with a section "Args",
    to which the shared options that it takes are added.
    """

    def decorate(function: Callable[Arguments, Found]) -> Callable[Arguments, Returned]:
        signature = inspect.signature(function)

        @wraps(function)
        def call(*args: Arguments.args, **keywords: Arguments.kwargs) -> Returned:
            with worded_for_python():
                _refuse_unknown(keywords, signature.parameters)
                return for_python(function(*args, **keywords))

        returned = for_python.__annotations__["return"]
        call.__annotations__ = function.__annotations__ | {"return": returned}
        call.__signature__ = signature.replace(return_annotation=returned)  # type: ignore[attr-defined]
        call.__doc__ = with_shared_options(function.__doc__, signature.parameters)
        return call

    return decorate


def for_command(function: Callable[..., Any]) -> Callable[..., Any]:
    """Return a public function as its command calls it, with its result not yet converted."""
    return function.__wrapped__  # type: ignore[attr-defined]


def with_shared_options(docstring: str | None, names: Collection[str]) -> str:
    """Add a line for each of these arguments that is a shared option, unless it has its own."""
    text = inspect.cleandoc(docstring or "")  # there is none under `python -OO`
    own = re.findall(r"^    (\w+):", text, re.MULTILINE)
    shared = [name for name in names if name in MEANINGS and name not in own]
    return "\n".join([text, *(f"    {name}: {in_python(MEANINGS[name])}" for name in shared)])


def _refuse_unknown(keywords: Collection[str], known: Collection[str]) -> None:
    for name in keywords:
        if name not in known:
            close = get_close_matches(_SCIKIT_LEARN_NAMES.get(name, name), known, 1, 0.7)
            hint = f"; try {close[0]!r}" if close else ""
            raise UnknownOptionError(f"this call has no option {name!r}{hint}")
