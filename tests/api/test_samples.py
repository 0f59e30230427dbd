"""A sample remembers how it was drawn, and its labels land only on their own items."""

from collections import defaultdict

import numpy as np
import pandas as pd
import pytest
from scipy.stats import beta

import votebound
from benchmarks import samples
from benchmarks.samples import HABITS, blank, filled_sample, made_up
from votebound import CommitteeClassifier, InputError
from votebound_io.options import ReadOptions
from votebound_io.tasks import read_task

HARD = np.random.default_rng(0).random(1500) < 0.16
TABLE, TRUTH = made_up(np.random.default_rng(1), HARD)
SAMPLE = filled_sample(TABLE, TRUTH, seed=0)
SKIPPED = HARD[SAMPLE.index] & (np.arange(200) < 199)
TEXTS = TABLE.drop(columns="id").assign(text=[f"Item number {row}" for row in range(1500)])


def read(table, gold, **options):
    return read_task(table, ReadOptions(gold=gold, **options))


def skipped_rows(task):
    return [] if task.skipped is None else np.flatnonzero(task.skipped).tolist()


def bound(gold, table=TABLE, **options):
    return votebound.bound(table, ["a", "b", "c"], gold=gold, **options)


@pytest.mark.parametrize("record", [True, False])
@pytest.mark.parametrize("mark", [None, "?", "Undecidable", "NA"])
def test_a_drawn_row_with_no_answer_counts_against_the_audit(mark, record):
    sample = SAMPLE if record else SAMPLE.drop(columns="drawn")
    gold = sample.assign(label=sample["label"].mask(SKIPPED, mark))
    assert skipped_rows(read(TABLE, gold)) == sorted(SAMPLE.index[SKIPPED])
    whole, result = bound(sample), bound(gold)
    errors = result["audit_errors"]
    assert result["audit_rows"] == 100
    assert errors > whole["audit_errors"]
    assert result["certified_error"] == pytest.approx(beta.ppf(0.95, errors + 1, 100 - errors))
    assert f"The sample has {SKIPPED.sum()} rows with no answer" in " ".join(result["notes"])


def test_every_figure_by_class_allows_for_any_answer_on_the_skipped_rows():
    cautious = bound(blank(SAMPLE, SKIPPED))["by_class"]
    for answer in "01":
        gold = SAMPLE.assign(label=SAMPLE["label"].mask(SKIPPED, answer))
        for ours, theirs in zip(cautious, bound(gold)["by_class"], strict=True):
            assert all(ours[key] <= theirs[key] for key in ours if key.endswith("_low"))
            assert ours["share_high"] >= theirs["share_high"]


def test_a_label_that_the_stated_classes_lack_is_a_skipped_row():
    gold = SAMPLE.assign(label=SAMPLE["label"].mask(SKIPPED, "no idea"))
    assert skipped_rows(read(TABLE, gold, classes=("0", "1"))) == sorted(SAMPLE.index[SKIPPED])


@pytest.mark.parametrize("record", [True, False])
@pytest.mark.parametrize("mark", [None, "NA"])
def test_an_unfinished_sample_keeps_its_certificate(record, mark):
    sample = SAMPLE if record else SAMPLE.drop(columns="drawn")
    gold = sample.assign(label=sample["label"].mask(np.arange(200) >= 120, mark))
    result, shorter = bound(gold), bound(SAMPLE[["id", "label"]][:120])
    assert (result["audit_rows"], result["certified_error"]) == (60, shorter["certified_error"])
    assert "end of the sample, 80 rows" in " ".join(result["notes"])


def test_a_mark_at_the_end_is_a_skipped_row():
    gold = SAMPLE.assign(label=SAMPLE["label"].mask(np.arange(200) >= 198, "?"))
    assert skipped_rows(read(TABLE, gold)) == sorted(SAMPLE.index[198:])


def test_sorting_or_splitting_a_sample_changes_nothing():
    gold = blank(SAMPLE, SKIPPED | (np.arange(200) >= 150))
    expected = skipped_rows(read(TABLE, gold))
    assert 10 < len(expected) < 40
    for form in (gold.sort_values("label"), gold.sort_values("id"), (gold[::2], gold[1::2])):
        assert skipped_rows(read(TABLE, form)) == expected


