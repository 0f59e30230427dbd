"""The options that a user gives, in each way of giving them, are those that reach the formulas.

The right limits come from SciPy, and from counting the errors in the table itself.
"""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats import beta, binom, binomtest
from typer.testing import CliRunner

import votebound
from votebound.cli.main import app
from votebound_core.data.split import draw_audit
from votebound_core.settings import Settings
from votebound_io.review.folder import Folder

ROWS = 1000
GROUPS = np.arange(ROWS) // 5
OPTIONS = {"confidence": 0.8, "audit": 0.3, "seed": 7}  # none of these is the default


def make_table(seed):
    """The labeler `good` is wrong on whole groups, and each group has one or two gold rows."""
    rng, names = np.random.default_rng(seed), np.array(["ham", "spam"], dtype=object)
    truth, wrong = rng.integers(2, size=ROWS), (rng.random(200) < 0.15)[GROUPS]
    places = rng.permuted(np.tile(np.arange(5), (200, 1)), axis=1).ravel()
    columns = {
        "id": [f"item-{seed}-{row:04}" for row in range(ROWS)],
        "good": names[truth ^ wrong],
        "poor": names[truth ^ (rng.random(ROWS) < 0.45)],
        "label": np.where(places <= GROUPS % 2, names[truth], None),
    }
    return pd.DataFrame(columns), pd.Series(names[truth], index=columns["id"])


(TABLE, TRUTH), (NEW, _) = make_table(0), make_table(1)


def command(*arguments, **options):
    """Run a command with these keywords as its options. Return its exit code and JSON lines."""
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    done = CliRunner().invoke(app, [*map(str, arguments), *flags, "--json"], catch_exceptions=False)
    assert done.stdout, done.output
    return done.exit_code, [json.loads(line) for line in done.stdout.splitlines()]


@pytest.fixture(params=[None, "thread"])
def group(request):
    """The keyword for the column of groups, in the tests that have one."""
    return {"group": request.param} if request.param else {}


@pytest.fixture
def save(tmp_path):
    def save(table, group=None):
        path = tmp_path / "votes.csv"
        (table.assign(**{group: GROUPS}) if group else table).to_csv(path, index=False)
        return path

    return save


def certificate(rows, grouped, confidence):
    """Work out what following `good` proves on these gold rows."""
    wrong = rows["good"] != rows["label"]
    units = wrong.groupby(GROUPS[rows.index]).first() if grouped else wrong
    limit = beta.ppf(confidence, units.sum() + 1, (~units).sum())
    return {"certified_error": limit, "audit_rows": len(rows), "audit_errors": wrong.sum()}


def audit_rows(grouped, seed=OPTIONS["seed"]):
    has_gold = TABLE["label"].notna().to_numpy()
    drawn = draw_audit(has_gold, GROUPS if grouped else None, Settings(audit=0.3, seed=seed), False)
    assert (len(set(GROUPS[drawn])) == 60) if grouped else (drawn.sum() == 90)
    return TABLE[drawn & has_gold]


def assert_certified(found, rows, grouped, confidence=OPTIONS["confidence"]):
    expected = certificate(rows, grouped, confidence) | {"confidence": confidence}
    assert {name: found[name] for name in expected} == pytest.approx(expected)


def fitted(model):
    names = ("certified_error", "audit_rows", "audit_errors", "by_class")
    return {name: getattr(model, f"{name}_") for name in names} | {"confidence": model.confidence}


def by_estimator(path, group=None, seed=0, **options):
    model = votebound.CommitteeClassifier(max_size=1, random_state=seed, **options)
    model.fit(TABLE[["good", "poor"]], TABLE["label"], GROUPS if group else None)
    model.save(path.with_name("rule.json"))
    assert fitted(model.load(path.with_name("rule.json"))) == fitted(model)
    return fitted(model)


WITHOUT_A_RUN = {
    "bound command": lambda path, **given: command("bound", path, committee="good", **given)[1][0],
    "bound function": lambda path, **given: votebound.bound(path, "good", **given),
    "estimator": by_estimator,
}


def test_the_table_tells_the_seed_from_the_default(group):
    ours, default = (certificate(audit_rows(group, seed), group, 0.8) for seed in (7, 0))
    assert ours["certified_error"] != default["certified_error"]


@pytest.mark.parametrize("face", WITHOUT_A_RUN)
def test_a_certificate_has_the_confidence_audit_share_seed_and_groups_given(face, group, save):
    found = WITHOUT_A_RUN[face](save(TABLE, **group), **OPTIONS, **group)
    assert_certified(found, audit_rows(group), group)


@pytest.mark.parametrize("face", WITHOUT_A_RUN)
def test_precision_and_recall_have_them_too_and_shares_widen_with_the_confidence(face, save):
    rows, path = audit_rows(False), save(TABLE)
    found, surer = (
        WITHOUT_A_RUN[face](path, **OPTIONS | {"confidence": each})["by_class"]
        for each in (0.8, 0.9)
    )
    assert [each["class"] for each in found] == ["ham", "spam"]
    for each, wider in zip(found, surer, strict=True):
        answered, present = (rows[column] == each["class"] for column in ("good", "label"))
        right = (answered & present).sum()
        assert each["precision_low"] == pytest.approx(
            beta.ppf(0.2, right, answered.sum() - right + 1)
        )
        assert each["recall_low"] == pytest.approx(beta.ppf(0.2, right, present.sum() - right + 1))
        assert wider["share_low"] < each["share_low"] < each["share_high"] < wider["share_high"]


