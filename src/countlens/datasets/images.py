"""From the bytes of an image file to the upright RGB picture that a model sees."""

import io

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from countlens.core.errors import InputError

MAX_PIXELS = 250_000_000
_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "GIF", "BMP")
_PNG_DEPTH = 24  # The byte of the header that holds the bits per channel.
_TOO_LARGE = f"more than the limit of {MAX_PIXELS // 10**6} megapixels"

# Pillow's own limit would refuse the photos of a 200-megapixel phone.
Image.MAX_IMAGE_PIXELS = MAX_PIXELS


class ImageError(InputError):
    """An image that can't be shown to a model. The advice is of use only to the image's owner."""

    def __init__(self, problem: str, advice: str) -> None:
        super().__init__(problem, advice)
        self.problem = problem
        self.advice = advice

    def __str__(self) -> str:
        return f"{self.problem}; {self.advice}"


def decode_image(data: bytes, enough: int | None = None) -> Image.Image:
    """Decode the first frame as 8-bit RGB, turned by its EXIF orientation, with transparency on white.

    With `enough`, a JPEG may come scaled down to no less than that many pixels a side, which is much quicker.
    """
    try:
        with Image.open(io.BytesIO(data), formats=_FORMATS) as stored:
            if stored.width * stored.height > MAX_PIXELS:
                raise ImageError(_TOO_LARGE, "scale it down")
            if enough:
                stored.draft(None, (enough, enough))
            return upright_rgb(stored)
    except ImageError:
        raise
    except Image.DecompressionBombError:
        raise ImageError(_TOO_LARGE, "scale it down") from None
    except UnidentifiedImageError:
        raise ImageError("not a JPEG, PNG, WebP, TIFF, GIF or BMP image", "save it as one") from None
    except MemoryError:
        raise
    except Exception as error:  # Pillow's decoders report damage with a dozen unrelated types.
        raise ImageError(f"a damaged image ({error})", "export it again") from error


def upright_rgb(stored: Image.Image) -> Image.Image:
    """A copy of an opened image, as `decode_image` gives it."""
    stored.load()
    orientation = stored.getexif().get(ExifTags.Base.Orientation, 1)
    image = _on_white(_eight_bit(stored))
    # Only the orientation is handed on: Pillow rewrites the other tags, and fails on some cameras' own.
    image.info = {}
    image.getexif()[ExifTags.Base.Orientation] = orientation
    ImageOps.exif_transpose(image, in_place=True)
    return image


def image_size(data: bytes) -> tuple[int, int]:
    """Width and height as stored, from the header alone."""
    with Image.open(io.BytesIO(data), formats=_FORMATS) as stored:
        return stored.size


def upright_size(data: bytes) -> tuple[int, int]:
    """Width and height of the picture that `decode_image` gives."""
    with Image.open(io.BytesIO(data), formats=_FORMATS) as stored:
        width, height = stored.size
        is_sideways = stored.getexif().get(ExifTags.Base.Orientation, 1) in (5, 6, 7, 8)
    return (height, width) if is_sideways else (width, height)


def refuse_shallow(data: bytes) -> None:
    """Refuse a 16-bit file whose values fit in 12 bits. Its true white is unknown, so it can't be scaled.

    This is no part of `decode_image`, which must go on reading every dataset that is already stored.
    """
    with Image.open(io.BytesIO(data), formats=_FORMATS) as stored:
        bits = data[_PNG_DEPTH] if stored.format == "PNG" else _tiff_tag(stored, ExifTags.Base.BitsPerSample, 8)
        if bits != 16:
            return
        values = np.atleast_3d(np.asarray(stored))[..., :3]  # [height, width, channels without alpha]
    brightest = values.max()
    # Of colour, Pillow keeps only the high byte, so there an empty picture can't be told from a shallow one.
    high_byte_only = values.dtype == np.uint8
    is_shallow = brightest < 2**4 if high_byte_only else 0 < brightest < 2**12
    if is_shallow:
        raise ImageError(
            "a 16-bit file with values of 12 bits or fewer, which a model sees as black",
            "stretch them to the full range, or save it with 8 bits",
        )


def _tiff_tag(image: Image.Image, tag: int, default: int) -> int:
    """A TIFF tag's value, for the first channel if each has its own. Other formats give the default."""
    value = getattr(image, "tag_v2", {}).get(tag, default)
    return int(value[0] if isinstance(value, tuple) else value)


def _eight_bit(image: Image.Image) -> Image.Image:
    """Scale deep greyscale, which Pillow would clip to an almost white picture."""
    if image.mode in ("I", "F"):
        raise ImageError("signed or 32-bit pixels, which have no fixed white", "save it with 8 or 16 bits")
    if not image.mode.startswith("I;16"):
        return image
    white = 2 ** _tiff_tag(image, ExifTags.Base.BitsPerSample, 16) - 1
    values = np.asarray(image).astype(np.uint32)
    grey = ((values * 255 + white // 2) // white).astype(np.uint8)
    zero_is_white = _tiff_tag(image, ExifTags.Base.PhotometricInterpretation, 1) == 0
    if zero_is_white:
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
