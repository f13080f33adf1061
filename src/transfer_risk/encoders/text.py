"""Run the text encoders, or export them: those for sentences, and CLIP for class names."""

import json
import tempfile
from collections.abc import Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tokenizers import Tokenizer, normalizers
from torch import nn

from transfer_risk.core.errors import InputError
from transfer_risk.core.graph import Graph
from transfer_risk.core.storage import read_json
from transfer_risk.encoders.builders import import_transformers
from transfer_risk.encoders.encoder import WORDS, Encoder, text_folder, text_prefix
from transfer_risk.encoders.languages import MOST_TOKENS
from transfer_risk.encoders.parts import in_parts
from transfer_risk.encoders.runtime import Runtime
from transfer_risk.encoders.tracing import trace
from transfer_risk.encoders.words import word_scores, word_scores_to_onnx

_WINDOW = 256  # tokens, that an encoder reads at once
_PROMPTS = ("a photo of a {}.", "an image of {}.", "{}")
# One is long, so that the trace has several parts.
_PROBE = ["the book was great", "it is so very dull, and the lamp was broken. " * 50, "fine"]


def _open(folder: Path, encoder: Encoder, device: str) -> Any:
    import_transformers("Encoding text")
    from sentence_transformers import SentenceTransformer  # takes seconds to load

    for module in read_json(folder / "modules.json"):
        pickled = [*(folder / module["path"]).glob("*.bin")] if module["path"] else []
        if pickled or not module["type"].startswith("sentence_transformers."):
            raise InputError(f"{encoder.name} needs a pickle or code of its own. Choose another.")
    try:
        model = SentenceTransformer(
            str(folder),
            device=device,
            local_files_only=True,
            trust_remote_code=False,
            model_kwargs={"use_safetensors": True, "dtype": torch.float32},
        )
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot load {encoder.name} ({error!s:.200}). Choose another.") from None
    if hasattr(model[0], "auto_model"):  # static embeddings have no limit to set
        model.max_seq_length = min(model.max_seq_length or _WINDOW, _WINDOW)
    return model


@lru_cache(maxsize=3)
def load_sentence_model(encoder: Encoder, device: str) -> Any:
    if encoder.backbone.tensors is None:
        return _open(text_folder(encoder.backbone), encoder, device)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        for name, content in encoder.backbone.tensors.items():
            path = Path(folder, name).resolve()
            if not path.is_relative_to(Path(folder).resolve()) or path.suffix in (".bin", ".py"):
                raise InputError(f"The model holds a file named {name!r}. Train it again.")
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(content.tobytes())
        return _open(Path(folder), encoder, device)