@pytest.mark.parametrize(("face", "group"), [("command", None), ("function", "thread")])
def test_a_stored_run_keeps_them_in_its_results_its_view_and_its_rule(face, group, save, tmp_path):
    path, db, rows = save(TABLE, group), tmp_path / "runs.db", audit_rows(group)
    options = OPTIONS | {"max_size": 1, "jobs": 1} | ({"group": group} if group else {})
    if face == "command":
        assert_certified(command("select", path, db=db, **options)[1][0], rows, group)
    else:  # the process that does the work has nothing but the database to go by
        votebound.select(path, db, detach=True, **options)
        votebound.open_run(db=db).resume(jobs=1)
    run = votebound.open_run(db=db)
    assert_certified(run.results().iloc[0], rows, group)
    assert_certified(votebound.query("SELECT * FROM results", db).iloc[0], rows, group)
    assert_certified(command("results", db=db)[1][0], rows, group)
    assert_certified(fitted(run.rule()), rows, group)
    assert (run.rule().audit, run.rule().random_state) == (0.3, 7)


@pytest.fixture(scope="module")
def rule(tmp_path_factory):
    path = tmp_path_factory.mktemp("rule") / "rule.json"
    by_estimator(path)
    return path


def check_command(rule, path, **options):
    code, [found] = command("check", rule, path, **options)
    assert (code == 0) == found["passed"]
    return found


@pytest.mark.parametrize("check", [check_command, votebound.check])
def test_check_passes_only_if_the_limit_at_its_confidence_is_within_max_error(
    check, group, rule, save
):
    path, rows = save(NEW, **group), NEW.dropna()
    limit = certificate(rows, group, 0.8)["certified_error"]
    for max_error, passed in [(f"{limit + 1e-6:.8%}", True), (limit - 1e-6, False)]:
        found = check(rule, path, max_error=max_error, confidence=0.8, **group)
        assert_certified(found, rows, group)
        assert found["passed"] == passed


@pytest.mark.parametrize("check", [check_command, votebound.check])
def test_the_seed_of_check_draws_the_row_that_stands_for_each_group(check, rule, save):
    table = NEW.assign(good=NEW["good"].where(NEW.index % 5 > 1, "ham"))
    path = save(table, "thread")
    limits = [check(rule, path, group="thread", seed=s)["certified_error"] for s in (1, 1, 2, 3)]
    assert limits[0] == limits[1]
    assert len(set(limits)) > 1


def test_a_sample_has_the_size_seed_and_groups_given(group, save):
    path = save(TABLE.drop(columns="label"), **group)
    typed = [row["id"] for row in command("sample", path, count=150, seed=7, **group)[1]]
    same, other = (votebound.sample(path, 150, seed=s, **group)["id"].tolist() for s in (7, 0))
    assert typed == same != other
    assert len(set(typed)) == 150
    assert (len(set(GROUPS[TABLE["id"].isin(typed)])) == 150) == bool(group)


def review_command(path, out, **options):
    while (status := command("review", path, out=out, **options)[1][0])["status"] != "done":
        batch = pd.read_csv(status["batch"], dtype=str)
        batch.assign(label=batch["id"].map(TRUTH)).to_csv(status["batch"], index=False)
        options = {"target_error": options["target_error"]}  # the folder remembers the others
    return status


def review_function(path, out, **options):
    return vars(votebound.review(path, ask=lambda ids: TRUTH[ids], out=out, **options))


@pytest.mark.parametrize("review", [review_command, review_function])
def test_a_review_audits_at_the_rate_that_its_target_and_confidence_need(review, save, tmp_path):
    votes = TABLE[["id"]].assign(a=TRUTH.tolist(), b=TRUTH.tolist(), c=TABLE["good"])
    status = review(save(votes), tmp_path / "review", target_error="2.9%", confidence=0.8, seed=7)
    progress = Folder(tmp_path / "review").load().progress
    audit = progress.audit
    assert (progress.goal.seed, audit.budget) == (7, 29)
    assert binom.cdf(audit.allowance, 30 + audit.allowance, audit.rate) == pytest.approx(0.2)
    assert binomtest(status["audit_rows"], len(audit.rows), audit.rate).pvalue > 0.001
    assert (status["confidence"], status["certified_error"]) == (0.8, 0.029)
    assert status["guarantee"].startswith("With 80% confidence, at most 29 of the 1,000 labels")


def test_a_review_takes_up_a_new_target_and_confidence_only_before_its_audit(save, tmp_path):
    votes = TABLE[["id"]].assign(a=TRUTH.tolist(), b=TRUTH.tolist(), c=TABLE["good"])
    path, out = save(votes), tmp_path / "review"
    votebound.review(path, 0.1, out=out, confidence=0.6)
    review_function(path, out, target_error=0.04, confidence=0.99)
    audit = Folder(out).load().progress.audit
    assert binom.cdf(audit.allowance, 41 + audit.allowance, audit.rate) == pytest.approx(0.01)
    for other in [{"target_error": 0.03}, {"confidence": 0.999}, {"seed": 1}]:
        with pytest.raises(votebound.InputError, match=r"can(not| no longer) change"):
            review_function(path, out, **{"target_error": 0.04} | other)
