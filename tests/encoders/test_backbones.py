from types import SimpleNamespace

import numpy as np
import pytest
import timm
import torch
import torchvision
from safetensors.torch import load_file, save_file

from transfer_risk import InputError, embed, train
from transfer_risk.core.cache import Cache
from transfer_risk.core.settings import FeatureSettings
from transfer_risk.encoders import cached, extraction, fused
from transfer_risk.encoders.encoder import Encoder, find_backbone, find_image_encoder
from transfer_risk.encoders.network import load_network
from transfer_risk.encoders.packed import with_packed_layers
from transfer_risk.encoders.runtime import Runtime, resolve_runtime

PIXELS = np.random.default_rng(0).integers(0, 256, (6, 3, 61, 61), dtype=np.uint8)
FP32 = Runtime("cpu", "fp32")


def eager(network):
    normalise = torchvision.transforms.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
    with torch.no_grad():
        return network.eval()(normalise(torch.from_numpy(PIXELS) / 255)).numpy()


def ours(path, architecture, runtime=FP32):
    network = load_network(Encoder(find_backbone(str(path), architecture)))
    return extraction.extract_features(network, PIXELS, runtime)


@pytest.mark.parametrize("architecture", ["resnet18", "torchvision:resnet18"])
def test_features_agree_with_eager_torchvision(weights, architecture):
    plain = torchvision.models.resnet18()
    plain.load_state_dict(load_file(weights))
    plain.fc = torch.nn.Identity()
    expected = eager(plain)
    np.testing.assert_allclose(ours(weights, architecture), expected, atol=1e-3)
    rough = ours(weights, architecture, Runtime("cpu", "bf16"))
    assert torch.cosine_similarity(torch.tensor(rough), torch.tensor(expected)).min() > 0.995


def timm_features(plain, size):
    """Follow timm's own recipe for features, with the model's own normalisation."""
    config, pixels = plain.pretrained_cfg, pixels_of(size)
    normalise = torchvision.transforms.Normalize(config["mean"], config["std"])
    with torch.no_grad():
        maps = plain.eval().forward_features(normalise(torch.from_numpy(pixels) / 255))
        return plain.forward_head(maps, pre_logits=True).flatten(1).numpy()


def pixels_of(size):
    return np.random.default_rng(0).integers(0, 256, (2, 3, size, size), dtype=np.uint8)


ARCHITECTURES = ["resnet26", "resnet10t", "mobilenetv3_small_050", "skresnet18", "test_vit"]
SLOW_ARCHITECTURES = ["hrnet_w18_small", "dla34", "levit_128s", "repvit_m0_9", "caformer_s18"]
SLOW_ARCHITECTURES += ["efficientvit_b0", "efficientvit_m0", "convnext_atto", "resnet14t"]


@pytest.mark.parametrize(
    "architecture",
    ARCHITECTURES + [pytest.param(name, marks=pytest.mark.slow) for name in SLOW_ARCHITECTURES],
)
def test_other_architectures_agree_with_timm(architecture, tmp_path):
    torch.manual_seed(0)
    plain = timm.create_model(architecture)
    for name, value in plain.named_parameters():
        if "bn" in name:
            value.data.uniform_(0.2, 0.8)
    save_file(
        {k: v.contiguous() for k, v in plain.state_dict().items()}, tmp_path / "w.safetensors"
    )
    size = plain.pretrained_cfg["input_size"][-1]
    network = load_network(
        Encoder(find_backbone(str(tmp_path / "w.safetensors"), architecture), size)
    )
    found, wanted = (
        extraction.extract_features(network, pixels_of(size), FP32),
        timm_features(plain, size),
    )
    assert np.linalg.norm(found - wanted) <= 1e-3 * np.linalg.norm(wanted)


@pytest.mark.parametrize("prefix", ["module.", "model.backbone.", "_orig_mod."])
def test_a_wrappers_prefix_is_looked_through(prefix, weights, tmp_path):
    save_file({prefix + k: v for k, v in load_file(weights).items()}, tmp_path / "w.safetensors")
    found = ours(tmp_path / "w.safetensors", "resnet18")
    np.testing.assert_array_equal(found, ours(weights, "resnet18"))


def test_without_the_private_operators_the_features_are_the_same(weights, monkeypatch):
    tuned = ours(weights, "resnet18")
    monkeypatch.setattr(fused, "_OPERATORS", ("_gone_in_a_later_torch",))
    monkeypatch.setattr(fused.FusedResNet, "__init__", None)
    np.testing.assert_allclose(ours(weights, "resnet18"), tuned, atol=1e-3)


@pytest.mark.parametrize("pool", ["token", "avg"])
def test_a_packed_transformer_gives_the_plain_features(pool, transformer):
    if not fused.has_operators(FP32):
        pytest.skip("this processor has no tuned path")
    network = load_network(find_image_encoder(transformer, 160))
    network.body.global_pool, pixels = pool, torch.from_numpy(pixels_of(160))
    with torch.inference_mode():
        found = with_packed_layers(network, torch.float32)(pixels)
        torch.testing.assert_close(found, network(pixels), atol=1e-4, rtol=0)


