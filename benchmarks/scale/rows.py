"""`train` with a source of a million simulated rows of 512 features in 345 classes, from disk."""

import tempfile
from pathlib import Path

import numpy as np

import transfer_risk as tr
from benchmarks.support import COMMAND, run_process

ROWS, CLASSES, WIDTH, BLOCK = 1_000_000, 345, 512, 20_000


def measure() -> dict:
    rng = np.random.default_rng(0)
    centres = rng.standard_normal((CLASSES, WIDTH), np.float32)

    def draw(count: int) -> tuple[np.ndarray, np.ndarray]:
        labels = rng.permutation(np.arange(count) % CLASSES)
        return centres[labels] + 5 * rng.standard_normal((count, WIDTH), np.float32), labels

    with tempfile.TemporaryDirectory() as name:
        folder, labels = Path(name), []
        with (folder / "source.npy").open("wb") as file:
            header = {"descr": "<f4", "fortran_order": False, "shape": (ROWS, WIDTH)}
            np.lib.format.write_array_header_1_0(file, header)
            for features, more in map(draw, [BLOCK] * (ROWS // BLOCK)):
                file.write(features.data)
                labels.append(more)
        np.save(folder / "source.labels.npy", np.concatenate(labels))
        np.savez(folder / "target.npz", *draw(3 * CLASSES))
        command = ["train", "--target=target.npz", "--source=source.npy", "--output=model"]
        used = run_process([*COMMAND, *command], folder)
        accuracy = tr.evaluate(folder / "model", draw(BLOCK)).accuracy
    return {"seconds": used.seconds, "peak_gb": used.peak_gb, "accuracy": accuracy}
