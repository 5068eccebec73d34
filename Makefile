# `make demo` and `make test` need Python 3.11 or later and a C compiler. They install the rest in .venv.
PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
# An editable install makes no bytecode, and copies the launchers.
COMPILE = $(BIN)/python -m compileall -q pace
PACKAGING = pyproject.toml launchers/pace-cc launchers/pace-launch

.PHONY: demo test check format

demo: $(VENV)/.installed
	$(BIN)/python examples/demo.py

test: $(VENV)/.installed-dev
	$(BIN)/python -m pytest -n auto $(PYTEST_FLAGS)

check: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(VENV)/.installed-dev
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(None if sys.version_info >= (3, 11) else \
		"PACE needs Python 3.11 or later. Name one: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)

# An editable install leaves data files out.
$(VENV)/share/cmake/PACE: | $(BIN)/pip
	@mkdir -p $(@D)
	@ln -sfn "$$PWD/cmake" $@

$(VENV)/.installed: $(PACKAGING) | $(VENV)/share/cmake/PACE
	$(BIN)/python -m pip install --quiet --editable .
	$(COMPILE)
	@touch $@

$(VENV)/.installed-dev: $(PACKAGING) | $(VENV)/share/cmake/PACE
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	$(COMPILE)
	@touch $@ $(VENV)/.installed
