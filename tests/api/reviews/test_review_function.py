"""`votebound.review`."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import votebound
from tests.tables import make_task

TASK, TRUTH = make_task([0.25] * 5, items=500)
FRAME = pd.DataFrame(TASK.votes, columns=list("abcde"))
NEAR_TARGET = 0.14  # one run may miss 10% by a little, and labels on the wrong rows by a lot


def by_position(ids):
    return TRUTH[ids]


def error(result):
    return np.mean(result.labels["prediction"].to_numpy() != TRUTH)


def test_an_array_is_asked_about_by_position(real_model):
    asked = []
    result = votebound.review(TASK.votes, 0.1, ask=lambda ids: asked.extend(ids) or TRUTH[ids])
    assert (result.status, result.certified_error, result.confidence) == ("done", 0.1, 0.95)
    assert result.human_labels == len(set(asked)) <= len(asked) == result.looks < 350
    assert list(result.labels["id"]) == list(range(500))
    assert error(result) < NEAR_TARGET


@pytest.mark.parametrize(
    "index",
    [
        pd.RangeIndex(500),
        pd.Index(np.arange(500)[::-1]),
        pd.Index(np.arange(500) * 7 + 3),
        pd.Index([f"{n:04}" for n in range(500)], name="doc"),
        pd.date_range("2020-01-01", periods=500),
        pd.MultiIndex.from_product([range(50), list("abcdefghij")]),
    ],
)
def test_a_frame_is_asked_about_by_its_index(index):
    truth = pd.Series(TRUTH, index)
    result = votebound.review(FRAME.set_axis(index), "10%", ask=lambda ids: truth.loc[ids][::-1])
    assert result.labels.index.equals(index)
    assert error(result) < NEAR_TARGET


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame])
def test_a_column_of_ids_keeps_its_values(make):
    truth = {1000 - n: label for n, label in enumerate(TRUTH)}
    frame = make({"id": list(truth), **FRAME.to_dict("list")})
    result = votebound.review(frame, 0.1, ask=lambda ids: {name: truth[name] for name in ids})
    assert list(result.labels["id"]) == list(truth)
    assert error(result) < NEAR_TARGET


def test_a_long_frame_is_asked_about_by_item():
    long = FRAME.reset_index(names="item").melt("item", var_name="worker", value_name="vote")
    labels = votebound.review(long, 0.1, ask=by_position).labels
    assert np.mean(labels["prediction"] != TRUTH[labels["id"]]) < NEAR_TARGET


@pytest.mark.parametrize(
    "gold",
    [
        TASK.gold,
        [None if label < 0 else str(label) for label in TASK.gold],
        dict(enumerate(TRUTH[:120])),
        pd.Series(TRUTH[:120])[::-1],
        pd.DataFrame({"id": range(120), "label": TRUTH[:120]}),
    ],
)
def test_gold_in_any_form_is_used_and_not_asked_for(gold):
    asked = []
    result = votebound.review(FRAME, 0.1, lambda ids: asked.extend(ids) or TRUTH[ids], gold=gold)
    assert min(asked) >= 120 and result.human_labels == 120 + len(set(asked))
    assert list(result.labels["prediction"][:120]) == list(TRUTH[:120])


@pytest.mark.parametrize("folder", [False, True])
@pytest.mark.parametrize("failure", [TimeoutError, KeyboardInterrupt])
def test_after_ask_raises_the_loop_goes_on_with_nothing_lost(folder, failure, tmp_path):
    answered, out = [], tmp_path if folder else None

    def ask(ids, limit=None):
        for name in ids:
            if len(answered) == limit:
                raise failure
            answered.append(name)
            yield TRUTH[name]

    with pytest.raises(failure) as caught:
        votebound.review(FRAME, 0.1, lambda ids: ask(ids, 40), out=out)
    so_far = caught.value.review
    assert (so_far.status, so_far.human_labels, so_far.labels) == ("waiting", 40, None)
    result = votebound.review(FRAME, 0.1, ask, out=out, resume=None if folder else so_far)
    assert (len(answered), len(set(answered))) == (result.looks, result.human_labels)
    assert result.labels.equals(votebound.review(FRAME, 0.1, by_position).labels)


def test_an_error_after_the_last_answer_of_the_audit_does_not_end_the_review(team):
    def ask(ids):
        yield from map(team.truth.get, ids)
        raise TimeoutError

    team.until("audit")
    with pytest.raises(TimeoutError) as caught:
        votebound.review(team.file, 0.1, ask, out=team.out)
    assert (caught.value.review.stage, (team.out / "labels.csv").exists()) == ("rest", False)


def test_the_function_and_the_command_share_a_folder(team):
    def twice(ids):
        calls.append(ids)
        return [team.truth[name] if len(calls) < 3 else None for name in ids]

    calls = []
    team.write("batch-1.csv", team.filled(team.run()["batch"])[:20])
    result = votebound.review(team.file, 0.1, twice, out=team.out)
    assert (result.status, len(calls[0])) == ("waiting", 10)
    assert list(team.read(result.batch)["id"]) == calls[-1]
    done, result = team.until(), votebound.review(team.file, 0.1, out=team.out)
    del done["notes"]  # which name keywords in place of options
    assert {name: getattr(result, name) for name in done} == done
    assert list(result.labels["prediction"]) == list(team.read("labels.csv")["prediction"])


def test_a_typo_from_ask_names_the_keyword_and_keeps_the_other_labels():
    with pytest.raises(votebound.InputError, match="new_class='7'") as caught:
        votebound.review(FRAME, 0.1, lambda ids: [7, "?", *TRUTH[ids[2:]]])
    assert (caught.value.review.human_labels, caught.value.review.undecidable) == (29, 1)


@pytest.mark.parametrize(
    ("ask", "words"),
    [
        (lambda ids: TRUTH[ids[1:]], "returned 29 labels; .* 30 labels"),
        (lambda ids: iter(TRUTH[ids[1:]]), "returned 29 labels; .* 30 labels"),
        (lambda ids: iter(TRUTH), "returned 500 labels; .* 30 labels"),
        (lambda ids: {"other": 1}, "not asked"),
        (lambda ids: None, "type NoneType"),
    ],
)
def test_labels_that_may_not_match_their_ids_are_refused(ask, words):
    with pytest.raises(votebound.InputError, match=words) as caught:
        votebound.review(FRAME, 0.1, ask)
    assert caught.value.review.human_labels == 0


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"target_error": 5}, "`target_error`"),
        ({"confidence": 95}, "`confidence`"),
        ({"ask": None}, "pass a function"),
        ({"gold": [0, 1]}, "500 labels"),
        ({"gold": {900: 1}}, "not an id"),
        ({"labelrs": "a"}, "try 'labelers'"),
    ],
)
def test_bad_options_are_named_as_keywords(options, words):
    with pytest.raises(votebound.InputError, match=words):
        votebound.review(FRAME, **{"target_error": 0.1, "ask": by_position} | options)


@pytest.mark.parametrize("form", [dict, pd.Series])
def test_labels_by_id_may_leave_some_ids_for_later(form):
    result = votebound.review(FRAME, 0.1, lambda ids: form({at: TRUTH[at] for at in ids[::-2]}))
    assert result.labels.equals(votebound.review(FRAME, 0.1, by_position).labels)


def test_a_series_made_from_a_list_is_taken_in_order():
    assert error(votebound.review(FRAME, 0.1, lambda ids: pd.Series(TRUTH[ids]))) < NEAR_TARGET


def test_an_index_that_repeats_is_refused():
    with pytest.raises(votebound.InputError):
        votebound.review(FRAME.set_axis(np.arange(500) // 2), 0.1, by_position)


def test_an_array_has_the_same_ids_in_its_folder(tmp_path):
    asked = []
    votebound.review(TASK.votes, 0.1, lambda ids: asked.append(ids) or TRUTH[ids], out=tmp_path)
    assert list(pd.read_csv(tmp_path / "batch-1.csv")["id"]) == asked[0]