def _embedding(model: Any, numbers: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
    return model({"input_ids": numbers, "attention_mask": mask})["sentence_embedding"]


def _whole_embedding(model: Any, numbers: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
    if not _takes_parts(model):
        return _embedding(model, numbers, mask)
    return in_parts(partial(_embedding, model), numbers, mask, model.max_seq_length)


def _takes_parts(model: Any) -> bool:
    """Static embeddings read any length, and a few encoders have no mark at each end of a text."""
    return hasattr(model[0], "auto_model") and model.tokenizer.num_special_tokens_to_add() == 2


def text_job(encoder: Encoder, runtime: Runtime, texts: Sequence[str]) -> np.ndarray:
    prefix = text_prefix(encoder.backbone)
    whole = [prefix + text.encode(errors="replace").decode() for text in texts]
    model = load_sentence_model(encoder, runtime.device)
    long = {}
    if _takes_parts(model):
        every = model.tokenizer(whole, truncation=True, max_length=MOST_TOKENS)["input_ids"]
        long = {row: one for row, one in enumerate(every) if len(one) > model.max_seq_length}
    short = ["" if row in long else text for row, text in enumerate(whole)]
    features = model.encode(short, batch_size=8, show_progress_bar=False)
    with torch.inference_mode():
        for row, tokens in long.items():
            numbers = torch.tensor([tokens], device=runtime.device)
            features[row] = _whole_embedding(model, numbers, torch.ones_like(numbers))[0].cpu()
    return features


def class_name_directions(encoder: Encoder, classes: Sequence[str]) -> np.ndarray:
    """Return each class name's place among a text-image model's image features."""
    transformers, folder = import_transformers(encoder.name), text_folder(encoder.backbone)
    options = {"local_files_only": True, "trust_remote_code": False}
    model = transformers.AutoModel.from_pretrained(folder, use_safetensors=True, **options)
    tokeniser = transformers.AutoTokenizer.from_pretrained(folder, **options)
    length, directions = model.config.text_config.max_position_embeddings, []
    for name in classes:
        prompts = [prompt.format(name) for prompt in _PROMPTS]
        tokens = tokeniser(
            prompts, padding="max_length", max_length=length, truncation=True, return_tensors="pt"
        )
        with torch.inference_mode():
            features = model.get_text_features(**tokens)
        features = getattr(features, "pooler_output", features).float()
        directions.append(torch.nn.functional.normalize(features).mean(0).numpy())
    return np.stack(directions)


class _Encoders(nn.Module):
    def __init__(self, models: Sequence[nn.Module]) -> None:
        super().__init__()
        self.models = nn.ModuleList(models)

    def forward(self, *tokens: torch.Tensor) -> torch.Tensor:
        parts = [
            _whole_embedding(model, numbers, mask)
            for model, numbers, mask in zip(self.models, tokens[::2], tokens[1::2], strict=True)
        ]
        return torch.cat(parts, 1)


def _whole_tokeniser(encoder: Encoder, model: Any) -> Tokenizer:
    """Return one that also adds the prefix, cuts and pads, so that a user need do nothing else."""
    if not hasattr(model.tokenizer, "backend_tokenizer"):
        raise InputError(f"{encoder.name} cannot be exported. Give --features-only.")
    tokeniser = Tokenizer.from_str(model.tokenizer.backend_tokenizer.to_str())
    if prefix := text_prefix(encoder.backbone):
        steps = filter(None, [normalizers.Prepend(prefix), tokeniser.normalizer])
        tokeniser.normalizer = normalizers.Sequence(list(steps))
    tokeniser.enable_truncation(MOST_TOKENS if _takes_parts(model) else model.max_seq_length)
    tokeniser.enable_padding(
        pad_id=model.tokenizer.pad_token_id, pad_token=model.tokenizer.pad_token
    )
    return tokeniser


def _with_words(graph: Graph, encoders: Sequence[Encoder], widths: Sequence[int]) -> None:
    """Put the scores of words in their places among the features that were traced."""
    traced = [one.backbone.key for one in encoders if one.backbone.architecture != WORDS]
    parts, start = [], 0
    for encoder, width in zip(encoders, widths, strict=True):
        if encoder.backbone.architecture == WORDS:
            tokens = "input_ids" + _ending(traced.index(encoder.backbone.arguments["tokens_of"]))
            parts.append(word_scores_to_onnx(graph, encoder.backbone, tokens))
        else:
            parts.append(graph("Slice", graph.features, [start], [start + width], [1]))
            start += width
    graph.features = graph("Concat", *parts, axis=1)


def _ending(place: int) -> str:
    """The names of a second encoder's inputs and tokeniser end in _2."""
    return f"_{place + 1}" if place else ""


def _probe_features(encoder: Encoder) -> np.ndarray:
    if encoder.backbone.architecture == WORDS:
        return word_scores(encoder.backbone, _PROBE)
    return text_job(encoder, Runtime("cpu", "fp32"), _PROBE)


def export_text_encoders(encoders: Sequence[Encoder]) -> tuple[Graph, np.ndarray]:
    networks = [encoder for encoder in encoders if encoder.backbone.architecture != WORDS]
    models = [load_sentence_model(encoder, "cpu") for encoder in networks]
    probe, facts = {}, {"encoders": json.dumps([encoder.name for encoder in networks])}
    for place, (encoder, model) in enumerate(zip(networks, models, strict=True)):
        ending, tokeniser = _ending(place), _whole_tokeniser(encoder, model)
        tokens = tokeniser.encode_batch(_PROBE)
        probe[f"input_ids{ending}"] = np.array([one.ids for one in tokens], np.int64)
        probe[f"attention_mask{ending}"] = np.array(
            [one.attention_mask for one in tokens], np.int64
        )
        facts[f"tokenizer{ending}"] = tokeniser.to_str()
    graph, _ = trace(_Encoders(models), probe)
    graph.facts |= facts
    features = list(map(_probe_features, encoders))
    if len(networks) < len(encoders):
        _with_words(graph, encoders, [part.shape[1] for part in features])
    return graph, np.hstack(features)
