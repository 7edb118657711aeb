"""After raising a version, run the tests once with COUNTLENS_GOLDEN=add, which writes the new version's entry."""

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

from countlens.core.stamps import peek

GOLDEN = Path(__file__).with_name("golden.json")


def arrays(path):
    if path.suffix == ".safetensors":
        return load_file(path)
    if path.suffix == ".h5":
        with h5py.File(path) as file:
            file.visit((names := []).append)
            return {name: file[name][:] for name in names if isinstance(file[name], h5py.Dataset)}
    frame = pd.read_parquet(path)
    if "image" in frame:  # Pixels, since the bytes depend on zlib.
        pixels = (Image.open(io.BytesIO(image["bytes"])).convert("RGB").tobytes() for image in frame["image"])
        frame["image"] = [sha256(data).hexdigest() for data in pixels]
    if "logits" in frame:
        return {"cases": frame.iloc[:, :5].to_numpy(), "logits": np.stack(frame["logits"])}
    if "correct" in frame:  # Another CPU may tip a borderline sample.
        return {"cases": frame.iloc[:, :4].to_numpy(), "mean": np.array([np.stack(frame["correct"]).mean() / 100 + 1])}
    return {name: frame[name].to_numpy() for name in frame}


def summary(files):
    """A hash of all that is exact; and for each file its floats, weighted so that their order counts."""
    exact, sums = sha256(), []
    for path in files:
        total = 0.0
        for name, values in sorted(arrays(path).items()):
            exact.update(f"{path.name} {name} {values.shape}".encode())
            if values.dtype.kind == "f":
                total += np.nansum(np.abs(values).ravel() * (1 + np.arange(values.size) % 7), dtype=float)
            else:
                exact.update(json.dumps(values.tolist(), default=lambda cell: list(map(str, cell))).encode())
        sums.append(float(f"{total:.7g}"))
    return {"exact": exact.hexdigest()[:16], "sums": sums}


def require_golden(results, kind, version, patterns):
    files = sorted(path for pattern in patterns for path in results.glob(pattern) if "vaquum" not in path.name)
    assert {peek(path)["version"] for path in files} == {version.number}
    ours, golden, key = summary(files), json.loads(GOLDEN.read_text()), f"{kind} {version.number}"
    if os.environ.get("COUNTLENS_GOLDEN") == "add" and key not in golden:
        golden = {name: entry for name, entry in golden.items() if name.split()[0] != kind} | {key: ours}
        GOLDEN.write_text("{\n" + ",\n".join(f' "{k}": {json.dumps(golden[k])}' for k in sorted(golden)) + "\n}\n")
    advice = f"The {kind} output has changed. If that is meant, raise its Version."
    assert ours["exact"] == golden[key]["exact"], advice
    assert ours["sums"] == pytest.approx(golden[key]["sums"], rel=1e-4), advice
