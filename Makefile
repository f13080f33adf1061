PYTHON ?= python3
BASE ?= main
export BASE
export PATH := $(CURDIR)/.venv/bin:$(PATH)
export DVC_NO_ANALYTICS := 1

READY := .venv/.installed

.PHONY: run test paper diff bench lint install

# The whole pipeline on built-in digits, as a study in example/.
run: $(READY)
	test -f example/study.json || .venv/bin/transfer-risk init example --example digits
	.venv/bin/transfer-risk upgrade example
	cd example && dvc repro
	@echo && cat example/metrics/table.md
	@echo && echo "Plots: example/plots/  Page: example/artifacts/report.html"

test: $(READY)
	.venv/bin/pytest

paper: $(READY)
	.venv/bin/dvc repro

diff: $(READY)
	@.venv/bin/transfer-risk diff --base="$$BASE"

bench: paper
	.venv/bin/pip install --quiet --editable '.[bench]'
	.venv/bin/python -m benchmarks.speed

lint: $(READY)
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy

install: $(READY)

# This writes to stderr, so that `make diff` prints Markdown alone.
$(READY): pyproject.toml
	@test -x .venv/bin/pip || $(PYTHON) -m venv .venv >&2
	@.venv/bin/pip install --editable '.[dev]' >&2
	@touch $@
