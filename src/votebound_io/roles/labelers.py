"""Which columns of a wide table are labelers."""

from collections import Counter
from collections.abc import Sequence, Set

from votebound_core.errors import InputError
from votebound_io import names
from votebound_io.advice import DoubtError, Suggestion
from votebound_io.cells import (
    MARKERS,
    blank_keys,
    first_word,
    fold,
    is_fraction,
    is_number,
    listing,
)
from votebound_io.options import ReadOptions
from votebound_io.roles.classes import is_refusal
from votebound_io.roles.contents import RARE, VERDICTS, Comparison, Contents
from votebound_io.roles.scores import BINARY, reaches
from votebound_io.table import Column

# Other words, such as an item's source, may go with its class and yet be nobody's verdict.
_FOLLOWS_CLOSELY = 0.35
_LEAST_WORDS, _LEAST_NUMBERS = 1 / 5, 1 / 2  # the share of a labeler's cells that hold a class
_PLAIN = 3  # excess agreements per root of the rows, which is about four standard errors
_MOST_COMPARED = 100  # columns


def find_labelers(
    columns: Sequence[Column], gold: Column | None, classes: Set[str], options: ReadOptions
) -> list[Column]:
    """Return the columns of scores and those that mostly hold the classes.

    `gold` holds no audit label, and `classes` are the stated ones or else that gold's.
    """
    blank = (blank_keys(options.abstain) | MARKERS) - classes
    rows = Comparison(len(columns[0]) if columns else 0, gold, blank)
    every, cut = [Contents(column, blank) for column in columns], options.threshold
    scores = [each for each in every if each.column.name in (options.scores or ())]
    likely = [each for each in every if each.held and not each.is_bookkeeping]
    if cut is not None:
        scores += [each for each in likely if each.is_numeric and reaches(each.low, each.high, cut)]
    likely = [each for each in likely if each not in scores]
    values = classes if options.classes else _values_of_votes(likely, classes, scores, rows)
    voters = [e for e in every if e not in scores and _is_labeler(e, values, bool(options.classes))]
    votes = [rows.coded(e.column) for e in voters[:_MOST_COMPARED] if not e.is_bookkeeping]
    rows.listen_to(votes + [rows.sides(each.column, cut) for each in scores[:_MOST_COMPARED]])
    chosen = {*scores, *(e for e in voters if not (e.is_bookkeeping and _is_unrelated(e, rows)))}
    labelers = [each.column for each in every if each in chosen]
    if doubtful := [e for e in every if e not in chosen and _follows(e, values, rows, cut)]:
        if cut is None or not all(each.is_numeric for each in doubtful):
            raise _doubt(doubtful, voters, classes or values, options)
        labelers = [each.column for each in every if each in chosen or each in doubtful]
    for column in labelers:
        if names.is_unnamed(column.name):
            raise InputError(f"{column.first(values)} under no header; name that column")
    return labelers


def _values_of_votes(
    likely: Sequence[Contents], classes: Set[str], scores: Sequence[Contents], rows: Comparison
) -> set[str]:
    """Start from the classes, and add the other values of each column that mostly holds them."""
    values, size = set(classes), -1
    if not any(_holds(each, values) for each in likely):
        values |= _agreed_values(likely, scores, rows, classes)
    while size < len(values):
        size = len(values)
        settled = [each for each in likely if each.held.keys() <= values]
        rows.listen_to([rows.coded(each.column) for each in settled[:_MOST_COMPARED]])
        for each in likely:
            new = {key for key in each.held.keys() - values if not is_refusal(key, values)}
            names_own_class = each.is_rule and each.is_numeric == all(map(is_number, values))
            if not new or not (names_own_class or _holds(each, values)):
                continue
            # A count of links is mostly 0 or 1 as well, so numbers must also agree with the votes.
            if each.is_rule or not each.is_numeric or rows.agrees(each.column):
                values |= new
    return values


