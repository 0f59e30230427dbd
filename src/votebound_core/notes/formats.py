"""The sentences of the notes on file formats and on other tools' exports."""

SENTENCES: dict[str, str] = {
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
    "truth_as_votes": (
        "Read {count:#annotation} by {labelers:list} as votes in spite of the mark of ground "
        "truth, which Label Studio puts on all that it imports. If those are true labels, pass "
        "them in a file with `--corrections`."
    ),
    "work_left_out": "Left out {count:,} of {total:#answer} as {status}.",
}
