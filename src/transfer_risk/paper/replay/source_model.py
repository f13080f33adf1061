"""Train the model of one source."""

from transfer_risk.core.errors import log_warnings
from transfer_risk.core.storage import read_header
from transfer_risk.data.examples import short_digests
from transfer_risk.methods.model import Model, save_model
from transfer_risk.methods.training import new_head, train_model
from transfer_risk.paper.replay.inputs import load_encoder, load_examples, make_tuner
from transfer_risk.pipeline import layout
from transfer_risk.pipeline.params import Params


def write_source_model(params: Params, domain: str) -> None:
    path = layout.source_model(domain)
    if not params.is_source(domain):
        return layout.write_placeholder(path.parent, f"{domain} is not among the sources.")

    settings, examples = params.source_model, load_examples(params, domain)
    head = new_head(examples, settings, settings.seed)
    size = read_header(layout.features(domain), layout.FEATURES)["size"]
    encoder, learnt = load_encoder(domain), short_digests(examples.labelled().digests)
    start = Model(
        encoder.backbone, head, size, {"source": domain}, encoders=(encoder,), trained_on=learnt
    )
    with layout.checkpoints(f"source-{domain}") as folder:
        tuner = make_tuner(params, domain, settings.depth, folder)
        rows = examples.labelled_rows()
        trained = train_model(start, examples, rows, settings, settings.seed, tuner)
        log_warnings(trained.warnings)
        save_model(trained.model, path)
    print(f"{domain}: training loss {trained.histories[-1].losses[-1]:.4f}")
