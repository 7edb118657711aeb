"""`countlens evaluate`: how well does this model count the things in these photos?"""

from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path

import yaml

from countlens.analyses.plan import Plan
from countlens.cli.additions import Addition, add_to_study, empty_study, study_plan
from countlens.cli.announcement import announcement
from countlens.cli.columns import add_columns_option
from countlens.cli.naming import free_name, name_model, name_served_model
from countlens.cli.numbers import parse_cores, parse_positive
from countlens.cli.scope import narrow_to
from countlens.cli.target import NamedBenchmark, OwnPhotos, Target, name_target
from countlens.cli.workflow import run_quietly
from countlens.core import claims
from countlens.core.errors import InputError
from countlens.core.files import write_text
from countlens.datasets.cells import SPLIT_NAMES
from countlens.datasets.locations import is_url
from countlens.study import closing
from countlens.study.folder import LAST_CONFIG
from countlens.study.loading import default_keys, load_config, merge
from countlens.study.outline import Outline
from countlens.study.yaml_file import Keys, read_yaml

_CONFIG = Path("config.yaml")
_FAILED_CONFIG = Path("failed.yaml")
_COMMAND_CONFIG = Path(".snakemake/countlens/evaluate.yaml")
_HEADER = """# Edit this study to word the classes (photos.NAME.labels), or to add probes or a repair, and run
#     countlens study config.yaml
# A model under `asked_about` gets only the photos that are listed there.
# `countlens evaluate` keeps your keys, but not your comments, when it adds a model or photos.
"""


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", help="a hub id, a name in the catalog, or a folder")
    parser.add_argument(
        "photos", help="a folder of labelled photos, a Parquet file, hf://datasets/OWNER/NAME, or a benchmark's name"
    )
    add_columns_option(parser)
    parser.add_argument("--table", metavar="PATTERN", help="read only these tables of the photos, such as 'test-*'")
    parser.add_argument("--source", metavar="COPY", help="a folder, file or URL with your copy of the benchmark")
    parser.add_argument("-d", "--directory", type=Path, help="where the study goes (default: runs/NAME-OF-PHOTOS)")
    parser.add_argument(
        "--limit", type=parse_positive, metavar="N", help="use N photos, or N of a benchmark's questions"
    )
    parser.add_argument("--split", type=_split, help="score only this split: train, validation or test")
    parser.add_argument("--url", help="of an OpenAI-compatible server; MODEL is then the server's name for the model")
    parser.add_argument("--key-variable", metavar="NAME", help="the environment variable that holds that server's key")
    parser.add_argument("--cores", type=parse_cores, default="all", metavar="N", help="how many to use (default: all)")


def run(
    model: str,
    photos: str,
    columns: dict[str, str] | None,
    table: str | None,
    source: str | None,
    directory: Path | None,
    limit: int | None,
    split: str | None,
    url: str | None,
    key_variable: str | None,
    cores: str,
) -> int:
    if key_variable and not url:
        raise InputError("--key-variable is for a served model. Give its --url too.")
    target = name_target(photos, table, columns, source, _benchmarks(directory))
    directory = _study_folder(directory, target)
    file = directory / _CONFIG
    start = Path.cwd()

    directory.mkdir(parents=True, exist_ok=True)
    with chdir(directory), claims.claim_as_command():
        before = read_yaml(file) if file.is_file() else empty_study(directory.name)
        catalog = study_plan(before, str(file)).config.catalog
        with chdir(start):
            if url:
                named = name_served_model(model, url, key_variable, catalog)
            else:
                named = name_model(model, catalog, directory)
        addition = add_to_study(before, named, target, limit, split, str(file))
        with _saved_unless_it_fails(addition.keys, before):
            _evaluate(addition, split, cores)
    return 0


def _benchmarks(directory: Path | None) -> list[str]:
    """Those of the catalog, and those that the study's config adds."""
    names = list(default_keys()["benchmarks"])
    if directory and (file := directory.expanduser() / _CONFIG).is_file():
        names += study_plan(read_yaml(file), str(file)).config.benchmarks
    return list(dict.fromkeys(names))


