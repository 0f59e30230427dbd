"""The page's addresses, as a Flask application."""

import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
from flask import Flask, Response, abort, jsonify, render_template, request, send_file
from markupsafe import Markup

from votebound.labeling_page import screens
from votebound.labeling_page.assignments import Look, Person, checked_name
from votebound.labeling_page.content import cells_of, local_image
from votebound.labeling_page.served import ServedReview
from votebound_core.errors import InputError
from votebound_io.review.folder import LABELS, PAGE
from votebound_io.review.reviewers import LONGEST_NAME

_PAGE_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src 'self' http: https:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'"
)
# For an image or the report in a tab of its own: no script, and none of the page's rights.
_FILE_POLICY = (
    "sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'none'"
)
_HEADERS = {
    "Referrer-Policy": "no-referrer",  # the page's address holds the secret
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
}
_IMAGE_CACHE = "private, max-age=300"  # long enough for an image that was loaded ahead


class Message(msgspec.Struct):
    """What the page sends. Each address uses some of the fields."""

    name: str
    look: Look = Look(0, 0)
    label: str = ""
    start: int = 0


def make_app(
    served: ServedReview, folders: Sequence[Path], guide: Markup | None, stop: threading.Event
) -> Flask:
    """`folders` hold the table, and the only images that may be served. The page may set `stop`."""
    app = Flask(__name__)

    def received() -> tuple[Person, Message]:
        message = msgspec.convert(request.get_json(), Message)
        with served.lock:
            return served.assignments.person(checked_name(message.name)), message

    @app.get("/")
    def page() -> str:
        title = served.standing.ongoing.items.task.name
        return render_template("page.html", title=title, guide=guide, longest_name=LONGEST_NAME)

    @app.post("/<any(next, answer, undo, retry, redo):action>")
    def act(action: str) -> dict[str, Any]:
        person, message = received()
        if action == "retry":
            served.retry()
        elif action == "redo":
            served.undo_batch(person)
        elif action != "next":
            served.record(person, message.look, None if action == "undo" else message.label)
        with served.lock:
            return screens.screen_for(served, person, folders)

    @app.post("/earlier")
    def earlier() -> dict[str, Any]:
        person, message = received()
        with served.lock:
            return screens.earlier_answers(served, person, max(0, message.start))

    @app.post("/item")
    def item() -> dict[str, Any]:
        return screens.item_of(served, received()[1].look, folders)

    @app.post("/stop")
    def stop_serving() -> Response:
        if not served.final_result:
            raise InputError("The review has gone on, so the page stays open.")
        response = jsonify({})
        response.call_on_close(stop.set)
        return response

    @app.get("/images/<int:row>/<int:column>")
    def image(row: int, column: int) -> Response:
        ongoing = served.standing.ongoing
        is_drawn = any(row in batch.rows for batch in ongoing.state.progress.batches)
        cells = cells_of(ongoing.items, row) if is_drawn else []
        if column >= len(cells) or not (found := local_image(cells[column][1], folders)):
            abort(404)
        return send_file(*found, download_name="image")

    @app.get(f"/<any('{LABELS}', '{PAGE}'):name>")
    def result_file(name: str) -> Response:
        path = (served.folder / name).absolute()
        if not (served.final_result and path.is_file()):
            abort(404)
        return send_file(path, as_attachment=name == LABELS)

    @app.errorhandler(InputError)
    @app.errorhandler(msgspec.ValidationError)
    def refused(error: Exception) -> tuple[dict[str, str], int]:
        return {"error": str(error)}, 400

    @app.after_request
    def with_headers(response: Response) -> Response:
        is_page = request.endpoint == "page"
        response.headers.update(_HEADERS)
        response.headers["Content-Security-Policy"] = _PAGE_POLICY if is_page else _FILE_POLICY
        is_image = request.endpoint == "image" and response.status_code != 404
        response.headers["Cache-Control"] = _IMAGE_CACHE if is_image else "no-store"
        return response

    return app
