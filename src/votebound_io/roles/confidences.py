"""Which column holds each labeler's confidence in its votes."""

from collections.abc import Sequence

from votebound_core.errors import InputError
from votebound_io import names
from votebound_io.cells import listing
from votebound_io.options import ReadOptions
from votebound_io.roles.layout import FEW_ITEMS
from votebound_io.table import Column, Table, VoteCells


def possible_confidences(columns: Sequence[Column], options: ReadOptions) -> list[Column]:
    """Return the columns that are stated to hold confidences, or are named so."""
    return [column for column in columns if names.may_hold_confidences(column.name, options)]


def without_companions(columns: Sequence[Column], options: ReadOptions) -> list[Column]:
    """Leave out the confidences that stand beside votes, so that they are no labelers."""
    few = [c for c in columns if len(c.values) < max(len(c) / 2, FEW_ITEMS)]
    stems = {stem for column in few for stem in names.stems_of_votes(column.name)}
    beside = set(map(Table(columns).find, options.stated_confidences().values()))
    for column in columns:
        if (named := names.confidence_header(column.name, options)) and named.stem in stems:
            beside.add(column)
    return [c for c in columns if c not in beside or c.name in (options.scores or ())]


def confidence_columns(cells: VoteCells, options: ReadOptions) -> dict[str, Column]:
    """Return the column of each labeler that has one, among those that are beside the votes."""
    stated = stated_columns(cells, options)
    found = _by_header(cells, options)
    if options.rule_confidences is not None:
        return _as_for_rule(cells, stated, found, options)
    found |= stated
    return {name: found[name] for name in cells.labelers if name in found}


def stated_columns(cells: VoteCells, options: ReadOptions) -> dict[str, Column]:
    """Follow `--confidences`. With no NAME, or that of the votes' only column, it is for all."""
    found: dict[str, Column] = {}
    pairs = options.stated_confidences()
    for (name, header), at in zip(
        pairs.items(), names.positions(list(pairs), cells.labelers), strict=True
    ):
        owners = () if at is None else cells.labelers[at : at + 1]
        if at is None and len(cells.columns) == 1:
            owners = cells.labelers if names.bare(name) in ("", _header(cells)) else ()
        if not owners and options.rule_confidences is not None:
            continue  # it is about a labeler that the rule does without
        if not owners:
            raise InputError(
                f"`--confidences` takes NAME=COLUMN, but no labeler is called {name!r}; the "
                f"labelers are {listing(cells.labelers, 40)}"
            )
        if (column := Table(cells.beside).find(header)) is None:
            raise InputError(f"`--confidences` names {header!r}, which is no column beside votes")
        found = dict.fromkeys(owners, column) | found if at is None else found | {owners[0]: column}
    return found


def _header(cells: VoteCells) -> str:
    return names.bare(cells.columns[0].name)


def _by_header(cells: VoteCells, options: ReadOptions) -> dict[str, Column]:
    """Find `NAME_confidence`, or else `confidence` where all votes are in one column."""
    headers = [(h, c) for c in cells.beside if (h := names.confidence_header(c.name, options))]
    by_stem = {h.stem: column for h, column in sorted(headers, key=lambda pair: -pair[0].rank)}
    shared = [*names.stems_of_votes(_header(cells)), ""] if len(cells.columns) == 1 else []
    found = {}
    for name in cells.labelers if by_stem else ():
        if stems := [stem for stem in (*names.stems_of_votes(name), *shared) if stem in by_stem]:
            found[name] = by_stem[stems[0]]
    return found


def _as_for_rule(
    cells: VoteCells, stated: dict[str, Column], by_header: dict[str, Column], options: ReadOptions
) -> dict[str, Column]:
    """Find the columns that a saved rule remembers.

    A usual header changes with the layout, as from `confidence` to `NAME_confidence`. Any other
    column may be on another scale, and so is never taken in place of a missing one.
    """
    found, table = {}, Table(cells.beside)
    for name, header in (options.rule_confidences or {}).items():
        same, usual = table.find(header), by_header.get(name)
        before = names.confidence_header(header, options)
        now = usual and names.confidence_header(usual.name, options)
        if before and now and before.rank == now.rank and not (same and before.stem):
            same = usual
        if name in cells.labelers and (column := stated.get(name, same)):
            found[name] = column
    return found
