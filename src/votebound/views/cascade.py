"""A cascade in words and money: whom it asks and when, and its frontier of cost and error."""

from collections.abc import Mapping, Sequence
from math import floor, log10

import numpy as np

from votebound.views import Paragraphs, TextTable, charts
from votebound.views.charts import Axis, Chart, Style
from votebound_core.cascade.frontier import Costs, Point
from votebound_core.data.evidence import Evidence, confidences_of_table
from votebound_core.data.votes import NONE, Mask
from votebound_core.result import Result
from votebound_core.rules.cascade import CascadeRule, Prefix
from votebound_core.wording import counted, listed

DESCRIBED = 4  # members get a sentence each; the later ones share one
TABLE_ROWS = 8
FEW = 3  # combinations of votes can be named in a sentence
MOST_PLOTTED = 200  # single labelers, the most accurate first
MOST_NAMED = 12


def paragraphs(result: Result) -> Paragraphs:
    """Say whom to ask and when, what that costs, and who is not needed."""
    rule, costs = result.rule, result.costs
    assert isinstance(rule, CascadeRule) and costs is not None
    described = range(1, min(DESCRIBED, len(rule.members)))
    found = [
        ("Rule", _first(rule, costs)),
        *(("Then", _then(rule, costs, at, result.reading.cuts)) for at in described),
        ("Then", _later(rule, costs)),
        ("Rare votes", _rare(rule)),
        ("Cost", _cost(costs)),
        ("Cancel", _cancel(costs)),
    ]
    return [(label, text) for label, text in found if text]


def frontier_table(result: Result) -> TextTable:
    """List some cascades along the frontier, and two other rules to compare them with."""
    costs = result.costs
    assert costs is not None
    everyone = f"all {len(costs.singles):,}"
    rows = [
        *(
            _row("chosen" if point.chosen else "cascade", point, listed(point.labelers, 4))
            for point in _spread_out(costs)
        ),
        _row("committee", costs.committee, listed(costs.committee.labelers, 4)),
        _row("weighted vote", costs.ask_all, everyone),
    ]
    unit = "cost an item" if costs.priced else "calls an item"
    certified = "is certified"
    if result.certificate.certified_error is None:
        certified = "can be certified, and here it is not"
    caption = (
        f"Only the chosen cascade {certified}. These errors are the label model's estimates, which "
        "compare the rules but may be off. `--max-cost` picks another cascade. The "
        "committee is the best majority vote found by adding one member at a time."
    )
    return TextTable("Cost and error", ["rule", unit, "estimated error", "labelers"], rows, caption)


def frontier_chart(costs: Costs) -> Chart:
    """Plot estimated error against cost, for the cascades and the other ways to label."""
    singles = sorted(costs.singles, key=lambda single: single.estimated_error)[:MOST_PLOTTED]
    everything = (*costs.frontier, *singles, costs.committee, costs.ask_all)
    errors = [point.estimated_error for point in everything]
    dearest = costs.ask_all.cost or 1
    # The scale of cost is about linear up to the chosen cascade, and logarithmic beyond.
    bend = max(costs.chosen.cost / 2, dearest / 1000)
    measure = "mean cost for an item" if costs.priced else "mean calls for an item"
    lowest = max(0, min(errors) - 0.005)
    chart = Chart(
        f"Estimated error against {measure}",
        Axis(measure, 0, dearest, money, log_above=bend),
        Axis("estimated error", lowest, max(errors) + 0.01, charts.share_text, log_above=0.02),
        height=320,
    )

    def mark(point: Point, style: Style, kind: str, name: str) -> None:
        tooltip = f"{name}: {money(point.cost)}, {point.estimated_error:.1%}"
        chart.draw([_position(point)], style, kind, tooltip)

    ring = Style(charts.BLUE, marker=charts.RING, hollow=True)
    mark(costs.chosen, ring, "chosen", f"Chosen ({listed(costs.chosen.labelers, 4)})")
    line = Style(charts.BLUE, line=2, marker=charts.DOT)
    chart.draw(map(_position, costs.frontier), line, "cascades")
    kind = "one labeler"
    if len(singles) < len(costs.singles):
        kind += f" (the best {len(singles)} of {len(costs.singles):,})"
    for single in singles:
        mark(single, Style(charts.GREY, marker=charts.CIRCLE), kind, single.labelers[0])
    committee = f"Committee ({listed(costs.committee.labelers, 13)})"
    mark(costs.committee, Style(charts.ORANGE, marker=charts.DIAMOND), "committee", committee)
    square = Style(charts.GREEN, marker=charts.SQUARE)
    mark(costs.ask_all, square, "weighted vote of all", "Weighted vote of all")
    for single in singles[:MOST_NAMED]:
        chart.label(_position(single), single.labelers[0])
    return chart


