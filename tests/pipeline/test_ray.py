"""A real cluster of two nodes on loopback."""

import subprocess
import sys
from importlib.util import find_spec

import numpy as np
import pytest

import transfer_risk as tr
from tests.support import child_running, contents, repro, run, set_params, shifted, wait_for

pytestmark = [
    pytest.mark.skipif(not find_spec("ray"), reason="Ray is not installed"),
    pytest.mark.slow,
]


@pytest.fixture(scope="module")
def on_ray(tmp_path_factory):
    # Without this file, Ray's head asks cloud metadata addresses where it is, even with usage
    # reporting off.
    home = tmp_path_factory.mktemp("home")
    (home / "ray_bootstrap_config.yaml").write_text("max_workers: 1\n")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", str(home))
        patch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # stay on loopback
        from ray.cluster_utils import Cluster

        cluster = Cluster()
        try:
            cluster.add_node(num_cpus=1, node_ip_address="127.0.0.1", include_dashboard=False)
            cluster.add_node(num_cpus=1, node_ip_address="127.0.0.1")
            yield {"TRANSFER_RISK_RAY_ADDRESS": cluster.address}
        finally:
            cluster.shutdown()


def test_the_pipeline_gives_the_local_results(checkout, on_ray, tmp_path):
    on_ray = on_ray | {"TRANSFER_RISK_CACHE": str(tmp_path / "cache")}
    before = contents(checkout / "metrics")
    stages = ["resize@pen", "features@pen", "input_risk", "output_risk", "scores", "transfer"]
    assert repro(checkout, "--force", "--single-item", *stages, env=on_ray) == set(stages)
    assert repro(checkout) == set() and contents(checkout / "metrics") == before


def test_killing_a_worker_loses_nothing(checkout, on_ray, monkeypatch):
    set_params(checkout, resize={"size": 128})
    repro(checkout, "features@type")
    local = contents(checkout / "artifacts/features/type")
    (checkout / "artifacts/features/type/features.safetensors").unlink()
    monkeypatch.setenv(*next(iter(on_ray.items())))
    monkeypatch.setenv("TRANSFER_RISK_CACHE", str(checkout.parent / "empty"))
    with subprocess.Popen([sys.executable, "-m", "stages.features", "type"], cwd=checkout) as stage:
        wait_for(lambda: child_running("ray::_run_job")).kill()
    assert stage.returncode == 0 and contents(checkout / "artifacts/features/type") == local


def test_a_workers_complaint_is_one_message(on_ray, digits, tmp_path):
    (tmp_path / "broken.jpg").write_text("no image")
    flags = ["--ray", *on_ray.values(), "--size", 33]
    output = run(tmp_path, "transfer-risk", "distance", digits / "few", ".", *flags, status=2)
    assert "broken.jpg" in output and "Traceback" not in output


def test_a_large_source_gives_the_local_model(on_ray, tmp_path):
    for name, (features, labels) in {"few": shifted(3, 0), "many": shifted(3000, 100)}.items():
        np.savez(tmp_path / f"{name}.npz", features=features, labels=labels)
    command = ["transfer-risk", "train", "--target", "few.npz", "--source", "many.npz", "-o"]
    run(tmp_path, *command, "here")
    run(tmp_path, *command, "there", env=on_ray)
    here, there = (tr.load_model(tmp_path / name).head for name in ("here", "there"))
    np.testing.assert_allclose(here.members[0].weight, there.members[0].weight, atol=1e-5)
    features = shifted(20, 1)[0]
    np.testing.assert_allclose(here.logits(features), there.logits(features), atol=1e-4)
