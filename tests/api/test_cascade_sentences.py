"""A cascade's sentences, table and plot."""

import re
from dataclasses import replace
from xml.etree import ElementTree

import jinja2
import pytest
from msgspec import structs

from tests.core.rules.test_cascade import BANDED, FIELDS
from tests.tables import make_task
from votebound.views.cascade import frontier_chart, frontier_table, money, paragraphs
from votebound_core.saved_rule import rule_from_fields
from votebound_core.selection import select
from votebound_core.settings import Settings

NAMES = ("<b>&small", "medium", "large", "noisy")
TASK = make_task([0.15, 0.15, 0.12, 0.48], items=3000, gold=600, shared=0)[0]
TASK = replace(TASK, labelers=NAMES, prices=(0.001, 0.002, 0.02, 0.05))


@pytest.fixture(scope="module")
def result():
    return select(TASK, Settings())


def test_the_paragraphs_give_the_order_the_shares_and_the_money(result):
    text = " ".join(text for _, text in paragraphs(result))
    share = result.costs.reached[2]
    assert share == pytest.approx((TASK.votes[:, 0] != TASK.votes[:, 1]).mean(), abs=0.01)
    assert f"Ask large (0.02 an item) when the votes so far disagree: {share:.0%}" in text
    assert f"{money(3 + 20 * share)} for 1,000 items, against 73 to ask all 4" in text
    assert "never asked: noisy." in text


@pytest.mark.parametrize(
    ("going", "words"),
    [
        ({(1, 0)}, "when the votes so far are (y, x):"),
        ({(1, 0), (1, 2), (2, 0), (2, 1)}, "when the votes so far disagree:"),
        ({(1, 0), (1, 1), (1, 2), (2, 0)}, "when no class is yet 80% likely:"),
        ({(1, 0), (1, 1), (1, 2), (2, 2)}, "after 4 of the 6 common combinations"),
    ],
)
def test_the_description_fits_the_table(result, going, words):
    pairs = [(first, second) for first in (1, 2) for second in (0, 1, 2)]
    table = [[[0], False, []], [[1], True, []], [[2], True, []]]
    table += [[pair, pair in going, [[0, (5 + at) / 10.01]]] for at, pair in enumerate(pairs[:5])]
    table += [[pairs[5], pairs[5] in going, [[0, 0.99]]]]
    rule = rule_from_fields(FIELDS | {"table": table}).rule
    costs = structs.replace(result.costs, reached=(1, 0.5, 0.2))
    _, second, third, *_ = paragraphs(structs.replace(result, rule=rule, costs=costs))
    assert "unless a says x: 50%" in second[1]
    assert words in third[1]


@pytest.mark.parametrize(
    ("going", "cuts", "words"),
    [
        (
            [(0, 0), (1, 0), (1, 1)],
            {},
            "x with a confidence under 0.6, or y with a confidence under 0.9",
        ),
        ([(0, 0), (1, 0)], {"a": 5}, "x or y with a score between 4.4 and 5.6:"),
        ([(1, 0), (1, 1), (1, 2)], {}, "when a says y with any confidence:"),
        ([(0, 1)], {}, "when the vote of a and its confidence leave the class in doubt"),
    ],
)
def test_the_description_gives_the_limits_of_confidence(result, going, cuts, words):
    table = [[[[vote, band]], (vote, band) in going, []] for vote in (0, 1) for band in range(3)]
    rule = rule_from_fields(BANDED | {"table": table}).rule
    costs = structs.replace(result.costs, reached=(1, 0.5))
    reading = structs.replace(result.reading, cuts=cuts)
    assert (
        words in paragraphs(structs.replace(result, rule=rule, costs=costs, reading=reading))[1][1]
    )


def test_a_cost_from_the_table_as_the_limit_gets_that_cascade(result):
    _, _, rows, caption = frontier_table(result)
    assert [row[0] for row in rows].count("chosen") == 1
    assert "Only the chosen cascade is certified" in caption
    for _, cost, error, _ in (row for row in rows if row[0] == "cascade"):
        limited = select(TASK, Settings(max_cost=float(cost)))
        assert limited.costs.chosen.estimated_error <= float(error[:-1]) / 100 + 0.0005


def test_money():
    amounts = [0, 0.00001234, 0.5, 10, 12.345, 1234567.8]
    assert list(map(money, amounts)) == ["0", "0.0000123", "0.5", "10", "12.3", "1,234,568"]
    assert (money(12.31, up=True), money(0.3, up=True)) == ("12.4", "0.3")


@pytest.mark.parametrize("prices", [TASK.prices, None, (0, 0, 0, 0), (0, 1e-9, 1, 1e9)])
def test_the_plot_holds_every_point_and_keeps_names_as_text(prices):
    costs = select(replace(TASK, prices=prices), Settings(method="cascade")).costs
    chart = frontier_chart(costs)
    left, right, top, bottom = chart.frame
    for point in (*costs.frontier, *costs.singles, costs.committee, costs.ask_all):
        x, y = chart.place((point.cost, point.estimated_error))
        assert left <= x <= right
        assert top < y < bottom
    assert chart.place((0, 0.4))[1] < chart.place((0, 0.2))[1]  # a higher error is drawn higher
    pages = jinja2.Environment(loader=jinja2.PackageLoader("votebound.views"), autoescape=True)
    svg = ElementTree.fromstring(pages.get_template("chart.html").module.draw(chart))
    assert set(NAMES) < {re.sub(":.*", "", title.text) for title in svg.iter("title")}