def _position(point: Point) -> charts.XY:
    return point.cost, point.estimated_error


def money(amount: float, up: bool = False) -> str:
    """An amount to three digits or to the unit, with no exponent, and perhaps rounded up."""
    if not amount:
        return "0"
    places = max(0, 2 - floor(log10(amount)))
    if up:
        amount = float(np.ceil(amount * 10.0**places - 1e-9)) / 10.0**places
    text = f"{amount:,.{places}f}"
    return text.rstrip("0").rstrip(".") if places else text


def _first(rule: CascadeRule, costs: Costs) -> str:
    first = _member(rule, costs, 0)
    if len(rule.members) == 1:
        return f"Cascade of one labeler. Ask {first} about every item, and nobody else."
    return f"Cascade of {len(rule.members)} labelers. First ask {first} about every item."


def _then(rule: CascadeRule, costs: Costs, at: int, cuts: Mapping[str, float]) -> str:
    member, share = _member(rule, costs, at), costs.reached[at]
    if share == 1:
        return f"Ask {member} about every item too."
    if share == costs.reached[at - 1]:
        return f"Ask {member} about those same items."
    if at > 1:
        when = _after_votes(rule, at)
    elif rule.steps[0].bands:
        when = _after_first_confidence(rule, cuts.get(rule.members[0]))
    else:
        when = _after_first_vote(rule)
    return f"Ask {member} {when}: {_share(share)} of the items."


def _later(rule: CascadeRule, costs: Costs) -> str:
    later = zip(rule.members[DESCRIBED:], costs.reached[DESCRIBED:], strict=True)
    shares = ", then ".join(f"{name} ({_share(share)} of the items)" for name, share in later)
    return shares and f"While an item is still in doubt, go on to {shares}."


def _rare(rule: CascadeRule) -> str:
    if len(rule.members) < 3 or not any(step.stop_at for step in rule.steps[1:]):
        return ""
    return (
        "If an item gets a combination of votes that was rare or absent in this file, the next "
        "labeler is asked for as long as its class is in doubt."
    )


def _after_first_vote(rule: CascadeRule) -> str:
    """Say which of the first member's votes go on. These are few, so the rule is tried on each."""
    every_vote = np.array([[*range(len(rule.answers)), NONE]], np.int8).T
    *by_class, silent = rule.undecided(Evidence(every_vote))
    going = [name for name, goes in zip(rule.answers, by_class, strict=True) if goes]
    stopping = [name for name in rule.answers if name not in going]
    first = rule.members[0]
    if not going:
        return f"when {first} gives no vote"
    if not stopping:
        return f"whenever {first} gives a vote"
    if len(stopping) < len(going):
        return f"unless {first} says {_either(stopping)}{'' if silent else ' or gives no vote'}"
    return f"when {first} says {_either(going)}{' or gives no vote' if silent else ''}"


def _after_first_confidence(rule: CascadeRule, cut: float | None) -> str:
    """Say how unsure the first member must be. With a `cut`, it gives a score."""
    first, bands = rule.members[0], rule.steps[0].bands
    assert bands is not None

    def limit(going: Mask) -> str | None:
        """Word the bands that go on, unless they are other than the lowest ones."""
        count = int(going.sum())
        if not going[:count].all():
            return None
        if count == len(going):
            return "with any confidence" if cut is None else "with any score"
        edge = bands.edges[count - 1]
        if cut is None:
            return f"with a confidence under {edge:.10g}"
        return f"with a score between {cut - edge:.10g} and {cut + edge:.10g}"

    lowest = [np.nextafter(bands.edges[0], -np.inf), *bands.edges]  # a confidence in each band
    votes = np.arange(len(rule.answers), dtype=np.int8).repeat(len(lowest))[:, None]
    confidences = confidences_of_table(np.tile(lowest, len(rule.answers))[:, None])
    goes = rule.undecided(Evidence(votes, confidences)).reshape(len(rule.answers), -1)
    by_limit: dict[str | None, list[str]] = {}
    for name, going in zip(rule.answers, goes, strict=True):
        if going.any():
            by_limit.setdefault(limit(going), []).append(name)
    if not by_limit:
        return f"when {first} gives no vote or no confidence"
    if None in by_limit or len(by_limit) > FEW:
        return f"when the vote of {first} and its confidence leave the class in doubt"
    parts = (f"{_either(names)} {words}" for words, names in by_limit.items())
    return f"when {first} says {', or '.join(parts)}"


