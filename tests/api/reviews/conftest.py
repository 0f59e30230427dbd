import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from tests.tables import make_task
from votebound.cli.main import app
from votebound_core.data.evidence import Evidence
from votebound_core.label_model import from_error_rates
from votebound_core.review import risk, rule
from votebound_io.review.folder import Folder


class Team:
    """A file of votes, its truth, and people who run the command and fill in its batches."""

    second_looks = False  # most tests follow single rows through the batches

    def __init__(self, folder):
        task, truth = make_task([0.25] * 5, items=500, shared=0.3)
        names = np.array(["ham", "spam"])
        self.votes = pd.DataFrame(names[task.votes], columns=list("abcde"))
        self.votes.insert(0, "text", [f"Message number {n}, sent to a friend" for n in range(500)])
        self.file, self.out, self.classes = folder / "votes.csv", folder / "review", names[truth]
        self.name([f"x{n}" for n in range(500)])

    def name(self, ids):
        self.votes = self.votes.drop(columns="id", errors="ignore")
        self.votes.insert(0, "id", ids)
        self.votes.to_csv(self.file, index=False)
        self.truth = dict(zip(ids, self.classes.tolist(), strict=True))

    def text(self, *options, target="10%"):
        arguments = ["review", self.file, "--target-error", target, "--out", self.out, *options]
        arguments += [] if self.second_looks else ["--no-second-look"]
        done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
        assert done.exit_code == 0, done.output
        return done.output

    def run(self, *options, **target):
        return json.loads(self.text("--json", *options, **target))

    def read(self, name):
        return pd.read_csv(self.out / name, dtype=str, keep_default_na=False)

    def write(self, name, table, **options):
        table.to_csv(self.out / name, index=False, **options)

    def filled(self, name):
        table = self.read(name)
        return table.assign(label=table["id"].map(self.truth))

    def relabel(self, name, labels):
        table = self.read(name)
        self.write(name, table.assign(label=table["id"].map(labels).fillna(table["label"])))

    def until(self, stage=None, *options):
        """Fill in batches until one of this stage is written, or the review is done."""
        while (status := self.run(*options))["stage"] not in (stage, None):
            self.write(status["batch"], self.filled(status["batch"]))
        assert status["stage"] == stage
        return status

    def gold(self, labels):
        path = self.file.with_name("gold.csv")
        pd.DataFrame({"id": list(labels), "label": list(labels.values())}).to_csv(path, index=False)
        return "--gold", path

    def files(self):
        return {path.name: path.read_bytes() for path in Path(self.out).glob("*.csv")}

    def audit(self):
        """The frozen audit, and its rows' ids."""
        audit = Folder(self.out).load().progress.audit
        return audit, np.array(sorted(self.truth))[audit.rows]

    def wrong(self):
        labels = self.read("labels.csv")
        return int((labels["prediction"] != labels["id"].map(self.truth)).sum())


@pytest.fixture
def team(tmp_path):
    return Team(tmp_path)


def equal(evidence, n_classes):
    return from_error_rates([0.3] * evidence.n_labelers, n_classes)


@pytest.fixture(autouse=True)
def quick_model(request, monkeypatch):
    """Give every labeler the same weight and the text none, unless a test asks for the fit."""
    if "real_model" not in request.fixturenames:
        monkeypatch.setattr(risk, "FOREST_LABELS", 10**9)
        monkeypatch.setattr(
            risk, "cross_validated", lambda model, v, _, rows, __: model.probabilities(v[rows])
        )
        monkeypatch.setattr(Evidence, "has_content", False)
        monkeypatch.setattr(rule, "_recalibrated", lambda t, *_: equal(t.evidence, t.n_classes))
        monkeypatch.setattr(risk, "fit_label_model", lambda v, _, n, *__: equal(v, n))


@pytest.fixture
def real_model():
    """Naming this fixture turns `quick_model` off."""
