"""The early-stopped descent, for each pair and seed."""

from stages.inputs import as_seen_by, load_examples
from stages.shared import layout
from stages.shared.run import run
from transfer_risk.core.params import Params
from transfer_risk.core.progress import progress
from transfer_risk.core.storage import read_header
from transfer_risk.learning.classes import report_class_differences, same_classes
from transfer_risk.learning.examples import report_shared_images, split_examples
from transfer_risk.learning.model import load_model
from transfer_risk.risk.output import output_risk


def main(params: Params) -> None:
    rows = []
    for target, sources in progress(params.sources_by_target().items(), "Targets"):
        shared = load_examples(params, target)
        heads = {source: load_model(layout.source_model(source)).head for source in sources}
        remap = not all(same_classes(head.classes, shared.classes) for head in heads.values())
        splits = {seed: split_examples(shared, params.split, seed) for seed in params.seeds}
        for source, head in heads.items():
            report_class_differences(source, head.classes, target, shared.classes)
            digests = read_header(layout.features(source), layout.FEATURES)["digests"]
            report_shared_images(source, digests, target, shared.digests)
            examples = as_seen_by(source, target, shared)
            for seed, split in splits.items():
                # As in the paper, the experiment knows the label law of the pool.
                shares = examples.take(split.pool_rows).class_counts()
                risk = output_risk(head, split.pool(examples), shares, params.output_risk, remap)
                rows.append(
                    {"source": source, "target": target, "seed": seed}
                    | {"output_risk": risk.value, "descent": risk.curve, "scoring": risk.scoring}
                )
    layout.write_results("output_risk", rows)


if __name__ == "__main__":
    run(main)
