"""The estimator and `ask`, with confidences, scores, text and embeddings."""

from collections import Counter, namedtuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import sklearn
from sklearn.base import clone
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import votebound
from votebound import CommitteeClassifier, InputError, gold_accuracy

ROWS = 900
RNG = np.random.default_rng(0)
TRUTH = RNG.integers(2, size=ROWS)
LOGITS = (2 * TRUTH[:, None] - 1) * [0.9, 1.2, 1.9] + RNG.normal(size=(ROWS, 3))
NAMES = np.array(["bad", "good"], dtype=object)
GOLD = np.where(np.arange(ROWS) % 3 == 0, NAMES[TRUTH], None)
TABLE = pd.DataFrame(
    {
        "small": NAMES[(LOGITS[:, 0] > 0) * 1],
        "small_confidence": np.abs(LOGITS[:, 0]),
        "middle_score": 1 / (1 + np.exp(-LOGITS[:, 1])),
        "large": NAMES[(LOGITS[:, 2] > 0) * 1],
    }
)
PRICES = {"small": 0.1, "middle_score": 1, "large": 5}
WORDS = np.array([["cold", "stale", "rude"], ["warm", "fresh", "kind"]])
TEXTS = [f"item {row} was {WORDS[label, row % 7 % 3]}" for row, label in enumerate(TRUTH)]
VECTORS = TRUTH[:, None] * 2.0 + RNG.normal(size=(ROWS, 6))
WEAK = TABLE[["small", "small_confidence"]]
Answer = namedtuple("Answer", "confidence label")


@pytest.fixture(scope="module")
def cascade():
    model = CommitteeClassifier(prices=PRICES, max_cost=1.5).fit(TABLE, GOLD)
    assert model.saved_rule_.rule.members_with_confidence == ("small", "middle_score")
    return model


def pairs(batch):
    return list(zip(batch["small"], batch["small_confidence"], strict=True))


def services(small, sold=None):
    def counted(name, function):
        def service(batch):
            if sold is not None:
                sold.update((name, row) for row in batch.index)
            return function(batch)

        return service

    functions = {name: lambda batch, name=name: batch[name] for name in PRICES} | {"small": small}
    return {name: counted(name, function) for name, function in functions.items()}


@pytest.mark.parametrize(
    "small",
    [
        pairs,
        lambda batch: map(list, pairs(batch)),
        lambda batch: dict(zip(batch.index, pairs(batch), strict=True)),
        lambda batch: np.array(pairs(batch), dtype=object),
        lambda batch: [{"label": vote, "score": sure} for vote, sure in pairs(batch)],
        lambda batch: [Answer(sure, vote) for vote, sure in pairs(batch)],
        lambda batch: [(vote, str(sure)) for vote, sure in pairs(batch)],
        lambda batch: batch[["small", "small_confidence"]],
        lambda batch: batch[["small_confidence", "small"]][::-1],
        lambda batch: pd.DataFrame(pairs(batch)),
        lambda batch: pa.table({"vote": batch["small"], "confidence": batch["small_confidence"]}),
        lambda batch: (batch["small"].tolist(), batch["small_confidence"].to_numpy()),
        lambda batch: {"votes": batch["small"], "confidences": batch["small_confidence"]},
    ],
)
def test_ask_gives_the_labels_and_the_cost_of_the_table(cascade, small):
    labels = cascade.ask(TABLE, services(small), batch_size=500)
    assert labels.tolist() == cascade.predict(TABLE).tolist()
    spent = sum(PRICES[name] * calls for name, calls in cascade.asked_.calls.items())
    assert spent / ROWS == pytest.approx(cascade.cost_, rel=0.1)


def test_a_function_without_confidences_is_stopped_after_a_few_items(cascade):
    sold = Counter()
    with pytest.raises(InputError, match=r"needs the confidences of small.*pair \(vote, conf"):
        cascade.ask(TABLE, services(lambda batch: batch["small"], sold), batch_size=None)
    assert sold.total() == len(cascade.asked_.raw[0]) == 10
    assert cascade.ask(TABLE, services(pairs)).tolist() == cascade.predict(TABLE).tolist()


def test_confidences_that_cease_are_an_outage_and_nothing_else_is_bought_again(cascade):
    def failing(batch):
        return pairs(batch) if batch.index[0] < 200 else [(vote, None) for vote in batch["small"]]

    sold = Counter()
    with pytest.raises(InputError, match=r"none with 100 votes.*stop_at_outage=False"):
        cascade.ask(TABLE, services(failing, sold))
    assert cascade.ask(TABLE, services(pairs, sold)).tolist() == cascade.predict(TABLE).tolist()
    assert [key for key in sold if sold[key] > 1] == [("small", row) for row in range(210, 310)]


