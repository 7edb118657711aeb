"""From the bytes of an image file to the upright RGB picture that a model sees."""

import io

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from countlens.core.errors import InputError

MAX_PIXELS = 250_000_000
_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "GIF", "BMP")
_PNG_DEPTH = 24  # The byte of the header that holds the bits per channel.
_TOO_LARGE = f"more than the limit of {MAX_PIXELS // 10**6} megapixels; scale it down"

# Pillow's own limit would refuse the photos of a 200-megapixel phone.
Image.MAX_IMAGE_PIXELS = MAX_PIXELS


def decode_image(data: bytes, enough: int | None = None) -> Image.Image:
    """Decode the first frame as 8-bit RGB, turned by its EXIF orientation, with transparency on white.

    With `enough`, a JPEG may come scaled down to no less than that many pixels a side, which is much quicker.
    """
    try:
        with Image.open(io.BytesIO(data), formats=_FORMATS) as stored:
            if stored.width * stored.height > MAX_PIXELS:
                raise InputError(_TOO_LARGE)
            if enough:
                stored.draft(None, (enough, enough))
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


def refuse_shallow(data: bytes) -> None:
    """Refuse a 16-bit file whose values fit in 12 bits. Its true white is unknown, so it can't be scaled.

    Apart from `decode_image`, which must go on reading every dataset that is already stored.
    """
    with Image.open(io.BytesIO(data), formats=_FORMATS) as stored:
        tags = getattr(stored, "tag_v2", {})
        bits = data[_PNG_DEPTH] if stored.format == "PNG" else tags.get(ExifTags.Base.BitsPerSample, (8,))[0]
        if bits != 16:
            return
        values = np.atleast_3d(np.asarray(stored))[..., :3]
    # Of colour, Pillow keeps only the high byte, so there an empty picture can't be told from a shallow one.
    if values.max() < 2**4 if values.dtype == np.uint8 else 0 < values.max() < 2**12:
        raise InputError(
            "a 16-bit file with values of 12 bits or fewer, which a model sees as black; "
            "stretch them to the full range, or save it with 8 bits"
        )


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
