# Each target sets up its own virtual environment, so Python 3.11+, pip and make are enough.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint release-check install

demo: install
	@$(BIN)/streamnb demo

test: .venv/with-test
	$(BIN)/pytest -q --numprocesses 2

lint: .venv/with-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

release-check: .venv/with-release
	PATH="$(CURDIR)/$(BIN):$$PATH" scripts/check_release.sh $(ONLY)

install: .venv/installed

.venv/installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "streamnb needs Python 3.11 or later. Name one: make PYTHON=python3.11")'
	@echo "Installing streamnb into .venv. This happens once."
	@$(PYTHON) -m venv .venv
	@$(BIN)/pip install --quiet --editable .
	@touch $@

.venv/with-%: .venv/installed
	$(BIN)/pip install --quiet --editable '.[$*]'
	@touch $@