def test_a_vote_that_lacks_its_confidence_now_and_then_goes_on(cascade):
    holed = TABLE.assign(small_confidence=TABLE["small_confidence"].mask(TABLE.index % 200 == 0))
    assert cascade.ask(holed, services(pairs)).tolist() == cascade.predict(holed).tolist()
    assert cascade.asked_.asked[::200, 1].all()


def test_a_score_must_come_alone_and_an_unused_confidence_does_no_harm(cascade):
    sure = {"large": lambda batch: [(vote, 1) for vote in batch["large"]]}
    assert cascade.ask(TABLE, services(pairs) | sure).tolist() == cascade.predict(TABLE).tolist()
    with pytest.raises(InputError, match="one number for each item"):
        cascade.ask(TABLE, services(pairs) | {"middle_score": pairs})
    with pytest.raises(InputError, match="two pairs or two columns"):
        cascade.ask(TABLE[:2], services(lambda batch: tuple(pairs(batch))))


def test_pending_rows_are_those_that_ask_sends_on(cascade):
    cascade.ask(TABLE, services(pairs))
    waiting = votebound.predict(cascade, WEAK)["source"] == "pending"
    assert waiting.tolist() == cascade.asked_.asked[:, 1].tolist()
    assert 0.2 < waiting.mean() < 0.9


def test_a_stated_column_of_confidences_is_saved_and_needed(tmp_path):
    table = WEAK.rename(columns={"small_confidence": "margin"})
    model = CommitteeClassifier(confidences={"small": "margin"}).fit(table, GOLD)
    chances = model.predict_proba(table).max(axis=1)
    assert np.corrcoef(chances, table["margin"])[0, 1] > 0.7
    model.save(tmp_path / "rule.json")
    loaded = CommitteeClassifier.load(tmp_path / "rule.json")
    assert loaded.get_params() == model.get_params() == clone(model).get_params()
    assert np.array_equal(loaded.predict_proba(table.to_numpy()).max(axis=1), chances)
    by_number = CommitteeClassifier(confidences={0: 1}).fit(table.to_numpy(), GOLD)
    assert by_number.predict_proba(table.to_numpy()).max(axis=1) == pytest.approx(chances)
    with pytest.raises(InputError, match="no column 'margin'"):
        loaded.predict(table[["small"]])


def test_text_works_in_a_pipeline_and_in_ask():
    table, sold = WEAK.assign(review=TEXTS), Counter()
    pipeline = make_pipeline(FunctionTransformer(), CommitteeClassifier(text="review"))
    folds = KFold(2, shuffle=True, random_state=0)
    assert cross_val_score(pipeline, table, GOLD, scoring=gold_accuracy, cv=folds).min() > 0.95
    model = pipeline.fit(table, GOLD)[-1]
    with pytest.raises(InputError, match="needs the items' text"):
        model.ask(WEAK, services(pairs, sold))
    assert not sold
    labels = model.predict(table).tolist()
    assert model.ask(table, services(pairs)).tolist() == labels
    assert model.ask(WEAK, services(pairs), text=TEXTS).tolist() == labels


def test_embeddings_go_to_each_method(tmp_path):
    sold, frame = Counter(), pd.DataFrame(VECTORS)
    CommitteeClassifier().fit(WEAK, GOLD, embeddings=VECTORS).save(tmp_path / "rule.json")
    model = CommitteeClassifier.load(tmp_path / "rule.json")
    labels = model.predict(WEAK, embeddings=VECTORS)
    assert (labels == NAMES[TRUTH]).mean() > 0.95
    assert model.ask(WEAK, services(pairs), embeddings=VECTORS).tolist() == labels.tolist()
    assert model.predict(WEAK[::-1], embeddings=frame[::-1]).tolist() == labels[::-1].tolist()
    with pytest.raises(InputError, match="different orders"):
        model.predict(WEAK[::-1], embeddings=frame)
    with pytest.raises(InputError, match="without ids"):
        model.predict(WEAK, embeddings=frame.assign(id=range(ROWS)))
    with pytest.raises(InputError, match="needs embeddings of size 6"):
        model.ask(WEAK, services(pairs, sold))
    assert not sold
    with sklearn.config_context(enable_metadata_routing=True):
        routed = clone(model).set_fit_request(embeddings=True).set_score_request(embeddings=True)
        scores = cross_val_score(routed, WEAK, GOLD, cv=KFold(2), params={"embeddings": VECTORS})
    assert scores.min() > 0.93