def _study_folder(given: Path | None, target: Target) -> Path:
    directory = (given or _default_folder(target)).expanduser().resolve()
    photos = target.location if isinstance(target, OwnPhotos) else target.source
    if photos and directory.is_relative_to(photos):
        raise InputError(f"The study would go to {directory}, among the photos. Give another folder with -d.")
    if directory.is_file():
        raise InputError(f"{directory} is a file. Give a folder for the study with -d.")
    has_config = (directory / _CONFIG).is_file() or (directory / _FAILED_CONFIG).is_file()
    if (directory / LAST_CONFIG).is_file() and not has_config:
        raise InputError(f"{directory} holds a study without a {_CONFIG} beside it. Give another folder with -d.")
    return directory


def _default_folder(target: Target) -> Path:
    """runs/NAME-OF-PHOTOS, with a number if that is the study of another folder of the same name."""
    taken: list[str] = []
    while True:
        directory = Path("runs", free_name(target.name, taken))
        if not _is_about_other_photos(directory, target):
            return directory
        taken.append(directory.name)


def _is_about_other_photos(directory: Path, target: Target) -> bool:
    """A folder that is gone doesn't count, since it may have moved."""
    file = directory / _CONFIG
    if not file.is_file():
        return False
    config = study_plan(read_yaml(file), str(file)).config
    if isinstance(target, NamedBenchmark):
        return target.name in config.photos
    entries = config.photos.values()
    if any(target.is_at(entry, directory) for entry in entries):
        return False
    return any(is_url(entry.path) or (directory / entry.folder).exists() for entry in entries)


@contextmanager
def _saved_unless_it_fails(keys: Keys, before: Keys) -> Iterator[None]:
    """Write the study's config, and put the earlier one back if the block fails. Stopping a run is no failure."""
    print(f"The study's config is {_CONFIG.absolute()}", flush=True)
    if keys == before:
        yield
        return
    earlier_text = _CONFIG.read_bytes().decode() if _CONFIG.is_file() else None
    _write(_CONFIG, keys)
    try:
        yield
    except Exception as error:
        _CONFIG.replace(_FAILED_CONFIG)
        if earlier_text is not None:
            write_text(_CONFIG, earlier_text)
        if not isinstance(error, InputError):
            raise
        raise InputError(
            f"{error}\nThe study's config is as it was. The one that failed is {_FAILED_CONFIG.absolute()}: to change "
            f"a key, rename it to {_CONFIG}, edit it, and run this command again."
        ) from None
    _FAILED_CONFIG.unlink(missing_ok=True)


def _write(file: Path, keys: Keys) -> None:
    write_text(file, _HEADER + yaml.safe_dump(keys, sort_keys=False, allow_unicode=True))


def _evaluate(addition: Addition, split: str | None, cores: str) -> None:
    model, dataset = addition.model, addition.dataset
    source = str(_CONFIG.absolute())
    print("Reading the labels and photos.", flush=True)
    keys = addition.keys
    if split and dataset in (keys.get("photos") or {}):
        keys = merge(keys, {"photos": {dataset: {"split": split}}})
    scope = narrow_to(keys, model, dataset, source)
    plan = Plan(load_config(scope.keys, source))
    print(*announcement(plan, model, dataset, scope.is_answered), *scope.notes, sep="\n", flush=True)

    _write(_COMMAND_CONFIG, scope.keys)
    run_quietly(["report", "--cores", cores, "--configfile", str(_COMMAND_CONFIG)], "Counting")
    outline = Outline(plan)
    print(closing.headlines(outline, outline.everything()))


def _split(text: str) -> str:
    if text.lower() not in SPLIT_NAMES:
        raise ArgumentTypeError(f"give train, validation or test, not {text!r}")
    return SPLIT_NAMES[text.lower()]
