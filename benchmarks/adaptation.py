"""The source's accuracy on each Office-31 pair, with and without adaptation of the features.

Maps are fitted on the pool without its labels, and applied to the unseen test images.
"""

from dataclasses import replace

import numpy as np

from benchmarks import office
from benchmarks.support import publish, require_office31
from transfer_risk import fit_adaptation, viability


def main() -> None:
    require_office31()
    domains, figures = office.domains(), {}
    heads = {name: office.source_head(examples) for name, examples in domains.items()}
    for source, target in office.PARAMS.pairs():
        theirs, ours = domains[source].features, domains[target]
        runs: dict[str, list[float]] = {"none": [], "linear": [], "barycentric": []}
        for split in office.splits(ours).values():
            test = ours.take(split.test)
            runs["none"].append(heads[source].accuracy(test))
            for method in ("linear", "barycentric"):
                carry = fit_adaptation(theirs, ours.features[split.pool_rows], method)
                moved = replace(test, features=carry(test.features).astype(np.float32))
                runs[method].append(heads[source].accuracy(moved))
        check = viability(theirs, ours.features)
        figures[f"{source}→{target}"] = (
            {method: round(100 * float(np.mean(values)), 1) for method, values in runs.items()}
            | {f"{one.transport}_over_floor": round(one.ratio, 2) for one in check.checks}
            | {"viable": check.viable}
        )
    publish("adaptation", figures)


if __name__ == "__main__":
    main()
