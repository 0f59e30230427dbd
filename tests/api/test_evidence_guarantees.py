"""The guarantees for a rule that reads confidences and text, from a user's file onward."""

import json

import numpy as np
import pytest

import votebound
from benchmarks.made_up import texts_for
from tests.tables import make_frame, message_frame
from votebound_core.records import to_json
from votebound_core.result import saved_rule
from votebound_core.selection import select
from votebound_core.settings import Settings
from votebound_io.options import ReadOptions
from votebound_io.tasks import read_task

FRAME, NEW = (message_frame(seed=seed)[0] for seed in (0, 1))


def read(folder, frame):
    frame.to_csv(folder / "votes.csv", index=False)
    return read_task(folder / "votes.csv", ReadOptions(text=("text",)), Settings())


@pytest.fixture(scope="module")
def rule(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rule")
    (folder / "rule.json").write_text(saved_rule(select(read(folder, FRAME), Settings())).text())
    return folder / "rule.json"


@pytest.mark.parametrize("method", ["auto", "joint", "weighted", "cascade"])
def test_the_audit_rows_of_a_file_have_no_effect_on_the_rule_or_its_cuts(tmp_path, method):
    rng = np.random.default_rng(0)
    frame, truth = make_frame([0.25] * 3)
    frame = frame.assign(
        text=texts_for(rng, (truth == "spam").to_numpy()).strings,
        l0_confidence=(rng.integers(50, 90, 600) + 10 * (frame["l0"] == truth)).astype(str),
        rating_score=rng.integers(1, 7, 600) + 3 * (truth == "spam"),
    )
    task = read(tmp_path, frame)
    frame.loc[task.audit, ["text", "l0_confidence"]] = "words that no other row has", "3%"
    frame.loc[task.audit, "rating_score"] += 11
    before, after = (
        select(each, Settings(method=method)) for each in (task, read(tmp_path, frame))
    )
    assert len({json.dumps(to_json((each.rule, each.reading))) for each in (before, after)}) == 1
    assert before.certificate.certified_error is not None
    assert after.certificate.verdict == "withheld"


def test_check_passes_new_items_of_the_same_kind(rule):
    found = votebound.check(rule, NEW)
    assert (found["verdict"], found["drifted"]) == ("passed", [])


def test_check_certifies_nothing_on_gold_with_a_typed_note(rule):
    found = votebound.check(rule, NEW.assign(text=NEW["text"] + " " + NEW["label"].fillna("")))
    assert found["certified_error"] is None
    assert any("can be told from the others by their text" in each for each in found["notes"])


@pytest.mark.parametrize(
    ("changed", "name"),
    [({"llm_confidence": np.log(NEW["llm_confidence"])}, "llm"), ({"text": "别的话"}, "the text")],
)
def test_check_and_predict_name_what_has_changed(rule, changed, name):
    found = votebound.check(rule, NEW.assign(**changed))
    assert (found["verdict"], found["drifted"]) == ("failed", [name])
    with pytest.warns(votebound.DriftWarning, match="confidences have changed|text is unlike"):
        votebound.predict(rule, NEW.assign(**changed))
