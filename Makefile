PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check --no-compile
# pip would compile on one core, and the libraries' own tests too. Some ship files that don't parse.
# Votary is compiled too, as under PYTHONDONTWRITEBYTECODE every process would do that again.
# Nothing reads the source of the large packages that are left out.
UNUSED := '/(tests|site-packages/(databricks|mypyc?|plotly))/'
COMPILE := $(BIN)/python -m compileall -qq -j0 -x $(UNUSED) $(VENV)/lib app || true
# Files go out in the order that tests/running.py gives them.
PYTEST := $(BIN)/pytest --numprocesses=auto --maxprocesses=4 --dist=loadfile --no-loadscope-reorder

.PHONY: run test test-fast test-install test-lowest check format docs lock

run: $(VENV)/.runtime  ## Train the demo models if need be, and serve them
	$(BIN)/votary demo $(ARGS)

test: $(VENV)/.development  ## Run the tests
	$(PYTEST) $(ARGS)

test-fast: $(VENV)/.development  ## Run the tests that are not marked slow
	$(PYTEST) -m "not slow" $(ARGS)

test-install:  ## Install the wheel into an empty environment, and run the README's commands there
	$(PYTHON) .ci/check_install.py

test-lowest:  ## Do the same with the lowest declared version of each dependency; needs uv
	$(PYTHON) .ci/check_install.py --lowest

check: $(VENV)/.development  ## Lint, and check formatting, types and import contracts
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

format: $(VENV)/.development
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

docs: $(VENV)/.development  ## Write the reference of commands and settings from their help
	$(BIN)/python docs/make_reference.py

lock:  ## Resolve requirements.lock again; needs uv, and ARGS=--upgrade moves the versions
	uv pip compile pyproject.toml --all-extras --group dev --universal --python-version 3.11 \
		--no-header --no-annotate --quiet --output-file requirements.lock $(ARGS)

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Votary needs Python 3.11 or later. Try: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.runtime: pyproject.toml requirements.lock | $(BIN)/python
	@echo "Installing Votary into $(VENV)..."
	$(PIP) --constraint requirements.lock --editable .
	@$(COMPILE)
	@touch $@

$(VENV)/.development: pyproject.toml requirements.lock | $(BIN)/python
	@echo "Installing Votary and its development tools into $(VENV)..."
	$(PIP) --requirement requirements.lock --editable .
	@$(COMPILE)
	@touch $@ $(VENV)/.runtime
