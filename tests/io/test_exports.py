import json

import pandas as pd
import pytest

from tests.tables import codes
from votebound_core.errors import InputError
from votebound_io.exports import find_export
from votebound_io.formats import read_table
from votebound_io.options import ReadOptions
from votebound_io.tasks import read_task

RIGHT = [("1", "ann", "cat"), ("1", "bob", "dog"), ("2", "ann", "dog"), ("2", "bob", "dog")]


def rows(template):
    return "".join(template.format(i=item, w=who, v=vote) + "\n" for item, who, vote in RIGHT)


def annotation(who, *choices, **fields):
    result = [{"from_name": "pet", "type": "choices", "value": {"choices": list(choices)}}]
    return {"completed_by": who, "result": result if choices else [], **fields}


MTURK = (
    "HITId,WorkerId,AssignmentStatus,WorkTimeInSeconds,Input.text,Answer.pet,Approve,Reject\n"
    + rows("{i},{w},Approved,9,photo {i},{v}")
    + "1,cy,Rejected,2,photo 1,cat\n2,cy,Submitted,2,photo 2,cat,,too quick\n"
)
TOLOKA = (
    "INPUT:text\tOUTPUT:pet\tGOLDEN:pet\tHINT:text\tASSIGNMENT:worker_id\tASSIGNMENT:status\n"
    + rows("{i}\t{v}\t\t\t{w}\tAPPROVED\n\t\t\t\t\t").replace("2\tdog\t", "2\tdog\tcat")
    + "1\t\t\t\tcy\tEXPIRED\n2\tcat\tcat\t\tcy\tREJECTED\n2\t\tcat\t\tdi\tSKIPPED\n"
)
APPEN = (
    "_unit_id,_golden,_tainted,_trust,_worker_id,pet,pet_gold,pet_gold_reason,text,topic\n"
    + rows("{i},false,false,0.9,{w},{v},,,photo {i},pets").replace("2,false", "2,true")
    + "1,false,true,0.1,cy,cat,,,photo 1,pets\n"
).replace(",,,photo 2", ",cat,it purrs,photo 2")
STUDIO_TASKS = [
    {
        "id": 1,
        "data": {"text": "photo 1"},
        "annotations": [
            annotation("ann", "cat"),
            annotation({"id": 7, "email": "bob"}, "dog"),
            annotation("cy", was_cancelled=True),
        ],
        "predictions": [annotation(None, "dog")],
    },
    {
        "id": 2,
        "data": {"text": "photo 2"},
        "annotations": [
            annotation("ann", "dog"),
            annotation("bob", "dog"),
            annotation("di", "cat", ground_truth=True),
        ],
    },
]
STUDIO_MIN = [
    {
        "text": f"photo {i}",
        "id": int(i),
        "pet": v,
        "annotator": w,
        "annotation_id": n,
        "lead_time": n,
    }
    for n, (i, w, v) in enumerate(RIGHT)
]
STUDIO_CSV = (
    "annotation_id,annotator,id,lead_time,pet,text,was_cancelled\n"
    + rows("5,{w},{i},1.5,{v},photo {i},False")
    + "9,cy,2,0.2,,photo 2,True\n"
)
PRODIGY = (
    rows(
        '{{"text": "photo {i}", "_input_hash": {i}, "options": [{{"id": "cat"}}, {{"id": "dog"}}], '
        '"accept": ["{v}"], "answer": "accept", "_annotator_id": "{w}", "_timestamp": 17}}'
    )
    + '{"text": "photo 1", "_input_hash": 1, "answer": "ignore", "_annotator_id": "cy"}'
)
EXPORTS = {  # the content, the tool, the work left out, the item's own columns, and the control
    "mturk.csv": (MTURK, "MTurk", {"rejected": 2}, ["Input.text"], None),
    "toloka.tsv": (TOLOKA, "Toloka", {"rejected": 1, "expired": 1, "skipped": 1}, [], "cat"),
    "appen.csv": (APPEN, "Appen", {"tainted": 1}, ["text", "topic"], "cat"),
    "studio.json": (
        json.dumps(STUDIO_TASKS),
        "Label Studio",
        {"skipped": 1, "ground truth": 1},
        ["text"],
        "cat",
    ),
    "studio_min.json": (json.dumps(STUDIO_MIN), "Label Studio", {}, ["text"], None),
    "studio.csv": (STUDIO_CSV, "Label Studio", {"skipped": 1}, ["text"], None),
    "prodigy.jsonl": (PRODIGY, "Prodigy", {"skipped": 1}, ["text"], None),
}


@pytest.fixture
def export(tmp_path):
    def export(content, name="export.csv", **options):
        (tmp_path / name).write_text(content)
        options = ReadOptions(**options)
        return find_export(read_table(tmp_path / name, options), options)

    return export


