"""The arguments and options that several commands take.

Expanding a command's parameter into a whole group of options, which are declared once.
"""

import inspect
from collections.abc import Callable
from dataclasses import fields
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, get_args, get_origin

from typer import Argument, Option

from votebound.options import Work, from_keywords
from votebound_core.errors import InputError
from votebound_core.settings import Settings
from votebound_io.options import ReadOptions

WORK = "Where the work is done"

OneTable = Annotated[
    list[Path],
    Argument(
        metavar="FILE", help="A table of votes; with --join, one for each labeler.", readable=False
    ),
]
Files = Annotated[list[Path], Argument(help="Tables of votes, or folders of them.", readable=False)]
RuleFile = Annotated[Path, Argument(metavar="RULE.json", help="From `select --out`.")]
RunNumber = Annotated[
    int | None, Argument(help="The run's number; the latest if left out.", min=0, max=2**62)
]
Compare = Annotated[
    int | None, Option(metavar="RUN", min=0, max=2**62, help="Say what changed since this run.")
]
Db = Annotated[str, Option(envvar="VOTEBOUND_DB", help="A SQLite path or a PostgreSQL URL.")]
Broker = Annotated[
    str | None,
    Option(
        envvar="VOTEBOUND_BROKER",
        help="A Redis URL. With none, local processes do the jobs.",
        rich_help_panel=WORK,
    ),
]
Jobs = Annotated[
    int | None,
    Option(min=1, max=512, help="Local processes.", show_default="all cores", rich_help_panel=WORK),
]
Out = Annotated[
    Path | None, Option(metavar="DIR", help="Write each task's labels and saved rule here.")
]
Probabilities = Annotated[
    bool, Option("--probabilities", help="Add a column of probabilities for each class.")
]
AsJson = Annotated[bool, Option("--json", help="Print one JSON object a line.")]

_METHOD = {
    "method": (str, "auto, weighted, cascade, or a committee by joint, pairwise or triple."),
    "estimator": (str, "How error rates are estimated: pooled, or the paper's plugin."),
    "min_size": (int, "Smallest committee; odd."),
    "max_size": (int, "Largest committee; odd."),
    "shortlist": (int, "Search only this many of the most promising labelers; 0 searches all."),
    "max_cost": (float | None, "Take the most accurate cascade within this mean cost for an item."),
    "audit": (float, "Share of the gold set aside for the certificate; 0 gives none."),
    "confidence": (float, "How sure the certificate is."),
    "random_gold": (bool, "The gold was drawn at random, though its rows lie together."),
    "seed": (int, "The same input, options and seed give the same answer."),
}
_INPUT = {
    "label": (str | None, "The column of gold labels, if not `label`."),
    "id": (str | None, "The column of item ids, if not `id`."),
    "labelers": (str | None, "Exactly these columns are the labelers: a,b,c."),
    "classes": (str | None, "Exactly these are the classes, lowest first: a,b."),
    "group": (str | None, "The column whose equal values mark rows that belong together."),
    "join": (bool, "The files are one task, a labeler each."),
    "gold": (list[Path] | None, "Gold labels kept in a file of their own. Can be repeated."),
    "corrections": (list[Path] | None, "True labels that were not drawn at random."),
    "prices": (Path | None, "What each labeler's vote costs: columns labeler,price."),
    "error_rates": (Path | None, "Quoted error limits in place of gold: columns labeler,error."),
    "abstain": (list[str] | None, "What means no vote, in place of -1. Can be repeated."),
    "threshold": (float | None, "Read scores at or above this as votes for the higher class."),
    "ignore": (list[str] | None, "A column that is not a labeler. Can be repeated."),
    "item": (str | None, "In a long table, the column of items."),
    "labeler": (str | None, "In a long table, the column of labelers."),
    "vote": (str | None, "In a long table, the column of votes."),
    "repeats": (str, "For conflicting repeats in a long table: error, first, last or drop."),
    "encoding": (str, "The encoding of text files."),
    "sheet": (str | None, "The sheet of a workbook."),
}
_WORK = {
    "job_size": (int | None, "Candidate pairs in one job; automatic if left out."),
    "job_timeout": (float | None, "Seconds after which a job fails its task."),
    "detach": (bool, "Leave the run to `votebound scheduler`."),
}


def one_source(files: list[Path], reading: ReadOptions) -> Path | list[Path]:
    """Return what a command that works on one task should read."""
    if len(files) > 1 and not reading.join:
        raise InputError("this command takes one table; `--join` reads several as a labeler each")
    return files[0] if len(files) == 1 else files


def _panel(title: str, options: dict[str, Any]) -> dict[str, Any]:
    return {
        name: Annotated[
            kind, Option(f"--{name.replace('_', '-')}", help=text, rich_help_panel=title)
        ]
        for name, (kind, text) in options.items()
    }


# A command's parameter of one of these types stands for all these options; see option_groups.py.
GROUPS: dict[type, dict[str, Any]] = {
    Settings: _panel("Method", _METHOD),
    ReadOptions: _panel("Input", _INPUT),
    Work: {"broker": Broker, "jobs": Jobs, **_panel(WORK, _WORK)},
}


class Without:
    """`Annotated[Settings, Without("seed")]` gives every option of the group but `--seed`."""

    def __init__(self, *names: str) -> None:
        self._names = names

    def gives(self, name: str) -> bool:
        return name not in self._names


class Only(Without):
    """`Annotated[Settings, Only("seed")]` gives `--seed` and no other option of the group."""

    def gives(self, name: str) -> bool:
        return name in self._names


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Replace each parameter whose type is one of the `GROUPS` with that group's options."""
    parameters, groups = [], {}
    for parameter in inspect.signature(command).parameters.values():
        annotation = parameter.annotation
        kind, *chosen = (
            get_args(annotation) if get_origin(annotation) is Annotated else [annotation]
        )
        if kind in GROUPS:
            options = _options(kind, *chosen)
            groups[parameter.name] = kind, [option.name for option in options]
            parameters += options
        else:
            parameters.append(parameter.replace(kind=parameter.KEYWORD_ONLY))

    @wraps(command)
    def expanded(**given: Any) -> None:
        for name, (kind, options) in groups.items():
            given[name] = from_keywords(kind, {option: given.pop(option) for option in options})
        command(**given)

    expanded.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    expanded.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return expanded


def _options(group: type, chosen: Without | None = None) -> list[inspect.Parameter]:
    defaults = {field.name: field.default for field in fields(group)}
    return [
        inspect.Parameter(
            name,
            inspect.Parameter.KEYWORD_ONLY,
            default=None if defaults[name] == () else defaults[name],
            annotation=annotation,
        )
        for name, annotation in GROUPS[group].items()
        if chosen is None or chosen.gives(name)
    ]
