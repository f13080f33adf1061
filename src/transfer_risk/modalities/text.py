"""Texts, encoded by a sentence-transformers model."""

import hashlib
import logging
import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from transfer_risk.core.errors import InputError, require_installed
from transfer_risk.core.graph import Graph
from transfer_risk.core.settings import Settings
from transfer_risk.core.wording import counted
from transfer_risk.data.cells import is_gap
from transfer_risk.data.folders import has_image_suffix
from transfer_risk.data.formats import READERS
from transfer_risk.data.label_files import LabelFile
from transfer_risk.data.labelling_tools import STUDIO_ADDRESS
from transfer_risk.data.spreadsheet import read_text
from transfer_risk.encoders.encoder import (
    ENGLISH,
    WORDS,
    Encoder,
    distinct,
    find_text_backbone,
    split_name,
)
from transfer_risk.encoders.languages import MOST_TOKENS, are_cut, is_english, unreadable
from transfer_risk.encoders.runtime import Runtime
from transfer_risk.encoders.words import word_scores
from transfer_risk.modalities.dataset import Dataset, Reader
from transfer_risk.modalities.modality import Modality

log = logging.getLogger(__name__)

_ADDRESS = re.compile(rf"{STUDIO_ADDRESS.pattern}|(https?|s3|gs)://\S+\.txt")
MULTILINGUAL = "hf:sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_MOST_UNREADABLE = 0.2


def _encode_batch(encoder: Encoder, runtime: Runtime, texts: Sequence[str]) -> np.ndarray:
    from transfer_risk.encoders.text import text_job  # torch takes seconds to load

    return text_job(encoder, runtime, texts)


def _clean(text: str) -> str:
    """Line ends change whenever a file is saved, and JSON can hold half of an emoji."""
    return re.sub(r"\r\n?", "\n", text).encode(errors="replace").decode().strip()


def _decoded(content: bytes, place: str) -> str:
    try:
        return _clean(content.decode())
    except UnicodeDecodeError:
        raise InputError(f"{place} holds bytes that are not UTF-8. Decode them first.") from None


def _text_in(cell: Any, file: LabelFile, row: int) -> str:
    """A list of words is joined. A text that only says NA or None is a text all the same."""
    if isinstance(cell, list | np.ndarray) and all(isinstance(word, str) for word in cell):
        return _clean(" ".join(cell))
    if isinstance(cell, bytes):
        return _decoded(cell, f"{file.path}, {file.records.place(row)}")
    if isinstance(cell, list | dict | np.ndarray):
        raise InputError(
            f"{file.path}, {file.records.place(row)}: {cell!r:.60} is not a text or a list of "
            "words. Give one text for each example."
        )
    return "" if not isinstance(cell, str) and is_gap(cell) else _clean(str(cell))


def _usual_encoders(domains: Sequence[Dataset]) -> list[str]:
    """Only a multilingual encoder puts one meaning at one place, whatever the language."""
    english = find_text_backbone(ENGLISH)
    foreign = [domain.name for domain in domains if not is_english(english, domain.items)]
    if not foreign:
        return [ENGLISH]
    log.info("%s is not all in English, so a multilingual encoder is used.", foreign[0])
    legible = not any(unreadable(english, domain.items)[0] for domain in domains)
    return [MULTILINGUAL, *[ENGLISH] * legible]


def text_digests(texts: Iterable[str]) -> list[str]:
    return [hashlib.sha256(text.encode(errors="replace")).hexdigest()[:32] for text in texts]


