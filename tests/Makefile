# make         lint, check types and test
# make bench   speed and memory, as ratios to a peer (needs the real data in CLONETK_DATA)
# make gpu     the GPU tests and benchmark, in the Python at hand (installs and downloads nothing)
# make oldest  the learning and model tests on Python 3.12 and the versions in oldest.txt
# make newest  the same tests on Python 3.13 and the newest versions that install
.DEFAULT_GOAL := all
.PHONY: all lint types test bench gpu oldest newest constraints
.NOTPARALLEL:
include venv.mk

BENCHMARKS ?= pipe locator find training causal mining ranking busy
IN_PARALLEL ?= --numprocesses auto --maxprocesses 4 --dist loadfile
OLDEST_PYTHON ?= python3.12
NEWEST_PYTHON ?= python3.13

# mypy uses one core, so it runs beside the tests.
all: lint
	$(MAKE) types & types=$$!; $(MAKE) test; tests=$$?; wait $$types && exit $$tests

lint types test bench: | $(INSTALLED)-dev

lint:
	$(BIN)/ruff check ..
	$(BIN)/ruff format --check ..

types:
	cd .. && $(abspath $(BIN))/mypy

test:
	cd .. && OMP_NUM_THREADS=1 $(abspath $(BIN))/pytest --quiet $(IN_PARALLEL) $(PYTEST_FLAGS)

bench:
	for name in $(BENCHMARKS); do $(BIN)/python benchmarks/bench_$$name.py || exit; done

gpu: export PYTHONPATH := $(abspath ..):$(abspath .)$(if $(PYTHONPATH),:$(PYTHONPATH))
gpu:
	$(PYTHON) benchmarks/bench_gpu.py $(GPU_FLAGS)

oldest: INTERPRETER = $(OLDEST_PYTHON)
oldest: VERSIONS = --constraint oldest.txt
newest: INTERPRETER = $(NEWEST_PYTHON)
newest: VERSIONS = --upgrade --upgrade-strategy eager
oldest newest:
	$(INTERPRETER) -m venv ../build/$@
	../build/$@/bin/python -m pip install --quiet $(VERSIONS) --editable '..[dev]'
	cd .. && OMP_NUM_THREADS=1 build/$@/bin/python -m pytest --quiet -m 'not pretrained' \
	  $(PYTEST_FLAGS) tests/learning tests/models

# After upgrading packages in the environment and passing the tests, record their versions.
constraints:
	{ echo "# The tested versions. Rewrite with: make -C tests constraints"; \
	  $(BIN)/python -m pip freeze --exclude-editable | sed 's/+.*//'; } > constraints.txt
