import numpy as np
import pytest
import timm
import torch
import torchvision
from safetensors.torch import load_file, save_file

from transfer_risk import InputError
from transfer_risk.data.cache import Cache
from transfer_risk.encoders import cached, extraction
from transfer_risk.encoders.network import load_network
from transfer_risk.encoders.runtime import Runtime, resolve_runtime
from transfer_risk.encoders.weights import find_backbone
from transfer_risk.settings import FeatureSettings

PIXELS = np.random.default_rng(0).integers(0, 256, (6, 3, 61, 61), dtype=np.uint8)
FP32 = Runtime("cpu", "fp32")


def eager(network):
    normalise = torchvision.transforms.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
    with torch.no_grad():
        return network.eval()(normalise(torch.from_numpy(PIXELS) / 255)).numpy()


def ours(path, architecture, runtime=FP32):
    network = load_network(find_backbone(str(path), architecture))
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


@pytest.mark.parametrize("architecture", ["resnet26", "resnet10t", "mobilenetv3_small_050"])
def test_other_architectures_agree_with_timm(architecture, tmp_path):
    torch.manual_seed(0)
    plain = timm.create_model(architecture)
    for name, value in plain.named_parameters():
        if "bn" in name:
            value.data.uniform_(0.2, 0.8)
    save_file(plain.state_dict(), tmp_path / "w.safetensors")
    plain.reset_classifier(0)
    found = ours(tmp_path / "w.safetensors", architecture)
    np.testing.assert_allclose(found, eager(plain), rtol=1e-3, atol=1e-3)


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
    monkeypatch.setattr(cached, "_IMAGES_PER_JOB", 2)
    extractor = cached.Extractor(find_backbone(str(weights), "resnet18"), FP32, Cache(tmp_path))
    with pytest.raises(KeyboardInterrupt):
        extractor.features("abcdef", lambda: PIXELS)
    found = extractor.features("abcdef", lambda: PIXELS)
    assert sizes == [2, 2, 2, 2]
    np.testing.assert_array_equal(found, ours(weights, "resnet18"))


def test_a_damaged_cache_names_its_cure(tmp_path):
    cache = Cache(tmp_path)
    cache.file.write_bytes(b"not a database" * 100)
    with pytest.raises(InputError, match="Delete it"):
        cache.get("key")
