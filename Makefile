PYTHON ?= python3
BIN := .venv/bin
MARKS := not slow
# Container images often set this. Each of the many processes that the tests start would then compile all its imports.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test test-all lint pytest
.DEFAULT_GOAL := run

# Starts the proxy before UPSTREAM, or plays the demo where none is named. FLAGS go to `doxa serve`.
run: .venv/.run
	$(BIN)/doxa $(if $(UPSTREAM),serve --upstream '$(UPSTREAM)' $(FLAGS),demo)

test:
	$(MAKE) --no-print-directory -j 3 lint pytest

# Collecting compiles the tests once for all workers. Tests often wait, so three workers keep two cores busy.
pytest: .venv/.test .venv/.services
	$(BIN)/pytest -qqq --collect-only >/dev/null || true
	$(BIN)/pytest -q -n 3 --dist worksteal -m '$(MARKS)' $(FLAGS)

test-all:
	$(MAKE) --no-print-directory test MARKS=

lint: .venv/.test
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.run: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q -e .
	touch $@

.venv/.test: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q 'pip>=25.1'
	$(BIN)/pip install -q --no-compile -e '.[embeddings,plot,postgres]' --group dev
	touch $@

.venv/.services: tests/install-services.sh | $(BIN)/python
	sh tests/install-services.sh
	touch $@
