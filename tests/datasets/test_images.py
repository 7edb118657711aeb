import struct
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from countlens.core.errors import InputError
from countlens.datasets.images import decode_image
from tests.datasets.photos import encode, photo

UPRIGHT = np.kron(np.array([[0, 50, 100], [150, 200, 250]]), np.ones((8, 8))).astype(np.uint8)
# What a camera stores for each orientation, from where the EXIF standard puts row 0 and column 0.
STORED = {
    1: UPRIGHT,
    2: UPRIGHT[:, ::-1],
    3: UPRIGHT[::-1, ::-1],
    4: UPRIGHT[::-1],
    5: UPRIGHT.T,
    6: UPRIGHT[:, ::-1].T,
    7: UPRIGHT[::-1, ::-1].T,
    8: UPRIGHT[::-1].T,
}


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF"])
@pytest.mark.parametrize("orientation", STORED)
def test_every_orientation_loads_upright_and_is_not_turned_again(format, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    image = decode_image(encode(Image.fromarray(STORED[orientation]), format, exif=exif, lossless=True))
    assert np.abs(np.asarray(image)[..., 0].astype(int) - UPRIGHT).max() <= 3
    assert image.getexif().get(0x0112, 1) == 1


@pytest.mark.parametrize(
    ("mode", "value", "format", "expected"),
    [
        ("1", 1, "PNG", (255, 255, 255)),
        ("L", 90, "PNG", (90, 90, 90)),
        ("LA", (0, 51), "PNG", (204, 204, 204)),
        ("P", (10, 20, 30), "PNG", (10, 20, 30)),
        ("CMYK", (255, 0, 0, 0), "TIFF", (0, 255, 255)),
        ("CMYK", (255, 0, 0, 0), "JPEG", (0, 255, 255)),
        ("I;16", 100 * 257, "PNG", (100, 100, 100)),
        ("I;16", 65535, "TIFF", (255, 255, 255)),
        ("I;16B", 0x4040, "TIFF", (64, 64, 64)),
    ],
)
def test_modes_become_rgb(mode, value, format, expected):
    image = decode_image(encode(Image.new(mode, (8, 8), value), format))
    assert (image.mode, image.getpixel((0, 0))) == ("RGB", expected)


@given(st.tuples(*[st.integers(0, 255)] * 3))
def test_what_lies_under_full_transparency_is_white(colour):
    for data in (
        encode(Image.new("RGBA", (2, 2), (*colour, 0))),
        encode(Image.new("P", (2, 2), colour), transparency=0),
        encode(Image.new("RGB", (2, 2), colour), transparency=colour),
        encode(Image.new("I;16", (2, 2), colour[0] * 99), transparency=colour[0] * 99),
    ):
        assert decode_image(data).getpixel((0, 0)) == (255, 255, 255)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [16_000, 100_000])
def test_too_many_pixels_are_refused_from_the_header(side):
    data = photo(0)
    header = b"IHDR" + struct.pack(">II", side, side) + data[24:29]
    with pytest.raises(InputError, match="250 megapixels"):
        decode_image(data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:])


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"", "not a JPEG"),
        (encode(Image.fromarray(UPRIGHT), "JPEG")[:-12], "damaged"),
        (encode(Image.new("F", (2, 2), 0.5), "TIFF"), "8 or 16 bits"),
    ],
    ids=["empty", "truncated", "float"],
)
def test_unusable_files_give_their_reason(data, reason):
    with pytest.raises(InputError, match=reason):
        decode_image(data)
