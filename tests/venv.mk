# Creates .venv at the project's root, with the tested versions. Both Makefiles include this.
PYTHON ?= python3
VENV ?= ../.venv
BIN = $(VENV)/bin
INSTALLED = $(VENV)/.installed
PIP = $(BIN)/python -m pip install --quiet --no-compile --constraint ../tests/constraints.txt
# pip would do this on one core. Like pip, it passes over files that are for another Python.
COMPILE = $(BIN)/python -m compileall -qq -j 0 $(VENV)/lib ../clonetk 2> /dev/null || true

$(INSTALLED): ../pyproject.toml ../tests/constraints.txt
	$(PYTHON) -m venv $(VENV)
	@echo "Installing; torch makes this take a few minutes the first time."
	$(PIP) --editable ..
	$(COMPILE)
	touch $@

$(INSTALLED)-dev: $(INSTALLED)
	$(PIP) --editable '..[dev]'
	$(COMPILE)
	touch $@
