"""Four digit domains, drawn from what scikit-learn and matplotlib ship.

The handwriting is the UCI optical digits set (Alpaydin and Kaynak, 1998).
"""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

DOMAINS = ("handwritten", "graffiti", "printed", "signs")
TARGET = "graffiti"

_SIZE = 64
_FONTS = (
    "DejaVuSans",
    "DejaVuSans-Bold",
    "DejaVuSans-Oblique",
    "DejaVuSansMono",
    "DejaVuSerif",
    "DejaVuSerif-Bold",
    "DejaVuSerif-Italic",
    "STIXGeneral",
    "STIXGeneralBol",
    "cmr10",
    "cmss10",
    "cmtt10",
)


def _handwriting(cells: np.ndarray) -> Image.Image:
    ink = Image.fromarray((cells * 255 / 16).astype(np.uint8))
    return ImageOps.expand(ink, 1).resize((_SIZE, _SIZE), Image.Resampling.BICUBIC)


def _type(digit: int, rng: np.random.Generator) -> Image.Image:
    import matplotlib  # slow to load

    file = Path(matplotlib.get_data_path(), "fonts", "ttf", f"{rng.choice(_FONTS)}.ttf")
    ink = Image.new("L", (_SIZE, _SIZE))
    font = ImageFont.truetype(file, int(rng.integers(44, 64)))
    x, y = _SIZE / 2 + rng.uniform(-4, 4, 2)
    ImageDraw.Draw(ink).text((x, y), str(digit), fill=255, font=font, anchor="mm")
    return ink.rotate(rng.uniform(-15, 15), Image.Resampling.BICUBIC)


def _on_photo(ink: Image.Image, photos: list[np.ndarray], rng: np.random.Generator) -> Image.Image:
    photo = photos[rng.integers(len(photos))]
    top, left = (rng.integers(extent - _SIZE) for extent in photo.shape[:2])
    patch = photo[top : top + _SIZE, left : left + _SIZE]
    # Dark ink on a light patch, and light ink on a dark one, so that the digit can be read.
    colour = rng.integers(0, 70, 3) + (0 if patch.mean() > 128 else 185)
    paint = Image.new("RGB", ink.size, tuple(colour.tolist()))
    return Image.composite(paint, Image.fromarray(patch), ink)


def write_digits(folder: Path, per_class: int = 30) -> None:
    """Write `<domain>/<digit>/NNN.png`. No handwriting sample is used twice."""
    from sklearn.datasets import load_digits, load_sample_images  # takes a second to load

    handwriting = load_digits()
    photos = load_sample_images().images
    for digit in range(10):
        rng = np.random.default_rng(digit)
        samples = rng.permutation(handwriting.images[handwriting.target == digit])
        for number in range(per_class):
            images = (
                ImageOps.invert(_handwriting(samples[2 * number])),
                _on_photo(_handwriting(samples[2 * number + 1]), photos, rng),
                ImageOps.invert(_type(digit, rng)),
                _on_photo(_type(digit, rng), photos, rng),
            )
            for domain, image in zip(DOMAINS, images, strict=True):
                path = folder / domain / str(digit) / f"{number:03}.png"
                path.parent.mkdir(parents=True, exist_ok=True)
                image.save(path)


def write_digits_target(folder: Path, labels_per_class: int = 3) -> None:
    """Write the same domains, with TARGET as a user has it: a few labels, a pool and a test set."""
    write_digits(folder)
    rng = np.random.default_rng(0)
    for path in sorted((folder / TARGET).glob("*/*.png")):
        if int(path.stem) >= 15:
            test = folder / f"{TARGET}-test" / path.parent.name
            test.mkdir(parents=True, exist_ok=True)
            path.rename(test / path.name)
        elif int(path.stem) >= labels_per_class:
            path.rename(folder / TARGET / f"{rng.integers(2**32):08x}.png")
