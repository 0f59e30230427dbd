"""Whether the tests notice small changes to the code that the guarantees rest on.

Each mutant is one change to one module. It is made in the memory of a forked process, which runs
the tests that reach the changed statement until one fails. No file is edited. A survivor is either
harmless (equivalent, more cautious, or only dearer) or shows that a test is missing.

Name modules as in `TARGETS`, such as `groups`, or single functions, such as `rounds._learn`.
Strings and the defaults of arguments and fields are not changed. A program that a test starts sees
no change, so such a test kills nothing.
"""

import argparse
import ast
import gc
import multiprocessing
import re
import resource
import signal
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import chdir
from copy import copy
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from types import CodeType, FunctionType, ModuleType
from typing import NamedTuple

import pytest
from threadpoolctl import threadpool_limits

ROOT = Path(__file__).parents[1]
MOST_MEMORY = 6 << 30  # bytes of address space, since a mutant may ask for any amount


class Target(NamedTuple):
    module: str
    tests: str  # patterns for the names of the files under tests/ that must kill its mutants
    left_out: str = ""  # a regular expression for the functions that no guarantee rests on

    def files(self) -> set[Path]:
        found = {name: list(ROOT.glob(f"tests/**/{name}.py")) for name in self.tests.split()}
        if missing := [name for name, files in found.items() if not files]:
            sys.exit(f"no test file matches {missing[0]}")
        return set().union(*found.values())


CERTIFICATES = "votebound_core.certificates"
REVIEW_TESTS = "core/review/test_* test_withdrawals"
TARGETS = {
    "binomial": Target(f"{CERTIFICATES}.binomial", "test_binomial"),
    "groups": Target(f"{CERTIFICATES}.groups", "certificates/test_groups"),
    "learned": Target(f"{CERTIFICATES}.learned", "test_learned"),
    "randomness": Target(f"{CERTIFICATES}.randomness", "test_randomness test_position"),
    "split": Target("votebound_core.data.split", "test_split"),
    "audit": Target(
        f"{CERTIFICATES}.audit",
        "test_audit test_certify certificates/test_groups certificates/test_classes "
        "test_error_verdict",
        "_.*_notes|sample_size_to_decide|_two_digits|POWER|LARGEST_SAMPLE|GROWTH",
    ),
    "classes": Target(f"{CERTIFICATES}.classes", "certificates/test_classes test_certify"),
    "check": Target(
        "votebound.applying",
        "test_verdicts test_applying test_wiring",
        "predict|_predictions_frame|_notes_on_labels|watch|warn_of_drift",
    ),
    "check_result": Target("votebound.results", "test_verdicts", "labels_needed|labeler_rows"),
    "samples": Target("votebound_io.samples", "test_samples test_skipped_rows"),
    "review_audit": Target("votebound_core.review.audit", REVIEW_TESTS, "_gamma_quantiles"),
    "review_log": Target("votebound_core.review.log", "test_withdrawals test_review_sources"),
    # What is left out chooses rows to label, or estimates how many. Any choice of them is sound.
    "rounds": Target(
        "votebound_core.review.rounds",
        REVIEW_TESTS,
        "expected_labels|_offsetting_rows|[A-Z_]+",
    ),
    "class_audit": Target(
        "votebound_core.review.class_audit",
        "test_class_audit",
        "likely_found|cheapest|[A-Z_]+",
    ),
    "guard": Target("votebound_io.guard", "test_guard test_checksums"),
}

OPERATORS = {
    ast.Lt: (ast.LtE, ast.GtE),
    ast.LtE: (ast.Lt, ast.Gt),
    ast.Gt: (ast.GtE, ast.LtE),
    ast.GtE: (ast.Gt, ast.Lt),
    ast.Eq: (ast.NotEq,),
    ast.NotEq: (ast.Eq,),
    ast.Is: (ast.IsNot,),
    ast.IsNot: (ast.Is,),
    ast.In: (ast.NotIn,),
    ast.NotIn: (ast.In,),
    ast.Add: (ast.Sub,),
    ast.Sub: (ast.Add,),
    ast.Mult: (ast.Div,),
    ast.Div: (ast.Mult,),
    ast.FloorDiv: (ast.Mult,),
    ast.Pow: (ast.Mult,),
    ast.BitAnd: (ast.BitOr,),
    ast.BitOr: (ast.BitAnd,),
    ast.And: (ast.Or,),
    ast.Or: (ast.And,),
}
PAIRS = [("min", "max"), ("minimum", "maximum"), ("any", "all"), ("floor", "ceil")]
OPPOSITES = dict(PAIRS) | {second: first for first, second in PAIRS}
# What is left if an option is not passed on, or not in full.
MISWIRED = {"confidence": "0.95", "seed": "0", "rate": "{} * 0.9", "budget": "({} + 1)"}


class Mutant(NamedTuple):
    owner: str  # the name of the function or constant
    statement: ast.stmt
    old: ast.AST
    new: ast.AST

    def __str__(self) -> str:
        old, new = (ast.unparse(node).splitlines()[0] for node in (self.old, self.new))
        return f"{self.old.lineno}: {old}  ->  {new}"


