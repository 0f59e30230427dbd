"""Files after faults that were met in practice, which lie in `inputs` beside the public data.

Each gives its right result. Where that is a refusal, every option that the message suggests is
tried, and must end in a right reading or in another refusal.
"""

import json
import re
import shlex
import shutil
from dataclasses import dataclass

import numpy as np
import openpyxl
import pandas as pd
import pytest

import votebound
from tests.advice import advice_in, keywords_of
from tests.tables import codes
from votebound.options import options_among
from votebound_core.data.votes import plurality
from votebound_core.errors import InputError
from votebound_core.settings import Settings
from votebound_io.options import ReadOptions
from votebound_io.tasks import find_sources


@dataclass
class Case:
    """A command, with the words of its refusal if it is refused, and the right readings."""

    command: str
    readings: list  # each is the number of items, the number of labelers, and the classes
    refusal: str = ""
    note: str = ""


def reads(command, items, labelers, classes, note=""):
    return Case(command, [(items, labelers, classes)], note=note)


def refuses(command, refusal, *readings):
    return Case(command, list(readings), refusal)


SCREENING = '--item article_id --labeler user_id --vote value --abstain ""'
CASES = [
    refuses("select case_only_classes.csv", "`--classes M,m,tie`", (400, 3, "M m tie")),
    reads("select case_only_classes.csv --classes m,M,tie", 400, 3, "m M tie"),
    reads("review studio_imported.json", 60, 4, "neg pos", "truth_as_votes"),
    refuses("inspect studio_two_truths.json", "two right answers"),
    reads(
        "select final_column.csv --gold truth/final_column.csv", 300, 3, "0 1", "computed_column"
    ),
    refuses("inspect one_rater_many_findings.csv", "do not answer one question"),
    refuses("inspect several_questions.csv", "which question", (300, 3, "0 1")),
    refuses("inspect raters_as_rows.csv", "looks transposed"),
    refuses("inspect own_projects/* --join", "`--id text`", (150, 3, "neg pos")),
    reads("inspect seats_with_names.csv", 300, 3, "0 1", "seats_named"),
    refuses("inspect failed_calls_flagged.csv", "`--where parse_error=False`", (148, 3, "0 1")),
    refuses("inspect tags_in_any_order.csv", "a vote is for one class"),
    refuses("inspect appen_multi.csv", "a vote is for one class"),
    refuses("inspect toloka_multi.tsv", "a vote is for one class"),
    reads("review ties.csv", 900, 2, "A B tie"),
    reads("inspect studio_revised.csv --repeats last", 60, 3, "neg pos", "repeats_settled"),
    reads("inspect carriage_returns.xlsx", 100, 3, "bird cat dog"),
    refuses("inspect tallies.csv", "`--counts ", (400, 3, "billing delivery praise")),
    reads("inspect same_order_no_key/* --join --vote Grade", 240, 3, "fair good poor", "joined_by"),
    refuses(f"inspect screening_log.csv {SCREENING}", "`--where key=included`", (150, 3, "-1 1")),
    refuses("inspect label_studio_one_login.csv", "`--repeats all`", (120, 3, "Neg Pos")),
    refuses("select mixed_scales.csv", "`--scores ", (300, 4, "0 1")),
    refuses("select mixed_scales.csv --threshold 0.5", "`--scores ", (300, 4, "0 1")),
    reads("review accents.csv", 300, 3, "négatif positif"),
    refuses(
        "inspect one_hot_long.csv --item id --labeler rater_id",
        "`--counts ",
        (150, 3, "cruel fine rude"),
    ),
    reads("inspect keyed_by_item.json", 150, 4, "0 1"),
    reads("inspect keyed_by_labeler.json", 150, 4, "0 1"),
    reads("inspect label_studio_each/* --join", 120, 3, "Neg Pos"),
    refuses("inspect topic_follows_label.csv", "'desk', 'style'", (300, 4, "0 1")),
    reads("inspect prodigy_null.jsonl", 100, 1, "accept reject"),
    reads("inspect polars_hive.parquet", 400, 3, "ham spam"),
    reads("review ids_like_escapes.csv", 300, 3, "ham spam"),
    reads("review form_feed.csv", 300, 3, "ham spam"),
]
MTURK_GOLD = "--gold handled/choice_gold.csv"
CASES += [
    # Only the user can know whether -1 is a class.
    refuses(
        "select handled/minus_one_class.csv", "`--abstain", (300, 3, "-1 0 1"), (300, 3, "0 1")
    ),
    reads("select handled/judged_yes_no.csv", 200, 3, "no yes"),
    reads("inspect handled/choice_list.jsonl", 120, 3, "cat dog"),
    reads("select handled/verdict_bold_column.csv", 300, 3, "no yes"),
    reads("select handled/verdict_bold_cells.csv", 300, 3, "no yes"),
    refuses("select handled/verdict_pass_column.csv", "'judge_a'", (300, 2, "no yes")),
    reads("select handled/verdict_refusal.csv", 300, 3, "no yes", "strays"),
    reads("select handled/tally_columns.csv", 120, 3, "ham spam"),
    refuses("select handled/constant_word.jsonl", "there are no votes"),
    reads(f"select handled/batch_rejected.csv {MTURK_GOLD}", 120, 3, "cat dog", "work_left_out"),
    refuses(
        "select handled/rater_files --gold handled/rater_gold.csv", "`--join`", (120, 3, "0 1")
    ),
    reads("select handled/score_direction.csv --threshold 0.5", 300, 3, "correct incorrect"),
    reads("select handled/array.json", 120, 3, "cat dog"),
    reads("select handled/label_list.jsonl", 120, 3, "cat dog", "list_of_votes"),
    reads(f"select handled/batch_short_rows.csv {MTURK_GOLD}", 120, 3, "cat dog"),
    reads(f"select handled/studio_export.csv {MTURK_GOLD}", 120, 3, "cat dog"),
    reads("inspect handled/crowd_report.csv", 120, 3, "cat dog"),
    reads("select handled/side_note.xlsx", 120, 3, "0 1", "remarks_left_out"),
    refuses("inspect handled/headerless.csv", "has no header"),
    reads("select handled/gold_swapped.csv", 300, 3, "no yes"),
    reads("select handled/gold_only_class.csv", 300, 3, "mixed neg pos"),
    reads("select handled/one_vote_on_audit.csv", 120, 7, "cat dog"),
    reads("select handled/rare_class.csv", 1000, 3, "fraud ok"),
]
# Their truth holds for only one of their readings, or is under other ids.
NOT_COMPARED = ("several_questions", "minus_one_class", "crowd_report")


