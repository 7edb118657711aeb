"""Tiny image files, and a dataset file read back without the code under test."""

import hashlib
import io
import json

import pyarrow.parquet as pq
from PIL import Image


def encode(image, format="PNG", **options):
    buffer = io.BytesIO()
    image.save(buffer, format, **options)
    return buffer.getvalue()


def photo(number):
    """Different bytes for each number."""
    return encode(Image.new("RGB", (4, 3), (number % 256, number // 256, 7)))


def sha256(data):
    return hashlib.sha256(data).hexdigest()


def read_back(path):
    return pq.read_table(path).to_pylist(), json.loads(pq.read_metadata(path).metadata[b"countlens"])
