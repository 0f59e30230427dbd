"""The pages, as headless Chromium renders them."""

import os
import re
import shutil
import subprocess
import tempfile
from collections import defaultdict
from dataclasses import replace
from html.parser import HTMLParser
from types import SimpleNamespace

import numpy as np
import pytest

from tests.services import PASSWORD
from tests.tables import make_task, task_of
from votebound.runs import Run
from votebound.views.pages import outcome
from votebound_core.settings import Settings
from votebound_core.study.design import Design
from votebound_core.wording import at_most
from votebound_io.options import ReadOptions
from votebound_models import runs
from votebound_models.database import open_database
from votebound_models.results import study_scores, task_records
from votebound_scheduler.submit import Submission, submit

SCRIPT = "<script>document.title='ran'</script>"
IMAGE = '"><img src=x onerror=alert(1)>_$\\frac$'
ERRORS = [0.15, 0.17, 0.2, 0.8, 0.3]
FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --dump-dom"
)


class Page(HTMLParser):
    """A page's elements, and the text within each element that has an id."""

    def __init__(self, html):
        super().__init__()
        self.elements, self._open, self._texts = [], [], defaultdict(str)
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))
        if tag not in ("meta", "img", "br", "wbr"):
            self._open.append(dict(attributes).get("id", tag))
        self.handle_data(" ")

    def handle_endtag(self, tag):
        self._open.pop()

    def handle_data(self, data):
        for name in set(self._open):
            self._texts[name] += data

    def text(self, name="main"):
        return " ".join(self._texts[name].split())

    def all(self, tag):
        return [attributes for name, attributes in self.elements if name == tag]


def render(url):
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    assert program, "chromium is missing: install it to test the pages"
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        command = [program, *FLAGS.split(), *as_root, f"--user-data-dir={profile}", url]
        done = subprocess.run(command, capture_output=True, check=True, timeout=300)
    return Page(done.stdout.decode())


class Stored:
    """A run of some tasks, in a database of its own."""

    def __init__(self, folder, tasks, design=None, work=True, location=None, **options):
        self.path = folder / "page.html"
        self.db = open_database(location or str(folder / "test.db"), create=True)
        sources = [
            SimpleNamespace(name=name, paths=(), read=lambda _, task=task: task)
            for name, task in tasks.items()
        ]
        self.id = submit(
            self.db, sources, Submission(Settings(**options), ReadOptions(), None, design)
        )
        if work:
            Run(self.db, self.id).resume(jobs=1)
        self.records = {record.task: record for record in task_records(self.db, self.id)}

    def html(self):
        Run(self.db, self.id).report(self.path)
        return self.path.read_text()

    def rendered(self, fragment=""):
        self.html()
        return render(self.path.as_uri() + fragment)


def task(errors=ERRORS, **options):
    return make_task(errors, **options)[0]


def oddly_named(made):
    return replace(made, labelers=(SCRIPT, IMAGE, *made.labelers[2:]))


def unrepresentative():
    """A task whose gold rows are those on which the first labeler voted 1."""
    made, truth = make_task(ERRORS)
    return replace(made, gold=np.where(made.votes[:, 0] == 1, truth, -1).astype(np.int8))


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    tasks = {
        IMAGE: oddly_named(task(gold=400, shared=0)),
        "sparse": task(np.linspace(0.05, 0.2, 30), missing=0.8, gold=300),
        "scant": task(gold=4),
        "lopsided": unrepresentative(),
        "unlabeled": task(gold=0),
    }
    return Stored(tmp_path_factory.mktemp("run"), tasks)


@pytest.fixture(scope="module")
def run_page(run):
    return run.rendered(f"#task-{run.records['scant'].id}")


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    tasks = {
        IMAGE: oddly_named(task(items=200, gold=200)),
        SCRIPT: task(ERRORS[:3], items=200, gold=200, classes=3),
        "partly": task(),
    }
    return Stored(tmp_path_factory.mktemp("study"), tasks, Design(("40", "80"), 1, False))


@pytest.fixture(scope="module")
def study_page(study):
    return study.rendered()


def test_a_run_begins_with_what_needs_attention(run_page):
    page = run_page
    assert page.text("outcome").startswith("4 of 5 tasks finished 1 failed 2 with a weak")
    assert "unlabeled failed there are no gold labels" in page.text("failed")
    doubtful = page.text("doubtful")
    assert doubtful.index("lopsided withheld The gold") < doubtful.index("scant useless")
    assert "sparse" not in doubtful
    assert [each["id"] for each in page.all("section")][:3] == ["failed", "doubtful", "tasks"]


def test_a_link_opens_its_task_and_no_other(run, run_page):
    links = [link["href"] for link in run_page.all("a")]
    assert links == [f"#task-{run.records[name].id}" for name in ("lopsided", "scant")]
    assert ["open" in each for each in run_page.all("details")] == [False, True, False, False]


def test_a_committees_details(run, run_page):
    record = run.records[IMAGE]
    text = run_page.text(f"task-{record.id}")
    assert f"With 95% confidence at most {at_most(record.certified_error)} of such items" in text
    assert "worst case" not in text.lower()
    assert f"{record.worst_case_error:.3f} {', '.join(record.committee)} best" in text
    assert f"0 {record.by_class[0]['share']:.1%} (" in text.partition("True share")[2]
    assert "l3 member flipped" in text
    assert "Runners-up Score Committee" in text


