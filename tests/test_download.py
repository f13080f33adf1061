import hashlib
import io
import tarfile
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support import contents, free_port
from transfer_risk import InputError
from transfer_risk.datasets.install import install_dataset
from transfer_risk.datasets.office31 import write_office31

IMAGE = "dslr/mug/frame_0001.jpg"
DIGEST = hashlib.sha256(f"{hashlib.sha256(b'jpeg').hexdigest()}  ./{IMAGE}\n".encode()).hexdigest()


@pytest.fixture
def site(tmp_path):
    folder = tmp_path / "site"
    folder.mkdir()
    with tarfile.open(folder / "office31.tar.gz", "w:gz") as archive:
        for name in ("top/dslr/images/mug/frame_0001.jpg", "../escape.jpg", "top/README"):
            member = tarfile.TarInfo(name)
            member.size = 4
            archive.addfile(member, io.BytesIO(b"jpeg"))
        link = tarfile.TarInfo("top/dslr/images/mug/frame_0002.jpg")
        link.type, link.linkname = tarfile.SYMTYPE, "../../../README"
        archive.addfile(link)
    (folder / "page.html").write_text("<html>Quota exceeded</html>")
    (folder / "cut.tar.gz").write_bytes((folder / "office31.tar.gz").read_bytes()[:60])
    return folder


@pytest.fixture
def address(site, monkeypatch):
    monkeypatch.delenv("TRANSFER_RISK_MIRROR")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = partial(SimpleHTTPRequestHandler, directory=site)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "out").mkdir()
    return tmp_path / "out"


def test_the_next_address_is_tried_and_only_images_are_extracted(address, folder):
    write_office31(folder, [f"{address}/page.html", f"{address}/office31.tar.gz"], DIGEST)
    assert {str(path): data for path, data in contents(folder).items()} == {IMAGE: b"jpeg"}
    assert not (folder.parent / "escape.jpg").exists()


def test_each_failure_is_named_with_the_cure_and_leaves_nothing(address, folder):
    urls = [f"{address}/{name}" for name in ("page.html", "no", "cut.tar.gz", "office31.tar.gz")]
    with pytest.raises(InputError) as error:
        write_office31(folder, [*urls, f"http://127.0.0.1:{free_port()}"])
    for part in ("HTML page", "404", "not a whole", "digest", "connection", "TRANSFER_RISK_MIRROR"):
        assert part in str(error.value)
    assert not contents(folder)


def test_the_mirror_comes_first_and_is_verified(site, folder, monkeypatch):
    monkeypatch.setenv("TRANSFER_RISK_MIRROR", str(site))
    write_office31(folder, [], DIGEST)
    with pytest.raises(InputError, match=r"Cannot use .*digest"):
        install_dataset("office31", folder)
    assert (folder / IMAGE).is_file() and len(contents(folder)) == 1


def test_no_digit_appears_twice(digits):
    images = contents(digits)
    assert len(set(images.values())) == len(images) == 4 * 4 * 24
