"""The command that takes a review one step on."""

import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Context, Option

import votebound
from votebound.cli.options import ONLY_IN_REVIEW, RATES, READING, AsJson, with_options
from votebound.cli.printing import print_fields, print_json, print_table, say
from votebound.public import for_command

if TYPE_CHECKING:
    from votebound.review_result import ReviewResult

Port = Annotated[
    int | None,
    Option(metavar="N", help="Of the page; 0 takes any free one.", show_default="from 8765"),
]
Host = Annotated[
    str | None,
    Option(
        metavar="ADDRESS",
        help="Where the page listens; 0.0.0.0 lets other machines in.",
        show_default="127.0.0.1",
    ),
]


@with_options(*READING, *ONLY_IN_REVIEW, without=(*RATES, "group"))
def review(
    context: Context,
    files: Annotated[
        list[Path],
        Argument(
            metavar="FILE|DIR",
            help="A table of votes to begin a review, or a review's folder to go on with it.",
            readable=False,
        ),
    ],
    *,
    target_error: Annotated[
        str | None, Option(metavar="SHARE", help="The most labels that may be wrong: 5% or 0.05.")
    ] = None,
    class_: Annotated[
        str | None, Option("--class", metavar="NAME", help="The class that has targets of its own.")
    ] = None,
    min_recall: Annotated[
        str | None, Option(metavar="SHARE", help="The least of that class to find; 0 waives it.")
    ] = None,
    min_precision: Annotated[
        str | None,
        Option(
            metavar="SHARE",
            help="The least of the rows given that class to have it.",
            show_default="a person confirms each",
        ),
    ] = None,
    no_second_look: Annotated[
        bool | None,
        Option(
            "--no-second-look/--second-look",
            help="Take every first label as final.",
            show_default=False,
        ),
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Keep the batches and the result here.")
    ] = None,
    confidence: Annotated[
        float | None,
        Option(metavar="SHARE", help="How sure the guarantee is.", show_default="0.95"),
    ] = None,
    seed: Annotated[
        int | None, Option(metavar="N", help="Draws other rows.", show_default="0")
    ] = None,
    format: Annotated[
        str | None,
        Option(metavar="NAME", help="Of the batches: csv, xlsx or json.", show_default="csv"),
    ] = None,
    reviewers: Annotated[
        str | None, Option(metavar="A,B,C", help="Share each batch out, a file for each person.")
    ] = None,
    new_class: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="A class that no vote has. Repeat the option for each."),
    ] = None,
    forget: Annotated[
        list[str] | None,
        Option(metavar="FILE", help="Withdraw this file's labels. Repeat the option for each."),
    ] = None,
    serve: Annotated[
        bool, Option("--serve", help="Label on a page in the browser, and print its link.")
    ] = False,
    port: Port = None,
    host: Host = None,
    guide: Annotated[
        Path | None, Option(metavar="FILE", help="Instructions for the page, as text or Markdown.")
    ] = None,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Reach a target error or recall with few labels from a person, asked for in batches."""
    # An option that was not typed must not overrule the one that the folder remembers.
    typed = {name: value for name, value in options.items() if _was_typed(context, name)}
    step = for_command(votebound.review)(
        files[0] if len(files) == 1 else files,
        target_error,
        class_=class_,
        min_recall=min_recall,
        min_precision=min_precision,
        no_second_look=no_second_look,
        out=out,
        confidence=confidence,
        seed=seed,
        format=format,
        reviewers=reviewers,
        new_class=new_class,
        forget=forget,
        serve=serve and partial(print_link, as_json=as_json),
        port=port,
        host=host,
        guide=guide,
        **typed,
    )
    if as_json:
        print_json(step.result.fields())
    else:
        print_review(step.result)
        if serve and step.result.status == "waiting":
            say("  To go on labeling on the page, add `--serve` to that command.")


def _was_typed(context: Context, name: str) -> bool:
    source = context.get_parameter_source(name)
    return source is not None and source.name == "COMMANDLINE"


def print_link(link: str, as_json: bool) -> None:
    if as_json:
        print_json({"url": link})
    else:
        say(f"Label at {link}")
        say("Anyone with this link can see and label the items. Each answer is saved at once.")
        say("Press Ctrl+C to stop.")
    sys.stdout.flush()


def print_review(result: "ReviewResult") -> None:
    from votebound.views import review as wording

    say(wording.headline(result))
    print_fields(wording.summary(result))
    if result.stage == "learn" and result.estimates:
        say()
        say(wording.ESTIMATES_INTRO)
        print_table(["target", "estimated labels", ""], wording.estimate_rows(result), indent=2)
    if rows := wording.reviewer_rows(result):
        say()
        print_table(wording.REVIEWER_HEADERS, rows, indent=2)
    if result.by_class:
        say()
        print_table(wording.CLASS_HEADERS, wording.class_rows(result), indent=2)
        say(f"  {wording.CLASS_FOOTNOTE}")
