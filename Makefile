PYTHON ?= python3
TEST_PROCESSES ?= 2
BIN := .venv/bin
PIP := $(BIN)/python -m pip --disable-pip-version-check

# uv leaves modules uncompiled, so without stored bytecode every kernel and worker would compile TensorFlow.
unexport PYTHONDONTWRITEBYTECODE

# uv is several times as fast as pip, but ignores pip's settings. So pip installs wherever
# those choose the index or the way to it, and wherever uv fails.
define install
! $(PIP) config list | grep -Eq '\.(index-url|no-index|proxy|client-cert)=' \
  && $(PIP) install --quiet -c constraints.txt uv \
  && $(BIN)/uv pip install --system-certs --python .venv -c constraints.txt -e "$(1)" \
  || $(PIP) install -c constraints.txt -e "$(1)"
endef

.PHONY: reproduce test lint warm-up

reproduce: .venv/.installed
	$(BIN)/rcrc reproduce

# The test processes fill the cores, so spare BLAS threads would only spin.
test: .venv/.installed-dev
	@$(MAKE) --no-print-directory --jobs 2 lint warm-up
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses $(TEST_PROCESSES) --dist loadgroup

lint: .venv/.installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

warm-up: .venv/.installed-dev
	$(BIN)/python tests/warm_up.py

.venv/.installed: pyproject.toml constraints.txt | $(BIN)/pip
	@$(call install,.)
	@touch $@

.venv/.installed-dev: pyproject.toml constraints.txt | $(BIN)/pip
	@$(call install,.[dev])
	@touch $@ .venv/.installed

# pip arrives last, so a half-made environment is made again.
$(BIN)/pip:
	@"$(PYTHON)" -c 'import sys; sys.exit(not (3, 11) <= sys.version_info[:2] <= (3, 13))' || { \
	  echo "rcrc-keras needs Python 3.11 to 3.13, but $(PYTHON) gives: $$("$(PYTHON)" --version 2>&1)"; \
	  echo "Name another, as in: make $(MAKECMDGOALS) PYTHON=python3.12"; exit 1; } >&2
	"$(PYTHON)" -m venv .venv
