"""The rule that a finished review leaves for new items."""

import json

import numpy as np
import pandas as pd
import pytest

import votebound
from votebound import DriftWarning, InputError, ongoing_review


def messages(count, seed, share=0.3):
    """A keyword rule, an LLM with a confidence, a score, and a text that tells the class."""
    random = np.random.default_rng(seed)
    spam = random.random(count) < share
    views = random.normal(np.where(spam, 1.0, -1.0), 1, (3, count))
    words = np.where(random.random(count) < 0.8, np.where(spam, "prize", "dinner"), "thing")
    table = pd.DataFrame(
        {
            "id": [f"s{seed}-{n}" for n in range(count)],
            "body": [f"About the {word} of quokka {n}" for n, word in enumerate(words)],
            "rules": (views[0] > 0).astype(int),
            "llm": (views[1] > 0).astype(int),
            "llm_confidence": abs(views[1]).round(2),
            "filter_score": (1 / (1 + np.exp(-views[2]))).round(3),
        }
    )
    return table, dict(zip(table["id"], spam.astype(int).tolist(), strict=True))


def test_the_rule_labels_new_items_and_only_fresh_gold_certifies_it(tmp_path, real_model):
    votes, truth = messages(700, 0)
    out = tmp_path / "review"
    result = votebound.review(votes, 0.03, lambda ids: [truth[i] for i in ids], out=out)
    assert result.rule == str(out / "rule.json") == result.fields()["rule"]
    text = (out / "rule.json").read_text()
    assert "quokka" not in text and json.loads(text)["certified_error"] is None

    new, new_truth = messages(1500, 1)
    labels = votebound.predict(result.rule, new)
    right = labels["prediction"] == labels["id"].map(new_truth)
    assert right.mean() > 0.96
    assert abs(labels["probability"].mean() - right.mean()) < 0.015
    assert any("comes from a review" in note for note in labels.attrs["notes"])
    model = votebound.CommitteeClassifier.load(result.rule)
    assert model.certified_error_ is None
    assert (model.predict(new) == labels["prediction"]).all()
    with pytest.warns(DriftWarning, match="rules"):
        votebound.predict(result.rule, new.assign(rules=1 - new["rules"]))
    with pytest.raises(InputError, match="needs the text in 'body'"):
        votebound.predict(result.rule, new.drop(columns="body"))

    fresh = new.assign(label=new["id"].map(new_truth))
    assert 1 - right.mean() < votebound.check(result.rule, fresh)["certified_error"] < 0.06
    assert "not drawn at random" in votebound.check(result.rule, votes, gold=out)["notes"][0]
    batch = pd.read_csv(out / "batch-1.csv")[["id", "label"]]
    for gold in (batch, pd.DataFrame({"id": list(truth), "label": list(truth.values())})):
        found = votebound.check(result.rule, votes, gold=gold)
        assert found["certified_error"] is None
        assert any("learned from these gold labels" in note for note in found["notes"])


def test_a_search_for_a_rare_class_does_not_inflate_its_share(tmp_path, real_model):
    votes, truth = messages(4000, 0, share=0.04)
    targets = {"class_": 1, "min_recall": 0.8, "no_text": True}
    result = votebound.review(votes, ask=lambda ids: [truth[i] for i in ids], **targets)
    asked = result.labels.query("source == 'gold'")
    assert result.rule is None and asked["prediction"].mean() > 0.07
    result.save_rule(tmp_path / "rare.json")
    new, new_truth = messages(8000, 1, share=0.04)
    chances = votebound.CommitteeClassifier.load(tmp_path / "rare.json").predict_proba(new)[:, 1]
    assert chances.sum() == pytest.approx(sum(new_truth.values()), rel=0.12)


def test_an_unfinished_review_has_no_rule(team):
    result = votebound.review(team.file, 0.1, out=team.out)
    assert result.rule is None and not (team.out / "rule.json").exists()
    with pytest.raises(InputError, match="not done"):
        result.save_rule(team.out / "early.json")


def test_the_rule_is_fitted_once_and_an_edited_one_is_never_lost(team, monkeypatch):
    fits, fit = [], ongoing_review.saved_rule_of
    monkeypatch.setattr(ongoing_review, "saved_rule_of", lambda *a: fits.append(1) or fit(*a))
    path = team.out / "rule.json"
    assert team.until()["rule"] == str(path)
    assert "rule.json, for `votebound predict`" in " ".join(team.text().split())
    assert len(fits) == 1

    path.unlink()
    team.run()
    path.write_text(edited := path.read_text() + "\n")
    assert team.run()["notes"] == ["rule.json has been edited, and is left as it is."]
    assert (len(fits), path.read_text()) == (2, edited)

    kept = team.read("labels.csv").query("source == 'vote'").iloc[0]
    team.run(*team.gold({kept["id"]: kept["prediction"]}))
    assert (team.out / "rule-edited.json").read_text() == edited
    assert len(fits) == 3 and path.read_text() != edited


def test_the_rule_is_withdrawn_with_the_labels(team):
    gold = team.gold(dict(list(team.truth.items())[:60]))
    team.until(None, *gold)
    assert team.run("--forget", gold[1])["rule"] is None
    assert not (team.out / "rule.json").exists()
