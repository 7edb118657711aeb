"""One table of probes, controls and lenses, and where the count is best decodable."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from countlens.analyses.analysis import Inputs
from countlens.core.errors import InputError
from countlens.core.files import read_json, write_json, write_text
from countlens.core.parquet import read_parquet
from countlens.core.stamps import require_same
from countlens.datasets.file import read_samples
from countlens.inference.screening import shown
from countlens.inference.states import LENSES, States, read_states
from countlens.scoring import intervals
from countlens.scoring.answers import first_numbers, score, with_thought
from countlens.scoring.metrics import Row
from countlens.scoring.published import beside_published
from countlens.scoring.writing import read_csv, to_csv

COLUMNS = "representation layer split scaling accuracy std ci_low ci_high n n_train converged".split()  # noqa: SIM905
_SUMMARY = (
    "model dataset counts chance answers answers_like_probe representation layer split groups accuracy ci_low ci_high "
    "peak said lead lead_low lead_high lead_p_value notes"
)


def make(inputs: Inputs, published: Mapping[str, str]) -> dict[str, pd.DataFrame]:
    tables = {(path.parent.name, path.stem): read_csv(path) for path in inputs["csv"]}
    rows = []
    for summary in map(read_json, inputs["json"]):
        best = summary["best"] or {} if "chance" in summary else {}  # The first release compared unlike with unlike.
        lead = dict(
            zip(
                ("lead", "lead_low", "lead_high", "lead_p_value"),
                (best.get("lead", {}).get(key) for key in intervals.Difference._fields),
                strict=True,
            )
        )
        row = {
            "answers": summary["answers"]["accuracy"],
            "said": best.get("answers"),
            "notes": "; ".join(summary["notes"]),
        }
        rows.append(summary | best | lead | row)
    on_baseline = {model: table for (model, dataset), table in tables.items() if dataset == "baseline"}
    return {
        "probes": pd.concat(tables, names=["model", "dataset"]).reset_index(["model", "dataset"]),
        "probe_summary": pd.DataFrame(rows, columns=_SUMMARY.split()).astype({"layer": "Int64", "groups": "Int64"}),
        "published_probes": published_probes(on_baseline, published),
    }


def score_probes(
    parts: list[Path],
    random: list[Path],
    controls: Path,
    states: Path,
    answers: Path,
    dataset: Path,
    outputs: list[Path],
) -> None:
    samples, dataset_stamp = read_samples(dataset)
    files = {path: read_parquet(path) for path in (*parts, *random, controls, answers)}
    require_same({dataset: dataset_stamp} | {path: stamp for path, (_, stamp) in files.items()}, "content")
    require_same({path: files[path][1] for path in (answers, *parts, *random)}, "revision")
    probes = [row for path in parts for row in files[path][0].to_dict("records")]
    samples = shown(samples, files[answers][1])
    others = [row | {"correct": row["correct"][samples.index]} for row in files[controls][0].to_dict("records")]
    others += [row | {"representation": "Enc_random"} for path in random for row in files[path][0].to_dict("records")]

    scored = score(with_thought(*files[answers]).merge(samples[["id", "label"]]))
    scored = scored[scored["prompt"] == files[answers][1]["prompt"]].set_index("id").loc[samples["id"]]
    answered, like_probe = scored["correct"].to_numpy(), among_counts(scored["predicted"], samples["count"])
    with read_states(states) as stored:
        others += list(_lenses(stored, samples)) if probes else []
        cases = [(row["representation"], row["layer"], row["split"], row["scaling"]) for row in probes]
        if probes and (len(set(cases)) < len(cases) or {case[:2] for case in cases} != set(stored.representations())):
            raise InputError(f"The files in {parts[0].parent} don't cover each layer once. Delete them and run again.")
    groups = samples["group"].to_numpy()
    table = pd.DataFrame([row | _estimate(row["correct"], groups) for row in probes + others], columns=COLUMNS)
    table = table.astype({"n_train": "Int64"}).sort_values(["representation", "split", "scaling", "layer"])
    summary: dict[str, Any] = {
        "model": states.parent.name,
        "dataset": dataset.stem,
        "notes": list(files[parts[0]][1]["notes"]),
    }
    if stuck := sum(not row.get("converged", True) for row in probes + others):
        summary["notes"] = [
            *summary["notes"],
            f"{stuck} probes stopped at the solver's step limit (`converged` is False)",
        ]
    summary["counts"] = samples["count"].nunique()
    summary["chance"] = 100 * samples["count"].value_counts(normalize=True).max()
    summary["answers_like_probe"] = 100 * like_probe.mean()
    summary["answers"] = _estimate(answered.astype(np.int8), groups)
    write_text(outputs[0], to_csv(table))
    write_json(outputs[1], summary | {"best": best_decodable(probes, like_probe, groups)})


def among_counts(predicted: pd.Series, truth: pd.Series) -> Any:
    """Whether each answer is right once it is moved to the nearest count that occurs, since a probe knows no other."""
    counts, said = np.unique(truth), predicted.to_numpy()
    return (counts[np.abs(said[:, None] - counts).argmin(1)] == truth.to_numpy()) & ~np.isnan(said)


def best_decodable(probes: Sequence[Row], answered: Any, groups: Any) -> Row | None:
    """The best of some hundred probes is lucky as well as good. So each half of the groups is scored by the
    probe that did best on the other half."""
    split = next((name for name in ("object", "layout") if any(row["split"] == name for row in probes)), None)
    if split is None:
        return None
    candidates = sorted(
        (row for row in probes if row["split"] == split), key=lambda row: (row["layer"], row["representation"])
    )
    correct = np.stack([row["correct"] for row in candidates])  # [probes, samples]
    used = correct[0] >= 0
    correct, groups, answered = correct[:, used] == 1, groups[used], answered[used]
    names, group_index = np.unique(groups, return_inverse=True)
    first = np.random.default_rng(0).permutation(len(names))[group_index] % 2 == 0
    by_second, by_first = (correct[correct[:, half].sum(1).argmax()] for half in (~first, first))
    held_out = np.where(first, by_second, by_first)
    best = candidates[int(correct.sum(1).argmax())]
    return {
        "representation": best["representation"],
        "layer": int(best["layer"]),
        "split": split,
        "peak": 100 * float(correct.mean(1).max()),
        "groups": len(names),
        "answers": 100 * float(answered.mean()),
        "lead": intervals.difference(held_out, groups, answered, groups)._asdict(),
        **_estimate(held_out.astype(np.int8), groups),
    }


def published_probes(tables: Mapping[str, pd.DataFrame], published: Mapping[str, str]) -> pd.DataFrame:
    """`tables` has each model's probes on the baseline. The last layer is compared, with the paper's folds."""
    rows = []
    for model, table in tables.items():
        as_paper = table[table["split"].isin(["paper", "none"]) & (table["scaling"] == "none")].sort_values("layer")
        rows.append({"model": model, **as_paper.groupby("representation")["accuracy"].last()})
    return beside_published({"last_layer": pd.DataFrame(rows)}, published)


def _estimate(correct: Any, groups: Any) -> Row:
    used = correct >= 0
    value, low, high = map(float, intervals.accuracy(correct[used], groups[used]))
    return {"accuracy": value, "ci_low": low, "ci_high": high, "n": int(used.sum())}


def _lenses(stored: States, samples: pd.DataFrame) -> Iterator[Row]:
    """A lens reads one token, so it is scored on the counts that take one."""
    if (answer := stored.answer()) is None:
        return
    counts = samples["count"].to_numpy()
    single = ~np.isin(np.arange(len(counts)), answer.sample[answer.step > 1])
    readings = {"Lens_digits": (stored.layers["Lens_digits"][:].argmax(-1), counts <= 9)}
    for lens in LENSES:
        texts = np.char.decode(stored.layers[f"{lens}_text"][:], errors="replace")
        readings[lens] = (first_numbers(pd.DataFrame({"raw": texts.ravel()})).to_numpy().reshape(texts.shape), single)
    for name, (predicted, scorable) in readings.items():
        for layer, said in enumerate(predicted if scorable.any() else [], 1):
            correct = np.where(scorable, said == counts, -1).astype(np.int8)
            yield {"representation": name, "layer": layer, "split": "none", "scaling": "none", "correct": correct}