def test_error_rates_and_disagreement_match_the_votes(run, run_page):
    made, text = task(gold=400, shared=0), run_page.text(f"task-{run.records[IMAGE].id}")
    assert f"flipped {(made.votes[:400, 3] != made.gold[:400]).mean():.1%} (" in text
    row = text.partition("Disagreement")[2].partition(" l3 ")[2].split()[:4]
    shares = (made.votes[:, [0, 1, 2, 4]] != made.votes[:, [3]]).mean(axis=0)
    assert sorted(map(int, row)) == sorted(round(100 * share) for share in shares)


def test_a_weighted_vote_has_no_search_and_a_cut_list(run, run_page):
    text = run_page.text(f"task-{run.records['sparse'].id}")
    assert "20 of 30 labelers" in text
    assert "Runners-up" not in text


def test_higher_limits_come_first_and_poor_ones_are_not_green(tmp_path):
    rng = np.random.default_rng(0)
    truth = (rng.random(2000) < 0.05).astype(int)
    tasks = {
        "good": task([0.03] * 3, gold=400),
        "rare": task_of(rng.random((2000, 3)) < 0.01, truth),
        "poor": task([0.37], items=2000, gold=1000),
        "fair": task([0.15], gold=400),
    }
    lines = Stored(tmp_path, tasks).html().partition("weakest first")[2]
    found = re.findall(r'<b>(\w+)</b>\s*<span class="limit">.*?class="tag (\w+)"', lines, re.DOTALL)
    assert found == [("poor", "warn"), ("fair", "good"), ("rare", "warn"), ("good", "good")]


def test_a_cascade_has_its_frontier_and_plot(tmp_path):
    priced = replace(oddly_named(task(gold=300)), prices=(1.0, 2.0, 3.0, 4.0, 5.0))
    page = Stored(tmp_path, {"priced": priced}).rendered()
    assert "Only the chosen cascade is certified" in page.text()
    assert SCRIPT in page.text("svg")
    assert not page.all("script")


def test_a_studys_tables(study, study_page):
    lines = study_scores(study.db, study.id)
    one, other = (s.accuracy for _, _, s in lines if (s.method, s.gold) == ("majority", "40"))
    cell = f"majority {50 * (one + other):.1f} ± {50 * abs(one - other):.1f}"
    assert cell in study_page.text("accuracy")
    assert "lacks 1 of 2" in study_page.text("accuracy")
    assert "does not apply" in study_page.text("groups")
    assert "is for two classes" in study_page.text("unanswered")
    assert "certified_error default" in study_page.text("bounds")
    assert "worst_case_error joint (pooled)" in study_page.text("bounds")
    assert "partly failed a study needs" in study_page.text("failed")


def test_a_studys_figures(study_page):
    captions = [svg["aria-label"] for svg in study_page.all("svg") if svg.get("role") == "img"]
    assert [text.split(":")[0] for text in captions[:6:2]] == ["Group 1", "Group 2", "All tasks"]
    assert "certified_error of default against the true error" in captions


@pytest.mark.parametrize("name", ["run_page", "study_page"])
def test_names_stay_text_and_nothing_is_fetched(request, name):
    page = request.getfixturevalue(name)
    assert SCRIPT in page.text() and IMAGE in page.text()
    assert page.text("title").startswith("votebound: ")
    assert not {tag for tag, _ in page.elements} & {"script", "link", "iframe", "object"}
    for _, attributes in page.elements:
        assert not any(key.startswith("on") for key in attributes)
        assert attributes.get("src", "data:").startswith("data:")
        assert attributes.get("href", "#").startswith("#")
    assert "url(" not in page.text("style") and "@import" not in page.text("style")
    assert any("default-src 'none'" in meta.get("content", "") for meta in page.all("meta"))


@pytest.mark.parametrize("design", [None, Design(("40",), 1, False)])
def test_unfinished_cancelled_and_wholly_failed_runs(tmp_path, design):
    stored = Stored(tmp_path, {"waiting": task(gold=600)}, design, work=False)
    assert "unfinished</div>" in stored.html()
    runs.cancel_run(stored.db, stored.id)
    assert "cancelled</div>" in stored.html() and "votebound resume 1" in stored.html()
    assert "<b>1</b> failed" in Stored(tmp_path, {"bad": task(gold=0)}, design, work=False).html()


def test_small_committees_are_not_eligible_and_candidates_may_be_deleted(tmp_path, db):
    stored = Stored(tmp_path, {"one": task([0.02, 0.3, 0.3])}, location=db, min_size=3, audit=0)
    html = stored.html()
    assert "not eligible: fewer than 3 members" in html and "no audit" in html
    assert PASSWORD not in html and db not in html
    runs.delete_candidates(stored.db, stored.id)
    assert "candidates have been deleted" in stored.html()


def test_a_failure_shows_no_address(run):
    lost = replace(run.records["unlabeled"], error="lost postgresql+psycopg://me@host/votes today")
    failures = outcome(runs.find_run(run.db, run.id), [lost]).failures
    assert failures == [("unlabeled", "lost (address left out) today")]


def test_quoted_error_rates_stand_in_for_gold(tmp_path):
    html = Stored(
        tmp_path, {"one": replace(task([0.1] * 3, gold=0), stated_errors=(0.2, 0.25, None))}
    ).html()
    assert "<td>no gold<td>all<td>25.0%" in html


def test_a_very_large_run_details_only_its_weakest_tasks(run, monkeypatch):
    monkeypatch.setattr("votebound.views.run_page.MOST_DETAILED", 1)
    html = run.html()
    assert "Only the first 1 have details" in html
    assert (html.count("Error rates, before"), html.count('id="task-')) == (1, 4)
