"""A served review's process, and a person who speaks to it as the page does."""

import json
import subprocess
from contextlib import contextmanager
from http.client import HTTPConnection
from urllib.parse import urlsplit

from tests.services import PROGRAM, clean_environment, wait_until

PATIENCE = 120  # seconds


@contextmanager
def serving(home, *arguments):
    """Yield the process of `votebound ARGUMENTS --serve`, and its link."""
    command = [*PROGRAM, *map(str, arguments), "--serve", "--json"]
    environment = clean_environment(XDG_STATE_HOME=str(home))
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process, json.loads(process.stdout.readline())["url"]
        finally:
            process.kill()


def request(link, path="", body=None, headers=None):
    """Return the response and its content. A path with no slash before it is under the link."""
    parts = urlsplit(link)
    connection = HTTPConnection(parts.netloc, timeout=PATIENCE)
    connection.request(
        "GET" if body is None else "POST",
        path if path.startswith("/") else parts.path + path,
        None if body is None else json.dumps(body),
        {"Content-Type": "application/json"} | (headers or {}),
    )
    response = connection.getresponse()
    content = response.read()
    connection.close()
    return response, content


class Reviewer:
    def __init__(self, link, name):
        self.link, self.name = link, name
        self.send("next")

    def ask(self, action, **fields):
        response, content = request(self.link, action, {"name": self.name, **fields})
        assert response.status == 200, content
        return json.loads(content)

    def send(self, action, **fields):
        self.screen = self.ask(action, **fields)
        return self.screen

    @property
    def look(self):
        return self.screen["item"]["look"]

    @property
    def id(self):
        return self.screen["item"]["fields"][0]["text"]

    def answer(self, label):
        return self.send("answer", look=self.look, label=label)

    def undo(self):
        return self.send("undo", look=self.screen["last"])

    def wait(self, condition=lambda screen: screen["show"] != "working"):
        wait_until(lambda: condition(self.send("next")), PATIENCE, "the page")
        return self.screen

    def label_batch(self, truth):
        """Answer until this batch has nothing more for this person, and return the ids."""
        batch, ids = self.look[0], []
        while self.screen["show"] == "item" and self.look[0] == batch:
            ids.append(self.id)
            self.answer(truth[self.id])
        return ids
