"""`countlens count`: count the things in photos that have no labels."""

from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Iterator
from contextlib import chdir
from dataclasses import dataclass
from pathlib import Path

from countlens.cli.choosing import choose_model
from countlens.cli.naming import free_name
from countlens.cli.numbers import parse_cores
from countlens.cli.workflow import run_quietly
from countlens.core import claims
from countlens.core.errors import InputError
from countlens.core.files import write_json
from countlens.models.record import ModelRecord
from countlens.new_photos import messages, own_files
from countlens.new_photos.hand_counts import HandCounts, read_hand_counts
from countlens.new_photos.labels import choose_labels
from countlens.new_photos.listing import list_photos
from countlens.new_photos.marked import claim_folder, mark_photos
from countlens.new_photos.model import ChosenModel, vocabulary_of
from countlens.new_photos.page import write_page
from countlens.new_photos.results import CountedPhoto, counted_photos, counts_table
from countlens.new_photos.run import CountRun, open_store, open_tasks, plan_run
from countlens.new_photos.sample import LEAST_SAMPLE, in_random_order, proposed_rows, sample_table
from countlens.new_photos.totals import LabelTotal
from countlens.study.folder import LAST_CONFIG
from countlens.study.loading import workflow_root
from countlens.study.workload import Workload

_RUN_CONFIG = Path(".snakemake/countlens/count.json")


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", help="an export or another folder, a hub id, or a name in the catalog")
    parser.add_argument("photos", type=Path, help="a folder, whose subfolders count too, or one photo")
    parser.add_argument(
        "--label",
        dest="labels",
        action="append",
        default=[],
        metavar="L",
        help="what to count, in the plural; repeat it for several (default: all that a counter learnt from photos)",
    )
    parser.add_argument("-o", "--output", type=Path, metavar="FILE", help="the CSV (default: counts.csv in -d)")
    parser.add_argument("--marked", type=Path, metavar="FOLDER", help="write the photos with their points, and a page")
    parser.add_argument(
        "--checked", type=Path, metavar="FILE", help="counts by hand, which give each total an interval"
    )
    parser.add_argument(
        "--sample", type=_sample, default=LEAST_SAMPLE, metavar="N", help="the photos to count by hand (default: 20)"
    )
    parser.add_argument("-d", "--directory", type=Path, help="where the work is kept (default: runs/PHOTOS-counts)")
    parser.add_argument("--config", type=Path, metavar="FILE", help="take its catalog, prompts and inference settings")
    parser.add_argument("--url", help="of an OpenAI-compatible server; MODEL is then the server's name for the model")
    parser.add_argument("--key-variable", metavar="NAME", help="the environment variable that holds that server's key")
    parser.add_argument(
        "--cores", type=parse_cores, metavar="N", help="how many to use (default: all, or the profile's)"
    )
    parser.add_argument("--profile", metavar="FOLDER", help="a Snakemake profile, such as profiles/slurm")


@dataclass(frozen=True)
class _Request:
    """The command's arguments. Its paths are absolute, since the work is done in another folder."""

    photos: Path
    labels: list[str]
    output: Path
    marked: Path | None
    checked: Path | None
    sample: int
    snakemake_options: list[str]


def run(
    model: str,
    photos: Path,
    labels: list[str],
    output: Path | None,
    marked: Path | None,
    checked: Path | None,
    sample: int,
    directory: Path | None,
    config: Path | None,
    url: str | None,
    key_variable: str | None,
    cores: str | None,
    profile: str | None,
) -> int:
    photos = _absolute(photos)
    if not photos.exists():
        raise InputError(f"there is no folder {photos}. Give the folder that holds the photos.")
    chosen = choose_model(model, url, key_variable, config and _absolute(config))
    if not chosen.is_counter:
        choose_labels(labels, None)  # It refuses a lack of labels before any download.
    directory = _working_folder(directory, photos)
    request = _Request(
        photos=photos,
        labels=labels,
        output=_absolute(output or directory / "counts.csv"),
        marked=marked and _absolute(marked),
        checked=checked and _absolute(checked),
        sample=sample,
        snakemake_options=_snakemake_options(cores, profile),
    )
    with chdir(directory), claims.claim_as_command():
        _count(chosen, request)
    return 0


def _absolute(path: Path) -> Path:
    return path.expanduser().resolve()


