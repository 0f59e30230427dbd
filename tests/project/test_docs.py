"""The docs keep up with the program."""

import os
import re
import subprocess
import sys
from operator import itemgetter
from pathlib import Path

import numpy as np
import pandas as pd
from typer.main import get_command

from tests.services import clean_environment, votebound
from tests.tables import message_frame, screening
from votebound import CommitteeClassifier, review
from votebound.cli.main import app
from votebound.demo import synthetic_task

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_every_command_and_option_is_documented():
    pages = ("commands.md", "input.md", "evidence.md", "review.md")
    manual = "".join((ROOT / "docs" / page).read_text() for page in pages)
    for name, command in get_command(app).commands.items():
        assert f"`{name}" in manual
        options = [
            each for parameter in command.params for each in parameter.opts if each[0] == "-"
        ]
        assert [each for each in options if not re.search(rf"{each}(?![\w-])", manual)] == []


def test_links_lead_somewhere():
    for page in PAGES:
        for name, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", page.read_text()):
            target = page.parent / name if name else page
            assert target.exists(), f"{page.name}: {name}"
            assert not anchor or anchor in anchors(target), f"{page.name}: {name}#{anchor}"


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_the_code_names_only_pages_that_exist():
    folders = ("src", "models", "worker", "scheduler", "benchmarks")
    code = "".join(file.read_text() for each in folders for file in (ROOT / each).rglob("*.py"))
    named = set(re.findall(r"docs/[\w-]+\.\w+", code))
    assert named
    assert [name for name in named if not (ROOT / name).exists()] == []


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def shell(script, folder):
    """Run a page's commands as they are written, and return what they print."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        ["sh", "-ec", script],
        cwd=folder,
        env=clean_environment(PATH=path),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert done.returncode == 0, done.stdout
    return done.stdout


def assert_shown(shown, printed):
    """A page may wrap its lines in another way, and has `...` where it leaves some out."""
    for part in shown.split("...\n"):
        assert " ".join(part.split()) in " ".join(printed.split())


def write_votes(path, seed=0):
    """Write made-up votes with no gold, and return the truth by id."""
    task, truth = synthetic_task(items=1000, seed=seed)
    classes, ids = np.array(task.classes), pd.RangeIndex(1, len(truth) + 1, name="id")
    pd.DataFrame(classes[task.votes], ids, task.labelers).to_csv(path)
    return pd.Series(classes[truth], ids)


def fill_in(path, truth):
    table = pd.read_csv(path)
    table.assign(label=table["id"].map(truth)).to_csv(path, index=False)


def test_the_readme_shows_what_the_demo_and_its_query_print(tmp_path):
    _, search, _ = blocks("README.md", "sh")
    assert 'votebound query "SELECT' in search
    printed = shell(search, tmp_path)
    demo, answer = blocks("README.md", "text")
    assert_shown(demo, printed)
    assert_shown(answer, printed)


def test_the_steps_of_labeling_run(tmp_path):
    sample, select, watch, _, _ = blocks("docs/labeling.md", "sh")
    truth, new_truth = write_votes(tmp_path / "votes.csv"), write_votes(tmp_path / "new.csv", 1)
    shell(sample, tmp_path)
    fill_in(tmp_path / "gold.csv", truth)
    before, after = watch.split("# then fill it in")
    assert "No drift." in shell(select + before, tmp_path)
    fill_in(tmp_path / "new-gold.csv", new_truth)
    assert "Passed" in shell(after, tmp_path)


def test_the_cascade_prints_what_the_guide_shows(tmp_path):
    printed = shell("".join(blocks("docs/labeling.md", "sh")[-2:]), tmp_path)
    for shown in blocks("docs/labeling.md", "text"):
        assert_shown(shown, printed)

    # As the guide says, `ask` makes the calls that `predict` names.
    model = CommitteeClassifier.load(tmp_path / "rule/votes.json")
    labelers = {name: itemgetter(name) for name in model.committee_}
    labels = model.ask(pd.read_csv(tmp_path / "new/votes.csv"), labelers, batch_size=500)
    settled = pd.read_csv(tmp_path / "labels.csv").query("source != 'pending'")
    assert len(settled) == len(labels) - model.asked_.calls["crowd"]
    assert list(labels[settled.index]) == list(settled["prediction"])


def test_the_example_of_confidences_and_text_runs(tmp_path):
    message_frame()[0].to_csv(tmp_path / "votes.csv", index=False)
    message_frame(gold=0, seed=1)[0].to_csv(tmp_path / "new.csv", index=False)
    [script] = blocks("docs/evidence.md", "sh")
    printed = shell(script, tmp_path)
    for shown in blocks("docs/evidence.md", "text"):
        assert_shown(shown, printed)
    assert "Wrote 800 labels" in printed


def test_the_comparison_of_systems_prints_what_the_guide_shows(tmp_path):
    rng, system = np.random.default_rng(0), np.repeat(["base", "tuned", "wordy"], 1000)
    right = rng.random(3000) < np.repeat([0.6, 0.8, 0.6], 1000)
    favoured = (system == "wordy") & (rng.random(3000) < 0.5)
    truth = pd.Series(np.where(right, "right", "wrong"), pd.RangeIndex(1, 3001, name="id"))
    votes = pd.DataFrame({"system": system}, truth.index)
    for judge in ("judge_1", "judge_2", "judge_3"):
        votes[judge] = np.where((right ^ (rng.random(3000) < 0.1)) | favoured, "right", "wrong")
    votes.to_csv(tmp_path / "votes.csv")
    [script], [shown] = blocks("docs/estimate.md", "sh"), blocks("docs/estimate.md", "text")
    before, after = script.split("# then fill it in")
    shell(before, tmp_path)
    fill_in(tmp_path / "gold.csv", truth)
    assert_shown(shown, shell(after, tmp_path))
    assert (tmp_path / "shares.html").exists()


def test_the_python_examples_run(tmp_path):
    votebound("demo", "--out", "demo", cwd=tmp_path)
    script = "".join(blocks("docs/python.md", "python"))
    command = [sys.executable, "-W", "error::UserWarning", "-c", script]
    printed = subprocess.check_output(command, cwd=tmp_path, env=clean_environment(), text=True)
    assert (tmp_path / "report.html").exists()
    assert "at most 400 of the 4,000 labels" in printed


def test_help_loads_nothing_heavy():
    loaded = "import sys, votebound.cli.main; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", loaded], text=True).split()
    assert not {"numpy", "sqlalchemy", "celery", "ortools", "sklearn"} & set(modules)


def test_the_example_of_recall_runs(tmp_path):
    votes, truth = screening(share=0.3, size=600)
    votes.rename_axis("id").to_csv(tmp_path / "papers.csv")
    begin, _ = blocks("docs/recall.md", "sh")[0].splitlines()
    assert "90% recall and 90% precision for include" in shell(begin, tmp_path)
    result = review(tmp_path / "screening", ask=truth.get)
    assert_shown(blocks("docs/recall.md", "text")[0], result.guarantee)
