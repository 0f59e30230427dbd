"""Each public function is typed and documented, and takes just what its command takes."""

import inspect
import re
from typing import Any

import pytest
from typer.main import get_command
from typer.testing import CliRunner

import votebound
from tests.tables import make_frame
from votebound.cli.main import app

COMMANDS = get_command(app).commands
FUNCTIONS = {
    **{n: getattr(votebound, n) for n in ("select", "study", "inspect", "sample", "bound")},
    **{n: getattr(votebound, n) for n in ("predict", "check", "review", "query", "estimate")},
    "runs": votebound.list_runs,
    "resume": votebound.Run.resume,
    "retry": votebound.Run.retry,
}
# What a command has as arguments, and what only makes sense in one of the two.
ARGUMENTS = {"self", "tasks", "table", "votes", "rule", "sql"}
ONLY_IN_PYTHON = {"review": {"ask", "resume"}}
ONLY_IN_COMMANDS = {"resume": {"db"}, "retry": {"db"}}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_takes_its_commands_options_and_no_others(name):
    options = {
        spelling.lstrip("-").replace("-", "_")
        for parameter in COMMANDS[name].params
        for spelling in parameter.opts
        if spelling.startswith("-")
    }
    options -= {"json", "csv", *ONLY_IN_COMMANDS.get(name, ())}
    keywords = {each.rstrip("_") for each in inspect.signature(FUNCTIONS[name]).parameters}
    assert keywords - ARGUMENTS - ONLY_IN_PYTHON.get(name, set()) == options


@pytest.mark.parametrize("function", [*FUNCTIONS.values(), votebound.CommitteeClassifier])
def test_every_keyword_is_real_typed_and_documented(function):
    signature = inspect.signature(function)
    assert signature.return_annotation not in (signature.empty, Any)
    documented = re.findall(r"^    (\w+): \w", function.__doc__, re.MULTILINE)
    parameters = [each for each in signature.parameters.values() if each.name != "self"]
    assert sorted(documented) == sorted(each.name for each in parameters)
    for each in parameters:
        assert each.kind != each.VAR_KEYWORD
        assert each.annotation not in (each.empty, Any)


def test_an_option_that_a_call_would_ignore_is_refused():
    with pytest.raises(TypeError, match="no option 'confidence'"):
        votebound.study("tasks", confidence=0.99)
    with pytest.raises(votebound.InputError, match="try 'seed'"):
        votebound.select("tasks", random_state=1)


def test_results_have_the_fields_that_their_types_declare(tmp_path):
    table, _ = make_frame([0.1, 0.2, 0.3])
    run = votebound.select(table, tmp_path / "db", jobs=1)
    found = {
        votebound.BoundResult: votebound.bound(table, "l0,l1,l2"),
        votebound.CheckResult: votebound.check(run.rule(), table),
        votebound.RunStatus: run.status(),
    }
    for kind, result in found.items():
        assert list(result) == list(kind.__annotations__)


def test_sample_and_predict_write_what_they_return(tmp_path):
    table, _ = make_frame([0.1, 0.2, 0.3])
    table.to_csv(votes := tmp_path / "votes.csv", index=False)
    model = votebound.CommitteeClassifier().fit(table.drop(columns="label"), table["label"])
    for name, call in (("sample", ()), ("predict", (model,))):
        function, out = getattr(votebound, name), tmp_path / f"{name}.csv"
        assert function(*call, votes, out=out).to_csv(index=False) == out.read_text()
        with pytest.raises(votebound.InputError, match="is an input"):
            function(*call, votes, out=votes)


@pytest.mark.parametrize("name", ["", *COMMANDS])
def test_the_help_shows_no_python_types(name):
    shown = CliRunner().invoke(app, [*name.split(), "--help"]).output
    assert "--help" in shown
    assert re.findall(r"<\w[^<>]*>", shown) == []