def votes(found):
    return [(found.item[i], found.labeler[i], found.vote[i]) for i in range(found.table.rows)]


@pytest.mark.parametrize("name", EXPORTS)
def test_an_export_needs_no_options(export, name):
    content, tool, left_out, own, control = EXPORTS[name]
    found = export(content, name)
    assert (found.tool, votes(found)) == (tool, RIGHT)
    said = [note.values for note in found.table.notes if note.code == "work_left_out"]
    assert {values["status"]: values["count"] for values in said} == left_out
    assert found.table.without([found.item, found.labeler, found.vote, found.control]).names == own
    assert (found.control and [found.control[at] for at in range(4)]) == (
        control and ["", "", control, control]
    )


@pytest.mark.parametrize("name", ["mturk.csv", "appen.csv", "studio.csv"])
def test_so_does_the_data_frame_of_one(tmp_path, name):
    (tmp_path / name).write_text(EXPORTS[name][0])
    table = read_table(pd.read_csv(tmp_path / name), ReadOptions())
    assert votes(find_export(table, ReadOptions())) == RIGHT


def test_other_tables_are_no_exports(export):
    assert export("id,annotator,answer\n1,ann,cat\n") is None


def test_two_questions_need_a_choice_but_a_comment_is_no_question(export):
    header = "HITId,WorkerId,Answer.pet.label,Answer.size,Answer.comment\n"
    content = header + rows("{i},{w},{v},big,{w} liked {i}")
    with pytest.raises(InputError, match=r"`--vote Answer.pet.label` or `--vote Answer.size`$"):
        export(content)
    for options in ({"vote": "answer.pet.label"}, {"vote": "pet"}, {"ignore": ("Answer.size",)}):
        assert votes(export(content, **options)) == RIGHT


def test_an_input_column_is_not_taken_for_the_question(export):
    with pytest.raises(InputError, match="no question with choices"):
        export("_unit_id,_worker_id,caption,topic\n" + rows("{i},{w},{w} saw {i},pets"))


def test_stated_columns_are_used_and_rejected_work_still_does_not_count(export):
    found = export(MTURK, item="Input.text", labeler="WorkerId", vote="WorkTimeInSeconds")
    assert votes(found) == [(f"photo {item}", who, "9") for item, who, _ in RIGHT]


def test_an_item_with_only_rejected_work_stays_without_a_vote(export):
    assert votes(export(MTURK + "3,cy,Rejected,2,photo 3,cat\n")) == [*RIGHT, ("3", "ann", "")]
    with pytest.raises(InputError, match="none of its answers"):
        export(MTURK.replace("Approved", "Rejected"))


def test_the_forms_of_an_mturk_answer(export):
    buttons = rows("{i},{w},{v}").replace("cat", "true,false").replace("dog", "false,true")
    packed = rows('{i},{w},"[{{""pet"":{{""label"":""{v}""}}}}]"')
    assert votes(export("HITId,WorkerId,Answer.pet.cat,Answer.pet.dog\n" + buttons)) == RIGHT
    assert votes(export("HITId,WorkerId,Answer.taskAnswers\n" + packed)) == RIGHT


def test_toloka_without_task_ids_tells_items_by_all_their_inputs(export):
    header = "INPUT:a\tINPUT:b\tOUTPUT:pet\tASSIGNMENT:worker_id\n"
    found = export(header + rows("x\t{i}\t{v}\t{w}"), "a.tsv")
    assert votes(found) == [(f"x | {item}", who, vote) for item, who, vote in RIGHT]


@pytest.mark.parametrize("name", ["toloka.tsv", "appen.csv", "studio.json"])
def test_control_questions_are_true_labels_but_no_gold(read, name):
    task = read(EXPORTS[name][0], name)
    assert (task.labelers, task.classes) == (("ann", "bob"), ("cat", "dog"))
    assert (task.gold.tolist(), task.true_labels().tolist()) == ([-1, -1], [-1, 0])


def test_unless_the_user_names_them_as_the_gold(read):
    assert read(APPEN, label="pet_gold").gold.tolist() == [-1, 0]


def test_an_aggregated_report_has_no_labelers(export):
    with pytest.raises(InputError, match="no column for the labeler"):
        export("_unit_id,_trusted_judgments,pet,pet:confidence\n1,3,cat,0.7\n")


def test_prodigys_yes_or_no_is_the_vote_and_its_label_is_no_gold(export):
    line = '{{"_task_hash": {i}, "label": "CAT", "answer": "{v}", "_session_id": "{w}"}}'
    found = export(rows(line).replace("cat", "accept").replace("dog", "reject"), "a.jsonl")
    assert [vote for *_, vote in votes(found)] == ["accept", "reject", "reject", "reject"]
    assert found.table.find("label") is None
    assert "work_left_out" not in codes(found.table)


