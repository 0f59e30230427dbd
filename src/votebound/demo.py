"""Made-up tasks with known truth: one of correlated labelers, and one of messages with text."""

import numpy as np

from votebound_core.data.evidence import confidences_of_table
from votebound_core.data.task import Roles, Task
from votebound_core.data.texts import PlainTexts
from votebound_core.data.votes import NONE, Codes

# Labelers of one family share most of their mistakes: (family, how many, error rate).
FAMILIES = (
    ("llm", 7, 0.27),
    ("rule", 4, 0.30),
    ("classifier", 2, 0.14),
    ("crowd", 1, 0.13),
    ("neighbours", 1, 0.15),
)
SHARED = 0.85  # how often a labeler errs or not together with its family


def synthetic_task(items: int = 4000, gold: int = 400, seed: int = 0) -> tuple[Task, Codes]:
    """Return a two-class task with `gold` random items labeled, and every item's truth."""
    rng = np.random.default_rng(seed)
    truth = (rng.random(items) < 0.45).astype(np.int8)
    columns = {}
    for family, count, error in FAMILIES:
        together = rng.random(items) < error
        for number in range(1, count + 1):
            wrong = np.where(rng.random(items) < SHARED, together, rng.random(items) < error)
            columns[f"{family}_{number}" if count > 1 else family] = truth ^ wrong
    columns["backwards"] = truth ^ (rng.random(items) < 0.84)  # has its classes the wrong way round
    labels = np.where(rng.permutation(items) < gold, truth, NONE).astype(np.int8)
    votes = np.column_stack(list(columns.values()))
    return Task("demo", tuple(columns), ("ham", "spam"), votes, labels), truth


# A message belongs to the team of the first problem that it names.
# Each team's problems are every pairing of its subjects with its complaints.
PROBLEMS = {
    "account": (
        "my password|the reset link|the login page|my username|the sign-in code|my profile|"
        "the verification email|my saved address|two-step verification|the security question",
        "does not work|is being rejected|has stopped working|keeps failing|was changed without "
        "my knowledge|shows an error|has expired|is locked|is missing|looks wrong",
    ),
    "billing": (
        "the invoice|my refund|the monthly fee|the receipt|my card payment|the discount|"
        "the sales tax|my gift voucher|the total|the direct debit",
        "is too high|was applied twice|does not match the quote|is in the wrong currency|has "
        "not been processed|was declined|has expired|keeps failing|is missing|looks wrong",
    ),
    "delivery": (
        "my parcel|the box|the replacement|my order|the package|the second shipment|"
        "the crate|my return|the envelope|the pallet",
        "never arrived|came a week late|was left in the rain|is stuck at the depot|went to "
        "another house|arrived crushed|was opened on the way|is locked in a van|is missing|"
        "was sent twice",
    ),
}
KEYWORDS = {"account": ("password", "login"), "billing": ("invoice",), "delivery": ("parcel",)}
GREETINGS = ("", "Hello. ", "Good morning. ", "Hi there. ", "This is my second message. ")
CLOSINGS = ("", " Please help.", " Thank you.", " Can you look into it?", " This is urgent.")
TWO_PROBLEMS = 0.3  # the share of the messages that go on to a second problem
MESSAGE_GUIDE = """\
These support messages are made up. Which team should answer each one?

- **account**: signing in, passwords, codes, the profile and its saved address.
- **billing**: invoices, payments, refunds, fees, discounts and vouchers.
- **delivery**: parcels, orders, returns and replacements.

If a message names two problems, the **first** one decides.

You will not have to label them all. votebound stops once it can certify the rest.
"""


def message_task(items: int = 3000, gold: int = 200, seed: int = 0) -> tuple[Task, Codes]:
    """Return support messages, labeled by an LLM with a confidence and by a few keyword rules."""
    rng = np.random.default_rng(seed)
    classes = tuple(PROBLEMS)
    truth, second = rng.integers(len(classes), size=(2, items)).astype(np.int8)
    has_two = rng.random(items) < TWO_PROBLEMS
    texts = [
        rng.choice(GREETINGS)
        + _problem(rng, classes[first])
        + (f" {_problem(rng, classes[other])}" if two else "")
        + rng.choice(CLOSINGS)
        for first, other, two in zip(truth, second, has_two, strict=True)
    ]
    one_hot = np.eye(len(classes))
    leanings = 2.2 * one_hot[truth] + has_two[:, None] * one_hot[second]
    odds = np.exp(leanings + rng.normal(size=leanings.shape))
    columns = {"llm": odds.argmax(axis=1)}
    for code, name in enumerate(classes):
        for word in KEYWORDS[name]:
            columns[f"has_{word}"] = np.where([word in text for text in texts], code, NONE)
    confidences = np.full((items, len(columns)), np.nan)
    confidences[:, 0] = (odds.max(axis=1) / odds.sum(axis=1)).round(2)
    task = Task(
        "messages",
        tuple(columns),
        classes,
        np.column_stack(list(columns.values())).astype(np.int8),
        np.where(rng.permutation(items) < gold, truth, NONE).astype(np.int8),
        confidences=confidences_of_table(confidences),
        texts=PlainTexts.of(texts),
        roles=Roles(confidences=("llm_confidence",), text=("text",)),
        item_columns={"text": texts},
    )
    return task, truth


def _problem(rng: np.random.Generator, team: str) -> str:
    subject, complaint = (rng.choice(options.split("|")) for options in PROBLEMS[team])
    return f"{subject.capitalize()} {complaint}."
