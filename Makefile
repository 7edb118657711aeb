PYTHON ?= python3
CORES ?= all
BIN := .venv/bin
READY := .venv/installed

.PHONY: run test slow-test system-test gpu-test lint bench pins schema

run: $(READY)
	$(BIN)/countlens study config/first.yaml --cores $(CORES)

# With SLOW=1 it runs the tests of `slow-test` too, which is quicker than one after the other.
test: $(READY)
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadgroup $(if $(SLOW),-m 'not system and not gpu')

# Whole studies of every stage, every family of models, and the studies of earlier releases.
slow-test: $(READY)
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadgroup -m slow

# SLURM, conda, installation and kill -9. Needs root, and the programs that .ci/run installs.
system-test: $(READY)
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadgroup -m system tests/system

# Once on a new cluster, on a GPU node. It needs no network.
gpu-test: $(READY)
	$(BIN)/pytest -m gpu tests/gpu

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/snakefmt --check Snakefile workflow
	$(BIN)/snakemake --lint --directory "$$(mktemp -d)"

# The cases that need lmms-eval run unless ARGS lists others.
bench: $(READY) $(if $(filter peer%,$(ARGS))$(if $(filter --cases,$(ARGS)),,all),.venv-peer/installed)
	$(BIN)/python -m benchmarks $(ARGS)

# Writes requirements.txt from what is installed. A test then names the pins in envs/ that must follow.
pins: $(READY)
	(echo "# Written by 'make pins'. Used as constraints, so a package is installed only where it is needed."; \
	 $(BIN)/pip freeze --exclude-editable) > requirements.txt

# Writes the config's JSON Schema from the specs. A test fails while it is out of date.
schema: $(READY)
	$(BIN)/python -m countlens.study.schema > workflow/schemas/config.schema.json

$(READY): pyproject.toml requirements.txt
	@$(PYTHON) -c 'import sys; sys.exit(0 if (3, 11) <= sys.version_info < (3, 15) else "countlens needs Python 3.11 to 3.14: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint requirements.txt --editable '.[dev]'
	touch $@

# With our torch and transformers. lmms-eval reaches into a part of filelock that later releases lack.
.venv-peer/installed: requirements.txt
	$(PYTHON) -m venv .venv-peer
	.venv-peer/bin/pip install --quiet lmms-eval==0.7.3 filelock==3.24.2 \
	  $$(grep -E '^(torch|torchvision|transformers)==' $<)
	touch $@
