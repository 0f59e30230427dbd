"""The CPU time of each feature through the command, the function and the estimator.

python -m benchmarks.features [--rows 2000 100000] [--against PATH] [FEATURE ...]

The command's time includes its start. The function and the estimator are given a data frame, in a
process that has loaded them. The estimator is fitted, and labels every row. `peer` is scikit-learn
on the table of `text`, `ask` calls labelers on a frame, and `unused-text` measures memory.
"""

import os
import subprocess
import sys
import warnings
from argparse import ArgumentParser, RawDescriptionHelpFormatter
from contextlib import chdir
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import votebound
from benchmarks import texts
from benchmarks.command import add_against, compared, measure

GOLD = 300
LABELERS = list("abcdefg")
DIMENSIONS = 128
WARM_UP_ROWS = 1000
PEER = """
import sys, pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer as Tfidf
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_union
table = pd.read_csv("votes.csv")
runs = Tfidf(analyzer="char", ngram_range=(2, 4))
tfidf = {"words": Tfidf(), "n-grams": make_union(Tfidf(ngram_range=(1, 2)), runs)}[sys.argv[1]]
features = tfidf.fit_transform(table["text"])
labels = table["label"].fillna(table[list("abc")].mean(axis=1).round())
table["prediction"] = LogisticRegression().fit(features, labels).predict(features)
table[["id", "prediction"]].to_csv("labels.csv", index=False)
"""


@dataclass(frozen=True)
class Case:
    table: pd.DataFrame
    keywords: dict = field(default_factory=dict)
    command: str = "select"
    has_estimator: bool = False


class MadeUp:
    """Items with a little gold, and labelers that lean toward the truth. Each method is a case."""

    def __init__(self, rows):
        self.random = np.random.default_rng(0)
        self.truth = self.random.integers(2, size=rows)
        lead = np.outer(2 * self.truth - 1, np.linspace(0.5, 1.1, len(LABELERS)))
        self.leaning = pd.DataFrame(lead + self.random.normal(size=lead.shape), columns=LABELERS)
        self.votes = (self.leaning > 0).astype(int)
        self.sure = (1 / (1 + np.exp(-self.leaning.abs()))).round(6).add_suffix("_confidence")
        self.ids = pd.DataFrame({"id": [f"item{row}" for row in range(rows)]})
        self.known = self.random.permutation(rows) < GOLD
        self.items = self.ids.assign(label=self._gold(self.truth))
        self.slices = self.random.choice(["north", "south", "east", "west"], rows)

    def _gold(self, truth):
        return pd.Series(truth, dtype="Int8").where(self.known)

    def plain(self):
        return Case(self.items.join(self.votes), has_estimator=True)

    def where(self):
        return Case(self.plain().table.assign(region=self.slices), {"where": "region=north"})

    def counts(self):
        ones = self.votes.sum(axis=1)
        table = self.items.assign(**{"0": len(LABELERS) - ones, "1": ones})
        return Case(table, {"counts": ["0", "1"]})

    def repeats(self):
        long = self.plain().table.melt(["id", "label"], var_name="worker", value_name="vote")
        workers = long["worker"].replace({"b": "a", "c": "a", "e": "d"})
        return Case(long.assign(worker=workers).rename(columns={"id": "item"}), {"repeats": "all"})

    def scores(self):
        return Case(self.items.join(self.leaning.round(6).add_suffix("_score")), has_estimator=True)

    def confidences(self):
        return Case(self.plain().table.join(self.sure), has_estimator=True)

    def text(self):
        truth = texts.write_votes(Path("texts.csv"), len(self.truth))
        table = pd.read_csv("texts.csv", usecols=["id", "text", *texts.LABELERS])
        return Case(table.assign(label=self._gold(truth)), {"text": "text"}, has_estimator=True)

    def embeddings(self):
        vectors = self.random.normal(size=(len(self.truth), DIMENSIONS)) + 0.2 * self.truth[:, None]
        np.save(file := Path("vectors.npy").absolute(), vectors.astype(np.float32))
        return Case(self.plain().table, {"embeddings": file}, has_estimator=True)

    def cascade(self):
        prices = pd.DataFrame({"labeler": LABELERS, "price": 2 ** np.arange(len(LABELERS))})
        prices.to_csv(file := Path("prices.csv").absolute(), index=False)
        return Case(self.confidences().table, {"prices": file}, has_estimator=True)

    def estimate(self):
        return Case(self.where().table, {"by": "region"}, "estimate")

    def sample(self):
        return Case(self.where().table.drop(columns="label"), {"by": "region"}, "sample")

    def review(self):
        targets = {"class_": "1", "min_recall": "97%", "min_precision": "97%"}
        return Case(self.confidences().table, targets, "review")


