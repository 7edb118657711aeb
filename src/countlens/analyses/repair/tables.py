"""What the repair gains, beside what needs no trained head; and the paper's Tables VI and S2."""

import math
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import pandas as pd

from countlens.analyses.analysis import Inputs
from countlens.analyses.repair.methods import ADAPTER, METHODS
from countlens.analyses.repair.methods.adapter.pairs import paired_answers, side_effect_runs, training_table
from countlens.analyses.repair.side_effects import side_effects_table
from countlens.core.parquet import read_parquet
from countlens.core.stamps import Stamp, peek, require_same
from countlens.datasets.photos.copies import shared_photos
from countlens.datasets.roles import main_test
from countlens.scoring import intervals
from countlens.scoring.answers import Datasets, load_datasets, load_scored, read_counts
from countlens.scoring.metrics import Row, f1_cases, table_by, with_average
from countlens.scoring.published import beside_published

HEAD = ["model", "train", "test", "method", "seed"]
MIN_AGREEMENT = 95
_GROUPS_FOR_MAE = 4

_PAIRED = [*HEAD, "prompt", "readout", "group", "label", "truth", "generated", "before", "after", "clamped", "blind"]
_PAPER_SETTINGS = {"synthetic": ("training", "baseline"), "real": ("bpc", "bpc")}


def make(inputs: Inputs, published: Mapping[str, str]) -> dict[str, pd.DataFrame]:
    datasets, adapters = load_datasets(inputs["datasets"]), list(map(peek, inputs["adapters"]))
    scored = load_scored(inputs["answers"], datasets)
    paired = [load_paired(inputs["readouts"], scored, datasets)]
    for adapter in adapters:
        training = pd.concat([datasets[name][0].query("split == 'train'") for name in adapter["contents"]])
        paired.append(with_baselines(paired_answers(adapter, scored), training)[_PAIRED])
    everything = pd.concat([part for part in paired if len(part)] or paired, ignore_index=True)
    tables = repair_tables(everything, inputs["heads"], published)

    runs = [*map(read_parquet, inputs["side_effects"]), *side_effect_runs(adapters, inputs["other_tasks"])]
    current = [*map(peek, inputs["heads"]), *adapters]  # A stored run may have more heads than the config.
    side_effects = side_effects_table(runs, datasets["side-effects"][0])
    return tables | {
        "side_effects": side_effects.merge(pd.DataFrame(current, columns=["model", "train", "method", "seed"])),
        "shared_photos": _shared_photos(inputs, datasets, adapters),
        "adapter_training": training_table(adapters),
    }


def _shared_photos(inputs: Inputs, datasets: Datasets, adapters: Iterable[Stamp]) -> pd.DataFrame:
    """Pictures that a repair was both trained and tested on."""
    photos = {path.stem: path for path in inputs["datasets"] if datasets[path.stem][1].get("photos")}
    cases = {(path.parent.name, path.stem, path.parent.name == path.stem) for path in inputs["readouts"]}
    cases |= {
        (train, test, test in one["contents"]) for one in adapters for train in one["contents"] for test in photos
    }
    rows = [
        (train, test, *pair)
        for train, test, own in sorted(cases)
        if {train, test} <= set(photos)
        for pair in shared_photos(photos[train], photos[test], "test" if own else datasets[test][1].get("scored_split"))
    ]
    return pd.DataFrame(list(dict.fromkeys(rows)), columns=["train", "test", "train_id", "test_id"])


def load_paired(readouts: Iterable[Path], scored: pd.DataFrame, datasets: Datasets) -> pd.DataFrame:
    """A row for each head and test sample, with every answer that it is compared with."""
    frames = []
    for path in readouts:
        answers, stamp = read_parquet(path)
        if "skipped" in stamp:
            continue
        model, train, test = stamp["model"], stamp["train"], stamp["test"]
        require_same({path: stamp, Path(f"results/datasets/{test}.parquet"): datasets[test][1]}, "content")
        generated = scored[
            (scored["model"] == model) & (scored["dataset"] == test) & (scored["prompt"] == stamp["prompt"])
        ]
        samples = generated[["id", "prompt", "group", "label", "truth"]].assign(generated=generated["predicted"])
        answers = answers.assign(
            after=read_counts(answers.assign(label=answers["id"].map(samples.set_index("id")["label"])))
        )
        if "recipe" not in stamp and stamp["prompt"] != "closed":  # The first release chose among the test's counts.
            answers = answers[answers["method"] != "restricted"]
        original = answers["method"] == "original"
        frame = (
            answers[~original]
            .merge(answers[original][["id", "after"]].rename(columns={"after": "before"}))
            .merge(samples)
        )
        training = datasets[train][0].query("split == 'train'")
        frames.append(
            with_baselines(frame, training).assign(model=model, train=train, test=test, readout=stamp["readout"])
        )
    return pd.concat([frame[_PAIRED] for frame in frames] or [pd.DataFrame(columns=_PAIRED)], ignore_index=True)


def with_baselines(paired: pd.DataFrame, training: pd.DataFrame) -> pd.DataFrame:
    """What a head can learn without looking: the range of counts, and each label's commonest count."""
    commonest = training.groupby("label")["count"].agg(lambda counts: counts.mode().min())
    return paired.assign(
        clamped=paired["generated"].clip(training["count"].min(), training["count"].max()),
        blind=paired["label"].map(commonest).fillna(training["count"].mode().min()),
    )


