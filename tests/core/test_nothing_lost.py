import os
import shutil
import sqlite3
import stat
import threading
import warnings
from pathlib import Path

import numpy as np
import pytest

import transfer_risk as tr
from tests.support import blobs, contents, run
from transfer_risk.core import storage
from transfer_risk.core.cache import Cache


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savez("mine.npz", features=blobs(3)[0], labels=np.array(["猫", "é", "c", "d"])[blobs(3)[1]])
    tr.train("mine.npz", output="model")
    (tmp_path / "link").symlink_to("mine.npz")
    return tmp_path


@pytest.mark.parametrize(
    "command",
    [
        "train --target mine.npz -o link",
        "train --target mine.npz --source model:model -o model",
        "rank --target mine.npz --report mine.npz",
        "predict model mine.npz -o model",
        "predict model mine.npz -o mine.npz",
        "evaluate model mine.npz --report model",
        "embed mine.npz -o mine.npz",
        "export model -o model",
        "label-next --unlabelled mine.npz --page mine.npz",
    ],
)
def test_no_command_overwrites_its_own_input(command, cli, files):
    before = contents(files)
    assert "is an input" in cli(*command.split(), status=2).err and contents(files) == before


def test_permissions_links_and_pipes_are_respected(cli, files):
    wanted = cli("predict", "model", "mine.npz").out
    (files / "private").touch(0o600)
    (files / "locked").touch(0o444)
    (files / "via").symlink_to("private")
    cli("predict", "model", "mine.npz", "-o", "via")
    assert (files / "via").is_symlink() and (files / "private").read_text() == wanted
    assert stat.S_IMODE((files / "private").stat().st_mode) == 0o600
    assert "read-only" in cli("predict", "model", "mine.npz", "-o", "locked", status=2).err
    os.mkfifo("pipe")
    received = []
    reader = threading.Thread(target=lambda: received.append((files / "pipe").read_text()))
    reader.start()
    cli("predict", "model", "mine.npz", "-o", "pipe")
    reader.join()
    assert received == [wanted]


def test_a_failed_write_names_the_users_path_and_keeps_the_old_file(files):
    with pytest.raises(tr.InputError, match="Cannot write model"), storage.atomic(Path("model")):
        raise OSError(28, "No space left on device")
    assert len(tr.load_model("model").classes) == 4 and not list(files.glob(".*"))


def test_a_huge_seed_a_narrow_terminal_and_ctrl_c_give_no_traceback(cli, files, monkeypatch):
    assert "seed" in cli("train", "--target", "mine.npz", "-o", "m", "--seed", 10**30, status=2).err
    narrow = {"PYTHONIOENCODING": "ascii"}
    assert r"\u732b" in run(files, "transfer-risk", "evaluate", "model", "mine.npz", env=narrow)
    assert "猫" in run(files, "transfer-risk", "predict", "model", "mine.npz", env=narrow)

    def interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(tr, "predict", interrupt)
    assert cli("predict", "model", "mine.npz", status=130).err == ""


def test_names_in_any_script_or_encoding_give_no_warning(cli, digits, small, tmp_path):
    folder = shutil.copytree(digits / "few", tmp_path / "few")
    (folder / "0/000.png").rename(folder / "0" / os.fsdecode(b"caf\xe9.png"))
    with warnings.catch_warnings(action="error", category=UserWarning):
        source = f"写真={digits / 'printed'}"
        cli("rank", "--target", folder, "--source", source, "--report", tmp_path / "p.html", *small)
    assert "写真" in (tmp_path / "p.html").read_text(errors="replace")


def test_damaged_cache_entries_are_computed_again(digits, settings, tmp_path, monkeypatch):
    monkeypatch.setenv("TRANSFER_RISK_CACHE", str(tmp_path))
    before = tr.rank(digits / "few", [digits / "rest"], settings=settings)
    with sqlite3.connect(Cache().file) as database:
        database.execute("UPDATE entries SET value = zeroblob(length(value))")
    assert tr.rank(digits / "few", [digits / "rest"], settings=settings) == before


def test_the_cache_keeps_to_its_limit_and_can_be_cleared(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("TRANSFER_RISK_CACHE", str(tmp_path))
    monkeypatch.setenv("TRANSFER_RISK_CACHE_GB", "0.001")
    (tmp_path / "notes.txt").write_text("mine")
    for number in range(30):
        Cache().write({f"features/{number}": bytes(100_000)})
    info = cli("cache", "--json").json
    assert info["size"] <= info["limit"] == 10**6 and 0 < info["entries"]["features"] < 10
    assert Cache().get("features/29") and not Cache().get("features/0")
    Cache().file.write_bytes(b"not a database" * 100)
    assert "cache clear" in cli("cache", status=2).err
    assert cli("cache", "clear", "--json").json["entries"] == {}
    assert (tmp_path / "notes.txt").exists()


def test_a_header_too_long_for_safetensors_is_still_stored(tmp_path, monkeypatch):
    monkeypatch.setattr(storage, "LARGEST_HEADER", 10)
    model = tr.train(blobs(3), output=tmp_path / "model")
    assert tr.load_model(tmp_path / "model").provenance == model.provenance
