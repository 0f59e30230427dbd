"""The labeling page in Chromium, served by the real command."""

import csv
import json
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.page import PATIENCE, serving
from tests.services import free_port
from tests.tables import make_task

PHONE = {"viewport": {"width": 360, "height": 640}, "is_mobile": True, "has_touch": True}
DOUBLE_TAP_MS = 300
MARKUP = "<img src=x onerror=alert(1)> <b>مرحبا</b> 你好"


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    assert program, "chromium is missing: install it to test the pages"
    expect.set_options(timeout=PATIENCE * 1000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def join(browser):
    """Open a link as one more person. No page may have a fault in its script or its policy."""
    faults, pages = [], []

    def joined(link, name, **device):
        pages.append(page := browser.new_page(**device))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda line: "Policy" in line.text and faults.append(line.text))
        page.goto(link)
        expect(page.get_by_label("Your name")).to_be_focused()
        page.keyboard.type(name + "\n")
        expect(page.get_by_role("article")).to_be_visible()
        return page

    yield joined
    for page in pages:
        page.close()
    assert faults == []


def write_votes(path, classes, items):
    task, truth = make_task([0.05] * 3, items=items, classes=len(classes))
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(
            [["id", "text", "a", "b", "c"]]
            + [
                [f"x{row}", f"{MARKUP} {row}", *(classes[vote] for vote in votes)]
                for row, votes in enumerate(task.votes)
            ]
        )
    return {f"x{row}": classes[code] for row, code in enumerate(truth)}


def item(page):
    """Return the id of the item that is shown, or None."""
    return page.evaluate("document.querySelector('#screen-item:not([hidden]) h2 bdi')?.textContent")


def moved_on(page, before):
    expect(page.get_by_role("heading", name=f"Item {before}", exact=True)).to_be_hidden()


def test_two_people_label_a_whole_review_through_an_undo_a_reload_and_a_kill(join, tmp_path):
    truth = write_votes(votes := tmp_path / "votes.csv", ["ham", "spam"], items=50)
    out, given = tmp_path / "review", {}

    def press(page, label):
        if page is ann:  # she has only a keyboard
            page.keyboard.press({"ham": "1", "spam": "2"}[label])
        else:
            page.wait_for_timeout(DOUBLE_TAP_MS)  # a quicker tap is taken for the last one's twin
            page.get_by_role("button", name=label, exact=True).tap()

    def answer(page):
        shown = item(page)
        with page.expect_response("**/answer"):
            press(page, truth[shown])
        moved_on(page, shown)
        given.setdefault(shown, "Ann" if page is ann else "Bob")

    begin = ["review", votes, "--target-error", "20%", "--out", out, "--no-text"]
    port = free_port()
    with serving(tmp_path, *begin, "--port", port) as (_, link):
        ann, bob = join(link, "Ann"), join(link, "Bob", **PHONE)
        first = item(ann)
        assert first != item(bob)
        expect(ann.get_by_role("definition").first).to_have_text(f"{MARKUP} {first[1:]}")
        assert bob.evaluate("document.documentElement.scrollWidth") == PHONE["viewport"]["width"]

        ann.keyboard.press("?")
        moved_on(ann, first)
        expect(ann.locator("#spoken")).to_contain_text(f"cannot decide. Item {item(ann)}.")
        ann.keyboard.press("u")
        expect(ann.get_by_role("article", name=f"Item {first}", exact=True)).to_be_focused()
        press(ann, {"ham": "spam", "spam": "ham"}[truth[first]])
        moved_on(ann, first)
        ann.keyboard.press("Shift+Tab")
        ann.keyboard.press("Shift+Tab")
        expect(ann.get_by_role("button", name="Earlier answers")).to_be_focused()
        ann.keyboard.press("Enter")
        expect(ann.get_by_role("dialog").get_by_role("listitem")).to_have_count(1)
        ann.keyboard.press("Enter")
        expect(ann.get_by_role("button", name="Keep it")).to_be_visible()
        answer(ann)

        answer(bob)
        held = item(bob)
        bob.reload()
        expect(bob.get_by_role("article", name=f"Item {held}", exact=True)).to_be_visible()

    unsent = item(ann)
    press(ann, truth[unsent])  # the server has been killed
    expect(ann.get_by_role("alert")).to_contain_text("cannot be reached")
    assert item(ann) == unsent
    given[unsent] = "Ann"
    with serving(tmp_path, "review", out, "--port", port) as (process, again):
        assert again == link
        moved_on(ann, unsent)
        while not ann.get_by_role("heading", name="The review is done").is_visible():
            for page in (ann, bob):
                if item(page):
                    answer(page)
        expect(bob.get_by_text("With 95% confidence")).to_be_visible()
        ann.keyboard.press("Tab")
        with ann.expect_download() as download:
            ann.keyboard.press("Enter")
        with download.value.path().open(encoding="utf-8") as file:
            labels = {row["id"]: row for row in csv.DictReader(file)}
        bob.get_by_role("button", name="Stop the server").tap()
        result = json.loads(process.communicate(timeout=PATIENCE)[0])
    assert (process.returncode, result["status"]) == (0, "done")
    assert result["human_labels"] == len(given)
    assert set(given.values()) == {"Ann", "Bob"}
    assert {each: (labels[each]["prediction"], labels[each]["reviewer"]) for each in given} == {
        each: (truth[each], name) for each, name in given.items()
    }


def test_one_of_a_hundred_classes_is_found_by_typing(join, tmp_path):
    classes = [f"kind {number}" for number in range(99)] + ["Crème brûlée"]
    write_votes(votes := tmp_path / "votes.csv", classes, items=1000)
    begin = ["review", votes, "--target-error", "20%", "--out", tmp_path / "review", "--port", 0]
    with serving(tmp_path, *begin, "--no-text") as (_, link):
        page = join(link, "Ann")
        expect(page.get_by_role("option")).to_have_count(100)
        for typed in ("brulee\n", "12\n", "kind 3\n", "?"):
            before = item(page)
            expect(page.get_by_role("combobox")).to_be_focused()
            page.keyboard.type(typed)
            moved_on(page, before)
    lines = (tmp_path / "review/page.journal").read_text().splitlines()
    assert [json.loads(line)["label"] for line in lines] == [classes[-1], "kind 10", "kind 3", "?"]