def repair_tables(paired: pd.DataFrame, heads: Iterable[Path], published: Mapping[str, str]) -> dict[str, pd.DataFrame]:
    columns = (
        "n before_generated before after gain ci_low ci_high p_value after_low after_high clamped gain_over_clamped "
        "p_value_clamped blind mae_generated mae_before mae_after readout readout_agreement readouts_disagree groups"
    )
    repair = table_by(paired, [*HEAD, "prompt"], columns, lambda part: [_compare(part)])
    repair = repair[[*HEAD, *columns.split(), "prompt"]]
    # One seed stands for all in the finer tables; repair.csv shows how much seeds differ.
    own = paired["test"] == paired["train"].map(main_test)
    adapted = (paired["method"] == ADAPTER) & (paired["test"] == "baseline") & (paired["prompt"] == "closed")
    main = paired[own & paired["method"].isin(METHODS) | adapted]
    main = main[main["seed"] == main["seed"].min()]
    by_count = "count n f1_before f1_after f1_change f1_low f1_high mae_before mae_after mae_change mae_low mae_high"
    summary = _summary(repair)
    return {
        "repair": repair,
        "repair_by_label": table_by(main, [*HEAD, "label"], columns, lambda part: [_compare(part)]),
        "repair_by_count": table_by(main, HEAD, f"{by_count} groups", _by_count),
        "repair_summary": summary,
        "learning_rates": _learning_rates(heads),
        "published_repair": beside_published({"repair_summary": summary[summary["method"] == "full"]}, published),
    }


def _compare(part: pd.DataFrame) -> Row:
    right = {name: part[name] == part["truth"] for name in ("generated", "before", "after", "clamped", "blind")}
    groups = part["group"]
    gain = intervals.difference(right["after"], groups, right["before"], groups)
    over_clamped = intervals.difference(right["after"], groups, right["clamped"], groups)
    after = intervals.accuracy(right["after"], groups)
    agreement = 100 * (part["generated"].fillna(-1) == part["before"].fillna(-1)).mean()
    return {
        "n": len(part),
        "groups": groups.nunique(),
        **{name.replace("generated", "before_generated"): 100 * values.mean() for name, values in right.items()},
        **gain._asdict(),
        "gain": gain.value,
        "after_low": after.ci_low,
        "after_high": after.ci_high,
        "gain_over_clamped": over_clamped.value,
        "p_value_clamped": over_clamped.p_value,
        **{f"mae_{name}": (part[name] - part["truth"]).abs().mean() for name in ("generated", "before", "after")},
        "readout": part["readout"].iloc[0],
        "readout_agreement": agreement,
        "readouts_disagree": agreement < MIN_AGREEMENT,
    }


def _by_count(head: pd.DataFrame) -> Iterator[Row]:
    for count, part in head.groupby("truth"):
        after, before = (f1_cases(head["truth"], head[name], head["group"], count) for name in ("after", "before"))
        f1 = intervals.difference(*after, *before, test=False)
        row = {
            "count": int(count),
            "n": len(part),
            "groups": part["group"].nunique(),
            "f1_before": 100 * before[0].mean(),
            "f1_after": 100 * after[0].mean(),
        }
        row |= {"f1_change": f1.value, "f1_low": f1.ci_low, "f1_high": f1.ci_high}
        if len(both := part.dropna(subset=["before", "after"])):
            new, old = ((both[name] - count).abs() for name in ("after", "before"))
            mae = intervals.difference(new, both["group"], old, both["group"], test=False)
            row |= {"mae_before": old.mean(), "mae_after": new.mean()}
            # An error can't fall by more than it was, and two or three groups put no useful bound on its rise.
            enough = both["group"].nunique() >= _GROUPS_FOR_MAE
            low, high = (max(mae.ci_low / 100, -old.mean()), mae.ci_high / 100) if enough else (math.nan, math.nan)
            row |= {"mae_change": mae.value / 100, "mae_low": low, "mae_high": high}
        yield row


def _summary(repair: pd.DataFrame) -> pd.DataFrame:
    """Table VI, averaged over seeds. As in the paper, its gains start from the generated answers."""

    def rows(heads: pd.DataFrame) -> Iterator[Row]:
        row = {}
        for setting, (train, test) in _PAPER_SETTINGS.items():
            if len(seeds := heads[(heads["train"] == train) & (heads["test"] == test)]):
                mean = seeds.mean(numeric_only=True)
                row[f"{setting}_accuracy"] = mean["after"]
                row[f"{setting}_accuracy_gain"] = mean["after"] - mean["before_generated"]
                row[f"{setting}_clamping_gain"] = mean["clamped"] - mean["before_generated"]
                row[f"{setting}_mae"] = mean["mae_after"]
                row[f"{setting}_mae_gain"] = mean["mae_generated"] - mean["mae_after"]
        yield row

    measures = ("accuracy", "accuracy_gain", "clamping_gain", "mae", "mae_gain")
    columns = " ".join(f"{setting}_{measure}" for setting in _PAPER_SETTINGS for measure in measures)
    table = table_by(repair[repair["method"].isin(METHODS)], ["model", "method"], columns, rows)
    return pd.concat([with_average(part) for _, part in table.groupby("method")] or [table], ignore_index=True)


def _learning_rates(heads: Iterable[Path]) -> pd.DataFrame:
    columns = ["model", "train", "method", "seed", "learning_rate", "epoch", "validation_accuracy"]
    return pd.DataFrame([stamp for stamp in map(peek, heads) if "skipped" not in stamp], columns=columns)