def changed(node: ast.AST, **fields: object) -> ast.AST:
    other = copy(node)
    vars(other).update(fields)
    return other


def changes(node: ast.AST, lengths: dict[str, ast.Call]) -> Iterator[ast.AST]:
    """Yield what may take this node's place. `lengths` has each call of `len` in its function."""
    match node:
        case ast.Compare(ops=ops):
            for at, op in enumerate(ops):
                for other in OPERATORS[type(op)]:
                    yield changed(node, ops=[*ops[:at], other(), *ops[at + 1 :]])
        case ast.BinOp(op=op) | ast.AugAssign(op=op) | ast.BoolOp(op=op):
            yield from (changed(node, op=other()) for other in OPERATORS.get(type(op), ()))
            yield from getattr(node, "values", ())
        case ast.UnaryOp(operand=operand):
            yield operand
        case ast.IfExp(body=body, orelse=orelse):
            yield from (body, orelse)
        case ast.If():
            yield changed(node, test=ast.Constant(True))
        case ast.Constant(value=bool(value)):
            yield ast.Constant(not value)
        case ast.Constant(value=int(value)):
            yield from map(ast.Constant, (value + 1, value - 1 if value < 10 else value // 2))
        case ast.Constant(value=float(value)):
            yield from map(ast.Constant, (value * 2, value / 2) if value else (0.5,))
        case ast.Call(func=ast.Name(id="len")):
            yield from (call for text, call in lengths.items() if text != ast.unparse(node))
        case ast.Call(func=function, args=args) if ast.unparse(function) not in OPPOSITES:
            for at in range(len(args) - 1):
                yield changed(node, args=[*args[:at], args[at + 1], args[at], *args[at + 2 :]])
        case ast.Name(id=name, ctx=ast.Load()) | ast.Attribute(attr=name, ctx=ast.Load()):
            if name in OPPOSITES:
                yield changed(node, id=OPPOSITES[name], attr=OPPOSITES[name])
            if name in MISWIRED:
                yield ast.parse(MISWIRED[name].format(ast.unparse(node)), mode="eval").body
    if is_droppable(node):
        yield ast.Pass()


def is_droppable(node: ast.AST) -> bool:
    if isinstance(node, ast.Expr):
        return not isinstance(node.value, ast.Constant)  # a docstring
    return isinstance(node, ast.Assign | ast.AugAssign | ast.If | ast.For | ast.Raise | ast.Assert)


def parts(node: ast.AST, statement: ast.stmt) -> Iterator[tuple[ast.AST, ast.stmt]]:
    """Yield every node that is run, with the statement that holds it."""
    statement = node if isinstance(node, ast.stmt) else statement
    yield node, statement
    for child in ast.iter_child_nodes(node):
        if child is not getattr(node, "annotation", None):
            yield from parts(child, statement)


def mutants(scope: ast.Module | ast.ClassDef) -> Iterator[Mutant]:
    for each in scope.body:
        match each:
            case ast.ClassDef():
                yield from mutants(each)
                continue
            case ast.FunctionDef(name=owner, body=roots):
                pass
            case ast.Assign(targets=[names], value=value) if ast.unparse(names).isupper():
                owner, roots = ast.unparse(names), [value]
            case _:
                continue
        found = [part for root in roots for part in parts(root, each)]
        calls = (node for node, _ in found if isinstance(node, ast.Call))
        lengths = {ast.unparse(call): call for call in calls if ast.unparse(call.func) == "len"}
        for node, statement in found:
            yield from (Mutant(owner, statement, node, new) for new in changes(node, lengths))


def install(mutant: Mutant, tree: ast.Module, module: ModuleType, functions: list) -> None:
    """Change the imported module. Its functions stay the same objects, so every caller sees it."""

    class Replace(ast.NodeTransformer):
        def visit(self, node: ast.AST) -> ast.AST:
            return mutant.new if node is mutant.old else self.generic_visit(node)

    ast.fix_missing_locations(Replace().visit(tree))
    codes = {code.co_qualname: code for code in nested(compile(tree, module.__file__, "exec"))}
    for function in functions:
        function.__code__ = codes[function.__code__.co_qualname]


def set_constants(statement: ast.stmt, module: ModuleType) -> None:
    """Run an assignment again, for the module and for all that have imported a name from it."""
    before, new = vars(module).copy(), {}
    try:
        exec(compile(ast.Module([statement], []), module.__file__, "exec"), before, new)
    except Exception:
        sys.exit(1)  # the module could not be imported, so every test would fail
    for other in list(sys.modules.values()):
        for name, value in new.items():
            if getattr(other, "__dict__", {}).get(name) is before[name]:
                setattr(other, name, value)


def nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for each in code.co_consts:
        if isinstance(each, CodeType):
            yield from nested(each)


def stop(cause: str) -> None:
    print(cause, file=sys.stderr)  # pytest's own report is turned off
    pytest.exit(cause, returncode=1)


def passes(test: pytest.Item) -> bool:
    before = test.session.testsfailed
    test.ihook.pytest_runtest_protocol(item=test, nextitem=None)
    return test.session.testsfailed == before


def lines_reached(test: pytest.Item, file: str) -> tuple[set[int], float]:
    """Run a test on the unchanged code. Return the file's lines that it ran, and its seconds."""
    lines, start = set(), time.perf_counter()

    def trace(frame, event, _):
        if frame.f_code.co_filename != file:
            return None
        lines.add(frame.f_lineno)
        return trace

    sys.settrace(trace)
    passed = passes(test)
    sys.settrace(None)
    if not passed:
        stop(f"{test.nodeid} fails with no mutant")
    return lines, time.perf_counter() - start


class Trial:
    """One module, with what each of its tests reaches."""

    def __init__(self, target: Target, collected: list[pytest.Item]) -> None:
        self.module = import_module(target.module)
        file, paths = self.module.__file__, target.files()
        self.tree = ast.parse(Path(file).read_text())
        self.tests = {test: lines_reached(test, file) for test in collected if test.path in paths}
        self.functions = [
            each
            for each in gc.get_objects()
            if type(each) is FunctionType
            and each.__code__.co_filename == file
            and "<" not in each.__code__.co_qualname
        ]
        self.kills: Counter[tuple[str, pytest.Item]] = Counter()

    def outcome(self, mutant: Mutant) -> str:
        tests, context = self.tests_for(mutant), multiprocessing.get_context("fork")
        if not tests:
            return "survived"
        running = context.RawValue("i", -1)

        def run() -> None:
            resource.setrlimit(resource.RLIMIT_AS, (MOST_MEMORY, MOST_MEMORY))
            gc.freeze()  # a collection would copy all of the parent's memory
            install(mutant, self.tree, self.module, self.functions)
            running.value = 0
            if mutant.statement in self.tree.body:
                set_constants(mutant.statement, self.module)
            for running.value, test in enumerate(tests):
                signal.alarm(2 + int(5 * self.tests[test][1]))  # which ends the process
                if not passes(test):
                    sys.exit(1)

        child = context.Process(target=run)
        child.start()
        child.join()
        if running.value < 0:
            stop(f"this mutant could not be made: {mutant}")
        if child.exitcode == 0:
            return "survived"
        self.kills[mutant.owner, tests[running.value]] += 1
        return "timed out" if child.exitcode == -signal.SIGALRM else "killed"

    def tests_for(self, mutant: Mutant) -> list[pytest.Item]:
        """Return the tests that reach a mutant, with those first that should kill it soonest."""
        statement = mutant.statement
        lines = range(statement.lineno, statement.end_lineno + 1)
        scores = {
            test: seconds / (0.1 + self.kills[mutant.owner, test])
            for test, (reached, seconds) in self.tests.items()
            if statement in self.tree.body or not reached.isdisjoint(lines)
        }
        return sorted(scores, key=scores.get)


class Run:
    """A pytest plugin that takes over once the tests are collected and their libraries imported."""

    def __init__(self, names: list[str]) -> None:
        self.names = names

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        if session.testsfailed:
            stop("the tests could not be collected")
        session.config.pluginmanager.unregister(name="terminalreporter")
        for name in self.names:
            report(name, session.items)
        session.testsfailed = 0
        return True


def report(name: str, collected: list[pytest.Item]) -> None:
    short, _, only = name.partition(".")
    target, start = TARGETS[short], time.perf_counter()
    trial, outcomes = Trial(target, collected), Counter()
    for mutant in mutants(trial.tree):
        if mutant.owner == only if only else not re.fullmatch(target.left_out, mutant.owner):
            outcomes[outcome := trial.outcome(mutant)] += 1
            if outcome != "killed":
                print(f"  {outcome}  {short}:{mutant}", flush=True)
    counts = ", ".join(f"{outcomes[each]} {each}" for each in ("killed", "timed out", "survived"))
    seconds = time.perf_counter() - start
    print(f"{name}: {outcomes.total()} mutants, {counts} ({seconds:.0f} s)", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(TARGETS), help=", ".join(TARGETS))
    names = parser.parse_args().names
    modules = {name.partition(".")[0] for name in names}
    if unknown := modules - TARGETS.keys():
        parser.error(f"there is no module {unknown.pop()!r}; choose from {', '.join(TARGETS)}")
    files = sorted({str(file) for module in modules for file in TARGETS[module].files()})
    options = ["-qq", "--tb=no", "--assert=plain", "-p", "no:cacheprovider"]
    # A mutant may write to the working folder, and a pool of threads does not survive a fork.
    with TemporaryDirectory() as scratch, chdir(scratch), threadpool_limits(1):
        sys.exit(pytest.main([*files, *options, "--basetemp=tests"], plugins=[Run(names)]))


if __name__ == "__main__":
    main()
