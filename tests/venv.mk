# Creates .venv at the project's root, with the tested versions. Both Makefiles include this.
PYTHON ?= python3
VENV ?= ../.venv
BIN = $(VENV)/bin
INSTALLED = $(VENV)/.installed
PIP = $(BIN)/python -m pip install --quiet --constraint ../tests/constraints.txt

$(INSTALLED): ../pyproject.toml ../tests/constraints.txt
	$(PYTHON) -m venv $(VENV)
	@echo "Installing; torch makes this take a few minutes the first time."
	$(PIP) --editable ..
	touch $@

$(INSTALLED)-dev: $(INSTALLED)
	$(PIP) --editable '..[dev]'
	touch $@