def _agreed_values(
    likely: Sequence[Contents], scores: Sequence[Contents], rows: Comparison, classes: Set[str]
) -> set[str]:
    """Return the values of the column that another best agrees with, or of the only candidate."""
    able = [each for each in likely if each.count(classes) or not each.is_free_text]
    able = [each for each in able if not any(map(is_fraction, each.numbers))]
    holders = Counter(key for each in able for key in each.held)
    if sharing := [each for each in able if any(holders[key] > 1 for key in each.held)]:
        sharing = sorted(sharing, key=lambda each: -each.cells)[:_MOST_COMPARED]
        excess = dict(zip(sharing, rows.excess_agreement([e.column for e in sharing]), strict=True))
        best = max(sharing, key=lambda each: (excess[each], len(each.held)))
        rivals = [e for e in sharing if excess[e] > _PLAIN and len(e.held) > 1]
        if rivals := [each for each in rivals if best.held.keys().isdisjoint(each.held)]:
            raise _which_of([best, rivals[0]], sharing)  # the votes on two questions
        return set(best.held)
    able = [each for each in able if len(each.column.values) > 1 or each.is_numeric]
    able = [each for each in able if len(each.held) < each.cells] or able
    if scores and (classes or not any(names.score_of(each.column.name) for each in scores)):
        able = [each for each in able if not classes and each.held.keys() <= BINARY | VERDICTS]
    elif scores and any(not each.held.keys() <= BINARY | VERDICTS for each in able):
        raise _which_of([*able, scores[0]], [*able, *scores])  # only a header speaks for the scores
    if len(able) > 1 and any(len(each.held) > 1 for each in able):
        raise _which_of(able, able)
    return set(able[0].held) if able else set()


def _which_of(rivals: Sequence[Contents], among: Sequence[Contents]) -> DoubtError:
    groups = (
        [e.column.name for e in among if e.held.keys() & r.held or (e.numbers and r.numbers)]
        for r in rivals
    )
    return DoubtError(
        f"cannot tell which of {listing(each.column.name for each in rivals)} hold votes, as they "
        "share no value",
        *(Suggestion(labelers=tuple(group)) for group in groups),
        otherwise="`--labelers` names any others",
    )


def _holds(each: Contents, values: Set[str]) -> bool:
    """Say whether enough cells hold these values. Small numbers are in many other columns."""
    return each.count(values) > (_LEAST_NUMBERS if each.is_numeric else _LEAST_WORDS) * each.cells


def _is_labeler(each: Contents, values: Set[str], are_stated: bool) -> bool:
    name = each.column.name
    if not each.held:  # a silent labeler, unless it is a blank margin or a place for remarks
        return not (names.is_unnamed(name) or names.is_remark_name(name) or fold(name) == "text")
    other_numbers = each.count(each.numbers.keys() - values)
    if each.is_bookkeeping and other_numbers:
        return False
    if are_stated:
        return each.count(values) > _LEAST_WORDS * each.cells
    return _holds(each, values) and other_numbers <= max(2, RARE * each.cells)


def _is_unrelated(each: Contents, rows: Comparison) -> bool:
    """No remark is just a class, and a rule for one class never varies, so those are votes."""
    if names.is_remark_name(each.column.name) or each.is_rule:
        return False
    return rows.association(rows.coded(each.column)) == 0 and not rows.agrees(each.column)


def _follows(each: Contents, values: Set[str], rows: Comparison, cut: float | None) -> bool:
    """Say whether a column of other values may be a labeler's scores or verdicts."""
    are_verdicts = each.held.keys() <= VERDICTS
    if cut is not None and each.is_bookkeeping and each.is_numeric:  # such as `answer_length`
        is_cut = each.may_be_scores and each.low < cut <= each.high
        return is_cut and rows.association(rows.sides(each.column, cut)) != 0
    if len(each.held) < 2 or (each.is_bookkeeping and not are_verdicts):
        return False
    common = {
        k for k, n in each.held.items() if n > RARE * each.cells and not is_refusal(k, values)
    }
    if each.is_numeric:
        return each.may_be_scores and rows.association(rows.sides(each.column, None)) != 0
    if 1 < len(common) <= max(3, len(values) + 1) and 2 * each.count(common) > each.cells:
        strength = rows.association(rows.coded(each.column))
        return strength != 0 if are_verdicts else (strength or 0) > _FOLLOWS_CLOSELY
    return (
        each.explains_verdicts(values)
        and rows.association(rows.coded(each.column, first_word)) != 0
    )


def _doubt(
    doubtful: Sequence[Contents], voters: Sequence[Contents], classes: Set[str], given: ReadOptions
) -> DoubtError:
    first, called = doubtful[0], tuple(each.column.name for each in doubtful)
    suggestions = [Suggestion("if they only describe the items", ignore=called)]
    if numeric := [each for each in doubtful if each.is_numeric]:
        ratings = [each for each in voters if len(each.numbers) > 2]  # then these are scores too
        scores = (*(given.scores or ()), *(each.column.name for each in numeric + ratings))
        words = tuple(name for name in called if name not in scores)
        suggestions.insert(0, Suggestion("if the numbers are scores", scores=scores, ignore=words))
    return DoubtError(
        f"{listing(called)} may hold a labeler's votes or scores, but "
        f"{first.column.first(first.held.keys() - classes or first.held)}, which is not a class"
        + (f" (they are {listing(sorted(classes))})" if classes else ""),
        *suggestions,
        otherwise="If they are votes, spell the classes alike",
    )
