"""The sentences of the notes on a review."""

SENTENCES = {
    "batch_unread": "{names:list} cannot be read. Save a batch as .csv or .xlsx.",
    "batch_rewritten": (
        "No file in the folder held {count:#row} of batch {batch}, so they are now in {name}."
    ),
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
    "review_page_kept": "report.html has been edited, so it was left as it is and is out of date.",
    "many_undecidable": (
        "{share:.0%} of the rows so far were undecidable. They count as wrong, and so may put the "
        "target out of reach. If they are a kind of their own, give them a class, and confirm it "
        "with `--new-class NAME`."
    ),
    "target_exceeded": (
        "The limit is above the target because of {count:#undecidable row}, which count as wrong. "
        "To reach the target, give at least {excess:,} of them a class in their batches."
    ),
}
