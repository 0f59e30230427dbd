"""The chart kit's ticks and labels."""

import pytest

from votebound.views.cascade import money
from votebound.views.charts import BLUE, CIRCLE, Axis, Chart, Style, share_text


@pytest.mark.parametrize(
    ("axis", "texts"),
    [
        (Axis("", 0, 2000), ["0", "500", "1,000", "1,500", "2,000"]),
        (Axis("", 0, 2.2), ["0", "1", "2"]),
        (Axis("", 0.71, 0.93, share_text), ["75%", "80%", "85%", "90%"]),
    ],
)
def test_a_linear_axis_has_round_ticks(axis, texts):
    assert [text for _, text in Chart("", axis, axis).x_ticks()] == texts


def test_a_log_axis_has_zero_and_the_powers_of_ten():
    axis = Axis("", 0, 1000, money, log_above=1)
    ticks = {text: at for at, text in Chart("", axis, axis).x_ticks()}
    assert ticks["0"] < ticks["1"] < ticks["10"]
    assert ticks["1,000"] - ticks["100"] == pytest.approx(ticks["100"] - ticks["10"], rel=0.05)


def test_a_label_covers_no_marker_and_no_other_label():
    chart = Chart("", Axis("", 0, 100), Axis("", 0, 100))
    chart.draw([(50, 50), (55, 50)], Style(BLUE, marker=CIRCLE))
    chart.label((50, 50), "first name")
    chart.label((50, 50), "second name")
    assert [label[2:] for label in chart.labels] == [("end", "first name")]