def _after_votes(rule: CascadeRule, asked: int) -> str:
    """Return the simplest description that fits every line of the table with so many votes."""
    lines = [line for line in rule.table if len(line.votes) == asked]
    going = [line for line in lines if line.go_on]
    stopping = [line for line in lines if not line.go_on]
    if not lines:
        return f"when no class is yet {rule.steps[asked - 1].stop_at:.0%} likely"
    if not going:
        return "after some rare combinations of votes"
    if not stopping:
        return f"after every common vote of {rule.members[asked - 1]}"
    if all(line.go_on == _disagree_or_missing(line) for line in lines):
        missing = any(NONE in line.votes for line in lines)
        return f"when the votes so far disagree{' or one is missing' if missing else ''}"
    has_bands = any(step.bands for step in rule.steps[:asked])
    if len(going) <= FEW and not has_bands:
        return f"when the votes so far are {_either([_votes(rule, line) for line in going])}"
    percent = floor(100 * max(map(_top, going))) + 1
    if percent <= 100 * min(map(_top, stopping)):
        return f"when no class is yet {percent}% likely"
    if has_bands:
        return "when the votes so far and their confidences leave the class in doubt"
    example = _votes(rule, min(going, key=_top))
    return f"after {len(going)} of the {len(lines)} common combinations of votes, such as {example}"


def _cost(costs: Costs) -> str:
    cost, full = costs.chosen.cost, costs.ask_all.cost
    everyone = "the one labeler" if len(costs.singles) == 1 else f"all {len(costs.singles):,}"
    unit = "" if costs.priced else " calls"
    text = f"{money(1000 * cost)}{unit} for 1,000 items, against {money(1000 * full)} to ask"
    text += f" {everyone}: {_share(cost / full)} of the full price." if full else f" {everyone}."
    if costs.max_cost is None:
        return text
    return f"{text} That is {money(cost)} for an item, within the limit of {costs.max_cost:.12g}."


def _cancel(costs: Costs) -> str:
    if len(costs.singles) == 1:
        return ""
    if not (unused := costs.unused):
        return "Nobody: every labeler is asked about some items."
    verb = "is" if len(unused) == 1 else "are"
    return f"{counted(len(unused), 'labeler')} {verb} never asked: {listed(unused, 12)}."


def _spread_out(costs: Costs) -> list[Point]:
    """Return the frontier's ends, its chosen point, and others evenly between."""
    places = np.linspace(0, len(costs.frontier) - 1, TABLE_ROWS - 1).round().astype(int).tolist()
    return [point for at, point in enumerate(costs.frontier) if point.chosen or at in places]


def _row(name: str, point: Point, labelers: str) -> list[str]:
    # The other cascades' costs are rounded up, so that each as `--max-cost` admits its row.
    return [name, money(point.cost, up=name == "cascade"), f"{point.estimated_error:.1%}", labelers]


def _member(rule: CascadeRule, costs: Costs, at: int) -> str:
    name, price = rule.members[at], rule.steps[at].price
    if not costs.priced:
        return name
    return f"{name} ({money(price)} an item)" if price else f"{name} (free)"


def _share(share: float) -> str:
    if 0 < share < 0.001:
        return "under 0.1%"
    if 0.999 < share < 1:
        return "over 99.9%"
    return f"{share:.1%}" if 0 < share < 0.1 or 0.99 < share < 1 else f"{share:.0%}"


def _either(names: Sequence[str]) -> str:
    if len(names) > 2 * FEW:
        return f"{', '.join(names[:FEW])} or one of {len(names) - FEW} other classes"
    return " or ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _votes(rule: CascadeRule, line: Prefix) -> str:
    return f"({', '.join([*rule.answers, 'no vote'][vote] for vote in line.votes)})"


def _disagree_or_missing(line: Prefix) -> bool:
    return len(set(line.votes)) > 1 or NONE in line.votes


def _top(line: Prefix) -> float:
    return max((share for _, share in line.likely), default=0.0)
