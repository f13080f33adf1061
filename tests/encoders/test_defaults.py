"""The default encoders, which are downloaded, and the libraries as they really behave."""

import json
import shutil
import sys
from types import SimpleNamespace

import numpy as np
import onnxruntime
import pytest
from tokenizers import Tokenizer

import transfer_risk as tr
from tests.support import needs_real_data, sentences
from transfer_risk.core import jobs
from transfer_risk.core.settings import FeatureSettings
from transfer_risk.core.storage import file_digest, read_arrays
from transfer_risk.data.classes import class_descriptions
from transfer_risk.encoders import encoder as described
from transfer_risk.encoders import hub
from transfer_risk.encoders.languages import is_english
from transfer_risk.encoders.runtime import resolve_runtime

ENGLISH = [
    "the soup needs more salt",
    "we baked an apple pie",
    "our train left late",
    "I lost my boarding pass",
]
THAI = ["ซุปต้องใส่เกลือเพิ่ม", "รถไฟของเราออกช้า"]


@needs_real_data
@pytest.mark.slow
def test_words_alone_give_a_model_that_needs_no_text_tower(tmp_path):
    from sklearn.datasets import load_sample_images

    photos = load_sample_images().images
    crops = [photo[n : n + 350, n : n + 450] for photo in photos for n in (0, 30, 60)]
    words = {"a": "a chinese temple", "b": "an orange flower"}
    model = tr.train(None, unlabelled=crops, describe=words, output=tmp_path / "model")
    assert "siglip" in model.encoders[0].name and model.provenance["labelled_images"] == 0
    assert tr.predict(tmp_path / "model", crops).labels == list("aaabbb")
    assert not any("text_model" in name for name in read_arrays(tmp_path / "model"))
    with pytest.raises(tr.InputError, match="description of 'c'"):
        tr.train((crops, list("aaabbb")), describe={"c": "a cat"})


@needs_real_data
@pytest.mark.slow
def test_english_teaches_thai_and_an_english_model_refuses_it(tmp_path):
    source = ENGLISH, ["food", "food", "travel", "travel"]
    assert tr.predict(tr.train(None, source, unlabelled=THAI), THAI).labels == ["food", "travel"]
    english = tr.train(source)
    general, words = english.encoders
    assert (general.name, words.backbone.architecture) == (described.ENGLISH, described.WORDS)
    with pytest.raises(tr.InputError, match="cannot read 100% of the texts"):
        tr.predict(english, THAI)
    copy = shutil.copytree(hub.hub_text_folder(described.ENGLISH), tmp_path / "copy")
    np.testing.assert_allclose(
        tr.embed(ENGLISH, encoders=[str(copy)]), tr.embed(ENGLISH), atol=1e-5
    )


@pytest.mark.slow
def test_an_exported_text_model_needs_only_its_own_file(text_encoder, tmp_path):
    encoder = shutil.copytree(text_encoder, tmp_path / "e5-tiny")
    model, texts = tr.train(sentences(6), encoders=[str(encoder)]), ["so dull", *sentences(3, 1)[0]]
    session = onnxruntime.InferenceSession(tr.export(model, tmp_path / "model.onnx"))
    tokens = Tokenizer.from_str(
        session.get_modelmeta().custom_metadata_map["tokenizer"]
    ).encode_batch(texts)
    inputs = {
        "input_ids": [t.ids for t in tokens],
        "attention_mask": [t.attention_mask for t in tokens],
    }
    wanted = tr.predict(model, texts).probabilities
    np.testing.assert_allclose(session.run(None, inputs)[0], wanted, atol=1e-3)
    bare = onnxruntime.InferenceSession(
        tr.export(model, tmp_path / "bare.onnx", features_only=True)
    )
    np.testing.assert_allclose(
        bare.run(None, {"features": tr.embed(texts, model)})[0], wanted, atol=1e-3
    )


def test_the_prefix_and_the_pooling_are_part_of_the_caches_key(text_encoder, tmp_path):
    folders = [shutil.copytree(text_encoder, tmp_path / name) for name in ("e5-a", "b", "c")]
    [file] = folders[2].glob("*Pooling/config.json")
    file.write_text(json.dumps({"word_embedding_dimension": 32, "pooling_mode": "max"}))
    first, second, third = (tr.embed(["so dull"], encoders=[str(one)]) for one in folders)
    assert not np.allclose(first, second) and not np.allclose(second, third)


