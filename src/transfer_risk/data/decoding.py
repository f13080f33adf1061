"""One image file to RGB pixels, however it was saved."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from transfer_risk.errors import InputError

PIXEL_LIMIT = 80_000_000

_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "AVIF", "PPM", "JPEG2000")
_READABLE = "jpg jpeg jpe jfif png webp tif tiff bmp gif avif ppm pgm pbm jp2"
_UNREADABLE = "heic heif hif jxl svg psd exr dcm dng cr2 cr3 nef arw orf raf rw2 tga ico"
_HEIF_BRANDS = (b"ftypheic", b"ftypheix", b"ftyphevc", b"ftypmif1", b"ftypmsf1")
_TOO_LARGE = f"it has more than the limit of {PIXEL_LIMIT:,} pixels; scale it down"


def _suffix(path: Path) -> str:
    return path.suffix.lower().removeprefix(".")


def _is_heif(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(12)[4:] in _HEIF_BRANDS


def is_image(path: Path) -> bool:
    """Whether the name or the content says that this is an image, readable or not."""
    if _suffix(path) in f"{_READABLE} {_UNREADABLE}".split():
        return True
    try:
        if not _is_heif(path):
            Image.open(path, formats=_FORMATS).close()
    except (Image.DecompressionBombError, FileNotFoundError, PermissionError):
        return True  # reported when it is decoded
    except (OSError, ValueError):
        return False
    return True


def _to_8_bits(image: Image.Image) -> Image.Image:
    white = 1 if image.mode == "F" else 65535
    values = np.asarray(image, dtype=np.float32)
    if not (values.min() >= 0 and values.max() <= white):
        raise InputError(f"its values lie outside 0 to {white}; save it with 8 or 16 bits")
    if "transparency" in image.info:
        values = np.where(values == image.info["transparency"], white, values)
    return Image.fromarray(np.rint(values * (255 / white)).astype(np.uint8))


def _to_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):
        image = _to_8_bits(image)
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def decode(path: Path, size: int) -> np.ndarray:
    """Return upright RGB pixels of shape (3, size, size): a bilinear resize with no crop.

    Raises InputError with the cause and the cure, for the caller to put after the path.
    """
    try:
        with Image.open(path, formats=_FORMATS) as image:
            if image.width * image.height > PIXEL_LIMIT:
                raise InputError(_TOO_LARGE)
            ImageOps.exif_transpose(image, in_place=True)
            resized = _to_rgb(image).resize((size, size), Image.Resampling.BILINEAR)
    except InputError:
        raise
    except Image.DecompressionBombError:
        raise InputError(_TOO_LARGE) from None
    except UnidentifiedImageError:
        kind = "heic" if _is_heif(path) else _suffix(path)
        if kind in _UNREADABLE.split():
            raise InputError(f"{kind.upper()} cannot be read; convert it to JPEG or PNG") from None
        raise InputError("it is empty, damaged or not an image; replace it") from None
    except FileNotFoundError:
        raise InputError("there is no such file, or it is a broken link") from None
    except Exception as error:  # Pillow's decoders raise many types on damaged data
        raise InputError(f"{error}; replace it") from None
    return np.ascontiguousarray(np.asarray(resized).transpose(2, 0, 1))
