"""The sentences of the notes on how a rule was chosen and applied."""

SENTENCES = {
    # Results of schema 0001 kept their notes as sentences.
    "text": "{text}",
    # Why a method was used. Each follows the word "because".
    "asked_for": "it was asked for",
    "tightest_from_quotes": "it gives the tightest bound from quoted error rates",
    "tightest_bound": "it gives the tightest bound for any committee",
    "priced": "the labelers have prices",
    "cost_limited": "the cost has a limit",
    "sparse_votes": "only {filled:.0%} of the cells hold a vote, too few for a committee",
    "anonymous_seats": "a committee would only leave out some of the anonymous votes",
    "dense_votes": "{filled:.0%} of the cells hold a vote, so a few labelers cover the items",
    "committee_as_good": (
        "this committee is about as accurate as the weighted vote of all the labelers"
    ),
    "weights_lead": "it is estimated to be more accurate than the best committee",
    "no_labelers": "there are no labelers",
    "confidences_count": (
        "its probabilities reflect the confidences, and the best committee needs just as many votes"
    ),
    "content_leads": (
        "it reads the items themselves. A cascade cannot, and would save too little to make up for "
        "that; `--method cascade` gives the best one all the same"
    ),
    "no_cascade_near": (
        "no cascade comes near its accuracy; `--method cascade` gives the best one all the same"
    ),
    # The search.
    "never_votes": "Unmeasured, with no votes: {labelers:list}.",
    "unmeasured": "Unmeasured, with no vote on a gold row outside the audit: {labelers:list}.",
    "unquoted": "Unmeasured, with no quoted error rate: {labelers:list}.",
    "few_labelers": "Too few labelers for a committee of {wanted}: the committee has {size}.",
    "shortlisted": (
        "Searched the {searched} most promising of {labelers:,} labelers; `--shortlist` changes "
        "that."
    ),
    "sampled": (
        "Compared the committees on {rows:,} random items; the winner's figures use them all. "
        "`--shortlist 0` compares on all."
    ),
    "infeasible": (
        "Skipped at least {count:#candidate} whose estimated error rates contradict the votes."
    ),
    "rates_contradict": (
        "No worst-case error: the members' estimated error rates contradict their votes. "
        "`--estimator pooled` always gives rates that fit."
    ),
    "no_worst_case": "No worst-case error: it is defined for committees, not for the {rule}.",
    "tied": (
        "Many committees are about tied: the {gold:#gold label} outside the audit cannot tell the "
        "best from at least {count} others, such as {example}. Other gold could well pick another."
    ),
    "cascade_falls_short": (
        "No cascade was found that is about as accurate as the weighted vote of all the labelers: "
        "this one's estimated error is {gap:.1%} of the items higher. `--method weighted` gives "
        "that vote, at the full price."
    ),
    # The rule and its labels.
    "against_every_vote": (
        "On {count:#item} the answer goes against every vote cast: those labelers' weights are "
        "negative, or too small to outweigh the commoner class."
    ),
    "votes_outweighed": (
        "On {count:#item} the answer goes against every vote cast, since the other evidence "
        "outweighs those votes."
    ),
    "text_may_help": (
        "The labelers alone leave an estimated {error:.0%} of the items wrong. Learning from the "
        "items' text too may be worth trying: `{options}`."
    ),
    "content_useless": "The rule does without the {content}, which did not help on the gold rows.",
    "content_unread": (
        "A {rule} does not read the {content}. `--method weighted` does, if that helps on the gold "
        "rows."
    ),
    "copies": "Exact copies, which add no evidence: {copies:list5}.",
    "all_flipped": (
        "Every labeler is flipped: each is wrong on most of the gold rows. The gold labels may be "
        "coded backwards."
    ),
    "class_without_votes": "No labeler ever votes {classes:list}, which the gold labels hold.",
    "few_unlabeled": "Only {count:#row} had no label.",
    "drawn_by_slice": (
        "Drew {rows:#row} from {slices:#slice} of {column}. This sample is for `votebound "
        "estimate`, and is no uniform sample of the file."
    ),
    "small_slices": "Took every row with no label of {slices:list}, as those are under {count:,}.",
    "old_gold_not_random": (
        "The present gold labels do not look like a random sample. Use only the new ones as gold, "
        "and pass the old ones as `--corrections FILE`."
    ),
    "numbered_rows": (
        "The table has no ids, so each id is a row's number, counted from 1 below the header."
    ),
    "no_habits": (
        "This rule was saved in format 1, which does not remember how its members vote, so no "
        "change in them can be seen."
    ),
    "review_rule": (
        "This rule comes from a review, whose guarantee does not cover new items. For a "
        "certificate, label a random sample of them, and pass it to `votebound check`."
    ),
    "check_without_gold": "No certificate: there are no gold labels. `--gold FILE` gives some.",
    "check_without_sample": (
        "No certificate: these true labels, such as a review's, were not drawn at random. "
        "`votebound sample` draws rows to label."
    ),
    "gold_reused": (
        "No certificate: the rule learned from these gold labels, so they would flatter it. "
        "`votebound sample` draws new rows to label."
    ),
    "no_probabilities": (
        "This committee was saved in rule format 1, which holds no probabilities. Run "
        "`votebound select` again to get them."
    ),
}