def test_static_embeddings_work(text_encoder, tmp_path):
    from sentence_transformers import SentenceTransformer, models

    static = models.StaticEmbedding(
        Tokenizer.from_file(f"{text_encoder}/tokenizer.json"), embedding_dim=8
    )
    (model := SentenceTransformer(modules=[static])).save(str(tmp_path), create_model_card=False)
    np.testing.assert_allclose(
        tr.embed(["so dull"], encoders=[str(tmp_path)]), model.encode(["so dull"])
    )


def test_a_masking_network_gives_the_same_features_each_time(digits, tmp_path, monkeypatch):
    from transformers import ViTMAEConfig, ViTMAEModel

    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
    ViTMAEModel(
        ViTMAEConfig(image_size=32, patch_size=8, num_hidden_layers=1, **sizes)
    ).save_pretrained(tmp_path)
    (tmp_path / "preprocessor_config.json").write_text("{}")
    found = []
    for name in "ab":
        monkeypatch.setenv("TRANSFER_RISK_CACHE", str(tmp_path / name))
        found.append(
            tr.embed(
                digits / "few",
                encoders=[f"{tmp_path}:32"],
                settings={"features": {"precision": "fp32"}},
            )
        )
    np.testing.assert_allclose(*found, atol=1e-4)


def test_what_cannot_be_used_is_named(tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "siglip2", "vision_config": {}}')
    (tmp_path / "model.safetensors.index.json").write_text("{}")
    with pytest.raises(tr.InputError, match="sharded"):
        described.find_backbone(str(tmp_path))
    (tmp_path / "model.safetensors").touch()
    with pytest.raises(tr.InputError, match="NaFlex"):
        described.find_backbone(str(tmp_path))


def test_offline_mode_is_named(monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(tr.InputError, match="HF_HUB_OFFLINE is set"):
        hub.hub_file("hf:example/absent", "config.json")


def test_a_file_that_the_hub_names_by_another_hash_keeps_its_identity(tmp_path, monkeypatch):
    (blob := tmp_path / ("0" * 64)).write_bytes(b"weights")
    monkeypatch.setattr(described, "hub_file", lambda *_: blob)
    for digest in (file_digest(blob), blob.name):
        assert described.Backbone("resnet18", "hf:a/b", digest).locate() == blob
    assert described._digest("hf:a/b", blob) == file_digest(blob)


def test_a_deleted_revision_gets_its_tokeniser_again(tmp_path, monkeypatch):
    (folder := tmp_path / "snapshots" / "abc").mkdir(parents=True)
    tokeniser = folder / "tokenizer.json"
    monkeypatch.setattr(hub, "hub_file", lambda _, name: folder / name)
    monkeypatch.setattr("huggingface_hub.snapshot_download", lambda *_, **__: tokeniser.touch())
    for _ in range(2):
        assert (hub.hub_text_folder("hf:a/b") / tokeniser.name).exists()
        tokeniser.unlink()


def test_an_export_past_the_size_of_one_file_is_refused(digits, settings, tmp_path, monkeypatch):
    monkeypatch.setattr("transfer_risk.encoders.tracing._LARGEST_FILE", 1000)
    with pytest.raises(tr.InputError, match="one ONNX file holds 2 GB"):
        tr.export(tr.train(digits / "few", settings=settings), tmp_path / "model.onnx")


@pytest.mark.parametrize(
    ("cause", "cure"), [("Version mismatch", "same versions"), ("No node", "one of its nodes")]
)
def test_rays_refusals_are_told_apart(cause, cure, monkeypatch):
    def refuse(*_, **__):
        raise RuntimeError(cause)

    monkeypatch.setitem(sys.modules, "ray", SimpleNamespace(is_initialized=bool, init=refuse))
    with pytest.raises(tr.InputError, match=cure):
        jobs._connect("a mock")
    monkeypatch.setenv("TRANSFER_RISK_RAY_ADDRESS", "a mock")
    with pytest.raises(tr.InputError, match="Ray chooses the GPUs"):
        resolve_runtime(FeatureSettings(device="cuda:1"))


@needs_real_data
@pytest.mark.slow
def test_text_that_is_partly_spanish_is_not_english():
    spanish = ["La comida de este restaurante estaba riquísima y el camarero fue muy amable"] * 4
    english, backbone = [*ENGLISH, *ENGLISH[:2]], described.find_text_backbone(described.ENGLISH)
    assert is_english(backbone, english) and not is_english(backbone, english + spanish)


def test_signs_keep_class_names_apart():
    assert class_descriptions(["c++", "c#", "c"], {}) == ["c plus plus", "c sharp", "c"]
