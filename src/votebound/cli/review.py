"""The command that takes a review one step on, and a demo of a whole review on made-up data."""

from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Context, Option

import votebound
from votebound.cli.options import ONLY_IN_REVIEW, RATES, READING, AsJson, with_options
from votebound.cli.printing import print_fields, print_json, print_table, say
from votebound.public import for_command
from votebound_core.wording import percent
from votebound_io.options import ReadOptions

if TYPE_CHECKING:
    from votebound.review_result import ReviewResult

DEMO_TARGET = 0.02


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
        str | None, Option(metavar="NAME", help="Of the batches: csv or xlsx.", show_default="csv")
    ] = None,
    new_class: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="A class that no vote has. Repeat the option for each."),
    ] = None,
    forget: Annotated[
        list[str] | None,
        Option(metavar="FILE", help="Withdraw this file's labels. Repeat the option for each."),
    ] = None,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Reach a target error with few labels from a person, asked for in batches."""
    # An option that was not typed must not overrule the one that the folder remembers.
    typed = {name: value for name, value in options.items() if _was_typed(context, name)}
    step = for_command(votebound.review)(
        files[0] if len(files) == 1 else files,
        target_error,
        out=out,
        confidence=confidence,
        seed=seed,
        format=format,
        new_class=new_class,
        forget=forget,
        **typed,
    )
    if as_json:
        print_json(step.result.fields())
    else:
        _print_result(step.result)


def _was_typed(context: Context, name: str) -> bool:
    source = context.get_parameter_source(name)
    return source is not None and source.name == "COMMANDLINE"


def _print_result(result: "ReviewResult") -> None:
    from votebound.views import review as wording

    say(wording.headline(result))
    print_fields(wording.summary(result))
    if result.stage == "learn" and result.estimates:
        say()
        say(wording.ESTIMATES_INTRO)
        print_table(["target", "estimated labels", ""], wording.estimate_rows(result), indent=2)


def show_review_demo(seed: int, out: Path | None, as_json: bool) -> None:
    """Play the person on made-up data, and check the result against the known truth."""
    import numpy as np

    from votebound.demo import synthetic_task
    from votebound.ongoing_review import OngoingReview, ReviewOptions
    from votebound.review_result import label_columns
    from votebound.views.review import PURPOSES
    from votebound_core.data.votes import plurality
    from votebound_io.review.folder import Folder

    task, truth = synthetic_task(gold=0, seed=seed)
    folder = Folder(out) if out else None
    with folder.locked() if folder else nullcontext():
        ongoing = OngoingReview(task, ReviewOptions(DEMO_TARGET, seed=seed), folder)
        ongoing.read_answers(ReadOptions())
        while len(rows := ongoing.advance()):
            ongoing.record(rows, truth[ongoing.items.file_rows[rows]])
        result = ongoing.publish()
    labels = np.array(label_columns(ongoing.state, ongoing.items)["prediction"])
    error = float(np.mean(labels != np.array(task.classes)[truth]))
    majority = float(np.mean(plurality(task.votes, len(task.classes))[0] != truth))
    if as_json:
        print_json(result.fields() | {"true_error": error, "majority_error": majority})
        return
    say(f"{len(truth):,} made-up items, {len(task.labelers)} labelers and no gold labels.")
    say("The demo plays the person, and fills in each batch from the known truth.")
    for number, batch in enumerate(ongoing.state.progress.batches, 1):
        say(f"  Batch {number}: {len(batch.rows):5,} rows, {PURPOSES[batch.stage]}")
    say()
    _print_result(result)
    say()
    say(f"The true error is {percent(error)}. The plain majority's is {percent(majority)}.")
