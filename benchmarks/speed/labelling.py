"""How soon the labelling page's server answers, with 20,000 examples that are already encoded."""

import tempfile
import time
from pathlib import Path

import numpy as np

from transfer_risk import Settings
from transfer_risk.api.arguments import Request
from transfer_risk.api.labelling import open_session
from transfer_risk.labelling.session import Change

CLASSES, WIDTH, POOL = 10, 768, 20_000


def measure() -> dict:
    rng = np.random.default_rng(0)
    centres = rng.normal(size=(CLASSES, WIDTH))

    def draw(count: int) -> tuple[np.ndarray, np.ndarray]:
        labels = np.arange(count) % CLASSES
        return np.float32(centres[labels] + 6 * rng.normal(size=(count, WIDTH))), labels

    answers, forecasts = [], []
    with tempfile.TemporaryDirectory() as folder:
        request = Request(
            Path(folder, "labels.csv"), {"source": draw(1000)}, draw(POOL)[0], None, Settings()
        )
        session = open_session(request, None, None, 0.95)
        session.learner.start()
        for count in range(1, 31):
            session.learner.settled_model()
            row, start = session.state()["queue"][0]["id"], time.perf_counter()
            session.answer([Change(row, f"class {row % CLASSES}")])
            session.state()
            answers.append(time.perf_counter() - start)
            while session.learner.curve[-1]["labels"] < count:
                time.sleep(0.005)
            forecasts.append(time.perf_counter() - start)
        session.learner.settled_model()
        session.close()
    return {"next_example_seconds": max(answers), "forecast_seconds": max(forecasts)}
