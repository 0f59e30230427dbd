"""What a user can say about the input."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import isfinite
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from votebound_core.errors import InputError

if TYPE_CHECKING:
    from votebound_core.data.task import VoteReading

REPEATS = ("error", "first", "last", "drop", "all")

Input: TypeAlias = Path | Any  # a file, or a data frame of pandas, Polars or pyarrow


@dataclass(frozen=True)
class ReadOptions:
    """Each field is the command-line option of the same name."""

    label: str | None = None  # the gold column; None is `label`, if there is one
    id: str | None = None  # the id column; None is `id`, if there is one
    group: str | None = None  # the column whose value says which items belong together
    by: str | None = None  # the column whose values are the slices; for `estimate` and `sample`
    labelers: tuple[str, ...] | None = None  # exactly these are the labelers
    classes: tuple[str, ...] | None = None  # exactly these are the classes, lowest first
    gold: tuple[Input, ...] = ()  # gold labels in tables of their own
    corrections: tuple[Input, ...] = ()  # true labels that were not drawn at random
    error_rates: Input | Mapping[str, float] | None = None  # the columns labeler and error
    prices: Input | Mapping[str, float] | None = None  # the columns labeler and price
    join: bool = False  # the inputs are one task, with a table for each labeler
    abstain: tuple[str, ...] | None = None  # no vote, in place of -1; an empty cell always is
    threshold: float | None = None  # a score at or above it votes for the higher of two classes
    item: str | None = None  # the three columns of a long table
    labeler: str | None = None
    vote: str | None = None
    repeats: str = "error"  # one of REPEATS, for conflicting repeats in a long table
    ignore: tuple[str, ...] = ()  # columns that are not labelers
    where: tuple[str, ...] = ()  # each is COLUMN=VALUE; only the rows that meet all are read
    counts: tuple[str, ...] | None = (
        None  # each column counts the votes for the class that it names
    )
    scores: tuple[str, ...] | None = None  # labelers that give only a score, each on its own scale
    confidences: tuple[str, ...] = ()  # each is NAME=COLUMN
    text: tuple[str, ...] = ()  # the columns of the items' text
    no_text: bool = False
    embeddings: Input | None = None  # also an array
    show: tuple[str, ...] = ()  # the columns that a person sees in a review
    trust_labels: bool = False  # go on although the gold bears no relation to the votes
    encoding: str = "utf-8-sig"
    sheet: str | None = None
    accepted: tuple[str, ...] = ()  # no option: the labelers with which a review has begun
    finds_text: bool = False  # no option: learn from the text unasked, as a review does
    # These are not options. They come from a saved rule.
    scored: tuple[str, ...] = ()  # the members that gave scores
    cuts: Mapping[str, float] | None = None  # where each one's own scale was cut
    high_class: str | None = None  # the class that a high score votes for
    rule_group: str | None = None  # the column of groups, to be used if the table has it
    classes_stated: bool = False  # any other value is no vote, however often it occurs
    rule_confidences: Mapping[str, str] | None = None  # the column of each member that needs one
    confidence_cuts: Mapping[str, float] | None = None
    rule_text: tuple[str, ...] = ()
    rule_counts: tuple[str, ...] | None = None  # to be used if the table has these columns
    rule_where: tuple[str, ...] = ()  # the rows from which the rule was chosen

    def __post_init__(self) -> None:
        if not (isinstance(self.threshold, Real | None) and isfinite(self.threshold or 0)):
            raise InputError(f"`--threshold` must be a number, not {self.threshold!r}")
        if self.text and self.no_text:
            raise InputError("`--text` and `--no-text` contradict each other; pass only one")
        for name in ("gold", "corrections"):  # a single table stands for a tuple of one
            given = getattr(self, name)
            several = given if isinstance(given, tuple | list) else [given]
            object.__setattr__(self, name, tuple(each for each in several if each is not None))

    def stated_confidences(self) -> dict[str, str]:
        """Return the column of each NAME in `confidences`. A lone COLUMN has the empty name."""
        pairs = (each.rpartition("=") for each in self.confidences)
        return {name.strip(): column.strip() for name, _, column in pairs}

    def side_files(self) -> list[Path]:
        """Return the files that are read besides the votes."""
        given = (*self.gold, *self.corrections, self.error_rates, self.prices, self.embeddings)
        return [each for each in given if isinstance(each, Path)]

    def files_read(self, *inputs: Any) -> list[Path]:
        """Return the side files and the paths among these inputs, which no output may replace."""
        tables: list[Any] = []
        for each in inputs:
            several = list(each.values()) if isinstance(each, Mapping) else each
            tables += several if isinstance(several, list | tuple) else [several]
        return [Path(each) for each in tables if isinstance(each, str | Path)] + self.side_files()

    def like(self, saved: "VoteReading") -> "ReadOptions":
        """Read new votes as a rule's own were read, except where these options say otherwise."""
        return replace(
            self,
            threshold=saved.threshold if self.threshold is None else self.threshold,
            abstain=saved.abstain if self.abstain is None else self.abstain,
            scored=saved.scored,
            cuts=saved.cuts,
            high_class=saved.high_class,
            classes_stated=saved.classes_stated,
            rule_confidences=saved.confidence_columns,
            confidence_cuts=saved.confidence_cuts,
            text=self.text if saved.text_columns else (),
            rule_text=saved.text_columns,
            repeats=saved.repeats if self.repeats == ReadOptions.repeats else self.repeats,
            rule_counts=saved.counts,
            rule_where=saved.where,
        )
