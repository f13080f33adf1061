# Activate the environment that has transfer-risk first.
BASE ?= main
export BASE

.PHONY: run diff experiments

# A kill can leave half of DVC's lock file, which `unlock` removes.
run:
	@transfer-risk unlock
	dvc repro

diff:
	@transfer-risk diff --base="$$BASE"

experiments:
	@transfer-risk compare
