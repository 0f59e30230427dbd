"""The labeling page's server, over HTTP on loopback."""

import ipaddress
import json
import os
import queue
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from urllib.parse import urlsplit

import pandas as pd
import pytest

import votebound
from tests.page import PATIENCE, Reviewer, request, serving
from tests.services import free_port
from votebound.labeling_page import assignments, served, server
from votebound.labeling_page.access import Address
from votebound.labeling_page.assignments import Assignments, Look
from votebound_core.review.audit import UNDECIDABLE
from votebound_io.review.folder import Folder


@pytest.fixture
def serve(team, monkeypatch, tmp_path):
    """Serve the team's review from a thread for the length of a `with`, which gets the link."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "home"))
    monkeypatch.setattr(served, "WATCH_SECONDS", 0.02)
    monkeypatch.setattr(server, "_STOP_SECONDS", 0.02)
    stops, make_app = [], server.make_app
    monkeypatch.setattr(server, "make_app", lambda *args: stops.append(args[-1]) or make_app(*args))

    @contextmanager
    def in_thread(votes=team.file, target="20%", **options):
        links = queue.Queue()
        options = {"out": team.out, "port": 0, "serve": links.put} | options
        with ThreadPoolExecutor() as pool:
            call = pool.submit(votebound.review, votes, target, **options)
            call.add_done_callback(lambda _: links.put(None))
            link = links.get(timeout=PATIENCE) or call.result()
            try:
                yield link
            finally:
                stops.pop().set()
            in_thread.result = call.result()

    return in_thread


def journal(team):
    return [json.loads(line) for line in (team.out / "page.journal").read_text().splitlines()]


def finish(person, truth):
    while person.wait()["show"] == "item":
        person.label_batch(truth)
    assert person.screen["show"] == "done"


def other(label):
    return {"ham": "spam", "spam": "ham"}[label]


def test_a_lone_person_gets_to_the_result_and_can_still_correct_it(team, serve):
    with serve() as link:
        ann = Reviewer(link, "=Ann")
        assert request(link, "labels.csv")[0].status == 404
        finish(ann, team.truth)
        assert "With 95% confidence" in ann.screen["result"]["guarantee"]
        assert request(link, "labels.csv")[1] == (team.out / "labels.csv").read_bytes()
        assert "sandbox" in request(link, "report.html")[0].headers["Content-Security-Policy"]
        assert ann.ask("earlier")["hidden"] == 0
        ann.undo()
        truth = team.truth | {(corrected := ann.id): "?"}
        while ann.wait()["show"] == "item":
            ann.answer(truth[ann.id])
    assert ",=Ann" not in (team.out / "labels.csv").read_text()  # it would be a formula
    assert [each["name"] for each in serve.result.reviewers] == ["=Ann"]
    state = Folder(team.out).load()
    entry = [each for each in journal(team) if each["id"] == corrected and each["label"]][-1]
    assert state.log.given_in(entry["batch"])[entry["row"]] == UNDECIDABLE


def test_an_answer_counts_once_and_outlives_a_torn_line(team, serve):
    with serve(port=free_port()) as link:
        ann = Reviewer(link, "Ann Lee")
        state = (team.out / "review.state").stat().st_mtime_ns
        first = ann.look
        for _ in range(2):
            ann.send("answer", look=first, label="ham")
        second = ann.look
        ann.answer("spam")
        for _ in range(2):
            ann.send("undo", look=second)
        assert [each["label"] for each in journal(team)] == ["ham", "spam", None]
        assert (team.out / "review.state").stat().st_mtime_ns == state
    assert serve.result.human_labels == 1
    with (team.out / "page.journal").open("a") as file:
        file.write('{"reviewer": "Ann Lee", "batch": 1, "ro')
    assert team.run(target="20%")["human_labels"] == 1
    with serve(port=urlsplit(link).port) as again:
        ann = Reviewer(link, " annLEE")
        assert (again, ann.screen["name"], ann.look) == (link, "Ann Lee", second)
        ann.answer("ham")
    assert len(journal(team)) == 4
    secret = urlsplit(link).path.strip("/").encode()
    assert not any(secret in path.read_bytes() for path in team.out.iterdir())


def test_a_damaged_or_foreign_journal_is_named(team):
    team.run()
    line = {"reviewer": "Ann", "batch": 7, "row": 0, "id": "x0", "label": "ham", "time": 0}
    for text, cause in (("{]", "line 1 is damaged"), (json.dumps(line), "not of this review")):
        (team.out / "page.journal").write_text(text + "\n")
        with pytest.raises(votebound.InputError, match=cause):
            team.run()


def test_an_answer_that_cannot_be_written_is_not_confirmed(team, serve, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    with serve() as link:
        ann = Reviewer(link, "Ann")
        look = ann.look
        with monkeypatch.context() as patch:
            patch.setattr(os, "fsync", full)
            _, content = request(link, "answer", {"name": "Ann", "look": look, "label": "ham"})
        assert b"No space left" in content
        assert ann.send("next")["item"]["look"] == look
        ann.answer("spam")
    assert serve.result.looks == 1
    assert Folder(team.out).load().log.answers[look[1]] == serve.result.classes.index("spam")


def test_the_page_the_batches_and_other_calls_share_one_review(team, serve):
    with serve() as link:
        ann = Reviewer(link, "Ann")
        on_page = ann.id
        ann.answer(team.truth[on_page])
        batch = team.filled("batch-1.csv")
        draft = team.file.with_name("draft.csv")
        with Folder(team.out).locked():  # as another call would, which must only delay the page
            batch[batch["id"] != on_page].assign(label="hma").to_csv(draft, index=False)
            draft.replace(team.out / "batch-1.csv")
        assert "'hma'" in ann.wait(lambda screen: screen["problem"])["problem"]
        batch[batch["id"] != on_page].to_csv(draft, index=False)
        draft.replace(team.out / "batch-1.csv")
        ann.wait(lambda screen: screen["progress"]["batch"] == 2 and not screen["problem"])
        with pytest.raises(votebound.InputError, match="already being served"):
            votebound.review(team.out, serve=True, port=0)
        while True:
            try:
                votebound.review(team.out, ask=lambda ids: [team.truth[each] for each in ids])
                break
            except votebound.InputError as error:
                assert "another call" in str(error)
        ann.wait(lambda screen: screen["show"] == "done")
    assert serve.result.labels.set_index("id")["reviewer"][on_page] == "Ann"


@pytest.mark.parametrize("as_frame", [True, False])
def test_the_options_of_the_first_call_hold_for_later_batches(team, serve, as_frame):
    votes = team.votes.assign(title=team.votes["text"] + " (a title)")
    votes.to_csv(team.file, index=False)
    with serve(votes if as_frame else team.file, show="title", reviewers="Ann Lee,Bob") as link:
        ann = Reviewer(link, "annlee")
        ann.label_batch(team.truth)
        fields = ann.wait()["item"]["fields"]
        assert (ann.look[0], [field["name"] for field in fields]) == (2, ["id", "title"])
    assert [each["name"] for each in serve.result.reviewers] == ["Ann Lee"]


@pytest.mark.parametrize("same_votes", [True, False])
def test_an_old_folder_as_gold_has_the_pages_answers(team, serve, same_votes):
    with serve() as link:
        ann = Reviewer(link, "Ann")
        for _ in range(6):
            ann.answer(team.truth[ann.id])
        ann.undo()
    votes = team.votes if same_votes else team.votes.drop(columns="e")
    new = votebound.review(votes, "20%", out=team.out.with_name("new"), gold=team.out)
    assert new.human_labels == 5


def test_a_second_look_is_blind_and_goes_to_someone_else(team, serve):
    is_sure = team.votes[list("abcde")].eq(team.classes, axis=0).all(axis=1)
    sure = set(team.votes["id"][is_sure])
    with serve() as link:
        ann, slipped = Reviewer(link, "Ann"), []
        while ann.wait()["show"] == "item" and not slipped:
            if ann.id in sure and ann.screen["progress"]["later"] is not None:
                slipped.append(ann.id)
                bob = Reviewer(link, "Bob")
            ann.answer(other(team.truth[ann.id]) if slipped else team.truth[ann.id])
        seen = {ann: [], bob: []}
        while slipped[0] not in seen[bob]:
            assert ann.screen["show"] != "done"
            for person in (ann, bob):  # Ann goes first, so only the rule keeps the row from her
                if person.wait()["show"] == "item":
                    listed = person.ask("earlier")["answers"]
                    assert all(each["look"][0] == person.look[0] for each in listed)
                    seen[person] += person.label_batch(team.truth)
        assert slipped[0] not in seen[ann]


def test_rows_are_held_returned_and_kept_for_others():
    desk = Assignments()
    desk.begin(2, [5, 3, 8], {5: {"ann"}})
    ann, bob, late = desk.person("Ann"), desk.person("Bob"), assignments.HOLD_SECONDS + 1
    assert desk.next_for(ann, 0) == Look(2, 5)  # alone, she gets her own second look in its turn
    assert desk.next_for(bob, 0) == Look(2, 3)
    assert desk.next_for(bob, late) == Look(2, 3)
    assert desk.next_for(desk.person("Cy"), late) == Look(2, 5)  # Ann has left it
    assert desk.next_for(ann, late) == Look(2, 8)
    desk.record(ann, Look(2, 8), "ham")
    assert desk.next_for(ann, late) is None
    desk.record(ann, Look(2, 8), None)
    desk.record(bob, Look(2, 3), "ham")
    assert desk.next_for(bob, late) is None  # an undone row stays with its person
    assert desk.next_for(ann, late) == Look(2, 8)


def test_labels_that_stop_the_review_are_explained_and_can_be_given_again(team, serve):
    with serve() as link:
        ann = Reviewer(link, "Ann")
        ids = ann.label_batch(dict.fromkeys(team.truth, "ham"))
        assert "no relation to the votes" in ann.wait()["problem"]
        assert ann.screen["show"] == "problem" and ann.screen["can_redo"]
        ann.send("redo")
        assert ann.label_batch(team.truth) == ids
        assert (ann.wait()["progress"]["batch"], ann.screen["problem"]) == (2, None)


def test_only_the_link_opens_the_page(team, serve):
    with serve() as link:
        parts, name = urlsplit(link), {"name": "Ann"}
        assert parts.hostname == "127.0.0.1"
        page = request(link, headers={"Host": f"localhost:{parts.port}"})[0]
        assert (page.status, page.headers["Referrer-Policy"]) == (200, "no-referrer")
        assert "script-src 'self';" in page.headers["Content-Security-Policy"]
        assert request(link, parts.path[:-1])[0].headers["Location"] == parts.path
        refused = [
            *(request(link, path) for path in ("/", "/static/page.js", parts.path[:-2], "/%FF/")),
            request(link, headers={"Host": "other.example"}),
            request(link, "next", name, {"Origin": "http://other.example"}),
            request(link, "next", name, {"Origin": "null"}),
        ]
        assert {response.status for response, _ in refused} == {403}
        look = Reviewer(link, "Ann").look
        for body in (
            [],
            {"name": " "},
            {"name": "A" * 61},
            {"name": "Ann\u202e"},
            name | {"look": look, "label": "eggs"},
            name | {"look": [2, look[1]], "label": "ham"},
            name | {"look": [1, 10**30], "label": "ham"},
        ):
            response, content = request(link, "answer", body)
            assert response.status == 400 and json.loads(content)["error"]
        assert request(link, "stop", {})[0].status == 400
    assert not (team.out / "page.journal").exists()


def test_a_page_for_other_machines_answers_to_numbers_but_not_to_strange_names():
    own, everywhere = (Address(at, ipaddress.ip_address(at), 1) for at in ("127.0.0.1", "0.0.0.0"))
    hosts = ("[::1]:9", "192.0.2.7:1", "other.example", "localhost.other.example", "[", "")
    assert [each for each in hosts if own.answers_to(each)] == ["[::1]:9"]
    assert [each for each in hosts if everywhere.answers_to(each)] == ["[::1]:9", "192.0.2.7:1"]


def test_only_images_that_the_table_names_under_its_folder_are_served(team, serve, tmp_path):
    (data := tmp_path / "data").mkdir()
    for path in (data / "own.svg", data / "page.html", tmp_path / "outside.png"):
        path.write_text("<svg/>")
    (data / "link.png").symlink_to(tmp_path / "outside.png")
    cells = {
        "own.svg": "image",
        "link.png": "missing",
        "../outside.png": "missing",
        str(tmp_path / "outside.png"): "missing",
        "page.html": "text",
        "javascript:alert(1)": "text",
        "https://other.example/a.JPG?size=2": "image",
        "https://other.example/a": "link",
    }
    shown = {f"field {'abcdefgh'[at]}": cell for at, cell in enumerate(cells)}
    votes = team.votes.assign(a_confidence=0.7531, **shown)
    votes.to_csv(data / "votes.csv", index=False)
    with serve(data / "votes.csv", labelers=list("abcde")) as link:
        ann = Reviewer(link, "Ann")
        _, text, *fields = ann.screen["item"]["fields"]
        assert text["name"] == "text"
        assert {field["text"]: field["kind"] for field in fields} == cells  # and so no vote
        found = [request(link, f"images/{ann.look[1]}/{column}")[0] for column in range(12)]
        assert [at for at, response in enumerate(found) if response.status != 404] == [2]
        assert found[2].headers["Content-Security-Policy"].startswith("sandbox;")
        assert request(link, "static/../../app.py")[0].status == 404


def test_the_guide_stays_text(team, serve, tmp_path):
    text = "# Rules\n<script>x</script> **b** [no](javascript:x) [yes](https://other.example)"
    for name in ("guide.md", "guide.txt"):
        (tmp_path / name).write_text(text, encoding="utf-8-sig")
        with serve(pd.read_csv(team.file), guide=tmp_path / name) as link:
            page = request(link)[1].decode()
        assert "&lt;script&gt;x" in page and 'href="javascript' not in page
        is_rendered = ">Rules</h3>" in page and 'href="https://other.example"' in page
        assert is_rendered == name.endswith(".md")


def test_options_that_cannot_work_are_refused_before_anything_is_drawn(team):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for options, cause in (
            ({"port": 80}, "add `serve"),
            ({"serve": True, "port": 70_000}, "from 0 to 65535"),
            ({"serve": True, "port": taken.getsockname()[1]}, "is in use"),
            ({"serve": True, "guide": "absent.md"}, "absent.md: No such file"),
            ({"serve": True, "ask": list}, "takes the place of"),
        ):
            with pytest.raises(votebound.InputError, match=cause):
                votebound.review(team.file, "20%", out=team.out, **options)
    assert not (team.out / "review.state").exists()


def test_the_demo_serves_its_guide_and_an_interrupt_ends_it_with_the_result(tmp_path):
    with serving(tmp_path, "demo", "--port", 0, "--out", tmp_path / "demo") as (process, link):
        assert b"<strong>first</strong>" in request(link)[1]
        ann = Reviewer(link, "Ann")
        assert [field["name"] for field in ann.screen["item"]["fields"]] == ["id", "text"]
        ann.answer("billing")
        process.terminate()
        result = json.loads(process.communicate(timeout=PATIENCE)[0])
    assert (process.returncode, result["status"], result["human_labels"]) == (0, "waiting", 1)
