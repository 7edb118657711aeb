"""Stored results that a later release found to be wrong. They are named, and redone only on request."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

from countlens.analyses.paths import dataset_file
from countlens.analyses.plan import Plan
from countlens.analyses.steps import DATASETS, INFERENCE, photos_origin
from countlens.core.errors import InputError
from countlens.core.stamps import Stamp, read_stamp
from countlens.core.steps import Correction
from countlens.datasets.file import DatasetStamp
from countlens.datasets.photos.checked import check_photos
from countlens.study.outline import Outline


def corrections(outline: Outline, stays: Callable[[str], bool] = lambda _: True) -> Iterator[str]:
    """A warning for each fault. `stays` tells whether the run leaves a file as it is."""
    versions = [DATASETS, INFERENCE]
    for analysis in outline.analyses:
        versions += analysis.versions

    files_with = defaultdict(list)
    for version in versions:
        for correction in version.corrections:
            for path in _made_before(correction, outline):
                if stays(str(path)) and (fault := correction.why(path)):
                    files_with[fault].append(str(path))

    for name in outline.plan.config.photos:
        if stays(dataset_file(name)) and (fault := _read_differently_now(name, outline.plan)):
            files_with[fault].append(dataset_file(name))

    for fault, files in files_with.items():
        others = f" and {len(files) - 1} more" if len(files) > 1 else ""
        yield (
            f"An earlier release made {files[0]}{others}, and {fault}. "
            f"It stays as it is until you add this to the command: --forcerun {' '.join(files)}"
        )


def _read_differently_now(name: str, plan: Plan) -> str:
    """How today's readers disagree with the stored dataset of a folder that is still the same, if they do."""
    dataset, folder = Path(dataset_file(name)), plan.config.photos[name]
    if not (dataset.is_file() and folder.is_there):
        return ""
    stored = read_stamp(dataset, DatasetStamp).content
    if stored not in plan.fingerprints.readings(photos_origin(plan, name)):
        return ""
    try:
        is_same = check_photos(name, folder).content == stored
    except InputError as refusal:
        return f"this one refuses its labels, so its true counts may be wrong ({refusal})"
    return "" if is_same else "this one reads other questions or counts from the same labels. All results on it follow"


def _made_before(correction: Correction, outline: Outline) -> Iterator[Path]:
    """The study's files that are older than the correction."""
    for path in sorted(Path("results").glob(correction.files)):
        of_model = path.parent.name in outline.models and path.stem in ("original", *outline.datasets)
        of_dataset = path.parent.name == "datasets" and path.stem in outline.datasets
        if (of_model or of_dataset) and path.is_file() and read_stamp(path, Stamp).version < correction.version:
            yield path