def test_a_tuned_path_that_disagrees_is_not_used(weights, monkeypatch):
    right = ours(weights, "resnet18")
    monkeypatch.setattr(fused, "_max_pool", lambda x: x[..., ::2, ::2])
    np.testing.assert_allclose(ours(weights, "resnet18"), right, atol=1e-3)


@pytest.fixture
def transformer(tmp_path):
    torch.manual_seed(0)
    save_file(timm.create_model("test_vit").state_dict(), tmp_path / "vit.safetensors")
    return f"{tmp_path}/vit.safetensors@test_vit"


def test_the_size_reaches_a_transformer(transformer):
    assert load_network(find_image_encoder(transformer, 64)).side == 64
    assert load_network(find_image_encoder(f"{transformer}:96", 64)).side == 96


def test_the_last_block_of_a_transformer_is_refused_in_words(transformer, digits):
    settings = {"resize": {"size": 32}, "transfer": {"depth": "last_block"}}
    with pytest.raises(InputError, match="needs a ResNet"):
        train(digits / "few", method="head", encoders=[transformer], settings=settings)


def test_a_transformers_model_gets_its_own_preprocessing(tmp_path):
    import transformers

    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 2}
    config = transformers.ViTConfig(image_size=32, patch_size=8, num_hidden_layers=1, **sizes)
    (model := transformers.ViTModel(config).eval()).save_pretrained(tmp_path)
    processor = transformers.ViTImageProcessor(
        do_resize=False, image_mean=[0.2] * 3, image_std=[0.7] * 3
    )
    processor.save_pretrained(tmp_path)
    with torch.no_grad():
        wanted = model(**processor(list(pixels_of(32)), return_tensors="pt")).pooler_output
    settings = {"resize": {"size": 32}, "features": {"precision": "fp32"}}
    found = embed(pixels_of(32), encoders=[str(tmp_path)], settings=settings)
    np.testing.assert_allclose(found, wanted, atol=1e-4)


def test_a_gpu_that_is_counted_but_unusable_is_not_chosen(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert not resolve_runtime(FeatureSettings()).device.startswith("cuda")


def test_weights_that_do_not_fit_are_never_replaced_by_random_ones(weights, tmp_path):
    with pytest.raises(InputError, match="do not fit resnet34"):
        ours(weights, "resnet34")
    with pytest.raises(InputError, match="Did you mean 'resnet18'"):
        ours(weights, "resnett18")
    torch.save({}, tmp_path / "w.pt")
    with pytest.raises(InputError, match="pickle"):
        ours(tmp_path / "w.pt", "resnet18")


def test_a_missing_device_lists_those_present():
    with pytest.raises(InputError, match=r"no device cuda:99.*cpu"):
        resolve_runtime(FeatureSettings(device="cuda:99"))


def test_an_interrupted_run_computes_only_what_is_left(weights, tmp_path, monkeypatch):
    sizes, job = [], extraction.features_job

    def failing_once(backbone, runtime, pixels):
        sizes.append(len(pixels))
        if len(sizes) == 3:
            raise KeyboardInterrupt
        return job(backbone, runtime, pixels)

    monkeypatch.setattr(extraction, "features_job", failing_once)
    monkeypatch.setattr(cached, "_EXAMPLES_PER_JOB", 2)
    extractor = cached.Extractor(FeatureSettings(device="cpu", precision="fp32"), Cache(tmp_path))
    encoder = Encoder(find_backbone(str(weights), "resnet18"))
    with pytest.raises(KeyboardInterrupt):
        extractor.features(encoder, "abcdef", PIXELS)
    found = extractor.features(encoder, "abcdef", PIXELS)
    assert sizes == [2, 2, 2, 2]
    np.testing.assert_allclose(found, ours(weights, "resnet18"), atol=1e-4)


def test_the_time_left_comes_from_the_rate_after_the_network_has_loaded(
    tmp_path, monkeypatch, caplog
):
    clock = [0.0]

    def job(encoder, runtime, batch):
        clock[0] += 0.5 * len(batch) + 1000 * (not clock[0])
        return np.ones((len(batch), 2))

    monkeypatch.setattr(cached, "time", SimpleNamespace(monotonic=lambda: clock[0]))
    caplog.set_level("INFO", "transfer_risk")
    extractor = cached.Extractor(FeatureSettings(device="cpu"), Cache(tmp_path))
    encoder = Encoder(find_backbone("gradients"))
    extractor.features(encoder, list(map(str, range(664))), np.zeros(664), job)
    [message] = caplog.messages
    assert "600 more examples takes about 5 minutes" in message
