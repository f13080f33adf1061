PYTHON ?= python3
BASE ?= main
export BASE
export PATH := $(CURDIR)/.venv/bin:$(PATH)
export DVC_NO_ANALYTICS := 1

READY := .venv/.installed
INSTALL := $(if $(shell command -v uv),uv pip install --compile-bytecode --python .venv/bin/python,.venv/bin/pip install)

# Without a GPU, torch comes from here if that can be reached. Set it to nothing to skip that.
CPU_INDEX ?= https://download.pytorch.org/whl/cpu
REACH := import sys, urllib.request; urllib.request.urlopen(sys.argv[1] + "/torch/", timeout=5)

.PHONY: run test quick paper diff experiments bench docs site lint install

# Two studies of a real target: built-in digits in example/, and a table in example-table/.
run: $(READY)
	$(call study,example,digits-target)
	$(call study,example-table,shops)
	@for study in example example-table; do \
		echo && cat $$study/metrics/table.md && \
		echo "Model: $$study/artifacts/plan/  Page: $$study/artifacts/report.html"; \
	done

define study
test -f $(1)/study.json || .venv/bin/transfer-risk init $(1) --example $(2)
.venv/bin/transfer-risk upgrade $(1)
cd $(1) && dvc repro
endef

# One process a core is quicker than threads, since the tests' arrays are small.
PYTEST := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 .venv/bin/pytest --numprocesses auto --maxprocesses 4 --dist worksteal

test: $(READY)
	$(PYTEST)

quick: $(READY)
	$(PYTEST) -m "not slow"

paper: $(READY)
	@.venv/bin/transfer-risk unlock
	.venv/bin/dvc repro

diff: $(READY)
	@.venv/bin/transfer-risk diff --base="$$BASE"

experiments: $(READY)
	@.venv/bin/transfer-risk compare

docs: $(READY)
	.venv/bin/python docs/api.py > docs/api.md

site: $(READY)
	.venv/bin/mkdocs build --strict --quiet

bench: paper
	$(INSTALL) --quiet --editable '.[bench]'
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
	@if [ -n "$(CPU_INDEX)" ] && ! command -v nvidia-smi > /dev/null && \
		.venv/bin/python -c '$(REACH)' "$(CPU_INDEX)" 2> /dev/null; then \
		$(INSTALL) --index-url "$(CPU_INDEX)" torch torchvision >&2 || true; \
	fi
	@$(INSTALL) --editable '.[dev]' >&2
	@touch $@
