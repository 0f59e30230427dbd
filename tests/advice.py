"""The options that a message suggests, as a user would paste them."""

import re
import shlex

REPEATABLE = ("ignore", "where", "abstain")
LISTS = ("labelers", "classes", "counts", "scores")
SWITCHES = ("join", "random_gold", "trust_labels")


def keywords_of(options):
    """Turn options into keywords, or into None if one is only mentioned and has no value."""
    words, found = shlex.split(options), {}
    while words:
        flag, equals, value = words.pop(0).partition("=")
        name = flag[2:].replace("-", "_")
        if name in SWITCHES:
            found[name] = True
            continue
        if not equals:
            if not words or words[0] in ("FILE", "COLUMN", "VALUE", "NAME"):
                return None
            value = words.pop(0)
        if name in REPEATABLE:
            found[name] = (*found.get(name, ()), value)
        elif name in LISTS:
            found[name] = tuple(value.split(","))
        else:
            found[name] = float(value) if name == "threshold" else value
    return found


def advice_in(error):
    """Return the keywords for each suggestion in an error or its message."""
    spans = re.findall(r"`(--[^`]+)`", getattr(error, "message", error))
    return list(filter(None, map(keywords_of, spans)))