def test_a_choice_is_known_by_its_value_but_one_about_a_region_is_no_vote(export):
    content = json.dumps(STUDIO_TASKS)
    assert (
        votes(
            export(content.replace('"pet", "type": "choices"', '"Pet", "type": "x"', 1), "a.json")
        )
        == RIGHT
    )
    with pytest.raises(InputError, match="no question with choices"):
        export(content.replace('{"choices"', '{"start": 0, "choices"'), "a.json")


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("prodigy.jsonl", '["cat"]', '["cat", "dog"]'),
        ("studio.json", '["cat"]', '["cat", "dog"]'),
        ("studio_min.json", '"cat"', '{"choices": ["cat", "dog"]}'),
        ("studio.csv", "cat", '"{""choices"": [""cat"", ""dog""]}"'),
        ("mturk.csv", "cat", "cat|dog"),
        ("toloka.tsv", "1\tcat", "1\tcat,dog"),
        ("appen.csv", "ann,cat", 'ann,"cat\ndog"'),
        ("appen.csv", "ann,cat", 'ann,"cat\r\ndog"'),
    ],
)
def test_several_choices_are_not_one_vote(export, name, old, new):
    with pytest.raises(InputError, match="holds the choices 'cat', 'dog'"):
        export(EXPORTS[name][0].replace(old, new), name)


@pytest.mark.parametrize(
    ("name", "options"), [("cat, or kitten", {}), ("1,000", {"classes": ("1,000", "dog")})]
)
def test_a_class_may_hold_the_separator(read, name, options):
    assert set(read(TOLOKA.replace("cat", name), "a.tsv", **options).classes) == {name, "dog"}


def test_prodigys_answers_outside_a_named_session_are_one_persons(export):
    line = '{{"_task_hash": {i}, "accept": ["{v}"], "answer": "accept", "_annotator_id": null, '
    content = rows(line + '"_session_id": "{w}"}}').replace('"bob"', "null")
    assert [who for _, who, _ in votes(export(content, "a.jsonl"))] == ["ann", "annotator"] * 2


# Annotation 10 is ann's second thought on task 1. The export has the newest first.
REVISED = [(10, 1, "ann", "dog"), (9, 1, "bob", "cat"), (8, 1, "ann", "cat"), (11, 2, "bob", "dog")]
REVISED_MIN = pd.DataFrame(REVISED, columns=["annotation_id", "id", "annotator", "pet"])
REVISED_EXPORTS = {
    "a.csv": REVISED_MIN.to_csv(index=False),
    "sorted.csv": REVISED_MIN.sort_values("annotation_id").to_csv(index=False),
    "min.json": REVISED_MIN.to_json(orient="records"),
    "full.json": json.dumps(
        [
            {
                "id": task,
                "data": {"text": f"photo {task}"},
                "annotations": [annotation(w, v, id=n) for n, i, w, v in REVISED if i == task],
            }
            for task in (1, 2)
        ]
    ),
}


@pytest.mark.parametrize("name", REVISED_EXPORTS)
@pytest.mark.parametrize(("repeats", "kept"), [("first", "cat"), ("last", "dog")])
def test_label_studios_first_and_last_go_by_time(read, name, repeats, kept):
    task = read(REVISED_EXPORTS[name], name, repeats=repeats)
    assert task.classes[task.votes[0, task.labelers.index("ann")]] == kept


def test_gold_with_the_uploaded_ids_is_not_matched_with_label_studios(read, refusal, judged):
    frame, truth = judged(rows=120)
    frame = frame.assign(id=range(1, 121), text=[f"photo {n}" for n in range(120)])
    long = frame.melt(["id", "text"], list("abc"), "annotator", "pet").assign(
        annotation_id=range(360)
    )
    content = long.to_json(orient="records")
    uploaded = pd.DataFrame({"id": range(120), "label": truth})
    whose = "ids are Label Studio's own"
    message = refusal(content, "a.json", gold=uploaded[1:61])
    assert "fit the item after" in message and whose in message
    assert whose in refusal(content, "a.json", gold=uploaded[:60])  # there is no task 0
    assert "tool_ids" in codes(read(content, "a.json", gold=uploaded.assign(id=frame["id"])[:60]))
    task = read(content, "a.json", gold=uploaded.assign(text=frame["text"])[1:61], id="text")
    assert [task.classes[code] for code in task.gold[1:61]] == list(truth[1:61])
    assert "tool_ids" not in codes(task) | codes(read(content, "a.json"))


