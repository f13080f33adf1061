"""One image file to RGB pixels, however it was saved."""

import io
from functools import cache, lru_cache
from pathlib import Path
from typing import IO, Any

import numpy as np
from PIL import Image, ImageCms, PngImagePlugin, UnidentifiedImageError

from transfer_risk.core.errors import InputError
from transfer_risk.data import limits
from transfer_risk.data.folders import FORMATS, HEIF_BRANDS, RAW, UNREADABLE, suffix_of

Picture = Path | bytes | Image.Image | np.ndarray

DECODING_VERSION = 4  # raise it when any file's pixels change
WHITE_LEVELS = tuple(2**bits - 1 for bits in range(8, 17))

_TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_TOO_LARGE = f"it has more than the limit of {limits.IMAGE_PIXELS:,} pixels; scale it down"
_IS_RAW = "it is a camera's raw file; convert it to JPEG, PNG or TIFF"
_ORIENTATION, _PROFILE, _DNG_VERSION = 274, 34675, 50706
_TURNS = dict(zip(range(2, 9), map(Image.Transpose, (0, 3, 1, 5, 4, 6, 2)), strict=True))

# Pillow's own limit of 1 MB refuses real colour profiles.
PngImagePlugin.MAX_TEXT_CHUNK = max(PngImagePlugin.MAX_TEXT_CHUNK, limits.IMAGE_METADATA_BYTES)


@cache
def _heif_format() -> tuple[str]:
    from pillow_heif import register_heif_opener

    register_heif_opener()
    return ("HEIF",)


def _read_tiff(file: IO[bytes]) -> tuple[np.ndarray, dict[str, Any]] | None:
    """Return the values of a TIFF file with more than 8 bits. Pillow reads the others."""
    import tifffile

    with tifffile.TiffFile(file) as tiff:
        page = tiff.pages.first
        if _DNG_VERSION in page.tags:
            raise InputError(_IS_RAW)
        if any(other.shape == page.shape for other in tiff.pages[1:3]):
            raise InputError("it is a stack of several pages; save one page, or one RGB image")
        if page.imagewidth * page.imagelength * page.imagedepth > limits.IMAGE_PIXELS:
            raise InputError(_TOO_LARGE)
        has_alpha = any(kind > 0 for kind in page.extrasamples)
        colours = page.samplesperpixel - has_alpha
        if colours > (4 if page.photometric != 1 else 3) or colours == 2:
            raise InputError(f"it has {colours} bands; save one band, or three as RGB")
        if page.dtype in (np.uint8, np.bool_) and (page.photometric != 1 or colours == 1):
            return None
        values = np.moveaxis(page.asarray(), 0, -1) if page.axes[0] == "S" else page.asarray()
        if page.photometric not in (0, 1, 2):
            raise InputError("its colours are neither grey nor RGB; save it with 8 bits")
        return values if has_alpha or colours < 4 else values[..., :3], {
            "inverted": page.photometric == 0,
            "premultiplied": tifffile.EXTRASAMPLE.ASSOCALPHA in page.extrasamples,
            "orientation": page.tags.valueof(_ORIENTATION),
            "icc_profile": page.tags.valueof(_PROFILE),
        }


def _pillow_values(image: Image.Image) -> tuple[Image.Image | np.ndarray, dict[str, Any]]:
    if image.width * image.height > limits.IMAGE_PIXELS:
        raise InputError(_TOO_LARGE)
    image.load()
    facts = {"orientation": image.getexif().get(_ORIENTATION)}
    facts |= {key: image.info.get(key) for key in ("icc_profile", "transparency")}
    return np.asarray(image) if image.mode.startswith(("I", "F")) else image, facts


def _read(stored: Path | bytes) -> tuple[Image.Image | np.ndarray, dict[str, Any]]:
    """Return an 8-bit image or an array of deeper values, and what the file says of them."""
    if isinstance(stored, Path) and suffix_of(stored) in RAW.split():
        raise InputError(_IS_RAW)
    with stored.open("rb") if isinstance(stored, Path) else io.BytesIO(stored) as file:
        start = file.read(32)
        file.seek(0)
        if start.startswith(b"version https://git-lfs"):
            raise InputError("it is only a Git LFS pointer; run `git lfs pull`")
        if start[:4] in _TIFF_STARTS and (deep := _read_tiff(file)):
            return deep
        formats = FORMATS + (_heif_format() if start[4:12] in HEIF_BRANDS else ())
        values, facts = _pillow_values(Image.open(file, formats=formats))
        if start[1:4] == b"PNG" and start[24] == 16 and start[25]:  # Pillow drops the low bytes
            import imagecodecs

            file.seek(0)
            return imagecodecs.png_decode(file.read()), facts | {"transparency": None}
        return values, facts


