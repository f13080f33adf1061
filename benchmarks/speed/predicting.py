"""`predict` on one image with the model loaded, beside its encoders alone."""

import transfer_risk as tr
from benchmarks.support import fastest
from transfer_risk.core.settings import FeatureSettings
from transfer_risk.encoders.extraction import features_job
from transfer_risk.encoders.runtime import resolve_runtime
from transfer_risk.modalities.images.decoding import decode
from transfer_risk.pipeline import layout


def measure() -> dict:
    model = tr.load_model(layout.PLANS / "webcam/model.safetensors")
    path, runtime = min(layout.DATASET.glob("amazon/*/*")), resolve_runtime(FeatureSettings())
    pixels = decode(path, model.size)[0][None]
    alone = fastest(lambda: [features_job(one, runtime, pixels) for one in model.encoders], 30)[0]
    whole = fastest(lambda: tr.predict(model, path), 30)[0]
    return {"seconds.predict": whole, "predict_over_encoders": whole / alone}