def test_an_export_for_each_labeler_is_joined(save):
    def project(*answers):
        tasks = [
            {"id": n, "data": {"text": f"photo {n}"}, "annotations": each}
            for n, each in enumerate(answers, 1)
        ]
        return json.dumps(tasks)

    cat, dog = annotation(1, "cat"), annotation(1, "dog")
    expert = annotation(2, "dog", ground_truth=True)
    files = [
        save(project([cat], [dog], [annotation(1, was_cancelled=True)]), "ann.json"),
        save(project([cat], [cat, expert], [dog]), "bob.json"),
    ]
    task = read_task(files, ReadOptions(join=True))
    assert (task.labelers, task.ids) == (("ann", "bob"), ("1", "2", "3"))
    assert task.votes.tolist() == [[0, 0], [1, 0], [-1, 1]]
    assert task.true_labels().tolist() == [-1, 1, -1]


def studio(*annotators, tasks=100):
    """An export in which `ann` votes on every task. Each other annotator gives its annotations."""
    return json.dumps(
        [
            {
                "id": 500 + task,
                "data": {"text": f"photo {task}"},
                "annotations": [
                    annotation("ann", ("cat", "dog")[task % 2]),
                    *filter(None, (annotator(task) for annotator in annotators)),
                ],
            }
            for task in range(tasks)
        ]
    )


def marking(who, tasks, answer="cat", **fields):
    return lambda task: task in tasks and annotation(who, answer, ground_truth=True, **fields)


def voting(who, tasks):
    return lambda task: task in tasks and annotation(who, "dog")


RIVALS = studio(marking("di", range(30)), marking("ed", range(29, 40), "dog"))
MARKS = {  # the annotators, how many of their marked annotations are votes, and the controls
    "one import": ([marking("old", range(100))], 100, 0),
    "imports that disagree": ([marking("a", range(100)), marking("b", range(50), "dog")], 150, 0),
    "an imported crowd": ([marking(f"w{n}", range(n, 100, 25)) for n in range(25)], 100, 0),
    "an importer who works too": ([marking("me", range(80)), voting("me", range(90, 100))], 80, 0),
    "an import of some tasks": ([marking("old", range(30))], 30, 0),
    "a small import": ([marking("old", range(8), lead_time=None)], 8, 0),
    "a small import with ids": ([marking("old", range(8), import_id=3)], 8, 0),
    "an expert": ([marking("di", range(8), lead_time=4.5, import_id=None)], 0, 8),
    "an expert beside an import": (
        [marking("old", range(100), "dog", lead_time=None), marking("di", range(8))],
        100,
        8,
    ),
    "answers picked by a reviewer": (
        [marking("di", range(30)), voting("di", range(30, 99))],
        0,
        30,
    ),
}


@pytest.mark.parametrize("case", MARKS)
def test_label_studios_mark_of_ground_truth_counts_only_where_someone_chose_it(export, case):
    annotators, as_votes, controls = MARKS[case]
    found = export(studio(*annotators), "studio.json")
    rows = range(found.table.rows)
    assert len({found.item[row] for row in rows if found.control[row]}) == controls
    made = [each for annotator in annotators for each in map(annotator, range(100)) if each]
    assert sum(found.labeler[row] != "ann" for row in rows) == len(made) - controls
    assert codes(found.table).get("truth_as_votes", {"count": 0})["count"] == as_votes


@pytest.mark.parametrize(
    ("name", "content", "task"),
    [
        ("studio.json", studio(marking("di", [7]), marking("ed", [7], "dog")), "507"),
        ("studio.json", RIVALS, "529"),
        ("toloka.tsv", TOLOKA.replace("2\tcat\tcat", "2\tcat\tdog"), "2"),
        ("toloka.tsv", TOLOKA.replace("2\tdog\tcat", "2\tdog\tdog", 1), "2"),
        ("appen.csv", APPEN.replace(",cat,it purrs", ",dog,it barks", 1), "2"),
    ],
    ids=[
        "Label Studio",
        "Label Studio, on many tasks",
        "Toloka, in rejected work",
        "Toloka",
        "Appen",
    ],
)
def test_two_right_answers_are_an_error_that_names_the_task(export, name, content, task):
    with pytest.raises(InputError, match=f"the task '{task}' has two right answers"):
        export(content, name)


@pytest.mark.parametrize(
    "content", [RIVALS, studio(marking("di", [7]), marking("ed", [8]))], ids=["many", "few"]
)
def test_an_annotator_that_is_named_as_a_labeler_is_one(tmp_path, content):
    (tmp_path / "studio.json").write_text(content)
    task = read_task(tmp_path / "studio.json", ReadOptions(labelers=("ann", "di", "ed")))
    assert (task.labelers, task.corrections) == (("ann", "di", "ed"), None)


def test_truths_that_agree_or_say_nothing_are_no_conflict(export):
    silent = lambda task: task == 7 and annotation("fay", ground_truth=True)  # noqa: E731
    found = export(studio(marking("di", [7]), marking("ed", [7], "Cat"), silent), "studio.json")
    assert [found.control[row].lower() for row in (6, 7, 8)] == ["", "cat", ""]
