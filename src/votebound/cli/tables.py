"""Commands that work on one table of votes, and need no database.

Like all commands, each imports what is slow to load in its own body, so that --help is quick.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

from typer import Exit, Option

import votebound
from votebound.cli.options import (
    METHOD,
    RATES,
    READING,
    AsJson,
    OneTable,
    Probabilities,
    RuleFile,
    with_options,
)
from votebound.cli.printing import complain, print_csv, print_json, show
from votebound.public import for_command

_FROM_THE_RULE = (*RATES, "corrections", "scores", "trust_labels")  # these only shape a new rule

OutFile = Annotated[
    Path | None, Option(metavar="FILE", help="Write the table here instead of printing it.")
]


@with_options(*READING, without=RATES)
def inspect(files: OneTable, as_json: AsJson = False, **options: Any) -> None:
    """Say what was read, and show each labeler's coverage, overlap, conflict and error."""
    from votebound.views.tables import inspect_section

    found = for_command(votebound.inspect)(files, **options)
    if as_json:
        for row in found.labeler_rows():
            print_json(row)
        for note in found.task.notes:
            complain(note.text())
    else:
        show(inspect_section(found))


@with_options("random_gold", "seed", *READING, without=(*RATES, "embeddings"))
def sample(
    files: OneTable,
    count: Annotated[int, Option("-n", "--count", metavar="N", min=1, help="How many rows.")] = 100,
    by: Annotated[
        str | None,
        Option(
            metavar="COLUMN", help="Draw N rows from each slice of this column, for `estimate`."
        ),
    ] = None,
    out: OutFile = None,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Draw, at random, the rows to label next. Fill in the table and pass it as --gold."""
    drawn = for_command(votebound.sample)(files, count, by=by, out=out, **options)
    _print_rows(drawn.columns, out, as_json)
    for note in drawn.notes:
        complain(note.text())
    if out:
        complain(f"Wrote {out}. Fill in its `label` column, then pass it as `--gold {out}`.")


@with_options(
    "confidence", "random_gold", "seed", *READING, without=(*RATES, "group", "text", "embeddings")
)
def estimate(
    files: OneTable,
    by: Annotated[
        str | None,
        Option(metavar="COLUMN", help="Its values are the slices, such as systems or languages."),
    ] = None,
    class_: Annotated[
        str | None, Option("--class", metavar="NAME", help="Give the figures of only this class.")
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="FILE.html", help="Also write a page with the charts.")
    ] = None,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Estimate each class's true share of each slice, and the differences, with intervals."""
    from votebound.views.estimate import estimate_section
    from votebound_core.records import to_json

    found = for_command(votebound.estimate)(files, by, class_=class_, out=out, **options)
    if as_json:
        for figure in (*found.shares, *found.differences):
            print_json(to_json(figure))
        for note in found.notes:
            complain(note.text())
    else:
        show(estimate_section(found))
    if out:
        complain(f"Wrote {out}.")


@with_options(
    *METHOD, *READING, without=("min_size", "max_size", "shortlist", "max_cost", "prices")
)
def bound(
    files: OneTable,
    committee: Annotated[str, Option(metavar="A,B,C", help="The members' names.")],
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Give the worst-case and certified error of a committee that you already have."""
    from votebound.views.tables import bound_section

    found = for_command(votebound.bound)(files, committee, **options)
    if as_json:
        print_json(found.fields())
    else:
        show(bound_section(found))


@with_options(*READING, without=(*_FROM_THE_RULE, "label", "gold"))
def predict(
    rule_file: RuleFile,
    files: OneTable,
    out: OutFile = None,
    probabilities: Probabilities = False,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Label new items with a saved rule. Only its members' columns are needed."""
    from votebound.views.tables import predict_messages

    found = for_command(votebound.predict)(rule_file, files, probabilities, out=out, **options)
    _print_rows(found.columns, out, as_json)
    for message in predict_messages(found, out):
        complain(message)


@with_options("confidence", "random_gold", "seed", *READING, without=_FROM_THE_RULE)
def check(
    rule_file: RuleFile,
    files: OneTable,
    max_error: Annotated[
        str | None, Option(metavar="SHARE", help="The highest error that passes, such as 10%.")
    ] = None,
    db: Annotated[
        str | None,
        Option(metavar="PATH|URL", help="Keep what is found here, for the view `checks`."),
    ] = None,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Test a saved rule on new items: name the members that changed, and certify it on new gold."""
    from votebound.views.tables import check_section

    found = for_command(votebound.check)(rule_file, files, max_error, db=db, **options)
    if as_json:
        print_json(found.fields())
    else:
        show(check_section(found))
    raise Exit(0 if found.passed else 1)


def _print_rows(columns: Mapping[str, Sequence[Any]], out: Path | None, as_json: bool) -> None:
    rows = zip(*columns.values(), strict=True)
    if as_json:
        for row in rows:
            print_json(dict(zip(columns, row, strict=True)))
    elif not out:
        print_csv(list(columns), rows)
