PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PEERS := .venv-peers
OLDEST_MYPY := $(VENV)/oldest-mypy
NEWEST_PYTHON ?= python3.14
# pgqueuer is at its best from Python 3.12 on.
BENCH_PYTHON ?= python3.12
UV := $(BIN)/uv --quiet

.PHONY: demo test test-oldest-mypy test-lowest test-newest-python lint docs chaos bench

demo: $(VENV)/base
	@$(BIN)/handloom generate
	@rm -f handloom.db*
	@PYTHONPATH=examples $(BIN)/python -m shop.demo

# The tests start hundreds of processes, and without bytecode each would compile anew. pytest keeps
# bytecode of its own for Handloom, which is one of its plugins.
# Many tests wait on those processes, so four runners suit even two cores.
test: $(VENV)/dev
	$(BIN)/python -m compileall -q handlers codegen plugins
	PYTHONDONTWRITEBYTECODE= $(BIN)/pytest -n 4 --dist loadgroup --no-loadscope-reorder -rs

# The tests that are left out need a newer mypy's options, or do not run mypy.
test-oldest-mypy: $(VENV)/dev $(OLDEST_MYPY)/ready
	PYTHONPATH=$(abspath $(OLDEST_MYPY)) $(BIN)/pytest -n 2 tests/plugin tests/corpus \
		-k 'not (parallel or surrogate or the_generator)'

# The README's example and the command, on the lowest version of each library that we allow.
test-lowest: $(VENV)/dev
	$(UV) venv --clear --python $(BIN)/python .venv-lowest
	$(UV) pip install --python .venv-lowest --resolution lowest-direct -r pyproject.toml --extra all
	$(UV) pip install --python .venv-lowest -e . pytest pytest-asyncio pytest-timeout hypothesis
	.venv-lowest/bin/pytest -q tests/test_docs.py -k README
	.venv-lowest/bin/pytest -q tests/operations/test_cli.py tests/schedules/test_cron.py

# The README's example, and all that reads annotations, which Python 3.14 evaluates lazily.
# Django 6, with its own Tasks framework, is tested here because it needs Python 3.12.
test-newest-python: $(VENV)/dev
	$(UV) venv --clear --python $(NEWEST_PYTHON) .venv-newest
	$(UV) pip install --python .venv-newest -c constraints.txt -e '.[dev]'
	.venv-newest/bin/pytest -q tests/test_docs.py -k README
	.venv-newest/bin/pytest -q -n 2 tests/dispatch tests/serialization -k 'not checkers'
	$(UV) pip install --python .venv-newest 'django==6.1.4'
	.venv-newest/bin/pytest -q tests/integrations/test_django.py

lint: $(VENV)/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/handloom generate --check

# A broken link or anchor is a warning, and --strict fails on any warning.
docs: $(VENV)/docs
	$(BIN)/zensical build --clean --strict

chaos: $(VENV)/dev
	$(BIN)/python -m tests.worker.chaos
	$(BIN)/python -m tests.steps.chaos
	FLOW_SEEDS=50 $(BIN)/pytest -q tests/flow/test_model.py
	HANDLOOM_GRAPHS=100 $(BIN)/pytest -q tests/serialization/test_properties.py
	FULL_SIZE=1 $(BIN)/pytest -q tests/job_data/test_persistence.py tests/generator/test_resolving.py
	$(BIN)/python -m tests.released.large_migration

bench: $(PEERS)/ready
	$(PEERS)/bin/python -m benchmarks $(ONLY)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/base: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install -q -c constraints.txt -e '.[dashboard]'
	@touch $@

$(VENV)/dev: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install -q -c constraints.txt -e '.[dev]'
	@touch $@

$(VENV)/docs: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install -q -c constraints.txt -e '.[docs]'
	@touch $@

# The lower bound of the mypy extra. Its dependencies are those that the newest mypy brought.
$(OLDEST_MYPY)/ready: Makefile | $(BIN)/python
	$(BIN)/python -m pip install -q --upgrade --no-deps --target $(OLDEST_MYPY) mypy==1.17.0
	@touch $@

$(PEERS)/ready: pyproject.toml benchmarks/requirements.txt | $(VENV)/dev
	$(UV) venv --clear --python $(BENCH_PYTHON) $(PEERS)
	$(UV) pip install --python $(PEERS) -e '.[all]' -r benchmarks/requirements.txt
	@touch $@
