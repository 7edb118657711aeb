"""After raising a version, run the tests once with COUNTLENS_GOLDEN=add, which writes the new version's entries."""

import io
import json
import os
from hashlib import sha256
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from PIL import Image
from safetensors.numpy import load_file

from countlens.core.stamps import Stamp, read_stamp

GOLDEN = Path(__file__).with_name("golden")


def arrays(path):
    if path.suffix == ".safetensors":
        return load_file(path)
    if path.suffix == ".h5":
        with h5py.File(path) as file:
            file.visit((names := []).append)
            # The lens's top token follows from the states, and another CPU may tip a tie.
            names = [name for name in names if not name.endswith(("_top", "_text"))]
            return {name: file[name][:] for name in names if isinstance(file[name], h5py.Dataset)}
    frame = pd.read_parquet(path).drop(columns=["prompt_tokens", "completion_tokens"], errors="ignore")
    if "image" in frame:  # Pixels, since the bytes depend on zlib.
        pixels = (Image.open(io.BytesIO(image["bytes"])).convert("RGB").tobytes() for image in frame["image"])
        frame["image"] = [sha256(data).hexdigest() for data in pixels]
    if "logits" in frame:
        return {"cases": frame.iloc[:, :5].to_numpy(), "logits": np.stack(frame["logits"])}
    if "correct" in frame:  # Another CPU may tip a borderline sample.
        return {"cases": frame.iloc[:, :4].to_numpy(), "mean": np.array([np.stack(frame["correct"]).mean() / 100 + 1])}
    return {name: frame[name].to_numpy() for name in frame}


def signature(values):
    """An array's length, and its direction as three seeded projections, which change with any sign or order."""
    flat = np.nan_to_num(values.ravel().astype(float))
    length = np.linalg.norm(flat)
    projections = np.random.default_rng(0).normal(size=(3, len(flat))) @ flat / (length or 1)
    return [float(f"{length:.6g}"), *(round(float(value), 3) for value in projections)]


def summary(files):
    """A hash of all that is exact, and a signature of each array of floats."""
    exact, signatures = sha256(), []
    for path in files:
        for name, values in sorted(arrays(path).items()):
            exact.update(f"{path.name} {name} {values.shape}".encode())
            if values.dtype.kind == "f":
                signatures.append(signature(values))
            else:
                exact.update(json.dumps(values.tolist(), default=lambda cell: list(map(str, cell))).encode())
    return {"exact": exact.hexdigest()[:16], "floats": signatures}


def agree(ours, golden):
    if ours["exact"] != golden["exact"]:
        return False
    return all(
        one[0] == pytest.approx(other[0], rel=1e-4) and one[1:] == pytest.approx(other[1:], abs=0.02)
        for one, other in zip(ours["floats"], golden["floats"], strict=True)
    )


def require_golden(results, kind, version, patterns):
    files = sorted(path for pattern in patterns for path in results.glob(pattern) if "vaquum" not in path.name)
    assert {read_stamp(path, Stamp).version for path in files} == {version.number}
    require_golden_files(files, kind, version.number)


def require_golden_files(files, kind, version):
    ours, file = summary(files), GOLDEN / f"{kind}.json"
    golden = json.loads(file.read_text()) if file.is_file() else {}
    if os.environ.get("COUNTLENS_GOLDEN") == "add" and golden.get("version") != version:
        golden = {"version": version} | ours
        file.write_text(json.dumps(golden) + "\n")
    assert golden["version"] == version, "Write the entry of the new version: COUNTLENS_GOLDEN=add"
    assert agree(ours, golden), f"The {kind} output has changed. If that is meant, raise its Version."
