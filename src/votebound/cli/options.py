"""The arguments and options that several commands take."""

import inspect
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from votebound.options import MEANINGS, MOST_JOBS, Work
from votebound_core.settings import Settings
from votebound_io.options import ReadOptions

Command = Callable[..., None]

OneTable = Annotated[
    list[Path],
    Argument(
        metavar="FILE", help="A table of votes; with --join, one for each labeler.", readable=False
    ),
]
Files = Annotated[
    list[Path],
    Argument(metavar="FILE...", help="Tables of votes, or folders of them.", readable=False),
]
RuleFile = Annotated[Path, Argument(metavar="RULE.json", help="From `select --out`.")]
RunNumber = Annotated[
    int | None,
    Argument(metavar="RUN", help="The run's number; the latest if left out."),
]
Compare = Annotated[
    int | None,
    Option(metavar="RUN", help="Say what changed since this run."),
]
Db = Annotated[str, Option(metavar="PATH|URL", envvar="VOTEBOUND_DB", help=MEANINGS["db"])]
Out = Annotated[
    Path | None, Option(metavar="DIR", help="Write each task's labels and saved rule here.")
]
Probabilities = Annotated[bool, Option("--probabilities", help=MEANINGS["probabilities"])]
StoreLabels = Annotated[bool, Option("--store-labels", help=MEANINGS["store_labels"])]
AsJson = Annotated[bool, Option("--json", help="Print one JSON object a line.")]

# The type of each shared option on the command line, and the word that stands for its value.
METHOD: dict[str, tuple[Any, str]] = {
    "method": (str, "NAME"),
    "estimator": (str, "NAME"),
    "min_size": (int, "N"),
    "max_size": (int, "N"),
    "shortlist": (int, "N"),
    "max_cost": (float | None, "X"),
    "audit": (float, "SHARE"),
    "confidence": (float, "SHARE"),
    "random_gold": (bool, ""),
    "seed": (int, "N"),
}
READING: dict[str, tuple[Any, str]] = {
    "label": (str | None, "COLUMN"),
    "id": (str | None, "COLUMN"),
    "labelers": (str | None, "A,B,C"),
    "classes": (str | None, "A,B"),
    "group": (str | None, "COLUMN"),
    "join": (bool, ""),
    "gold": (list[Path] | None, "FILE"),
    "corrections": (list[Path] | None, "FILE"),
    "prices": (Path | None, "FILE"),
    "error_rates": (Path | None, "FILE"),
    "abstain": (list[str] | None, "VALUE"),
    "threshold": (float | None, "X"),
    "ignore": (list[str] | None, "COLUMN"),
    "item": (str | None, "COLUMN"),
    "labeler": (str | None, "COLUMN"),
    "vote": (str | None, "COLUMN"),
    "repeats": (str, "NAME"),
    "where": (list[str] | None, "COLUMN=VALUE"),
    "counts": (str | None, "A,B,C"),
    "scores": (str | None, "A,B"),
    "confidences": (list[str] | None, "NAME=COLUMN"),
    "text": (list[str] | None, "COLUMN"),
    "embeddings": (Path | None, "FILE"),
    "trust_labels": (bool, ""),
    "encoding": (str, "NAME"),
    "sheet": (str | None, "NAME"),
}
ONLY_IN_REVIEW: dict[str, tuple[Any, str]] = {"no_text": (bool, ""), "show": (str | None, "A,B")}
WORK: dict[str, tuple[Any, str]] = {
    "broker": (str | None, "URL"),
    "jobs": (int | None, "N"),
    "job_size": (int | None, "N"),
    "job_timeout": (float | None, "SECONDS"),
    "detach": (bool, ""),
}
RATES = ("prices", "error_rates")

_PANELS = {"Method": METHOD, "Input": READING | ONLY_IN_REVIEW, "Where the work is done": WORK}
_MORE: dict[str, dict[str, Any]] = {
    "broker": {"envvar": "VOTEBOUND_BROKER"},
    "jobs": {"min": 1, "max": MOST_JOBS},
}
_DEFAULTS = {
    field.name: field.default for kind in (Settings, ReadOptions, Work) for field in fields(kind)
}


def with_options(*names: str, without: tuple[str, ...] = ()) -> Callable[[Command], Command]:
    """Give a command these shared options. It gets them in `**options`, as keywords to pass on."""

    def decorate(command: Command) -> Command:
        parameters = inspect.signature(command).parameters.values()
        own = [each for each in parameters if each.kind != each.VAR_KEYWORD]
        every = [*own, *(_parameter(name) for name in names if name not in without)]
        command.__signature__ = inspect.Signature(every)  # type: ignore[attr-defined]
        command.__annotations__ = {each.name: each.annotation for each in every}
        return command

    return decorate


def _parameter(name: str) -> inspect.Parameter:
    panel = next(title for title, options in _PANELS.items() if name in options)
    kind, metavar = _PANELS[panel][name]
    is_repeatable = kind in (list[Path] | None, list[str] | None)
    option = Option(
        f"--{name.replace('_', '-')}",
        metavar=metavar,
        help=MEANINGS[name] + (" Repeat the option for each." if is_repeatable else ""),
        rich_help_panel=panel,
        **_MORE.get(name, {}),
    )
    default = None if is_repeatable else _DEFAULTS[name]
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[kind, option]
    )
