"""The pipeline's stages. Each reads params, calls the library and writes its outputs."""

import sys
from importlib.util import find_spec
from pathlib import Path

# In `dvc exp run --temp` and `--queue`, the experiment's copy of the library must win over the
# installed one, which is the workspace's.
_SOURCE = Path(__file__).resolve().parents[1] / "src"
if _SOURCE.is_dir():
    sys.path.insert(0, str(_SOURCE))

if find_spec("lazy_loader") is None:  # `.venv/bin/dvc repro` runs the python that is on PATH
    raise SystemExit("error: run `make paper`, or `. .venv/bin/activate` before `dvc repro`.")
