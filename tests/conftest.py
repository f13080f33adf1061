import json
import os
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import hypothesis
import pytest
from filelock import FileLock

from tests.support import DATA, ROOT, WORDS, commit, repro, run, set_params
from transfer_risk import init_study
from transfer_risk.cli.main import main

hypothesis.settings.register_profile(
    "repeatable", derandomize=True, database=None, deadline=None, max_examples=10
)
hypothesis.settings.load_profile("repeatable")


@pytest.fixture(scope="session")
def once(tmp_path_factory):
    """Return a folder that the first worker to ask for it fills, while any others wait."""
    base = tmp_path_factory.getbasetemp()
    home = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base

    def folder_of(name, fill):
        folder = home / name
        with FileLock(f"{folder}.lock"):
            if not Path(f"{folder}.done").exists():
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir()
                fill(folder)
                Path(f"{folder}.done").touch()
        return folder

    return folder_of


@pytest.fixture(scope="session", autouse=True)
def environment(tmp_path_factory, once):
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("GIT_", "TRANSFER_RISK_"))]:
            patch.delenv(name)
        values = {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "TRANSFER_RISK_CACHE": once("cache", lambda _: None),
            "TRANSFER_RISK_MIRROR": DATA,
            "DVC_SITE_CACHE_DIR": tmp_path_factory.mktemp("dvc"),
            "DVC_NO_ANALYTICS": 1,
            "RAY_USAGE_STATS_ENABLED": 0,
            "GIT_CONFIG_GLOBAL": os.devnull,
        }
        for role in ("AUTHOR", "COMMITTER"):
            values |= {f"GIT_{role}_NAME": "test", f"GIT_{role}_EMAIL": "test@localhost"}
        for name, value in values.items():
            patch.setenv(name, str(value))
        yield


def pytest_collection_modifyitems(items):
    """A test that runs a pipeline is slow, whichever file it is in."""
    for item in items:
        if {"checkout", "study", "either", "finished_checkout", "finished_study"} & set(
            item.fixturenames
        ):
            item.add_marker(pytest.mark.slow)


def write_text_encoder(folder):
    import torch
    from sentence_transformers import SentenceTransformer
    from transformers import BertConfig, BertModel, BertTokenizer

    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *(w for v in WORDS.values() for w in v)]
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 2}
    network = BertModel(BertConfig(vocab_size=len(words), num_hidden_layers=1, **sizes))
    network.save_pretrained(folder)
    BertTokenizer({word: number for number, word in enumerate(words)}).save_pretrained(folder)
    model = SentenceTransformer(str(folder), device="cpu")
    model.save(str(folder / "model"), create_model_card=False)


@pytest.fixture(scope="session")
def text_encoder(once):
    """A tiny sentence-transformers model that knows WORDS, so that the tests need no download."""
    return str(once("text", write_text_encoder) / "model")


def write_weights(folder):
    import timm
    import torch
    from safetensors.torch import save_file

    torch.manual_seed(0)
    network = timm.create_model("resnet18", zero_init_last=False)
    with torch.no_grad():
        for _ in range(20):  # give batch norm statistics to fold
            network(torch.randn(8, 3, 32, 32))
    save_file(network.state_dict(), folder / "resnet18.safetensors")


@pytest.fixture(scope="session")
def weights(once):
    """A seeded, untrained ResNet18, so that the tests need no download."""
    return once("weights", write_weights) / "resnet18.safetensors"


@pytest.fixture(scope="session")
def settings(weights):
    """The last bit of bf16 varies with the processor and the batch, so results use fp32."""
    features = {"weights": str(weights), "architecture": "resnet18"}
    features |= {"device": "cpu", "precision": "fp32"}
    plan = {"encoders": [f"{weights}@resnet18"]}
    return {"resize": {"size": 32}, "features": features, "plan": plan}


@pytest.fixture(scope="session")
def small(weights):
    """The same settings, as flags."""
    network = ["--encoder", f"{weights}@resnet18"]
    return ["--size", 32, *network, "--device", "cpu", "--precision", "fp32"]


def write_four_digits(folder):
    from transfer_risk.datasets.digits import write_digits

    write_digits(folder, per_class=24)
    for other in folder.glob("*/[235689]"):
        shutil.rmtree(other)
    for image in folder.glob("handwritten/*/*.png"):
        if (number := int(image.stem)) < 12:
            part = folder / ("few" if number < 3 else "rest") / image.parent.name
            part.mkdir(parents=True, exist_ok=True)
            image.rename(part / image.name)


@pytest.fixture(scope="session")
def digits(once):
    """Four domains of four digits, and a sample of the handwriting with three labels a class."""
    return once("digits", write_four_digits)


@pytest.fixture
def cli(capsys):
    """Run the command in this process, which spares each test the import of torch."""

    def call(*arguments, status=0):
        try:
            code = main(list(map(str, arguments)))
        except SystemExit as stop:
            code = stop.code
        out, err = capsys.readouterr()
        assert code == status, err
        return SimpleNamespace(
            out=out, err=err, json=json.loads(out) if "--json" in arguments and out else None
        )

    return call


def finish(folder, settings):
    set_params(folder, seeds=[0, 1], regression={"tasks": 20}, **settings)
    repro(folder)
    commit(folder, "Run")


def write_checkout(folder, digits, settings):
    for name in ("src", "stages"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("dvc.yaml", "params.yaml", ".gitignore", ".dvcignore", ".dvc/.gitignore"):
        (folder / name).parent.mkdir(exist_ok=True)
        shutil.copy(ROOT / name, folder / name)
    shutil.copy(ROOT / ".dvc/config", folder / ".dvc")
    run(folder, "git", "init", "--initial-branch=main")
    domains = dict.fromkeys(("amazon", "dslr", "webcam"), ...)
    domains |= {"pen": str(digits / "handwritten"), "type": str(digits / "printed")}
    set_params(folder, download={"dataset": "none"}, domains=domains, run_plan=True)
    finish(folder, settings)


@pytest.fixture(scope="session")
def finished_checkout(once, digits, settings):
    """This repository's own pipeline and code, run on two small domains."""
    return once("checkout", lambda folder: write_checkout(folder, digits, settings))


@pytest.fixture(scope="session")
def finished_study(once, digits, settings):
    domains = {"pen": digits / "handwritten", "type": digits / "printed"}
    return once("study", lambda folder: finish(init_study(folder, domains), settings))


def copy_of(request, name):
    original = request.getfixturevalue(f"finished_{name}")
    return shutil.copytree(original, request.getfixturevalue("tmp_path") / name)


@pytest.fixture
def checkout(request):
    return copy_of(request, "checkout")


@pytest.fixture
def study(request):
    return copy_of(request, "study")


@pytest.fixture(params=["checkout", "study"])
def either(request):
    return copy_of(request, request.param)


@pytest.fixture
def tab():
    if not shutil.which("chromium"):
        pytest.skip("Chromium is not installed")
    from playwright.sync_api import sync_playwright

    flags = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        page, errors = browser.new_context().new_page(), []
        page.on("pageerror", lambda error: errors.append(error))
        yield page
        browser.close()
    assert not errors
