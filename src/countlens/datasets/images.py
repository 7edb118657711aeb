"""From the bytes of an image file to the upright RGB picture that a model sees."""

import io

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from countlens.core.errors import InputError

MAX_PIXELS = 250_000_000
_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "GIF", "BMP")
_TOO_LARGE = f"more than the limit of {MAX_PIXELS // 10**6} megapixels; scale it down"

# Pillow's own limit would refuse the photos of a 200-megapixel phone.
Image.MAX_IMAGE_PIXELS = MAX_PIXELS


def decode_image(data: bytes) -> Image.Image:
    """Decode the first frame as 8-bit RGB, turned by its EXIF orientation, with transparency on white."""
    try:
        with Image.open(io.BytesIO(data), formats=_FORMATS) as stored:
            if stored.width * stored.height > MAX_PIXELS:
                raise InputError(_TOO_LARGE)
            stored.load()
            orientation = stored.getexif().get(ExifTags.Base.Orientation, 1)
            image = _on_white(_eight_bit(stored))
    except InputError:
        raise
    except Image.DecompressionBombError:
        raise InputError(_TOO_LARGE) from None
    except UnidentifiedImageError:
        raise InputError("not a JPEG, PNG, WebP, TIFF, GIF or BMP image; save it as one") from None
    except MemoryError:
        raise
    except Exception as error:  # Pillow's decoders report damage with a dozen unrelated types.
        raise InputError(f"a damaged image ({error}); export it again") from error
    # Only the orientation is handed on: Pillow rewrites the other tags, and fails on some cameras' own.
    image.info = {}
    image.getexif()[ExifTags.Base.Orientation] = orientation
    ImageOps.exif_transpose(image, in_place=True)
    return image


def image_size(data: bytes) -> tuple[int, int]:
    """Width and height as stored, from the header alone."""
    with Image.open(io.BytesIO(data), formats=_FORMATS) as stored:
        return stored.size


def _eight_bit(image: Image.Image) -> Image.Image:
    """Scale deep greyscale, which Pillow would clip to an almost white picture."""
    if image.mode in ("I", "F"):
        raise InputError("signed or 32-bit pixels, which have no fixed white; save it with 8 or 16 bits")
    if not image.mode.startswith("I;16"):
        return image
    tags = getattr(image, "tag_v2", {})
    white = 2 ** tags.get(ExifTags.Base.BitsPerSample, (16,))[0] - 1
    values = np.asarray(image).astype(np.uint32)
    grey = ((values * 255 + white // 2) // white).astype(np.uint8)
    if tags.get(ExifTags.Base.PhotometricInterpretation) == 0:  # A TIFF in which zero is white.
        grey = 255 - grey
    if "transparency" in image.info:
        grey[values == image.info["transparency"]] = 255
    return Image.fromarray(grey)


def _on_white(image: Image.Image) -> Image.Image:
    if not image.has_transparency_data:
        return image.convert("RGB")
    rgba = image.convert("RGBA")
    canvas = Image.new("RGB", image.size, "white")
    canvas.paste(rgba, mask=rgba)
    return canvas