class Text(Modality):
    name = "text"
    role = "text"

    def from_file(self, file: LabelFile) -> Dataset:
        texts = [_text_in(cell, file, row) for row, cell in enumerate(file.cells)]
        rows = [row for row, text in enumerate(texts) if text]
        if not rows:
            raise InputError(f"{file.path} holds no text. Add a row for each example.")
        if all(_ADDRESS.fullmatch(texts[row]) for row in rows):
            raise InputError(
                f"{file.path} holds addresses of files, such as {texts[rows[0]]}, in place of "
                "texts. Put each file's text in its row."
            )
        whole = self._listed(file, texts)
        if empty := len(texts) - len(rows):
            whole = whole.with_warnings(
                [f"{file.path}: left out {counted(empty, 'row')} with no text."]
            )
        return whole.take(rows)

    def from_files(self, files: Sequence[Path]) -> tuple[list[Path], Any, list[str]]:
        """A lone file is a note about the folder, and no example."""
        found = [file for file in files if file.suffix.lower() == ".txt"]
        if len(found) < 2 or any(map(has_image_suffix, files)):
            return [], [], []
        texts = {file: read_text(file).strip() for file in found}
        empty = [file for file, text in texts.items() if not text]
        count = counted(len(empty), "file")
        warnings = [f"Left out {count} with no text, such as {file}." for file in empty[:1]]
        return [file for file in found if texts[file]], list(filter(None, texts.values())), warnings

    def from_memory(self, name: str, data: Any) -> list[str] | None:
        if not (isinstance(data, list | tuple) and any(isinstance(x, str | bytes) for x in data)):
            return None
        data = [_decoded(item, name) if isinstance(item, bytes) else item for item in data]
        if not all(isinstance(item, str) and item.strip() for item in data):
            raise InputError(f"{name} has an empty or missing text. Remove it.")
        return list(map(_clean, data))

    def as_examples(self, data: Any) -> Any:
        """A string that is no file and does not look like one is a single text."""
        if not isinstance(data, str) or os.path.lexists(os.path.expanduser(data)):  # noqa: PTH111
            return data
        is_path = Path(data).suffix.lower() in READERS or ("/" in data and " " not in data)
        return data if is_path or not data.strip() else Dataset("the text", self, [data], [None])

    def decode(self, domain: Dataset) -> Dataset:
        texts = np.array(domain.items, object)
        return replace(domain, inputs=texts, digests=np.array(text_digests(texts)))

    def find_encoder(self, name: str, size: int, architecture: str | None = None) -> Encoder:
        return Encoder(find_text_backbone(split_name(name)[0]))

    def encoders(self, settings: Settings, domains: Sequence[Dataset]) -> tuple[Encoder, ...]:
        require_installed("Encoding text", "torch", "sentence_transformers")
        names = settings.plan.encoders or _usual_encoders(domains)
        return distinct(self.find_encoder(name, 0) for name in names)

    def encode(self, domain: Dataset, encoder: Encoder, *_: Any) -> np.ndarray:
        """An encoder that cannot read the texts is refused."""
        require_installed("Encoding text", "torch", "sentence_transformers")
        texts = domain.inputs[:]
        if encoder.backbone.architecture == WORDS:  # which is quicker than the cache
            return word_scores(encoder.backbone, texts)
        share, text = unreadable(encoder.backbone, texts) if len(texts) else (0, "")
        problem = f"{encoder.name} cannot read {share:.0%} of the texts, such as {text!r:.50}."
        if share > _MOST_UNREADABLE:
            raise InputError(f"{problem} Train with an --encoder that knows their language.")
        if share:
            effect = "They become unknown tokens, so their labels are guesses."
            domain.decoding.warn(f"{problem} {effect}")
        if cut := are_cut(encoder.backbone, texts):
            domain.decoding.warn(
                f"{domain.name} has {counted(cut, 'text')} of over {MOST_TOKENS:,} tokens, which "
                "is about 3,000 words. The rest of each is cut off, so keep what matters before it."
            )
        extractor = domain.decoding.extractor
        return extractor.features(encoder, text_digests(texts), texts, _encode_batch)

    def words(self, domain: Dataset, row: int) -> str:
        return domain.items[row]

    def texts(self, domain: Dataset) -> list[str]:
        return list(domain.items)

    def cells(self, domain: Dataset, row: int) -> dict[str, Any]:
        return {"text": domain.items[row]}

    def export(self, reader: Reader) -> tuple[Graph, np.ndarray]:
        from transfer_risk.encoders.text import export_text_encoders  # this loads torch

        return export_text_encoders(reader.encoders)


TEXT = Text()
