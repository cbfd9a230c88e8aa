VERSION := $(shell cat .python-version)
TEST_PROCESSES ?= 2
BIN := .venv/bin
PIP := $(BIN)/python -m pip --disable-pip-version-check
IS_VERSION := -c 'import sys; sys.exit("%d.%d" % sys.version_info[:2] != "$(VERSION)")' 2>/dev/null
INCLUDE := -c 'import sysconfig; print(sysconfig.get_path("include"))'

# uv leaves modules uncompiled, so without stored bytecode every kernel and worker would compile TensorFlow.
unexport PYTHONDONTWRITEBYTECODE

# Each candidate is run, because a pyenv shim can exist and fail. uv also knows Pythons that are off the PATH.
define find_python
IFS=:; for folder in $$PATH "$$(dirname "$$(uv python find --system $(VERSION) 2>/dev/null)")"; do \
  for python in "$$folder/python$(VERSION)" "$$folder/python3"; do \
    export PYENV_VERSION=$(VERSION); \
    "$$python" $(IS_VERSION) && exec "$$python" -c 'import sys; print(sys._base_executable)'; \
  done; \
done
endef

# Box2D builds from source and calls swig, which works only on the PATH and outside pip's isolated builds.
# uv is several times as fast as pip, but ignores pip's settings. So pip installs wherever
# those choose the index or the way to it, and wherever uv fails.
define install
$(PIP) install --quiet -c constraints.txt swig setuptools \
&& PATH="$$PWD/$(BIN):$$PATH" $(PIP) install -c constraints.txt --no-build-isolation box2d-py \
&& { ! $(PIP) config list | grep -Eq '\.(index-url|no-index|proxy|client-cert)=' \
  && $(PIP) install --quiet -c constraints.txt uv \
  && $(BIN)/uv pip install --system-certs --python .venv -c constraints.txt -e "$(1)" \
  || $(PIP) install -c constraints.txt -e "$(1)"; }
endef

.PHONY: reproduce test lint pytest warm-up

reproduce: .venv/.installed
	$(BIN)/rcrc reproduce

test: .venv/.installed-dev
	@$(MAKE) --no-print-directory --jobs 2 lint pytest

# The test processes fill the cores, so spare BLAS threads would only spin.
pytest: warm-up
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses $(TEST_PROCESSES) --dist loadgroup

lint: .venv/.installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

warm-up: .venv/.installed-dev
	$(BIN)/python tests/warm_up.py

.venv/.installed: pyproject.toml constraints.txt $(BIN)/pip$(VERSION)
	@$(call install,.)
	@touch $@

.venv/.installed-dev: pyproject.toml constraints.txt $(BIN)/pip$(VERSION)
	@$(call install,.[dev])
	@touch $@ .venv/.installed

# pip arrives last and bears the version, so an environment that is half made, or of another Python, is made again.
$(BIN)/pip$(VERSION):
	@python="$(PYTHON)"; [ -n "$$python" ] || python=$$($(find_python)); \
	"$$python" $(IS_VERSION) || { \
	  echo "rcrc-keras needs Python $(VERSION), and $(if $(PYTHON),$(PYTHON) is not that,none was found)."; \
	  echo "Get it from python.org or with 'uv python install $(VERSION)', or name it: make PYTHON=/path/to/python"; \
	  exit 1; } >&2; \
	echo '#include <Python.h>' | $(CXX) -x c++ -fsyntax-only -I "$$("$$python" $(INCLUDE))" - 2>/dev/null || { \
	  echo "Box2D is built from source, which needs a C++ compiler and Python's headers."; \
	  echo "Debian, Ubuntu: sudo apt install g++ python$(VERSION)-dev. macOS: xcode-select --install"; \
	  exit 1; } >&2; \
	if [ -f .venv/pyvenv.cfg ] && ! $(BIN)/python $(IS_VERSION); then \
	  echo "Replacing .venv, which is not on Python $(VERSION)."; rm -rf .venv; fi; \
	"$$python" -m venv .venv
