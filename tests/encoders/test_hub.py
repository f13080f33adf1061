"""Downloads from a stand-in for Hugging Face, on loopback."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from huggingface_hub import constants

import transfer_risk as tr
from transfer_risk.encoders.hub import hub_file

FLAT = {"architecture": "resnet18", "mean": [0.5] * 3, "std": [0.5] * 3, "model_args": None}
NESTED = {"architecture": "resnet18", "pretrained_cfg": {"mean": [0.5] * 3, "std": [0.5] * 3}}
CONFIGS = {"main": {"architecture": "resnet18"}, "flat": FLAT, "nested": NESTED}
COMMITS = {hashlib.sha1(name.encode()).hexdigest(): name for name in CONFIGS}


@pytest.fixture
def hub(weights, tmp_path, monkeypatch):
    branches = {}

    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            _, _, name, _, revision, file = self.path.split("/")
            revision = COMMITS.get(revision) or branches.get(revision, revision)
            status, error, body = 200, None, weights.read_bytes()
            if name == "gated":
                status, error = 401, "GatedRepo"
            elif revision not in CONFIGS:
                status, error = 404, "RevisionNotFound"
            elif file == "config.json":
                body = json.dumps(CONFIGS[revision]).encode()
            elif name == "pickled":
                status, error = 404, "EntryNotFound"
            self.send_response(status)
            self.send_header("X-Repo-Commit", hashlib.sha1(revision.encode()).hexdigest())
            self.send_header("ETag", hashlib.sha256(body).hexdigest())
            self.send_header("Content-Length", str(0 if error else len(body)))
            if error:
                self.send_header("X-Error-Code", error)
            self.end_headers()
            return b"" if error else body

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        address = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
        monkeypatch.setattr(constants, "ENDPOINT", address)
        template = address + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        yield branches
        server.shutdown()


def embed(name):
    pixels = np.random.default_rng(0).integers(0, 256, (2, 32, 32, 3), np.uint8)
    return tr.embed(pixels, encoders=[f"hf:test/{name}"], settings={"resize": {"size": 32}})


def test_a_revision_is_followed_and_a_flat_config_is_read(hub):
    usual, flat, nested = map(embed, ("net", "net@flat", "net@nested"))
    assert np.array_equal(flat, nested) and not np.allclose(flat, usual)


@pytest.mark.parametrize(
    ("name", "message"),
    [("gated", "Accept its terms"), ("pickled", "pickles"), ("net@absent", "no such revision")],
)
def test_each_refusal_has_its_own_message(hub, name, message):
    with pytest.raises(tr.InputError, match=message):
        embed(name)


def test_an_encoders_files_come_from_one_commit_after_its_branch_has_moved(hub):
    first = hub_file("hf:test/net", "config.json")
    hub["main"] = "flat"
    for name in ("model.safetensors", "preprocessor_config.json", "config.json"):
        assert hub_file("hf:test/net", name).parent == first.parent