CASES = [name for name in vars(MadeUp) if not name.startswith("_")]
OUT = {"select": "out", "review": "out", "estimate": "out.html", "sample": "out.csv"}


def cpu_seconds(work, *arguments, **keywords):
    before = sum(os.times()[:4])
    work(*arguments, **keywords)
    return sum(os.times()[:4]) - before


def saved(table):
    table.to_csv(file := Path("votes.csv").absolute(), index=False)
    return file


def by_command(case):
    options = [case.command, saved(case.table), "--out", OUT[case.command]]
    for name, value in case.keywords.items():
        option = f"--{name.strip('_').replace('_', '-')}"
        options += [option, ",".join(value) if isinstance(value, list) else value]
    return options


def by_function(case):
    with TemporaryDirectory() as folder, chdir(folder):
        getattr(votebound, case.command)(case.table, out=OUT[case.command], **case.keywords)


def by_estimator(case):
    keywords = dict(case.keywords)
    vectors = np.load(keywords.pop("embeddings")) if "embeddings" in keywords else None
    votes = case.table.drop(columns=["id", "label"])
    model = votebound.CommitteeClassifier(**keywords)
    model.fit(votes, case.table["label"], embeddings=vectors).predict(votes, embeddings=vectors)
    return model


def feature(name, rows, against):
    case = getattr(MadeUp(rows), name)()
    cost = measure(*(options := by_command(case)))
    line = f"command {cost.cpu_seconds:.2f} s, function {cpu_seconds(by_function, case):.2f} s"
    if case.has_estimator:
        line += f", estimator {cpu_seconds(by_estimator, case):.2f} s"
    if against:
        line += "\n" + compared(cost, measure(*options, program=against))
    return line


def peer(_, rows, against):
    saved(MadeUp(rows).text().table)
    command = [sys.executable, "-c", PEER]
    return ", ".join(
        f"{kind} {cpu_seconds(subprocess.run, [*command, kind], check=True):.2f} s"
        for kind in ("words", "n-grams")
    )


def ask(_, rows, against):
    case = MadeUp(rows).plain()
    model = by_estimator(case)
    labelers = {name: lambda batch, name=name: batch[name] for name in model.committee_}
    return f"{cpu_seconds(model.ask, case.table, labelers):.2f} s"


def unused_text(_, rows, against):
    """Give each command's peak memory without a text column, and with one that it does not use."""
    table = MadeUp(rows).text().table
    by_estimator(Case(table.drop(columns="text")[: rows // 2])).save(rule := Path("rule.json"))
    commands = {"select": [], "predict": [rule.absolute(), "--out", "out.csv"]}
    commands["check"] = [rule.absolute()]
    peaks = {name: [] for name in commands}
    for columns in (table.drop(columns="text"), table):
        file = saved(columns)
        for name, options in commands.items():
            peaks[name].append(f"{measure(name, *options, file, memory=True).megabytes:,.0f}")
    lines = (f"{name} {' and '.join(both)} MB" for name, both in peaks.items())
    return f"a file of {file.stat().st_size / 1e6:,.0f} MB; {', '.join(lines)}"


PARTS = dict.fromkeys(CASES, feature) | {"peer": peer, "ask": ask, "unused-text": unused_text}


def main():
    parser = ArgumentParser(description=__doc__, formatter_class=RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="FEATURE", help=", ".join(PARTS))
    parser.add_argument("--rows", type=int, nargs="+", default=[2000, 100_000])
    add_against(parser)
    options = parser.parse_args()
    if unknown := [name for name in options.parts if name not in PARTS]:
        parser.error(f"there is no feature named {unknown[0]}")
    warnings.simplefilter("ignore", votebound.DriftWarning)
    with TemporaryDirectory() as folder, chdir(folder):
        by_estimator(warm_up := MadeUp(WARM_UP_ROWS).confidences())
        by_function(warm_up)
        for name in options.parts or PARTS:
            for rows in options.rows:
                line = PARTS[name](name, rows, options.against)
                print(f"{name}, {rows:,} rows: {line}", flush=True)


if __name__ == "__main__":
    main()