@pytest.fixture
def inputs(data, monkeypatch):
    if not (folder := data.parent / "inputs").is_dir():
        pytest.skip("there is no folder of inputs beside the public data")
    monkeypatch.chdir(folder)
    return folder


def outcomes(command, paths, keywords, depth=0):
    """Yield the task, or else the refusal and then whatever comes of following its advice."""
    settings = Settings() if command == "select" else None
    try:
        sources = find_sources(paths, options_among(keywords, ReadOptions))
        yield from [source.read(settings) for source in sources]
    except InputError as error:
        yield error
        for advice in advice_in(error):
            if depth < 3 and not advice.items() <= keywords.items():
                without = {"threshold": None} if "scores" in advice else {}
                yield from outcomes(command, paths, keywords | without | advice, depth + 1)


def accuracy(task, truth_file):
    """How often the commonest vote is the truth, whose ids may be the texts' numbers."""
    truth = pd.read_csv(truth_file, dtype=str).set_index("id")["label"]
    ids = [name.removeprefix("made-up note number ") for name in task.item_ids()]
    answers, tied = plurality(task.votes, len(task.classes))
    return np.mean((np.array(task.classes)[answers] == truth[ids].to_numpy())[~tied])


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.command)
def test_the_right_result_and_safe_advice(inputs, case):
    command, pattern, *options = shlex.split(case.command)
    paths = sorted(inputs.glob(pattern))
    first, *rest = outcomes(command, paths, keywords_of(shlex.join(options)))
    if case.refusal:
        assert case.refusal in first.message
    tasks = [each for each in (first, *rest) if not isinstance(each, InputError)]
    found = {(len(task.gold), len(task.labelers), " ".join(task.classes)) for task in tasks}
    assert found == set(case.readings)
    assert not case.note or case.note in codes(first)
    source = inputs / pattern.removesuffix("/*")
    truth = source.parent / "truth" / f"{source.stem}.csv"
    if truth.exists() and source.stem not in NOT_COMPARED:
        assert [task.labelers for task in tasks if accuracy(task, truth) < 0.75] == []


