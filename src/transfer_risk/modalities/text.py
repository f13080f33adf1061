"""Texts, encoded by a sentence-transformers model."""

import hashlib
import logging
from collections.abc import Sequence
from typing import Any

import numpy as np

from transfer_risk.core.errors import InputError
from transfer_risk.core.graph import Graph
from transfer_risk.core.settings import Settings
from transfer_risk.data.label_files import LabelFile
from transfer_risk.encoders.cached import Extractor
from transfer_risk.encoders.encoder import Encoder, distinct, split_name
from transfer_risk.encoders.runtime import Runtime
from transfer_risk.encoders.weights import SENTENCES, find_text_backbone
from transfer_risk.modalities.domain import Domain
from transfer_risk.modalities.images.transports import ImageTransport
from transfer_risk.modalities.modality import Content, Modality, Reader

log = logging.getLogger(__name__)

ENGLISH = "hf:intfloat/e5-small-v2"


def _encode_batch(encoder: Encoder, runtime: Runtime, texts: Sequence[str]) -> np.ndarray:
    from transfer_risk.encoders.text import text_job  # torch takes seconds to load

    return text_job(encoder, runtime, texts)


class Text(Modality):
    name = "text"
    role = "text"
    architecture = SENTENCES

    def from_file(self, file: LabelFile) -> Domain:
        texts = ["" if cell is None else str(cell).strip() for cell in file.cells]
        rows = [row for row, text in enumerate(texts) if text]
        if not rows:
            raise InputError(f"{file.path} holds no text. Add a row for each example.")
        if len(rows) < len(texts):
            log.warning("%s: left out %d row(s) with no text.", file.path, len(texts) - len(rows))
        return Domain(file.path.stem, self, texts, file.labels, None, (file.path,)).take(rows)

    def from_memory(self, name: str, data: Any) -> list[str] | None:
        if not (isinstance(data, list | tuple) and any(isinstance(item, str) for item in data)):
            return None
        if not all(isinstance(item, str) and item.strip() for item in data):
            raise InputError(f"{name} has an empty or missing text. Remove it.")
        return [item.strip() for item in data]

    def decode(self, domain: Domain, *_: Any) -> Content:
        encoded = (text.encode(errors="replace") for text in domain.items)
        digests = np.array([hashlib.sha256(text).hexdigest()[:32] for text in encoded])
        return Content(np.array(domain.items, object), np.arange(len(domain)), digests)

    def find_encoder(self, name: str, size: int, architecture: str | None = None) -> Encoder:
        return Encoder(find_text_backbone(split_name(name)[0]))

    def encoders(self, settings: Settings, domains: Sequence[Domain]) -> tuple[Encoder, ...]:
        names = settings.plan.encoders or settings.features.own_weights or [ENGLISH]
        return distinct(self.find_encoder(name, 0) for name in names)

    def encode(
        self, content: Content, encoder: Encoder, transport: ImageTransport, extractor: Extractor
    ) -> np.ndarray:
        return extractor.features(encoder, content.digests.tolist(), content.inputs, _encode_batch)

    def words(self, domain: Domain, row: int) -> str:
        return domain.items[row]

    def cells(self, domain: Domain, row: int) -> dict[str, Any]:
        return {"text": domain.items[row]}

    def export(self, reader: Reader) -> tuple[Graph, np.ndarray]:
        log.warning("The file holds no tokeniser, so it takes the features that `embed` gives.")
        return super().export(reader)


TEXT = Text()
