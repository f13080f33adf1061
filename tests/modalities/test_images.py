import shutil
from types import SimpleNamespace

import imagecodecs
import numpy as np
import pillow_heif
import pytest
import tifffile
from PIL import Image, ImageCms

from transfer_risk import InputError, distance, embed
from transfer_risk.data.classes import class_differences, encode_labels
from transfer_risk.modalities.images.decoding import decode
from transfer_risk.modalities.images.transports import ImageTransport, fit_transport
from transfer_risk.modalities.reading import read_dataset

GREY = np.random.default_rng(0).integers(0, 256, (40, 50), dtype=np.uint8)
GREY[:10] = 255
CLEAN = Image.fromarray(GREY).convert("RGB")


def turned():
    exif = Image.Exif()
    exif[0x0112] = 6
    return CLEAN.transpose(Image.Transpose.ROTATE_90), {"exif": exif}


def transparent():
    pixels = np.array(CLEAN.convert("RGBA"))
    pixels[:10] = 0
    return Image.fromarray(pixels), {}


def put(folder, *names):
    for number, name in enumerate(names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.roll(GREY, number)).save(folder / name, "PNG")
    return folder


FORMS = {
    "a.BMP": (CLEAN, {}),
    "a.tiff": (CLEAN, {}),
    "a.webp": (CLEAN, {"lossless": True}),
    "really_png.jpg": (CLEAN, {"format": "PNG"}),
    "grey.png": (CLEAN.convert("L"), {}),
    "palette.png": (CLEAN.convert("L").convert("P"), {}),
    "cmyk.tif": (CLEAN.convert("CMYK"), {}),
    "deep.png": (Image.fromarray(GREY.astype(np.uint16) * 257), {}),
    "deep.tif": (Image.fromarray(GREY.astype(np.uint16) * 257), {}),
    "turned.png": turned(),
    "turned.tif": turned(),
    "clear.png": transparent(),
}


@pytest.mark.parametrize("name", FORMS)
def test_every_way_to_save_an_image_gives_the_same_pixels(name, tmp_path):
    image, options = FORMS[name]
    image.save(tmp_path / name, **options)
    expected = np.asarray(CLEAN.resize((32, 32), Image.Resampling.BILINEAR)).transpose(2, 0, 1)
    np.testing.assert_array_equal(decode(tmp_path / name, 32)[0], expected)


RGB = np.asarray(CLEAN)
DEEP_FORMS = {
    "rgb16.tif": lambda path: tifffile.imwrite(path, RGB.astype(np.uint16) * 257),
    "planes.tif": lambda path: tifffile.imwrite(
        path, RGB.transpose(2, 0, 1).astype(np.uint16) * 257, photometric="rgb"
    ),
    "camera12.tif": lambda path: tifffile.imwrite(path, np.uint16(np.rint(GREY * (4095 / 255)))),
    "float.tif": lambda path: tifffile.imwrite(path, np.float32(GREY / 255), compression="zlib"),
    "white_is_zero.tif": lambda path: tifffile.imwrite(
        path, (255 - GREY).astype(np.uint16) * 257, photometric="miniswhite"
    ),
    "rgb16.png": lambda path: path.write_bytes(imagecodecs.png_encode(RGB.astype(np.uint16) * 257)),
    "phone.heic": lambda path: pillow_heif.from_pillow(CLEAN).save(path, quality=-1, chroma=444),
    "tagged.png": lambda path: CLEAN.save(
        path, icc_profile=ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    ),
}


