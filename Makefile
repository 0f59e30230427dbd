PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint programs

demo: .venv/installed
	$(BIN)/votebound demo

# The two installs run side by side. With three test processes, more threads in each only compete.
test:
	$(MAKE) -j 2 programs lint
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 3

lint: .venv/dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

programs:
	bash tests/install-programs.sh

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	$(BIN)/python -m compileall -q src models worker scheduler
	touch $@

.venv/dev-installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	$(BIN)/python -m compileall -q src models worker scheduler
	touch $@ .venv/installed
