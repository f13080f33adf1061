PYTHON ?= python3
BASE ?= main
export BASE
export PATH := $(CURDIR)/.venv/bin:$(PATH)
export DVC_NO_ANALYTICS := 1

READY := .venv/.installed

.PHONY: run test quick paper diff experiments bench deps docs lint install

# A study of a real target on built-in digits, in example/.
run: $(READY)
	test -f example/study.json || .venv/bin/transfer-risk init example --example digits-target
	.venv/bin/transfer-risk upgrade example
	cd example && dvc repro
	@echo && cat example/metrics/table.md
	@echo && echo "Model: example/artifacts/plan/  Page: example/artifacts/report.html"

# One process a core is quicker than threads, since the tests' arrays are small.
PYTEST := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 .venv/bin/pytest --numprocesses auto --maxprocesses 4 --dist worksteal

test: $(READY)
	$(PYTEST)

quick: $(READY)
	$(PYTEST) -m "not slow"

paper: $(READY)
	.venv/bin/dvc repro

diff: $(READY)
	@.venv/bin/transfer-risk diff --base="$$BASE"

experiments: $(READY)
	@.venv/bin/transfer-risk compare

deps: $(READY)
	.venv/bin/python -m stages.dependencies

docs: $(READY)
	.venv/bin/python docs/api.py > docs/api.md

bench: paper
	.venv/bin/pip install --quiet --editable '.[bench]'
	.venv/bin/python -m benchmarks.speed

lint: $(READY)
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

install: $(READY)

# This writes to stderr, so that `make diff` prints Markdown alone.
$(READY): pyproject.toml
	@test -x .venv/bin/pip || $(PYTHON) -m venv .venv >&2
	@.venv/bin/pip install --editable '.[dev]' >&2
	@touch $@
