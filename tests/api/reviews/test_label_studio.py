"""A review through Label Studio, whose import and exports are imitated here."""

import json
from xml.etree import ElementTree

import pandas as pd
import pytest

import votebound
from votebound import InputError

OTHER = {"ham": "spam", "spam": "ham"}
DOWNLOAD = "project-7-at-2025-03-0{}-10-15-1a2b3c4d.{}"


class Project:
    def __init__(self, team, control="answer"):
        self.team, self.control, self.tasks = team, control, []

    def add(self, path):
        if path.endswith(".json"):
            rows = json.loads((self.team.out / path).read_text())
        else:
            rows = pd.read_csv(path, keep_default_na=False).to_dict("records")
        new = [{"id": len(self.tasks) + n, "data": row} for n, row in enumerate(rows, 1)]
        self.tasks += [task | {"annotations": []} for task in new]
        return self.tasks[-len(new) :]

    def annotate(self, task, who=1, label=None, day=1):
        label = label or self.team.truth[str(task["data"]["id"])]
        result = [{"from_name": self.control, "type": "choices", "value": {"choices": [label]}}]
        task["annotations"].append(
            {
                "id": 10 * task["id"] + len(task["annotations"]),
                "completed_by": who,
                "result": result,
                "was_cancelled": label == "skip",
                "updated_at": f"2025-03-0{day}T10:00:00.000000Z",
                "lead_time": 2.5,
            }
        )

    def export(self, kind, name=None, day=1):
        path = self.team.out / (name or DOWNLOAD.format(day, "csv" if kind == "csv" else "json"))
        flat = [
            task["data"]
            | {"id": task["id"], self.control: each["result"][0]["value"]["choices"][0]}
            | {"annotator": each["completed_by"], "annotation_id": each["id"]}
            | {"updated_at": each["updated_at"], "lead_time": 2.5}
            for task in self.tasks
            for each in task["annotations"]
            if not each["was_cancelled"]
        ]
        if kind == "csv":
            pd.DataFrame(flat).sort_index(axis=1).to_csv(path, index=False)
        else:
            path.write_text(json.dumps(self.tasks if kind == "json" else flat))
        return path


@pytest.fixture
def team(team):
    team.name([str(n) for n in range(1, 501)])  # so that a task's number is some item's id too
    return team


def step(team, **options):
    return votebound.review(team.file, 0.1, out=team.out, **options)


@pytest.mark.parametrize("kind", ["json", "json_min", "csv"])
@pytest.mark.parametrize("control", ["label", "Sentiment", "text", "choices"])
def test_each_export_is_read_under_any_control(team, kind, control):
    project = Project(team, control)
    skipped, unsure, _, *tasks = project.add(step(team).batch)
    project.annotate(skipped, label="skip")
    project.annotate(unsure, label="?")
    for task in tasks:
        project.annotate(task, who=1 + task["id"] % 2)
    project.export(kind, f"batch-1.{kind.partition('_')[0]}" if control == "label" else None)
    result = step(team)
    assert (result.human_labels, result.undecidable, result.missing_rows) == (28, 1, 2)
    assert {each["name"] for each in result.reviewers} == {"1", "2"}
    ids, answers = sorted(team.truth), result._state.log.answers
    given = {ids[row]: result.classes[code] for row, code in enumerate(answers) if code >= 0}
    assert given == {str(t["data"]["id"]): team.truth[str(t["data"]["id"])] for t in tasks}


def test_one_project_holds_a_whole_review_and_its_second_looks(team):
    project, result = Project(team), step(team)
    while result.status == "waiting":
        first, *tasks = project.add(result.batch)
        for task in tasks:
            project.annotate(task)
        project.annotate(first)
        if result.batches == 1:
            disputed = str(first["data"]["id"])
            project.annotate(first, who=2, label=OTHER[team.truth[disputed]])
        project.export(["csv", "json", "json_min"][result.batches % 3], day=result.batches)
        result = step(team)
    assert [str(task["data"]["id"]) for task in project.tasks].count(disputed) == 2
    assert result.looks == len(project.tasks) + 1
    labels = team.read("labels.csv").query("source == 'gold'")
    assert list(labels["prediction"]) == list(labels["id"].map(team.truth))


def test_a_later_export_corrects_an_annotation_and_adds_no_look(team):
    project = Project(team)
    task = project.add(step(team).batch)[0]
    truth = team.truth[str(task["data"]["id"])]
    project.annotate(task, label=OTHER[truth])
    project.export("json_min")
    step(team)
    task["annotations"].clear()
    project.annotate(task, who="ann@example.org", day=2)
    project.export("csv", day=2)
    for _ in range(2):
        result = step(team)
        assert (result.looks, result.classes[result._state.log.answers.max()]) == (1, truth)


def test_a_label_never_lands_on_another_item(team):
    project = Project(team, "label")
    tasks = project.add(step(team).batch)
    for task in tasks:
        project.annotate(task)
    with pytest.raises(InputError, match="Only that review can read it"):
        step(team, gold=project.export("json_min"))
    edited = project.export("csv")
    edited.write_text(edited.read_text().replace("annotation_id", "Annotation"))
    with pytest.raises(InputError, match="holds the id of another row"):
        step(team)
    pd.read_csv(edited).assign(id="").to_csv(edited, index=False)
    with pytest.raises(InputError, match="as it came"):
        step(team)
    edited.unlink()
    for task in tasks[:5]:
        task["data"]["ref"] += "0"
    project.export("json_min")
    result = step(team)
    assert result.human_labels == 25 and "5 annotations of other reviews" in result.notes[0]
    for task in tasks:
        del task["data"]["ref"]  # as in the batches of release 0.2.0
    project.export("json_min")
    with pytest.raises(InputError, match="Export them as JSON"):
        step(team)
    project.export("json")
    assert step(team).human_labels == 30


def test_the_configuration_shows_each_field_and_offers_each_class(team):
    classes = {"ham": '<ham> & "eggs"', "spam": "$5 off"}
    team.votes = team.votes.replace(classes).rename(columns={"text": "The <b>text</b>"})
    team.votes["图"] = [f"https://example.org/{n}.JPG?size=2" for n in range(500)]
    team.name(list(team.truth))
    [task, *_] = Project(team).add(step(team, format="json").batch)
    view = ElementTree.parse(path := team.out / "label-studio.xml").getroot()
    [text], [image] = view.findall("Text"), view.findall("Image")
    assert task["data"][text.get("value").removeprefix("$")].startswith("Message number")
    assert task["data"][image.get("value").removeprefix("$")].startswith("https://")
    assert [each.get("value") for each in view.findall("Header")] == ["The <b>text</b>", "图"]
    assert view.find("Choices").get("toName") == text.get("name")
    offered = {c.get("alias", c.get("value")): c.get("hotkey") for c in view.iter("Choice")}
    assert offered == {"$5 off": "1", classes["ham"]: "2", "?": "0"}
    path.write_text("<View/>")
    assert step(team).batch.endswith("batch-1.json") and path.read_text() == "<View/>"