def test_a_sorted_file_without_a_record_hides_no_skipped_row():
    gold = blank(SAMPLE, SKIPPED).sort_values("label")[["id", "label"]]
    assert skipped_rows(read(TABLE, gold)) == sorted(SAMPLE.index[SKIPPED])


def test_deleted_rows_count_as_skipped():
    task = read(TABLE, SAMPLE[~SKIPPED])
    assert len(skipped_rows(task)) == SKIPPED.sum()
    assert (task.gold[task.skipped] == -1).all()
    assert bound(SAMPLE[~SKIPPED])["audit_rows"] == 100


def test_a_file_of_every_item_is_no_draw_but_its_marks_count():
    labels = pd.Series(None, TABLE.index, object)
    labels[SAMPLE.index] = SAMPLE["label"]
    gold = TABLE[["id"]].assign(label=labels)
    assert skipped_rows(read(TABLE, gold)) == []
    assert skipped_rows(read(TABLE, gold.fillna("?"))) == []
    gold.loc[SAMPLE.index[SKIPPED], "label"] = "?"
    assert skipped_rows(read(TABLE, gold)) == sorted(SAMPLE.index[SKIPPED])
    assert skipped_rows(read(TABLE.assign(label=gold["label"]), ())) == sorted(
        SAMPLE.index[SKIPPED]
    )
    model = CommitteeClassifier(method="weighted").fit(TABLE, gold["label"])
    assert model.audit_rows_ == 100


def test_a_sample_that_is_merged_into_the_votes_keeps_its_record():
    merged = TABLE.merge(blank(SAMPLE, SKIPPED), how="left", on="id")
    task = read(merged, ())
    assert (skipped_rows(task), task.labelers) == (sorted(SAMPLE.index[SKIPPED]), tuple("abcde"))


def test_a_correction_answers_a_skipped_row():
    result = bound(blank(SAMPLE, SKIPPED), corrections=SAMPLE[SKIPPED][["id", "label"]])
    assert result["certified_error"] == bound(SAMPLE)["certified_error"]


def test_rows_that_were_added_to_a_sample_are_corrections():
    others = np.setdiff1d(np.flatnonzero(HARD), SAMPLE.index)[:30]
    added = pd.DataFrame({"id": others, "label": TRUTH[others].astype(str)})
    task = read(TABLE, pd.concat([SAMPLE, added], ignore_index=True))
    assert np.flatnonzero(task.gold >= 0).tolist() == sorted(SAMPLE.index)
    assert np.flatnonzero(task.corrections >= 0).tolist() == others.tolist()


def test_a_second_sample_does_not_draw_the_skipped_rows_and_both_can_share_a_file():
    first = blank(SAMPLE, SKIPPED)
    assert len(votebound.sample(TABLE, 1500, gold=first)) == 1300
    second = blank(filled_sample(TABLE, TRUTH, 0, gold=first), np.arange(200) >= 50)
    task = read(TABLE, pd.concat([second, first], ignore_index=True))
    assert (task.drawn().sum(), skipped_rows(task)) == (250, sorted(SAMPLE.index[SKIPPED]))


GROUPED = TABLE.assign(
    query=[f"query {row // 15}" for row in range(1500)], day=np.arange(1500) % 97
)
BY_GROUP = filled_sample(GROUPED, TRUTH, 0, group="query")


def test_a_sample_by_groups_brings_its_groups():
    result, stated = bound(BY_GROUP, GROUPED), bound(BY_GROUP, GROUPED, group="query")
    assert result["certified_error"] == stated["certified_error"]
    assert "each counting equally" in " ".join(result["notes"])
    renamed = GROUPED.rename(columns={"query": "topic"})
    assert bound(BY_GROUP, renamed, group="topic")["certified_error"] == stated["certified_error"]


@pytest.mark.parametrize(
    ("gold", "options", "cause"),
    [
        (BY_GROUP, {"ignore": "query"}, "the votes have no such column"),
        (BY_GROUP, {"group": "day"}, "can certify nothing about groups of 'day'"),
        (BY_GROUP[5:], {}, "lacks 5 of the rows"),
    ],
)
def test_a_sample_by_groups_that_cannot_be_used_so_is_refused(gold, options, cause):
    with pytest.raises(InputError, match=cause):
        bound(gold, GROUPED, **options)


def labels_by_text(table, gold):
    task = read(table, gold)
    return {text: code for text, code in zip(table["text"], task.gold, strict=True) if code >= 0}