@pytest.mark.parametrize("name", DEEP_FORMS)
def test_scientific_and_phone_images_give_the_same_pixels(name, tmp_path):
    DEEP_FORMS[name](tmp_path / name)
    gap = decode(tmp_path / name, 32)[0].astype(int) - decode(CLEAN, 32)[0]
    assert np.abs(gap).max() <= 1


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        (np.ones((5, 9, 9), np.uint16), {"photometric": "minisblack"}, "stack"),
        (np.ones((9, 9, 7), np.uint16), {"photometric": 1, "planarconfig": "contig"}, "7 bands"),
        (np.full((9, 9), -3.0, np.float32), {}, "outside 0 to 65535"),
    ],
)
def test_an_ambiguous_tiff_names_the_cause(values, options, message, tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", values, **options)
    with pytest.raises(InputError, match=message):
        decode(tmp_path / "a.tif", 32)


def test_a_dark_deep_image_stays_dark_beside_bright_ones(tmp_path):
    for name, top in (("bright", 4095), ("dark", 255)):
        values = np.rint(GREY * (top / 255))
        for kind in ("deep", "plain"):
            (tmp_path / kind).mkdir(exist_ok=True)
        tifffile.imwrite(tmp_path / "deep" / f"{name}.tif", np.uint16(values))
        Image.fromarray(np.uint8(np.rint(values / 4095 * 255))).save(tmp_path / f"plain/{name}.png")
    assert distance(tmp_path / "deep", tmp_path / "plain").input_risk == 0


def test_files_pil_images_and_arrays_give_the_same_features(tmp_path, settings):
    path = put(tmp_path, "a.png") / "a.png"
    forms = [path, [path], CLEAN, [CLEAN], RGB, RGB[None], RGB.transpose(2, 0, 1)[None], RGB / 255]
    first, *others = (embed(form, settings=settings) for form in forms)
    assert first.shape == (1, 512) and all(np.array_equal(first, other) for other in others)


def test_clutter_nesting_and_links(tmp_path):
    folder = put(tmp_path / "set", "cat/a b.PNG", "cat/deep/é.png", "dog/no_extension")
    put(folder, "__MACOSX/cat/x.png", "cat/.ipynb_checkpoints/x.png", "cat/._x.jpg")
    for name in (".DS_Store", "cat/Thumbs.db", "dog/notes.txt"):
        (folder / name).write_text("clutter")
    (folder / "fox").symlink_to(put(tmp_path / "elsewhere", "x.png"))
    (folder / "cat" / "loop").symlink_to(folder)
    (folder / "owl").mkdir()
    listing = read_dataset("set", folder)
    assert listing.names == ["cat/a b.PNG", "cat/deep/é.png", "dog/no_extension", "fox/x.png"]
    assert listing.label_texts == ["cat", "cat", "dog", "fox"]
    assert "no images: owl" in listing.warnings[0]


def test_splits_are_not_mistaken_for_classes(tmp_path):
    with pytest.raises(InputError, match="look like splits"):
        read_dataset("set", put(tmp_path, "train/cat/a.png", "test/cat/b.png"))


@pytest.mark.parametrize(
    "text",
    [
        "path,label\nx/a.png,cat\nx/b.png,NA\nx/c.png,\n",
        "```csv\npath,label\nx/a.png,cat\nx/b.png,NA\nx/c.png,\n```\n",
        "\ufeffLabel;Path;;\r\ncat;x\\a.png;;\r\n;;;\r\nNA;./x/b.png;;\r\n;x/c.png;;\r\n",
        'My images\n\nFile name\tClass\tNote\n"x/a.png"\t cat \tok\nx/b.png\tNA\nx/c.png',
    ],
)
def test_manifests_as_spreadsheets_save_them(text, tmp_path):
    (tmp_path / "m.csv").write_bytes(text.encode())
    listing = read_dataset("set", tmp_path / "m.csv")
    assert listing.items == [tmp_path / "x" / f"{name}.png" for name in "abc"]
    assert listing.label_texts == ["cat", "NA", None]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a.png,cat\n", "no header row"),
        ("path,label\na.png,é\n".encode("cp1252"), "CSV UTF-8"),
        (b"path,label\na.png,cat\na.png,dog\n", "line 3.*both 'cat' and 'dog'"),
        (b"path,label\na,b.png,cat\n", "line 2: more cells"),
        (b"path,label\n", "holds no images"),
    ],
)
def test_a_bad_manifest_names_the_cause(content, message, tmp_path):
    (tmp_path / "m.csv").write_bytes(content)
    with pytest.raises(InputError, match=rf"m\.csv.*{message}"):
        read_dataset("set", tmp_path / "m.csv")


def test_all_bad_images_are_listed_in_one_error_or_skipped(cli, tmp_path):
    good = put(tmp_path / "good", "a.png", "b.png")
    bad = shutil.copytree(good, tmp_path / "bad")
    (bad / "cut.png").write_bytes((good / "a.png").read_bytes()[:900])
    (bad / "empty.jpg").touch()
    (bad / "phone.jpg").write_bytes(b"\0\0\0\x18ftypheic" + bytes(50))
    Image.new("1", (10_000, 9_000)).save(bad / "huge.png")
    message = cli("distance", good, bad, status=2).err
    for part in ("cut.png", "empty.jpg", "phone.jpg", "80,000,000", "--skip-unreadable"):
        assert part in message
    skipped = cli("distance", good, bad, "--skip-unreadable", "--json").json
    assert skipped == {"input_risk": 0, "images": [2, 2], "skipped": 4}


def test_distance_is_zero_to_itself_symmetric_and_notices_a_change(cli, tmp_path, digits):
    mine, other = put(tmp_path, "a.png", "b.png"), digits / "few"
    assert cli("distance", other, other, "--json").json == {"input_risk": 0, "images": [12, 12]}
    before = distance(mine, other).input_risk
    assert before == distance(other, mine).input_risk > 0
    Image.new("RGB", (9, 9)).save(mine / "a.png")
    assert distance(mine, other).input_risk > before


def test_a_full_disk_is_noticed_before_writing(tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=10))
    with pytest.raises(InputError, match="Free some space"):
        distance(put(tmp_path, "a.png"), tmp_path, settings={"resize": {"size": 77}})


def test_classes_match_by_name_in_any_case_and_form():
    labels, classes = encode_labels(["Café", "CAFE\u0301", "bag", None], {"BAG": "pack"})
    assert labels.tolist() == [0, 0, 1, -1] and classes[1] == "pack"
    found = " ".join(class_differences("shop", ["backpack", "Mug"], "mine", ["back_pack", "mug"]))
    assert "'backpack' in shop may be 'back_pack'" in found and "ug" not in found


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("flip", lambda image: image.transpose(Image.Transpose.FLIP_LEFT_RIGHT)),
        ("rotate_90", lambda image: image.rotate(90)),
        ("rotate_270", lambda image: image.rotate(270)),
        ("greyscale", lambda image: image.convert("L").convert("RGB")),
    ],
)
def test_transports_agree_with_pillow(name, expected):
    pixels = np.random.default_rng(0).integers(0, 256, (1, 3, 20, 20), dtype=np.uint8)
    wanted = expected(Image.fromarray(pixels[0].transpose(1, 2, 0)))
    np.testing.assert_array_equal(ImageTransport(name)(pixels)[:][0].transpose(1, 2, 0), wanted)


def test_crop_removes_a_border_and_colour_match_undoes_a_tint():
    framed = np.pad(
        np.zeros((1, 3, 36, 36), np.uint8), [(0, 0), (0, 0), (2, 2), (2, 2)], constant_values=255
    )
    assert ImageTransport("crop")(framed)[:].max() == 0
    source = np.random.default_rng(0).integers(0, 128, (9, 3, 20, 20), dtype=np.uint8) * 2
    tinted = source // 2 + np.array([100, 0, 30], np.uint8)[:, None, None]
    np.testing.assert_array_equal(fit_transport("colour_match", tinted, source)(tinted)[:], source)
