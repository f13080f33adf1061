"""Text encoders as an ONNX graph, from token numbers to features, with their tokenisers."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from tokenizers import Tokenizer, normalizers
from torch import nn

from transfer_risk.core.errors import InputError
from transfer_risk.core.graph import Graph
from transfer_risk.encoders.encoder import Encoder
from transfer_risk.encoders.runtime import Runtime
from transfer_risk.encoders.text import load_sentence_model, text_job
from transfer_risk.encoders.tracing import trace
from transfer_risk.encoders.weights import text_prefix

_PROBE = ["the book was great", "it is so very dull, and the lamp was broken", "fine"]


class _Encoders(nn.Module):
    def __init__(self, models: Sequence[nn.Module]) -> None:
        super().__init__()
        self.models = nn.ModuleList(models)

    def forward(self, *tokens: torch.Tensor) -> torch.Tensor:
        parts = [
            model({"input_ids": numbers, "attention_mask": mask})["sentence_embedding"]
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
    tokeniser.enable_truncation(model.max_seq_length)
    tokeniser.enable_padding(
        pad_id=model.tokenizer.pad_token_id, pad_token=model.tokenizer.pad_token
    )
    return tokeniser


def export_text_encoders(encoders: Sequence[Encoder]) -> tuple[Graph, np.ndarray]:
    """The names of a second encoder's inputs and tokeniser end in _2."""
    models = [load_sentence_model(encoder, "cpu") for encoder in encoders]
    probe, facts = {}, {"encoders": json.dumps([encoder.name for encoder in encoders])}
    for number, (encoder, model) in enumerate(zip(encoders, models, strict=True), 1):
        ending, tokeniser = f"_{number}" * (number > 1), _whole_tokeniser(encoder, model)
        tokens = tokeniser.encode_batch(_PROBE)
        probe[f"input_ids{ending}"] = np.array([one.ids for one in tokens], np.int64)
        probe[f"attention_mask{ending}"] = np.array(
            [one.attention_mask for one in tokens], np.int64
        )
        facts[f"tokenizer{ending}"] = tokeniser.to_str()
    graph, _ = trace(_Encoders(models), probe)
    graph.facts |= facts
    return graph, np.hstack([text_job(one, Runtime("cpu", "fp32"), _PROBE) for one in encoders])
