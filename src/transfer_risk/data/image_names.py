"""Tell image files from others."""

from pathlib import Path

from PIL import Image

FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "AVIF", "PPM", "JPEG2000")
_READABLE = "jpg jpeg jpe jfif png webp tif tiff bmp gif avif ppm pgm pbm jp2 heic heif hif"
RAW = "dng cr2 cr3 nef arw orf raf rw2"
UNREADABLE = f"jxl svg psd exr dcm tga ico {RAW}"
HEIF_BRANDS = (b"ftypheic", b"ftypheix", b"ftyphevc", b"ftypmif1", b"ftypmsf1")


def suffix_of(path: Path) -> str:
    return path.suffix.lower().removeprefix(".")


def has_image_suffix(path: Path) -> bool:
    return suffix_of(path) in f"{_READABLE} {UNREADABLE}".split()


def is_image(path: Path) -> bool:
    """Whether the name or the content says that this is an image, readable or not."""
    if has_image_suffix(path):
        return True
    try:
        with path.open("rb") as file:
            if file.read(12)[4:] not in HEIF_BRANDS:
                Image.open(file, formats=FORMATS)
    except (Image.DecompressionBombError, FileNotFoundError, PermissionError):
        return True  # reported when it is decoded
    except (OSError, ValueError):
        return False
    return True
