# Activate the environment that has transfer-risk first.
BASE ?= main
export BASE

.PHONY: run diff experiments

run:
	dvc repro

diff:
	@transfer-risk diff --base="$$BASE"

experiments:
	@transfer-risk compare
