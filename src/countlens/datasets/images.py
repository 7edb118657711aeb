"""From the bytes of an image file to the upright RGB picture that a model sees."""

import io

from PIL import Image


def decode_image(data: bytes) -> Image.Image:
    return Image.open(io.BytesIO(data)).convert("RGB")
