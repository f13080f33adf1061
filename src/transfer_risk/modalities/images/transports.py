"""Input transports: simple maps that may carry a target's images towards a source's."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from PIL import Image

from transfer_risk.core.arrays import Rows

_CROP = 0.8  # of each side
_COLOUR_SAMPLE = 500  # images


def crop_edges(size: int) -> tuple[float, float]:
    return size * (1 - _CROP) / 2, size * (1 + _CROP) / 2


def _crop(image: Image.Image) -> Image.Image:
    near, far = crop_edges(image.width)
    return image.resize(image.size, Image.Resampling.BILINEAR, (near, near, far, far))


@dataclass(frozen=True)
class ImageTransport:
    """A named map of square uint8 images. Only colour_match has a gain and an offset."""

    name: str = "identity"
    gain: tuple[float, ...] = ()
    offset: tuple[float, ...] = ()

    def __post_init__(self) -> None:  # JSON gives lists, which do not hash
        object.__setattr__(self, "gain", tuple(self.gain))
        object.__setattr__(self, "offset", tuple(self.offset))

    def levels(self) -> np.ndarray:
        """Return what colour_match makes of each channel's 256 levels, channel after channel."""
        levels = np.outer(self.gain, np.arange(256)) + np.array(self.offset)[:, None]
        return levels.round().clip(0, 255).astype(int).ravel()

    def _one(self, pixels: np.ndarray) -> np.ndarray:
        if self.name == "flip":
            return pixels[:, :, ::-1]
        if self.name.startswith("rotate_"):  # anticlockwise
            return np.rot90(pixels, int(self.name.removeprefix("rotate_")) // 90, (1, 2))
        image = Image.fromarray(pixels.transpose(1, 2, 0))
        if self.name == "greyscale":
            image = image.convert("L").convert("RGB")
        elif self.name == "crop":
            image = _crop(image)
        else:
            image = image.point(self.levels().tolist())
        return np.asarray(image).transpose(2, 0, 1)

    def __call__(self, pixels: Rows) -> Rows:
        """Return a view of (n, 3, size, size) images that transports them as they are read."""
        return pixels if self.name == "identity" else _Transported(pixels, self)

    def digests(self, digests: Iterable[str]) -> list[str]:
        """Return cache keys for the transported images."""
        suffix = "" if self.name == "identity" else f"/{self.name}{self.gain}{self.offset}"
        return [digest + suffix for digest in digests]


IDENTITY = ImageTransport()


class _Transported:
    def __init__(self, pixels: Rows, transport: ImageTransport) -> None:
        self._pixels, self._transport = pixels, transport
        self.shape, self.dtype = pixels.shape, pixels.dtype

    def __len__(self) -> int:
        return len(self._pixels)

    def __getitem__(self, rows: np.ndarray | slice) -> np.ndarray:
        images = np.array(self._pixels[rows])
        for number, image in enumerate(images):
            images[number] = self._transport._one(image)
        return images


def _colour_moments(pixels: Rows) -> tuple[np.ndarray, np.ndarray]:
    rows = np.arange(0, len(pixels), -(-len(pixels) // _COLOUR_SAMPLE))
    sample = pixels[rows][:, :, ::4, ::4]
    return sample.mean((0, 2, 3)), sample.std((0, 2, 3))


def fit_transport(name: str, target: Rows, source: Rows) -> ImageTransport:
    """Only colour_match reads the images: it gives each channel the source's mean and spread."""
    if name != "colour_match":
        return ImageTransport(name)
    (mean, spread), (wanted_mean, wanted_spread) = _colour_moments(target), _colour_moments(source)
    gain = (np.maximum(wanted_spread, 1) / np.maximum(spread, 1)).round(3)
    return ImageTransport(
        "colour_match", gain.tolist(), (wanted_mean - gain * mean).round(1).tolist()
    )
