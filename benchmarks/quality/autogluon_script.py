"""Fit AutoGluon with its defaults. It pins its own libraries, so another Python runs this file."""

import json
import sys
import time
from pathlib import Path

import pandas as pd
from autogluon.tabular import TabularPredictor

folder, problem = Path(sys.argv[1]), sys.argv[2]
rows = pd.read_csv(folder / "rows.csv", dtype={"label": float if problem == "regression" else str})
is_test, start = rows.pop("is_test"), time.process_time()
model = TabularPredictor("label", problem, path=str(folder / "model"), verbosity=0)
model.fit(rows[~is_test], num_cpus=1)
seconds = time.process_time() - start
answer = model.predict if problem == "regression" else model.predict_proba
pd.DataFrame(answer(rows[is_test])).to_csv(folder / "answers.csv", index=False)
(folder / "facts.json").write_text(json.dumps({"seconds": seconds, "models": model.model_names()}))
