"""Compare a fresh Office-31 summary with the committed one: check_results.py COMMITTED FRESH."""

import sys
from pathlib import Path

from transfer_risk.core.storage import read_json
from transfer_risk.paper.replay.summary import MEASURES, pair_rows

# From float64 distances and POT's exact solver.
REFERENCE_INPUT_RISKS = {
    ("amazon", "dslr"): 0.449138907,
    ("amazon", "webcam"): 0.338732358,
    ("dslr", "webcam"): 0.274567744,
}
INPUT_TOLERANCE = 1e-6
TOLERANCE = 0.02  # another processor, or fp32 for bf16, moves risks and accuracies a little
WEAKEST_PEARSON = -0.9


def main(committed: dict, fresh: dict) -> None:
    problems, largest = [], 0.0
    for new in pair_rows(fresh):
        pair = new["source"], new["target"]
        old = committed["pairs"][pair[0]][pair[1]]
        if abs(new["input_risk"] - REFERENCE_INPUT_RISKS[min(pair), max(pair)]) > INPUT_TOLERANCE:
            problems.append(f"{pair}: the input risk {new['input_risk']} is not the reference")
        for key in MEASURES:
            largest = max(largest, gap := abs(new[key] - old[key]))
            if gap > TOLERANCE:
                problems.append(f"{pair}: {key} is {new[key]}, and {old[key]} is committed")
    if (pearson := committed["correlation"]["pearson"]) > WEAKEST_PEARSON:
        problems.append(f"Pearson's r is {pearson}, above {WEAKEST_PEARSON}")
    print(f"The largest difference from the committed metrics is {largest:.4f}.")
    sys.exit("\n".join(problems) or None)


if __name__ == "__main__":
    main(*(read_json(Path(path)) for path in sys.argv[1:3]))