def test_every_listed_file_has_a_case(inputs):
    tested = {shlex.split(case.command)[1] for case in CASES}
    for folder in ("", "handled/"):
        rows = re.findall(
            r"^\| `\w+ (?:--join )?([^ `]+)", (inputs / folder / "README.md").read_text(), re.M
        )
        assert len(rows) > 20 and {folder + name for name in rows} <= tested


def test_the_newest_revision_is_kept(inputs):
    rows = pd.read_csv("studio_revised.csv", dtype=str).sort_values("created_at", kind="stable")
    [question] = [name for name in rows if set(rows[name]) == {"neg", "pos"}]
    newest = rows.groupby(["id", "annotator"])[question].last().unstack()
    [task] = outcomes("inspect", [inputs / "studio_revised.csv"], {"repeats": "last"})
    wanted = newest.loc[list(task.ids), list(task.labelers)]
    assert np.array_equal(np.array(task.classes)[task.votes], wanted)


def test_gold_by_the_uploaded_ids_is_refused_beside_label_studios_own(inputs, tmp_path):
    rows = pd.read_csv("handled/studio_export.csv")
    (path := tmp_path / "min.json").write_text(rows.to_json(orient="records"))
    gold = pd.read_csv("handled/truth/studio_export.csv")
    with pytest.raises(InputError, match=r"bear no relation.*Label Studio"):
        votebound.inspect(path, gold=gold.assign(label=np.roll(gold["label"], 1)))


def test_a_table_called_txt(inputs, tmp_path):
    shutil.copy("accents.csv", tmp_path / "accents.txt")
    assert votebound.inspect(tmp_path / "accents.txt").equals(votebound.inspect("accents.csv"))


def first_batch(name, folder, **options):
    result = votebound.review(name, "10%", out=folder, **options)
    assert result.status != "done"
    [batch] = folder.glob("batch*")
    return batch


def test_batches_survive_excel(inputs, tmp_path):
    assert first_batch("accents.csv", tmp_path / "a").read_bytes().startswith(b"\xef\xbb\xbf")
    assert openpyxl.load_workbook(first_batch("form_feed.csv", tmp_path / "b", format="xlsx"))
    sheet = openpyxl.load_workbook(
        first_batch("ids_like_escapes.csv", tmp_path / "c", format="xlsx")
    ).active
    as_excel_shows = {openpyxl.utils.escape.unescape(cell.value) for cell in sheet["A"][1:]}
    assert as_excel_shows <= set(pd.read_csv("ids_like_escapes.csv")["id"])


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("gold_swapped", "The gold labels may be coded backwards"),
        ("gold_only_class", "No labeler ever votes mixed"),
        ("one_vote_on_audit", "with no vote on a gold row outside the audit"),
    ],
)
def test_what_a_result_says(inputs, name, words):
    model = votebound.select(f"handled/{name}.csv", random_gold=True).results()
    assert words in json.dumps(model.to_dict("records"), default=str)


def test_the_default_finds_a_rare_class_as_the_weighted_vote_does(inputs):
    truth = pd.read_csv("handled/truth/rare_class.csv")["label"]
    runs = [votebound.select("handled/rare_class.csv", method=m) for m in ("auto", "weighted")]
    default, weighted = (np.mean(run.labels()["prediction"] == truth) for run in runs)
    assert default >= weighted
