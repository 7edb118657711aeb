from urllib.request import urlopen

import pytest
from PIL import Image

from countlens.plots.templates import embed


def test_a_faint_band_survives_on_the_page():
    figure, band = Image.new("RGB", (400, 400), "white"), (240, 244, 248)
    figure.paste(band, (0, 150, 400, 250))
    shown = Image.open(urlopen(embed(figure, (200, 200))))
    assert shown.size == (200, 200)
    assert shown.getpixel((100, 100)) == pytest.approx(band, abs=2)
    assert shown.getpixel((100, 20)) == pytest.approx((255, 255, 255), abs=2)