def _to_8_bits(
    values: np.ndarray, facts: dict[str, Any], least_white: int
) -> tuple[Image.Image, int]:
    bands = np.atleast_3d(values).astype(np.float32)
    if bands.ndim != 3 or bands.shape[2] > 4:
        raise InputError(f"it has the shape {values.shape}; give (height, width, 3)")
    colours, alpha = np.split(bands, [3 if bands.shape[2] > 2 else 1], axis=2)
    if not (colours.min() >= 0 and colours.max() <= WHITE_LEVELS[-1]):
        raise InputError("its values lie outside 0 to 65535; save it with 8 or 16 bits")
    white, level = 255, 0
    if values.dtype.kind in "fb" and colours.max() <= 1:
        white = 1
    elif values.dtype != np.uint8:
        white = level = next(w for w in WHITE_LEVELS if w >= max(colours.max(), least_white))
    shades = 1 - colours / white if facts.get("inverted") else colours / white
    if facts.get("transparency") is not None:
        shades[colours == facts["transparency"]] = 1
    if alpha.size:
        opacity = alpha / max(white, alpha.max())
        covered = shades if facts.get("premultiplied") else shades * opacity
        shades = (covered + 1 - opacity).clip(0, 1)
    eight = np.rint(shades * 255).astype(np.uint8)
    return Image.fromarray(eight[..., 0] if eight.shape[2] == 1 else eight), level


@lru_cache(maxsize=16)
def _to_srgb(profile: bytes, mode: str) -> Any:
    """Return the transform from an embedded profile, or None where browsers ignore it too."""
    try:
        embedded = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        if (embedded.profile.profile_description or "").startswith("sRGB"):
            return None
        return ImageCms.buildTransform(
            embedded, ImageCms.createProfile("sRGB"), mode, "RGB", flags=ImageCms.Flags.NOCACHE
        )
    except (OSError, ImageCms.PyCMSError):
        return None


def _to_rgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    if image.mode not in ("RGB", "CMYK", "L"):
        image = image.convert("RGB")
    if profile and (transform := _to_srgb(profile, image.mode)):
        image = transform.apply(image)
    return image if image.mode == "RGB" else image.convert("RGB")


def upright(picture: Picture, least_white: int = 0) -> tuple[Image.Image, int]:
    """Return the picture in sRGB, turned as its file asks.

    Deep images are scaled by the lowest of WHITE_LEVELS that holds their values and is at least
    `least_white`. That level is returned too, and is 0 for other images.
    Raises InputError with the cause and the cure, for the caller to put after the path.
    """
    try:
        values: Image.Image | np.ndarray
        if isinstance(picture, np.ndarray):
            values, facts = picture, dict[str, Any]()
        elif isinstance(picture, Image.Image):
            values, facts = _pillow_values(picture)
        else:
            values, facts = _read(picture)
        deep = isinstance(values, np.ndarray)
        image, level = _to_8_bits(np.asarray(values), facts, least_white) if deep else (values, 0)
        assert isinstance(image, Image.Image)
        if facts.get("orientation") in _TURNS:
            image = image.transpose(_TURNS[facts["orientation"]])
        return _to_rgb(image, facts.get("icc_profile")), level
    except InputError:
        raise
    except Image.DecompressionBombError:
        raise InputError(_TOO_LARGE) from None
    except UnidentifiedImageError:
        if isinstance(picture, Path) and (kind := suffix_of(picture)) in UNREADABLE.split():
            raise InputError(f"{kind.upper()} cannot be read; convert it to JPEG or PNG") from None
        raise InputError("it is empty, damaged or not an image; replace it") from None
    except FileNotFoundError:
        raise InputError("there is no such file, or it is a broken link") from None
    except Exception as error:  # the decoders raise many types on damaged data
        raise InputError(f"it is damaged ({str(error).strip()}); replace it") from None


def decode(picture: Picture, size: int, least_white: int = 0) -> tuple[np.ndarray, int]:
    """Return what `upright` does as pixels of shape (3, size, size), resized with no crop."""
    image, level = upright(picture, least_white)
    resized = image.resize((size, size), Image.Resampling.BILINEAR)
    return np.ascontiguousarray(np.asarray(resized).transpose(2, 0, 1)), level
