"""Checks on Office-31 and Office-Caltech-10, with real weights."""

import shutil
import sys
import tarfile

import numpy as np
import onnxruntime
import pytest

import transfer_risk as tr
from tests.support import DATA, needs_real_data, run
from transfer_risk.datasets.install import install_dataset
from transfer_risk.modalities.images.decoding import decode

pytestmark = [needs_real_data, pytest.mark.slow]
SMALL = "hf:timm/resnet18.a1_in1k"
QUICK = {"resize": {"size": 128}, "features": {"weights": SMALL}, "plan": {"encoders": [SMALL]}}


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
        *(sample(office / n, slice(12), tmp_path / n) for n in ("amazon", "caltech", "dslr")),
        "hf:timm/resnet18.a1_in1k",
    ]
    assert tr.rank(target, sources, settings=QUICK).sources[0].name == "dslr"
    assert "'backpack' in caltech may be 'back_pack'" in caplog.text


def test_halves_of_webcam_need_no_adaptation_and_digits_are_beyond_it(office, digits, tmp_path):
    halves = [sample(office / "webcam", slice(n, None, 2), tmp_path / str(n)) for n in (0, 1)]
    same = tr.adapt(*halves, settings=QUICK | {"input_transports": ["identity", "greyscale"]})
    assert same.viable and same.transport == "identity"
    assert not tr.adapt(halves[0], digits / "printed", settings=QUICK).viable


def test_the_defaults_label_webcam_well_and_run_in_onnx(office, tmp_path):
    target = sample(office / "webcam", slice(0, 1), tmp_path / "few")
    test = sample(office / "webcam", slice(5, 6), tmp_path / "test")
    model = tr.train(target, sample(office / "dslr", slice(0, 2), tmp_path / "dslr"))
    low, high = model.provenance["interval"]
    assert max(low, 0.9) < tr.evaluate(model, test).accuracy <= high + 0.01
    session = onnxruntime.InferenceSession(tr.export(model, tmp_path / "m.onnx"))
    some = sorted(test.glob("*/*"))[::4]
    pixels = np.stack([decode(path, model.size)[0] for path in some])
    assert session.run(["labels"], {"images": pixels})[0].tolist() == tr.predict(model, some).labels


def test_class_names_act_as_a_source_and_meaningless_ones_do_no_harm(office, tmp_path):
    names, options = ("bike", "mug", "laptop_computer", "scissors", "stapler"), {}
    options["encoders"] = ["hf:google/siglip-base-patch16-224"]
    files = [[sorted((office / "amazon" / n).iterdir())[row] for n in names] for row in range(5)]
    pool = [path for row in files[1:] for path in row]
    shares = dict.fromkeys(names, 1)
    unseen = tr.train(None, unlabelled=pool, shares=shares, **options)
    assert tr.evaluate(unseen, (pool, names * 4)).accuracy >= 0.9
    wrong = names[1:] + names[:1]
    misled = tr.train((files[0], wrong), unlabelled=pool, **options)
    assert misled.provenance["sources"]["class names"] < 0.1
    assert tr.evaluate(misled, (pool, wrong * 4)).accuracy >= 0.9


def test_every_awkward_input_is_handled(tmp_path):
    inputs = DATA.parent / "inputs"
    if not inputs.is_dir():
        pytest.skip("the awkward inputs are not beside the real data")
    run(tmp_path, sys.executable, inputs / "make_inputs.py", "inputs")
    # The default encoder would take minutes, and has no part in reading.
    judge = f"import check_inputs as c; c.SETTINGS['plan'] = {QUICK['plan']}; exit(c.main())"
    paths = {"PYTHONPATH": str(inputs), "PYTHONDONTWRITEBYTECODE": "1"}
    run(tmp_path, sys.executable, "-c", judge, "inputs", env=paths)