def _working_folder(given: Path | None, photos: Path) -> Path:
    """Results are kept by the content of each photo, so folders of one name can share it."""
    name = photos.name if photos.is_dir() else photos.parent.name
    directory = _absolute(given or Path("runs", f"{free_name(name, ())}-counts"))
    if (directory / LAST_CONFIG).is_file():
        raise InputError(f"{directory} holds a study. Give the counts a folder of their own with -d.")
    is_ours = any((directory / name).is_dir() for name in (".snakemake/countlens", "results/counts"))
    if not is_ours and any((directory / name).exists() for name in ("results", "logs")):
        raise InputError(f"{directory} has results or logs that countlens did not write. Name a new folder with -d.")
    own_files.require_writable(directory)
    return directory


def _snakemake_options(cores: str | None, profile: str | None) -> list[str]:
    """A profile that is no folder here is one of countlens's own, or else one that Snakemake knows by its name."""
    if profile is None:
        return ["--cores", cores or "all"]
    places = [Path(profile).expanduser(), workflow_root() / profile]
    found = next((str(place.resolve()) for place in places if place.exists()), profile)
    return ["--profile", found, *(["--cores", cores] if cores else [])]


def _count(model: ChosenModel, request: _Request) -> None:
    own_files.require_free(request.output)
    if request.marked:
        claim_folder(request.marked, request.photos)
    listing = list_photos(request.photos)
    record_file = model.pin()
    record = ModelRecord.read(record_file)
    vocabulary = vocabulary_of(record)
    labels = choose_labels(request.labels, vocabulary)
    by_hand = read_hand_counts(request.checked, listing.photos, labels, vocabulary) if request.checked else HandCounts()

    settings = model.counting(record)
    store = open_store(record_file, settings)
    tasks = open_tasks(listing.photos, labels, store)
    print(*messages.announcement(model, settings, request.photos, listing, labels, tasks), sep="\n", flush=True)
    if tasks:
        _run_workflow(plan_run(model, record_file, settings, store, tasks), request.snakemake_options)

    counted = counted_photos(listing.photos, labels, store)
    own_files.write_own(request.output, counts_table(counted))
    shuffled = in_random_order(counted)
    totals = [" ".join(LabelTotal.of(label, shuffled, by_hand).sentences()) for label in labels]
    print(*messages.problems(counted, by_hand), "", *totals, "", sep="\n")
    print(messages.written(request.output, counted), *_propose_sample(request, shuffled, labels, by_hand), sep="\n")
    if request.marked:
        marked = list(mark_photos(request.marked, counted, store))
        title = f"{request.photos.name}, counted by {model.name}"
        page = write_page(request.marked, marked, title, totals, has_points=vocabulary is not None)
        print(*messages.marked(page, marked), sep="\n")


def _run_workflow(count: CountRun, options: list[str]) -> None:
    """Snakemake's own lock would outlive a kill. The command and its jobs hold locks that don't."""
    write_json(_RUN_CONFIG, {"count": count.model_dump(mode="json")})
    root = workflow_root()
    arguments = [*options, "--nolock", "--workflow-profile", str(root / "profiles/default")]
    arguments += ["--configfile", str(_RUN_CONFIG.absolute())]
    run_quietly(arguments, "Counting", snakefile="workflow/count.smk", describe=_photos_done)


def _photos_done(workload: Workload) -> str:
    jobs = workload.jobs.values()
    done = sum(job.share * job.planned.work for job in jobs)
    return f"{done:,.0f} of {sum(job.planned.work for job in jobs):,.0f} photos"


def _propose_sample(
    request: _Request, shuffled: list[CountedPhoto], labels: list[str], by_hand: HandCounts
) -> Iterator[str]:
    """Write the sample beside the counts, unless all of it has been counted by hand, and say what to do with it."""
    rows = proposed_rows(shuffled, labels, request.sample)
    lacking = [row for row in rows if row not in by_hand.counts]
    if not lacking:
        return
    usual = request.output.with_name(f"{request.output.stem}-to-check.csv")
    if request.checked and by_hand.blank.issuperset(lacking):
        file = request.checked
    else:
        file = own_files.write_or_number(usual, sample_table(rows, by_hand), is_ours=not by_hand.counts)
    if file != usual and not request.checked:
        yield f"{usual} has been edited, and stays as it is. If you have filled it in, give it with --checked."
    n_counts = sum(count.value is not None for one in shuffled for count in one.counts.values())
    yield messages.sample_to_count(file, lacking, is_begun=bool(by_hand.counts), is_all=len(rows) == n_counts)


def _sample(text: str) -> int:
    if not text.isdecimal() or int(text) < LEAST_SAMPLE:
        raise ArgumentTypeError(f"give a whole number from {LEAST_SAMPLE}, not {text!r}")
    return int(text)
