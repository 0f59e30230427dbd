"""The package works when installed, far from its source."""

import json
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from tests.services import clean_environment

ROOT = Path(__file__).parents[2]


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, env=clean_environment(), capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def committed_copy(folder):
    for name in ("src", "models", "worker", "scheduler"):
        shutil.copytree(ROOT / name, folder / name)
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    run("git", "init", cwd=folder)
    run("git", "add", ".", cwd=folder)
    run("git", "-c", "user.name=test", "-c", "user.email=", "commit", "-m", "Copy", cwd=folder)
    return folder


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_installed(tmp_path, way):
    source, work, venv = committed_copy(tmp_path / "source"), tmp_path / "work", tmp_path / "venv"
    package = f"git+{source.as_uri()}"
    if way == "wheel":  # by way of the source archive, which must be whole too
        run(sys.executable, "-m", "build", "--no-isolation", cwd=source)
        [package] = (source / "dist").glob("*.whl")
    run(sys.executable, "-m", "venv", "--without-pip", venv, cwd=tmp_path)
    # Borrow the dependencies. A folder added this way does not bring its own .pth files, so the
    # editable install of votebound stays out of sight.
    [packages] = venv.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    options = ["--no-deps", "--no-build-isolation", "--ignore-installed"]
    run(venv / "bin/python", "-m", "pip", "install", *options, package, cwd=tmp_path)
    shutil.rmtree(source)

    for name in ("models", "worker", "scheduler"):
        (work / name).mkdir(parents=True)
        (work / name / "__init__.py").write_text("raise SystemExit('the wrong package')")
    where = "import votebound_models as package; print(package.__file__)"
    assert run(venv / "bin/python", "-c", where, cwd=work).startswith(str(venv))
    page = Path("votebound/labeling_page")
    for file in (ROOT / "src" / page).glob("[!_]*/*"):  # its template, style and scripts
        assert (packages / page / file.parent.name / file.name).is_file()
    program = venv / "bin/votebound"
    assert "With 95% confidence" in run(program, "demo", "--out", "demo", cwd=work)
    assert json.loads(run(program, "select", "demo/votes.csv", "--json", cwd=work))["committee"]
    run(program, "report", cwd=work)
    assert "Majority vote" in (work / "report.html").read_text()
