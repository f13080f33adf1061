"""Checks on Office-31 and Office-Caltech-10, with real weights."""

import shutil
import tarfile

import pytest

import transfer_risk as tr
from tests.support import DATA, needs_real_data
from transfer_risk.datasets.install import install_dataset

pytestmark = needs_real_data
QUICK = {"resize": {"size": 128}, "features": {"weights": "hf:timm/resnet18.a1_in1k"}}


@pytest.fixture(scope="module")
def office(tmp_path_factory):
    folder = tmp_path_factory.mktemp("office")
    install_dataset("office31", folder)
    with tarfile.open(DATA / "caltech10.tar.gz") as archive:
        archive.extractall(folder, filter="data")
    return folder


def sample(domain, rows, folder):
    for label in domain.iterdir():
        (folder / label.name).mkdir(parents=True)
        for image in sorted(label.iterdir())[rows]:
            shutil.copy(image, folder / label.name)
    return folder


def test_an_input_risk_matches_the_float64_reference(office):
    found = tr.distance(office / "dslr", office / "webcam")
    assert found.input_risk == pytest.approx(0.274567744, abs=1e-6) and found.images == (498, 795)


def test_dslr_is_the_best_source_for_webcam(office, tmp_path, caplog):
    target = sample(office / "webcam", slice(0, 9, 3), tmp_path / "webcam")
    sources = [
        *(office / name for name in ("amazon", "caltech", "dslr")),
        "hf:timm/resnet18.a1_in1k",
    ]
    assert tr.rank(target, sources, settings=QUICK).sources[0].name == "dslr"
    assert "'backpack' in caltech may be 'back_pack'" in caplog.text


def test_halves_of_webcam_need_no_adaptation_and_digits_are_beyond_it(office, digits, tmp_path):
    halves = [sample(office / "webcam", slice(n, None, 2), tmp_path / str(n)) for n in (0, 1)]
    same = tr.adapt(*halves, settings=QUICK | {"input_transports": ["identity", "greyscale"]})
    assert same.viable and same.transport == "identity"
    assert not tr.adapt(halves[0], digits / "printed", settings=QUICK).viable
