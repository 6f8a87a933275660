PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PEERS := .venv-peers

.PHONY: demo test lint chaos bench

demo: $(VENV)/base
	$(BIN)/handloom generate
	@rm -f handloom.db*
	PYTHONPATH=examples $(BIN)/python -m shop.demo
	$(BIN)/handloom jobs list

test: $(VENV)/dev
	$(BIN)/pytest -n auto --dist loadfile -rs

lint: $(VENV)/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/handloom generate --check

chaos: $(VENV)/dev
	$(BIN)/python -m tests.worker.chaos
	$(BIN)/python -m tests.released.large_migration

bench: $(PEERS)/ready
	$(PEERS)/bin/python -m benchmarks $(ONLY)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/base: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install -q -c constraints.txt -e .
	@touch $@

$(VENV)/dev: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install -q -c constraints.txt -e '.[dev]'
	@touch $@

$(PEERS)/ready: pyproject.toml benchmarks/requirements.txt
	$(PYTHON) -m venv $(PEERS)
	$(PEERS)/bin/python -m pip install -q -e '.[all]' -r benchmarks/requirements.txt
	@touch $@
