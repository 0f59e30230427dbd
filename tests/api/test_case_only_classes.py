"""Classes that differ only in letter case: obeyed when stated, and asked about otherwise."""

import json

import numpy as np
import pandas as pd
import pytest

import votebound
from tests.services import votebound as command
from tests.tables import make_task
from votebound import CommitteeClassifier, InputError
from votebound_io.options import ReadOptions
from votebound_io.tasks import read_task

CLASSES, NAMES = ("b", "B", "same"), ["l0", "l1", "l2"]


def table(words=CLASSES, errors=(0.1, 0.15, 0.2), items=600, seed=0):
    """A frame with gold on every third row, its true classes, and the task that it spells."""
    task, truth = make_task(errors, items, classes=len(words), shared=0, seed=seed)
    spelled = np.array(words, dtype=object)
    frame = pd.DataFrame(spelled[task.votes], columns=task.labelers)
    gold = pd.Series(spelled[truth]).where(frame.index % 3 == 0)
    return frame.assign(id=[f"q{at}" for at in range(items)], label=gold), spelled[truth], task


FRAME, TRUTH, TASK = table()


def long(frame):
    return frame.melt(["id", "label"], var_name="labeler", value_name="vote")


@pytest.mark.parametrize("form", ["wide", "long", "decorated", "gold file", "corrections file"])
def test_stated_classes_are_kept_apart_in_every_table(form):
    frame, options = FRAME, {}
    if form.endswith("file"):
        frame, options = FRAME[["id", *NAMES]], {form.split()[0]: FRAME[["id", "label"]].dropna()}
    elif form == "decorated":
        frame = FRAME.assign(l1="**" + FRAME["l1"] + "**", l2=FRAME["l2"].replace("same", "SAME"))
    task = read_task(
        long(frame) if form == "long" else frame, ReadOptions(classes=CLASSES, **options)
    )
    assert task.classes == CLASSES
    assert np.array_equal(task.votes, TASK.votes)
    assert [CLASSES[code] for code in task.true_labels()[::3]] == TRUTH[::3].tolist()


def test_labels_in_the_other_case_conflict():
    swapped = FRAME[["id"]].assign(label=FRAME["label"].replace({"b": "B"})).dropna()
    with pytest.raises(InputError, match="holds 'B', but that item already has the label 'b'"):
        read_task(FRAME, ReadOptions(classes=CLASSES, gold=swapped))


def test_the_estimator_and_its_saved_rule_keep_them_apart(tmp_path):
    model = CommitteeClassifier(classes=CLASSES).fit(FRAME[NAMES], FRAME["label"])
    model.save(tmp_path / "rule.json")
    model, (new, truth, _) = CommitteeClassifier.load(tmp_path / "rule.json"), table(seed=1)
    labels = model.predict(new)
    assert model.score(new, truth) == np.mean(labels == truth) > 0.9
    assert votebound.predict(tmp_path / "rule.json", long(new))["prediction"].tolist() == [*labels]
    assert [*model.ask(new, {name: lambda b, name=name: b[name] for name in NAMES})] == [*labels]
    swapped = new.assign(label=new["label"].replace({"b": "B", "B": "b"}))
    wrong = np.sum(labels[::3] != swapped["label"][::3])
    assert votebound.check(model, swapped, random_gold=True)["audit_errors"] == wrong > 100


def test_two_runs_are_compared_with_the_case(tmp_path):
    options = ["--classes", ",".join(CLASSES), "--db", tmp_path / "runs.db"]
    for frame in (FRAME, FRAME.replace({"b": "B", "B": "b"})):
        frame.to_csv(tmp_path / "votes.csv", index=False)
        command("select", tmp_path / "votes.csv", *options)
    found = command("results", "2", "--compare", "1", "--json", *options[2:])
    assert json.loads(found.stdout)["labels_changed"] == pytest.approx(400, abs=40)


def rules_for_one_class_each():
    return FRAME.assign(
        **{n: FRAME[n].where(FRAME[n] == c) for n, c in zip(NAMES, CLASSES, strict=True)}
    )


DOUBTFUL = {
    "wide": FRAME,
    "long": long(FRAME),
    "no gold": FRAME[NAMES],
    "few rows": FRAME[:30],
    "weak labelers": table(errors=(0.4, 0.45, 0.45))[0],
    "one labeler and gold": FRAME[["l0", "label"]],
    "a rule for each class": rules_for_one_class_each(),
}


@pytest.mark.parametrize("case", DOUBTFUL)
def test_unaided_the_reader_asks(case):
    with pytest.raises(
        InputError, match=r"If they are, `--classes B,b,same` would .* only one spelling"
    ):
        read_task(DOUBTFUL[case], ReadOptions())


def test_it_asks_when_they_are_the_only_classes_and_in_the_estimator():
    frame = table(("b", "B"))[0]
    with pytest.raises(InputError, match="'B', 'b' differ only in letter case"):
        CommitteeClassifier().fit(frame[NAMES], frame["label"])


def test_naming_one_of_them_merges_them():
    task = read_task(FRAME, ReadOptions(classes=("b", "same")))
    assert np.array_equal(task.votes, TASK.votes // 2)


@pytest.mark.parametrize(
    "capitals",
    [(1, 0, 0, 0), (1, 1, 0, 1), (0.01,) * 4, (0.1,) * 4, (0.5,) * 4, (0.95, 0.9, 0, 0.3)],
)
def test_slips_and_a_labelers_own_style_are_no_classes(capitals):
    for seed in range(10):
        frame, _, task = table(("no", "yes"), seed=seed)
        rng = np.random.default_rng([seed, 1])
        for name, share in zip([*NAMES, "label"], capitals, strict=True):
            frame[name] = frame[name].mask(rng.random(600) < share, frame[name].str.title())
        twice = pd.concat([long(frame)] * 2)
        assert np.array_equal(
            read_task(twice if seed % 2 else frame, ReadOptions()).votes, task.votes
        )


def test_a_review_keeps_them_apart_in_what_a_person_types():
    truth = dict(zip(FRAME["id"], TRUTH, strict=True))
    done = votebound.review(
        FRAME[["id", *NAMES]],
        target_error=0.02,
        classes=CLASSES,
        gold=dict(list(truth.items())[:20]),
        ask=lambda ids: [truth[name] for name in ids],
    )
    assert np.mean(done.labels["prediction"] != TRUTH) <= 0.02
