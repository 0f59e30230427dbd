"""Commands that work on one table of votes, with no database."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from votebound.cli.options import (
    AsJson,
    OneTable,
    Only,
    Probabilities,
    RuleFile,
    Without,
    one_source,
)
from votebound.cli.printing import complain, print_csv, print_json
from votebound.options import NOT_FOR_BOUND, NOT_FOR_CHECK, NOT_FOR_PREDICT, RATES
from votebound_core.settings import Settings, as_share
from votebound_io.options import ReadOptions

if TYPE_CHECKING:
    from votebound_core.rules.labels import Labels
    from votebound_io.guard import Owner

OutFile = Annotated[
    Path | None, Option(metavar="FILE", help="Write the table here instead of printing it.")
]


def inspect(
    files: OneTable, reading: Annotated[ReadOptions, Without(*RATES)], as_json: AsJson = False
) -> None:
    """Say what was read, and show each labeler's coverage, overlap, conflict and error."""
    from votebound.cli.show_tables import show_labelers
    from votebound_io.tasks import read_task

    show_labelers(read_task(one_source(files, reading), reading), as_json)


def sample(
    files: OneTable,
    settings: Annotated[Settings, Only("random_gold", "seed")],
    reading: Annotated[ReadOptions, Without(*RATES)],
    count: Annotated[int, Option("-n", "--count", min=1, help="How many rows.")] = 100,
    out: OutFile = None,
    as_json: AsJson = False,
) -> None:
    """Draw, at random, the rows to label next. Fill in the table and pass it as --gold."""
    from votebound.tables import draw_sample

    columns, notes, _ = draw_sample(one_source(files, reading), count, settings, reading)
    _deliver(columns, out, as_json, [*files, *reading.side_files()], owner="user")
    for note in notes:
        complain(note.text())
    if out:
        complain(f"Wrote {out}. Fill in its `label` column, then pass it as `--gold {out}`.")


def bound(
    files: OneTable,
    committee: Annotated[str, Option(help="The members' names, separated by commas.")],
    settings: Annotated[Settings, Without(*NOT_FOR_BOUND)],
    reading: Annotated[ReadOptions, Without(*NOT_FOR_BOUND)],
    as_json: AsJson = False,
) -> None:
    """Give the worst-case and certified error of a committee that you already have."""
    from votebound.cli.show_tables import print_result
    from votebound.tables import bound_committee, bound_fields
    from votebound.views.result import rates_alone

    name, result, alone = bound_committee(one_source(files, reading), committee, settings, reading)
    if as_json:
        print_json(bound_fields(name, result, alone))
    else:
        print_result(name, result, ("Rates alone", rates_alone(alone)))


def predict(
    rule_file: RuleFile,
    files: OneTable,
    reading: Annotated[ReadOptions, Without(*NOT_FOR_PREDICT)],
    out: OutFile = None,
    probabilities: Probabilities = False,
    as_json: AsJson = False,
) -> None:
    """Label new items with a saved rule. Only its members' columns are needed."""
    from votebound.applying import label_new_items
    from votebound.cli.show_tables import show_labeling
    from votebound_core.saved_rule import read_rule

    saved, source = read_rule(rule_file), one_source(files, reading)
    labels, notes, drift = label_new_items(saved, source, reading, probabilities)
    _deliver(labels, out, as_json, [rule_file, *files])
    show_labeling(labels, notes, drift, out)


def check(
    rule_file: RuleFile,
    files: OneTable,
    settings: Annotated[Settings, Only("confidence", "random_gold", "seed")],
    reading: Annotated[ReadOptions, Without(*NOT_FOR_CHECK)],
    max_error: Annotated[
        str | None, Option(metavar="SHARE", help="Fail above this certified error, such as 10%.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Test a saved rule on new items: name the members that changed, and certify it on new gold."""
    from votebound.applying import check_rule
    from votebound.cli.show_tables import show_check
    from votebound_core.saved_rule import read_rule

    saved, limit = read_rule(rule_file), as_share("max-error", max_error)
    found = check_rule(saved, one_source(files, reading), settings, reading, limit)
    if as_json:
        print_json(found.fields())
    else:
        show_check(found)
    raise Exit(0 if found.passed else 1)


def _deliver(
    columns: "Labels", out: Path | None, as_json: bool, inputs: list[Path], owner: "Owner" = "any"
) -> None:
    from votebound_io.writing import write_table

    rows = zip(*columns.values(), strict=True)
    if out:
        write_table(out, columns, inputs, owner=owner)
    if as_json:
        for row in rows:
            print_json(dict(zip(columns, row, strict=True)))
    elif not out:
        print_csv(list(columns), rows)
