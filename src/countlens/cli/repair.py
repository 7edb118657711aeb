"""`countlens repair`: from a folder of labelled photos to an exported counter, with its errors on each class."""

import filecmp
import itertools
import shlex
from argparse import ArgumentParser
from collections.abc import Iterator, Sequence
from contextlib import chdir
from pathlib import Path

import yaml

from countlens.analyses.paths import REPORT, dataset_file
from countlens.analyses.plan import Plan
from countlens.analyses.repair.methods import MODEL_REPAIRS
from countlens.cli import export
from countlens.cli.additions import empty_study, is_same_folder, study_plan
from countlens.cli.columns import add_columns_option
from countlens.cli.naming import free_name, name_model
from countlens.cli.numbers import parse_cores
from countlens.cli.workflow import run_quietly
from countlens.core import claims
from countlens.core.errors import InputError
from countlens.core.files import write_text
from countlens.datasets.file import read_files, read_samples
from countlens.datasets.photos.checked import has_places
from countlens.datasets.photos.details import current_notes
from countlens.datasets.photos.folder import has_test_split
from countlens.models.counter.file import COUNTER_FILE
from countlens.scoring.words import counted
from countlens.scoring.writing import read_tables
from countlens.study.folder import LAST_CONFIG
from countlens.study.loading import load_config, merge
from countlens.study.yaml_file import Keys, read_yaml

_METHOD = MODEL_REPAIRS["counter"]
_CONFIG = Path("repair.yaml")
_HEADER = """# `countlens repair` writes this study. It keeps the keys that you add,
# such as photos.NAME.labels, which words the classes.
"""
_FEWEST_TEST_GROUPS = 8
_ALL_ABSENT = 0.9  # The largest share of questions that may be about absent classes


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", help="a hub id, a name in the catalog, or a folder")
    parser.add_argument("photos", type=Path, nargs="+", help="one or more folders with a box or a point on each object")
    parser.add_argument("-d", "--directory", type=Path, help="where the study goes (default: runs/PHOTOS-repair)")
    parser.add_argument("-o", "--output", type=Path, help="a new folder (default: exports/PHOTOS-counter)")
    add_columns_option(parser)
    parser.add_argument("--cores", type=parse_cores, default="all", metavar="N", help="how many to use (default: all)")


def run(
    model: str,
    photos: list[Path],
    directory: Path | None,
    output: Path | None,
    columns: dict[str, str] | None,
    cores: str,
) -> int:
    folders = list(dict.fromkeys(folder.expanduser().resolve() for folder in photos))
    name = free_name(folders[0].name, ())
    directory = (directory or Path("runs", f"{name}-repair")).expanduser().resolve()
    _require_places_to_write(folders, directory, output)
    start = Path.cwd()

    directory.mkdir(parents=True, exist_ok=True)
    with chdir(directory), claims.claim_as_command():
        print("Reading the labels and photos.", flush=True)
        plan = _write_study(model, folders, columns, start)
        common = ["--cores", cores, "--configfile", str(_CONFIG)]
        run_quietly([*map(dataset_file, plan.datasets), *common], "Reading the labels and photos")
        print(*_announcement(plan), sep="\n", flush=True)
        run_quietly(["report", *common], "Training and testing")
        print(*_results(plan), sep="\n")
        weights = Path(next(iter(plan.repaired.values())).weights).absolute()

    folder = output or _default_output(name, weights)
    if not _holds(folder, weights):
        export.run(plan.named[0], folder, directory, None, _METHOD.name, None, adapter_only=False)
    print(f"The report is {directory / REPORT}")
    print(f"To count new photos: countlens count {shlex.quote(str(folder))} PHOTOS --marked FOLDER")
    return 0


def _require_places_to_write(folders: Sequence[Path], directory: Path, output: Path | None) -> None:
    for folder in folders:
        if not folder.is_dir():
            raise InputError(f"{folder} is not a folder. Give the folder that holds the photos and their labels.")
        for option, place in (("-d", directory), ("-o", (output or Path("exports")).resolve())):
            if place.is_relative_to(folder):
                raise InputError(f"{place} would lie among the photos. Give another folder with {option}.")
    if directory.is_file():
        raise InputError(f"{directory} is a file. Give a folder for the study with -d.")
    if (directory / LAST_CONFIG).is_file() and not (directory / _CONFIG).is_file():
        raise InputError(f"{directory} holds another kind of study. Give another folder with -d.")
    if output and output.exists() and (output.is_file() or any(output.iterdir())):
        raise InputError(f"{output} already exists. Name a new folder with --output.")


