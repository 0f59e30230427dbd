"""The sentences of the notes on certificates, on drift and on a review."""

_NOT_RANDOM = "The gold labels do not look like a random sample, so they can certify nothing: "
_SAMPLE = "`votebound sample` draws rows at random."
_MOVED = "If yours were drawn at random and then moved, pass `--random-gold`."
_GROUP = "If you labeled whole groups, such as queries, name their column with `--group COLUMN`."
_REVIEW = "`votebound review` gives a labeled file with an error that you choose."
_NO_SHARES = "do not look like a random sample of each slice, so they tell only of their own rows"
_SAMPLE_BY = "With `--by`, `votebound sample` draws rows of each slice at random."

SENTENCES = {
    "no_audit": "No certificate: `--audit 0` sets no gold aside.",
    "too_little_gold": "No certificate: too few gold labels.",
    "gold_unusual": f"{_NOT_RANDOM}{{difference}}. {_SAMPLE} {_GROUP}",
    "gold_groups_unusual": f"{_NOT_RANDOM}{{difference}}. {_SAMPLE}",
    "gold_content_differs": (
        "No certificate: the gold rows can be told from the others by their text or embeddings, "
        "which the rule reads. If someone wrote in those while labeling, put them back as they "
        f"were. Otherwise the gold is no random sample. {_SAMPLE}"
    ),
    "gold_together": (
        f"{_NOT_RANDOM}their rows lie together in the file. {_SAMPLE} {_MOVED} {_GROUP}"
    ),
    "gold_groups_together": (
        f"{_NOT_RANDOM}their groups lie together in the file. With `--group`, `votebound sample` "
        f"draws groups at random. {_MOVED}"
    ),
    "gold_placed_in_groups": (
        f"{_NOT_RANDOM}they lie toward one end of their groups. With `--group`, "
        f"`votebound sample` draws rows of each group at random. {_MOVED}"
    ),
    "rows_skipped": (
        "The sample has {count:#row} with no answer, {audited:,} of them in the audit. Those count "
        "as wrong, since the rows that people skip tend to be the hard ones. Answer them to get a "
        "lower limit."
    ),
    "groups_not_named": (
        "No certificate: the rule was made for items that come in groups, and this table has no "
        "column {column}. Name the column of groups with `--group COLUMN`."
    ),
    "useless": (
        "The certificate is useless: {limit:at_most} is no better than guessing. It rests on "
        "{rows:#audit row}. " + _REVIEW
    ),
    "weak": "The certificate is weak: up to {limit:at_most} of the labels may be wrong. " + _REVIEW,
    "no_better_than_constant": (
        "The certificate does not show that the rule beats always answering {answer}, which is "
        "wrong on {error:.1%} of the audit rows. " + _REVIEW
    ),
    "class_without_gold": "No gold row has the class {classes:list}.",
    "groups_count_equally": (
        "The certificate rests on {groups:#audit group}. It limits the mean error rate of new "
        "groups, each counting equally whatever its size."
    ),
    "no_class_figures_for_groups": (
        "There are no shares or limits by class, since those need rows that are independent, and "
        "those of a group are not."
    ),
    "many_groups": (
        "Drew {rows:#row} from {groups:#group}. Label many groups with a few rows each: the "
        "certificate narrows with the number of groups, and hardly with the rows in each."
    ),
    "gold_slices_unusual": f"The gold labels {_NO_SHARES}: {{difference}}. {_SAMPLE_BY}",
    "gold_placed_in_slices": (
        f"The gold labels {_NO_SHARES}: they lie toward one end of their slices. {_SAMPLE_BY} "
        + _MOVED
    ),
    "slice_gold_unusual": (
        f"In {{slices:list}}, the gold labels {_NO_SHARES}: they lie together, or their votes are "
        "unlike the other rows'. Random gold looks so in up to one slice of 1,000. "
        f"{_SAMPLE_BY} {_MOVED}"
    ),
    "slices_without_gold": (
        f"There is no random gold in {{slices:list}}, so any share is possible there. {_SAMPLE_BY}"
    ),
    "rows_skipped_in_slices": (
        "The sample has {count:#row} with no answer. The intervals allow for any answer on those, "
        "since the rows that people skip tend to be the hard ones. Answer them to narrow the "
        "intervals."
    ),
    "too_many_comparisons": (
        "There are no differences, since they would take {count:,} comparisons and the limit is "
        "{limit:,}. Choose some slices with `--where`, or one class of many with `--class`."
    ),
    "member_silent": (
        "{member} has fallen silent: it voted on {before:.0%} of its rows when the rule was made, "
        "and votes on {now:.0%} now."
    ),
    "member_coverage": (
        "{member} votes on {now:.1%} of its rows, against {before:.1%} when the rule was made."
    ),
    "member_share": (
        "{member} gives {now:.1%} of its votes to {answer}, against {before:.1%} when the rule "
        "was made."
    ),
    "member_share_or_mix": (
        "{member} gives {now:.1%} of its votes to {answer}, against {before:.1%} when the rule "
        "was made. Either it has changed, or the mix of classes has."
    ),
    "member_disagrees": (
        "{member} disagrees with {other} on {now:.1%} of the rows, against {before:.1%} when the "
        "rule was made."
    ),
    "member_disagrees_with_rest": (
        "{member} disagrees with the other members' plurality on {now:.1%} of the rows, against "
        "{before:.1%} when the rule was made."
    ),
    "one_of_two_changed": (
        "{member} disagrees with {other} on {now:.1%} of the rows, against {before:.1%} when the "
        "rule was made. The votes do not show which of the two has changed."
    ),
    "member_confidence": (
        "{member}'s confidences have changed: {now:.0%} of its votes have {kind}, against "
        "{before:.0%} when the rule was made."
    ),
    "text_unlike": (
        "The text is unlike that which the rule learned from: {now:.0%} of the texts {kind}, "
        "against {before:.0%} when it was made."
    ),
    "embeddings_moved": (
        "The embeddings have moved, as if another model made them: {now:.0%} are {kind} the "
        "earlier mean, against {before:.0%} when the rule was made."
    ),
    "class_mix": (
        "The mix of classes has shifted: the rule answers {answer} on {now:.1%} of the rows, "
        "against {before:.1%} when it was made, and its members have moved together. Its "
        "certificate was for the earlier mix; `votebound check` with new gold gives one for this."
    ),
    # A review.
    "batch_unread": "{names:list} cannot be read. Save a batch as .csv or .xlsx.",
    "batch_rewritten": (
        "No file in the folder held {count:#row} of batch {batch}, so they are now in {names:list}."
    ),
    "batch_shared_out": (
        "No reviewer's file held {count:#open row} of batch {batch}, so they are now in "
        "{names:list}."
    ),
    "other_reviews": "{name} has {count:#annotation} of other reviews, which were left out.",
    "batch_renamed": "{name} holds rows of batch {batch}, and its labels were read as a person's.",
    "table_unread": (
        "No labels were taken from {name}: {cause}. If it is a filled batch, save it as .csv or "
        ".xlsx under a name that starts as that batch's does, such as `batch-1 ana.csv`."
    ),
    "gold_overrules": (
        "For {count:#row}, two sources give different labels: {ids:list5}. A file of gold or "
        "corrections overrules a column, and either overrules a batch. `--forget FILE` withdraws "
        "a file's labels."
    ),
    "labels_withdrawn": "Withdrawn: {count:#label} from {source}.",
    "withdrawn_asked": (
        "The audit was drawn without {count:#row} whose labels have been withdrawn, so a person "
        "must label those too. Giving the labels again undoes that."
    ),
    "review_afresh": (
        "The withdrawn rows were not in the audit, and nothing had been learned from it, so the "
        "review begins afresh with the labels that remain. No earlier batch needs filling in."
    ),
    "unknown_source": (
        "An earlier version did not record the source of {count:#label}: a gold file, or a column "
        "that is no longer read. If no person gave them, withdraw them with `--forget {name}`."
    ),
    "unknown_replaced": (
        "For {count:#row}, a batch now gives another label than an earlier version last had: "
        "{ids:list5}. If you corrected them with a file, pass it once more, and it will stay."
    ),
    "review_page_set_aside": (
        "report.html was written by an earlier version, which kept no checksum to tell whether you "
        "have edited it, so it is now {name}."
    ),
    "labels_edited": (
        "labels.csv has been edited. It is left as it is, but the review does not take labels from "
        "it. Make a correction in its batch, or pass it with `--corrections FILE`."
    ),
    "labels_set_aside": (
        "labels.csv had been edited and is out of date, so it is now {name}. The review does not "
        "take labels from it. Make a correction in its batch, or pass it with `--corrections FILE`."
    ),
    "rule_edited": "rule.json has been edited, and is left as it is.",
    "rule_set_aside": "rule.json was not the review's rule as it now stands, so it is now {name}.",
    "no_review_rule": "The review leaves no rule: {cause}.",
    "review_page_kept": "report.html has been edited, so it was left as it is and is out of date.",
    "many_undecidable": (
        "{share:.0%} of the rows so far were undecidable. They count as wrong, and so may put the "
        "target out of reach. If they are a kind of their own, give them a class, and confirm it "
        "with `--new-class NAME`."
    ),
    "small_class": (
        "Only about {size:,} rows seem to be of the class {name}, so very few may be missed. To "
        "show that takes an audit of at least {rate:.0%} of the rows, however good the labelers "
        "are. A lower `--min-recall`, or one review of a larger file, would save more."
    ),
    "recall_undecided": (
        "The recall is below the target because of {count:#undecidable row}, which count as "
        "missed. To reach the target, give them a class in their batches."
    ),
    "target_exceeded": (
        "The limit is above the target because of {count:#undecidable row}, which count as wrong. "
        "To reach the target, give at least {excess:,} of them a class in their batches."
    ),
}
