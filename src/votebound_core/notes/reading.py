"""The sentences of the notes on how a table was read.

A note warns of a possible misreading or of lost data. What was simply read is in a task's roles.
"""

SENTENCES = {
    # Columns and rows.
    "left_out": (
        "Left out {columns:list}, as not behaving like a labeler. `--labelers` overrides that."
    ),
    "no_member_votes": (
        "No member of the rule voted on {count:#item}, so the label there is only a fallback. A "
        "rule ignores the votes of other labelers; `votebound select` makes one that uses them."
    ),
    "computed_column": (
        "Left out {column}, since on every row it follows from the other votes, as their majority "
        "would. `--labelers` overrides that."
    ),
    "looks_transposed": (
        "The table looks transposed: its {items} rows agree as labelers do, and its {labelers:,} "
        "columns do not. Each item must be a row; docs/input.md shows how to turn a table."
    ),
    "named_like_gold": "Left out, as they are named like gold: {columns:list}. `--label` chooses.",
    "nothing_to_ignore": "`--ignore` names no column of this table: {columns:list}.",
    "empty_rows": "Kept {count:#empty row}, from {first} on, as items on which nobody voted.",
    "case_merged": "In the column {column}, read these spellings as one name: {names}.",
    "case_kept_apart": (
        "In the column {column}, kept names apart though they are spelled nearly alike: {names}."
    ),
    "repeats_counted_once": "Counted {count:#repeated vote} only once.",
    "repeats_settled": "Settled {count:#conflicting repeat} by `--repeats {repeats}`.",
    "repeats_seated": (
        "Dealt the repeated votes at random between each labeler and {count:#further labeler} "
        "named after it, which are not particular people."
    ),
    "anonymous_votes": (
        "Counts do not say who voted, so each item's votes were dealt at random to "
        "{seats:#labeler}, which are not particular people."
    ),
    "rows_chosen": (
        "Read only the {count:,} of {total:#row} with {conditions:list}. Every figure, and any "
        "sample, is about those rows alone."
    ),
    "items_without_rows": (
        "`--where` leaves no row of {count:#item}: {shown}. Such an item gets no label, and no "
        "figure covers it."
    ),
    "other_rows_than_rule": (
        "The rule was chosen and certified on rows with {conditions:list}. That certificate says "
        "nothing about other rows, and this table {does} hold some. `votebound check` certifies "
        "the rule on their own gold."
    ),
    "seats_unused": (
        "The rule has no seat for the votes that were dealt to {labelers:list}, so they do not "
        "count. A weighted vote counts them all."
    ),
    "joined_by": "Matched the files' rows by {columns:list} together.",
    "seats_named": (
        "Took each of {labelers:list} for one labeler, although {columns:list} seem to name "
        "different people in those seats. docs/input.md shows how to make them the labelers."
    ),
    "no_rows_by": "No row holds a vote by {labelers:list}.",
    "quotes_left_out": "Left out the quoted rates of {labelers:list}: there is no such labeler.",
    # Samples.
    "sample_unfinished": (
        "Left out the end of the sample, {count:#row}, as not yet reached. Put ? in any row that "
        "was passed over as too hard."
    ),
    "sample_rows_deleted": (
        "The sample lacks {count:#row} from before its last answer, and a deleted row counts as "
        "skipped. If the sample was split up, pass all its parts."
    ),
    # Values.
    "strays": (
        "Read {count:#cell} as no vote, since the value is not a class: {shown}. `--classes` says "
        "which values are."
    ),
    "not_confidences": (
        "Read {count:#cell} as no confidence, since the value is neither a number nor low, medium "
        "or high: {shown}."
    ),
    "not_labels": "Read {count:#cell} of the true labels as no label: {shown}.",
    "gold_outside_classes": (
        "Left out {count:#true label} that `--classes` does not name: {shown}. The error figures "
        "do not cover items of such a class."
    ),
    "spellings": "Read {merged:list}.",
    "class_in_one_cell": "Kept as a class what only one cell holds: {classes:list}.",
    "marker_as_class": "Kept {classes:list} among the classes. `--abstain` makes a value no vote.",
    "scores": (
        "Read the scores in {columns:list} as {high} from {threshold:g} up, and as {low} below."
    ),
    "own_scales": (
        "Read scores as {high} from the middle of each labeler's scale up, and as {low} below: "
        "{cuts:list}. `--threshold` sets the cut, and `--classes` the classes."
    ),
    # File formats, and other tools' exports.
    "title_left_out": "Left out the title above the header, which is on {place}.",
    "footer_left_out": "Left out the footer, from {place} on.",
    "comments_left_out": "Left out {count:#comment}, starting on {place}.",
    "repeated_headers_left_out": "Left out {count:#repeated header}, starting on {place}.",
    "remarks_left_out": "Left out {count:#remark} beside the table, starting on {place}.",
    "sheet_chosen": "Read the sheet {sheet!r}; `--sheet` names another.",
    "list_of_votes": (
        "Read each list in {column!r} as up to {count:#vote}, with one labeler for each position."
    ),
    "export_read": (
        "Read this as an export from {tool}: the item is {item!r}, the labeler {labeler!r} and "
        "the vote {vote!r}."
    ),
    "keyed_json": "Keys such as {item!r} are the items, and keys such as {column!r} the columns.",
    "named_votes": "Read {votes!r} as the votes of the labelers that {names!r} lists.",
    "tool_ids": (
        "The ids are {tool}'s own task numbers, not the ids that you uploaded. If the true labels "
        "have your ids, match them by a column that both tables have, with `--id COLUMN`."
    ),
    "truth_as_votes": (
        "Read {count:#annotation} by {labelers:list} as votes in spite of the mark of ground "
        "truth, which Label Studio puts on all that it imports. If those are true labels, pass "
        "them in a file with `--corrections`."
    ),
    "work_left_out": "Left out {count:,} of {total:#answer} as {status}.",
}
