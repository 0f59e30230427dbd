"""The sentences of the notes on certificates, and on changes in how a rule's members vote."""

_NOT_RANDOM = "The gold labels do not look like a random sample, so they can certify nothing: "
_SAMPLE = "`votebound sample` draws rows at random."
_MOVED = "If yours were drawn at random and then moved, pass `--random-gold`."
_GROUP = "If you labeled whole groups, such as queries, name their column with `--group COLUMN`."
_REVIEW = "`votebound review` gives a labeled file with an error that you choose."

SENTENCES = {
    "no_audit": "No certificate: `--audit 0` sets no gold aside.",
    "too_little_gold": "No certificate: too few gold labels.",
    "gold_unusual": f"{_NOT_RANDOM}{{difference}}. {_SAMPLE} {_GROUP}",
    "gold_groups_unusual": f"{_NOT_RANDOM}{{difference}}. {_SAMPLE}",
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
    "class_mix": (
        "The mix of classes has shifted: the rule answers {answer} on {now:.1%} of the rows, "
        "against {before:.1%} when it was made, and its members have moved together. Its "
        "certificate was for the earlier mix; `votebound check` with new gold gives one for this."
    ),
}