@pytest.mark.parametrize("record", [True, False])
@pytest.mark.parametrize("change", ["deleted", "added", "sorted"])
def test_gold_follows_its_text_when_the_rows_move(change, record):
    gold = filled_sample(TEXTS, TRUTH, 0).drop(columns=[] if record else "drawn")
    spare = np.setdiff1d(np.arange(700, 1500), gold.index)[0]
    table = {
        "deleted": TEXTS.drop(spare),
        "added": pd.concat([TEXTS[:spare], TEXTS[:1].assign(text="New"), TEXTS[spare:]]),
        "sorted": TEXTS.sort_values("text"),
    }[change].reset_index(drop=True)
    assert labels_by_text(table, gold) == labels_by_text(TEXTS, gold)


def test_a_text_that_was_edited_keeps_its_row():
    gold = filled_sample(TEXTS, TRUTH, 0)
    garbled = gold.assign(text=gold["text"].mask(gold.index == gold.index.min(), "Itém"))
    assert labels_by_text(TEXTS, garbled) == labels_by_text(TEXTS, gold)


@pytest.mark.parametrize("end", ["min", "max"])
def test_gold_whose_item_is_gone_is_refused(end):
    gold = filled_sample(TEXTS, TRUTH, 0)
    row = getattr(gold.index, end)()
    with pytest.raises(InputError, match=f"'Item number {row}', which no row has"):
        read(TEXTS.drop(row).reset_index(drop=True), gold)


def test_moved_gold_whose_text_repeats_is_refused():
    table = TEXTS.assign(text=[f"Item number {row % 1200}" for row in range(1500)])
    gold = filled_sample(table, TRUTH, 0)
    assert (read(table, gold).gold >= 0).sum() == 200
    with pytest.raises(InputError, match="several rows of the votes have"):
        read(table[1:].reset_index(drop=True), gold)


def test_ids_that_were_given_anew_are_refused():
    gold = filled_sample(TEXTS.assign(id=range(1500)), TRUTH, 0)
    spare = np.setdiff1d(np.arange(700, 1500), gold.index)[0]
    with pytest.raises(InputError, match="which the votes have under another id"):
        read(TEXTS.drop(spare).assign(id=range(1499)), gold[gold["id"] < 1499])


def test_with_neither_ids_nor_text_a_sample_knows_the_order_of_the_rows():
    table = TABLE.drop(columns="id")
    gold = filled_sample(table, TRUTH, 0)
    expected = read(table, gold).gold
    for same in (table.assign(a=1 - table["a"], f=table["b"]), pd.concat([table, table[:9]])):
        assert (read(same.reset_index(drop=True), gold).gold[:1500] == expected).all()
    for other in (pd.concat([table.drop(900), table[:1]]), table.sort_values("a")):
        with pytest.raises(InputError, match="no longer have the rows"):
            read(other.reset_index(drop=True), gold)


def test_each_label_knows_its_source(tmp_path):
    table = TABLE.assign(label=pd.Series({3: "1", 4: "0"}))
    (fixes := tmp_path / "fixes.csv").write_text("id,label\n4,0\n6,1\n7,\n")
    sources = read(table, (), corrections=(fixes,)).label_sources
    assert [(s.kind, s.name, s.rows.tolist(), s.labels.tolist()) for s in sources] == [
        ("column", "label", [3, 4], [1, 0]),
        ("corrections", str(fixes), [4, 6], [0, 1]),
    ]


def test_the_batches_of_a_review_are_never_audited(tmp_path):
    votebound.review(TABLE, 0.1, lambda ids: TRUTH[ids], out=tmp_path / "review")
    task = read(TABLE, (tmp_path / "review",))
    labeled = task.corrections >= 0
    assert labeled.sum() > 100 and (task.corrections == TRUTH)[labeled].all()
    with pytest.raises(InputError, match="not drawn at random"):
        bound(tmp_path / "review")


def test_the_certificate_holds_whatever_the_habit():
    too_low = defaultdict(list)
    for part in (samples.habits, samples.groups):
        for case, limit, error in part(np.random.default_rng(0), 6):
            assert limit is not None, case
            too_low[case].append(limit < error)
    assert set(too_low) > set(HABITS)
    assert all(sum(runs) <= 1 for case, runs in too_low.items() if "not promised" not in case)
