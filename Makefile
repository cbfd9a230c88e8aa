PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --disable-pip-version-check -c constraints.txt -e

.PHONY: reproduce test

reproduce: .venv/.installed
	$(BIN)/rcrc reproduce

test: .venv/.installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest

.venv/.installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) .
	touch $@

.venv/.installed-dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) ".[dev]"
	touch $@ .venv/.installed

# pip arrives last, so a half-made environment is made again.
$(BIN)/pip:
	@"$(PYTHON)" -c 'import sys; sys.exit(not (3, 11) <= sys.version_info[:2] <= (3, 13))' || { \
	  echo "rcrc-keras needs Python 3.11 to 3.13, but $(PYTHON) gives: $$("$(PYTHON)" --version 2>&1)"; \
	  echo "Name another, as in: make $(MAKECMDGOALS) PYTHON=python3.12"; exit 1; } >&2
	"$(PYTHON)" -m venv .venv
