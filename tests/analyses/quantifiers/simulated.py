"""Datasets without images, and the answers of simulated models whose habits are known."""

import numpy as np
import pandas as pd

ORDER = ["few", "a few", "some", "many", "a lot of", "base"]
DIRECTION = dict(zip(ORDER, [-1, -1, -0.5, 1, 1, 0.1], strict=True))


def statement(quantifier, label):
    return f"There are {'' if quantifier == 'base' else quantifier + ' '}{label} in the image."


def scenes(n=60, seed=0):
    rng = np.random.default_rng(seed)
    ids = [str(i) for i in range(n)]
    count, size = rng.integers(2, 101, n), rng.uniform(0.02, 0.09, n)
    return pd.DataFrame({"id": ids, "label": "discs", "count": count, "group": ids, "area": count * size**2})


def vaquum_samples(ratings):
    images = ratings.drop_duplicates("img_name")
    images = images.rename(columns={"img_name": "id", "object": "label", "segmentation": "area"})
    return images.assign(group=images["id"])[["id", "label", "count", "group", "area", "size_norm"]]


def simulate(samples, amount, estimates=None, noise=0.0, seed=0, rotations=6):
    """A model that goes by `amount`, from -1 (few) to 1 (many), in all three ways of asking."""
    rng = np.random.default_rng(seed)
    estimates = samples["count"] if estimates is None else estimates
    rows = []
    for image, level, estimate in zip(samples.itertuples(), amount, estimates, strict=True):
        key = {"id": image.id, "label": image.label, "blank": False}
        liking = {q: DIRECTION[q] * level + noise * rng.normal() for q in ORDER}
        for q in ORDER:
            tokens = 6 + len(q.split())
            value = {"logprob": (liking[q] - 4) * tokens, "tokens": tokens}
            rating = f" {np.clip(50 + 40 * liking[q], 0, 100):.0f}"
            rows.append({**key, "method": "logprob", "quantifier": q, **value})
            rows.append({**key, "method": "rating", "quantifier": q, "raw": rating})
        for offered in (ORDER, ORDER[:5]):
            for turn in range(min(rotations, len(offered))):
                options = offered[turn:] + offered[:turn]
                shown = {"options": options, "statements": [statement(q, image.label) for q in options]}
                letter = "ABCDEF"[options.index(max(offered, key=liking.get))]
                rows.append({**key, "method": "choice", "raw": f" {letter}.", **shown})
        rows.append({**key, "method": "count", "raw": str(estimate)})
    for label in samples["label"].unique():
        key = {"id": "", "label": label, "blank": True, "method": "logprob", "tokens": 7}
        rows += [{**key, "quantifier": q, "logprob": -20 + rng.normal()} for q in ORDER]
    return pd.DataFrame(rows)


def scaled(values):
    return 2 * (values - values.min()) / (values.max() - values.min()) - 1
