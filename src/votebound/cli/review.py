"""The command that takes a review one step on."""

from pathlib import Path
from typing import Annotated

from typer import Option

from votebound.cli.options import AsJson, Files, Without, one_source
from votebound.options import NOT_FOR_REVIEW
from votebound_io.options import ReadOptions


def review(
    files: Files,
    target_error: Annotated[
        str, Option(metavar="SHARE", help="The most labels that may be wrong: 5% or 0.05.")
    ],
    out: Annotated[Path, Option(metavar="DIR", help="Keep the batches and the result here.")],
    reading: Annotated[ReadOptions, Without(*NOT_FOR_REVIEW)],
    confidence: Annotated[
        float | None, Option(help="How sure the guarantee is.", show_default="0.95")
    ] = None,
    seed: Annotated[int | None, Option(help="Draws other rows.", show_default="0")] = None,
    batch_format: Annotated[
        str | None, Option("--format", help="Of the batches: csv or xlsx.", show_default="csv")
    ] = None,
    new_class: Annotated[
        list[str] | None, Option(metavar="NAME", help="A class that no vote has. Can be repeated.")
    ] = None,
    forget: Annotated[
        list[str] | None,
        Option(metavar="FILE", help="Withdraw the labels from this file. Can be repeated."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Reach a target error with few labels from a person. Fill in each batch, and run it again."""
    from votebound.cli.show_review import print_status
    from votebound.ongoing_review import review_step
    from votebound_io.review.state import ReviewOptions

    repeated = (tuple(new_class or ()), tuple(forget or ()))
    request = ReviewOptions(target_error, confidence, seed, batch_format, *repeated)
    print_status(review_step(one_source(files, reading), reading, request, out), as_json)