def _write_study(model: str, folders: Sequence[Path], columns: dict[str, str] | None, start: Path) -> Plan:
    """The study has just this model and these photos. What the store holds of earlier ones stays."""
    source = str(_CONFIG.absolute())
    keys = read_yaml(_CONFIG) if _CONFIG.is_file() else _new_study()
    before = study_plan(keys, source)
    study = Path.cwd()
    with chdir(start):
        named = name_model(model, before.config.catalog, study)
    keys = merge(keys, named.as_keys()) | {"models": [named.name], "photos": _entries(folders, before)}
    if columns:
        keys["photos"] = {name: entry | {"columns": columns} for name, entry in keys["photos"].items()}

    plan = study_plan(keys, source)
    if plan.kind(named.name).has_counter:
        raise InputError(f"{model} is a counter already. Name its base model, with all the labelled photos.")
    for name, entry in plan.config.photos.items():
        if not has_places(entry):
            raise InputError(f"{entry.path}: {_METHOD.module('plan').NEEDS_PLACES}")
        has_test = has_test_split(name, entry, _FEWEST_TEST_GROUPS)
        keys["photos"][name]["evaluation"] = "test" if has_test else "cross-validation"
    plan = Plan(load_config(keys, source))
    write_text(_CONFIG, _HEADER + yaml.safe_dump(keys, sort_keys=False, allow_unicode=True))
    return plan


def _new_study() -> Keys:
    """The gate leaves other answers to the base model, so a user who came to count doesn't wait for a test of those."""
    repair = {"methods": [_METHOD.name], "seeds": [0], "counter": {"other_answers": False}}
    return empty_study(Path.cwd().name) | {"repair": repair}


def _entries(folders: Sequence[Path], before: Plan) -> Keys:
    """By its name, the entry under `photos` of each folder. One that the study had keeps its keys."""
    taken = {name for _, name in before.dataset_entries()} | {method.train for method in MODEL_REPAIRS.values()}
    entries = {}
    for folder in folders:
        known = [name for name, entry in before.config.photos.items() if is_same_folder(entry.folder, folder)]
        if known:
            entries[known[0]] = before.config.photos[known[0]].model_dump(mode="json", exclude_unset=True)
        else:
            name = free_name(folder.name, {*taken, *entries})
            entries[name] = {"path": str(folder), "absent": _ALL_ABSENT, "probe": False}
    return entries


def _announcement(plan: Plan) -> Iterator[str]:
    for name in plan.datasets:
        path = Path(dataset_file(name))
        samples, _ = read_samples(path)
        is_test = samples.assign(file=read_files(path)).drop_duplicates("file")["split"] == "test"
        if is_test.any():
            yield f"{name}: the counter learns from {(~is_test).sum()} photos, and is tested on {is_test.sum()} others."
        else:
            groups = counted(samples["group"].nunique(), "group")
            yield f"{name}: a test split of {groups} of photos would be too small, so the counter is cross-validated."
        yield from current_notes(path)


def _results(plan: Plan) -> Iterator[str]:
    tables = read_tables(Path(f"results/tables/{name}.csv") for name in ("counter", "counter_training"))
    findings = _METHOD.module("findings").FINDINGS(plan, tables)
    for finding in findings.of_photo_classes(plan.named[0]):
        yield ""
        yield finding.headline
        yield from finding.details
    yield ""
    learned = set(tables["counter_training"]["label"].astype(str))
    for name in plan.datasets:
        samples, _ = read_samples(Path(dataset_file(name)))
        if unlearned := sorted(set(samples["label"]) - learned):
            yield f"Not learned, since no training photo of {name} has a place for one: {', '.join(unlearned)}."
    for warning in findings.warnings():
        yield f"Warning: {warning}"


def _default_output(name: str, weights: Path) -> Path:
    """An earlier export is never overwritten. If it has these very weights, it is the one."""
    numbered = (f"{name}-counter-{number}" for number in itertools.count(2))
    folders = (Path("exports", candidate) for candidate in itertools.chain([f"{name}-counter"], numbered))
    return next(folder for folder in folders if not folder.exists() or _holds(folder, weights))


def _holds(folder: Path, weights: Path) -> bool:
    return (folder / COUNTER_FILE).is_file() and filecmp.cmp(folder / COUNTER_FILE, weights, shallow=False)
